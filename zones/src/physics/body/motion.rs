//! A body's motion between ticks, in fixed point.
//!
//! The whole millimetres are what users see. The remainders below them, counted in *subs*, are integers too,
//! so a scene gives bit-identical relative motion wherever it is and however fast it moves.

use glam::{DVec2, I64Vec2, IVec2};
use serde::{Deserialize, Serialize};
use stigma_protocol::{Angle, Motion};

use super::polynomial::Polynomial;
use crate::base::{Error, POSITION_BITS, SPIN_RAD_S_MAX, TickClock, check_position, check_spin, require};

/// No remainder that the engine makes is larger.
const REMAINDER_MAX: u32 = 1 << 30;
const SUBS_PER_MM_S: f64 = (1u64 << 30) as f64;
/// The most that a body's velocity can hold on each axis.
pub(crate) const SPEED_M_S_MAX: f64 = i32::MAX as f64 / 1000.0;

/// A position, with its remainder below a millimetre.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct ExactPosition {
    pub mm: I64Vec2,
    subs: IVec2,
}

impl ExactPosition {
    /// The vector from `origin` to here.
    #[inline(always)]
    pub(crate) fn offset_m(self, origin: Self, clock: &TickClock) -> DVec2 {
        let axis = |mm: i64, origin_mm: i64, subs: i32, origin_subs: i32| {
            let subs = i64::from(subs) - i64::from(origin_subs);
            let total =
                mm.checked_sub(origin_mm).and_then(|mm| mm.checked_mul(clock.subs_per_mm)?.checked_add(subs));
            total.map_or_else(|| far_subs(mm, origin_mm, subs, clock), |total| total as f64)
        };
        let x = axis(self.mm.x, origin.mm.x, self.subs.x, origin.subs.x);
        let y = axis(self.mm.y, origin.mm.y, self.subs.y, origin.subs.y);
        DVec2::new(x, y) * (clock.mm_per_sub * 1e-3)
    }

    /// What lies beyond the whole millimetres.
    #[inline]
    pub(crate) fn remainder_m(self, clock: &TickClock) -> DVec2 {
        self.subs.as_dvec2() * (clock.mm_per_sub * 1e-3)
    }

    /// This point moved by `shift_m`, and by `exact_subs` more.
    #[inline(always)]
    fn moved(self, exact_subs: I64Vec2, shift_m: DVec2, clock: &TickClock) -> Self {
        let (mut start, mut shift_mm) = (self, shift_m * 1e3);
        if !is_small(shift_mm) {
            // Whole millimetres go first, so that a shift of any size fits in the subs.
            let (x, y) = (rounded(shift_mm.x), rounded(shift_mm.y));
            start.mm = start.mm.saturating_add(I64Vec2::new(x.1, y.1));
            shift_mm = DVec2::select(shift_mm.is_finite_mask(), shift_mm - DVec2::new(x.0, y.0), DVec2::ZERO);
        }
        let total =
            start.subs.as_i64vec2() + exact_subs + rounded_small(shift_mm * clock.subs_per_mm as f64).1;
        let carry_mm = rounded_small(total.as_dvec2() * clock.mm_per_sub).1;
        Self {
            mm: start.mm.saturating_add(carry_mm),
            subs: (total - carry_mm * clock.subs_per_mm).as_ivec2(),
        }
    }
}

/// It rounds as a cast from `i128` does, without that library call: both halves are exact, and only their sum is rounded.
#[inline]
fn far_subs(mm: i64, origin_mm: i64, subs: i64, clock: &TickClock) -> f64 {
    const LOW_BITS: u32 = 52;
    let total = (i128::from(mm) - i128::from(origin_mm)) * i128::from(clock.subs_per_mm) + i128::from(subs);
    let (high, low) = ((total >> LOW_BITS) as i64, total as i64 & ((1 << LOW_BITS) - 1));
    high as f64 * (1_u64 << LOW_BITS) as f64 + low as f64
}

