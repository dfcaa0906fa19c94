//! The owner of all zones, and the log of their making and ending.

use slab::Slab;
use stigma_protocol::BodyId;

use super::InertialZone;
use super::member::ZoneMember;
use crate::base::{DoubleBuffer, ZoneId};
use crate::physics::body::ZoneSlot;

/// A step in the life of a zone. A zone that lasts for a single impact has no id, and none of these.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ZoneChange {
    /// The zone.
    pub zone: ZoneId,
    /// A body that was in it.
    pub member: BodyId,
    /// What happened.
    pub transition: ZoneTransition,
}

/// What happened to a zone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ZoneTransition {
    /// It was made for bodies that had none.
    Spawned,
    /// It became part of another.
    MergedInto(ZoneId),
    /// It broke away from another.
    SplitFrom(ZoneId),
    /// Nothing in it touches any longer.
    Dissolved,
}

/// Every zone, by slot. A slot is reused, and may differ after a save, so no result may depend on one.
#[derive(Default)]
pub(crate) struct ZoneSet {
    slab: Slab<InertialZone>,
    last_id: u64,
    changes: DoubleBuffer<ZoneChange>,
}

impl ZoneSet {
    pub(crate) fn last_id(&self) -> u64 {
        self.last_id
    }

    pub(crate) fn set_last_id(&mut self, last_id: u64) {
        self.last_id = last_id;
    }

    pub(crate) fn count(&self) -> usize {
        self.slab.len()
    }

    /// Every slot is lower than this.
    pub(crate) fn capacity(&self) -> usize {
        self.slab.capacity()
    }

    pub(crate) fn contains(&self, slot: usize) -> bool {
        self.slab.contains(slot)
    }

    /// Each zone with its slot.
    pub(crate) fn iter(&self) -> slab::Iter<'_, InertialZone> {
        self.slab.iter()
    }

    pub(crate) fn iter_mut(&mut self) -> slab::IterMut<'_, InertialZone> {
        self.slab.iter_mut()
    }

    pub(crate) fn values(&self) -> impl Iterator<Item = &InertialZone> {
        self.slab.iter().map(|(_, zone)| zone)
    }

    #[inline]
    pub(crate) fn member(&self, at: ZoneSlot) -> &ZoneMember {
        &self.slab[at.zone as usize].members[at.index as usize]
    }

    /// Makes an empty zone with the next id, and returns its slot. `member` is about to join it.
    pub(crate) fn open(&mut self, member: BodyId, transition: ZoneTransition) -> usize {
        self.last_id += 1;
        self.note(ZoneId(self.last_id), member, transition);
        self.slab.insert(InertialZone::new(ZoneId(self.last_id)))
    }

    /// Adds a zone that has its id, and returns its slot.
    pub(crate) fn insert(&mut self, zone: InertialZone) -> usize {
        self.slab.insert(zone)
    }

    pub(crate) fn remove(&mut self, slot: usize) -> InertialZone {
        self.slab.remove(slot)
    }

    pub(crate) fn note(&mut self, zone: ZoneId, member: BodyId, transition: ZoneTransition) {
        self.changes.push(ZoneChange { zone, member, transition });
    }

    /// What the last step, and the commands before it, did to zones.
    pub(crate) fn changes(&self) -> &[ZoneChange] {
        self.changes.published()
    }

    /// Ends a step.
    pub(crate) fn publish(&mut self) {
        self.changes.publish();
    }
}

impl std::ops::Index<usize> for ZoneSet {
    type Output = InertialZone;

    #[inline]
    fn index(&self, slot: usize) -> &InertialZone {
        &self.slab[slot]
    }
}

impl std::ops::IndexMut<usize> for ZoneSet {
    #[inline]
    fn index_mut(&mut self, slot: usize) -> &mut InertialZone {
        &mut self.slab[slot]
    }
}
