//! The server's own word on its ticks, fetched beside a flight.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use serde::Deserialize;

use crate::ServerReport;

const PERIOD: Duration = Duration::from_secs(1);
const TIMEOUT: Duration = Duration::from_secs(2);
const ANSWER_BYTES_MAX: u64 = 64 << 10;
/// The server's timings cover this long, so earlier ones still include the joining.
const WINDOW: Duration = Duration::from_secs(5);

#[derive(Deserialize)]
struct Status {
    tick: u64,
    tick_rate: u32,
    ticks_skipped: u64,
    tick_ms: TickMs,
}

#[derive(Deserialize)]
struct TickMs {
    mean: f64,
    p99: f64,
}

pub(crate) struct Monitor {
    report: Arc<Mutex<Option<ServerReport>>>,
    stop: mpsc::Sender<()>,
    thread: JoinHandle<()>,
}

impl Monitor {
    pub(crate) fn start(base_url: &str) -> Self {
        let (report, (stop, stopped)) = (Arc::new(Mutex::new(None)), mpsc::channel());
        let (shared, url) = (Arc::clone(&report), format!("{base_url}/api/status"));
        let thread = thread::spawn(move || {
            let agent =
                ureq::Agent::config_builder().timeout_global(Some(TIMEOUT)).proxy(None).build().new_agent();
            let fetch = || {
                let bytes = agent
                    .get(&url)
                    .call()
                    .ok()?
                    .body_mut()
                    .with_config()
                    .limit(ANSWER_BYTES_MAX)
                    .read_to_vec();
                Some((serde_json::from_slice::<Status>(&bytes.ok()?).ok()?, Instant::now()))
            };
            let (first, start) = loop {
                match fetch() {
                    Some(found) => break found,
                    None if stopped.recv_timeout(PERIOD) != Err(RecvTimeoutError::Timeout) => return,
                    None => {}
                }
            };
            let (mut samples, mut mean_ms, mut p99_ms, mut is_last) = (0.0, 0.0, 0.0_f64, false);
            while !is_last {
                is_last = stopped.recv_timeout(PERIOD) != Err(RecvTimeoutError::Timeout);
                let Some((status, now)) = fetch() else { continue };
                if now - start < WINDOW + PERIOD {
                    (samples, p99_ms) = (0.0, 0.0);
                }
                samples += 1.0;
                (mean_ms, p99_ms) =
                    (mean_ms + (status.tick_ms.mean - mean_ms) / samples, p99_ms.max(status.tick_ms.p99));
                *shared.lock().unwrap_or_else(PoisonError::into_inner) = Some(ServerReport {
                    tick_rate: status.tick_rate,
                    ticks_per_s: status.tick.saturating_sub(first.tick) as f64 / (now - start).as_secs_f64(),
                    ticks_skipped: status.ticks_skipped.saturating_sub(first.ticks_skipped),
                    tick_mean_ms: mean_ms,
                    tick_p99_ms: p99_ms,
                });
            }
        });
        Self { report, stop, thread }
    }

    pub(crate) fn so_far(&self) -> Option<ServerReport> {
        *self.report.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Asks once more.
    pub(crate) fn finish(self) -> Option<ServerReport> {
        drop(self.stop);
        let _ = self.thread.join();
        *self.report.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
