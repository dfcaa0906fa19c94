//! The routes by which a game's backend sends commands. `docs/backend.md` is their manual.

use std::time::Duration;

use axum::Json;
use axum::body::Bytes;
use axum::extract::{Query, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::oneshot;
use tokio::time::timeout;

use super::counter::Window;
use super::desk::{Refusal, refusal};
use crate::game::{Petition, Reply, Verdict, Wish};

pub(super) const COMMAND_BYTES_MAX: usize = 16 << 10;
pub(crate) const CONTENT_BYTES_MAX: usize = 1 << 20;
const KEY_BYTES_MAX: usize = 128;
const NAME_BYTES_MAX: usize = 256;
const REPLY_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Order {
    account: Option<String>,
    command: Value,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Title {
    name: Option<String>,
}

pub(super) async fn command(
    State(window): State<Window>,
    headers: HeaderMap,
    Json(Order { account, command }): Json<Order>,
) -> Result<Response, Refusal> {
    if account.as_ref().is_some_and(|name| !(1..=NAME_BYTES_MAX).contains(&name.len())) {
        return Err(refusal(StatusCode::BAD_REQUEST, "an account's name takes 1 to 256 bytes"));
    }
    submit(&window, &headers, account, Wish::Command(command.to_string().into())).await
}

pub(super) async fn apply(
    State(window): State<Window>,
    Query(Title { name }): Query<Title>,
    headers: HeaderMap,
    bytes: Bytes,
) -> Result<Response, Refusal> {
    let name = name.filter(|name| name.len() <= NAME_BYTES_MAX).unwrap_or("scenario".into());
    submit(&window, &headers, None, Wish::Content(name, bytes[..].into())).await
}

async fn submit(
    window: &Window,
    headers: &HeaderMap,
    account: Option<String>,
    wish: Wish,
) -> Result<Response, Refusal> {
    let key = headers.get("idempotency-key").and_then(|key| key.to_str().ok());
    let key = key.filter(|key| (1..=KEY_BYTES_MAX).contains(&key.len())).ok_or_else(|| {
        refusal(StatusCode::BAD_REQUEST, "this needs an Idempotency-Key header of 1 to 128 ASCII characters")
    })?;
    let again = |status, why: &str| refusal(status, format!("{why}; try again with the same key"));
    let (sender, receiver) = oneshot::channel();
    let sent = window.petitions.try_send((Petition { ticket: 0, key: key.into(), account, wish }, sender));
    sent.map_err(|_| {
        again(StatusCode::SERVICE_UNAVAILABLE, "too many commands wait, or the server is stopping")
    })?;
    let reply = timeout(REPLY_TIMEOUT, receiver).await;
    let reply = reply.map_err(|_| again(StatusCode::GATEWAY_TIMEOUT, "it is not yet on a disk"))?;
    let reply = reply.map_err(|_| again(StatusCode::SERVICE_UNAVAILABLE, "the server is stopping"))?;
    let (status, body) = match reply {
        Reply::Settled { tick, is_repeat, outcome: Verdict::Done(answer) } => {
            (StatusCode::OK, format!(r#"{{"tick":{tick},"is_repeat":{is_repeat},"answer":{answer}}}"#))
        }
        Reply::Settled { tick, is_repeat, outcome: Verdict::Refused(why) } => {
            (StatusCode::FORBIDDEN, json!({"tick": tick, "is_repeat": is_repeat, "refusal": why}).to_string())
        }
        // A backend takes any 4xx to mean that nothing has happened.
        Reply::Settled { tick, is_repeat, outcome: Verdict::HalfDone(why) } => {
            let body = json!({"tick": tick, "is_repeat": is_repeat, "failure": why, "has_changed": true});
            (StatusCode::INTERNAL_SERVER_ERROR, body.to_string())
        }
        Reply::Mistaken(_) => return Err(refusal(StatusCode::UNPROCESSABLE_ENTITY, reply)),
        Reply::KeyReused => return Err(refusal(StatusCode::CONFLICT, reply)),
        Reply::NoRoom => return Err(refusal(StatusCode::TOO_MANY_REQUESTS, reply)),
        Reply::NodeDown => return Err(refusal(StatusCode::SERVICE_UNAVAILABLE, reply)),
    };
    Ok((status, [(header::CONTENT_TYPE, "application/json")], body).into_response())
}
