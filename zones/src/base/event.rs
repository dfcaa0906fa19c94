//! What a tick reports.

use serde::{Deserialize, Serialize};
use stigma_protocol::BodyId;

use super::JointId;
use super::contact::Contact;
use super::error::Error;

/// Something that happened. In a pair, `a` has the lower id.
///
/// A later version may add variants, but no field to one, so a test can write the event that it expects.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Event {
    /// Two bodies met. Every impact has its own, and resting gives no more.
    ContactStart(Contact),
    /// Two bodies parted, or one of them was removed.
    ContactEnd {
        /// One body.
        a: BodyId,
        /// The other.
        b: BodyId,
    },
    /// A body had no room left between two that it cannot move. It passes through `by` until the
    /// two are clear of each other. A game will usually remove it.
    Crushed {
        /// The body that had no room.
        body: BodyId,
        /// The body that no longer stops it.
        by: BodyId,
    },
    /// A command made a body.
    Spawned {
        /// The body.
        body: BodyId,
    },
    /// A body is gone.
    Removed {
        /// The body.
        body: BodyId,
        /// Why.
        cause: Removal,
    },
    /// A scheduled command could not be applied when its tick came.
    CommandFailed {
        /// Why.
        #[serde(with = "as_text")]
        error: Error,
    },
    /// A body entered a trigger, or was made in it.
    TriggerEnter {
        /// The trigger.
        trigger: BodyId,
        /// The body.
        body: BodyId,
    },
    /// A body left a trigger, or one of them was removed.
    TriggerExit {
        /// The trigger.
        trigger: BodyId,
        /// The body.
        body: BodyId,
    },
    /// One of the game's own reactions ran. The meeting's `ContactStart` comes next.
    Reacted {
        /// The body whose reaction it is.
        body: BodyId,
        /// The body that it met.
        other: BodyId,
    },
    /// A body's shape changed.
    Reshaped {
        /// The body.
        body: BodyId,
    },
    /// Parts of a body became a new one.
    BrokeOff {
        /// The new body.
        body: BodyId,
        /// The body that lost them.
        from: BodyId,
    },
    /// A command made a joint.
    JointAdded {
        /// The joint.
        joint: JointId,
    },
    /// A joint is gone.
    JointRemoved {
        /// The joint.
        joint: JointId,
        /// Why.
        cause: JointRemoval,
    },
    /// A body is no longer aboard another, and flies free.
    SteppedOff {
        /// The body.
        body: BodyId,
        /// Its carrier until now, which may be gone.
        from: BodyId,
    },
}

/// Why a body is gone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Removal {
    /// A command removed it.
    Despawned,
    /// It passed the edge of the universe.
    LeftUniverse,
    /// Its lifetime was over.
    Expired,
    /// A reaction removed it.
    Vanished,
    /// It was [stowed](crate::Universe::stow).
    Stowed,
    /// It became part of another.
    Merged {
        /// The body that lives on.
        into: BodyId,
    },
}

/// Why a joint is gone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum JointRemoval {
    /// A command released it.
    Released,
    /// Its force passed its breaking force.
    Broken,
    /// One of its bodies was removed.
    BodyRemoved,
}

/// An error keeps only its words in a save.
mod as_text {
    use super::*;

    pub(super) fn serialize<S: serde::Serializer>(error: &Error, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&error.to_string())
    }

    pub(super) fn deserialize<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Error, D::Error> {
        String::deserialize(deserializer).map(Error::Recalled)
    }
}
