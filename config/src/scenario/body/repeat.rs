//! The `repeat` key: copies of a body or a field, in columns and rows.

use stigma_protocol::{DVec2, I64Vec2, POSITION_MM_MAX};
use stigma_zones::BodySpec;

use super::ids::BODIES_MAX;
use super::outline::pieces;
use crate::error::Result;
use crate::read::{Table, Value};

const FORM: &str = "repeat = { count = [columns, rows], pitch = [x, y] }";
/// Turning a shape leaves its width a hair off, and copies that just touch must pass.
const OVERLAP_MM_MAX: f64 = 0.5;

#[derive(Clone, Copy)]
pub(in crate::scenario) struct Repeat<'a> {
    count: [u32; 2],
    pitch_mm: I64Vec2,
    pitch: Value<'a>,
}

impl<'a> Repeat<'a> {
    /// The `repeat` of a body or a field, if it has one.
    pub(in crate::scenario) fn read(owner: Table<'a>) -> Result<Option<Self>> {
        let Some(value) = owner.get("repeat") else { return Ok(None) };
        let table = value.table(FORM)?;
        table.allow(["count", "pitch"].into_iter())?;
        let count = table.require("count", "[10, 5]")?;
        let count = count.pair("[columns, rows]", |axis| axis.whole(1..=BODIES_MAX as u32))?;
        let pitch = table.require("pitch", "[2, 2]")?;
        let pitch_mm =
            if pitch.is_list() { pitch.position_mm()? } else { I64Vec2::splat(pitch.length_mm()?) };
        Ok(Some(Self { count, pitch_mm, pitch }))
    }

    pub(in crate::scenario) fn copies(&self) -> u64 {
        u64::from(self.count[0]) * u64::from(self.count[1])
    }

    /// Where copy number `copy` is if the first is at `first_mm`. Columns are filled in turn.
    pub(in crate::scenario) fn position_mm(&self, first_mm: I64Vec2, copy: u64) -> Result<I64Vec2> {
        let rows = u64::from(self.count[1]);
        let along = |axis: usize, steps: u64| {
            let mm = i128::from(first_mm[axis]) + i128::from(self.pitch_mm[axis]) * i128::from(steps);
            (mm.abs() <= POSITION_MM_MAX.into()).then_some(mm as i64).ok_or_else(|| {
                let message = "these copies reach past the edge of the universe, 9.2e15 m from the origin";
                self.pitch.mistake(message, "lower `pitch` or `count`")
            })
        };
        Ok(I64Vec2::new(along(0, copy / rows)?, along(1, copy % rows)?))
    }

    /// A pitch in the wrong unit would otherwise heap thousands of bodies on one spot.
    pub(in crate::scenario) fn check_apart(&self, body: &BodySpec) -> Result<()> {
        let pieces = pieces(&body.shape, body.angle.direction());
        let (low_mm, high_mm) = pieces
            .iter()
            .map(|piece| piece.bounds_mm())
            .fold((DVec2::MAX, DVec2::MIN), |(low_mm, high_mm), (low, high)| {
                (low_mm.min(low), high_mm.max(high))
            });
        for (axis, (name, extent)) in [("x", "wide"), ("y", "high")].into_iter().enumerate() {
            let least_mm = (high_mm[axis] - low_mm[axis] - OVERLAP_MM_MAX).ceil();
            if self.count[axis] > 1 && (self.pitch_mm[axis].abs() as f64) < least_mm {
                let least_m = least_mm / 1000.0;
                let message = format!("these copies would overlap: each is {least_m} m {extent}");
                let help = format!("make `pitch` at least {least_m} along {name}, at which they touch");
                return Err(self.pitch.mistake(message, help));
            }
        }
        Ok(())
    }
}
