//! Point-mass gravity, cut off where it is too weak to matter.
//!
//! A body that nothing else acts on falls along an *arc*: a Taylor series in time, whose terms come by recurrence
//! from those of the sources. Any other gets a pull in each tick. That is sampled in the middle of the tick, which
//! makes its integration a leapfrog.
//!
//! Each part uses only those above it in this table.
//!
//! | part | job |
//! |---|---|
//! | `attractor` | a source, or a cell of them, with the path that it is expected to take |
//! | `tree` | the lighter of many sources, in the cells of Barnes and Hut |
//! | `field` | all sources in one tick, and their pull |
//! | `series` | the Taylor series of a body's fall, and how long it holds |
//! | `surprise` | how a source has left its expected path, and which arcs that ends |
//! | `influence` | which coasting bodies may come within a source's range |
//! | `calendar` | which arcs end in which tick |
//! | `sources` | [`Gravity`], which keeps the sources from tick to tick |
//!
//! Invariants:
//!
//! - The field and the surprises of a tick follow from the sources' states in that tick and the ticks before,
//!   whether the sources are this node's own or ghosts. So every node gives a body the same arc.
//! - Sums are in a fixed order, so that rounding is repeatable.

mod attractor;
mod calendar;
mod field;
mod influence;
mod series;
mod sources;
mod surprise;
mod tree;

pub use self::attractor::GRAVITATIONAL_CONSTANT;
pub(crate) use self::calendar::ArcCalendar;
pub(crate) use self::field::{Field, accelerate, point_mass, pull_factor};
pub(crate) use self::series::{Fall, SeriesScratch};
pub(crate) use self::sources::Gravity;
pub(crate) use self::surprise::{Expectation, Surprise};
