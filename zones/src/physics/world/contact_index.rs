//! Finds the contacts of one body, when it is removed or changed.
//!
//! Zones keep no list for each body, so one body's are found by a scan. Once scans have cost as much as an index would,
//! one is built, and it serves until a contact is next added. So removing a whole pile costs no square.

use hecs::Entity;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use stigma_protocol::BodyId;

use crate::physics::body::BodyPair;
use crate::physics::joint::Joints;
use crate::physics::zone::{InertialZone, ZoneSet};

/// Indexing a contact takes about as long as scanning this many.
const SCANS_PER_ENTRY: usize = 32;

/// Contacts, each with one of its bodies that is a member of the zone that has it.
type Contacts = SmallVec<[(BodyPair, Entity); 4]>;

#[derive(Default)]
pub(super) struct ContactIndex {
    /// It may list contacts that have ended since.
    by_body: Option<FxHashMap<BodyId, Contacts>>,
    scanned: usize,
    /// What an index was last reckoned to cost, in scanned contacts.
    price: usize,
}

impl ContactIndex {
    /// Call it whenever a zone may have gained a contact.
    #[inline]
    pub(super) fn clear(&mut self) {
        *self = Self::default();
    }

    /// At least the contacts of `body`, in id order, for the caller to end. `slot` is that of its zone, if it has one.
    pub(super) fn take(
        &mut self,
        body: (BodyId, Entity),
        slot: Option<usize>,
        was_anchor: bool,
        zones: &mut ZoneSet,
        joints: &Joints,
    ) -> Contacts {
        if self.by_body.is_none() && self.scanned > self.price.max(4 * zones.count()) {
            self.price = SCANS_PER_ENTRY * zones.values().map(|zone| zone.contacts.len()).sum::<usize>();
            self.by_body = (self.scanned > self.price).then(|| index(zones));
        }
        let mut found = match &mut self.by_body {
            Some(by_body) => by_body.remove(&body.0).unwrap_or_default(),
            None => self.scan(body, slot, was_anchor, zones, joints),
        };
        found.sort_unstable();
        found
    }

    fn scan(
        &mut self,
        body: (BodyId, Entity),
        slot: Option<usize>,
        was_anchor: bool,
        zones: &mut ZoneSet,
        joints: &Joints,
    ) -> Contacts {
        let mut found = Contacts::new();
        // A visit to a zone costs about as much as eight contacts do.
        self.scanned += if was_anchor { 8 * zones.count() } else { 0 };
        let mut scan = |zone: &InertialZone| {
            self.scanned += zone.contacts.len();
            found.extend(
                zone.contacts.iter().filter(|(ids, _)| ids.has(body.0)).map(|(&ids, it)| (ids, it.member())),
            );
        };
        for (other, zone) in zones.iter_mut().take_while(|_| was_anchor) {
            if Some(other) != slot && zone.anchors(joints).binary_search(&body).is_ok() {
                scan(zone);
            }
        }
        slot.inspect(|&slot| scan(&zones[slot]));
        found
    }
}

fn index(zones: &ZoneSet) -> FxHashMap<BodyId, Contacts> {
    let mut by_body = FxHashMap::<_, Contacts>::default();
    for (&ids, contact) in zones.values().flat_map(|zone| &zone.contacts) {
        [ids.0, ids.1]
            .into_iter()
            .for_each(|id| by_body.entry(id).or_default().push((ids, contact.member())));
    }
    by_body
}
