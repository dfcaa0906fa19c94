//! A field's `orbit`: each body circles a source of gravity.

use stigma_protocol::{I64Vec2, offset_m};
use stigma_zones::{BodySpec, GRAVITATIONAL_CONSTANT, Mobility};

use crate::error::{Mistake, Result};
use crate::read::{Table, Value};
use crate::scenario::body::ExplicitBody;
use crate::scenario::body::Kinds;
use crate::scenario::body::ids::IdTable;
use crate::scenario::body::orbit::Primary;

pub(super) struct Orbit {
    /// The source's centre of mass.
    focus_mm: I64Vec2,
    gm_m3_s2: f64,
    is_clockwise: bool,
}

impl Orbit {
    /// Also gives `template` the source's position and velocity, unless the field or its kind states its own.
    pub(super) fn read<'a>(
        table: Table<'a>,
        kinds: &Kinds<'a>,
        ids: &IdTable,
        bodies: &[ExplicitBody],
        template: &mut BodySpec,
    ) -> Result<Option<Self>> {
        let clockwise = table.get("clockwise");
        let Some(name) = table.get("orbit") else {
            let help = r#"add one, such as orbit = "planet""#;
            let stray =
                |value: Value| Err(Mistake::new(value.key_span(), "`clockwise` needs an `orbit`", help));
            return clockwise.map_or(Ok(None), stray);
        };
        let source = Primary::find(name, ids, bodies)?;
        if template.mobility != Mobility::Dynamic {
            return Err(name
                .mistake("only dynamic bodies feel gravity", "remove `motion` from the field or its kind"));
        }
        if kinds.inherited(table, "position").is_none() {
            template.position_mm = source.spec.position_mm;
        }
        if kinds.inherited(table, "velocity").is_none() {
            template.velocity_mm_s = source.spec.velocity_mm_s;
        }
        let Primary { centre_of_mass_mm: focus_mm, mass_kg, .. } = source;
        let is_clockwise = clockwise.map_or(Ok(false), Value::boolean)?;
        Ok(Some(Self { focus_mm, gm_m3_s2: GRAVITATIONAL_CONSTANT * mass_kg, is_clockwise }))
    }

    /// The velocity of a circular orbit through `position_mm`, relative to the source.
    pub(super) fn velocity_mm_s(&self, position_mm: I64Vec2) -> I64Vec2 {
        let outwards_m = offset_m(position_mm, self.focus_mm);
        let speed_mm_s = (self.gm_m3_s2 / outwards_m.length().max(0.001)).sqrt() * 1000.0;
        let ahead = outwards_m.normalize_or_zero().perp() * if self.is_clockwise { -1.0 } else { 1.0 };
        (ahead * speed_mm_s).round().as_i64vec2()
    }
}
