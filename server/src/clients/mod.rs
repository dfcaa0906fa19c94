//! What a client's connection needs of the server, whatever its transport.
//!
//! A connection's task gets an [`AcceptContext`], has its greeting checked by [`identify_client`], and makes a *link*:
//! the bounded channels between it and the tick thread. It sends one end in a [`PendingJoin`], and keeps the other.
//!
//! # Invariant
//!
//! The tick thread never waits for a client. When a channel is full, a datagram is dropped, a request waits in its
//! stream, and a client that does not read is dismissed.

mod accept;
mod link;

pub(crate) use self::accept::{AcceptContext, identify_client};
pub(crate) use self::link::{
    JOINS_WAITING_MAX, LinkState, NetworkEnd, PendingJoin, ReadyList, TickEnd, new_link,
};
