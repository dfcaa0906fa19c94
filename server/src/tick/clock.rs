//! When each tick is due: a fixed timestep, held to the wall clock.

use std::thread;
use std::time::{Duration, Instant};

use stigma_protocol::TickRate;

/// How far behind the clock the ticks may fall and still catch up, by running back to back.
const BACKLOG_MAX: Duration = Duration::from_millis(250);

/// The speed of game time is measured over this long.
const WINDOW: Duration = Duration::from_millis(500);

/// How late a parked thread may wake. On Windows it waits for the system's tick of 15.6 ms, and only a sleep is exact.
const PARK_LATENESS_MAX: Duration = Duration::from_millis(if cfg!(windows) { 16 } else { 0 });
/// Nothing can end a sleep, so this is how long another node's message may wait.
const SLEEP_MAX: Duration = Duration::from_millis(1);

#[derive(Clone, Copy, Debug, PartialEq)]
enum Pause {
    Park(Duration),
    Sleep(Duration),
}

impl Pause {
    fn within(left: Duration, longest: Duration, park_lateness: Duration) -> Self {
        match left.saturating_sub(park_lateness) {
            Duration::ZERO => Self::Sleep(left.min(SLEEP_MAX)),
            safe => Self::Park(safe.min(longest)),
        }
    }
}

/// Waits for some of the time that is `left` until a tick, and never past it. It asks for no more than `longest`, and
/// returns soon if the thread is unparked.
pub(super) fn pause_within(left: Duration, longest: Duration) {
    match Pause::within(left, longest, PARK_LATENESS_MAX) {
        Pause::Park(duration) => thread::park_timeout(duration),
        Pause::Sleep(duration) => thread::sleep(duration),
    }
}

/// Holds ticks to the wall clock. A server that falls far behind gives up the lost time: game time
/// runs slow, and no physics is left out.
pub(super) struct TickTimer {
    hz: u32,
    /// How fast game time is meant to run.
    speed_percent: u32,
    start: Instant,
    /// Periods since the start. Counting them, rather than adding them up, lets no rounding grow.
    periods: u64,
    /// How many had passed at `start`.
    start_periods: u64,
    skipped: u64,
    measured: Measurement,
    slowdown_percent: u8,
    /// How long after it was due the present tick could begin.
    pub(super) late: Duration,
}

/// The counts when the speed of game time was last measured.
#[derive(Clone, Copy)]
struct Measurement {
    time: Instant,
    ticks: u64,
    skipped: u64,
}

impl TickTimer {
    pub(super) fn new(rate: TickRate, now: Instant) -> Self {
        Self {
            hz: rate.hz(),
            speed_percent: 100,
            start: now,
            periods: 0,
            start_periods: 0,
            skipped: 0,
            measured: Measurement { time: now, ticks: 0, skipped: 0 },
            slowdown_percent: 0,
            late: Duration::ZERO,
        }
    }

    /// When the tick after the present one should begin.
    pub(super) fn next_due(&self) -> Instant {
        self.start
            + Duration::from_secs(100 * (self.periods + 1 - self.start_periods))
                / (self.hz * self.speed_percent)
    }

    /// How long to wait before the next tick.
    pub(super) fn next(&mut self, now: Instant) -> Duration {
        let due = self.next_due();
        self.periods += 1;
        let late = now.saturating_duration_since(due);
        if late > BACKLOG_MAX {
            let lost = (late * self.hz * self.speed_percent / 100).as_secs();
            self.periods += lost;
            self.skipped += lost;
        }
        self.late = late;
        self.measure(now, late.is_zero());
        due.saturating_duration_since(now)
    }

    /// Takes the present tick to be due now, and counts on from there.
    pub(super) fn bring_forward(&mut self, now: Instant) {
        self.start = now;
        self.start_periods = self.periods;
    }

    pub(super) fn set_speed_percent(&mut self, percent: u32, now: Instant) {
        if std::mem::replace(&mut self.speed_percent, percent) != percent {
            self.pass_pause(now);
        }
    }

    /// Counts on from now, and takes the time that has passed for no slowdown.
    pub(super) fn pass_pause(&mut self, now: Instant) {
        self.bring_forward(now);
        self.measured = Measurement { time: now, ticks: self.periods - self.skipped, skipped: self.skipped };
    }

