//! The archive of a backend's events: those that are too old for a checkpoint, and are not yet acknowledged.
//!
//! It is a segmented log. A segment is written once, whole, and only with events that the journal has made durable. It
//! is named by the number before its first event and by its last, so segments chain with no index.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::mpsc::Receiver;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use std::{fs, io};

use stigma_core::backend::{EmittedEvent, Outbox, OutboxPage};
use stigma_core::journal::{FrameWriter, Frames, Magic};
use stigma_core::os::{Destination, owner, read_file};
use stigma_protocol::wire::{decode_stored, encode_stored};

use super::folder::StoreFolder;
use super::health::{StoreHealth, StorePart};

const MAGIC: &Magic = b"STIGEVNT";
const RETRY_PERIOD: Duration = Duration::from_secs(2);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Segment {
    /// The number of the event before its first.
    after: u64,
    last: u64,
    pub(crate) path: PathBuf,
    bytes: u64,
}

impl Segment {
    /// Those of a store, oldest first.
    pub(crate) fn all_in(folder: &StoreFolder) -> Vec<Self> {
        let parse = |name: &String| {
            let (after, last) = name.strip_suffix(".events")?.split_once('-')?;
            let path = folder.0.join(name);
            Some(Self {
                after: after.parse().ok()?,
                last: last.parse().ok()?,
                bytes: path.metadata().ok()?.len(),
                path,
            })
        };
        let mut all: Vec<_> = folder.names().unwrap_or_default().iter().filter_map(parse).collect();
        all.sort();
        all
    }

    pub(crate) fn read(&self) -> io::Result<Vec<EmittedEvent>> {
        let bytes = read_file(&self.path)?;
        let frames = Frames::find(&bytes, MAGIC).map_err(io::Error::other)?;
        let events = frames
            .payloads
            .first()
            .and_then(|it| decode_stored::<Vec<EmittedEvent>>(&bytes[it.clone()]).ok());
        let whole = events.filter(|all| all.last().is_some_and(|it| it.number == self.last));
        whole.ok_or_else(|| io::Error::other("it is damaged or cut short"))
    }

    fn write(folder: &StoreFolder, after: u64, pages: &[OutboxPage]) -> io::Result<Self> {
        let events: Vec<_> = pages.iter().flat_map(|page| page.iter()).collect();
        let last = events.last().map_or(after, |it| it.number);
        let path = folder.0.join(format!("{after:020}-{last:020}.events"));
        let bytes = Destination::File(path.clone()).write_private(|out| {
            let mut frames = FrameWriter::new(out, MAGIC)?;
            frames.write(&encode_stored(&events).map_err(io::Error::other)?)?;
            Ok(frames.written_bytes)
        })?;
        Ok(Self { after, last, path, bytes })
    }
}

/// Links into `to` the segments that lead up to the event `number`, from any store in `data_dir`. No two histories share
/// a number, so those of another universe, or from after a backup was taken, are left behind.
pub(super) fn carry_over(data_dir: &Path, to: &StoreFolder, mut number: u64) -> io::Result<()> {
    let stores = fs::read_dir(data_dir)?.flatten().map(|entry| StoreFolder(entry.path()));
    let all: Vec<_> = stores.flat_map(|store| Segment::all_in(&store)).collect();
    while let Some(segment) = all.iter().find(|it| it.last == number && it.after < number) {
        let link = to.0.join(segment.path.file_name().unwrap_or_default());
        if !link.exists() && fs::hard_link(&segment.path, &link).is_err() {
            fs::copy(&segment.path, &link)?;
            owner::inherit_at(&link)?;
        }
        number = segment.after;
    }
    Ok(())
}

/// Work for the archive's thread.
pub(super) struct ArchiveJob {
    acknowledged: u64,
    /// The number of the event before these pages.
    after: u64,
    pages: Vec<OutboxPage>,
}

/// The segments of one store. No thread holds its lock while it waits for the disk.
pub(crate) struct Archive {
    folder: StoreFolder,
    pub(crate) bytes_max: u64,
    segments: Mutex<Vec<Segment>>,
    has_job: AtomicBool,
    /// How many events have been dropped unacknowledged since the start, for want of room.
    pub(crate) lost: AtomicU64,
}

impl Archive {
    pub(super) fn open(folder: StoreFolder, bytes_max: u64, outbox: &Outbox) -> Arc<Self> {
        let mut segments = Segment::all_in(&folder);
        segments.retain(|it| it.last <= outbox.last_number());
        let oldest = segments.first().map_or(outbox.dropped_number(), |it| it.after);
        if oldest > outbox.acknowledged_number() {
            tracing::warn!(
                through = oldest,
                "the oldest events are no longer in this store, so the backend cannot read them again"
            );
        }
        let segments = Mutex::new(segments);
        let has_job = AtomicBool::new(false);
        let lost = AtomicU64::new(0);
        Arc::new(Self { folder, bytes_max, segments, has_job, lost })
    }

