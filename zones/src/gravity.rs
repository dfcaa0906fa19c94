//! Point gravity, cut off where it is too weak to matter.

use std::collections::BTreeMap;

use glam::{DVec2, IVec2};
use hecs::Entity;
use smallvec::SmallVec;
use stigma_protocol::{BodyId, Motion, POSITION_MM_MAX, offset_m};

use crate::Settings;
use crate::actor::{Bodies, Parts};
use crate::broadphase::{Aabb, Boxes, LIFE_TICKS_MAX, Line, Swept, Tube, Unit};
use crate::drive::Drive;
use crate::flight::Twist;
use crate::matter::Matter;
use crate::state::{Clock, Place, Push, State};

/// Newton's constant, in m³/(kg·s²).
pub const GRAVITATIONAL_CONSTANT: f64 = 6.6743e-11;

/// Up to this many sources, asking each is quicker than a tree.
const LISTED_MAX: usize = 12;
/// Across the whole universe, so that a cutoff of zero needs no special case.
const RANGE_M_MAX: f64 = 3e16;

/// A source as it is in this tick.
struct Well {
    place: Place,
    velocity_mm_s: IVec2,
    creep_m_s: DVec2,
    strength_m3_s2: f64,
    range_m: f64,
    /// Inside this radius the pull falls to zero, as in a uniform ball.
    core_m: f64,
    /// Holds the whole range, until the source strays.
    basin: Tube,
}

/// All sources.
#[derive(Default)]
pub(crate) struct Gravity {
    sources: BTreeMap<BodyId, (Entity, Option<Tube>)>,
    /// In id order, which is the order of the sum.
    wells: Vec<Well>,
    /// The basins over a tube's longest life, if there are many.
    basins: Boxes<u32>,
    /// The ranges in this tick, if there are many.
    ranges: Boxes<u32>,
}

impl Gravity {
    pub(crate) fn add(&mut self, id: BodyId, entity: Entity) {
        self.sources.insert(id, (entity, None));
    }

    pub(crate) fn remove(&mut self, id: BodyId) {
        self.sources.remove(&id);
    }

    pub(crate) fn ids(&self) -> impl Iterator<Item = BodyId> {
        self.sources.keys().copied()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.sources.is_empty() && self.wells.is_empty()
    }

    /// Places the wells for the clock's tick, and returns the basins that are new.
    pub(crate) fn update(&mut self, bodies: &Bodies, settings: &Settings, clock: &Clock) -> Vec<Tube> {
        let (now, dt_s) = (clock.tick, clock.dt_s);
        let mut new_basins = Vec::new();
        self.wells.clear();
        for (entity, basin) in self.sources.values_mut() {
            let Parts { state, matter, .. } = bodies.get(*entity);
            let state = state.now(clock);
            let strength_m3_s2 = GRAVITATIONAL_CONSTANT * matter.mass_kg;
            let range_m = (strength_m3_s2 / settings.gravity_cutoff_m_s2).sqrt().min(RANGE_M_MAX);
            let holds = |basin: &Tube| {
                let stray_m = offset_m(state.motion.position_mm, basin.line.at(now, dt_s)).length();
                let drift_mm_s = state.motion.velocity_mm_s.as_dvec2() - basin.line.velocity_mm_s.as_dvec2();
                now - basin.line.tick < 1 << 24
                    && stray_m + drift_mm_s.length() * 1e-3 * dt_s + range_m <= basin.radius_m()
            };
            let basin = *basin.insert(basin.filter(holds).unwrap_or_else(|| {
                let Motion { position_mm, velocity_mm_s, .. } = state.motion;
                let (mut line, mut radius_m) =
                    (Line { tick: now, position_mm, velocity_mm_s }, 1.125 * range_m + 1.0);
                // Its box would be cut to what an `i64` holds, which reaches everywhere only from the origin.
                if radius_m * 1e3 > POSITION_MM_MAX as f64 {
                    (line, radius_m) = (Line { tick: now, ..Line::default() }, radius_m + RANGE_M_MAX);
                }
                new_basins.push(Tube::new(Unit::default(), line, u64::MAX, DVec2::splat(radius_m), radius_m));
                new_basins[new_basins.len() - 1]
            }));
            self.wells.push(Well {
                place: state.place(),
                velocity_mm_s: state.motion.velocity_mm_s,
                creep_m_s: state.creep_m_s(),
                strength_m3_s2,
                range_m,
                core_m: matter.hull.thickness_m / 2.0,
                basin,
            });
        }
        if self.wells.len() > LISTED_MAX {
            let numbered = || self.wells.iter().zip(0..);
            self.basins = numbered()
                .map(|(well, at)| (well.basin.swept(&(now..now + LIFE_TICKS_MAX), dt_s), at))
                .collect();
            self.ranges =
                numbered().map(|(well, at)| (well.basin.swept(&(now..now + 1), dt_s), at)).collect();
        }
        new_basins
    }

