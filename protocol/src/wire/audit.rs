//! Checking a client's copy of the world against the server's.

use serde::{Deserialize, Serialize};

use super::codec::{WireError, require};
use super::{Slot, Tagged};
use crate::{BodyId, Motion};

/// The truth about every body that a client should have, once it has read the stream this far.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Audit {
    /// The tick of the motions.
    pub tick: u64,
    /// In the order of their slots.
    pub bodies: Vec<Audited>,
}

/// One body of an [`Audit`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Audited {
    /// Its slot.
    pub slot: Slot,
    /// Its identity.
    pub body: BodyId,
    /// Its motion, unless it is about to leave the view. A passenger's is in its carrier's coordinates.
    pub motion: Option<Motion>,
    /// Its components, if nothing about it has changed for 3 s. The client's copy must then be exact,
    /// but for the motion of a body that falls.
    pub quiet: Option<Vec<Tagged>>,
}

/// How a client's copy compared with an [`Audit`].
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Agreement {
    /// How many bodies the server listed.
    pub bodies: usize,
    /// How many of those were quiet, and so had to be exact.
    pub quiet: usize,
    /// How many bodies were missing, extra, or quiet and not exact. It should be zero.
    pub wrong: usize,
    /// How far each body was from its true place that falls, is being pushed or has just been.
    pub errors_m: Vec<f64>,
}

impl Audit {
    pub(super) fn validate(&self) -> Result<(), WireError> {
        let mut motions = self.bodies.iter().filter_map(|body| body.motion);
        require(motions.all(|motion| motion.spin_rad_s.is_finite()), "a spin must be finite")
    }
}
