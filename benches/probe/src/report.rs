//! What a run tells the harness.

use std::io::{self, Write};

use serde::{Deserialize, Serialize};

/// The state in which a run ended.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Outcome {
    /// How many bodies there are.
    pub bodies: u64,
    /// How many contacts have started.
    pub contacts: u64,
    /// A digest of every body's state. Each engine has its own.
    pub hash: u64,
    /// What else the engine counts, by name.
    pub counts: Vec<(String, u64)>,
}

/// The measurements of one run.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Report {
    /// How many ticks followed the first. The times of ticks and phases cover these.
    pub ticks: u64,
    /// The first tick, which builds the engine's index from nothing.
    pub first_ms: f64,
    /// The mean tick.
    pub mean_ms: f64,
    /// The 99th percentile of ticks.
    pub p99_ms: f64,
    /// The longest tick.
    pub max_ms: f64,
    /// The mean time of each phase in a tick.
    pub phase_ms: Vec<(String, f64)>,
    /// The most resident memory in each tenth of the run, less that before loading.
    pub memory_bytes: [u64; 10],
    /// The same at the process's peak, where the system says what that was.
    pub peak_bytes: Option<u64>,
    /// How it ended.
    pub outcome: Outcome,
}

impl Report {
    /// The most memory at any time.
    pub fn memory_bytes_max(&self) -> f64 {
        self.memory_bytes.into_iter().max().unwrap_or(0) as f64
    }

    /// That memory, shared among the bodies at the end.
    pub fn bytes_per_body(&self) -> f64 {
        self.memory_bytes_max() / self.outcome.bodies as f64
    }

    /// The same at the peak.
    pub fn peak_bytes_per_body(&self) -> Option<f64> {
        Some(self.peak_bytes? as f64 / self.outcome.bodies as f64)
    }

    /// Writes it to standard output, for [`parse`](Self::parse).
    pub fn print(&self) -> io::Result<()> {
        writeln!(io::stdout(), "{}", serde_json::to_string(self)?)
    }

    /// Reads what [`print`](Self::print) wrote.
    pub fn parse(output: &[u8]) -> io::Result<Self> {
        Ok(serde_json::from_slice(output)?)
    }
}
