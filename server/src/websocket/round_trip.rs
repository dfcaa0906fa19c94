//! A WebSocket's round trip, from its pings. Browsers answer those by themselves, however busy the page is.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

const SAMPLES_MAX: usize = 4;

/// A windowed minimum filter, so that one ping that has waited behind a lost packet does not count.
#[derive(Default)]
pub(super) struct RoundTrip {
    pinged: Option<Instant>,
    samples: VecDeque<Duration>,
}

impl RoundTrip {
    /// Says whether to send a ping now. Only one is on its way at a time.
    pub(super) fn begin(&mut self, now: Instant) -> bool {
        *self.pinged.get_or_insert(now) == now
    }

    pub(super) fn note_pong(&mut self, now: Instant) {
        if let Some(pinged) = self.pinged.take() {
            self.samples.truncate(SAMPLES_MAX - 1);
            self.samples.push_front(now - pinged);
        }
    }

    pub(super) fn estimate(&self) -> Duration {
        self.samples.iter().copied().min().unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_stall_is_passed_over_and_a_lasting_change_is_followed() {
        let (mut round_trip, mut now) = (RoundTrip::default(), Instant::now());
        let estimates_ms = [40, 3000, 90, 90, 90].map(|ms| {
            assert!(round_trip.begin(now) && !round_trip.begin(now + Duration::from_millis(1)));
            now += Duration::from_millis(ms);
            round_trip.note_pong(now);
            round_trip.estimate().as_millis()
        });
        assert_eq!(estimates_ms, [40, 40, 40, 40, 90]);
    }
}
