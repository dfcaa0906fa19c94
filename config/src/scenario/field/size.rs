//! The sizes in which a field's bodies come, and the room that each takes.

use std::f64::consts::PI;

use stigma_protocol::{DVec2, I64Vec2, Primitive, Shape};
use stigma_zones::BodySpec;

use crate::error::Result;
use crate::read::Value;
use crate::scenario::body::outline::pieces;
use crate::scenario::body::shape::corner_count;

/// `scale` is taken in steps, so that the bodies of a step share one outline and placing them
/// needs no shape for each. Small fields and intricate shapes get fewer steps.
const STEPS_MAX: u64 = 4096;
const STEPS_OF_SMALL_FIELD: u64 = 64;
const CORNERS_OF_ALL_STEPS_MAX: u64 = 16_384;

#[derive(Clone)]
pub(super) struct ScaledShape {
    pub(super) shape: Shape,
    pub(super) footprint: Footprint,
}

/// A circle and an upright box round a body's position, each of which holds all of it.
#[derive(Clone, Copy)]
pub(super) struct Footprint {
    pub(super) radius_mm: f64,
    pub(super) half_mm: DVec2,
}

impl Footprint {
    pub(super) fn of(shape: &Shape, direction: DVec2) -> Self {
        let radius_mm = shape.bounding_radius_mm() as f64;
        let mut half_mm = DVec2::ZERO;
        for piece in pieces(shape, direction) {
            for corner_mm in &piece.corners_mm {
                half_mm = half_mm.max(corner_mm.abs() + piece.radius_mm);
            }
        }
        Self { radius_mm, half_mm }
    }

    /// With half of the gap that keeps new bodies from counting as touching.
    pub(super) fn padded(self) -> Self {
        let gap_mm = 1.0 + self.half_mm.min_element() / 200.0;
        Self { radius_mm: self.radius_mm + gap_mm, half_mm: self.half_mm + gap_mm }
    }

    pub(super) fn area_mm2(&self) -> f64 {
        (PI * self.radius_mm * self.radius_mm).min(4.0 * self.half_mm.x * self.half_mm.y)
    }

    pub(super) fn overlaps(&self, other: &Self, offset_mm: DVec2) -> bool {
        let reach_mm = self.radius_mm + other.radius_mm;
        offset_mm.abs().cmplt(self.half_mm + other.half_mm).all()
            && offset_mm.length_squared() < reach_mm * reach_mm
    }
}

/// The sizes that `scale` asks for, smallest first.
pub(super) fn read(scale: Option<Value>, template: &BodySpec, count: u32) -> Result<Vec<ScaledShape>> {
    let direction = template.angle.direction();
    let size = |shape| ScaledShape { footprint: Footprint::of(&shape, direction), shape };
    let Some(scale) = scale else { return Ok(vec![size(template.shape.clone())]) };
    let [least, most] =
        if scale.is_list() { scale.pair("[least, most]", factor)? } else { [factor(scale)?; 2] };
    if least > most {
        return Err(scale.mistake("the first factor of `scale` is larger than the second", "swap the two"));
    }
    let affordable = (CORNERS_OF_ALL_STEPS_MAX / corner_count(&template.shape)).max(2);
    let wanted = u64::from(count).clamp(STEPS_OF_SMALL_FIELD, STEPS_MAX);
    let steps = if least == most { 1 } else { wanted.min(affordable) };
    (0..steps)
        .map(|step| {
            let factor = least + (most - least) * (step as f64 + 0.5) / steps as f64;
            let shape = scaled(&template.shape, factor);
            shape.validate().map_err(|error| {
                let message = format!("scaled by {factor:.3e}, the shape cannot exist: {error}");
                scale.mistake(message, "bring the factors nearer to 1: shapes are in whole millimetres")
            })?;
            Ok(size(shape))
        })
        .collect()
}

fn factor(value: Value) -> Result<f64> {
    let factor = value.number()?;
    if factor > 0.0 { Ok(factor) } else { Err(value.expected("above zero", "1 leaves the shape as it is")) }
}

fn scaled(shape: &Shape, factor: f64) -> Shape {
    let length = |mm: i64| libm::round(mm as f64 * factor) as i64;
    let point = |mm: I64Vec2| I64Vec2::new(length(mm.x), length(mm.y));
    let primitive = |primitive: &Primitive| match primitive {
        Primitive::Circle { radius_mm } => Primitive::Circle { radius_mm: length(*radius_mm) },
        Primitive::Box { size_mm } => Primitive::Box { size_mm: point(*size_mm) },
        Primitive::Capsule { length_mm, radius_mm } => {
            Primitive::Capsule { length_mm: length(*length_mm), radius_mm: length(*radius_mm) }
        }
        Primitive::Polygon { points_mm } => {
            Primitive::Polygon { points_mm: points_mm.iter().copied().map(point).collect() }
        }
        _ => unreachable!("scenario files have no other primitive"),
    };
    match shape {
        Shape::Primitive(whole) => primitive(whole).into(),
        Shape::Parts(parts) => Shape::parts(parts.iter().cloned().map(|mut part| {
            (part.shape, part.position_mm) = (primitive(&part.shape), point(part.position_mm));
            part
        })),
        _ => unreachable!("scenario files have no other shape"),
    }
}
