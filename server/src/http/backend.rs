//! The routes by which a game's backend sends commands. `docs/backend.md` is their manual.

use std::time::Duration;

use axum::Json;
use axum::body::Bytes;
use axum::extract::{Query, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde::Deserialize;
use serde_json::{Value, json};
use stigma_core::backend::{BackendReply, BackendRequest, CommandOutcome, RequestBody};
use tokio::sync::oneshot;
use tokio::time::timeout;

use crate::tick::{GatewayHandle, HttpRefusal, refusal};

pub(super) const COMMAND_BYTES_MAX: usize = 16 << 10;
pub(crate) const CONTENT_BYTES_MAX: usize = 1 << 20;
const KEY_BYTES_MAX: usize = 128;
const NAME_BYTES_MAX: usize = 256;
const REPLY_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct CommandOrder {
    account: Option<String>,
    command: Value,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ContentQuery {
    name: Option<String>,
}

pub(super) async fn command(
    State(gateway): State<GatewayHandle>,
    headers: HeaderMap,
    Json(CommandOrder { account, command }): Json<CommandOrder>,
) -> Result<Response, HttpRefusal> {
    if account.as_ref().is_some_and(|name| !(1..=NAME_BYTES_MAX).contains(&name.len())) {
        return Err(refusal(StatusCode::BAD_REQUEST, "an account's name takes 1 to 256 bytes"));
    }
    submit(&gateway, &headers, account, RequestBody::Command(command.to_string().into())).await
}

pub(super) async fn apply(
    State(gateway): State<GatewayHandle>,
    Query(ContentQuery { name }): Query<ContentQuery>,
    headers: HeaderMap,
    bytes: Bytes,
) -> Result<Response, HttpRefusal> {
    let name = name.filter(|name| name.len() <= NAME_BYTES_MAX).unwrap_or("scenario".into());
    submit(&gateway, &headers, None, RequestBody::Content(name, bytes[..].into())).await
}

async fn submit(
    gateway: &GatewayHandle,
    headers: &HeaderMap,
    account: Option<String>,
    body: RequestBody,
) -> Result<Response, HttpRefusal> {
    let key = headers.get("idempotency-key").and_then(|key| key.to_str().ok());
    let key = key.filter(|key| (1..=KEY_BYTES_MAX).contains(&key.len())).ok_or_else(|| {
        refusal(StatusCode::BAD_REQUEST, "this needs an Idempotency-Key header of 1 to 128 ASCII characters")
    })?;
    let again = |status, why: &str| refusal(status, format!("{why}; try again with the same key"));
    let (sender, receiver) = oneshot::channel();
    let sent =
        gateway.requests.try_send((BackendRequest { ticket: 0, key: key.into(), account, body }, sender));
    sent.map_err(|_| {
        again(StatusCode::SERVICE_UNAVAILABLE, "too many commands wait, or the server is stopping")
    })?;
    let reply = timeout(REPLY_TIMEOUT, receiver).await;
    let reply = reply.map_err(|_| again(StatusCode::GATEWAY_TIMEOUT, "it is not yet on a disk"))?;
    let reply = reply.map_err(|_| again(StatusCode::SERVICE_UNAVAILABLE, "the server is stopping"))?;
    let (status, body) = match reply {
        BackendReply::Settled { tick, is_repeat, outcome: CommandOutcome::Done(answer) } => {
            (StatusCode::OK, format!(r#"{{"tick":{tick},"is_repeat":{is_repeat},"answer":{answer}}}"#))
        }
        BackendReply::Settled { tick, is_repeat, outcome: CommandOutcome::Refused(why) } => {
            (StatusCode::FORBIDDEN, json!({"tick": tick, "is_repeat": is_repeat, "refusal": why}).to_string())
        }
        // A backend takes any 4xx to mean that nothing has happened.
        BackendReply::Settled { tick, is_repeat, outcome: CommandOutcome::HalfDone(why) } => {
            let body = json!({"tick": tick, "is_repeat": is_repeat, "failure": why, "has_changed": true});
            (StatusCode::INTERNAL_SERVER_ERROR, body.to_string())
        }
        BackendReply::Mistaken(_) => return Err(refusal(StatusCode::UNPROCESSABLE_ENTITY, reply)),
        BackendReply::KeyReused => return Err(refusal(StatusCode::CONFLICT, reply)),
        BackendReply::NoRoom => return Err(refusal(StatusCode::TOO_MANY_REQUESTS, reply)),
        BackendReply::NodeDown => return Err(refusal(StatusCode::SERVICE_UNAVAILABLE, reply)),
    };
    Ok((status, [(header::CONTENT_TYPE, "application/json")], body).into_response())
}
