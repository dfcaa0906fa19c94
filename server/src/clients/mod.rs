//! A client's connection, whatever its [`Transport`].
//!
//! A connection's task calls [`serve`], which has its greeting checked, and makes a *link*:
//! the bounded channels between it and the tick thread. It sends one end in a [`PendingJoin`], and keeps the other.
//!
//! # Invariant
//!
//! The tick thread never waits for a client. When a channel is full, a datagram is dropped, a request waits in its
//! stream, and a client that does not read is dismissed.

mod accept;
mod connection;
mod link;
mod transport;

pub(crate) use self::accept::{AcceptContext, Arrival, Guests};
pub(crate) use self::connection::serve;
pub(crate) use self::link::{JOINS_WAITING_MAX, PendingJoin, ReadyList, TickEnd};
pub(crate) use self::transport::{Disconnect, STOPPING_REASON, Transport};
