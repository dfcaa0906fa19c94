//! Changes to what a body is, or where. Each ends the body's contacts, and the next step finds them anew.

use std::collections::BTreeSet;
use std::sync::Arc;

use glam::{DVec2, I64Vec2, IVec2};
use hecs::Entity;
use stigma_protocol::{Angle, BodyId, Motion, POSITION_MM_MAX, Part, PartId, Shape};

use super::PhysicsWorld;
use crate::base::{Error, Event, JointRemoval, TickClock, check_position, require};
use crate::physics::body::{BodyProps, Invalidation, Locks, Mobility, MotionState, Twist, ZoneSlot};
use crate::physics::broadphase::ProxyId;
use crate::physics::joint::Joint;
use crate::physics::shape::{CookedShape, Mass, check_mass};
use crate::physics::stack;

impl PhysicsWorld {
    /// Makes whatever a body merely touches count as a contact in the next step.
    pub(super) fn mark_fresh(&mut self, id: BodyId, entity: Entity) {
        if self.bodies.mark_fresh(entity) {
            self.changes.note_for_ghosts(id, Invalidation::Nothing);
        }
    }

    /// Has the broadphase, and queries meanwhile, find a lone body anew.
    pub(super) fn renew_proxy(&mut self, entity: Entity) {
        self.broadphase.remove(ProxyId::body(entity));
        self.broadphase.insert(ProxyId::body(entity), entity, self.clock.tick);
    }

    /// Ends a body's contacts, and lets `change` change it.
    pub(crate) fn edit_body(
        &mut self,
        id: BodyId,
        change: impl FnOnce(&mut MotionState, &mut BodyProps),
    ) -> Result<(), Error> {
        let (entity, clock) = (self.bodies.own_entity(id)?, self.clock);
        self.joints.ids_of(id).to_vec().into_iter().for_each(|joint| self.loosen(joint));
        self.end_contacts(id, entity);
        debug_assert!(!self.bodies.has::<ZoneSlot>(entity));
        self.edit_indexed(id, |motion, props| motion.change(&clock, |state| change(state, props)));
        self.mark_fresh(id, entity);
        self.changes.note_altered(id, Invalidation::Contacts);
        self.changes.note_moved(id);
        self.renew_proxy(entity);
        if self.bodies.get::<BodyProps>(entity).is_dynamic() {
            self.track_acceleration(entity);
        }
        Ok(())
    }

    /// Moves apart the new bodies that are buried in many others.
    pub(crate) fn spread_stacks(&mut self) {
        if self.bodies.fresh().is_empty() {
            return;
        }
        let (bodies, clock) = (self.bodies.reader(), self.clock);
        let stacked = stack::find_stacked(self.bodies.fresh(), &self.zones, &self.joints, &bodies, &clock);
        if stacked.is_empty() {
            return;
        }
        let shifts_mm = stack::spread(&stacked, &bodies, &self.queries());
        drop(bodies);
        for (body, shift_mm) in stacked.into_iter().zip(shifts_mm).filter(|it| it.1 != I64Vec2::ZERO) {
            let shift = |state: &mut MotionState, _: &mut _| {
                let edge_mm = I64Vec2::splat(POSITION_MM_MAX);
                state.motion.position_mm =
                    state.motion.position_mm.saturating_add(shift_mm).clamp(-edge_mm, edge_mm);
            };
            body.bodies.into_iter().for_each(|id| self.edit_body(id, shift).expect("no ghost is in a stack"));
        }
    }

    /// Takes a body out of every trigger here and on the nodes that have ghosts of it.
    pub(crate) fn reset_triggers(&mut self, id: BodyId) {
        self.leave_triggers(id);
        self.changes.note_for_ghosts(id, Invalidation::ContactsAndTriggers);
    }

    pub(crate) fn set_mobility(&mut self, id: BodyId, mobility: Mobility) -> Result<(), Error> {
        let clock = self.clock;
        self.edit_body(id, |state, props| {
            props.mobility = mobility;
            if mobility == Mobility::Static {
                state.set_velocity(IVec2::ZERO, &clock);
                state.set_spin(0.0);
            }
        })
    }

