//! The routes that need the operator's token.

use std::path::{Path, PathBuf};

use aws_lc_rs::constant_time::verify_slices_are_equal;
use axum::extract::{Query, Request, State};
use axum::http::{StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use tokio::sync::{mpsc, oneshot};

use super::Error;
use crate::inspect::{Findings, Question};
use crate::token;

const FILE_NAME: &str = "operator.token";
/// The tick thread answers one in each tick.
pub(super) const QUESTIONS_WAITING_MAX: usize = 8;

pub(super) type Inquiry = (Question, oneshot::Sender<Findings>);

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
        .route("/api/operator/inspect", get(inspect))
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

async fn inspect(
    State(inquiries): State<mpsc::Sender<Inquiry>>,
    Query(question): Query<Question>,
) -> Result<Json<Findings>, (StatusCode, &'static str)> {
    let (reply, answer) = oneshot::channel();
    let unavailable = |why| (StatusCode::SERVICE_UNAVAILABLE, why);
    inquiries.try_send((question, reply)).map_err(|_| unavailable("too many questions are waiting\n"))?;
    answer.await.map(Json).map_err(|_| unavailable("the server is stopping\n"))
}
