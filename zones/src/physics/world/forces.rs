//! Gravity and thrust on lone bodies. A zone's members get theirs in `zone::input`.
//!
//! A tick visits only the lone bodies that are marked [`Accelerated`]: those with a drive, and those whose
//! proxies come within a source's range.

use glam::DVec2;
use hecs::Entity;
use rayon::prelude::*;
use stigma_protocol::offset_m;

use super::PhysicsWorld;
use crate::base::TickClock;
use crate::physics::body::{BodyProps, Drive, MotionState};
use crate::physics::broadphase::{Line, ProxyId, ProxyOwner, SweptProxy};
use crate::physics::gravity;
use crate::physics::query::QueryCache;

const BATCH_BODIES: u32 = 1024;
/// Each stage of the pass is one long chain of dependent arithmetic. Done for a run of bodies at a time, the
/// chains overlap in the CPU.
const RUN_BODIES: usize = 64;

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
    fn of(proxy: &SweptProxy, reach_m: f64) -> Self {
        Self {
            line: proxy.line,
            slack_m: if proxy.is_curved { proxy.radius_m() - reach_m } else { 0.0 },
            until: proxy.until,
        }
    }

    pub(super) fn is_curved(&self) -> bool {
        self.slack_m > 0.0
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
    /// Begins a step's physics: gives each lone body its acceleration for the tick.
    pub(crate) fn apply_forces(&mut self) {
        self.query_cache = QueryCache::default();
        self.place_sources();
        self.accelerate_marked();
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

    /// Places the gravity sources, and marks the bodies that they may have begun to pull.
    fn place_sources(&mut self) {
        if self.gravity.is_empty() {
            return;
        }
        let (bodies, clock) = (self.bodies.reader(), &self.clock);
        let mut reached = Vec::new();
        for influence in self.gravity.update(&bodies, &self.settings, clock) {
            self.broadphase.meeting(&influence, clock, &mut |proxy| {
                if proxy.is_dynamic && !proxy.is_curved && matches!(proxy.id.kind(), ProxyOwner::Body(_)) {
                    reached.push(*proxy);
                }
            });
        }
        let is_pulled = |&entity: &Entity| {
            let components = bodies.get(entity);
            components.props.is_dynamic()
                && self.gravity.pull_m_s2(&components.state.now(clock), clock) != DVec2::ZERO
        };
        let pulled: Vec<Entity> = self.waiting_bodies().filter(is_pulled).collect();
        drop(bodies);
        reached.iter().for_each(|proxy| self.track_within(proxy));
        pulled.into_iter().for_each(|entity| self.track_acceleration(entity));
    }

    /// The lone bodies that have no proxy. One may be listed twice.
    fn waiting_bodies(&self) -> impl Iterator<Item = Entity> + '_ {
        let is_body =
            |&&id: &&ProxyId| matches!(id.kind(), ProxyOwner::Body(_)) && self.broadphase.is_waiting(id);
        self.broadphase.waiting().iter().filter(is_body).map(|&id| self.broadphase.entity(id))
    }

    /// Gives every marked body its acceleration for this tick, and checks that it stays inside its proxy.
    fn accelerate_marked(&mut self) {
        type Query<'a> = (Entity, &'a mut MotionState, &'a BodyProps, Option<&'a Drive>, &'a mut Accelerated);
        let (gravity, clock) = (&self.gravity, &self.clock);
        let check = |(entity, state, _, drive, accelerated): &mut Query| {
            if !accelerated.is_inside_proxy(state, clock) {
                **accelerated = Accelerated::pending(clock);
                return Some(Finding::LeftProxy(*entity));
            }
            (accelerated.until <= clock.tick && !accelerated.is_curved() && drive.is_none())
                .then_some(Finding::Idle(*entity))
        };
        let batches: Vec<_> =
            self.bodies.world_mut().query_mut::<Query>().into_iter_batched(BATCH_BODIES).collect();
        let visit = |mut batch: hecs::Batch<'_, Query>| {
            let (mut findings, mut run) = (Vec::new(), Vec::with_capacity(RUN_BODIES));
            loop {
                run.clear();
                run.extend(batch.by_ref().take(RUN_BODIES));
                if run.is_empty() {
                    return findings;
                }
                run.iter_mut().for_each(|(_, state, ..)| state.catch_up(clock));
                let mut pulls_m_s2 = [DVec2::ZERO; RUN_BODIES];
                for (pull_m_s2, (_, state, ..)) in pulls_m_s2.iter_mut().zip(&run) {
                    *pull_m_s2 = gravity.pull_m_s2(state, clock);
                }
                for (&pull_m_s2, (_, state, props, drive, _)) in pulls_m_s2.iter().zip(&mut run) {
                    gravity::accelerate(state, props, *drive, pull_m_s2, clock);
                }
                findings.extend(run.iter_mut().filter_map(check));
            }
        };
        let findings: Vec<Finding> = batches.into_par_iter().with_min_len(2).flat_map_iter(visit).collect();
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
