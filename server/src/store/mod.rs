//! Keeping a game on the disk: checkpoints, and a write-ahead log between them. `docs/storage.md` is the manual, and
//! [`stigma_core::journal`] has the formats.
//!
//! A *commit* hands the entries recorded so far to the journal's thread, and has a *log sequence number* (LSN). That
//! thread writes all the commits that have piled up with one sync, which is *group commit*. Whatever must not be told
//! before it is durable waits for its LSN: a reply, an event, an offer to another node.
//!
//! # Order of calls
//!
//! 1. [`open`] reads the newest sound checkpoint and the journals after it, and replays them. It writes nothing.
//! 2. [`Store::start`] writes a checkpoint, and starts the journal and three threads.
//! 3. [`Store::after_tick`] at the end of each tick, and [`Store::commit`] whenever something waits for the disk.
//! 4. [`Store::close`], or after a panic [`Store::abandon`].
//!
//! # Invariants
//!
//! - The tick thread never waits for the disk between the start and the close.
//! - Nothing that was durable is given up without the operator's consent.
//! - One process writes a store. On etcd, a later epoch fences out the one before.

mod archive;
mod checkpoint_writer;
mod crash_marker;
mod epoch;
mod folder;
mod health;
mod history;
mod journal_writer;
mod live;
mod lock;
mod opening;
mod recover;
mod restore;
#[cfg(test)]
mod tests;

pub(crate) use self::archive::{Archive, Segment};
pub(crate) use self::crash_marker::{CrashMarker, Remedy};
pub(crate) use self::epoch::Epoch;
pub(crate) use self::folder::StoreFolder;
pub(crate) use self::health::{StoreFigures, StoreHealth};
pub(crate) use self::history::{DamagedFile, History};
pub(crate) use self::live::{Store, salvage};
pub(crate) use self::lock::Lock;
pub(crate) use self::opening::{Opened, StoreOptions, open, preview};
pub(crate) use self::recover::{RecoveryConsent, foreign_build_error, recover};
pub(crate) use self::restore::RestoreTarget;
