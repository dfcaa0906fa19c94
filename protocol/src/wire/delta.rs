//! The difference between two motions, in as few bytes as it allows.

use std::fmt;

use glam::{I64Vec2, IVec2};
use serde::de::{Error, SeqAccess, Visitor};
use serde::ser::SerializeTuple;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::{Angle, Motion};

/// Flags, two positions, two velocities, an angle and a spin.
const BYTES_MAX: usize = 1 + 2 * 10 + 2 * 5 + 16;
/// A vector's unit is 4 to the power of up to this.
const SCALE_MAX: u32 = 6;
/// The quantized forms of a turn, coarsest first.
const ROUGH_TURNS: [RoughTurn; 2] =
    [RoughTurn { bits: 54, steps: 16.0 }, RoughTurn { bits: 51, steps: 256.0 }];
const EXACT_TURN: u8 = 3;
/// A rough spin has at most this many steps either way.
const SPIN_STEPS_MAX: f64 = (1_u64 << 40) as f64;

struct RoughTurn {
    /// How many low bits its angle drops.
    bits: u32,
    /// Its spin's steps in 1 rad/s.
    steps: f64,
}

/// What turns one motion into another. Round values take fewer bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Delta {
    /// Added to the position, wrapping.
    pub position_mm: I64Vec2,
    /// Added to the velocity, wrapping.
    pub velocity_mm_s: IVec2,
    /// Set when the angle or the spin differs too.
    pub turn: Option<Turn>,
}

/// The part of a [`Delta`] that is about rotation.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Turn {
    /// Added to the angle.
    pub angle: Angle,
    /// Replaces the spin.
    pub spin_rad_s: f64,
}

impl Delta {
    /// What turns `from` into exactly `to`.
    pub fn between(from: &Motion, to: &Motion) -> Self {
        let turn = Turn { angle: to.angle - from.angle, spin_rad_s: to.spin_rad_s };
        Self {
            position_mm: to.position_mm.wrapping_sub(from.position_mm),
            velocity_mm_s: to.velocity_mm_s.wrapping_sub(from.velocity_mm_s),
            turn: (to.angle != from.angle || to.spin_rad_s != from.spin_rad_s).then_some(turn),
        }
    }

    /// The inverse of [`Delta::between`].
    pub fn applied_to(&self, from: &Motion) -> Motion {
        Motion {
            position_mm: from.position_mm.wrapping_add(self.position_mm),
            velocity_mm_s: from.velocity_mm_s.wrapping_add(self.velocity_mm_s),
            angle: self.turn.map_or(from.angle, |turn| from.angle + turn.angle),
            spin_rad_s: self.turn.map_or(from.spin_rad_s, |turn| turn.spin_rad_s),
        }
    }

    /// The roundest delta that leaves each axis within `error_mm` and `error_mm_s`, the angle within
    /// `error_rad`, and the spin within four times that each second.
    #[must_use]
    pub fn rounded(&self, error_mm: f64, error_mm_s: f64, error_rad: f64) -> Self {
        let bits = |error: f64| 2 * (((2.0 * error) as u64).max(1).ilog2() / 2).min(SCALE_MAX);
        let round = |value: i64, bits: u32| value.wrapping_add(1 << bits >> 1) >> bits << bits;
        let (position_bits, velocity_bits) = (bits(error_mm), bits(error_mm_s));
        let turn = self.turn.map(|turn| {
            // The spin's step is the coarser of the two, so it decides.
            let form = ROUGH_TURNS.into_iter().find(|form| 0.5 / form.steps <= 4.0 * error_rad);
            form.map_or(turn, |RoughTurn { bits, steps }| Turn {
                angle: Angle(round(turn.angle.0 as i64, bits) as u64),
                spin_rad_s: libm::round(turn.spin_rad_s * steps) / steps,
            })
        });
        Self {
            position_mm: self.position_mm.map(|mm| round(mm, position_bits)),
            velocity_mm_s: self.velocity_mm_s.map(|mm_s| round(mm_s.into(), velocity_bits) as i32),
            turn,
        }
    }

    /// How many bytes it takes.
    pub fn encoded_bytes(&self) -> usize {
        let mut length = Length(1);
        self.pack(&mut length);
        length.0
    }

    /// Writes all but the first byte, which is the flags, and gives that.
    fn pack(&self, packer: &mut impl Packer) -> u8 {
        let (position, velocity) =
            (packer.vector(self.position_mm), packer.vector(self.velocity_mm_s.as_i64vec2()));
        position | velocity << 3 | self.turn.map_or(0, |turn| packer.turn(turn)) << 6
    }
}

struct Bytes {
    all: [u8; BYTES_MAX],
    length: usize,
}

impl Packer for Bytes {
    fn varint(&mut self, mut rest: u64) {
        while rest >= 0x80 {
            self.all[self.length] = rest as u8 | 0x80;
            self.length += 1;
            rest >>= 7;
        }
        self.all[self.length] = rest as u8;
        self.length += 1;
    }

