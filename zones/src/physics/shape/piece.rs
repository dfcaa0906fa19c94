//! One convex piece of a shape.

use std::f64::consts::PI;

use glam::DVec2;
use smallvec::SmallVec;
use stigma_protocol::{Layer, PartId, Primitive};

use super::{Pose, decompose, nearest_on_segment};

/// A convex core grown by a radius: a point makes a disc, and two make a capsule.
#[derive(Clone, Debug)]
pub(crate) struct ConvexPiece {
    pub part: PartId,
    /// That of its part, if it has its own.
    pub layer: Option<Layer>,
    /// The core's corners, anticlockwise.
    pub points_m: SmallVec<[DVec2; 4]>,
    /// The outward normal of the edge from each corner to the next. A disc has none.
    pub normals: SmallVec<[DVec2; 4]>,
    pub radius_m: f64,
    /// The centroid, and the centre of the bounding circle.
    pub centre_m: DVec2,
    /// The radius of the bounding circle.
    pub reach_m: f64,
    /// The least width.
    pub thickness_m: f64,
    pub area_m2: f64,
    /// The second moment of area about the centroid.
    pub moment_m4: f64,
}

impl ConvexPiece {
    /// The pieces of `primitive`, placed at `pose`.
    pub(super) fn of(primitive: &Primitive, part: PartId, pose: Pose) -> Vec<Self> {
        let piece = |points_mm: &[DVec2], radius_mm: i64| {
            let points_m = points_mm.iter().map(|&point_mm| point_mm / 1000.0).collect();
            Self::new(part, points_m, radius_mm as f64 / 1000.0).moved(pose)
        };
        match *primitive {
            Primitive::Circle { radius_mm } | Primitive::Capsule { length_mm: 0, radius_mm } => {
                vec![piece(&[DVec2::ZERO], radius_mm)]
            }
            Primitive::Capsule { length_mm, radius_mm } => {
                let end = DVec2::X * length_mm as f64 / 2.0;
                vec![piece(&[-end, end], radius_mm)]
            }
            Primitive::Box { size_mm } => {
                let half = size_mm.as_dvec2() / 2.0;
                vec![piece(&[-half, half.with_y(-half.y), half, half.with_x(-half.x)], 0)]
            }
            Primitive::Polygon { ref points_mm } => decompose::convex_parts(points_mm)
                .iter()
                .map(|ring| piece(&ring.iter().map(|point| point.as_dvec2()).collect::<Vec<_>>(), 0))
                .collect(),
            _ => unreachable!("the engine knows every primitive of its own protocol version"),
        }
    }

    fn new(part: PartId, points_m: SmallVec<[DVec2; 4]>, radius_m: f64) -> Self {
        let count = points_m.len();
        let edge_normal = |i: usize| -(points_m[(i + 1) % count] - points_m[i]).perp().normalize();
        let normals: SmallVec<_> = (0..if count > 1 { count } else { 0 }).map(edge_normal).collect();
        let (area_m2, centre_m, moment_m4) = if count > 2 {
            polygon_moments(&points_m)
        } else {
            capsule_moments(points_m[0], points_m[count - 1], radius_m)
        };
        let width_m =
            |i: usize| points_m.iter().map(|&p| (points_m[i] - p).dot(normals[i])).fold(0.0, f64::max);
        Self {
            part,
            layer: None,
            radius_m,
            centre_m,
            reach_m: points_m.iter().map(|point| point.distance(centre_m)).fold(0.0, f64::max) + radius_m,
            thickness_m: (0..normals.len()).map(width_m).reduce(f64::min).unwrap_or(0.0) + 2.0 * radius_m,
            area_m2,
            moment_m4,
            points_m,
            normals,
        }
    }

    pub(super) fn moved(mut self, pose: Pose) -> Self {
        self.points_m.iter_mut().for_each(|point| *point = pose.apply(*point));
        self.normals.iter_mut().for_each(|normal| *normal = pose.direction.rotate(*normal));
        self.centre_m = pose.apply(self.centre_m);
        self
    }

