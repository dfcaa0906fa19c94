//! Between Stigma's values and Godot's.

use godot::builtin::{AnyArray, AnyDictionary};
use godot::prelude::*;
use stigma_client::protocol::DVec2;
use stigma_client::protocol::schema::{Schema, Type, Value};

/// An array can hold itself.
const DEPTH_MAX: usize = 128;
/// Far more than fit in a message.
const VALUES_MAX: usize = 1 << 16;

/// Godot's y axis points down, and Stigma's up.
pub(crate) fn on_screen(vector: DVec2) -> Vector2 {
    Vector2::new(vector.x as real, -vector.y as real)
}

/// Godot's strings end at a zero.
pub(crate) fn text(text: &str) -> GString {
    GString::from(&text.replace('\0', "\u{fffd}"))
}

pub(crate) fn dictionary<const N: usize>(fields: [(&str, Variant); N]) -> VarDictionary {
    fields.into_iter().map(|(name, value)| (name.to_variant(), value)).collect()
}

/// What does not fit the schema is logged, and is null.
pub(crate) fn decoded(schema: &Schema, of: &Type, bytes: &[u8]) -> Variant {
    schema.types.decode(of, bytes).map(variant_of).unwrap_or_else(|error| {
        godot_error!("Stigma: the server has sent {error}");
        Variant::nil()
    })
}

fn variant_of(value: Value) -> Variant {
    match value {
        Value::Null => Variant::nil(),
        Value::Bool(flag) => flag.to_variant(),
        Value::Signed(whole) | Value::Word(whole) => whole.to_variant(),
        Value::Unsigned(whole) => whole.cast_signed().to_variant(),
        Value::Float(number) => number.to_variant(),
        Value::Text(words) => text(&words).to_variant(),
        Value::Bytes(bytes) => PackedByteArray::from(bytes).to_variant(),
        Value::List(items) => items.into_iter().map(variant_of).collect::<VarArray>().to_variant(),
        Value::Map(entries) => {
            let entries = entries.into_iter().map(|(key, it)| (variant_of(key), variant_of(it)));
            entries.collect::<VarDictionary>().to_variant()
        }
        Value::Record(fields) => {
            let fields = fields.into_iter().map(|(name, it)| (text(&name).to_variant(), variant_of(it)));
            fields.collect::<VarDictionary>().to_variant()
        }
    }
}

pub(crate) fn value_of(variant: &Variant) -> Result<Value, String> {
    convert(variant, 0, &mut { VALUES_MAX })
}

fn convert(variant: &Variant, depth: usize, values_left: &mut usize) -> Result<Value, String> {
    if depth > DEPTH_MAX {
        return Err("the value is nested too deeply, or holds itself".into());
    }
    *values_left =
        values_left.checked_sub(1 + packed_count(variant)).ok_or("the value has too many items")?;
    let mut inner = |item: &Variant| convert(item, depth + 1, values_left);
    let word = |whole: &i32| Value::Word((*whole).into());
    let float = |number: &f32| Value::Float((*number).into());
    Ok(match variant.get_type() {
        VariantType::NIL => Value::Null,
        VariantType::BOOL => Value::Bool(variant.to()),
        VariantType::INT => Value::Word(variant.to()),
        VariantType::FLOAT => Value::Float(variant.to()),
        VariantType::STRING | VariantType::STRING_NAME => Value::Text(variant.stringify().to_string()),
        VariantType::VECTOR2 => list(&variant.to::<Vector2>().to_array(), float),
        VariantType::VECTOR2I => list(&variant.to::<Vector2i>().to_array(), word),
        VariantType::PACKED_BYTE_ARRAY => Value::Bytes(variant.to::<PackedByteArray>().to_vec()),
        VariantType::PACKED_INT32_ARRAY => list(variant.to::<PackedInt32Array>().as_slice(), word),
        VariantType::PACKED_INT64_ARRAY => {
            list(variant.to::<PackedInt64Array>().as_slice(), |it| Value::Word(*it))
        }
        VariantType::PACKED_FLOAT32_ARRAY => list(variant.to::<PackedFloat32Array>().as_slice(), float),
        VariantType::PACKED_FLOAT64_ARRAY => {
            list(variant.to::<PackedFloat64Array>().as_slice(), |it| Value::Float(*it))
        }
        VariantType::PACKED_STRING_ARRAY => {
            list(variant.to::<PackedStringArray>().as_slice(), |it| Value::Text(it.to_string()))
        }
        VariantType::PACKED_VECTOR2_ARRAY => {
            list(variant.to::<PackedVector2Array>().as_slice(), |it| list(&it.to_array(), float))
        }
        VariantType::ARRAY => Value::List(
            variant.to::<AnyArray>().iter_shared().map(|it| inner(&it)).collect::<Result<_, _>>()?,
        ),
        VariantType::DICTIONARY => {
            let entries = variant.to::<AnyDictionary>();
            let entries = entries.iter_shared().map(|(key, it)| Ok((inner(&key)?, inner(&it)?)));
            Value::Map(entries.collect::<Result<_, String>>()?)
        }
        other => return Err(format!("a value of the type {other:?} cannot be sent")),
    })
}

fn packed_count(variant: &Variant) -> usize {
    let packed = VariantType::PACKED_BYTE_ARRAY.ord()..=VariantType::PACKED_VECTOR2_ARRAY.ord();
    if packed.contains(&variant.get_type().ord()) {
        variant.call("size", &[]).to::<i64>() as usize
    } else {
        0
    }
}

fn list<T>(items: &[T], value_of: impl Fn(&T) -> Value) -> Value {
    Value::List(items.iter().map(value_of).collect())
}
