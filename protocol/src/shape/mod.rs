//! Shapes, in whole millimetres and the body's own axes.

mod outline;
mod part;
mod polygon;

use std::collections::BTreeSet;
use std::sync::Arc;

use glam::{DVec2, I64Vec2};
use serde::{Deserialize, Serialize};

pub use self::outline::{Clearance, Outline};
pub use self::part::Part;
use crate::{PartId, Tier};

/// The largest length in a shape: 10¹² m, about the radius of the largest stars.
pub const SIZE_MM_MAX: i64 = 1_000_000_000_000_000;
/// The most corners of one polygon.
pub const POLYGON_POINTS_MAX: usize = 256;
/// The most parts of one body.
pub const PARTS_MAX: usize = 1024;

/// A body's outline, round the body's position.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Shape {
    /// One piece.
    Primitive(Primitive),
    /// Pieces fixed to each other. They may overlap, and need not touch.
    Parts(Arc<[Part]>),
}

/// A shape in one piece.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Primitive {
    /// A disc.
    Circle {
        /// Its radius.
        radius_mm: i64,
    },
    /// A rectangle.
    Box {
        /// Its whole width and height.
        size_mm: I64Vec2,
    },
    /// A rectangle along the x axis with a half disc on each end.
    Capsule {
        /// The distance between the centres of the two ends.
        length_mm: i64,
        /// The radius of the ends.
        radius_mm: i64,
    },
    /// A polygon, convex or not, whose edges do not cross.
    Polygon {
        /// Its corners, in either direction.
        points_mm: Arc<[I64Vec2]>,
    },
}

/// Why a shape cannot exist.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ShapeError {
    /// A radius, width or height is under a millimetre.
    #[error("a radius, width or height must be at least 1 mm")]
    TooSmall,
    /// A length is over [`SIZE_MM_MAX`].
    #[error("no length in a shape may be over 10^12 m")]
    TooLarge,
    /// A polygon has under 3 or over [`POLYGON_POINTS_MAX`] corners.
    #[error("a polygon needs 3 to {POLYGON_POINTS_MAX} different corners, not {0}")]
    PointCount(usize),
    /// A polygon's edges cross or touch, or it has no area.
    #[error(
        "a polygon's edges must not cross or touch, as they do from its corner at [{}, {}] m",
        corner_mm.x as f64 / 1e3,
        corner_mm.y as f64 / 1e3
    )]
    NotSimple {
        /// A corner that lies on another edge, or whose edge to the next corner crosses one.
        corner_mm: I64Vec2,
    },
    /// There are no parts, or over [`PARTS_MAX`].
    #[error("a body needs 1 to {PARTS_MAX} parts, not {0}")]
    PartCount(usize),
    /// Two parts have one id.
    #[error("two parts have the id {0}")]
    RepeatedPart(PartId),
    /// A part's density is not a positive number.
    #[error("the density of part {0} must be above zero")]
    PartDensity(PartId),
}

impl Shape {
    /// A disc.
    pub fn circle(radius_mm: i64) -> Self {
        Primitive::Circle { radius_mm }.into()
    }

    /// A rectangle of this whole width and height.
    pub fn rectangle(width_mm: i64, height_mm: i64) -> Self {
        Primitive::Box { size_mm: I64Vec2::new(width_mm, height_mm) }.into()
    }

    /// A capsule along the x axis, with `length_mm` between the centres of its ends.
    pub fn capsule(length_mm: i64, radius_mm: i64) -> Self {
        Primitive::Capsule { length_mm, radius_mm }.into()
    }

    /// A polygon with these corners, as [`Primitive::polygon`] takes them.
    pub fn polygon(points_mm: impl IntoIterator<Item = I64Vec2>) -> Self {
        Primitive::Polygon { points_mm: points_mm.into_iter().collect() }.into()
    }

