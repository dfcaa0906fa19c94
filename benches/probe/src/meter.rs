//! Timing ticks and watching memory.

use std::io;
use std::time::{Duration, Instant};

use hdrhistogram::Histogram;

use crate::{Outcome, Report};

/// A longer tick counts as this long in the percentile: an hour.
const TICK_NS_MAX: u64 = 3_600_000_000_000;
/// Asking for the memory idles the worker threads, so most ticks go without. A prime falls on
/// every part of an engine's cycle in turn.
const TICKS_PER_SAMPLE: u64 = 13;

/// Called with the name of each phase as it ends.
pub type Lap<'a> = &'a mut dyn FnMut(&'static str);

/// An engine with a scene in it.
pub trait Subject {
    /// Does what the next tick needs and no user of the engine would pay for.
    fn prepare(&mut self) -> io::Result<()> {
        Ok(())
    }

    /// Advances one whole tick.
    fn tick(&mut self, lap: Lap) -> io::Result<()>;

    /// The present state.
    fn outcome(&self) -> Outcome;
}

/// Measures one run. Memory is that of the whole process, so each run needs its own.
#[derive(Debug)]
pub struct Meter {
    /// Of a fixed size, so that a long run's memory is the engine's alone.
    ticks_ns: Histogram<u64>,
    idle_bytes: u64,
}

impl Meter {
    /// Notes the memory in use. Call it before loading the scene.
    pub fn new() -> io::Result<Self> {
        let ticks_ns = Histogram::new_with_max(TICK_NS_MAX, 3).expect("the bounds are valid");
        Ok(Self { ticks_ns, idle_bytes: resident_bytes()? })
    }

    /// Runs a first tick, which is timed apart, and then `ticks` more.
    pub fn run(mut self, subject: &mut impl Subject, ticks: u64) -> io::Result<Report> {
        let first = timed(subject, &mut Vec::new())?;
        let (mut total, mut longest, mut phases) = (Duration::ZERO, Duration::ZERO, Vec::new());
        let mut memory_bytes = [0; 10];
        let mut done = 0;
        for (tenth, most_bytes) in (1..).zip(&mut memory_bytes) {
            while done < ticks.saturating_mul(tenth) / 10 {
                let length = timed(subject, &mut phases)?;
                self.ticks_ns.saturating_record(length.as_nanos().try_into().unwrap_or(u64::MAX));
                (total, longest, done) = (total + length, longest.max(length), done + 1);
                if done.is_multiple_of(TICKS_PER_SAMPLE) {
                    *most_bytes = self.used_bytes()?.max(*most_bytes);
                }
            }
            *most_bytes = self.used_bytes()?.max(*most_bytes);
        }
        let mean_ms = |total| ms(total) / ticks.max(1) as f64;
        Ok(Report {
            ticks,
            first_ms: ms(first),
            mean_ms: mean_ms(total),
            // The histogram rounds up, which must not lift the percentile past the maximum.
            p99_ms: ms(Duration::from_nanos(self.ticks_ns.value_at_quantile(0.99)).min(longest)),
            max_ms: ms(longest),
            phase_ms: phases.into_iter().map(|(name, total)| (name.to_owned(), mean_ms(total))).collect(),
            memory_bytes,
            peak_bytes: peak_resident_bytes().map(|bytes| bytes.saturating_sub(self.idle_bytes)),
            outcome: subject.outcome(),
        })
    }

    fn used_bytes(&self) -> io::Result<u64> {
        Ok(resident_bytes()?.saturating_sub(self.idle_bytes))
    }
}

/// The length of one tick, whose phases are added to `phases`.
fn timed(subject: &mut impl Subject, phases: &mut Vec<(&'static str, Duration)>) -> io::Result<Duration> {
    subject.prepare()?;
    let start = Instant::now();
    let mut since = start;
    subject.tick(&mut |ended| {
        let now = Instant::now();
        match phases.iter_mut().find(|(name, _)| *name == ended) {
            Some((_, total)) => *total += now - since,
            None => phases.push((ended, now - since)),
        }
        since = now;
    })?;
    Ok(start.elapsed())
}

fn resident_bytes() -> io::Result<u64> {
    let stats = memory_stats::memory_stats();
    stats
        .map(|stats| stats.physical_mem as u64)
        .ok_or_else(|| io::Error::other("cannot read the memory in use"))
}

/// Only Linux is asked.
fn peak_resident_bytes() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let kib = status.split_whitespace().skip_while(|&word| word != "VmHWM:").nth(1)?;
    Some(kib.parse::<u64>().ok()? * 1024)
}

fn ms(length: Duration) -> f64 {
    length.as_secs_f64() * 1e3
}

#[cfg(test)]
mod tests {
    use super::*;

    const BLOCK_BYTES: usize = 1 << 20;

    /// Keeps one more block of memory each tick.
    struct Hoarder(Vec<Vec<u8>>);

    impl Subject for Hoarder {
        fn tick(&mut self, lap: Lap) -> io::Result<()> {
            self.0.push(std::hint::black_box(vec![1; BLOCK_BYTES]));
            lap("take");
            std::thread::sleep(Duration::from_millis(1));
            lap("rest");
            Ok(())
        }

        fn outcome(&self) -> Outcome {
            Outcome { bodies: self.0.len() as u64, ..Outcome::default() }
        }
    }

    #[test]
    fn a_run_shows_its_ticks_phases_and_growing_memory() {
        let report = Meter::new().unwrap().run(&mut Hoarder(Vec::new()), 45).unwrap();
        assert_eq!((report.ticks, report.outcome.bodies), (45, 46));
        let [(take, take_ms), (rest, rest_ms)] = &report.phase_ms[..] else { panic!("{report:?}") };
        assert_eq!([take, rest], ["take", "rest"]);
        assert!(*rest_ms >= 1.0 && take_ms + rest_ms <= report.mean_ms, "{report:?}");
        assert!(report.mean_ms <= report.p99_ms && report.p99_ms <= report.max_ms, "{report:?}");
        assert!(report.memory_bytes.is_sorted_by(|a, b| a < b), "{report:?}");
        assert!((0.9..1.2).contains(&(report.bytes_per_body() / BLOCK_BYTES as f64)), "{report:?}");
    }
}
