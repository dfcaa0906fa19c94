//! The signed distance between two convex pieces, by the separating axis test, and their contact manifold.

use std::array::from_fn;
use std::hint::select_unpredictable;

use glam::DVec2;
use smallvec::SmallVec;

use super::piece::ConvexPiece;
use super::{Pose, nearest_on_segment};

/// Up to this many pairs of an edge and a corner, testing them all is quicker than the branches that would spare some.
const UNPRUNED_TESTS_MAX: usize = 64;

/// A piece with its corners and normals in some common frame.
#[derive(Default)]
pub(crate) struct PlacedPiece {
    pub points_m: SmallVec<[DVec2; 8]>,
    pub normals: SmallVec<[DVec2; 8]>,
    pub radius_m: f64,
}

/// The reference face: the edge that faces the other piece squarely, if one does.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Face {
    A(usize),
    B(usize),
    /// The nearest features are two corners. This is the corner of `a`.
    Neither(DVec2),
}

/// How far apart two pieces are.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Gap {
    /// Negative when they overlap: the shortest move that would part them.
    pub distance_m: f64,
    /// From `a` to `b`.
    pub normal: DVec2,
    pub face: Face,
}

/// One or two points, midway between the surfaces, that share a normal.
#[derive(Clone, Debug)]
pub(crate) struct Manifold {
    /// From `a` to `b`.
    pub normal: DVec2,
    pub points_m: SmallVec<[DVec2; 2]>,
}

/// An edge of one core, and the corner of the other that is least far out along its normal.
#[derive(Clone, Copy)]
struct SeparatingAxis {
    separation_m: f64,
    edge: usize,
    corner: usize,
}

/// Fills an empty list. `extend` would check for room at each item, which costs more than `place` does.
#[inline(always)]
fn fill(list: &mut SmallVec<[DVec2; 8]>, from: &[DVec2], place: impl Fn(DVec2) -> DVec2) {
    *list = if from.len() <= 8 {
        SmallVec::from_buf_and_len([DVec2::ZERO; 8], from.len())
    } else {
        SmallVec::from_vec(vec![DVec2::ZERO; from.len()])
    };
    list.iter_mut().zip(from).for_each(|(to, &from)| *to = place(from));
}

impl PlacedPiece {
    #[inline]
    pub(crate) fn new(piece: &ConvexPiece, pose: Pose) -> Self {
        let mut placed = Self::default();
        placed.set(piece, pose);
        placed
    }

    /// Fills an empty piece in place. The struct is large, and moving it would cost as much again.
    #[inline]
    pub(crate) fn set(&mut self, piece: &ConvexPiece, pose: Pose) {
        fill(&mut self.points_m, &piece.points_m, |point| pose.apply(point));
        fill(&mut self.normals, &piece.normals, |normal| pose.direction.rotate(normal));
        self.radius_m = piece.radius_m;
    }

    pub(crate) fn point(point_m: DVec2) -> Self {
        Self { points_m: SmallVec::from_slice(&[point_m]), normals: SmallVec::new(), radius_m: 0.0 }
    }

    #[inline]
    fn after(&self, index: usize) -> usize {
        if index + 1 == self.points_m.len() { 0 } else { index + 1 }
    }

    #[inline]
    fn before(&self, index: usize) -> usize {
        index.checked_sub(1).unwrap_or(self.points_m.len() - 1)
    }

    /// The corner that is least far along `direction`, and how far.
    #[inline]
    pub(crate) fn lowest(&self, direction: DVec2) -> (usize, f64) {
        let mut lowest = (0, f64::INFINITY);
        for (index, point) in self.points_m.iter().enumerate() {
            let height_m = point.dot(direction);
            let is_lower = height_m < lowest.1;
            lowest =
                (select_unpredictable(is_lower, index, lowest.0), if is_lower { height_m } else { lowest.1 });
        }
        lowest
    }

