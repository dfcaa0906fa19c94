//! Convex pieces as rapier's shapes.

use glam::DVec2;
use rapier2d::prelude::{Pose, Rotation, SharedShape};

use super::cooked::CookedShape;
use super::piece::ConvexPiece;

/// A shape, and where it sits on its body.
pub(crate) type RapierShape = (Pose, SharedShape);

#[inline]
pub(crate) fn pose(position: DVec2, direction: DVec2) -> Pose {
    Pose::from_parts(
        position.as_vec2(),
        Rotation::from_cos_sin_unchecked(direction.x as f32, direction.y as f32),
    )
}

/// A convex core with anticlockwise corners, grown by `radius_m`. Nothing, if it is too thin for `f32`.
pub(crate) fn convex(points_m: &[DVec2], radius_m: f64, unit_m: f64) -> Option<RapierShape> {
    let (scaled, radius) = (|point_m: DVec2| (point_m / unit_m).as_vec2(), (radius_m / unit_m) as f32);
    match *points_m {
        [] => None,
        [_] | [_, _] if radius_m == 0.0 => None,
        [centre_m] => Some((pose(centre_m / unit_m, DVec2::X), SharedShape::ball(radius))),
        [from_m, to_m] => Some((Pose::IDENTITY, SharedShape::capsule(scaled(from_m), scaled(to_m), radius))),
        // Boxes have a quicker and more exact test of their own.
        [a, b, c, d] if is_rectangle([a, b, c, d]) => {
            let half = scaled(DVec2::new(a.distance(b), b.distance(c)) / 2.0);
            Some((pose((a + c) / (2.0 * unit_m), (b - a).normalize()), SharedShape::cuboid(half.x, half.y)))
        }
        _ => {
            let mut points: Vec<_> = points_m.iter().copied().map(scaled).collect();
            points.dedup();
            let exact = SharedShape::convex_polyline_unmodified(points.clone());
            Some((Pose::IDENTITY, exact.or_else(|| SharedShape::convex_hull(&points))?))
        }
    }
}

fn is_rectangle([a, b, c, d]: [DVec2; 4]) -> bool {
    let shortest_m = a.distance(b).min(b.distance(c));
    (a + c).distance(b + d) < 1e-9 * shortest_m && (a.distance(c) - b.distance(d)).abs() < 1e-9 * shortest_m
}

/// A whole piece. One that is too thin for `f32` becomes a dot.
pub(crate) fn of_piece(piece: &ConvexPiece, unit_m: f64) -> RapierShape {
    convex(&piece.points_m, piece.radius_m, unit_m)
        .unwrap_or_else(|| (pose(piece.centre_m / unit_m, DVec2::X), SharedShape::ball(0.0)))
}

/// A whole shape round its centre of mass, with its pieces in order.
pub(crate) fn of_shape(shape: &CookedShape, unit_m: f64) -> RapierShape {
    // Most zones that a shape joins have the same unit of length, and sharing its outline keeps that in the
    // CPU's cache.
    let (kept_m, kept) = &**shape.outline.get_or_init(|| Box::new((unit_m, build(shape, unit_m))));
    if *kept_m == unit_m { kept.clone() } else { build(shape, unit_m) }
}

fn build(shape: &CookedShape, unit_m: f64) -> RapierShape {
    match &shape.pieces[..] {
        [piece] => of_piece(piece, unit_m),
        pieces => (
            Pose::IDENTITY,
            SharedShape::compound(pieces.iter().map(|piece| of_piece(piece, unit_m)).collect()),
        ),
    }
}
