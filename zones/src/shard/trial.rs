//! A step that can be rolled back, for optimistic synchronisation. Nodes that have time to talk within a tick
//! try the step, move whatever turns out to meet across a border, and try again. The result is that of one
//! node.
//!
//! The order of calls is [`begin_step`](ShardMut::begin_step) once, then [`try_step`](ShardMut::try_step) and
//! [`roll_back`](ShardMut::roll_back) until no node has a [`BorderConflict`], and then
//! [`commit_step`](ShardMut::commit_step).

use glam::I64Vec2;
use hecs::Entity;
use serde::{Deserialize, Serialize};
use stigma_protocol::BodyId;

use super::colocation::Colocation;
use super::exporter::GhostExporter;
use super::migration::Migration;
use super::{Shard, ShardMut};
use crate::base::NodeId;
use crate::physics::body::BodyProps;
use crate::physics::broadphase::{Aabb, Bvh, SweptAabb};
use crate::physics::toi::ToiOutcome;
use crate::physics::world::Rollback;
use crate::universe::{Phase, Universe};

/// A step whose trajectories and impacts are known, and which has moved nothing yet.
pub struct TrialStep {
    outcome: ToiOutcome,
    rollback: Rollback,
}

/// Where a body goes in a tick, if its ghosts cannot tell.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct SweptPath {
    body: BodyId,
    corners_mm: [I64Vec2; 4],
}

/// Two bodies with two owners, which must be on one node for this tick.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct BorderConflict {
    /// This node's body.
    pub ours: BodyId,
    /// The other node.
    pub node: NodeId,
    /// The other node's body.
    pub theirs: BodyId,
}

impl ShardMut<'_> {
    /// Applies the tick's commands and helms, which are never rolled back.
    pub fn begin_step(&mut self) {
        self.universe.apply_inputs();
    }

    /// Plans the step and solves its impacts. `ended` is called after each phase.
    pub fn try_step(&mut self, ended: &mut dyn FnMut(Phase)) -> TrialStep {
        let universe = &mut *self.universe;
        // Ground that another node has just changed may have ended contacts here since the step began.
        universe.physics.split_zones();
        let rollback = universe.physics.prepare_rollback();
        universe.plan_trajectories(ended);
        let outcome = universe.physics.solve_impacts(&universe.registry.reactions, true);
        ended(Phase::Impacts);
        TrialStep { outcome, rollback }
    }

    /// Finishes the step.
    pub fn commit_step(&mut self, trial: TrialStep) {
        self.universe.finish_step(trial.outcome);
    }

    /// Takes the step back. Returns the migrations that bring each of the `leaving` bodies to its node, with all
    /// that it met.
    pub fn roll_back(&mut self, trial: TrialStep, mut leaving: Vec<(NodeId, BodyId)>) -> Vec<Migration> {
        self.universe.physics.roll_back(trial.rollback);
        let mut colocation = Colocation::of(self.universe);
        for pair in trial.outcome.pairs.iter().filter(|pair| self.shard().are_peers(pair.entities)) {
            colocation.link(pair.ids);
        }
        leaving.sort_unstable();
        let mut migrations: Vec<Migration> = Vec::new();
        for same_node in leaving.chunk_by(|one, other| one.0 == other.0) {
            let is_free = |id: &BodyId| migrations.iter().all(|it| it.bodies.binary_search(id).is_err());
            let bodies = same_node.iter().map(|&(_, id)| id).filter(is_free);
            let migration = colocation.migration_of(self.universe, bodies, same_node[0].0);
            migrations.extend((!migration.bodies.is_empty()).then_some(migration));
        }
        migrations
    }
}

