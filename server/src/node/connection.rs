//! The task that carries one client's messages. All decoding and encoding happens here, off the
//! tick thread.

use std::convert::Infallible;
use std::future::pending;
use std::net::IpAddr;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use aws_lc_rs::constant_time::verify_slices_are_equal;
use futures_util::future::FutureExt;
use futures_util::stream::{FuturesUnordered, StreamExt};
use quinn::Incoming;
use stigma_protocol::wire::{self, ClientMessage, CloseCode, FRAME_PREFIX_BYTES, Hello, Message, Report};
use stigma_protocol::wire::{ServerMessage, Update, VERSION};
use tokio::sync::{mpsc, watch};
use tokio::time::{sleep, sleep_until, timeout};
use web_transport_quinn::{ReadExactError, RecvStream, SendStream};

use super::admission::{Ticket, network_of};
use super::allowance::Allowance;
use super::link::{Bell, Join, LinkState, NetworkEnd, link};
use super::metrics::Metrics;
use super::origins::Origins;
use super::transport::{End, STOPPING_REASON, Transport};
use crate::arena::{Applicant, Identity};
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
    pub(super) operator_secret: String,
    /// What clients are told at a stop.
    pub(super) stop_code: CloseCode,
    pub(super) origins: Origins,
    /// Closing the endpoint tells native clients why, but a page would only see its connection fail.
    pub(super) stopping: watch::Sender<bool>,
    pub(super) bell: Arc<Bell>,
    pub(super) timeout: Duration,
    pub(super) metrics: Arc<Metrics>,
}

/// A connection whose player is in.
struct Seated {
    name: String,
    welcome: ServerMessage,
    streams: (SendStream, RecvStream),
    link: NetworkEnd,
}

/// Serves one connection from its handshake to its end.
pub(super) async fn run(incoming: Incoming, ticket: Ticket, door: Arc<Door>) {
    let address = super::bind::canonical(incoming.remote_address());
    let handshake = async { Transport::open(incoming.await.ok()?, &door.origins).await };
    let Ok(Some(transport)) = timeout(door.timeout, handshake).await else {
        tracing::debug!(%address, "a handshake failed");
        return door.metrics.record_disconnect("handshake".into());
    };
    let mut stopping = transport.is_browser.then(|| door.stopping.subscribe());
    let seated = take_seat(&transport, &door).await;
    drop(ticket);
    let close = |end| {
        let (reason, detail) = transport.close(end);
        door.metrics.record_disconnect(reason.clone());
        (reason, detail)
    };
    match seated {
        // Anyone can cause these, as often as they like, so they stay out of the usual log.
        Err(end) => {
            let (reason, detail) = close(end);
            tracing::debug!(%address, %reason, ?detail, "a client was refused");
        }
        Ok(Seated { name, welcome, streams, mut link }) => {
            let is_seated = matches!(welcome, ServerMessage::Welcome(_));
            if is_seated {
                door.metrics.joins.increment(1);
                tracing::info!(%address, ?name, "a player joined");
            }
            let end = carry(&transport, streams, welcome, &mut link, stopping.as_mut(), &door).await;
            link.state.may_return.store(end.may_return(), Ordering::Release);
            let (reason, detail) = close(end);
            if is_seated {
                tracing::info!(%address, ?name, %reason, ?detail, "a player left");
            }
        }
    }
    if transport.is_browser {
        // Its goodbye is still on its way, and a stop waits for as long as `stopping` is held.
        transport.session.closed().await;
    }
}

async fn take_seat(transport: &Transport, door: &Door) -> Result<Seated, End> {
    transport.check_origin()?;
    let late = |_| End::dismiss(CloseCode::STALLED, format!("no greeting came in {:?}", door.timeout));
    let (hello, streams) = timeout(door.timeout, read_hello(transport)).await.map_err(late)??;
    let applicant = identify(hello, network_of(transport.session.remote_address().ip()), door)
        .await
        .map_err(|reason| End::dismiss(CloseCode::TOKEN, reason))?;
    let (name, (tick_end, mut link)) = (applicant.hello.name.clone(), link(&door.bell));
    door.joins.send(Join { applicant, link: tick_end }).await.map_err(|_| fault(door))?;
    match link.messages.recv().await {
        Some(welcome) => Ok(Seated { name, welcome, streams, link }),
        None => Err((&mut link.dismissal).await.map_or_else(|_| fault(door), End::ByServer)),
    }
}

