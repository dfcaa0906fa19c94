//! From a [`Value`] to bytes, by a type's description.

use serde::Serialize;

use super::{Type, Types, UnfitError, Value};
use crate::wire::{DEPTH_MAX, encode_value};

/// Up to this, a float holds every whole number.
const EXACT_MAX: f64 = (1_u64 << 53) as f64;

type Result<T = ()> = std::result::Result<T, UnfitError>;

impl Types {
    /// The bytes of `value` as this type.
    ///
    /// It takes what [`decode`](Self::decode) gives, and also what can only mean the same: any number that fits, a list of
    /// numbers for bytes, a map for a record, a record or a list of pairs for a map, and a record that leaves out options.
    pub fn encode(&self, of: &Type, value: &Value) -> Result<Vec<u8>> {
        if *of == Type::Opaque {
            return bytes_of(value);
        }
        let mut encoder = Encoder { types: self, bytes: Vec::new(), depth: 0 };
        encoder.write(of, value).map(|()| encoder.bytes)
    }
}

fn unfit(wanted: impl Into<String>) -> UnfitError {
    UnfitError { path: String::new(), wanted: wanted.into() }
}

struct Encoder<'a> {
    types: &'a Types,
    bytes: Vec<u8>,
    depth: usize,
}

impl Encoder<'_> {
    fn put(&mut self, piece: impl Serialize) -> Result {
        encode_value(&piece).map(|bytes| self.bytes.extend(bytes)).map_err(|_| unfit("at most 8 MiB"))
    }

    fn put_integer<T: Serialize + TryFrom<i128>>(&mut self, value: &Value) -> Result {
        let fitted = integer_of(value).and_then(|it| T::try_from(it).ok());
        self.put(
            fitted
                .ok_or_else(|| unfit(format!("a whole number that fits {}", std::any::type_name::<T>())))?,
        )
    }

    /// Writes a part of a value. `step` says where that is, for an error.
    fn nest(&mut self, of: &Type, value: &Value, step: impl FnOnce() -> String) -> Result {
        if self.depth == DEPTH_MAX {
            return Err(unfit("nested less deeply"));
        }
        self.depth += 1;
        self.write(of, value).map_err(|error| UnfitError { path: step() + &error.path, ..error })?;
        self.depth -= 1;
        Ok(())
    }

    fn write(&mut self, of: &Type, value: &Value) -> Result {
        match (self.types.resolve(of).unwrap_or(&Type::Opaque), value) {
            (Type::Opaque | Type::Named(_), _) => Err(unfit("of a type that the schema has")),
            (Type::Unit, Value::Null) => Ok(()),
            (Type::Unit, _) => Err(unfit("null")),
            (Type::Bool, Value::Bool(flag)) => self.put(flag),
            (Type::Bool, _) => Err(unfit("true or false")),
            (Type::U8, _) => self.put_integer::<u8>(value),
            (Type::U16, _) => self.put_integer::<u16>(value),
            (Type::U32, _) => self.put_integer::<u32>(value),
            (Type::U64, Value::Word(bits)) => self.put(bits.cast_unsigned()),
            (Type::U64, _) => self.put_integer::<u64>(value),
            (Type::U128, Value::Text(digits)) if let Ok(wide) = digits.parse::<u128>() => self.put(wide),
            (Type::U128, _) => self.put_integer::<u128>(value),
            (Type::I8, _) => self.put_integer::<i8>(value),
            (Type::I16, _) => self.put_integer::<i16>(value),
            (Type::I32, _) => self.put_integer::<i32>(value),
            (Type::I64, _) => self.put_integer::<i64>(value),
            (Type::I128, Value::Text(digits)) if let Ok(wide) = digits.parse::<i128>() => self.put(wide),
            (Type::I128, _) => self.put_integer::<i128>(value),
            (Type::F32, _) if (float_of(value) as f32).is_finite() => self.put(float_of(value) as f32),
            (Type::F64, _) if float_of(value).is_finite() => self.put(float_of(value)),
            (Type::F32 | Type::F64, _) => Err(unfit("a finite number")),
            (Type::Char, Value::Text(text)) if let Ok(only) = text.parse::<char>() => self.put(only),
            (Type::Char, _) => Err(unfit("one character")),
            (Type::Text, Value::Text(text)) => self.put(text),
            (Type::Text, _) => Err(unfit("a string")),
            (Type::Bytes, _) => self.put(bytes_of(value)?),
            (Type::Option(_), Value::Null) => self.put(false),
            (Type::Option(item), _) => self.put(true).and_then(|()| self.nest(item, value, String::new)),
            (of @ (Type::List(_) | Type::Tuple(_)), Value::Bytes(bytes)) => {
                self.write(of, &Value::List(bytes.iter().map(|&it| Value::Unsigned(it.into())).collect()))
            }
            (Type::List(item), Value::List(values)) => {
                self.put(values.len())?;
                self.write_row(std::iter::repeat(&**item), values)
            }
            (Type::List(_), _) => Err(unfit("an array")),
            (Type::Tuple(items), Value::List(values)) if items.len() == values.len() => {
                self.write_row(items.iter(), values)
            }
            (Type::Tuple(items), _) => Err(unfit(format!("an array of {}", items.len()))),
            (Type::Map(pair), _) => self.write_map(pair, value),
            (Type::Struct(fields), _) => self.write_struct(fields, value),
            (Type::Enum(variants), _) => self.write_variant(variants, value),
        }
    }

    fn write_row<'t>(&mut self, types: impl Iterator<Item = &'t Type>, values: &[Value]) -> Result {
        types.zip(values).enumerate().try_for_each(|(at, (of, it))| self.nest(of, it, || format!("[{at}]")))
    }

    fn write_map(&mut self, [keys, values]: &[Type; 2], map: &Value) -> Result {
        let names: Vec<_>;
        let entries: Option<Vec<_>> = match map {
            Value::Map(entries) => Some(entries.iter().map(|(key, it)| (key, it)).collect()),
            Value::Record(fields) => {
                names = fields.iter().map(|(name, _)| Value::Text(name.clone())).collect();
                Some(names.iter().zip(fields.iter().map(|(_, it)| it)).collect())
            }
            Value::List(pairs) => pairs
                .iter()
                .map(|pair| {
                    if let Value::List(pair) = pair
                        && let [key, it] = &pair[..]
                    {
                        Some((key, it))
                    } else {
                        None
                    }
                })
                .collect(),
            _ => None,
        };
        let entries = entries.ok_or_else(|| unfit("a map"))?;
        self.put(entries.len())?;
        entries.into_iter().enumerate().try_for_each(|(at, (key, it))| {
            self.nest(keys, key, || format!("[{at}]'s key"))?;
            self.nest(values, it, || format!("[{at}]"))
        })
    }

    fn write_struct(&mut self, fields: &[(String, Type)], value: &Value) -> Result {
        let given =
            fields_of(value).filter(|all| all.iter().all(|it| fields.iter().any(|(name, _)| name == it.0)));
        let given = given.ok_or_else(|| unfit(format!("an object with only {}", names_of(fields))))?;
        fields.iter().try_for_each(|(name, of)| {
            let value = given.iter().find(|it| it.0 == name).map_or(&Value::Null, |it| it.1);
            self.nest(of, value, || format!(".{}", name.escape_debug()))
        })
    }

    fn write_variant(&mut self, variants: &[(String, Type)], value: &Value) -> Result {
        let chosen = match value {
            Value::Text(name) => Some((name.as_str(), &Value::Null)),
            _ => fields_of(value).filter(|all| all.len() == 1).map(|all| all[0]),
        };
        let found =
            chosen.and_then(|(name, fields)| Some((variants.iter().position(|it| it.0 == name)?, fields)));
        let (index, fields) = found.ok_or_else(|| unfit(format!("one of {}", names_of(variants))))?;
        let (name, of) = &variants[index];
        self.put(index)?;
        self.nest(of, fields, || format!(".{}", name.escape_debug()))
    }
}

