//! A body's motion as the world keeps it: where it was at some past tick, and the curve that it has followed
//! since.

use std::sync::Arc;

use glam::DVec2;
use stigma_protocol::Motion;

use super::arc::FallArc;
use super::motion::{Acceleration, MotionState};
use super::polynomial::Polynomial;
use crate::base::{TickClock, digest};

/// The hecs component of every body's motion. A body that coasts or falls freely is not written to, and its
/// present state is computed when someone asks.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct StoredMotion {
    tick: u64,
    motion: Motion,
    remainders: [i32; 4],
    /// A coasting body has none, and pays for one pointer. Snapshots share it.
    curve: Option<Arc<Curve>>,
}

#[derive(Clone, Debug, PartialEq)]
enum Curve {
    /// It holds for one tick, and the body is written to again by then.
    Pushed(Acceleration),
    Falling(FallArc),
}

impl From<MotionState> for StoredMotion {
    fn from(state: MotionState) -> Self {
        let is_pushed = !state.acceleration.is_zero();
        let curve = is_pushed.then(|| Arc::new(Curve::Pushed(state.acceleration)));
        Self { tick: state.tick, motion: state.motion, remainders: state.remainders(), curve }
    }
}

impl StoredMotion {
    /// The motion of a body that begins `arc` in the state `start`.
    pub(crate) fn falling(start: &MotionState, arc: FallArc) -> Self {
        let curve = Some(Arc::new(Curve::Falling(arc)));
        Self { tick: start.tick, motion: start.motion, remainders: start.remainders(), curve }
    }

    /// The state in which it was stored.
    #[inline]
    pub(crate) fn start(&self) -> MotionState {
        let mut state = MotionState::with_remainders(self.tick, self.motion, self.remainders);
        if let Some(Curve::Pushed(acceleration)) = self.curve.as_deref() {
            state.acceleration = *acceleration;
        }
        state
    }

    /// The state at the clock's tick. It has no acceleration unless one was set in this tick.
    #[inline]
    pub(crate) fn now(&self, clock: &TickClock) -> MotionState {
        match self.arc() {
            Some(arc) => self.along(arc, clock),
            None => self.start().now(clock),
        }
    }

    fn along(&self, arc: &FallArc, clock: &TickClock) -> MotionState {
        let start = self.start();
        start.followed(&arc.path(start.residual_m_s()), clock)
    }

    /// The state at the clock's tick, with the acceleration that holds through that tick.
    #[inline]
    pub(crate) fn in_tick(&self, clock: &TickClock) -> MotionState {
        let mut state = self.now(clock);
        if self.is_falling() {
            state.acceleration.linear_m_s2 = self.last_acceleration_m_s2(clock);
        }
        state
    }

    /// What bends its path in the clock's tick, or else did in the one before.
    #[inline]
    pub(crate) fn last_acceleration_m_s2(&self, clock: &TickClock) -> DVec2 {
        match self.curve.as_deref() {
            None => DVec2::ZERO,
            Some(Curve::Pushed(acceleration)) => acceleration.linear_m_s2,
            Some(Curve::Falling(arc)) => {
                let (path, time_s) = (arc.path(DVec2::ZERO), (clock.tick - self.tick) as f64 * clock.dt_s);
                (path.gain_m_s(time_s + clock.dt_s) - path.gain_m_s(time_s)) / clock.dt_s
            }
        }
    }

    /// Replaces the motion, and so ends any arc.
    #[inline]
    pub(crate) fn set(&mut self, state: MotionState) {
        if state.acceleration.is_zero() { *self = state.into() } else { self.set_between_pushes(state) }
    }

    /// The same for a body that is pushed in most ticks. It keeps its curve's allocation even for no acceleration.
    #[inline]
    pub(crate) fn set_between_pushes(&mut self, state: MotionState) {
        match self.curve.as_mut().and_then(Arc::get_mut) {
            Some(Curve::Pushed(acceleration)) => {
                *acceleration = state.acceleration;
                (self.tick, self.motion, self.remainders) = (state.tick, state.motion, state.remainders());
            }
            _ => *self = state.into(),
        }
    }

    /// Changes the present state, and so ends any arc.
    pub(crate) fn change(&mut self, clock: &TickClock, change: impl FnOnce(&mut MotionState)) {
        let mut state = self.now(clock);
        change(&mut state);
        self.set(state);
    }

    /// Changes the spin from the clock's tick on. An arc goes on, since a turn does not bend it.
    pub(crate) fn set_spin(&mut self, spin_rad_s: f64, clock: &TickClock) {
        let mut state = self.now(clock);
        state.set_spin(spin_rad_s);
        if self.is_falling() {
            let Motion { angle, spin_rad_s, .. } = state.motion.coasted(clock.tick, self.tick, clock.rate);
            self.motion = Motion { angle, spin_rad_s, ..self.motion };
        } else {
            self.set_between_pushes(state);
        }
    }

    /// Whether thrust or gravity has moved it by a step of its own in the last tick, or does in this one.
    #[inline]
    pub(crate) fn is_pushed(&self) -> bool {
        matches!(self.curve.as_deref(), Some(Curve::Pushed(acceleration)) if !acceleration.is_zero())
    }

    #[inline]
    pub(crate) fn is_falling(&self) -> bool {
        self.arc().is_some()
    }

    #[inline]
    pub(crate) fn arc(&self) -> Option<&FallArc> {
        if let Some(Curve::Falling(arc)) = self.curve.as_deref() { Some(arc) } else { None }
    }

    /// The ticks that its arc spans, if it has one.
    #[inline]
    pub(crate) fn arc_ticks(&self) -> Option<std::ops::Range<u64>> {
        Some(self.tick..self.tick + u64::from(self.arc()?.length_ticks))
    }

    /// Its arc from the clock's tick on, relative to the line of `now`, which is its state then.
    #[inline]
    pub(crate) fn path_ahead(&self, now: &MotionState, clock: &TickClock) -> Option<Polynomial> {
        let mut path = self.arc()?.path(DVec2::ZERO).shifted((clock.tick - self.tick) as f64 * clock.dt_s);
        (path.0[0], path.0[1]) = (DVec2::ZERO, now.residual_m_s());
        Some(path)
    }

    /// Whether the two go the same way from the clock's tick on.
    pub(crate) fn is_same_path(&self, other: &Self, clock: &TickClock) -> bool {
        self.now(clock) == other.now(clock)
            && self.arc_ticks() == other.arc_ticks()
            && self.arc() == other.arc()
    }

    /// A digest of its arc, if it has one.
    pub(crate) fn arc_digest(&self) -> Option<u64> {
        Some(digest::of_words(self.arc()?.words().chain([self.tick])))
    }
}
