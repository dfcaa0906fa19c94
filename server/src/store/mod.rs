//! Keeping a game on the disk: checkpoints, and journals of what it took from outside between them.
//! `docs/storage.md` gives the promise and the format.

mod build;
mod epoch;
mod events;
mod folder;
mod frames;
mod health;
mod history;
mod journal;
mod keeper;
mod lock;
#[cfg(test)]
mod pretend;
mod recover;
mod save;
mod scribe;
#[cfg(test)]
mod tests;
mod wreck;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

pub(crate) use self::build::Build;
pub(crate) use self::epoch::Epoch;
pub(crate) use self::events::{Archive, Segment};
use self::folder::Listing;
pub(crate) use self::folder::{Folder, failure};
pub(crate) use self::health::{Figures, Health};
pub(crate) use self::history::{Flawed, History};
use self::journal::{Head, OpenJournal, Position};
pub(crate) use self::keeper::Keeper;
pub(crate) use self::lock::Lock;
#[cfg(test)]
pub(crate) use self::pretend::PretendStore;
pub(crate) use self::recover::{Consent, foreign, play, recover};
pub(crate) use self::save::{Capture, Origin, Save, unreadable};
pub(crate) use self::wreck::{Remedy, Wreck};
use crate::game::{Entry, Error, Host, Source, Start};

const LOSS_HELP: &str =
    "`serve --accept-loss` goes on from there, and keeps these files; or `restore` a backup";

#[derive(Clone, Debug)]
pub(crate) struct Options {
    pub(crate) data_dir: PathBuf,
    pub(crate) checkpoint_period: Duration,
    /// At least two, so that there is one to fall back on.
    pub(crate) checkpoints_kept: usize,
    /// What the events that a backend has not acknowledged may take on the disk.
    pub(crate) event_bytes_max: u64,
    pub(crate) hashes_every_tick: bool,
    /// Whether to start from the scenario even if there is a universe.
    pub(crate) is_fresh: bool,
    pub(crate) consent: Consent,
    pub(crate) remedy: Option<Remedy>,
    /// If there is one, `data_dir` is its folder.
    pub(crate) epoch: Option<Arc<Epoch>>,
}

/// A store that has been read, and not yet written to.
pub(crate) struct Opened {
    options: Options,
    /// None if there was no data directory.
    lock: Option<Lock>,
    origin: Option<Origin>,
    is_from_save: bool,
    /// Whether what is stored is of no more use, and need not be set aside.
    is_spent: bool,
    /// None for a universe that has just begun.
    pub(crate) resumed: Option<Resumed>,
}

impl Opened {
    /// Has it begin again with a newcomer's share. Whatever it holds has been handed on, or was never given anything.
    pub(crate) fn for_newcomer(self, scenario: Option<&Path>, host: &dyn Host) -> Self {
        let (origin, is_spent) = (Some(Origin::of(scenario, host)), self.resumed.is_some());
        Self { origin, is_from_save: false, is_spent, resumed: None, ..self }
    }
}

/// How a stored universe has come back.
pub(crate) struct Resumed {
    /// Whether the scenario is no longer the one that it began from.
    pub(crate) has_other_scenario: bool,
    was_cut_short: bool,
    has_lost: bool,
    end: Option<Position>,
    damaged: Vec<PathBuf>,
}

/// The game that is stored in a data directory, or else one from its scenario.
pub(crate) fn open(
    options: Options,
    scenario: Option<&Path>,
    start: Start,
) -> Result<(Box<dyn Host>, Opened), Error> {
    // A server that cannot start leaves no directory behind.
    let lock = options.data_dir.is_dir().then(|| lock(&options.data_dir)).transpose()?;
    let folder = Folder::in_data_dir(&options.data_dir);
    let Some(history) =
        (lock.is_some() && !options.is_fresh).then(|| History::newest(&folder)).transpose()?.flatten()
    else {
        let host = start(Source::at(scenario))?;
        let origin = Some(Origin::of(scenario, &*host));
        let is_from_save = scenario.is_some_and(Save::is_at);
        return Ok((host, Opened { options, lock, origin, is_from_save, is_spent: false, resumed: None }));
    };
    Wreck::check(&folder, options.remedy)?;
    let recovered = recover(&history, start, options.consent, LOSS_HELP)?;
    let (host, origin) = (recovered.host, history.checkpoint.header.origin.clone());
    let universe = &host.stage().universe;
    tracing::info!(
        tick = universe.tick(),
        hash = format_args!("{:016x}", universe.hash()),
        replayed_ticks = universe.tick() - history.checkpoint.header.tick,
        "the stored universe goes on"
    );
    // Nobody need name a scenario to go on with what began from one.
    let is_asked = |origin: &&Origin| scenario.map_or(origin.file.is_none(), Path::exists);
    if let Some(path) = scenario.filter(|path| !path.exists()) {
        tracing::warn!(?path, "there is no such scenario file, and the stored universe needs none");
    }
    let has_other_scenario =
        origin.as_ref().filter(is_asked).is_some_and(|it| !it.matches(&Origin::of(scenario, &*host)));
    let resumed = Resumed {
        has_other_scenario,
        was_cut_short: !history.has_stopped() || recovered.has_lost,
        has_lost: recovered.has_lost,
        end: recovered.end,
        damaged: history.damaged.into_iter().map(|(path, _)| path).collect(),
    };
    Ok((host, Opened { options, lock, origin, is_from_save: false, is_spent: false, resumed: Some(resumed) }))
}

