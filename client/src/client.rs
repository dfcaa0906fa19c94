//! A game's handle on its connection.

use std::sync::{Arc, PoisonError};
use std::time::{Duration, Instant};

use serde::Serialize;
use serde::de::DeserializeOwned;
use stigma_protocol::wire::{self, Agreement, ClientMessage, CloseCode, Label, Message, SeenBody, View};
use stigma_protocol::{BodyId, Component, Handling, Helm, Motion, PlayerId, TickRate};
use tokio::task::AbortHandle;

use crate::session::{ServerState, SharedSession};
use crate::{Connector, Doubt, Error, Frame, Login, Status, Step, Traffic, Transport, UpdateGaps, discover};

/// One player on a server. Dropping it leaves the game.
///
/// If the connection is lost or the server restarts, it connects again by itself and takes up the same seat. Meanwhile, and
/// after the end, the last view of the world can still be read. In a cluster it follows the player's
/// ship from node to node, and plays on while it does.
pub struct Client {
    pub(crate) shared: Arc<SharedSession>,
    task: AbortHandle,
    _threads: Connector,
}

/// # The connection
impl Client {
    pub(crate) fn new(shared: Arc<SharedSession>, task: AbortHandle, threads: Connector) -> Self {
        Self { shared, task, _threads: threads }
    }

    /// Joins the server whose HTTP address is `url`, and blocks until the player is in.
    pub fn connect(url: &str, login: impl Into<Login>) -> Result<Self, Error> {
        let client = Connector::new(1)?.join(&discover(url)?, login);
        client.wait_until_joined()?;
        Ok(client)
    }

    /// Blocks until the player is in or the attempt has failed, which takes at most 30 s from its
    /// turn on the [`Connector`]. If the game gives players a ship as they join, it is there by then.
    pub fn wait_until_joined(&self) -> Result<(), Error> {
        let settled = self.shared.settled.wait_while(self.shared.lock(), |it| it.status == Status::Joining);
        let session = settled.unwrap_or_else(PoisonError::into_inner);
        session.error.clone().filter(|_| !session.has_joined).map_or(Ok(()), Err)
    }

    /// How the connection stands.
    pub fn status(&self) -> Status {
        self.shared.lock().status
    }

    /// Whether the player has got in. It stays true after the end.
    pub fn has_joined(&self) -> bool {
        self.shared.lock().has_joined
    }

    /// Why the join failed or the stay ended, once it has.
    pub fn error(&self) -> Option<Error> {
        self.shared.lock().error.clone()
    }

    /// Drops the connection and resumes on a new one, as after a loss. Call it when the network has changed.
    pub fn reconnect(&self) {
        let mut session = self.shared.lock();
        session.preferred = Transport::Quic;
        if let Some(connection) = &session.active.connection {
            connection.close(CloseCode::STALLED, "reconnecting");
        }
    }

    /// What carries the connection that plays, or that last did.
    pub fn transport(&self) -> Option<Transport> {
        self.shared.lock().active.transport
    }

    /// Who the player is, once the server has said.
    pub fn player(&self) -> Option<PlayerId> {
        self.with_remote(|remote| remote.welcome.player)
    }

    /// Whether the present connection took up a seat that the player still had. After a resume that
    /// came too late it is false: the player has left and joined again, and may have a new ship.
    pub fn has_kept_seat(&self) -> bool {
        self.with_remote(|remote| remote.welcome.is_resumed).unwrap_or(false)
    }

    /// The game that the server runs, once it has said.
    pub fn game(&self) -> Option<Label> {
        self.with_remote(|remote| remote.welcome.game.clone())
    }

    /// What the connections have carried so far.
    pub fn traffic(&self) -> Traffic {
        self.shared.lock().traffic()
    }

    fn with_remote<T>(&self, read: impl FnOnce(&mut ServerState) -> T) -> Option<T> {
        self.shared.lock().active.remote.as_mut().map(read)
    }
}

/// # Acting
impl Client {
    /// Moves the ship's helm, which stays there until the next call. Only a change is sent, so it is
    /// fine to call this on every frame.
    pub fn steer(&self, helm: Helm) {
        self.shared.lock().move_controls(Instant::now(), |input| input.helm = helm);
    }

    /// As [`steer`](Self::steer), for the game's own controls, of its `Input` type. They may take 48 bytes.
    pub fn set_input(&self, input: &impl Serialize) -> Result<(), Error> {
        let own = wire::encode_within(input, wire::INPUT_BYTES_MAX).map_err(Error::Unsendable)?;
        self.shared.lock().move_controls(Instant::now(), |input| input.own = own);
        Ok(())
    }

    /// Sends one of the game's messages, of its `Message` type. It may take 4 KiB, and 256 can wait.
    ///
    /// Each arrives once and in order for as long as the player keeps their seat: through lost connections, handoffs and
    /// crashes of the server. Any that cannot be vouched for comes back from [`take_doubts`](Self::take_doubts).
    pub fn send(&self, message: &impl Serialize) -> Result<(), Error> {
        let bytes = wire::encode_within(message, wire::MESSAGE_BYTES_MAX).map_err(Error::Unsendable)?;
        self.shared.lock().queue_message(bytes)
    }

