//! The client's I/O: discovery over HTTP, and connections by QUIC or WebSocket.
//!
//! It decides nothing about the game or about where to connect. It makes the connections that the session asks for,
//! hands it what arrives, and sends what it polls out. Every wait for a server has a timeout.

mod connection;
mod discovery;
mod lookup;
mod quic;
mod race;
mod sockets;
mod tasks;
mod tls;
mod websocket;

pub(crate) use connection::Connection;
pub use discovery::{ServerAddress, discover};
pub(crate) use lookup::look_up_and_run;
pub(crate) use sockets::Sockets;
pub(crate) use tasks::run;
