//! The game's messages, from `send` until the server has them on its disk.
//!
//! Each connection sends them from where its welcome says that the game has come to, and the server drops repeats.

use std::collections::VecDeque;

use stigma_protocol::wire::{ClientMessage, MESSAGES_UNCONFIRMED_MAX, Progress};

use super::doubt::{Doubt, DoubtQueue};
use crate::Error;

#[derive(Default)]
pub(crate) struct MessageOutbox {
    /// The stay that the numbers are of.
    stay: Option<u64>,
    /// The number of the newest that the server has confirmed.
    confirmed: u64,
    /// The messages that have been sent and not confirmed. They are numbered on from `confirmed`.
    sent: VecDeque<Vec<u8>>,
    unsent: VecDeque<Vec<u8>>,
    /// The number of the newest that the active connection need not send.
    written: u64,
}

impl MessageOutbox {
    pub(crate) fn push(&mut self, bytes: Vec<u8>) -> Result<(), Error> {
        if self.sent.len() + self.unsent.len() == MESSAGES_UNCONFIRMED_MAX {
            return Err(Error::Busy);
        }
        self.unsent.push_back(bytes);
        Ok(())
    }

    /// Goes on with a new connection. At a handoff the old one may have confirmed more since this one's welcome.
    pub(crate) fn handle_switch(
        &mut self,
        Progress { stay, message_number, .. }: Progress,
        is_handoff: bool,
        doubts: &mut DoubtQueue,
    ) {
        let is_same_stay = self.stay.replace(stay) == Some(stay);
        let has_gone_back = is_same_stay && message_number < self.confirmed && !is_handoff;
        if has_gone_back {
            doubts.push(Doubt::MessagesUndone(self.confirmed - message_number));
        }
        // If the game has had more than were sent, another program has used these numbers under the same key.
        if has_gone_back || !is_same_stay || message_number > self.newest() {
            self.sent.drain(..).for_each(|bytes| doubts.push(Doubt::Message(bytes)));
            self.confirmed = message_number;
        }
        self.written = message_number.max(self.confirmed);
    }

    fn newest(&self) -> u64 {
        self.confirmed.saturating_add(self.sent.len() as u64)
    }

    /// The next message for the active connection.
    pub(crate) fn poll(&mut self) -> Option<ClientMessage> {
        if self.written == self.newest() {
            self.sent.push_back(self.unsent.pop_front()?);
        }
        let bytes = self.sent.get((self.written - self.confirmed) as usize)?.clone();
        self.written = self.written.checked_add(1)?;
        Some(ClientMessage::Game { number: self.written, bytes })
    }

    /// Takes a confirmation from a connection of this stay.
    pub(crate) fn handle_confirmation(&mut self, stay: u64, number: u64) {
        if self.stay == Some(stay) {
            self.confirm(number.clamp(self.confirmed, self.newest()));
        }
    }

    fn confirm(&mut self, number: u64) {
        self.sent.drain(..(number - self.confirmed) as usize);
        (self.confirmed, self.written) = (number, self.written.max(number));
    }

    /// The stay has ended, so none that waits will be confirmed.
    pub(crate) fn give_up(&mut self, doubts: &mut DoubtQueue) {
        self.sent.drain(..).chain(self.unsent.drain(..)).for_each(|bytes| doubts.push(Doubt::Message(bytes)));
        self.written = self.confirmed;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn written(messages: &mut MessageOutbox) -> Vec<(u64, u8)> {
        let plain =
            |it| if let ClientMessage::Game { number, bytes } = it { (number, bytes[0]) } else { panic!() };
        std::iter::from_fn(|| messages.poll()).map(plain).collect()
    }

    /// Of four, the server has confirmed the first two and has been sent the third.
    fn after_a_loss(
        stay: u64,
        message_number: u64,
    ) -> (Vec<(u64, u8)>, Vec<crate::session::doubt::RawDoubt>) {
        let (mut messages, mut doubts) = (MessageOutbox::default(), DoubtQueue::default());
        (1..=3).for_each(|n| messages.push(vec![n]).unwrap());
        messages.handle_switch(Progress { stay: 7, message_number: 10, input_number: 0 }, false, &mut doubts);
        assert_eq!(written(&mut messages), [(11, 1), (12, 2), (13, 3)]);
        messages.handle_confirmation(7, 12);
        messages.handle_confirmation(6, 13);
        messages.push(vec![4]).unwrap();
        messages.handle_switch(Progress { stay, message_number, input_number: 0 }, false, &mut doubts);
        (written(&mut messages), doubts.0.into())
    }

    #[test]
    fn a_new_connection_sends_what_the_game_has_not_had() {
        assert_eq!(after_a_loss(7, 12), (vec![(13, 3), (14, 4)], vec![]));
        assert_eq!(after_a_loss(7, 13), (vec![(14, 4)], vec![]));
    }

    #[test]
    fn what_a_lost_seat_another_program_or_a_restore_leaves_open_is_handed_back() {
        assert_eq!(after_a_loss(8, 0), (vec![(1, 4)], vec![Doubt::Message(vec![3])]));
        assert_eq!(after_a_loss(7, 20), (vec![(21, 4)], vec![Doubt::Message(vec![3])]));
        assert_eq!(
            after_a_loss(7, 10),
            (vec![(11, 4)], vec![Doubt::MessagesUndone(2), Doubt::Message(vec![3])])
        );
    }
}
