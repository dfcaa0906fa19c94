//! Gravity and thrust on lone bodies. A zone's members get theirs in `zone::input`.
//!
//! Besides those whose arcs end, a tick visits only the lone bodies that are marked [`Accelerated`]: those with a
//! drive, those that are pulled and have no arc, and those that coast and may come within a source's range.

use hecs::Entity;
use rayon::prelude::*;
use stigma_protocol::{BodyId, offset_m};

use super::PhysicsWorld;
use crate::base::TickClock;
use crate::physics::body::{BodyProps, Drive, MotionState, StoredMotion};
use crate::physics::broadphase::{Course, Line, ProxyId, ProxyOwner, SweptProxy};
use crate::physics::gravity::{self, Surprise};

const BATCH_BODIES: u32 = 512;

/// The hecs component of a lone body that may accelerate, with what it needs to check that it stays inside
/// its proxy.
#[derive(Clone, Copy, Default)]
pub(crate) struct Accelerated {
    line: Line,
    /// How far its centre may stray from the line. Zero if the proxy is that of a coasting body.
    slack_m: f64,
    /// The mark is dropped at this tick, unless a new proxy has renewed it or the body has a drive.
    until: u64,
}

impl Accelerated {
    pub(super) fn of(proxy: &SweptProxy, reach_m: f64) -> Self {
        Self {
            line: proxy.line,
            slack_m: if proxy.course == Course::Curved { proxy.radius_m() - reach_m } else { 0.0 },
            until: proxy.until,
        }
    }

    pub(super) fn is_curved(&self) -> bool {
        self.slack_m > 0.0
    }

    /// Whether a body stays within this curved proxy through the tick, however it accelerates.
    pub(super) fn holds(&self, state: &MotionState, clock: &TickClock) -> bool {
        clock.tick < self.until && deviation_m(&self.line, state, clock) <= self.slack_m
    }

    fn pending(clock: &TickClock) -> Self {
        Self { until: clock.tick + 1, ..Self::default() }
    }

    #[inline]
    fn is_inside_proxy(&self, state: &MotionState, clock: &TickClock) -> bool {
        // A body that has stopped accelerating needs a coasting proxy, and one that has begun needs a curved
        // one.
        if state.acceleration.is_zero() {
            !self.is_curved()
        } else {
            self.is_curved() && deviation_m(&self.line, state, clock) <= self.slack_m
        }
    }
}

/// The farthest that a body's centre gets from `line` in this tick, give or take a millimetre or two.
#[inline]
pub(super) fn deviation_m(line: &Line, state: &MotionState, clock: &TickClock) -> f64 {
    let line_m_s = line.velocity_mm_s.as_dvec2() * 1e-3;
    let start_m = offset_m(state.motion.position_mm, line.position_mm)
        - line_m_s * ((clock.tick - line.tick) as f64 * clock.dt_s);
    let bend_m = state.acceleration.linear_m_s2 * (clock.dt_s * clock.dt_s / 2.0);
    let end_m = start_m + (state.motion.velocity_mm_s.as_dvec2() * 1e-3 - line_m_s) * clock.dt_s + bend_m;
    start_m.length_squared().max(end_m.length_squared()).sqrt() + bend_m.abs().element_sum() / 4.0
}

/// What the pass found of one body.
enum Finding {
    LeftProxy(Entity),
    Idle(Entity),
}

impl PhysicsWorld {
    /// Begins a step's physics: gives each lone body its arc, or its acceleration for the tick.
    pub(crate) fn apply_forces(&mut self) {
        self.query_cache.clear();
        let surprises = self.place_sources();
        self.renew_arcs(&surprises);
        self.accelerate_marked();
        self.carry_passengers(true);
    }

    /// Has each tick visit a lone, dynamic body.
    pub(super) fn track_acceleration(&mut self, entity: Entity) {
        if self.bodies.copy::<Accelerated>(entity).is_none() {
            self.bodies.attach(entity, Accelerated::pending(&self.clock));
        }
    }

    /// Has each tick visit a lone, dynamic body for as long as it has this proxy.
    pub(super) fn track_within(&mut self, proxy: &SweptProxy) {
        let entity = self.broadphase.entity(proxy.id);
        let (props, accelerated) = self
            .bodies
            .world_mut()
            .query_one_mut::<(&BodyProps, Option<&mut Accelerated>)>(entity)
            .expect("a live proxy has a body");
        let new = Accelerated::of(proxy, props.shape.reach_m);
        match accelerated {
            Some(accelerated) => *accelerated = new,
            None => self.bodies.attach(entity, new),
        }
    }

    /// Places the gravity sources, and marks the coasting bodies that they may begin to pull.
    fn place_sources(&mut self) -> Vec<Surprise> {
        if self.gravity.is_empty() {
            return Vec::new();
        }
        let news = self.gravity.update(&self.bodies.reader(), &self.settings, &self.clock);
        let mut reached = Vec::new();
        for influence in &news.influences {
            self.broadphase.meeting_coasting(influence, &self.clock, &mut |proxy| {
                if proxy.is_dynamic && matches!(proxy.id.kind(), ProxyOwner::Body(_)) {
                    reached.push(*proxy);
                }
            });
        }
        reached.iter().for_each(|proxy| self.track_within(proxy));
        news.surprises
    }

    /// Gives every marked body its acceleration for this tick, and checks that it stays inside its proxy.
    fn accelerate_marked(&mut self) {
        type Query<'a> =
            (Entity, &'a BodyId, &'a mut StoredMotion, &'a BodyProps, Option<&'a Drive>, &'a mut Accelerated);
        let (field, clock) = (self.gravity.field(), &self.clock);
        let visit = |(entity, &id, motion, props, drive, accelerated): Query| {
            let is_idle = drive.is_none_or(Drive::is_idle);
            if is_idle && motion.is_falling() {
                return Some(Finding::Idle(entity));
            }
            let (mut state, was_pushed) = (motion.now(clock), motion.is_pushed());
            gravity::accelerate(&mut state, props, drive, clock, |state| field.pull_m_s2(id, state, clock));
            if was_pushed || !state.acceleration.is_zero() {
                motion.set(state);
            }
            if !accelerated.is_inside_proxy(&state, clock) {
                *accelerated = Accelerated::pending(clock);
                return Some(Finding::LeftProxy(entity));
            }
            (accelerated.until <= clock.tick && !accelerated.is_curved() && is_idle)
                .then_some(Finding::Idle(entity))
        };
        let batches: Vec<_> =
            self.bodies.world_mut().query_mut::<Query>().into_iter_batched(BATCH_BODIES).collect();
        let findings: Vec<Finding> =
            batches.into_par_iter().with_min_len(2).flat_map_iter(|batch| batch.filter_map(visit)).collect();
        for finding in findings {
            match finding {
                Finding::LeftProxy(entity) => {
                    self.broadphase.invalidate(ProxyId::body(entity), self.clock.tick)
                }
                Finding::Idle(entity) => drop(self.bodies.detach::<Accelerated>(entity)),
            }
        }
    }
}
