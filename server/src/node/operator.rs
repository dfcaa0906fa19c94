//! The routes that need the operator's token.

use std::path::{Path, PathBuf};

use aws_lc_rs::constant_time::verify_slices_are_equal;
use axum::extract::{Query, Request, State};
use axum::http::{StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use tokio::sync::{mpsc, oneshot};

use super::Error;
use super::desk::Refusal;
use super::tick::TickLoop;
use crate::token;

const FILE_NAME: &str = "operator.token";
/// The tick thread answers one in each tick.
pub(super) const QUESTIONS_WAITING_MAX: usize = 8;

pub(super) type Inquiry = Box<dyn FnOnce(&mut TickLoop) + Send>;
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
        let path = data_dir.join(FILE_NAME);
        token::create_secret(&path).map_err(|source| Error::DataDir {
            action: "write",
            path: path.clone(),
            source,
        })?;
        Self::load(&path).map_err(|_| Error::OperatorToken { path })
    }
}

pub(super) fn router(token: OperatorToken, inquiries: mpsc::Sender<Inquiry>) -> Router {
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
        .route_layer(axum::extract::DefaultBodyLimit::max(4096))
        .route_layer(middleware::from_fn_with_state(token, guard))
        .with_state(inquiries)
}

async fn guard(State(token): State<OperatorToken>, request: Request, next: Next) -> Response {
    let given = request.headers().get(header::AUTHORIZATION).and_then(|it| it.to_str().ok()?.split_once(' '));
    let is_operator = given.is_some_and(|(scheme, secret)| {
        scheme.eq_ignore_ascii_case("bearer")
            && verify_slices_are_equal(secret.trim().as_bytes(), token.secret.as_bytes()).is_ok()
    });
    if is_operator {
        return next.run(request).await;
    }
    (StatusCode::UNAUTHORIZED, [(header::WWW_AUTHENTICATE, "Bearer")], "this needs the operator's token\n")
        .into_response()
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
