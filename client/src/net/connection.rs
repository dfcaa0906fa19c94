//! One connection, whatever carries it: a stream of messages and datagrams, each way.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use stigma_protocol::wire::CloseCode;

use super::quic::Quic;
use super::websocket::WebSocket;
use crate::{Error, Transport};

#[derive(Clone)]
pub(crate) enum Connection {
    Quic(Arc<Quic>),
    WebSocket(Arc<WebSocket>),
}

impl Connection {
    pub(super) fn transport(&self) -> Transport {
        match self {
            Self::Quic(_) => Transport::Quic,
            Self::WebSocket(_) => Transport::WebSocket,
        }
    }

    /// The newest estimate that the transport itself has. A WebSocket has only that of its opening.
    pub(super) fn round_trip(&self) -> Duration {
        match self {
            Self::Quic(it) => it.connection.rtt(),
            Self::WebSocket(it) => it.first_round_trip,
        }
    }

    /// How much it has received, and how much it has sent.
    pub(crate) fn carried_bytes(&self) -> [u64; 2] {
        match self {
            Self::Quic(it) => {
                let stats = it.connection.stats();
                [stats.udp_rx.bytes, stats.udp_tx.bytes]
            }
            Self::WebSocket(it) => it.carried_bytes(),
        }
    }

    pub(super) async fn send_message(&self, message: &[u8]) -> Result<(), Error> {
        match self {
            Self::Quic(it) => it.send_message(message).await,
            Self::WebSocket(it) => it.send_message(message).await,
        }
    }

    pub(super) async fn read_message(&self) -> Result<Bytes, Error> {
        match self {
            Self::Quic(it) => it.read_message().await,
            Self::WebSocket(it) => it.read_message().await,
        }
    }

    /// It never waits: one that cannot be sent yet makes way for the next.
    pub(super) fn send_datagram(&self, datagram: Vec<u8>) -> Result<(), Error> {
        match self {
            Self::Quic(it) => it.send_datagram(datagram)?,
            Self::WebSocket(it) => it.send_datagram(&datagram),
        }
        Ok(())
    }

    pub(super) async fn read_datagram(&self) -> Result<Bytes, Error> {
        match self {
            Self::Quic(it) => it.read_datagram().await,
            Self::WebSocket(it) => Ok(it.read_datagram().await),
        }
    }

    pub(crate) fn close(&self, code: CloseCode, reason: &str) {
        match self {
            Self::Quic(it) => it.connection.close(code.0.into(), reason.as_bytes()),
            Self::WebSocket(it) => it.close(code, reason),
        }
    }
}