async fn identify(mut hello: Hello, network: IpAddr, door: &Door) -> Result<Applicant, String> {
    let identity = match hello.token.take() {
        None if door.admits_guests => Identity::Guest,
        None => return Err("this server takes no guests: join with a token".into()),
        Some(token) => match door.tokens.verify(&token).await {
            Err(why) => Identity::Unproven(why),
            Ok(claims) => {
                hello.name = claims.name.unwrap_or(hello.name);
                if claims.is_expired {
                    Identity::Expired(claims.account)
                } else {
                    Identity::Account(claims.account)
                }
            }
        },
    };
    Ok(Applicant { hello, identity, network })
}

async fn read_hello(transport: &Transport) -> Result<(Hello, (SendStream, RecvStream)), End> {
    let (send, mut receive) = transport.session.accept_bi().await?;
    let ended = || End::dismiss(CloseCode::BAD_MESSAGE, "the stream ended before the greeting did");
    let bytes = read_frame::<Hello>(transport, &mut receive).await?.ok_or_else(ended)?;
    match Hello::version_of(&bytes)? {
        VERSION => Ok((wire::decode(&bytes)?, (send, receive))),
        other => {
            let reason =
                format!("the server speaks version {VERSION} of the protocol, and the client {other}");
            Err(End::dismiss(CloseCode::VERSION, reason))
        }
    }
}

/// The bytes of the next message, unless the stream has ended between two.
async fn read_frame<M: Message>(
    transport: &Transport,
    stream: &mut RecvStream,
) -> Result<Option<Vec<u8>>, End> {
    let cut_short = || transport.blame("the stream ended before its message did");
    let mut prefix = [0; FRAME_PREFIX_BYTES];
    match stream.read_exact(&mut prefix).await {
        Err(ReadExactError::FinishedEarly(0)) => return Ok(None),
        Err(_) => return Err(cut_short().await),
        Ok(()) => {}
    }
    let mut bytes = vec![0; wire::frame_bytes::<M>(prefix)?];
    match stream.read_exact(&mut bytes).await {
        Ok(()) => Ok(Some(bytes)),
        Err(_) => Err(cut_short().await),
    }
}

async fn carry(
    transport: &Transport,
    (send, receive): (SendStream, RecvStream),
    welcome: ServerMessage,
    link: &mut NetworkEnd,
    stopping: Option<&mut watch::Receiver<bool>>,
    door: &Door,
) -> End {
    let NetworkEnd { reports, requests, messages, answers, updates, dismissal, state } = link;
    // Unlike `select!`, this polls only the one that was woken. With a thousand clients, the others'
    // state is never in the cache.
    let mut jobs = FuturesUnordered::from_iter([
        read_requests(transport, receive, requests, answers, state, door).boxed(),
        read_reports(transport, reports, state, door).boxed(),
        send_messages(transport, send, welcome, messages, &door.metrics).boxed(),
        send_updates(transport, updates, &door.metrics).boxed(),
        dismissal.map(|dismissal| Err(dismissal.map_or_else(|_| fault(door), End::ByServer))).boxed(),
    ]);
    jobs.extend(stopping.map(|it| {
        it.wait_for(|&is_stopping| is_stopping)
            .map(|_| Err(End::dismiss(door.stop_code, STOPPING_REASON)))
            .boxed()
    }));
    let Some(Err(end)) = jobs.next().await else { return fault(door) };
    end
}

