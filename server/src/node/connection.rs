//! The task that carries one client's messages. All decoding and encoding happens here, off the
//! tick thread.

use std::convert::Infallible;
use std::future::pending;
use std::net::IpAddr;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use futures_util::future::FutureExt;
use futures_util::stream::{FuturesUnordered, StreamExt};
use quinn::{Connection, ConnectionError, Incoming, ReadError, ReadExactError, RecvStream, SendStream};
use quinn::{SendDatagramError, WriteError};
use stigma_protocol::wire::{self, ClientMessage, CloseCode, FRAME_PREFIX_BYTES, Hello, Message, Report};
use stigma_protocol::wire::{ServerMessage, Update, VERSION, WireError};
use tokio::sync::mpsc;
use tokio::time::{sleep, sleep_until, timeout};

use super::admission::{Ticket, network_of};
use super::allowance::Allowance;
use super::link::{Bell, Join, Mailbox, NetworkEnd, link};
use super::metrics::Metrics;
use crate::arena::{Applicant, Dismissal};
use crate::token::Verifier;

/// Twice what the client library sends at its busiest.
const REPORTS_PER_S_MAX: f64 = 250.0;
/// What a link may deliver at once after a pause.
const REPORT_BURST_MAX: f64 = 1000.0;
/// A client's stream is read no faster. What it sends beyond that waits on its own side.
const MESSAGES_PER_S_MAX: f64 = 100.0;
/// For that, a message counts once more for each of these in its length.
const MESSAGE_UNIT_BYTES: usize = 256;

/// What every connection needs in order to join.
pub(super) struct Door {
    pub(super) joins: mpsc::Sender<Join>,
    pub(super) tokens: Verifier,
    pub(super) admits_guests: bool,
    pub(super) bell: Arc<Bell>,
    pub(super) timeout: Duration,
    pub(super) metrics: Arc<Metrics>,
}

enum End {
    ByServer(Dismissal),
    Closed(ConnectionError),
}

impl End {
    /// Whether the player should keep their seat for a while.
    fn may_return(&self) -> bool {
        match self {
            Self::ByServer(dismissal) => dismissal.may_return(),
            Self::Closed(ConnectionError::ApplicationClosed(close)) => {
                close.error_code == CloseCode::STALLED.0.into()
            }
            Self::Closed(_) => true,
        }
    }
}

/// A connection whose player is in.
struct Seated {
    name: String,
    welcome: ServerMessage,
    streams: (SendStream, RecvStream),
    link: NetworkEnd,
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
        Ok(Seated { name, welcome, streams, mut link }) => {
            door.metrics.joins.increment(1);
            tracing::info!(%address, ?name, "a player joined");
            let end = carry(&connection, streams, welcome, &mut link, &door).await;
            link.mailbox.may_return.store(end.may_return(), Ordering::Release);
            let (reason, detail) = close(&connection, end, &door.metrics);
            tracing::info!(%address, ?name, %reason, ?detail, "a player left");
        }
    }
}

