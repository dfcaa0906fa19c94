//! Begins, renews and ends the arcs of lone bodies on which only gravity acts.
//!
//! Such a body, if a source pulls it and it has no arc that goes on, is given one at the start of a tick. The
//! calendar, the broadphase and the marks only find those bodies, so the outcome follows from saved state alone.

use glam::{DVec2, I64Vec2};
use hecs::Entity;
use rayon::prelude::*;
use rustc_hash::FxHashSet;
use stigma_protocol::BodyId;

use super::PhysicsWorld;
use super::forces::Accelerated;
use super::proxies::stays_inside;
use crate::physics::body::{BodyComponents, BodyQuery, Drive, FallArc, StoredMotion};
use crate::physics::broadphase::{Aabb, Bvh, MISS_M, Probe, ProxyId, ProxyOwner, Search, SweptAabb};
use crate::physics::gravity::{Fall, SeriesScratch, Surprise, pull_factor};

/// Fewer bodies than this are not worth waking another thread for.
const TASK_BODIES_MIN: usize = 64;

/// What becomes of one body.
enum Outcome {
    /// Its arc goes on.
    Kept,
    Falls {
        motion: StoredMotion,
        is_renewal: bool,
        keeps_proxy: bool,
    },
    Stepwise,
    Unpulled,
}

/// A body whose arc a surprise ends.
struct Surprised {
    entity: Entity,
    /// It need not wait for its lot. A waiting source surprises its neighbours, and that must not spread.
    is_admitted: bool,
}

/// Finds whatever may reach into any of these boxes.
struct AnyOf<'a>(&'a Bvh<usize>);

impl Probe for AnyOf<'_> {
    fn origin_mm(&self) -> I64Vec2 {
        I64Vec2::ZERO
    }

    fn to_box_m(&self, lo_m: DVec2, hi_m: DVec2, _: f64) -> f64 {
        let theirs =
            SweptAabb::still(Aabb { lo_mm: (lo_m * 1e3).as_i64vec2(), hi_mm: (hi_m * 1e3).as_i64vec2() });
        if self.0.any(&|ours| !ours.is_apart(&theirs), |_| true) { 0.0 } else { MISS_M }
    }

    fn minds_size(&self) -> bool {
        false
    }
}

impl PhysicsWorld {
    /// Gives an arc to each body that needs one and can have one, and marks those that are pulled and cannot.
    pub(super) fn renew_arcs(&mut self, surprises: &[Surprise]) {
        let due = self.arcs.take_due(self.clock.tick);
        let mut entities: Vec<Entity> =
            due.into_iter().map(|it| self.broadphase.entity(ProxyId::of_index(it))).collect();
        let mut admitted = FxHashSet::default();
        for Surprised { entity, is_admitted } in self.find_surprised(surprises) {
            self.end_arc(entity);
            admitted.extend(is_admitted.then_some(entity));
        }
        if !self.gravity.is_empty() {
            entities.extend(self.waiting_bodies());
            let marked =
                self.bodies.world_mut().query_mut::<(Entity, Option<&Drive>)>().with::<&Accelerated>();
            entities.extend(
                marked.into_iter().filter(|(_, drive)| drive.is_none_or(Drive::is_idle)).map(|it| it.0),
            );
        }
        if entities.is_empty() {
            return;
        }
        entities.sort_unstable();
        entities.dedup();

        let view = self.bodies.world().view::<(BodyQuery, Option<&Accelerated>)>();
        let judge = |scratch: &mut SeriesScratch, &entity: &Entity| {
            let (body, mark) = view.get(entity)?;
            let body = BodyComponents::from(body);
            match body.zone_slot.is_none().then(|| self.judge(entity, &body, &admitted, scratch))? {
                Outcome::Stepwise if mark.is_some() && !body.state.is_falling() => None,
                outcome => Some((*body.id, entity, outcome)),
            }
        };
        let outcomes =
            entities.par_iter().with_min_len(TASK_BODIES_MIN).map_init(SeriesScratch::default, judge);
        let outcomes: Vec<_> = outcomes.collect();
        drop(view);
        outcomes
            .into_iter()
            .flatten()
            .for_each(|(id, entity, outcome)| self.apply_outcome(id, entity, outcome));
    }

