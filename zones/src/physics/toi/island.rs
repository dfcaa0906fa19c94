//! A TOI island: one priority queue of impacts, solved in order of time.

use std::cell::Cell;

use hecs::Entity;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use stigma_protocol::BodyId;

use super::advancement::{Finding, Progress};
use super::bodies::{BudgetLevel, IslandBodies};
use super::context::ToiContext;
use super::fuse::FusedGroups;
use super::ghosts::WaitingPair;
use super::legs::{Leg, Legs};
use super::outcome::{Deflection, MassGain, PairOutcome, TimedEvent, ToiOutcome};
use super::queue::{Due, Prediction, Queue};
use super::{Impact, PairState};
use crate::base::Event;
use crate::physics::body::{BodyPair, BodyView, Twist};
use crate::physics::broadphase::{SweptAabb, SweptProbe, TickIndex};
use crate::physics::narrowphase::PairView;

pub(super) struct ToiIsland<'a> {
    pub context: &'a ToiContext<'a>,
    index: &'a TickIndex<'a>,
    pub seeds: Vec<Impact>,
    pub bodies: IslandBodies<'a>,
    pub legs: Legs,
    pub fused: FusedGroups,
    queue: Queue,
    /// The pair states that this island has changed.
    pair_states: FxHashMap<BodyPair, PairOutcome>,
    /// Each body that has met another as immovable or has reacted with it, and that one.
    pub anchorings: Vec<[usize; 2]>,
    pub waiting_pairs: Vec<WaitingPair>,
    pub outcome: ToiOutcome,
}

impl<'a> ToiIsland<'a> {
    pub(super) fn solve(context: &'a ToiContext<'a>, index: &'a TickIndex<'a>, seeds: Vec<Impact>) -> Self {
        let mut island = Self {
            context,
            index,
            queue: Queue::default(),
            seeds,
            bodies: IslandBodies::default(),
            legs: Legs::default(),
            fused: FusedGroups::default(),
            pair_states: FxHashMap::default(),
            anchorings: Vec::new(),
            waiting_pairs: Vec::new(),
            outcome: ToiOutcome::default(),
        };
        island.seeds.iter().for_each(|&impact| island.queue.push(impact.ids, Due::Impact(impact)));
        while let Some(due) = island.queue.pop() {
            match due {
                Due::Impact(impact) => island.apply(&impact),
                Due::Paused(prediction) => island.resume(prediction),
            }
        }
        island.conserve();
        island
    }

    /// Adds what the island did to the outcome of the whole tick.
    pub(super) fn report(mut self, outcome: &mut ToiOutcome) {
        let deflected = self.bodies.iter().filter(|body| body.version > 0);
        outcome.deflections.extend(
            deflected.map(|body| Deflection { entity: body.view.entity, trajectory: body.view.trajectory }),
        );
        outcome.pairs.extend(self.pair_states.into_values());
        outcome.ghost_hits.append(&mut self.outcome.ghost_hits);
        if self.context.is_trial {
            // Other nodes know the first leg from their ghosts, but not where it ends, so it is reported too.
            let first = self
                .bodies
                .iter()
                .filter(|body| body.version > 0)
                .map(|it| self.context.view(it.view.entity));
            outcome.legs.extend(
                first.map(|it| (it.trajectory.swept(&it.props.shape, self.context.clock), it.entity)),
            );
            outcome.legs.append(&mut self.outcome.legs);
        }
        outcome.recoils.append(&mut self.outcome.recoils);
        let recoiled = self.bodies.iter().filter(|body| body.version == 0 && body.recoil != Twist::default());
        outcome.recoils.extend(recoiled.map(|body| body.recoil_from(body.view.id, body.recoil)));
        outcome.events.append(&mut self.outcome.events);
        outcome.removals.append(&mut self.outcome.removals);
        let fed = self.bodies.iter().filter(|body| body.gained_kg > 0.0 && !body.is_gone);
        outcome.gains.extend(fed.map(|body| MassGain {
            body: body.view.id,
            gained_kg: body.gained_kg,
            shift_m: body.shift_m,
        }));
        outcome.impacts += self.outcome.impacts;
        outcome.impacts_held += self.outcome.impacts_held;
        outcome.tests += self.outcome.tests;
        outcome.faults += self.outcome.faults;
    }

    pub(super) fn pair_state(&self, pair: &PairView) -> PairState {
        self.pair_states.get(&pair.ids()).map_or_else(|| self.context.pair_state(pair), |it| it.state)
    }