    #[inline]
    fn axes<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = SeparatingAxis> + 'a {
        self.normals.iter().zip(&self.points_m[..]).enumerate().map(|(edge, (&normal, point))| {
            let (corner, height_m) = other.lowest(normal);
            SeparatingAxis { separation_m: height_m - point.dot(normal), edge, corner }
        })
    }

    #[inline]
    fn widest_axis(&self, other: &Self) -> Option<SeparatingAxis> {
        let (normals, corners_m) = (&self.normals[..], &other.points_m[..]);
        if normals.len() * corners_m.len() > UNPRUNED_TESTS_MAX {
            return self.widest_of_many_axes(other);
        }
        let (points_m, last) = (&self.points_m[..normals.len()], normals.len().checked_sub(1)?);
        let (mut edge, mut separation_m) = (0, f64::NEG_INFINITY);
        // Two edges at a time fill a vector register.
        for edges in (0..normals.len()).step_by(2).map(|at| [at, (at + 1).min(last)]) {
            let pair = edges.map(|edge| normals[edge]);
            let (xs, ys) = (pair.map(|it| it.x), pair.map(|it| it.y));
            let heights_m = corners_m.iter().fold([f64::INFINITY; 2], |least_m, corner_m| {
                from_fn(|at| {
                    let height_m = corner_m.x * xs[at] + corner_m.y * ys[at];
                    if height_m < least_m[at] { height_m } else { least_m[at] }
                })
            });
            for at in 0..2 {
                let gap_m = heights_m[at] - points_m[edges[at]].dot(pair[at]);
                edge = select_unpredictable(gap_m > separation_m, edges[at], edge);
                separation_m = if gap_m > separation_m { gap_m } else { separation_m };
            }
        }
        Some(SeparatingAxis { separation_m, edge, corner: other.lowest(normals[edge]).0 })
    }

    fn widest_of_many_axes(&self, other: &Self) -> Option<SeparatingAxis> {
        let (mut best, corners_m) = (None::<SeparatingAxis>, &other.points_m[..]);
        for (edge, (&normal, point_m)) in self.normals.iter().zip(&self.points_m[..]).enumerate() {
            let base_m = point_m.dot(normal);
            // The lowest corner so far is seldom far out along any other normal, which then cannot be the best.
            if best.is_some_and(|it| corners_m[it.corner].dot(normal) - base_m <= it.separation_m) {
                continue;
            }
            let (corner, height_m) = other.lowest(normal);
            if best.is_none_or(|it| height_m - base_m > it.separation_m) {
                best = Some(SeparatingAxis { separation_m: height_m - base_m, edge, corner });
            }
        }
        best
    }

    /// Improves `best` with the nearest points of this core's edges and the other's corners. Returns whether
    /// it did.
    fn nearest_corner(&self, other: &Self, every_edge: bool, best: &mut (f64, DVec2, DVec2)) -> bool {
        let mut found = false;
        for axis in self.axes(other).filter(|axis| every_edge || axis.separation_m > 0.0) {
            let (from, to) = (self.points_m[axis.edge], self.points_m[self.after(axis.edge)]);
            // When two edges are parallel, the lowest corner ties with a neighbour, so those are tried too.
            for corner in [axis.corner, other.before(axis.corner), other.after(axis.corner)] {
                let theirs = other.points_m[corner];
                let ours = nearest_on_segment(from, to, theirs);
                if ours.distance_squared(theirs) < best.0 {
                    *best = (ours.distance_squared(theirs), ours, theirs);
                    found = true;
                }
            }
        }
        found
    }
}

