//! The task that carries one client's messages. All decoding and encoding happens here, off the
//! tick thread.

use std::convert::Infallible;
use std::future::pending;
use std::sync::Arc;
use std::time::{Duration, Instant};

use quinn::{Connection, ConnectionError, Incoming, ReadError, ReadExactError, RecvStream, SendStream};
use quinn::{SendDatagramError, WriteError};
use stigma_protocol::wire::{self, CloseCode, FRAME_PREFIX_BYTES, Hello, Report, ServerMessage, Update};
use stigma_protocol::wire::{VERSION, WireError};
use tokio::sync::{Semaphore, mpsc};
use tokio::time::timeout;

use super::admission::Ticket;
use super::link::{Join, NetworkEnd, link};
use super::metrics::Metrics;
use crate::arena::Dismissal;

/// Twice what the client library sends at its busiest.
const REPORTS_PER_S_MAX: f64 = 250.0;
/// What a link may deliver at once after a pause.
const REPORT_BURST_MAX: f64 = 1000.0;

/// What every connection needs in order to join.
pub(super) struct Door {
    pub(super) joins: mpsc::Sender<Join>,
    pub(super) seats: Arc<Semaphore>,
    pub(super) timeout: Duration,
    pub(super) metrics: Arc<Metrics>,
}

enum End {
    ByServer(Dismissal),
    Closed(ConnectionError),
}

impl From<ConnectionError> for End {
    fn from(error: ConnectionError) -> Self {
        Self::Closed(error)
    }
}

impl From<WireError> for End {
    fn from(error: WireError) -> Self {
        dismiss(CloseCode::BAD_MESSAGE, error)
    }
}

fn dismiss(code: CloseCode, reason: impl ToString) -> End {
    End::ByServer(Dismissal::new(code, reason))
}

/// Serves one connection from its handshake to its end.
pub(super) async fn run(incoming: Incoming, ticket: Ticket, door: Arc<Door>) {
    let address = incoming.remote_address();
    let Ok(Ok(connection)) = timeout(door.timeout, incoming).await else {
        tracing::debug!(%address, "a handshake failed");
        return door.metrics.record_disconnect("handshake".into());
    };
    let seated = take_seat(&connection, &door).await;
    drop(ticket);
    match seated {
        // Anyone can cause these, as often as they like, so they stay out of the usual log.
        Err(end) => {
            let (reason, detail) = close(&connection, end, &door.metrics);
            tracing::debug!(%address, %reason, ?detail, "a client was refused");
        }
        Ok((name, stream, link)) => {
            door.metrics.joins.increment(1);
            tracing::info!(%address, ?name, "a player joined");
            let (reason, detail) =
                close(&connection, carry(&connection, stream, link, &door).await, &door.metrics);
            tracing::info!(%address, ?name, %reason, ?detail, "a player left");
        }
    }
}

/// Closes the connection and counts it. Gives the reason in one word, and in full.
fn close(connection: &Connection, end: End, metrics: &Metrics) -> (String, String) {
    let (reason, detail) = match end {
        End::Closed(error @ ConnectionError::ApplicationClosed(_)) => ("left".into(), error.to_string()),
        End::Closed(ConnectionError::LocallyClosed) => ("stopping".into(), "the server is stopping".into()),
        End::Closed(error) => ("lost".into(), error.to_string()),
        End::ByServer(Dismissal { code, reason }) => {
            connection.close(code.0.into(), reason.as_bytes());
            (code.to_string(), reason)
        }
    };
    metrics.record_disconnect(reason.clone());
    (reason, detail)
}

async fn take_seat(connection: &Connection, door: &Door) -> Result<(String, SendStream, NetworkEnd), End> {
    let late = |_| dismiss(CloseCode::STALLED, format!("no greeting came in {:?}", door.timeout));
    let (Hello { name, .. }, stream) =
        timeout(door.timeout, read_hello(connection)).await.map_err(late)??;
    let full = |_| dismiss(CloseCode::FULL, "the server is full");
    let (tick_end, network_end) = link(door.seats.clone().try_acquire_owned().map_err(full)?);
    door.joins.send(Join { name: name.clone(), link: tick_end }).await.map_err(|_| fault())?;
    Ok((name, stream, network_end))
}

