//! Arcs take each source to keep to its expected path. One that is hit, driven, moved, made or removed does not, and
//! the arcs that this changes enough must end.
//!
//! Small departures add up. Each source has running sums of them, and a departure counts for as much as the highest
//! bit that it changes in its sum. So an arc that can bear a certain total is ended once each time the sum grows by
//! that much, and no arc need remember anything.

use glam::{DVec2, IVec2};
use serde::{Deserialize, Serialize};
use stigma_protocol::BodyId;

use super::attractor::Attractor;
use super::field::RESTLESS_TICKS;
use crate::base::{Error, TickClock, require};
use crate::physics::body::{ARC_TICKS_MAX, ExactPosition, MotionState};

/// An arc ends if its pull may be wrong by this much. It is a hundredth of the default cutoff.
const PULL_ERROR_M_S2_MAX: f64 = 1e-9;
/// For a light source, the error must also be this share of that source's pull and of the whole.
const LIGHT_ERROR_SHARE: f64 = 1e-3;
/// The unit of the sums.
const QUANTUM: f64 = 1.0 / (1u64 << 40) as f64;
/// A smaller departure in metres, or in metres a second, is rounding.
const NOISE: f64 = 1e-9;

/// How far a source is from what was expected: in place, velocity and acceleration, and as a share of its mass.
#[derive(Clone, Copy, Default, PartialEq)]
struct Departure {
    shift_m: f64,
    drift_m_s: f64,
    bend_m_s2: f64,
    mass_share: f64,
}

/// What one tick's arcs took a source to be at the next. It is saved.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Expectation {
    pub(super) id: BodyId,
    position: ExactPosition,
    velocity_mm_s: IVec2,
    residual_m_s: DVec2,
    pub(super) acceleration_m_s2: DVec2,
    strength_m3_s2: f64,
    range_m: f64,
    core_m: f64,
    /// How many ticks in a row it has begun with no arc.
    pub(super) stepwise_ticks: u64,
    /// The running sums of its departures.
    sums: [u64; 4],
    /// How many ticks ago it made the last two that could end an arc.
    calm_ticks: [u8; 2],
}

/// A departure that may end arcs.
#[derive(Clone, Copy)]
pub(crate) struct Surprise {
    source: Attractor,
    departure: Departure,
    is_light: bool,
}

impl Expectation {
    /// That of a source which is in `state`. `before` is the one that it had for this tick.
    pub(super) fn of(
        id: BodyId,
        source: &Attractor,
        state: &MotionState,
        is_falling: bool,
        before: Option<&Self>,
        clock: &TickClock,
    ) -> Self {
        let &Attractor { velocity_mm_s, strength_m3_s2, range_m, core_m, ref path, .. } = source;
        Self {
            id,
            position: state.advanced(path.position_m(clock.dt_s), clock).position(),
            velocity_mm_s,
            residual_m_s: state.residual_m_s() + path.gain_m_s(clock.dt_s),
            acceleration_m_s2: path.acceleration_m_s2(clock.dt_s),
            strength_m3_s2,
            range_m,
            core_m,
            stepwise_ticks: if is_falling {
                0
            } else {
                before.map_or(1, |it| it.stepwise_ticks.saturating_add(1))
            },
            sums: before.map_or([0; 4], |it| it.sums),
            calm_ticks: before.map_or([u8::MAX; 2], |it| it.calm_ticks.map(|ticks| ticks.saturating_add(1))),
        }
    }

    pub(super) fn is_restless(&self) -> bool {
        u64::from(self.calm_ticks[1]) <= RESTLESS_TICKS
    }

    /// Refuses one from a save that the engine could not have made.
    pub(super) fn check(&self) -> Result<(), Error> {
        let is_sound = [self.residual_m_s, self.acceleration_m_s2]
            .iter()
            .all(|it| it.abs().element_sum() < 1e30)
            && [self.strength_m3_s2, self.range_m, self.core_m].iter().all(|it| (0.0..f64::MAX).contains(it));
        require(is_sound, "a source's path", "finite")
    }

    /// How much faster the source in `state` is than expected.
    pub(super) fn excess_m_s(&self, state: &MotionState) -> DVec2 {
        let excess_mm_s = state.motion.velocity_mm_s.as_dvec2() - self.velocity_mm_s.as_dvec2();
        excess_mm_s * 1e-3 + (state.residual_m_s() - self.residual_m_s)
    }

