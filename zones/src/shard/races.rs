//! Fast bodies that follow each other to a closed border.
//!
//! A queue of them would soon reach out of the other node's sight, and be delayed. So one *races* past the place of another that has
//! got to the border. Their places may then be out of order, but they arrive in the order in which they left.

use std::collections::{BTreeMap, BTreeSet};

use stigma_protocol::{BodyId, Motion, TickRate};

use super::closed_border::STOPPING_TICKS;
use super::map::RegionMap;
use super::parcel::Parcel;
use super::update::BodyUpdate;
use super::{Shard, ShardMut};
use crate::base::NodeId;
use crate::state::Reservation;
use crate::universe::Body;

/// A body is fast if it needs further than this to stop.
const STOPPING_MM_MAX: f64 = 64_000.0;
/// A place is at the border for a body that gets from there to the border in this many ticks.
const RACE_TICKS: u64 = STOPPING_TICKS + 1;

fn is_fast(motion: &Motion, rate: TickRate) -> bool {
    motion.velocity_mm_s.as_dvec2().length() * STOPPING_TICKS as f64 * rate.period_s() > STOPPING_MM_MAX
}

fn are_racing([one, other]: [&Motion; 2], rate: TickRate) -> bool {
    is_fast(one, rate)
        && is_fast(other, rate)
        && one.velocity_mm_s.as_dvec2().dot(other.velocity_mm_s.as_dvec2()) > 0.0
}

/// The node whose border a body is at, and is heading for.
fn node_ahead(motion: Motion, rate: TickRate, map: &RegionMap) -> Option<NodeId> {
    Some(map.owner(motion.coasted(0, RACE_TICKS, rate).position_mm))
        .filter(|&it| it != map.owner(motion.position_mm))
}

impl Shard<'_> {
    /// Whether a body need not stop for a reserved place.
    pub(super) fn races_past(self, id: BodyId, place: &Reservation, map: &RegionMap) -> bool {
        let (rate, motion) =
            (self.universe.settings().tick_rate, |id| Some(self.universe.body(id)?.motion()));
        motion(id).is_some_and(|ours| {
            // The ghost of a fast one is soon out of sight.
            are_racing([&ours, &motion(place.body.id).unwrap_or(ours)], rate)
                && node_ahead(Motion { position_mm: place.ends_mm[0], ..ours }, rate, map) == Some(place.node)
        })
    }

    /// The motions at which a parcel's racers have left. A body that left in the tick of the closure has had no time to race.
    pub(super) fn race_starts(
        self,
        parcel: &Parcel,
        sender: NodeId,
        map: &RegionMap,
    ) -> BTreeMap<BodyId, Motion> {
        let (reservations, is_queued) =
            (&self.universe.shard.reservations, parcel.wait().is_some_and(|it| it.is_queued));
        let (rate, closed_tick) =
            (self.universe.settings().tick_rate, reservations.closed_tick(sender).unwrap_or(0));
        // One that is heading for its sender has left from here, and been sent back.
        let left_tick = |body: &BodyUpdate| {
            let is_back = node_ahead(body.motion, rate, map) == Some(sender);
            reservations.get(body.id).filter(|_| is_back).map_or(parcel.tick, |it| it.tick)
        };
        let racers = parcel
            .bodies
            .iter()
            .filter(|it| is_queued && is_fast(&it.motion, rate) && left_tick(it) > closed_tick);
        racers.map(|it| (it.id, it.motion)).collect()
    }

    /// The bodies that are delayed here at places which one has raced past, before it left with this motion. The rearmost is first.
    fn leaders_of(self, id: BodyId, start: Motion, map: &RegionMap) -> Vec<BodyId> {
        let (rate, now) = (self.universe.settings().tick_rate, self.universe.tick());
        let is_at_border = |position_mm| node_ahead(Motion { position_mm, ..start }, rate, map).is_some();
        let Some(body) = self.universe.body(id).filter(|_| is_at_border(start.position_mm)) else {
            return Vec::new();
        };
        let ours = self.as_queuer(id);
        let is_leader = |other: &Body| {
            are_racing([&start, &other.motion()], rate)
                && is_at_border(other.position_mm())
                && self.has_turned(other.id(), now.saturating_sub(1))
                && self.queuer(other.id()).is_some_and(|it| it.queues_with(&ours))
        };
        let hits =
            self.hits_of(ours, &body, [start.coasted(RACE_TICKS, 0, rate).position_mm, start.position_mm]);
        hits.iter().filter_map(|it| self.universe.body(it.body)).filter(is_leader).map(|it| it.id()).collect()
    }
}

impl ShardMut<'_> {
    /// Puts their leaders ahead of the racers among the bodies that have `arrived`.
    pub(super) fn restore_leaders(
        &mut self,
        starts: &BTreeMap<BodyId, Motion>,
        arrived: &BTreeSet<BodyId>,
        map: &RegionMap,
    ) {
        let with_leaders = |(&id, &start): (&BodyId, &Motion)| {
            let leaders = self.shard().leaders_of(id, start, map).into_iter();
            leaders.filter(|it| !arrived.contains(it)).map(move |leader| [leader, id])
        };
        for [leader, id] in Vec::from_iter(starts.iter().flat_map(with_leaders)) {
            let heading = starts[&id].velocity_mm_s.as_dvec2().normalize_or_zero();
            self.shove_apart(self.shard().plan_lead([leader, id], heading, arrived), id);
        }
    }
}
