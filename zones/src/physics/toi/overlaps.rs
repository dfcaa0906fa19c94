//! The pairs that are passing through each other: a body in a trigger, or one that a reaction or a crush has
//! let through.

use std::collections::{BTreeMap, BTreeSet};

use hecs::Entity;
use serde::{Deserialize, Serialize};
use stigma_protocol::BodyId;

use crate::base::{DoubleBuffer, Event};
use crate::physics::body::BodyPair;

/// What is reported when two bodies that pass through each other are clear.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum OverlapEnd {
    Nothing,
    Contact,
    /// This side is the trigger.
    Trigger(u8),
}

impl OverlapEnd {
    pub(crate) fn is_valid(self) -> bool {
        !matches!(self, Self::Trigger(2..))
    }

    pub(crate) fn event(self, ids: BodyPair) -> Option<Event> {
        match self {
            Self::Nothing => None,
            Self::Contact => Some(ids.ended()),
            Self::Trigger(side) => Some(Event::TriggerExit {
                trigger: ids.side(side.into()),
                body: ids.side(usize::from(1 - side)),
            }),
        }
    }
}

/// Two bodies that have no impacts until they are clear of each other.
#[derive(Clone, Copy)]
pub(crate) struct Overlap {
    pub entities: [Entity; 2],
    pub end: OverlapEnd,
}

/// Every overlap of a universe.
#[derive(Default)]
pub(crate) struct Overlaps {
    all: BTreeMap<BodyPair, Overlap>,
    /// Each pair with its higher id first.
    reversed: BTreeSet<(BodyId, BodyId)>,
}

impl Overlaps {
    #[inline]
    pub(crate) fn get(&self, ids: BodyPair) -> Option<&Overlap> {
        self.all.get(&ids)
    }

    /// In id order.
    pub(crate) fn iter(&self) -> impl Iterator<Item = (BodyPair, &Overlap)> {
        self.all.iter().map(|(&ids, overlap)| (ids, overlap))
    }

    pub(crate) fn insert(&mut self, ids: BodyPair, overlap: Overlap) {
        self.all.insert(ids, overlap);
        self.reversed.insert((ids.1, ids.0));
    }

    /// Drops an overlap with no event.
    pub(crate) fn remove(&mut self, ids: BodyPair) {
        self.all.remove(&ids);
        self.reversed.remove(&(ids.1, ids.0));
    }

    /// Ends the overlaps that `is_over` picks, and reports them in id order.
    pub(crate) fn end_where(
        &mut self,
        events: &mut DoubleBuffer<Event>,
        is_over: impl Fn(BodyPair, &Overlap) -> bool,
    ) {
        for (ids, overlap) in self.all.extract_if(.., |&ids, overlap| is_over(ids, overlap)) {
            self.reversed.remove(&(ids.1, ids.0));
            events.extend(overlap.end.event(ids));
        }
    }

    /// The same, among the overlaps of one body.
    pub(crate) fn end_those_of(
        &mut self,
        body: BodyId,
        events: &mut DoubleBuffer<Event>,
        is_over: impl Fn(OverlapEnd) -> bool,
    ) {
        let (first, last) = (BodyId(0), BodyId(u64::MAX));
        let as_higher =
            self.reversed.range((body, first)..=(body, last)).map(|&(_, lower)| BodyPair(lower, body));
        let as_lower = self.all.range(BodyPair(body, first)..=BodyPair(body, last)).map(|(&ids, _)| ids);
        let ended: Vec<BodyPair> =
            as_higher.chain(as_lower).filter(|ids| is_over(self.all[ids].end)).collect();
        for ids in ended {
            events.extend(self.all[&ids].end.event(ids));
            self.remove(ids);
        }
    }
}
