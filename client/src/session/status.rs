//! What a game can read of a session's state and traffic.

use std::time::Duration;

use crate::net::Connection;

/// How a client's connection stands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Status {
    /// It has yet to get in.
    #[default]
    Joining,
    /// It is in.
    Playing,
    /// It has lost its connection, and is making another.
    Resuming,
    /// It is over, and [`Client::error`](crate::Client::error) says why.
    Ended,
}

/// What carries a connection.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Transport {
    /// QUIC, over UDP. A lost packet holds up no later motion.
    #[default]
    Quic,
    /// A WebSocket on the server's HTTP address, for networks that block UDP.
    WebSocket,
}

/// `quic` or `websocket`.
impl std::fmt::Display for Transport {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::Quic => "quic",
            Self::WebSocket => "websocket",
        })
    }
}

/// What a client's connections have carried so far.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Traffic {
    /// UDP payload from the server, with QUIC's handshake, headers and acknowledgements. On a WebSocket it is the
    /// packets, without the bytes of the layers below.
    pub bytes_received: u64,
    /// UDP payload to the server, counted likewise.
    pub bytes_sent: u64,
    /// The bytes of the server's messages alone.
    pub payload_bytes_received: u64,
    /// How many times a body's motion was corrected.
    pub corrections: u64,
    /// The bytes of those corrections.
    pub correction_bytes: u64,
    /// How many notices were dropped because 4 MiB of them had not been taken.
    pub notices_dropped: u64,
    /// How many times it has come back after a lost connection.
    pub resumes: u64,
    /// How many times it has followed the player to another node of a cluster, in mid-play.
    pub handoffs: u64,
    /// The network's round trip.
    pub round_trip: Duration,
}

impl Traffic {
    /// These counts plus those of one more connection.
    pub(super) fn with(self, connection: &Connection) -> Self {
        let [received_bytes, sent_bytes] = connection.carried_bytes();
        Self {
            bytes_received: self.bytes_received + received_bytes,
            bytes_sent: self.bytes_sent + sent_bytes,
            ..self
        }
    }
}
