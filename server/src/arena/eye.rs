//! Which bodies one view shows.

use std::cell::Cell;
use std::ops::ControlFlow;

use stigma_protocol::wire::{Centre, View};
use stigma_protocol::{BodyId, I64Vec2, Motion, offset_m};
use stigma_zones::Universe;

use crate::replication::Wanted;

/// Nothing shows that is smaller than this share of its distance.
const RESOLUTION_RAD: f64 = 1e-6;
/// For that, nothing counts as nearer than this share of the range. So a wide view has no debris in
/// its middle, where all of it would fall on one pixel.
const NEAREST_SHARE: f64 = 1.0 / 16.0;
/// Up to this size a body shows from a distance that goes by the root of its size, so that a shot
/// close by is not crowded out by distant rocks. Above it, the distance goes by the size.
const LARGE_M: f64 = 100.0;
/// The bounds of an eye's keenness: from next to nothing, to a millimetre across the universe.
const KEENNESS: [f64; 2] = [1e-3, 1e18];
/// A body in view stays while it is within these multiples of the count and of the range.
const KEPT_COUNT_QUARTERS: usize = 5;
const KEPT_RANGE: f64 = 1.1;

/// One view, and what it took to fill it.
///
/// A search of the whole range could return the whole universe. So an eye remembers the keenness
/// that showed just enough bodies, and a look costs the same in a crowd as in the void.
pub(super) struct Eye {
    /// As the client asked for it.
    pub(super) asked: View,
    /// As the game allows it.
    pub(super) allowed: Option<View>,
    /// The last that was known of its centre, and when.
    anchor: (u64, Motion),
    /// That tick, if there has been one.
    pub(super) centred_tick: Option<u64>,
    pub(super) position_mm: I64Vec2,
    /// The highest rank that shows.
    keenness: f64,
}

/// A body's distance over this is its rank.
fn weight(size_m: f64) -> f64 {
    if size_m <= LARGE_M { size_m.sqrt() } else { size_m / LARGE_M.sqrt() }
}

impl Eye {
    /// `before` is the eye that this one replaces, whose place it has until its own is known.
    pub(super) fn new(asked: View, before: Option<&Self>) -> Self {
        let (anchor, position_mm) = before.map(|eye| (eye.anchor, eye.position_mm)).unwrap_or_default();
        let centred_tick = before.and_then(|eye| eye.centred_tick);
        Self {
            asked,
            allowed: None,
            anchor,
            centred_tick,
            position_mm,
            keenness: before.map_or(64.0, |eye| eye.keenness),
        }
    }

    /// `motion_of` gives nothing for a body that is gone or hidden.
    pub(super) fn follow(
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
        let (tick, rate) = (universe.tick(), universe.settings().tick_rate);
        self.centred_tick = motion.map(|_| tick).or(self.centred_tick);
        self.anchor = motion.map_or(self.anchor, |motion| (tick, motion));
        self.position_mm = self.anchor.1.coasted(self.anchor.0, tick, rate).position_mm;
    }

    /// How far a body stays in view.
    pub(super) fn reach_m(&self) -> f64 {
        self.allowed.map_or(f64::NEG_INFINITY, |_| self.range_m() * KEPT_RANGE)
    }

    fn range_m(&self) -> f64 {
        self.allowed.map_or(-1.0, |view| view.range_mm as f64 / 1e3)
    }

    /// From how far a body of this size shows, with the range stretched by a factor. Below zero, it never does.
    fn sight_m(&self, size_m: f64, keenness: f64, stretch: f64) -> f64 {
        let (range_m, resolved_m) = (self.range_m(), size_m / RESOLUTION_RAD);
        if resolved_m < range_m * NEAREST_SHARE {
            return -1.0;
        }
        (keenness * weight(size_m)).min(resolved_m.min(range_m) * stretch)
    }

