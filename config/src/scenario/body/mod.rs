//! The keys of a body, which kinds, fields, commands and the player's ship share.
//!
//! Kinds are prototypes: a table inherits its kind's keys, and its own win. No limit is stated twice: each value is
//! checked by the engine's own `validate`, and its refusal is traced back to the key.

pub(super) mod components;
pub(super) mod drive;
pub(super) mod ids;
pub(super) mod layers;
pub(super) mod orbit;
pub(super) mod outline;
pub(super) mod repeat;
pub(super) mod shape;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use stigma_protocol::wire::is_unprintable;
use stigma_protocol::{BodyId, Shape};
use stigma_zones::{BodySpec, Mass, Mobility, Registry};

use self::ids::IdTable;
use self::layers::LayerNames;
use crate::error::{Mistake, Result, quoted};
use crate::read::{Key, Table, Value, names, one_of, set};

/// The longest chain of kinds, each built on the next.
const KIND_DEPTH_MAX: usize = 16;

pub(super) const MOBILITIES: &[(&str, Mobility)] =
    &[("dynamic", Mobility::Dynamic), ("kinematic", Mobility::Kinematic), ("static", Mobility::Static)];

const KEYS: &[Key<BodySpec>] = &[
    ("name", |body, value| set(&mut body.name, name(value))),
    ("mass", |body, value| set(&mut body.mass, value.mass_kg().map(Mass::Kg))),
    ("density", |body, value| set(&mut body.mass, value.density_kg_m2().map(Mass::KgPerM2))),
    ("restitution", |body, value| set(&mut body.restitution, value.number())),
    ("friction", |body, value| set(&mut body.friction, value.number())),
    ("position", |body, value| set(&mut body.position_mm, value.position_mm())),
    ("velocity", |body, value| set(&mut body.velocity_mm_s, value.velocity_mm_s())),
    ("angle", |body, value| set(&mut body.angle, value.angle())),
    ("spin", |body, value| set(&mut body.spin_rad_s, value.spin_rad_s())),
    ("motion", |body, value| set(&mut body.mobility, value.choice(MOBILITIES))),
    ("force", |body, value| set(&mut body.force_n, value.force_n())),
    ("gravity", |body, value| set(&mut body.gravity, value.boolean())),
    ("recoil", |body, value| set(&mut body.recoil, value.boolean())),
    ("trigger", |body, value| set(&mut body.trigger, value.boolean())),
    ("torque", |body, value| set(&mut body.torque_n_m, value.torque_n_m())),
    ("thrusts", |body, value| set(&mut body.thrusts, drive::thrusts(value))),
    ("damping", |body, value| set(&mut body.damping, drive::damping(value))),
    ("gravity_scale", |body, value| set(&mut body.gravity_scale, value.number())),
    ("locks", |body, value| set(&mut body.locks, drive::locks(value))),
    ("lifetime", |body, value| set(&mut body.lifetime_ticks, value.whole(1..=u64::from(u32::MAX)))),
];

pub(super) fn keys() -> impl Iterator<Item = &'static str> + Clone {
    ["shape"].into_iter().chain(names(KEYS)).chain([
        "kind",
        "layer",
        "ignores",
        "parent",
        "reaction",
        "components",
    ])
}

/// One `[[body]]`, or one copy of it, as opposed to a body of a field.
pub(super) struct ExplicitBody {
    pub(super) id: BodyId,
    pub(super) spec: BodySpec,
    pub(super) span: Range<usize>,
}

/// A refusal by the engine that reading could not foresee.
pub(super) fn refused(span: Range<usize>, error: &stigma_zones::Error) -> Mistake {
    Mistake::new(span, error.to_string(), "check the values in this table, and in its kind")
}

/// The `[kind.*]` tables, each with its own kind's keys already applied.
pub(super) struct Kinds<'a> {
    pub(super) layers: LayerNames<'a>,
    pub(super) registry: &'a Registry,
    tables: BTreeMap<&'a str, Table<'a>>,
    specs: BTreeMap<&'a str, BodySpec>,
}

impl<'a> Kinds<'a> {
    pub(super) fn read(
        value: Option<Value<'a>>,
        layers: LayerNames<'a>,
        registry: &'a Registry,
    ) -> Result<Self> {
        const FORM: &str = "a header such as [kind.rock], with the kind's keys below it";
        let mut kinds = Self { layers, registry, tables: BTreeMap::new(), specs: BTreeMap::new() };
        let Some(value) = value else { return Ok(kinds) };
        let all = value.table(FORM)?;
        for kind in all.values() {
            kinds.tables.insert(kind.key(), kind.table(FORM)?);
        }
        all.values().try_for_each(|kind| kinds.resolve(kind.key(), 1))?;
        Ok(kinds)
    }

    fn resolve(&mut self, name: &'a str, depth: usize) -> Result<()> {
        let table = self.tables[name];
        table.allow(keys())?;
        if let Some(base) = table.get("kind") {
            if depth == KIND_DEPTH_MAX {
                let message =
                    format!("kinds are built on each other in a circle, or over {KIND_DEPTH_MAX} deep");
                return Err(base.mistake(message, "remove this key"));
            }
            self.resolve(self.known(base)?, depth + 1)?;
        }
        if !self.specs.contains_key(name) {
            self.specs.insert(name, self.spec(table)?);
        }
        Ok(())
    }

    /// The body that `table` describes: its kind's keys, then its own.
    pub(super) fn body(&self, table: Table<'a>) -> Result<BodySpec> {
        let spec = self.spec(table)?;
        if self.inherited(table, "shape").is_none() {
            let help = "add one, such as `shape = { circle = 0.5 }`, or name a `kind` that has one";
            return Err(table.mistake("no `shape` is given", help));
        }
        Ok(spec)
    }

