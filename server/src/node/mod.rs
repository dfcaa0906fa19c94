//! One running server: a tick thread, and the QUIC and HTTP listeners beside it on tokio.

mod admission;
mod allowance;
mod backend;
mod bind;
mod certificate;
mod connection;
mod counter;
mod desk;
mod error;
mod events;
mod http;
mod link;
mod membership;
mod metrics;
mod neighbours;
mod open_files;
mod operator;
mod origins;
mod pace;
mod page;
mod quic;
mod routes;
mod status;
mod thrift;
mod tick;
mod tls;
mod transport;
mod trust;

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use quinn::Endpoint;
use stigma_protocol::wire::{CertificateHash, CloseCode};
use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

pub(crate) use self::backend::CONTENT_BYTES_MAX;
use self::connection::Door;
use self::counter::Counter;
pub(crate) use self::error::Error;
use self::http::Listener;
pub(crate) use self::membership::{Membership, Place};
use self::metrics::Metrics;
use self::neighbours::Neighbours;
pub(crate) use self::operator::{OPERATOR_TOKEN_NAME, OperatorToken};
use self::origins::Origins;
use self::routes::Site;
use self::status::Status;
use self::tick::{TickLoop, TickThread};
pub(crate) use self::tls::CertificateSource;
use self::tls::{Certificates, Tls};
use self::trust::Exposure;
use crate::arena::Arena;
use crate::store::{Keeper, Opened};
use crate::token::Verifier;

/// How long a stop waits for its goodbyes to reach the clients.
const GOODBYE_TIMEOUT: Duration = Duration::from_secs(2);
/// Time enough for whoever has asked for a drain to hear that it is over.
const FAREWELL_TIME: Duration = Duration::from_millis(500);
const UPKEEP_PERIOD: Duration = Duration::from_secs(5);

/// Everything about a node but its universe, with the defaults filled in.
pub(crate) struct Options {
    pub(crate) listen: SocketAddr,
    pub(crate) http: SocketAddr,
    pub(crate) https: Option<SocketAddr>,
    pub(crate) private_http: Option<SocketAddr>,
    pub(crate) public_address: Option<String>,
    pub(crate) data_dir: PathBuf,
    /// The operator's own.
    pub(crate) certificate: Option<CertificateSource>,
    pub(crate) operator_token: Option<OperatorToken>,
    pub(crate) backend_token: Option<String>,
    pub(crate) page: Option<PathBuf>,
    /// What `page` must not hold.
    pub(crate) secrets: Vec<PathBuf>,
    pub(crate) allowed_origins: Vec<String>,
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
    pub(crate) https_address: Option<SocketAddr>,
    pub(crate) private_address: Option<SocketAddr>,
    pub(crate) certificate_sha256: CertificateHash,
    pub(crate) operator_token: OperatorToken,
    door: Arc<Door>,
    endpoint: Endpoint,
    ticks: TickThread,
    has_left: watch::Receiver<bool>,
    tasks: JoinSet<()>,
}

