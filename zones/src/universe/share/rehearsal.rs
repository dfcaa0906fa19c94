//! A step that can be taken back. Nodes that have time to talk within a tick try it, move whatever turns out to meet
//! across a border, and try again. The result is that of one node.

use hecs::Entity;
use serde::{Deserialize, Serialize};
use stigma_protocol::{BodyId, I64Vec2};

use super::{Frontier, Move, NodeId};
use crate::actor::Bodies;
use crate::broadphase::{Aabb, Boxes, Swept, Unit};
use crate::impact::Outcome;
use crate::zone::CopiedZone;
use crate::{Phase, Stats, Universe};

/// A step whose flights and impacts are known, and that has not landed.
pub struct Rehearsal {
    outcome: Outcome,
    zones: Vec<(usize, CopiedZone)>,
    event_count: usize,
    stats: Stats,
}

/// Where a body goes in a tick, if its ghosts cannot tell.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Trace {
    body: BodyId,
    corners_mm: [I64Vec2; 4],
}

/// Two bodies with two owners, which must be on one node for this tick.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Claim {
    /// This node's.
    pub ours: BodyId,
    /// The other node.
    pub node: NodeId,
    /// Its body.
    pub theirs: BodyId,
}

impl Universe {
    /// Plays the step up to its landing.
    #[doc(hidden)]
    pub fn rehearse(&mut self, ended: &mut dyn FnMut(Phase)) -> Rehearsal {
        // Ground that another node has just changed has ended its contacts here only now.
        self.split_frayed();
        let zones = self.zones.iter().map(|(slot, zone)| (slot, zone.copy())).collect();
        let (event_count, stats) = (self.pending.len(), self.stats);
        self.fly(ended);
        let outcome = self.play_impacts(true);
        ended(Phase::Impacts);
        Rehearsal { outcome, zones, event_count, stats }
    }

    /// Finishes the step.
    #[doc(hidden)]
    pub fn perform(&mut self, rehearsal: Rehearsal) {
        self.finish(rehearsal.outcome);
    }

    /// Takes the step back. Gives the moves that bring each of these bodies to its node, with all that it met.
    #[doc(hidden)]
    pub fn take_back(&mut self, rehearsal: Rehearsal, mut leaving: Vec<(NodeId, BodyId)>) -> Vec<Move> {
        self.pending.truncate(rehearsal.event_count);
        self.stats = rehearsal.stats;
        for (slot, copy) in rehearsal.zones {
            self.zones[slot] = copy.into_zone(|id| self.entries[&id].entity);
            self.index.invalidate(Unit::zone(slot), self.clock.tick);
        }
        let mut ties = self.ties();
        for &(pair, ..) in rehearsal.outcome.bonds.iter().filter(|(_, entities, _)| self.are_peers(*entities))
        {
            ties.link(pair);
        }
        leaving.sort_unstable();
        let mut moves: Vec<Move> = Vec::new();
        for same in leaving.chunk_by(|one, other| one.0 == other.0) {
            let is_free = |id: &BodyId| moves.iter().all(|it| it.bodies.binary_search(id).is_err());
            let moved = ties.move_of(self, same.iter().map(|it| it.1).filter(is_free), same[0].0);
            moves.extend((!moved.bodies.is_empty()).then_some(moved));
        }
        moves
    }
}

impl Frontier {
    /// Each path of our bodies that are hit or in a zone.
    fn unruly<'a>(universe: &'a Universe, rehearsal: &'a Rehearsal) -> impl Iterator<Item = (Swept, Entity)> {
        let members =
            universe.zones.iter().flat_map(|(_, zone)| &zone.members).map(|it| (it.swept, it.entity));
        members.chain(rehearsal.outcome.legs.iter().copied())
    }

    /// Those of them that another node's bodies could cross unnoticed.
    pub fn traces(&self, universe: &Universe, rehearsal: &Rehearsal) -> Vec<Trace> {
        let (own, bodies) = (self.map.region(self.node).swept(), Bodies::of(&universe.world));
        let trace = |(Swept { start, end }, entity): (Swept, Entity)| Trace {
            body: *bodies.get(entity).id,
            corners_mm: [start.lo_mm, start.hi_mm, end.lo_mm, end.hi_mm],
        };
        // Others' bodies may stand on ground anywhere.
        let is_told =
            |(swept, entity): &(Swept, Entity)| !own.holds(swept) || bodies.get(*entity).matter.is_ground();
        Self::unruly(universe, rehearsal).filter(is_told).map(trace).collect()
    }

    /// Our bodies that reach a ghost, or cross one of the other nodes' `traces`.
    pub fn claims(
        &self,
        universe: &Universe,
        rehearsal: &Rehearsal,
        traces: &[(NodeId, Vec<Trace>)],
    ) -> Vec<Claim> {
        let stalls = rehearsal.outcome.stalls.iter();
        let mut claims: Vec<_> = stalls
            .filter_map(|&(ours, it, _)| Some(Claim { ours, node: universe.node_of(it)?, theirs: it }))
            .collect();
        if traces.iter().all(|(_, traces)| traces.is_empty()) {
            return claims;
        }
        let (bodies, clock) = (Bodies::of(&universe.world), &universe.clock);
        let (stage, legs) = (
            universe.stage(&bodies, true),
            rehearsal.outcome.legs.iter().copied().collect::<Boxes<Entity>>(),
        );
        let mut unruly: Vec<_> = Self::unruly(universe, rehearsal).map(|(_, entity)| entity).collect();
        unruly.sort_unstable();
        let swept_of = |entity| {
            let actor = stage.actor(entity);
            actor.flight.swept(&actor.matter.hull, clock)
        };
        // Beside another node's pile, the index would find little but ghosts.
        let own = universe.entries.values().filter(|entry| !entry.is_ghost);
        let own: Option<Boxes<Entity>> = (universe.ghost_count() > universe.entries.len() / 2)
            .then(|| own.map(|entry| (swept_of(entry.entity), entry.entity)).collect());
        for (node, Trace { body, corners_mm: [a, b, c, d] }) in
            traces.iter().flat_map(|(node, all)| all.iter().map(move |it| (*node, *it)))
        {
            let swept = Swept { start: Aabb { lo_mm: a, hi_mm: b }, end: Aabb { lo_mm: c, hi_mm: d } };
            let (test, mut near) = (|it: &Swept| it.overlap(&swept).is_some(), Vec::new());
            let mut found = |entity| near.extend(test(&swept_of(entity)).then_some(entity));
            match &own {
                Some(own) => own.search(&test, &mut found),
                None => stage.search(&test, &mut found),
            }
            legs.search(&test, &mut |entity| near.push(entity));
            let ghost = universe.any_entity(body).ok().map(|entity| bodies.ballistic(entity, clock));
            for ours in near
                .into_iter()
                .map(|entity| bodies.ballistic(entity, clock))
                .filter(|it| !it.matter.is_ghost())
            {
                // The other node has ground of ours as a ghost, which is right unless it has been disturbed.
                let is_settled = ghost.is_some_and(|ghost| {
                    let is_calm = unruly.binary_search(&ours.entity).is_err();
                    ours.ignores(&ghost)
                        || (is_calm && ours.matter.is_ground_for(ghost.matter, &universe.settings))
                });
                claims.extend((!is_settled).then_some(Claim { ours: ours.id, node, theirs: body }));
            }
        }
        claims.sort_unstable();
        claims.dedup();
        claims
    }
}
