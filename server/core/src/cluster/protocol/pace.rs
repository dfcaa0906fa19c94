//! How one node keeps in step with another: the delay between them, and giving way to one that is far behind.

use std::collections::VecDeque;
use std::time::Duration;

/// The delay is the least of so many round trips, since a pause or a long tick only ever adds to one.
const SAMPLES_MAX: usize = 32;
/// While a peer is far behind, this node takes at most three steps to its four, after so many at its own pace.
const HEAD_START_TICKS: u64 = 64;

/// Measures the delay by echoed timestamps, as NTP does.
#[derive(Default)]
pub(super) struct DelayMeter {
    /// The peer's last timestamp, and when it came.
    stamp: Option<(u64, Duration)>,
    round_trips: VecDeque<Duration>,
}

impl DelayMeter {
    pub(super) fn note(&mut self, sent_us: u64, echo_us: Option<u64>, now: Duration) {
        self.stamp = Some((sent_us, now));
        if self.round_trips.len() == SAMPLES_MAX {
            self.round_trips.pop_front();
        }
        self.round_trips.extend(echo_us.map(|echo_us| now.saturating_sub(Duration::from_micros(echo_us))));
    }

    /// The peer's last timestamp, plus the time for which this node has held it.
    pub(super) fn echo_us(&self, now: Duration) -> Option<u64> {
        self.stamp
            .map(|(sent_us, heard)| sent_us.saturating_add(now.saturating_sub(heard).as_micros() as u64))
    }

    /// One way.
    pub(super) fn delay(&self) -> Duration {
        self.round_trips.iter().min().map_or(Duration::ZERO, |&round_trip| round_trip / 2)
    }
}

/// The ticks of both nodes when a peer was first found to be far behind.
#[derive(Clone, Copy)]
pub(super) struct Chase {
    pub(super) our_tick: u64,
    pub(super) their_tick: u64,
}

impl Chase {
    /// Whether this node must wait, so that the gap closes however slow the peer is.
    pub(super) fn must_wait(self, our_tick: u64, their_tick: u64) -> bool {
        our_tick.saturating_sub(self.our_tick)
            > HEAD_START_TICKS + their_tick.saturating_sub(self.their_tick) / 4 * 3
    }
}
