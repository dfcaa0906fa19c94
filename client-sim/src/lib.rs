//! Flies headless bots on a Stigma server, and measures what they get.
//!
//! The `stigma-client-sim` program flies [`Wanderer`]s, [`Dogfighter`]s, [`Converger`]s and
//! [`Shuttler`]s. A game can fly its own [`Bot`]:
//!
//! ```no_run
//! use std::time::Duration;
//!
//! use stigma_client::{Client, Helm};
//! use stigma_client_sim::Plan;
//!
//! let plan = Plan::new("http://127.0.0.1:8080", 50, Duration::from_secs(10));
//! let full_ahead = |client: &Client, _: Duration| client.steer(Helm::new(1.0, 0.0, 0.0));
//! let report = plan.fly(|_| full_ahead)?;
//! assert!(report.is_success(), "{report}");
//! # Ok::<(), stigma_client::Error>(())
//! ```
//!
//! # Inside
//!
//! A load test ramps up, measures, waits for the last inputs, and then audits each client's copy of the world. All bots
//! run on the caller's thread, in frames of 20 ms, and latencies go into HDR histograms. A figure that could not be
//! measured misses its threshold, and an input that is never confirmed counts as slow, so a dead server cannot pass.

mod bot;
mod load_test;
mod monitor;
mod plan;
mod relay;
mod report;
mod thresholds;

pub use bot::{Bot, Converger, Dogfighter, Shuttler, Wanderer};
pub use plan::Plan;
pub use relay::{Impairment, Relay};
pub use report::{Copies, Percentiles, Report, ServerReport};
pub use thresholds::Thresholds;
