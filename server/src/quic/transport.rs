//! One client's QUIC connection, bare or with a browser's WebTransport on top.

use std::time::Duration;

use bytes::Bytes;
use quinn::crypto::rustls::HandshakeData;
use quinn::{Connection, ConnectionError, Incoming};
use stigma_protocol::wire::{self, CloseCode, FRAME_PREFIX_BYTES, Message};
use tokio::sync::{Mutex, OnceCell};
use tokio::time::timeout;
use web_transport_quinn::{
    ReadExactError, RecvStream, Request, SendStream, Session, SessionError, WebTransportError,
};

use crate::auth::Origins;
use crate::clients::{self, AcceptContext, Arrival, Disconnect, STOPPING_REASON, Transport};
use crate::net::{Ticket, bind};

pub(super) const BROWSER_ALPN: &[u8] = web_transport_quinn::ALPN.as_bytes();
/// A browser that is leaving may reset its stream before it says so.
const LAST_WORD_TIMEOUT: Duration = Duration::from_secs(1);

struct Quic {
    session: Session,
    is_browser: bool,
    stream: OnceCell<(Mutex<SendStream>, Mutex<RecvStream>)>,
}

/// Serves one connection from its handshake to its end.
pub(super) async fn run(incoming: Incoming, ticket: Ticket, context: &AcceptContext) {
    let address = bind::canonical(incoming.remote_address());
    let handshake = async { Quic::open(incoming.await.ok()?, &context.origins).await };
    let Ok(Some((quic, is_origin_allowed))) = timeout(context.timeout, handshake).await else {
        tracing::debug!(%address, "a handshake failed");
        return context.metrics.record_disconnect("handshake".into());
    };
    let transport = if quic.is_browser { "webtransport" } else { "quic" };
    let arrival = Arrival { address, is_local: address.ip().is_loopback(), is_origin_allowed, transport };
    let mut stopping = quic.is_browser.then(|| context.stopping.subscribe());
    if let Some(dismissal) = clients::serve(&quic, arrival, || drop(ticket), stopping.as_mut(), context).await
    {
        quic.session.close(dismissal.code.0, dismissal.reason.as_bytes());
    }
    if quic.is_browser {
        // A browser's close message may still be on its way. A stop waits for as long as `stopping` is held.
        quic.session.closed().await;
    }
}

impl Quic {
    /// For a browser, this waits for its request. It also says whether the request's origin is allowed.
    async fn open(connection: Connection, origins: &Origins) -> Option<(Self, bool)> {
        let handshake = connection.handshake_data()?.downcast::<HandshakeData>().ok()?;
        let is_browser = handshake.protocol.as_deref() == Some(BROWSER_ALPN);
        let (session, is_allowed) = if is_browser {
            let request = Request::accept(connection).await.ok()?;
            let is_allowed = origins.allow(&request.headers, request.url.host_str());
            (request.ok().await.ok()?, is_allowed)
        } else {
            (Session::raw(connection), true)
        };
        Some((Self { session, is_browser, stream: OnceCell::new() }, is_allowed))
    }

    async fn stream(&self) -> Result<&(Mutex<SendStream>, Mutex<RecvStream>), Disconnect> {
        let accept =
            async || self.session.accept_bi().await.map(|(send, receive)| (send.into(), receive.into()));
        self.stream.get_or_try_init(accept).await.map_err(|error| self.explain(error))
    }

    /// Why a read or a write has failed: the connection has closed, or else the client has done `wrong`.
    async fn blame(&self, wrong: &str) -> Disconnect {
        if self.is_browser {
            let _ = timeout(LAST_WORD_TIMEOUT, self.session.closed()).await;
        }
        let closed = self.session.close_reason();
        closed.map_or_else(|| Disconnect::dismiss(CloseCode::BAD_MESSAGE, wrong), |error| self.explain(error))
    }

    fn explain(&self, error: SessionError) -> Disconnect {
        match error {
            SessionError::WebTransportError(WebTransportError::Closed(code, _)) => {
                Disconnect::ByClient(CloseCode(code), error.to_string())
            }
            SessionError::ConnectionError(ConnectionError::LocallyClosed) if !self.is_browser => {
                Disconnect::dismiss(CloseCode::STOPPING, STOPPING_REASON)
            }
            _ => Disconnect::Lost(error.to_string()),
        }
    }
}

impl Transport for Quic {
    async fn read_message<M: Message>(&self) -> Result<Option<Bytes>, Disconnect> {
        let mut stream = self.stream().await?.1.lock().await;
        let cut_short = || self.blame("the stream ended before its message did");
        let mut prefix = [0; FRAME_PREFIX_BYTES];
        match stream.read_exact(&mut prefix).await {
            Err(ReadExactError::FinishedEarly(0)) => return Ok(None),
            Err(_) => return Err(cut_short().await),
            Ok(()) => {}
        }
        let mut bytes = vec![0; wire::frame_bytes::<M>(prefix)?];
        match stream.read_exact(&mut bytes).await {
            Ok(()) => Ok(Some(bytes.into())),
            Err(_) => Err(cut_short().await),
        }
    }

    async fn send_message(&self, message: &[u8]) -> Result<(), Disconnect> {
        match self.stream().await?.0.lock().await.write_all(&wire::framed(message)).await {
            Ok(()) => Ok(()),
            Err(_) => Err(self.blame("the client has stopped its stream").await),
        }
    }

    async fn read_datagram(&self) -> Result<Bytes, Disconnect> {
        self.session.read_datagram().await.map_err(|error| self.explain(error))
    }

    async fn send_update(&self, _: u64, update: Vec<u8>) -> Result<(), Disconnect> {
        match self.session.send_datagram(update.into()) {
            Ok(()) => Ok(()),
            Err(_) => Err(self.blame("the client must take datagrams of 1,100 bytes").await),
        }
    }

    fn round_trip(&self) -> Duration {
        self.session.rtt()
    }
}
