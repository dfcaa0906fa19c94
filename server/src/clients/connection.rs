//! The task that carries one client's messages. All decoding and encoding happens here, off the
//! tick thread.

use std::convert::Infallible;
use std::future::pending;
use std::sync::atomic::Ordering;
use std::time::Instant;

use futures_util::future::FutureExt;
use futures_util::stream::{FuturesUnordered, StreamExt};
use stigma_core::replication::Dismissal;
use stigma_protocol::wire::{
    self, ClientMessage, CloseCode, FRAME_PREFIX_BYTES, Hello, Report, ServerMessage, Update, VERSION,
};
use tokio::sync::{mpsc, watch};
use tokio::time::{sleep, sleep_until, timeout};

use super::accept::{AcceptContext, Arrival, identify_client};
use super::link::{LinkState, NetworkEnd, PendingJoin, new_link};
use super::transport::{Disconnect, STOPPING_REASON, Transport};
use crate::auth::REFUSAL;
use crate::monitor::Metrics;
use crate::net::TokenBucket;

/// Twice what the client library sends at its busiest.
const REPORTS_PER_S_MAX: f64 = 250.0;
/// What a link may deliver at once after a pause.
const REPORT_BURST_MAX: f64 = 1000.0;
/// A client's stream is read no faster. What it sends beyond that waits on its own side.
const MESSAGES_PER_S_MAX: f64 = 100.0;
/// Against that rate, a message counts once more for each of these in its length.
const MESSAGE_UNIT_BYTES: usize = 256;

/// A connection whose player is in.
struct SeatedClient {
    name: String,
    welcome: ServerMessage,
    link: NetworkEnd,
}

/// Serves one connection from its greeting to its end, and gives what the client is to be told. It calls `leave_queue` once
/// the client has a seat or is refused. With `stopping`, it also ends when that turns true.
pub(crate) async fn serve(
    transport: &impl Transport,
    arrival: Arrival,
    leave_queue: impl FnOnce(),
    stopping: Option<&mut watch::Receiver<bool>>,
    context: &AcceptContext,
) -> Option<Dismissal> {
    let seated = take_seat(transport, &arrival, context).await;
    leave_queue();
    let address = arrival.address;
    let end = match seated {
        // Anyone can cause these, as often as they like, so they stay out of the usual log.
        Err(end) => {
            let (reason, detail) = end.describe();
            tracing::debug!(%address, %reason, detail, "a client was refused");
            end
        }
        Ok(SeatedClient { name, welcome, mut link }) => {
            let is_seated = matches!(welcome, ServerMessage::Welcome(_));
            if is_seated {
                context.metrics.joins.increment(1);
                tracing::info!(%address, name, transport = %arrival.transport, "a player joined");
            }
            let end = carry(transport, welcome, &mut link, stopping, context).await;
            link.state.may_return.store(end.may_return(), Ordering::Release);
            if is_seated {
                let (reason, detail) = end.describe();
                tracing::info!(%address, name, %reason, detail, "a player left");
            }
            end
        }
    };
    context.metrics.record_disconnect(end.describe().0);
    if let Disconnect::ByServer(dismissal) = end { Some(dismissal) } else { None }
}

async fn take_seat(
    transport: &impl Transport,
    arrival: &Arrival,
    context: &AcceptContext,
) -> Result<SeatedClient, Disconnect> {
    // A page is never told why a request was rejected, but it is told why a connection was closed.
    if !arrival.is_origin_allowed {
        return Err(Disconnect::dismiss(CloseCode::ORIGIN, REFUSAL));
    }
    let late =
        |_| Disconnect::dismiss(CloseCode::STALLED, format!("no greeting came in {:?}", context.timeout));
    let mut stopping = context.stopping.subscribe();
    let hello = tokio::select! {
        biased;
        _ = stopping.wait_for(|&is_stopping| is_stopping) => return Err(stopped(context)),
        hello = timeout(context.timeout, read_hello(transport)) => hello.map_err(late)??,
    };
    drop(stopping);
    let request = identify_client(hello, arrival, context)
        .await
        .map_err(|reason| Disconnect::dismiss(CloseCode::TOKEN, reason))?;
    let name = request.hello.name.clone();
    let (tick_end, mut link) = new_link(&context.ready);
    context.joins.send(PendingJoin { request, link: tick_end }).await.map_err(|_| ticks_ended(context))?;
    match link.messages.recv().await {
        Some(welcome) => Ok(SeatedClient { name, welcome, link }),
        None => Err((&mut link.dismissal).await.map_or_else(|_| ticks_ended(context), Disconnect::ByServer)),
    }
}

async fn read_hello(transport: &impl Transport) -> Result<Hello, Disconnect> {
    let ended = || Disconnect::dismiss(CloseCode::BAD_MESSAGE, "the stream ended before the greeting did");
    let bytes = transport.read_message::<Hello>().await?.ok_or_else(ended)?;
    match Hello::version_of(&bytes)? {
        VERSION => Ok(wire::decode(&bytes)?),
        other => {
            let reason =
                format!("the server speaks version {VERSION} of the protocol, and the client {other}");
            Err(Disconnect::dismiss(CloseCode::VERSION, reason))
        }
    }
}

