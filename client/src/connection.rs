//! The task that carries one client's messages.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, Instant};

use quinn::{Connection, ConnectionError, RecvStream, TransportErrorCode, VarInt};
use stigma_protocol::wire::{self, CloseCode, FRAME_PREFIX_BYTES, Hello, Message, ServerMessage};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use crate::connector::Sockets;
use crate::session::Shared;
use crate::{Error, ServerAddress, tls};

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(5);
/// The wait for a ship after the handshake.
const JOIN_TIMEOUT: Duration = Duration::from_secs(20);
const IDLE_TIMEOUT_MS: u32 = 10_000;
/// Keeps a game that steers on every frame well under the server's limit.
const REPORT_GAP_MIN: Duration = Duration::from_millis(8);
/// The gap between reports while an input is unconfirmed.
const REPORT_GAP_URGENT: Duration = Duration::from_millis(30);
/// The gap when there is nothing to say. These reports also keep the connection alive.
const REPORT_GAP_MAX: Duration = Duration::from_millis(500);

/// Joins, and carries messages until the connection ends; then says why in `shared`.
pub(crate) async fn run(shared: Arc<Shared>, sockets: Arc<Sockets>, server: ServerAddress, name: String) {
    let Err(error) = fly(&shared, &sockets, &server, Hello::new(name)).await;
    let mut session = shared.lock();
    if let Some(connection) = &session.connection {
        let code = if matches!(error, Error::Protocol(_)) { CloseCode::BAD_MESSAGE } else { CloseCode::LEFT };
        connection.close(code.0.into(), error.to_string().as_bytes());
    }
    session.error = Some(error);
    shared.settled.notify_all();
}

async fn fly(
    shared: &Shared,
    sockets: &Sockets,
    server: &ServerAddress,
    hello: Hello,
) -> Result<Infallible, Error> {
    let hello = hello.validate().and_then(|()| wire::encode_frame(&hello)).map_err(Error::Name)?;
    let turn = sockets.turns.acquire().await;
    let connection = handshake(sockets, server).await?;
    shared.lock().connection = Some(connection.clone());

    let join = async {
        let mut receive = greet(&connection, &hello).await?;
        while !shared.lock().joined {
            read_message(&connection, &mut receive, shared).await?;
        }
        Ok::<_, Error>(receive)
    };
    let stream = async {
        let no_ship = |_| Error::Lost(format!("the server gave no ship in {JOIN_TIMEOUT:?}"));
        let mut receive = timeout(JOIN_TIMEOUT, join).await.map_err(no_ship)??;
        drop(turn);
        shared.settled.notify_all();
        loop {
            read_message(&connection, &mut receive, shared).await?;
        }
    };
    tokio::select! {
        end = stream => end,
        end = read_updates(&connection, shared) => end,
        end = send_reports(&connection, shared) => end,
    }
}

/// Tries every address at once: `localhost` often names one on which the server does not listen.
async fn handshake(sockets: &Sockets, server: &ServerAddress) -> Result<Connection, Error> {
    let addresses: Vec<_> = server.quic.iter().map(ToString::to_string).collect();
    let no_answer = Error::NoAnswer { address: addresses.join(" or ") };
    let mut config = quinn::ClientConfig::new(Arc::new(tls::pinned_to(server.certificate_sha256)));
    config.transport_config(Arc::new(transport()));

    let (mut attempts, mut failure) = (JoinSet::new(), no_answer.clone());
    for &address in &server.quic {
        let attempt = sockets.endpoint_for(address).and_then(|endpoint| {
            let connecting = endpoint.connect_with(config.clone(), address, "stigma");
            connecting.map_err(|error| Error::Lost(error.to_string()))
        });
        match attempt {
            Ok(connecting) => drop(attempts.spawn(timeout(HANDSHAKE_TIMEOUT, connecting))),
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
    let mut transport = quinn::TransportConfig::default();
    transport
        .max_idle_timeout(Some(VarInt::from_u32(IDLE_TIMEOUT_MS).into()))
        .max_concurrent_bidi_streams(0_u32.into())
        .max_concurrent_uni_streams(0_u32.into())
        .stream_receive_window((256_u32 << 10).into())
        .datagram_receive_buffer_size(Some(32 << 10))
        // Each report replaces those before it, so a queue of them would only be stale.
        .datagram_send_buffer_size(1 << 10)
        // Nothing that a client sends is large enough to gain from it.
        .mtu_discovery_config(None);
    transport
}

async fn greet(connection: &Connection, hello: &[u8]) -> Result<RecvStream, Error> {
    let (mut send, receive) = connection.open_bi().await.map_err(explain)?;
    send.write_all(hello).await.map_err(|error| broken(connection, error))?;
    Ok(receive)
}

async fn read_message(
    connection: &Connection,
    stream: &mut RecvStream,
    shared: &Shared,
) -> Result<(), Error> {
    let mut prefix = [0; FRAME_PREFIX_BYTES];
    stream.read_exact(&mut prefix).await.map_err(|error| broken(connection, error))?;
    let mut bytes = vec![0; wire::frame_bytes::<ServerMessage>(prefix)?];
    stream.read_exact(&mut bytes).await.map_err(|error| broken(connection, error))?;
    let message = wire::decode(&bytes)?;
    shared.lock().handle_message(message, Instant::now())?;
    shared.news.notify_one();
    Ok(())
}

async fn read_updates(connection: &Connection, shared: &Shared) -> Result<Infallible, Error> {
    loop {
        let update = wire::decode(&connection.read_datagram().await.map_err(explain)?)?;
        shared.lock().handle_update(&update, Instant::now())?;
        shared.news.notify_one();
    }
}

async fn send_reports(connection: &Connection, shared: &Shared) -> Result<Infallible, Error> {
    let mut gap = REPORT_GAP_MAX;
    loop {
        let _ = timeout(gap - REPORT_GAP_MIN, shared.news.notified()).await;
        let report = shared.lock().report();
        connection.send_datagram(wire::encode(&report)?.into()).map_err(|error| broken(connection, error))?;
        gap = if report.inputs.is_empty() { REPORT_GAP_MAX } else { REPORT_GAP_URGENT };
        sleep(REPORT_GAP_MIN).await;
    }
}

/// Why a read or write failed. If the connection is closed, that says more than `error` does.
fn broken(connection: &Connection, error: impl ToString) -> Error {
    connection.close_reason().map_or_else(|| Error::Lost(error.to_string()), explain)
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
