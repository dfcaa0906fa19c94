//! The physics: how bodies move, meet and hold together. It knows nothing of a game's components, players or
//! saves.
//!
//! Each part uses only those above it in this table.
//!
//! | part | job |
//! |---|---|
//! | `shape` | convex pieces, mass properties, and the gap between two pieces |
//! | `broadphase` | swept proxies in a BVH: which bodies could meet, and when |
//! | `body` | a body's components, its trajectory within a tick, and the store of all bodies |
//! | `narrowphase` | the exact geometry of two bodies |
//! | `gravity`, `joint`, `reaction` | what acts between bodies besides contacts |
//! | `multibody` | a direct solver for joints, and for the contacts that go with them |
//! | `zone` | islands of lasting contact, each solved in a frame of its own |
//! | `toi` | impacts, each solved exactly at its time of impact |
//! | `query` | rays, shape casts and sensors |
//! | `stack` | many bodies that were made in one place, which are moved apart |
//! | `world` | the owner of all those, and the phases of a tick |
//!
//! Whatever could depend on order is done in id order, and floating point is used only on differences that
//! were taken as integers. So results are the same on any number of threads, and anywhere in the universe.

pub(crate) mod body;
pub(crate) mod broadphase;
pub(crate) mod gravity;
pub(crate) mod joint;
pub(crate) mod multibody;
pub(crate) mod narrowphase;
pub mod query;
pub(crate) mod reaction;
pub(crate) mod shape;
pub(crate) mod stack;
pub(crate) mod toi;
pub(crate) mod world;
pub(crate) mod zone;
