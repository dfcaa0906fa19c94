//! What a client cannot vouch for.

use std::collections::VecDeque;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use stigma_protocol::wire::{WireError, decode_value};

/// Beyond this many that the game has not taken, the oldest make way.
const DOUBTS_MAX: usize = 1024;

/// An exception to the rule that messages and notices arrive once and in order.
///
/// There is none for a lost connection or a handoff. They come of a crash of the server, a seat that was lost or taken over, or a client
/// that has fallen far behind. `Message` and `Notice` are the game's types.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Doubt<Message, Notice> {
    /// The game may or may not have had this message, and it is not sent again.
    Message(Message),
    /// The server has gone back to before this many of the last messages that it had confirmed, as after a `restore`.
    MessagesUndone(u64),
    /// This notice has come, but the server has since gone back to before it. What it told of may not have happened, or
    /// may happen and be told again.
    Notice(Notice),
    /// Some notices may not have come.
    NoticesMissed,
    /// This client has taken a seat that another had, as after a reload or on a second login. Its first notices may have
    /// come to that one too, and some may have come to neither.
    SeatTakenOver,
}

pub(crate) type RawDoubt = Doubt<Vec<u8>, Arc<[u8]>>;

impl RawDoubt {
    pub(crate) fn decode<M: DeserializeOwned, N: DeserializeOwned>(self) -> Result<Doubt<M, N>, WireError> {
        Ok(match self {
            Self::Message(bytes) => Doubt::Message(decode_value(&bytes)?),
            Self::MessagesUndone(count) => Doubt::MessagesUndone(count),
            Self::Notice(bytes) => Doubt::Notice(decode_value(&bytes)?),
            Self::NoticesMissed => Doubt::NoticesMissed,
            Self::SeatTakenOver => Doubt::SeatTakenOver,
        })
    }
}

/// The doubts that the game has yet to take, oldest first.
#[derive(Default)]
pub(crate) struct DoubtQueue(pub(crate) VecDeque<RawDoubt>);

impl DoubtQueue {
    pub(crate) fn push(&mut self, doubt: RawDoubt) {
        if doubt == Doubt::NoticesMissed && self.0.back() == Some(&doubt) {
            return;
        }
        if self.0.len() == DOUBTS_MAX {
            self.0.pop_front();
        }
        self.0.push_back(doubt);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_newest_1024_wait_for_the_game() {
        let mut doubts = DoubtQueue::default();
        (0..1030).for_each(|count| doubts.push(Doubt::MessagesUndone(count)));
        assert_eq!(doubts.0, Vec::from_iter((6..1030).map(Doubt::MessagesUndone)));
    }
}
