//! The tick thread's side of a store. Between its start and its close, nothing here waits.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::thread;
use std::time::{Duration, Instant};

use stigma_zones::save::Draft;

use super::events::{Archive, Job};
use super::folder::failure;
use super::health::{Health, Part};
use super::lock::Lock;
use super::save::{Capture, Origin};
use super::scribe::{Archivist, Order, Reach, Scribe};
use super::{Opened, Options, Wreck};
use crate::game::{Entry, Error, Host, panic_message};

/// With a tick and a sync on top, a crash then loses under 250 ms.
const MARK_PERIOD: Duration = Duration::from_millis(80);
const RETRY_PERIOD: Duration = Duration::from_secs(2);
/// What may wait for a disk that has stalled. Beyond that the journal is given up until the next checkpoint.
const ORDERS_WAITING_MAX: usize = 1024;
const BYTES_WAITING_MAX: usize = 64 << 20;
/// The whole state is hashed for the journal in at most this share of the time.
const HASHING_SHARE: u32 = 40;
/// A hash that takes longer than this would show as a slow tick, and is taken all the more seldom.
const HASH_TIME_MAX: Duration = Duration::from_millis(4);
const HASHED_BODIES_MAX: u64 = 20_000;
/// Copying this many takes under a millisecond.
const COPIED_BODIES_PER_TICK: usize = 8192;

enum NextCheckpoint {
    Waiting {
        since: Instant,
    },
    /// With the longest that a tick has waited for it.
    Copying(Draft, Duration),
    Writing,
}

pub(crate) struct Keeper {
    options: Options,
    origin: Option<Origin>,
    health: Arc<Health>,
    archivist: Arc<Archivist>,
    tasks: SyncSender<(u64, Capture)>,
    answers: Receiver<()>,
    archive: Arc<Archive>,
    archive_jobs: SyncSender<Job>,
    queued_bytes: Arc<AtomicUsize>,
    /// That of the open journal.
    number: u64,
    has_dropped: bool,
    marks: u64,
    last_event_at_start: u64,
    is_hastened: bool,
    marked: Instant,
    next: NextCheckpoint,
    hash_due: Instant,
    _lock: Arc<Lock>,
}

impl Keeper {
    /// Returns once the game as it stands is on the disk. A store that holds it already starts even if
    /// nothing can be written.
    pub(crate) fn start(opened: Opened, host: &mut dyn Host) -> Result<Self, Error> {
        let was_cut_short =
            opened.resumed.as_ref().map(|it| it.was_cut_short).or(opened.is_from_save.then_some(true));
        let mut keeper = Self::begin(opened, host)?;
        let (folder, remedy) = (keeper.archivist.folder.clone(), keeper.options.remedy);
        if let Some(call) = Wreck::to_skip(&folder, remedy) {
            tracing::warn!("{call} will be skipped");
            host.stage_mut().skip(call);
        }
        if let Err(payload) = catch_unwind(AssertUnwindSafe(|| was_cut_short.map(|it| host.restart(it)))) {
            return Err(keeper.abandon(host, &*payload));
        }
        keeper.check(host);
        keeper.mark(host);
        keeper.flush();
        Wreck::clear(&folder, remedy);
        Ok(keeper)
    }

    /// After a panic: stores all before the entry that it cut short, and leaves a note. It gives the report.
    pub(crate) fn abandon(mut self, host: &mut dyn Host, payload: &(dyn Any + Send)) -> Error {
        let stage = host.stage_mut();
        stage.journal.iter_mut().for_each(|journal| _ = journal.pop());
        stage.forget_news();
        let time = (stage.universe.tick(), stage.universe.settings().tick_rate.hz());
        let wreck = Wreck::new(&self.archivist.folder, time, stage.culprit.take(), panic_message(payload));
        // The state is half changed, so no check of it is recorded.
        self.hand_over(host);
        self.flush();
        if matches!(self.next, NextCheckpoint::Writing) {
            let _ = self.answers.recv();
        }
        if let Err(error) = wreck.write(&self.archivist.folder) {
            tracing::error!(%error, "the panic cannot be noted");
        }
        wreck.report()
    }

