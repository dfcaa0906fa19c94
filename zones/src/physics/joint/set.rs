//! The owner of all joints, by id and by body.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::OnceLock;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use stigma_protocol::BodyId;

use super::Joint;
use crate::base::JointId;

/// Every joint of a universe.
#[derive(Default)]
pub(crate) struct Joints {
    all: BTreeMap<JointId, Joint>,
    /// Each list is in id order, and never empty.
    by_body: FxHashMap<BodyId, SmallVec<[JointId; 2]>>,
    /// The joints whose bodies have yet to be put in one zone. One may be listed twice, or be gone.
    loose: Vec<JointId>,
    /// The joints that are winding, and perhaps some that are gone.
    winding: BTreeSet<JointId>,
    last_id: u64,
    /// For each joined body, one that stands for all that it is joined to. It is worked out when first needed.
    groups: OnceLock<FxHashMap<BodyId, BodyId>>,
}

impl Joints {
    pub(crate) fn last_id(&self) -> u64 {
        self.last_id
    }

    pub(crate) fn set_last_id(&mut self, last_id: u64) {
        self.last_id = last_id;
    }

    pub(crate) fn take_id(&mut self) -> JointId {
        self.last_id += 1;
        JointId(self.last_id)
    }

    pub(crate) fn get(&self, id: JointId) -> Option<&Joint> {
        self.all.get(&id)
    }

    pub(crate) fn get_mut(&mut self, id: JointId) -> Option<&mut Joint> {
        self.all.get_mut(&id)
    }

    /// In id order.
    pub(crate) fn iter(&self) -> impl ExactSizeIterator<Item = (JointId, &Joint)> {
        self.all.iter().map(|(&id, joint)| (id, joint))
    }

    /// The lowest id in use that is higher than the last one given out.
    pub(crate) fn first_id_to_come(&self) -> Option<JointId> {
        self.all.range(JointId(self.last_id + 1)..).next().map(|(&id, _)| id)
    }

    pub(crate) fn loose(&self) -> &[JointId] {
        &self.loose
    }

    pub(crate) fn extend_loose(&mut self, ids: impl IntoIterator<Item = JointId>) {
        self.loose.extend(ids);
    }

    pub(crate) fn take_loose(&mut self) -> Vec<JointId> {
        std::mem::take(&mut self.loose)
    }

    /// Takes a joint out of its zone until the next regrouping, and returns it.
    pub(crate) fn loosen(&mut self, id: JointId) -> Option<&Joint> {
        let joint = self.all.get_mut(&id)?;
        if std::mem::take(&mut joint.members) != [false; 2] || self.loose.last() != Some(&id) {
            self.loose.push(id);
        }
        Some(joint)
    }

    /// Gives a rod, rope or spring a new length.
    pub(crate) fn wind(&mut self, id: JointId, length_m: f64) {
        if let Some(joint) = self.all.get_mut(&id).filter(|joint| joint.length_m != length_m) {
            joint.length_m = length_m;
            joint.winch.note_change();
            self.winding.insert(id);
        }
    }

    /// Tells the winch of each joint that is winding whether that `has_reached` its length, at the end of a step.
    pub(crate) fn end_winding(&mut self, mut has_reached: impl FnMut(&Joint) -> bool) {
        self.winding.retain(|id| {
            self.all.get_mut(id).is_some_and(|joint| {
                let has_reached = has_reached(joint);
                joint.winch.end_step(has_reached);
                !joint.winch.is_idle()
            })
        });
    }

    /// Adds a loose joint, which takes the next id unless it is given one.
    pub(crate) fn add(&mut self, joint: Joint, id: Option<JointId>) -> JointId {
        let id = id.unwrap_or_else(|| self.take_id());
        self.insert(id, joint);
        self.loose.push(id);
        id
    }

    /// Adds a joint as it was saved, loose or not.
    pub(crate) fn insert(&mut self, id: JointId, joint: Joint) {
        self.groups.take();
        for body in joint.spec.bodies {
            let ids = self.by_body.entry(body).or_default();
            ids.insert(ids.partition_point(|&other| other < id), id);
        }
        self.winding.extend((!joint.winch.is_idle()).then_some(id));
        self.all.insert(id, joint);
    }

    pub(crate) fn remove(&mut self, id: JointId) -> Option<Joint> {
        let joint = self.all.remove(&id)?;
        self.groups.take();
        for body in joint.spec.bodies {
            let ids = self.by_body.entry(body).or_default();
            ids.retain(|other| *other != id);
            if ids.is_empty() {
                self.by_body.remove(&body);
            }
        }
        Some(joint)
    }

    #[inline]
    pub(crate) fn ids_of(&self, body: BodyId) -> &[JointId] {
        self.by_body.get(&body).map_or(&[], |ids| ids)
    }

    #[inline]
    pub(crate) fn of(&self, body: BodyId) -> impl Iterator<Item = (JointId, &Joint)> {
        self.ids_of(body).iter().map(|&id| (id, &self.all[&id]))
    }

    /// The joints of which `body` is the first member, so that a zone finds each of its own once.
    #[inline]
    pub(crate) fn led_by(&self, body: BodyId) -> impl Iterator<Item = (JointId, &Joint)> {
        self.of(body).filter(move |(_, joint)| {
            joint.members.iter().position(|&is| is).is_some_and(|side| joint.spec.bodies[side] == body)
        })
    }

    /// Whether the two are one body, or any chain of joints leads from one to the other.
    pub(crate) fn are_joined(&self, one: BodyId, other: BodyId) -> bool {
        let group = |id| self.groups.get_or_init(|| self.find_groups())[&id];
        one == other
            || ([one, other].iter().all(|id| self.by_body.contains_key(id)) && group(one) == group(other))
    }

    fn find_groups(&self) -> FxHashMap<BodyId, BodyId> {
        let mut groups = FxHashMap::default();
        for &first in self.by_body.keys() {
            let mut open = vec![first];
            while let Some(id) = open.pop() {
                if let Entry::Vacant(entry) = groups.entry(id) {
                    entry.insert(first);
                    open.extend(self.of(id).flat_map(|(_, joint)| joint.spec.bodies));
                }
            }
        }
        groups
    }

    /// Whether a joint keeps the two from making contacts.
    pub(crate) fn disables_collision(&self, one: BodyId, other: BodyId) -> bool {
        let fewer = if self.ids_of(one).len() <= self.ids_of(other).len() { one } else { other };
        self.of(fewer).any(|(_, joint)| {
            !joint.spec.collide && [[one, other], [other, one]].contains(&joint.spec.bodies)
        })
    }
}