impl Gap {
    pub(crate) fn between(a: &PlacedPiece, b: &PlacedPiece) -> Self {
        let radii_m = a.radius_m + b.radius_m;
        let corners = |on_a: DVec2, on_b: DVec2| {
            let length_m = on_a.distance(on_b);
            let normal = if length_m > 0.0 { (on_b - on_a) / length_m } else { DVec2::Y };
            Self { distance_m: length_m - radii_m, normal, face: Face::Neither(on_a) }
        };
        let (axis, owner, other, face, sign) = match (a.widest_axis(b), b.widest_axis(a)) {
            (Some(on_a), on_b) if on_b.is_none_or(|on_b| on_a.separation_m >= on_b.separation_m) => {
                (on_a, a, b, Face::A(on_a.edge), 1.0)
            }
            (_, Some(on_b)) => (on_b, b, a, Face::B(on_b.edge), -1.0),
            _ => return corners(a.points_m[0], b.points_m[0]),
        };
        let square_on =
            Self { distance_m: axis.separation_m - radii_m, normal: owner.normals[axis.edge] * sign, face };
        // Edge normals alone cannot tell two cores with no area apart when they lie in line.
        let is_flat = a.points_m.len() <= 2 && b.points_m.len() <= 2;
        let (from, to) = (owner.points_m[axis.edge], owner.points_m[owner.after(axis.edge)]);
        let along = (other.points_m[axis.corner] - from).dot(to - from);
        let overlap_m = if is_flat { -radii_m * 1e-9 } else { 0.0 };
        if axis.separation_m <= overlap_m || (0.0..=from.distance_squared(to)).contains(&along) {
            return square_on;
        }
        let mut best = (f64::INFINITY, DVec2::ZERO, DVec2::ZERO);
        a.nearest_corner(b, is_flat, &mut best);
        let (on_a, on_b) =
            if b.nearest_corner(a, is_flat, &mut best) { (best.2, best.1) } else { (best.1, best.2) };
        // Rounding must not turn a face into a corner, whose normal would be noise at this distance.
        let noise_m = (from.abs().max_element() + to.abs().max_element()) * 1e-14;
        if best.0.sqrt() <= axis.separation_m * (1.0 + 1e-12) + noise_m {
            square_on
        } else {
            corners(on_a, on_b)
        }
    }

    /// The contact manifold: the nearest point, and a second one if the reference face is within
    /// `tolerance_m` of touching there too.
    pub(crate) fn manifold(&self, a: &PlacedPiece, b: &PlacedPiece, tolerance_m: f64) -> Manifold {
        let (owner, other, edge) = match self.face {
            Face::A(edge) => (a, b, edge),
            Face::B(edge) => (b, a, edge),
            Face::Neither(corner) => {
                let point_m = corner + self.normal * (a.radius_m + self.distance_m / 2.0);
                return Manifold { normal: self.normal, points_m: SmallVec::from_slice(&[point_m]) };
            }
        };
        let (normal, origin) = (owner.normals[edge], owner.points_m[edge]);
        let tangent = normal.perp();
        let length_m = (owner.points_m[owner.after(edge)] - origin).dot(tangent);
        // The other core's edge that lies flattest on the face, as (along, above) the face.
        let lowest = other.lowest(normal).0;
        let next = match other.normals.len() {
            0 => lowest,
            _ if other.normals[lowest].dot(normal) <= other.normals[other.before(lowest)].dot(normal) => {
                other.after(lowest)
            }
            _ => other.before(lowest),
        };
        let [low, high] = [lowest, next].map(|corner| {
            let offset = other.points_m[corner] - origin;
            DVec2::new(offset.dot(tangent), offset.dot(normal))
        });
        let clipped = |end: DVec2| {
            let along_m = end.x.clamp(0.0, length_m.max(0.0));
            let share =
                if high.x == low.x { 0.0 } else { ((along_m - low.x) / (high.x - low.x)).clamp(0.0, 1.0) };
            DVec2::new(along_m, if along_m == end.x { end.y } else { low.y + (high.y - low.y) * share })
        };
        let (low, high) = (clipped(low), clipped(high));
        let midway = |end: DVec2| {
            origin + tangent * end.x + normal * ((owner.radius_m + end.y - other.radius_m) / 2.0)
        };
        let mut points_m = SmallVec::from_slice(&[midway(low)]);
        let is_touching = high.y - a.radius_m - b.radius_m <= self.distance_m.max(0.0) + tolerance_m;
        if is_touching && (high.x - low.x).abs() > tolerance_m {
            points_m.push(midway(high));
        }
        Manifold { normal: self.normal, points_m }
    }
}

