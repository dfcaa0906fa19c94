//! From a client's greeting to a request for a seat.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use stigma_core::replication::{ClientIdentity, JoinRequest};
use stigma_protocol::wire::{CloseCode, Hello};
use tokio::sync::{mpsc, watch};

use super::link::{PendingJoin, ReadyList};
use crate::auth::{Origins, TokenVerifier};
use crate::monitor::Metrics;

/// What every connection needs in order to join.
pub(crate) struct AcceptContext {
    pub(crate) joins: mpsc::Sender<PendingJoin>,
    pub(crate) tokens: TokenVerifier,
    pub(crate) admits_guests: bool,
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

/// Checks a greeting's token. The error is for the client to read.
pub(crate) async fn identify_client(
    mut hello: Hello,
    network: IpAddr,
    context: &AcceptContext,
) -> Result<JoinRequest, String> {
    let identity = match hello.token.take() {
        None if context.admits_guests => ClientIdentity::Guest,
        None => return Err("this server takes no guests: join with a token".into()),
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
    Ok(JoinRequest { hello, identity, network })
}
