//! Interest management: which bodies each client should have.
//!
//! A body's *rank* in a view is its distance over a weight that grows with its size, and a view shows a fixed number of
//! the lowest ranks. Each view is an `InterestQuery`, which is searched afresh once in several turns. `SharedInterest`
//! is found once for all views: the sources of gravity, the zones that may be shown as swarms, and the bodies that are
//! new.
//!
//! # Invariants
//!
//! - A search costs about the same however many bodies are in range.
//! - A body in view stays a little beyond where it would enter, so none comes and goes at the edge.

mod query;
mod shared;

pub(crate) use self::query::InterestQuery;
pub(crate) use self::shared::{SharedInterest, swarm_of};
