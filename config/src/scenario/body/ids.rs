//! Which body has which id and name.

use std::collections::BTreeMap;
use std::ops::Range;

use stigma_protocol::BodyId;
use stigma_zones::{BodySpec, Layer};

use super::shape::corner_count;
use crate::error::{Mistake, Result, quoted};
use crate::read::{Table, Value, one_of};

/// Twice the largest universe that is benchmarked: about 8 GB.
pub(in crate::scenario) const BODIES_MAX: u64 = 20_000_000;
/// Unlike a field's bodies, each copy of a `[[body]]` is kept whole and is an obstacle to every field.
const COPIED_CORNERS_MAX: u64 = 1_000_000;

/// The most that one file may ask for.
#[derive(Clone, Copy)]
pub(in crate::scenario) struct Quota {
    pub(in crate::scenario) bodies: u64,
    /// A few lines can ask for millions of copies of an intricate body, so those are bounded too.
    pub(in crate::scenario) corners: u64,
}

impl Default for Quota {
    fn default() -> Self {
        Self { bodies: BODIES_MAX, corners: 200_000_000 }
    }
}

/// What a body costs to keep, in corners of 16 bytes.
fn cost_corners(spec: &BodySpec) -> u64 {
    let component_bytes: usize = spec.components.iter().map(|packed| packed.bytes().len()).sum();
    corner_count(&spec.shape) + 3 * spec.thrusts.len() as u64 + component_bytes as u64 / 16
}

/// Gives out bodies' ids, finds them by name, and holds the file to its [`Quota`].
#[derive(Default)]
pub(in crate::scenario) struct IdTable<'a> {
    quota: Quota,
    bodies: u64,
    /// The bodies that have ids, and the most that emitters keep.
    bodies_max: u64,
    corners: u64,
    copied_corners: u64,
    /// How many bodies in a row are in each layer, in id order.
    layers: Vec<LayerRun>,
    names: BTreeMap<&'a str, NamedBody<'a>>,
}

struct LayerRun {
    layer: Layer,
    count: u64,
}

struct NamedBody<'a> {
    id: BodyId,
    /// Where the file gives the name.
    name: Value<'a>,
}

impl<'a> IdTable<'a> {
    pub(in crate::scenario) fn new(quota: Quota) -> Self {
        Self { quota, ..Self::default() }
    }

    /// Gives the next ids to `count` bodies of `table`, and returns the first.
    pub(in crate::scenario) fn assign(
        &mut self,
        table: Table,
        count: u64,
        spec: &BodySpec,
    ) -> Result<BodyId> {
        self.reserve(table, count, spec)?;
        self.layers.push(LayerRun { layer: spec.layer, count });
        let first = BodyId(self.bodies + 1);
        self.bodies += count;
        Ok(first)
    }

    /// Counts `count` bodies of `table` against the limits, and gives them no ids.
    pub(in crate::scenario) fn reserve(&mut self, table: Table, count: u64, spec: &BodySpec) -> Result<()> {
        let Quota { bodies, corners } = self.quota;
        self.bodies_max = self.bodies_max.saturating_add(count);
        if self.bodies_max > bodies {
            let message = format!("this takes the scenario past the limit of {bodies} bodies");
            return Err(table.mistake(message, "lower a `count`"));
        }
        self.corners += count * cost_corners(spec);
        if self.corners > corners {
            let message = format!("this takes the scenario past the limit of {corners} corners");
            return Err(table.mistake(
                message,
                "lower a `count`, or use a simpler body: thrusts and components count too",
            ));
        }
        Ok(())
    }

    /// As [`assign`](Self::assign), for the copies of a repeated body.
    pub(in crate::scenario) fn assign_to_copies(
        &mut self,
        table: Table,
        count: u64,
        spec: &BodySpec,
    ) -> Result<BodyId> {
        self.copied_corners = self.copied_corners.saturating_add(count.saturating_mul(cost_corners(spec)));
        if self.copied_corners > COPIED_CORNERS_MAX {
            let message =
                format!("this takes repeated bodies past the limit of {COPIED_CORNERS_MAX} corners");
            return Err(table.mistake(message, "lower a `count`, or use a [[field]]"));
        }
        self.assign(table, count, spec)
    }

    pub(in crate::scenario) fn name(&mut self, id: BodyId, name: Value<'a>) -> Result<()> {
        let text = name.text()?;
        let Some(NamedBody { name: first, .. }) = self.names.insert(text, NamedBody { id, name }) else {
            return Ok(());
        };
        let message = format!("two bodies are named {}, the first on line {}", quoted(text), first.line());
        if first.span() == name.span() {
            return Err(name.mistake(message, "move `name` from the kind to its bodies"));
        }
        let mut candidates = (2..).map(|number| format!("{text}-{number}"));
        let free =
            candidates.find(|candidate| !self.names.contains_key(candidate.as_str())).unwrap_or_default();
        Err(name
            .mistake(message, format!("names are unique: did you mean another, such as {}?", quoted(&free))))
    }

    /// The ids of the bodies in `layer`, as runs.
    pub(in crate::scenario) fn in_layer(&self, layer: Layer) -> Vec<Range<u64>> {
        let (mut runs, mut first) = (Vec::<Range<u64>>::new(), 1);
        for &LayerRun { layer: theirs, count } in &self.layers {
            match runs.last_mut() {
                _ if theirs != layer || count == 0 => {}
                Some(run) if run.end == first => run.end += count,
                _ => runs.push(first..first + count),
            }
            first += count;
        }
        runs
    }

    /// The body that `reference` names, or numbers as `"#12"`.
    pub(in crate::scenario) fn find(&self, reference: Value) -> Result<BodyId> {
        let by_number = r##"write a body's name, or its number in the file as "#12""##;
        let name = reference.text().map_err(|_| reference.expected("a body's name", by_number))?;
        let help = match (self.names.get(name), as_id(name)) {
            (Some(named), _) => return Ok(named.id),
            (None, Some(id)) if (1..=self.bodies).contains(&id.0) => return Ok(id),
            (None, Some(_)) => format!("bodies are numbered from 1, and there are {}", self.bodies),
            (None, None) => one_of(name, self.names.keys().copied()).unwrap_or_else(|| by_number.to_owned()),
        };
        Err(reference.mistake(format!("there is no body {}", quoted(name)), help))
    }
}

/// The refusal of one `name` for many `bodies`.
pub(in crate::scenario) fn refuse_name(name: Value, bodies: &str) -> Mistake {
    let help = r##"remove it; commands and events call them by number, as "#12""##;
    Mistake::new(name.key_span(), format!("{bodies} have no names"), help)
}

pub(in crate::scenario) fn as_id(name: &str) -> Option<BodyId> {
    name.strip_prefix('#')?.parse().ok().map(BodyId)
}
