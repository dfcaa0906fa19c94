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

mod auth;
mod cli;
mod clients;
mod cluster;
mod error;
mod etcd;
mod http;
mod monitor;
mod net;
mod node;
mod quic;
mod store;
mod tick;
mod tls;
mod websocket;

pub use stigma_config as config;
#[doc(inline)]
pub use stigma_core::{
    BackendCommand, Context, Dialect, Error, Estate, Game, Mut, Outcome, Player, Query, ReadOnly, Recipients,
    Rewindable, Simulation, System, World, check_determinism, prelude,
};
pub use stigma_protocol as protocol;
pub use stigma_zones as zones;

pub use self::cli::{main, main_with};
