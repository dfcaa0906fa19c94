//! Taking an assembly out of the universe, and bringing it back.

use std::collections::BTreeMap;

use glam::{DVec2, IVec2};
use stigma_protocol::BodyId;

use super::Universe;
use crate::actor::Bodies;
use crate::geometry::unrotate;
use crate::matter::Matter;
use crate::signals::Waiting;
use crate::spec::check_position;
use crate::state::{State, nearest_mm};
use crate::stowed::{Cargo, StowedBody, StowedJoint};
use crate::{BodySpec, Error, JointId, Mass, Mobility, Placement, Removal, Stowed};

/// The new ids of an assembly that has come back. Ids are never reused, so any that a component
/// holds are out of date until the game replaces them.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Unstowed {
    /// The body that was named when it was stowed.
    pub body: BodyId,
    /// Each body's id, by its former one.
    pub bodies: BTreeMap<BodyId, BodyId>,
    /// Each joint's id, by its former one.
    pub joints: BTreeMap<JointId, JointId>,
}

impl Universe {
    /// Removes a body and all that is joined to it through bodies that it can move, and gives them
    /// as bytes. Joints to other bodies are removed. Timers and lifetimes stand still meanwhile.
    ///
    /// ```
    /// # use stigma_zones::*;
    /// let (mut here, mut there) = (Universe::default(), Universe::default());
    /// let ship = here.spawn(BodySpec::new(Shape::rectangle(8000, 3000)))?;
    ///
    /// let bytes = here.stow(ship)?.bytes().to_vec();
    ///
    /// let far_mm = I64Vec2::new(1 << 60, 0);
    /// let back = there.unstow(&Stowed::from_bytes(&bytes), Placement::new(far_mm, IVec2::ZERO, Angle(0)))?;
    /// assert_eq!(there.body(back.body).unwrap().position_mm(), far_mm);
    /// assert!(here.body(ship).is_none());
    /// # Ok::<(), Error>(())
    /// ```
    pub fn stow(&mut self, body: BodyId) -> Result<Stowed, Error> {
        let stowed = self.blueprint(body)?;
        self.remove_assembly(body, Removal::Stowed)?;
        Ok(stowed)
    }

    /// What [`stow`](Self::stow) would give, with nothing removed.
    pub fn blueprint(&self, body: BodyId) -> Result<Stowed, Error> {
        self.entity(body)?;
        let assembly = self.assembly_of(body);
        let ids: Vec<_> =
            [body].into_iter().chain(assembly.iter().copied().filter(|&id| id != body)).collect();
        let places: BTreeMap<BodyId, usize> = ids.iter().copied().zip(0..).collect();
        let bodies = ids.iter().map(|&id| self.stowed_body(id, body)).collect::<Result<Vec<_>, _>>()?;
        // What cannot be read back must not leave the universe.
        for body in &bodies {
            self.unpack(&body.spec.components)?;
            body.signals
                .iter()
                .try_for_each(|(.., signal)| self.unpack(std::slice::from_ref(signal)).map(drop))?;
        }
        let joints: BTreeMap<_, _> = ids.iter().flat_map(|&id| self.joints.of(id)).collect();
        let joints = joints.into_iter().filter_map(|(id, joint)| {
            let [one, other] = joint.spec.bodies.map(|body| places.get(&body).copied());
            let spec = joint.spec.between([one?, other?]);
            Some(StowedJoint {
                id,
                spec,
                points_m: joint.points_m,
                turn: joint.turn,
                length_m: joint.length_m,
            })
        });
        Stowed::seal(&Cargo { bodies, joints: joints.collect() }, self.registry.layouts())
    }

    fn stowed_body(&self, id: BodyId, lead: BodyId) -> Result<StowedBody, Error> {
        let (body, bodies, clock) =
            (self.body(id).ok_or(Error::NoSuchBody(id))?, Bodies::of(&self.world), &self.clock);
        let [ours, lead] = [id, lead].map(|id| bodies.ballistic(self.entries[&id].entity, clock));
        let (matter, lead_angle) = (ours.matter, lead.flight.angle(0.0));
        let spec = BodySpec {
            name: self.names.get(&id).cloned(),
            mass: Mass::KgPerM2(matter.hull.plain_kg_m2.clamp(1e-9, 1e30)),
            restitution: matter.restitution,
            friction: matter.friction,
            angle: body.motion().angle - lead_angle,
            spin_rad_s: body.motion().spin_rad_s,
            mobility: matter.mobility,
            force_n: body.force_n(),
            gravity: matter.is_source,
            layer: matter.layer,
            trigger: matter.is_trigger,
            ignores: body.ignores(),
            parent: body.parent(),
            torque_n_m: body.torque_n_m(),
            thrusts: body.thrusts(),
            damping: body.damping(),
            gravity_scale: body.gravity_scale(),
            lifetime_ticks: self.expiry_ticks.get(&id).map(|tick| tick - clock.tick),
            locks: body.locks(),
            owner: body.owner(),
            components: self.all_packed(id)?,
            ..BodySpec::new(body.shape().clone())
        };
        let drift_m_s = lead.flight.line_to(&ours.flight, clock).1 + ours.flight.real_twist(0.0).linear_m_s
            - lead.flight.real_twist(0.0).linear_m_s;
        let reaction = self.registry.reactions().find(|&(_, reaction)| reaction == body.reaction());
        let signals = self.signals.of(id.into());
        Ok(StowedBody {
            id,
            spec,
            mass_kg: matter.mass_kg,
            offset_m: unrotate(lead_angle.direction(), lead.flight.offset_to_m(&ours.flight, 0.0, clock)),
            drift_m_s: unrotate(lead_angle.direction(), drift_m_s),
            reaction: reaction.expect("a body's reaction is registered").0.to_owned(),
            signals: signals
                .map(|(tick, it)| (tick.saturating_sub(clock.tick), it.is_timer, it.signal.clone()))
                .collect(),
        })
    }

