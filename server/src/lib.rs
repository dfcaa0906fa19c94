//! Stigma's server, and the command line of the `stigma` program.

mod arena;
mod cli;
mod node;
mod phases;
mod replication;

pub use cli::main;