async fn read_hello(connection: &Connection) -> Result<(Hello, SendStream), End> {
    let (send, mut receive) = connection.accept_bi().await?;
    let mut prefix = [0; FRAME_PREFIX_BYTES];
    read_exact(&mut receive, &mut prefix).await?;
    let mut bytes = vec![0; wire::frame_bytes::<Hello>(prefix)?];
    read_exact(&mut receive, &mut bytes).await?;
    match Hello::version_of(&bytes)? {
        VERSION => Ok((wire::decode(&bytes)?, send)),
        other => {
            let reason =
                format!("the server speaks version {VERSION} of the protocol, and the client {other}");
            Err(dismiss(CloseCode::VERSION, reason))
        }
    }
}

async fn read_exact(stream: &mut RecvStream, bytes: &mut [u8]) -> Result<(), End> {
    stream.read_exact(bytes).await.map_err(|error| match error {
        ReadExactError::ReadError(ReadError::ConnectionLost(error)) => End::Closed(error),
        _ => dismiss(CloseCode::BAD_MESSAGE, "the stream ended before the greeting did"),
    })
}

async fn carry(connection: &Connection, stream: SendStream, link: NetworkEnd, door: &Door) -> End {
    let NetworkEnd { reports, messages, updates, dismissal } = link;
    tokio::select! {
        biased;
        error = connection.closed() => End::Closed(error),
        dismissal = dismissal => dismissal.map_or_else(|_| fault(), End::ByServer),
        Err(end) = send_updates(connection, updates, &door.metrics) => end,
        Err(end) = send_messages(stream, messages, &door.metrics) => end,
        Err(end) = read_reports(connection, reports, door) => end,
    }
}

async fn read_reports(
    connection: &Connection,
    reports: mpsc::Sender<Report>,
    door: &Door,
) -> Result<Infallible, End> {
    let silent = |_| dismiss(CloseCode::STALLED, format!("no report came in {:?}", door.timeout));
    let (mut allowance, mut counted) = (REPORT_BURST_MAX, Instant::now());
    loop {
        let bytes = timeout(door.timeout, connection.read_datagram()).await.map_err(silent)??;
        door.metrics.bytes_received.increment(bytes.len() as u64);
        let now = Instant::now();
        allowance = REPORT_BURST_MAX.min(allowance + (now - counted).as_secs_f64() * REPORTS_PER_S_MAX) - 1.0;
        counted = now;
        if allowance < 0.0 {
            return Err(dismiss(
                CloseCode::TOO_FAST,
                format!("more than {REPORTS_PER_S_MAX} datagrams a second"),
            ));
        }
        let _ = reports.try_send(wire::decode(&bytes)?);
    }
}

async fn send_messages(
    mut stream: SendStream,
    mut messages: mpsc::Receiver<ServerMessage>,
    metrics: &Metrics,
) -> Result<Infallible, End> {
    while let Some(message) = messages.recv().await {
        let frame = wire::encode_frame(&message).map_err(|error| dismiss(CloseCode::FAULT, error))?;
        stream.write_all(&frame).await.map_err(|error| match error {
            WriteError::ConnectionLost(error) => End::Closed(error),
            _ => dismiss(CloseCode::BAD_MESSAGE, "the client has stopped its stream"),
        })?;
        metrics.bytes_sent.increment(frame.len() as u64);
    }
    // The tick thread has let go, and its dismissal says why.
    pending().await
}

async fn send_updates(
    connection: &Connection,
    mut updates: mpsc::Receiver<Update>,
    metrics: &Metrics,
) -> Result<Infallible, End> {
    while let Some(update) = updates.recv().await {
        let bytes = wire::encode(&update).map_err(|error| dismiss(CloseCode::FAULT, error))?;
        metrics.bytes_sent.increment(bytes.len() as u64);
        connection.send_datagram(bytes.into()).map_err(|error| match error {
            SendDatagramError::ConnectionLost(error) => End::Closed(error),
            _ => dismiss(CloseCode::BAD_MESSAGE, "the client must take datagrams of 1,100 bytes"),
        })?;
    }
    pending().await
}

fn fault() -> End {
    dismiss(CloseCode::FAULT, "the server has failed")
}
