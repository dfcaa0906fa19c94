//! Real nodes on a real etcd, with bots flying and every body counted. `tests/etcd/run` runs them.

mod access;
mod bots;
mod elastic;
mod etcd;
mod failures;
mod fleet;
#[path = "../serve/ports.rs"]
mod ports;
#[expect(dead_code, reason = "the `serve` tests use the rest")]
#[path = "../serve/server.rs"]
mod server;
mod soak;
mod upgrades;