    /// Each kind that has a shape, and so describes a whole body.
    pub(super) fn whole(&self) -> BTreeMap<String, BodySpec> {
        let whole =
            self.specs.iter().filter(|(name, _)| self.inherited(self.tables[*name], "shape").is_some());
        whole.map(|(&name, spec)| (name.to_owned(), spec.clone())).collect()
    }

    /// The `parent` of what `table` describes. It may stand later in the file, so this is a second pass.
    pub(super) fn parent(&self, table: Table<'a>, ids: &IdTable) -> Result<Option<BodyId>> {
        self.inherited(table, "parent").map(|parent| ids.find(parent)).transpose()
    }

    /// The value of `key` in `table` or else in its kinds, which must have been read.
    pub(super) fn inherited(&self, table: Table<'a>, key: &str) -> Option<Value<'a>> {
        table.get(key).or_else(|| self.inherited(*self.tables.get(table.get("kind")?.text().ok()?)?, key))
    }

    fn spec(&self, table: Table<'a>) -> Result<BodySpec> {
        check_one_mass(table)?;
        let mut spec = match table.get("kind") {
            Some(kind) => self.specs[self.known(kind)?].clone(),
            None => default_spec(),
        };
        if let Some(shape) = table.get("shape") {
            spec.shape = shape::read(shape, &self.layers)?;
        }
        table.read(KEYS, &mut spec)?;
        if let Some(layer) = table.get("layer") {
            spec.layer = self.layers.find(layer)?;
        }
        if let Some(ignores) = table.get("ignores") {
            spec.ignores = self.layers.find_all(ignores)?;
        }
        if let Some(reaction) = table.get("reaction") {
            spec.reaction = components::reaction(reaction, self.registry)?;
        }
        if let Some(value) = table.get("components") {
            components::read(value, self.registry)?.into_iter().for_each(|packed| spec.set_packed(packed));
        }
        // Shapes were checked as they were read, and a kind's need not be again for each body.
        BodySpec::validate(&without_shape(&spec))
            .map_err(|error| refusal(&error, table, |key| self.inherited(table, key)))?;
        Ok(spec)
    }

    fn known(&self, kind: Value<'a>) -> Result<&'a str> {
        let name = kind.text()?;
        if self.tables.contains_key(name) {
            return Ok(name);
        }
        let help = one_of(name, self.tables.keys().copied());
        let help = help.unwrap_or_else(|| "describe it under a header such as [kind.rock]".to_owned());
        Err(kind.mistake(format!("there is no kind {}", quoted(name)), help))
    }
}

/// The engine's refusal of what `table` says, pointing at the value that `find` gives for its key.
pub(super) fn refusal<'a>(
    error: &stigma_zones::Error,
    table: Table<'a>,
    find: impl Fn(&str) -> Option<Value<'a>>,
) -> Mistake {
    let stigma_zones::Error::Impossible { what, expected } = error else {
        return table.mistake(error.to_string(), "check the values in this table");
    };
    let help = match *what {
        _ if expected.contains("static") => {
            r#"for a body that moves whatever hits it, use motion = "kinematic""#
        }
        "mass" | "density" => {
            r#"choose a value in that range; for a body that nothing moves, use motion = "static""#
        }
        _ => "choose a value in that range",
    };
    let subject = if what.contains(' ') { (*what).to_owned() } else { quoted(what) };
    let span = find(what).map_or(table.span(), Value::span);
    Mistake::new(span, format!("{subject} must be {expected}"), help)
}

/// Checks `value` against the engine's own limits, by applying `change` to a default body and validating that.
pub(super) fn within_limits(value: Value, change: impl FnOnce(&mut BodySpec)) -> Result<()> {
    let mut probe = default_spec();
    change(&mut probe);
    probe.validate().map_err(|error| match error {
        stigma_zones::Error::Impossible { expected, .. } => {
            value.expected(expected, "choose a value in that range")
        }
        other => value.mistake(other.to_string(), "choose another value"),
    })
}

/// The `mass` or the `density` of a table that has no kind.
pub(super) fn mass(table: Table) -> Result<Option<Mass>> {
    check_one_mass(table)?;
    let Some(value) = table.get("mass") else {
        return table.get("density").map(|value| density_kg_m2(value).map(Mass::KgPerM2)).transpose();
    };
    let mass = Mass::Kg(value.mass_kg()?);
    within_limits(value, |probe| probe.mass = mass)?;
    Ok(Some(mass))
}

fn check_one_mass(table: Table) -> Result<()> {
    let (Some(_), Some(density)) = (table.get("mass"), table.get("density")) else { return Ok(()) };
    let message = "`mass` and `density` cannot both be given";
    Err(Mistake::new(density.key_span(), message, "remove one: each follows from the other"))
}

pub(super) fn density_kg_m2(value: Value) -> Result<f64> {
    let density = value.density_kg_m2()?;
    within_limits(value, |probe| probe.mass = Mass::KgPerM2(density))?;
    Ok(density)
}

/// A body with every default, and a shape that stands in until one is read.
fn default_spec() -> BodySpec {
    BodySpec::new(Shape::circle(500))
}

fn without_shape(spec: &BodySpec) -> BodySpec {
    let mut spec = spec.clone();
    spec.shape = default_spec().shape;
    spec
}

pub(super) fn name(value: Value) -> Result<Arc<str>> {
    let name = value.text()?;
    if name.is_empty() || name.contains(is_unprintable) {
        return Err(value.expected("printable text", "give a name on one line, or leave the key out"));
    }
    if ids::as_id(name).is_some() {
        return Err(value.mistake(
            format!("{} is how a body or joint with no name is called", quoted(name)),
            "drop the #",
        ));
    }
    Ok(name.into())
}
