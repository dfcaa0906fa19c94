//! One convex piece against a point, and against another that slides.

use glam::DVec2;

use super::TOUCH_M;
use crate::physics::shape::{Gap, PlacedPiece, nearest_on_segment};

/// Where a piece is met.
#[derive(Clone, Copy, Debug)]
pub(super) struct PieceHit {
    /// Counted from the origin, which is near the piece, and not from where the query is.
    pub distance_m: f64,
    pub point_m: DVec2,
    /// Out of the piece.
    pub normal: DVec2,
}

/// Each edge's two ends and its normal.
fn edges(piece: &PlacedPiece) -> impl Iterator<Item = (DVec2, DVec2, DVec2)> {
    let corner = |index: usize| piece.points_m[index % piece.points_m.len()];
    piece.normals.iter().enumerate().map(move |(index, &normal)| (corner(index), corner(index + 1), normal))
}

/// The point of a solid piece that is nearest to `eye_m`, and how much farther it is than the origin.
pub(super) fn nearest(piece: &PlacedPiece, eye_m: DVec2) -> PieceHit {
    let range_m = eye_m.length();
    // Subtracting one long distance from another would leave only their rounding.
    let with_excess = |point_m: DVec2| {
        let sum_m = point_m.distance(eye_m) + range_m;
        (point_m, if sum_m > 0.0 { point_m.dot(point_m - 2.0 * eye_m) / sum_m } else { 0.0 })
    };
    let (mut core_m, mut excess_m) = with_excess(piece.points_m[0]);
    let (mut height_m, mut face) = (f64::NEG_INFINITY, DVec2::Y);
    for (from, to, normal) in edges(piece) {
        let on_edge = with_excess(nearest_on_segment(from, to, eye_m));
        if on_edge.1 < excess_m {
            (core_m, excess_m) = on_edge;
        }
        if (eye_m - from).dot(normal) > height_m {
            (height_m, face) = ((eye_m - from).dot(normal), normal);
        }
    }
    let is_in_core = piece.points_m.len() > 2 && height_m <= 0.0;
    let apart_m = if is_in_core { 0.0 } else { core_m.distance(eye_m) };
    let normal = if apart_m <= height_m.max(0.0) + TOUCH_M { face } else { (eye_m - core_m) / apart_m };
    if apart_m <= piece.radius_m {
        return PieceHit { distance_m: -range_m, point_m: eye_m, normal };
    }
    PieceHit { distance_m: excess_m - piece.radius_m, point_m: core_m + normal * piece.radius_m, normal }
}

/// Where `mover` first touches `piece` as it slides along the x axis from far behind, and how far
/// it then is from where it is now.
pub(super) fn slide(mover: &PlacedPiece, piece: &PlacedPiece) -> Option<PieceHit> {
    let radii_m = mover.radius_m + piece.radius_m;
    let mut first: Option<PieceHit> = None;
    let mut offer = |distance_m: f64, core_m: DVec2, normal: DVec2| {
        if first.is_none_or(|first| distance_m < first.distance_m) {
            first = Some(PieceHit { distance_m, point_m: core_m + normal * piece.radius_m, normal });
        }
    };
    for (from, to, normal) in edges(piece).filter(|(.., normal)| normal.x < 0.0) {
        for &corner in &mover.points_m {
            let lead_m = corner - normal * radii_m;
            if let Some(crossing_m) = crossing(from, to, lead_m.y) {
                offer(crossing_m.x - lead_m.x, crossing_m, normal);
            }
        }
    }
    for (from, to, normal) in edges(mover).filter(|(.., normal)| normal.x > 0.0) {
        for &corner in &piece.points_m {
            let lead_m = corner - normal * radii_m;
            if let Some(crossing_m) = crossing(from, to, lead_m.y) {
                offer(lead_m.x - crossing_m.x, corner, -normal);
            }
        }
    }
    for ours in mover.points_m.iter().filter(|_| radii_m > 0.0) {
        for &theirs in piece.points_m.iter().filter(|theirs| (ours.y - theirs.y).abs() <= radii_m + TOUCH_M) {
            let aside_m = (ours.y - theirs.y).clamp(-radii_m, radii_m);
            let short_m = ((radii_m - aside_m) * (radii_m + aside_m)).sqrt();
            offer(theirs.x - ours.x - short_m, theirs, DVec2::new(-short_m, aside_m) / radii_m);
        }
    }
    first
}

/// The point of an edge at the height `y_m`. A level edge is left to the corners at its ends.
fn crossing(from: DVec2, to: DVec2, y_m: f64) -> Option<DVec2> {
    let (low_m, high_m) = (from.y.min(to.y), from.y.max(to.y));
    (high_m - low_m > TOUCH_M && low_m - TOUCH_M <= y_m && y_m <= high_m + TOUCH_M)
        .then(|| from + (to - from) * ((y_m - from.y) / (to.y - from.y)).clamp(0.0, 1.0))
}

/// A point of `piece` and the way out of it, if `other` is within `touch_m` of it.
pub(super) fn overlap(other: &PlacedPiece, piece: &PlacedPiece, touch_m: f64) -> Option<(DVec2, DVec2)> {
    let gap = Gap::between(piece, other);
    (gap.distance_m <= touch_m).then(|| {
        // Midway between the surfaces is outside a small piece that lies deep in a large one.
        let midway_m = gap.manifold(piece, other, touch_m).points_m[0];
        (nearest(piece, nearest(other, midway_m).point_m).point_m, gap.normal)
    })
}