    /// Writes a checkpoint and opens a journal, and calls no hook.
    pub(super) fn begin(opened: Opened, host: &mut dyn Host) -> Result<Self, Error> {
        let Opened { options, lock, origin, resumed, is_spent, .. } = opened;
        let (lock, folder, mut number) = super::claim(&options.data_dir, lock)?;
        let recovered_end = resumed.as_ref().and_then(|resumed| resumed.end);
        let lock = Arc::new(lock);
        let health =
            Arc::new(Health::new(host.stage().universe.tick(), options.epoch.clone(), Arc::downgrade(&lock)));
        let (orders, order_queue) = mpsc::sync_channel(ORDERS_WAITING_MAX);
        let ((tasks, task_queue), (answer, answers)) = (mpsc::sync_channel(1), mpsc::sync_channel(1));
        let archivist = Arc::new(Archivist {
            folder: folder.clone(),
            health: health.clone(),
            scribe: orders,
            checkpoints_kept: options.checkpoints_kept,
        });
        let queued_bytes = Arc::new(AtomicUsize::new(0));
        let scribe = Scribe {
            folder: folder.clone(),
            health: health.clone(),
            queued_bytes: queued_bytes.clone(),
            open: None,
            recovered_end,
            is_anchored: recovered_end.is_some(),
        };
        let theirs = archivist.clone();
        let spawn = |name: &str, run: Box<dyn FnOnce() + Send>| {
            thread::Builder::new()
                .name(name.into())
                .spawn(run)
                .map_err(|error| failure("start a thread for", &folder.0, error))
        };
        spawn("stigma-journal", Box::new(move || scribe.run(&order_queue)))?;
        spawn("stigma-checkpoint", Box::new(move || theirs.run(&task_queue, &answer)))?;

        let is_new = resumed.as_ref().is_none_or(|resumed| resumed.has_lost);
        if is_new {
            host.stage_mut().leap();
            let capture = Capture::new(host, origin.clone());
            let (bytes, aside) = folder.begin_with(capture)?;
            if let Some(path) = aside.filter(|path| !is_spent || std::fs::remove_dir_all(path).is_err()) {
                tracing::warn!(?path, "the files that were there are set aside");
            }
            number = 1;
            let figures = &mut health.lock().figures;
            (figures.checkpoints, figures.checkpoint_tick, figures.checkpoint_bytes) =
                (1, figures.durable_tick, bytes);
        }
        let archive = Archive::open(folder.clone(), options.event_bytes_max, &host.stage().outbox);
        let (archive_jobs, job_queue) = mpsc::sync_channel(1);
        let theirs = (archive.clone(), health.clone());
        spawn("stigma-events", Box::new(move || theirs.0.run(&job_queue, &theirs.1)))?;
        let now = Instant::now();
        let mut keeper = Self {
            options,
            origin,
            health,
            archivist,
            tasks,
            answers,
            archive,
            archive_jobs,
            queued_bytes,
            number: number - 1,
            has_dropped: false,
            marks: 0,
            last_event_at_start: host.stage().outbox.last_number,
            is_hastened: false,
            marked: now,
            next: NextCheckpoint::Waiting { since: now },
            hash_due: now,
            _lock: lock,
        };
        keeper.begin_journal(host);
        if is_new {
            let _ = keeper.archivist.scribe.send(Order::Checkpointed(number));
        } else if keeper.archivist.write(number, keeper.capture(host)) {
            // Otherwise they would count among the checkpoints that are kept.
            let damaged = resumed.iter().flat_map(|resumed| &resumed.damaged);
            damaged.for_each(|path| _ = std::fs::rename(path, path.with_extension("damaged")));
        }
        let stage = host.stage_mut();
        (stage.is_stored, stage.journal) = (true, Some(Vec::new()));
        stage.begin_change_digest();
        Ok(keeper)
    }

    /// The last event that was on the disk before any hook was called.
    pub(crate) fn last_event_at_start(&self) -> u64 {
        self.last_event_at_start
    }

    pub(crate) fn health(&self) -> Arc<Health> {
        self.health.clone()
    }

    pub(crate) fn archive(&self) -> Arc<Archive> {
        self.archive.clone()
    }

    pub(crate) fn durable_tick(&self) -> u64 {
        self.health.lock().figures.durable_tick
    }

