//! The `stigma` program.

fn main() -> std::process::ExitCode {
    stigma_server::main()
}
