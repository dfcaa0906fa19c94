//! Brings a late parcel from the tick at which it left to the receiver's.
//!
//! Its bodies are stepped in a scratch universe, among ghosts of whatever the receiver has in their way. Those are found
//! anew for each stretch of the way, and after each deflection. Where the way cannot be followed, the bodies are *delayed*:
//! they go on from where they have got to, and are never carried through anything.

use std::collections::BTreeMap;

use glam::{I64Vec2, IVec2};
use rustc_hash::{FxHashMap, FxHashSet};
use stigma_protocol::{BodyId, Motion, TickRate, offset_m};

use super::containers::contents_of;
use super::delay::delay;
use super::forecast::{Forecast, bodies_round};
use super::landings::Landing;
use super::update::{BodyUpdate, SentCurve};
use super::{Shard, ShardMut};
use crate::base::{Error, Event};
use crate::physics::body::{BodyProps, Mobility, nearest_mm};
use crate::physics::broadphase::{Bvh, SweptAabb};
use crate::save::{Record, SavedEvent};
use crate::state::SavedTombstone;
use crate::universe::{Body, Universe};

/// The most work that a parcel gets, counted in steps of one body.
const WORK_MAX: u64 = 1 << 18;
/// The sender has sent what is in the way for this long, so a parcel is stepped this far wherever it is.
const FORESEEN_TICKS: u64 = 8;
/// No healthy cluster makes a parcel later than this.
const USUAL_LATE_TICKS_MAX: u64 = 32;
/// Obstacles are found for this many ticks at a time.
const STRETCH_TICKS: u64 = 64;
/// An obstacle is sure to be found if it moves no faster than this, against the universe or against the late body. A kinematic
/// one is found at any speed, since it does not stop for a reserved place.
const OBSTACLE_M_S: f64 = 100.0;
/// Obstacles are taken from one tick's travel beside a path, up to this, since a body may bounce within a tick.
const BOUNCE_MM_MAX: i64 = 100_000;
/// Obstacles are taken from this much further still, so that a body may stray a little before they are found again.
const SLACK_MM: i64 = 2000;
/// A ghost is an obstacle to a late body that it outweighs by this much.
const SURE_MASS_RATIO: f64 = 2.0;

/// Which dynamic bodies are taken to have come in a straight line, so that late bodies of their kind wait at them.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Trust {
    All,
    /// Only the receiver's own.
    Receivers,
    Nothing,
}

impl Trust {
    /// Sets how late bodies treat a ghost in `scratch`.
    pub(super) fn mark(self, scratch: &mut Universe, id: BodyId, is_receivers: bool) {
        let queues = Shard::of(scratch).queuer(id).is_some();
        let is_trusted = self == Self::All || (self == Self::Receivers && is_receivers && queues);
        scratch.physics.set_orphaned(id, !is_trusted);
    }
}

/// How a parcel is to catch up.
#[derive(Clone, Copy)]
pub(super) struct Run {
    /// When it left its sender.
    pub left_tick: u64,
    /// It is stepped this far, and delayed from there to `end_tick`.
    pub until_tick: u64,
    pub end_tick: u64,
    pub trust: Trust,
    /// Whether the steps go on when a body leaves the receiver's sight. The others then make up their time.
    pub is_blind: bool,
}

impl Run {
    pub(super) fn new(left_tick: u64, until_tick: u64) -> Self {
        Self { left_tick, until_tick, end_tick: until_tick, trust: Trust::All, is_blind: false }
    }
}

/// What has befallen a parcel as it caught up.
pub(super) struct Journey {
    /// Its events and tombstones, for the receiver to report.
    pub happenings: [Record; 2],
    /// In their order.
    pub landings: Vec<Landing>,
    /// The bodies that have left the receiver's sight, and where.
    pub exits_mm: BTreeMap<BodyId, I64Vec2>,
}

/// The course for which a body's obstacles have been found.
struct Stretch {
    tick: u64,
    motion: Motion,
}

impl Stretch {
    /// A body that waits at a ghost keeps its velocity while it is carried aside, so its place counts too.
    fn covers(&self, motion: &Motion, tick: u64, rate: TickRate) -> bool {
        let expected_mm = self.motion.coasted(self.tick, tick, rate).position_mm;
        tick < self.tick + STRETCH_TICKS / 2
            && self.motion.velocity_mm_s.as_dvec2().distance(motion.velocity_mm_s.as_dvec2()) < 1000.0
            && offset_m(motion.position_mm, expected_mm).length() * 1e3 < SLACK_MM as f64 / 2.0
    }
}