impl Node {
    /// Binds the listeners and starts to tick. It must be called inside a tokio runtime.
    pub(crate) fn start(
        mut arena: Arena,
        store: Option<Opened>,
        place: Option<Place>,
        options: &Options,
    ) -> Result<Self, Error> {
        options.page.iter().try_for_each(|folder| page::check(folder, &options.secrets))?;
        // The ports come first, so that a server that cannot start leaves no files behind.
        let plain = Listener::bind(options.http, "--http")?;
        let secure = options.https.map(|address| Listener::bind(address, "--https")).transpose()?;
        let private =
            options.private_http.map(|address| Listener::bind(address, "--private-http")).transpose()?;
        let (socket, quic_address) = quic::bind(options.listen)?;
        let listeners = [Some(options.listen), Some(options.http), options.https, options.private_http];
        let mesh = place.as_ref().map(|it| it.listener);
        let is_on_loopback = options.public_address.is_none()
            && listeners.into_iter().chain([mesh]).flatten().all(|it| it.ip().to_canonical().is_loopback());
        let own = options.certificate.clone().map(Tls::load).transpose()?;
        let browsers = Tls::load(CertificateSource::SelfSigned(options.data_dir.clone()))?;
        let certificates = Certificates { main: own.clone().unwrap_or_else(|| browsers.clone()), browsers };
        let origins = Origins {
            listed: options.allowed_origins.as_slice().into(),
            certificate: own.clone(),
            public_address: options.public_address.as_ref().and_then(|it| it.parse().ok()),
        };
        let operator_token = options
            .operator_token
            .clone()
            .map_or_else(|| OperatorToken::load_or_make(&options.data_dir), Ok)?;
        let endpoint = quic::endpoint(socket, certificates.clone(), options.client_timeout)?;
        let mut keeper = store.map(|opened| Keeper::start(opened, arena.host_mut())).transpose()?;
        let neighbours = place.zip(keeper.as_mut()).map(|(place, keeper)| {
            let quic = options.public_address.clone().unwrap_or(place.reach(quic_address));
            let quic = bind::announced(quic, quic_address);
            let url = format!("http://{}", place.reach(private.as_ref().unwrap_or(&plain).address));
            let certificates = certificates.clone();
            Neighbours::join(place, arena.host_mut(), keeper, url, move || {
                certificates.discovery(quic.clone())
            })
        });
        let neighbours = neighbours.transpose()?;
        let has_left =
            neighbours.as_ref().map_or_else(|| watch::channel(false).1, |it| it.has_left.subscribe());
        // In a cluster, the node will be back or another will have its players.
        let stop_code = if neighbours.is_some() { CloseCode::UNAVAILABLE } else { CloseCode::STOPPING };
        let store = keeper.as_ref().map(Keeper::health);

        let metrics = Arc::new(Metrics::new(arena.universe().stats()));
        let (bell, schemas) = (Arc::new(link::Bell::default()), arena.host().schemas());
        let (joins, join_queue) = mpsc::channel(link::JOINS_WAITING_MAX);
        let (inquiries, inquiry_queue) = mpsc::channel(operator::QUESTIONS_WAITING_MAX);
        if keeper.is_none() {
            arena.host_mut().stage_mut().leap();
        }
        let (counter, window) = Counter::new(&arena.host().stage().outbox, keeper.as_ref());
        let queues = (join_queue, inquiry_queue, counter);
        let ticks = TickLoop::new(arena, keeper, neighbours, queues, bell.clone(), metrics.clone());
        let (status, chart) = (ticks.status.subscribe(), ticks.chart.subscribe());
        let ticks = TickThread::start(ticks, options.threads)?;
        let door = Arc::new(Door {
            joins,
            tokens: options.tokens.clone(),
            admits_guests: options.admits_guests,
            operator_secret: operator_token.secret.clone(),
            origins: origins.clone(),
            stop_code,
            stopping: watch::Sender::new(false),
            bell,
            timeout: options.client_timeout,
            metrics: metrics.clone(),
        });
        let site = Arc::new(Site {
            status: status.clone(),
            metrics: metrics.clone(),
            store,
            chart,
            quic_address,
            public_address: options.public_address.clone(),
            certificates: certificates.clone(),
        });
        let public = routes::public(&site, schemas, origins, options.page.as_deref());
        let guarded = operator::router(
            &operator_token.secret,
            options.backend_token.as_deref(),
            inquiries,
            window,
            has_left.clone(),
        );
        let all = public.clone().merge(routes::private(&site, guarded));
        let exposure = if is_on_loopback { Exposure::Loopback } else { Exposure::Public };
        let front = if private.is_some() { public } else { all.clone() };
        let front = trust::assess(front, exposure, &operator_token.secret);
        let all = trust::assess(all, Exposure::Private, &operator_token.secret);
        let [places, private_places] = http::admissions(open_files::raise_limit());

        let mut node = Self {
            quic_address,
            http_address: plain.address,
            https_address: secure.as_ref().map(|listener| listener.address),
            private_address: private.as_ref().map(|listener| listener.address),
            certificate_sha256: certificates.main.sha256(),
            operator_token,
            door: door.clone(),
            endpoint: endpoint.clone(),
            ticks,
            has_left,
            tasks: JoinSet::new(),
        };
        node.tasks.spawn(quic::accept(endpoint, door));
        node.tasks.spawn(plain.accept(front.clone(), places.clone(), None));
        node.tasks.extend(secure.map(|it| it.accept(front, places, Some(http::acceptor(certificates.main)))));
        node.tasks.extend(private.map(|it| it.accept(all, private_places, None)));
        node.tasks.extend(own.into_iter().chain([certificates.browsers]).map(Tls::keep_up_to_date));
        node.tasks.spawn(upkeep(status, metrics));
        Ok(node)
    }

    /// Waits for the tick thread to fail, or for a drain to be over.
    pub(crate) async fn ended(&self) {
        if self.has_left.clone().wait_for(|&it| it).await.is_ok() {
            tracing::info!("this node has left its cluster");
            return sleep(FAREWELL_TIME).await;
        }
        self.ticks.ended().await;
    }

    /// Tells every client why, lets the present tick finish, stores the universe, and closes the listeners.
    pub(crate) async fn stop(self) -> Result<(), Error> {
        self.door.stopping.send_replace(true);
        let _ = timeout(GOODBYE_TIMEOUT / 2, self.door.stopping.closed()).await;
        self.endpoint.close(self.door.stop_code.0.into(), transport::STOPPING_REASON.as_bytes());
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
        if ticks_skipped > skipped_before && ticks_per_s < f64::from(tick_rate) {
            tracing::warn!(ticks_per_s, tick_rate, "the server cannot keep up, so game time runs slow");
        }
        skipped_before = ticks_skipped;
    }
}
