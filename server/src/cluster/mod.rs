//! Many nodes with one universe. `docs/cluster.md` gives the protocol.
//!
//! The [`Courier`] is all of it, with no I/O and no clock. The [`Mesh`] carries its messages, and the [`Registrar`]
//! keeps its charter in etcd.

mod authority;
mod borders;
mod courier;
mod lockstep;
mod mesh;
mod message;
mod planner;
mod registrar;
mod relief;
#[cfg(test)]
mod simulator;

pub(crate) use self::authority::{Credentials, issue};
pub(crate) use self::borders::is_made_of_cuts;
pub(crate) use self::courier::{Courier, Handoff, Pacing, Post, Tally, ledger, name};
pub(crate) use self::lockstep::Lockstep;
pub(crate) use self::mesh::{Incident, Mesh};
#[cfg(any(test, fuzzing))]
pub(crate) use self::message::Message;
pub(crate) use self::registrar::{Reading, Registrar};
