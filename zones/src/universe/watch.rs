//! Lone bodies that something may push. They are the only ones that a tick has to visit.

use glam::DVec2;
use hecs::Entity;
use rayon::prelude::*;
use stigma_protocol::offset_m;

use super::Universe;
use crate::actor::Bodies;
use crate::broadphase::{Line, Tube, Unit, UnitKind};
use crate::drive::Drive;
use crate::gravity;
use crate::matter::Matter;
use crate::state::{Clock, State};

const BATCH_BODIES: u32 = 1024;
/// Each stage is one long chain of arithmetic. Taken over a run of bodies, the chains overlap.
const RUN_BODIES: usize = 64;

/// The component of such a body: what it needs to check that it keeps to its tube.
#[derive(Clone, Copy, Default)]
pub(super) struct Watch {
    line: Line,
    /// How far its centre may stray from the line. Zero if the tube is that of a coasting body.
    slack_m: f64,
    /// A watch that no new tube has renewed by this tick is no longer needed.
    until: u64,
}

impl Watch {
    fn of(tube: &Tube, reach_m: f64) -> Self {
        Self {
            line: tube.line,
            slack_m: if tube.is_curved { tube.radius_m() - reach_m } else { 0.0 },
            until: tube.until,
        }
    }

    pub(super) fn is_curved(&self) -> bool {
        self.slack_m > 0.0
    }

    fn pending(clock: &Clock) -> Self {
        Self { until: clock.tick + 1, ..Self::default() }
    }

    #[inline]
    fn is_kept_by(&self, state: &State, clock: &Clock) -> bool {
        // A body that has stopped being pushed would get a coasting tube next, of which a curved watch knows nothing.
        if state.push.is_zero() {
            !self.is_curved()
        } else {
            self.is_curved() && stray_m(&self.line, state, clock) <= self.slack_m
        }
    }
}

/// The farthest that a body's centre gets from `line` in this tick, give or take a millimetre or two.
#[inline]
pub(super) fn stray_m(line: &Line, state: &State, clock: &Clock) -> f64 {
    let line_m_s = line.velocity_mm_s.as_dvec2() * 1e-3;
    let start_m = offset_m(state.motion.position_mm, line.position_mm)
        - line_m_s * ((clock.tick - line.tick) as f64 * clock.dt_s);
    let bend_m = state.push.linear_m_s2 * (clock.dt_s * clock.dt_s / 2.0);
    let end_m = start_m + (state.motion.velocity_mm_s.as_dvec2() * 1e-3 - line_m_s) * clock.dt_s + bend_m;
    start_m.length_squared().max(end_m.length_squared()).sqrt() + bend_m.abs().element_sum() / 4.0
}

/// What the pass found of one body.
enum Finding {
    Strayed(Entity),
    Idle(Entity),
}

impl Universe {
    /// Watches a lone, dynamic body.
    pub(super) fn watch(&mut self, entity: Entity) {
        if self.copy::<Watch>(entity).is_none() {
            self.attach(entity, Watch::pending(&self.clock));
        }
    }

    /// Watches a lone, dynamic body for as long as it has this tube.
    pub(super) fn watch_in(&mut self, tube: &Tube) {
        let entity = self.index.entity(tube.unit);
        let (matter, watch) = self
            .world
            .query_one_mut::<(&Matter, Option<&mut Watch>)>(entity)
            .expect("a live tube has a body");
        let new = Watch::of(tube, matter.hull.reach_m);
        match watch {
            Some(watch) => *watch = new,
            None => self.attach(entity, new),
        }
    }

    /// Places the gravity sources, and watches the bodies that they may have begun to pull.
    pub(super) fn place_sources(&mut self) {
        if self.gravity.is_empty() {
            return;
        }
        let (bodies, clock) = (Bodies::of(&self.world), &self.clock);
        let mut reached = Vec::new();
        for basin in self.gravity.update(&bodies, &self.settings, clock) {
            self.index.meeting(&basin, clock, &mut |tube| {
                if tube.is_dynamic && !tube.is_curved && matches!(tube.unit.kind(), UnitKind::Body(_)) {
                    reached.push(*tube);
                }
            });
        }
        let is_pulled = |&entity: &Entity| {
            let parts = bodies.get(entity);
            parts.matter.is_dynamic() && self.gravity.pull_m_s2(&parts.state.now(clock), clock) != DVec2::ZERO
        };
        let pulled: Vec<Entity> = self.waiting_bodies().filter(is_pulled).collect();
        drop(bodies);
        reached.iter().for_each(|tube| self.watch_in(tube));
        pulled.into_iter().for_each(|entity| self.watch(entity));
    }

    /// The lone bodies that have no tube. One may be listed twice.
    pub(super) fn waiting_bodies(&self) -> impl Iterator<Item = Entity> + '_ {
        let is_body =
            |&&unit: &&Unit| matches!(unit.kind(), UnitKind::Body(_)) && self.index.is_waiting(unit);
        self.index.waiting().iter().filter(is_body).map(|&unit| self.index.entity(unit))
    }

    /// Gives every watched body its push for this tick.
    pub(super) fn push_watched(&mut self) {
        type Query<'a> = (Entity, &'a mut State, &'a Matter, Option<&'a Drive>, &'a mut Watch);
        let (gravity, clock) = (&self.gravity, &self.clock);
        let check = |(entity, state, _, drive, watch): &mut Query| {
            if !watch.is_kept_by(state, clock) {
                **watch = Watch::pending(clock);
                return Some(Finding::Strayed(*entity));
            }
            (watch.until <= clock.tick && !watch.is_curved() && drive.is_none())
                .then_some(Finding::Idle(*entity))
        };
        let batches: Vec<_> = self.world.query_mut::<Query>().into_iter_batched(BATCH_BODIES).collect();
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
                for (&pull_m_s2, (_, state, matter, drive, _)) in pulls_m_s2.iter().zip(&mut run) {
                    gravity::push(state, matter, *drive, pull_m_s2, clock);
                }
                findings.extend(run.iter_mut().filter_map(check));
            }
        };
        let findings: Vec<Finding> = batches.into_par_iter().with_min_len(2).flat_map_iter(visit).collect();
        for finding in findings {
            match finding {
                Finding::Strayed(entity) => self.index.invalidate(Unit::body(entity), self.clock.tick),
                Finding::Idle(entity) => drop(self.detach::<Watch>(entity)),
            }
        }
    }
}
