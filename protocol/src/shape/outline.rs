//! Signed distances to a shape's parts. Walking and a client's prediction need no more geometry than this.

use glam::{DVec2, I64Vec2};

use super::{Part, Primitive, Shape};
use crate::{Layer, PartId};

/// A shape in metres, made ready for many questions about what is near it.
#[derive(Clone, Debug)]
pub struct Outline {
    parts: Vec<PlacedPart>,
    reach_m: f64,
}

/// How far something is from a part of an [`Outline`].
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Clearance {
    /// Below zero, it is inside by so much.
    pub distance_m: f64,
    /// The unit vector along which that grows.
    pub normal: DVec2,
    /// The part.
    pub part: PartId,
}

#[derive(Clone, Debug)]
struct PlacedPart {
    id: PartId,
    shape: Primitive,
    centre_m: DVec2,
    direction: DVec2,
    reach_m: f64,
    layer: Layer,
}

impl Outline {
    /// `layer` is the body's, which a part has unless it names its own.
    pub fn new(shape: &Shape, layer: Layer) -> Self {
        let place = |part: &Part| PlacedPart {
            id: part.id,
            shape: part.shape.clone(),
            centre_m: metres(part.position_mm),
            direction: part.angle.direction(),
            reach_m: part.shape.reach_mm(DVec2::ZERO, DVec2::X) / 1e3,
            layer: part.layer.unwrap_or(layer),
        };
        let parts: Vec<_> = shape.to_parts().iter().map(place).collect();
        Self { reach_m: parts.iter().map(|it| it.centre_m.length() + it.reach_m).fold(0.0, f64::max), parts }
    }

    /// No part is farther than this from the shape's origin.
    pub fn reach_m(&self) -> f64 {
        self.reach_m
    }

    /// The nearest part within `range_m` of a point, of those whose layer `counts`. Of equals it is the first.
    pub fn nearest(&self, point_m: DVec2, range_m: f64, counts: impl Fn(Layer) -> bool) -> Option<Clearance> {
        let near = self.parts.iter().filter(|it| it.is_within(point_m, range_m) && counts(it.layer));
        least(near.map(|it| it.clearance(point_m)), range_m)
    }

    /// The same for a whole `other` outline, whose origin is at `offset_m` and whose x axis points along `direction`. It goes by
    /// the corners of each, so it does not see two parts that cross with no corner inside.
    pub fn nearest_to(
        &self,
        other: &Self,
        [offset_m, direction]: [DVec2; 2],
        range_m: f64,
        [counts_ours, counts_theirs]: [&dyn Fn(Layer) -> bool; 2],
    ) -> Option<Clearance> {
        let theirs = other.parts.iter().filter(|it| counts_theirs(it.layer));
        let mut theirs: Vec<_> = theirs.map(|it| (offset_m + direction.rotate(it.centre_m), it)).collect();
        let mut ours: Vec<_> =
            self.parts.iter().filter(|it| counts_ours(it.layer)).map(|it| (it.centre_m, it)).collect();
        // Each round narrows both to where their boxes overlap.
        for _ in 0..2 {
            keep_near(&mut ours, &theirs, range_m);
            keep_near(&mut theirs, &ours, range_m);
        }
        let mut nearest = None;
        for (centre_m, part) in theirs {
            for (_, ours) in &ours {
                let range_m = nearest.map_or(range_m, |it: Clearance| it.distance_m);
                if ours.is_within(centre_m, part.reach_m + range_m.max(0.0)) {
                    let theirs =
                        PlacedPart { centre_m, direction: direction.rotate(part.direction), ..part.clone() };
                    let turned = theirs.clearances(ours).map(|it| Clearance {
                        normal: -it.normal,
                        part: ours.id,
                        ..it
                    });
                    nearest =
                        least(nearest.into_iter().chain(ours.clearances(&theirs)).chain(turned), range_m);
                }
            }
        }
        nearest
    }
}

/// Keeps the parts that come within `range_m` of the box round the `others`. Each is given with its centre.
fn keep_near(parts: &mut Vec<(DVec2, &PlacedPart)>, others: &[(DVec2, &PlacedPart)], range_m: f64) {
    let (lo_m, hi_m) =
        others.iter().fold((DVec2::INFINITY, DVec2::NEG_INFINITY), |(lo_m, hi_m), &(centre_m, it)| {
            (lo_m.min(centre_m - it.reach_m), hi_m.max(centre_m + it.reach_m))
        });
    parts.retain(|&(centre_m, it)| {
        (lo_m - centre_m).max(centre_m - hi_m).max_element() <= it.reach_m + range_m
    });
}

fn metres(point_mm: I64Vec2) -> DVec2 {
    point_mm.as_dvec2() / 1e3
}

