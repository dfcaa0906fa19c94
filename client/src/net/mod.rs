//! The client's I/O: discovery over HTTP, and QUIC connections pinned to a certificate's hash.
//!
//! It decides nothing about the game or about where to connect. It makes the connections that the session asks for,
//! hands it what arrives, and sends what it polls out. Every wait for a server has a timeout.

mod connection;
mod discovery;
mod handshake;
mod sockets;
mod tls;

pub(crate) use connection::run;
pub use discovery::{ServerAddress, discover};
pub(crate) use sockets::Sockets;
