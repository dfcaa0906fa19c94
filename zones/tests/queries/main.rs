//! Queries, tested through the public API against brute force and known answers.

mod brute;
mod crowds;
mod far;
#[allow(dead_code, reason = "the physics tests use the rest")]
#[path = "../physics/kit.rs"]
mod kit;
mod known;
#[allow(dead_code, reason = "the physics tests use the rest")]
#[path = "../physics/oracle.rs"]
mod oracle;
mod properties;
#[allow(dead_code, reason = "the physics tests use the rest")]
#[path = "../physics/random.rs"]
mod random;
mod scene;
