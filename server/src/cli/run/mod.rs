//! `stigma run`: a scenario simulated as fast as it will go, with no network.

mod events;
mod json;
mod plot;
mod summary;
mod target;
mod text;

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use miette::{IntoDiagnostic, WrapErr};
use stigma_core::Error;
use stigma_core::runtime::{GameSource, StartGame};
use stigma_zones::Universe;
use tracing::level_filters::LevelFilter;

use self::events::{EventCounts, EventLabels};
use self::json::JsonLines;
use self::plot::Plot;
use self::summary::{Summary, TickTimes};
use self::target::{RunTarget, RunView};
use self::text::Text;
use super::support::{log, output, report, title};
use crate::monitor::GameTimes;

/// How long output may wait in its buffer, and progress go unreported.
const FLUSH_PERIOD: Duration = Duration::from_millis(100);
const BUFFER_BYTES: usize = 1 << 16;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  stigma run belt.toml --ticks 640                      ten seconds, then a summary
  stigma run belt.toml --ticks 640 --json --every 64    events, and every body once a second
  stigma run belt.toml --ticks 640 --json --summary     one line, with the hash and the timings
  stigma run belt.toml --ticks 640 --plot belt.svg      a picture of the paths and impacts
  stigma run belt.toml --ticks 640 --save belt.save     a save, which `run` takes in place of a scenario")]
pub(super) struct Args {
    /// The scenario file, or a save to go on from [default: the game's own]
    scenario: Option<PathBuf>,
    /// How many ticks to simulate; a second is 64 unless the scenario says otherwise
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    ticks: u64,
    /// Worker threads; the result is the same with any number [default: all cores]
    #[arg(long, value_name = "T", value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
    /// Print JSON Lines: events as they happen, the last state, then the summary
    #[arg(long)]
    json: bool,
    /// Also print the state of tick 0 and of every Kth tick
    #[arg(long, value_name = "K", value_parser = clap::value_parser!(u64).range(1..))]
    every: Option<u64>,
    /// Print the summary alone
    #[arg(long)]
    summary: bool,
    /// Write a save at the end, which can be run in place of a scenario
    #[arg(long, value_name = "FILE")]
    save: Option<PathBuf>,
    /// Run as a cluster in this process, with borders at x = 0 and, with 4 nodes, y = 0
    #[arg(long, value_name = "N", default_value = "1", conflicts_with = "plot", value_parser = clap::builder::TypedValueParser::map(clap::builder::PossibleValuesParser::new(["1", "2", "4"]), |text| text.parse().unwrap_or(1_usize)))]
    nodes: usize,
    /// With --nodes: run the protocol of `serve`, with every message K ticks late
    #[arg(long, value_name = "K", requires = "nodes", value_parser = clap::value_parser!(u64).range(1..=16))]
    lead: Option<u64>,
    #[command(flatten)]
    plot: plot::PlotArgs,
}

/// Standard output. A run that has a file to write goes on when its reader leaves.
struct Out {
    outlives_reader: bool,
}

impl Out {
    fn forgive<T>(&self, result: io::Result<T>, instead: T) -> io::Result<T> {
        match result {
            Err(error) if self.outlives_reader && error.kind() == io::ErrorKind::BrokenPipe => Ok(instead),
            other => other,
        }
    }
}

impl Write for Out {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.forgive(io::stdout().write(bytes), bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.forgive(io::stdout().flush(), ())
    }
}

/// One way of telling what a run does.
trait Printer {
    /// What the step to the universe's tick caused.
    fn events(&mut self, universe: &Universe) -> io::Result<()>;
    fn fault(&mut self, fault: &Error, tick: u64) -> io::Result<()>;
    fn state(&mut self, whole: &RunView) -> io::Result<()>;
    /// Called now and then, to let the reader see how far the run has come.
    fn progress(&mut self, ticks_done: u64) -> io::Result<()>;
    fn summary(&mut self, summary: &Summary) -> io::Result<()>;
}

/// Why a run has ended early.
enum Halt {
    Step(miette::Report),
    Print(io::Error),
}

impl From<io::Error> for Halt {
    fn from(error: io::Error) -> Self {
        Self::Print(error)
    }
}

