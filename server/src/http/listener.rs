//! An HTTP listener, plain or with TLS.

use std::net::SocketAddr;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use axum::Router;
use axum::http::{HeaderValue, Request, StatusCode, header};
use axum::response::Response;
use futures_util::TryFutureExt;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;

use crate::error::NodeError;
use crate::net::{Admission, Ticket, bind};
use crate::tls::{self, LiveCertificate};

/// How many all public listeners together may have. Most only wait, at the cost of an open file.
const CONNECTIONS_MAX: usize = 32_768;
/// How many connections are served at once. Each has buffers, and may have a file of the game's page open.
const PLACES_MAX: usize = 2048;
const PRIVATE_CONNECTIONS_MAX: usize = 1024;
const PRIVATE_PLACES_MAX: usize = 512;
/// How long a connection may wait to send its first byte and get its place. A proxy usually waits as long for its
/// answer.
const PLACE_TIMEOUT: Duration = Duration::from_secs(60);
/// While others wait for a place, a connection is kept alive for only this long, and may be idle for only this long.
const TURN: Duration = Duration::from_millis(500);
/// How long a handshake or a request's headers may take. So it also ends a connection that is idle.
const SILENCE_MAX: Duration = Duration::from_secs(5);
/// After this long, a connection takes no new request.
const REQUESTS_PERIOD: Duration = Duration::from_secs(30);
/// Its last answer is cut short this much later.
const LAST_ANSWER_TIMEOUT: Duration = Duration::from_secs(120);
const REQUEST_BYTES_MAX: usize = 32 << 10;
/// The wait after a failed accept, which mostly means that the process is out of files.
const ACCEPT_PAUSE: Duration = Duration::from_millis(50);

/// Who is on the other end of a connection. Every request has one as an extension.
#[derive(Clone)]
pub(super) struct Caller {
    pub(super) address: SocketAddr,
    /// A WebSocket keeps it after its request.
    pub(super) ticket: Arc<Ticket>,
}

pub(crate) struct HttpListener {
    socket: TcpListener,
    pub(crate) address: SocketAddr,
}

/// The admission for the public, and one for operators, whom a crowd then cannot keep out. Of the `files` that the
/// process may have open, they leave enough for the store.
pub(crate) fn admissions(files: usize) -> [Arc<Admission>; 2] {
    let connections = (files * 3 / 4).saturating_sub(256).clamp(16, CONNECTIONS_MAX);
    let private = (files / 16).clamp(8, PRIVATE_CONNECTIONS_MAX);
    [
        Admission::new(connections, (files / 8).clamp(8, PLACES_MAX)),
        Admission::new(private, private.min(PRIVATE_PLACES_MAX)),
    ]
}

pub(crate) fn acceptor(certificate: Arc<LiveCertificate>) -> TlsAcceptor {
    TlsAcceptor::from(Arc::new(tls::config(certificate, &[b"http/1.1"])))
}

impl HttpListener {
    pub(crate) fn bind(address: SocketAddr, flag: &'static str) -> Result<Self, NodeError> {
        bind::tcp(address)
            .and_then(|(socket, address)| Ok(Self { socket: TcpListener::from_std(socket)?, address }))
            .map_err(|source| NodeError::Listen { protocol: "HTTP", flag, address, source })
    }

    pub(crate) async fn accept(self, router: Router, admission: Arc<Admission>, tls: Option<TlsAcceptor>) {
        loop {
            let Ok((stream, address)) = self.socket.accept().await else {
                sleep(ACCEPT_PAUSE).await;
                continue;
            };
            if let Some(ticket) = admission.admit(address.ip()) {
                tokio::spawn(wait_and_serve(stream, address, ticket, router.clone(), tls.clone()));
            }
        }
    }
}

async fn wait_and_serve(
    stream: TcpStream,
    address: SocketAddr,
    mut ticket: Ticket,
    router: Router,
    tls: Option<TlsAcceptor>,
) {
    let turn = async {
        // Browsers open connections that they never use, and a busy proxy is slow to use its own. Those need no place.
        stream.peek(&mut [0]).await.ok().filter(|&bytes| bytes > 0)?;
        ticket.take_place().await;
        Some(())
    };
    let Ok(Some(())) = timeout(PLACE_TIMEOUT, turn).await else { return };
    // Otherwise the end of an answer waits for its start to be acknowledged.
    let _ = stream.set_nodelay(true);
    let caller = Caller { address: bind::canonical(address), ticket: Arc::new(ticket) };
    // Boxed, so that a connection that waits takes little memory.
    Box::pin(async {
        match tls {
            None => serve(stream, &caller, router).await,
            Some(tls) => {
                if let Ok(Ok(stream)) = timeout(SILENCE_MAX, tls.accept(stream)).await {
                    serve(stream, &caller, router).await;
                }
            }
        }
    })
    .await;
}

async fn serve(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    caller: &Caller,
    router: Router,
) {
    let (start, ticket) = (Instant::now(), &caller.ticket);
    let asked = Mutex::new(None);
    let router = TowerToHyperService::new(router);
    let last_request = || asked.lock().unwrap_or_else(PoisonError::into_inner);
    let service = service_fn(|mut request: Request<Incoming>| {
        request.extensions_mut().insert(caller.clone());
        *last_request() = Some(Instant::now());
        // `Connection: close` in an answer cannot race with the next request, as closing between two would.
        let age = start.elapsed();
        let is_last = age >= REQUESTS_PERIOD - SILENCE_MAX || (age >= TURN && ticket.is_place_wanted());
        router.call(request).map_ok(move |mut response: Response| {
            if is_last && response.status() != StatusCode::SWITCHING_PROTOCOLS {
                response.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("close"));
            }
            response
        })
    });
    let mut connection = std::pin::pin!(
        http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(SILENCE_MAX)
            .max_buf_size(REQUEST_BYTES_MAX)
            .serve_connection(TokioIo::new(stream), service)
            .with_upgrades()
    );
    while timeout(TURN / 2, connection.as_mut()).await.is_err() {
        // A client tries again if a connection that it has used is closed, but not if a new one is.
        let is_idle = last_request().is_some_and(|it: Instant| it.elapsed() >= TURN);
        if start.elapsed() >= REQUESTS_PERIOD || (is_idle && ticket.is_place_wanted()) {
            connection.as_mut().graceful_shutdown();
            let _ = timeout(LAST_ANSWER_TIMEOUT, connection).await;
            return;
        }
    }
}

#[cfg(test)]
mod tests {
    use std::net::Ipv4Addr;

    use futures_util::FutureExt;

    use super::*;

    /// How many connections are kept, and how many are served, when each comes from `address(its number)`.
    fn crowd(admission: &Arc<Admission>, address: impl Fn(u32) -> u32) -> (usize, usize) {
        let admit = |number| admission.admit(Ipv4Addr::from_bits(address(number)).into());
        let mut tickets = Vec::from_iter((0..40_000).map_while(admit));
        let served = tickets.iter_mut().filter_map(|it| it.take_place().now_or_never()).count();
        (tickets.len(), served)
    }

    #[test]
    fn each_listener_keeps_and_serves_no_more_than_its_share() {
        let [public, private] = admissions(1 << 16);
        assert_eq!([&public, &private].map(|it| crowd(it, |number| number)), [(32_768, 2048), (1024, 512)]);
        assert_eq!([&public, &private].map(|it| crowd(it, |_| 1)), [(24_576, 1024), (768, 256)]);
    }
}
