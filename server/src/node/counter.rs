//! The tick thread's side of the backend's routes. It holds replies and events back until they are on the disk.

use std::collections::{BTreeMap, VecDeque};
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use serde::Serialize;
use tokio::sync::{mpsc, oneshot, watch};

use crate::game::{Host, Outbox, Petition, Reply};
use crate::store::{Archive, Keeper};

const PETITIONS_WAITING_MAX: usize = 512;
const PETITIONS_PER_TICK_MAX: usize = 64;
/// Behind a disk that has stalled, later marks are taken together.
const MARKS_WAITING_MAX: usize = 64;

type Asked = (Petition, oneshot::Sender<Reply>);

/// The events up to `last_number` may be read.
pub(super) struct Durable {
    pub(super) outbox: Outbox,
    pub(super) last_number: u64,
}

/// The routes' side.
#[derive(Clone)]
pub(super) struct Window {
    pub(super) petitions: mpsc::Sender<Asked>,
    pub(super) durable: watch::Receiver<Durable>,
    /// The events that are older than the outbox's. With no store there are none.
    pub(super) archive: Option<Arc<Archive>>,
    /// The number of the newest event that the backend has acknowledged.
    pub(super) acknowledged: Arc<AtomicU64>,
}

/// How the events that wait for the backend stand.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub(super) struct EventFigures {
    pub(super) last: u64,
    pub(super) acknowledged: u64,
    pub(super) unacknowledged_bytes: u64,
    pub(super) bytes_max: u64,
    /// How many that were not acknowledged have had to make way since the start.
    pub(super) dropped: u64,
}

pub(super) struct Counter {
    petitions: mpsc::Receiver<Asked>,
    last_ticket: u64,
    /// There is at most one for each HTTP connection.
    askers: BTreeMap<u64, oneshot::Sender<Reply>>,
    /// Each with the mark that it waits for.
    replies: Vec<(u64, Reply, oneshot::Sender<Reply>)>,
    /// Marks, each with the last event that it covers.
    marks: VecDeque<(u64, u64)>,
    durable: watch::Sender<Durable>,
    archive: Option<Arc<Archive>>,
    acknowledged: Arc<AtomicU64>,
    /// The events that have made way in memory.
    dropped: u64,
}

impl Counter {
    pub(super) fn new(outbox: &Outbox, keeper: Option<&Keeper>) -> (Self, Window) {
        let last_number = keeper.map_or(outbox.last_number, Keeper::last_event_at_start);
        let (sender, petitions) = mpsc::channel(PETITIONS_WAITING_MAX);
        let (durable, reader) = watch::channel(Durable { outbox: outbox.clone(), last_number });
        // Replies to what an earlier process asked may still come.
        let last_ticket = RandomState::new().hash_one(()) >> 1;
        let (askers, replies, marks) = Default::default();
        let (archive, acknowledged) =
            (keeper.map(Keeper::archive), Arc::new(AtomicU64::new(outbox.acknowledged_number())));
        let window = Window {
            petitions: sender,
            durable: reader,
            archive: archive.clone(),
            acknowledged: acknowledged.clone(),
        };
        (
            Self {
                petitions,
                last_ticket,
                askers,
                replies,
                marks,
                durable,
                archive,
                acknowledged,
                dropped: 0,
            },
            window,
        )
    }

    pub(super) fn figures(&self, outbox: &Outbox) -> EventFigures {
        let archive = self.archive.as_deref();
        EventFigures {
            last: self.durable.borrow().last_number,
            acknowledged: outbox.acknowledged_number(),
            unacknowledged_bytes: outbox.unacknowledged_bytes() as u64 + archive.map_or(0, Archive::bytes),
            bytes_max: archive.map_or(Outbox::BYTES_MAX as u64, |it| it.bytes_max),
            dropped: self.dropped + archive.map_or(0, |it| it.lost.load(Ordering::Relaxed)),
        }
    }

    /// Lets go of the old events that the backend has acknowledged, and of any that there is no memory for.
    pub(super) fn trim(&mut self, outbox: &mut Outbox) {
        outbox.acknowledge(self.acknowledged.load(Ordering::Relaxed));
        let dropped = outbox.trim();
        if dropped > 0 && self.dropped == 0 {
            tracing::error!(
                "events that are neither acknowledged nor archived fill their memory, so the oldest are dropped"
            );
        }
        self.dropped += dropped;
    }

    pub(super) fn receive(&mut self, host: &mut dyn Host) {
        for (petition, asker) in
            std::iter::from_fn(|| self.petitions.try_recv().ok()).take(PETITIONS_PER_TICK_MAX)
        {
            self.last_ticket += 1;
            self.askers.insert(self.last_ticket, asker);
            host.petition(Petition { ticket: self.last_ticket, ..petition });
        }
    }

    /// Call it at the end of each tick. With no keeper, nothing waits.
    pub(super) fn answer(&mut self, host: &mut dyn Host, mut keeper: Option<&mut Keeper>) {
        host.stage_mut().file_emitted();
        for (ticket, reply) in std::mem::take(&mut host.stage_mut().replies) {
            if let Some(asker) = self.askers.remove(&ticket) {
                self.replies.push((keeper.as_mut().map_or(0, |keeper| keeper.mark(host)), reply, asker));
            }
        }
        self.trim(&mut host.stage_mut().outbox);
        let outbox = &host.stage().outbox;
        if outbox.last_number > self.marks.back().map_or(self.durable.borrow().last_number, |it| it.1) {
            self.marks.truncate(MARKS_WAITING_MAX - 1);
            self.marks
                .push_back((keeper.as_ref().map_or(0, |it| it.covering_mark(host)), outbox.last_number));
        }

        let durable_mark = keeper.map_or(0, |keeper| keeper.durable_mark());
        let ripe = self.marks.partition_point(|it| it.0 <= durable_mark);
        let (known_number, dropped_number) = {
            let known = self.durable.borrow();
            (known.last_number, known.outbox.dropped_number)
        };
        let last_number = self.marks.drain(..ripe).next_back().map_or(known_number, |it| it.1);
        // The readers' copy would keep in memory what the outbox has let go of.
        if (last_number, outbox.dropped_number) != (known_number, dropped_number) {
            self.durable.send_replace(Durable { outbox: outbox.clone(), last_number });
        }
        for (_, reply, asker) in self.replies.extract_if(.., |it| it.0 <= durable_mark || it.2.is_closed()) {
            let _ = asker.send(reply);
        }
        self.askers.retain(|_, asker| !asker.is_closed());
    }
}