impl GhostExporter {
    /// The boxes of our bodies that are hit or in a zone, whose ghosts cannot follow them.
    fn constrained<'a>(
        universe: &'a Universe,
        trial: &'a TrialStep,
    ) -> impl Iterator<Item = (SweptAabb, Entity)> {
        let members = universe
            .physics
            .zones()
            .iter()
            .flat_map(|(_, zone)| &zone.members)
            .map(|it| (it.swept, it.entity));
        let (store, clock) = (universe.store(), universe.physics.clock());
        let giants = universe.physics.coupled_giants().iter();
        let giants =
            giants.map(|(&entity, it)| (it.swept(&store.get::<BodyProps>(entity).shape, clock), entity));
        members.chain(giants).chain(trial.outcome.legs.iter().copied())
    }

    /// The paths of our bodies that another node's could cross unnoticed.
    pub fn swept_paths(&self, universe: &Universe, trial: &TrialStep) -> Vec<SweptPath> {
        let (own, bodies) = (self.borders.map.region(self.borders.node).swept(), universe.store().reader());
        let path = |(SweptAabb { start, end }, entity): (SweptAabb, Entity)| SweptPath {
            body: *bodies.get(entity).id,
            corners_mm: [start.lo_mm, start.hi_mm, end.lo_mm, end.hi_mm],
        };
        // Others' bodies may stand on ground anywhere.
        let is_told = |(swept, entity): &(SweptAabb, Entity)| {
            !own.holds(swept) || bodies.get(*entity).props.is_ground()
        };
        Self::constrained(universe, trial).filter(is_told).map(path).collect()
    }

    /// Our bodies that reach a ghost, or cross one of the other nodes' `paths`.
    pub fn conflicts(
        &self,
        universe: &Universe,
        trial: &TrialStep,
        swept_paths: &[(NodeId, Vec<SweptPath>)],
    ) -> Vec<BorderConflict> {
        let mut conflicts: Vec<_> = trial
            .outcome
            .ghost_hits
            .iter()
            .filter_map(|it| {
                Some(BorderConflict {
                    ours: it.body,
                    node: Shard::of(universe).node_of(it.ghost)?,
                    theirs: it.ghost,
                })
            })
            .collect();
        if swept_paths.iter().all(|(_, swept_paths)| swept_paths.is_empty()) {
            return conflicts;
        }
        let (bodies, clock) = (universe.store().reader(), universe.physics.clock());
        let (context, legs) = (
            universe.physics.toi_context(&bodies, &universe.registry.reactions, true),
            trial.outcome.legs.iter().copied().collect::<Bvh<Entity>>(),
        );
        let mut constrained: Vec<_> = Self::constrained(universe, trial).map(|(_, entity)| entity).collect();
        constrained.sort_unstable();
        let swept_of = |entity| {
            let view = context.view(entity);
            view.trajectory.swept(&view.props.shape, clock)
        };
        // Beside another node's pile, the broadphase would find little but ghosts.
        let own = universe.store().entries().map(|(_, entry)| entry).filter(|entry| !entry.is_ghost);
        let own: Option<Bvh<Entity>> = (universe.store().ghost_count() > universe.store().count() / 2)
            .then(|| own.map(|entry| (swept_of(entry.entity), entry.entity)).collect());
        let searches = swept_paths.iter().map(|(_, all)| all.len()).sum();
        let index = context.broadphase.tick_index(if own.is_some() { 0 } else { searches }, clock.dt_s);
        for (node, SweptPath { body, corners_mm: [a, b, c, d] }) in
            swept_paths.iter().flat_map(|(node, all)| all.iter().map(move |it| (*node, *it)))
        {
            let swept = SweptAabb { start: Aabb { lo_mm: a, hi_mm: b }, end: Aabb { lo_mm: c, hi_mm: d } };
            let (test, mut near) = (|it: &SweptAabb| it.overlap(&swept).is_some(), Vec::new());
            let mut found = |entity| near.extend(test(&swept_of(entity)).then_some(entity));
            match &own {
                Some(own) => own.search(&test, &mut found),
                None => context.search(&index, &test, &mut found),
            }
            legs.search(&test, &mut |entity| near.push(entity));
            let ghost = universe.store().any_entity(body).ok().map(|entity| bodies.ballistic(entity, clock));
            for ours in near
                .into_iter()
                .map(|entity| bodies.ballistic(entity, clock))
                .filter(|it| !it.props.is_ghost())
            {
                // The other node has ground of ours as a ghost, which is right unless it has been disturbed.
                let is_settled = ghost.is_some_and(|ghost| {
                    let is_calm = constrained.binary_search(&ours.entity).is_err();
                    ours.ignores(&ghost)
                        || (is_calm && ours.props.is_ground_for(ghost.props, universe.settings()))
                });
                conflicts.extend((!is_settled).then_some(BorderConflict {
                    ours: ours.id,
                    node,
                    theirs: body,
                }));
            }
        }
        conflicts.sort_unstable();
        conflicts.dedup();
        conflicts
    }
}
