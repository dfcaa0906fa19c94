//! The messages that may be lost, since a later one makes up for it.

use glam::{I64Vec2, IVec2};
use serde::{Deserialize, Serialize};

use super::Slot;
use super::codec::{Message, WireError, require};
use crate::{Angle, Helm, Motion};

/// How many of a body's newest motions a client keeps for [`Correction`]s to build on.
pub const BASELINES_MAX: usize = 16;
/// The most inputs in one [`Report`].
pub const INPUTS_MAX: usize = 16;

/// The server's datagram: what coasting would get wrong at one tick.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Update {
    /// Counts up from 1 on each connection.
    pub number: u64,
    /// The tick that it describes. It is later in each update.
    pub tick: u64,
    /// The number of the newest input that the ship's motion includes, or 0.
    pub input: u64,
    /// Bodies that have left the path that the client expects.
    pub corrections: Vec<Correction>,
}

/// A body's motion, as its difference from an acknowledged one that has coasted since.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Correction {
    /// The body.
    pub slot: Slot,
    /// How many ticks before the update the baseline was, or 0 for a baseline of all zeros.
    pub baseline_age_ticks: u64,
    /// Added to the position, wrapping.
    pub position_mm: I64Vec2,
    /// Added to the velocity, wrapping.
    pub velocity_mm_s: IVec2,
    /// Set when the angle or the spin differs too.
    pub turn: Option<Turn>,
}

/// The part of a [`Correction`] that is about rotation.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Turn {
    /// Replaces the angle.
    pub angle: Angle,
    /// Replaces the spin.
    pub spin_rad_s: f64,
}

impl Correction {
    /// What turns `expected`, the baseline coasted to the update's tick, into `actual`.
    pub fn between(slot: Slot, baseline_age_ticks: u64, expected: &Motion, actual: &Motion) -> Self {
        let turn = |motion: &Motion| Turn { angle: motion.angle, spin_rad_s: motion.spin_rad_s };
        Self {
            slot,
            baseline_age_ticks,
            position_mm: actual.position_mm.wrapping_sub(expected.position_mm),
            velocity_mm_s: actual.velocity_mm_s.wrapping_sub(expected.velocity_mm_s),
            turn: (turn(actual) != turn(expected)).then(|| turn(actual)),
        }
    }

    /// The inverse of [`Correction::between`].
    pub fn applied_to(&self, expected: &Motion) -> Motion {
        Motion {
            position_mm: expected.position_mm.wrapping_add(self.position_mm),
            velocity_mm_s: expected.velocity_mm_s.wrapping_add(self.velocity_mm_s),
            angle: self.turn.map_or(expected.angle, |turn| turn.angle),
            spin_rad_s: self.turn.map_or(expected.spin_rad_s, |turn| turn.spin_rad_s),
        }
    }
}

impl Message for Update {
    /// Fits a QUIC packet on any path.
    const BYTES_MAX: usize = 1100;

    fn validate(&self) -> Result<(), WireError> {
        let mut turns = self.corrections.iter().filter_map(|correction| correction.turn);
        require(turns.all(|turn| turn.spin_rad_s.is_finite()), "a spin must be finite")
    }
}

/// The client's datagram: what it has received, and how it steers.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Report {
    /// What has arrived.
    pub receipt: Receipt,
    /// The number of the last of `inputs`. Inputs count up from 1 on each connection.
    pub input: u64,
    /// The newest inputs that no update has confirmed, oldest first.
    pub inputs: Vec<Input>,
}

/// What a client has taken into its copy of the world.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Receipt {
    /// How many [`Sight`](super::Sight)s.
    pub sights: u64,
    /// The number of the newest update, or 0.
    pub update: u64,
    /// Bit `n` is set if update `update − 1 − n` was missed. On a good link that takes one byte.
    pub missed: u32,
}

impl Receipt {
    /// Whether the update with this number is known to have been taken.
    pub fn has(&self, number: u64) -> bool {
        match self.update.checked_sub(number) {
            Some(0) => true,
            Some(age @ 1..=32) => self.missed & (1 << (age - 1)) == 0,
            _ => false,
        }
    }

    /// Notes an update newer than any before it.
    pub(super) fn take(&mut self, number: u64) {
        let step = (number - self.update).min(33);
        let skipped = (1_u64 << (step - 1)) - 1;
        self.missed = (u64::from(self.missed) << step | skipped) as u32;
        self.update = number;
    }
}

/// A move of the controls, which then stay there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Input {
    /// The tick that it is meant for. A late one is applied at once.
    pub tick: u64,
    /// Where the controls are.
    pub helm: Helm,
}

impl Message for Report {
    const BYTES_MAX: usize = 256;

    fn validate(&self) -> Result<(), WireError> {
        require(self.inputs.len() <= INPUTS_MAX, "a report may hold at most 16 inputs")?;
        require(self.inputs.len() as u64 <= self.input, "inputs are numbered from 1")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_receipt_vouches_for_the_newest_33_updates() {
        let taken = [1, 2, 5, 6, 30, 37, 38, 69, 70, 102, 135, 136, 1000];
        let mut receipt = Receipt::default();
        for newest in taken {
            receipt.take(newest);
            for number in 1..1100 {
                let expected = taken.contains(&number) && number <= newest && newest - number <= 32;
                assert_eq!(receipt.has(number), expected, "{number} after {newest}");
            }
        }
    }

    #[test]
    fn a_correction_spans_the_whole_universe() {
        let low = Motion { position_mm: I64Vec2::MIN, velocity_mm_s: IVec2::MAX, ..Motion::default() };
        let high = Motion {
            position_mm: I64Vec2::MAX,
            velocity_mm_s: IVec2::MIN,
            angle: Angle(7),
            spin_rad_s: -2.5,
        };
        for (from, to) in [(low, high), (high, low), (high, high)] {
            assert_eq!(Correction::between(Slot(0), 1, &from, &to).applied_to(&from), to);
        }
    }
}
