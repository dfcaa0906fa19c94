//! Building a universe from the records of a save.

use stigma_protocol::wire::decode_stored;

use super::read::{ReactionTable, RecordReader};
use super::record::Record;
use crate::base::{Error, IdCounters, Stats, is_to_come, require};
use crate::state::BodySpec;
use crate::state::component::Registry;
use crate::universe::Universe;

/// Takes a save's records in order. After an error it is of no more use.
pub struct Restorer {
    universe: Universe,
    reader: RecordReader,
    bodies_expected: u64,
}

/// A universe that has come back.
pub struct Restored {
    /// The universe.
    pub universe: Universe,
    /// How many of its zones were rebuilt from their bodies, because another engine wrote them.
    pub zones_rebuilt: u64,
    reactions: ReactionTable,
}

impl Restored {
    /// Fits a spec that was saved with the universe to this build, and checks that it can still be made.
    pub fn adapt(&self, spec: &mut BodySpec) -> Result<(), Error> {
        self.reactions.adapt_spec(&self.universe.registry, spec)
    }
}

fn decode(bytes: &[u8]) -> Result<Record, Error> {
    decode_stored(bytes).map_err(Error::unreadable)
}

impl Restorer {
    /// Starts from the first record.
    pub fn new(registry: Registry, first: &[u8]) -> Result<Self, Error> {
        let Record::Head(head) = decode(first)? else { return Err(Error::unreadable("it has no head")) };
        let mut stats = Stats::default();
        stats.counts_mut().into_iter().zip(head.counts).for_each(|(ours, saved)| *ours = saved);
        let counters =
            IdCounters { body: head.last_body_id, zone: head.last_zone_id, joint: head.last_joint_id };

        let mut universe = Universe::starting_at(head.settings, registry, head.tick)?;
        require(counters.body.max(counters.zone).max(counters.joint) < 1 << 63, "the last id", "under 2^63")?;
        universe.physics.set_id_counters(counters);
        *universe.physics.totals_mut() = stats;
        universe.timers.set_served_tick(head.served_tick);
        let reader = RecordReader::new(&universe.registry, &head.engine, head.reactions);
        Ok(Self { universe, reader, bodies_expected: stats.bodies })
    }

    /// Takes the next record.
    pub fn take(&mut self, bytes: &[u8]) -> Result<(), Error> {
        let mut record = decode(bytes)?;
        if let Some(stored) = self.reader.readings.take() {
            record.readings(self.universe.registry.layouts()).check(&stored)?;
        }
        self.reader.add(&mut self.universe, record)?;
        // What a save holds is not a change, and no client has seen it yet.
        self.universe.component_changes.forget_unreplicated();
        Ok(())
    }

    /// Checks that the save was whole and consistent. Call it after the last record.
    pub fn finish(self) -> Result<Restored, Error> {
        let Self { universe, reader, bodies_expected } = self;
        require(universe.stats().bodies == bodies_expected, "a save", "whole")?;
        // Other nodes' ids lie far above or below the counters.
        let is_free =
            |last_id: u64, next_used: Option<u64>| next_used.is_none_or(|id| !is_to_come(id, last_id));
        let counters = universe.physics.id_counters();
        let next_body = universe.store().entries_after(counters.body).next().map(|(id, _)| id.0);
        let next_joint = universe.physics.joints().first_id_to_come().map(|id| id.0);
        require(
            is_free(counters.body, next_body) && is_free(counters.joint, next_joint),
            "an id",
            "one that was given out",
        )?;
        universe.physics.check_joints()?;
        Ok(Restored { universe, zones_rebuilt: reader.zones_rebuilt, reactions: reader.reactions })
    }
}
