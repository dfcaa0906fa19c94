//! The bytes of what every body has. Flags mark the fields that are not zero or usual, so a body takes 27 to
//! 63 bytes as a rule, and 102 more if it is on an arc.

use glam::{DVec2, I64Vec2, IVec2};
use stigma_protocol::{Angle, BodyId, Motion};

use crate::physics::body::FallArc;

const HAS_ID: u8 = 1;
const HAS_ANGLE: u8 = 2;
const HAS_SPIN: u8 = 4;
const HAS_POSITION_SUBS: u8 = 8;
const HAS_VELOCITY_SUBS: u8 = 16;
const HAS_MASS: u8 = 32;
/// The material's number takes four bytes, and not two.
const IS_WIDE: u8 = 64;
const HAS_ARC: u8 = 128;

pub(super) struct BodyRecord {
    pub id: BodyId,
    pub material: u32,
    pub motion: Motion,
    pub remainders: [i32; 4],
    /// Its mass, if that is not its material's.
    pub mass_kg: Option<f64>,
    /// Its arc, with how many ticks ago that began. The motion is then the one at that tick.
    pub arc: Option<(u16, FallArc)>,
}

impl BodyRecord {
    /// `before` is the id of the body before it in the save, or 0.
    pub(super) fn pack(&self, before: BodyId, bytes: &mut Vec<u8>) {
        let Motion { position_mm, velocity_mm_s, angle, spin_rad_s } = self.motion;
        let word = |low: i32, high: i32| u64::from(low as u32) | u64::from(high as u32) << 32;
        let [x, y, vx, vy] = self.remainders;
        let nonzero = |word: u64| (word != 0).then_some(word);
        let optional = [
            (HAS_ID, (self.id.0 != before.0 + 1).then_some(self.id.0)),
            (HAS_ANGLE, nonzero(angle.0)),
            (HAS_SPIN, nonzero(spin_rad_s.to_bits())),
            (HAS_POSITION_SUBS, nonzero(word(x, y))),
            (HAS_VELOCITY_SUBS, nonzero(word(vx, vy))),
            (HAS_MASS, self.mass_kg.map(f64::to_bits)),
        ];
        let is_wide = self.material > u16::MAX.into();
        let flags = optional.iter().filter(|(_, word)| word.is_some()).map(|(flag, _)| flag).sum::<u8>();
        bytes.push(flags | (u8::from(is_wide) * IS_WIDE) | (u8::from(self.arc.is_some()) * HAS_ARC));
        bytes.extend_from_slice(&self.material.to_le_bytes()[..if is_wide { 4 } else { 2 }]);
        let always = [position_mm.x as u64, position_mm.y as u64, word(velocity_mm_s.x, velocity_mm_s.y)];
        for word in always.into_iter().chain(optional.into_iter().filter_map(|(_, word)| word)) {
            bytes.extend_from_slice(&word.to_le_bytes());
        }
        if let Some((age_ticks, FallArc { terms, length_ticks, phase })) = &self.arc {
            bytes.extend([age_ticks, length_ticks, phase].into_iter().flat_map(|it| it.to_le_bytes()));
            bytes.extend(terms.iter().flat_map(DVec2::to_array).flat_map(f64::to_le_bytes));
        }
    }

    /// Takes one from the front of `bytes`, unless they are cut short.
    pub(super) fn unpack(before: BodyId, bytes: &mut &[u8]) -> Option<Self> {
        let [flags, low, high] = take(bytes)?;
        let [higher, highest] = if flags & IS_WIDE != 0 { take(bytes)? } else { [0; 2] };
        let mut word =
            |flag: u8| if flags & flag == flag { take(bytes).map(u64::from_le_bytes) } else { Some(0) };
        let pair = |word: u64| [word as i32, (word >> 32) as i32];
        let position_mm = I64Vec2::new(word(0)? as i64, word(0)? as i64);
        let velocity_mm_s = IVec2::from(pair(word(0)?));
        let id = BodyId(word(HAS_ID)?);
        let (angle, spin_rad_s) = (Angle(word(HAS_ANGLE)?), f64::from_bits(word(HAS_SPIN)?));
        let ([x, y], [vx, vy]) = (pair(word(HAS_POSITION_SUBS)?), pair(word(HAS_VELOCITY_SUBS)?));
        let mass_kg = f64::from_bits(word(HAS_MASS)?);
        Some(Self {
            id: if flags & HAS_ID != 0 { id } else { BodyId(before.0.checked_add(1)?) },
            material: u32::from_le_bytes([low, high, higher, highest]),
            motion: Motion { position_mm, velocity_mm_s, angle, spin_rad_s },
            remainders: [x, y, vx, vy],
            mass_kg: (flags & HAS_MASS != 0).then_some(mass_kg),
            arc: if flags & HAS_ARC != 0 { Some(take_arc(bytes)?) } else { None },
        })
    }
}

fn take_arc(bytes: &mut &[u8]) -> Option<(u16, FallArc)> {
    let mut short = || take(bytes).map(u16::from_le_bytes);
    let (age_ticks, length_ticks, phase) = (short()?, short()?, short()?);
    let mut arc = FallArc { terms: Default::default(), length_ticks, phase };
    for term in &mut arc.terms {
        *term = DVec2::new(f64::from_le_bytes(take(bytes)?), f64::from_le_bytes(take(bytes)?));
    }
    Some((age_ticks, arc))
}

fn take<const N: usize>(bytes: &mut &[u8]) -> Option<[u8; N]> {
    let (first, rest) = bytes.split_first_chunk()?;
    *bytes = rest;
    Some(*first)
}
