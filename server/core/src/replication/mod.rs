//! Between a game and its clients: their inputs come in, and each one's copy of the state goes out.
//! `docs/replication.md` is the manual.
//!
//! Joins, reports and ticks go in, and [`Effect`]s come out. Time is the universe's tick, and the transport is not
//! known here. Each part imports only those before it:
//!
//! | part | decides | technique |
//! |---|---|---|
//! | `feed/` | what bytes bring one client up to date | dead reckoning, with deltas from acknowledged baselines |
//! | `interest/` | which bodies a client should have | interest management, by distance and size |
//! | `sessions/` | who is in, and whose turn it is | seats that outlast connections; numbered inputs, messages and notices |
//!
//! A client's input comes to [`Sessions::handle_report`], waits in `sessions/input_queue.rs` for its tick, and goes to
//! the runtime in [`Sessions::step`].

mod feed;
mod interest;
mod sessions;

pub use self::feed::SIGHTS_UNCONFIRMED_MAX;
pub use self::sessions::{
    ClientIdentity, Dismissal, Effect, Headcount, JoinRequest, Limits, LinkId, Sessions, TurnBudget,
};