    /// A body built of these parts.
    pub fn parts(parts: impl IntoIterator<Item = Part>) -> Self {
        Self::Parts(parts.into_iter().collect())
    }

    /// Its parts. A plain shape is part 0.
    pub fn to_parts(&self) -> Arc<[Part]> {
        match self {
            Self::Primitive(whole) => [Part::new(PartId(0), whole.clone(), I64Vec2::ZERO)].into(),
            Self::Parts(parts) => parts.clone(),
        }
    }

    /// Checks that the shape can exist. The other methods give no useful answer for one that cannot.
    pub fn validate(&self) -> Result<(), ShapeError> {
        let parts = match self {
            Self::Primitive(primitive) => return primitive.validate(),
            Self::Parts(parts) => parts,
        };
        if !(1..=PARTS_MAX).contains(&parts.len()) {
            return Err(ShapeError::PartCount(parts.len()));
        }
        let mut ids = BTreeSet::new();
        for part in parts.iter() {
            part.shape.validate()?;
            check_point(part.position_mm)?;
            if !ids.insert(part.id) {
                return Err(ShapeError::RepeatedPart(part.id));
            }
            if part.density_kg_m2.is_some_and(|density| !(density > 0.0 && density.is_finite())) {
                return Err(ShapeError::PartDensity(part.id));
            }
        }
        Ok(())
    }

    /// The radius of the smallest circle round the body's position that holds the shape, rounded up.
    pub fn bounding_radius_mm(&self) -> i64 {
        let reach_mm = match self {
            Self::Primitive(primitive) => primitive.reach_mm(DVec2::ZERO, DVec2::X),
            Self::Parts(parts) => parts
                .iter()
                .map(|part| part.shape.reach_mm(part.position_mm.as_dvec2(), part.angle.direction()))
                .fold(0.0, f64::max),
        };
        libm::ceil(reach_mm) as i64
    }

    /// The least width of any part. That of a concave polygon is measured from each edge to the farthest corner.
    pub(crate) fn thickness_m(&self) -> f64 {
        let width_mm = |primitive: &Primitive| match primitive {
            Primitive::Circle { radius_mm } | Primitive::Capsule { radius_mm, .. } => 2.0 * *radius_mm as f64,
            Primitive::Box { size_mm } => size_mm.min_element() as f64,
            Primitive::Polygon { points_mm } => {
                let corners = || points_mm.iter().map(|it| it.as_dvec2());
                let across_mm = |(from, to): (DVec2, DVec2)| {
                    let farthest_mm2 =
                        corners().map(|it| (to - from).perp_dot(it - from).abs()).fold(0.0, f64::max);
                    farthest_mm2 / from.distance(to)
                };
                corners().zip(corners().cycle().skip(1)).map(across_mm).fold(f64::INFINITY, f64::min)
            }
        };
        match self {
            Self::Primitive(primitive) => width_mm(primitive) / 1e3,
            Self::Parts(parts) => {
                parts.iter().map(|it| width_mm(&it.shape)).fold(f64::INFINITY, f64::min) / 1e3
            }
        }
    }

    /// The tier of its bounding circle.
    pub fn tier(&self) -> Tier {
        let square = |mm: i64| u128::from(mm.unsigned_abs()).pow(2);
        let length_squared = |v: I64Vec2| square(v.x) + square(v.y);
        Tier::of_diameter_squared(match self {
            Self::Primitive(Primitive::Box { size_mm }) => length_squared(*size_mm),
            Self::Primitive(Primitive::Capsule { length_mm, radius_mm }) => {
                square(length_mm.saturating_add(radius_mm.saturating_mul(2)))
            }
            Self::Primitive(Primitive::Polygon { points_mm }) => {
                points_mm.iter().map(|&point| length_squared(point).saturating_mul(4)).max().unwrap_or(0)
            }
            _ => square(self.bounding_radius_mm()).saturating_mul(4),
        })
    }
}

