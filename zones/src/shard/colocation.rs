//! Which bodies must be on one node, and to which node two bodies go when they must meet.

use std::collections::BTreeSet;

use hecs::Entity;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use stigma_protocol::BodyId;

use super::Shard;
use crate::base::{Holder, JointId};
use crate::physics::body::{BodyPair, BodyProps, Ghost, ZoneSlot};
use crate::physics::world::PhysicsWorld;
use crate::state::Command;
use crate::universe::{Body, Universe};

/// Of two bodies that must meet, the one of lower rank goes to the other. Both nodes can tell which.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct BorderRank {
    is_fixed: bool,
    zone_size_log2: u8,
    /// A positive `f64` is in the same order as its bits.
    mass_bits: u64,
    pub body: BodyId,
}

impl BorderRank {
    pub(super) fn is_in_zone(self) -> bool {
        self.zone_size_log2 > 0
    }
}

/// The links between this node's bodies that zones and joints do not list: contacts with anchors that are not
/// ground, overlaps, passengers, and those that are yet to be joined or put aboard.
#[derive(Clone, Default)]
pub(super) struct Colocation {
    links: FxHashMap<BodyId, SmallVec<[BodyId; 2]>>,
    /// A body of each joint that is yet to be made.
    later_joints: FxHashMap<JointId, BodyId>,
}

impl Colocation {
    pub(super) fn of(universe: &Universe) -> Self {
        let (physics, mut colocation) = (&universe.physics, Self::default());
        let contacts = physics.zones().values().flat_map(|zone| &zone.contacts);
        let anchored =
            contacts.filter(|(_, contact)| contact.anchor.is_some()).map(|(&ids, it)| (ids, it.entities));
        for (ids, entities) in anchored.chain(physics.overlaps().iter().map(|(ids, it)| (ids, it.entities))) {
            if Shard::of(universe).are_peers(entities) {
                colocation.link(ids);
            }
        }
        for (id, aboard) in physics.passengers() {
            if [id, aboard.carrier].iter().all(|&id| universe.store().is_own(id)) {
                colocation.link(BodyPair::of(id, aboard.carrier));
            }
        }
        for (_, command) in universe.scheduled() {
            if let Command::Embark { body, carrier, .. } = *command
                && [body, carrier].iter().all(|&id| universe.store().is_own(id))
            {
                colocation.link(BodyPair::of(body, carrier));
            }
            if let Command::AddJointAs { joint, spec } = command {
                colocation.later_joints.insert(*joint, spec.bodies[0]);
                if spec.bodies.iter().all(|&id| universe.store().is_own(id)) {
                    colocation.link(BodyPair::of(spec.bodies[0], spec.bodies[1]));
                }
            }
        }
        colocation
    }

    pub(super) fn link(&mut self, BodyPair(one, other): BodyPair) {
        self.links.entry(one).or_default().push(other);
        self.links.entry(other).or_default().push(one);
    }

    /// One of this node's bodies, and all that must be on the same node as it, in id order.
    pub(super) fn group(&self, universe: &Universe, id: BodyId) -> Vec<BodyId> {
        let (physics, store) = (&universe.physics, universe.store());
        let zone_slot = |id| store.copy::<ZoneSlot>(store.entity(id));
        if zone_slot(id).is_none() && !self.links.contains_key(&id) && physics.joints().ids_of(id).is_empty()
        {
            return vec![id];
        }
        let (mut found, mut open, mut zones) = (BTreeSet::from([id]), vec![id], BTreeSet::new());
        while let Some(id) = open.pop() {
            let zone =
                zone_slot(id).filter(|it| zones.insert(it.zone)).map(|it| &physics.zones()[it.zone as usize]);
            let members = zone.into_iter().flat_map(|zone| &zone.members).map(|member| member.id);
            let joined = physics.joints().of(id).flat_map(|(_, joint)| joint.spec.bodies);
            let linked = self.links.get(&id).into_iter().flatten().copied();
            open.extend(members.chain(joined).chain(linked).filter(|&other| found.insert(other)));
        }
        found.into_iter().collect()
    }

    /// The groups that these bodies of ours are in.
    pub(super) fn parts(&self, universe: &Universe, bodies: &[BodyId]) -> Vec<Vec<BodyId>> {
        let (mut seen, mut parts) = (FxHashSet::default(), Vec::new());
        for &id in bodies {
            if !seen.contains(&id) {
                let part = self.group(universe, id);
                seen.extend(part.iter().copied());
                parts.push(part);
            }
        }
        parts
    }

    /// The body with which a scheduled command travels.
    pub(super) fn subject(&self, physics: &PhysicsWorld, command: &Command) -> Option<BodyId> {
        let is_own = |id: &BodyId| physics.bodies().is_own(*id);
        let body = match *command {
            Command::Release { joint }
            | Command::SetMotor { joint, .. }
            | Command::SetLength { joint, .. } => physics
                .joints()
                .get(joint)
                .map(|it| it.spec.bodies[0])
                .or(self.later_joints.get(&joint).copied()),
            Command::AddJointAs { ref spec, .. } => spec.bodies.into_iter().find(is_own),
            _ => match command.holder() {
                Some(Holder::Body(id)) => Some(id),
                _ => None,
            },
        };
        body.filter(is_own)
    }
}

impl<'a> Shard<'a> {
    /// Whether both bodies are this node's, and neither is ground for the other.
    pub(super) fn are_peers(self, entities: [Entity; 2]) -> bool {
        let [one, other] = entities.map(|entity| self.universe.store().get::<BodyProps>(entity));
        !one.is_ghost() && !other.is_ghost() && one.must_share_node_with(&other, self.universe.settings())
    }

    /// The logarithm of the size of a member's zone, if it is in one.
    pub(super) fn zone_size_log2(self, entity: Entity) -> Option<u8> {
        let zone_slot = self.universe.store().copy::<ZoneSlot>(entity)?;
        Some(self.universe.physics.zones()[zone_slot.zone as usize].members.len().ilog2() as u8)
    }

    /// A passenger has its carrier's.
    pub(super) fn rank(self, body: BodyId) -> BorderRank {
        let (store, carrier) =
            (self.universe.store(), self.universe.physics.aboard(body).map(|it| it.carrier));
        let body = carrier
            .filter(|&it| store.entry(it).map(|it| it.is_ghost) == Some(store.is_ghost(body)))
            .unwrap_or(body);
        let entity = store.entity(body);
        let on_its_node = store.copy::<Ghost>(entity).map(|ghost| ghost.zone_size_log2);
        let props = store.get::<BodyProps>(entity);
        BorderRank {
            is_fixed: !props.is_dynamic(),
            zone_size_log2: self.zone_size_log2(entity).or(on_its_node).unwrap_or(0),
            mass_bits: props.mass_kg.to_bits(),
            body,
        }
    }

    /// The body of highest rank in a group, whose place decides in which region the group is.
    pub(super) fn lead_of(self, group: &[BodyId]) -> Body<'a> {
        let lead = if let [only] = group {
            Some(*only)
        } else {
            group.iter().map(|&id| self.rank(id)).max().map(|it| it.body)
        };
        lead.and_then(|id| self.universe.body(id)).expect("a group has a body")
    }
}
