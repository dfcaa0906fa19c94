//! The formats in which settings are written, for `#[serde(with = "...")]`.
//!
//! Each checks a value and converts it. schemars reads the same attribute, so a range is stated once for the reader
//! and the schema.

use std::fmt;
use std::marker::PhantomData;
use std::net::SocketAddr;
use std::path::PathBuf;

use serde::de::value::MapAccessDeserializer;
use serde::de::{self, Deserialize, DeserializeSeed, Deserializer, IntoDeserializer, Visitor};

use super::address::{
    is_host_and_port, parse_network, parse_node_name, parse_origin, parse_public_url, parse_socket_address,
};
use crate::read::{IntervalMm, LengthMm, Refusal};

/// One way of writing a value.
pub(super) trait Format {
    type Value;

    fn read<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Self::Value, D::Error>;

    /// What serde calls. The field is the value, or an `Option` of it.
    fn deserialize<'de, D: Deserializer<'de>, T: From<Self::Value>>(deserializer: D) -> Result<T, D::Error> {
        Self::read(deserializer).map(T::from)
    }

    /// What schemars calls for a field's default, which the schema leaves to the field's description.
    #[cfg(test)]
    fn serialize<T, S: serde::Serializer>(_: &T, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_none()
    }
}

/// A format that is written as a string.
pub(super) trait TextFormat {
    type Value;

    /// Whether it takes `""`.
    const MAY_BE_EMPTY: bool = true;

    fn parse(text: &str) -> Result<Self::Value, Refusal>;

    /// What is said of a value that is no string.
    fn not_text() -> Refusal {
        Refusal::expected("text", "put it in double quotes")
    }
}

impl<F: TextFormat> Format for F {
    type Value = F::Value;

    fn read<'de, D: Deserializer<'de>>(deserializer: D) -> Result<F::Value, D::Error> {
        deserializer.deserialize_str(TextVisitor::<F>(PhantomData))
    }
}

struct TextVisitor<F>(PhantomData<F>);

impl<F: TextFormat> Visitor<'_> for TextVisitor<F> {
    type Value = F::Value;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}", F::not_text())
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<F::Value, E> {
        if text.is_empty() && !F::MAY_BE_EMPTY {
            let help = "write it as the tokens have it, or leave the key out";
            return Err(Refusal::new("this is empty", help).into_error());
        }
        F::parse(text).map_err(Refusal::into_error)
    }
}

pub(super) struct AnyText;

impl TextFormat for AnyText {
    type Value = String;

    fn parse(text: &str) -> Result<String, Refusal> {
        Ok(text.into())
    }
}

/// The name or the value of a token's claim.
pub(super) struct ClaimText;

impl TextFormat for ClaimText {
    type Value = String;

    const MAY_BE_EMPTY: bool = false;

    fn parse(text: &str) -> Result<String, Refusal> {
        Ok(text.into())
    }
}

pub(super) struct FilePath;

impl TextFormat for FilePath {
    type Value = PathBuf;

    fn parse(text: &str) -> Result<PathBuf, Refusal> {
        if text.is_empty() || text.contains(char::is_control) {
            let help = r"a backslash between double quotes starts an escape: write 'C:\stigma' or C:/stigma";
            return Err(Refusal::expected("a path", help));
        }
        Ok(text.into())
    }
}

/// Defines a format from a parser whose error says how to write the value. That is also the help for a value that
/// is no string, such as a bare port.
macro_rules! parsed_format {
    ($name:ident, $value:ty, $noun:literal, $parse:expr) => {
        pub(super) struct $name;

        impl TextFormat for $name {
            type Value = $value;

            fn parse(text: &str) -> Result<$value, Refusal> {
                $parse(text).map_err(|help| Refusal::expected($noun, help))
            }

            fn not_text() -> Refusal {
                Refusal::expected($noun, $parse("").err().unwrap_or_default())
            }
        }
    };
}

parsed_format!(ListenAddress, SocketAddr, "an address", parse_socket_address);
parsed_format!(HostAndPort, String, "a host and a port", parse_host_and_port);
parsed_format!(Origin, String, "an origin", parse_origin);
parsed_format!(PublicUrl, String, "a URL", parse_public_url);
parsed_format!(Network, ipnet::IpNet, "an IP address", parse_network);
parsed_format!(NodeName, String, "a node's name", parse_node_name);

fn parse_host_and_port(text: &str) -> Result<String, &'static str> {
    let text = text.trim();
    is_host_and_port(text).then(|| text.into()).ok_or(r#"write it as "play.example.com:4000""#)
}

/// A whole number from `MIN` to `MAX`.
pub(super) struct Whole<T, const MIN: u64, const MAX: u64>(PhantomData<T>);

impl<T: TryFrom<i128>, const MIN: u64, const MAX: u64> Format for Whole<T, MIN, MAX> {
    type Value = T;

    fn read<'de, D: Deserializer<'de>>(deserializer: D) -> Result<T, D::Error> {
        let number = i128::deserialize(deserializer)?;
        T::try_from(number).ok().filter(|_| (MIN.into()..=MAX.into()).contains(&number)).ok_or_else(|| {
            Refusal::expected(format!("from {MIN} to {MAX}"), "choose a number in that range").into_error()
        })
    }
}

/// A length of at least 1 mm, in millimetres.
pub(super) struct Distance;

impl Format for Distance {
    type Value = i64;

    fn read<'de, D: Deserializer<'de>>(deserializer: D) -> Result<i64, D::Error> {
        match LengthMm::deserialize(deserializer)? {
            LengthMm(mm @ 1..) => Ok(mm),
            _ => Err(Refusal::expected("at least 1 mm", r#"write it as "100 km""#).into_error()),
        }
    }
}

/// A region's edges on one axis, in millimetres.
pub(super) struct Edges;

impl Format for Edges {
    type Value = [i64; 2];

    fn read<'de, D: Deserializer<'de>>(deserializer: D) -> Result<[i64; 2], D::Error> {
        match IntervalMm::deserialize(deserializer)? {
            IntervalMm([least, most]) if least < most => Ok([least, most]),
            _ => Err(Refusal::new("this region is empty", "write the lower edge first").into_error()),
        }
    }
}

/// A list of `F`, or one with no brackets.
pub(super) struct OneOrMany<F>(PhantomData<F>);

impl<F: Format> Format for OneOrMany<F> {
    type Value = Vec<F::Value>;

    fn read<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Self::Value, D::Error> {
        deserializer.deserialize_any(Self(PhantomData))
    }
}

impl<'de, F: Format> Visitor<'de> for OneOrMany<F> {
    type Value = Vec<F::Value>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}", Refusal::expected("text or a list", r#"write "one", or ["one", "another"]"#))
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Self::Value, E> {
        Ok(vec![F::read(IntoDeserializer::<E>::into_deserializer(text))?])
    }

    fn visit_map<A: de::MapAccess<'de>>(self, table: A) -> Result<Self::Value, A::Error> {
        Ok(vec![F::read(MapAccessDeserializer::new(table))?])
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, mut items: A) -> Result<Self::Value, A::Error> {
        std::iter::from_fn(|| items.next_element_seed(Item::<F>(PhantomData)).transpose()).collect()
    }
}

struct Item<F>(PhantomData<F>);

impl<'de, F: Format> DeserializeSeed<'de> for Item<F> {
    type Value = F::Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<F::Value, D::Error> {
        F::read(deserializer)
    }
}
