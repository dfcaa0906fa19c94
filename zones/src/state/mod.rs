//! What a universe holds besides its physics: the game's components, players, timers, random numbers, names,
//! lifetimes and scheduled commands. Also the values that describe changes to it: specs, commands and stowed
//! assemblies.
//!
//! Each part is an owner with private fields, and knows of no other. One that keeps anything for a body has
//! an `on_despawn`, which `Universe::despawn` calls. All of it follows from the commands alone, is saved, and
//! is iterated in a fixed order.

mod command;
pub(crate) mod component;
mod coverage;
mod digest_log;
mod lifetimes;
mod lookout;
mod names;
mod players;
mod random;
mod reservations;
mod schedule;
mod shard;
mod space;
mod spec;
mod spec_bytes;
mod stowed;
mod timers;
mod tombstones;

pub use self::command::Command;
pub use self::coverage::SightCell;
pub(crate) use self::coverage::{Footprint, Grant, OtherRegion};
pub(crate) use self::digest_log::{DigestLog, Happened};
pub(crate) use self::lifetimes::Lifetimes;
pub use self::lookout::Lookout;
pub(crate) use self::names::Names;
pub(crate) use self::players::{OwnedBy, PlayerEntry, PlayerTable};
pub use self::random::Random;
pub(crate) use self::random::RandomDraws;
pub(crate) use self::reservations::{Closure, Reservation};
pub(crate) use self::schedule::Schedule;
pub(crate) use self::shard::ShardStatus;
pub use self::space::Space;
pub use self::spec::{Assembly, BodySpec};
pub use self::stowed::{Placement, Stowed};
pub(crate) use self::stowed::{StowedBody, StowedContents, StowedJoint};
pub(crate) use self::timers::{PendingSignal, TimedSignal, Timers};
pub(crate) use self::tombstones::{SavedTombstone, Tombstones};
