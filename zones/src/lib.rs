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
//!
//! # Layout
//!
//! Each folder uses only those above it in this table.
//!
//! | folder | job |
//! |---|---|
//! | `base` | ids, errors, events, settings and limits |
//! | `physics` | shapes, bodies, the broadphase, impacts, zones, joints, gravity and queries |
//! | `state` | a game's components, players, timers and commands |
//! | `universe` | [`Universe`], which owns both, and the order of a tick |
//! | [`changes`], [`debug`], [`pass`], [`versioning`], [`save`], [`shard`] | a server's handles on a universe. A game needs none of them |

mod base;
pub mod changes;
pub mod debug;
pub mod pass;
mod physics;
pub mod save;
pub mod shard;
mod state;
mod universe;
pub mod versioning;

pub use base::{
    Contact, Error, Event, Holder, JointId, JointRemoval, Layer, Layers, Removal, Settings, Stats, ZoneId,
};
pub use physics::body::{Axes, Damping, Load, Locks, Mobility, Reaction, ReactionId, SparesAssembly};
pub use physics::gravity::GRAVITATIONAL_CONSTANT;
pub use physics::joint::{JointKind, JointSpec, Motor};
pub use physics::query;
pub use physics::reaction::{Meeting, Party, React, Verdict};
pub use physics::shape::Mass;
pub use state::component::{Audience, Packed, Registration, Registry, Splits};
pub use state::{Assembly, BodySpec, Command, Placement, Random, Space, Stowed};
pub use stigma_protocol::{
    Angle, BodyId, ByPart, Component, DVec2, Gait, Handling, Helm, I64Vec2, IVec2, Motion, Orbit, Part,
    PartId, Path, PathEnd, PathPoint, PlayerId, PointMass, Primitive, Propulsion, Shape, Sources, Thruster,
    TickRate, Tier, offset_m,
};
pub use universe::{Body, Difference, Phase, Universe, Unstowed, Zone};
