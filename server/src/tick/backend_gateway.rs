//! The tick thread's side of the backend's routes. It holds replies and events back until they are on the disk.

use std::collections::{BTreeMap, VecDeque};
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use stigma_core::backend::{BackendReply, BackendRequest, Outbox};
use stigma_core::runtime::GameRuntime;
use tokio::sync::{mpsc, oneshot, watch};

use crate::monitor::EventFigures;
use crate::store::{Archive, Store};

const REQUESTS_WAITING_MAX: usize = 512;
const REQUESTS_PER_TICK_MAX: usize = 64;
/// Behind a disk that has stalled, the events of later commits are held together.
const HELD_EVENTS_MAX: usize = 64;

type PendingRequest = (BackendRequest, oneshot::Sender<BackendReply>);

/// A copy of the outbox for the routes. Its events up to `last_number` are durable, and may be read.
pub(crate) struct DurableEvents {
    pub(crate) outbox: Outbox,
    pub(crate) last_number: u64,
}

/// The routes' end of a [`BackendGateway`].
#[derive(Clone)]
pub(crate) struct GatewayHandle {
    pub(crate) requests: mpsc::Sender<PendingRequest>,
    pub(crate) durable: watch::Receiver<DurableEvents>,
    /// The events that are older than the outbox's. With no store there are none.
    pub(crate) archive: Option<Arc<Archive>>,
    /// The number of the newest event that the backend has acknowledged.
    pub(crate) acknowledged: Arc<AtomicU64>,
}

/// A reply that waits for the journal to be durable up to `lsn`.
struct HeldReply {
    lsn: u64,
    reply: BackendReply,
    asker: oneshot::Sender<BackendReply>,
}

/// The events up to `last_number` may be read once the journal is durable up to `lsn`.
struct HeldEvents {
    lsn: u64,
    last_number: u64,
}

pub(crate) struct BackendGateway {
    requests: mpsc::Receiver<PendingRequest>,
    last_ticket: u64,
    /// Who waits for each ticket. There is at most one for each HTTP connection.
    askers: BTreeMap<u64, oneshot::Sender<BackendReply>>,
    replies: Vec<HeldReply>,
    /// Oldest first.
    held_events: VecDeque<HeldEvents>,
    durable: watch::Sender<DurableEvents>,
    archive: Option<Arc<Archive>>,
    acknowledged: Arc<AtomicU64>,
    /// How many events have been dropped unacknowledged, for want of memory.
    dropped: u64,
}

impl BackendGateway {
    pub(crate) fn new(outbox: &Outbox, store: Option<&Store>) -> (Self, GatewayHandle) {
        let last_number = store.map_or(outbox.last_number(), Store::last_event_at_start);
        let (sender, requests) = mpsc::channel(REQUESTS_WAITING_MAX);
        let (durable, reader) = watch::channel(DurableEvents { outbox: outbox.clone(), last_number });
        // Tickets start at random, since other nodes may still reply to what an earlier process asked.
        let last_ticket = RandomState::new().hash_one(()) >> 1;

        let archive = store.map(Store::archive);
        let acknowledged = Arc::new(AtomicU64::new(outbox.acknowledged_number()));
        let gateway = GatewayHandle {
            requests: sender,
            durable: reader,
            archive: archive.clone(),
            acknowledged: acknowledged.clone(),
        };
        (
            Self {
                requests,
                last_ticket,
                askers: BTreeMap::new(),
                replies: Vec::new(),
                held_events: VecDeque::new(),
                durable,
                archive,
                acknowledged,
                dropped: 0,
            },
            gateway,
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

    pub(super) fn receive(&mut self, runtime: &mut GameRuntime) {
        for (request, asker) in
            std::iter::from_fn(|| self.requests.try_recv().ok()).take(REQUESTS_PER_TICK_MAX)
        {
            self.last_ticket += 1;
            self.askers.insert(self.last_ticket, asker);
            runtime.apply_request(BackendRequest { ticket: self.last_ticket, ..request });
        }
    }

    /// Releases the replies and events that are durable. Call it at the end of each tick. With no store, nothing
    /// waits.
    pub(super) fn answer(&mut self, runtime: &mut GameRuntime, mut store: Option<&mut Store>) {
        runtime.number_events();
        for (ticket, reply) in runtime.take_replies() {
            if let Some(asker) = self.askers.remove(&ticket) {
                let lsn = store.as_mut().map_or(0, |store| store.commit(runtime));
                self.replies.push(HeldReply { lsn, reply, asker });
            }
        }
        self.trim(runtime.outbox_mut());
        let outbox = runtime.state().outbox();
        if outbox.last_number()
            > self.held_events.back().map_or(self.durable.borrow().last_number, |it| it.last_number)
        {
            self.held_events.truncate(HELD_EVENTS_MAX - 1);
            let lsn = store.as_ref().map_or(0, |it| it.covering_lsn(runtime));
            self.held_events.push_back(HeldEvents { lsn, last_number: outbox.last_number() });
        }

        let durable_lsn = store.map_or(0, |store| store.durable_lsn());
        let ripe = self.held_events.partition_point(|it| it.lsn <= durable_lsn);
        let (known_number, dropped_number) = {
            let known = self.durable.borrow();
            (known.last_number, known.outbox.dropped_number())
        };
        let last_number =
            self.held_events.drain(..ripe).next_back().map_or(known_number, |it| it.last_number);
        // The routes' copy is also renewed when events are dropped, or it would keep them in memory.
        if (last_number, outbox.dropped_number()) != (known_number, dropped_number) {
            self.durable.send_replace(DurableEvents { outbox: outbox.clone(), last_number });
        }
        for HeldReply { reply, asker, .. } in
            self.replies.extract_if(.., |it| it.lsn <= durable_lsn || it.asker.is_closed())
        {
            let _ = asker.send(reply);
        }
        self.askers.retain(|_, asker| !asker.is_closed());
    }
}
