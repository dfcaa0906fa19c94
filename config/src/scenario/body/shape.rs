//! The `shape` key.

use stigma_protocol::{Part, PartId, Primitive, Shape, ShapeError};

use super::layers::LayerNames;
use crate::error::{Mistake, Result};
use crate::read::{Key, Table, Value, names, set};

const PART_FORM: &str = "{ shape = { circle = 1 }, position = [2, 0] } for each part";
const EXAMPLE: &str = "{ circle = 0.5 }";

const PART_KEYS: &[Key<Part>] = &[
    ("id", |part, value| set(&mut part.id, part_id(value))),
    ("position", |part, value| set(&mut part.position_mm, value.position_mm())),
    ("angle", |part, value| set(&mut part.angle, value.angle())),
    ("density", |part, value| set(&mut part.density_kg_m2, super::density_kg_m2(value))),
];

pub(in crate::scenario) fn read(value: Value, layers: &LayerNames) -> Result<Shape> {
    let outline = outline(value)?;
    let shape = match outline.key() {
        "parts" => {
            let items = outline.list("parts = [{ shape = { circle = 1 }, position = [2, 0] }, ...]")?;
            Shape::parts(
                items
                    .zip(0..)
                    .map(|(item, id)| part(item, PartId(id), layers))
                    .collect::<Result<Vec<_>>>()?,
            )
        }
        _ => primitive(outline)?.into(),
    };
    shape.validate().map_err(|error| impossible(outline, &error))?;
    Ok(shape)
}

/// The one entry of a table that picks among `choices`.
pub(in crate::scenario) fn only_entry<'a>(table: Table<'a>, choices: &[&'static str]) -> Result<Value<'a>> {
    table.allow(choices.iter().copied())?;
    let mut values = table.values();
    match (values.next(), values.next()) {
        (Some(value), None) => Ok(value),
        (Some(first), Some(second)) => {
            let message = format!("`{}` and `{}` cannot both be given", first.key(), second.key());
            Err(Mistake::new(second.key_span(), message, "remove one of them"))
        }
        (None, _) => {
            Err(table.mistake("this table is empty", format!("give it one of {}", choices.join(", "))))
        }
    }
}

/// How many corners the shape has, a circle counting as one.
pub(in crate::scenario) fn corner_count(shape: &Shape) -> u64 {
    let corners = |primitive: &Primitive| match primitive {
        Primitive::Circle { .. } => 1,
        Primitive::Polygon { points_mm } => points_mm.len() as u64,
        _ => 4,
    };
    match shape {
        Shape::Primitive(primitive) => corners(primitive),
        Shape::Parts(parts) => parts.iter().map(|part| corners(&part.shape)).sum(),
        _ => 1,
    }
}

fn outline(shape: Value) -> Result<Value> {
    let table = shape.table("shape = { circle = radius } or shape = { box = [width, height] }")?;
    only_entry(table, &["circle", "box", "capsule", "polygon", "parts"])
}

fn primitive(outline: Value) -> Result<Primitive> {
    Ok(match outline.key() {
        "circle" => Primitive::Circle { radius_mm: outline.length_mm()? },
        "box" => Primitive::Box { size_mm: outline.pair("[width, height]", Value::length_mm)?.into() },
        "capsule" => {
            let [length_mm, radius_mm] = outline.pair("[length, radius]", Value::length_mm)?;
            Primitive::Capsule { length_mm, radius_mm }
        }
        "polygon" => {
            let corners = outline.list("polygon = [[x, y], [x, y], [x, y], ...]")?;
            Primitive::polygon(corners.map(Value::position_mm).collect::<Result<Vec<_>>>()?)
        }
        _ => {
            let help = "list all of the body's parts side by side";
            return Err(Mistake::new(outline.key_span(), "a part cannot have parts of its own", help));
        }
    })
}

pub(in crate::scenario) fn part_id(value: Value) -> Result<PartId> {
    value.whole(0..=u32::MAX).map(PartId)
}

/// A part for a body that exists, where it has no place in a list to take its id from.
pub(in crate::scenario) fn added_part(item: Value, layers: &LayerNames) -> Result<Part> {
    let part = part(item, PartId(0), layers)?;
    item.table(PART_FORM)?.require("id", "7")?;
    Shape::parts([part.clone()]).validate().map_err(|error| impossible(item, &error))?;
    Ok(part)
}

fn part(item: Value, id: PartId, layers: &LayerNames) -> Result<Part> {
    let table = item.table(PART_FORM)?;
    table.allow(names(PART_KEYS).chain(["shape", "layer"]))?;
    let missing =
        || table.mistake("this part has no `shape`", format!("add one, such as `shape = {EXAMPLE}`"));
    let outline = outline(table.get("shape").ok_or_else(missing)?)?;
    let mut part = Part::new(id, primitive(outline)?, Default::default());
    Shape::from(part.shape.clone()).validate().map_err(|error| impossible(outline, &error))?;
    table.read(PART_KEYS, &mut part)?;
    part.layer = table.get("layer").map(|layer| layers.find(layer)).transpose()?;
    Ok(part)
}

fn impossible(outline: Value, error: &ShapeError) -> Mistake {
    let help = match error {
        ShapeError::TooSmall => "sizes are positive, and round to the nearest millimetre",
        ShapeError::TooLarge => "check the unit: a plain number is in metres",
        ShapeError::NotSimple { corner_mm } => {
            let corners = outline.list("").into_iter().flatten();
            let mut found = corners.filter(|it| it.position_mm().is_ok_and(|it| it == *corner_mm));
            let help = "list the corners in order round the outline; a hollow shape is built of `parts`";
            return found.next().unwrap_or(outline).mistake(error.to_string(), help);
        }
        ShapeError::PointCount(..3) | ShapeError::PartCount(0) => "add the missing ones",
        ShapeError::RepeatedPart(_) => {
            "give each its own `id`; a part with none has its place in the list, from 0"
        }
        _ => "simplify the shape, or split it into several",
    };
    outline.mistake(error.to_string(), help)
}
