//! Passengers: going aboard, walking, being pushed, and stepping off.

use std::collections::BTreeMap;
use std::sync::Arc;

use glam::{DVec2, I64Vec2};
use rayon::prelude::*;
use stigma_protocol::wire::Collider;
use stigma_protocol::{Angle, BodyId, Deck, Gait, Helm, Motion, Outline};

use super::{Body, Universe};
use crate::base::{Error, Event, check_point, check_spin, require};
use crate::physics::body::{Aboard, Axes, BodyProps, Load, Mobility};
use crate::state::Command;

/// Each walker is compared with all the others aboard.
const PASSENGERS_MAX: usize = 1024;

const CREWS_PER_TASK_MIN: usize = 8;

/// What one tick's walk has come to.
struct Stride {
    id: BodyId,
    moved: Option<Aboard>,
    has_floor: bool,
}

/// A passenger as the others find it.
struct Occupant {
    id: BodyId,
    motion: Motion,
    radius_m: f64,
    collider: Collider,
}

impl Universe {
    /// Puts a body aboard another, standing still at a place in that one's coordinates. It may come from anywhere on this node, or
    /// from another carrier.
    ///
    /// There must be a floor at that place: a part whose layer the body ignores. The body must be dynamic, with no joints and no
    /// passengers, and the carrier may have at most 1,024. While it is aboard its [`mobility`](Body::mobility) is kinematic.
    pub fn embark(
        &mut self,
        body: BodyId,
        carrier: BodyId,
        place_mm: I64Vec2,
        angle: Angle,
    ) -> Result<(), Error> {
        [body, carrier].into_iter().try_for_each(|id| self.store().own_entity(id).map(drop))?;
        let ours = self.body(body).ok_or(Error::NoSuchBody(body))?;
        check_point(place_mm, "place")?;
        require(ours.mobility() == Mobility::Dynamic || ours.carrier().is_some(), "a passenger", "dynamic")?;
        require(
            ours.joints().is_empty() && self.passengers_of(body).is_empty(),
            "a passenger",
            "without joints or passengers",
        )?;
        require(
            body != carrier && self.physics.aboard(carrier).is_none(),
            "a carrier",
            "another body, and aboard none",
        )?;
        let others = self.passengers_of(carrier).into_iter().filter(|&id| id != body);
        require(others.count() < PASSENGERS_MAX, "passengers", "at most 1,024")?;
        let deck =
            Deck { outline: &self.deck_of(carrier), floors: ours.ignores(), radius_m: 0.0, others: &[] };
        require(
            deck.floor_at(place_mm.as_dvec2() / 1e3).is_some(),
            "the place",
            "on a part whose layer the passenger ignores",
        )?;

        self.physics.set_carried(body, true)?;
        self.physics.changes_mut().note_appeared(body);
        self.set_aboard(
            body,
            Aboard { carrier, motion: Motion { position_mm: place_mm, angle, ..Motion::default() } },
        );
        self.physics.place_passenger(body);
        Ok(())
    }

    /// The bodies that are aboard one, in id order. It looks at every passenger in the universe.
    pub fn passengers_of(&self, carrier: BodyId) -> Vec<BodyId> {
        self.physics.passengers_where(|it| it == carrier)
    }

    pub(super) fn disembark(&mut self, body: BodyId) -> Result<(), Error> {
        self.store().own_entity(body)?;
        self.physics.place_passenger(body);
        let aboard = self
            .remove::<Aboard>(body)
            .ok_or(Error::Impossible { what: "the body", expected: "aboard another" })?;
        self.physics.set_carried(body, false)?;
        self.physics.events_mut().push(Event::SteppedOff { body, from: aboard.carrier });
        Ok(())
    }

    pub(super) fn deck_of(&self, carrier: BodyId) -> Arc<Outline> {
        let props = self.store().get::<BodyProps>(self.store().entity(carrier));
        props.shape.deck(props.layer)
    }

    pub(super) fn set_aboard(&mut self, body: BodyId, aboard: Aboard) {
        self.insert(body, aboard).expect("every registry has it, and the body is this node's");
        self.physics.changes_mut().note_moved(body);
    }

    /// Changes a passenger's velocity over the floor by a vector along the world's axes.
    fn push_passenger(&mut self, body: BodyId, gain_m_s: DVec2) {
        let found =
            self.physics.aboard(body).and_then(|it| Some((it, self.physics.carrier_frame(it.carrier)?)));
        if let Some((mut aboard, frame)) = found {
            aboard.motion.velocity_mm_s =
                aboard.motion.velocity_mm_s.saturating_add(frame.local_mm_s(gain_m_s));
            self.set_aboard(body, aboard);
        }
    }

    /// Applies a command that means something else for a passenger. Returns whether it was one.
    pub(super) fn apply_to_passenger(&mut self, body: BodyId, command: &Command) -> Result<bool, Error> {
        let impulse = match *command {
            Command::SetMobility { .. } => {
                return require(false, "the body", "aboard no other").map(|()| false);
            }
            // The floor holds it from turning.
            Command::SetSpin { spin_rad_s, .. } => return check_spin(spin_rad_s).map(|()| true),
            Command::Impulse { impulse_n_s, .. } => Load::new(impulse_n_s, Axes::World),
            Command::ImpulseAt { impulse, .. } => impulse,
            Command::SetVelocity { velocity_mm_s, .. }
            | Command::SetAssemblyVelocity { velocity_mm_s, .. } => {
                self.physics.place_passenger(body);
                let ours = self.body(body).ok_or(Error::NoSuchBody(body))?;
                let gain_m_s = (velocity_mm_s.as_dvec2() - ours.motion().velocity_mm_s.as_dvec2()) / 1e3;
                Load::new(gain_m_s * ours.mass_kg(), Axes::World)
            }
            _ => return Ok(false),
        };
        impulse.validate("impulse")?;
        let direction = self.body(body).ok_or(Error::NoSuchBody(body))?.motion().angle.direction();
        let gain = impulse.effect(&self.store().get(self.store().entity(body)), direction);
        self.push_passenger(body, gain.linear_m_s);
        self.physics.place_passenger(body);
        Ok(true)
    }

