//! Which bodies a player sees.

use stigma_protocol::{BodyId, I64Vec2, offset_m};
use stigma_zones::Universe;

use crate::replication::Feed;

/// The first search's reach, and the least by which one grows.
const STEP_MM_MIN: i64 = 16_000;
/// How often one look may widen its search. The next look goes on from there.
const WIDENINGS_MAX: usize = 16;

/// How much a player may see.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ViewLimits {
    /// How many of the nearest bodies come into view. They stay while a quarter more are nearer.
    pub(crate) bodies: usize,
    /// How near they must be. They stay until a tenth farther.
    pub(crate) range_mm: i64,
}

impl Default for ViewLimits {
    fn default() -> Self {
        Self { bodies: 256, range_mm: 100_000_000 }
    }
}

/// Finds the bodies nearest a ship.
///
/// A search of the whole range could return the whole universe. So a view remembers the reach that
/// held just enough bodies, and a look costs the same in a crowd as in the void.
pub(super) struct View {
    reach_mm: i64,
    /// How much more reach should bring a fair number of further bodies.
    step_mm: i64,
}

impl Default for View {
    fn default() -> Self {
        Self { reach_mm: STEP_MM_MIN, step_mm: STEP_MM_MIN }
    }
}

impl View {
    /// The bodies to show from `centre_mm`, nearest first. `feed` has those that are shown now.
    pub(super) fn look(
        &mut self,
        universe: &Universe,
        centre_mm: I64Vec2,
        limits: ViewLimits,
        feed: &Feed,
    ) -> impl Iterator<Item = BodyId> {
        let mut found = self.search(universe, centre_mm, limits);
        found.extend(feed.bodies());
        found.sort_unstable();
        found.dedup();
        let bodies = found.into_iter().filter_map(|id| universe.body(id));
        let mut ranked: Vec<_> = bodies
            .map(|body| {
                let distance_mm = (offset_m(body.position_mm(), centre_mm).length() * 1000.0) as i64;
                ((distance_mm - body.shape().bounding_radius_mm()).max(0), body.id())
            })
            .collect();
        ranked.sort_unstable();

        if let Some(&(gap_mm, _)) = ranked.get(2 * limits.bodies) {
            self.reach_mm = self.reach_mm.min(gap_mm);
        }
        if ranked.len() >= limits.bodies {
            self.step_mm = (self.reach_mm - ranked[limits.bodies / 2].0).max(STEP_MM_MIN);
        }

        // The margins keep a body at the edge from entering and leaving over and over.
        let kept_mm = limits.range_mm.saturating_add(limits.range_mm / 10);
        let candidates = ranked.into_iter().take(limits.bodies + limits.bodies / 4).enumerate();
        candidates.filter_map(move |(rank, (gap_mm, id))| {
            let enters = rank < limits.bodies && gap_mm <= limits.range_mm;
            (enters || (gap_mm <= kept_mm && feed.has(id))).then_some(id)
        })
    }

    fn search(&mut self, universe: &Universe, centre_mm: I64Vec2, limits: ViewLimits) -> Vec<BodyId> {
        self.reach_mm = self.reach_mm.min(limits.range_mm);
        let mut found = universe.bodies_within(centre_mm, self.reach_mm);
        for _ in 0..WIDENINGS_MAX {
            if found.len() >= limits.bodies || self.reach_mm == limits.range_mm {
                break;
            }
            self.reach_mm = self.reach_mm.saturating_add(self.step_mm).min(limits.range_mm);
            self.step_mm = self.step_mm.saturating_mul(2);
            found = universe.bodies_within(centre_mm, self.reach_mm);
        }
        found
    }
}

#[cfg(test)]
mod tests {
    use stigma_zones::{BodySpec, Settings, Shape};

    use super::*;

    #[test]
    fn a_look_searches_few_more_bodies_than_it_shows() {
        let mut universe = Universe::new(Settings::default()).unwrap();
        for n in 0..10_000 {
            let mut spec = BodySpec::new(Shape::circle(1000));
            spec.position_mm = I64Vec2::new(n % 100, n / 100) * 50_000;
            universe.spawn(spec).unwrap();
        }
        let (limits, feed) = (ViewLimits { bodies: 50, ..ViewLimits::default() }, Feed::default());
        let mut view = View::default();
        // From far outside the field, into its middle, and out again.
        for step in (0..250).chain((0..250).rev()) {
            let centre_mm = I64Vec2::new(step * 50_000 - 10_000_000, 2_500_007);
            let seen: Vec<_> = view.look(&universe, centre_mm, limits, &feed).collect();
            let mut nearest: Vec<_> = universe.bodies().collect();
            nearest.select_nth_unstable_by_key(49, |body| body.position_mm().distance_squared(centre_mm));
            let farthest_mm2 = nearest[49].position_mm().distance_squared(centre_mm) as f64;
            assert_eq!(seen.len(), 50);
            for id in seen {
                let mm2 = universe.body(id).unwrap().position_mm().distance_squared(centre_mm) as f64;
                assert!(mm2.sqrt() <= farthest_mm2.sqrt() + 1.0, "{id} at step {step}");
            }
            assert!(universe.bodies_within(centre_mm, view.reach_mm).len() <= 110, "at step {step}");
        }
    }
}
