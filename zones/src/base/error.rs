//! Why a change was refused.

use stigma_protocol::{BodyId, PlayerId, ShapeError};

use super::{Holder, JointId};

/// Why a change was refused. A refused change leaves the universe as it was.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The body was removed, or never existed.
    #[error("there is no body {0}")]
    NoSuchBody(BodyId),
    /// The joint was removed, or never existed.
    #[error("there is no joint {}", .0.0)]
    NoSuchJoint(JointId),
    /// The player was removed, or never existed.
    #[error("there is no player {0}")]
    NoSuchPlayer(PlayerId),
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
    /// No component of this name, or not this type of that name, is in the universe's registry.
    #[error("the component `{}` is not registered", .0.escape_debug())]
    Unregistered(String),
    /// A component's value is invalid, or cannot be turned into bytes or back.
    #[error("the component `{}` is refused: {why}", name.escape_debug())]
    Component {
        /// Its name.
        name: String,
        /// What is wrong.
        why: String,
    },
    /// Bytes are not a stowed assembly that this build can read.
    #[error("cannot read a stowed assembly: {0}")]
    Stowed(String),
    /// The body or player is another node's, and can only be read here.
    #[error("{0} is on another node")]
    Elsewhere(Holder),
    /// In a cluster, a query reaches where this node does not know every body. Unless that region's node is down, the same
    /// query is answered from a few ticks later on. [`Filter::partial`](crate::query::Filter::partial) takes what is known.
    #[error("the query reaches a part of another node's region that is not known here")]
    OutOfSight,
    /// A save or a parcel is damaged, or does not fit this universe.
    #[error("{0}")]
    Unreadable(String),
    /// An error in an event that was saved and loaded, which keeps only its words.
    #[error("{0}")]
    Recalled(String),
}

impl Error {
    pub(crate) fn unreadable(why: impl ToString) -> Self {
        Self::Unreadable(why.to_string())
    }

    pub(crate) fn component(name: &str, why: impl ToString) -> Self {
        Self::Component { name: name.to_owned(), why: why.to_string() }
    }
}

pub(crate) fn require(holds: bool, what: &'static str, expected: &'static str) -> Result<(), Error> {
    if holds { Ok(()) } else { Err(Error::Impossible { what, expected }) }
}
