//! Making and removing joints, and keeping their bodies in one zone.

use std::collections::BTreeSet;

use glam::{DVec2, I64Vec2};
use hecs::Entity;
use stigma_protocol::wire::SeenJoint;
use stigma_protocol::{Angle, BodyId};

use super::PhysicsWorld;
use crate::base::{Error, Event, JointId, JointRemoval, require};
use crate::physics::body::{Aboard, BodyPair, BodyProps, Invalidation, ZoneSlot};
use crate::physics::joint::{Joint, JointKind, JointSpec, Winch};
use crate::physics::shape::unrotate;

/// The hecs component of a ghost whose body has joints.
struct GhostJoints(Vec<SeenJoint>);

impl PhysicsWorld {
    /// Uses up the next id for a joint that is to be made later, or never.
    pub(crate) fn take_joint_id(&mut self) -> JointId {
        self.joints.take_id()
    }

    /// Joins two of this node's bodies as they stand. The joint takes the next id unless it is given one.
    pub(crate) fn add_joint(&mut self, spec: JointSpec, id: Option<JointId>) -> Result<JointId, Error> {
        spec.validate()?;
        require(id.is_none_or(|id| self.joints.get(id).is_none()), "a joint", "made once")?;
        let entities = [self.bodies.own_entity(spec.bodies[0])?, self.bodies.own_entity(spec.bodies[1])?];
        require(spec.bodies.iter().all(|&id| self.aboard(id).is_none()), "a joined body", "aboard no other")?;
        let bodies = self.bodies.reader();
        let views = entities.map(|entity| bodies.ballistic(entity, &self.clock));
        let angles = views.map(|view| view.trajectory.angle(0.0));
        let centres_m = views.map(|view| view.props.shape.centre_m);
        // `outward` takes a point from a shape's coordinates to the world's axes at the first body's centre,
        // and `inward` takes it back.
        let offsets_m =
            [DVec2::ZERO, views[0].trajectory.offset_to_m(&views[1].trajectory, 0.0, &self.clock)];
        let outward = |side: usize, point_m: DVec2| {
            offsets_m[side] + angles[side].direction().rotate(point_m - centres_m[side])
        };
        let inward = |side: usize, point_m: DVec2| {
            unrotate(angles[side].direction(), point_m - offsets_m[side]) + centres_m[side]
        };
        let given_m =
            spec.anchors_mm.map(|point_mm| point_mm.map(|point_mm: I64Vec2| point_mm.as_dvec2() / 1e3));
        let is_first_lighter = views[0].props.is_dynamic()
            && (!views[1].props.is_dynamic() || views[0].props.mass_kg < views[1].props.mass_kg);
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
            self.end_contact(BodyPair::of(spec.bodies[0], spec.bodies[1]), entities);
        }
        entities.into_iter().for_each(|entity| self.bodies.get_mut::<BodyProps>(entity).is_jointed = true);
        self.changes.note_for_digest(spec.bodies[0]);
        spec.bodies.into_iter().for_each(|id| self.changes.note_altered(id, Invalidation::Nothing));
        let winch = Winch::new(spec.length_mm.is_some());
        let joint = Joint { spec, entities, points_m, turn, length_m, winch, members: [false; 2] };
        Ok(self.joints.add(joint, id))
    }

    /// `body` and all that is joined to it through bodies that it can move, in id order.
    pub(crate) fn assembly_of(&self, body: BodyId) -> BTreeSet<BodyId> {
        let (bodies, mut found, mut open) = (self.bodies.reader(), BTreeSet::from([body]), vec![body]);
        while let Some(ours) = open.pop() {
            for (_, joint) in self.joints.of(ours) {
                let side = usize::from(joint.spec.bodies[0] == ours);
                let [theirs, ours] = [side, 1 - side].map(|side| bodies.get(joint.entities[side]).props);
                if theirs.yields_to(ours, &self.settings) && found.insert(joint.spec.bodies[side]) {
                    open.push(joint.spec.bodies[side]);
                }
            }
        }
        found
    }

    /// Whether a body's assembly is joined to something that it cannot move. A teleport would release that joint.
    pub(crate) fn is_tethered(&self, body: BodyId) -> bool {
        let assembly = self.assembly_of(body);
        let mut joints = assembly.iter().flat_map(|&it| self.joints.of(it));
        joints.any(|(_, joint)| !joint.spec.bodies.iter().all(|it| assembly.contains(it)))
    }

    /// Moves one end of a joint to a piece that has broken off that body, and so has its coordinates.
    pub(crate) fn move_joint(&mut self, id: JointId, [from, to]: [BodyId; 2]) {
        self.loosen(id);
        let mut joint = self.joints.remove(id).expect("a body lists only joints that exist");
        let side = usize::from(joint.spec.bodies[1] == from);
        (joint.spec.bodies[side], joint.entities[side]) = (to, self.bodies.entity(to));
        self.joints.add(joint, Some(id));
        for body in [from, to] {
            let is_jointed = !self.joints.ids_of(body).is_empty();
            self.bodies.get_mut::<BodyProps>(self.bodies.entity(body)).is_jointed = is_jointed;
        }
    }

    /// The joints by which a body or a ghost can be moved, as clients are told of them.
    pub(crate) fn seen_joints(&self, id: BodyId) -> Vec<SeenJoint> {
        if self.bodies.is_ghost(id) {
            let told = self.bodies.world().get::<&GhostJoints>(self.bodies.entity(id));
            return told.map(|it| it.0.clone()).unwrap_or_default();
        }
        let seen = |(joint_id, joint): (JointId, &Joint)| {
            let side = usize::from(joint.spec.bodies[1] == id);
            let [ours, theirs] =
                [side, 1 - side].map(|side| self.bodies.get::<BodyProps>(joint.entities[side]));
            ours.yields_to(&theirs, &self.settings).then(|| joint.seen_from(joint_id, side))
        };
        self.joints.of(id).filter_map(seen).collect()
    }

    /// Gives a ghost its owner's word of its joints.
    pub(crate) fn set_ghost_joints(&mut self, entity: Entity, joints: &[SeenJoint]) {
        self.bodies.detach::<GhostJoints>(entity);
        if !joints.is_empty() {
            self.bodies.attach(entity, GhostJoints(joints.into()));
        }
    }

    /// Whether any body or ghost is joined to another or aboard one.
    pub(crate) fn has_ties(&self) -> bool {
        let is_of_tied =
            |it: &hecs::Archetype| !it.is_empty() && (it.has::<Aboard>() || it.has::<GhostJoints>());
        self.joints.iter().len() > 0 || self.bodies.world().archetypes().any(is_of_tied)
    }

    pub(crate) fn is_tied(&self, id: BodyId) -> bool {
        let row = self.bodies.entry(id).and_then(|it| self.bodies.world().entity(it.entity).ok());
        row.is_some_and(|it| it.has::<Aboard>() || it.has::<GhostJoints>())
            || !self.joints.ids_of(id).is_empty()
    }

    /// Gives a joint that has just been made the anchors, angle and length that it had when it was stowed.
    pub(crate) fn amend_new_joint(&mut self, id: JointId, points_m: [DVec2; 2], turn: Angle, length_m: f64) {
        let joint = self.joints.get_mut(id).expect("it was just made");
        joint.points_m = points_m;
        joint.turn = turn;
        joint.length_m = length_m;
    }

    pub(crate) fn change_joint(
        &mut self,
        id: JointId,
        change: impl FnOnce(&mut JointSpec),
    ) -> Result<(), Error> {
        let joint = self.joints.get_mut(id).ok_or(Error::NoSuchJoint(id))?;
        let mut spec = joint.spec.clone();
        change(&mut spec);
        spec.validate()?;
        if spec != joint.spec {
            let length_m = spec.length_mm.map_or(joint.length_m, |length_mm| length_mm as f64 / 1e3);
            joint.spec = spec;
            self.joints.wind(id, length_m);
            self.loosen(id);
        }
        Ok(())
    }

    /// Ends the winding of the joints that have reached their lengths.
    pub(super) fn end_winding(&mut self) {
        const REACHED_M: f64 = 1e-3;
        let (bodies, clock, changes) = (self.bodies.reader(), &self.clock, &mut self.changes);
        self.joints.end_winding(|joint| {
            let views = joint.entities.map(|entity| bodies.ballistic(entity, clock));
            let excess_m = joint.span_m(views.each_ref(), 0.0, clock).0.length() - joint.length_m;
            changes.note_for_digest(joint.spec.bodies[0]);
            match joint.spec.kind {
                JointKind::Rod => excess_m.abs() <= REACHED_M,
                JointKind::Rope => excess_m <= REACHED_M,
                _ => true,
            }
        });
    }

    pub(crate) fn remove_joint(&mut self, id: JointId, cause: JointRemoval) -> Result<(), Error> {
        self.loosen(id);
        let joint = self.joints.remove(id).ok_or(Error::NoSuchJoint(id))?;
        for (body, entity) in joint.spec.bodies.into_iter().zip(joint.entities) {
            let is_jointed = !self.joints.ids_of(body).is_empty();
            self.bodies.get_mut::<BodyProps>(entity).is_jointed = is_jointed;
            // The two may lie inside each other, now that they collide.
            self.mark_fresh(body, entity);
        }
        self.events.push(Event::JointRemoved { joint: id, cause });
        Ok(())
    }

    /// Takes a joint out of its zone until the next regrouping.
    pub(super) fn loosen(&mut self, id: JointId) {
        let Some(joint) = self.joints.loosen(id) else { return };
        self.changes.note_for_digest(joint.spec.bodies[0]);
        joint.spec.bodies.into_iter().for_each(|id| self.changes.note_altered(id, Invalidation::Nothing));
        for entity in joint.entities {
            if let Some(zone_slot) = self.bodies.copy::<ZoneSlot>(entity) {
                self.zones[zone_slot.zone as usize].on_joints_changed();
            }
        }
    }

    /// Puts the bodies of each loose joint in one zone.
    pub(super) fn unite_loose_joints(&mut self) {
        for id in self.joints.take_loose() {
            let (Some(joint), bodies) = (self.joints.get_mut(id), self.bodies.reader()) else {
                continue;
            };
            let [one, other] = joint.entities.map(|entity| bodies.get(entity).props);
            joint.members = [one.yields_to(other, &self.settings), other.yields_to(one, &self.settings)];
            let sides = [0, 1]
                .map(|side| joint.members[side].then_some((joint.spec.bodies[side], joint.entities[side])));
            drop(bodies);
            if sides != [None; 2] {
                let slot = self.unite(sides);
                self.zones[slot].on_joints_changed();
            }
        }
    }
}
