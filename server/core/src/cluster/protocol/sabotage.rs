//! Bugs that the tests put into the protocol on purpose.

use super::message::ChannelCounts;

/// A bug that is put in on purpose, to show that the checks catch it.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Sabotage {
    OfferBeforeSync,
    AnswerBeforeSync,
    /// What enters the region of a node that is down stays with its own, and meets nothing there.
    FlyOnThroughAbsent,
}

impl Sabotage {
    pub(super) fn durable(self, durable: ChannelCounts, present: ChannelCounts) -> ChannelCounts {
        match self {
            Self::OfferBeforeSync => ChannelCounts { sent: present.sent, ..durable },
            Self::AnswerBeforeSync => ChannelCounts { accepted: present.accepted, ..durable },
            Self::FlyOnThroughAbsent => durable,
        }
    }
}