    /// The rank of a body or a swarm, if it shows.
    pub(super) fn rank(&self, position_mm: I64Vec2, size_m: f64) -> Option<f64> {
        let gap_m = (offset_m(position_mm, self.position_mm).length() - size_m / 2.0).max(0.0);
        (gap_m <= self.sight_m(size_m, self.keenness, 1.0)).then(|| gap_m / weight(size_m))
    }

    /// The `count` bodies of the lowest ranks, and a few more that may stay but not enter.
    pub(super) fn look(
        &mut self,
        universe: &Universe,
        count: usize,
        shows: impl Fn(BodyId) -> bool,
    ) -> Vec<Wanted> {
        let kept = count * KEPT_COUNT_QUARTERS / 4 + 1;
        let (mut found, mut stride) = (self.search(universe, kept, &shows), 1.25);
        while found.len() < count
            && self.keenness * weight(1e-3) < self.reach_m()
            && self.keenness < KEENNESS[1]
        {
            self.keenness = (self.keenness * stride).min(KEENNESS[1]);
            // Ever longer strides, since an empty view may reach across a star system.
            (found, stride) = (self.search(universe, kept, &shows), stride * stride);
        }
        if found.len() > count {
            self.keenness *= (kept as f64 / found.len() as f64).sqrt();
            found.select_nth_unstable_by(count, by_rank);
            found[count..].iter_mut().for_each(|wanted| wanted.may_enter = false);
        }
        found
    }

    /// Up to `count` bodies of the lowest ranks. The eye grows duller as it finds more than that, so
    /// the search narrows while it goes.
    fn search(&mut self, universe: &Universe, count: usize, shows: impl Fn(BodyId) -> bool) -> Vec<Wanted> {
        let (keenness, mut found) = (Cell::new(self.keenness), Vec::with_capacity(2 * count));
        let trim = |found: &mut Vec<Wanted>| {
            keenness.set(found.select_nth_unstable_by(count, by_rank).1.rank.max(KEENNESS[0]));
            found.truncate(count);
        };
        let sight_m = |size_m| self.sight_m(size_m, keenness.get(), KEPT_RANGE);
        universe.scan(self.position_mm, sight_m, |blip| {
            if shows(blip.body) {
                let may_enter = blip.gap_m <= self.range_m().min(blip.size_m / RESOLUTION_RAD);
                found.push(Wanted { body: blip.body, rank: blip.gap_m / weight(blip.size_m), may_enter });
            }
            if found.len() == 2 * count {
                trim(&mut found);
            }
            ControlFlow::Continue(())
        });
        if found.len() > count {
            trim(&mut found);
        }
        self.keenness = keenness.get();
        found
    }
}

fn by_rank(a: &Wanted, b: &Wanted) -> std::cmp::Ordering {
    a.rank.total_cmp(&b.rank).then(a.body.cmp(&b.body))
}

#[cfg(test)]
mod tests {
    use stigma_zones::{BodySpec, Shape};

    use super::*;

    #[test]
    fn an_eye_finds_the_nearest_from_far_outside_a_field_to_its_middle_and_back() {
        let mut universe = Universe::default();
        for n in 0..10_000 {
            let mut spec = BodySpec::new(Shape::circle(1000));
            spec.position_mm = I64Vec2::new(n % 100, n / 100) * 50_000;
            universe.spawn(spec).unwrap();
        }
        universe.step();
        let view = View::new(Centre::Ship, 100_000_000);
        let mut eye = Eye { allowed: Some(view), ..Eye::new(view, None) };
        eye.position_mm = I64Vec2::new(-10_000_000, 2_500_007);
        eye.look(&universe, 50, |_| true);
        for step in (0..250).chain((0..250).rev()) {
            eye.position_mm.x = step * 50_000 - 10_000_000;
            let visits = std::cell::Cell::new(0);
            let seen = eye.look(&universe, 50, |_| visits.replace(visits.get() + 1) < usize::MAX);
            let distance_mm = |id| {
                (universe.body(id).unwrap().position_mm().distance_squared(eye.position_mm) as f64).sqrt()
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
