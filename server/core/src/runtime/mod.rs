//! Running a game: taking each input from outside, journalling it, and calling the hooks that it leads to.
//!
//! A game is a deterministic state machine, and [`GameRuntime::apply`] is its one transition. A player's input, a
//! backend's request, a parcel from another node and the passing of a tick are each a [`RuntimeInput`]. `apply` records
//! the input in the journal before it does anything else. A [replay](GameRuntime::replay) feeds the journal to the same
//! method.
//!
//! # Invariants
//!
//! - Once a journal is started, the state changes only by `apply`. The runtime gives out no `&mut` to it, and the few
//!   methods that prepare a game without an entry panic from then on.
//! - Hooks run one at a time. One that panics leaves its input as the journal's last entry.
//! - Taking an output changes no later tick.
//!
//! # Order of calls
//!
//! 1. [`start`](GameRuntime::start), from a scenario or a checkpoint. After a checkpoint, `replay` each entry that
//!    follows it.
//! 2. [`capture`](GameRuntime::capture) a checkpoint, and [`start_journal`](GameRuntime::start_journal).
//! 3. For each tick, `apply` its inputs and then its step, and take the outputs.
//! 4. Now and then, [`record_changes`](GameRuntime::record_changes) and [`take_journal`](GameRuntime::take_journal).

mod game_runtime;
mod hooks;
mod input;
#[cfg(test)]
mod memory;
mod secrets;
mod start;

pub(crate) use self::secrets::Secrets;
#[cfg(test)]
mod tests;

pub use self::game_runtime::{GameRuntime, StartGame};
pub use self::input::{Lap, RuntimeInput};
#[cfg(test)]
pub(crate) use self::memory::MemoryStore;
pub use self::start::GameSource;
pub use crate::game::Scope;
