//! The tasks that carry one client's messages, over as many connections as that takes.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::future::{BoxFuture, FutureExt};
use futures_util::stream::{FuturesUnordered, StreamExt};
use stigma_protocol::wire::{self, ClientMessage, CloseCode, FRAME_PREFIX_BYTES, Message, Update};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout, timeout_at};

use super::discovery::{http_address, resolve};
use super::race::Route;
use super::{Connection, ServerAddress, Sockets, discover};
use crate::session::{Dial, Link, LinkId, LinkWakers, SharedSession, Status};
use crate::{Error, Login, Transport};

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
/// For a node that another has pointed to. It allows for a few lost packets; after that, it is better to ask elsewhere.
const NODE_HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(4);
/// The wait for the first sight after the handshake.
const JOIN_TIMEOUT: Duration = Duration::from_secs(20);
/// A server speaks four times a second at the least, so by now the connection is as good as lost.
const SILENCE_MAX: Duration = Duration::from_secs(5);
/// Keeps a game that steers on every frame well under the server's limit.
const REPORT_GAP_MIN: Duration = Duration::from_millis(8);
const PING_GAP: Duration = Duration::from_secs(1);
const VIEWS_GAP_MIN: Duration = Duration::from_millis(100);

/// Makes each connection that the session asks for, until the stay ends.
pub(crate) async fn run(
    shared: Arc<SharedSession>,
    sockets: Arc<Sockets>,
    mut home: ServerAddress,
    login: Login,
) {
    let (waker, mut tasks) = (shared.lock().dial_waker.clone(), JoinSet::new());
    while shared.lock().status != Status::Ended {
        let dial = shared.lock().poll_dial(Instant::now());
        let Some(dial) = dial else {
            let due = shared.lock().dial_due();
            until(due, waker.notified()).await;
            continue;
        };
        if let Some(url) = home.url.clone().filter(|_| dial.node.is_none() && dial.must_rediscover)
            && let Ok(Ok(found)) = tokio::task::spawn_blocking(move || discover(&url)).await
        {
            // A lone server keeps the address that the game gave, which may be a relay's.
            home = ServerAddress { quic: if dial.is_cluster { found.quic } else { home.quic }, ..found };
        }
        let (shared, sockets, home, mut login) =
            (shared.clone(), sockets.clone(), home.clone(), login.clone());
        login.hello.is_resuming = dial.is_resuming;
        login.hello.node = dial.last_node;
        while tasks.try_join_next().is_some() {}
        tasks.spawn(async move {
            let Err(error) = run_connection(&shared, &sockets, home, &login, &dial).await;
            shared.lock().handle_end(dial.id, error, Instant::now());
        });
    }
    shared.settled.notify_all();
}

/// Waits for `event`, but not past `due`.
async fn until(due: Option<Instant>, event: impl Future<Output = ()>) {
    match due {
        Some(due) => drop(timeout_at(due.into(), event).await),
        None => event.await,
    }
}

/// Reads or changes the session's side of a connection, unless the session has done with it.
fn with_link<T>(shared: &SharedSession, id: LinkId, act: impl FnOnce(&mut Link) -> T) -> Result<T, Error> {
    shared.lock().link(id).map(act).ok_or_else(unwanted)
}

fn unwanted() -> Error {
    Error::Lost("the client has moved on".into())
}

async fn run_connection(
    shared: &SharedSession,
    sockets: &Sockets,
    home: ServerAddress,
    Login { hello, transport, .. }: &Login,
    &Dial { id, ref wakers, ref node, preferred, .. }: &Dial,
) -> Result<Infallible, Error> {
    let hello = hello.validate().and_then(|()| wire::encode(hello)).map_err(Error::Unsendable)?;
    let url = http_address(node.as_ref(), &home);
    let is_quic_alone = sockets.detour.is_some() || home.url.is_none();
    let (server, time_allowed) = match node {
        Some(node) => (resolve(node).await, NODE_HANDSHAKE_TIMEOUT),
        None => (home, HANDSHAKE_TIMEOUT),
    };
    let permit = sockets.join_permits.acquire().await;
    let route = Route { sockets, server: &server, url, time_allowed };
    // Boxed, so that a connection that plays does not keep the handshakes' memory.
    let connection = match transport.or(is_quic_alone.then_some(Transport::Quic)) {
        Some(transport) => Box::pin(route.open(transport)).await?,
        None => Box::pin(route.race(preferred)).await?,
    };
    with_link(shared, id, |link| {
        link.connection = Some(connection.clone());
        link.transport = Some(connection.transport());
        link.round_trip = connection.round_trip();
    })
    .inspect_err(|_| connection.close(CloseCode::STALLED, ""))?;

    let (deadline, late) = (tokio::time::Instant::now() + JOIN_TIMEOUT, |_| {
        Error::Lost(format!("the server gave no seat in {JOIN_TIMEOUT:?}"))
    });
    timeout_at(deadline, connection.send_message(&hello)).await.map_err(late)??;
    let read = async {
        while with_link(shared, id, |link| link.first_sight_at.is_none())? {
            timeout_at(deadline, read_message(&connection, shared, id)).await.map_err(late)??;
        }
        drop(permit);
        shared.settled.notify_all();
        loop {
            read_message(&connection, shared, id).await?;
        }
    };
    first_to_end([
        read.boxed(),
        send_requests(&connection, shared, id, wakers).boxed(),
        read_updates(&connection, shared, id).boxed(),
        send_reports(&connection, shared, id, wakers).boxed(),
        send_pings(&connection).boxed(),
    ])
    .await
}

