//! A QUIC connection that is pinned to a certificate's hash.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use quinn::{
    AckFrequencyConfig, Connection, ConnectionError, RecvStream, SendStream, TransportErrorCode, VarInt,
};
use stigma_protocol::wire::{self, ACK_DELAY_MAX, CloseCode, FRAME_PREFIX_BYTES, ServerMessage};
use tokio::sync::Mutex;
use tokio::task::JoinSet;
use tokio::time::timeout;

use super::{ServerAddress, Sockets, tls};
use crate::Error;

/// Longer than either end's own timeout, which can tell the other why.
const IDLE_TIMEOUT_MS: u32 = 20_000;
/// A first packet that is lost is sent again after three times this, which is before a WebSocket takes over.
const ASSUMED_ROUND_TRIP: Duration = Duration::from_millis(100);

pub(crate) struct Quic {
    pub(super) connection: Connection,
    send: Mutex<SendStream>,
    receive: Mutex<RecvStream>,
}

impl Quic {
    pub(super) async fn open(
        sockets: &Sockets,
        server: &ServerAddress,
        time_allowed: Duration,
    ) -> Result<Self, Error> {
        let connection = handshake(sockets, server, time_allowed).await?;
        let opened = timeout(time_allowed, connection.open_bi()).await;
        let (send, receive) =
            opened.map_err(|_| Error::Lost("the server takes no stream".into()))?.map_err(explain)?;
        Ok(Self { connection, send: send.into(), receive: receive.into() })
    }

    pub(super) async fn send_message(&self, message: &[u8]) -> Result<(), Error> {
        self.send.lock().await.write_all(&wire::framed(message)).await.map_err(|error| self.broken(error))
    }

    pub(super) async fn read_message(&self) -> Result<Bytes, Error> {
        let (mut stream, mut prefix) = (self.receive.lock().await, [0; FRAME_PREFIX_BYTES]);
        stream.read_exact(&mut prefix).await.map_err(|error| self.broken(error))?;
        let mut bytes = vec![0; wire::frame_bytes::<ServerMessage>(prefix)?];
        stream.read_exact(&mut bytes).await.map_err(|error| self.broken(error))?;
        Ok(bytes.into())
    }

    pub(super) fn send_datagram(&self, datagram: Vec<u8>) -> Result<(), Error> {
        self.connection.send_datagram(datagram.into()).map_err(|error| self.broken(error))
    }

    pub(super) async fn read_datagram(&self) -> Result<Bytes, Error> {
        self.connection.read_datagram().await.map_err(explain)
    }

    /// Why a read or write failed. If the connection is closed, that says more than `error` does.
    fn broken(&self, error: impl ToString) -> Error {
        self.connection.close_reason().map_or_else(|| Error::Lost(error.to_string()), explain)
    }
}

/// Tries every address at once, as Happy Eyeballs does: `localhost` often names one on which the server does not listen.
async fn handshake(
    sockets: &Sockets,
    server: &ServerAddress,
    time_allowed: Duration,
) -> Result<Connection, Error> {
    if server.quic.is_empty() {
        return Err(Error::Lost("the name of the server's QUIC listener has no address".into()));
    }
    let addresses: Vec<_> = server.quic.iter().map(ToString::to_string).collect();
    let no_answer = Error::NoAnswer { address: addresses.join(" or "), websocket: None };
    let mut config = quinn::ClientConfig::new(Arc::new(tls::pinned_to(server.certificate_sha256)));
    config.transport_config(Arc::new(transport()));

    let (mut attempts, mut failure) = (JoinSet::new(), no_answer.clone());
    for &address in &server.quic {
        let detour = sockets
            .detour
            .as_ref()
            .map_or(Ok(address), |detour| detour(address))
            .map_err(|error| Error::Start(error.to_string()));
        let attempt = detour.and_then(|address| {
            let connecting = sockets.endpoint_for(address)?.connect_with(config.clone(), address, "stigma");
            connecting.map_err(|error| Error::Lost(error.to_string()))
        });
        match attempt {
            Ok(connecting) => drop(attempts.spawn(timeout(time_allowed, connecting))),
            Err(error) => failure = error,
        }
    }
    let mut answer = None;
    while let Some(Ok(outcome)) = attempts.join_next().await {
        match outcome {
            Ok(Ok(connection)) => return Ok(connection),
            Ok(Err(error)) => answer = Some(explain(error)),
            Err(_) => failure = no_answer.clone(),
        }
    }
    Err(answer.unwrap_or(failure))
}

fn transport() -> quinn::TransportConfig {
    // By default every second packet is acknowledged at once, with no wait for an update to ride on.
    let mut acks = AckFrequencyConfig::default();
    acks.ack_eliciting_threshold(8_u32.into()).max_ack_delay(Some(ACK_DELAY_MAX));
    let mut transport = quinn::TransportConfig::default();
    transport
        .ack_frequency_config(Some(acks))
        .initial_rtt(ASSUMED_ROUND_TRIP)
        .max_idle_timeout(Some(VarInt::from_u32(IDLE_TIMEOUT_MS).into()))
        .max_concurrent_bidi_streams(0_u32.into())
        .max_concurrent_uni_streams(0_u32.into())
        .stream_receive_window((256_u32 << 10).into())
        .datagram_receive_buffer_size(Some(32 << 10))
        // Each report replaces those before it, so a queue of them would only be stale.
        .datagram_send_buffer_size(2 << 10)
        // Nothing that a client sends is large enough to gain from it.
        .mtu_discovery_config(None);
    transport
}

fn explain(error: ConnectionError) -> Error {
    match error {
        ConnectionError::ApplicationClosed(close) => Error::Closed {
            code: CloseCode(close.error_code.into_inner().try_into().unwrap_or(u32::MAX)),
            reason: String::from_utf8_lossy(&close.reason).into_owned(),
        },
        ConnectionError::TransportError(error)
            if error.code == TransportErrorCode::crypto(tls::WRONG_CERTIFICATE.into()) =>
        {
            Error::Certificate
        }
        ConnectionError::ConnectionClosed(close)
            if close.error_code == TransportErrorCode::CONNECTION_REFUSED =>
        {
            Error::Closed {
                code: CloseCode::FULL,
                reason: "it cannot take another connection just now".into(),
            }
        }
        ConnectionError::TimedOut => Error::Lost("the server has gone silent".into()),
        other => Error::Lost(other.to_string()),
    }
}
