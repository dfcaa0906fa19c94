//! The threads and sockets that clients share.

use std::io;
use std::net::SocketAddr;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use tokio::runtime::{Handle, Runtime};

use crate::net::{self, Sockets};
use crate::session::{Session, SharedSession};
use crate::{Client, Error, Login, ServerAddress};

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

impl Connector {
    /// Starts this many network threads, and at least one, which is plenty for a game.
    pub fn new(threads: usize) -> Result<Self, Error> {
        Self::start(threads, Sockets::new(None))
    }

    /// As [`new`](Self::new), but each connection goes to what `detour` gives for the server's address, such as a relay.
    /// That holds for every node of a cluster that a client is sent on to. A detour carries QUIC alone, so these clients do not
    /// fall back to a WebSocket.
    pub fn with_detour(
        threads: usize,
        detour: impl Fn(SocketAddr) -> io::Result<SocketAddr> + Send + Sync + 'static,
    ) -> Result<Self, Error> {
        Self::start(threads, Sockets::new(Some(Box::new(detour))))
    }

    fn start(threads: usize, sockets: Sockets) -> Result<Self, Error> {
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(threads.max(1))
            .thread_name("stigma-client")
            .enable_all()
            .build()
            .map_err(|error| Error::Start(error.to_string()))?;
        let sockets = Arc::new(sockets);
        Ok(Self(Arc::new(Threads { runtime: Some(runtime), sockets })))
    }

    /// Begins to join `server`, and returns at once.
    ///
    /// Soon either [`Client::has_joined`] is true or [`Client::error`] says why not.
    pub fn join(&self, server: &ServerAddress, login: impl Into<Login>) -> Client {
        let server = server.clone();
        self.spawn(login.into(), |shared, sockets, login| net::run(shared, sockets, server, login))
    }

    /// As [`join`](Self::join), for the server whose HTTP address is `url`. In the background it first
    /// [discovers](crate::discover) the server and fetches its [schema](Client::schema), for up to 5 s each.
    pub fn join_url(&self, url: &str, login: impl Into<Login>) -> Client {
        let url = url.to_owned();
        self.spawn(login.into(), |shared, sockets, login| net::look_up_and_run(shared, sockets, url, login))
    }

    fn spawn<Task: Future<Output = ()> + Send + 'static>(
        &self,
        login: Login,
        run: impl FnOnce(Arc<SharedSession>, Arc<Sockets>, Login) -> Task,
    ) -> Client {
        let shared = Arc::new(SharedSession::new(Session::new(&login, Instant::now())));
        let runtime = self.0.runtime.as_ref().expect("the runtime lasts as long as its owners");
        let task = runtime.spawn(run(shared.clone(), self.0.sockets.clone(), login));
        Client::new(shared, task.abort_handle(), self.clone())
    }
}

impl Drop for Threads {
    fn drop(&mut self) {
        let Some(runtime) = self.runtime.take() else { return };
        let sockets = self.sockets.clone();
        let (done, wait) = mpsc::sync_channel(1);
        runtime.spawn(async move {
            sockets.wait_idle().await;
            let _ = done.send(());
        });
        // `block_on`, or dropping the runtime, would panic in a caller's own async code.
        let deadline = Instant::now() + GOODBYE_TIMEOUT;
        let _ = wait.recv_timeout(GOODBYE_TIMEOUT);
        if Handle::try_current().is_ok() {
            runtime.shutdown_background();
        } else {
            // An engine may unload this code next, so the threads are waited for.
            runtime.shutdown_timeout(deadline.saturating_duration_since(Instant::now()));
        }
    }
}
