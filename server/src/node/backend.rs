//! The routes of a game's backend: commands in, and events out. `docs/backend.md` is their manual.

use std::convert::Infallible;
use std::fmt::Write;
use std::time::Duration;

use axum::Json;
use axum::body::{Body, Bytes};
use axum::extract::{Query, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::oneshot;
use tokio::time::{Instant, timeout, timeout_at};

use super::counter::{Durable, Window};
use super::desk::{Refusal, refusal};
use crate::game::{Emitted, Petition, Reply, Wish};

pub(super) const COMMAND_BYTES_MAX: usize = 16 << 10;
pub(crate) const CONTENT_BYTES_MAX: usize = 1 << 20;
const KEY_BYTES_MAX: usize = 128;
const NAME_BYTES_MAX: usize = 256;
const REPLY_TIMEOUT: Duration = Duration::from_secs(10);
/// A listener would cut a longer answer short.
const STREAM_PERIOD: Duration = Duration::from_secs(100);
const KEEP_ALIVE_PERIOD: Duration = Duration::from_secs(10);
const EVENTS_PER_CHUNK: usize = 64;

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

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Cursor {
    after: Option<u64>,
    follow: Option<bool>,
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
        Reply::Settled { tick, is_repeat, outcome: Ok(answer) } => {
            (StatusCode::OK, format!(r#"{{"tick":{tick},"is_repeat":{is_repeat},"answer":{answer}}}"#))
        }
        Reply::Settled { tick, is_repeat, outcome: Err(why) } => {
            (StatusCode::FORBIDDEN, json!({"tick": tick, "is_repeat": is_repeat, "refusal": why}).to_string())
        }
        Reply::Mistaken(_) => return Err(refusal(StatusCode::UNPROCESSABLE_ENTITY, reply)),
        Reply::KeyReused => return Err(refusal(StatusCode::CONFLICT, reply)),
        Reply::NoRoom => return Err(refusal(StatusCode::TOO_MANY_REQUESTS, reply)),
        Reply::NodeDown => return Err(refusal(StatusCode::SERVICE_UNAVAILABLE, reply)),
    };
    Ok((status, [(header::CONTENT_TYPE, "application/json")], body).into_response())
}

pub(super) async fn events(
    State(Window { durable, .. }): State<Window>,
    Query(Cursor { after, follow }): Query<Cursor>,
    headers: HeaderMap,
) -> Result<Response, Refusal> {
    let resumed = headers.get("last-event-id").map(|id| id.to_str().ok().and_then(|id| id.parse().ok()));
    let resumed =
        resumed.map(|id| id.ok_or_else(|| refusal(StatusCode::BAD_REQUEST, "Last-Event-ID is no number")));
    let (dropped, last) = (durable.borrow().outbox.dropped_number, durable.borrow().last_number);
    let cursor = resumed.transpose()?.or(after).unwrap_or(dropped);
    if cursor < dropped {
        return Err(refusal(StatusCode::GONE, format!("only the events after {dropped} are still kept")));
    }
    if cursor > last {
        let why = format!("the last event is {last}, so that cursor is of another node or universe");
        return Err(refusal(StatusCode::CONFLICT, why));
    }
    let (follows, end) = (follow.unwrap_or(true), Instant::now() + STREAM_PERIOD);
    let chunks = stream::unfold((durable, cursor), move |(mut durable, mut cursor)| async move {
        loop {
            let chunk =
                next_chunk(&durable.borrow_and_update(), &mut cursor).filter(|_| Instant::now() < end)?;
            if !chunk.is_empty() {
                return Some((chunk, (durable, cursor)));
            }
            let until = follows.then(|| end.min(Instant::now() + KEEP_ALIVE_PERIOD))?;
            match timeout_at(until, durable.changed()).await {
                Ok(changed) => changed.ok()?,
                Err(_) => return Some((":\n\n".into(), (durable, cursor))),
            }
        }
    });
    let body = stream::iter(["retry: 100\n\n".to_owned()]).chain(chunks).map(Ok::<_, Infallible>);
    Ok(([(header::CONTENT_TYPE, "text/event-stream")], Body::from_stream(body)).into_response())
}

/// It gives nothing to a reader who has fallen behind what is kept.
fn next_chunk(Durable { outbox, last_number }: &Durable, cursor: &mut u64) -> Option<String> {
    let mut chunk = (*cursor >= outbox.dropped_number).then(String::new)?;
    let due = outbox.after(*cursor).take_while(|it| it.number <= *last_number);
    for Emitted { number, tick, json } in due.take(EVENTS_PER_CHUNK) {
        // A game's raw JSON may have line ends, which can only be spacing.
        let json = json.replace(['\r', '\n'], " ");
        let _ =
            write!(chunk, "id: {number}\ndata: {{\"number\":{number},\"tick\":{tick},\"event\":{json}}}\n\n");
        *cursor = *number;
    }
    Some(chunk)
}
