//! The routes that need the operator's token, or the backend's.

use std::path::{Path, PathBuf};
use std::time::Duration;

use axum::extract::{DefaultBodyLimit, Query, Request, State};
use axum::http::StatusCode;
use axum::middleware::{self, Next};
use axum::response::Response;
use axum::routing::{get, post};
use axum::{Json, Router};
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot, watch};

use super::counter::Window;
use super::desk::{Backup, Refusal, refusal};
use super::tick::TickLoop;
use super::{Error, backend, events, trust};
use crate::token;

pub(crate) const OPERATOR_TOKEN_NAME: &str = "operator.token";
/// The tick thread answers one in each tick.
pub(super) const QUESTIONS_WAITING_MAX: usize = 8;

pub(super) type Inquiry = Box<dyn FnOnce(&mut TickLoop) + Send>;
type Secrets = std::sync::Arc<[String]>;
type Desk = State<mpsc::Sender<Inquiry>>;

/// The secret by which an operator is known.
#[derive(Clone)]
pub(crate) struct OperatorToken {
    pub(crate) path: PathBuf,
    pub(crate) secret: String,
}

impl OperatorToken {
    pub(crate) fn load(path: &Path) -> Result<Self, token::KeyError> {
        Ok(Self { path: path.into(), secret: token::read_password(path)? })
    }

    /// The one in the data directory, which is made if it is missing.
    pub(super) fn load_or_make(data_dir: &Path) -> Result<Self, Error> {
        let path = data_dir.join(OPERATOR_TOKEN_NAME);
        token::create_secret(&path).map_err(|source| Error::DataDir {
            action: "write",
            path: path.clone(),
            source,
        })?;
        Self::load(&path).map_err(|_| Error::OperatorToken { path })
    }
}

pub(super) fn router(
    operator: &str,
    backend: Option<&str>,
    inquiries: mpsc::Sender<Inquiry>,
    window: Window,
    has_left: watch::Receiver<bool>,
) -> Router {
    let guarded = |secrets: &[&str]| {
        middleware::from_fn_with_state(secrets.iter().map(|&it| it.into()).collect::<Secrets>(), guard)
    };
    let for_backends = Router::new()
        .route("/api/backend/commands", post(backend::command))
        .route("/api/backend/events", get(events::stream))
        .route("/api/backend/events/acknowledge", post(events::acknowledge))
        .route_layer(DefaultBodyLimit::max(backend::COMMAND_BYTES_MAX))
        .route_layer(guarded(&[operator, backend.unwrap_or(operator)]))
        .with_state(window.clone());
    let apply = post(backend::apply).layer(DefaultBodyLimit::max(backend::CONTENT_BYTES_MAX));
    Router::new()
        .route(
            "/api/operator/inspect",
            get(|desk, Query(question)| ask(desk, move |it| it.inspect(&question))),
        )
        .route("/api/operator/nodes", get(|desk| ask(desk, TickLoop::nodes)))
        .route("/api/operator/zones", get(|desk| ask(desk, TickLoop::zones)))
        .route("/api/operator/players", get(|desk| ask(desk, TickLoop::players)))
        .route("/api/operator/migrate", post(|desk, Json(order)| ask(desk, |it| it.migrate(order))))
        .route("/api/operator/kick", post(|desk, Json(order)| ask(desk, |it| it.kick(order))))
        .route("/api/operator/checkpoint", post(|desk| ask(desk, TickLoop::checkpoint)))
        .route("/api/operator/drain", post(move |desk| drain(desk, has_left.clone())))
        .route("/api/operator/backup", post(backup))
        .route_layer(DefaultBodyLimit::max(4096))
        .route("/api/operator/apply", apply.with_state(window))
        .route_layer(guarded(&[operator]))
        .with_state(inquiries)
        .merge(for_backends)
}

async fn backup(desk: Desk, Json(order): Json<Backup>) -> Result<Vec<u8>, Refusal> {
    let Json(copy) = ask(desk, move |it| it.order_backup(order)).await?;
    let capture =
        copy.await.map_err(|_| refusal(StatusCode::SERVICE_UNAVAILABLE, "the server is stopping"))?;
    let save =
        tokio::task::spawn_blocking(|| capture.into_save()).await.map_err(std::io::Error::other).flatten();
    save.map(|it| it.bytes).map_err(|why| refusal(StatusCode::INTERNAL_SERVER_ERROR, why))
}

/// It answers as soon as the node has left, or else in a second with how far it has come.
async fn drain(desk: Desk, mut has_left: watch::Receiver<bool>) -> Result<Json<Value>, Refusal> {
    let progress = async {
        let answer = ask(desk, TickLoop::drain).await?;
        tokio::time::sleep(Duration::from_secs(1)).await;
        Ok(answer)
    };
    tokio::select! {
        biased;
        Ok(_) = has_left.wait_for(|&it| it) => Ok(Json(json!({"has_left": true, "bodies": 0, "players": 0, "obstacle": null}))),
        answer = progress => answer,
    }
}

async fn guard(State(secrets): State<Secrets>, request: Request, next: Next) -> Response {
    if secrets.iter().any(|secret| trust::has_token(request.headers(), secret)) {
        return next.run(request).await;
    }
    trust::unauthorized(if secrets.len() == 1 { "the operator's" } else { "the backend's or the operator's" })
}

async fn ask<T: Send + 'static>(
    State(inquiries): Desk,
    question: impl FnOnce(&mut TickLoop) -> Result<T, Refusal> + Send + 'static,
) -> Result<Json<T>, Refusal> {
    let (reply, answer) = oneshot::channel();
    let unavailable = |why: &str| (StatusCode::SERVICE_UNAVAILABLE, why.to_owned());
    let inquiry: Inquiry = Box::new(|ticks| drop(reply.send(question(ticks))));
    inquiries.try_send(inquiry).map_err(|_| unavailable("too many questions are waiting\n"))?;
    answer.await.map_err(|_| unavailable("the server is stopping\n"))?.map(Json)
}
