//! Bodies: their hecs components, their motion, and the store that owns them.
//!
//! Every body has a `BodyId`, a [`StoredMotion`] and [`BodyProps`], and some have a [`Drive`], a [`ZoneSlot`]
//! or a [`Ghost`].
//!
//! Invariants:
//!
//! - A [`StoredMotion`] is a body's motion at some past tick. Coasting has a closed form and free fall has a
//!   [`FallArc`], so the present [`MotionState`] is computed when someone asks.
//! - Within a tick, a body's motion is a [`Trajectory`] in `f64`. That is all that the phases hand to each
//!   other, and it is rounded back to integers once, when the tick ends.
//! - Whatever takes a body off its line or its arc says so to [`BodyChanges`].

mod arc;
mod changes;
mod drive;
mod ghost;
mod motion;
mod passenger;
mod polynomial;
mod props;
mod queuer;
mod recoil;
mod store;
mod stored;
mod trajectory;
mod unannounced;
mod view;

pub(crate) use self::arc::{ARC_TICKS_MAX, FallArc};
pub(crate) use self::changes::{BodyChanges, Invalidation, UndigestedBodies};
pub use self::drive::{Axes, Damping, Load, Locks};
pub(crate) use self::drive::{Drive, check_gravity_scale, check_thrusts};
pub(crate) use self::ghost::{Ghost, Residency};
pub(crate) use self::motion::{Acceleration, ExactPosition, MotionState, SPEED_M_S_MAX, nearest, nearest_mm};
pub use self::passenger::SparesAssembly;
pub(crate) use self::passenger::{Aboard, CarrierFrame};
pub(crate) use self::polynomial::{DEGREE, Polynomial};
pub(crate) use self::props::{BodyProps, RareProps, SharedProps, ZoneSlot, proxy_id_of};
pub use self::props::{Mobility, Reaction, ReactionId};
pub(crate) use self::queuer::Queuer;
pub(crate) use self::recoil::{PendingRecoil, Recoil};
pub(crate) use self::store::{BodyEntry, BodyStore};
pub(crate) use self::stored::StoredMotion;
pub(crate) use self::trajectory::{Trajectory, TrajectoryEnd, Twist};
pub(crate) use self::unannounced::{Unannounced, UnannouncedChanges};
pub(crate) use self::view::{BodyComponents, BodyPair, BodyQuery, BodyReader, BodyView};
