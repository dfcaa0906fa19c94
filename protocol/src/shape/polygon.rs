//! Which lists of corners make a polygon.

use std::sync::Arc;

use glam::I64Vec2;

use super::{POLYGON_POINTS_MAX, ShapeError, check_point};

/// If dropping near corners changes the area by more than this share, the outline is drawn in millimetres on purpose.
const AREA_CHANGE_SHARE_MAX: f64 = 0.01;

/// Checks that `points_mm` make a simple polygon.
pub(super) fn check(points_mm: &[I64Vec2]) -> Result<(), ShapeError> {
    let count = points_mm.len();
    if !(3..=POLYGON_POINTS_MAX).contains(&count) {
        return Err(ShapeError::PointCount(count));
    }
    points_mm.iter().try_for_each(|&point| check_point(point))?;
    let side = |a: I64Vec2, b: I64Vec2, p: I64Vec2| {
        let (edge, to) = (b - a, p - a);
        (i128::from(edge.x) * i128::from(to.y) - i128::from(edge.y) * i128::from(to.x)).signum()
    };
    for i in 0..count {
        let (a, b) = (points_mm[i], points_mm[(i + 1) % count]);
        for j in (0..count).filter(|&j| j != i && j != (i + 1) % count) {
            let (c, d) = (points_mm[j], points_mm[(j + 1) % count]);
            let on_edge = side(a, b, c) == 0 && c.cmpge(a.min(b)).all() && c.cmple(a.max(b)).all();
            let crosses = side(a, b, c) * side(a, b, d) < 0 && side(c, d, a) * side(c, d, b) < 0;
            if on_edge || crosses {
                return Err(ShapeError::NotSimple { corner_mm: c });
            }
        }
    }
    Ok(())
}

/// Drops each corner that is within a millimetre of its neighbour. Where that would spoil a fine outline, only exact
/// repeats are dropped.
pub(super) fn without_repeats(points_mm: Arc<[I64Vec2]>) -> Arc<[I64Vec2]> {
    let coarse_mm = spaced_over(&points_mm, 1);
    if coarse_mm.len() == points_mm.len() {
        return points_mm;
    }
    let fine_mm = spaced_over(&points_mm, 0);
    let keeps_area = || (area_mm2(&coarse_mm) / area_mm2(&fine_mm) - 1.0).abs() <= AREA_CHANGE_SHARE_MAX;
    let is_spoilt = || check(&fine_mm).is_ok() && !(check(&coarse_mm).is_ok() && keeps_area());
    let is_fine = coarse_mm.len() < 3 || is_spoilt();
    if is_fine { fine_mm.into() } else { coarse_mm.into() }
}

/// The corners that are more than `gap_mm` from the one before, on either axis.
fn spaced_over(points_mm: &[I64Vec2], gap_mm: u64) -> Vec<I64Vec2> {
    let is_near = |a: I64Vec2, b: I64Vec2| a.x.abs_diff(b.x).max(a.y.abs_diff(b.y)) <= gap_mm;
    let mut kept_mm = points_mm.to_vec();
    kept_mm.dedup_by(|next, last| is_near(*next, *last));
    while matches!(kept_mm[..], [first, .., last] if is_near(first, last)) {
        kept_mm.pop();
    }
    kept_mm
}

fn area_mm2(points_mm: &[I64Vec2]) -> f64 {
    let spoke_mm = |point_mm: I64Vec2| (point_mm - points_mm[0]).as_dvec2();
    points_mm.windows(2).map(|edge| spoke_mm(edge[0]).perp_dot(spoke_mm(edge[1]))).sum::<f64>() / 2.0
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Part, PartId, Primitive, Shape};

    fn as_given(points: &[[i64; 2]]) -> Primitive {
        Primitive::Polygon { points_mm: points.iter().copied().map(I64Vec2::from).collect() }
    }

    #[test]
    fn polygons_may_be_concave_and_a_tangled_one_names_a_corner() {
        assert_eq!(as_given(&[[0, 0], [9, 0], [9, 9], [5, 2], [0, 9]]).validate(), Ok(()));
        for (bad, corner) in [
            (&[[0, 0], [9, 9], [9, 0], [0, 9]][..], [9, 0]),
            (&[[0, 0], [4, 4], [8, 8]], [4, 4]),
            (&[[0, 0], [9, 0], [9, 9], [5, 0], [0, 9]], [5, 0]),
        ] {
            let refusal = ShapeError::NotSimple { corner_mm: corner.into() };
            assert_eq!(Shape::from(as_given(bad)).validate(), Err(refusal), "{bad:?}");
        }
    }

    #[test]
    fn repeated_and_near_corners_are_dropped() {
        let clean = as_given(&[[0, 0], [900, 0], [900, 900], [0, 900]]);
        for drawn in [
            &[[0, 0], [900, 0], [900, 0], [900, 0], [900, 900], [0, 900]][..],
            &[[0, 0], [900, 0], [900, 900], [0, 900], [0, 0], [0, 0]],
            &[[0, 0], [900, 0], [899, 0], [900, 900], [901, 899], [0, 900], [1, -1]],
        ] {
            assert_eq!(Shape::from(as_given(drawn)), Shape::Primitive(clean.clone()));
            assert_eq!(Part::new(PartId(0), as_given(drawn), I64Vec2::ZERO).shape, clean);
        }
    }

    #[test]
    fn an_outline_that_is_a_millimetre_thick_keeps_its_corners() {
        for fine in [
            &[[0, 0], [1, 0], [0, 1]][..],
            &[[0, 0], [900, 0], [900, 1], [0, 1]],
            &[[0, 0], [900, 0], [900, 1], [1, 1], [1, 900], [0, 900]],
        ] {
            assert_eq!(Shape::from(as_given(fine)), Shape::Primitive(as_given(fine)));
        }
    }
}
