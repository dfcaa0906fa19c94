//! How much of its lost time a parcel makes up, when it has waited at a closed border.
//!
//! The receiver no longer knows where its bodies were in that time. But they have kept clear of the parcel's place, so it
//! passes through nothing if the way from there is free as things are now.

use glam::IVec2;
use stigma_protocol::{BodyId, offset_m};

use super::Shard;
use super::arrive::CaughtUp;
use super::catch_up::Trust;
use super::closed_border::{entry_mm, heading_mm, runs_into};
use super::containers::contents_of;
use super::forecast::Forecast;
use super::kinematics::is_by_paddle;
use super::map::RegionMap;
use super::parcel::{Parcel, Wait};
use crate::base::{Error, NodeId};
use crate::physics::body::Queuer;
use crate::physics::query::{Filter, Hit};
use crate::universe::{Body, Universe};

/// How often [`Shard::advance_held`] may step a parcel through the time that it has lost.
pub(super) const HELD_TRIES_MAX: u64 = 3;
/// A body may end up this deep in another, so that it can end up touching it.
const TOUCH_MM: i64 = 20;
/// One that meets another at a smaller angle than this only slides along it.
const GRAZE_SINE: f64 = 0.05;

impl Shard<'_> {
    /// The wait of a parcel that has come. Its sender may have had no time to note that the border has closed.
    pub(super) fn wait_of(self, parcel: &Parcel, sender: NodeId) -> Option<Wait> {
        let closure = self.universe.shard.reservations.closure(sender).filter(|it| it.until_tick.is_none());
        parcel
            .wait()
            .or(closure.map(|it| Wait { from_tick: it.from_tick.max(parcel.tick), is_queued: false }))
    }

    /// Brings a parcel to the present by the first of these that is free: its whole way, on which it meets what has coasted
    /// across that; its whole way alone; a part of that; and none.
    pub(super) fn advance_held(
        self,
        parcel: &Parcel,
        (sender, wait): (NodeId, Wait),
        map: &RegionMap,
    ) -> Result<CaughtUp, Error> {
        let (bytes, now) = (parcel.to_bytes()?, self.universe.tick());
        let advance = |until_tick, trust| self.advance(Parcel::from_bytes(&bytes)?, until_tick, trust);
        // The border may have closed later here, as when a crash has set the sender back. What hit the bodies until then counts.
        let closed_tick = self.universe.shard.reservations.closure(sender).map_or(0, |it| it.from_tick);
        let struck = (closed_tick > wait.from_tick).then(|| advance(closed_tick, Trust::All)).transpose()?;
        let (held, held_tick) = match struck.filter(|it| !it.landings.is_empty()) {
            Some(struck) => (struck, closed_tick),
            None => (advance(wait.from_tick, Trust::All)?, wait.from_tick),
        };
        let [senders, ours] = [sender, self.node().unwrap_or_default()].map(|it| map.region(it));
        // In the sender's region there may be bodies that this node does not know of, except on a way that is reserved.
        let may_go = |start: &Body, end: &Body| {
            let senders_side = senders.grown(start.shape().bounding_radius_mm());
            let has_turned = offset_m(end.position_mm(), start.position_mm())
                .dot(end.motion().velocity_mm_s.as_dvec2())
                < 0.0;
            let is_back = senders_side.has(end.position_mm())
                && (has_turned || senders_side.has(heading_mm(end, f64::INFINITY)));
            let has_way = wait.is_queued && entry_mm(start, ours).is_some();
            !is_back && (has_way || !senders.has(start.position_mm()))
        };
        let contents = contents_of(&held.scratch);
        let leaders: Vec<_> = held.scratch.bodies().filter(|it| !contents.contains(&it.id())).collect();
        let free_share =
            |advanced: &CaughtUp| self.free_share(&held.scratch, &leaders, &advanced.scratch, may_go);

        let mut met = advance(now, Trust::Receivers)?;
        if self.follow_walls(&mut met)?
            || self.has_wall(&held.scratch, &met.scratch)
            || is_by_paddle(&held.scratch, &met.scratch)
            || (!is_carried_back(&leaders, &met.scratch) && free_share(&met).is_none())
        {
            return Ok(met);
        }
        let alone = advance(now, Trust::Nothing)?;
        let Some(share) = free_share(&alone) else { return Ok(alone) };
        let part = advance(held_tick + (share * (now - held_tick) as f64) as u64, Trust::Nothing)?;
        Ok(if free_share(&part).is_none() { part } else { held })
    }

    /// The share of the way from where a parcel is `held` to where it is `advanced` that is free for its `leaders`, which are in no
    /// container. It is nothing if they can go all of the way, or if they must, to stay on their side of a wall that has moved.
    fn free_share(
        self,
        held: &Universe,
        leaders: &[Body],
        advanced: &Universe,
        may_go: impl Fn(&Body, &Body) -> bool,
    ) -> Option<f64> {
        let (universe, mut shares) = (self.universe, Vec::new());
        for start in leaders {
            let Some(end) = advanced.body(start.id()) else { continue };
            let radius_mm = start.shape().bounding_radius_mm();
            let way = Forecast { ends_mm: [start.position_mm(), end.position_mm()], radius_mm };
            if way.travel_mm() == 0 {
                continue;
            }
            let (ours, is_unknown) =
                (Shard::of(held).queuer(start.id()), self.is_unknown_solid(advanced, &end));
            let is_obstacle = |theirs: Queuer| {
                ours.is_none_or(|it| it.queues_with(&theirs) || (is_unknown && it.may_have_inside(&theirs)))
            };
            if is_unknown || ours.is_some() {
                shares.extend(self.share_before_own(start, &way, is_obstacle));
            }
            let Some(ours) = ours else { continue };
            let mut is_reserved = false;
            universe.shard.reservations.search(&way.swept(), &mut |it| {
                is_reserved |= !held.holds(it.body.id) && runs_into(&ours, &way, it)
            });
            shares.extend((is_reserved || !may_go(start, &end)).then_some(0.0));

            let hits = universe.physics.queries().cast_ray_all(way.ends_mm[0], way.ends_mm[1], Filter::new());
            let is_moving_wall = |id| {
                self.queuer(id).is_none_or(|it| it.may_have_inside(&ours)) && is_moving_solid(universe, id)
            };
            if hits.into_iter().flatten().any(|it| !held.holds(it.body) && is_moving_wall(it.body)) {
                return None;
            }
        }
        shares.into_iter().reduce(f64::min)
    }

    /// Whether a parcel has a body that must not be delayed, since others have gone on with its ghost: a moving wall, a planet, or
    /// a hollow body whose contents may have stayed behind.
    fn has_wall(self, held: &Universe, advanced: &Universe) -> bool {
        let queuer = |id| Shard::of(held).queuer(id);
        let others: Vec<_> = held.ghosts().into_iter().filter_map(queuer).collect();
        advanced.bodies().any(|body| match Shard::of(advanced).queuer(body.id()) {
            Some(ours) => others.iter().any(|it| ours.may_have_inside(it)),
            None => is_moving_solid(advanced, body.id()) && !self.is_unknown_solid(advanced, &body),
        })
    }

    /// Whether a late body has had no ghost on its way here, which would have pushed lighter ones ahead of it.
    fn is_unknown_solid(self, advanced: &Universe, body: &Body) -> bool {
        (self.universe.body(body.id()).is_none() || self.has_left_ghost(body))
            && is_solid(advanced, body.id())
            && !Shard::of(advanced).is_lasting(body.id())
    }

    /// The share of a body's way that lies before the first obstacle among this node's own bodies.
    fn share_before_own(
        self,
        body: &Body,
        way: &Forecast,
        is_obstacle: impl Fn(Queuer) -> bool,
    ) -> Option<f64> {
        let ([from_mm, to_mm], travel_mm) = (way.ends_mm, way.travel_mm());
        let (heading, queries) = (offset_m(to_mm, from_mm).normalize(), self.universe.physics.queries());
        let hits = queries.cast_shape_all(body.shape(), body.motion().angle, from_mm, to_mm, Filter::new());
        let blocks = |it: &Hit| {
            it.distance_mm + TOUCH_MM < travel_mm
                && it.normal.dot(heading) < -GRAZE_SINE
                && self.universe.holds(it.body)
                && self.queuer(it.body).is_some_and(&is_obstacle)
        };
        let free_mm = hits.into_iter().flatten().filter(blocks).map(|it| it.distance_mm).min()?;
        Some(free_mm as f64 / travel_mm as f64)
    }
}

/// Whether any body has ended up behind its place, where the rest of its queue may be.
fn is_carried_back(held: &[Body], advanced: &Universe) -> bool {
    held.iter().any(|start| {
        let way_m = advanced.body(start.id()).map(|end| offset_m(end.position_mm(), start.position_mm()));
        way_m.is_some_and(|it| it.dot(start.motion().velocity_mm_s.as_dvec2()) < 0.0)
    })
}

/// Whether others can hit a body. A passenger is met only through its carrier.
fn is_solid(universe: &Universe, id: BodyId) -> bool {
    universe.physics.aboard(id).is_none() && universe.body(id).is_some_and(|it| !it.is_trigger())
}

fn is_moving_solid(universe: &Universe, id: BodyId) -> bool {
    is_solid(universe, id) && universe.body(id).is_some_and(|it| it.motion().velocity_mm_s != IVec2::ZERO)
}