/// Refuses a store that [`open`] would, while another process may still be writing it. Only another build's journal is
/// replayed for that.
pub(crate) fn preview(options: &Options, start: Start) -> Result<(), Error> {
    let folder = Folder::in_data_dir(&options.data_dir);
    let Some(history) = History::newest(&folder)? else { return Ok(()) };
    Wreck::check(&folder, options.remedy)?;
    if let Some(why) = history.loss.clone().filter(|_| !options.consent.accepts_loss) {
        return Err(recover::incomplete(why, history.last_tick(), LOSS_HELP));
    }
    if history.stretches.iter().any(history::Stretch::is_foreign) {
        recover(&history, start, options.consent, LOSS_HELP)?;
    }
    Ok(())
}

/// Writes a checkpoint of all that a panic has left sound, so that a mended build has nothing to replay.
pub(crate) fn salvage(options: Options, start: Start) -> Result<(), Error> {
    let options = Options { is_fresh: false, remedy: Some(Remedy::Retry), ..options };
    let (mut host, opened) = open(options, None, start)?;
    let is_clean =
        Wreck::last(&Folder::in_data_dir(&opened.options.data_dir)).is_some_and(|it| it.is_unseen());
    let mut keeper = Keeper::begin(opened, &mut *host)?;
    // No ids are then skipped, so the step comes out as before, and a call in it can be named.
    if is_clean {
        host.stage_mut().record(|| Entry::Stop);
    }
    keeper.mark(&mut *host);
    keeper.flush();
    Ok(())
}

fn lock(data_dir: &Path) -> Result<Lock, Error> {
    if Folder(data_dir.into()).list()? != Listing::default() {
        let why = format!("{data_dir:?} is the folder of a universe, and not a data directory");
        return Err(Error::Storage {
            why,
            help: "name the one above it; to go back to one that was set aside, `restore` it".into(),
        });
    }
    let lock = Lock::take(data_dir)?;
    Folder::in_data_dir(data_dir).finish_beginning().map(|()| lock)
}

/// Takes a data directory for writing. Gives its store, and the next number there.
fn claim(data_dir: &Path, lock: Option<Lock>) -> Result<(Lock, Folder, u64), Error> {
    let (folder, was_locked) = (Folder::in_data_dir(data_dir), lock.is_some());
    let lock = lock.map_or_else(|| self::lock(data_dir), Ok)?;
    let listing = folder.list()?;
    if !was_locked && listing != Listing::default() {
        let why = format!("another server has made a universe in {data_dir:?} meanwhile");
        return Err(Error::Storage { why, help: "start again to go on with that one".into() });
    }
    folder.prepare()?;
    Ok((lock, folder, listing.next_number()))
}

/// A data directory that is about to be given another universe.
pub(crate) struct Vacancy {
    folder: Folder,
    _lock: Lock,
}

impl Vacancy {
    pub(crate) fn claim(data_dir: &Path, may_replace: bool) -> Result<Self, Error> {
        let (_lock, folder, number) = claim(data_dir, Some(lock(data_dir)?))?;
        if number > 1 && !may_replace {
            let help = "--replace sets it aside, and keeps its files";
            return Err(Error::Storage {
                why: format!("{data_dir:?} holds a universe already"),
                help: help.into(),
            });
        }
        Ok(Self { folder, _lock })
    }

    /// Gives where the files that were there have gone.
    pub(crate) fn fill(self, save: Capture) -> Result<Option<PathBuf>, Error> {
        let head = Head { build: Build::ours(), tick: save.tick(), follows: None };
        let (aside, path) = (self.folder.begin_with(save)?.1, self.folder.journal(1));
        // The server's own journal follows on from this empty one.
        OpenJournal::create(&path, 1, &head).map(|_| aside).map_err(|error| failure("write", &path, error))
    }
}
