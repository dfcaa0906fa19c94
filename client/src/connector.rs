//! The threads and sockets that clients share.

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket};
use std::sync::{Arc, OnceLock, mpsc};
use std::time::{Duration, Instant};

use quinn::{Endpoint, EndpointConfig, TokioRuntime};
use tokio::runtime::Runtime;
use tokio::sync::Semaphore;

use crate::session::{Session, Shared};
use crate::{Client, Error, Login, ServerAddress, connection};

/// Half of what a server admits at once from one address. Further joins wait their turn.
const JOINS_AT_ONCE_MAX: usize = 32;
/// One update to each of a thousand clients can arrive in a burst, and the usual 208 kB would
/// drop most of it.
const SOCKET_BUFFER_BYTES: usize = 4 << 20;
/// How long the last owner waits for its goodbyes to be sent.
const GOODBYE_TIMEOUT: Duration = Duration::from_millis(500);

/// The threads and sockets that any number of clients share.
///
/// They last until the connector and all its clients are dropped. The last of those drops blocks
/// for up to half a second, to tell the servers.
///
/// ```no_run
/// let server = stigma_client::discover("http://127.0.0.1:8080")?;
/// let connector = stigma_client::Connector::new(2)?;
/// let bots: Vec<_> = (0..1000).map(|n| connector.join(&server, &*format!("bot {n}"))).collect();
/// bots.iter().try_for_each(|bot| bot.wait_until_joined())?;
/// # Ok::<(), stigma_client::Error>(())
/// ```
#[derive(Clone)]
pub struct Connector(Arc<Threads>);

struct Threads {
    /// Only `drop` takes it.
    runtime: Option<Runtime>,
    sockets: Arc<Sockets>,
}

/// One socket for each kind of address, made when first needed: a host may lack either kind.
pub(crate) struct Sockets {
    v4: OnceLock<Result<Endpoint, Error>>,
    v6: OnceLock<Result<Endpoint, Error>>,
    pub(crate) turns: Semaphore,
    pub(crate) detour: Box<Detour>,
}

type Detour = dyn Fn(SocketAddr) -> io::Result<SocketAddr> + Send + Sync;

impl Connector {
    /// Starts this many network threads, and at least one, which is plenty for a game.
    pub fn new(threads: usize) -> Result<Self, Error> {
        Self::with_detour(threads, Ok)
    }

    /// The same, but each connection goes to what `detour` gives for the server's address, such as a relay.
    /// That holds for every node of a cluster that a client is sent on to.
    pub fn with_detour(
        threads: usize,
        detour: impl Fn(SocketAddr) -> io::Result<SocketAddr> + Send + Sync + 'static,
    ) -> Result<Self, Error> {
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(threads.max(1))
            .thread_name("stigma-client")
            .enable_all()
            .build()
            .map_err(|error| Error::Start(error.to_string()))?;
        let (turns, detour) = (Semaphore::new(JOINS_AT_ONCE_MAX), Box::new(detour));
        let sockets = Arc::new(Sockets { v4: OnceLock::new(), v6: OnceLock::new(), turns, detour });
        Ok(Self(Arc::new(Threads { runtime: Some(runtime), sockets })))
    }

    /// Begins to join `server`, and returns at once.
    ///
    /// Soon either [`Client::has_joined`] is true or [`Client::error`] says why not.
    pub fn join(&self, server: &ServerAddress, login: impl Into<Login>) -> Client {
        let login = login.into();
        let shared = Arc::new(Shared::new(Session::new(&login, Instant::now())));
        let runtime = self.0.runtime.as_ref().expect("the runtime lasts as long as its owners");
        let task = connection::run(shared.clone(), self.0.sockets.clone(), server.clone(), login.hello);
        Client::new(shared, runtime.spawn(task).abort_handle(), self.clone())
    }
}

impl Sockets {
    pub(crate) fn endpoint_for(&self, server: SocketAddr) -> Result<Endpoint, Error> {
        let (endpoint, any) = match server {
            SocketAddr::V4(_) => (&self.v4, Ipv4Addr::UNSPECIFIED.into()),
            SocketAddr::V6(_) => (&self.v6, Ipv6Addr::UNSPECIFIED.into()),
        };
        let bind = || {
            let socket = UdpSocket::bind(SocketAddr::new(any, 0))?;
            // A system that refuses leaves a smaller buffer, which still works.
            let _ = socket2::SockRef::from(&socket).set_recv_buffer_size(SOCKET_BUFFER_BYTES);
            Endpoint::new(EndpointConfig::default(), None, socket, Arc::new(TokioRuntime))
        };
        endpoint.get_or_init(|| bind().map_err(|error| Error::Start(error.to_string()))).clone()
    }
}

impl Drop for Threads {
    fn drop(&mut self) {
        let Some(runtime) = self.runtime.take() else { return };
        let sockets = self.sockets.clone();
        let (done, wait) = mpsc::sync_channel(1);
        runtime.spawn(async move {
            for endpoint in [&sockets.v4, &sockets.v6].into_iter().filter_map(OnceLock::get).flatten() {
                endpoint.wait_idle().await;
            }
            let _ = done.send(());
        });
        // `block_on`, or dropping the runtime, would panic in a caller's own async code.
        let _ = wait.recv_timeout(GOODBYE_TIMEOUT);
        runtime.shutdown_background();
    }
}
