//! The UDP sockets and the limits that all of a connector's clients share.

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket};
use std::sync::{Arc, OnceLock};

use quinn::{Endpoint, EndpointConfig, TokioRuntime};
use tokio::sync::{Semaphore, watch};
use tokio_rustls::TlsConnector;

use super::tls;
use crate::Error;

/// Half of what a server admits at once from one address. Further joins wait their turn.
const JOINS_AT_ONCE_MAX: usize = 32;
/// One update to each of a thousand clients can arrive in a burst, and the usual 208 kB would
/// drop most of it.
const SOCKET_BUFFER_BYTES: usize = 4 << 20;

/// One socket for each kind of address, made when first needed: a host may lack either kind.
pub(crate) struct Sockets {
    v4: OnceLock<Result<Endpoint, Error>>,
    v6: OnceLock<Result<Endpoint, Error>>,
    pub(super) join_permits: Semaphore,
    pub(super) detour: Option<Box<Detour>>,
    /// Each WebSocket's task holds a receiver until it has said goodbye.
    pub(super) open_websockets: watch::Sender<()>,
    system_tls: OnceLock<Result<TlsConnector, String>>,
}

type Detour = dyn Fn(SocketAddr) -> io::Result<SocketAddr> + Send + Sync;

impl Sockets {
    pub(crate) fn new(detour: Option<Box<Detour>>) -> Self {
        Self {
            v4: OnceLock::new(),
            v6: OnceLock::new(),
            join_permits: Semaphore::new(JOINS_AT_ONCE_MAX),
            detour,
            open_websockets: watch::Sender::new(()),
            system_tls: OnceLock::new(),
        }
    }

    /// Waits until every closed connection has told its server.
    pub(crate) async fn wait_idle(&self) {
        for endpoint in [&self.v4, &self.v6].into_iter().filter_map(OnceLock::get).flatten() {
            endpoint.wait_idle().await;
        }
        self.open_websockets.closed().await;
    }

    /// Trusts the system's authorities, which are read once.
    pub(super) fn system_tls(&self) -> Result<TlsConnector, String> {
        self.system_tls.get_or_init(|| tls::trusting_system().map_err(|error| error.to_string())).clone()
    }

    pub(super) fn endpoint_for(&self, server: SocketAddr) -> Result<Endpoint, Error> {
        let (endpoint, any) = match server {
            SocketAddr::V4(_) => (&self.v4, Ipv4Addr::UNSPECIFIED.into()),
            SocketAddr::V6(_) => (&self.v6, Ipv6Addr::UNSPECIFIED.into()),
        };
        let bind = || {
            let socket = UdpSocket::bind(SocketAddr::new(any, 0))?;
            #[cfg(windows)]
            stigma_platform::udp::ignore_icmp_errors(&socket);
            // A system that refuses leaves a smaller buffer, which still works.
            let _ = socket2::SockRef::from(&socket).set_recv_buffer_size(SOCKET_BUFFER_BYTES);
            Endpoint::new(EndpointConfig::default(), None, socket, Arc::new(TokioRuntime))
        };
        endpoint.get_or_init(|| bind().map_err(|error| Error::Start(error.to_string()))).clone()
    }
}
