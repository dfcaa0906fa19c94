//! Components that are too large to send at once. They go piece by piece, in turn with all else on the stream.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, PoisonError};

use stigma_protocol::wire::{Piece, Subject, Tagged, WHOLE_BYTES_MAX};

/// About what a client's default budget brings in a turn, so that nothing waits long behind one.
const PIECE_BYTES: usize = 1024;

pub(super) fn is_large((_, bytes): &Tagged) -> bool {
    bytes.len() > WHOLE_BYTES_MAX
}

/// Interns large values, so that a thousand clients who are sent one share its memory.
#[derive(Default)]
pub(super) struct LargeValues(Mutex<Vec<Arc<[u8]>>>);

impl LargeValues {
    pub(super) fn intern(&self, bytes: &Arc<[u8]>) -> Arc<[u8]> {
        let mut all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        all.retain(|it| Arc::strong_count(it) > 1);
        all.iter().find(|&it| it == bytes).cloned().unwrap_or_else(|| all.push_mut(bytes.clone()).clone())
    }
}

/// The large values that wait to be sent to one client, the oldest first.
#[derive(Default)]
pub(super) struct PieceQueue {
    waiting: VecDeque<(Subject, Tagged)>,
    /// How much of the first has been sent.
    sent_bytes: usize,
}

impl PieceQueue {
    pub(super) fn is_empty(&self) -> bool {
        self.waiting.is_empty()
    }

    /// Queues a value, in place of an older one of the same component. That must not have been begun.
    pub(super) fn push(&mut self, subject: Subject, value: Tagged) {
        match self.waiting.iter_mut().find(|(theirs, (tag, _))| (*theirs, *tag) == (subject, value.0)) {
            Some(older) => older.1 = value,
            None => self.waiting.push_back((subject, value)),
        }
    }

    pub(super) fn has(&self, subject: Subject, component: u16) -> bool {
        self.waiting.iter().any(|(theirs, (tag, _))| (*theirs, *tag) == (subject, component))
    }

    pub(super) fn has_begun(&self, subject: Subject, component: u16) -> bool {
        self.sent_bytes > 0
            && self.waiting.front().is_some_and(|(theirs, (tag, _))| (*theirs, *tag) == (subject, component))
    }

    /// Gives up one of a subject's components, or all of them.
    pub(super) fn cancel(&mut self, subject: Subject, component: Option<u16>) {
        let is_meant = |(theirs, (tag, _)): &(Subject, Tagged)| {
            *theirs == subject && component.is_none_or(|it| it == *tag)
        };
        if self.waiting.front().is_some_and(is_meant) {
            self.sent_bytes = 0;
        }
        self.waiting.retain(|it| !is_meant(it));
    }

    pub(super) fn next_piece(&mut self) -> Option<Piece> {
        let (subject, (component, value)) = self.waiting.front()?;
        let start = self.sent_bytes;
        let end = value.len().min(self.sent_bytes + PIECE_BYTES);
        let piece = Piece {
            subject: *subject,
            component: *component,
            total_bytes: value.len() as u32,
            offset: start as u32,
            bytes: value[start..end].into(),
        };
        self.sent_bytes = end;
        if end == value.len() {
            self.waiting.pop_front();
            self.sent_bytes = 0;
        }
        Some(piece)
    }
}