async fn read_reports(
    transport: &Transport,
    reports: &mpsc::Sender<Report>,
    state: &LinkState,
    door: &Door,
) -> Result<Infallible, End> {
    let (mut allowance, mut heard) =
        (Allowance::new(REPORTS_PER_S_MAX, REPORT_BURST_MAX, Instant::now()), Instant::now());
    // It is set again only when it runs out, and not for every report.
    let mut alarm = std::pin::pin!(sleep_until((heard + door.timeout).into()));
    loop {
        let bytes = tokio::select! {
            biased;
            bytes = transport.session.read_datagram() => bytes?,
            () = &mut alarm => {
                if heard.elapsed() >= door.timeout {
                    return Err(End::dismiss(CloseCode::STALLED, format!("no report came in {:?}", door.timeout)));
                }
                alarm.as_mut().reset((heard + door.timeout).into());
                continue;
            }
        };
        heard = Instant::now();
        door.metrics.bytes_received.increment(bytes.len() as u64);
        if !allowance.spend(1.0, heard).is_zero() {
            let reason = format!("more than {REPORTS_PER_S_MAX} datagrams a second");
            return Err(End::dismiss(CloseCode::TOO_FAST, reason));
        }
        let _ = reports.try_send(wire::decode(&bytes)?);
        state.ring();
    }
}

async fn read_requests(
    transport: &Transport,
    mut stream: RecvStream,
    requests: &mpsc::Sender<ClientMessage>,
    answers: &mpsc::WeakSender<ServerMessage>,
    state: &LinkState,
    door: &Door,
) -> Result<Infallible, End> {
    let mut allowance = Allowance::new(MESSAGES_PER_S_MAX, MESSAGES_PER_S_MAX, Instant::now());
    while let Some(bytes) = read_frame::<ClientMessage>(transport, &mut stream).await? {
        door.metrics.bytes_received.increment((FRAME_PREFIX_BYTES + bytes.len()) as u64);
        match wire::decode(&bytes)? {
            ClientMessage::Ping => pong(transport, answers),
            // A wrong one leaves the client an ordinary player.
            ClientMessage::Operator(token)
                if verify_slices_are_equal(token.as_bytes(), door.operator_secret.as_bytes()).is_err() => {}
            request => {
                let Ok(()) = requests.send(request).await else { break };
                state.ring();
            }
        }
        let early = allowance.spend((1 + bytes.len() / MESSAGE_UNIT_BYTES) as f64, Instant::now());
        if !early.is_zero() {
            sleep(early).await;
        }
    }
    pending().await
}

/// Only an empty queue takes one, so that pongs cannot crowd out the tick thread's messages.
fn pong(transport: &Transport, answers: &mpsc::WeakSender<ServerMessage>) {
    if let Some(answers) = answers.upgrade().filter(|it| it.capacity() == it.max_capacity()) {
        let round_trip_us = transport.session.rtt().as_micros().try_into().unwrap_or(u32::MAX);
        let _ = answers.try_send(ServerMessage::Pong { round_trip_us });
    }
}

async fn send_messages(
    transport: &Transport,
    mut stream: SendStream,
    welcome: ServerMessage,
    messages: &mut mpsc::Receiver<ServerMessage>,
    metrics: &Metrics,
) -> Result<Infallible, End> {
    let mut next = Some(welcome);
    while let Some(message) = next {
        let frame = wire::encode_frame(&message).map_err(|error| End::dismiss(CloseCode::FAULT, error))?;
        drop(message);
        if stream.write_all(&frame).await.is_err() {
            return Err(transport.blame("the client has stopped its stream").await);
        }
        metrics.bytes_sent.increment(frame.len() as u64);
        next = messages.recv().await;
    }
    // The tick thread has let go, and its dismissal says why.
    pending().await
}

async fn send_updates(
    transport: &Transport,
    updates: &mut mpsc::Receiver<Update>,
    metrics: &Metrics,
) -> Result<Infallible, End> {
    while let Some(update) = updates.recv().await {
        let bytes = wire::encode(&update).map_err(|error| End::dismiss(CloseCode::FAULT, error))?;
        metrics.bytes_sent.increment(bytes.len() as u64);
        if transport.session.send_datagram(bytes.into()).is_err() {
            return Err(transport.blame("the client must take datagrams of 1,100 bytes").await);
        }
    }
    pending().await
}

/// In a cluster, the player has a seat to come back to.
fn fault(door: &Door) -> End {
    let code = if door.stop_code == CloseCode::STOPPING { CloseCode::FAULT } else { door.stop_code };
    End::dismiss(code, "the server has failed")
}