    fn judge(
        &self,
        entity: Entity,
        body: &BodyComponents,
        admitted: &FxHashSet<Entity>,
        scratch: &mut SeriesScratch,
    ) -> Outcome {
        let (field, clock, before) = (self.gravity.field(), &self.clock, body.state.arc());
        if body.state.arc_ticks().is_some_and(|ticks| ticks.end > clock.tick) {
            return Outcome::Kept;
        }
        if !body.props.is_dynamic() {
            return Outcome::Unpulled;
        }
        let state = body.state.now(clock);
        if body.drive.is_some_and(|drive| !drive.is_idle())
            || (before.is_none() && !admitted.contains(&entity) && !field.admits(*body.id, &state, clock))
        {
            return Outcome::Stepwise;
        }
        match scratch.fall(field, *body.id, &state, pull_factor(body.props, body.drive), clock) {
            Fall::Unpulled => Outcome::Unpulled,
            Fall::Stepwise => Outcome::Stepwise,
            Fall::Arc { path, ticks_max } => {
                let phase = before.map_or_else(|| FallArc::phase_of(&path), |arc| arc.phase);
                let arc =
                    FallArc::new(&path, clock.tick, ticks_max, field.aligned(phase, body.props.is_source));
                let (end_tick, reach_m) =
                    (clock.tick + u64::from(arc.length_ticks), body.props.shape.reach_m);
                let proxy = self.broadphase.proxy(ProxyId::body(entity));
                Outcome::Falls {
                    keeps_proxy: proxy
                        .is_some_and(|it| stays_inside(it, &state, path, end_tick, reach_m, clock)),
                    motion: StoredMotion::falling(&state, arc),
                    is_renewal: before.is_some(),
                }
            }
        }
    }

    fn apply_outcome(&mut self, id: BodyId, entity: Entity, outcome: Outcome) {
        match outcome {
            Outcome::Kept => self.arcs.add(entity, self.bodies.get_mut(entity), &self.clock),
            Outcome::Falls { motion, is_renewal, keeps_proxy } => {
                self.arcs.add(entity, &motion, &self.clock);
                *self.bodies.get_mut(entity) = motion;
                if is_renewal {
                    self.changes.note_renewed(id)
                } else {
                    self.changes.note_moved(id)
                }
                if !keeps_proxy {
                    self.broadphase.invalidate(ProxyId::body(entity), self.clock.tick);
                }
            }
            Outcome::Stepwise => {
                self.end_arc(entity);
                self.track_acceleration(entity);
            }
            Outcome::Unpulled => self.end_arc(entity),
        }
    }

    /// Takes a body off its arc, if it has one. The next tick finds it again, as it waits for a proxy.
    pub(super) fn end_arc(&mut self, entity: Entity) {
        let (&id, motion) = self
            .bodies
            .world_mut()
            .query_one_mut::<(&BodyId, &mut StoredMotion)>(entity)
            .expect("the caller has found the body");
        if motion.is_falling() {
            motion.change(&self.clock, |_| {});
            self.changes.note_moved(id);
            self.broadphase.invalidate(ProxyId::body(entity), self.clock.tick);
        }
    }

    /// The bodies whose arcs the surprises end. One may be listed twice.
    fn find_surprised(&mut self, surprises: &[Surprise]) -> Vec<Surprised> {
        let clock = &self.clock;
        let bound = |(at, surprise): (usize, &Surprise)| {
            let (span_s, speed_m_s, acceleration_m_s2) = self.arcs.limits(surprise.velocity_mm_s(), clock)?;
            let reach_mm = (surprise.reach_m(span_s, speed_m_s, acceleration_m_s2)? * 1e3 + 8.0) as i64;
            // A box is clamped to the range of an `i64`, so the largest must be centred to cover the universe.
            let centre_mm = if reach_mm == i64::MAX { I64Vec2::ZERO } else { surprise.position().mm };
            Some((SweptAabb::still(Aabb::around(centre_mm, I64Vec2::splat(reach_mm))), at))
        };
        let reaches: Bvh<usize> = surprises.iter().enumerate().filter_map(bound).collect();
        if reaches.len() == 0 {
            return Vec::new();
        }
        self.surprised_tick = Some(clock.tick);

        let mut near: Vec<Entity> = self.waiting_bodies().collect();
        self.broadphase.search_now(clock.dt_s, &Search::new(&AnyOf(&reaches)), &mut |proxy| {
            near.extend(proxy.is_bowed().then(|| self.broadphase.entity(proxy.id)));
        });
        let bodies = self.bodies.reader();
        let surprised = |entity: Entity| {
            let body = bodies.get(entity);
            let ticks = body.state.arc_ticks().filter(|ticks| ticks.end > clock.tick)?;
            let (state, span_s) = (body.state.in_tick(clock), (ticks.end - clock.tick) as f64 * clock.dt_s);
            let point = SweptAabb::still(Aabb::around(state.motion.position_mm, I64Vec2::ZERO));
            let is_ended_by = |wanted: fn(&Surprise) -> bool| {
                let ends = |at: usize| wanted(&surprises[at]) && surprises[at].ends(&state, span_s, clock);
                reaches.any(&|reach| !reach.is_apart(&point), ends)
            };
            let is_admitted = || body.props.is_source && !is_ended_by(|it| !it.is_light());
            is_ended_by(|_| true).then(|| Surprised { entity, is_admitted: is_admitted() })
        };
        near.into_par_iter().with_min_len(TASK_BODIES_MIN).filter_map(surprised).collect()
    }

    /// The lone bodies that have no proxy. One may be listed twice.
    fn waiting_bodies(&self) -> impl Iterator<Item = Entity> + '_ {
        let is_body =
            |&&id: &&ProxyId| matches!(id.kind(), ProxyOwner::Body(_)) && self.broadphase.is_waiting(id);
        self.broadphase.waiting().iter().filter(is_body).map(|&id| self.broadphase.entity(id))
    }
}
