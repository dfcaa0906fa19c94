//! When each tick is due.

use std::time::{Duration, Instant};

use stigma_protocol::TickRate;

/// How far behind the clock the ticks may fall and still catch up, by running back to back.
const BACKLOG_MAX: Duration = Duration::from_millis(250);

/// Holds ticks to the wall clock. A server that falls far behind gives up the lost time: game time
/// runs slow, and no physics is left out.
pub(super) struct Pace {
    hz: u32,
    start: Instant,
    /// Periods since the start. Counting them, rather than adding them up, lets no rounding grow.
    periods: u64,
    skipped: u64,
}

impl Pace {
    pub(super) fn new(rate: TickRate, now: Instant) -> Self {
        Self { hz: rate.hz(), start: now, periods: 0, skipped: 0 }
    }

    /// How long to wait before the next tick.
    pub(super) fn next(&mut self, now: Instant) -> Duration {
        self.periods += 1;
        let due = self.start + Duration::from_secs(self.periods) / self.hz;
        let late = now.saturating_duration_since(due);
        if late > BACKLOG_MAX {
            let lost = (late * self.hz).as_secs();
            self.periods += lost;
            self.skipped += lost;
        }
        due.saturating_duration_since(now)
    }

    /// How many periods have passed with no tick.
    pub(super) fn skipped(&self) -> u64 {
        self.skipped
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The time that ticks of these lengths take, and the periods that they skip.
    fn run(hz: u32, work_ms: impl IntoIterator<Item = u64>) -> (Duration, u64) {
        let start = Instant::now();
        let (mut pace, mut now) = (Pace::new(TickRate::new(hz).unwrap(), start), start);
        for ms in work_ms {
            now += Duration::from_millis(ms);
            now += pace.next(now);
        }
        (now - start, pace.skipped())
    }

    #[test]
    fn an_hour_of_ticks_takes_an_hour_even_with_hiccups() {
        let work_ms = (0..60 * 3600).map(|tick| if tick % 600 == 7 { 200 } else { 3 });
        assert_eq!(run(60, work_ms), (Duration::from_secs(3600), 0));
    }

    #[test]
    fn a_long_pause_is_given_up_rather_than_raced_through() {
        let work_ms = (0..100).map(|tick| if tick == 50 { 5010 } else { 1 });
        assert_eq!(run(100, work_ms), (Duration::from_secs(6), 500));
    }
}
