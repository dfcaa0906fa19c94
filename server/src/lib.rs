//! Stigma, an authoritative server for 2D space games.
//!
//! A game is a crate that depends on this one. It implements [`Game`], whose hooks change a
//! [`World`], and its `main` is one line:
//!
//! ```no_run
//! use stigma_server::prelude::*;
//!
//! struct Drift;
//!
//! impl Game for Drift {
//!     const NAME: &str = "drift";
//!     type Input = ();
//!     type Message = ();
//!     type Notice = ();
//!     type Signal = ();
//!
//!     fn joined(&self, world: &mut World<Self>, player: PlayerId) -> Outcome {
//!         world.launch(player)?;
//!         Ok(())
//!     }
//!
//!     fn left(&self, world: &mut World<Self>, player: PlayerId) -> Outcome {
//!         Ok(world.bodies_of(player).into_iter().try_for_each(|body| world.despawn(body))?)
//!     }
//! }
//!
//! fn main() -> std::process::ExitCode {
//!     stigma_server::main(Drift)
//! }
//! ```
//!
//! That program has every subcommand of `stigma`. A [`Simulation`] runs the same game in a test, and
//! [`check_determinism`] runs it twice. `docs/making-a-game.md` builds a whole one step by step.

mod arena;
mod cli;
mod cluster;
mod explain;
mod files;
#[cfg(any(test, fuzzing))]
#[doc(hidden)]
pub mod fuzz;
mod game;
mod inspect;
mod node;
mod owner;
mod phases;
mod replication;
mod store;
mod token;
mod udp;

pub use cli::main;
pub use game::{
    BackendCommand, Dialect, Error, Game, Outcome, Player, Recipients, Rewindable, Simulation, World,
    check_determinism,
};
pub use stigma_config as config;
pub use stigma_protocol as protocol;
pub use stigma_zones as zones;

/// What most games use, for a glob import.
pub mod prelude {
    pub use stigma_protocol::wire::{Centre, View};
    pub use stigma_protocol::{Handling, Helm};
    pub use stigma_zones::query::{Filter, Hit};
    pub use stigma_zones::{
        Angle, Audience, Body, BodyId, BodySpec, Command, Component, Contact, DVec2, Event, Holder, I64Vec2,
        IVec2, JointId, JointKind, JointSpec, Mass, Motion, Placement, PlayerId, Random, Reaction, Registry,
        Removal, Shape, Stowed, offset_m,
    };

    pub use crate::{BackendCommand, Dialect, Game, Outcome, Recipients, Rewindable, Simulation, World};
}
