//! The pairs that are passing through each other: a body in a trigger, or one that a reaction or a crush has
//! let through.

use std::collections::BTreeMap;

use hecs::Entity;
use serde::{Deserialize, Serialize};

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
pub(crate) struct Overlaps(BTreeMap<BodyPair, Overlap>);

impl Overlaps {
    #[inline]
    pub(crate) fn get(&self, ids: BodyPair) -> Option<&Overlap> {
        self.0.get(&ids)
    }

    /// In id order.
    pub(crate) fn iter(&self) -> impl Iterator<Item = (BodyPair, &Overlap)> {
        self.0.iter().map(|(&ids, overlap)| (ids, overlap))
    }

    pub(crate) fn insert(&mut self, ids: BodyPair, overlap: Overlap) {
        self.0.insert(ids, overlap);
    }

    /// Drops an overlap with no event.
    pub(crate) fn remove(&mut self, ids: BodyPair) {
        self.0.remove(&ids);
    }

    /// Ends the overlaps that `is_over` picks, and reports them in id order.
    pub(crate) fn end_where(
        &mut self,
        events: &mut DoubleBuffer<Event>,
        is_over: impl Fn(BodyPair, &Overlap) -> bool,
    ) {
        let ended = self.0.extract_if(.., |&ids, overlap| is_over(ids, overlap));
        events.extend(ended.filter_map(|(ids, overlap)| overlap.end.event(ids)));
    }
}
