//! The real `stigma serve`, on free ports of loopback, with real clients.

mod bad_clients;
mod http;
mod lifecycle;
mod play;
mod server;