    fn lock(&self) -> MutexGuard<'_, Vec<Segment>> {
        self.segments.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The segment with the event after `cursor`. Failing that, the lowest later cursor that there is one for.
    pub(crate) fn find(&self, cursor: u64) -> Result<Segment, Option<u64>> {
        let segments = self.lock();
        let next = segments.get(segments.partition_point(|it| it.last <= cursor)).ok_or(None)?;
        if next.after <= cursor { Ok(next.clone()) } else { Err(Some(next.after)) }
    }

    /// The next events after `cursor`, and the cursor for those after them. What is no longer kept is passed over, as far
    /// as `end_number`. A file that is there and cannot be read is an error.
    pub(crate) fn read_after(&self, cursor: u64, end_number: u64) -> io::Result<(Vec<EmittedEvent>, u64)> {
        let segment = match self.find(cursor) {
            Ok(segment) => segment,
            Err(later) => return Ok((Vec::new(), later.map_or(end_number, |it| it.min(end_number)))),
        };
        let mut events = match segment.read() {
            Ok(events) => events,
            Err(why) if why.kind() == io::ErrorKind::NotFound => Vec::new(),
            Err(why) => return Err(io::Error::other(format!("cannot read {:?}: {why}", segment.path))),
        };
        events.retain(|it| it.number > cursor);
        Ok((events, segment.last))
    }

    /// What all the segments take. One goes once all of it is acknowledged, so this is what waits for the backend.
    pub(crate) fn bytes(&self) -> u64 {
        self.lock().iter().map(|it| it.bytes).sum()
    }

    /// Takes out of `outbox` what has been archived, and gives the thread's next job if it is free and there is one.
    pub(super) fn plan(&self, outbox: &mut Outbox, durable_tick: u64) -> Option<ArchiveJob> {
        // The flag is read before the list, so that a job which has just ended has its segment listed.
        let has_job = self.has_job.load(Ordering::Acquire);
        let (oldest, newest) = {
            let segments = self.lock();
            (segments.first().map(|it| it.last), segments.last().map_or(0, |it| it.last))
        };
        outbox.drop_archived(newest);
        let acknowledged = outbox.acknowledged_number();
        let pages = (!has_job).then(|| outbox.spill(durable_tick))?;
        let is_due = !pages.is_empty() || oldest.is_some_and(|last| last <= acknowledged);
        self.has_job.store(is_due, Ordering::Release);
        is_due.then_some(ArchiveJob { acknowledged, after: outbox.dropped_number(), pages })
    }

    pub(super) fn run(&self, jobs: &Receiver<ArchiveJob>, health: &StoreHealth) {
        for job in jobs {
            let fault = health.is_still_ours().then(|| self.work(&job).err()).flatten();
            health.report(
                StorePart::Events,
                fault.as_ref().map(|it| format!("cannot write in {:?}: {it}", self.folder.0)),
            );
            if fault.is_some() {
                std::thread::sleep(RETRY_PERIOD);
            }
            self.has_job.store(false, Ordering::Release);
        }
    }

    fn work(&self, ArchiveJob { acknowledged, after, pages }: &ArchiveJob) -> io::Result<()> {
        // Prune first, since that may make room on a full disk.
        self.prune(*acknowledged)?;
        if !pages.is_empty() {
            let segment = self.folder.make().and_then(|()| Segment::write(&self.folder, *after, pages))?;
            self.lock().push(segment);
        }
        self.prune(*acknowledged)
    }

    fn prune(&self, acknowledged: u64) -> io::Result<()> {
        loop {
            let Some(oldest) = self.lock().first().cloned() else { return Ok(()) };
            if oldest.last > acknowledged {
                if self.bytes() <= self.bytes_max {
                    return Ok(());
                }
                let lost =
                    oldest.read().unwrap_or_default().iter().filter(|it| it.number > acknowledged).count();
                self.lost.fetch_add(lost as u64, Ordering::Relaxed);
                tracing::error!(
                    through = oldest.last,
                    "`events_mib` is full, so events that were not acknowledged are dropped"
                );
            }
            self.lock().remove(0);
            match fs::remove_file(&oldest.path) {
                Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
                _ => {}
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_that_cannot_be_read_is_passed_over_only_once_it_is_gone() {
        let dir = tempfile::tempdir().unwrap();
        let archive = Archive::open(StoreFolder(dir.path().into()), u64::MAX, &Outbox::default());
        let page = (1..=3).map(|number| EmittedEvent { number, tick: 0, json: "0".into() }).collect();
        archive.work(&ArchiveJob { acknowledged: 0, after: 0, pages: vec![Arc::new(page)] }).unwrap();
        let read = || archive.read_after(1, 3).map(|(events, cursor)| (events.len(), cursor));
        assert_eq!(read().unwrap(), (2, 3));

        let path = archive.find(1).unwrap().path;
        fs::write(&path, "damaged").unwrap();
        assert!(read().unwrap_err().to_string().contains(".events"));
        fs::remove_file(&path).unwrap();
        assert_eq!(read().unwrap(), (0, 3));
    }
}
