//! Which bodies one view shows.

use stigma_protocol::wire::{Centre, View};
use stigma_protocol::{BodyId, I64Vec2, Motion, offset_m};
use stigma_zones::Universe;
use stigma_zones::query::Blip;
use stigma_zones::shard::{Lookout, Shard};

use crate::replication::feed::Interest;

/// A cutoff that shows a millimetre across the universe.
const RANK_CUTOFF_MAX: f64 = 1e18;
/// A body in view stays while it is within this multiple of the count.
const KEPT_COUNT_QUARTERS: usize = 5;

/// One view, and what it took to fill it.
///
/// A search of the whole range could return the whole universe. So a query remembers the cutoff that showed just
/// enough bodies, and begins there the next time.
pub(crate) struct InterestQuery {
    /// As the client asked for it.
    pub(crate) asked: View,
    /// As the game allows it.
    pub(crate) allowed: Option<View>,
    /// The last known motion of its centre, from which it coasts.
    centre: Motion,
    /// The tick of that motion. None, if the centre has never been known.
    pub(crate) centred_tick: Option<u64>,
    pub(crate) position_mm: I64Vec2,
    /// The highest rank that shows.
    rank_cutoff: f64,
}

impl InterestQuery {
    /// `before` is the query that this one replaces, whose centre it has until its own is known. It shows what that one
    /// did until the game has been asked, or all that needs a correction meanwhile would leave the view.
    pub(crate) fn new(asked: View, before: Option<&Self>) -> Self {
        let (centre, position_mm) = before.map(|query| (query.centre, query.position_mm)).unwrap_or_default();
        let centred_tick = before.and_then(|query| query.centred_tick);
        Self {
            asked,
            allowed: before.and_then(|query| query.allowed),
            centre,
            centred_tick,
            position_mm,
            rank_cutoff: before.map_or(64.0, |query| query.rank_cutoff),
        }
    }

    /// Moves the view to its centre. `motion_of` gives nothing for a body that is gone or hidden, and the view then
    /// coasts.
    pub(crate) fn follow(
        &mut self,
        universe: &Universe,
        ship: Option<BodyId>,
        motion_of: impl Fn(BodyId) -> Option<Motion>,
    ) {
        let motion = match self.allowed.map(|view| view.centre) {
            Some(Centre::Ship) => ship.and_then(motion_of),
            Some(Centre::Body(body)) => motion_of(body),
            Some(Centre::Point(position_mm)) => Some(Motion { position_mm, ..Motion::default() }),
            _ => None,
        };
        let tick = universe.tick();
        let rate = universe.settings().tick_rate;
        self.centred_tick = motion.map(|_| tick).or(self.centred_tick);
        self.centre = motion.unwrap_or(self.centre);
        self.position_mm = self.centre.coasted(self.centred_tick.unwrap_or(0), tick, rate).position_mm;
    }

    /// How far from the centre a body may stay in view.
    pub(crate) fn reach_m(&self) -> f64 {
        self.allowed.map_or(f64::NEG_INFINITY, |_| self.range_m() * Lookout::KEPT_RANGE)
    }

    fn range_m(&self) -> f64 {
        self.allowed.map_or(-1.0, |view| view.range_mm as f64 / 1e3)
    }

    fn lookout(&self) -> Lookout {
        Lookout { position_mm: self.position_mm, range_m: self.range_m(), rank_cutoff: self.rank_cutoff }
    }

    /// The rank of a body or a swarm, if it shows.
    pub(crate) fn rank(&self, position_mm: I64Vec2, size_m: f64) -> Option<f64> {
        let gap_m = (offset_m(position_mm, self.position_mm).length() - size_m / 2.0).max(0.0);
        (gap_m <= self.lookout().sight_m(size_m, 1.0)).then(|| gap_m / Lookout::weight(size_m))
    }

    /// The `count` bodies of the lowest ranks, and a few more that may stay but not enter.
    pub(crate) fn look(
        &mut self,
        universe: &Universe,
        count: usize,
        shows: impl Fn(BodyId) -> bool,
    ) -> Vec<Interest> {
        let kept = count * KEPT_COUNT_QUARTERS / 4 + 1;
        let mut found = self.search(universe, kept, &shows);
        let mut stride = 1.25;
        while found.len() < count
            && self.rank_cutoff * Lookout::weight(1e-3) < self.reach_m()
            && self.rank_cutoff < RANK_CUTOFF_MAX
        {
            self.rank_cutoff = (self.rank_cutoff * stride).min(RANK_CUTOFF_MAX);
            // Ever longer strides, since an empty view may reach across a star system.
            found = self.search(universe, kept, &shows);
            stride = stride * stride;
        }
        Shard::of(universe).subscribe_view(self.lookout(), kept);
        if found.len() > count {
            self.rank_cutoff *= (kept as f64 / found.len() as f64).sqrt();
            found.select_nth_unstable_by(count, by_rank);
            found[count..].iter_mut().for_each(|wanted| wanted.may_enter = false);
        }
        found
    }

    /// Up to `count` bodies of the lowest ranks. It lowers the cutoff if there are more.
    fn search(&mut self, universe: &Universe, count: usize, shows: impl Fn(BodyId) -> bool) -> Vec<Interest> {
        let mut lookout = self.lookout();
        let found = Shard::of(universe).look(&mut lookout, count, shows);
        self.rank_cutoff = lookout.rank_cutoff;
        let interest =
            |(rank, it): (f64, Blip)| Interest { body: it.body, rank, may_enter: lookout.admits(&it) };
        found.into_iter().map(interest).collect()
    }
}

fn by_rank(a: &Interest, b: &Interest) -> std::cmp::Ordering {
    a.rank.total_cmp(&b.rank).then(a.body.cmp(&b.body))
}

#[cfg(test)]
mod tests {
    use stigma_zones::{BodySpec, Shape};

    use super::*;

    #[test]
    fn a_query_finds_the_nearest_from_far_outside_a_field_to_its_middle_and_back() {
        let mut universe = Universe::default();
        for n in 0..10_000 {
            let mut spec = BodySpec::new(Shape::circle(1000));
            spec.position_mm = I64Vec2::new(n % 100, n / 100) * 50_000;
            universe.spawn(spec).unwrap();
        }
        universe.step();
        let view = View::new(Centre::Ship, 100_000_000);
        let mut query = InterestQuery { allowed: Some(view), ..InterestQuery::new(view, None) };
        query.position_mm = I64Vec2::new(-10_000_000, 2_500_007);
        query.look(&universe, 50, |_| true);
        for step in (0..250).chain((0..250).rev()) {
            query.position_mm.x = step * 50_000 - 10_000_000;
            let visits = std::cell::Cell::new(0);
            let seen = query.look(&universe, 50, |_| visits.replace(visits.get() + 1) < usize::MAX);
            let distance_mm = |id| {
                (universe.body(id).unwrap().position_mm().distance_squared(query.position_mm) as f64).sqrt()
            };
            let mut all_mm: Vec<_> = universe.bodies().map(|body| distance_mm(body.id())).collect();
            let farthest_mm = *all_mm.select_nth_unstable_by(49, f64::total_cmp).1;
            let entering: Vec<_> = seen.iter().filter(|wanted| wanted.may_enter).collect();
            assert_eq!(entering.len(), 50, "at step {step}");
            assert!(
                entering.iter().all(|wanted| distance_mm(wanted.body) <= farthest_mm + 1.0),
                "at step {step}"
            );
            assert!(visits.get() <= 1500, "{} visits at step {step}", visits.get());
        }
    }
}
