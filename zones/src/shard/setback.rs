//! A parcel whose border closed later for its receiver than for its sender, which was behind or has been set back by a crash.
//!
//! The receiver's bodies have gone on until then, so the parcel's do too. After a long setback only those do whose places have been
//! run over, since their sender has not reserved so much of their ways.

use std::collections::BTreeSet;

use stigma_protocol::{BodyId, offset_m};

use super::Shard;
use super::catch_up::Trust;
use super::closed_border::skew_ticks;
use super::forecast::Forecast;
use super::held_parcel::HeldParcel;
use super::ways::Ways;
use crate::base::Error;
use crate::universe::Universe;

/// The bodies that must go on to the tick at which their receiver closed the border.
#[derive(Default)]
pub(super) struct Struck {
    pub all: BTreeSet<BodyId>,
    /// Those whose places a wall has run over, and all that must share their fate.
    pub by_walls: BTreeSet<BodyId>,
}

impl HeldParcel<'_> {
    pub(super) fn struck_by(&self, tick: u64) -> Result<Struck, Error> {
        if tick <= self.held_tick {
            return Ok(Struck::default());
        }
        let (held, reservations) = (&self.held.scratch, &self.hold.here.universe.shard.reservations);
        let later = self.hold.advance(&self.bytes, tick, Trust::All)?;
        let mut pairs = Vec::from_iter(later.journey.landings.iter().map(|it| [it.body, it.ghost]));
        // A follower may have passed a body's place without catching up with it, and now wait on its way.
        for (start, end) in self.leaders.iter().filter_map(|&id| held.body(id).zip(later.scratch.body(id))) {
            let way = Forecast::towards(&start, end.position_mm()).swept().hull();
            reservations.search(&way, &mut |it| {
                pairs.extend((!held.holds(it.body.id)).then_some([start.id(), it.body.id]))
            });
        }
        pairs.retain(|&pair| self.has_lost_place(pair, tick, &later.scratch));
        let is_within_skew = tick <= self.held_tick + skew_ticks(held.settings().tick_rate);
        let whole = is_within_skew.then(|| held.bodies().map(|it| it.id()).collect());
        if pairs.is_empty() {
            return Ok(Struck { all: whole.unwrap_or_default(), ..Struck::default() });
        }
        let (met, _) = self.hold.meet(&self.bytes)?;
        let ways = [&later, &met].map(|it| Ways::new(held, self.held_tick, it));
        let group = |pairs: &[[BodyId; 2]]| -> BTreeSet<_> {
            let bodies = || pairs.iter().map(|it| it[0]).collect();
            ways.iter().flat_map(|it| it.with_entangled(bodies(), &BTreeSet::new())).collect()
        };
        let all = whole.unwrap_or_else(|| group(&pairs));
        pairs.retain(|&[id, other]| Shard::of(&later.scratch).sweeps(other, &Shard::of(held).as_queuer(id)));
        Ok(Struck { all, by_walls: group(&pairs) })
    }

    /// Whether the second of two bodies has run over the place of the first by `tick`.
    fn has_lost_place(&self, [id, other]: [BodyId; 2], tick: u64, later: &Universe) -> bool {
        let (here, rate) = (self.hold.here, later.settings().tick_rate);
        // All that is in `later` has been delayed since `tick`.
        let known = later.body(other).map(|it| (tick, it)).or_else(|| {
            Some((here.universe.tick(), here.universe.body(other).filter(|_| !here.has_turned(other, tick))?))
        });
        self.held.scratch.body(id).zip(known).is_some_and(|(body, (known_tick, ghost))| {
            let ends_mm =
                [self.held_tick, tick].map(|it| ghost.motion().coasted(known_tick, it, rate).position_mm);
            let heading = offset_m(ends_mm[1], ends_mm[0]).normalize_or_zero();
            let beyond_m = |it| offset_m(it, body.position_mm()).dot(heading);
            let way = Forecast { ends_mm, radius_mm: ghost.shape().bounding_radius_mm() };
            // One that is still short of the place has been delayed itself, or has turned back.
            let reach_m = (way.radius_mm + body.shape().bounding_radius_mm()) as f64 / 1e3;
            way.runs_over(&Forecast::since(body.position_mm(), &body))
                && beyond_m(ends_mm[0]) < 0.0
                && here.place_mm(other).is_none_or(|it| beyond_m(it) > -reach_m)
        })
    }
}