/// Rounds without the library call that `f64::round` costs on a portable build.
#[inline(always)]
pub(crate) fn nearest(value: f64) -> i64 {
    rounded(value).1
}

/// The magic number for rounding: a sum with it has no room for a fraction, and holds the whole number in its
/// low bits.
const ROUNDER: f64 = (3u64 << 51) as f64;

/// The nearest whole number, in both types.
#[inline(always)]
fn rounded(value: f64) -> (f64, i64) {
    if value.abs() < (1u64 << 51) as f64 {
        let sum = value + ROUNDER;
        (sum - ROUNDER, sum.to_bits() as i64 - ROUNDER.to_bits() as i64)
    } else {
        (value, value as i64)
    }
}

/// As [`rounded`], for values known to be below 2⁵¹.
#[inline(always)]
fn rounded_small(value: DVec2) -> (DVec2, I64Vec2) {
    let sum = value + ROUNDER;
    let whole = |sum: f64| (sum.to_bits() as i64).wrapping_sub(ROUNDER.to_bits() as i64);
    (sum - ROUNDER, I64Vec2::new(whole(sum.x), whole(sum.y)))
}

/// Whether so many millimetres, or millimetres a second, are below 2⁵¹ subs. NaN is not small.
#[inline(always)]
fn is_small(value: DVec2) -> bool {
    value.x.abs() + value.y.abs() < f64::from(1 << 19)
}

/// `offset_m` in whole millimetres.
#[inline]
pub(crate) fn nearest_mm(offset_m: DVec2) -> I64Vec2 {
    I64Vec2::new(nearest(offset_m.x * 1e3), nearest(offset_m.y * 1e3))
}

/// The accelerations that hold for one tick.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Acceleration {
    pub linear_m_s2: DVec2,
    pub angular_rad_s2: f64,
}

impl Acceleration {
    #[inline]
    pub(crate) fn is_zero(&self) -> bool {
        *self == Self::default()
    }
}

/// A body's motion at `tick`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct MotionState {
    pub tick: u64,
    pub motion: Motion,
    position_subs: IVec2,
    /// It has no effect while the body coasts, so that clients can coast the body from its whole mm/s.
    velocity_subs: IVec2,
    /// What acts from `tick` to the next.
    pub acceleration: Acceleration,
}

impl MotionState {
    pub(crate) fn new(tick: u64, motion: Motion) -> Self {
        Self { tick, motion, ..Self::default() }
    }

    /// Refuses a motion from a save or a peer that the engine could not have made.
    pub(crate) fn check(motion: &Motion, remainders: [i32; 4]) -> Result<(), Error> {
        let is_small = remainders[2..].iter().all(|it| it.unsigned_abs() <= REMAINDER_MAX);
        require(is_small, "a velocity's remainder", "small")?;
        // A centre of mass may lie outside the universe by as much as a shape is large.
        check_position(motion.position_mm - motion.position_mm / 1024).and(check_spin(motion.spin_rad_s))
    }

    #[inline]
    pub(crate) fn with_remainders(tick: u64, motion: Motion, [x, y, vx, vy]: [i32; 4]) -> Self {
        Self { position_subs: IVec2::new(x, y), velocity_subs: IVec2::new(vx, vy), ..Self::new(tick, motion) }
    }

    /// Carries an oversized remainder, as a save or a peer may give, into whole millimetres before coasting
    /// can overflow it.
    pub(crate) fn normalized(mut self, clock: &TickClock) -> Self {
        let steady_subs = self.position_subs.as_i64vec2() - self.floored_subs(self.tick, clock);
        if steady_subs.abs().max_element() > REMAINDER_MAX.into() {
            self.shift(DVec2::ZERO, clock);
        }
        self
    }

    #[inline]
    pub(crate) fn position(&self) -> ExactPosition {
        ExactPosition { mm: self.motion.position_mm, subs: self.position_subs }
    }

    /// The velocity beyond the whole mm/s.
    #[inline]
    pub(crate) fn residual_m_s(&self) -> DVec2 {
        self.velocity_subs.as_dvec2() * (1e-3 / SUBS_PER_MM_S)
    }

