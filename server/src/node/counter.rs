//! The tick thread's side of the backend's routes. It holds replies and events back until they are on the disk.

use std::collections::{BTreeMap, VecDeque};
use std::hash::{BuildHasher, RandomState};

use tokio::sync::{mpsc, oneshot, watch};

use crate::game::{Host, Outbox, Petition, Reply};
use crate::store::Keeper;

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
}

impl Counter {
    pub(super) fn new(outbox: &Outbox, keeper: Option<&Keeper>) -> (Self, Window) {
        let last_number = keeper.map_or(outbox.last_number, Keeper::last_event_at_start);
        let (sender, petitions) = mpsc::channel(PETITIONS_WAITING_MAX);
        let (durable, reader) = watch::channel(Durable { outbox: outbox.clone(), last_number });
        // Replies to what an earlier process asked may still come.
        let last_ticket = RandomState::new().hash_one(()) >> 1;
        let (askers, replies, marks) = Default::default();
        (
            Self { petitions, last_ticket, askers, replies, marks, durable },
            Window { petitions: sender, durable: reader },
        )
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
        let outbox = &host.stage().outbox;
        if outbox.last_number > self.marks.back().map_or(self.durable.borrow().last_number, |it| it.1) {
            self.marks.truncate(MARKS_WAITING_MAX - 1);
            self.marks
                .push_back((keeper.as_ref().map_or(0, |it| it.covering_mark(host)), outbox.last_number));
        }

        let durable_mark = keeper.map_or(0, |keeper| keeper.durable_mark());
        let ripe = self.marks.partition_point(|it| it.0 <= durable_mark);
        if let Some((_, last_number)) = self.marks.drain(..ripe).next_back() {
            self.durable.send_replace(Durable { outbox: outbox.clone(), last_number });
        }
        for (_, reply, asker) in self.replies.extract_if(.., |it| it.0 <= durable_mark || it.2.is_closed()) {
            let _ = asker.send(reply);
        }
        self.askers.retain(|_, asker| !asker.is_closed());
    }
}