    /// Brings a stowed assembly into this universe or any other, whole or not at all.
    ///
    /// Nothing stops the same bytes from being unstowed twice. A body keeps its layer by number.
    pub fn unstow(&mut self, stowed: &Stowed, at: Placement) -> Result<Unstowed, Error> {
        let mut cargo = stowed.open(self.registry.layouts())?;
        let parents: Vec<_> = cargo.bodies.iter_mut().map(|body| body.spec.parent.take()).collect();
        self.check_owner(at.owner)?;
        self.signals.check_room(cargo.bodies.iter().map(|body| body.signals.len()).sum())?;
        cargo.bodies.iter_mut().try_for_each(|body| self.prepare(body, at))?;

        let (clock, direction) = (self.clock, at.angle.direction());
        let (mut bodies, mut ids, mut lead_centre_m) = (BTreeMap::new(), Vec::new(), None);
        for StowedBody { id: former, spec, mass_kg, offset_m, drift_m_s, signals, .. } in cargo.bodies {
            let id = self.spawn(spec)?;
            let entity = self.entity(id)?;
            let matter = self.engine_mut::<Matter>(entity);
            matter.mass_kg = mass_kg;
            let is_static = matter.mobility == Mobility::Static;
            let centre_m = *lead_centre_m.get_or_insert(matter.hull.centre_m);
            let state = self.engine_mut::<State>(entity);
            state.set_position(at.position_mm);
            state.shift(direction.rotate(centre_m + offset_m), &clock);
            state.kick(if is_static { DVec2::ZERO } else { direction.rotate(drift_m_s) }, &clock);
            for (ticks, is_timer, signal) in signals {
                self.signals.add(
                    id.into(),
                    clock.tick.saturating_add(ticks.max(1)),
                    Waiting { signal, is_timer },
                );
            }
            bodies.insert(former, id);
            ids.push(id);
        }
        for (&id, parent) in ids.iter().zip(parents) {
            let (entity, parent) = (self.entity(id)?, parent.and_then(|former| bodies.get(&former).copied()));
            self.engine_mut::<Matter>(entity).change_traits(|traits| traits.parent = parent);
        }
        let mut joints = BTreeMap::new();
        for StowedJoint { id: former, spec, points_m, turn, length_m } in cargo.joints {
            let id = self.add_joint(spec.between(spec.bodies.map(|at| ids[at])))?;
            let joint = self.joints.all.get_mut(&id).expect("it was just made");
            (joint.points_m, joint.turn, joint.length_m) = (points_m, turn, length_m);
            joints.insert(former, id);
        }
        Ok(Unstowed { body: ids[0], bodies, joints })
    }

    /// Fits a body to this universe, and finds all that could stop it from being made.
    fn prepare(&self, body: &mut StowedBody, at: Placement) -> Result<(), Error> {
        let spec = &mut body.spec;
        let unknown = || Error::Stowed(format!("this build has no reaction {:?}", body.reaction));
        spec.reaction = self.registry.reaction(&body.reaction).ok_or_else(unknown)?;
        spec.owner = at.owner.or(spec.owner.filter(|owner| self.players.contains_key(owner)));
        spec.position_mm = at.position_mm;
        spec.velocity_mm_s = if spec.mobility == Mobility::Static { IVec2::ZERO } else { at.velocity_mm_s };
        spec.angle = spec.angle + at.angle;
        self.check(spec)?;
        check_position(
            at.position_mm.saturating_add(nearest_mm(at.angle.direction().rotate(body.offset_m))),
        )?;
        for (ticks, is_timer, signal) in std::mem::take(&mut body.signals) {
            let current = self.registry.current(&signal)?;
            body.signals.extend(current.map(|(_, signal)| (ticks, is_timer, signal)));
        }
        Ok(())
    }
}
