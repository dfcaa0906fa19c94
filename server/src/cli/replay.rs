//! `stigma replay`: a recorded stretch, run again and checked.

use std::io::{self, Write};
use std::path::PathBuf;

use stigma_core::Error;
use stigma_core::error::{storage_error, unreadable};
use stigma_core::journal::{JournalEntry, Save};
use stigma_core::runtime::{GameRuntime, GameSource, StartGame};
use stigma_core::simulation::first_difference;
use tracing::level_filters::LevelFilter;

use super::support::{log, refuse_whole, report};
use crate::store::{DamagedFile, History, StoreFolder, foreign_build_error};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  stigma replay stigma-data                  all that a server has kept, whether or not it is running
  stigma replay early.save late.save         from one save to another")]
pub(super) struct Args {
    /// A data directory or a save. A checkpoint brings the journals beside it, and any other save has no inputs
    from: PathBuf,
    /// A later save at which to end, and with which to compare
    to: Option<PathBuf>,
    /// Replay a journal that another build wrote
    #[arg(long)]
    replay_anyway: bool,
}

struct Replay<'a> {
    start: StartGame<'a>,
    runtime: GameRuntime,
    goal: Option<GameRuntime>,
    checks: u64,
    /// The last tick at which the whole state was known to be right.
    agreed_tick: u64,
    /// The first at which anything was found wrong.
    wrong_tick: Option<u64>,
}

pub(super) fn main(args: &Args, start: StartGame) -> miette::Result<()> {
    log::as_text(LevelFilter::WARN);
    refuse_whole(&args.from)?;
    let mut damaged = Vec::new();
    let (folder, history) = match StoreFolder::holding(&args.from) {
        _ if args.from.is_dir() => {
            let folder = StoreFolder::at(&args.from);
            let history = longest(&folder, args, &mut damaged)?;
            (Some(folder), history)
        }
        Some((folder, number)) => {
            let history = History::since(&folder, number)?;
            (Some(folder), history)
        }
        None => (None, History::of(Save::read(&args.from)?)),
    };
    let first_tick = history.checkpoint.header.tick;
    let goal = args.to.as_deref().map(Save::read).transpose()?;
    let last_tick = goal.as_ref().map_or(history.last_tick(), |goal| goal.header.tick);
    if last_tick < first_tick || (goal.is_none() && folder.is_none()) {
        let path = args.to.as_ref().unwrap_or(&args.from);
        Err(unreadable(
            path,
            "there is nothing to replay",
            "name a data directory, or a save and a later one",
        ))?;
    }
    let mut needed = history.spans.iter().filter(|it| goal.is_none() || it.tick < last_tick);
    if let Some(span) = needed.find(|it| it.is_foreign() && !args.replay_anyway) {
        Err(foreign_build_error(
            span,
            "may not repeat it exactly",
            "use that build, or give --replay-anyway",
        ))?;
    }
    let mut replay = Replay {
        start,
        runtime: start(GameSource::Save(&history.checkpoint))?,
        goal: goal.map(|save| start(GameSource::Save(&save))).transpose()?,
        checks: 0,
        agreed_tick: first_tick,
        wrong_tick: None,
    };
    replay.run(&history, folder.as_ref()).map_err(|error| match error {
        Error::Storage { why, .. } if folder.is_none() => {
            let help = "a save alone has no inputs: if players were on, start from the data directory";
            storage_error(why, help)
        }
        other => other,
    })?;
    let tick = replay.tick();
    let checks = replay.checks;
    let hash = replay.runtime.universe().hash();
    report::printed(writeln!(
        io::stdout(),
        "Ticks {first_tick} to {tick} agree in {checks} checks. The last hash is {hash:016x}."
    ))?;
    let lost = history.loss.filter(|_| args.to.is_none());
    let damaged = damaged.iter().map(|DamagedFile { path, why }| format!("{path:?} is of no use: {why}"));
    let short = |why| Err(storage_error(why, "those ticks are sound").into());
    lost.into_iter().chain(damaged).reduce(|all, next| all + "; " + &next).map_or(Ok(()), short)
}

