//! Many nodes with one universe. `docs/cluster.md` gives the protocol.
//!
//! The [`Courier`] is all of it, with no I/O and no clock. The [`Mesh`] carries its messages, and the [`Registry`]
//! keeps its charter in etcd.

mod authority;
mod borders;
mod courier;
mod lockstep;
mod mesh;
mod message;
mod planner;
mod registry;
mod relief;
#[cfg(test)]
mod simulator;

pub(crate) use self::authority::{Credentials, issue};
pub(crate) use self::borders::is_made_of_cuts;
pub(crate) use self::courier::{Courier, Handoff, Pacing, Post, Tally, ledger, name};
pub(crate) use self::lockstep::Lockstep;
pub(crate) use self::mesh::{Incident, Mesh};
pub(crate) use self::registry::{Reading, Registry};