/// Closes the connection and counts it. Gives the reason in one word, and in full.
fn close(connection: &Connection, end: End, metrics: &Metrics) -> (String, String) {
    let may_return = end.may_return();
    let (reason, detail) = match end {
        End::Closed(error @ ConnectionError::ApplicationClosed(_)) if !may_return => {
            ("left".into(), error.to_string())
        }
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

async fn take_seat(connection: &Connection, door: &Door) -> Result<Seated, End> {
    let late = |_| dismiss(CloseCode::STALLED, format!("no greeting came in {:?}", door.timeout));
    let (hello, streams) = timeout(door.timeout, read_hello(connection)).await.map_err(late)??;
    let applicant = identify(hello, network_of(connection.remote_address().ip()), door)
        .map_err(|reason| dismiss(CloseCode::TOKEN, reason))?;
    let (name, (tick_end, mut link)) = (applicant.hello.name.clone(), link(&door.bell));
    door.joins.send(Join { applicant, link: tick_end }).await.map_err(|_| fault())?;
    match link.messages.recv().await {
        Some(welcome) => Ok(Seated { name, welcome, streams, link }),
        None => Err((&mut link.dismissal).await.map_or_else(|_| fault(), End::ByServer)),
    }
}

fn identify(mut hello: Hello, network: IpAddr, door: &Door) -> Result<Applicant, String> {
    let Some(token) = hello.token.take() else {
        let guest =
            door.admits_guests.then_some(Applicant { hello, account: None, network, is_expired: false });
        return guest.ok_or_else(|| "this server takes no guests: join with a token".into());
    };
    let claims = door.tokens.verify(&token)?;
    let is_expired = claims.is_expired();
    hello.name = claims.name.unwrap_or(hello.name);
    Ok(Applicant { hello, account: Some(claims.sub), network, is_expired })
}

async fn read_hello(connection: &Connection) -> Result<(Hello, (SendStream, RecvStream)), End> {
    let (send, mut receive) = connection.accept_bi().await?;
    let ended = || dismiss(CloseCode::BAD_MESSAGE, "the stream ended before the greeting did");
    let bytes = read_frame::<Hello>(&mut receive).await?.ok_or_else(ended)?;
    match Hello::version_of(&bytes)? {
        VERSION => Ok((wire::decode(&bytes)?, (send, receive))),
        other => {
            let reason =
                format!("the server speaks version {VERSION} of the protocol, and the client {other}");
            Err(dismiss(CloseCode::VERSION, reason))
        }
    }
}

/// The bytes of the next message, unless the stream has ended between two.
async fn read_frame<M: Message>(stream: &mut RecvStream) -> Result<Option<Vec<u8>>, End> {
    let broken = |error| match error {
        ReadExactError::ReadError(ReadError::ConnectionLost(error)) => End::Closed(error),
        _ => dismiss(CloseCode::BAD_MESSAGE, "the stream ended before its message did"),
    };
    let mut prefix = [0; FRAME_PREFIX_BYTES];
    match stream.read_exact(&mut prefix).await {
        Err(ReadExactError::FinishedEarly(0)) => return Ok(None),
        other => other.map_err(broken)?,
    }
    let mut bytes = vec![0; wire::frame_bytes::<M>(prefix)?];
    stream.read_exact(&mut bytes).await.map_err(broken)?;
    Ok(Some(bytes))
}

async fn carry(
    connection: &Connection,
    (send, receive): (SendStream, RecvStream),
    welcome: ServerMessage,
    link: &mut NetworkEnd,
    door: &Door,
) -> End {
    let NetworkEnd { reports, requests, messages, updates, dismissal, mailbox } = link;
    // Unlike `select!`, this polls only the one that was woken. With a thousand clients, the others'
    // state is never in the cache.
    let mut jobs = FuturesUnordered::from_iter([
        read_requests(receive, requests, mailbox, &door.metrics).boxed(),
        read_reports(connection, reports, mailbox, door).boxed(),
        send_messages(send, welcome, messages, &door.metrics).boxed(),
        send_updates(connection, updates, &door.metrics).boxed(),
        dismissal.map(|dismissal| Err(dismissal.map_or_else(|_| fault(), End::ByServer))).boxed(),
    ]);
    let Some(Err(end)) = jobs.next().await else { return fault() };
    end
}

async fn read_reports(
    connection: &Connection,
    reports: &mpsc::Sender<Report>,
    mailbox: &Mailbox,
    door: &Door,
) -> Result<Infallible, End> {
    let (mut allowance, mut heard) =
        (Allowance::new(REPORTS_PER_S_MAX, REPORT_BURST_MAX, Instant::now()), Instant::now());
    // It is set again only when it runs out, and not for every report.
    let mut alarm = std::pin::pin!(sleep_until((heard + door.timeout).into()));
    loop {
        let bytes = tokio::select! {
            biased;
            bytes = connection.read_datagram() => bytes?,
            () = &mut alarm => {
                if heard.elapsed() >= door.timeout {
                    return Err(dismiss(CloseCode::STALLED, format!("no report came in {:?}", door.timeout)));
                }
                alarm.as_mut().reset((heard + door.timeout).into());
                continue;
            }
        };
        heard = Instant::now();
        door.metrics.bytes_received.increment(bytes.len() as u64);
        if !allowance.spend(1.0, heard).is_zero() {
            let reason = format!("more than {REPORTS_PER_S_MAX} datagrams a second");
            return Err(dismiss(CloseCode::TOO_FAST, reason));
        }
        let _ = reports.try_send(wire::decode(&bytes)?);
        mailbox.ring();
    }
}

async fn read_requests(
    mut stream: RecvStream,
    requests: &mpsc::Sender<ClientMessage>,
    mailbox: &Mailbox,
    metrics: &Metrics,
) -> Result<Infallible, End> {
    let mut allowance = Allowance::new(MESSAGES_PER_S_MAX, MESSAGES_PER_S_MAX, Instant::now());
    while let Some(bytes) = read_frame::<ClientMessage>(&mut stream).await? {
        metrics.bytes_received.increment((FRAME_PREFIX_BYTES + bytes.len()) as u64);
        if requests.send(wire::decode(&bytes)?).await.is_err() {
            break;
        }
        mailbox.ring();
        let early = allowance.spend((1 + bytes.len() / MESSAGE_UNIT_BYTES) as f64, Instant::now());
        if !early.is_zero() {
            sleep(early).await;
        }
    }
    pending().await
}

async fn send_messages(
    mut stream: SendStream,
    welcome: ServerMessage,
    messages: &mut mpsc::Receiver<ServerMessage>,
    metrics: &Metrics,
) -> Result<Infallible, End> {
    let mut next = Some(welcome);
    while let Some(message) = next {
        let frame = wire::encode_frame(&message).map_err(|error| dismiss(CloseCode::FAULT, error))?;
        drop(message);
        stream.write_all(&frame).await.map_err(|error| match error {
            WriteError::ConnectionLost(error) => End::Closed(error),
            _ => dismiss(CloseCode::BAD_MESSAGE, "the client has stopped its stream"),
        })?;
        metrics.bytes_sent.increment(frame.len() as u64);
        next = messages.recv().await;
    }
    // The tick thread has let go, and its dismissal says why.
    pending().await
}

async fn send_updates(
    connection: &Connection,
    updates: &mut mpsc::Receiver<Update>,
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
