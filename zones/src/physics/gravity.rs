//! Point-mass gravity, cut off where it is too weak to matter.
//!
//! A pull is the direct sum over the sources in range, always in id order so that rounding is repeatable. It
//! is sampled in the middle of the tick, which makes the integration a leapfrog. Many sources are found
//! through a BVH of their ranges. Call [`Gravity::update`] at the start of each tick, before any pull is
//! asked for.

use std::collections::BTreeMap;

use glam::{DVec2, IVec2};
use hecs::Entity;
use smallvec::SmallVec;
use stigma_protocol::{BodyId, Motion, POSITION_MM_MAX, offset_m};

use crate::base::{Settings, TickClock};
use crate::physics::body::{
    Acceleration, BodyComponents, BodyProps, BodyReader, Drive, ExactPosition, MotionState, Twist,
};
use crate::physics::broadphase::{Aabb, Bvh, LIFE_TICKS_MAX, Line, ProxyId, SweptAabb, SweptProxy};

/// Newton's constant, in m³/(kg·s²).
pub const GRAVITATIONAL_CONSTANT: f64 = 6.6743e-11;

/// Up to this many sources, asking each is quicker than a tree.
const LISTED_MAX: usize = 12;
/// Across the whole universe, so that a cutoff of zero needs no special case.
const RANGE_M_MAX: f64 = 3e16;

/// A source as it is in this tick.
struct PointMass {
    id: BodyId,
    position: ExactPosition,
    velocity_mm_s: IVec2,
    residual_m_s: DVec2,
    strength_m3_s2: f64,
    range_m: f64,
    /// Inside this radius the pull falls to zero, as in a uniform ball.
    core_m: f64,
    /// A proxy that contains the whole range, for as long as the source keeps near its line.
    influence: SweptProxy,
}

/// A body that attracts others.
struct GravitySource {
    entity: Entity,
    /// That of its last [`PointMass`], which is kept for as long as it holds.
    influence: Option<SweptProxy>,
}

/// All sources.
#[derive(Default)]
pub(crate) struct Gravity {
    sources: BTreeMap<BodyId, GravitySource>,
    /// In id order, which is the order of the sum.
    point_masses: Vec<PointMass>,
    /// A BVH of the influences over a proxy's longest life, if there are many sources.
    influences: Bvh<u32>,
    /// A BVH of the influences over this tick, if there are many sources.
    ranges: Bvh<u32>,
}

impl Gravity {
    pub(crate) fn add(&mut self, id: BodyId, entity: Entity) {
        self.sources.insert(id, GravitySource { entity, influence: None });
    }

    pub(crate) fn on_despawn(&mut self, id: BodyId) {
        self.sources.remove(&id);
    }

    pub(crate) fn ids(&self) -> impl Iterator<Item = BodyId> {
        self.sources.keys().copied()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.sources.is_empty() && self.point_masses.is_empty()
    }

    /// Places the sources for the clock's tick, and returns the influences that are new.
    pub(crate) fn update(
        &mut self,
        bodies: &BodyReader,
        settings: &Settings,
        clock: &TickClock,
    ) -> Vec<SweptProxy> {
        let (now, dt_s) = (clock.tick, clock.dt_s);
        let mut new_influences = Vec::new();
        self.point_masses.clear();
        for (&id, GravitySource { entity, influence }) in &mut self.sources {
            let BodyComponents { state, props, .. } = bodies.get(*entity);
            let state = state.now(clock);
            let strength_m3_s2 = GRAVITATIONAL_CONSTANT * props.mass_kg;
            let range_m = (strength_m3_s2 / settings.gravity_cutoff_m_s2).sqrt().min(RANGE_M_MAX);
            let holds = |influence: &SweptProxy| {
                let deviation_m = offset_m(state.motion.position_mm, influence.line.at(now, dt_s)).length();
                let drift_mm_s =
                    state.motion.velocity_mm_s.as_dvec2() - influence.line.velocity_mm_s.as_dvec2();
                now - influence.line.tick < 1 << 24
                    && deviation_m + drift_mm_s.length() * 1e-3 * dt_s + range_m <= influence.radius_m()
            };
            let influence = *influence.insert(influence.filter(holds).unwrap_or_else(|| {
                let Motion { position_mm, velocity_mm_s, .. } = state.motion;
                let (mut line, mut radius_m) =
                    (Line { tick: now, position_mm, velocity_mm_s }, 1.125 * range_m + 1.0);
                // So large a box is clamped to the range of an `i64`, and then covers the universe only if it
                // is centred on the origin.
                if radius_m * 1e3 > POSITION_MM_MAX as f64 {
                    (line, radius_m) = (Line { tick: now, ..Line::default() }, radius_m + RANGE_M_MAX);
                }
                new_influences.push(SweptProxy::new(
                    ProxyId::default(),
                    line,
                    u64::MAX,
                    DVec2::splat(radius_m),
                    radius_m,
                ));
                new_influences[new_influences.len() - 1]
            }));
            self.point_masses.push(PointMass {
                id,
                position: state.position(),
                velocity_mm_s: state.motion.velocity_mm_s,
                residual_m_s: state.residual_m_s(),
                strength_m3_s2,
                range_m,
                core_m: props.shape.thickness_m / 2.0,
                influence,
            });
        }
        if self.point_masses.len() > LISTED_MAX {
            let numbered = || self.point_masses.iter().zip(0..);
            self.influences = numbered()
                .map(|(point_mass, at)| (point_mass.influence.swept(&(now..now + LIFE_TICKS_MAX), dt_s), at))
                .collect();
            self.ranges = numbered()
                .map(|(point_mass, at)| (point_mass.influence.swept(&(now..now + 1), dt_s), at))
                .collect();
        }
        new_influences
    }

