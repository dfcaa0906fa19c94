//! An emitter's `from` key: the bodies that carry it.

use std::ops::Range;

use stigma_protocol::{BodyId, I64Vec2, POSITION_MM_MAX};
use stigma_zones::{Body, BodySpec, Mobility};

use crate::error::Result;
use crate::read::Value;
use crate::scenario::body::ids::IdTable;
use crate::scenario::body::layers::LayerNames;

/// The ids of the bodies that carry an emitter, as ranges.
#[derive(Clone, serde::Serialize, serde::Deserialize)]
pub(super) struct Shooters(Vec<Range<u64>>);

impl Shooters {
    pub(super) fn read(value: Value, ids: &IdTable, layers: &LayerNames) -> Result<Self> {
        let Ok(table) = value.table("") else {
            let id = ids.find(value)?.0;
            return Ok(Self(std::iter::once(id..id + 1).collect()));
        };
        table.allow(["layer"].into_iter())?;
        let layer = table.require("layer", "\"ship\"")?;
        let runs = ids.in_layer(layers.find(layer)?);
        if runs.is_empty() {
            return Err(
                layer.mistake("no body starts in this layer", "give a [[body]] or [[field]] this `layer`")
            );
        }
        Ok(Self(runs))
    }

    pub(super) fn count(&self) -> u64 {
        self.0.iter().map(|run| run.end - run.start).sum()
    }

    pub(super) fn ids(&self) -> impl Iterator<Item = BodyId> {
        self.0.iter().cloned().flatten().map(BodyId)
    }
}

/// Takes `spec` from the frame of `shooter` into the world's, and makes the shooter its parent.
pub(super) fn fired(mut spec: BodySpec, shooter: &Body) -> BodySpec {
    let (motion, edge_mm) = (shooter.motion(), I64Vec2::splat(POSITION_MM_MAX));
    let (direction, muzzle_mm) = (motion.angle.direction(), spec.position_mm.as_dvec2());
    let offset_mm = direction.rotate(muzzle_mm).round().as_i64vec2();
    spec.position_mm = shooter.position_mm().saturating_add(offset_mm).clamp(-edge_mm, edge_mm);
    if spec.mobility != Mobility::Static {
        let swing_mm_s = (muzzle_mm - shooter.centre_of_mass_m() * 1e3).perp() * motion.spin_rad_s;
        let added_mm_s = direction.rotate(spec.velocity_mm_s.as_dvec2() + swing_mm_s).round();
        spec.velocity_mm_s = (motion.velocity_mm_s.as_dvec2() + added_mm_s).as_ivec2();
    }
    spec.angle = spec.angle + motion.angle;
    spec.parent = Some(shooter.id());
    spec
}
