//! Making and removing joints, and keeping their bodies in one zone.

use std::collections::BTreeSet;

use glam::{DVec2, I64Vec2};
use stigma_protocol::BodyId;

use super::Universe;
use crate::actor::{Bodies, Pair};
use crate::error::require;
use crate::geometry::unrotate;
use crate::joint::Joint;
use crate::matter::{Berth, Matter};
use crate::{Assembly, Command, Error, Event, JointId, JointKind, JointRemoval, JointSpec, Removal};

impl Universe {
    /// Joins two bodies as they stand. Ids count up from 1. They share a zone from the next step on.
    ///
    /// If one is a ghost, the other goes to its node, and the joint is made there a few ticks later.
    pub fn add_joint(&mut self, spec: JointSpec) -> Result<JointId, Error> {
        if self.straddles(&spec).is_some() {
            spec.validate()?;
            let joint = JointId(self.joints.last_id + 1);
            self.schedule(self.clock.tick, Command::AddJointAs { joint, spec: Box::new(spec) })?;
            self.joints.last_id += 1;
            return Ok(joint);
        }
        self.add_joint_as(spec, None)
    }

    pub(super) fn add_joint_as(&mut self, spec: JointSpec, id: Option<JointId>) -> Result<JointId, Error> {
        spec.validate()?;
        require(id.is_none_or(|id| self.joint(id).is_none()), "a joint", "made once")?;
        let entities = [self.entity(spec.bodies[0])?, self.entity(spec.bodies[1])?];
        let bodies = Bodies::of(&self.world);
        let actors = entities.map(|entity| bodies.ballistic(entity, &self.clock));
        let angles = actors.map(|actor| actor.flight.angle(0.0));
        let centres_m = actors.map(|actor| actor.matter.hull.centre_m);
        // These two are between a shape's coordinates and the world's axes at the first body's centre.
        let offsets_m = [DVec2::ZERO, actors[0].flight.offset_to_m(&actors[1].flight, 0.0, &self.clock)];
        let outward = |side: usize, point_m: DVec2| {
            offsets_m[side] + angles[side].direction().rotate(point_m - centres_m[side])
        };
        let inward = |side: usize, point_m: DVec2| {
            unrotate(angles[side].direction(), point_m - offsets_m[side]) + centres_m[side]
        };
        let given_m =
            spec.anchors_mm.map(|point_mm| point_mm.map(|point_mm: I64Vec2| point_mm.as_dvec2() / 1e3));
        let is_first_lighter = actors[0].matter.is_dynamic()
            && (!actors[1].matter.is_dynamic() || actors[0].matter.mass_kg < actors[1].matter.mass_kg);
        let lead = given_m
            .iter()
            .position(Option::is_some)
            .unwrap_or(usize::from(!(spec.kind == JointKind::Weld && is_first_lighter)));
        let shared_m = outward(lead, given_m[lead].unwrap_or(centres_m[lead]));
        let points_m = [0, 1].map(|side| {
            given_m[side].unwrap_or(if spec.kind.has_length() {
                centres_m[side]
            } else {
                inward(side, shared_m)
            })
        });
        let span_m = outward(0, points_m[0]).distance(outward(1, points_m[1]));
        let length_m = spec.length_mm.map_or(span_m, |length_mm| length_mm as f64 / 1e3);
        let turn = angles[1] - angles[0];
        drop(bodies);
        require(offsets_m[1].length() <= 1e12, "bodies", "within 1e12 m of each other")?;

        if !spec.collide {
            self.end_contact(Pair::of(spec.bodies[0], spec.bodies[1]), entities);
        }
        entities.into_iter().for_each(|entity| self.engine_mut::<Matter>(entity).is_jointed = true);
        self.change_log.iter_mut().for_each(|log| log.note_body(spec.bodies[0]));
        let joint = Joint { spec, entities, points_m, turn, length_m, members: [false; 2], revision: 0 };
        Ok(self.joints.add(joint, id))
    }

    /// Makes all of an assembly, or none of it. Returns the ids of its bodies and joints, in order.
    pub fn spawn_assembly(&mut self, assembly: Assembly) -> Result<(Vec<BodyId>, Vec<JointId>), Error> {
        assembly.bodies.iter().try_for_each(|spec| self.check(spec).map(drop))?;
        for joint in &assembly.joints {
            joint.validate()?;
            require(joint.bodies.iter().all(|&at| at < assembly.bodies.len()), "bodies", "in the assembly")?;
            let [one_mm, other_mm] = joint.bodies.map(|at| assembly.bodies[at].position_mm);
            let reach_m: f64 = joint
                .bodies
                .iter()
                .map(|&at| assembly.bodies[at].shape.bounding_radius_mm() as f64 / 1e3)
                .sum();
            require(
                stigma_protocol::offset_m(one_mm, other_mm).length() + reach_m < 1e12,
                "bodies",
                "within 1e12 m of each other",
            )?;
        }
        let bodies =
            assembly.bodies.into_iter().map(|spec| self.spawn(spec)).collect::<Result<Vec<_>, _>>()?;
        let joints = assembly
            .joints
            .iter()
            .map(|joint| self.add_joint(joint.between(joint.bodies.map(|at| bodies[at]))))
            .collect::<Result<_, _>>()?;
        Ok((bodies, joints))
    }

