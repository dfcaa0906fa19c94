//! The task that carries one client's messages, over as many connections as that takes.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::future::{BoxFuture, FutureExt};
use futures_util::stream::{FuturesUnordered, StreamExt};
use quinn::{Connection, RecvStream, SendStream};
use stigma_protocol::wire::{
    self, ClientMessage, CloseCode, FRAME_PREFIX_BYTES, Hello, Message, ServerMessage, Update,
};
use tokio::time::{sleep, sleep_until, timeout, timeout_at};

use crate::connector::Sockets;
use crate::handshake::{explain, handshake};
use crate::session::Shared;
use crate::{Error, Login, ServerAddress, Status, discover};

/// The wait for the first sight after the handshake.
const JOIN_TIMEOUT: Duration = Duration::from_secs(20);
/// A server speaks four times a second at the least, so by now the connection is as good as lost.
const SILENCE_MAX: Duration = Duration::from_secs(5);
/// Keeps a game that steers on every frame well under the server's limit.
const REPORT_GAP_MIN: Duration = Duration::from_millis(8);
const VIEWS_GAP_MIN: Duration = Duration::from_millis(100);
/// The waits between tries at resuming double from the first to the second.
const RETRY_GAPS: [Duration; 2] = [Duration::from_millis(100), Duration::from_secs(2)];

/// Joins, and carries messages until the stay ends; then says why in `shared`.
pub(crate) async fn run(shared: Arc<Shared>, sockets: Arc<Sockets>, mut server: ServerAddress, login: Login) {
    let Login { mut hello, resume_for } = login;
    let (mut lost, mut gap) = (Instant::now(), RETRY_GAPS[0]);
    let error = loop {
        let Err(error) = fly(&shared, &sockets, &server, &hello).await;
        let (was, has_joined) = hang_up(&shared, &error);
        if was == Status::Playing {
            (lost, gap, hello.is_resuming) = (Instant::now(), RETRY_GAPS[0], true);
        }
        if !has_joined || !error.may_pass() || lost.elapsed() >= resume_for {
            break error;
        }
        shared.lock().status = Status::Resuming;
        // The key is random, so clients that were cut off together come back apart.
        sleep(gap.mul_f64(f64::from(hello.key[0]) / 255.0 + 0.5)).await;
        gap = (2 * gap).min(RETRY_GAPS[1]);
        if let (Error::Certificate, Some(url)) = (error, server.url.clone())
            && let Ok(Ok(found)) = tokio::task::spawn_blocking(move || discover(&url)).await
        {
            server.certificate_sha256 = found.certificate_sha256;
        }
    };
    let mut session = shared.lock();
    (session.status, session.error) = (Status::Ended, Some(error));
    shared.settled.notify_all();
}

/// Closes the connection, if there is one. Gives the status until now, and whether the player ever got in.
fn hang_up(shared: &Shared, error: &Error) -> (Status, bool) {
    let mut session = shared.lock();
    if let Some(connection) = session.connection.take() {
        let code = match error {
            Error::Protocol(_) => CloseCode::BAD_MESSAGE,
            _ if session.has_joined => CloseCode::STALLED,
            _ => CloseCode::LEFT,
        };
        connection.close(code.0.into(), error.to_string().as_bytes());
        session.traffic = session.traffic.with(&connection);
    }
    session.is_welcomed = false;
    (session.status, session.has_joined)
}

