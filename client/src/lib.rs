//! Joins a Stigma server from an ordinary game loop.
//!
//! The network runs on threads of its own. Once a [`Client`] has joined, none of its methods waits
//! for the server.
//!
//! ```no_run
//! use stigma_client::{Client, Helm};
//!
//! let client = Client::connect("http://127.0.0.1:8080", "Ada")?;
//! while client.error().is_none() {
//!     client.steer(Helm::new(1.0, 0.0, 0.2));
//!     let frame = client.frame();
//!     let camera_mm = frame.ship().map(|ship| ship.motion.position_mm).unwrap_or_default();
//!     for body in &frame.bodies {
//!         println!("{} is at {} m on the screen", body.id, body.offset_m(camera_mm));
//!     }
//!     std::thread::sleep(std::time::Duration::from_millis(16));
//! }
//! # Ok::<(), stigma_client::Error>(())
//! ```
//!
//! To join without blocking, or to run many clients on the same threads, use a [`Connector`]. A [`Scene`] suits an engine
//! that keeps an object for each body.
//!
//! # Inside
//!
//! `session` is the whole client as a sans-I/O state machine: client-side prediction with server reconciliation, dead
//! reckoning of other bodies, and exactly-once delivery across connections. `net` carries its messages over QUIC
//! or a WebSocket.
//! [`Client`] and `net`'s tasks share a session under one lock, which is never held across a wait.

mod client;
mod connector;
mod error;
mod login;
mod net;
mod polygon;
mod scene;
mod session;
mod untyped;

pub use client::Client;
pub use connector::Connector;
pub use error::Error;
pub use login::Login;
pub use net::{ServerAddress, discover};
pub use polygon::corners_m;
pub use scene::{Holder, Placed, Scene, SceneEvent};
pub use session::{Doubt, Drawn, DrawnJoint, Frame, Status, Step, Traffic, Transport, UpdateGaps};
pub use stigma_protocol as protocol;
pub use stigma_protocol::wire::{Agreement, Centre, CloseCode, SeenBody, View};
pub use stigma_protocol::{
    BodyId, Component, Helm, Motion, Orbit, Path, PathEnd, PathPoint, PlayerId, PointMass, Sources,
};
