//! The JSON that `run` and `inspect` share. Other programs rely on these names: add to them, but never rename one.

use serde::{Serialize, Serializer};
use stigma_zones::{Body, Holder, Packed, Universe};

/// A list that is written item by item, so that a million need no memory.
pub(crate) struct Each<F>(pub(crate) F);

impl<F: Fn() -> I, I: Iterator<Item: Serialize>> Serialize for Each<F> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0())
    }
}

#[derive(Serialize)]
pub(crate) struct BodyJson<'a> {
    id: u64,
    name: Option<&'a str>,
    position_mm: [i64; 2],
    velocity_mm_s: [i32; 2],
    angle: f64,
    spin: f64,
    mass: f64,
    tier: u8,
    zone: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    carrier: Option<u64>,
    #[serde(skip_serializing_if = "ComponentsJson::is_empty")]
    components: ComponentsJson<'a>,
}

/// One holder's components, by name.
pub(crate) struct ComponentsJson<'a>(&'a Universe, Vec<Packed>);

impl<'a> ComponentsJson<'a> {
    pub(crate) fn of(universe: &'a Universe, holder: impl Into<Holder>) -> Self {
        Self(universe, universe.all_packed(holder).unwrap_or_default())
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.1.is_empty()
    }
}

impl Serialize for ComponentsJson<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        // What JSON cannot hold, such as a map with pairs for keys, shows as null.
        let value = |packed| serde_json::to_value(self.0.registry().show(packed).ok()).unwrap_or_default();
        serializer.collect_map(self.1.iter().map(|packed| (packed.name(), value(packed))))
    }
}

impl<'a> BodyJson<'a> {
    pub(crate) fn new(universe: &'a Universe, body: Body<'a>) -> Self {
        let motion = body.motion();
        Self {
            id: body.id().0,
            name: body.name(),
            position_mm: body.position_mm().into(),
            velocity_mm_s: motion.velocity_mm_s.into(),
            angle: motion.angle.radians(),
            spin: motion.spin_rad_s,
            mass: body.mass_kg(),
            tier: body.tier().0,
            zone: body.zone().map(|zone| zone.0),
            carrier: body.carrier().map(|carrier| carrier.0),
            components: ComponentsJson::of(universe, body.id()),
        }
    }
}
