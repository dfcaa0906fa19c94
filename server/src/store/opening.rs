//! Opening a data directory: locking it, and recovering the game that it holds.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use stigma_core::Error;
use stigma_core::error::storage_error;
use stigma_core::journal::{JournalPosition, Save, ScenarioOrigin};
use stigma_core::runtime::{GameRuntime, GameSource, StartGame};

use super::crash_marker::{CrashMarker, Remedy};
use super::epoch::Epoch;
use super::folder::{Listing, StoreFolder};
use super::history::{History, JournalSpan};
use super::lock::Lock;
use super::recover::{RecoveryConsent, incomplete, recover};

const LOSS_HELP: &str =
    "`serve --accept-loss` goes on from there, and keeps these files; or `restore` a backup";

#[derive(Clone, Debug)]
pub(crate) struct StoreOptions {
    pub(crate) data_dir: PathBuf,
    pub(crate) checkpoint_period: Duration,
    /// At least two, so that there is one to fall back on.
    pub(crate) checkpoints_kept: usize,
    /// What the events that a backend has not acknowledged may take on the disk.
    pub(crate) event_bytes_max: u64,
    pub(crate) hashes_every_tick: bool,
    /// Whether to start from the scenario even if there is a universe.
    pub(crate) is_fresh: bool,
    pub(crate) consent: RecoveryConsent,
    pub(crate) remedy: Option<Remedy>,
    /// On etcd, this process's epoch. `data_dir` is then that epoch's folder.
    pub(crate) epoch: Option<Arc<Epoch>>,
}

/// A store that has been read, and not yet written to.
pub(crate) struct Opened {
    pub(super) options: StoreOptions,
    /// None if there was no data directory.
    pub(super) lock: Option<Lock>,
    pub(super) origin: Option<ScenarioOrigin>,
    pub(super) is_from_save: bool,
    /// Whether what is stored is of no more use, and need not be set aside.
    pub(super) is_spent: bool,
    /// None for a universe that has just begun.
    pub(crate) resumed: Option<Resumed>,
}

impl Opened {
    /// Has the store begin again, with a newcomer's shard. Whatever it holds has been handed on, or was never given
    /// anything.
    pub(crate) fn for_newcomer(self, scenario: Option<&Path>, runtime: &GameRuntime) -> Self {
        let origin = Some(origin_of(scenario, runtime));
        let is_spent = self.resumed.is_some();
        Self { origin, is_from_save: false, is_spent, resumed: None, ..self }
    }
}

/// How a stored universe has come back.
pub(crate) struct Resumed {
    /// Whether the scenario is no longer the one that it began from.
    pub(crate) has_other_scenario: bool,
    pub(super) was_cut_short: bool,
    /// Whether something that was durable has been given up.
    pub(super) has_lost: bool,
    /// Where the recovered state stands in the journals, if the next journal can follow on from there.
    pub(super) end: Option<JournalPosition>,
    /// Newer checkpoints that could not be read.
    pub(super) damaged: Vec<PathBuf>,
}

