//! The bodies that one client has, by slot. A slot is the short number by which the wire names a body.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap, VecDeque};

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
    /// When its copy is next compared with it even so. Nothing tells that a falling body has left its conic.
    pub(super) check_tick: u64,
    /// Whether it is in view at any distance.
    pub(super) is_pinned: bool,
    /// Whether another has fallen round it.
    pub(super) is_primary: bool,
    /// Whether it is aboard another.
    pub(super) is_carried: bool,
}

pub(super) struct SlotTable {
    pub(super) heads: Vec<Option<SlotHead>>,
    tracked: Vec<Option<Tracked>>,
    slots: FxHashMap<BodyId, Slot>,
    /// Unused slots below the highest in use. The lowest is taken first, since it is the shortest on the wire.
    free: BinaryHeap<Reverse<Slot>>,
    /// Bodies that are gone, hidden or unwanted.
    pub(super) leaving: BTreeSet<Slot>,
    /// Bodies whose shapes or components may have changed, the longest waiting first. Some may have left.
    pub(super) queue: VecDeque<Slot>,
    changes_tick: u64,
    /// Whether a primary has left since the last changes were read.
    has_lost_primary: bool,
}

impl SlotTable {
    pub(super) fn new(tick: u64) -> Self {
        Self {
            heads: Vec::new(),
            tracked: Vec::new(),
            slots: FxHashMap::default(),
            free: BinaryHeap::new(),
            leaving: BTreeSet::new(),
            queue: VecDeque::new(),
            changes_tick: tick,
            has_lost_primary: false,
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
        let slot = self.free.pop().map(|it| it.0).unwrap_or_else(|| {
            let slot = u16::try_from(self.heads.len()).expect("a view has fewer bodies than there are slots");
            self.heads.push(None);
            self.tracked.push(None);
            Slot(slot)
        });
        let is_carried = tracked.appearance.carrier.is_some();
        let check_tick = if tracked.is_falling() { 0 } else { u64::MAX };
        self.heads[usize::from(slot.0)] = Some(SlotHead {
            body,
            may_be_stale: false,
            check_tick,
            is_pinned,
            is_primary: false,
            is_carried,
        });
        self.tracked[usize::from(slot.0)] = Some(tracked);
        self.slots.insert(body, slot);
        slot
    }

    pub(super) fn remove(&mut self, slot: Slot) {
        if let Some(head) = self.heads[usize::from(slot.0)].take() {
            self.tracked[usize::from(slot.0)] = None;
            self.has_lost_primary |= head.is_primary;
            self.slots.remove(&head.body);
            self.free.push(Reverse(slot));
        }
    }

    /// Notes that a body falls round `primary`, and is `gap_m` from the nearest view. The primary's error is in that
    /// body's too, so it counts as no farther.
    pub(super) fn note_satellite(&mut self, primary: BodyId, gap_m: f64) {
        if let Some((head, tracked)) = self.slot_of(primary).and_then(|slot| self.get(slot)) {
            head.is_primary = true;
            tracked.satellite_gap_m = tracked.satellite_gap_m.min(gap_m);
        }
    }

    pub(super) fn enqueue(&mut self, slot: Slot) {
        if self.get(slot).is_some_and(|(_, tracked)| !std::mem::replace(&mut tracked.is_queued, true)) {
            self.queue.push_back(slot);
        }
    }

    /// Has the game asked again who is sent the components whose audience it chooses.
    pub(super) fn enqueue_chosen(&mut self) {
        for at in 0..self.tracked.len() {
            if self.tracked[at].as_ref().is_some_and(|it| it.has_chosen) {
                self.enqueue(Slot(at as u16));
            }
        }
    }

    /// Reads what is tracked of each body that may be stale. No branch depends on those loads, so their cache misses overlap.
    pub(super) fn prefetch_stale(&self) {
        let stale =
            self.heads.iter().zip(&self.tracked).filter(|(head, _)| head.is_some_and(|it| it.may_be_stale));
        stale.filter_map(|(_, tracked)| tracked.as_ref()).for_each(Tracked::prefetch);
    }

    /// The slot of what the body in a slot is aboard.
    pub(super) fn carrier_of(&self, slot: Slot) -> Option<Slot> {
        self.heads[usize::from(slot.0)].filter(|it| it.is_carried)?;
        self.slot_of(self.tracked[usize::from(slot.0)].as_ref()?.appearance.carrier?)
    }

    /// Marks the bodies that may have changed since the last call.
    pub(super) fn read_changes(&mut self, reader: &TickReader) {
        let unread_ticks = reader.tick - std::mem::replace(&mut self.changes_tick, reader.tick);
        let mut is_primary_disturbed = std::mem::take(&mut self.has_lost_primary);
        for at in 0..self.heads.len() {
            let Some(head) = &mut self.heads[at] else { continue };
            let ages = reader.changes.ages(head.body, reader.tick);
            head.may_be_stale |= ages.moved_ticks < unread_ticks;
            is_primary_disturbed |= head.is_primary && ages.moved_ticks < unread_ticks;
            if ages.altered_ticks < unread_ticks {
                self.enqueue(Slot(at as u16));
            }
        }
        // The copies of satellites go with that of their primary, and the satellites themselves do not.
        for head in self.heads.iter_mut().flatten().take_while(|_| is_primary_disturbed) {
            head.check_tick = if head.check_tick == u64::MAX { u64::MAX } else { 0 };
        }
    }
}
