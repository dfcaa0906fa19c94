//! One client's QUIC connection, bare or with a browser's WebTransport on top, and how it ends.

use std::time::Duration;

use quinn::crypto::rustls::HandshakeData;
use quinn::{Connection, ConnectionError};
use stigma_core::replication::Dismissal;
use stigma_protocol::wire::{CloseCode, WireError};
use tokio::time::timeout;
use web_transport_quinn::{Request, Session, SessionError, WebTransportError};

use crate::auth::{Origins, REFUSAL};

pub(super) const BROWSER_ALPN: &[u8] = web_transport_quinn::ALPN.as_bytes();
pub(crate) const STOPPING_REASON: &str = "the server is stopping";
/// A browser that is leaving may reset its stream before it says so.
const LAST_WORD_TIMEOUT: Duration = Duration::from_secs(1);

/// Why a connection ends.
pub(super) enum Disconnect {
    ByServer(Dismissal),
    Closed(SessionError),
}

impl Disconnect {
    pub(super) fn dismiss(code: CloseCode, reason: impl ToString) -> Self {
        Self::ByServer(Dismissal::new(code, reason))
    }

    /// Whether the player should keep their seat for a while.
    pub(super) fn may_return(&self) -> bool {
        match self {
            Self::ByServer(dismissal) => dismissal.may_return(),
            Self::Closed(SessionError::WebTransportError(WebTransportError::Closed(code, _))) => {
                *code == CloseCode::STALLED.0
            }
            Self::Closed(_) => true,
        }
    }
}

impl From<SessionError> for Disconnect {
    fn from(error: SessionError) -> Self {
        Self::Closed(error)
    }
}

impl From<WireError> for Disconnect {
    fn from(error: WireError) -> Self {
        Self::dismiss(CloseCode::BAD_MESSAGE, error)
    }
}

pub(super) struct Transport {
    pub(super) session: Session,
    pub(super) is_browser: bool,
    is_allowed: bool,
}

impl Transport {
    /// For a browser, this waits for its request.
    pub(super) async fn open(connection: Connection, origins: &Origins) -> Option<Self> {
        let handshake = connection.handshake_data()?.downcast::<HandshakeData>().ok()?;
        if handshake.protocol.as_deref() != Some(BROWSER_ALPN) {
            return Some(Self { session: Session::raw(connection), is_browser: false, is_allowed: true });
        }
        let request = Request::accept(connection).await.ok()?;
        let is_allowed = origins.allow(&request.headers, request.url.host_str());
        // A page is never told why a request was rejected, but it is told why a session was closed.
        Some(Self { session: request.ok().await.ok()?, is_browser: true, is_allowed })
    }

    pub(super) fn check_origin(&self) -> Result<(), Disconnect> {
        if self.is_allowed { Ok(()) } else { Err(Disconnect::dismiss(CloseCode::ORIGIN, REFUSAL)) }
    }

    /// Why a read or a write has failed: the connection has closed, or else the client has done `wrong`.
    pub(super) async fn blame(&self, wrong: &str) -> Disconnect {
        if self.is_browser {
            let _ = timeout(LAST_WORD_TIMEOUT, self.session.closed()).await;
        }
        self.session
            .close_reason()
            .map_or_else(|| Disconnect::dismiss(CloseCode::BAD_MESSAGE, wrong), Disconnect::Closed)
    }

    /// Closes the connection. Gives the reason in one word, and in full.
    pub(super) fn close(&self, end: Disconnect) -> (String, String) {
        let may_return = end.may_return();
        match end {
            Disconnect::Closed(error) if !may_return => ("left".into(), error.to_string()),
            Disconnect::Closed(SessionError::ConnectionError(ConnectionError::LocallyClosed))
                if !self.is_browser =>
            {
                ("stopping".into(), STOPPING_REASON.into())
            }
            Disconnect::Closed(error @ SessionError::WebTransportError(WebTransportError::Closed(..))) => {
                ("moved".into(), error.to_string())
            }
            Disconnect::Closed(error) => ("lost".into(), error.to_string()),
            Disconnect::ByServer(Dismissal { code, reason }) => {
                self.session.close(code.0, reason.as_bytes());
                (code.to_string(), reason)
            }
        }
    }
}
