//! One piece of a built body, and its bytes. A layer is flagged in a tag that format 1 already had, so every old part still
//! decodes.

use glam::I64Vec2;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::Primitive;
use crate::{Angle, Layer, PartId};

/// One piece of a built body.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(remote = "Self")]
#[non_exhaustive]
pub struct Part {
    /// Names the part for as long as it is on the body.
    pub id: PartId,
    /// Its outline.
    pub shape: Primitive,
    /// Where it sits on the body.
    pub position_mm: I64Vec2,
    /// How it is turned on the body.
    pub angle: Angle,
    /// Its own density, if not the body's.
    pub density_kg_m2: Option<f64>,
    /// Its own layer, if not the body's. What ignores that passes over this part, and can stand on it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub layer: Option<Layer>,
}

impl Part {
    /// A part at `position_mm`, not turned, of the body's density and layer.
    pub fn new(id: PartId, shape: Primitive, position_mm: I64Vec2) -> Self {
        let shape = shape.without_repeats();
        Self { id, shape, position_mm, angle: Angle::default(), density_kg_m2: None, layer: None }
    }

    /// The same in a layer of its own.
    #[must_use]
    pub fn in_layer(self, layer: Layer) -> Self {
        Self { layer: Some(layer), ..self }
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename = "Part")]
struct BinaryPart {
    id: PartId,
    shape: Primitive,
    position_mm: I64Vec2,
    angle: Angle,
    material: Material,
}

/// The first two variants have the bytes of an optional density.
#[derive(Serialize, Deserialize)]
enum Material {
    Plain,
    Dense(f64),
    Layered(Layer, Option<f64>),
}

impl Serialize for Part {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if serializer.is_human_readable() {
            return Self::serialize(self, serializer);
        }
        let Self { id, shape, position_mm, angle, density_kg_m2, layer } = self.clone();
        let unlayered = density_kg_m2.map_or(Material::Plain, Material::Dense);
        let material = layer.map_or(unlayered, |layer| Material::Layered(layer, density_kg_m2));
        BinaryPart { id, shape, position_mm, angle, material }.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Part {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if deserializer.is_human_readable() {
            return Self::deserialize(deserializer);
        }
        let BinaryPart { id, shape, position_mm, angle, material } = BinaryPart::deserialize(deserializer)?;
        let (layer, density_kg_m2) = match material {
            Material::Plain => (None, None),
            Material::Dense(kg_m2) => (None, Some(kg_m2)),
            Material::Layered(layer, density_kg_m2) => (Some(layer), density_kg_m2),
        };
        Ok(Self { id, shape, position_mm, angle, density_kg_m2, layer })
    }
}