async fn carry(
    transport: &impl Transport,
    welcome: ServerMessage,
    link: &mut NetworkEnd,
    stopping: Option<&mut watch::Receiver<bool>>,
    context: &AcceptContext,
) -> Disconnect {
    let NetworkEnd { reports, requests, messages, answers, updates, dismissal, state } = link;
    // Unlike `select!`, this polls only the one that was woken. With a thousand clients, the others'
    // state is never in the cache.
    let mut jobs = FuturesUnordered::from_iter([
        read_requests(transport, requests, answers, state, context).boxed(),
        read_reports(transport, reports, state, context).boxed(),
        send_messages(transport, welcome, messages, &context.metrics).boxed(),
        send_updates(transport, updates, &context.metrics).boxed(),
        dismissal
            .map(|dismissal| Err(dismissal.map_or_else(|_| ticks_ended(context), Disconnect::ByServer)))
            .boxed(),
    ]);
    jobs.extend(
        stopping.map(|it| it.wait_for(|&is_stopping| is_stopping).map(|_| Err(stopped(context))).boxed()),
    );
    let Some(Err(end)) = jobs.next().await else { return ticks_ended(context) };
    end
}

async fn read_reports(
    transport: &impl Transport,
    reports: &mpsc::Sender<Report>,
    state: &LinkState,
    context: &AcceptContext,
) -> Result<Infallible, Disconnect> {
    let mut bucket = TokenBucket::new(REPORTS_PER_S_MAX, REPORT_BURST_MAX, Instant::now());
    let mut heard = Instant::now();
    // It is set again only when it runs out, and not for every report.
    let mut alarm = std::pin::pin!(sleep_until((heard + context.timeout).into()));
    loop {
        let bytes = tokio::select! {
            biased;
            bytes = transport.read_datagram() => bytes?,
            () = &mut alarm => {
                if heard.elapsed() >= context.timeout {
                    return Err(Disconnect::dismiss(CloseCode::STALLED, format!("no report came in {:?}", context.timeout)));
                }
                alarm.as_mut().reset((heard + context.timeout).into());
                continue;
            }
        };
        heard = Instant::now();
        context.metrics.bytes_received.increment(bytes.len() as u64);
        if !bucket.spend(1.0, heard).is_zero() {
            let reason = format!("more than {REPORTS_PER_S_MAX} datagrams a second");
            return Err(Disconnect::dismiss(CloseCode::TOO_FAST, reason));
        }
        let report: Report = wire::decode(&bytes)?;
        transport.note_receipt(report.receipt.update);
        let _ = reports.try_send(report);
        state.mark_ready();
    }
}

async fn read_requests(
    transport: &impl Transport,
    requests: &mpsc::Sender<ClientMessage>,
    answers: &mpsc::WeakSender<ServerMessage>,
    state: &LinkState,
    context: &AcceptContext,
) -> Result<Infallible, Disconnect> {
    let mut bucket = TokenBucket::new(MESSAGES_PER_S_MAX, MESSAGES_PER_S_MAX, Instant::now());
    while let Some(bytes) = transport.read_message::<ClientMessage>().await? {
        context.metrics.bytes_received.increment((FRAME_PREFIX_BYTES + bytes.len()) as u64);
        match wire::decode(&bytes)? {
            ClientMessage::Ping => pong(transport, answers),
            // A wrong token is dropped, which leaves the client an ordinary player.
            ClientMessage::Operator(token) if !context.is_operator_secret(&token) => {}
            request => {
                let Ok(()) = requests.send(request).await else { break };
                state.mark_ready();
            }
        }
        let early = bucket.spend((1 + bytes.len() / MESSAGE_UNIT_BYTES) as f64, Instant::now());
        if !early.is_zero() {
            sleep(early).await;
        }
    }
    pending().await
}

/// Answers a ping, but only into an empty queue, so that pongs cannot crowd out the tick thread's messages.
fn pong(transport: &impl Transport, answers: &mpsc::WeakSender<ServerMessage>) {
    if let Some(answers) = answers.upgrade().filter(|it| it.capacity() == it.max_capacity()) {
        let round_trip_us = transport.round_trip().as_micros().try_into().unwrap_or(u32::MAX);
        let _ = answers.try_send(ServerMessage::Pong { round_trip_us });
    }
}

async fn send_messages(
    transport: &impl Transport,
    welcome: ServerMessage,
    messages: &mut mpsc::Receiver<ServerMessage>,
    metrics: &Metrics,
) -> Result<Infallible, Disconnect> {
    let mut next = Some(welcome);
    while let Some(message) = next {
        let bytes = wire::encode(&message).map_err(|error| Disconnect::dismiss(CloseCode::FAULT, error))?;
        drop(message);
        transport.send_message(&bytes).await?;
        metrics.bytes_sent.increment((FRAME_PREFIX_BYTES + bytes.len()) as u64);
        next = messages.recv().await;
    }
    // The tick thread has let go, and its dismissal says why.
    pending().await
}

async fn send_updates(
    transport: &impl Transport,
    updates: &mut mpsc::Receiver<Update>,
    metrics: &Metrics,
) -> Result<Infallible, Disconnect> {
    while let Some(update) = updates.recv().await {
        let bytes = wire::encode(&update).map_err(|error| Disconnect::dismiss(CloseCode::FAULT, error))?;
        metrics.bytes_sent.increment(bytes.len() as u64);
        transport.send_update(update.number, bytes).await?;
    }
    pending().await
}

fn stopped(context: &AcceptContext) -> Disconnect {
    Disconnect::dismiss(context.stop_code, STOPPING_REASON)
}

/// The end of a connection whose tick thread has gone. In a cluster the client is told to come back, since its seat
/// is stored.
fn ticks_ended(context: &AcceptContext) -> Disconnect {
    if *context.stopping.borrow() {
        return stopped(context);
    }
    let code = if context.stop_code == CloseCode::STOPPING { CloseCode::FAULT } else { context.stop_code };
    Disconnect::dismiss(code, "the server has failed")
}
