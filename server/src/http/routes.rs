//! What the HTTP listeners answer.

use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::{Query, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Extension, Json, Router, middleware};
use stigma_protocol::schema::{SCHEMA_PATH, Schema};
use stigma_protocol::wire::{DISCOVERY_PATH, Discovery};
use tokio::sync::watch;

use super::trust::{self, Trust};
use super::{cors, page};
use crate::auth::Origins;
use crate::cluster::RegionsReport;
use crate::monitor::{Metrics, NodeStatus};
use crate::net::{bind, host_of};
use crate::store::StoreHealth;
use crate::tls::Certificates;

/// With no tick for this long, the node should get no new players.
const READY_SILENCE_MAX: Duration = Duration::from_secs(2);
/// Further behind its cluster than this, it is catching up at full speed.
const READY_BEHIND_TICKS_MAX: u64 = 64;
/// With no tick for this long, it should be restarted.
const HEALTHY_SILENCE_MAX: Duration = Duration::from_secs(30);

const OPENAPI: &str = include_str!("../../openapi.json");

/// What the routes know of their node.
pub(crate) struct RouteState {
    pub(crate) status: watch::Receiver<NodeStatus>,
    pub(crate) metrics: Arc<Metrics>,
    pub(crate) store: Option<Arc<StoreHealth>>,
    /// The cluster's regions, if there is one.
    pub(crate) regions: watch::Receiver<Option<Arc<RegionsReport>>>,
    pub(crate) quic_address: SocketAddr,
    pub(crate) public_address: Option<String>,
    pub(crate) certificates: Certificates,
    pub(crate) is_dev: bool,
}

impl RouteState {
    fn status(&self) -> NodeStatus {
        NodeStatus {
            storage: self.store.as_deref().map(StoreHealth::figures),
            ..self.status.borrow().clone()
        }
    }

    fn is_ticking(&self) -> bool {
        self.status.has_changed().is_ok()
    }
}

/// What every listener has.
pub(crate) fn public_routes(
    routes: &Arc<RouteState>,
    schemas: Vec<Schema>,
    origins: Origins,
    page: Option<&Path>,
) -> Router {
    let joining = Router::new()
        .route(DISCOVERY_PATH, get(discovery))
        .route("/api/regions", get(regions).route_layer(middleware::from_fn(trust::refuse_strangers)))
        .route(SCHEMA_PATH, get(schema).with_state(schemas.into_iter().map(Arc::new).collect()))
        .route("/api/openapi.json", get(([(header::CONTENT_TYPE, "application/json")], OPENAPI)))
        .with_state(routes.clone())
        .merge(page::modules())
        .route_layer(middleware::from_fn_with_state(origins, cors::share));
    let probes = Router::new().route("/healthz", get(health)).route("/readyz", get(readiness));
    probes
        .with_state(routes.clone())
        .merge(joining)
        .merge(page::front(page, routes.regions.borrow().is_some(), routes.is_dev))
        .layer(middleware::map_response(with_common_headers))
}

/// What a private listener keeps to itself.
pub(crate) fn private_routes(routes: &Arc<RouteState>, operator: Router) -> Router {
    let figures = Router::new().route("/metrics", get(metrics)).route("/api/status", get(status));
    figures
        .route_layer(middleware::from_fn(trust::refuse_strangers))
        .with_state(routes.clone())
        .merge(operator)
        .route_layer(middleware::map_response(with_common_headers))
}

async fn with_common_headers(mut response: Response) -> Response {
    // A file from the game's folder has a date, by which a browser can revalidate its copy.
    let caching =
        if response.headers().contains_key(header::LAST_MODIFIED) { "no-cache" } else { "no-store" };
    response.headers_mut().entry(header::CACHE_CONTROL).or_insert(HeaderValue::from_static(caching));
    response.headers_mut().insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    response
}

async fn health(
    State(routes): State<Arc<RouteState>>,
    Extension(trust): Extension<Trust>,
) -> (StatusCode, String) {
    verdict(silence(&routes, HEALTHY_SILENCE_MAX), trust)
}

async fn readiness(
    State(routes): State<Arc<RouteState>>,
    Extension(trust): Extension<Trust>,
) -> (StatusCode, String) {
    let fault = routes.store.as_deref().and_then(StoreHealth::fault);
    let behind_ticks = routes.status().cluster.map_or(0, |cluster| cluster.behind_ticks);
    let fault = fault.or_else(|| {
        (behind_ticks > READY_BEHIND_TICKS_MAX).then(|| format!("{behind_ticks} ticks behind the cluster"))
    });
    let standing = routes.status().cluster.map(|it| it.standing).filter(|&it| it != "serving");
    let fault =
        fault.or(standing.map(String::from)).or_else(|| (!routes.is_ticking()).then(|| "stopping".into()));
    verdict(fault.or_else(|| silence(&routes, READY_SILENCE_MAX)), trust)
}

fn silence(routes: &RouteState, silence_max: Duration) -> Option<String> {
    let silence = routes.status().made.elapsed();
    (silence > silence_max).then(|| format!("no tick for {} s", silence.as_secs()))
}

