//! The messages that may be lost, since a later one makes up for it.

use glam::DVec2;
use serde::{Deserialize, Serialize};

use super::codec::{Message, WireError, require};
use super::{Delta, Primary, Slot};
use crate::Helm;

/// How many of a body's newest motions a client keeps for [`Correction`]s to build on.
pub const BASELINES_MAX: usize = 16;
/// The most inputs in one [`Report`].
pub const INPUTS_MAX: usize = 16;
/// The longest of a game's own inputs, so that a full report fits a datagram.
pub const INPUT_BYTES_MAX: usize = 48;

/// The slowdown of a universe that a developer has paused.
pub const PAUSED_PERCENT: i16 = 100;

/// The server's datagram: what the client's copies would get wrong at one tick.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Update {
    /// Counts up from 1 on each connection.
    pub number: u64,
    /// The tick that it describes. It is later in each update that corrects anything.
    pub tick: u64,
    /// The number of the newest input that the ship's motion includes, or 0.
    pub input_number: u64,
    /// By how much game time runs slower than real time, up to [`PAUSED_PERCENT`]. Below zero it runs faster.
    pub slowdown_percent: i16,
    /// Bodies that have left the path that the client expects, and coast from here.
    pub corrections: Vec<Correction>,
    /// Those that fall from here.
    pub falls: Vec<FallCorrection>,
    /// For each corrected body whose centre of mass is not that of the baseline, where that is now. So a ship can lose parts
    /// with no wait for the stream.
    pub centres_m: Vec<(Slot, DVec2)>,
}

impl Update {
    /// How many bodies it corrects.
    pub fn correction_count(&self) -> usize {
        self.corrections.len() + self.falls.len()
    }
}

/// A [`Correction`] after which the body has a [`Fall`](super::Fall).
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct FallCorrection {
    /// Its motion.
    pub correction: Correction,
    /// Set if its primary is not that of the baseline.
    pub primary: Option<Option<Primary>>,
    /// The fraction of its velocity.
    pub fraction: [i8; 2],
}

/// A body's motion, as its difference from an acknowledged one that has kept its course since.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Correction {
    /// The body.
    pub slot: Slot,
    /// What it starts from.
    pub baseline: Baseline,
    /// What is added to that.
    pub delta: Delta,
}

/// The longest ago that a [`Baseline::Newest`] can say that a change was.
pub const REWIND_TICKS_MAX: u8 = 15;

/// What a [`Correction`] starts from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "u64", into = "u64")]
pub enum Baseline {
    /// A motion of all zeros.
    Zero,
    /// The body's newest motion. The delta applies this many ticks before the update, and the result
    /// coasts from then. So one change of velocity needs no change of position.
    Newest {
        /// At most [`REWIND_TICKS_MAX`].
        rewind_ticks: u8,
    },
    /// An earlier motion, moved on to the update's tick.
    Earlier {
        /// How long before the update it was, and at least 1.
        age_ticks: u64,
    },
}

const NEWEST_CODES: u64 = REWIND_TICKS_MAX as u64 + 1;

impl From<u64> for Baseline {
    fn from(code: u64) -> Self {
        match code {
            0 => Self::Zero,
            1..=NEWEST_CODES => Self::Newest { rewind_ticks: code as u8 - 1 },
            _ => Self::Earlier { age_ticks: code - NEWEST_CODES },
        }
    }
}

impl From<Baseline> for u64 {
    fn from(baseline: Baseline) -> Self {
        match baseline {
            Baseline::Zero => 0,
            Baseline::Newest { rewind_ticks } => 1 + Self::from(rewind_ticks),
            Baseline::Earlier { age_ticks } => age_ticks.saturating_add(NEWEST_CODES),
        }
    }
}

impl Message for Update {
    /// Fits a QUIC packet on any path.
    const BYTES_MAX: usize = 1100;

    fn validate(&self) -> Result<(), WireError> {
        self.falls.iter().filter_map(|it| it.primary?).try_for_each(|it| it.validate())?;
        require(self.centres_m.iter().all(|(_, it)| it.is_finite()), "a centre of mass must be finite")?;
        require(self.slowdown_percent <= PAUSED_PERCENT, "a slowdown must be at most 100%")
    }
}

/// The client's datagram: what it has received, and how it steers.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Report {
    /// What has arrived.
    pub receipt: Receipt,
    /// The number of the last of `inputs`. Inputs count up from 1 on each connection.
    pub input_number: u64,
    /// The newest inputs that no update has confirmed, oldest first.
    pub inputs: Vec<Input>,
}

/// What a client has taken into its copy of the world.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Receipt {
    /// How many [`Sight`](super::Sight)s have arrived.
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
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Input {
    /// The tick that it is meant for. A late one is applied at once.
    pub tick: u64,
    /// How far `tick` was past the newest that the server had spoken of.
    pub lag_ticks: u16,
    /// Where the standard controls are.
    pub helm: Helm,
    /// Where the game's own controls are. No bytes stand for their default.
    pub own: Vec<u8>,
}

impl Message for Report {
    const BYTES_MAX: usize = 1100;

    fn validate(&self) -> Result<(), WireError> {
        require(self.inputs.len() <= INPUTS_MAX, "a report may hold at most 16 inputs")?;
        require(
            self.inputs.iter().all(|it| it.own.len() <= INPUT_BYTES_MAX),
            "an input may be at most 48 bytes",
        )?;
        require(self.inputs.len() as u64 <= self.input_number, "inputs are numbered from 1")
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
}