async fn fly(
    shared: &Shared,
    sockets: &Sockets,
    server: &ServerAddress,
    hello: &Hello,
) -> Result<Infallible, Error> {
    let hello = hello.validate().and_then(|()| wire::encode_frame(hello)).map_err(Error::Unsendable)?;
    let turn = sockets.turns.acquire().await;
    let connection = handshake(sockets, server).await?;
    shared.change(|session| {
        (session.connection, session.traffic.round_trip) = (Some(connection.clone()), connection.rtt())
    });

    let stream = async {
        let join = async {
            let (mut send, mut receive) = connection.open_bi().await.map_err(explain)?;
            send.write_all(&hello).await.map_err(|error| broken(&connection, error))?;
            while shared.lock().status != Status::Playing {
                read_message(&connection, &mut receive, shared).await?;
            }
            Ok::<_, Error>((send, receive))
        };
        let late = |_| Error::Lost(format!("the server gave no seat in {JOIN_TIMEOUT:?}"));
        let (send, mut receive) = timeout(JOIN_TIMEOUT, join).await.map_err(late)??;
        drop(turn);
        shared.settled.notify_all();
        let read = async {
            loop {
                read_message(&connection, &mut receive, shared).await?;
            }
        };
        first_to_end([read.boxed(), send_requests(&connection, send, shared).boxed()]).await
    };
    first_to_end([
        stream.boxed(),
        read_updates(&connection, shared).boxed(),
        send_reports(&connection, shared).boxed(),
    ])
    .await
}

/// Unlike `select!`, this polls only the one that was woken, which matters with a thousand clients.
async fn first_to_end<const N: usize>(
    jobs: [BoxFuture<'_, Result<Infallible, Error>>; N],
) -> Result<Infallible, Error> {
    FuturesUnordered::from_iter(jobs).next().await.expect("there are jobs")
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
    Ok(shared.change(|session| {
        session.traffic.payload_bytes_received += (FRAME_PREFIX_BYTES + bytes.len()) as u64;
        session.handle_message(message, Instant::now())
    })?)
}

async fn read_updates(connection: &Connection, shared: &Shared) -> Result<Infallible, Error> {
    loop {
        let Ok(bytes) = timeout(SILENCE_MAX, connection.read_datagram()).await else {
            if shared.lock().status == Status::Playing {
                return Err(Error::Lost("the server has gone silent".into()));
            }
            continue;
        };
        let (bytes, round_trip) = (bytes.map_err(explain)?, connection.rtt());
        let update: Update = wire::decode(&bytes)?;
        let header_bytes = wire::encoded_bytes(&Update { corrections: Vec::new(), ..update });
        shared.change(|session| {
            session.traffic.payload_bytes_received += bytes.len() as u64;
            session.traffic.correction_bytes += bytes.len().saturating_sub(header_bytes) as u64;
            session.traffic.round_trip = round_trip;
            session.handle_update(&update, Instant::now())
        })?;
    }
}

async fn send_reports(connection: &Connection, shared: &Shared) -> Result<Infallible, Error> {
    loop {
        let (report, sent) = (shared.lock().poll_report(), tokio::time::Instant::now());
        connection.send_datagram(wire::encode(&report)?.into()).map_err(|error| broken(connection, error))?;
        loop {
            let due = sent + shared.lock().report_gap.max(REPORT_GAP_MIN);
            // A timer takes a millisecond even when it is overdue, and a new input should not wait.
            if due <= tokio::time::Instant::now() {
                break;
            }
            let _ = timeout_at(due, shared.to_report.notified()).await;
        }
    }
}

async fn send_requests(
    connection: &Connection,
    mut stream: SendStream,
    shared: &Shared,
) -> Result<Infallible, Error> {
    let mut views_due = None;
    loop {
        let request = shared.lock().poll_request(views_due.is_none());
        let Some(request) = request else {
            tokio::select! {
                () = shared.to_request.notified() => {}
                () = sleep_until(views_due.unwrap_or_else(tokio::time::Instant::now)), if views_due.is_some() => views_due = None,
            }
            continue;
        };
        if matches!(request, ClientMessage::Views(_)) {
            views_due = Some(tokio::time::Instant::now() + VIEWS_GAP_MIN);
        }
        stream.write_all(&wire::encode_frame(&request)?).await.map_err(|error| broken(connection, error))?;
    }
}

/// Why a read or write failed. If the connection is closed, that says more than `error` does.
fn broken(connection: &Connection, error: impl ToString) -> Error {
    connection.close_reason().map_or_else(|| Error::Lost(error.to_string()), explain)
}