    /// A joint as it was made, with its present motor and length, unless it has been removed.
    pub fn joint(&self, id: JointId) -> Option<&JointSpec> {
        self.joints.all.get(&id).map(|joint| &joint.spec)
    }

    /// Every joint, in id order.
    pub fn joints(&self) -> impl ExactSizeIterator<Item = (JointId, &JointSpec)> {
        self.joints.all.iter().map(|(&id, joint)| (id, &joint.spec))
    }

    /// `body` and all that is joined to it through bodies that it can move, in id order.
    pub(super) fn assembly_of(&self, body: BodyId) -> BTreeSet<BodyId> {
        let (bodies, mut found, mut open) = (Bodies::of(&self.world), BTreeSet::from([body]), vec![body]);
        while let Some(ours) = open.pop() {
            for (_, joint) in self.joints.of(ours) {
                let side = usize::from(joint.spec.bodies[0] == ours);
                let [theirs, ours] = [side, 1 - side].map(|side| bodies.get(joint.entities[side]).matter);
                if theirs.yields_to(ours, &self.settings) && found.insert(joint.spec.bodies[side]) {
                    open.push(joint.spec.bodies[side]);
                }
            }
        }
        found
    }

    pub(super) fn remove_assembly(&mut self, body: BodyId, cause: Removal) -> Result<(), Error> {
        self.entity(body)?;
        for id in self.assembly_of(body) {
            self.remove_body(id, self.entity(id)?, cause);
        }
        Ok(())
    }

    pub(super) fn change_joint(
        &mut self,
        id: JointId,
        change: impl FnOnce(&mut JointSpec),
    ) -> Result<(), Error> {
        let joint = self.joints.all.get_mut(&id).ok_or(Error::NoSuchJoint(id))?;
        let mut spec = joint.spec.clone();
        change(&mut spec);
        spec.validate()?;
        if spec != joint.spec {
            joint.length_m = spec.length_mm.map_or(joint.length_m, |length_mm| length_mm as f64 / 1e3);
            joint.spec = spec;
            self.loosen(id);
        }
        Ok(())
    }

    pub(super) fn remove_joint(&mut self, id: JointId, cause: JointRemoval) -> Result<(), Error> {
        self.loosen(id);
        let joint = self.joints.remove(id).ok_or(Error::NoSuchJoint(id))?;
        for (body, entity) in joint.spec.bodies.into_iter().zip(joint.entities) {
            let is_jointed = !self.joints.ids_of(body).is_empty();
            self.engine_mut::<Matter>(entity).is_jointed = is_jointed;
            // They may lie inside each other.
            self.refresh(entity);
        }
        self.pending.push(Event::JointRemoved { joint: id, cause });
        Ok(())
    }

    /// Takes a joint out of its zone until the next regrouping.
    pub(super) fn loosen(&mut self, id: JointId) {
        let Some(joint) = self.joints.all.get_mut(&id) else { return };
        joint.revision = joint.revision.wrapping_add(1);
        self.change_log.iter_mut().for_each(|log| log.note_body(joint.spec.bodies[0]));
        if std::mem::take(&mut joint.members) != [false; 2] || self.joints.loose.last() != Some(&id) {
            self.joints.loose.push(id);
        }
        for entity in joint.entities {
            if let Some(berth) = self.copy::<Berth>(entity) {
                self.zones[berth.zone as usize].fray();
            }
        }
    }

    /// Puts the bodies of each loose joint in one zone.
    pub(super) fn tie_joints(&mut self) {
        for id in std::mem::take(&mut self.joints.loose) {
            let (Some(joint), bodies) = (self.joints.all.get_mut(&id), Bodies::of(&self.world)) else {
                continue;
            };
            let [one, other] = joint.entities.map(|entity| bodies.get(entity).matter);
            joint.members = [one.yields_to(other, &self.settings), other.yields_to(one, &self.settings)];
            let sides = [0, 1]
                .map(|side| joint.members[side].then_some((joint.spec.bodies[side], joint.entities[side])));
            drop(bodies);
            if sides != [None; 2] {
                let slot = self.unite(sides);
                self.zones[slot].fray();
            }
        }
    }
}
