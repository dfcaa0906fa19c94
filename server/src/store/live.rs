//! The store of a running server, as the tick thread sees it. Between its start and its close, nothing here waits.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::thread;
use std::time::{Duration, Instant};

use stigma_core::Error;
use stigma_core::error::{io_failure, storage_error};
use stigma_core::journal::{Capture, JournalEntry, ScenarioOrigin};
use stigma_core::os::unix_time;
use stigma_core::runtime::{GameRuntime, StartGame};
use stigma_core::state::panic_message;
use stigma_zones::save::PreCopy;

use super::archive::{Archive, ArchiveJob};
use super::checkpoint_writer::CheckpointWriter;
use super::crash_marker::{CrashMarker, Remedy};
use super::folder::StoreFolder;
use super::health::{StoreHealth, StorePart};
use super::journal_writer::{JournalCommand, JournalProgress, JournalWriter};
use super::lock::Lock;
use super::opening::{Opened, StoreOptions, claim, open};

/// The journal is committed this often. With a tick and a sync on top, a crash then loses under 250 ms.
const COMMIT_PERIOD: Duration = Duration::from_millis(80);
const RETRY_PERIOD: Duration = Duration::from_secs(2);
/// What may wait for a disk that has stalled. Beyond that the journal is given up until the next checkpoint.
const COMMANDS_WAITING_MAX: usize = 1024;
const BYTES_WAITING_MAX: usize = 64 << 20;
/// Hashing the whole state for the journal takes at most one part in this many of the time.
const HASHING_SHARE: u32 = 40;
/// A hash that takes longer than this would show as a slow tick, and is taken all the more seldom.
const HASH_TIME_MAX: Duration = Duration::from_millis(4);
const HASHED_BODIES_MAX: u64 = 20_000;
/// Copying this many takes under a millisecond, even if they fall.
const SLICE_BODIES: usize = 1024;
/// A tick copies up to so many slices, if it has time to spare.
const SLICES_PER_TICK_MAX: usize = 8;
/// With no time to spare, a copy of the bodies still takes at most this long.
const COPYING_TICKS_MAX: usize = 1024;

enum NextCheckpoint {
    Waiting {
        since: Instant,
    },
    /// The universe is being copied, a part in each tick. It has the longest that a tick has waited for that.
    Copying(PreCopy, Duration),
    Writing,
}

pub(crate) struct Store {
    options: StoreOptions,
    origin: Option<ScenarioOrigin>,
    health: Arc<StoreHealth>,
    checkpoint_writer: Arc<CheckpointWriter>,
    tasks: SyncSender<(u64, Capture)>,
    answers: Receiver<()>,
    archive: Arc<Archive>,
    archive_jobs: SyncSender<ArchiveJob>,
    queued_bytes: Arc<AtomicUsize>,
    /// The number of the open journal.
    number: u64,
    /// Whether entries have been dropped for a stalled disk. Nothing more is durable until the next checkpoint.
    has_dropped: bool,
    /// The log sequence number of the last commit.
    last_lsn: u64,
    last_event_at_start: u64,
    is_hastened: bool,
    /// When the last commit was made.
    committed: Instant,
    next: NextCheckpoint,
    hash_due: Instant,
    _lock: Arc<Lock>,
}

impl Store {
    /// Returns once the game as it stands is on the disk. A store that holds it already starts even if
    /// nothing can be written.
    pub(crate) fn start(opened: Opened, runtime: &mut GameRuntime) -> Result<Self, Error> {
        let was_cut_short =
            opened.resumed.as_ref().map(|it| it.was_cut_short).or(opened.is_from_save.then_some(true));
        let mut store = Self::begin(opened, runtime)?;
        let folder = store.checkpoint_writer.folder.clone();
        let remedy = store.options.remedy;
        if let Some(call) = CrashMarker::to_skip(&folder, remedy) {
            tracing::warn!("{call} will be skipped");
            runtime.skip(call);
        }
        if let Err(payload) = catch_unwind(AssertUnwindSafe(|| was_cut_short.map(|it| runtime.restart(it)))) {
            return Err(store.abandon(runtime, &*payload));
        }
        store.record_hash(runtime);
        store.commit(runtime);
        store.flush();
        CrashMarker::clear(&folder, remedy);
        Ok(store)
    }

