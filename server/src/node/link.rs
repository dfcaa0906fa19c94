//! The bounded channels between one connection's task and the tick thread.

use stigma_protocol::wire::{CloseCode, Report, ServerMessage, Update};
use tokio::sync::mpsc::error::{TryRecvError, TrySendError};
use tokio::sync::{OwnedSemaphorePermit, mpsc, oneshot};

use crate::arena::Dismissal;
use crate::replication::SIGHTS_UNCONFIRMED_MAX;

/// Greeted clients that wait for the tick thread. More wait on their own tasks.
pub(super) const JOINS_WAITING_MAX: usize = 64;
/// A report that finds no room is dropped. The next repeats it.
const REPORTS_WAITING_MAX: usize = 8;
/// An update that finds no room is dropped, as the network might have done.
const UPDATES_WAITING_MAX: usize = 4;
/// The welcome and every unconfirmed sight. Only a client that confirms what it has not read can
/// fill this.
const MESSAGES_WAITING_MAX: usize = 1 + SIGHTS_UNCONFIRMED_MAX;

/// A client that wants a ship.
pub(super) struct Join {
    pub(super) name: String,
    pub(super) link: TickEnd,
}

/// The tick thread's end. None of its methods waits.
pub(super) struct TickEnd {
    reports: mpsc::Receiver<Report>,
    messages: mpsc::Sender<ServerMessage>,
    updates: mpsc::Sender<Update>,
    dismissal: oneshot::Sender<Dismissal>,
    /// A seat is free only when its ship is gone.
    _seat: OwnedSemaphorePermit,
}

/// The connection's end. Dropping it is how a player leaves.
pub(super) struct NetworkEnd {
    pub(super) reports: mpsc::Sender<Report>,
    pub(super) messages: mpsc::Receiver<ServerMessage>,
    pub(super) updates: mpsc::Receiver<Update>,
    pub(super) dismissal: oneshot::Receiver<Dismissal>,
}

pub(super) fn link(seat: OwnedSemaphorePermit) -> (TickEnd, NetworkEnd) {
    let (reports_in, reports_out) = mpsc::channel(REPORTS_WAITING_MAX);
    let (messages_in, messages_out) = mpsc::channel(MESSAGES_WAITING_MAX);
    let (updates_in, updates_out) = mpsc::channel(UPDATES_WAITING_MAX);
    let (dismissal_in, dismissal_out) = oneshot::channel();
    (
        TickEnd {
            reports: reports_out,
            messages: messages_in,
            updates: updates_in,
            dismissal: dismissal_in,
            _seat: seat,
        },
        NetworkEnd {
            reports: reports_in,
            messages: messages_out,
            updates: updates_out,
            dismissal: dismissal_out,
        },
    )
}

impl TickEnd {
    /// Hands over the reports that wait, and says whether the client is still there.
    pub(super) fn take_reports(&mut self, mut take: impl FnMut(Report)) -> bool {
        for _ in 0..REPORTS_WAITING_MAX {
            match self.reports.try_recv() {
                Ok(report) => take(report),
                Err(error) => return error == TryRecvError::Empty,
            }
        }
        true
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
    use std::sync::Arc;

    use stigma_protocol::wire::Sight;
    use tokio::sync::Semaphore;

    use super::*;

    #[test]
    fn a_connection_that_takes_nothing_loses_updates_and_then_its_seat() {
        let seats = Arc::new(Semaphore::new(1));
        let (tick_end, mut network_end) = link(seats.clone().try_acquire_owned().unwrap());
        (0..100).for_each(|_| tick_end.send_update(Update::default()));
        assert_eq!(network_end.updates.len(), UPDATES_WAITING_MAX);

        let send = || tick_end.send_message(ServerMessage::Sight(Sight::default()));
        assert!((0..MESSAGES_WAITING_MAX).all(|_| send().is_ok()));
        let dismissal = send().unwrap_err();
        assert_eq!(seats.available_permits(), 0);
        tick_end.dismiss(dismissal);
        assert_eq!(network_end.dismissal.try_recv().unwrap().code, CloseCode::STALLED);
        assert_eq!(seats.available_permits(), 1);
    }
}