    fn word(&mut self, word: u64) {
        self.all[self.length..][..8].copy_from_slice(&word.to_le_bytes());
        self.length += 8;
    }
}

/// Only counts the bytes.
struct Length(usize);

impl Packer for Length {
    fn varint(&mut self, value: u64) {
        self.0 += (value | 1).ilog2() as usize / 7 + 1;
    }

    fn word(&mut self, _: u64) {
        self.0 += 8;
    }
}

trait Packer {
    /// In LEB128.
    fn varint(&mut self, value: u64);

    fn word(&mut self, word: u64);

    /// A zigzag varint.
    fn number(&mut self, number: i64) {
        self.varint((number << 1 ^ number >> 63) as u64);
    }

    /// Writes a vector, and gives its three bits of the flags: 0 if it is zero, or else its scale plus 1.
    fn vector(&mut self, vector: I64Vec2) -> u8 {
        if vector == I64Vec2::ZERO {
            return 0;
        }
        let scale = ((vector.x | vector.y).trailing_zeros() / 2).min(SCALE_MAX);
        self.number(vector.x >> (2 * scale));
        self.number(vector.y >> (2 * scale));
        scale as u8 + 1
    }

    /// Writes a turn in the roughest form that is exact, and gives that form: two bits of the flags.
    fn turn(&mut self, Turn { angle, spin_rad_s }: Turn) -> u8 {
        for (RoughTurn { bits, steps }, form) in ROUGH_TURNS.into_iter().zip(1..) {
            let spin = spin_rad_s * steps;
            if angle.0.trailing_zeros() >= bits
                && spin.abs() <= SPIN_STEPS_MAX
                && spin == (spin as i64) as f64
            {
                self.number(angle.0 as i64 >> bits);
                self.number(spin as i64);
                return form;
            }
        }
        self.word(angle.0);
        self.word(spin_rad_s.to_bits());
        EXACT_TURN
    }
}

/// A tuple has no count before it, so these are the bare bytes.
impl Serialize for Delta {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut bytes = Bytes { all: [0; BYTES_MAX], length: 1 };
        bytes.all[0] = self.pack(&mut bytes);
        let mut tuple = serializer.serialize_tuple(bytes.length)?;
        bytes.all[..bytes.length].iter().try_for_each(|byte| tuple.serialize_element(byte))?;
        tuple.end()
    }
}

impl<'de> Deserialize<'de> for Delta {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_tuple(BYTES_MAX, DeltaVisitor)
    }
}

struct DeltaVisitor;

impl<'de> Visitor<'de> for DeltaVisitor {
    type Value = Delta;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("the bytes of a delta")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut bytes: A) -> Result<Delta, A::Error> {
        let flags = byte(&mut bytes)?;
        let position_mm = vector(&mut bytes, flags & 7)?;
        let velocity_mm_s = vector(&mut bytes, flags >> 3 & 7)?.as_ivec2();
        let turn = match flags >> 6 {
            0 => None,
            EXACT_TURN => {
                let (angle, spin_rad_s) = (Angle(word(&mut bytes)?), f64::from_bits(word(&mut bytes)?));
                Some(Turn { angle, spin_rad_s })
            }
            form => {
                let RoughTurn { bits, steps } = ROUGH_TURNS[usize::from(form) - 1];
                let angle = Angle((number(&mut bytes)? << bits) as u64);
                Some(Turn { angle, spin_rad_s: number(&mut bytes)? as f64 / steps })
            }
        };
        if turn.is_some_and(|turn| !turn.spin_rad_s.is_finite()) {
            return Err(A::Error::custom("a spin must be finite"));
        }
        Ok(Delta { position_mm, velocity_mm_s, turn })
    }
}

fn byte<'de, A: SeqAccess<'de>>(bytes: &mut A) -> Result<u8, A::Error> {
    bytes.next_element()?.ok_or_else(|| A::Error::custom("a delta is too long"))
}

fn word<'de, A: SeqAccess<'de>>(bytes: &mut A) -> Result<u64, A::Error> {
    (0..8).try_fold(0, |word, at| Ok(word | u64::from(byte(bytes)?) << (8 * at)))
}

fn number<'de, A: SeqAccess<'de>>(bytes: &mut A) -> Result<i64, A::Error> {
    let mut folded = 0_u64;
    for shift in (0..64).step_by(7) {
        let byte = byte(bytes)?;
        folded |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Ok((folded >> 1) as i64 ^ -((folded & 1) as i64));
        }
    }
    Err(A::Error::custom("a number is too long"))
}

fn vector<'de, A: SeqAccess<'de>>(bytes: &mut A, scale: u8) -> Result<I64Vec2, A::Error> {
    let Some(scale) = scale.checked_sub(1) else { return Ok(I64Vec2::ZERO) };
    Ok(I64Vec2::new(number(bytes)? << (2 * scale), number(bytes)? << (2 * scale)))
}