    /// For the state hash, and for saves.
    #[inline]
    pub(crate) fn remainders(&self) -> [i32; 4] {
        [self.position_subs.x, self.position_subs.y, self.velocity_subs.x, self.velocity_subs.y]
    }

    /// The state at the clock's tick.
    #[inline]
    pub(crate) fn now(&self, clock: &TickClock) -> Self {
        if self.tick == clock.tick {
            *self
        } else if self.acceleration.is_zero() {
            self.coasted(clock)
        } else {
            debug_assert_eq!(self.tick + 1, clock.tick, "a pushed body was left alone");
            let mut next = *self;
            next.integrate(clock);
            next
        }
    }

    /// The state at the clock's tick, of a body that has followed `path` relative to its line.
    #[inline]
    pub(super) fn followed(&self, path: &Polynomial, clock: &TickClock) -> Self {
        let (ticks, hz) = (clock.tick - self.tick, I64Vec2::splat(clock.rate.hz().into()));
        if ticks == 0 {
            return *self;
        }
        let (time_s, travel) =
            (ticks as f64 * clock.dt_s, self.motion.velocity_mm_s.as_i64vec2() * ticks as i64);
        let on_line =
            ExactPosition { mm: self.motion.position_mm.saturating_add(travel / hz), ..self.position() };
        let mut next = Self { tick: clock.tick, ..*self };
        next.set_exact_position(on_line.moved(
            (travel % hz) << POSITION_BITS,
            path.position_m(time_s),
            clock,
        ));
        next.set_residual(path.0[1] + path.gain_m_s(time_s));
        let turn_per_tick = Angle::from_radians(self.motion.spin_rad_s * clock.dt_s);
        next.motion.angle = self.motion.angle + Angle(turn_per_tick.0.wrapping_mul(ticks));
        next
    }

    /// What the coasting law has rounded away by `tick`.
    #[inline]
    fn floored_subs(&self, tick: u64, clock: &TickClock) -> I64Vec2 {
        let hz = i64::from(clock.rate.hz());
        (self.motion.velocity_mm_s.as_i64vec2() * (tick % hz as u64) as i64).rem_euclid(I64Vec2::splat(hz))
            << POSITION_BITS
    }

    fn coasted(&self, clock: &TickClock) -> Self {
        let gained = self.floored_subs(clock.tick, clock) - self.floored_subs(self.tick, clock);
        Self {
            tick: clock.tick,
            motion: self.motion.coasted(self.tick, clock.tick, clock.rate),
            position_subs: self.position_subs + gained.as_ivec2(),
            ..*self
        }
    }

    #[inline(always)]
    fn integrate(&mut self, clock: &TickClock) {
        let (acceleration, residual_m_s) = (self.acceleration, self.residual_m_s());
        let gain_m_s = acceleration.linear_m_s2 * clock.dt_s;
        self.advance((residual_m_s + gain_m_s / 2.0) * clock.dt_s, clock);
        self.set_residual(residual_m_s + gain_m_s);
        let spin_gain_rad_s = acceleration.angular_rad_s2 * clock.dt_s;
        if self.motion.spin_rad_s != 0.0 || spin_gain_rad_s != 0.0 {
            let turn = Angle::from_radians((self.motion.spin_rad_s + spin_gain_rad_s / 2.0) * clock.dt_s);
            self.motion.angle = self.motion.angle + turn;
            self.set_spin(self.motion.spin_rad_s + spin_gain_rad_s);
        }
    }

    /// The state one tick on: moved by its whole mm/s, and by `shift_m` more.
    #[inline(always)]
    pub(crate) fn advanced(&self, shift_m: DVec2, clock: &TickClock) -> Self {
        let mut next = *self;
        next.advance(shift_m, clock);
        next
    }

