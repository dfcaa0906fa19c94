//! How a store is doing, as its threads last said.

use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError, Weak};
use std::time::{Duration, Instant};

use serde::Serialize;

use super::{Epoch, Lock};
use crate::game::Error;

/// With nothing made durable for this long, the node should get no new players.
const SILENCE_MAX: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub(crate) struct Figures {
    /// A restart would come back at this tick, or a later one.
    pub(crate) durable_tick: u64,
    pub(crate) checkpoints: u64,
    /// These are of the newest.
    pub(crate) checkpoint_tick: u64,
    pub(crate) checkpoint_bytes: u64,
    pub(crate) checkpoint_pause_ms: f64,
    pub(crate) is_failing: bool,
}

pub(super) struct Condition {
    pub(super) figures: Figures,
    pub(super) durable_mark: u64,
    pub(super) synced: Instant,
    /// Until a checkpoint has started a new journal, nothing more becomes durable.
    pub(super) journal_fault: Option<String>,
    pub(super) checkpoint_fault: Option<String>,
    events_fault: Option<String>,
    is_superseded: bool,
}

/// No thread holds its lock while it waits for the disk.
pub(crate) struct Health {
    condition: Mutex<Condition>,
    epoch: Option<Arc<Epoch>>,
    /// The keeper's, which lets go of it before the threads have ended.
    directory: Weak<Lock>,
    pub(super) on_sync: OnceLock<Box<dyn Fn() + Send + Sync>>,
}

impl Health {
    pub(super) fn new(durable_tick: u64, epoch: Option<Arc<Epoch>>, directory: Weak<Lock>) -> Self {
        let figures = Figures { durable_tick, ..Figures::default() };
        let condition = Mutex::new(Condition {
            durable_mark: 0,
            figures,
            synced: Instant::now(),
            journal_fault: None,
            checkpoint_fault: None,
            events_fault: None,
            is_superseded: false,
        });
        Self { condition, epoch, directory, on_sync: OnceLock::new() }
    }

    pub(super) fn lock(&self) -> MutexGuard<'_, Condition> {
        self.condition.lock().unwrap_or_else(PoisonError::into_inner)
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
        let mut condition = self.lock();
        condition.is_superseded |= matches!(is_over, Ok(true));
        is_over.is_ok() && !condition.is_superseded
    }

    /// It is an error once another has been seen to.
    pub(crate) fn check_ours(&self) -> Result<(), Error> {
        match (self.lock().is_superseded, &self.epoch) {
            (false, _) => Ok(()),
            (true, Some(_)) => Err(Error::superseded()),
            (true, None) => Err(Error::Storage {
                why: "the data directory or its lock was removed, and another server has made it again"
                    .into(),
                help: "give each server a --data-dir of its own".into(),
            }),
        }
    }

    /// What is wrong, if anything is.
    pub(crate) fn fault(&self) -> Option<String> {
        let condition = self.lock();
        let silence = condition.synced.elapsed();
        let is_slow = || {
            (silence > SILENCE_MAX)
                .then(|| format!("nothing has reached the disk for {} s", silence.as_secs()))
        };
        let faults = [&condition.journal_fault, &condition.checkpoint_fault, &condition.events_fault];
        faults.into_iter().find_map(Clone::clone).or_else(is_slow)
    }

    pub(crate) fn figures(&self) -> Figures {
        let is_failing = self.fault().is_some();
        Figures { is_failing, ..self.lock().figures }
    }

    /// Notes a fault or its end, and logs it if it is news.
    pub(super) fn report(&self, part: Part, fault: Option<String>) {
        // The log may be on the same disk, so the lock is let go first.
        let (what, before) = match part {
            Part::Journal => ("journal", std::mem::replace(&mut self.lock().journal_fault, fault.clone())),
            Part::Checkpoint => {
                ("checkpoint", std::mem::replace(&mut self.lock().checkpoint_fault, fault.clone()))
            }
            Part::Events => {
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

pub(super) enum Part {
    Journal,
    Checkpoint,
    Events,
}
