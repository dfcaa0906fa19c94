//! The world as it is to be drawn.

use std::collections::HashMap;
use std::sync::Arc;

use stigma_protocol::wire::{Appearance, Components, JointType, Replica, SeenBody, SeenJoint, Swarm};
use stigma_protocol::{
    Angle, BodyId, DVec2, I64Vec2, JointId, Motion, Orbit, Path, PointMass, Sources, TickRate, offset_m,
};

use super::predict::Prediction;

/// A correction shrinks to a third in this much game time.
const EASE_S: f64 = 0.08;
/// A larger one is a teleport, and is shown as one.
const EASED_M_MAX: f64 = 100.0;

/// Everything in view at one instant.
///
/// That is the instant at which an input made now takes effect, so the player's ship answers at once.
/// The other bodies are brought to the same instant, because at orbital speeds a tenth of a second
/// between them would be hundreds of metres. When the server corrects a body, it glides from the old
/// path to the new one.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Frame {
    /// The instant, in ticks and their fractions.
    pub time_ticks: f64,
    /// In id order, with the player's ship among them.
    pub bodies: Vec<Drawn>,
    /// Large zones whose bodies are too small to show.
    pub swarms: Vec<Swarm>,
    ship: Option<BodyId>,
    gravity_cutoff_m_s2: f64,
}

/// One body of a [`Frame`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Drawn {
    /// Its identity.
    pub id: BodyId,
    /// What it looks like.
    pub appearance: Arc<Appearance>,
    /// Those of its components that the game shows this player.
    pub components: Components,
    /// The motion of its centre of mass.
    pub motion: Motion,
    /// If it is aboard another, the same in that one's coordinates.
    pub aboard: Option<Motion>,
    gravity_scale: f64,
}

/// A joint between two bodies of a [`Frame`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct DrawnJoint {
    /// Its identity.
    pub id: JointId,
    /// What it is.
    pub kind: JointType,
    /// What it joins.
    pub bodies: [BodyId; 2],
    /// Where in the universe it is fixed to each.
    pub anchors_mm: [I64Vec2; 2],
    /// That of a rod or a rope, or of a spring at rest. It is 0 for the others.
    pub length_mm: i64,
}

impl Frame {
    /// The player's ship, as predicted.
    pub fn ship(&self) -> Option<&Drawn> {
        self.body(self.ship?)
    }

    /// The body with this id, if it is in view.
    pub fn body(&self, id: BodyId) -> Option<&Drawn> {
        self.bodies.binary_search_by_key(&id, |body| body.id).ok().map(|at| &self.bodies[at])
    }

    /// The joints of which both bodies are in view, in id order.
    pub fn joints(&self) -> Vec<DrawnJoint> {
        let drawn = |(ours, joint): (&Drawn, &SeenJoint)| {
            let SeenJoint { id, kind, other, anchors_mm: [here_mm, there_mm], length_mm } = *joint;
            let anchors_mm = [ours.world_point_mm(here_mm), self.body(other)?.world_point_mm(there_mm)];
            Some(DrawnJoint { id, kind, bodies: [ours.id, other], anchors_mm, length_mm })
        };
        let listed =
            self.bodies.iter().flat_map(|body| body.appearance.joints.iter().map(move |it| (body, it)));
        let mut joints: Vec<_> = listed.filter_map(drawn).collect();
        joints.sort_by_key(|it| it.id);
        joints.dedup_by_key(|it| it.id);
        joints
    }

    /// The sources of gravity in view. To ask about many bodies, or what a burn would do, take this once and give it
    /// each one's [`Drawn::point_mass`].
    pub fn sources(&self) -> Sources {
        let sources = self.bodies.iter().filter(|it| it.appearance.gravity_m3_s2.is_some());
        Sources::new(sources.map(Drawn::point_mass), self.gravity_cutoff_m_s2)
    }

    /// The orbital elements of a body in view. None, unless it falls round a source in view.
    pub fn orbit(&self, id: BodyId) -> Option<Orbit> {
        self.sources().orbit_of(&self.body(id)?.point_mass())
    }

    /// Where a body in view goes in the next `duration_s`, if only the sources in view act on it.
    pub fn path(&self, id: BodyId, duration_s: f64) -> Option<Path> {
        Some(self.sources().path_of(&self.body(id)?.point_mass(), duration_s))
    }
}

impl Drawn {
    /// The body as gravity sees it.
    pub fn point_mass(&self) -> PointMass {
        self.appearance.point_mass(self.id, &self.motion, self.gravity_scale)
    }

    /// Where a point that is given in its shape's coordinates is in the universe.
    pub fn world_point_mm(&self, local_mm: I64Vec2) -> I64Vec2 {
        let point = Motion { position_mm: local_mm, ..Motion::default() };
        point.carried_by(&self.motion, self.appearance.centre_of_mass_m).position_mm
    }

    /// Where its shape's origin is, from a camera. The subtraction is in integers, so the result is
    /// exact however far out both are, and small enough for an `f32`.
    pub fn offset_m(&self, camera_mm: I64Vec2) -> DVec2 {
        let arm_m = self.motion.angle.direction().rotate(self.appearance.centre_of_mass_m);
        offset_m(self.motion.position_mm, camera_mm) - arm_m
    }
}

/// Remembers the last frame, so that the next starts from what the player saw.
#[derive(Default)]
pub(crate) struct Smoother {
    /// Errors glide away in game time, so in a pause they are dropped.
    pub(crate) is_paused: bool,
    time_ticks: f64,
    drawn: HashMap<BodyId, LastDrawn>,
}

struct LastDrawn {
    /// A passenger's is in its carrier's coordinates.
    motion: Motion,
    centre_of_mass_m: DVec2,
    carrier: Option<BodyId>,
}

