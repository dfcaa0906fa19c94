//! Exact outlines, for keeping clear of bodies that a circle describes badly, such as walls.

use stigma_protocol::{DVec2, Part, Primitive, Shape};

/// Everything within `radius_mm` of a point, a segment or a polygon: any primitive, turned.
pub(in crate::scenario) struct RoundedPolygon {
    /// From the body's position, along the world's axes.
    pub(in crate::scenario) corners_mm: Vec<DVec2>,
    pub(in crate::scenario) radius_mm: f64,
}

/// The pieces of a body whose x axis points in `direction`.
pub(in crate::scenario) fn pieces(shape: &Shape, direction: DVec2) -> Vec<RoundedPolygon> {
    match shape {
        Shape::Primitive(whole) => vec![RoundedPolygon::new(whole, DVec2::ZERO, direction)],
        Shape::Parts(parts) => {
            let piece = |part: &Part| {
                let at_mm = direction.rotate(part.position_mm.as_dvec2());
                RoundedPolygon::new(&part.shape, at_mm, direction.rotate(part.angle.direction()))
            };
            parts.iter().map(piece).collect()
        }
        _ => unreachable!("scenario files have no other shape"),
    }
}

impl RoundedPolygon {
    fn new(primitive: &Primitive, at_mm: DVec2, direction: DVec2) -> Self {
        let (mut corners_mm, radius_mm) = match primitive {
            Primitive::Circle { radius_mm } => (vec![DVec2::ZERO], *radius_mm),
            Primitive::Box { size_mm } => {
                let half = size_mm.as_dvec2() / 2.0;
                (vec![half, half.with_x(-half.x), -half, half.with_y(-half.y)], 0)
            }
            Primitive::Capsule { length_mm, radius_mm } => {
                let end = DVec2::X * *length_mm as f64 / 2.0;
                (vec![end, -end], *radius_mm)
            }
            Primitive::Polygon { points_mm } => (points_mm.iter().map(|point| point.as_dvec2()).collect(), 0),
            _ => unreachable!("scenario files have no other primitive"),
        };
        for corner_mm in &mut corners_mm {
            *corner_mm = at_mm + direction.rotate(*corner_mm);
        }
        Self { corners_mm, radius_mm: radius_mm as f64 }
    }

    /// The lowest and the highest corner of the upright box round it.
    pub(in crate::scenario) fn bounds_mm(&self) -> (DVec2, DVec2) {
        let corners_mm = self.corners_mm.iter().copied();
        let low_mm = corners_mm.clone().fold(DVec2::MAX, DVec2::min);
        (low_mm - self.radius_mm, corners_mm.fold(DVec2::MIN, DVec2::max) + self.radius_mm)
    }

    /// Whether any of the piece is nearer than `range_mm` to `point_mm`.
    pub(in crate::scenario) fn is_within(&self, range_mm: f64, point_mm: DVec2) -> bool {
        let reach_mm = range_mm + self.radius_mm;
        let mut is_inside = false;
        for (&a, &b) in self.corners_mm.iter().zip(self.corners_mm.iter().cycle().skip(1)) {
            let (edge, to_point) = (b - a, point_mm - a);
            let along =
                if a == b { 0.0 } else { (to_point.dot(edge) / edge.length_squared()).clamp(0.0, 1.0) };
            if (to_point - edge * along).length_squared() < reach_mm * reach_mm {
                return true;
            }
            // A ray to the right crosses the outline an odd number of times from inside.
            if (a.y > point_mm.y) != (b.y > point_mm.y) && to_point.x < to_point.y * edge.x / edge.y {
                is_inside = !is_inside;
            }
        }
        is_inside
    }
}
