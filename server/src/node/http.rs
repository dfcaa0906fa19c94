//! An HTTP listener, plain or with TLS.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpSocket};
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;

use super::Error;
use super::admission::Admission;
use super::tls::Tls;

/// Half of the usual limit on open files, for all public listeners together.
const CONNECTIONS_MAX: usize = 512;
const CONNECTIONS_PER_ADDRESS_MAX: usize = 128;
/// For a handshake, and for each request's headers. So it also ends a connection that is idle.
const SILENCE_MAX: Duration = Duration::from_secs(5);
/// After this a connection takes no new request, and after the second its answer is cut short.
const REQUESTS_PERIOD: Duration = Duration::from_secs(30);
const LAST_ANSWER_TIMEOUT: Duration = Duration::from_secs(120);
const REQUEST_BYTES_MAX: usize = 32 << 10;
/// The wait after a failed accept, which mostly means that the process is out of files.
const ACCEPT_PAUSE: Duration = Duration::from_millis(50);

pub(super) struct Listener {
    socket: TcpListener,
    pub(super) address: SocketAddr,
}

/// Places for the public, or a quarter as many for operators, which a crowd then cannot take.
pub(super) fn places(is_private: bool) -> Arc<Admission> {
    Admission::new(
        if is_private { CONNECTIONS_MAX / 4 } else { CONNECTIONS_MAX },
        CONNECTIONS_PER_ADDRESS_MAX,
    )
}

pub(super) fn acceptor(certificate: Arc<Tls>) -> TlsAcceptor {
    TlsAcceptor::from(Arc::new(super::tls::config(certificate, &[b"http/1.1"])))
}

impl Listener {
    pub(super) fn bind(address: SocketAddr, flag: &'static str) -> Result<Self, Error> {
        let listen = || {
            let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
            // Lets a restart take the port at once. On Windows it would let anyone take it.
            socket.set_reuseaddr(cfg!(unix))?;
            socket.bind(address)?;
            Ok(Self { address: socket.local_addr()?, socket: socket.listen(1024)? })
        };
        listen().map_err(|source| Error::Listen { protocol: "HTTP", flag, address, source })
    }

    pub(super) async fn accept(self, router: Router, places: Arc<Admission>, tls: Option<TlsAcceptor>) {
        loop {
            let Ok((stream, address)) = self.socket.accept().await else {
                sleep(ACCEPT_PAUSE).await;
                continue;
            };
            let Some(ticket) = places.admit(address.ip()) else { continue };
            // Otherwise the end of an answer waits for its start to be acknowledged.
            let _ = stream.set_nodelay(true);
            let (router, tls) = (router.clone(), tls.clone());
            tokio::spawn(async move {
                match tls {
                    None => serve(stream, router).await,
                    Some(tls) => {
                        if let Ok(Ok(stream)) = timeout(SILENCE_MAX, tls.accept(stream)).await {
                            serve(stream, router).await;
                        }
                    }
                }
                drop(ticket);
            });
        }
    }
}

async fn serve(stream: impl AsyncRead + AsyncWrite + Unpin, router: Router) {
    let mut connection = std::pin::pin!(
        http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(SILENCE_MAX)
            .max_buf_size(REQUEST_BYTES_MAX)
            .serve_connection(TokioIo::new(stream), TowerToHyperService::new(router))
    );
    if timeout(REQUESTS_PERIOD, connection.as_mut()).await.is_err() {
        connection.as_mut().graceful_shutdown();
        let _ = timeout(LAST_ANSWER_TIMEOUT, connection).await;
    }
}
