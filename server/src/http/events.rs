//! The routes by which a game's backend reads its events and acknowledges them. `docs/backend.md` is their manual.

use std::convert::Infallible;
use std::fmt::Write;
use std::sync::atomic::Ordering;
use std::time::Duration;

use axum::Json;
use axum::body::Body;
use axum::extract::{Query, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};
use serde::Deserialize;
use serde_json::{Value, json};
use stigma_core::backend::EmittedEvent;
use tokio::time::{Instant, timeout_at};

use crate::store::Segment;
use crate::tick::{DurableEvents, GatewayHandle, HttpRefusal, refusal};

/// A stream ends after this long, before the listener would cut it short. Its reader connects again.
const STREAM_PERIOD: Duration = Duration::from_secs(100);
const KEEP_ALIVE_PERIOD: Duration = Duration::from_secs(10);
const EVENTS_PER_CHUNK: usize = 64;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct EventQuery {
    after: Option<u64>,
    follow: Option<bool>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Acknowledgement {
    through: u64,
}

/// What comes after a cursor.
enum Next {
    /// Events as text, or none if the reader has caught up.
    Recent(String),
    Archived(Segment),
    /// The next event is no longer kept. There are events after this later cursor.
    Gone(u64),
}

impl GatewayHandle {
    /// Moves the cursor past the text that it gives.
    fn next(&mut self, cursor: &mut u64) -> Next {
        let DurableEvents { outbox, last_number } = &*self.durable.borrow_and_update();
        if *cursor >= outbox.dropped_number() {
            let due = outbox.after(*cursor).take_while(|it| it.number <= *last_number);
            return Next::Recent(text_of(due.take(EVENTS_PER_CHUNK), cursor));
        }
        let found = self.archive.as_ref().map_or(Err(None), |archive| archive.find(*cursor));
        found.map_or_else(
            |later| Next::Gone(later.unwrap_or(u64::MAX).min(outbox.dropped_number())),
            Next::Archived,
        )
    }

    /// The next events as text, or none if the reader has caught up.
    async fn read(&mut self, cursor: &mut u64) -> Result<String, HttpRefusal> {
        let segment = match self.next(cursor) {
            Next::Recent(text) => return Ok(text),
            Next::Archived(segment) => segment,
            Next::Gone(later) => {
                return Err(refusal(
                    StatusCode::GONE,
                    format!("the next events that are still kept are those after {later}"),
                ));
            }
        };
        let path = segment.path.clone();
        let events = tokio::task::spawn_blocking(move || segment.read())
            .await
            .map_err(std::io::Error::other)
            .flatten();
        let events = events.map_err(|why| {
            refusal(StatusCode::INTERNAL_SERVER_ERROR, format!("cannot read {path:?}: {why}"))
        })?;
        Ok(text_of(&events[events.partition_point(|it| it.number <= *cursor)..], cursor))
    }

    fn check_cursor(&self, number: u64) -> Result<(), HttpRefusal> {
        let last = self.durable.borrow().last_number;
        let why = || format!("the last event is {last}, so that number is of another node or universe");
        if number <= last { Ok(()) } else { Err(refusal(StatusCode::CONFLICT, why())) }
    }
}

fn text_of<'a>(events: impl IntoIterator<Item = &'a EmittedEvent>, cursor: &mut u64) -> String {
    let mut text = String::new();
    for EmittedEvent { number, tick, json } in events {
        // A game's raw JSON may have line ends, which can only be spacing.
        let json = json.replace(['\r', '\n'], " ");
        let _ =
            write!(text, "id: {number}\ndata: {{\"number\":{number},\"tick\":{tick},\"event\":{json}}}\n\n");
        *cursor = *number;
    }
    text
}

pub(super) async fn stream(
    State(mut gateway): State<GatewayHandle>,
    Query(EventQuery { after, follow }): Query<EventQuery>,
    headers: HeaderMap,
) -> Result<Response, HttpRefusal> {
    let resumed = headers.get("last-event-id").map(|id| id.to_str().ok().and_then(|id| id.parse().ok()));
    let resumed =
        resumed.map(|id| id.ok_or_else(|| refusal(StatusCode::BAD_REQUEST, "Last-Event-ID is no number")));
    let oldest = || if let Next::Gone(later) = gateway.next(&mut 0) { later } else { 0 };
    let mut cursor = resumed.transpose()?.or(after).unwrap_or_else(oldest);
    gateway.check_cursor(cursor)?;
    let first = "retry: 100\n\n".to_owned() + &gateway.read(&mut cursor).await?;

    let follows = follow.unwrap_or(true);
    let end = Instant::now() + STREAM_PERIOD;
    let rest = stream::unfold((gateway, cursor), move |(mut gateway, mut cursor)| async move {
        loop {
            // A reader whose stream ends at a fault is told of it when it asks again.
            let text = gateway.read(&mut cursor).await.ok().filter(|_| Instant::now() < end)?;
            if !text.is_empty() {
                return Some((text, (gateway, cursor)));
            }
            let until = follows.then(|| end.min(Instant::now() + KEEP_ALIVE_PERIOD))?;
            match timeout_at(until, gateway.durable.changed()).await {
                Ok(changed) => changed.ok()?,
                Err(_) => return Some((":\n\n".into(), (gateway, cursor))),
            }
        }
    });
    let body = stream::iter([first]).chain(rest).map(Ok::<_, Infallible>);
    Ok(([(header::CONTENT_TYPE, "text/event-stream")], Body::from_stream(body)).into_response())
}

pub(super) async fn acknowledge(
    State(gateway): State<GatewayHandle>,
    Json(Acknowledgement { through }): Json<Acknowledgement>,
) -> Result<Json<Value>, HttpRefusal> {
    gateway.check_cursor(through)?;
    Ok(Json(json!({"through": gateway.acknowledged.fetch_max(through, Ordering::Relaxed).max(through)})))
}