    /// Whether a body in this new tube could come within the range of a source.
    pub(crate) fn may_reach(&self, tube: &Tube, clock: &Clock) -> bool {
        let meets = |well: &Well| well.basin.meeting(tube, clock.tick, clock.dt_s).is_some();
        if self.wells.len() <= LISTED_MAX {
            return self.wells.iter().any(meets);
        }
        let (swept, mut found) = (tube.swept(&(clock.tick..clock.tick + LIFE_TICKS_MAX), clock.dt_s), false);
        self.basins.search(&|bounds| !bounds.is_apart(&swept), &mut |at| {
            found = found || meets(&self.wells[at as usize])
        });
        found
    }

    /// The pull on a body in the middle of the tick, which makes the step a leapfrog.
    #[inline(always)]
    pub(crate) fn pull_m_s2(&self, state: &State, clock: &Clock) -> DVec2 {
        if self.wells.len() <= LISTED_MAX {
            return self.wells.iter().fold(DVec2::ZERO, |sum, well| sum + well.pull_m_s2(state, clock));
        }
        self.pull_of_many_m_s2(state, clock)
    }

    #[inline(never)]
    fn pull_of_many_m_s2(&self, state: &State, clock: &Clock) -> DVec2 {
        let at = |position_mm| Aabb::around(position_mm, glam::I64Vec2::splat(2));
        let travel_mm = (state.motion.velocity_mm_s.as_dvec2() * clock.dt_s).as_i64vec2();
        let swept = Swept {
            start: at(state.motion.position_mm),
            end: at(state.motion.position_mm.saturating_add(travel_mm)),
        };
        let mut near = SmallVec::<[u32; 32]>::new();
        self.ranges.search(&|bounds| !bounds.is_apart(&swept), &mut |at| near.push(at));
        near.sort_unstable();
        near.iter().fold(DVec2::ZERO, |sum, &at| sum + self.wells[at as usize].pull_m_s2(state, clock))
    }

    /// Gives `state`, which is at the clock's tick, all that acts on the body in this tick.
    #[inline(always)]
    pub(crate) fn push(&self, state: &mut State, matter: &Matter, drive: Option<&Drive>, clock: &Clock) {
        if matter.is_dynamic() {
            push(state, matter, drive, self.pull_m_s2(state, clock), clock);
        }
    }
}

/// The same for a body whose pull is known.
#[inline(always)]
pub(crate) fn push(
    state: &mut State,
    matter: &Matter,
    drive: Option<&Drive>,
    pull_m_s2: DVec2,
    clock: &Clock,
) {
    if matter.is_dynamic() {
        let mut push = match drive {
            Some(drive) => drive.push(state, matter, pull_m_s2, clock),
            None => Push { linear_m_s2: pull_m_s2, angular_rad_s2: 0.0 },
        };
        if let Some(traits) = &matter.traits {
            let free =
                traits.locks.pass(Twist { linear_m_s: push.linear_m_s2, spin_rad_s: push.angular_rad_s2 });
            push = Push { linear_m_s2: free.linear_m_s, angular_rad_s2: free.spin_rad_s };
        }
        state.set_push(push, clock);
    }
}

impl Well {
    /// A source is at no distance from itself, and so feels nothing of its own pull.
    #[inline(always)]
    fn pull_m_s2(&self, state: &State, clock: &Clock) -> DVec2 {
        let drift_mm_s = self.velocity_mm_s.as_dvec2() - state.motion.velocity_mm_s.as_dvec2();
        let drift_m_s = drift_mm_s * 1e-3 + (self.creep_m_s - state.creep_m_s());
        let towards_m = self.place.offset_m(state.place(), clock) + drift_m_s * (clock.dt_s / 2.0);
        let distance_m = towards_m.length();
        if distance_m > self.range_m {
            return DVec2::ZERO;
        }
        let distance_m = distance_m.max(self.core_m);
        towards_m * (self.strength_m3_s2 / (distance_m * distance_m * distance_m))
    }
}
