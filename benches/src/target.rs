//! What a scene must achieve, and whether it does.

use std::fmt;

use crate::trial::Trial;

/// A bound on one figure of a trial. Times are means.
#[derive(Clone, Copy)]
pub(crate) enum Target {
    /// The least that the rival's time may be over ours.
    SpeedOverRival(f64),
    /// The most that our time may be over the rival's.
    TimeOverRival(f64),
    /// The least that the time which a tick simulates may be over the time that it takes.
    TimesRealTime(f64),
    P99OverMean(f64),
    P99OverRival(f64),
    PeakBytesPerBody(f64),
    /// The most that the time may be over that of another scene.
    TimeOver(&'static str, f64),
    MemoryOver(&'static str, f64),
    /// The least that one thread's time may be over that of two.
    GainOfTwoThreads(f64),
    /// The most that later memory may be over that of the run's second tenth, by which time
    /// pools and queues have filled.
    MemoryGrowth(f64),
}

#[derive(Clone, Copy)]
enum Bound {
    AtLeast(f64),
    AtMost(f64),
}

/// A target beside its figure.
pub(crate) struct Verdict {
    what: String,
    /// Missing if a run that it needs was left out.
    figure: Option<f64>,
    bound: Bound,
}

impl Target {
    /// `others` holds the scenes that it may be compared with.
    pub(crate) fn judge(self, trial: &Trial, others: &[Trial]) -> Verdict {
        use Bound::{AtLeast, AtMost};
        let ours = &trial.ours.report;
        let other =
            |name| others.iter().find(|other| other.scene.name == name).map(|other| &other.ours.report);
        let mean_ms =
            |threads| trial.our_runs().find(|run| run.threads == threads).map(|run| run.report.mean_ms);
        let (what, figure, bound) = match self {
            Self::SpeedOverRival(least) => ("speed over the rival's".into(), trial.ratio(), AtLeast(least)),
            Self::TimeOverRival(most) => {
                ("time over the rival's".into(), trial.ratio().map(f64::recip), AtMost(most))
            }
            Self::TimesRealTime(least) => {
                ("speed over real time".into(), Some(trial.period_ms / ours.mean_ms), AtLeast(least))
            }
            Self::P99OverMean(most) => {
                ("p99 over the mean".into(), Some(ours.p99_ms / ours.mean_ms), AtMost(most))
            }
            Self::P99OverRival(most) => {
                let figure = trial.rival.as_ref().map(|rival| ours.p99_ms / rival.report.p99_ms);
                ("p99 over the rival's".into(), figure, AtMost(most))
            }
            Self::PeakBytesPerBody(most) => {
                ("bytes a body at the peak".into(), ours.peak_bytes_per_body(), AtMost(most))
            }
            Self::TimeOver(name, most) => (
                format!("time over {name}'s"),
                other(name).map(|other| ours.mean_ms / other.mean_ms),
                AtMost(most),
            ),
            Self::MemoryOver(name, most) => {
                let figure = other(name).map(|other| ours.memory_bytes_max() / other.memory_bytes_max());
                (format!("memory over {name}'s"), figure, AtMost(most))
            }
            Self::GainOfTwoThreads(least) => {
                let figure = mean_ms(1).zip(mean_ms(2)).map(|(one_ms, two_ms)| one_ms / two_ms);
                ("speed of 2 threads over 1".into(), figure, AtLeast(least))
            }
            Self::MemoryGrowth(most) => {
                let [_, settled, later @ ..] = ours.memory_bytes;
                let figure = later.into_iter().max().map(|later| later as f64 / settled as f64);
                ("later memory over the second tenth's".into(), figure, AtMost(most))
            }
        };
        Verdict { what, figure, bound }
    }
}

impl Verdict {
    pub(crate) fn holds(&self) -> Option<bool> {
        self.figure.map(|figure| match self.bound {
            Bound::AtLeast(least) => figure >= least,
            Bound::AtMost(most) => figure <= most,
        })
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.what)?;
        if let Some(figure) = self.figure {
            write!(f, " is {figure:.2}")?;
        }
        match self.bound {
            Bound::AtLeast(least) => write!(f, " (target: at least {least})"),
            Bound::AtMost(most) => write!(f, " (target: at most {most})"),
        }
    }
}

#[cfg(test)]
mod tests {
    use stigma_bench_probe::{Outcome, Report};

    use super::Target::*;
    use super::*;
    use crate::scenes::SCENES;
    use crate::trial::Run;

    fn run(threads: usize, mean_ms: f64, memory_bytes: [u64; 10]) -> Run {
        let outcome = Outcome { bodies: 10, ..Outcome::default() };
        let report = Report {
            mean_ms,
            p99_ms: 12.0,
            memory_bytes,
            peak_bytes: Some(9500),
            outcome,
            ..Report::default()
        };
        Run { engine: "any", threads, report }
    }

    fn alone(ours: Run) -> Trial {
        Trial { scene: &SCENES[0], period_ms: 20.0, ours, reruns: Vec::new(), game: None, rival: None }
    }

    #[test]
    fn each_target_has_its_figure_and_its_side() {
        let trial = Trial {
            reruns: vec![run(1, 6.0, [0; 10])],
            rival: Some(run(2, 32.0, [0; 10])),
            ..alone(run(2, 4.0, [9000, 1000, 900, 900, 1500, 900, 900, 900, 900, 900]))
        };
        let (others, other) = ([alone(run(2, 0.5, [1000; 10]))], SCENES[0].name);
        for (target, figure, holds) in [
            (SpeedOverRival(8.0), 8.0, true),
            (SpeedOverRival(9.0), 8.0, false),
            (TimeOverRival(1.3), 0.125, true),
            (TimesRealTime(1.0), 5.0, true),
            (P99OverMean(2.0), 3.0, false),
            (P99OverRival(2.0), 1.0, true),
            (PeakBytesPerBody(400.0), 950.0, false),
            (TimeOver(other, 12.0), 8.0, true),
            (MemoryOver(other, 8.0), 9.0, false),
            (GainOfTwoThreads(1.7), 1.5, false),
            (MemoryGrowth(1.05), 1.5, false),
        ] {
            let verdict = target.judge(&trial, &others);
            assert_eq!((verdict.figure, verdict.holds()), (Some(figure), Some(holds)), "{verdict}");
        }
    }

    #[test]
    fn a_target_whose_run_was_left_out_neither_holds_nor_misses() {
        for target in [SpeedOverRival(1.0), TimeOverRival(1.0), TimeOver("field", 1.0), GainOfTwoThreads(1.0)]
        {
            assert_eq!(target.judge(&alone(run(2, 4.0, [0; 10])), &[]).holds(), None);
        }
    }
}
