//! The region that a field fills, round its centre.

use std::f64::consts::{PI, TAU};
use std::ops::Range;

use serde::{Deserialize, Serialize};
use stigma_protocol::{DVec2, I64Vec2, POSITION_MM_MAX};

use super::random::FieldRng;
use super::size::Footprint;
use crate::error::{Mistake, Result};
use crate::read::Value;
use crate::scenario::body::shape::only_entry;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) enum Area {
    Box { half_mm: DVec2 },
    Ring { inner_mm: f64, outer_mm: f64 },
}

impl Area {
    /// Checks that it lies within the universe. `span` is where the file gives it.
    pub(super) fn check_inside(&self, centre_mm: I64Vec2, span: &Range<usize>) -> Result<()> {
        if centre_mm.abs().saturating_add(self.half_size_mm().as_i64vec2()).max_element() > POSITION_MM_MAX {
            let message = "this area reaches past the edge of the universe, 9.2e15 m from the origin";
            return Err(Mistake::new(span.clone(), message, "shrink it, or move it inwards"));
        }
        Ok(())
    }

    pub(super) fn read(value: Value) -> Result<Self> {
        let table = value.table("area = { box = [width, height] } or area = { ring = [inner, outer] }")?;
        let outline = only_entry(table, &["box", "ring", "circle"])?;
        let length_mm = |value: Value| match value.length_mm()? {
            ..0 => Err(value.expected("zero or more", "drop the sign: the area lies round `position`")),
            mm => Ok(mm as f64),
        };
        match outline.key() {
            "box" => {
                Ok(Self::Box { half_mm: DVec2::from(outline.pair("[width, height]", length_mm)?) / 2.0 })
            }
            "circle" => Ok(Self::Ring { inner_mm: 0.0, outer_mm: length_mm(outline)? }),
            _ => match outline.pair("[inner, outer]", length_mm)? {
                [inner_mm, outer_mm] if inner_mm <= outer_mm => Ok(Self::Ring { inner_mm, outer_mm }),
                _ => {
                    Err(outline.mistake("a ring's inner radius is larger than its outer one", "swap the two"))
                }
            },
        }
    }

    pub(super) fn area_mm2(self) -> f64 {
        match self {
            Self::Box { half_mm } => 4.0 * half_mm.x * half_mm.y,
            Self::Ring { inner_mm, outer_mm } => PI * (outer_mm - inner_mm) * (outer_mm + inner_mm),
        }
    }

    /// Half the size of the box round it.
    pub(super) fn half_size_mm(self) -> DVec2 {
        match self {
            Self::Box { half_mm } => half_mm,
            Self::Ring { outer_mm, .. } => DVec2::splat(outer_mm),
        }
    }

    /// Where a body's position may be if all of it is to lie inside.
    pub(super) fn inset(self, body: &Footprint) -> Option<Self> {
        match self {
            Self::Box { half_mm } => {
                let half_mm = (half_mm - body.half_mm).floor();
                (half_mm.min_element() >= 0.0).then_some(Self::Box { half_mm })
            }
            Self::Ring { inner_mm, outer_mm } => {
                // Rounding a position to the millimetre may carry it outwards or inwards.
                let reach_mm = body.radius_mm + 1.0;
                let inner_mm = if inner_mm > 0.0 { inner_mm + reach_mm } else { 0.0 };
                let outer_mm = outer_mm - reach_mm;
                (inner_mm <= outer_mm).then_some(Self::Ring { inner_mm, outer_mm })
            }
        }
    }

    pub(super) fn holds(self, point_mm: DVec2) -> bool {
        match self {
            Self::Box { half_mm } => point_mm.abs().cmple(half_mm).all(),
            Self::Ring { inner_mm, outer_mm } => (inner_mm..=outer_mm).contains(&point_mm.length()),
        }
    }

    /// A point, with every place equally likely.
    pub(super) fn sample(self, random: &mut FieldRng) -> DVec2 {
        match self {
            Self::Box { half_mm } => random.in_box(half_mm),
            Self::Ring { inner_mm, outer_mm } => {
                let squared = inner_mm * inner_mm + random.fraction() * self.area_mm2() / PI;
                let (sin, cos) = libm::sincos(random.fraction() * TAU);
                DVec2::new(cos, sin) * squared.sqrt().clamp(inner_mm, outer_mm)
            }
        }
    }

    /// At height `y_mm`, the least and the greatest distance from the y axis that is inside.
    pub(super) fn row_mm(self, y_mm: f64) -> (f64, f64) {
        let chord = |radius_mm: f64| (radius_mm * radius_mm - y_mm * y_mm).max(0.0).sqrt();
        match self {
            Self::Box { half_mm } => (0.0, half_mm.x),
            Self::Ring { inner_mm, outer_mm } => (chord(inner_mm), chord(outer_mm)),
        }
    }
}