    /// The part of a segment, from 0 to 1, that may be within `range_m` of the piece (Cyrus and Beck).
    pub(super) fn clip(&self, from_m: DVec2, to_m: DVec2, range_m: f64) -> Option<(f64, f64)> {
        if nearest_on_segment(from_m, to_m, self.centre_m).distance(self.centre_m) > range_m + self.reach_m {
            return None;
        }
        let (mut first, mut last) = (0.0_f64, 1.0_f64);
        for (&normal, &corner_m) in self.normals.iter().zip(&self.points_m) {
            let [from_out_m, to_out_m] =
                [from_m, to_m].map(|it| (it - corner_m).dot(normal) - range_m - self.radius_m);
            match (from_out_m > 0.0, to_out_m > 0.0) {
                (true, true) => return None,
                (true, false) => first = first.max(from_out_m / (from_out_m - to_out_m)),
                (false, true) => last = last.min(from_out_m / (from_out_m - to_out_m)),
                (false, false) => {}
            }
        }
        (first <= last).then_some((first, last))
    }

    /// The core's corners relative to `centre_m`, cut to the square of half width `half_m` round it.
    /// Empty if the core misses the square.
    pub(crate) fn core_within(&self, centre_m: DVec2, half_m: f64) -> Vec<DVec2> {
        let mut ring: Vec<DVec2> = self.points_m.iter().map(|&point| point - centre_m).collect();
        for outward in [DVec2::X, DVec2::Y, DVec2::NEG_X, DVec2::NEG_Y] {
            let mut kept = Vec::with_capacity(ring.len() + 1);
            for (index, &from) in ring.iter().enumerate() {
                let to = ring[(index + 1) % ring.len()];
                let (from_out_m, to_out_m) = (from.dot(outward) - half_m, to.dot(outward) - half_m);
                if from_out_m <= 0.0 {
                    kept.push(from);
                }
                if (from_out_m <= 0.0) != (to_out_m <= 0.0) {
                    kept.push(from + (to - from) * (from_out_m / (from_out_m - to_out_m)));
                }
            }
            ring = kept;
        }
        // Cuts can land on a corner, and a segment is cut once on each side.
        let is_same = |a: DVec2, b: DVec2| a.distance(b) < half_m * 1e-5;
        ring.dedup_by(|a, b| is_same(*a, *b));
        if ring.len() > 1 && is_same(ring[0], ring[ring.len() - 1]) {
            ring.pop();
        }
        ring
    }
}

/// The area, centroid and second moment about it.
fn polygon_moments(points: &[DVec2]) -> (f64, DVec2, f64) {
    // A fan round the mean keeps the sums small, and gives a symmetric shape its exact centre.
    let hub = points.iter().sum::<DVec2>() / points.len() as f64;
    let (mut area, mut first, mut second) = (0.0, DVec2::ZERO, 0.0);
    for (index, &point) in points.iter().enumerate() {
        let (a, b) = (point - hub, points[(index + 1) % points.len()] - hub);
        let wedge = a.perp_dot(b) / 2.0;
        area += wedge;
        first += (a + b) * (wedge / 3.0);
        second += wedge * (a.length_squared() + a.dot(b) + b.length_squared()) / 6.0;
    }
    // A sliver far longer than it is wide can round to no area at all.
    let area = f64::max(area, 1e-7);
    let centroid = first / area;
    (area, hub + centroid, f64::max(second - area * centroid.length_squared(), area * 1e-8))
}

fn capsule_moments(a: DVec2, b: DVec2, radius: f64) -> (f64, DVec2, f64) {
    let length = a.distance(b);
    let (ends, middle) = (PI * radius * radius, 2.0 * radius * length);
    let ends_moment =
        ends * (radius * radius / 2.0 + length * length / 4.0 + length * 4.0 * radius / (3.0 * PI));
    let middle_moment = middle * (4.0 * radius * radius + length * length) / 12.0;
    (ends + middle, (a + b) / 2.0, ends_moment + middle_moment)
}
