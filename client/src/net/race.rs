//! Choosing between QUIC and a WebSocket, by a race in which one has a head start, as in Happy Eyeballs.

use std::future::pending;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use tokio::time::{Instant, sleep, sleep_until, timeout_at};

use super::quic::Quic;
use super::websocket::WebSocket;
use super::{Connection, ServerAddress, Sockets};
use crate::{Error, Transport};

/// The other transport is begun after this long, and taken after twice as long.
const HEAD_START: Duration = Duration::from_millis(600);
/// A server that is starting refuses a WebSocket at once, so it is asked again while QUIC waits.
const RETRY_GAP: Duration = Duration::from_millis(500);

/// How to reach one server.
pub(super) struct Route<'a> {
    pub(super) sockets: &'a Sockets,
    pub(super) server: &'a ServerAddress,
    /// Its HTTP address, or why it can take no WebSocket.
    pub(super) url: Result<String, String>,
    pub(super) time_allowed: Duration,
}

impl Route<'_> {
    pub(super) async fn open(&self, transport: Transport) -> Result<Connection, Error> {
        Ok(match transport {
            Transport::Quic => {
                Connection::Quic(Arc::new(Quic::open(self.sockets, self.server, self.time_allowed).await?))
            }
            Transport::WebSocket => {
                let url = self.url.clone().map_err(Error::WebSocket)?;
                Connection::WebSocket(Arc::new(WebSocket::open(self.sockets, &url, self.time_allowed).await?))
            }
        })
    }

    pub(super) async fn race(&self, preferred: Transport) -> Result<Connection, Error> {
        let delay = |transport| if transport == preferred { Duration::ZERO } else { HEAD_START };
        let (mut quic, mut websocket_error) =
            (pin!(sleep(delay(Transport::Quic)).then(|()| self.open(Transport::Quic))), None);
        let mut websocket_due = Instant::now() + delay(Transport::WebSocket);
        loop {
            let due = websocket_due;
            let mut websocket = pin!(self.open(Transport::WebSocket));
            let outcome = tokio::select! {
                outcome = &mut quic => match outcome {
                    // Those are the server's own answers.
                    Ok(_) | Err(Error::Closed { .. } | Error::Certificate) => return outcome,
                    Err(Error::NoAnswer { address, .. }) if websocket_error.is_some() => {
                        return Err(Error::NoAnswer { address, websocket: websocket_error });
                    }
                    Err(error) => return websocket.await.map_err(|other| both(error, &other)),
                },
                outcome = async { sleep_until(due).await; (&mut websocket).await } => outcome,
            };
            let fallback = match outcome {
                Ok(connection) if preferred == Transport::WebSocket => return Ok(connection),
                Ok(connection) => connection,
                Err(error) => {
                    (websocket_error, websocket_due) = (Some(error.to_string()), Instant::now() + RETRY_GAP);
                    continue;
                }
            };
            // If the server has only just come up, the first attempt is by now waiting long between its packets.
            let afresh = async {
                if websocket_error.is_some() { self.open(Transport::Quic).await } else { pending().await }
            };
            let either = async {
                tokio::select! {
                    outcome = &mut quic => outcome,
                    outcome = afresh => outcome,
                }
            };
            return Ok(timeout_at(due + HEAD_START, either)
                .await
                .ok()
                .and_then(Result::ok)
                .unwrap_or(fallback));
        }
    }
}

fn both(quic: Error, websocket: &Error) -> Error {
    match quic {
        Error::NoAnswer { address, .. } => {
            Error::NoAnswer { address, websocket: Some(websocket.to_string()) }
        }
        Error::Lost(why) => Error::Lost(format!("{why}, and {websocket}")),
        other => other,
    }
}
