//! Changes to a universe, as data.

use glam::{DVec2, IVec2};
use serde::{Deserialize, Serialize};
use stigma_protocol::BodyId;

use crate::BodySpec;

/// A change to a universe. Every change is one, so a list of them replays a run exactly.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Command {
    /// Makes a body with the next id.
    Spawn(Box<BodySpec>),
    /// Removes a body and ends its contacts.
    Despawn {
        /// The body.
        body: BodyId,
    },
    /// Replaces a body's steady force. Only a dynamic body feels it.
    SetForce {
        /// The body.
        body: BodyId,
        /// The force, through the centre of mass and along the world's axes.
        force_n: DVec2,
    },
    /// Changes a dynamic body's momentum at once. Speeds saturate.
    Impulse {
        /// The body.
        body: BodyId,
        /// The impulse, through the centre of mass and along the world's axes.
        impulse_n_s: DVec2,
    },
    /// Replaces the velocity of a body that is not static.
    SetVelocity {
        /// The body.
        body: BodyId,
        /// The velocity of its centre of mass.
        velocity_mm_s: IVec2,
    },
    /// Replaces the spin of a body that is not static.
    SetSpin {
        /// The body.
        body: BodyId,
        /// Anticlockwise spin.
        spin_rad_s: f64,
    },
}