    /// After a panic: stores all before the entry that it cut short, and leaves a crash marker. It gives the error to
    /// report.
    pub(crate) fn abandon(mut self, runtime: &mut GameRuntime, payload: &(dyn Any + Send)) -> Error {
        let call = runtime.abandon();
        let marker = CrashMarker::new(
            &self.checkpoint_writer.folder,
            runtime.universe(),
            call,
            panic_message(payload),
        );
        // The state is half changed, so no check of it is recorded.
        self.send_to_writer(runtime);
        self.flush();
        if matches!(self.next, NextCheckpoint::Writing) {
            let _ = self.answers.recv();
        }
        if let Err(error) = marker.write(&self.checkpoint_writer.folder) {
            tracing::error!(%error, "the panic cannot be noted");
        }
        marker.report()
    }

    /// Writes a checkpoint and opens a journal, and calls no hook.
    pub(super) fn begin(opened: Opened, runtime: &mut GameRuntime) -> Result<Self, Error> {
        let Opened { options, lock, origin, resumed, is_spent, .. } = opened;
        let (lock, folder, mut number) = claim(&options.data_dir, lock)?;
        let recovered_end = resumed.as_ref().and_then(|resumed| resumed.end);
        let lock = Arc::new(lock);
        let health = Arc::new(StoreHealth::new(
            runtime.universe().tick(),
            options.epoch.clone(),
            Arc::downgrade(&lock),
        ));
        let (commands, command_queue) = mpsc::sync_channel(COMMANDS_WAITING_MAX);
        let (tasks, task_queue) = mpsc::sync_channel(1);
        let (answer, answers) = mpsc::sync_channel(1);
        let checkpoint_writer = Arc::new(CheckpointWriter {
            folder: folder.clone(),
            health: health.clone(),
            journal_writer: commands,
            checkpoints_kept: options.checkpoints_kept,
        });
        let queued_bytes = Arc::new(AtomicUsize::new(0));
        let journal_writer = JournalWriter {
            folder: folder.clone(),
            health: health.clone(),
            queued_bytes: queued_bytes.clone(),
            open: None,
            recovered_end,
            has_checkpoint: recovered_end.is_some(),
        };
        let theirs = checkpoint_writer.clone();
        let spawn = |name: &str, run: Box<dyn FnOnce() + Send>| {
            thread::Builder::new()
                .name(name.into())
                .spawn(run)
                .map_err(|error| io_failure("start a thread for", &folder.0, error))
        };
        spawn("stigma-journal", Box::new(move || journal_writer.run(&command_queue)))?;
        spawn("stigma-checkpoint", Box::new(move || theirs.run(&task_queue, &answer)))?;

        let is_new = resumed.as_ref().is_none_or(|resumed| resumed.has_lost);
        if is_new {
            runtime.begin_history(unix_time());
            let capture = runtime.capture(origin.clone());
            let (bytes, aside) = folder.begin_with(capture)?;
            if let Some(path) = aside.filter(|path| !is_spent || std::fs::remove_dir_all(path).is_err()) {
                tracing::warn!(path = &*path.to_string_lossy(), "the files that were there are set aside");
            }
            number = 1;
            let figures = &mut health.lock().figures;
            figures.checkpoints = 1;
            figures.checkpoint_tick = figures.durable_tick;
            figures.checkpoint_bytes = bytes;
        }
        let archive = Archive::open(folder.clone(), options.event_bytes_max, runtime.state().outbox());
        let (archive_jobs, job_queue) = mpsc::sync_channel(1);
        let their_archive = archive.clone();
        let their_health = health.clone();
        spawn("stigma-events", Box::new(move || their_archive.run(&job_queue, &their_health)))?;
        let now = Instant::now();
        let mut store = Self {
            options,
            origin,
            health,
            checkpoint_writer,
            tasks,
            answers,
            archive,
            archive_jobs,
            queued_bytes,
            number: number - 1,
            has_dropped: false,
            last_lsn: 0,
            last_event_at_start: runtime.state().outbox().last_number(),
            is_hastened: false,
            committed: now,
            next: NextCheckpoint::Waiting { since: now },
            hash_due: now,
            _lock: lock,
        };
        store.begin_journal(runtime);
        if is_new {
            let _ = store.checkpoint_writer.journal_writer.send(JournalCommand::Checkpointed(number));
        } else if store.checkpoint_writer.write(number, store.capture(runtime)) {
            // The damaged checkpoints are renamed, or they would count among those that are kept.
            let damaged = resumed.iter().flat_map(|resumed| &resumed.damaged);
            damaged.for_each(|path| _ = std::fs::rename(path, path.with_extension("damaged")));
        }
        runtime.start_journal();
        Ok(store)
    }

