//! The bodies that one client has, by slot. A slot is the short number by which the wire names a body.

use std::collections::{BTreeSet, VecDeque};

use rustc_hash::FxHashMap;
use stigma_protocol::BodyId;
use stigma_protocol::wire::Slot;

use super::reader::TickReader;
use super::tracked::Tracked;

/// What each update reads of every slot. It is kept apart from the rest, to stay in the cache.
#[derive(Clone, Copy)]
pub(super) struct SlotHead {
    pub(super) body: BodyId,
    /// Whether the client's copy of its motion may be wrong.
    pub(super) may_be_stale: bool,
    /// Whether it is in view at any distance.
    pub(super) is_pinned: bool,
}

pub(super) struct SlotTable {
    pub(super) heads: Vec<Option<SlotHead>>,
    tracked: Vec<Option<Tracked>>,
    slots: FxHashMap<BodyId, Slot>,
    /// Unused slots below the highest in use. The lowest is taken first, since it is the shortest on the wire.
    free: BTreeSet<Slot>,
    /// Bodies that are gone, hidden or unwanted.
    pub(super) leaving: BTreeSet<Slot>,
    /// Bodies whose shapes or components may have changed, the longest waiting first.
    pub(super) queue: VecDeque<Slot>,
    changes_tick: u64,
}

impl SlotTable {
    pub(super) fn new(tick: u64) -> Self {
        Self {
            heads: Vec::new(),
            tracked: Vec::new(),
            slots: FxHashMap::default(),
            free: BTreeSet::new(),
            leaving: BTreeSet::new(),
            queue: VecDeque::new(),
            changes_tick: tick,
        }
    }

    pub(super) fn len(&self) -> usize {
        self.slots.len()
    }

    pub(super) fn slot_of(&self, body: BodyId) -> Option<Slot> {
        self.slots.get(&body).copied()
    }

    pub(super) fn bodies(&self) -> impl Iterator<Item = (Slot, BodyId)> {
        self.heads.iter().zip(0..).filter_map(|(head, slot)| Some((Slot(slot), head.as_ref()?.body)))
    }

    pub(super) fn get(&mut self, slot: Slot) -> Option<(&mut SlotHead, &mut Tracked)> {
        let at = usize::from(slot.0);
        self.heads.get_mut(at)?.as_mut().zip(self.tracked[at].as_mut())
    }

    pub(super) fn insert(&mut self, body: BodyId, is_pinned: bool, tracked: Tracked) -> Slot {
        let slot = self.free.pop_first().unwrap_or_else(|| {
            let slot = u16::try_from(self.heads.len()).expect("a view has fewer bodies than there are slots");
            self.heads.push(None);
            self.tracked.push(None);
            Slot(slot)
        });
        self.heads[usize::from(slot.0)] = Some(SlotHead { body, may_be_stale: false, is_pinned });
        self.tracked[usize::from(slot.0)] = Some(tracked);
        self.slots.insert(body, slot);
        slot
    }

    pub(super) fn remove(&mut self, slot: Slot) {
        if let Some(head) = self.heads[usize::from(slot.0)].take() {
            if self.tracked[usize::from(slot.0)].take().is_some_and(|tracked| tracked.is_queued) {
                self.queue.retain(|&other| other != slot);
            }
            self.slots.remove(&head.body);
            self.free.insert(slot);
        }
    }

    pub(super) fn enqueue(&mut self, slot: Slot) {
        if self.get(slot).is_some_and(|(_, tracked)| !std::mem::replace(&mut tracked.is_queued, true)) {
            self.queue.push_back(slot);
        }
    }

    /// Marks the bodies that may have changed since the last call.
    pub(super) fn read_changes(&mut self, reader: &TickReader) {
        let unread_ticks = reader.tick - std::mem::replace(&mut self.changes_tick, reader.tick);
        for at in 0..self.heads.len() {
            let Some(head) = &mut self.heads[at] else { continue };
            let ages = reader.changes.ages(head.body, reader.tick);
            head.may_be_stale |= ages.moved_ticks < unread_ticks;
            if ages.altered_ticks < unread_ticks {
                self.enqueue(Slot(at as u16));
            }
        }
    }
}