pub(super) fn main(args: &Args, start: StartGame) -> miette::Result<()> {
    log::as_text(LevelFilter::WARN);
    let save = args.save.as_deref().map(|path| output::for_save("--save", path)).transpose()?;
    let request = args.plot.check(args.scenario.as_deref(), save.as_ref())?;
    let pool = rayon::ThreadPoolBuilder::new().num_threads(args.threads.map_or(0, usize::from)).build();
    // Entering the pool costs more than a small tick does, so it is done once.
    pool.into_diagnostic().wrap_err("cannot start the worker threads")?.install(|| {
        let runtime = start(GameSource::at(args.scenario.as_deref()))?;
        if runtime.shard().is_some() {
            tracing::warn!(
                "this save is one node's share of a cluster, so the other nodes' bodies are not run"
            );
        }
        let names = args.json.then(|| EventLabels::new(runtime.state()));
        let mut plot = request.map(|request| request.begin(runtime.universe())).transpose()?;
        let mut target = RunTarget::new(runtime, args.nodes, args.lead, start)?;
        let out =
            BufWriter::with_capacity(BUFFER_BYTES, Out { outlives_reader: plot.is_some() || save.is_some() });
        let outcome = if let Some(names) = names {
            let mut printer = JsonLines::new(out, names);
            simulate(&mut target, args, &mut printer, plot.as_mut())
        } else {
            simulate(&mut target, args, &mut Text::new(out, args.ticks), plot.as_mut())
        };
        match outcome {
            Err(Halt::Step(error)) => return Err(error),
            Err(Halt::Print(error)) => report::printed(Err(error))?,
            Ok(()) => {}
        }
        if save.is_none() && plot.is_none() {
            return Ok(());
        }
        let runtime = target.into_whole()?;
        if let Some(save) = save {
            let written = runtime.capture(None).write(&save);
            written.into_diagnostic().wrap_err_with(|| format!("cannot write {:?}", save.path()))?;
        }
        plot.map_or(Ok(()), |plot| plot.save(&title(args.scenario.as_deref(), &runtime)))
    })
}

fn simulate(
    target: &mut RunTarget,
    args: &Args,
    printer: &mut impl Printer,
    mut plot: Option<&mut Plot>,
) -> Result<(), Halt> {
    let prints_state = |tick: u64, is_last: bool| {
        !args.summary
            && (args.every.is_some_and(|every| tick.is_multiple_of(every)) || (is_last && args.json))
    };
    let first_tick = target.runtimes_mut()[0].universe().tick();
    if prints_state(first_tick, args.ticks == 0) {
        printer.state(&target.view().map_err(Halt::Step)?)?;
    }
    let mut times = TickTimes::new();
    target.runtimes_mut().iter_mut().for_each(|runtime| runtime.time_by(Instant::now));
    let mut counts = EventCounts::default();
    let mut flushed = Instant::now();
    for ticks_done in 1..=args.ticks {
        let started = Instant::now();
        let phases = target.step(ticks_done == args.ticks).map_err(Halt::Step)?;
        let ended = Instant::now();
        times.record(ended - started, phases);
        for runtime in target.runtimes_mut() {
            times.game.add(&GameTimes(runtime.take_times()));
            // With no players, nobody is told anything.
            runtime.discard_outputs();
            for fault in runtime.take_faults() {
                *counts.0.entry("hook_failed").or_default() += 1;
                if !args.summary {
                    printer.fault(&fault, runtime.universe().tick())?;
                }
            }
            let universe = runtime.universe();
            counts.add(universe.events());
            if let Some(plot) = &mut plot {
                plot.observe(universe);
            }
            if !args.summary {
                printer.events(universe)?;
            }
        }
        if prints_state(first_tick + ticks_done, ticks_done == args.ticks) {
            printer.state(&target.view().map_err(Halt::Step)?)?;
        }
        if ended - flushed >= FLUSH_PERIOD {
            printer.progress(ticks_done)?;
            flushed = ended;
        }
    }
    Ok(printer.summary(&Summary::new(&target.view().map_err(Halt::Step)?, &times, counts))?)
}