impl From<Primitive> for Shape {
    fn from(primitive: Primitive) -> Self {
        Self::Primitive(primitive.without_repeats())
    }
}

impl Primitive {
    /// A polygon with these corners. One that is within a millimetre of the one before it is dropped, and so is a
    /// last one that repeats the first, as drawing programs close an outline.
    pub fn polygon(points_mm: impl IntoIterator<Item = I64Vec2>) -> Self {
        Self::Polygon { points_mm: points_mm.into_iter().collect() }.without_repeats()
    }

    fn without_repeats(self) -> Self {
        match self {
            Self::Polygon { points_mm } => Self::Polygon { points_mm: polygon::without_repeats(points_mm) },
            other => other,
        }
    }

    fn validate(&self) -> Result<(), ShapeError> {
        match self {
            Self::Circle { radius_mm } => check_size(*radius_mm, 1),
            Self::Box { size_mm } => check_size(size_mm.x, 1).and(check_size(size_mm.y, 1)),
            Self::Capsule { length_mm, radius_mm } => {
                check_size(*length_mm, 0).and(check_size(*radius_mm, 1))
            }
            Self::Polygon { points_mm } => polygon::check(points_mm),
        }
    }

    /// The farthest that the primitive gets from the origin when placed at `at_mm`.
    fn reach_mm(&self, at_mm: DVec2, direction: DVec2) -> f64 {
        let placed = |point: DVec2| (at_mm + direction.rotate(point)).length();
        let mirrored = |point: DVec2| placed(point).max(placed(-point));
        match self {
            Self::Circle { radius_mm } => at_mm.length() + *radius_mm as f64,
            Self::Box { size_mm } => {
                let half = size_mm.as_dvec2() / 2.0;
                mirrored(half).max(mirrored(half.with_x(-half.x)))
            }
            Self::Capsule { length_mm, radius_mm } => {
                mirrored(DVec2::X * *length_mm as f64 / 2.0) + *radius_mm as f64
            }
            Self::Polygon { points_mm } => points_mm.iter().map(|p| placed(p.as_dvec2())).fold(0.0, f64::max),
        }
    }
}

fn check_size(size_mm: i64, least_mm: i64) -> Result<(), ShapeError> {
    match size_mm {
        _ if size_mm < least_mm => Err(ShapeError::TooSmall),
        _ if size_mm > SIZE_MM_MAX => Err(ShapeError::TooLarge),
        _ => Ok(()),
    }
}

fn check_point(point_mm: I64Vec2) -> Result<(), ShapeError> {
    check_size(point_mm.x.saturating_abs().max(point_mm.y.saturating_abs()), 0)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn polygon(points: &[[i64; 2]]) -> Shape {
        Shape::polygon(points.iter().copied().map(I64Vec2::from))
    }

    #[test]
    fn sizes_are_bounded() {
        assert_eq!(Shape::circle(0).validate(), Err(ShapeError::TooSmall));
        assert_eq!(Shape::rectangle(1, i64::MAX).validate(), Err(ShapeError::TooLarge));
        assert_eq!(polygon(&[[i64::MIN, 0], [1, 1], [0, 2]]).validate(), Err(ShapeError::TooLarge));
        assert_eq!(Shape::parts([]).validate(), Err(ShapeError::PartCount(0)));
    }

    #[test]
    fn the_tier_follows_the_bounding_circle() {
        assert_eq!(Shape::circle(500).tier(), Tier(39));
        assert_eq!(Shape::rectangle(724, 724).tier(), Tier(39));
        assert_eq!(Shape::rectangle(725, 724).tier(), Tier(40));
        assert_eq!(Shape::capsule(24, 500).tier(), Tier(40));
        let arm = Part::new(PartId(0), Primitive::Circle { radius_mm: 12 }, I64Vec2::new(300, 400));
        assert_eq!(Shape::parts([arm]).bounding_radius_mm(), 512);
    }
}
