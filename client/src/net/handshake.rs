//! Making a QUIC connection, and saying why one ended.

use std::sync::Arc;
use std::time::Duration;

use quinn::{AckFrequencyConfig, Connection, ConnectionError, TransportErrorCode, VarInt};
use stigma_protocol::wire::CloseCode;
use tokio::task::JoinSet;
use tokio::time::timeout;

use super::Sockets;
use super::{ServerAddress, tls};
use crate::Error;

pub(crate) const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
/// For a node that another has pointed to. It allows for two lost packets; after that, it is better to ask elsewhere.
pub(crate) const NODE_HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(4);
/// Longer than either end's own timeout, which can tell the other why.
const IDLE_TIMEOUT_MS: u32 = 20_000;

/// Tries every address at once, as Happy Eyeballs does: `localhost` often names one on which the server does not listen.
pub(crate) async fn handshake(
    sockets: &Sockets,
    server: &ServerAddress,
    time_allowed: Duration,
) -> Result<Connection, Error> {
    let addresses: Vec<_> = server.quic.iter().map(ToString::to_string).collect();
    let no_answer = Error::NoAnswer { address: addresses.join(" or ") };
    let mut config = quinn::ClientConfig::new(Arc::new(tls::pinned_to(server.certificate_sha256)));
    config.transport_config(Arc::new(transport()));

    let (mut attempts, mut failure) = (JoinSet::new(), no_answer.clone());
    for &address in &server.quic {
        let detour = (sockets.detour)(address).map_err(|error| Error::Start(error.to_string()));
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
    acks.ack_eliciting_threshold(8_u32.into());
    let mut transport = quinn::TransportConfig::default();
    transport
        .ack_frequency_config(Some(acks))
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

pub(crate) fn explain(error: ConnectionError) -> Error {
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