    #[inline(always)]
    fn advance(&mut self, shift_m: DVec2, clock: &TickClock) {
        self.tick += 1;
        self.acceleration = Acceleration::default();
        self.set_exact_position(self.position().moved(
            self.motion.velocity_mm_s.as_i64vec2() << POSITION_BITS,
            shift_m,
            clock,
        ));
    }

    #[inline]
    fn set_exact_position(&mut self, position: ExactPosition) {
        (self.motion.position_mm, self.position_subs) = (position.mm, position.subs);
    }

    pub(crate) fn set_position(&mut self, mm: I64Vec2) {
        self.set_exact_position(ExactPosition { mm, subs: IVec2::ZERO });
    }

    /// Moves the body without time passing.
    pub(crate) fn shift(&mut self, shift_m: DVec2, clock: &TickClock) {
        self.set_exact_position(self.position().moved(I64Vec2::ZERO, shift_m, clock));
    }

    /// Makes the velocity the present whole mm/s plus `residual_m_s`, which may be of any size.
    #[inline(always)]
    pub(crate) fn set_residual(&mut self, residual_m_s: DVec2) {
        let residual_mm_s = residual_m_s * 1e3;
        let (carry, carry_mm_s) = rounded_small(residual_mm_s);
        let sum_mm_s = self.motion.velocity_mm_s.as_i64vec2().wrapping_add(carry_mm_s);
        if is_small(residual_mm_s) && sum_mm_s == sum_mm_s.as_ivec2().as_i64vec2() {
            self.motion.velocity_mm_s = sum_mm_s.as_ivec2();
            self.velocity_subs = rounded_small((residual_mm_s - carry) * SUBS_PER_MM_S).1.as_ivec2();
        } else {
            self.set_large_residual(residual_m_s);
        }
    }

    #[cold]
    fn set_large_residual(&mut self, residual_m_s: DVec2) {
        let axis = |whole_mm_s: i32, residual_m_s: f64| {
            let (carry, carry_mm_s) = rounded(residual_m_s * 1e3);
            let sum_mm_s = i64::from(whole_mm_s).saturating_add(carry_mm_s);
            match i32::try_from(sum_mm_s) {
                Ok(mm_s) => (mm_s, nearest((residual_m_s * 1e3 - carry) * SUBS_PER_MM_S) as i32),
                Err(_) => (if sum_mm_s < 0 { i32::MIN } else { i32::MAX }, 0),
            }
        };
        let x = axis(self.motion.velocity_mm_s.x, residual_m_s.x);
        let y = axis(self.motion.velocity_mm_s.y, residual_m_s.y);
        (self.motion.velocity_mm_s, self.velocity_subs) = (IVec2::new(x.0, y.0), IVec2::new(x.1, y.1));
    }

    /// Changes the velocity at once.
    pub(crate) fn add_velocity(&mut self, gain_m_s: DVec2, clock: &TickClock) {
        // Coasting rounds differently at the new velocity, so the remainder of the position must start small
        // again.
        self.shift(DVec2::ZERO, clock);
        self.set_residual(self.residual_m_s() + gain_m_s);
    }

    pub(crate) fn set_velocity(&mut self, velocity_mm_s: IVec2, clock: &TickClock) {
        self.shift(DVec2::ZERO, clock);
        (self.motion.velocity_mm_s, self.velocity_subs) = (velocity_mm_s, IVec2::ZERO);
    }

    #[inline]
    pub(crate) fn set_spin(&mut self, spin_rad_s: f64) {
        self.motion.spin_rad_s = spin_rad_s.clamp(-SPIN_RAD_S_MAX, SPIN_RAD_S_MAX);
    }

