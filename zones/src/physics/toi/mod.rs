//! Continuous collision: every impact is solved at its time of impact (TOI) within the tick, in `f64`.
//!
//! The simulation is event-driven. Conservative advancement finds when two trajectories first touch
//! (`advancement`), an impulse deflects them (`solve`, `impulse`), and the new legs are searched for further
//! impacts (`island`). `docs/architecture.md` says which contacts are solved here, and which not. Each impact is
//! reported as an [`Event::ContactStart`](crate::Event::ContactStart), which a server passes to the game's `event` hook.
//!
//! Invariants:
//!
//! - The result is that of one queue of impacts for the whole universe, taken in order of time and then of
//!   ids. To use every core, impacts that seem unrelated are solved as separate [`ToiIsland`]s. Two islands
//!   that turn out to affect each other are solved again as one.
//! - [`resolve`] changes nothing: it reads a [`ToiContext`] and returns a [`ToiOutcome`].
//! - Work is bounded by a budget (`bodies`), which each impact spends by what it costs (`cost`). Past it, bodies fuse for the rest of the
//!   tick (`fuse`), so nothing tunnels.

mod advancement;
mod bodies;
mod conservation;
mod context;
mod cost;
mod fuse;
mod ghosts;
mod impulse;
mod island;
mod joints;
mod lcp;
mod legs;
mod outcome;
mod overlaps;
mod partition;
mod pivot;
mod queue;
mod react;
mod solve;

use std::cmp::Ordering;
use std::collections::BTreeMap;

use hecs::Entity;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use self::advancement::Toi;
use self::bodies::ToiBody;
use self::context::Seeds;
use self::island::ToiIsland;
use crate::base::UnionFind;
use crate::physics::body::{BodyPair, proxy_id_of};
use crate::physics::broadphase::{Bvh, ProxyId};
use crate::physics::narrowphase::PairView;

pub(crate) use self::context::ToiContext;
pub(crate) use self::outcome::{Deflection, GhostHit, MassGain, PairOutcome, ToiOutcome};
pub(crate) use self::overlaps::{Overlap, OverlapEnd, Overlaps};

/// After this many rounds of merging islands, all that are left are solved as one.
const ROUNDS_MAX: usize = 4;

/// The state of the contact between two bodies.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum PairState {
    Apart,
    /// In contact.
    Touching,
    /// In contact, and too far inside each other to have impacts.
    Buried,
    /// Bounced apart in this tick.
    Parted,
    /// Passing through each other until they are clear.
    Passing(OverlapEnd),
    /// Out of contact, and left alone for the rest of this tick.
    Ignored,
}

/// An impact that will happen unless one of its bodies is deflected first.
#[derive(Clone, Copy)]
struct Impact {
    toi: Toi,
    ids: BodyPair,
    entities: [Entity; 2],
    /// How often each body had been deflected when this was predicted. The impact is void once either count
    /// changes.
    versions: [u32; 2],
}

impl Impact {
    /// One between bodies that have not been deflected.
    fn of(pair: &PairView, toi: Toi) -> Self {
        Self { toi, ids: pair.ids(), entities: [pair.a.entity, pair.b.entity], versions: [0; 2] }
    }
}

impl Ord for Impact {
    fn cmp(&self, other: &Self) -> Ordering {
        self.toi.time_s.total_cmp(&other.toi.time_s).then(self.ids.cmp(&other.ids))
    }
}

impl PartialOrd for Impact {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Impact {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Impact {}

/// Finds and solves all impacts of the tick.
pub(crate) fn resolve(context: &ToiContext) -> ToiOutcome {
    let Seeds { impacts: seeds, mut tests } = context.seeds();
    if seeds.is_empty() {
        return ToiOutcome { tests, ..ToiOutcome::default() };
    }
    let mut unsolved = partition::divide(context, seeds);
    let searches = unsolved.iter().map(|seeds| partition::expected_searches(seeds)).sum();
    let index = context.broadphase.tick_index(searches, context.clock.dt_s);
    let mut solved: Vec<ToiIsland> = Vec::new();
    for round in 1.. {
        if unsolved.is_empty() {
            break;
        }
        let batch = (unsolved.len() / 8).clamp(1, 16);
        solved.par_extend(unsolved.into_par_iter().chunks(batch).flat_map_iter(|islands| {
            context.prefetch(islands.iter().flat_map(|seeds| seeds[0].entities));
            islands.into_iter().map(|seeds| ToiIsland::solve(context, &index, seeds))
        }));
        let mut groups = interacting(&solved);
        if round >= ROUNDS_MAX && (0..solved.len()).any(|at| groups.size(at) > 1) {
            (1..solved.len()).for_each(|at| _ = groups.join(0, at));
        }
        let mut merged: BTreeMap<usize, Vec<Impact>> = BTreeMap::new();
        let mut index = 0..;
        solved.retain_mut(|island| {
            let at = index.next().unwrap_or_default();
            groups.size(at) == 1 || {
                tests += island.outcome.tests;
                merged.entry(groups.root(at)).or_default().append(&mut island.seeds);
                false
            }
        });
        unsolved = merged.into_values().collect();
    }
    let mut outcome = ToiOutcome { tests, ..ToiOutcome::default() };
    solved.into_iter().for_each(|island| island.report(&mut outcome));
    outcome.sort();
    outcome
}

/// Groups the islands that affect each other: one changed a body or zone that the other hit, or their new
/// legs cross.
fn interacting(islands: &[ToiIsland]) -> UnionFind {
    let mut groups = UnionFind::new(islands.len());
    if islands.len() < 2 {
        return groups;
    }
    let bodies = || {
        islands.iter().enumerate().flat_map(|(at, island)| island.bodies.iter().map(move |body| (at, body)))
    };
    let id_of = |body: &ToiBody| proxy_id_of(body.view.entity, body.view.zone_slot);
    let deflected_in: FxHashMap<ProxyId, usize> =
        bodies().filter(|(_, body)| body.is_changed()).map(|(at, body)| (id_of(body), at)).collect();
    for (at, body) in bodies() {
        if let Some(&other) = deflected_in.get(&id_of(body)) {
            groups.join(at, other);
        }
    }
    let bounds: Bvh<usize> =
        islands.iter().enumerate().filter_map(|(at, island)| Some((island.legs.bounds()?, at))).collect();
    bounds.pairs(|one, other| {
        if groups.root(one) != groups.root(other) && islands[one].legs.cross(&islands[other].legs) {
            groups.join(one, other);
        }
    });
    groups
}