fn least(all: impl Iterator<Item = Clearance>, range_m: f64) -> Option<Clearance> {
    all.filter(|it| it.distance_m <= range_m).min_by(|one, other| one.distance_m.total_cmp(&other.distance_m))
}

impl PlacedPart {
    fn is_within(&self, point_m: DVec2, range_m: f64) -> bool {
        point_m.distance_squared(self.centre_m) <= (self.reach_m + range_m) * (self.reach_m + range_m)
    }

    fn clearance(&self, point_m: DVec2) -> Clearance {
        let arm_m = point_m - self.centre_m;
        let (distance_m, normal) = signed_distance(
            &self.shape,
            DVec2::new(self.direction.dot(arm_m), self.direction.perp_dot(arm_m)),
        );
        Clearance { distance_m, normal: self.direction.rotate(normal), part: self.id }
    }

    /// Those of the other's corners, which may be rounded.
    fn clearances(&self, other: &Self) -> impl Iterator<Item = Clearance> {
        let (corners_m, radius_mm) = match &other.shape {
            Primitive::Circle { radius_mm } => (vec![DVec2::ZERO], *radius_mm),
            Primitive::Capsule { length_mm, radius_mm } => {
                ([-1.0, 1.0].map(|side| DVec2::X * (side * *length_mm as f64 / 2e3)).into(), *radius_mm)
            }
            Primitive::Box { size_mm } => {
                let signs = [[-1.0, -1.0], [1.0, -1.0], [1.0, 1.0], [-1.0, 1.0]];
                (signs.map(|it| DVec2::from(it) * metres(*size_mm) / 2.0).into(), 0)
            }
            Primitive::Polygon { points_mm } => (points_mm.iter().copied().map(metres).collect(), 0),
        };
        corners_m.into_iter().map(move |corner_m| {
            let it = self.clearance(other.centre_m + other.direction.rotate(corner_m));
            Clearance { distance_m: it.distance_m - radius_mm as f64 / 1e3, ..it }
        })
    }
}

/// The distance of a point in a primitive's own coordinates, and its gradient.
fn signed_distance(shape: &Primitive, point_m: DVec2) -> (f64, DVec2) {
    let beyond = |away_m: DVec2, radius_mm: i64| {
        (away_m.length() - radius_mm as f64 / 1e3, away_m.normalize_or(DVec2::Y))
    };
    match shape {
        Primitive::Circle { radius_mm } => beyond(point_m, *radius_mm),
        Primitive::Capsule { length_mm, radius_mm } => {
            let half_m = *length_mm as f64 / 2e3;
            beyond(point_m.with_x(point_m.x - point_m.x.clamp(-half_m, half_m)), *radius_mm)
        }
        Primitive::Box { size_mm } => {
            let (outside_m, signs) = (point_m.abs() - metres(*size_mm) / 2.0, point_m.signum());
            match outside_m.max_element() {
                depth_m if depth_m > 0.0 => beyond(outside_m.max(DVec2::ZERO) * signs, 0),
                depth_m if outside_m.x > outside_m.y => (depth_m, DVec2::X * signs),
                depth_m => (depth_m, DVec2::Y * signs),
            }
        }
        Primitive::Polygon { points_mm } => to_polygon(points_mm, point_m),
    }
}

/// The nearest edge gives the distance, and the even-odd rule its sign.
fn to_polygon(points_mm: &[I64Vec2], point_m: DVec2) -> (f64, DVec2) {
    let (mut away_m, mut nearest_edge_m, mut is_inside, mut area_m2) =
        (DVec2::INFINITY, DVec2::X, false, 0.0);
    for (&from_mm, &to_mm) in points_mm.iter().zip(points_mm.iter().cycle().skip(1)) {
        let (from_m, to_m) = (metres(from_mm), metres(to_mm));
        let (edge_m, arm_m) = (to_m - from_m, point_m - from_m);
        let gap_m = arm_m - edge_m * (arm_m.dot(edge_m) / edge_m.length_squared()).clamp(0.0, 1.0);
        if gap_m.length_squared() < away_m.length_squared() {
            (away_m, nearest_edge_m) = (gap_m, edge_m);
        }
        is_inside ^= (from_m.y > point_m.y) != (to_m.y > point_m.y)
            && (edge_m.perp_dot(arm_m) > 0.0) == (edge_m.y > 0.0);
        area_m2 += from_m.perp_dot(to_m);
    }
    let (distance_m, sign) = (away_m.length(), if is_inside { -1.0 } else { 1.0 });
    if distance_m < 1e-9 {
        return (0.0, -nearest_edge_m.perp().normalize_or(DVec2::Y) * f64::signum(area_m2));
    }
    (distance_m * sign, away_m * (sign / distance_m))
}