#[cfg(test)]
mod tests {
    use glam::I64Vec2;
    use rand::{RngExt, SeedableRng};
    use stigma_protocol::Shape;

    use super::*;
    use crate::physics::shape::CookedShape;

    fn placed(shape: &Shape, x_m: f64, y_m: f64, angle_rad: f64) -> PlacedPiece {
        let pose = Pose { position_m: DVec2::new(x_m, y_m), direction: DVec2::from_angle(angle_rad) };
        PlacedPiece::new(&CookedShape::new(shape, 1.0).pieces[0], pose)
    }

    /// The least distance from any corner of `a` to any edge of `b`.
    fn corners_to_edges_m(a: &PlacedPiece, b: &PlacedPiece) -> f64 {
        let edges = || (0..b.points_m.len()).map(|edge| (b.points_m[edge], b.points_m[b.after(edge)]));
        let distances = |&corner: &DVec2| {
            edges().map(move |(from, to)| nearest_on_segment(from, to, corner).distance(corner))
        };
        a.points_m.iter().flat_map(distances).fold(f64::INFINITY, f64::min)
    }

    #[test]
    fn distances_agree_with_brute_force() {
        let mut random = rand_pcg::Pcg64Mcg::seed_from_u64(7);
        let wedge =
            Shape::polygon([[0, 0], [3000, 200], [2500, 900], [300, 1200], [-200, 500]].map(I64Vec2::from));
        let shapes = [Shape::circle(700), Shape::rectangle(2000, 1000), Shape::capsule(2000, 300), wedge];
        for _ in 0..20_000 {
            // Half the poses are on a grid, where edges are parallel and corners line up.
            let on_grid = random.random_bool(0.5);
            let [a, b] = [(); 2].map(|()| {
                let shape = &shapes[random.random_range(0..4)];
                let [x, y, turn] = [(); 3]
                    .map(|()| random.random_range(-3.0..3.0f64))
                    .map(|v| if on_grid { v.round() } else { v });
                placed(shape, x, y, turn * std::f64::consts::FRAC_PI_2)
            });
            let gap = Gap::between(&a, &b);
            let expected_m =
                corners_to_edges_m(&a, &b).min(corners_to_edges_m(&b, &a)) - a.radius_m - b.radius_m;
            // Where the cores overlap, no axis parts them.
            let parts = |(ours, theirs): (&PlacedPiece, &PlacedPiece)| {
                ours.axes(theirs).any(|axis| axis.separation_m > 1e-9)
            };
            if [(&a, &b), (&b, &a)].into_iter().any(parts) || gap.distance_m > 0.0 {
                assert!((gap.distance_m - expected_m).abs() < 1e-9, "{gap:?} against {expected_m}");
            }
            // The normal is an axis that shows the whole distance.
            let shown_m = b.lowest(gap.normal).1 + a.lowest(-gap.normal).1 - a.radius_m - b.radius_m;
            assert!((shown_m - gap.distance_m).abs() < 1e-6, "{gap:?} shows {shown_m}");
        }
    }

    #[test]
    fn flat_faces_touch_at_both_ends_of_their_overlap() {
        let square = Shape::rectangle(2000, 2000);
        let (a, b) = (placed(&square, 0.0, 0.0, 0.0), placed(&square, 0.5, 2.0, 0.0));
        let manifold = Gap::between(&a, &b).manifold(&a, &b, 1e-4);
        assert_eq!(manifold.normal, DVec2::Y);
        assert_eq!(manifold.points_m[..], [DVec2::new(-0.5, 1.0), DVec2::new(1.0, 1.0)]);
    }
}
