//! The cluster's I/O. The protocol itself is [`stigma_core::cluster`], which has none.
//!
//! | file | job |
//! |---|---|
//! | `authority.rs` | the certificates by which nodes know each other |
//! | `mesh.rs` | a QUIC connection between each two nodes, with mutual TLS |
//! | `enrolment.rs` | how a process comes to be a node, before its first tick |
//! | `driver.rs` | runs the protocol on the tick thread, with the real clock, store, mesh and etcd |
//! | `regions.rs` | the map and the last handoffs, as operators and the viewer are shown them |
//! | `loopback.rs` | the network of `run --nodes` |
//!
//! # Invariants
//!
//! - Messages between two nodes keep their order. Once there is a new connection, nothing more comes of the old one.
//! - A process whose epoch is lower than the map's is not let in.

mod authority;
mod driver;
mod enrolment;
mod loopback;
mod mesh;
mod regions;

pub(crate) use self::authority::issue;
pub(crate) use self::driver::ClusterDriver;
pub(crate) use self::enrolment::{ClusterOptions, Enrolment};
pub(crate) use self::loopback::LoopbackNetwork;
pub(crate) use self::regions::RegionsReport;
