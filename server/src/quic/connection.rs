//! The task that carries one client's messages. All decoding and encoding happens here, off the
//! tick thread.

use std::convert::Infallible;
use std::future::pending;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Instant;

use aws_lc_rs::constant_time::verify_slices_are_equal;
use futures_util::future::FutureExt;
use futures_util::stream::{FuturesUnordered, StreamExt};
use quinn::Incoming;
use stigma_protocol::wire::{
    self, ClientMessage, CloseCode, FRAME_PREFIX_BYTES, Hello, Message, Report, ServerMessage, Update,
    VERSION,
};
use tokio::sync::{mpsc, watch};
use tokio::time::{sleep, sleep_until, timeout};
use web_transport_quinn::{ReadExactError, RecvStream, SendStream};

use super::transport::{Disconnect, STOPPING_REASON, Transport};
use crate::clients::{AcceptContext, LinkState, NetworkEnd, PendingJoin, identify_client, new_link};
use crate::monitor::Metrics;
use crate::net::{Ticket, TokenBucket, bind, network_of};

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
    streams: (SendStream, RecvStream),
    link: NetworkEnd,
}

/// Serves one connection from its handshake to its end.
pub(super) async fn run(incoming: Incoming, ticket: Ticket, context: Arc<AcceptContext>) {
    let address = bind::canonical(incoming.remote_address());
    let handshake = async { Transport::open(incoming.await.ok()?, &context.origins).await };
    let Ok(Some(transport)) = timeout(context.timeout, handshake).await else {
        tracing::debug!(%address, "a handshake failed");
        return context.metrics.record_disconnect("handshake".into());
    };
    let mut stopping = transport.is_browser.then(|| context.stopping.subscribe());
    let seated = take_seat(&transport, &context).await;
    drop(ticket);
    let close = |end| {
        let (reason, detail) = transport.close(end);
        context.metrics.record_disconnect(reason.clone());
        (reason, detail)
    };
    match seated {
        // Anyone can cause these, as often as they like, so they stay out of the usual log.
        Err(end) => {
            let (reason, detail) = close(end);
            tracing::debug!(%address, %reason, ?detail, "a client was refused");
        }
        Ok(SeatedClient { name, welcome, streams, mut link }) => {
            let is_seated = matches!(welcome, ServerMessage::Welcome(_));
            if is_seated {
                context.metrics.joins.increment(1);
                tracing::info!(%address, ?name, "a player joined");
            }
            let end = carry(&transport, streams, welcome, &mut link, stopping.as_mut(), &context).await;
            link.state.may_return.store(end.may_return(), Ordering::Release);
            let (reason, detail) = close(end);
            if is_seated {
                tracing::info!(%address, ?name, %reason, ?detail, "a player left");
            }
        }
    }
    if transport.is_browser {
        // A browser's close message may still be on its way. A stop waits for as long as `stopping` is held.
        transport.session.closed().await;
    }
}

async fn take_seat(transport: &Transport, context: &AcceptContext) -> Result<SeatedClient, Disconnect> {
    transport.check_origin()?;
    let late =
        |_| Disconnect::dismiss(CloseCode::STALLED, format!("no greeting came in {:?}", context.timeout));
    let (hello, streams) = timeout(context.timeout, read_hello(transport)).await.map_err(late)??;
    let request = identify_client(hello, network_of(transport.session.remote_address().ip()), context)
        .await
        .map_err(|reason| Disconnect::dismiss(CloseCode::TOKEN, reason))?;
    let name = request.hello.name.clone();
    let (tick_end, mut link) = new_link(&context.ready);
    context.joins.send(PendingJoin { request, link: tick_end }).await.map_err(|_| server_fault(context))?;
    match link.messages.recv().await {
        Some(welcome) => Ok(SeatedClient { name, welcome, streams, link }),
        None => Err((&mut link.dismissal).await.map_or_else(|_| server_fault(context), Disconnect::ByServer)),
    }
}

