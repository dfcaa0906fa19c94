//! The `stigma` program: Stigma with its sample game, which uses only what any other game can.

mod ember;

fn main() -> std::process::ExitCode {
    stigma_server::main(ember::Ember)
}
