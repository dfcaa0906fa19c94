//! What passes between a game and its own backend. `docs/backend.md` is the manual.
//!
//! - **In:** a [`BackendRequest`] takes effect once however often it is sent, by its idempotency key.
//! - **Out:** what a game emits goes into a transactional [`Outbox`]. It is numbered, journalled beside its cause, and
//!   kept until the backend acknowledges it.
//!
//! # Invariants
//!
//! - Event numbers only rise, and no two histories of a universe share one.
//! - A replay takes events from the journal, and drops those that the game emits again. So each keeps its number,
//!   whichever build recovers the store.
//!
//! The server holds each reply and each event back until the journal that has it is on the disk.

mod durable;
mod estate;
mod outbox;
mod receipts;
mod request;

pub(crate) use self::durable::{AwaitedSignal, DurableSignals};
pub use self::estate::Estate;
pub(crate) use self::estate::Estates;
pub(crate) use self::outbox::EVENT_BYTES_MAX;
pub use self::outbox::{EmittedEvent, Outbox, OutboxPage};
pub(crate) use self::receipts::{ANSWER_BYTES_MAX, RECEIPT_S, Receipts};
pub use self::request::{BackendReply, BackendRequest, CommandOutcome, RequestBody};
use crate::error::Error;

/// What the events of one step, or of one input from outside, may take.
const PENDING_BYTES_MAX: usize = 8 << 20;

/// What a game has for its backend.
#[derive(Default)]
pub(crate) struct Backend {
    outbox: Outbox,
    /// Events that have no numbers yet.
    pending: Vec<EmittedEvent>,
    pending_bytes: usize,
    /// Each with its request's ticket, until it is taken.
    replies: Vec<(u64, BackendReply)>,
}

impl Backend {
    pub(crate) fn new(outbox: Outbox) -> Self {
        Self { outbox, ..Self::default() }
    }

    pub(crate) fn outbox(&self) -> &Outbox {
        &self.outbox
    }

    /// Only this module can add to an outbox. Others can only let go of events.
    pub(crate) fn outbox_mut(&mut self) -> &mut Outbox {
        &mut self.outbox
    }

    pub(crate) fn emit(&mut self, tick: u64, json: String) -> Result<(), Error> {
        let event = EmittedEvent { number: 0, tick, json: json.into() };
        if self.pending_bytes + event.memory_bytes() > PENDING_BYTES_MAX {
            return Err(Error::Json { what: "event", why: "those of this tick take over 8 MiB".into() });
        }
        self.pending_bytes += event.memory_bytes();
        self.pending.push(event);
        Ok(())
    }

    /// Emits the events that a node has left unacknowledged, each with its number there, so that a repeat can be told.
    pub(crate) fn inherit(&mut self, tick: u64, node: &str, events: &[EmittedEvent]) {
        let node = serde_json::Value::from(node);
        self.pending.extend(events.iter().map(|EmittedEvent { number, tick: then, json }| {
            let about = format!(r#""node":{node},"number":{number},"tick":{then},"event":{json}"#);
            EmittedEvent { number: 0, tick, json: format!(r#"{{"stigma_inherited":{{{about}}}}}"#).into() }
        }));
    }

    /// Numbers the pending events and puts them in the outbox. It gives them for the journal.
    pub(crate) fn number_pending(&mut self) -> Vec<EmittedEvent> {
        let mut events = self.take_pending();
        for event in &mut events {
            event.number = self.outbox.last_number().saturating_add(1);
            self.outbox.push(event.clone());
        }
        events
    }

    pub(crate) fn take_pending(&mut self) -> Vec<EmittedEvent> {
        self.pending_bytes = 0;
        std::mem::take(&mut self.pending)
    }

    /// Puts events from a journal in the outbox, with the numbers that they had.
    pub(crate) fn replay(&mut self, events: &[EmittedEvent]) {
        events.iter().for_each(|event| self.outbox.push(event.clone()));
    }

    /// Has events numbered on from the time, in microseconds since 1970.
    pub(crate) fn begin_history(&mut self, tick: u64, now_us: u64) {
        self.outbox.leap(tick, now_us);
    }

    pub(crate) fn reply(&mut self, ticket: u64, reply: BackendReply) {
        self.replies.push((ticket, reply));
    }

    pub(crate) fn take_replies(&mut self) -> Vec<(u64, BackendReply)> {
        std::mem::take(&mut self.replies)
    }

    pub(crate) fn discard_outputs(&mut self) {
        self.take_pending();
        self.replies.clear();
    }
}