/// The game that is stored in a data directory, or else one from its scenario.
pub(crate) fn open(
    options: StoreOptions,
    scenario: Option<&Path>,
    start: StartGame,
) -> Result<(GameRuntime, Opened), Error> {
    // A server that cannot start leaves no directory behind.
    let lock = options.data_dir.is_dir().then(|| take_lock(&options.data_dir)).transpose()?;
    let folder = StoreFolder::in_data_dir(&options.data_dir);
    let Some(history) =
        (lock.is_some() && !options.is_fresh).then(|| History::newest(&folder)).transpose()?.flatten()
    else {
        let runtime = start(GameSource::at(scenario))?;
        let origin = Some(origin_of(scenario, &runtime));
        let is_from_save = scenario.is_some_and(Save::is_at);
        return Ok((runtime, Opened { options, lock, origin, is_from_save, is_spent: false, resumed: None }));
    };
    CrashMarker::check(&folder, options.remedy)?;
    let recovered = recover(&history, start, options.consent, LOSS_HELP)?;
    let runtime = recovered.runtime;
    let origin = history.checkpoint.header.origin.clone();
    let universe = runtime.universe();
    tracing::info!(
        tick = universe.tick(),
        hash = format_args!("{:016x}", universe.hash()),
        replayed_ticks = universe.tick() - history.checkpoint.header.tick,
        "the stored universe goes on"
    );
    // The scenario is compared only if one is named, or if the universe began from the game's own.
    let is_asked = |origin: &&ScenarioOrigin| scenario.map_or(origin.file.is_none(), Path::exists);
    if let Some(path) = scenario.filter(|path| !path.exists()) {
        tracing::warn!(
            path = &*path.to_string_lossy(),
            "there is no such scenario file, and the stored universe needs none"
        );
    }
    let has_other_scenario =
        origin.as_ref().filter(is_asked).is_some_and(|it| !it.matches(&origin_of(scenario, &runtime)));
    let resumed = Resumed {
        has_other_scenario,
        was_cut_short: !history.has_stopped() || recovered.has_lost,
        has_lost: recovered.has_lost,
        end: recovered.end,
        damaged: history.damaged.into_iter().map(|it| it.path).collect(),
    };
    Ok((
        runtime,
        Opened { options, lock, origin, is_from_save: false, is_spent: false, resumed: Some(resumed) },
    ))
}

/// Refuses a store that [`open`] would, while another process may still be writing it. To save time, only another
/// build's journal is replayed.
pub(crate) fn preview(options: &StoreOptions, start: StartGame) -> Result<(), Error> {
    let folder = StoreFolder::in_data_dir(&options.data_dir);
    let Some(history) = History::newest(&folder)? else { return Ok(()) };
    CrashMarker::check(&folder, options.remedy)?;
    if let Some(why) = history.loss.clone().filter(|_| !options.consent.accepts_loss) {
        return Err(incomplete(why, history.last_tick(), LOSS_HELP));
    }
    if history.spans.iter().any(JournalSpan::is_foreign) {
        recover(&history, start, options.consent, LOSS_HELP)?;
    }
    Ok(())
}

pub(super) fn take_lock(data_dir: &Path) -> Result<Lock, Error> {
    if StoreFolder(data_dir.into()).list()? != Listing::default() {
        let why = format!("{data_dir:?} is the folder of a universe, and not a data directory");
        return Err(storage_error(
            why,
            "name the one above it; to go back to one that was set aside, `restore` it",
        ));
    }
    let lock = Lock::take(data_dir)?;
    StoreFolder::in_data_dir(data_dir).finish_beginning().map(|()| lock)
}

/// Takes a data directory for writing. Gives its store, and the next number there.
pub(super) fn claim(data_dir: &Path, lock: Option<Lock>) -> Result<(Lock, StoreFolder, u64), Error> {
    let folder = StoreFolder::in_data_dir(data_dir);
    let was_locked = lock.is_some();
    let lock = lock.map_or_else(|| take_lock(data_dir), Ok)?;
    let listing = folder.list()?;
    if !was_locked && listing != Listing::default() {
        let why = format!("another server has made a universe in {data_dir:?} meanwhile");
        return Err(storage_error(why, "start again to go on with that one"));
    }
    folder.prepare()?;
    Ok((lock, folder, listing.next_number()))
}

/// Identifies the scenario that a universe begins from: the file at `path`, or else the game's own.
fn origin_of(path: Option<&Path>, runtime: &GameRuntime) -> ScenarioOrigin {
    let bytes = match path {
        None => runtime.own_scenario().into(),
        // A pipe can be read only once.
        Some(path) => path.is_file().then(|| fs::read(path).ok()).flatten().unwrap_or_default(),
    };
    ScenarioOrigin::new(path, &bytes)
}