    /// By how much game time runs slower than real time, whether by choice or for load.
    pub(super) fn whole_slowdown_percent(&self) -> i16 {
        100 - (self.speed_percent * u32::from(100 - self.slowdown_percent)).div_ceil(100) as i16
    }

    fn measure(&mut self, now: Instant, is_on_time: bool) {
        let Measurement { time: since, ticks: ticks_before, skipped: skipped_before } = self.measured;
        let ticks = self.periods - self.skipped;
        if now - since >= WINDOW {
            // A hiccup that is made up for is no slowdown, so one starts only when time is given up.
            let is_slow = self.skipped > skipped_before || (self.slowdown_percent > 0 && !is_on_time);
            let speed = (ticks - ticks_before) as f64 / f64::from(self.hz) / (now - since).as_secs_f64();
            self.slowdown_percent = if is_slow {
                (100.0 - 1e4 * speed / f64::from(self.speed_percent)).round().clamp(0.0, 99.0) as u8
            } else {
                0
            };
            self.measured = Measurement { time: now, ticks, skipped: self.skipped };
        }
    }

    /// By how much game time has lately run slower than it is meant to.
    pub(super) fn slowdown_percent(&self) -> u8 {
        self.slowdown_percent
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
        let mut clock = TickTimer::new(TickRate::new(hz).unwrap(), start);
        let mut now = start;
        for ms in work_ms {
            now += Duration::from_millis(ms);
            now += clock.next(now);
        }
        (now - start, clock.skipped())
    }

    #[test]
    fn an_hour_of_ticks_takes_an_hour_even_with_hiccups() {
        let work_ms = (0..60 * 3600).map(|tick| if tick % 600 == 7 { 200 } else { 3 });
        assert_eq!(run(60, work_ms), (Duration::from_secs(3600), 0));
    }

    #[test]
    fn a_slowdown_is_measured_while_it_lasts() {
        let mut now = Instant::now();
        let mut clock = TickTimer::new(TickRate::new(100).unwrap(), now);
        for (work_ms, expected) in [(3, 0), (40, 75), (11, 9), (3, 0)] {
            for _ in 0..300 {
                now += Duration::from_millis(work_ms);
                now += clock.next(now);
            }
            assert_eq!(clock.slowdown_percent(), expected, "with ticks of {work_ms} ms");
        }
    }

    #[test]
    fn ticks_begin_on_time_where_a_parked_thread_wakes_only_at_the_systems_tick() {
        const SYSTEM_TICK_NS: u64 = 15_625_000;
        let worst_lateness = |hz, park_lateness| {
            let start = Instant::now();
            let mut clock = TickTimer::new(TickRate::new(hz).unwrap(), start);
            let mut now = start;
            let mut worst = Duration::ZERO;
            for _ in 0..600 {
                let due = now + clock.next(now);
                while now < due {
                    now = match Pause::within(due - now, Duration::from_millis(10), park_lateness) {
                        Pause::Sleep(duration) => now + duration,
                        Pause::Park(duration) => {
                            let asked_ns = (now + duration - start).as_nanos() as u64;
                            start + Duration::from_nanos(asked_ns.next_multiple_of(SYSTEM_TICK_NS))
                        }
                    };
                }
                worst = worst.max(now - due);
            }
            worst
        };
        for hz in [10, 30, 60, 240] {
            assert_eq!(worst_lateness(hz, Duration::from_millis(16)), Duration::ZERO);
            assert!(worst_lateness(hz, Duration::ZERO) > Duration::from_millis(10));
        }
    }

    #[test]
    fn where_parking_is_exact_nothing_is_slept() {
        let [left, longest] = [3, 10].map(Duration::from_millis);
        assert_eq!(Pause::within(left, longest, Duration::ZERO), Pause::Park(left));
    }

    #[test]
    fn a_long_pause_is_given_up_rather_than_raced_through() {
        let work_ms = (0..100).map(|tick| if tick == 50 { 5010 } else { 1 });
        assert_eq!(run(100, work_ms), (Duration::from_secs(6), 500));
    }
}
