//! What every other folder shares: ids, errors, events, settings, the limits on values, and a few small
//! tools.
//!
//! Nothing here knows how a body moves or what a game stores.

mod clock;
mod contact;
pub(crate) mod digest;
mod double_buffer;
mod error;
mod event;
mod id;
mod id_table;
mod limits;
mod powers;
mod settings;
mod stats;
mod union_find;

pub(crate) use self::clock::{POSITION_BITS, TickClock};
pub use self::contact::Contact;
pub(crate) use self::digest::{of_bytes, of_words};
pub(crate) use self::double_buffer::DoubleBuffer;
pub use self::error::Error;
pub(crate) use self::error::require;
pub use self::event::{Event, JointRemoval, Removal};
pub use self::id::{Holder, NodeId, ZoneId};
pub(crate) use self::id::{IdCounters, is_to_come};
pub(crate) use self::id_table::{IdTable, set_bits};
pub(crate) use self::limits::{
    SPIN_RAD_S_MAX, check_load, check_point, check_position, check_spin, is_inside_universe,
};
pub(crate) use self::powers::Powers;
pub use self::settings::Settings;
pub use self::stats::{Stats, Work};
pub(crate) use self::union_find::UnionFind;
pub use stigma_protocol::{JointId, Layer, Layers};
