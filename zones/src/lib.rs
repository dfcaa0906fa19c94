//! Stigma's engine: one universe of 2D bodies, in integer millimetres.
//!
//! Bodies coast at no cost until they meet. An impact is solved at its true time within the tick,
//! and bodies that stay in touch share a zone: a small rapier world that travels with them.
//!
//! ```
//! use stigma_zones::{BodySpec, Event, I64Vec2, IVec2, Shape, Universe};
//!
//! let mut universe = Universe::default();
//! let mut ball = BodySpec::new(Shape::circle(500));
//! ball.restitution = 1.0;
//! let target = universe.spawn(ball.clone())?;
//! ball.position_mm = I64Vec2::new(-10_000, 0);
//! ball.velocity_mm_s = IVec2::new(2_000_000, 0);
//! universe.spawn(ball)?;
//!
//! universe.step();
//!
//! assert!(universe.events().iter().any(|event| matches!(event, Event::ContactStart(_))));
//! assert_eq!(universe.body(target).unwrap().motion().velocity_mm_s.x, 2_000_000);
//! # Ok::<(), stigma_zones::Error>(())
//! ```
//!
//! A game's own state lives in the universe too, as [`Component`]s listed in a [`Registry`], with
//! [timers](Universe::set_timer) and [random numbers](Universe::random). If [`Helm`] and [`Handling`]
//! are registered, a body that has both flies by them.

mod actor;
mod broadphase;
mod command;
mod component;
mod digest;
mod drive;
mod error;
mod event;
mod flight;
mod geometry;
mod gravity;
mod groups;
mod impact;
mod joint;
mod layers;
mod matter;
mod pairing;
mod random;
mod reaction;
mod settings;
mod signals;
mod spec;
mod state;
mod stats;
mod stowed;
mod universe;
mod zone;

pub use command::Command;
pub use component::{Audience, Holder, Packed, Registration, Registry};
#[doc(hidden)]
pub use component::{Layouts, Rewrite, Versions};
pub use drive::{Axes, Damping, Load, Locks};
pub use error::Error;
pub use event::{Contact, Event, JointRemoval, Removal};
pub use gravity::GRAVITATIONAL_CONSTANT;
pub use joint::{Assembly, JointId, JointKind, JointSpec, Motor};
pub use layers::{Layer, Layers};
pub use random::Random;
pub use reaction::{Meeting, Party, React, Reaction, ReactionId, Verdict};
pub use settings::Settings;
pub use spec::{BodySpec, Mass, Mobility};
pub use stats::Stats;
pub use stigma_protocol::{
    Angle, BodyId, Component, DVec2, Handling, Helm, I64Vec2, IVec2, Motion, Part, PartId, PlayerId,
    Primitive, Shape, TickRate, Tier, offset_m,
};
pub use stowed::{Placement, Stowed};
pub use universe::{Body, Difference, Phase, Universe, Unstowed, Zone, query};
#[doc(hidden)]
pub use universe::{save, share, workings};
pub use zone::ZoneId;