/// Unlike `select!`, this polls only the one that was woken, which matters with a thousand clients.
async fn first_to_end<const N: usize>(
    jobs: [BoxFuture<'_, Result<Infallible, Error>>; N],
) -> Result<Infallible, Error> {
    FuturesUnordered::from_iter(jobs).next().await.expect("there are jobs")
}

async fn read_message(connection: &Connection, shared: &SharedSession, id: LinkId) -> Result<(), Error> {
    let bytes = connection.read_message().await?;
    let message = wire::decode(&bytes)?;
    let mut session = shared.lock();
    session.traffic.payload_bytes_received += (FRAME_PREFIX_BYTES + bytes.len()) as u64;
    Ok(session.handle_message(id, message, Instant::now())?)
}

async fn read_updates(
    connection: &Connection,
    shared: &SharedSession,
    id: LinkId,
) -> Result<Infallible, Error> {
    loop {
        let Ok(bytes) = timeout(SILENCE_MAX, connection.read_datagram()).await else {
            if with_link(shared, id, |link| link.first_sight_at.is_some())? {
                return Err(Error::Lost("the server has gone silent".into()));
            }
            continue;
        };
        let bytes = bytes?;
        let round_trip = (connection.transport() == Transport::Quic).then(|| connection.round_trip());
        let update: Update = wire::decode(&bytes)?;
        let header_bytes = wire::encoded_bytes(&Update {
            corrections: Vec::new(),
            falls: Vec::new(),
            centres_m: Vec::new(),
            ..update
        });
        let mut session = shared.lock();
        let link = session.link(id).ok_or_else(unwanted)?;
        link.round_trip = round_trip.unwrap_or(link.round_trip);
        session.traffic.payload_bytes_received += bytes.len() as u64;
        session.traffic.correction_bytes += bytes.len().saturating_sub(header_bytes) as u64;
        session.handle_update(id, &update, Instant::now())?;
    }
}

async fn send_reports(
    connection: &Connection,
    shared: &SharedSession,
    id: LinkId,
    wakers: &LinkWakers,
) -> Result<Infallible, Error> {
    loop {
        let (report, sent) = (shared.lock().poll_report(id).ok_or_else(unwanted)?, Instant::now());
        connection.send_datagram(wire::encode(&report)?)?;
        loop {
            let due = sent + with_link(shared, id, |link| link.report_gap)?.max(REPORT_GAP_MIN);
            // A timer takes a millisecond even when it is overdue, and a new input should not wait.
            if due <= Instant::now() {
                break;
            }
            until(Some(due), wakers.report.notified()).await;
        }
    }
}

async fn send_requests(
    connection: &Connection,
    shared: &SharedSession,
    id: LinkId,
    wakers: &LinkWakers,
) -> Result<Infallible, Error> {
    let mut views_due = None;
    loop {
        let now = Instant::now();
        views_due = views_due.filter(|due| now < *due);
        let request = shared.lock().poll_request(id, views_due.is_none());
        let Some(request) = request else {
            until(views_due, wakers.request.notified()).await;
            continue;
        };
        if matches!(request, ClientMessage::Views(_) | ClientMessage::ViewBodies(_)) {
            views_due = Some(now + VIEWS_GAP_MIN);
        }
        connection.send_message(&wire::encode(&request)?).await?;
    }
}

/// Asks the server for the round trip of a WebSocket. QUIC knows its own.
async fn send_pings(connection: &Connection) -> Result<Infallible, Error> {
    while connection.transport() == Transport::WebSocket {
        sleep(PING_GAP).await;
        connection.send_message(&wire::encode(&ClientMessage::Ping)?).await?;
    }
    std::future::pending().await
}
