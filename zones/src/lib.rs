//! Stigma's engine: one universe of 2D bodies, in integer millimetres.

mod command;
mod error;
mod event;
mod settings;
mod spec;
mod stats;
mod universe;

pub use command::Command;
pub use error::Error;
pub use event::{Contact, Event, Removal};
pub use settings::Settings;
pub use spec::{BodySpec, Mass, Mobility};
pub use stats::Stats;
pub use stigma_protocol::{
    Angle, BodyId, DVec2, I64Vec2, IVec2, Motion, Part, PartId, Primitive, Shape, TickRate, Tier,
};
pub use universe::{Body, GRAVITATIONAL_CONSTANT, Universe, ZoneId};
