//! Why a client could not join, or is no longer connected.

use stigma_protocol::schema::UnfitError;
use stigma_protocol::wire::{CloseCode, WireError};

/// Why a client could not join or send, or is no longer connected.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The text is not a server's HTTP address.
    #[error("{url:?} is not a server's address: {why}; write it like http://127.0.0.1:8080")]
    #[non_exhaustive]
    Url {
        /// The text.
        url: String,
        /// What is wrong with it.
        why: &'static str,
    },
    /// Nothing answers at the URL, or not as a Stigma server does.
    #[error("found no Stigma server at {url}: {why}")]
    #[non_exhaustive]
    Discovery {
        /// The URL.
        url: String,
        /// What happened instead.
        why: String,
    },
    /// A login, an input, a message or a view is too large or malformed.
    #[error(transparent)]
    Unsendable(WireError),
    /// A value is not of the game's type.
    #[error(transparent)]
    Unfit(#[from] UnfitError),
    /// The client does not have the server's [schema](crate::Client::schema).
    #[error("the client has yet to learn the game's types")]
    NoSchema,
    /// Too many messages are waiting for the server to confirm them. Try again later.
    #[error("256 messages are waiting for the server")]
    Busy,
    /// A thread or a socket could not be made.
    #[error("cannot start networking: {0}")]
    Start(String),
    /// The server's QUIC port is silent, and no WebSocket could be opened in its place.
    #[error("no answer from {address}: is UDP to it blocked?{}", websocket.iter().flat_map(|why| [" Also, ", why]).collect::<String>())]
    #[non_exhaustive]
    NoAnswer {
        /// The addresses that were tried.
        address: String,
        /// What became of the WebSocket, if one was tried.
        websocket: Option<String>,
    },
    /// No WebSocket could be opened.
    #[error("no WebSocket could be opened: {0}")]
    WebSocket(String),
    /// The server's certificate is not the expected one. If it was renewed, discover it again.
    #[error("the server's certificate is not the one that it announced")]
    Certificate,
    /// The server refused the client or ended its stay.
    #[error("the server closed the connection: {}", reason.replace(char::is_control, "\u{fffd}"))]
    #[non_exhaustive]
    Closed {
        /// Why, for programs.
        code: CloseCode,
        /// Why, in the server's words.
        reason: String,
    },
    /// The connection failed.
    #[error("the connection was lost: {0}")]
    Lost(String),
    /// The server broke the protocol.
    #[error("the server broke the protocol: {0}")]
    Protocol(#[from] WireError),
}

impl Error {
    /// Whether another connection might fare better.
    pub(crate) fn is_transient(&self) -> bool {
        match self {
            Self::Closed { code, .. } => {
                matches!(
                    *code,
                    CloseCode::STALLED | CloseCode::FULL | CloseCode::UNAVAILABLE | CloseCode::STOPPING
                )
            }
            other => matches!(
                other,
                Self::Lost(_) | Self::NoAnswer { .. } | Self::WebSocket(_) | Self::Certificate
            ),
        }
    }
}
