//! From a client's greeting to a request for a seat.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use aws_lc_rs::constant_time::verify_slices_are_equal;
use stigma_core::replication::{ClientIdentity, JoinRequest};
use stigma_protocol::wire::{CloseCode, Hello};
use tokio::sync::{mpsc, watch};

use super::link::{PendingJoin, ReadyList};
use crate::auth::{Origins, TokenVerifier};
use crate::monitor::Metrics;
use crate::net::network_of;

/// What is known of a client before it greets.
pub(crate) struct Arrival {
    pub(crate) address: SocketAddr,
    /// Whether it is on the server's own machine.
    pub(crate) is_local: bool,
    pub(crate) is_origin_allowed: bool,
    /// For the log.
    pub(crate) transport: &'static str,
}

/// Who may join with no token.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Guests {
    Nobody,
    /// Those on the server's own machine. A WebSocket can come from further, though the QUIC listener is on loopback.
    Local,
    Anyone,
}

/// What every connection needs in order to join.
pub(crate) struct AcceptContext {
    pub(crate) joins: mpsc::Sender<PendingJoin>,
    pub(crate) tokens: TokenVerifier,
    pub(crate) guests: Guests,
    pub(crate) operator_secret: String,
    /// What clients are told at a stop.
    pub(crate) stop_code: CloseCode,
    pub(crate) origins: Origins,
    /// It turns true at a stop. Closing the endpoint tells native clients why, but a page would only see its
    /// connection fail.
    pub(crate) stopping: watch::Sender<bool>,
    pub(crate) ready: Arc<ReadyList>,
    /// How long a client may take to greet, or stay silent after that.
    pub(crate) timeout: Duration,
    pub(crate) metrics: Arc<Metrics>,
}

impl AcceptContext {
    pub(super) fn is_operator_secret(&self, token: &str) -> bool {
        verify_slices_are_equal(token.as_bytes(), self.operator_secret.as_bytes()).is_ok()
    }
}

/// Checks a greeting's token. The error is for the client to read.
pub(super) async fn identify_client(
    mut hello: Hello,
    arrival: &Arrival,
    context: &AcceptContext,
) -> Result<JoinRequest, String> {
    let identity = match hello.token.take() {
        None if context.guests == Guests::Anyone || (context.guests == Guests::Local && arrival.is_local) => {
            ClientIdentity::Guest
        }
        None => return Err("this server takes no guests: join with a token".into()),
        Some(token) if hello.is_spectator && context.is_operator_secret(&token) => ClientIdentity::Operator,
        Some(token) => match context.tokens.verify(&token).await {
            Err(why) => ClientIdentity::Unproven(why),
            Ok(claims) => {
                hello.name = claims.name.unwrap_or(hello.name);
                if claims.is_expired {
                    ClientIdentity::Expired(claims.account)
                } else {
                    ClientIdentity::Account(claims.account)
                }
            }
        },
    };
    Ok(JoinRequest { hello, identity, network: network_of(arrival.address.ip()) })
}
