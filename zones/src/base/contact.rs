//! A contact as it is reported, and its encoding.

use std::fmt;

use glam::{DVec2, I64Vec2};
use serde::{Deserialize, Serialize};
use stigma_protocol::{BodyId, PartId};

/// The moment at which two bodies met.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Contact {
    /// The body with the lower id.
    pub a: BodyId,
    /// The other body.
    pub b: BodyId,
    /// The part of `a` that was touched.
    pub part_a: PartId,
    /// The part of `b` that was touched.
    pub part_b: PartId,
    /// Where the spot that was touched is now, at the end of the step, so that it agrees with queries and with the
    /// bodies' own places. It has moved with the body that was hit: the heavier one, unless that has been removed or
    /// the other is not dynamic.
    pub point_mm: I64Vec2,
    /// Where that spot was when they met, for drawing paths. A scene that moves has left it behind.
    pub point_then_mm: I64Vec2,
    /// That spot on `a`, in the coordinates of its shape.
    pub point_a_mm: I64Vec2,
    /// That spot on `b`, in the coordinates of its shape.
    pub point_b_mm: I64Vec2,
    /// The unit normal at the moment that they met, from `a` to `b`.
    pub normal: DVec2,
    /// The impulse along the normal. It is zero for bodies that were made touching.
    pub impulse_n_s: f64,
    /// When, from 0 at the start of the step to 1 at its end.
    pub tick_fraction: f64,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Contact")]
struct ContactFields {
    a: BodyId,
    b: BodyId,
    part_a: PartId,
    part_b: PartId,
    point_mm: I64Vec2,
    #[serde(default)]
    point_then_mm: I64Vec2,
    #[serde(default)]
    point_a_mm: I64Vec2,
    #[serde(default)]
    point_b_mm: I64Vec2,
    normal: DVec2,
    impulse_n_s: f64,
    tick_fraction: f64,
}

#[derive(Serialize, Deserialize)]
#[serde(transparent)]
struct WholeContact(#[serde(with = "ContactFields")] Contact);

/// In format 1 a contact begins with its `a`, and has no spots on its bodies. Now it begins with this, which is no
/// body's id.
const WHOLE_MARK: u64 = 0;

impl Serialize for Contact {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if serializer.is_human_readable() {
            WholeContact(*self).serialize(serializer)
        } else {
            (WHOLE_MARK, WholeContact(*self)).serialize(serializer)
        }
    }
}

impl<'de> Deserialize<'de> for Contact {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if deserializer.is_human_readable() {
            ContactFields::deserialize(deserializer)
        } else {
            deserializer.deserialize_tuple(2, ContactVisitor)
        }
    }
}

struct ContactVisitor;

impl<'de> serde::de::Visitor<'de> for ContactVisitor {
    type Value = Contact;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a contact")
    }

    fn visit_seq<A: serde::de::SeqAccess<'de>>(self, mut seq: A) -> Result<Contact, A::Error> {
        let missing = || serde::de::Error::invalid_length(1, &self);
        let first = seq.next_element()?.ok_or_else(missing)?;
        if first == WHOLE_MARK {
            return seq.next_element::<WholeContact>()?.map(|whole| whole.0).ok_or_else(missing);
        }
        let (b, part_a, part_b, point_mm, normal, impulse_n_s, tick_fraction) =
            seq.next_element()?.ok_or_else(missing)?;
        let (a, point_a_mm, point_b_mm) = (BodyId(first), I64Vec2::ZERO, I64Vec2::ZERO);
        Ok(Contact {
            a,
            b,
            part_a,
            part_b,
            point_mm,
            point_then_mm: point_mm,
            point_a_mm,
            point_b_mm,
            normal,
            impulse_n_s,
            tick_fraction,
        })
    }
}

#[cfg(test)]
mod tests {
    use stigma_protocol::wire::{decode_stored, encode_stored};

    use super::*;

    #[test]
    fn a_contact_of_format_1_is_read_and_a_new_one_comes_back_whole() {
        let stored = (BodyId(3), BodyId(9), PartId(1), PartId(2), I64Vec2::new(5, -6), DVec2::Y, 7.5, 0.25);
        let old: Contact = decode_stored(&encode_stored(&stored).unwrap()).unwrap();
        let Contact { a, b, part_a, part_b, point_mm, normal, impulse_n_s, tick_fraction, .. } = old;
        assert_eq!((a, b, part_a, part_b, point_mm, normal, impulse_n_s, tick_fraction), stored);

        let new = Contact { point_a_mm: I64Vec2::X, point_b_mm: I64Vec2::NEG_Y, ..old };
        assert_eq!(decode_stored::<Contact>(&encode_stored(&new).unwrap()).unwrap(), new);
    }
}
