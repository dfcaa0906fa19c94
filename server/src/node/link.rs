//! The bounded channels between one connection's task and the tick thread.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use stigma_protocol::wire::{ClientMessage, CloseCode, Report, ServerMessage, Update};
use tokio::sync::mpsc::error::TrySendError;
use tokio::sync::{mpsc, oneshot};

use crate::arena::{Applicant, Arena, Dismissal, LinkId};
use crate::replication::SIGHTS_UNCONFIRMED_MAX;

/// Greeted clients that wait for the tick thread. More wait on their own tasks.
pub(super) const JOINS_WAITING_MAX: usize = 64;
/// A report that finds no room is dropped. The next repeats it.
const REPORTS_WAITING_MAX: usize = 8;
/// A client's message that finds no room waits in its stream.
const REQUESTS_WAITING_MAX: usize = 8;
/// An update that finds no room is dropped, as the network might have done.
const UPDATES_WAITING_MAX: usize = 4;
/// The welcome, every unconfirmed sight, a pong and a few audits. Only a client that confirms or asks for
/// what it does not read can fill this.
const MESSAGES_WAITING_MAX: usize = 4 + SIGHTS_UNCONFIRMED_MAX;

/// Lists the links that have mail, so that the tick thread need not look at a thousand that have none.
#[derive(Default)]
pub(super) struct Bell {
    links_ever: AtomicU64,
    /// Each link is in it at most once.
    ringing: Mutex<Vec<LinkId>>,
}

impl Bell {
    pub(super) fn take(&self) -> Vec<LinkId> {
        std::mem::take(&mut self.lock())
    }

    fn lock(&self) -> MutexGuard<'_, Vec<LinkId>> {
        self.ringing.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// What both ends of a link share.
pub(super) struct LinkState {
    pub(super) id: LinkId,
    bell: Arc<Bell>,
    is_ringing: AtomicBool,
    is_over: AtomicBool,
    /// Whether the player should keep their seat once it is over.
    pub(super) may_return: AtomicBool,
}

impl LinkState {
    /// Call it after putting something in.
    pub(super) fn ring(&self) {
        if !self.is_ringing.swap(true, Ordering::AcqRel) {
            self.bell.lock().push(self.id);
        }
    }
}

/// A client that wants a seat.
pub(super) struct Join {
    pub(super) applicant: Applicant,
    pub(super) link: TickEnd,
}

/// The tick thread's end. None of its methods waits.
pub(super) struct TickEnd {
    reports: mpsc::Receiver<Report>,
    requests: mpsc::Receiver<ClientMessage>,
    messages: mpsc::Sender<ServerMessage>,
    updates: mpsc::Sender<Update>,
    dismissal: oneshot::Sender<Dismissal>,
    pub(super) state: Arc<LinkState>,
}

/// The connection's end. Dropping it ends the session.
pub(super) struct NetworkEnd {
    pub(super) reports: mpsc::Sender<Report>,
    pub(super) requests: mpsc::Sender<ClientMessage>,
    pub(super) messages: mpsc::Receiver<ServerMessage>,
    /// Puts an answer of the connection's own in line with the tick thread's messages.
    pub(super) answers: mpsc::WeakSender<ServerMessage>,
    pub(super) updates: mpsc::Receiver<Update>,
    pub(super) dismissal: oneshot::Receiver<Dismissal>,
    pub(super) state: Arc<LinkState>,
}

impl Drop for NetworkEnd {
    fn drop(&mut self) {
        self.state.is_over.store(true, Ordering::Release);
        self.state.ring();
    }
}

pub(super) fn link(bell: &Arc<Bell>) -> (TickEnd, NetworkEnd) {
    let (reports_in, reports_out) = mpsc::channel(REPORTS_WAITING_MAX);
    let (requests_in, requests_out) = mpsc::channel(REQUESTS_WAITING_MAX);
    let (messages_in, messages_out) = mpsc::channel(MESSAGES_WAITING_MAX);
    let answers = messages_in.downgrade();
    let (updates_in, updates_out) = mpsc::channel(UPDATES_WAITING_MAX);
    let (dismissal_in, dismissal_out) = oneshot::channel();
    let [is_ringing, is_over, may_return] = [false; 3].map(AtomicBool::new);
    let id = LinkId(bell.links_ever.fetch_add(1, Ordering::Relaxed));
    let state = Arc::new(LinkState { id, bell: bell.clone(), is_ringing, is_over, may_return });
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
    /// Hands the arena what has come in, and says whether the client is still there.
    pub(super) fn deliver(&mut self, arena: &mut Arena) -> bool {
        // In this order, whatever comes in meanwhile rings again, and no last words are missed.
        self.state.is_ringing.swap(false, Ordering::AcqRel);
        let (id, is_over) = (self.state.id, self.state.is_over.load(Ordering::Acquire));
        for report in std::iter::from_fn(|| self.reports.try_recv().ok()).take(REPORTS_WAITING_MAX) {
            arena.handle_report(id, report);
        }
        for message in std::iter::from_fn(|| self.requests.try_recv().ok()).take(REQUESTS_WAITING_MAX) {
            arena.handle_message(id, message);
        }
        if is_over {
            arena.handle_end(id, self.state.may_return.load(Ordering::Acquire));
        }
        !is_over
    }

    pub(super) fn send_message(&self, message: ServerMessage) -> Result<(), Dismissal> {
        match self.messages.try_send(message) {
            Err(TrySendError::Full(_)) => {
                Err(Dismissal::new(CloseCode::STALLED, "the client does not read its stream"))
            }
            Ok(()) | Err(TrySendError::Closed(_)) => Ok(()),
        }
    }

    pub(super) fn send_update(&self, update: Update) {
        let _ = self.updates.try_send(update);
    }

    pub(super) fn dismiss(self, dismissal: Dismissal) {
        let _ = self.dismissal.send(dismissal);
    }
}

#[cfg(test)]
mod tests {
    use stigma_protocol::wire::Sight;

    use super::*;

    #[test]
    fn a_connection_that_takes_nothing_loses_updates_and_is_then_dismissed() {
        let (tick_end, mut network_end) = link(&Arc::default());
        (0..100).for_each(|_| tick_end.send_update(Update::default()));
        assert_eq!(network_end.updates.len(), UPDATES_WAITING_MAX);

        let send = || tick_end.send_message(ServerMessage::Sight(Sight::default()));
        assert!((0..MESSAGES_WAITING_MAX).all(|_| send().is_ok()));
        let dismissal = send().unwrap_err();
        tick_end.dismiss(dismissal);
        assert_eq!(network_end.dismissal.try_recv().unwrap().code, CloseCode::STALLED);
    }
}
