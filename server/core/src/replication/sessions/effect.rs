//! What the sessions ask of the connections.

use stigma_protocol::wire::{CloseCode, ServerMessage, Update};

use crate::error::Error;

/// A reason has to fit in one packet.
const REASON_BYTES_MAX: usize = 512;

/// Something to do to a connection.
#[derive(Debug)]
#[expect(clippy::large_enum_variant, reason = "each lasts for one tick, and a box would cost an allocation")]
pub enum Effect {
    /// Send this on its stream.
    Message(ServerMessage),
    /// Send this as a datagram.
    Update(Update),
    /// Close it. Its session is over, or never began.
    Dismiss(Dismissal),
}

/// Why the server ends a connection.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Dismissal {
    /// For the client's program.
    pub code: CloseCode,
    /// For a person.
    pub reason: String,
}

impl Dismissal {
    /// A reason that is too long for one packet is cut.
    pub fn new(code: CloseCode, reason: impl ToString) -> Self {
        let mut reason = reason.to_string();
        reason.truncate(reason.floor_char_boundary(REASON_BYTES_MAX));
        Self { code, reason }
    }

    /// For a client whose input or message the runtime has refused.
    pub(super) fn for_refused(error: &Error) -> Self {
        // A player who has gone to another node may have left it since.
        let is_relayed = matches!(error, Error::TooManyLetters | Error::Absent(_));
        Self::new(if is_relayed { CloseCode::UNAVAILABLE } else { CloseCode::BAD_MESSAGE }, error.in_full())
    }

    /// Whether only the connection ends, and the player keeps their seat.
    pub fn may_return(&self) -> bool {
        matches!(
            self.code,
            CloseCode::STALLED | CloseCode::REPLACED | CloseCode::STOPPING | CloseCode::UNAVAILABLE
        )
    }
}
