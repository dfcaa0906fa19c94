//! How a store is doing, as its threads last said.

use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError, Weak};
use std::time::{Duration, Instant};

use serde::Serialize;
use stigma_core::Error;
use stigma_core::error::{storage_error, superseded};

use super::epoch::Epoch;
use super::lock::Lock;

/// With nothing made durable for this long, the node should get no new players.
const SILENCE_MAX: Duration = Duration::from_secs(5);

/// The store's part of `/api/status`. The fields' names are its keys.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub(crate) struct StoreFigures {
    /// A restart would come back at this tick, or a later one.
    pub(crate) durable_tick: u64,
    pub(crate) checkpoints: u64,
    /// This and the next two are of the newest checkpoint.
    pub(crate) checkpoint_tick: u64,
    pub(crate) checkpoint_bytes: u64,
    pub(crate) checkpoint_pause_ms: f64,
    pub(crate) is_failing: bool,
}

pub(super) struct HealthState {
    pub(super) figures: StoreFigures,
    pub(super) durable_lsn: u64,
    pub(super) synced: Instant,
    /// Until a checkpoint has started a new journal, nothing more becomes durable.
    pub(super) journal_fault: Option<String>,
    pub(super) checkpoint_fault: Option<String>,
    events_fault: Option<String>,
    is_superseded: bool,
}

/// What the store's threads share. None holds its lock while it waits for the disk.
pub(crate) struct StoreHealth {
    state: Mutex<HealthState>,
    epoch: Option<Arc<Epoch>>,
    /// The lock on the data directory. It is weak, since the store lets go of it before its threads have ended.
    directory: Weak<Lock>,
    pub(super) on_sync: OnceLock<Box<dyn Fn() + Send + Sync>>,
}

impl StoreHealth {
    pub(super) fn new(durable_tick: u64, epoch: Option<Arc<Epoch>>, directory: Weak<Lock>) -> Self {
        let figures = StoreFigures { durable_tick, ..StoreFigures::default() };
        let state = Mutex::new(HealthState {
            durable_lsn: 0,
            figures,
            synced: Instant::now(),
            journal_fault: None,
            checkpoint_fault: None,
            events_fault: None,
            is_superseded: false,
        });
        Self { state, epoch, directory, on_sync: OnceLock::new() }
    }

    pub(super) fn lock(&self) -> MutexGuard<'_, HealthState> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Has `call` called on another thread whenever more is durable.
    pub(crate) fn on_sync(&self, call: impl Fn() + Send + Sync + 'static) {
        let _ = self.on_sync.set(Box::new(call));
    }

    /// Looks at the disk, and says whether no other process has taken over. Only then does what has been synced count.
    pub(super) fn is_still_ours(&self) -> bool {
        let is_over = match &self.epoch {
            Some(epoch) => epoch.is_over(),
            None => Ok(self.directory.upgrade().is_some_and(|lock| lock.is_lost())),
        };
        let mut state = self.lock();
        state.is_superseded |= matches!(is_over, Ok(true));
        is_over.is_ok() && !state.is_superseded
    }

    /// It is an error once a thread has seen that another process has taken over.
    pub(crate) fn check_ours(&self) -> Result<(), Error> {
        match (self.lock().is_superseded, &self.epoch) {
            (false, _) => Ok(()),
            (true, Some(_)) => Err(superseded()),
            (true, None) => Err(storage_error(
                "the data directory or its lock was removed, and another server has made it again".into(),
                "give each server a --data-dir of its own",
            )),
        }
    }

    /// What is wrong, if anything is.
    pub(crate) fn fault(&self) -> Option<String> {
        let state = self.lock();
        let silence = state.synced.elapsed();
        let is_slow = || {
            (silence > SILENCE_MAX)
                .then(|| format!("nothing has reached the disk for {} s", silence.as_secs()))
        };
        let faults = [&state.journal_fault, &state.checkpoint_fault, &state.events_fault];
        faults.into_iter().find_map(Clone::clone).or_else(is_slow)
    }

    pub(crate) fn figures(&self) -> StoreFigures {
        let is_failing = self.fault().is_some();
        StoreFigures { is_failing, ..self.lock().figures }
    }

    /// Notes a fault or its end, and logs it if that is a change.
    pub(super) fn report(&self, part: StorePart, fault: Option<String>) {
        // The log may be on the same disk, so the lock is let go first.
        let (what, before) = match part {
            StorePart::Journal => {
                ("journal", std::mem::replace(&mut self.lock().journal_fault, fault.clone()))
            }
            StorePart::Checkpoint => {
                ("checkpoint", std::mem::replace(&mut self.lock().checkpoint_fault, fault.clone()))
            }
            StorePart::Events => {
                ("archive of events", std::mem::replace(&mut self.lock().events_fault, fault.clone()))
            }
        };
        match (before, fault) {
            (None, Some(why)) => tracing::error!(why, "the {what} cannot be written"),
            (Some(_), None) => tracing::info!("the {what} can be written again"),
            _ => {}
        }
    }
}

pub(super) enum StorePart {
    Journal,
    Checkpoint,
    Events,
}
