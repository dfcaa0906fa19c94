//! The routes that need the operator's token, or the backend's.

use std::time::Duration;

use axum::extract::{DefaultBodyLimit, Query, Request, State};
use axum::http::StatusCode;
use axum::middleware::{self, Next};
use axum::response::Response;
use axum::routing::{get, post};
use axum::{Json, Router};
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot, watch};

use super::{backend, events, trust};
use crate::tick::{AdminTask, BackupOrder, GatewayHandle, HttpRefusal, TickLoop, refusal};

type Secrets = std::sync::Arc<[String]>;
type AdminQueue = State<mpsc::Sender<AdminTask>>;

pub(crate) fn guarded_routes(
    operator: &str,
    backend: Option<&str>,
    admin_tasks: mpsc::Sender<AdminTask>,
    gateway: GatewayHandle,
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
        .with_state(gateway.clone());
    let apply = post(backend::apply).layer(DefaultBodyLimit::max(backend::CONTENT_BYTES_MAX));
    Router::new()
        .route(
            "/api/operator/inspect",
            get(|queue, Query(question)| ask(queue, move |it| it.inspect(&question))),
        )
        .route("/api/operator/nodes", get(|queue| ask(queue, TickLoop::nodes)))
        .route("/api/operator/zones", get(|queue| ask(queue, TickLoop::zones)))
        .route("/api/operator/players", get(|queue| ask(queue, TickLoop::players)))
        .route("/api/operator/migrate", post(|queue, Json(order)| ask(queue, |it| it.migrate(order))))
        .route("/api/operator/kick", post(|queue, Json(order)| ask(queue, |it| it.kick(order))))
        .route("/api/operator/checkpoint", post(|queue| ask(queue, TickLoop::checkpoint)))
        .route("/api/operator/drain", post(move |queue| drain(queue, has_left.clone())))
        .route("/api/operator/backup", post(backup))
        .route_layer(DefaultBodyLimit::max(4096))
        .route("/api/operator/apply", apply.with_state(gateway))
        .route_layer(guarded(&[operator]))
        .with_state(admin_tasks)
        .merge(for_backends)
}

async fn backup(queue: AdminQueue, Json(order): Json<BackupOrder>) -> Result<Vec<u8>, HttpRefusal> {
    let Json(copy) = ask(queue, move |it| it.order_backup(order)).await?;
    let capture =
        copy.await.map_err(|_| refusal(StatusCode::SERVICE_UNAVAILABLE, "the server is stopping"))?;
    let save =
        tokio::task::spawn_blocking(|| capture.into_save()).await.map_err(std::io::Error::other).flatten();
    save.map(|it| it.bytes).map_err(|why| refusal(StatusCode::INTERNAL_SERVER_ERROR, why))
}

/// Answers as soon as the node has left, or else in a second with how far it has come.
async fn drain(queue: AdminQueue, mut has_left: watch::Receiver<bool>) -> Result<Json<Value>, HttpRefusal> {
    let progress = async {
        let answer = ask(queue, TickLoop::drain).await?;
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
    State(admin_tasks): AdminQueue,
    question: impl FnOnce(&mut TickLoop) -> Result<T, HttpRefusal> + Send + 'static,
) -> Result<Json<T>, HttpRefusal> {
    let (reply, answer) = oneshot::channel();
    let unavailable = |why: &str| (StatusCode::SERVICE_UNAVAILABLE, why.to_owned());
    let task: AdminTask = Box::new(|ticks| drop(reply.send(question(ticks))));
    admin_tasks.try_send(task).map_err(|_| unavailable("too many questions are waiting\n"))?;
    answer.await.map_err(|_| unavailable("the server is stopping\n"))?.map(Json)
}