/// A stranger is not told the fault, which may name files and shows an attacker what is working.
fn verdict(fault: Option<String>, trust: Trust) -> (StatusCode, String) {
    match fault {
        None => (StatusCode::OK, "ok\n".into()),
        Some(_) if trust == Trust::Stranger => (StatusCode::SERVICE_UNAVAILABLE, "unavailable\n".into()),
        Some(why) => (StatusCode::SERVICE_UNAVAILABLE, why + "\n"),
    }
}

async fn metrics(State(routes): State<Arc<RouteState>>) -> impl IntoResponse {
    (
        [(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")],
        routes.metrics.render(&routes.status()),
    )
}

async fn status(State(routes): State<Arc<RouteState>>) -> Json<NodeStatus> {
    Json(routes.status())
}

#[derive(serde::Deserialize)]
struct SchemaQuery {
    version: Option<u32>,
}

/// A client that asks for a version which is not served gets the newest, and is refused when it joins.
async fn schema(
    State(all): State<Arc<[Arc<Schema>]>>,
    Query(wanted): Query<SchemaQuery>,
) -> Json<Option<Arc<Schema>>> {
    Json(all.iter().find(|it| Some(it.game.version) == wanted.version).or(all.last()).cloned())
}

async fn regions(
    State(routes): State<Arc<RouteState>>,
    Extension(trust): Extension<Trust>,
) -> Result<Json<serde_json::Value>, StatusCode> {
    let report = routes.regions.borrow().clone().ok_or(StatusCode::NOT_FOUND)?;
    let mut regions = report.to_json();
    if trust >= Trust::Operator {
        regions["handoffs"] = report.handoffs_json();
    }
    Ok(Json(regions))
}

async fn discovery(State(routes): State<Arc<RouteState>>, headers: HeaderMap) -> Json<Discovery> {
    let quic = routes.public_address.clone().unwrap_or_else(|| address_for(routes.quic_address, &headers));
    Json(routes.certificates.discovery(bind::announced(quic, routes.quic_address)))
}

/// A listener on every interface has no one address. The name by which the client found the HTTP
/// listener leads to it too.
fn address_for(listener: SocketAddr, headers: &HeaderMap) -> String {
    if !listener.ip().is_unspecified() {
        return listener.to_string();
    }
    let asked = host_of(headers);
    format!("{}:{}", asked.as_ref().map_or("localhost", Authority::host), listener.port())
}

#[cfg(test)]
mod tests {
    use std::time::Instant;

    use stigma_zones::{Settings, Stats, Universe};

    use super::*;
    use crate::monitor::RecentTicks;
    use crate::tls::{CertificateSource, LiveCertificate};

    #[test]
    fn a_listener_on_every_interface_is_announced_by_the_name_that_was_asked_for() {
        for (listener, host, expected) in [
            ("192.0.2.1:4433", "play.example:80", "192.0.2.1:4433"),
            ("0.0.0.0:4433", "play.example:80", "play.example:4433"),
            ("[::]:4433", "[2001:db8::1]", "[2001:db8::1]:4433"),
            ("0.0.0.0:4433", "<b>\"", "localhost:4433"),
        ] {
            let headers = HeaderMap::from_iter([(header::HOST, HeaderValue::from_static(host))]);
            assert_eq!(address_for(listener.parse().unwrap(), &headers), expected);
        }
    }

    #[tokio::test]
    async fn a_node_that_has_stopped_ticking_is_first_unready_and_then_unhealthy() {
        let fresh = NodeStatus::new(&Universe::new(Settings::default()).unwrap(), &RecentTicks::new(64), 1);
        let folder = tempfile::tempdir().unwrap();
        let (sender, status) = watch::channel(fresh.clone());
        let tls = LiveCertificate::load(CertificateSource::SelfSigned(folder.path().into())).unwrap();
        let routes = Arc::new(RouteState {
            status,
            metrics: Arc::new(Metrics::new(Stats::default())),
            store: None,
            regions: watch::channel(None).1,
            quic_address: "127.0.0.1:1".parse().unwrap(),
            public_address: None,
            certificates: Certificates { main: tls.clone(), browsers: tls },
            is_dev: false,
        });
        let answers = async |trust| {
            [
                readiness(State(routes.clone()), Extension(trust)).await,
                health(State(routes.clone()), Extension(trust)).await,
            ]
        };
        let codes = async || answers(Trust::Stranger).await.map(|it| it.0.as_u16());
        let made_at = |made| sender.send_replace(NodeStatus { made, ..fresh.clone() });
        made_at(Instant::now() - Duration::from_secs(3));
        assert_eq!(codes().await, [503, 200]);
        made_at(Instant::now() - Duration::from_secs(31));
        assert_eq!(codes().await, [503, 503]);
        assert!(answers(Trust::Insider).await.iter().all(|it| it.1.starts_with("no tick for 3")));
        assert_eq!(answers(Trust::Stranger).await.map(|it| it.1), ["unavailable\n"; 2]);
        made_at(Instant::now() + Duration::from_secs(60));
        assert_eq!(codes().await, [200, 200]);
        drop(sender);
        assert_eq!(codes().await, [503, 200]);
    }
}
