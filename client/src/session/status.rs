//! What a game can read of a session's state and traffic.

use std::time::Duration;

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

/// What a client's connections have carried so far.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Traffic {
    /// UDP payload from the server, with QUIC's handshake, headers and acknowledgements.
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
    /// QUIC's estimate of the round trip.
    pub round_trip: Duration,
}

impl Traffic {
    /// These counts plus those of one more connection.
    pub(super) fn with(self, connection: &quinn::Connection) -> Self {
        let stats = connection.stats();
        let (bytes_received, bytes_sent) =
            (self.bytes_received + stats.udp_rx.bytes, self.bytes_sent + stats.udp_tx.bytes);
        Self { bytes_received, bytes_sent, ..self }
    }
}
