//! Puts back the joints, zones and overlaps of a save or a parcel, and refuses those that break an invariant.

use hecs::Entity;
use stigma_protocol::BodyId;

use super::PhysicsWorld;
use crate::base::{Error, JointId, require};
use crate::physics::body::{BodyPair, BodyProps, Drive, StoredMotion, ZoneSlot};
use crate::physics::broadphase::ProxyId;
use crate::physics::gravity::Expectation;
use crate::physics::joint::{Joint, SavedJoint, Winch};
use crate::physics::toi::{Overlap, OverlapEnd};
use crate::physics::zone::SavedZone;

impl PhysicsWorld {
    pub(crate) fn restore_drive(&mut self, id: BodyId, drive: Drive) -> Result<(), Error> {
        drive.validate()?;
        let entity = self.bodies.own_entity(id)?;
        let is_falling = self.bodies.get::<StoredMotion>(entity).is_falling();
        require(drive.is_idle() || !is_falling, "a body on an arc", "under no thrust")?;
        self.note_helm_thrust(entity, drive.helm_m_s2);
        self.edit_drive(id, entity, |ours| *ours = drive);
        Ok(())
    }

    pub(crate) fn restore_expectation(&mut self, expectation: Expectation) -> Result<(), Error> {
        self.gravity.restore_expectation(expectation)
    }

    pub(crate) fn restore_joint(&mut self, saved: SavedJoint) -> Result<(), Error> {
        let SavedJoint { id, spec, points_m, turn, length_m, members, winch } = saved;
        spec.validate()?;
        require(self.joints.get(id).is_none(), "a joint", "made once")?;
        let is_finite = points_m.iter().all(|it| it.is_finite()) && length_m.is_finite();
        require(is_finite, "a joint's lengths", "finite")?;
        let entities = [self.bodies.own_entity(spec.bodies[0])?, self.bodies.own_entity(spec.bodies[1])?];
        entities.into_iter().for_each(|entity| self.bodies.get_mut::<BodyProps>(entity).is_jointed = true);
        self.joints
            .insert(id, Joint { spec, entities, points_m, turn, length_m, winch: Winch(winch), members });
        Ok(())
    }

    pub(crate) fn restore_loose_joints(&mut self, ids: Vec<JointId>) {
        self.joints.extend_loose(ids);
    }

    /// Returns whether the zone has its warm start back.
    pub(crate) fn restore_zone(&mut self, saved: SavedZone, is_same_engine: bool) -> Result<bool, Error> {
        let (zone, is_exact) = saved.open(|id| self.bodies.any_entity(id), is_same_engine)?;
        let slot = self.zones.insert(zone);
        self.contact_index.clear();
        self.broadphase.insert(ProxyId::zone(slot), Entity::DANGLING, self.clock.tick);
        for index in 0..self.zones[slot].members.len() {
            let entity = self.zones[slot].members[index].entity;
            let is_free =
                !self.bodies.has::<ZoneSlot>(entity) && !self.bodies.get::<BodyProps>(entity).is_ghost();
            require(is_free, "a body", "in one zone")?;
            self.make_not_lone(entity);
            self.bodies.attach(entity, ZoneSlot { zone: slot as u32, index: index as u32 });
        }
        for contact in self.zones[slot].contacts.values() {
            for (entity, side) in contact.entities.into_iter().zip(0..) {
                let is_anchor = contact.anchor == Some(side);
                let is_member =
                    self.bodies.copy::<ZoneSlot>(entity).is_some_and(|it| it.zone as usize == slot);
                require(is_anchor || is_member, "a contact's bodies", "in its zone")?;
                self.bodies.get_mut::<BodyProps>(entity).was_anchor |= is_anchor;
            }
        }
        Ok(is_exact)
    }

    pub(crate) fn restore_overlap(&mut self, ids: BodyPair, end: OverlapEnd) -> Result<(), Error> {
        require(end.is_valid(), "a trigger", "one of its pair")?;
        let entities = [self.bodies.any_entity(ids.0)?, self.bodies.any_entity(ids.1)?];
        self.overlaps.insert(ids, Overlap { entities, end });
        Ok(())
    }

    /// Drops an overlap that has gone to another node, with no event.
    pub(crate) fn hand_off_overlap(&mut self, ids: BodyPair) {
        self.overlaps.remove(ids);
    }

    /// Checks that the members of each joint share a zone, once all joints and zones are back.
    pub(crate) fn check_joints(&self) -> Result<(), Error> {
        self.joints.iter().try_for_each(|(_, joint)| {
            let zones = joint.entities.map(|entity| self.bodies.copy::<ZoneSlot>(entity).map(|it| it.zone));
            let are_in_zones = (0..2).all(|side| !joint.members[side] || zones[side].is_some());
            let are_together = joint.members != [true; 2] || zones[0] == zones[1];
            require(are_in_zones && are_together, "a joint's bodies", "in one zone")
        })
    }
}
