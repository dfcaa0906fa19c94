//! Why a change was refused.

use stigma_protocol::{BodyId, ShapeError};

/// Why a change was refused. A refused change leaves the universe as it was.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The body was removed, or never existed.
    #[error("there is no body {0}")]
    NoSuchBody(BodyId),
    /// The joint was removed, or never existed.
    #[error("there is no joint {}", .0.0)]
    NoSuchJoint(crate::JointId),
    /// The body has no such part.
    #[error("body {body} has no part {part}")]
    NoSuchPart {
        /// The body.
        body: BodyId,
        /// The part.
        part: stigma_protocol::PartId,
    },
    /// The shape cannot exist.
    #[error(transparent)]
    Shape(#[from] ShapeError),
    /// A value is out of range or not finite.
    #[error("{what} must be {expected}")]
    Impossible {
        /// The value's name, as a scenario file spells it.
        what: &'static str,
        /// What it may be.
        expected: &'static str,
    },
    /// A command was stamped with a tick that is over.
    #[error("tick {tick} is past: the universe is at tick {now}")]
    TickPassed {
        /// The command's tick.
        tick: u64,
        /// The universe's tick.
        now: u64,
    },
}

pub(crate) fn require(holds: bool, what: &'static str, expected: &'static str) -> Result<(), Error> {
    if holds { Ok(()) } else { Err(Error::Impossible { what, expected }) }
}
