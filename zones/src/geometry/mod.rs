//! Shapes in `f64` metres. Every shape is a set of convex pieces with rounded edges.

mod decompose;
mod gap;
mod hull;
mod piece;

use glam::DVec2;

pub(crate) use gap::{Face, Gap, Manifold, Placed};
pub(crate) use hull::{Hull, Hulls};
pub(crate) use piece::Piece;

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
