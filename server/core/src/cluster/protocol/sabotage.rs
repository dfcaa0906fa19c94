//! Bugs that the tests put into the protocol on purpose.

use super::message::ChannelCounts;

/// A bug that is put in on purpose, to show that the checks catch it.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Sabotage {
    OfferBeforeSync,
    AnswerBeforeSync,
}

impl Sabotage {
    pub(super) fn durable(self, durable: ChannelCounts, present: ChannelCounts) -> ChannelCounts {
        match self {
            Self::OfferBeforeSync => ChannelCounts { sent: present.sent, ..durable },
            Self::AnswerBeforeSync => ChannelCounts { accepted: present.accepted, ..durable },
        }
    }
}