/// The history from the oldest checkpoint that this build can replay all the way from.
fn longest(folder: &StoreFolder, args: &Args, damaged: &mut Vec<DamagedFile>) -> Result<History, Error> {
    let newest = History::newest(folder)?.ok_or_else(|| History::missing(&args.from))?;
    damaged.clone_from(&newest.damaged);
    for history in newest.older(folder)? {
        match history {
            Ok(history) if args.replay_anyway || !history.spans.iter().any(|it| it.is_foreign()) => {
                return Ok(history);
            }
            Ok(history) => {
                tracing::warn!(
                    path = &*history.checkpoint.path.to_string_lossy(),
                    "another build went on from this, so it is left out"
                )
            }
            Err(flaw) => damaged.push(flaw),
        }
    }
    Ok(newest)
}

impl Replay<'_> {
    fn tick(&self) -> u64 {
        self.runtime.universe().tick()
    }

    fn is_at_goal_tick(&self) -> bool {
        self.goal.as_ref().is_some_and(|goal| goal.universe().tick() == self.tick())
    }

    /// Whether the state is that of the later save. A save may be from before or after what players did in its tick.
    fn has_reached_goal(&self) -> bool {
        let is_same = |goal: &GameRuntime| goal.universe().hash() == self.runtime.universe().hash();
        self.is_at_goal_tick() && self.goal.as_ref().is_some_and(is_same)
    }

    fn run(&mut self, history: &History, folder: Option<&StoreFolder>) -> Result<(), Error> {
        'journals: for span in &history.spans {
            let path = folder.filter(|_| span.number > history.number).map(|it| it.checkpoint(span.number));
            // One may have failed to be written, or have been damaged since.
            if let Some(save) = path.and_then(|path| Save::read(&path).ok()) {
                self.compare(&(self.start)(GameSource::Save(&save))?)?;
            }
            for entry in span.entries() {
                if self.has_reached_goal() || (matches!(entry, JournalEntry::Step) && self.is_at_goal_tick())
                {
                    break 'journals;
                }
                let agrees = self.runtime.replay(entry);
                let tick = self.tick();
                self.checks += u64::from(entry.is_check());
                // After a failed check it goes on to the next save, which can say what differs.
                self.wrong_tick = self.wrong_tick.or((!agrees).then_some(tick));
                if self.wrong_tick.is_none() && entry.is_check() {
                    self.agreed_tick = tick;
                }
            }
        }
        while self.goal.is_some() && !self.is_at_goal_tick() {
            self.runtime.step();
            self.runtime.discard_outputs();
        }
        self.goal.take().map_or(Ok(()), |goal| self.compare(&goal))?;
        self.wrong_tick.map_or(Ok(()), |tick| Err(self.mismatch(tick, "")))
    }

    fn compare(&mut self, saved: &GameRuntime) -> Result<(), Error> {
        let tick = self.tick();
        self.checks += 1;
        if let Some(what) = first_difference(self.runtime.universe(), saved.universe()) {
            return Err(self.mismatch(
                self.wrong_tick.unwrap_or(tick),
                &format!("; the save of tick {tick} differs in {what}"),
            ));
        }
        self.agreed_tick = if self.wrong_tick.is_none() { tick } else { self.agreed_tick };
        Ok(())
    }

    fn mismatch(&self, tick: u64, more: &str) -> Error {
        let why = match self.agreed_tick {
            agreed if agreed + 1 >= tick => format!("the replay first differs at tick {tick}{more}"),
            agreed => format!(
                "the replay first differs after tick {agreed}, and at tick {tick} at the latest{more}"
            ),
        };
        let help = "`check --determinism` finds most causes, and `serve --hash-every-tick` records enough for the very tick";
        storage_error(why, help)
    }
}
