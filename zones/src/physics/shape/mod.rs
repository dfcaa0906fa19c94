//! Shapes in `f64` metres, and the distance between them.
//!
//! Every shape is cooked into convex pieces with rounded edges, centred on its centre of mass. A cooked shape
//! never changes, and all bodies of one shape share it. Distances come from the separating axis test, and
//! contact points from clipping one edge against another. Nothing here knows of bodies or of time.

mod connectivity;
mod cooked;
mod decompose;
mod gap;
mod mass;
pub(crate) mod outline;
mod piece;
mod piece_tree;

use glam::DVec2;

pub(crate) use self::cooked::{CookedShape, ShapeCache};
pub(crate) use self::gap::{Face, Gap, Manifold, PlacedPiece};
pub use self::mass::Mass;
pub(crate) use self::mass::check_mass;
pub(crate) use self::outline::RapierShape;
pub(crate) use self::piece::ConvexPiece;

/// A position and a turn.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Pose {
    pub position_m: DVec2,
    /// The unit vector along the turned x axis.
    pub direction: DVec2,
}

impl Pose {
    #[inline]
    pub(crate) fn apply(&self, point_m: DVec2) -> DVec2 {
        self.position_m + self.direction.rotate(point_m)
    }
}

/// `vector` as seen from axes turned to `direction`.
#[inline]
pub(crate) fn unrotate(direction: DVec2, vector: DVec2) -> DVec2 {
    DVec2::new(direction.dot(vector), direction.perp_dot(vector))
}

/// The point of the segment from `a` to `b` that is nearest to `point`.
#[inline]
pub(crate) fn nearest_on_segment(a: DVec2, b: DVec2, point: DVec2) -> DVec2 {
    let edge = b - a;
    let along = (point - a).dot(edge);
    if along <= 0.0 {
        a
    } else if along >= edge.length_squared() {
        b
    } else {
        a + edge * (along / edge.length_squared())
    }
}

/// The least distance between two segments.
pub(crate) fn segment_distance(one: [DVec2; 2], other: [DVec2; 2]) -> f64 {
    let straddles =
        |[a, b]: [DVec2; 2], [c, d]: [DVec2; 2]| (b - a).perp_dot(c - a) * (b - a).perp_dot(d - a) < 0.0;
    if straddles(one, other) && straddles(other, one) {
        return 0.0;
    }
    let to_ends =
        |[a, b]: [DVec2; 2], ends: [DVec2; 2]| ends.map(|it| nearest_on_segment(a, b, it).distance(it));
    to_ends(one, other).into_iter().chain(to_ends(other, one)).fold(f64::INFINITY, f64::min)
}