    /// Moves a body, and all that it carries by its joints.
    pub(crate) fn teleport(&mut self, id: BodyId, position_mm: I64Vec2, angle: Angle) -> Result<(), Error> {
        check_position(position_mm)?;
        let (entity, clock, carried) = (self.bodies.own_entity(id)?, self.clock, self.assembly_of(id));
        let bodies = self.bodies.reader();
        let ours = bodies.ballistic(entity, &clock);
        let (turn, centre_m) =
            (angle - ours.trajectory.angle(0.0), angle.direction().rotate(ours.props.shape.centre_m));
        let offset_m = |other: &BodyId| {
            ours.trajectory.offset_to_m(
                &bodies.ballistic(self.bodies.entity(*other), &clock).trajectory,
                0.0,
                &clock,
            )
        };
        let offsets_m: Vec<DVec2> = carried.iter().map(offset_m).collect();
        let twist = ours.trajectory.real_twist(0.0);
        let drift_m_s = |other: &BodyId| {
            let theirs = bodies.ballistic(self.bodies.entity(*other), &clock).trajectory;
            ours.trajectory.line_to(&theirs, &clock).1 + theirs.real_twist(0.0).linear_m_s - twist.linear_m_s
        };
        let drifts_m_s: Vec<DVec2> = carried.iter().map(drift_m_s).collect();
        drop(bodies);
        let is_left = |joint: &Joint| !joint.spec.bodies.iter().all(|body| carried.contains(body));
        let left: Vec<_> = carried
            .iter()
            .flat_map(|&body| self.joints.of(body))
            .filter(|(_, joint)| is_left(joint))
            .map(|(id, _)| id)
            .collect();
        left.into_iter().try_for_each(|joint| self.remove_joint(joint, JointRemoval::Released))?;
        carried.iter().for_each(|&body| self.changes.note_appeared(body));
        carried.iter().for_each(|&body| self.note_unannounced(body, IVec2::ZERO));
        for ((&body, offset_m), drift_m_s) in carried.iter().zip(offsets_m).zip(drifts_m_s) {
            self.reset_triggers(body);
            self.edit_body(body, |state, _| {
                state.set_position(position_mm);
                state.shift(centre_m + turn.direction().rotate(offset_m), &clock);
                state.add_velocity(turn.direction().rotate(drift_m_s) - drift_m_s, &clock);
                state.motion.angle = state.motion.angle + turn;
            })?;
        }
        Ok(())
    }

    /// Replaces a body's shape. The shape's origin stays where it is, and every point of the body keeps its
    /// velocity.
    pub(crate) fn reshape(&mut self, id: BodyId, shape: &Shape, mass: Mass) -> Result<(), Error> {
        shape.validate()?;
        check_mass(mass)?;
        let (is_new, clock) = (self.cooked(id)?.source != *shape, self.clock);
        let cooked = self.bodies.cook(shape, mass);
        self.edit_body(id, |state, props| {
            recentre(state, cooked.centre_m - props.shape.centre_m, props.rare().locks, &clock);
            props.mass_kg = cooked.mass_kg(mass);
            props.shape = cooked;
        })?;
        self.events.extend(is_new.then_some(Event::Reshaped { body: id }));
        Ok(())
    }

    pub(crate) fn set_mass(&mut self, id: BodyId, mass: Mass) -> Result<(), Error> {
        self.reshape(id, &self.cooked(id)?.source.clone(), mass)
    }

    fn cooked(&self, id: BodyId) -> Result<Arc<CookedShape>, Error> {
        self.bodies.entry(id).map(|entry| Arc::clone(&entry.shape)).ok_or(Error::NoSuchBody(id))
    }

    /// A body's parts, and the density of those that have none of their own.
    fn parts(&mut self, id: BodyId) -> Result<(Vec<Part>, f64), Error> {
        let cooked = self.cooked(id)?;
        let scale = self.bodies.get_mut::<BodyProps>(self.bodies.own_entity(id)?).mass_kg
            / cooked.mass_kg(Mass::KgPerM2(cooked.plain_kg_m2));
        let mut parts = cooked.source.to_parts().to_vec();
        // A stated mass scales the parts' own densities, and they must keep what they weigh.
        if (scale - 1.0).abs() > 1e-12 {
            parts.iter_mut().flat_map(|part| &mut part.density_kg_m2).for_each(|kg_m2| *kg_m2 *= scale);
        }
        Ok((parts, cooked.plain_kg_m2 * scale))
    }

    pub(crate) fn add_part(&mut self, id: BodyId, part: Part) -> Result<(), Error> {
        let (parts, plain_kg_m2) = self.parts(id)?;
        self.reshape(id, &Shape::parts(parts.into_iter().chain([part])), Mass::KgPerM2(plain_kg_m2))
    }

    /// Takes parts off a body. Returns them, with the density of those that have none of their own.
    pub(crate) fn remove_parts(&mut self, id: BodyId, ids: &[PartId]) -> Result<(Vec<Part>, Mass), Error> {
        let (parts, plain_kg_m2) = self.parts(id)?;
        require((1..parts.len()).contains(&ids.len()), "parts", "at least one, and not all")?;
        let mut missing: BTreeSet<_> = ids.iter().copied().collect();
        let (taken, kept): (Vec<Part>, Vec<Part>) =
            parts.into_iter().partition(|part| missing.remove(&part.id));
        if let Some(&part) = missing.first() {
            return Err(Error::NoSuchPart { body: id, part });
        }
        self.reshape(id, &Shape::parts(kept), Mass::KgPerM2(plain_kg_m2))?;
        Ok((taken, Mass::KgPerM2(plain_kg_m2)))
    }
}

/// Makes `state` that of the point `shift_m` from the centre, in the body's axes.
pub(crate) fn recentre(state: &mut MotionState, shift_m: DVec2, locks: Locks, clock: &TickClock) {
    let Motion { angle, spin_rad_s, .. } = state.motion;
    let arm_m = angle.direction().rotate(shift_m);
    state.shift(arm_m, clock);
    state.add_velocity(
        locks.pass(Twist { linear_m_s: arm_m.perp() * spin_rad_s, spin_rad_s }).linear_m_s,
        clock,
    );
}
