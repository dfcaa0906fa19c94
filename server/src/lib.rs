//! Stigma's server, and the command line of the `stigma` program.

mod cli;

pub use cli::main;