    /// Whether a body in this new proxy could come within the range of a source.
    pub(crate) fn may_reach(&self, proxy: &SweptProxy, clock: &TickClock) -> bool {
        let meets =
            |point_mass: &PointMass| point_mass.influence.meeting(proxy, clock.tick, clock.dt_s).is_some();
        if self.point_masses.len() <= LISTED_MAX {
            return self.point_masses.iter().any(meets);
        }
        let (swept, mut found) = (proxy.swept(&(clock.tick..clock.tick + LIFE_TICKS_MAX), clock.dt_s), false);
        self.influences.search(&|bounds| !bounds.is_apart(&swept), &mut |at| {
            found = found || meets(&self.point_masses[at as usize])
        });
        found
    }

    /// The pull of all sources on a body, in the middle of the tick.
    #[inline(always)]
    pub(crate) fn pull_m_s2(&self, state: &MotionState, clock: &TickClock) -> DVec2 {
        if self.point_masses.len() <= LISTED_MAX {
            return self
                .point_masses
                .iter()
                .fold(DVec2::ZERO, |sum, point_mass| sum + point_mass.pull_m_s2(state, clock));
        }
        self.pull_of_many_m_s2(state, clock)
    }

    /// The pull of one source alone.
    pub(crate) fn pull_of_m_s2(&self, source: BodyId, state: &MotionState, clock: &TickClock) -> DVec2 {
        let found = self.point_masses.binary_search_by_key(&source, |it| it.id);
        found.map_or(DVec2::ZERO, |at| self.point_masses[at].pull_m_s2(state, clock))
    }

    #[inline(never)]
    fn pull_of_many_m_s2(&self, state: &MotionState, clock: &TickClock) -> DVec2 {
        let at = |position_mm| Aabb::around(position_mm, glam::I64Vec2::splat(2));
        let travel_mm = (state.motion.velocity_mm_s.as_dvec2() * clock.dt_s).as_i64vec2();
        let swept = SweptAabb {
            start: at(state.motion.position_mm),
            end: at(state.motion.position_mm.saturating_add(travel_mm)),
        };
        let mut near = SmallVec::<[u32; 32]>::new();
        self.ranges.search(&|bounds| !bounds.is_apart(&swept), &mut |at| near.push(at));
        near.sort_unstable();
        near.iter().fold(DVec2::ZERO, |sum, &at| sum + self.point_masses[at as usize].pull_m_s2(state, clock))
    }

    /// Sets the acceleration of `state`, which is at the clock's tick, from gravity and the body's drive.
    #[inline(always)]
    pub(crate) fn accelerate(
        &self,
        state: &mut MotionState,
        props: &BodyProps,
        drive: Option<&Drive>,
        clock: &TickClock,
    ) {
        if props.is_dynamic() {
            accelerate(state, props, drive, self.pull_m_s2(state, clock), clock);
        }
    }
}

/// Sets the acceleration of `state` from a known pull and the body's drive.
#[inline(always)]
pub(crate) fn accelerate(
    state: &mut MotionState,
    props: &BodyProps,
    drive: Option<&Drive>,
    pull_m_s2: DVec2,
    clock: &TickClock,
) {
    if props.is_dynamic() {
        let mut acceleration = match drive {
            Some(drive) => drive.acceleration(state, props, pull_m_s2, clock),
            None => Acceleration { linear_m_s2: pull_m_s2, angular_rad_s2: 0.0 },
        };
        if let Some(rare) = &props.rare {
            let free = rare.locks.pass(Twist {
                linear_m_s: acceleration.linear_m_s2,
                spin_rad_s: acceleration.angular_rad_s2,
            });
            acceleration = Acceleration { linear_m_s2: free.linear_m_s, angular_rad_s2: free.spin_rad_s };
        }
        state.set_acceleration(acceleration, clock);
    }
}

impl PointMass {
    /// A source is at no distance from itself, and so feels nothing of its own pull.
    #[inline(always)]
    fn pull_m_s2(&self, state: &MotionState, clock: &TickClock) -> DVec2 {
        let drift_mm_s = self.velocity_mm_s.as_dvec2() - state.motion.velocity_mm_s.as_dvec2();
        let drift_m_s = drift_mm_s * 1e-3 + (self.residual_m_s - state.residual_m_s());
        let towards_m = self.position.offset_m(state.position(), clock) + drift_m_s * (clock.dt_s / 2.0);
        let distance_m = towards_m.length();
        if distance_m > self.range_m {
            return DVec2::ZERO;
        }
        let distance_m = distance_m.max(self.core_m);
        towards_m * (self.strength_m3_s2 / (distance_m * distance_m * distance_m))
    }
}
