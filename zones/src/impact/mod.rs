//! Impacts, each at its true time within the tick.
//!
//! The result is that of one queue of hits for the whole universe, taken in order of time. To use
//! every core, hits that seem unrelated are played as separate episodes; any two episodes that
//! turn out to have had to do with each other are played again as one.

mod assembly;
mod cast;
mod episode;
mod hold;
mod jam;
mod legs;
mod pivot;
mod predict;
mod react;
mod response;
mod stage;
mod strike;

use std::cmp::Ordering;
use std::collections::BTreeMap;

use hecs::Entity;
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use self::cast::Role;
use self::episode::Episode;
use self::predict::Strike;
use crate::actor::Pair;
use crate::broadphase::{Boxes, Swept, Unit};
use crate::flight::Flight;
use crate::groups::Groups;
use crate::matter::Berth;
use crate::{BodyId, DVec2, Event, Removal};

pub(crate) use stage::Stage;

/// After this many rounds of replays, all that is left is played as one episode.
const ROUNDS_MAX: usize = 4;

/// The pairs that are passing through each other.
pub(crate) type Passages = BTreeMap<Pair, ([Entity; 2], Exit)>;

/// What is reported when two bodies that pass through each other are clear.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Exit {
    Nothing,
    Contact,
    /// This side is the trigger.
    Trigger(u8),
}

impl Exit {
    pub(crate) fn is_valid(self) -> bool {
        !matches!(self, Self::Trigger(2..))
    }

    pub(crate) fn event(self, pair: Pair) -> Option<Event> {
        match self {
            Self::Nothing => None,
            Self::Contact => Some(pair.ended()),
            Self::Trigger(side) => Some(Event::TriggerExit {
                trigger: pair.side(side.into()),
                body: pair.side(usize::from(1 - side)),
            }),
        }
    }
}

/// How two bodies stand to each other.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Bond {
    Apart,
    /// In contact.
    Held,
    /// In contact, and too far inside each other to have impacts.
    Buried,
    /// Bounced apart in this tick.
    Parted,
    /// Passing through each other until they are clear.
    Passing(Exit),
    /// Out of contact, and left alone for the rest of this tick.
    Ignored,
}

/// A strike that will happen unless one of its bodies is deflected first.
#[derive(Clone, Copy)]
struct Hit {
    strike: Strike,
    ids: Pair,
    entities: [Entity; 2],
    /// How often each body had been deflected.
    versions: [u32; 2],
}

impl Ord for Hit {
    fn cmp(&self, other: &Self) -> Ordering {
        self.strike.time_s.total_cmp(&other.strike.time_s).then(self.ids.cmp(&other.ids))
    }
}