    /// Says what the player wants to see: up to four views, which share the server's count of bodies.
    /// With none it is the server's default, round the ship. By default a game allows only views that are centred on
    /// the ship or on a body of the player's, and reach no further than that one.
    ///
    /// Only a change is sent, so it is fine to call this on every frame.
    pub fn set_views(&self, views: &[View]) -> Result<(), Error> {
        ClientMessage::Views(views.to_vec()).validate().map_err(Error::Unsendable)?;
        self.shared.lock().set_views(views);
        Ok(())
    }

    /// Asks to see `count` bodies, if that is more than the server's default. It grants what it can spare.
    pub fn set_view_bodies(&self, count: u16) {
        self.shared.lock().set_view_bodies(count);
    }
}

/// # Seeing
impl Client {
    /// What to draw now: the player's ship predicted, and the rest smoothed. Call it once a frame.
    pub fn frame(&self) -> Frame {
        self.shared.lock().frame(Instant::now())
    }

    /// Predicts the player's ship with the game's own rule, in place of [`Step::standard`] and [`Step::with_gravity`].
    /// It runs within [`frame`](Self::frame), and must not call this client.
    pub fn predict_with(&self, step: impl Fn(&Step) -> Motion + Send + Sync + 'static) {
        self.shared.lock().stepper = Some(Arc::new(step));
    }

    /// The notices that have come since the last call, oldest first. `T` is the game's `Notice` type.
    /// One that is not of that type is an error in its place.
    pub fn take_notices<T: DeserializeOwned>(&self) -> Vec<Result<T, Error>> {
        let notices = self.shared.lock().notices.take();
        notices.iter().map(|bytes| Ok(wire::decode_value(bytes)?)).collect()
    }

    /// The messages and notices that have come into doubt since the last call, oldest first. `M` and `N` are the game's
    /// `Message` and `Notice` types. The newest 1,024 are kept.
    pub fn take_doubts<M: DeserializeOwned, N: DeserializeOwned>(&self) -> Vec<Result<Doubt<M, N>, Error>> {
        let doubts = std::mem::take(&mut self.shared.lock().doubts.0);
        doubts.into_iter().map(|doubt| Ok(doubt.decode()?)).collect()
    }

    /// A component of the player's own, such as a wallet.
    pub fn player_state<T: Component>(&self) -> Option<T> {
        self.with_remote(|remote| remote.replica.player().get())?
    }

    /// A component of the node, such as a scoreboard.
    pub fn node_state<T: Component>(&self) -> Option<T> {
        self.with_remote(|remote| remote.replica.node().get())?
    }

    /// The server's tick now, as near as can be told. It never goes back, unless the client resumes or the universe is paused.
    pub fn tick(&self) -> u64 {
        self.with_remote(|remote| remote.clock.now(Instant::now()) as u64).unwrap_or(0)
    }

    /// The universe's tick rate, once the server has said.
    pub fn tick_rate(&self) -> Option<TickRate> {
        self.with_remote(|remote| remote.replica.tick_rate())
    }

    /// Game time over real time: 1, or less while the server cannot keep up. Under `serve --dev` it may be more, or 0.
    pub fn speed(&self) -> f64 {
        self.with_remote(|remote| remote.clock.speed()).unwrap_or(1.0)
    }

    /// The player's ship as the server last told it, coasted to `tick`.
    pub fn ship_at(&self, tick: u64) -> Option<SeenBody> {
        self.with_remote(|remote| remote.replica.ship_at(tick))?
    }

    /// Any body in view as the server last told it, coasted to `tick`.
    pub fn body_at(&self, id: BodyId, tick: u64) -> Option<SeenBody> {
        self.shared.lock().body_at(id, tick)
    }

    /// How the player's ship answers the helm, if it does.
    pub fn handling(&self) -> Option<Handling> {
        self.with_remote(|remote| remote.replica.ship())??.handling
    }

    /// The bodies in view as the server last told them, coasted to `tick`, in id order.
    pub fn bodies_at(&self, tick: u64) -> Vec<SeenBody> {
        let mut bodies: Vec<_> = self.shared.lock().bodies_at(tick).collect();
        bodies.sort_unstable_by_key(|body| body.id);
        bodies
    }
}

/// # Measuring
impl Client {
    /// For each input confirmed since the last call, the time from its making to the arrival of a
    /// ship's motion that includes it. The newest 1,024 are kept.
    pub fn take_input_latencies(&self) -> Vec<Duration> {
        self.shared.lock().inputs.take_latencies()
    }

    /// The longest waits for an update since the last call.
    pub fn take_update_gaps(&self) -> UpdateGaps {
        self.shared.lock().gaps.take()
    }

    /// How many inputs the server has yet to confirm, up to 1,024.
    pub fn inputs_unconfirmed(&self) -> usize {
        self.shared.lock().inputs.unconfirmed().len()
    }

    /// Asks the server for the truth about every body in view, to compare with this client's copy.
    /// It answers at most every 2 s.
    pub fn request_audit(&self) {
        self.shared.lock().request_audit();
    }

    /// How the last audit came out, once it has.
    pub fn take_agreement(&self) -> Option<Agreement> {
        self.shared.lock().agreement.take()
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        self.shared.lock().close_all(CloseCode::LEFT, "");
        self.task.abort();
    }
}

impl std::fmt::Debug for Client {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (status, error) = (self.status(), self.error());
        f.debug_struct("Client").field("status", &status).field("error", &error).finish_non_exhaustive()
    }
}