    /// The last event that was on the disk before any hook was called.
    pub(crate) fn last_event_at_start(&self) -> u64 {
        self.last_event_at_start
    }

    pub(crate) fn health(&self) -> Arc<StoreHealth> {
        self.health.clone()
    }

    pub(crate) fn archive(&self) -> Arc<Archive> {
        self.archive.clone()
    }

    pub(crate) fn durable_tick(&self) -> u64 {
        self.health.lock().figures.durable_tick
    }

    /// Tells the game what is durable, commits the journal when that is due, and takes the next checkpoint further.
    /// The next tick is due at `next_due`.
    pub(crate) fn after_tick(&mut self, runtime: &mut GameRuntime, next_due: Instant) {
        let (durable_tick, is_failing) = {
            let state = self.health.lock();
            (state.figures.durable_tick, state.journal_fault.is_some() || state.checkpoint_fault.is_some())
        };
        runtime.confirm_durable(durable_tick);
        if let Some(job) = self.archive.plan(runtime.outbox_mut(), durable_tick) {
            let _ = self.archive_jobs.try_send(job);
        }
        self.record_hash(runtime);
        if self.committed.elapsed() >= COMMIT_PERIOD {
            self.commit(runtime);
        }
        let period = self.options.checkpoint_period;
        let period = if is_failing || self.has_dropped { period.min(RETRY_PERIOD) } else { period };
        let started = Instant::now();
        self.next = match std::mem::replace(&mut self.next, NextCheckpoint::Writing) {
            NextCheckpoint::Waiting { since }
                if std::mem::take(&mut self.is_hastened) || started - since >= period =>
            {
                NextCheckpoint::Copying(PreCopy::default(), Duration::ZERO)
            }
            NextCheckpoint::Copying(mut draft, pause) => {
                let count = SLICE_BODIES.max(runtime.universe().bodies().len() / COPYING_TICKS_MAX);
                let mut slices =
                    (0..SLICES_PER_TICK_MAX).take_while(|&at| at == 0 || Instant::now() < next_due);
                if slices.any(|_| draft.extend(runtime.universe(), count)) {
                    let next = self.begin_checkpoint(runtime, draft);
                    self.health.lock().figures.checkpoint_pause_ms =
                        pause.max(started.elapsed()).as_secs_f64() * 1e3;
                    next
                } else {
                    NextCheckpoint::Copying(draft, pause.max(started.elapsed()))
                }
            }
            NextCheckpoint::Writing if self.answers.try_recv().is_ok() => {
                NextCheckpoint::Waiting { since: started }
            }
            other => other,
        };
    }

    /// Returns once all is on the disk, with nothing left to replay.
    pub(crate) fn close(mut self, runtime: &mut GameRuntime) -> Result<(), Error> {
        if matches!(self.next, NextCheckpoint::Writing) {
            let _ = self.answers.recv();
        }
        self.flush();
        self.record_hash(runtime);
        self.commit(runtime);
        self.begin_journal(runtime);
        let is_written = self.checkpoint_writer.write(self.number, self.capture(runtime));
        runtime.record_stop();
        self.commit(runtime);
        let is_durable = self.flush();
        let tick = self.health.figures().durable_tick;
        self.health.check_ours()?;
        let help = match (is_written, is_durable) {
            (true, _) => return Ok(()),
            (false, true) => "nothing is lost, but the journal must be replayed: mend the cause, and give --replay-anyway if that takes a build which refuses it".into(),
            (false, false) => format!("all after tick {tick} is lost"),
        };
        Err(storage_error(self.health.fault().unwrap_or_default(), help))
    }

    fn begin_checkpoint(&mut self, runtime: &mut GameRuntime, draft: PreCopy) -> NextCheckpoint {
        self.commit(runtime);
        if !self.begin_journal(runtime) {
            return NextCheckpoint::Waiting { since: Instant::now() };
        }
        let _ = self.tasks.try_send((self.number, runtime.finish_capture(draft, self.origin.clone())));
        NextCheckpoint::Writing
    }

    #[cfg(test)]
    pub(super) fn checkpoint_now(&mut self, runtime: &mut GameRuntime) {
        self.begin_checkpoint(runtime, PreCopy::default());
        self.answers.recv().unwrap();
    }

