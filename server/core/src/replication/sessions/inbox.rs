//! A client's messages, from their arrival until it is told that they are on the disk.
//!
//! A client keeps each message until then, and sends it again on its next connection. The count of those that the game
//! has had is in the game's state, so each is taken once through resumes, handoffs and crashes.

use std::collections::VecDeque;

use stigma_protocol::wire::{CloseCode, MESSAGES_UNCONFIRMED_MAX};

use super::effect::Dismissal;
use super::{LinkId, Sessions};
use crate::players::PlayerAction;

#[derive(Default)]
pub(super) struct Inbox {
    /// Each with its number. They wait while the player is on another node, who may yet come back.
    waiting: VecDeque<(u64, Vec<u8>)>,
    /// Ticks, each with the number of the newest message that the game had by then.
    taken: VecDeque<(u64, u64)>,
}

impl Inbox {
    pub(super) fn note_taken(&mut self, tick: u64, number: u64) {
        self.taken.pop_back_if(|it| it.0 == tick);
        self.taken.extend((number > 0).then_some((tick, number)));
    }

    /// The number of the newest message that is on the disk, if that has risen since the last call.
    pub(super) fn poll_durable(&mut self, durable_tick: u64) -> Option<u64> {
        std::iter::from_fn(|| self.taken.pop_front_if(|it| it.0 < durable_tick))
            .last()
            .map(|(_, number)| number)
    }
}

impl Sessions {
    pub(super) fn handle_game_message(&mut self, link: LinkId, number: u64, bytes: Vec<u8>) {
        let Some(session) = self.clients.get_mut(&link) else { return };
        if self.spectators.contains_key(&link) {
            return self
                .dismiss(link, Dismissal::new(CloseCode::BAD_MESSAGE, "a spectator cannot send messages"));
        }
        if session.inbox.waiting.len() == MESSAGES_UNCONFIRMED_MAX {
            return self
                .dismiss(link, Dismissal::new(CloseCode::UNAVAILABLE, "the player is on another node"));
        }
        session.inbox.waiting.push_back((number, bytes));
        self.deliver_messages(link);
    }

    /// Gives the game what waits on a connection, unless its player is another node's.
    pub(super) fn deliver_messages(&mut self, link: LinkId) {
        let Some(session) = self.clients.get_mut(&link).filter(|_| !self.relays.contains_key(&link)) else {
            return;
        };
        while let Some((number, bytes)) = session.inbox.waiting.pop_front() {
            let state = self.runtime.state();
            let tick = state.universe().tick();
            let taken = state.progress_of(session.player).message_number;
            if number > taken + 1 {
                let reason = format!("message {number} has come where {} was due", taken + 1);
                return self.dismiss(link, Dismissal::new(CloseCode::BAD_MESSAGE, reason));
            }
            session.inbox.note_taken(tick, number.max(taken));
            if number > taken
                && let Err(error) =
                    self.runtime.apply_action(session.player, PlayerAction::NumberedMessage { number, bytes })
            {
                return self.dismiss(link, Dismissal::for_refused(&error));
            }
        }
    }
}