    /// Call it at the end of each tick.
    pub(crate) fn keep(&mut self, host: &mut dyn Host) {
        let (durable_tick, is_failing) = {
            let condition = self.health.lock();
            (
                condition.figures.durable_tick,
                condition.journal_fault.is_some() || condition.checkpoint_fault.is_some(),
            )
        };
        host.confirm_durable(durable_tick);
        if let Some(job) = self.archive.plan(&mut host.stage_mut().outbox, durable_tick) {
            let _ = self.archive_jobs.try_send(job);
        }
        self.check(host);
        if self.marked.elapsed() >= MARK_PERIOD {
            self.mark(host);
        }
        let period = self.options.checkpoint_period;
        let period = if is_failing || self.has_dropped { period.min(RETRY_PERIOD) } else { period };
        let started = Instant::now();
        self.next = match std::mem::replace(&mut self.next, NextCheckpoint::Writing) {
            NextCheckpoint::Waiting { since }
                if std::mem::take(&mut self.is_hastened) || started - since >= period =>
            {
                NextCheckpoint::Copying(Draft::default(), Duration::ZERO)
            }
            NextCheckpoint::Copying(mut draft, pause) => {
                if draft.extend(&host.stage().universe, COPIED_BODIES_PER_TICK) {
                    let next = self.begin_checkpoint(host, draft);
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
    pub(crate) fn close(mut self, host: &mut dyn Host) -> Result<(), Error> {
        if matches!(self.next, NextCheckpoint::Writing) {
            let _ = self.answers.recv();
        }
        self.flush();
        self.check(host);
        self.mark(host);
        self.begin_journal(host);
        let is_written = self.archivist.write(self.number, self.capture(host));
        host.stage_mut().record(|| Entry::Stop);
        self.mark(host);
        let (is_durable, tick) = (self.flush(), self.health.figures().durable_tick);
        self.health.check_ours()?;
        let help = match (is_written, is_durable) {
            (true, _) => return Ok(()),
            (false, true) => "nothing is lost, but the journal must be replayed: mend the cause, and give --replay-anyway if that takes a build which refuses it".into(),
            (false, false) => format!("all after tick {tick} is lost"),
        };
        Err(Error::Storage { why: self.health.fault().unwrap_or_default(), help })
    }

    fn begin_checkpoint(&mut self, host: &mut dyn Host, draft: Draft) -> NextCheckpoint {
        self.mark(host);
        if !self.begin_journal(host) {
            return NextCheckpoint::Waiting { since: Instant::now() };
        }
        let _ = self.tasks.try_send((self.number, Capture::finishing(draft, host, self.origin.clone())));
        NextCheckpoint::Writing
    }

    #[cfg(test)]
    pub(super) fn checkpoint_now(&mut self, host: &mut dyn Host) {
        self.begin_checkpoint(host, Draft::default());
        self.answers.recv().unwrap();
    }

    pub(crate) fn capture(&self, host: &dyn Host) -> Capture {
        Capture::new(host, self.origin.clone())
    }

    /// Records the state hash for a replay to compare, if there is time for one.
    pub(super) fn check(&mut self, host: &mut dyn Host) {
        let (stage, started) = (host.stage_mut(), Instant::now());
        let is_affordable = started >= self.hash_due && stage.universe.stats().bodies <= HASHED_BODIES_MAX;
        if is_affordable || self.options.hashes_every_tick {
            let (hash, cost) = (stage.universe.hash(), started.elapsed());
            self.hash_due =
                started + cost * HASHING_SHARE * if cost > HASH_TIME_MAX { HASHING_SHARE } else { 1 };
            tracing::trace!(tick = stage.universe.tick(), hash = format_args!("{hash:016x}"), "hashed");
            stage.record(|| Entry::Hash(hash));
        }
    }

    /// All up to this mark is on the disk.
    pub(crate) fn durable_mark(&self) -> u64 {
        self.health.lock().durable_mark
    }

    /// The first mark that has or will have all that is recorded so far.
    pub(crate) fn covering_mark(&self, host: &dyn Host) -> u64 {
        self.marks + u64::from(host.stage().journal.as_ref().is_some_and(|it| !it.is_empty()))
    }

    /// Has the next checkpoint begin as soon as it can.
    pub(crate) fn hasten(&mut self) {
        self.is_hastened = true;
    }

    /// Hands the scribe what has been recorded, with a digest of what that has changed. Gives the number of this mark.
    pub(crate) fn mark(&mut self, host: &mut dyn Host) -> u64 {
        let stage = host.stage_mut();
        stage.file_emitted();
        if stage.journal.iter().flatten().any(Entry::changes_state) {
            let digest = stage.take_change_digest();
            stage.record(|| Entry::Changes(digest));
        }
        self.hand_over(host)
    }

    fn hand_over(&mut self, host: &mut dyn Host) -> u64 {
        let (stage, scribe) = (host.stage_mut(), &self.archivist.scribe);
        stage.file_emitted();
        let entries = stage.journal.replace(Vec::new()).unwrap_or_default();
        self.marked = Instant::now();
        self.marks += u64::from(!entries.is_empty());
        if entries.is_empty() || self.has_dropped {
            return self.marks;
        }
        let reach = Reach { tick: stage.universe.tick(), mark: self.marks };
        let bytes = entries.iter().map(Entry::memory_bytes).sum();
        let has_room = self.queued_bytes.fetch_add(bytes, Ordering::Relaxed) <= BYTES_WAITING_MAX;
        if !(has_room && scribe.try_send(Order::Append { entries, reach, bytes }).is_ok()) {
            self.queued_bytes.fetch_sub(bytes, Ordering::Relaxed);
            self.has_dropped = true;
            self.health.report(Part::Journal, Some("the disk does not keep up".into()));
        }
        self.marks
    }

    /// Says whether the scribe had room for the order.
    fn begin_journal(&mut self, host: &dyn Host) -> bool {
        let (number, reach) =
            (self.number + 1, Reach { tick: host.stage().universe.tick(), mark: self.marks });
        let is_sent = self
            .archivist
            .scribe
            .try_send(Order::Begin { number, reach, is_continuous: !self.has_dropped })
            .is_ok();
        if is_sent {
            (self.number, self.has_dropped) = (number, false);
        }
        is_sent
    }

    /// Waits for the scribe, and says whether all that it was given is durable.
    pub(crate) fn flush(&self) -> bool {
        let (reply, answer) = mpsc::sync_channel(1);
        self.archivist.scribe.send(Order::Flush(reply)).is_ok()
            && answer.recv() == Ok(true)
            && !self.has_dropped
    }
}
