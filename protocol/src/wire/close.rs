//! Why a connection ends.

use std::fmt;

/// The application error code with which a QUIC connection is closed. Words for people go with it.
///
/// A newer peer may send a code that has no name here.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct CloseCode(pub u32);

impl CloseCode {
    /// The client is leaving.
    pub const LEFT: Self = Self(0);
    /// The server is stopping.
    pub const STOPPING: Self = Self(1);
    /// The server has no room for another player.
    pub const FULL: Self = Self(2);
    /// The two ends speak different versions, or play different games.
    pub const VERSION: Self = Self(3);
    /// A message was malformed, too large or out of place.
    pub const BAD_MESSAGE: Self = Self(4);
    /// The client sent too many datagrams.
    pub const TOO_FAST: Self = Self(5);
    /// The client stopped sending or reading.
    pub const STALLED: Self = Self(6);
    /// The server failed.
    pub const FAULT: Self = Self(7);
    /// The token is missing, forged or out of date.
    pub const TOKEN: Self = Self(8);
    /// The player has come in on another connection.
    pub const REPLACED: Self = Self(9);
    /// The game has refused the player or sent them away.
    pub const DISMISSED: Self = Self(10);
    /// The client is a page whose origin the server does not allow.
    pub const ORIGIN: Self = Self(11);
    /// The node of a cluster that has the player is down, or cannot take them yet. Try again.
    pub const UNAVAILABLE: Self = Self(12);
}

/// One word, fit for a log field or a metric's label.
impl fmt::Display for CloseCode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match *self {
            Self::LEFT => "left",
            Self::STOPPING => "stopping",
            Self::FULL => "full",
            Self::VERSION => "version",
            Self::BAD_MESSAGE => "bad_message",
            Self::TOO_FAST => "too_fast",
            Self::STALLED => "stalled",
            Self::FAULT => "fault",
            Self::TOKEN => "token",
            Self::REPLACED => "replaced",
            Self::DISMISSED => "dismissed",
            Self::ORIGIN => "origin",
            Self::UNAVAILABLE => "unavailable",
            _ => "unknown",
        })
    }
}
