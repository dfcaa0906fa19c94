//! Changes to what a body is, or where.

use std::sync::Arc;

use glam::{DVec2, I64Vec2, IVec2};
use hecs::Entity;
use stigma_protocol::{Angle, BodyId, Motion, Part, PartId, Shape};

use super::Universe;
use super::share::Upset;
use crate::actor::Bodies;
use crate::broadphase::Unit;
use crate::drive::Drive;
use crate::error::require;
use crate::flight::Twist;
use crate::geometry::Hull;
use crate::matter::{Berth, Matter};
use crate::spec::{check_mass, check_position};
use crate::state::{Clock, State};
use crate::{BodySpec, Error, Event, JointRemoval, Locks, Mass, Mobility};

impl Universe {
    /// Makes what a body merely touches count as a contact in the next step.
    pub(super) fn refresh(&mut self, entity: Entity) {
        if !std::mem::replace(&mut self.engine_mut::<Matter>(entity).is_fresh, true) {
            self.fresh.push(entity);
            self.copy(entity).into_iter().for_each(|id| self.sharing.touch(id, Upset::Nothing));
        }
    }

    /// Ends a body's contacts and changes it. The next step finds what it touches anew.
    pub(super) fn refit(
        &mut self,
        id: BodyId,
        change: impl FnOnce(&mut State, &mut Matter),
    ) -> Result<(), Error> {
        let (entity, clock) = (self.entity(id)?, self.clock);
        self.joints.ids_of(id).to_vec().into_iter().for_each(|joint| self.loosen(joint));
        self.end_contacts(id, entity);
        debug_assert!(self.copy::<Berth>(entity).is_none());
        let (state, matter) =
            self.world.query_one_mut::<(&mut State, &mut Matter)>(entity).expect("every body has these");
        *state = state.now(&clock);
        change(state, matter);
        let (hull, is_dynamic) = (Arc::clone(&matter.hull), matter.is_dynamic());
        self.entries.entry(id).and_modify(|entry| entry.hull = hull);
        self.refresh(entity);
        self.sharing.touch(id, Upset::Contacts);
        self.strays.pending.push(id);
        self.index.remove(Unit::body(entity));
        self.index.insert(Unit::body(entity), entity, clock.tick);
        if is_dynamic {
            self.watch(entity);
        }
        Ok(())
    }

    pub(super) fn set_mobility(&mut self, id: BodyId, mobility: Mobility) -> Result<(), Error> {
        let clock = self.clock;
        self.refit(id, |state, matter| {
            matter.mobility = mobility;
            if mobility == Mobility::Static {
                state.set_velocity(IVec2::ZERO, &clock);
                state.set_spin(0.0);
            }
        })
    }

    /// Moves a body, and all that it carries by its joints.
    pub(super) fn teleport(&mut self, id: BodyId, position_mm: I64Vec2, angle: Angle) -> Result<(), Error> {
        check_position(position_mm)?;
        let (entity, clock, carried) = (self.entity(id)?, self.clock, self.assembly_of(id));
        let bodies = Bodies::of(&self.world);
        let ours = bodies.ballistic(entity, &clock);
        let (turn, centre_m) =
            (angle - ours.flight.angle(0.0), angle.direction().rotate(ours.matter.hull.centre_m));
        let offset_m = |other: &BodyId| {
            ours.flight.offset_to_m(&bodies.ballistic(self.entries[other].entity, &clock).flight, 0.0, &clock)
        };
        let offsets_m: Vec<DVec2> = carried.iter().map(offset_m).collect();
        let twist = ours.flight.real_twist(0.0);
        let drift_m_s = |other: &BodyId| {
            let theirs = bodies.ballistic(self.entries[other].entity, &clock).flight;
            ours.flight.line_to(&theirs, &clock).1 + theirs.real_twist(0.0).linear_m_s - twist.linear_m_s
        };
        let drifts_m_s: Vec<DVec2> = carried.iter().map(drift_m_s).collect();
        drop(bodies);
        let is_left =
            |joint: &crate::joint::Joint| !joint.spec.bodies.iter().all(|body| carried.contains(body));
        let left: Vec<_> = carried
            .iter()
            .flat_map(|&body| self.joints.of(body))
            .filter(|(_, joint)| is_left(joint))
            .map(|(id, _)| id)
            .collect();
        left.into_iter().try_for_each(|joint| self.remove_joint(joint, JointRemoval::Released))?;
        self.newcomers.pending.extend(&carried);
        for ((&body, offset_m), drift_m_s) in carried.iter().zip(offsets_m).zip(drifts_m_s) {
            self.leave_triggers(body);
            self.sharing.touch(body, Upset::ContactsAndTriggers);
            self.refit(body, |state, _| {
                state.set_position(position_mm);
                state.shift(centre_m + turn.direction().rotate(offset_m), &clock);
                state.kick(turn.direction().rotate(drift_m_s) - drift_m_s, &clock);
                state.motion.angle = state.motion.angle + turn;
            })?;
        }
        Ok(())
    }

