//! Wiring: starting one server's listeners and its tick thread, and stopping them in order.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use ipnet::IpNet;
use quinn::Endpoint;
use stigma_core::os::unix_time;
use stigma_core::replication::Sessions;
use stigma_platform::open_files::raise_open_files_limit;
use stigma_protocol::wire::{CertificateHash, CloseCode};
use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use crate::auth::{OperatorToken, Origins, TokenVerifier};
use crate::clients::{AcceptContext, Guests, JOINS_WAITING_MAX, ReadyList, STOPPING_REASON};
use crate::cluster::{ClusterDriver, Enrolment};
use crate::error::NodeError;
use crate::http::{self, Exposure, HttpListener, RouteState};
use crate::monitor::{Metrics, NodeStatus};
use crate::net::bind;
use crate::quic;
use crate::store::{Opened, Store};
use crate::tick::{ADMIN_TASKS_WAITING_MAX, BackendGateway, DevControls, Inlets, TickLoop, TickThread};
use crate::tls::{CertificateSource, Certificates, LiveCertificate};

/// How long a stop waits for its goodbyes to reach the clients.
const GOODBYE_TIMEOUT: Duration = Duration::from_secs(2);
/// How long a drained node stays up, so that whoever asked for the drain hears that it is over.
const FAREWELL_TIME: Duration = Duration::from_millis(500);
/// A node whose ticks take less of real time than this is not the cause of a slowdown.
const BUSY_SHARE: f64 = 0.5;
const UPKEEP_PERIOD: Duration = Duration::from_secs(5);

/// Everything about a node but its universe, with the defaults filled in.
pub(crate) struct NodeOptions {
    pub(crate) listen: SocketAddr,
    pub(crate) http: SocketAddr,
    pub(crate) https: Option<SocketAddr>,
    pub(crate) private_http: Option<SocketAddr>,
    pub(crate) public_address: Option<String>,
    pub(crate) public_url: Option<String>,
    pub(crate) trusted_proxies: Vec<IpNet>,
    pub(crate) data_dir: PathBuf,
    /// The operator's own certificate, if there is one.
    pub(crate) certificate: Option<CertificateSource>,
    pub(crate) operator_token: Option<OperatorToken>,
    pub(crate) backend_token: Option<String>,
    pub(crate) page: Option<PathBuf>,
    /// The files that `page` must not hold, since it is served to anyone.
    pub(crate) secrets: Vec<PathBuf>,
    pub(crate) allowed_origins: Vec<String>,
    pub(crate) tokens: TokenVerifier,
    pub(crate) guests: Guests,
    /// How long a client may take to greet, or stay silent after that.
    pub(crate) client_timeout: Duration,
    /// Physics threads; 0 is one for each core.
    pub(crate) threads: usize,
    pub(crate) dev: Option<Arc<DevControls>>,
}

/// A server that is ticking and listening.
pub(crate) struct ServerNode {
    pub(crate) quic_address: SocketAddr,
    pub(crate) http_address: SocketAddr,
    pub(crate) https_address: Option<SocketAddr>,
    pub(crate) private_address: Option<SocketAddr>,
    pub(crate) certificate_sha256: CertificateHash,
    pub(crate) operator_token: OperatorToken,
    context: Arc<AcceptContext>,
    endpoint: Endpoint,
    ticks: TickThread,
    has_left: watch::Receiver<bool>,
    tasks: JoinSet<()>,
}

