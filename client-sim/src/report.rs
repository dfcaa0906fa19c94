//! What a flight came to.

use std::collections::BTreeMap;
use std::fmt;

use hdrhistogram::Histogram;
use serde::Serialize;
use stigma_client::{Error, UpdateGaps};

/// What a flight came to. It serialises as the program's `--json` line, and displays as its text.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// How many clients tried to join.
    pub clients: usize,
    /// How many got in.
    pub connected: usize,
    /// How many of those did so by WebSocket.
    pub by_websocket: usize,
    /// How many never got in.
    pub failed: usize,
    /// How many got in and later lost their connection or their seat, even if they came back.
    pub dropped: usize,
    /// How many times a client came back after a lost connection.
    pub resumes: u64,
    /// How many times a client followed its ship to another node of a cluster.
    pub handoffs: u64,
    /// How many times a bot left and another took its place.
    pub rejoins: u64,
    /// How long the bots flew, without joining and leaving.
    pub duration_s: f64,
    /// Whether the flight was ended before its time, as by Ctrl-C.
    pub was_interrupted: bool,
    /// UDP payload from the server in that time, with QUIC's own bytes, for each connected client.
    pub bytes_per_client_s: f64,
    /// UDP payload to the server, counted likewise.
    pub bytes_sent_per_client_s: f64,
    /// The server's messages alone, for each connected client.
    pub payload_bytes_per_client_s: f64,
    /// The mean size of a correction to one body's motion.
    pub bytes_per_correction: f64,
    /// The mean number of bodies in view at the end.
    pub bodies_per_client: f64,
    /// How many inputs the server confirmed.
    pub inputs: u64,
    /// How many inputs it never confirmed.
    pub inputs_unconfirmed: usize,
    /// The time from making an input to seeing the state that includes it.
    pub input_latency_ms: Percentiles,
    /// The longest time between two updates that a client applied.
    pub update_gap_ms_max: Option<f64>,
    /// The longest such time from word that a ship has crossed to another node until 1 s after its client has followed.
    pub handoff_gap_ms_max: Option<f64>,
    /// What the server said of its ticks, if it answered from the beginning of the flight to the end.
    pub server: Option<ServerReport>,
    /// Why `server` is missing, if the server was asked.
    pub server_error: Option<String>,
    /// Whether the clients' copies of the world agreed with the server's at the end.
    pub copies: Copies,
    /// Why clients failed or were dropped, and how many for each reason.
    pub errors: BTreeMap<String, usize>,
}

/// The server's ticks during a flight.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct ServerReport {
    /// How many it should make in a second.
    pub tick_rate: u32,
    /// How many it made. Its status is a tenth of a second old, so a short flight gives a rough figure.
    pub ticks_per_s: f64,
    /// How many tick periods it gave up.
    pub ticks_skipped: u64,
    /// Their mean wall time.
    pub tick_mean_ms: f64,
    /// The highest 99th percentile of any five seconds.
    pub tick_p99_ms: f64,
}

/// The audits at the end of a flight, summed over the clients.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Copies {
    /// How many clients were audited.
    pub audited: usize,
    /// How many of them had no body wrong.
    pub agreeing: usize,
    /// How many asked and got no audit.
    pub unanswered: usize,
    /// How many bodies were compared.
    pub bodies: usize,
    /// How many of those had not changed for 3 s, and so had to be exact.
    pub bodies_quiet: usize,
    /// How many were missing, extra, or quiet and not exact.
    pub bodies_wrong: usize,
    /// How far the other bodies were from their true places.
    pub error_m: Percentiles,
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
    /// Whether every client joined, stayed to the end and had a right copy.
    pub fn is_success(&self) -> bool {
        crate::Thresholds::default().missed_by(self).is_empty()
    }

    pub(crate) fn note_gaps(&mut self, gaps: UpdateGaps) {
        for (max_ms, gap) in [
            (&mut self.update_gap_ms_max, gaps.longest),
            (&mut self.handoff_gap_ms_max, gaps.longest_at_handoff),
        ] {
            *max_ms = gap.map(|gap| gap.as_micros() as f64 / 1e3).into_iter().chain(*max_ms).reduce(f64::max);
        }
    }

    pub(crate) fn note(&mut self, error: &Error, clients: usize) {
        *self.errors.entry(error.to_string()).or_default() += clients;
    }
}

impl Percentiles {
    /// The values are millionths of a unit, and the result is in units times `factor`.
    pub(crate) fn of_millionths(values: &Histogram<u64>, factor: f64) -> Self {
        let at =
            |share| (!values.is_empty()).then(|| values.value_at_quantile(share) as f64 / (1e6 / factor));
        Self { p50: at(0.5), p99: at(0.99), max: at(1.0) }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { clients, connected, dropped, duration_s, inputs, inputs_unconfirmed, .. } = self;
        write!(f, "clients        {connected} of {clients} connected, {dropped} dropped")?;
        for (count, what) in [
            (self.by_websocket as u64, "by WebSocket"),
            (self.resumes, "resumes"),
            (self.handoffs, "handoffs"),
            (self.rejoins, "rejoins"),
        ] {
            if count > 0 {
                write!(f, ", {count} {what}")?;
            }
        }
        if *duration_s > 0.0 && *connected > 0 {
            let (down, up) = (self.bytes_per_client_s, self.bytes_sent_per_client_s);
            let (payload, each) = (self.payload_bytes_per_client_s, self.bytes_per_correction);
            write!(f, "\nflight         {duration_s:.1} s")?;
            write!(f, "\neach client    {down:.0} B/s received, {up:.0} B/s sent")?;
            write!(f, "\npayload        {payload:.0} B/s, {each:.1} B a correction")?;
            write!(f, "\ninputs         {inputs} confirmed, {inputs_unconfirmed} not")?;
        }
        if let Percentiles { p50: Some(p50), p99: Some(p99), max: Some(max) } = self.input_latency_ms {
            write!(f, "\ninput latency  p50 {p50:.1} ms, p99 {p99:.1} ms, max {max:.1} ms")?;
        }
        if let Some(gap_ms) = self.update_gap_ms_max {
            write!(f, "\nupdate gap     max {gap_ms:.1} ms")?;
        }
        if let Some(gap_ms) = self.handoff_gap_ms_max {
            write!(f, ", and {gap_ms:.1} ms at a handoff")?;
        }
        if let Some(ServerReport { ticks_per_s, ticks_skipped, tick_mean_ms, tick_p99_ms, .. }) = self.server
        {
            write!(f, "\nserver         {ticks_per_s:.1} ticks a second, {ticks_skipped} skipped; ")?;
            write!(f, "mean {tick_mean_ms:.2} ms, p99 {tick_p99_ms:.2} ms")?;
        }
        if let Some(why) = &self.server_error {
            write!(f, "\nserver         unknown: {why}")?;
        }
        if let Copies { audited: audited @ 1.., agreeing, unanswered, bodies_wrong, error_m, .. } =
            self.copies
        {
            write!(f, "\ncopies         {agreeing} of {} agree, ", audited + unanswered)?;
            write!(f, "with {:.0} bodies each; {bodies_wrong} wrong", self.bodies_per_client)?;
            if let Percentiles { p50: Some(p50), p99: Some(p99), .. } = error_m {
                write!(f, "\nmoving bodies  off by p50 {p50:.3} m, p99 {p99:.3} m")?;
            }
        }
        self.errors.iter().try_for_each(|(error, count)| write!(f, "\nerror          {count} × {error}"))
    }
}