/// Brings `scratch` on, among the bodies of `here`.
pub(super) fn catch_up(
    scratch: &mut Universe,
    here: Shard,
    Run { left_tick, until_tick, end_tick, trust, is_blind }: Run,
) -> Result<Journey, Error> {
    let (first_tick, now, rate) = (scratch.tick(), here.universe.tick(), here.universe.settings().tick_rate);
    let (mut events, mut tombstones, mut work) = (Vec::new(), Vec::new(), 0);
    let mut stretches: FxHashMap<BodyId, Stretch> = FxHashMap::default();
    let (mut leaving, mut known_carriers) = (FxHashSet::<BodyId>::default(), FxHashSet::default());
    let (mut landings, mut landed, mut exits_mm) = (Vec::new(), FxHashSet::default(), BTreeMap::new());
    let contents = if trust == Trust::All { FxHashSet::default() } else { contents_of(scratch) };
    let source = Obstacles {
        here,
        trust,
        until_tick,
        fast_ids: if now - left_tick > FORESEEN_TICKS { fast_walls(here.universe) } else { Vec::new() },
    };
    while scratch.tick() < until_tick {
        let (tick, is_foreseen) = (scratch.tick(), scratch.tick() < left_tick + FORESEEN_TICKS);
        let ticks = (now - tick).min(STRETCH_TICKS);
        let mut due: Vec<BodyId> = match (tick - first_tick).is_multiple_of(STRETCH_TICKS / 4) {
            true => scratch.bodies().map(|it| it.id()).collect(),
            false => scratch.physics.changes().moved().filter(|&id| scratch.store().is_own(id)).collect(),
        };
        work += 4 + due.len() as u64;
        due.retain(|&id| {
            let Some(motion) = scratch.body(id).map(|it| it.motion()) else { return false };
            let is_known = stretches.get(&id).is_some_and(|it| it.covers(&motion, tick, rate));
            if !is_known {
                stretches.insert(id, Stretch { tick, motion });
            }
            !is_known
        });
        leaving.extend(due.iter().filter(|&&id| !stays_in_sight(scratch, id, STRETCH_TICKS, here)));
        work += leaving.len() as u64;
        if !is_foreseen {
            for body in leaving
                .extract_if(|&id| !stays_in_sight(scratch, id, 1, here))
                .filter_map(|id| scratch.body(id))
            {
                exits_mm.entry(body.id()).or_insert(body.position_mm());
            }
            if work > WORK_MAX || !(is_blind || exits_mm.is_empty()) {
                break;
            }
        }
        let (mut carriers, looked_at) = copy_obstacles(scratch, &due, 0, ticks, &source);
        work += looked_at;
        // A body that waits at a ghost is carried along that one's path.
        if (tick - first_tick).is_multiple_of(STRETCH_TICKS / 2) {
            known_carriers.clear();
            carriers = scratch.ghosts();
        }
        carriers.extend(scratch.shard.ghost_hits().iter().filter(|it| it.is_waiting).map(|it| it.ghost));
        carriers.retain(|&id| {
            scratch.body(id).is_some_and(|it| it.mobility() != Mobility::Static)
                && !Shard::of(scratch).is_lasting(id)
                && known_carriers.insert(id)
        });
        if !carriers.is_empty() {
            let carried = scratch.bodies().filter(|it| it.mobility() == Mobility::Dynamic);
            let beside_mm = 2 * carried.map(|it| it.shape().bounding_radius_mm()).max().unwrap_or(0);
            work += copy_obstacles(scratch, &carriers, beside_mm.min(BOUNCE_MM_MAX), ticks, &source).1;
        }
        if now - left_tick > USUAL_LATE_TICKS_MAX {
            // Nothing here has waited for them, so they must give way to lighter bodies too.
            due.iter().for_each(|&id| scratch.physics.note_unannounced(id, IVec2::ZERO));
        }

        scratch.physics.shelter(contents.iter().copied());
        scratch.step();
        let waits =
            scratch.shard.ghost_hits().iter().filter(|it| it.is_waiting).map(|it| [it.body, it.ghost]);
        let hits = scratch.events().iter().filter_map(|event| match event {
            Event::ContactStart(it) => [[it.a, it.b], [it.b, it.a]]
                .into_iter()
                .find(|&[_, other]| scratch.store().is_ghost(other) && !Shard::of(scratch).is_lasting(other)),
            _ => None,
        });
        for [body, ghost] in waits.chain(hits) {
            if let Some((ours, theirs)) = scratch.body(body).zip(scratch.body(ghost))
                && landed.insert((body, ghost))
            {
                landings.push(Landing { body, ghost, motions: [ours.motion(), theirs.motion()] });
            }
        }
        events.extend(scratch.events().iter().map(|it| SavedEvent { is_reported: false, event: it.clone() }));
        let saved = scratch.tombstones.save(&scratch.registry)?;
        tombstones.extend(saved.into_iter().map(|it| SavedTombstone { is_reported: false, ..it }));
    }
    // Those contacts are counted when their events are reported.
    scratch.physics.totals_mut().contacts = 0;
    if scratch.tick() < end_tick {
        delay(scratch, end_tick);
    }
    Ok(Journey { happenings: [Record::Events(events), Record::Tombstones(tombstones)], landings, exits_mm })
}

impl Shard<'_> {
    /// Whether a body is this node's, and has lately been delayed or deflected, after `tick`. Its motion then does not tell where it was.
    pub(super) fn has_turned(self, id: BodyId, tick: u64) -> bool {
        let physics = &self.universe.physics;
        self.universe.holds(id)
            && physics.unannounced().get(id, physics.clock()).is_some_and(|it| it.tick() > tick)
    }
}

