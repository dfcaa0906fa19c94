//! `stigma serve` as a real process, with real clients on loopback.

mod access;
mod backend;
mod bad_clients;
#[cfg(unix)]
mod bad_days;
mod bad_sockets;
mod bots;
mod browsers;
mod cluster;
#[cfg(unix)]
mod crowds;
#[cfg(unix)]
mod delivery;
mod dev;
#[cfg(unix)]
mod events;
mod exposure;
#[cfg(unix)]
mod hangups;
mod http;
mod lifecycle;
mod openapi;
mod operators;
mod play;
mod ports;
mod providers;
mod proxy;
mod rig;
mod server;
mod socket;
mod spectators;
mod storage;
mod websockets;