    /// Moves passengers over their floors by one tick. Returns those that have lost theirs.
    pub(super) fn walk_passengers(&mut self) -> Vec<BodyId> {
        let mut all = self.physics.passengers();
        all.retain(|&(id, _)| self.store().is_own(id));
        if all.is_empty() {
            return Vec::new();
        }
        let mut crews = BTreeMap::<BodyId, Vec<(BodyId, Motion)>>::new();
        all.into_iter().for_each(|(id, it)| crews.entry(it.carrier).or_default().push((id, it.motion)));
        let crews: Vec<_> = crews.into_iter().filter(|&(carrier, _)| self.store().is_own(carrier)).collect();
        let walk = |(carrier, mut crew): (BodyId, Vec<(BodyId, Motion)>)| {
            crew.sort_unstable_by_key(|&(id, _)| id);
            self.walk_crew(carrier, &crew)
        };
        let strides: Vec<Stride> =
            crews.into_par_iter().with_min_len(CREWS_PER_TASK_MIN).flat_map_iter(walk).collect();
        for stride in &strides {
            stride.moved.into_iter().for_each(|aboard| self.set_aboard(stride.id, aboard));
        }
        self.take_blows();
        strides.iter().filter(|it| !it.has_floor).map(|it| it.id).collect()
    }

    fn walk_crew(&self, carrier: BodyId, crew: &[(BodyId, Motion)]) -> Vec<Stride> {
        let is_fresh = |id| self.store().get::<BodyProps>(self.store().entity(id)).is_fresh;
        let is_refitted = is_fresh(carrier);
        let stirring = |(at, &(id, motion)): (usize, &(BodyId, Motion))| {
            let helm = self.get::<Helm>(id).unwrap_or_default();
            let is_still = helm == Helm::default()
                && motion.velocity_mm_s == glam::IVec2::ZERO
                && motion.spin_rad_s == 0.0;
            (!is_still || is_refitted || is_fresh(id)).then_some((at, helm))
        };
        let stirring: Vec<_> = crew.iter().enumerate().filter_map(stirring).collect();
        if stirring.is_empty() {
            return Vec::new();
        }
        let occupant = |&(id, motion): &(BodyId, Motion)| {
            let body = self.body(id)?;
            Some(Occupant {
                id,
                motion,
                radius_m: body.shape().bounding_radius_mm() as f64 / 1e3,
                collider: body.collider(),
            })
        };
        let mut crew: Vec<_> = crew.iter().filter_map(occupant).collect();
        let (outline, clock) = (self.deck_of(carrier), *self.physics.clock());
        let stride = |(at, helm): (usize, Helm)| {
            let Occupant { id, motion, radius_m, collider } = crew[at];
            let met = crew.iter().filter(|it| it.id != id && it.collider.meets(&collider));
            let others: Vec<_> =
                met.map(|it| (it.motion.position_mm.as_dvec2() / 1e3, it.radius_m)).collect();
            let deck = Deck { outline: &outline, floors: collider.ignores, radius_m, others: &others };
            let gait = self.get::<Gait>(id).filter(|it| stigma_protocol::Component::validate(it).is_ok());
            let next = gait.unwrap_or_else(Gait::still).step(helm, &motion, clock.tick, clock.rate, &deck);
            crew[at].motion = next;
            Stride {
                id,
                moved: (next != motion).then_some(Aboard { carrier, motion: next }),
                has_floor: deck.floor_at(next.position_mm.as_dvec2() / 1e3).is_some(),
            }
        };
        stirring.into_iter().map(stride).collect()
    }

    /// An impact takes a passenger to be immovable. This gives it the velocity that it would have gained if it were not.
    fn take_blows(&mut self) {
        let mass_kg = |id| self.body(id).as_ref().map_or(0.0, Body::mass_kg);
        let mut blows = Vec::new();
        for event in self.physics.events().pending() {
            let Event::ContactStart(it) = event else { continue };
            for (id, sign) in [(it.a, -1.0), (it.b, 1.0)] {
                if self.store().is_own(id) && self.physics.aboard(id).is_some() {
                    blows.push((id, it.normal * (sign * it.impulse_n_s / (mass_kg(it.a) + mass_kg(it.b)))));
                }
            }
        }
        blows.into_iter().for_each(|(id, gain_m_s)| self.push_passenger(id, gain_m_s));
    }

    /// Ends a step: passengers go where their carriers have got to, and those with no floor step off.
    pub(super) fn settle_passengers(&mut self, mut adrift: Vec<BodyId>) {
        self.physics.carry_passengers(false);
        adrift.extend(self.physics.passengers_where(|carrier| !self.store().is_own(carrier)));
        adrift.sort_unstable();
        // One may be gone, be listed twice, or be a ghost.
        adrift.into_iter().for_each(|id| _ = self.store().is_own(id).then(|| self.disembark(id)));
    }
}
