//! The notices that one player is owed.
//!
//! A seat's mailbox numbers them, and keeps them until a client confirms them. At a handoff it follows the player in a
//! letter, with how far it has heard each node's batches. Saves and journals hold its bytes, so its fields are part of
//! the format.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::{Deserialize, Serialize};
use stigma_protocol::BodyId;
use stigma_zones::shard::NodeId;

use crate::players::NoticeBatch;
use crate::replication::feed::NoticeQueue;

/// How far each node's batches have been heard.
pub(super) type BatchCursors = BTreeMap<NodeId, BatchCursor>;

/// How far one node's batches have been heard. A later process sorts after any count of an earlier one.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct BatchCursor {
    pub(super) process: u64,
    pub(super) count: u64,
}

impl BatchCursor {
    pub(super) fn after(batch: &NoticeBatch) -> Self {
        Self { process: batch.process, count: batch.count_after }
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct Mailbox {
    pub(super) queue: NoticeQueue,
    /// The version of the game that the queue's notices are in.
    pub(super) version: u32,
    pub(super) heard: BatchCursors,
    /// What the client had in view on connections that have ended, each with the tick until which that counts.
    former_view: BTreeMap<BodyId, u64>,
    /// Whether it was stored by a server that was stopping.
    pub(super) is_parked: bool,
}

impl Mailbox {
    pub(super) fn new(queue: NoticeQueue, version: u32, heard: BatchCursors) -> Self {
        Self { queue, version, heard, former_view: BTreeMap::new(), is_parked: false }
    }

    /// Whether a body still counts as in view from a connection that has ended.
    pub(super) fn saw(&self, body: BodyId, tick: u64) -> bool {
        self.former_view.get(&body).is_some_and(|&until_tick| tick < until_tick)
    }

    /// Has these bodies count as seen from `ticks.start` until its end, while the client has no connection that shows them.
    pub(super) fn keep_view(&mut self, bodies: impl Iterator<Item = BodyId>, ticks: Range<u64>) {
        self.former_view.retain(|_, until_tick| ticks.start < *until_tick);
        self.former_view.extend(bodies.map(|body| (body, ticks.end)));
    }

    /// A new connection will have brought what is in view by `tick`.
    pub(super) fn end_former_view(&mut self, tick: u64) {
        self.former_view.values_mut().for_each(|until_tick| *until_tick = tick.min(*until_tick));
    }

    /// Says whether a batch is new to it. If some were missed before it, the client is told of the gap.
    pub(super) fn hear(&mut self, node: NodeId, batch: &NoticeBatch) -> bool {
        let heard = self.heard.entry(node).or_default();
        if BatchCursor::after(batch) <= *heard {
            return false;
        }
        if batch.count_before != if batch.process == heard.process { heard.count } else { 0 } {
            self.queue.note_gap();
        }
        *heard = BatchCursor::after(batch);
        true
    }
}
