//! A player's notices, from when they are told until a client has confirmed them.
//!
//! It is a retransmission queue that belongs to the seat, and not to a connection. Each connection sends it from its
//! start, and the client drops the numbers that it has had.

use std::collections::VecDeque;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use stigma_protocol::wire::Numbering;

/// What the notices that wait may take, with [`NOTICE_OVERHEAD_BYTES`] for each.
const NOTICES_BYTES_MAX: usize = 1 << 20;
const NOTICE_OVERHEAD_BYTES: usize = 32;

#[derive(Serialize, Deserialize)]
pub(crate) struct NoticeQueue {
    /// The series, and the number that the next notice will get.
    end: Numbering,
    /// Each with its number.
    waiting: VecDeque<(u64, Arc<[u8]>)>,
    bytes: usize,
}

impl NoticeQueue {
    pub(crate) fn new(series: u64, since_tick: u64) -> Self {
        Self { end: Numbering { series, since_tick, next: 0 }, waiting: VecDeque::new(), bytes: 0 }
    }

    /// Says whether there was room. If not, all that waited is given up.
    #[must_use]
    pub(crate) fn push(&mut self, notice: Arc<[u8]>) -> bool {
        self.bytes = self.bytes.saturating_add(notice.len() + NOTICE_OVERHEAD_BYTES);
        self.waiting.push_back((self.end.next, notice));
        self.end.next = self.end.next.saturating_add(1);
        let has_room = self.bytes <= NOTICES_BYTES_MAX;
        if !has_room {
            self.waiting = VecDeque::new();
            self.bytes = 0;
        }
        has_room
    }

    /// Skips a number, from which the client learns that it may have missed some.
    pub(crate) fn note_gap(&mut self) {
        self.end.next = self.end.next.saturating_add(1);
    }

    /// Drops those before `reached`.
    pub(crate) fn confirm(&mut self, reached: Numbering) {
        let is_confirmed = |it: &mut (u64, _)| reached.series == self.end.series && it.0 < reached.next;
        while let Some((_, notice)) = self.waiting.pop_front_if(is_confirmed) {
            self.bytes = self.bytes.saturating_sub(notice.len() + NOTICE_OVERHEAD_BYTES);
        }
    }

    /// The next notice for a connection that has been sent all before `sent`, with its number. With none, it gives the
    /// queue's end.
    pub(super) fn after(&self, sent: Option<Numbering>) -> (Numbering, Option<&Arc<[u8]>>) {
        let least = sent.filter(|it| it.series == self.end.series).map_or(0, |it| it.next);
        match self.waiting.get(self.waiting.partition_point(|it| it.0 < least)) {
            Some((next, notice)) => (Numbering { next: *next, ..self.end }, Some(notice)),
            None => (self.end, None),
        }
    }
}