    /// Compares it with the `source` that has come, in `state`, and adds the difference to its sums.
    pub(super) fn compare(
        &mut self,
        source: &Attractor,
        state: &MotionState,
        is_falling: bool,
        is_light: bool,
        clock: &TickClock,
    ) -> [Option<Surprise>; 2] {
        let shift_m = source.position.offset_m(self.position, clock).length();
        let mass_share = (source.strength_m3_s2 - self.strength_m3_s2).abs() / source.strength_m3_s2;
        if shift_m > source.core_m || mass_share > 0.5 || source.core_m != self.core_m {
            self.calm_ticks = [0, self.calm_ticks[0]];
            return [Some(self.unmet()), Some(Surprise::of_new(source))];
        }
        // From one arc to the next the acceleration changes only by the arcs' own error.
        let is_steady = is_falling && self.stepwise_ticks == 0;
        let bend_m_s2 = if is_steady { 0.0 } else { self.acceleration_m_s2.distance(2.0 * source.path.0[2]) };
        let heard = |amount: f64| if amount > NOISE { amount } else { 0.0 };
        let mut amounts = [heard(shift_m), heard(self.excess_m_s(state).length()), bend_m_s2, mass_share];
        for (amount, sum) in amounts.iter_mut().zip(&mut self.sums).filter(|(amount, _)| **amount > 0.0) {
            let before = std::mem::replace(sum, sum.wrapping_add((*amount / QUANTUM) as u64));
            let highest_bit = (before ^ *sum).checked_ilog2().map_or(0, |bit| 1u64 << bit);
            *amount = amount.max(highest_bit as f64 * QUANTUM);
        }
        let [shift_m, drift_m_s, bend_m_s2, mass_share] = amounts;
        let departure = Departure { shift_m, drift_m_s, bend_m_s2, mass_share };
        let surprise =
            (departure != Departure::default()).then_some(Surprise { source: *source, departure, is_light });
        if surprise.is_some_and(|it| it.reach_m(ARC_TICKS_MAX as f64 * clock.dt_s, 0.0, 0.0).is_some()) {
            self.calm_ticks = [0, self.calm_ticks[0]];
        }
        [surprise, None]
    }

    /// The surprise that there is no such source here.
    pub(super) fn unmet(&self) -> Surprise {
        Surprise::of_new(&self.attractor())
    }

    pub(super) fn attractor(&self) -> Attractor {
        let Self { position, velocity_mm_s, strength_m3_s2, range_m, core_m, .. } = *self;
        let mut source =
            Attractor { position, velocity_mm_s, strength_m3_s2, range_m, core_m, ..Attractor::default() };
        (source.path.0[1], source.path.0[2]) = (self.residual_m_s, self.acceleration_m_s2 / 2.0);
        source
    }
}

impl Surprise {
    pub(super) fn of_new(source: &Attractor) -> Self {
        Self {
            source: *source,
            departure: Departure { mass_share: 1.0, ..Departure::default() },
            is_light: false,
        }
    }

    pub(crate) fn is_light(&self) -> bool {
        self.is_light
    }

    pub(crate) fn position(&self) -> ExactPosition {
        self.source.position
    }

    pub(crate) fn velocity_mm_s(&self) -> IVec2 {
        self.source.velocity_mm_s
    }

    /// How far the source may be from its expected path after `span_s`.
    fn swerve_m(&self, span_s: f64) -> f64 {
        let Departure { shift_m, drift_m_s, bend_m_s2, .. } = self.departure;
        shift_m + (drift_m_s + bend_m_s2 * span_s / 2.0) * span_s
    }

    /// How near a body may come within `span_s`. Its arc has allowed for a source that is much as expected, and keeps
    /// it at over half the distance or out of range. Any other may come as near as the two can move.
    fn approach_m(&self, span_s: f64, speed_m_s: f64, acceleration_m_s2: f64) -> f64 {
        if self.departure.mass_share < 0.5 && self.swerve_m(span_s) < self.source.range_m / 2.0 {
            return 0.0;
        }
        (speed_m_s + (acceleration_m_s2 + 2.0 * self.source.path.0[2].length()) * span_s) * span_s
    }

    /// Whether it ends the arc of a body in `state`, which has `span_s` of it left.
    pub(crate) fn ends(&self, state: &MotionState, span_s: f64, clock: &TickClock) -> bool {
        let (source, swerve_m) = (&self.source, self.swerve_m(span_s));
        let (distance_m, falling_m_s2) =
            (source.offset_m(state, clock).length(), state.acceleration.linear_m_s2.length());
        let approach_m = self.approach_m(span_s, source.drift_m_s(state).length(), falling_m_s2);
        let nearest_m = (distance_m / 2.0 - swerve_m).min(distance_m - approach_m);
        let apart_m = nearest_m.max(source.core_m);
        let share = 2.0 * swerve_m / apart_m + self.departure.mass_share;
        let error_m_s2 = share * source.strength_m3_s2 / (apart_m * apart_m);
        nearest_m <= source.range_m
            && error_m_s2 > PULL_ERROR_M_S2_MAX
            && (!self.is_light || share.min(error_m_s2 / falling_m_s2) > LIGHT_ERROR_SHARE)
    }

    /// A distance beyond which it ends no arc, if it can end any. No arc has more than `span_s` left, and none has
    /// a greater acceleration or speed relative to the source.
    pub(crate) fn reach_m(&self, span_s: f64, speed_m_s: f64, acceleration_m_s2: f64) -> Option<f64> {
        let (source, swerve_m, mass_share) = (&self.source, self.swerve_m(span_s), self.departure.mass_share);
        // One of the error's two terms must be half of what is borne.
        let area_m2 = 2.0 * source.strength_m3_s2 / PULL_ERROR_M_S2_MAX;
        let mut apart_m = libm::cbrt(2.0 * swerve_m * area_m2).max((mass_share * area_m2).sqrt());
        if self.is_light && mass_share < LIGHT_ERROR_SHARE {
            apart_m = apart_m.min(2.0 * swerve_m / (LIGHT_ERROR_SHARE - mass_share));
        }
        let nearest_m = apart_m.min(source.range_m);
        let approach_m = self.approach_m(span_s, speed_m_s, acceleration_m_s2);
        (1.001 * apart_m >= source.core_m)
            .then(|| 1.001 * (2.0 * (nearest_m + swerve_m)).max(nearest_m + approach_m))
    }
}
