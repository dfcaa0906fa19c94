//! What Stigma's servers and clients agree on: units, ids, shapes, the coasting law and messages.
//!
//! Nothing here touches a socket, a clock or a physics solver. Positions and velocities are integers and all else goes
//! through `libm`, so both ends compute the same bits on every platform. Bytes from a peer give an error, never a panic.
//!
//! - [`Motion::coasted`] is dead reckoning in closed form, and [`Helm::step`], [`Propulsion`] and [`Gait::step`] are what a client predicts by.
//! - [`Sources`] gives a body's [`Orbit`] and its [`Path`] ahead.
//! - [`wire`] has the messages, their codec, and a client's copy of the world.
//! - [`schema`] describes a game's own types.

mod angle;
mod component;
mod gravity;
mod id;
mod layers;
mod motion;
pub mod schema;
mod shape;
mod ship;
mod tier;
mod time;
pub mod wire;

pub use angle::Angle;
pub use component::{ByPart, Component};
pub use glam::{DVec2, I64Vec2, IVec2};
pub use gravity::{Orbit, Path, PathEnd, PathPoint, PointMass, Sources};
pub use id::{BodyId, JointId, PartId, PlayerId};
pub use layers::{Layer, Layers};
pub use motion::{Motion, POSITION_MM_MAX, difference_mm, offset_m};
pub use shape::{
    Clearance, Outline, PARTS_MAX, POLYGON_POINTS_MAX, Part, Primitive, SIZE_MM_MAX, Shape, ShapeError,
};
pub use ship::{Deck, Gait, Handling, Helm, Propulsion, Response, Thruster};
pub use tier::Tier;
pub use time::{TickRate, TickRateError};
