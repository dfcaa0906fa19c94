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
//! To join without blocking, or to run many clients on the same threads, use a [`Connector`].

mod client;
mod clock;
mod connection;
mod connector;
mod discovery;
mod doubt;
mod error;
mod former;
mod frame;
mod gaps;
mod handshake;
mod inputs;
mod link;
mod login;
mod messages;
mod notices;
mod predict;
mod route;
mod session;
mod tls;

pub use client::{Client, Status, Traffic};
pub use connector::Connector;
pub use discovery::{ServerAddress, discover};
pub use doubt::Doubt;
pub use error::Error;
pub use frame::{Drawn, Frame};
pub use gaps::UpdateGaps;
pub use login::Login;
pub use predict::Step;
pub use stigma_protocol as protocol;
pub use stigma_protocol::wire::{Agreement, Centre, CloseCode, SeenBody, View};
pub use stigma_protocol::{BodyId, Component, Helm, Motion, PlayerId};
