//! For a server: a whole universe as bytes, and back. `docs/server-internals.md` gives the format.
//!
//! This module is for Stigma's own crates, and may change with any release. What it has written is read by
//! every later one.
//!
//! A save is a sequence of records, each of about a megabyte at most. It is made in three steps, so that a
//! tick waits for little:
//!
//! 1. A [`PreCopy`] copies the bodies and the components a slice in each tick, and notes those that change meanwhile, as the
//!    pre-copy phase of a live migration does.
//! 2. [`Snapshot::take`] copies those again, with everything else, between two ticks.
//! 3. [`Snapshot::write`] sorts and encodes, on any thread.
//!
//! A [`Restorer`] takes the records in the same order, and checks each, since a file may be damaged. A
//! restored universe goes on bit for bit as the saved one would have.

mod body_record;
mod capture;
mod components;
mod read;
mod record;
mod restore;
mod write;

use crate::base::{Error, IdCounters};
use crate::universe::Universe;

pub use self::capture::{PreCopy, Snapshot};
pub(crate) use self::read::RecordReader;
pub(crate) use self::record::{BodyExtra, Material, Record, SavedEvent};
pub use self::restore::{Restored, Restorer};

/// Names the engine whose zones' warm starts this build can use. Others' zones are rebuilt from their bodies.
pub fn engine() -> String {
    // Raise it with any change to what a zone's warm start holds.
    const WARM_START_LAYOUT: u32 = 3;
    format!("rapier {}, layout {WARM_START_LAYOUT}", rapier2d::VERSION)
}

/// Passes over at least 2^24 ids of bodies, which a run that was lost may have given out.
pub fn skip_ids(universe: &mut Universe) {
    const BLOCK: u64 = 1 << 24;
    let counters = universe.physics.id_counters();
    universe.physics.set_id_counters(IdCounters { body: (counters.body / BLOCK + 2) * BLOCK, ..counters });
}

/// Replaces every component by what its own bytes give, as saving and loading would. A game that behaves
/// differently afterwards keeps state where it is not stored.
pub fn round_trip_components(universe: &mut Universe) -> Result<(), Error> {
    let mut all = Vec::new();
    for kind in universe.registry.components() {
        (kind.codec.pack_all)(universe.ecs(), &mut |holder, packed| all.push((holder, packed)));
    }
    all.into_iter().try_for_each(|(holder, packed)| universe.insert_packed(holder, &packed?))
}
