//! The part of Stigma's server that has no network: a game's rules and state, its journal, replication, and the cluster
//! protocol. `stigma-server` is the shell round it, with the tick loop, QUIC, HTTP and the store.
//!
//! # For a game
//!
//! [`Game`], [`World`], [`Simulation`], [`check_determinism`] and the [`prelude`] are here, and `stigma-server`
//! re-exports them. A game's library can depend on this crate alone, so that its tests build without QUIC, TLS or HTTP:
//!
//! ```
//! use stigma_core::prelude::*;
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
//! }
//!
//! let mut game = Simulation::new(Drift)?;
//! let ada = game.join("Ada")?;
//! assert!(game.world().ship(ada).is_some());
//! # Ok::<(), stigma_core::Error>(())
//! ```
//!
//! A later release keeps the items at the top of this crate and in the prelude.
//!
//! # For the server
//!
//! The other modules are what `stigma-server` is built from. It needs one exact version of this crate, so they may
//! change in any release. They are *sans-I/O*: bytes and times are passed in, and effects are polled out. Each imports
//! only those before it:
//!
//! | module | job |
//! |---|---|
//! | [`error`] | the one error type |
//! | [`players`] | who is present, what they do, and what they are told |
//! | [`content`] | what a scenario gives a game besides its bodies |
//! | [`backend`] | requests from a game's backend, and events for it |
//! | [`cluster`] | the map, handoffs, letters, and the protocol between nodes |
//! | [`state`] | all that a game is at one tick |
//! | `game` | what a game is written against |
//! | [`inspect`] | what an operator is shown of the engine |
//! | [`os`] | files and the date, which saves need. It is the one exception to having no I/O |
//! | [`journal`] | the formats of the write-ahead log and of saves |
//! | [`runtime`] | the one way in: it journals each input, and then calls the game's hooks |
//! | [`replication`] | sessions, interest management, and what each client is sent |
//! | [`simulation`] | ways to run a game with no server |

pub mod backend;
pub mod cluster;
pub mod content;
pub mod error;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod game;
pub mod inspect;
pub mod journal;
mod log;
#[expect(clippy::disallowed_methods, clippy::disallowed_types, reason = "saves need files and the date")]
pub mod os;
pub mod players;
pub mod replication;
pub mod runtime;
pub mod simulation;
pub mod state;

pub use stigma_config as config;
pub use stigma_protocol as protocol;
pub use stigma_zones as zones;

#[doc(inline)]
pub use stigma_zones::pass::{Mut, Query, ReadOnly};

#[doc(inline)]
pub use self::{
    backend::Estate,
    error::Error,
    game::{BackendCommand, Context, Dialect, Game, Outcome, Rewindable, System, World},
    players::{Player, Recipients},
    simulation::{Simulation, check_determinism},
};

/// What most games use, for a glob import.
pub mod prelude {
    pub use stigma_protocol::wire::{Centre, View};
    pub use stigma_protocol::{ByPart, Gait, Handling, Helm, Thruster};
    pub use stigma_zones::query::{Filter, Hit};
    pub use stigma_zones::{
        Angle, Audience, Axes, Body, BodyId, BodySpec, Command, Component, Contact, DVec2, Event, Holder,
        I64Vec2, IVec2, JointId, JointKind, JointSpec, Layer, Layers, Load, Mass, Motion, Motor, Orbit, Part,
        PartId, Placement, PlayerId, Primitive, Random, Reaction, Registry, Removal, Shape, Space,
        SparesAssembly, Splits, Stowed, offset_m,
    };

    pub use crate::{
        BackendCommand, Context, Dialect, Estate, Game, Mut, Outcome, Recipients, Rewindable, Simulation,
        World,
    };
}