impl PartialOrd for Hit {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Hit {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Hit {}

/// What a tick's impacts did.
#[derive(Default)]
pub(crate) struct Outcome {
    /// The last leg of each body that was deflected.
    pub flights: Vec<(Entity, Flight)>,
    /// How each pair that met stands at the end, in id order.
    pub bonds: Vec<(Pair, [Entity; 2], Bond)>,
    /// In order of time.
    pub events: Vec<(f64, Pair, Event)>,
    /// The bodies that reactions removed, in order of time.
    pub removals: Vec<(f64, BodyId, Removal)>,
    /// The bodies that others merged into, in id order, with the mass gained and the shift of their centres.
    pub gains: Vec<(BodyId, f64, DVec2)>,
    /// The bodies that have reached a ghost, in id order, each with that ghost and whether it has waited there.
    pub stalls: Vec<(BodyId, BodyId, bool)>,
    /// In a rehearsal, the box of each leg of each body that was deflected or removed.
    pub legs: Vec<(Swept, Entity)>,
    pub impacts: u64,
    /// Impacts that came after their group's budget was spent.
    pub impacts_held: u64,
    pub faults: u64,
}

/// Plays all impacts of the tick.
pub(crate) fn resolve(stage: &Stage) -> Outcome {
    let mut unplayed = divide(stage, stage.seeds());
    let mut played: Vec<Episode> = Vec::new();
    for round in 1.. {
        if unplayed.is_empty() {
            break;
        }
        let batch = (unplayed.len() / 8).clamp(1, 16);
        played.par_extend(
            unplayed.into_par_iter().with_min_len(batch).map(|seeds| Episode::play(stage, seeds)),
        );
        let mut groups = entangled(&played);
        if round >= ROUNDS_MAX && (0..played.len()).any(|at| groups.size(at) > 1) {
            (1..played.len()).for_each(|at| _ = groups.join(0, at));
        }
        let mut merged: BTreeMap<usize, Vec<Hit>> = BTreeMap::new();
        let mut index = 0..;
        played.retain_mut(|episode| {
            let at = index.next().unwrap_or_default();
            groups.size(at) == 1 || {
                merged.entry(groups.root(at)).or_default().append(&mut episode.seeds);
                false
            }
        });
        unplayed = merged.into_values().collect();
    }
    let mut outcome = Outcome::default();
    played.into_iter().for_each(|episode| episode.report(&mut outcome));
    outcome.flights.sort_unstable_by_key(|&(entity, _)| entity);
    outcome.removals.sort_by(|one, other| one.0.total_cmp(&other.0).then(one.1.cmp(&other.1)));
    outcome.stalls.sort_unstable();
    // A ghost makes no contact.
    let met: rustc_hash::FxHashSet<Pair> = outcome.stalls.iter().map(|it| Pair::of(it.0, it.1)).collect();
    outcome.bonds.retain(|(pair, ..)| !met.contains(pair));
    outcome.gains.sort_unstable_by_key(|&(id, ..)| id);
    outcome.bonds.sort_unstable_by_key(|&(pair, ..)| pair);
    outcome.events.sort_by(|one, other| one.0.total_cmp(&other.0).then(one.1.cmp(&other.1)));
    outcome
}

/// What a body shares its budget with.
fn unit(entity: Entity, berth: Option<Berth>) -> Unit {
    berth.map_or(Unit::body(entity), |berth| Unit::zone(berth.zone as usize))
}

/// Groups the hits that share a zone, or a body that they move.
fn divide(stage: &Stage, seeds: Vec<Hit>) -> Vec<Vec<Hit>> {
    let mut groups = Groups::new(seeds.len());
    let mut first_of = FxHashMap::default();
    for (at, hit) in seeds.iter().enumerate() {
        let parts = hit.entities.map(|entity| stage.bodies.get(entity));
        for side in
            (0..2).filter(|&side| parts[side].matter.yields_to(parts[1 - side].matter, stage.settings))
        {
            let key = unit(hit.entities[side], parts[side].berth.copied());
            groups.join(at, *first_of.entry(key).or_insert(at));
        }
    }
    let mut lists = vec![Vec::new(); seeds.len()];
    seeds.into_iter().enumerate().for_each(|(at, hit)| lists[groups.root(at)].push(hit));
    lists.retain(|list| !list.is_empty());
    lists
}

/// Joins two episodes if one deflected a body or zone that the other hit, or their new legs cross.
fn entangled(episodes: &[Episode]) -> Groups {
    let mut groups = Groups::new(episodes.len());
    if episodes.len() < 2 {
        return groups;
    }
    let roles = || {
        episodes
            .iter()
            .enumerate()
            .flat_map(|(at, episode)| episode.cast.roles.iter().map(move |role| (at, role)))
    };
    let unit_of = |role: &Role| unit(role.actor.entity, role.actor.berth);
    let deflected_in: FxHashMap<Unit, usize> =
        roles().filter(|(_, role)| role.version > 0).map(|(at, role)| (unit_of(role), at)).collect();
    for (at, role) in roles() {
        if let Some(&other) = deflected_in.get(&unit_of(role)) {
            groups.join(at, other);
        }
    }
    let bounds: Boxes<usize> =
        episodes.iter().enumerate().filter_map(|(at, episode)| Some((episode.legs.bounds()?, at))).collect();
    bounds.pairs(|one, other| {
        if groups.root(one) != groups.root(other) && episodes[one].legs.cross(&episodes[other].legs) {
            groups.join(one, other);
        }
    });
    groups
}
