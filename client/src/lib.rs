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
//!     for body in client.bodies_at(client.tick()) {
//!         println!("{} is at {} mm", body.id, body.motion.position_mm);
//!     }
//!     std::thread::sleep(std::time::Duration::from_millis(16));
//! }
//! # Ok::<(), stigma_client::Error>(())
//! ```
//!
//! To join without blocking, or to run many clients on the same threads, use a [`Connector`].

mod client;
mod connection;
mod connector;
mod discovery;
mod error;
mod inputs;
mod session;
mod tls;

pub use client::{Client, Traffic};
pub use connector::Connector;
pub use discovery::{ServerAddress, discover};
pub use error::Error;
pub use stigma_protocol as protocol;
pub use stigma_protocol::wire::{CloseCode, SeenBody};
pub use stigma_protocol::{BodyId, Helm, Motion};