    pub(crate) fn capture(&self, runtime: &GameRuntime) -> Capture {
        runtime.capture(self.origin.clone())
    }

    /// Records the state hash for a replay to compare, if there is time for one.
    pub(super) fn record_hash(&mut self, runtime: &mut GameRuntime) {
        let started = Instant::now();
        let is_affordable =
            started >= self.hash_due && runtime.universe().stats().bodies <= HASHED_BODIES_MAX;
        if is_affordable || self.options.hashes_every_tick {
            let hash = runtime.record_hash();
            let cost = started.elapsed();
            self.hash_due =
                started + cost * HASHING_SHARE * if cost > HASH_TIME_MAX { HASHING_SHARE } else { 1 };
            tracing::trace!(tick = runtime.universe().tick(), hash = format_args!("{hash:016x}"), "hashed");
        }
    }

    /// The journal is on the disk up to this commit.
    pub(crate) fn durable_lsn(&self) -> u64 {
        self.health.lock().durable_lsn
    }

    /// The first commit that has, or will have, all that is recorded so far.
    pub(crate) fn covering_lsn(&self, runtime: &GameRuntime) -> u64 {
        self.last_lsn + u64::from(!runtime.journal().is_empty())
    }

    /// Has the next checkpoint begin as soon as it can.
    pub(crate) fn hasten(&mut self) {
        self.is_hastened = true;
    }

    /// Hands the journal's thread what has been recorded, with a digest of what that has changed. It gives the
    /// commit's LSN.
    pub(crate) fn commit(&mut self, runtime: &mut GameRuntime) -> u64 {
        runtime.record_changes();
        self.send_to_writer(runtime)
    }

    fn send_to_writer(&mut self, runtime: &mut GameRuntime) -> u64 {
        let entries = runtime.take_journal();
        self.committed = Instant::now();
        self.last_lsn += u64::from(!entries.is_empty());
        if entries.is_empty() || self.has_dropped {
            return self.last_lsn;
        }
        let progress = JournalProgress { tick: runtime.universe().tick(), lsn: self.last_lsn };
        let bytes = entries.iter().map(JournalEntry::memory_bytes).sum();
        let has_room = self.queued_bytes.fetch_add(bytes, Ordering::Relaxed) <= BYTES_WAITING_MAX;
        if !(has_room
            && self
                .checkpoint_writer
                .journal_writer
                .try_send(JournalCommand::Append { entries, progress, bytes })
                .is_ok())
        {
            self.queued_bytes.fetch_sub(bytes, Ordering::Relaxed);
            self.has_dropped = true;
            self.health.report(StorePart::Journal, Some("the disk does not keep up".into()));
        }
        self.last_lsn
    }

    /// Has the next journal's file begun, and says whether its thread had room for that command.
    fn begin_journal(&mut self, runtime: &GameRuntime) -> bool {
        let number = self.number + 1;
        let progress = JournalProgress { tick: runtime.universe().tick(), lsn: self.last_lsn };
        let is_sent = self
            .checkpoint_writer
            .journal_writer
            .try_send(JournalCommand::Begin { number, progress, is_continuous: !self.has_dropped })
            .is_ok();
        if is_sent {
            self.number = number;
            self.has_dropped = false;
        }
        is_sent
    }

    /// Waits for the journal's thread, and says whether all that it was given is durable.
    pub(crate) fn flush(&self) -> bool {
        let (reply, answer) = mpsc::sync_channel(1);
        self.checkpoint_writer.journal_writer.send(JournalCommand::Flush(reply)).is_ok()
            && answer.recv() == Ok(true)
            && !self.has_dropped
    }
}

/// Writes a checkpoint of all that a panic has left sound, so that a mended build has nothing to replay.
pub(crate) fn salvage(options: StoreOptions, start: StartGame) -> Result<(), Error> {
    let options = StoreOptions { is_fresh: false, remedy: Some(Remedy::Retry), ..options };
    let (mut runtime, opened) = open(options, None, start)?;
    let is_clean = CrashMarker::last(&StoreFolder::in_data_dir(&opened.options.data_dir))
        .is_some_and(|it| it.is_unseen());
    let mut store = Store::begin(opened, &mut runtime)?;
    // After a clean stop the counters of ids go on unchanged. The step then comes out as before, so the call of a hook
    // that an operator has asked to skip is found in it.
    if is_clean {
        runtime.record_stop();
    }
    store.commit(&mut runtime);
    store.flush();
    Ok(())
}