    /// Sets the coming tick's acceleration, cut down to what the speed limits leave room for.
    #[inline]
    pub(crate) fn set_acceleration(&mut self, acceleration: Acceleration, clock: &TickClock) {
        let (hz, velocity_m_s) = (f64::from(clock.rate.hz()), self.motion.velocity_mm_s.as_dvec2() * 1e-3);
        let (least, most) =
            ((-SPEED_M_S_MAX - 0.001 - velocity_m_s) * hz, (SPEED_M_S_MAX - velocity_m_s) * hz);
        let spin_room = |limit_rad_s: f64| (limit_rad_s - self.motion.spin_rad_s) * hz;
        self.acceleration = Acceleration {
            linear_m_s2: acceleration.linear_m_s2.max(least.min(DVec2::ZERO)).min(most.max(DVec2::ZERO)),
            angular_rad_s2: acceleration
                .angular_rad_s2
                .max(spin_room(-SPIN_RAD_S_MAX))
                .min(spin_room(SPIN_RAD_S_MAX)),
        };
    }
}

#[cfg(test)]
mod tests {
    use stigma_protocol::TickRate;

    use super::*;

    #[test]
    fn a_remainder_of_any_size_keeps_its_place_and_once_tamed_stays_as_it_is() {
        let clock = TickClock::new(TickRate::new(240).unwrap());
        let motion = Motion { velocity_mm_s: IVec2::new(7, -1), ..Motion::default() };
        for subs in [i32::MIN, -1 << 30, 0, 1 << 30, i32::MAX] {
            let wild = MotionState::with_remainders(0, motion, [subs, subs, 0, 0]);
            assert_eq!(wild.normalized(&clock).position().offset_m(wild.position(), &clock), DVec2::ZERO);
            for later in (1..240).map(|tick| wild.normalized(&clock).now(&clock.at(tick))) {
                assert_eq!(later.normalized(&clock), later);
            }
        }
    }

    #[test]
    fn a_far_offset_is_rounded_once() {
        let clock = TickClock::new(TickRate::new(240).unwrap());
        for at in 0..10_000_i64 {
            let (mm, subs) = (at.wrapping_mul(0x5851_f42d_4c95_7f2d) >> (at % 40), at * 7919 - 40_000_000);
            let exact =
                (i128::from(mm) + i128::from(mm / 3)) * i128::from(clock.subs_per_mm) + i128::from(subs);
            assert_eq!(far_subs(mm, -(mm / 3), subs, &clock), exact as f64);
        }
    }

    fn moving(x_mm_s: i32) -> MotionState {
        MotionState::new(0, Motion { velocity_mm_s: IVec2::new(x_mm_s, -7), ..Motion::default() })
    }

    #[test]
    fn coasting_keeps_what_the_law_floors_away() {
        let mut clock = TickClock::new(TickRate::new(60).unwrap());
        let start = moving(1001);
        let mut rebased = start;
        for tick in 1..200 {
            clock.tick = tick;
            rebased = rebased.now(&clock);
            assert_eq!(rebased, start.now(&clock));
            let travelled = rebased.position().offset_m(start.position(), &clock);
            assert!(travelled.distance(DVec2::new(1.001, -0.007) * tick as f64 / 60.0) < 1e-12);
        }
    }

    #[test]
    fn a_faint_push_adds_up_the_same_in_any_frame() {
        let mut clock = TickClock::new(TickRate::default());
        let (mut slow, mut fast, marker) = (moving(0), moving(30_000_001), moving(30_000_001));
        for tick in 1..=6400 {
            for state in [&mut slow, &mut fast] {
                state.set_acceleration(
                    Acceleration { linear_m_s2: DVec2::new(1e-4, 0.0), angular_rad_s2: 0.0 },
                    &clock,
                );
            }
            clock.tick = tick;
            (slow, fast) = (slow.now(&clock), fast.now(&clock));
        }
        let gained_m = slow.position().offset_m(ExactPosition::default(), &clock).x;
        assert!((gained_m - 0.5).abs() < 1e-6, "{gained_m}");
        assert_eq!(fast.position().offset_m(marker.now(&clock).position(), &clock).x, gained_m);
    }

    #[test]
    fn speeds_saturate() {
        let mut state = moving(5);
        state.add_velocity(DVec2::new(1e70, -1e70), &TickClock::new(TickRate::default()));
        assert_eq!(state.motion.velocity_mm_s, IVec2::new(i32::MAX, i32::MIN));
    }
}