impl LastDrawn {
    /// Where it had the point that is now its centre of mass.
    fn place_mm(&self, centre_of_mass_m: DVec2) -> I64Vec2 {
        let shift_m = self.motion.angle.direction().rotate(centre_of_mass_m - self.centre_of_mass_m);
        self.motion.position_mm.saturating_add((shift_m * 1e3).round().as_i64vec2())
    }
}

impl Smoother {
    /// `missing` are bodies that `replica` has yet to get, at the whole tick of `time_ticks`.
    pub(crate) fn frame(
        &mut self,
        replica: &Replica,
        missing: impl Iterator<Item = SeenBody>,
        prediction: Option<&Prediction>,
        time_ticks: f64,
    ) -> Frame {
        let (tick, rate, ship) = (time_ticks as u64, replica.tick_rate(), replica.ship().map(|it| it.body));
        let before_ticks = std::mem::replace(&mut self.time_ticks, time_ticks);
        let passed_s =
            if self.is_paused { f64::INFINITY } else { (time_ticks - before_ticks).abs() * rate.period_s() };
        let kept = (-passed_s / EASE_S).exp();
        let draw = |body: SeenBody| {
            let prediction = prediction.filter(|_| Some(body.id) == ship);
            let told = |other| {
                body.aboard
                    .map_or_else(|| nearby(&body, tick, other, rate), |it| it.coasted(tick, other, rate))
            };
            let at = |other| prediction.map_or_else(|| told(other), |it| it.at(other));
            let mut motion = between_ticks(at, time_ticks);
            if let Some(last) =
                self.drawn.get(&body.id).filter(|last| last.carrier == body.appearance.carrier)
            {
                let truth = between_ticks(at, before_ticks);
                let error_m = offset_m(last.place_mm(body.appearance.centre_of_mass_m), truth.position_mm);
                if error_m.length() <= EASED_M_MAX {
                    // Cut towards zero, so that the last millimetre goes too.
                    motion.position_mm =
                        motion.position_mm.saturating_add((error_m * 1e3 * kept).as_i64vec2());
                    motion.angle = motion.angle
                        + Angle::from_radians((last.motion.angle - truth.angle).radians() * kept);
                }
            }
            let SeenBody { id, appearance, components, gravity_scale, .. } = body;
            let (aboard, motion) =
                if body.aboard.is_some() { (Some(motion), body.motion) } else { (None, motion) };
            Drawn { id, appearance, components, motion, aboard, gravity_scale }
        };
        let mut bodies: Vec<_> = replica.bodies_at(tick).chain(missing).map(draw).collect();
        bodies.sort_unstable_by_key(|body| body.id);
        let find = |bodies: &[Drawn], id| bodies.binary_search_by_key(&id, |body| body.id).ok();
        // Two bodies that glide may cut through each other.
        if let Some((at, prediction)) = ship.and_then(|id| find(&bodies, id)).zip(prediction) {
            bodies[at].motion = prediction
                .solids
                .stop([bodies[at].motion; 2], |id| Some([bodies[find(&bodies, id)?].motion; 2]));
        }
        // Passengers go where their carriers are drawn, so no correction to those moves them over the floor.
        for at in 0..bodies.len() {
            let carrier = bodies[at].appearance.carrier.and_then(|id| Some(&bodies[find(&bodies, id)?]));
            if let Some((aboard, carrier)) = bodies[at].aboard.zip(carrier) {
                bodies[at].motion = aboard.carried_by(&carrier.motion, carrier.appearance.centre_of_mass_m);
            }
        }
        self.drawn.clear();
        self.drawn.extend(bodies.iter().map(|body| {
            let Appearance { centre_of_mass_m, carrier, .. } = *body.appearance;
            (body.id, LastDrawn { motion: body.aboard.unwrap_or(body.motion), centre_of_mass_m, carrier })
        }));
        let place = |swarm: Swarm| Swarm {
            position_mm: between_ticks(|other| swarm.motion().coasted(tick, other, rate), time_ticks)
                .position_mm,
            ..swarm
        };
        let swarms = replica.swarms_at(tick).map(place).collect();
        Frame { time_ticks, bodies, swarms, ship, gravity_cutoff_m_s2: replica.gravity_cutoff_m_s2() }
    }
}

/// The motion of a body that was seen at `tick`, at an `other` tick that is near enough for its fall to be a parabola.
fn nearby(body: &SeenBody, tick: u64, other: u64, rate: TickRate) -> Motion {
    let (coasted, time_s) =
        (body.motion.coasted(tick, other, rate), (other as f64 - tick as f64) * rate.period_s());
    let gain_mm_s = body.gravity_m_s2 * (time_s * 1e3);
    Motion {
        position_mm: coasted.position_mm.saturating_add((gain_mm_s * (time_s / 2.0)).round().as_i64vec2()),
        velocity_mm_s: coasted.velocity_mm_s.saturating_add(gain_mm_s.round().as_ivec2()),
        ..coasted
    }
}

fn between_ticks(at: impl Fn(u64) -> Motion, time_ticks: f64) -> Motion {
    let (from, to, share) =
        (at(time_ticks as u64), at((time_ticks as u64).saturating_add(1)), time_ticks.fract());
    let moved_mm = (offset_m(to.position_mm, from.position_mm) * 1e3 * share).round().as_i64vec2();
    Motion {
        position_mm: from.position_mm.saturating_add(moved_mm),
        velocity_mm_s: from
            .velocity_mm_s
            .as_dvec2()
            .lerp(to.velocity_mm_s.as_dvec2(), share)
            .round()
            .as_ivec2(),
        angle: from.angle + Angle::from_radians((to.angle - from.angle).radians() * share),
        spin_rad_s: to.spin_rad_s,
    }
}
