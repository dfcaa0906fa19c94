//! One running server: a tick thread, and the QUIC and HTTP listeners beside it on tokio.

mod admission;
mod allowance;
mod certificate;
mod connection;
mod error;
mod http;
mod link;
mod metrics;
mod pace;
mod quic;
mod routes;
mod status;
mod thrift;
mod tick;
mod tls;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use quinn::Endpoint;
use stigma_protocol::wire::{CertificateHash, CloseCode};
use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use self::connection::Door;
pub(crate) use self::error::Error;
use self::metrics::Metrics;
use self::routes::Site;
use self::status::Status;
use self::tick::TickThread;
pub(crate) use self::tls::CertificateSource;
use self::tls::Tls;
use crate::arena::Arena;
use crate::token::Verifier;

/// How long a stop waits for its goodbyes to reach the clients.
const GOODBYE_TIMEOUT: Duration = Duration::from_secs(2);
const UPKEEP_PERIOD: Duration = Duration::from_secs(5);

/// Everything about a node but its universe, with the defaults filled in.
pub(crate) struct Options {
    pub(crate) listen: SocketAddr,
    pub(crate) http: SocketAddr,
    pub(crate) public_address: Option<String>,
    pub(crate) certificate: CertificateSource,
    pub(crate) tokens: Verifier,
    pub(crate) admits_guests: bool,
    /// How long a client may take to greet, or stay silent after that.
    pub(crate) client_timeout: Duration,
    /// Physics threads; 0 is one for each core.
    pub(crate) threads: usize,
}

/// A server that is ticking and listening.
pub(crate) struct Node {
    pub(crate) quic_address: SocketAddr,
    pub(crate) http_address: SocketAddr,
    pub(crate) certificate_sha256: CertificateHash,
    endpoint: Endpoint,
    ticks: TickThread,
    _tasks: JoinSet<()>,
}

impl Node {
    /// Binds both listeners and starts to tick. It must be called inside a tokio runtime.
    pub(crate) fn start(arena: Arena, options: &Options) -> Result<Self, Error> {
        // The ports come first, so that a server that cannot start leaves no files behind.
        let (listener, http_address) = http::bind(options.http)?;
        let (socket, quic_address) = quic::bind(options.listen)?;
        let tls = Tls::load(options.certificate.clone())?;
        let certificate_sha256 = tls.sha256();
        let endpoint = quic::endpoint(socket, tls.clone(), options.client_timeout)?;

        let metrics = Arc::new(Metrics::new());
        let (joins, join_queue) = mpsc::channel(link::JOINS_WAITING_MAX);
        let bell = Arc::new(link::Bell::default());
        let (ticks, status) = TickThread::start(arena, join_queue, bell.clone(), metrics.clone(), options)?;
        let door = Door {
            joins,
            tokens: options.tokens.clone(),
            admits_guests: options.admits_guests,
            bell: bell.clone(),
            timeout: options.client_timeout,
            metrics: metrics.clone(),
        };
        let site = Site {
            status: status.clone(),
            metrics: metrics.clone(),
            quic_address,
            public_address: options.public_address.clone(),
            tls: tls.clone(),
        };
        let mut tasks = JoinSet::new();
        tasks.spawn(quic::accept(endpoint.clone(), Arc::new(door)));
        tasks.spawn(http::accept(listener, routes::router(site)));
        tasks.spawn(tls.keep_up_to_date());
        tasks.spawn(upkeep(status, metrics));
        Ok(Self { quic_address, http_address, certificate_sha256, endpoint, ticks, _tasks: tasks })
    }

    /// Waits for the tick thread to fail, which is a bug.
    pub(crate) async fn failed(&self) {
        self.ticks.ended().await;
    }

    /// Tells every client why, lets the present tick finish, and closes the listeners.
    pub(crate) async fn stop(self) -> Result<(), Error> {
        self.endpoint.close(CloseCode::STOPPING.0.into(), b"the server is stopping");
        let outcome = self.ticks.stop().await;
        let _ = timeout(GOODBYE_TIMEOUT, self.endpoint.wait_idle()).await;
        outcome
    }
}

/// Does the chores that the tick thread must not wait for.
async fn upkeep(status: watch::Receiver<Status>, metrics: Arc<Metrics>) {
    let mut skipped_before = 0;
    loop {
        sleep(UPKEEP_PERIOD).await;
        metrics.run_upkeep();
        let Status { ticks_skipped, ticks_per_s, tick_rate, .. } = *status.borrow();
        if ticks_skipped > skipped_before {
            tracing::warn!(ticks_per_s, tick_rate, "the server cannot keep up, so game time runs slow");
        }
        skipped_before = ticks_skipped;
    }
}
