//! How long each hook and system takes. No hook can read this, so it changes no result.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

/// A piece of a game's code that is timed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scope {
    /// All calls of the method of `Game` that has this name, with the systems that they run.
    Hook(&'static str),
    /// All runs of the system that has this name, with their effects.
    System(&'static str),
}

/// Times nothing until it is given a clock.
#[derive(Default)]
pub(crate) struct Profiler {
    clock: Option<fn() -> Instant>,
    times: Mutex<BTreeMap<Scope, Duration>>,
}

impl Profiler {
    pub(crate) fn set_clock(&mut self, clock: fn() -> Instant) {
        self.clock = Some(clock);
    }

    #[inline]
    pub(crate) fn start(&self) -> Option<Instant> {
        self.clock.map(|clock| clock())
    }

    /// Counts the time since `started`, for a sample that stands for `calls`.
    #[inline]
    pub(crate) fn stop(&self, scope: Scope, started: Option<Instant>, calls: u32) {
        if let Some((started, clock)) = started.zip(self.clock) {
            let time = (clock() - started) * calls;
            *self.times.lock().unwrap_or_else(PoisonError::into_inner).entry(scope).or_default() += time;
        }
    }

    pub(crate) fn take(&self) -> BTreeMap<Scope, Duration> {
        std::mem::take(&mut self.times.lock().unwrap_or_else(PoisonError::into_inner))
    }
}