/// Whether the receiver knows all that is round a body for so many ticks.
fn stays_in_sight(scratch: &Universe, id: BodyId, ticks: u64, here: Shard) -> bool {
    let (store, known) = (scratch.store(), here.universe.shard.coverage.known);
    known.zip(store.any_entity(id).ok()).is_none_or(|(known, entity)| {
        let path = Forecast::of(store.motion(entity), &store.get(entity), ticks, scratch.physics.clock());
        SweptAabb::still(known).holds(&path.swept())
    })
}

/// Where a parcel's obstacles come from.
struct Obstacles<'a> {
    here: Shard<'a>,
    trust: Trust,
    until_tick: u64,
    fast_ids: Vec<BodyId>,
}

/// The kinematic bodies that are too fast to be found by where they are now.
fn fast_walls(universe: &Universe) -> Vec<BodyId> {
    let is_fast = |it: Body| it.motion().velocity_mm_s.as_dvec2().length() > OBSTACLE_M_S * 1e3;
    let all = universe.store().kinematic_ids().filter(|&id| universe.physics.aboard(id).is_none());
    all.filter(|&id| universe.body(id).is_some_and(is_fast)).collect()
}

/// Gives `scratch` ghosts of all that may come within `beside_mm` of `bodies` in the next `ticks`. Returns the new ones, and
/// the work that it took.
fn copy_obstacles(
    scratch: &mut Universe,
    bodies: &[BodyId],
    beside_mm: i64,
    ticks: u64,
    &Obstacles { here, trust, until_tick, ref fast_ids }: &Obstacles,
) -> (Vec<BodyId>, u64) {
    if bodies.is_empty() {
        return (Vec::new(), 0);
    }
    let (universe, clock, store) = (here.universe, *scratch.physics.clock(), scratch.store());
    let (late_ticks, rate) = (universe.tick() - clock.tick, universe.settings().tick_rate);
    let path_of = |&id: &BodyId| {
        let path = Forecast::of(store.motion(store.entity(id)), &store.get(store.entity(id)), ticks, &clock);
        path.grown((path.travel_mm() / ticks as i64).min(BOUNCE_MM_MAX) + beside_mm + SLACK_MM)
    };
    let paths: Vec<Forecast> = bodies.iter().map(path_of).collect();
    let masses_kg: Vec<f64> =
        bodies.iter().map(|&id| store.get::<BodyProps>(store.entity(id)).mass_kg).collect();
    // What stands still is now where the path is. What moves with the body is now where that would be.
    let moved_on = paths.iter().map(|path| {
        let travel_mm =
            nearest_mm(offset_m(path.ends_mm[1], path.ends_mm[0]) * (late_ticks as f64 / ticks as f64));
        Forecast { ends_mm: [path.ends_mm[0].saturating_add(travel_mm); 2], ..*path }
    });
    let range_mm = (OBSTACLE_M_S * late_ticks as f64 * clock.dt_s * 1e3) as i64;
    let mut near = Vec::from_iter(bodies_round(universe, paths.iter().copied().chain(moved_on), range_mm));
    let work = near.len() as u64 / 4;
    near.extend(fast_ids);
    near.sort_unstable();

    let tree: Bvh<usize> = paths.iter().map(Forecast::swept).zip(0..).collect();
    let mut copied = Vec::new();
    for &id in &near {
        let entity = universe.store().entity(id);
        let props = universe.store().get::<BodyProps>(entity);
        if scratch.store().entry(id).is_some() {
            continue;
        }
        // A ghost may stand for a body that is itself on its way, and has been deflected unseen by its like.
        let is_sure = |at: usize| {
            !props.is_ghost()
                || !props.is_dynamic()
                || props.is_ground()
                || props.mass_kg >= SURE_MASS_RATIO * masses_kg[at]
        };
        let motion = universe.store().motion(entity).now(universe.physics.clock()).motion;
        let [then, later] =
            [clock.tick, clock.tick + ticks].map(|tick| motion.coasted(universe.tick(), tick, rate));
        let theirs = Forecast {
            ends_mm: [then.position_mm, later.position_mm],
            radius_mm: (props.shape.reach_m * 1e3) as i64,
        };
        if tree.any(&|it| !it.is_apart(&theirs.swept()), |at| is_sure(at) && paths[at].meets(&theirs))
            && let Ok(mut body) = BodyUpdate::whole(universe, id)
        {
            body.description.iter_mut().for_each(|it| it.drive = None);
            let body = BodyUpdate { motion: then, curve: SentCurve::Straight, ..body };
            // An obstacle that would have come from beyond the edge of the universe is refused, and left out.
            if ShardMut::of(scratch).put_body(&body, clock.tick, here.node_of(id).or(here.node())).is_ok() {
                let trust = if here.has_turned(id, until_tick) { Trust::Nothing } else { trust };
                trust.mark(scratch, id, !props.is_ghost());
                copied.push(id);
            }
        }
    }
    (copied, work)
}
