//! The same messages over a WebSocket, for networks and browsers that have no QUIC.
//!
//! Each binary message of the socket is a [`Packet`]. The stream and the datagrams share the socket, so the server
//! cannot slow a client's stream by not reading. It gives credit instead, as HTTP/2 does.

use super::{CloseCode, FRAME_PREFIX_BYTES, WireError};

/// Where a server's HTTP listeners take a WebSocket.
pub const SOCKET_PATH: &str = "/api/socket";
/// How much of a client's stream may be on its way or unread, by [`Packet::cost_bytes`].
pub const WINDOW_BYTES: usize = 16 << 10;
/// How much more each [`Packet::Credit`] lets it send.
pub const CREDIT_BYTES: usize = 4 << 10;
/// The first of the status codes that RFC 6455 leaves to applications.
const FIRST_STATUS: u16 = 4000;

/// One binary message of a WebSocket.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Packet<'a> {
    /// One whole message of the stream, with no length before it.
    Stream(&'a [u8]),
    /// What QUIC would carry as a datagram.
    Datagram(&'a [u8]),
    /// The server has read another [`CREDIT_BYTES`] of the client's stream.
    Credit,
}

impl<'a> Packet<'a> {
    /// The packet in these bytes.
    pub fn decode(bytes: &'a [u8]) -> Result<Self, WireError> {
        match bytes {
            [0, message @ ..] => Ok(Self::Stream(message)),
            [1, message @ ..] => Ok(Self::Datagram(message)),
            [2] => Ok(Self::Credit),
            _ => Err(WireError::Invalid("a WebSocket message is of an unknown kind")),
        }
    }

    /// Its bytes.
    pub fn encode(self) -> Vec<u8> {
        match self {
            Self::Stream(message) => [&[0], message].concat(),
            Self::Datagram(message) => [&[1], message].concat(),
            Self::Credit => vec![2],
        }
    }

    /// How much of the window one message of the stream takes.
    pub fn cost_bytes(message: &[u8]) -> usize {
        FRAME_PREFIX_BYTES + message.len()
    }
}

/// The status with which a WebSocket is closed for this code.
pub fn status_of(code: CloseCode) -> u16 {
    FIRST_STATUS + code.0.min(999) as u16
}

/// The code that a WebSocket's status stands for. Browsers and proxies close with statuses that stand for none.
pub fn code_of(status: u16) -> Option<CloseCode> {
    status.checked_sub(FIRST_STATUS).map(|code| CloseCode(code.into()))
}
