//! The HTTP listeners, and what they answer. `openapi.json` describes every route.
//!
//! | file | job |
//! |---|---|
//! | `listener.rs` | accepting connections, with admission control and timeouts |
//! | `trust.rs`, `cors.rs` | how much each sender may be told |
//! | `routes.rs` | discovery, the schema, health, status and metrics |
//! | `page.rs` | the viewer, the JavaScript client, and a game's own page |
//! | `socket.rs` | handing a player's WebSocket over |
//! | `dev.rs` | the controls of `serve --dev` |
//! | `operator.rs` | the routes that need a token |
//! | `backend.rs`, `events.rs` | a backend's commands, and its stream of events |
//!
//! # Invariants
//!
//! - No handler touches the game. It reads what the tick thread has published, or queues a task for it.
//! - Every request is given a `Trust` before any route sees it.

mod backend;
mod cors;
mod dev;
mod events;
mod listener;
mod operator;
mod page;
mod routes;
mod socket;
mod trust;

pub(crate) use self::backend::CONTENT_BYTES_MAX;
pub(crate) use self::dev::dev_route;
pub(crate) use self::listener::{HttpListener, acceptor, admissions};
pub(crate) use self::operator::guarded_routes;
pub(crate) use self::page::check_page;
pub(crate) use self::routes::{RouteState, private_routes, public_routes};
pub(crate) use self::socket::socket_route;
pub(crate) use self::trust::{Exposure, assess_trust};
