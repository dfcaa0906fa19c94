//! A clock in step with the server's.

use std::time::{Duration, Instant};

use stigma_protocol::wire::PAUSED_PERCENT;

/// How far the clock runs on without word from the server. An idle server speaks every 250 ms.
const SILENCE_COUNTED_MAX: Duration = Duration::from_secs(1);
/// A packet can be late but never early, so one that says "later" is trusted far more.
const TRUST_AHEAD: f64 = 0.5;
const TRUST_BEHIND: f64 = 0.05;
/// An error is taken out over about this long, by running a little fast or slow.
const SLEW_S: f64 = 0.5;

#[derive(Clone, Copy)]
struct Reading {
    ticks: f64,
    at: Instant,
}

/// Estimates the server's tick from its updates, and slews towards that as NTP does. Times are in ticks, with fractions.
pub(crate) struct ServerClock {
    hz: f64,
    /// Game time over real time.
    speed: f64,
    /// The best guess at the server's time, which jitters.
    guess: Reading,
    /// What [`now`](Self::now) last gave, which does not.
    shown: Reading,
    one_way_s: f64,
    /// The last time that [`ahead`](Self::ahead) gave.
    ahead: f64,
}

impl ServerClock {
    pub(crate) fn new(hz: u32, tick: u64, round_trip: Duration, now: Instant) -> Self {
        let (hz, one_way_s) = (f64::from(hz), round_trip.as_secs_f64() / 2.0);
        let start = Reading { ticks: tick as f64 + one_way_s * hz, at: now };
        Self { hz, speed: 1.0, guess: start, shown: start, one_way_s, ahead: 0.0 }
    }

    /// Takes the tick of an update that has just arrived.
    pub(crate) fn handle_update(
        &mut self,
        tick: u64,
        slowdown_percent: i16,
        round_trip: Duration,
        now: Instant,
    ) {
        self.now(now);
        let guess = self.guess_at(now);
        self.speed = 1.0 - f64::from(slowdown_percent) / 100.0;
        if slowdown_percent == PAUSED_PERCENT {
            // It has run past the tick while word of the pause was on its way.
            let exact = Reading { ticks: tick as f64, at: now };
            (self.guess, self.shown, self.ahead) = (exact, exact, exact.ticks);
            return;
        }
        self.one_way_s += (round_trip.as_secs_f64() / 2.0 - self.one_way_s) / 8.0;
        let error = tick as f64 + self.one_way_s * self.ticks_per_s() - guess;
        let is_far_off = error.abs() > SLEW_S * self.hz * self.speed.max(1.0) / 2.0;
        let trust = if is_far_off || error > 0.0 { TRUST_AHEAD } else { TRUST_BEHIND };
        self.guess = Reading { ticks: guess + error * trust, at: now };
    }

    /// The server's time. It never goes back, and jumps only when it is half a second behind.
    pub(crate) fn now(&mut self, now: Instant) -> f64 {
        let (before, elapsed_s) =
            (self.shown.ticks, now.saturating_duration_since(self.shown.at).as_secs_f64());
        let (run, guess) = (before + elapsed_s * self.ticks_per_s(), self.guess_at(now));
        let shown = match guess - run {
            error if error.abs() > SLEW_S * self.hz * self.speed.max(1.0) => guess,
            error => run + error * (elapsed_s / SLEW_S).min(1.0),
        };
        self.shown = Reading { ticks: shown.max(before), at: now.max(self.shown.at) };
        self.shown.ticks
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
        let silence = now.saturating_duration_since(self.guess.at).min(SILENCE_COUNTED_MAX);
        self.guess.ticks + silence.as_secs_f64() * self.ticks_per_s()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ROUND_TRIP: Duration = Duration::from_millis(100);

    /// Runs for 10 s against a server at `speed`, with updates up to 40 ms late. Gives the last error.
    fn follow(
        clock: &mut ServerClock,
        server: &mut f64,
        now: &mut Instant,
        speed: f64,
        told_percent: i16,
    ) -> f64 {
        let mut shown = clock.now(*now);
        for frame in 0..1000_u64 {
            (*now, *server) = (*now + Duration::from_millis(10), *server + 0.64 * speed);
            if frame % 5 == 0 {
                let age_s = 0.05 + (frame * 7919 % 41) as f64 / 1e3;
                clock.handle_update(
                    (*server - age_s * 64.0 * speed).round() as u64,
                    told_percent,
                    ROUND_TRIP,
                    *now,
                );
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
        let mut clock = ServerClock::new(64, server as u64 - 9, ROUND_TRIP, now);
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
        let mut clock = ServerClock::new(64, 1000, Duration::ZERO, start);
        assert_eq!(clock.now(start + Duration::from_millis(250)), 1016.0);
        assert_eq!(clock.now(start + Duration::from_secs(60)), 1064.0);
    }
}
