//! A scenario that is added to a universe which exists already.

use stigma_zones::{Assembly, BodySpec, Layer, Registry, Settings};

use super::Scenario;
use super::body::ids::Quota;
use super::document::{Document, ReadContext};
use crate::error::{Error, Mistake, Result};
use crate::read::{SourceFile, Table};

/// Lower than a scenario's, since all of an addition's bodies are made within one tick.
const QUOTA: Quota = Quota { bodies: 50_000, corners: 5_000_000 };

/// Kinds, bodies, fields and joints for a live universe.
#[derive(Debug)]
pub struct Addition(Scenario);

impl Addition {
    /// Reads a file's bytes, for a universe with these settings and `layers`.
    pub fn parse(
        name: &str,
        bytes: &[u8],
        registry: Registry,
        settings: Settings,
        layers: &[(&str, Layer)],
    ) -> Result<Self, Error> {
        let (source, context) =
            (SourceFile::of_bytes(name, bytes)?, ReadContext { settings, layers, quota: QUOTA });
        let document = source.read(|root| {
            check_sections(root)?;
            let document = Document::read(root, &registry, context)?;
            check_joints(&document).map(|()| document)
        })?;
        Ok(Self(Scenario { source, document, registry }))
    }

    /// As [`Scenario::kinds`].
    pub fn kinds(&self) -> impl Iterator<Item = (&str, &BodySpec)> {
        self.0.kinds()
    }

    /// The universe's layers, and then the new ones.
    pub fn layers(&self) -> impl Iterator<Item = (&str, Layer)> {
        self.0.layers()
    }

    /// Places its bodies. A `parent` is a place in their list, counted from 1.
    pub fn assembly(&self) -> Result<Assembly, Error> {
        let joints = self.0.document.joints.all.iter().map(|joint| &joint.spec);
        let mut assembly = Assembly::default();
        assembly.bodies = self.0.bodies()?.collect::<Result<_, _>>()?;
        assembly.joints = joints.map(|spec| spec.between(spec.bodies.map(|id| id.0 as usize - 1))).collect();
        Ok(assembly)
    }
}

fn check_sections(root: Table) -> Result<()> {
    let refusal = |span, key| {
        let help = "only kinds, bodies, fields, joints and the `seed` of [universe] can";
        Err(Mistake::new(span, format!("`{key}` cannot be added to a live universe"), help))
    };
    if let Some(value) = ["emitter", "command", "player", "node"].into_iter().find_map(|key| root.get(key)) {
        return refusal(value.key_span(), value.key());
    }
    let universe = root.get("universe").and_then(|it| it.table("").ok());
    let other = universe.and_then(|table| table.values().find(|value| value.key() != "seed"));
    other.map_or(Ok(()), |value| refusal(value.key_span(), value.key()))
}

fn check_joints(document: &Document) -> Result<()> {
    let message = "a joint that is added to a live universe is made at once";
    let late = document.joints.all.iter().find(|joint| joint.tick > 0);
    late.map_or(Ok(()), |joint| Err(Mistake::new(joint.span.clone(), message, "leave out its `tick`")))
}
