//! Whether a parcel has waited at a closed border, and what its receiver then knows of the way.

use stigma_protocol::{BodyId, offset_m};

use super::Shard;
use super::arrive::CaughtUp;
use super::catch_up::{Run, Trust};
use super::closed_border::{entry_mm, heading_mm};
use super::map::RegionMap;
use super::parcel::{Parcel, Wait};
use crate::base::{Error, IdCounters, NodeId};
use crate::universe::Body;

impl Shard<'_> {
    /// The wait of a parcel that has come. Its sender may have had no time to note that the border has closed.
    pub(super) fn wait_of(self, parcel: &Parcel, sender: NodeId) -> Option<Wait> {
        let closed_tick = self.universe.shard.reservations.closed_tick(sender);
        parcel.wait().or(closed_tick.map(|it| Wait { from_tick: it.max(parcel.tick), is_queued: false }))
    }
}

/// Where and how a parcel has waited.
#[derive(Clone, Copy)]
pub(super) struct Hold<'a> {
    pub here: Shard<'a>,
    /// Any new bodies and joints must come after these.
    pub last_ids: IdCounters,
    pub left_tick: u64,
    pub sender: NodeId,
    pub wait: Wait,
    pub map: &'a RegionMap,
}

impl Hold<'_> {
    /// The same, for the next part of a parcel.
    pub(super) fn after(self, part: &CaughtUp) -> Self {
        Self { last_ids: part.scratch.physics.id_counters(), ..self }
    }

    /// Steps a parcel as far as `tick`, and packs it again there. Its bodies can then go on apart, whatever they have done to each
    /// other on the way.
    pub(super) fn bring_to(&self, parcel: Parcel, tick: u64) -> Result<(CaughtUp, Parcel), Error> {
        let near = parcel.surroundings.iter().map(|(_, it)| it.id).collect();
        let mut way_there = self.here.advance_after(self.last_ids, parcel, Run::new(self.left_tick, tick))?;
        let parcel = way_there.repack(near)?;
        Ok((way_there, parcel))
    }

    /// Steps a parcel as far as `until_tick`, and delays it from there to the present.
    pub(super) fn advance(&self, bytes: &[u8], until_tick: u64, trust: Trust) -> Result<CaughtUp, Error> {
        self.here.advance_after(
            self.last_ids,
            Parcel::from_bytes(bytes)?,
            Run { until_tick, trust, ..self.whole_run() },
        )
    }

    fn whole_run(&self) -> Run {
        Run::new(self.left_tick, self.here.universe.tick())
    }

    /// Takes a parcel all of its way, on which it meets what has coasted across that. It also gives the bodies that have followed
    /// a wall.
    pub(super) fn meet(&self, bytes: &[u8]) -> Result<(CaughtUp, Vec<BodyId>), Error> {
        let run = Run { trust: Trust::Receivers, is_blind: true, ..self.whole_run() };
        let mut met = self.here.advance_after(self.last_ids, Parcel::from_bytes(bytes)?, run)?;
        let followers = self.here.follow_walls(&mut met)?;
        Ok((met, followers))
    }

    /// In the sender's region there may be bodies that this node does not know of, except on a way that is reserved.
    pub(super) fn knows_way(&self, start: &Body, end: &Body) -> bool {
        let [senders, ours] =
            [self.sender, self.here.node().unwrap_or_default()].map(|it| self.map.region(it));
        let senders_side = senders.grown(start.shape().bounding_radius_mm());
        let is_back = senders_side.has(end.position_mm())
            && (is_behind(start, end, end) || senders_side.has(heading_mm(end, f64::INFINITY)));
        let has_way = self.wait.is_queued && entry_mm(start, ours).is_some();
        !is_back && (has_way || !senders.has(start.position_mm()))
    }
}

/// Whether `end` is behind `start`, by the velocity of `mover`.
pub(super) fn is_behind(start: &Body, end: &Body, mover: &Body) -> bool {
    offset_m(end.position_mm(), start.position_mm()).dot(mover.motion().velocity_mm_s.as_dvec2()) < 0.0
}
