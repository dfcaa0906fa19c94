//! A game's handle on its connection.

use std::sync::{Arc, PoisonError};
use std::time::{Duration, Instant};

use stigma_protocol::wire::{CloseCode, Input, Replica, SeenBody};
use stigma_protocol::{Handling, Helm, TickRate};
use tokio::task::AbortHandle;

use crate::session::Shared;
use crate::{Connector, Error, discover};

/// One player on a server. Dropping it leaves the server, which removes the ship.
///
/// After the connection ends, the last view of the world can still be read.
pub struct Client {
    shared: Arc<Shared>,
    task: AbortHandle,
    _threads: Connector,
}

/// What a connection has carried so far.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Traffic {
    /// UDP payload from the server, with QUIC's handshake, headers and acknowledgements.
    pub bytes_received: u64,
    /// The same, to the server.
    pub bytes_sent: u64,
    /// QUIC's estimate of the round trip.
    pub round_trip: Duration,
}

impl Client {
    pub(crate) fn new(shared: Arc<Shared>, task: AbortHandle, threads: Connector) -> Self {
        Self { shared, task, _threads: threads }
    }

    /// Joins the server whose HTTP address is `url`, and blocks until the player has a ship.
    pub fn connect(url: &str, name: &str) -> Result<Self, Error> {
        let client = Connector::new(1)?.join(&discover(url)?, name);
        client.wait_until_joined()?;
        Ok(client)
    }

    /// Blocks until the player has been given a ship or the attempt has failed, which takes at
    /// most 25 s from its turn on the [`Connector`].
    pub fn wait_until_joined(&self) -> Result<(), Error> {
        let settled =
            self.shared.settled.wait_while(self.shared.lock(), |it| !it.joined && it.error.is_none());
        let session = settled.unwrap_or_else(PoisonError::into_inner);
        session.error.clone().filter(|_| !session.joined).map_or(Ok(()), Err)
    }

    /// Whether the player has been given a ship. It stays true after the connection ends.
    pub fn has_joined(&self) -> bool {
        self.shared.lock().joined
    }

    /// Why the join failed or the connection ended, once it has.
    pub fn error(&self) -> Option<Error> {
        self.shared.lock().error.clone()
    }

    /// Moves the ship's controls, which stay there until the next call. Only a change is sent, so
    /// it is fine to call this on every frame.
    pub fn steer(&self, helm: Helm) {
        let mut session = self.shared.lock();
        let now = Instant::now();
        let tick = session.tick(now);
        if session.inputs.push(Input { tick, helm }, now) {
            self.shared.news.notify_one();
        }
    }

    /// The tick to draw: the newest that the server has spoken of, plus the time since, up to a
    /// second. It trails the server by half a round trip and never goes back.
    pub fn tick(&self) -> u64 {
        self.shared.lock().tick(Instant::now())
    }

    /// The universe's tick rate, once the server has said.
    pub fn tick_rate(&self) -> Option<TickRate> {
        self.shared.lock().replica.as_ref().map(Replica::tick_rate)
    }

    /// The player's ship at `tick`. If the universe removes it, another with a new id follows.
    pub fn ship_at(&self, tick: u64) -> Option<SeenBody> {
        self.shared.lock().replica.as_ref()?.ship_at(tick)
    }

    /// How that ship answers the helm, for [`Helm::step`].
    pub fn handling(&self) -> Option<Handling> {
        Some(self.shared.lock().replica.as_ref()?.ship()?.handling)
    }

    /// The bodies in view at `tick`, the ship among them, in id order.
    pub fn bodies_at(&self, tick: u64) -> Vec<SeenBody> {
        let mut bodies: Vec<_> =
            self.shared.lock().replica.iter().flat_map(|it| it.bodies_at(tick)).collect();
        bodies.sort_unstable_by_key(|body| body.id);
        bodies
    }

    /// For each change of helm confirmed since the last call, the time from [`Client::steer`] to
    /// the arrival of a ship's motion that includes it. The newest 1,024 are kept.
    pub fn take_input_latencies(&self) -> Vec<Duration> {
        self.shared.lock().inputs.take_latencies()
    }

    /// How many changes of helm the server has yet to confirm, up to 1,024.
    pub fn inputs_unconfirmed(&self) -> usize {
        self.shared.lock().inputs.unconfirmed()
    }

    /// What the connection has carried so far.
    pub fn traffic(&self) -> Traffic {
        let Some(connection) = self.shared.lock().connection.clone() else { return Traffic::default() };
        let stats = connection.stats();
        Traffic {
            bytes_received: stats.udp_rx.bytes,
            bytes_sent: stats.udp_tx.bytes,
            round_trip: stats.path.rtt,
        }
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        if let Some(connection) = &self.shared.lock().connection {
            connection.close(CloseCode::LEFT.0.into(), b"");
        }
        self.task.abort();
    }
}

impl std::fmt::Debug for Client {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (joined, error) = (self.has_joined(), self.error());
        f.debug_struct("Client").field("joined", &joined).field("error", &error).finish_non_exhaustive()
    }
}