    /// The shape's origin stays where it is, and every point of the body keeps its velocity.
    pub(super) fn reshape(&mut self, id: BodyId, shape: &Shape, mass: Mass) -> Result<(), Error> {
        shape.validate()?;
        check_mass(mass)?;
        let (is_new, clock) = (self.hull(id)?.shape != *shape, self.clock);
        let hull = self.hulls.get(shape, mass);
        self.refit(id, |state, matter| {
            recentre(state, hull.centre_m - matter.hull.centre_m, matter.traits().locks, &clock);
            (matter.mass_kg, matter.hull) = (hull.mass_kg(mass), hull);
        })?;
        self.pending.extend(is_new.then_some(Event::Reshaped { body: id }));
        Ok(())
    }

    pub(super) fn set_mass(&mut self, id: BodyId, mass: Mass) -> Result<(), Error> {
        self.reshape(id, &self.hull(id)?.shape.clone(), mass)
    }

    fn hull(&self, id: BodyId) -> Result<Arc<Hull>, Error> {
        self.entries.get(&id).map(|entry| Arc::clone(&entry.hull)).ok_or(Error::NoSuchBody(id))
    }

    /// A body's parts, and the density of those that have none of their own.
    fn parts(&mut self, id: BodyId) -> Result<(Vec<Part>, f64), Error> {
        let hull = self.hull(id)?;
        let scale = self.engine_mut::<Matter>(self.entity(id)?).mass_kg
            / hull.mass_kg(Mass::KgPerM2(hull.plain_kg_m2));
        let mut parts = match &hull.shape {
            Shape::Parts(parts) => parts.to_vec(),
            Shape::Primitive(whole) => vec![Part::new(PartId(0), whole.clone(), I64Vec2::ZERO)],
            _ => unreachable!("the engine knows every shape of its own protocol version"),
        };
        // A stated mass scales the parts' own densities, and they must keep what they weigh.
        if (scale - 1.0).abs() > 1e-12 {
            parts.iter_mut().flat_map(|part| &mut part.density_kg_m2).for_each(|kg_m2| *kg_m2 *= scale);
        }
        Ok((parts, hull.plain_kg_m2 * scale))
    }

    pub(super) fn add_part(&mut self, id: BodyId, part: Part) -> Result<(), Error> {
        let (parts, plain_kg_m2) = self.parts(id)?;
        self.reshape(id, &Shape::parts(parts.into_iter().chain([part])), Mass::KgPerM2(plain_kg_m2))
    }

    /// Takes parts off a body, and returns them with the density of those that have none.
    pub(super) fn remove_parts(&mut self, id: BodyId, ids: &[PartId]) -> Result<(Shape, Mass), Error> {
        let (parts, plain_kg_m2) = self.parts(id)?;
        require((1..parts.len()).contains(&ids.len()), "parts", "at least one, and not all")?;
        if let Some(&part) = ids.iter().find(|&&wanted| !parts.iter().any(|part| part.id == wanted)) {
            return Err(Error::NoSuchPart { body: id, part });
        }
        let (taken, kept): (Vec<Part>, Vec<Part>) =
            parts.into_iter().partition(|part| ids.contains(&part.id));
        self.reshape(id, &Shape::parts(kept), Mass::KgPerM2(plain_kg_m2))?;
        Ok((Shape::parts(taken), Mass::KgPerM2(plain_kg_m2)))
    }

    /// Makes some parts of a body a new dynamic one, which goes on as they were moving.
    ///
    /// It keeps their ids and coordinates, and the body's material, layer, `ignores`, `trigger`, reaction, damping and gravity scale.
    pub fn break_off(&mut self, id: BodyId, parts: &[PartId]) -> Result<BodyId, Error> {
        let (entity, clock) = (self.entity(id)?, self.clock);
        let (mut state, whole) =
            (self.engine_mut::<State>(entity).now(&clock), self.engine_mut::<Matter>(entity).clone());
        let (shape, mass) = self.remove_parts(id, parts)?;
        let mut spec = BodySpec {
            mass,
            restitution: whole.restitution,
            friction: whole.friction,
            layer: whole.layer,
            ignores: whole.traits().ignores,
            trigger: whole.is_trigger,
            reaction: whole.traits().reaction,
            ..BodySpec::new(shape)
        };
        if let Ok(drive) = self.world.get::<&Drive>(entity) {
            (spec.damping, spec.gravity_scale) = (drive.damping, drive.gravity_scale);
        }
        let piece = self.spawn(spec)?;
        recentre(&mut state, self.hull(piece)?.centre_m - whole.hull.centre_m, Locks::default(), &clock);
        *self.engine_mut::<State>(self.entity(piece)?) = state;
        self.pending.push(Event::BrokeOff { body: piece, from: id });
        Ok(piece)
    }
}

/// Makes `state` that of the point `shift_m` from the centre, in the body's axes.
fn recentre(state: &mut State, shift_m: DVec2, locks: Locks, clock: &Clock) {
    let Motion { angle, spin_rad_s, .. } = state.motion;
    let arm_m = angle.direction().rotate(shift_m);
    state.shift(arm_m, clock);
    state.kick(locks.pass(Twist { linear_m_s: arm_m.perp() * spin_rad_s, spin_rad_s }).linear_m_s, clock);
}
