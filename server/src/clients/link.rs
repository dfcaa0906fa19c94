//! The bounded channels between one connection's task and the tick thread.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use stigma_core::replication::{Dismissal, JoinRequest, LinkId, SIGHTS_UNCONFIRMED_MAX, Sessions};
use stigma_protocol::wire::{ClientMessage, CloseCode, Report, ServerMessage, Update};
use tokio::sync::mpsc::error::TrySendError;
use tokio::sync::{mpsc, oneshot};

/// Greeted clients that wait for the tick thread. More wait on their own tasks.
pub(crate) const JOINS_WAITING_MAX: usize = 64;
/// A report that finds no room is dropped. The next repeats it.
const REPORTS_WAITING_MAX: usize = 8;
/// A client's message that finds no room waits in its stream.
const REQUESTS_WAITING_MAX: usize = 8;
/// An update that finds no room is dropped, as the network might have done.
const UPDATES_WAITING_MAX: usize = 4;
/// The welcome, every unconfirmed sight, a pong and a few audits. Only a client that confirms or asks for
/// what it does not read can fill this.
const MESSAGES_WAITING_MAX: usize = 4 + SIGHTS_UNCONFIRMED_MAX;

/// The links that have something for the tick thread, so that it need not look at a thousand that have nothing.
#[derive(Default)]
pub(crate) struct ReadyList {
    links_ever: AtomicU64,
    /// Each link is in it at most once.
    ready: Mutex<Vec<LinkId>>,
}

impl ReadyList {
    pub(crate) fn take(&self) -> Vec<LinkId> {
        std::mem::take(&mut self.lock())
    }

    fn lock(&self) -> MutexGuard<'_, Vec<LinkId>> {
        self.ready.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// What both ends of a link share.
pub(crate) struct LinkState {
    pub(crate) id: LinkId,
    list: Arc<ReadyList>,
    is_ready: AtomicBool,
    is_over: AtomicBool,
    /// Whether the player should keep their seat once it is over.
    pub(crate) may_return: AtomicBool,
}

impl LinkState {
    /// Puts the link on the ready list. Call it after sending it something.
    pub(crate) fn mark_ready(&self) {
        if !self.is_ready.swap(true, Ordering::AcqRel) {
            self.list.lock().push(self.id);
        }
    }
}

/// A client that wants a seat.
pub(crate) struct PendingJoin {
    pub(crate) request: JoinRequest,
    pub(crate) link: TickEnd,
}

/// The tick thread's end. None of its methods waits.
pub(crate) struct TickEnd {
    reports: mpsc::Receiver<Report>,
    requests: mpsc::Receiver<ClientMessage>,
    messages: mpsc::Sender<ServerMessage>,
    updates: mpsc::Sender<Update>,
    dismissal: oneshot::Sender<Dismissal>,
    pub(crate) state: Arc<LinkState>,
}

/// The connection's end. Dropping it ends the session.
pub(crate) struct NetworkEnd {
    pub(crate) reports: mpsc::Sender<Report>,
    pub(crate) requests: mpsc::Sender<ClientMessage>,
    pub(crate) messages: mpsc::Receiver<ServerMessage>,
    /// Puts an answer of the connection's own in line with the tick thread's messages.
    pub(crate) answers: mpsc::WeakSender<ServerMessage>,
    pub(crate) updates: mpsc::Receiver<Update>,
    pub(crate) dismissal: oneshot::Receiver<Dismissal>,
    pub(crate) state: Arc<LinkState>,
}

impl Drop for NetworkEnd {
    fn drop(&mut self) {
        self.state.is_over.store(true, Ordering::Release);
        self.state.mark_ready();
    }
}

pub(crate) fn new_link(ready: &Arc<ReadyList>) -> (TickEnd, NetworkEnd) {
    let (reports_in, reports_out) = mpsc::channel(REPORTS_WAITING_MAX);
    let (requests_in, requests_out) = mpsc::channel(REQUESTS_WAITING_MAX);
    let (messages_in, messages_out) = mpsc::channel(MESSAGES_WAITING_MAX);
    let answers = messages_in.downgrade();
    let (updates_in, updates_out) = mpsc::channel(UPDATES_WAITING_MAX);
    let (dismissal_in, dismissal_out) = oneshot::channel();
    let [is_ready, is_over, may_return] = [false; 3].map(AtomicBool::new);
    let id = LinkId(ready.links_ever.fetch_add(1, Ordering::Relaxed));
    let state = Arc::new(LinkState { id, list: ready.clone(), is_ready, is_over, may_return });
    (
        TickEnd {
            reports: reports_out,
            requests: requests_out,
            messages: messages_in,
            updates: updates_in,
            dismissal: dismissal_in,
            state: state.clone(),
        },
        NetworkEnd {
            reports: reports_in,
            requests: requests_in,
            messages: messages_out,
            answers,
            updates: updates_out,
            dismissal: dismissal_out,
            state,
        },
    )
}

impl TickEnd {
    /// Hands the sessions what has come in, and says whether the client is still there.
    pub(crate) fn deliver(&mut self, sessions: &mut Sessions) -> bool {
        // The flags come before the channels. So whatever arrives meanwhile marks the link again, and no last message
        // is missed.
        self.state.is_ready.swap(false, Ordering::AcqRel);
        let id = self.state.id;
        let is_over = self.state.is_over.load(Ordering::Acquire);
        for report in std::iter::from_fn(|| self.reports.try_recv().ok()).take(REPORTS_WAITING_MAX) {
            sessions.handle_report(id, report);
        }
        for message in std::iter::from_fn(|| self.requests.try_recv().ok()).take(REQUESTS_WAITING_MAX) {
            sessions.handle_message(id, message);
        }
        if is_over {
            sessions.handle_end(id, self.state.may_return.load(Ordering::Acquire));
        }
        !is_over
    }

    pub(crate) fn send_message(&self, message: ServerMessage) -> Result<(), Dismissal> {
        match self.messages.try_send(message) {
            Err(TrySendError::Full(_)) => {
                Err(Dismissal::new(CloseCode::STALLED, "the client does not read its stream"))
            }
            Ok(()) | Err(TrySendError::Closed(_)) => Ok(()),
        }
    }

    pub(crate) fn send_update(&self, update: Update) {
        let _ = self.updates.try_send(update);
    }

    pub(crate) fn dismiss(self, dismissal: Dismissal) {
        let _ = self.dismissal.send(dismissal);
    }
}

#[cfg(test)]
mod tests {
    use stigma_protocol::wire::Sight;

    use super::*;

    #[test]
    fn a_connection_that_takes_nothing_loses_updates_and_is_then_dismissed() {
        let (tick_end, mut network_end) = new_link(&Arc::default());
        (0..100).for_each(|_| tick_end.send_update(Update::default()));
        assert_eq!(network_end.updates.len(), UPDATES_WAITING_MAX);

        let send = || tick_end.send_message(ServerMessage::Sight(Sight::default()));
        assert!((0..MESSAGES_WAITING_MAX).all(|_| send().is_ok()));
        let dismissal = send().unwrap_err();
        tick_end.dismiss(dismissal);
        assert_eq!(network_end.dismissal.try_recv().unwrap().code, CloseCode::STALLED);
    }
}
