//! Dirty sets of bodies, so that replication, ghosts, saves and the journal's digest need not look at the
//! rest.

use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};
use stigma_protocol::BodyId;

use crate::base::DoubleBuffer;

/// What a change to a body has ended, which it must end for the body's ghosts too.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Invalidation {
    #[default]
    Nothing,
    Contacts,
    ContactsAndTriggers,
}

/// The bodies that the next digest of changes must cover.
#[derive(Default)]
pub(crate) struct UndigestedBodies {
    pub changed: FxHashSet<BodyId>,
    /// All the components of these count as changed.
    pub appeared: FxHashSet<BodyId>,
    /// How much of each pending list of [`BodyChanges`] an earlier digest has covered.
    moved_skipped: usize,
    appeared_skipped: usize,
}

impl UndigestedBodies {
    fn absorb(&mut self, moved: &[BodyId], appeared: &[BodyId]) {
        self.changed.extend(moved.iter().skip(std::mem::take(&mut self.moved_skipped)));
        self.appeared.extend(appeared.iter().skip(std::mem::take(&mut self.appeared_skipped)));
    }
}

/// Which bodies have changed. A body may be listed twice, or be gone.
#[derive(Default)]
pub(crate) struct BodyChanges {
    /// Hit, changed or removed. A body that only accelerates is not listed, since it would be in every tick.
    moved: DoubleBuffer<BodyId>,
    /// Gone on from one arc to the next, as anyone who knows the sources could have foretold.
    renewed: DoubleBuffer<BodyId>,
    /// Spawned, teleported, or arrived from another node.
    appeared: DoubleBuffer<BodyId>,
    /// Changed in their shape, mass, filter or joints.
    altered: DoubleBuffer<BodyId>,
    /// Changed in more than their motion. They are kept only while someone exports ghosts, which nobody does
    /// during a replay.
    unexported: Option<FxHashMap<BodyId, Invalidation>>,
    /// Kept only once someone has asked for digests.
    undigested: Option<UndigestedBodies>,
}

impl BodyChanges {
    #[inline]
    pub(crate) fn note_moved(&mut self, id: BodyId) {
        self.moved.push(id);
    }

    #[inline]
    pub(crate) fn note_renewed(&mut self, id: BodyId) {
        self.renewed.push(id);
        self.note_for_digest(id);
    }

    pub(crate) fn note_appeared(&mut self, id: BodyId) {
        self.appeared.push(id);
    }

    /// Notes a change to a body that its ghosts and its watchers must be told of.
    pub(crate) fn note_altered(&mut self, id: BodyId, invalidation: Invalidation) {
        self.altered.push(id);
        self.note_for_ghosts(id, invalidation);
    }

    /// The bodies that have been altered since the end of the step before the last.
    pub(crate) fn altered(&self) -> impl Iterator<Item = BodyId> {
        self.altered.iter().copied()
    }

    /// Notes that a body's ghosts must be described anew.
    #[inline]
    pub(crate) fn note_for_ghosts(&mut self, id: BodyId, invalidation: Invalidation) {
        if let Some(unexported) = &mut self.unexported {
            let worst = unexported.entry(id).or_default();
            *worst = invalidation.max(*worst);
        }
    }

    /// Notes a change that the digest must cover, to a body that has not moved.
    pub(crate) fn note_for_digest(&mut self, id: BodyId) {
        if let Some(undigested) = &mut self.undigested {
            undigested.changed.insert(id);
        }
    }

    /// Notes a change that is neither to a body's motion nor to a game's component, and ends no contact.
    pub(crate) fn note_edited(&mut self, id: BodyId) {
        self.note_for_ghosts(id, Invalidation::Nothing);
        self.note_for_digest(id);
    }

    /// The bodies that have moved since the end of the step before the last.
    pub(crate) fn moved(&self) -> impl Iterator<Item = BodyId> {
        self.moved.iter().copied()
    }

    /// The bodies whose arcs have been renewed since the end of the step before the last.
    pub(crate) fn renewed(&self) -> impl Iterator<Item = BodyId> {
        self.renewed.iter().copied()
    }

    /// The bodies that have appeared since the end of the step before the last, in that order.
    pub(crate) fn appeared(&self) -> impl Iterator<Item = BodyId> {
        self.appeared.iter().copied()
    }

    pub(crate) fn forget_moved(&mut self) {
        self.moved = DoubleBuffer::default();
    }

    pub(crate) fn is_exporting(&self) -> bool {
        self.unexported.is_some()
    }

    /// Starts to keep what [`take_unexported`](Self::take_unexported) gives.
    pub(crate) fn begin_exporting(&mut self) {
        self.unexported.get_or_insert_default();
    }

    pub(crate) fn take_unexported(&mut self) -> FxHashMap<BodyId, Invalidation> {
        self.unexported.as_mut().map(std::mem::take).unwrap_or_default()
    }

    /// Returns what has changed since the last call, and starts afresh.
    pub(crate) fn restart_digest(&mut self) -> UndigestedBodies {
        let (moved, appeared) = (self.moved.pending(), self.appeared.pending());
        let next = UndigestedBodies {
            moved_skipped: moved.len(),
            appeared_skipped: appeared.len(),
            ..UndigestedBodies::default()
        };
        let mut undigested = self.undigested.replace(next).unwrap_or_default();
        undigested.absorb(moved, appeared);
        undigested
    }

    /// Ends a step.
    pub(crate) fn publish(&mut self) {
        if let Some(undigested) = &mut self.undigested {
            undigested.absorb(self.moved.pending(), self.appeared.pending());
        }
        self.moved.publish();
        self.renewed.publish();
        self.altered.publish();
        self.appeared.publish();
    }
}
