//! A clock in step with the server's.

use std::time::{Duration, Instant};

/// How far the clock runs on without word from the server. An idle server speaks every 250 ms.
const SILENCE_COUNTED_MAX: Duration = Duration::from_secs(1);
/// A packet can be late but never early, so one that says "later" is trusted far more.
const TRUST_AHEAD: f64 = 0.5;
const TRUST_BEHIND: f64 = 0.05;
/// An error is taken out over about this long, by running a little fast or slow.
const SLEW_S: f64 = 0.5;

/// Times are in ticks, with fractions.
pub(crate) struct Clock {
    hz: f64,
    /// Game time over real time.
    speed: f64,
    /// The best guess at the server's time, and when it was made.
    guess: (f64, Instant),
    /// The last reading, and when it was taken.
    shown: (f64, Instant),
    one_way_s: f64,
    /// The last time that [`ahead`](Self::ahead) gave.
    ahead: f64,
}

impl Clock {
    pub(crate) fn new(hz: u32, tick: u64, round_trip: Duration, now: Instant) -> Self {
        let (hz, one_way_s) = (f64::from(hz), round_trip.as_secs_f64() / 2.0);
        let start = (tick as f64 + one_way_s * hz, now);
        Self { hz, speed: 1.0, guess: start, shown: start, one_way_s, ahead: 0.0 }
    }

    /// Takes the tick of an update that has just arrived.
    pub(crate) fn hear(&mut self, tick: u64, slowdown_percent: u8, round_trip: Duration, now: Instant) {
        self.now(now);
        let guess = self.guess_at(now);
        self.speed = 1.0 - f64::from(slowdown_percent) / 100.0;
        self.one_way_s += (round_trip.as_secs_f64() / 2.0 - self.one_way_s) / 8.0;
        let error = tick as f64 + self.one_way_s * self.ticks_per_s() - guess;
        let is_far_off = error.abs() > SLEW_S * self.hz / 2.0;
        let trust = if is_far_off || error > 0.0 { TRUST_AHEAD } else { TRUST_BEHIND };
        self.guess = (guess + error * trust, now);
    }

    /// The server's time. It never goes back, and jumps only when it is half a second behind.
    pub(crate) fn now(&mut self, now: Instant) -> f64 {
        let (before, elapsed_s) = (self.shown.0, now.saturating_duration_since(self.shown.1).as_secs_f64());
        let (run, guess) = (before + elapsed_s * self.ticks_per_s(), self.guess_at(now));
        let shown = match guess - run {
            error if error.abs() > SLEW_S * self.hz => guess,
            error => run + error * (elapsed_s / SLEW_S).min(1.0),
        };
        self.shown = (shown.max(before), now.max(self.shown.1));
        self.shown.0
    }

    /// The server's time when what is sent now arrives. It never goes back.
    pub(crate) fn ahead(&mut self, now: Instant) -> f64 {
        self.ahead = self.ahead.max(self.now(now) + self.one_way_s * self.ticks_per_s());
        self.ahead
    }

    pub(crate) fn speed(&self) -> f64 {
        self.speed
    }

    fn ticks_per_s(&self) -> f64 {
        self.hz * self.speed
    }

    fn guess_at(&self, now: Instant) -> f64 {
        let silence = now.saturating_duration_since(self.guess.1).min(SILENCE_COUNTED_MAX);
        self.guess.0 + silence.as_secs_f64() * self.ticks_per_s()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ROUND_TRIP: Duration = Duration::from_millis(100);

    /// Runs for 10 s against a server at `speed`, with updates up to 40 ms late. Gives the last error.
    fn follow(clock: &mut Clock, server: &mut f64, now: &mut Instant, speed: f64, told_percent: u8) -> f64 {
        let mut shown = clock.now(*now);
        for frame in 0..1000_u64 {
            (*now, *server) = (*now + Duration::from_millis(10), *server + 0.64 * speed);
            if frame % 5 == 0 {
                let age_s = 0.05 + (frame * 7919 % 41) as f64 / 1e3;
                clock.hear((*server - age_s * 64.0 * speed).round() as u64, told_percent, ROUND_TRIP, *now);
            }
            let step = clock.now(*now) - std::mem::replace(&mut shown, clock.now(*now));
            assert!(
                step >= 0.0 && (frame < 300 || (step / (0.64 * speed) - 1.0).abs() < 0.15),
                "{step} at {frame}"
            );
        }
        shown - *server
    }

    #[test]
    fn it_follows_a_server_through_jitter_a_slowdown_and_a_pause_past_tick_2_to_the_32() {
        let (mut server, mut now) = (f64::from(u32::MAX) - 900.0, Instant::now());
        let mut clock = Clock::new(64, server as u64 - 9, ROUND_TRIP, now);
        for (speed, told_percent, lost_ticks) in
            [(1.0, 0, 0.0), (0.4, 60, 0.0), (1.0, 0, 40.0), (1.002, 0, 0.0)]
        {
            server -= lost_ticks;
            let error = follow(&mut clock, &mut server, &mut now, speed, told_percent);
            assert!(error.abs() < 1.5, "{error} ticks off at speed {speed}");
        }
        assert!((clock.ahead(now) - clock.now(now) - 3.2).abs() < 0.01);
    }

    #[test]
    fn in_silence_it_stops_after_a_second() {
        let start = Instant::now();
        let mut clock = Clock::new(64, 1000, Duration::ZERO, start);
        assert_eq!(clock.now(start + Duration::from_millis(250)), 1016.0);
        assert_eq!(clock.now(start + Duration::from_secs(60)), 1064.0);
    }
}
