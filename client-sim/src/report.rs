//! What a flight came to.

use std::collections::BTreeMap;
use std::fmt;

use hdrhistogram::Histogram;
use serde::Serialize;
use stigma_client::Error;

/// What a flight came to. It serialises as the program's `--json` line, and displays as its text.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// How many clients tried to join.
    pub clients: usize,
    /// How many got a ship.
    pub connected: usize,
    /// How many did not.
    pub failed: usize,
    /// How many got a ship and lost their connection before the end.
    pub dropped: usize,
    /// How long the bots flew, without joining and leaving.
    pub duration_s: f64,
    /// UDP payload from the server in that time, with QUIC's own bytes, for each connected client.
    pub bytes_per_client_s: f64,
    /// The same, to the server.
    pub bytes_sent_per_client_s: f64,
    /// The mean number of bodies in view at the end.
    pub bodies_per_client: f64,
    /// How many inputs the server confirmed.
    pub inputs: u64,
    /// How many it never did.
    pub inputs_unconfirmed: usize,
    /// The time from making an input to seeing the state that includes it.
    pub input_latency_ms: Percentiles,
    /// Why clients failed or were dropped, and how many for each reason.
    pub errors: BTreeMap<String, usize>,
}

/// A spread of values, to three digits. With no values each is `None`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Percentiles {
    /// The median.
    pub p50: Option<f64>,
    /// What 99 in 100 are at or below.
    pub p99: Option<f64>,
    /// The largest.
    pub max: Option<f64>,
}

impl Report {
    /// Whether every client joined and stayed to the end.
    pub fn is_success(&self) -> bool {
        self.failed == 0 && self.dropped == 0
    }

    pub(crate) fn note(&mut self, error: &Error, clients: usize) {
        *self.errors.entry(error.to_string()).or_default() += clients;
    }
}

impl Percentiles {
    /// In milliseconds.
    pub(crate) fn of_microseconds(values: &Histogram<u64>) -> Self {
        let at = |share| (!values.is_empty()).then(|| values.value_at_quantile(share) as f64 / 1000.0);
        Self { p50: at(0.5), p99: at(0.99), max: at(1.0) }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { clients, connected, dropped, duration_s, inputs, inputs_unconfirmed, .. } = self;
        write!(f, "clients        {connected} of {clients} connected, {dropped} dropped")?;
        if *connected > 0 {
            let (down, up) = (self.bytes_per_client_s, self.bytes_sent_per_client_s);
            write!(
                f,
                "\nflight         {duration_s:.1} s, ending with {:.0} bodies in view",
                self.bodies_per_client
            )?;
            write!(f, "\neach client    {down:.0} B/s received, {up:.0} B/s sent")?;
            write!(f, "\ninputs         {inputs} confirmed, {inputs_unconfirmed} not")?;
        }
        if let Percentiles { p50: Some(p50), p99: Some(p99), max: Some(max) } = self.input_latency_ms {
            write!(f, "\ninput latency  p50 {p50:.1} ms, p99 {p99:.1} ms, max {max:.1} ms")?;
        }
        self.errors.iter().try_for_each(|(error, count)| write!(f, "\nerror          {count} × {error}"))
    }
}