fn names_of(members: &[(String, Type)]) -> String {
    members.iter().map(|(name, _)| name.escape_debug().to_string()).collect::<Vec<_>>().join(", ")
}

fn fields_of(value: &Value) -> Option<Vec<(&str, &Value)>> {
    match value {
        Value::Record(fields) => Some(fields.iter().map(|(name, it)| (name.as_str(), it)).collect()),
        Value::Map(entries) => entries
            .iter()
            .map(|(key, it)| if let Value::Text(name) = key { Some((name.as_str(), it)) } else { None })
            .collect(),
        _ => None,
    }
}

fn integer_of(value: &Value) -> Option<i128> {
    match *value {
        Value::Signed(whole) | Value::Word(whole) => Some(whole.into()),
        Value::Unsigned(whole) => Some(whole.into()),
        Value::Float(number) if number.fract() == 0.0 && number.abs() <= EXACT_MAX => Some(number as i128),
        _ => None,
    }
}

/// It is NaN for what is no number.
fn float_of(value: &Value) -> f64 {
    if let Value::Float(number) = *value {
        number
    } else {
        integer_of(value).map_or(f64::NAN, |it| it as f64)
    }
}

fn bytes_of(value: &Value) -> Result<Vec<u8>> {
    let bytes = match value {
        Value::Bytes(bytes) => Some(bytes.clone()),
        Value::List(items) => items.iter().map(|it| integer_of(it)?.try_into().ok()).collect(),
        _ => None,
    };
    bytes.ok_or_else(|| unfit("an array of bytes"))
}