    /// A body on its present trajectory.
    #[inline]
    pub(super) fn view(&self, entity: Entity) -> BodyView<'a> {
        self.bodies.find(entity).map_or_else(|| self.context.view(entity), |body| self.bodies[body].view)
    }

    pub(super) fn set_pair_state(&mut self, impact: &Impact, pair_state: PairState) {
        if self
            .pair_states
            .insert(impact.ids, PairOutcome { ids: impact.ids, entities: impact.entities, state: pair_state })
            .is_none()
        {
            for side in 0..2 {
                let body = self.bodies.enter(impact.entities[side], self.context);
                self.bodies[body].met.push(impact.entities[1 - side]);
            }
        }
    }

    /// Gives a giant the recoil of an impact by `from`, with `mass_kg` behind it. The giant keeps its path until the
    /// tick ends, so none of its impacts need be predicted anew.
    pub(super) fn recoil(&mut self, giant: usize, gain: Twist, from: BodyId, mass_kg: f64) {
        let giant = &mut self.bodies[giant];
        if giant.view.props.is_ghost() || giant.view.props.barely_feels(mass_kg) {
            // No later impact is told, so islands that share this giant stay apart.
            self.outcome.recoils.push(giant.recoil_from(from, gain));
        } else {
            giant.add_real(gain);
        }
    }

    pub(super) fn emit(&mut self, impact: &Impact, event: Event) {
        self.outcome.events.push(TimedEvent { time_s: impact.toi.time_s, ids: impact.ids, event });
    }

    /// Queues the next impacts of the bodies that were just deflected.
    fn predict_from(&mut self, moved: &[usize], time_s: f64) {
        let clock = self.context.clock;
        let mut boxes = SmallVec::<[SweptAabb; 2]>::new();
        for &body in moved {
            let entry = &mut self.bodies[body];
            entry.version += 1;
            entry.is_pending = true;
            let (swept, version) =
                (entry.view.trajectory.swept(&entry.view.props.shape, clock), entry.version);
            self.legs.push(swept, Leg { body, version }, |leg| self.bodies[leg.body].version == leg.version);
            boxes.push(swept);
            self.outcome.legs.extend(self.context.is_trial.then(|| (swept, self.bodies[body].view.entity)));
        }
        for (&body, swept) in moved.iter().zip(&boxes) {
            self.near(body, swept, time_s)
                .into_iter()
                .for_each(|entity| self.predict_pair(body, entity, time_s));
            self.bodies[body].is_pending = false;
        }
    }

    /// The bodies whose boxes meet `swept`, the box of `body`, from `time_s` on.
    fn near(&mut self, body: usize, swept: &SweptAabb, time_s: f64) -> SmallVec<[Entity; 32]> {
        let probe = SweptProbe::new(*swept, time_s / self.context.clock.dt_s - 1e-9, 1.0);
        let tests = Cell::new(0);
        let test = |bounds: &SweptAabb| {
            tests.set(tests.get() + 1);
            probe.meets(bounds)
        };
        let mut near = SmallVec::new();
        self.context.search(self.index, &test, &mut |entity| {
            near.extend((self.bodies.version(entity) == 0).then_some(entity))
        });
        let may_meet = |leg: Leg| {
            let other = &self.bodies[leg.body];
            other.version == leg.version && !other.is_pending && !self.fused.are_together(body, leg.body)
        };
        self.legs.search(&test, &may_meet, &mut |leg| near.push(self.bodies[leg.body].view.entity));
        self.outcome.tests += tests.get();
        near
    }

    /// Queues the next impact between `body` and `entity`, if there is one in this tick.
    fn predict_pair(&mut self, body: usize, entity: Entity, time_s: f64) {
        let other_body = self.bodies.find(entity);
        if [Some(body), other_body].into_iter().flatten().any(|body| self.bodies[body].is_gone) {
            return;
        }
        let is_exact = [Some(body), other_body]
            .into_iter()
            .flatten()
            .all(|body| self.bodies.level(body) == BudgetLevel::Exact);
        let versions = [self.bodies[body].version, other_body.map_or(0, |other| self.bodies[other].version)];
        self.advance(
            Prediction { body, other: entity, versions, is_exact, progress: Progress::starting(time_s) },
            time_s,
        );
    }

    fn resume(&mut self, prediction: Prediction) {
        let Prediction { body, other, versions, progress, .. } = prediction;
        if self.bodies[body].version == versions[0] && self.bodies.version(other) == versions[1] {
            self.advance(prediction, progress.clear_s);
        }
    }

    /// Takes a search some way past `time_s`, and queues what it finds.
    fn advance(&mut self, mut prediction: Prediction, time_s: f64) {
        let (ours, progress, mut undeflected) =
            (&self.bodies[prediction.body], &mut prediction.progress, None);
        let other = match self.bodies.find(prediction.other) {
            Some(other) => &self.bodies[other].view,
            None => &*undeflected.insert(self.context.view(prediction.other)),
        };
        // The longer a body has gone undeflected, the longer it is likely to.
        let horizon_s = time_s + (time_s - progress.from_s).max(ours.last_leg_s) / 2.0;
        let (pair, steps) = (PairView::new(&ours.view, other, self.context.clock), progress.steps);
        let found =
            self.context.predict(&pair, progress, horizon_s, prediction.is_exact, || self.pair_state(&pair));
        self.outcome.tests += 1 + u64::from(progress.steps - steps);
        match found {
            Finding::Miss => {}
            Finding::ClearUntil(_) => self.queue.push(pair.ids(), Due::Paused(prediction)),
            Finding::Hit(toi) => {
                let [ours, theirs] = prediction.versions;
                let versions =
                    if pair.b.entity == prediction.other { [ours, theirs] } else { [theirs, ours] };
                self.queue.push(pair.ids(), Due::Impact(Impact { versions, ..Impact::of(&pair, toi) }));
            }
        }
    }

    /// Solves an impact unless it is void, and predicts what follows.
    fn apply(&mut self, impact: &Impact) {
        if impact.entities.map(|entity| self.bodies.version(entity)) == impact.versions {
            let bodies = impact.entities.map(|entity| self.bodies.enter(entity, self.context));
            for body in bodies {
                self.bodies[body].last_leg_s = impact.toi.time_s - self.bodies[body].view.trajectory.since_s;
            }
            let moved = self.solve_impact(impact, bodies);
            if moved.is_empty() {
                self.predict_pair(bodies[0], impact.entities[1], impact.toi.time_s);
            }
            self.predict_from(&moved, impact.toi.time_s);
        }
    }
}
