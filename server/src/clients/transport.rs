//! What carries a client's messages, and how that ends.

use std::time::Duration;

use bytes::Bytes;
use stigma_core::replication::Dismissal;
use stigma_protocol::wire::{CloseCode, Message, WireError};

pub(crate) const STOPPING_REASON: &str = "the server is stopping";

/// One client's connection: a stream of messages and datagrams, each way.
pub(crate) trait Transport: Sync {
    /// The encoding of the stream's next message, unless the stream has ended between two.
    fn read_message<M: Message>(&self) -> impl Future<Output = Result<Option<Bytes>, Disconnect>> + Send;

    fn send_message(&self, message: &[u8]) -> impl Future<Output = Result<(), Disconnect>> + Send;

    fn read_datagram(&self) -> impl Future<Output = Result<Bytes, Disconnect>> + Send;

    /// Sends the update with this number, or drops it. Stale motion must not pile up on the way.
    fn send_update(
        &self,
        number: u64,
        update: Vec<u8>,
    ) -> impl Future<Output = Result<(), Disconnect>> + Send;

    /// Hears that the client has had the update with this number.
    fn note_receipt(&self, _number: u64) {}

    fn round_trip(&self) -> Duration;
}

/// Why a connection ends.
#[derive(Clone)]
pub(crate) enum Disconnect {
    ByServer(Dismissal),
    ByClient(CloseCode, String),
    Lost(String),
}

impl Disconnect {
    pub(crate) fn dismiss(code: CloseCode, reason: impl ToString) -> Self {
        Self::ByServer(Dismissal::new(code, reason))
    }

    /// Whether the player should keep their seat for a while.
    pub(super) fn may_return(&self) -> bool {
        match self {
            Self::ByServer(dismissal) => dismissal.may_return(),
            Self::ByClient(code, _) => *code == CloseCode::STALLED,
            Self::Lost(_) => true,
        }
    }

    /// The reason in one word, and in full.
    pub(super) fn describe(&self) -> (String, &str) {
        match self {
            Self::ByServer(Dismissal { code, reason }) => (code.to_string(), reason),
            Self::ByClient(_, reason) => (if self.may_return() { "moved" } else { "left" }.into(), reason),
            Self::Lost(reason) => ("lost".into(), reason),
        }
    }
}

impl From<WireError> for Disconnect {
    fn from(error: WireError) -> Self {
        Self::dismiss(CloseCode::BAD_MESSAGE, error)
    }
}
