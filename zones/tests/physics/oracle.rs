//! Geometry the slow and obvious way, sharing no code with the engine.

use stigma_zones::{Body, DVec2, I64Vec2, Primitive, Shape};

/// A point, a segment or any simple polygon, grown by a radius.
pub(crate) struct Blob {
    points_m: Vec<DVec2>,
    radius_m: f64,
}

pub(crate) fn outline(shape: &Shape, origin_m: DVec2, direction: DVec2) -> Vec<Blob> {
    let blob = |primitive: &Primitive, origin_m: DVec2, direction: DVec2| {
        let (points_mm, radius_mm) = match primitive {
            Primitive::Circle { radius_mm } => (vec![DVec2::ZERO], *radius_mm),
            Primitive::Capsule { length_mm, radius_mm } => {
                ([-0.5, 0.5].map(|end| DVec2::X * end * *length_mm as f64).to_vec(), *radius_mm)
            }
            Primitive::Box { size_mm } => {
                let corners = [[-0.5, -0.5], [0.5, -0.5], [0.5, 0.5], [-0.5, 0.5]];
                (corners.map(|corner| DVec2::from(corner) * size_mm.as_dvec2()).to_vec(), 0)
            }
            Primitive::Polygon { points_mm } => (points_mm.iter().map(|point| point.as_dvec2()).collect(), 0),
            _ => panic!("an unknown primitive"),
        };
        let points_m =
            points_mm.iter().map(|&point_mm| origin_m + direction.rotate(point_mm / 1e3)).collect();
        Blob { points_m, radius_m: radius_mm as f64 / 1e3 }
    };
    match shape {
        Shape::Primitive(primitive) => vec![blob(primitive, origin_m, direction)],
        Shape::Parts(parts) => parts
            .iter()
            .map(|part| {
                let origin_m = origin_m + direction.rotate(part.position_mm.as_dvec2() / 1e3);
                blob(&part.shape, origin_m, direction.rotate(part.angle.direction()))
            })
            .collect(),
        _ => panic!("an unknown shape"),
    }
}

pub(crate) fn outline_of(body: Body, origin_mm: I64Vec2) -> Vec<Blob> {
    let (motion, direction) = (body.motion(), body.motion().angle.direction());
    let centre_m = (motion.position_mm - origin_mm).as_dvec2() / 1e3;
    outline(body.shape(), centre_m - direction.rotate(body.centre_of_mass_m()), direction)
}

impl Blob {
    fn edges(&self) -> impl Iterator<Item = (DVec2, DVec2)> + '_ {
        self.points_m.iter().copied().zip(self.points_m.iter().copied().cycle().skip(1))
    }

    /// Negative inside.
    fn distance_m(&self, point: DVec2) -> f64 {
        let to_edge = |(a, b): (DVec2, DVec2)| {
            let share =
                if a == b { 0.0 } else { ((point - a).dot(b - a) / a.distance_squared(b)).clamp(0.0, 1.0) };
            point.distance(a + (b - a) * share)
        };
        let crosses = |&(a, b): &(DVec2, DVec2)| {
            (a.y > point.y) != (b.y > point.y) && point.x < a.x + (b.x - a.x) * (point.y - a.y) / (b.y - a.y)
        };
        let is_inside = self.points_m.len() > 2 && self.edges().filter(crosses).count() % 2 == 1;
        self.edges().map(to_edge).fold(f64::INFINITY, f64::min) * if is_inside { -1.0 } else { 1.0 }
            - self.radius_m
    }

    /// Its corners, and the middle of each stretch of edge between two crossings with `other`.
    fn probes(&self, other: &Self) -> Vec<DVec2> {
        let mut probes = self.points_m.clone();
        for (a, b) in self.edges() {
            let crossing = |(c, d): (DVec2, DVec2)| {
                let [ours, theirs] =
                    [d - c, b - a].map(|edge| (c - a).perp_dot(edge) / (b - a).perp_dot(d - c));
                ((0.0..=1.0).contains(&ours) && (0.0..=1.0).contains(&theirs)).then_some(ours)
            };
            let mut shares: Vec<f64> = other.edges().filter_map(crossing).collect();
            shares.sort_by(f64::total_cmp);
            probes.extend(shares.windows(2).map(|pair| a.lerp(b, (pair[0] + pair[1]) / 2.0)));
        }
        probes
    }
}

/// The distance between two outlines. Where they overlap, it is minus the depth of some deep point.
pub(crate) fn gap_m(one: &[Blob], other: &[Blob]) -> f64 {
    let one_way = |a: &Blob, b: &Blob| {
        a.probes(b).iter().map(|&point| b.distance_m(point) - a.radius_m).fold(f64::INFINITY, f64::min)
    };
    one.iter()
        .flat_map(|a| other.iter().map(move |b| one_way(a, b).min(one_way(b, a))))
        .fold(f64::INFINITY, f64::min)
}

pub(crate) fn gap_between_m(one: Body, other: Body) -> f64 {
    let origin_mm = one.motion().position_mm;
    gap_m(&outline_of(one, origin_mm), &outline_of(other, origin_mm))
}

/// How far an outline reaches along `direction`.
pub(crate) fn support_m(outline: &[Blob], direction: DVec2) -> f64 {
    let heights = outline
        .iter()
        .flat_map(|blob| blob.points_m.iter().map(|point| point.dot(direction) + blob.radius_m));
    heights.fold(f64::NEG_INFINITY, f64::max)
}
