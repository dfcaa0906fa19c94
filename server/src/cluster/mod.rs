//! Many nodes with one universe. `docs/cluster.md` gives the protocol.
//!
//! The [`Courier`] is all of it, with no I/O and no clock. The [`Mesh`] carries its messages.

mod authority;
mod courier;
mod lockstep;
mod mesh;
mod message;
mod relief;
#[cfg(test)]
mod simulator;

pub(crate) use self::authority::{Credentials, issue};
pub(crate) use self::courier::{Courier, Handoff, Pacing, Tally, ledger};
pub(crate) use self::lockstep::Lockstep;
pub(crate) use self::mesh::{Incident, Mesh, Peer};
