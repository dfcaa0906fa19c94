//! Whether the straight way from a late body's reserved place is free, as things are now on the receiver.

use glam::{DVec2, IVec2};
use stigma_protocol::{BodyId, offset_m};

use super::Shard;
use super::closed_border::{follows, runs_into};
use super::containers::is_within;
use super::forecast::Forecast;
use crate::physics::body::{BodyProps, Queuer};
use crate::physics::query::{Filter, Hit};
use crate::state::Reservation;
use crate::universe::{Body, Universe};

/// A body may end up this deep in another, so that it can end up touching it.
pub(super) const TOUCH_MM: i64 = 20;
/// One that meets another at a smaller angle than this only slides along it.
const GRAZE_SINE: f64 = 0.05;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Clearance {
    Free,
    /// Only this share of it is.
    Share(f64),
    /// A wall has moved onto it. The body must get ahead of that, even if it `is_blocked` by something else.
    Swept {
        is_blocked: bool,
    },
}

impl Shard<'_> {
    /// For a body that is at `start` while its parcel is `held`, and at `end` once that has `advanced`. A way that this node does
    /// not know counts as blocked.
    pub(super) fn clearance(
        self,
        [held, advanced]: [&Universe; 2],
        [start, end]: [&Body; 2],
        is_way_known: bool,
    ) -> Clearance {
        let (universe, way) = (self.universe, Forecast::towards(start, end.position_mm()));
        let (ours, is_unknown) = (Shard::of(held).queuer(start.id()), self.is_unknown_solid(advanced, end));
        if way.travel_mm() == 0 || (ours.is_none() && !is_unknown) {
            return Clearance::Free;
        }
        let ([from_mm, to_mm], queries) = (way.ends_mm, universe.physics.queries());
        // One that turns on its way must fit both as it begins and as it ends.
        let mut angles = vec![start.motion().angle, end.motion().angle];
        angles.dedup();
        let cast = |angle| queries.cast_shape_all(start.shape(), angle, from_mm, to_mm, Filter::new());
        let hits: Vec<_> = angles.into_iter().flat_map(cast).flatten().collect();
        let is_before_end = |it: &Hit| it.distance_mm + TOUCH_MM < way.travel_mm();
        let reservations = &universe.shard.reservations;
        let is_followers =
            |it: &Reservation| reservations.get(start.id()).is_some_and(|own| follows([it, own], &way));
        let is_reserved = |ours: Queuer| {
            reservations.any(&way.swept(), |it| {
                !(held.holds(it.body.id) || is_followers(it)) && runs_into(&ours, &way, it)
            })
        };
        let is_obstacle = |theirs: Queuer| {
            ours.is_none_or(|it| it.queues_with(&theirs) || (is_unknown && it.may_have_inside(&theirs)))
        };
        let heading = offset_m(to_mm, from_mm).normalize();
        let blocks = |it: &&Hit| {
            is_before_end(it)
                && is_head_on(it, heading)
                && universe.holds(it.body)
                && self.queuer(it.body).is_some_and(is_obstacle)
        };
        let free_mm = match ours.is_some_and(|it| !is_way_known || is_reserved(it)) {
            true => Some(0),
            false => hits.iter().filter(blocks).map(|it| it.distance_mm).min(),
        };
        let sweeps = |it: &Hit| ours.is_some_and(|ours| self.sweeps(it.body, &ours)) && !held.holds(it.body);
        if hits.iter().any(|it| is_before_end(it) && sweeps(it)) {
            return Clearance::Swept { is_blocked: free_mm.is_some() };
        }
        free_mm.map_or(Clearance::Free, |it| Clearance::Share(it as f64 / way.travel_mm() as f64))
    }

    /// Whether a body does not queue, or may have `other` inside it.
    pub(super) fn is_fixed_for(self, id: BodyId, other: &Queuer) -> bool {
        self.queuer(id).is_none_or(|it| it.may_have_inside(other))
    }

    /// Whether a body is a moving wall that does not stop for the reserved place of `other`.
    pub(super) fn sweeps(self, id: BodyId, other: &Queuer) -> bool {
        self.is_fixed_for(id, other) && is_moving_solid(self.universe, id)
    }

    /// Whether others have gone on with a late body's ghost, so that it must not be delayed. That holds for a moving wall, a planet,
    /// and a container whose contents may have stayed behind.
    pub(super) fn has_gone_ahead(
        self,
        [held, advanced]: [&Universe; 2],
        id: BodyId,
        hollow_ghosts: &[Queuer],
    ) -> bool {
        let Some((start, end)) = held.body(id).zip(advanced.body(id)) else { return false };
        let Some(ours) = Shard::of(held).queuer(id) else {
            return is_moving_solid(advanced, id) && !self.is_unknown_solid(advanced, &end);
        };
        let props = |id| held.store().get::<BodyProps>(held.store().entity(id));
        if !(props(id).is_jointed || props(id).is_hollow()) {
            return false;
        }
        // An assembly is taken to enclose what is within two of its parts' lengths.
        let radii = if props(id).is_jointed { 4 } else { 1 };
        let near = held
            .physics
            .queries()
            .bodies_within(start.position_mm(), radii * start.shape().bounding_radius_mm());
        let ghosts =
            near.into_iter().filter(|&id| !held.holds(id)).filter_map(|id| Shard::of(held).queuer(id));
        let is_inside = |other: &Queuer| {
            ours.may_have_inside(other) && held.body(other.id).is_some_and(|it| is_within(&it, radii, &start))
        };
        // The ghost of another container's contents soon flies out of it.
        let is_rivals = |other: &Queuer| {
            hollow_ghosts.iter().any(|it| it.queues_with(&ours) && it.may_have_inside(other))
        };
        ghosts.filter(is_inside).any(|it| !is_rivals(&it))
    }

    pub(super) fn hollow_ghosts(self) -> Vec<Queuer> {
        let store = self.universe.store();
        let is_hollow = |&id: &BodyId| store.get::<BodyProps>(store.entity(id)).is_hollow();
        self.universe.ghosts().into_iter().filter(is_hollow).filter_map(|id| self.queuer(id)).collect()
    }

    /// Whether a late body has had no ghost on its way here, which would have pushed lighter ones ahead of it.
    fn is_unknown_solid(self, advanced: &Universe, body: &Body) -> bool {
        (self.universe.body(body.id()).is_none() || self.has_left_ghost(body))
            && is_solid(advanced, body.id())
            && !Shard::of(advanced).is_lasting(body.id())
    }
}

/// Whether a hit stops a body that goes this way.
pub(super) fn is_head_on(hit: &Hit, heading: DVec2) -> bool {
    hit.normal.dot(heading) < -GRAZE_SINE
}

/// Whether others can hit a body. A passenger is met only through its carrier.
fn is_solid(universe: &Universe, id: BodyId) -> bool {
    universe.physics.aboard(id).is_none() && universe.body(id).is_some_and(|it| !it.is_trigger())
}

fn is_moving_solid(universe: &Universe, id: BodyId) -> bool {
    is_solid(universe, id) && universe.body(id).is_some_and(|it| it.motion().velocity_mm_s != IVec2::ZERO)
}
