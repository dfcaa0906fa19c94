//! Taking an assembly out of the universe, and bringing it back.

use std::collections::BTreeMap;

use glam::{DVec2, IVec2};
use stigma_protocol::BodyId;

use super::Universe;
use crate::base::{Error, JointId, Removal, check_position};
use crate::physics::body::{Aboard, Mobility, nearest_mm};
use crate::physics::shape::{Mass, unrotate};
use crate::state::component::Packed;
use crate::state::{
    BodySpec, PendingSignal, Placement, Stowed, StowedBody, StowedContents, StowedJoint, TimedSignal,
};
use stigma_protocol::Component;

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
    /// Removes a body's [assembly](Self::assembly), and gives it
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
        self.despawn_assembly(body, Removal::Stowed)?;
        Ok(stowed)
    }

    /// What [`stow`](Self::stow) would give, with nothing removed.
    pub fn blueprint(&self, body: BodyId) -> Result<Stowed, Error> {
        self.store().own_entity(body)?;
        let assembly = self.assembly(body);
        let ids: Vec<_> =
            [body].into_iter().chain(assembly.iter().copied().filter(|&id| id != body)).collect();
        let places: BTreeMap<BodyId, usize> = ids.iter().copied().zip(0..).collect();
        let bodies = ids.iter().map(|&id| self.stowed_body(id, body)).collect::<Result<Vec<_>, _>>()?;
        // What cannot be read back must not leave the universe.
        for body in &bodies {
            self.registry.unpack(&body.spec.components)?;
            body.signals.iter().try_for_each(|it| self.registry.check_readable(&it.signal))?;
        }
        let joints: BTreeMap<_, _> = ids.iter().flat_map(|&id| self.physics.joints().of(id)).collect();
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
        Stowed::seal(&StowedContents { bodies, joints: joints.collect() }, self.registry.layouts())
    }

    fn stowed_body(&self, id: BodyId, lead: BodyId) -> Result<StowedBody, Error> {
        let (body, bodies, clock) =
            (self.body(id).ok_or(Error::NoSuchBody(id))?, self.store().reader(), self.physics.clock());
        let [ours, lead] = [id, lead].map(|id| bodies.ballistic(self.store().entity(id), clock));
        let (props, lead_angle) = (ours.props, lead.trajectory.angle(0.0));
        let aboard = self.physics.aboard(id);
        let spec = BodySpec {
            name: self.names.get(id).cloned(),
            mass: Mass::KgPerM2(props.shape.plain_kg_m2.clamp(1e-9, 1e30)),
            restitution: props.restitution(),
            friction: props.friction(),
            angle: body.motion().angle - lead_angle,
            spin_rad_s: body.motion().spin_rad_s,
            mobility: if aboard.is_some() { Mobility::Dynamic } else { props.mobility },
            force_n: body.force_n(),
            gravity: props.is_source,
            layer: props.layer,
            trigger: props.is_trigger,
            ignores: body.ignores(),
            parent: body.parent(),
            torque_n_m: body.torque_n_m(),
            thrusts: body.thrusts(),
            damping: body.damping(),
            gravity_scale: body.gravity_scale(),
            lifetime_ticks: self.lifetimes.expiry_tick(id).map(|tick| tick - clock.tick),
            locks: body.locks(),
            recoil: props.has_recoil,
            owner: body.owner(),
            components: self
                .all_packed(id)?
                .into_iter()
                .map(Ok)
                .chain(aboard.as_ref().map(Packed::new))
                .collect::<Result<_, _>>()?,
            ..BodySpec::new(body.shape().clone())
        };
        let drift_m_s = lead.trajectory.line_to(&ours.trajectory, clock).1
            + ours.trajectory.real_twist(0.0).linear_m_s
            - lead.trajectory.real_twist(0.0).linear_m_s;
        let reaction = self.registry.reactions().find(|&(_, reaction)| reaction == body.reaction());
        let signals = self.timers.of(id.into());
        Ok(StowedBody {
            id,
            spec,
            mass_kg: props.mass_kg,
            offset_m: unrotate(
                lead_angle.direction(),
                lead.trajectory.offset_to_m(&ours.trajectory, 0.0, clock),
            ),
            drift_m_s: unrotate(lead_angle.direction(), drift_m_s),
            reaction: reaction.expect("a body's reaction is registered").0.to_owned(),
            signals: signals.map(|(tick, it)| TimedSignal::of(tick.saturating_sub(clock.tick), it)).collect(),
        })
    }

    /// Brings a stowed assembly into this universe or any other, whole or not at all.
    ///
    /// Nothing stops the same bytes from being unstowed twice. A body keeps its layer by number.
    pub fn unstow(&mut self, stowed: &Stowed, at: Placement) -> Result<Unstowed, Error> {
        let mut contents = stowed.open(self.registry.layouts())?;
        let parents: Vec<_> = contents.bodies.iter_mut().map(|body| body.spec.parent.take()).collect();
        let take_aboard = |body: &mut StowedBody| {
            body.spec
                .components
                .extract_if(.., |it| it.name() == Aboard::NAME)
                .last()
                .map(|it| it.unpack::<Aboard>())
                .transpose()
        };
        let places = contents.bodies.iter_mut().map(take_aboard).collect::<Result<Vec<_>, _>>()?;
        self.check_owner(at.owner)?;
        self.timers.check_room(contents.bodies.iter().map(|body| body.signals.len()).sum())?;
        contents.bodies.iter_mut().try_for_each(|body| self.adapt_stowed(body, at))?;

        let (clock, direction) = (*self.physics.clock(), at.angle.direction());
        let (mut bodies, mut ids, mut lead_centre_m) = (BTreeMap::new(), Vec::new(), None);
        for StowedBody { id: former, spec, mass_kg, offset_m, drift_m_s, signals, .. } in contents.bodies {
            let id = self.spawn(spec)?;
            self.physics.amend_new_body(id, |motion, props| {
                motion.change(&clock, |state| {
                    props.mass_kg = mass_kg;
                    let centre_m = *lead_centre_m.get_or_insert(props.shape.centre_m);
                    let is_static = props.mobility == Mobility::Static;
                    state.set_position(at.position_mm);
                    state.shift(direction.rotate(centre_m + offset_m), &clock);
                    state.add_velocity(
                        if is_static { DVec2::ZERO } else { direction.rotate(drift_m_s) },
                        &clock,
                    );
                })
            });
            for TimedSignal { tick: ticks_left, is_timer, signal } in signals {
                let tick = clock.tick.saturating_add(ticks_left.max(1));
                self.timers.add(id.into(), tick, PendingSignal { signal, is_timer });
            }
            bodies.insert(former, id);
            ids.push(id);
        }
        for (&id, parent) in ids.iter().zip(parents) {
            let parent = parent.and_then(|former| bodies.get(&former).copied());
            self.physics.amend_new_body(id, |_, props| props.change_rare(|rare| rare.parent = parent));
        }
        let mut joints = BTreeMap::new();
        for StowedJoint { id: former, spec, points_m, turn, length_m } in contents.joints {
            let id = self.add_joint(spec.between(spec.bodies.map(|at| ids[at])))?;
            self.physics.amend_new_joint(id, points_m, turn, length_m);
            joints.insert(former, id);
        }
        for (&id, Aboard { carrier, motion }) in ids.iter().zip(places).filter_map(|(id, it)| Some((id, it?)))
        {
            // One that was stowed without its carrier, or had just lost its floor, comes back loose.
            _ = bodies
                .get(&carrier)
                .map(|&carrier| self.embark(id, carrier, motion.position_mm, motion.angle));
        }
        Ok(Unstowed { body: ids[0], bodies, joints })
    }

    /// Fits a body to this universe, and finds all that could stop it from being made.
    fn adapt_stowed(&self, body: &mut StowedBody, at: Placement) -> Result<(), Error> {
        let spec = &mut body.spec;
        let unknown = || Error::Stowed(format!("this build has no reaction {:?}", body.reaction));
        spec.reaction = self.registry.reaction(&body.reaction).ok_or_else(unknown)?;
        spec.owner = at.owner.or(spec.owner.filter(|&owner| self.players.get(owner).is_some()));
        spec.position_mm = at.position_mm;
        spec.velocity_mm_s = if spec.mobility == Mobility::Static { IVec2::ZERO } else { at.velocity_mm_s };
        spec.angle = spec.angle + at.angle;
        self.check_spec(spec)?;
        check_position(
            at.position_mm.saturating_add(nearest_mm(at.angle.direction().rotate(body.offset_m))),
        )?;
        for timed in std::mem::take(&mut body.signals) {
            let current = self.registry.upgraded(&timed.signal)?;
            body.signals.extend(current.map(|signal| TimedSignal { signal, ..timed }));
        }
        Ok(())
    }
}
