//! Where a body will be over the next ticks, and what lies round that.

use glam::{DVec2, I64Vec2};
use rustc_hash::FxHashSet;
use stigma_protocol::{BodyId, offset_m};

use crate::base::TickClock;
use crate::physics::body::{BodyProps, StoredMotion, nearest_mm};
use crate::physics::broadphase::{Aabb, SweptAabb};
use crate::physics::shape::{nearest_on_segment, segment_distance};
use crate::state::Reservation;
use crate::universe::{Body, Universe};

const ROUNDING_MM: i64 = 8;

/// A circle that moves in a line and contains a body for some ticks, if nothing hits it.
#[derive(Clone, Copy)]
pub(super) struct Forecast {
    /// Where its centre begins and ends.
    pub ends_mm: [I64Vec2; 2],
    pub radius_mm: i64,
}

impl Forecast {
    #[inline]
    pub(super) fn of(state: &StoredMotion, props: &BodyProps, ticks: u64, clock: &TickClock) -> Self {
        let [forecast] = Self::each(state, props, [ticks], clock);
        forecast
    }

    pub(super) fn of_place(place: &Reservation) -> Self {
        Self { ends_mm: place.ends_mm, radius_mm: place.radius_mm }
    }

    /// The straight way of a body to a point.
    pub(super) fn towards(body: &Body, to_mm: I64Vec2) -> Self {
        Self { ends_mm: [body.position_mm(), to_mm], radius_mm: body.shape().bounding_radius_mm() }
    }

    /// The straight way of a body from a point.
    pub(super) fn since(from_mm: I64Vec2, body: &Body) -> Self {
        Self { ends_mm: [from_mm, body.position_mm()], radius_mm: body.shape().bounding_radius_mm() }
    }

    /// One for each length of time.
    #[inline]
    pub(super) fn each<const N: usize>(
        state: &StoredMotion,
        props: &BodyProps,
        ticks: [u64; N],
        clock: &TickClock,
    ) -> [Self; N] {
        let (motion, pull_m_s2) =
            (state.now(clock).motion, state.last_acceleration_m_s2(clock).abs().element_sum());
        ticks.map(|ticks| {
            let time_s = ticks as f64 * clock.dt_s;
            let travel_mm = nearest_mm(motion.velocity_mm_s.as_dvec2() * (time_s / 1e3));
            let radius_m = props.shape.reach_m * 1.0625 + pull_m_s2 * time_s * time_s;
            Self {
                ends_mm: [motion.position_mm, motion.position_mm.saturating_add(travel_mm)],
                radius_mm: ((radius_m * 1e3) as i64).saturating_add(ROUNDING_MM),
            }
        })
    }

    #[inline]
    pub(super) fn swept(&self) -> SweptAabb {
        let [start, end] =
            self.ends_mm.map(|centre_mm| Aabb::around(centre_mm, I64Vec2::splat(self.radius_mm)));
        SweptAabb { start, end }
    }

    #[inline]
    pub(super) fn grown(self, by_mm: i64) -> Self {
        Self { radius_mm: self.radius_mm.saturating_add(by_mm), ..self }
    }

    #[inline]
    pub(super) fn travel_mm(&self) -> i64 {
        (offset_m(self.ends_mm[1], self.ends_mm[0]).length() * 1e3) as i64
    }

    /// Where the other's centre begins and ends, as seen from this one's.
    #[inline]
    pub(super) fn offsets_m(&self, other: &Self) -> [DVec2; 2] {
        [0, 1].map(|end| offset_m(other.ends_mm[end], self.ends_mm[end]))
    }

    /// Whether the two circles meet. Both must be over the same ticks.
    pub(super) fn meets(&self, other: &Self) -> bool {
        let [from_m, to_m] = self.offsets_m(other);
        let nearest_m = nearest_on_segment(from_m, to_m, DVec2::ZERO);
        nearest_m.length() * 1e3 <= self.radius_mm as f64 + other.radius_mm as f64
    }

    /// Whether the other's way is wholly within this one, whenever each is taken.
    pub(super) fn holds(&self, other: &Self) -> bool {
        other.ends_mm.iter().all(|&end_mm| {
            let [from_m, to_m] = self.ends_mm.map(|it| offset_m(it, end_mm));
            nearest_on_segment(from_m, to_m, DVec2::ZERO).length() * 1e3 + other.radius_mm as f64
                <= self.radius_mm as f64
        })
    }

    /// Whether the circle touches a reserved place anywhere on its way.
    pub(super) fn touches(&self, place: &Reservation) -> bool {
        self.crosses(&Self::of_place(place))
    }

    /// Whether this way leads over the place where another begins.
    pub(super) fn runs_over(&self, other: &Self) -> bool {
        self.crosses(&Self { ends_mm: [other.ends_mm[0]; 2], ..*other })
    }

    /// Whether the two ways overlap, whenever each is taken.
    pub(super) fn crosses(&self, other: &Self) -> bool {
        let segment = |ends_mm: [I64Vec2; 2]| ends_mm.map(|it| offset_m(it, self.ends_mm[0]));
        segment_distance(segment(self.ends_mm), segment(other.ends_mm)) * 1e3
            <= self.radius_mm as f64 + other.radius_mm as f64
    }
}

/// The bodies and ghosts that are now within `range_mm` of any of these paths, and some more. Paths that are close
/// together share one query.
pub(super) fn bodies_round(
    universe: &Universe,
    paths: impl IntoIterator<Item = Forecast>,
    range_mm: i64,
) -> FxHashSet<BodyId> {
    let (mut asked, mut found) = (FxHashSet::default(), FxHashSet::default());
    for path in paths {
        let slack_mm = range_mm.saturating_add(path.travel_mm() / 2).clamp(16, 1 << 58);
        let (cell_log2, centre_mm) = (slack_mm.ilog2() - 1, (path.ends_mm[0] >> 1) + (path.ends_mm[1] >> 1));
        let cells = path.radius_mm.saturating_add(slack_mm) >> cell_log2;
        if asked.insert((cell_log2, centre_mm >> cell_log2, cells)) {
            let radius_mm = (cells + 3).saturating_mul(1 << cell_log2);
            found.extend(universe.physics.queries().bodies_within(centre_mm, radius_mm));
        }
    }
    found
}