async fn read_hello(transport: &Transport) -> Result<(Hello, (SendStream, RecvStream)), Disconnect> {
    let (send, mut receive) = transport.session.accept_bi().await?;
    let ended = || Disconnect::dismiss(CloseCode::BAD_MESSAGE, "the stream ended before the greeting did");
    let bytes = read_frame::<Hello>(transport, &mut receive).await?.ok_or_else(ended)?;
    match Hello::version_of(&bytes)? {
        VERSION => Ok((wire::decode(&bytes)?, (send, receive))),
        other => {
            let reason =
                format!("the server speaks version {VERSION} of the protocol, and the client {other}");
            Err(Disconnect::dismiss(CloseCode::VERSION, reason))
        }
    }
}

/// The bytes of the next message, unless the stream has ended between two.
async fn read_frame<M: Message>(
    transport: &Transport,
    stream: &mut RecvStream,
) -> Result<Option<Vec<u8>>, Disconnect> {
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
    context: &AcceptContext,
) -> Disconnect {
    let NetworkEnd { reports, requests, messages, answers, updates, dismissal, state } = link;
    // Unlike `select!`, this polls only the one that was woken. With a thousand clients, the others'
    // state is never in the cache.
    let mut jobs = FuturesUnordered::from_iter([
        read_requests(transport, receive, requests, answers, state, context).boxed(),
        read_reports(transport, reports, state, context).boxed(),
        send_messages(transport, send, welcome, messages, &context.metrics).boxed(),
        send_updates(transport, updates, &context.metrics).boxed(),
        dismissal
            .map(|dismissal| Err(dismissal.map_or_else(|_| server_fault(context), Disconnect::ByServer)))
            .boxed(),
    ]);
    jobs.extend(stopping.map(|it| {
        it.wait_for(|&is_stopping| is_stopping)
            .map(|_| Err(Disconnect::dismiss(context.stop_code, STOPPING_REASON)))
            .boxed()
    }));
    let Some(Err(end)) = jobs.next().await else { return server_fault(context) };
    end
}

async fn read_reports(
    transport: &Transport,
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
            bytes = transport.session.read_datagram() => bytes?,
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
        let _ = reports.try_send(wire::decode(&bytes)?);
        state.mark_ready();
    }
}

async fn read_requests(
    transport: &Transport,
    mut stream: RecvStream,
    requests: &mpsc::Sender<ClientMessage>,
    answers: &mpsc::WeakSender<ServerMessage>,
    state: &LinkState,
    context: &AcceptContext,
) -> Result<Infallible, Disconnect> {
    let mut bucket = TokenBucket::new(MESSAGES_PER_S_MAX, MESSAGES_PER_S_MAX, Instant::now());
    while let Some(bytes) = read_frame::<ClientMessage>(transport, &mut stream).await? {
        context.metrics.bytes_received.increment((FRAME_PREFIX_BYTES + bytes.len()) as u64);
        match wire::decode(&bytes)? {
            ClientMessage::Ping => pong(transport, answers),
            // A wrong token is dropped, which leaves the client an ordinary player.
            ClientMessage::Operator(token)
                if verify_slices_are_equal(token.as_bytes(), context.operator_secret.as_bytes()).is_err() => {
            }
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
) -> Result<Infallible, Disconnect> {
    let mut next = Some(welcome);
    while let Some(message) = next {
        let frame =
            wire::encode_frame(&message).map_err(|error| Disconnect::dismiss(CloseCode::FAULT, error))?;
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
) -> Result<Infallible, Disconnect> {
    while let Some(update) = updates.recv().await {
        let bytes = wire::encode(&update).map_err(|error| Disconnect::dismiss(CloseCode::FAULT, error))?;
        metrics.bytes_sent.increment(bytes.len() as u64);
        if transport.session.send_datagram(bytes.into()).is_err() {
            return Err(transport.blame("the client must take datagrams of 1,100 bytes").await);
        }
    }
    pending().await
}

/// The end of a connection whose tick thread has failed. In a cluster the client is told to come back, since its seat
/// is stored.
fn server_fault(context: &AcceptContext) -> Disconnect {
    let code = if context.stop_code == CloseCode::STOPPING { CloseCode::FAULT } else { context.stop_code };
    Disconnect::dismiss(code, "the server has failed")
}