impl ServerNode {
    /// Binds the listeners and starts to tick. It must be called inside a tokio runtime.
    pub(crate) fn start(
        mut sessions: Sessions,
        opened: Option<Opened>,
        enrolment: Option<Enrolment>,
        options: &NodeOptions,
    ) -> Result<Self, NodeError> {
        options.page.iter().try_for_each(|folder| http::check_page(folder, &options.secrets))?;
        // The ports come first, so that a server that cannot start leaves no files behind.
        let plain = HttpListener::bind(options.http, "--http")?;
        let secure = options.https.map(|address| HttpListener::bind(address, "--https")).transpose()?;
        let private =
            options.private_http.map(|address| HttpListener::bind(address, "--private-http")).transpose()?;
        let (socket, quic_address) = quic::bind(options.listen)?;
        let listeners = [Some(options.listen), Some(options.http), options.https, options.private_http];
        let mesh = enrolment.as_ref().map(|it| it.listener);
        let is_on_loopback = options.public_address.is_none()
            && options.public_url.is_none()
            && listeners.into_iter().chain([mesh]).flatten().all(|it| it.ip().to_canonical().is_loopback());
        let own = options.certificate.clone().map(LiveCertificate::load).transpose()?;
        let browsers = LiveCertificate::load(CertificateSource::SelfSigned(options.data_dir.clone()))?;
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
        let mut store = opened.map(|opened| Store::start(opened, sessions.runtime_mut())).transpose()?;
        let cluster = enrolment.zip(store.as_mut()).map(|(enrolment, store)| {
            let quic = options.public_address.clone().unwrap_or(enrolment.reach(quic_address));
            let quic = bind::announced(quic, quic_address);
            let url = format!("http://{}", enrolment.reach(private.as_ref().unwrap_or(&plain).address));
            // No client would trust the self-signed certificate on a WebSocket.
            let front =
                secure.as_ref().filter(|_| own.is_some()).map_or(("http", &plain), |it| ("https", it));
            let public_url = options.public_url.clone().unwrap_or_else(|| {
                let host = options.public_address.as_ref().and_then(|it| it.rsplit_once(':'));
                let named = host.map(|(host, _)| format!("{host}:{}", front.1.address.port()));
                format!("{}://{}", front.0, named.unwrap_or_else(|| enrolment.reach(front.1.address)))
            });
            let certificates = certificates.clone();
            ClusterDriver::join(enrolment, sessions.runtime_mut(), store, url, move || {
                let mut discovery = certificates.discovery(quic.clone());
                discovery.url = Some(public_url.clone());
                discovery
            })
        });
        let cluster = cluster.transpose()?;
        let has_left = cluster.as_ref().map_or_else(|| watch::channel(false).1, |it| it.has_left.subscribe());
        // In a cluster, the node will be back or another will have its players.
        let stop_code = if cluster.is_some() { CloseCode::UNAVAILABLE } else { CloseCode::STOPPING };
        let health = store.as_ref().map(Store::health);

        let metrics = Arc::new(Metrics::new(sessions.universe().stats()));
        let ready = Arc::new(ReadyList::default());
        let schemas = sessions.runtime().schemas();
        let (joins, join_queue) = mpsc::channel(JOINS_WAITING_MAX);
        let (admin_tasks, admin_queue) = mpsc::channel(ADMIN_TASKS_WAITING_MAX);
        if store.is_none() {
            sessions.runtime_mut().begin_history(unix_time());
        }
        let (gateway, gateway_handle) =
            BackendGateway::new(sessions.runtime().state().outbox(), store.as_ref());
        let inlets = Inlets {
            joins: join_queue,
            ready: ready.clone(),
            admin_tasks: admin_queue,
            gateway,
            dev: options.dev.clone(),
        };
        let ticks = TickLoop::new(sessions, store, cluster, inlets, metrics.clone());
        let status = ticks.status.subscribe();
        let regions = ticks.regions.subscribe();
        let ticks = TickThread::start(ticks, options.threads)?;
        let context = Arc::new(AcceptContext {
            joins,
            tokens: options.tokens.clone(),
            guests: options.guests,
            operator_secret: operator_token.secret.clone(),
            origins: origins.clone(),
            stop_code,
            stopping: watch::Sender::new(false),
            ready,
            timeout: options.client_timeout,
            metrics: metrics.clone(),
        });
        let routes = Arc::new(RouteState {
            status: status.clone(),
            metrics: metrics.clone(),
            store: health,
            regions,
            quic_address,
            public_address: options.public_address.clone(),
            certificates: certificates.clone(),
            is_dev: options.dev.is_some(),
        });
        let public = http::public_routes(&routes, schemas, origins, options.page.as_deref())
            .merge(http::socket_route(context.clone(), &options.trusted_proxies));
        let guarded = http::guarded_routes(
            &operator_token.secret,
            options.backend_token.as_deref(),
            admin_tasks,
            gateway_handle,
            has_left.clone(),
        );
        let guarded = options.dev.clone().map(http::dev_route).into_iter().fold(guarded, axum::Router::merge);
        let all = public.clone().merge(http::private_routes(&routes, guarded));
        let exposure = if is_on_loopback { Exposure::Loopback } else { Exposure::Public };
        let front = if private.is_some() { public } else { all.clone() };
        let front = http::assess_trust(front, exposure, &operator_token.secret);
        let all = http::assess_trust(all, Exposure::Private, &operator_token.secret);
        let [places, private_places] = http::admissions(raise_open_files_limit());

        let mut node = Self {
            quic_address,
            http_address: plain.address,
            https_address: secure.as_ref().map(|listener| listener.address),
            private_address: private.as_ref().map(|listener| listener.address),
            certificate_sha256: certificates.main.sha256(),
            operator_token,
            context: context.clone(),
            endpoint: endpoint.clone(),
            ticks,
            has_left,
            tasks: JoinSet::new(),
        };
        node.tasks.spawn(quic::accept(endpoint, context));
        node.tasks.spawn(plain.accept(front.clone(), places.clone(), None));
        node.tasks.extend(secure.map(|it| it.accept(front, places, Some(http::acceptor(certificates.main)))));
        node.tasks.extend(private.map(|it| it.accept(all, private_places, None)));
        node.tasks
            .extend(own.into_iter().chain([certificates.browsers]).map(LiveCertificate::keep_up_to_date));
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
    pub(crate) async fn stop(self) -> Result<(), NodeError> {
        self.context.stopping.send_replace(true);
        let _ = timeout(GOODBYE_TIMEOUT / 2, self.context.stopping.closed()).await;
        self.endpoint.close(self.context.stop_code.0.into(), STOPPING_REASON.as_bytes());
        let outcome = self.ticks.stop().await;
        let _ = timeout(GOODBYE_TIMEOUT, self.endpoint.wait_idle()).await;
        outcome
    }
}

/// Does the chores that the tick thread must not wait for.
async fn upkeep(status: watch::Receiver<NodeStatus>, metrics: Arc<Metrics>) {
    let mut skipped_before = 0;
    loop {
        sleep(UPKEEP_PERIOD).await;
        metrics.run_upkeep();
        let NodeStatus { ticks_skipped, ticks_per_s, tick_rate, tick_ms, .. } = *status.borrow();
        if ticks_skipped > skipped_before && ticks_per_s < f64::from(tick_rate) {
            let is_mostly_idle = tick_ms.mean / 1e3 * f64::from(tick_rate) < BUSY_SHARE;
            if is_mostly_idle && status.borrow().cluster.is_some() {
                tracing::warn!(
                    ticks_per_s,
                    tick_rate,
                    "game time runs slow, since this node or another has been held up"
                );
            } else {
                tracing::warn!(ticks_per_s, tick_rate, "the server cannot keep up, so game time runs slow");
            }
        }
        skipped_before = ticks_skipped;
    }
}
