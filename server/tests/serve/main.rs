//! `stigma serve` as a real process, with real clients on loopback.

mod access;
mod bad_clients;
mod bots;
mod browsers;
mod cluster;
mod http;
mod lifecycle;
mod play;
mod server;
mod storage;
