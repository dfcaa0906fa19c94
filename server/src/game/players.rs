//! Who is playing, and what they are told.

use aws_lc_rs::digest::{SHA256, digest};
use serde::{Deserialize, Serialize};
use stigma_protocol::wire::{Progress, Ship};
use stigma_protocol::{BodyId, Component, Handling, Helm, PlayerId};
use stigma_zones::Body;

use super::post::Errand;
use super::{Error, Game, Stage, World};

/// What the server knows of a player.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Player {
    /// What they are called. It may be empty or another's, and a guest has chosen it.
    pub name: String,
    /// The account that their token names. A guest has none.
    pub account: Option<String>,
    /// Whether they have joined and not left. That outlasts a lost connection by a little.
    pub is_present: bool,
    /// Where their helm is.
    pub helm: Helm,
}

/// The server's own component of each player, so that it is hashed and stored as the game's are.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Seat {
    pub(super) name: String,
    pub(super) account: Option<String>,
    pub(super) is_present: bool,
    pub(super) ship: Option<BodyId>,
    /// The ship that had their helm in the last tick.
    pub(super) steered: Option<BodyId>,
    pub(super) helm: Helm,
    /// The game's own input. No bytes stand for its default.
    pub(super) input: Vec<u8>,
    /// How old the client's newest news was when that input took effect.
    pub(super) lag_ticks: u64,
    /// A digest of the secret by which their client resumes.
    pub(super) key: u64,
    /// That of the game which their client speaks, and which `input` is in.
    pub(super) version: Option<u32>,
    /// Whether their inputs still come by way of the node that they have left.
    pub(super) is_relayed: bool,
}

impl Component for Seat {
    const NAME: &'static str = "stigma-seat";
}

/// The id that follows from an account's name or a guest's key, the same on every node.
pub(crate) fn player_id(account: Option<&str>, key: &[u8]) -> PlayerId {
    let text = account.map_or([b"guest:", key].concat(), |name| [b"account:", name.as_bytes()].concat());
    PlayerId(u64::from_le_bytes(
        *digest(&SHA256, &text).as_ref().first_chunk().expect("SHA-256 has 32 bytes"),
    ))
}

impl Stage {
    pub(crate) fn player(&self, id: PlayerId) -> Option<Player> {
        let Seat { name, account, is_present, helm, .. } = self.universe.get(id)?;
        Some(Player { name, account, is_present, helm })
    }

    pub(crate) fn key_of(&self, player: PlayerId) -> Option<u64> {
        self.universe.peek(player, |seat: &Seat| seat.key)
    }

    pub(crate) fn progress_of(&self, player: PlayerId) -> Progress {
        self.universe.get(player).unwrap_or_default()
    }

    pub(crate) fn is_relayed(&self, player: PlayerId) -> bool {
        self.universe.peek(player, |seat: &Seat| seat.is_relayed) == Some(true)
    }

    pub(crate) fn is_aboard(&self, player: PlayerId, body: BodyId) -> bool {
        self.universe.peek(player, |seat: &Seat| seat.ship) == Some(Some(body))
    }

    /// The player's ship, as their client is told of it.
    pub(crate) fn ship_of(&self, player: PlayerId) -> Option<Ship> {
        let body = self.universe.body(self.universe.peek(player, |seat: &Seat| seat.ship)??)?;
        let handling = self.universe.get::<Handling>(body.id()).filter(|it| it.validate().is_ok());
        Some(Ship { body: body.id(), handling: handling.filter(|_| body.owner() == Some(player)) })
    }

    pub(super) fn seat(&mut self, player: PlayerId) -> Result<&mut Seat, Error> {
        self.universe.get_mut(player).ok_or(stigma_zones::Error::NoSuchPlayer(player).into())
    }
}

/// # Players
///
/// [`players`](stigma_zones::Universe::players) lists all who are known, and
/// [`bodies_of`](stigma_zones::Universe::bodies_of) what one owns.
impl<G: Game> World<G> {
    /// The players who have joined and not left, in id order.
    pub fn present(&self) -> Vec<PlayerId> {
        self.stage.present.iter().copied().collect()
    }

    /// A player who is present, or who has an account and has been here. In a cluster, only one whom this node has.
    pub fn player(&self, id: PlayerId) -> Option<Player> {
        self.stage.player(id).filter(|_| self.holds(id))
    }

    /// Where a player's own controls are. For one who has sent none or has left, it is the default.
    pub fn input(&self, player: PlayerId) -> G::Input {
        let dialects = &self.stage.dialects;
        let decode = |seat: &Seat| {
            let bytes = Some(&seat.input).filter(|it| !it.is_empty())?;
            dialects.read_input(seat.version.unwrap_or(dialects.own), bytes).ok()
        };
        self.peek(player, decode).flatten().unwrap_or_default()
    }

    /// The body that a player has boarded, unless it is gone.
    pub fn ship(&self, player: PlayerId) -> Option<Body<'_>> {
        self.body(self.peek(player, |seat: &Seat| seat.ship)??)
    }

    /// Makes a body a player's ship, or leaves them with none. Their view follows it.
    ///
    /// Their helm flies it if they own it and it has a [`Handling`]. Otherwise they are a passenger,
    /// or the game steers it some other way.
    pub fn board(&mut self, player: PlayerId, ship: impl Into<Option<BodyId>>) -> Result<(), Error> {
        let ship = ship.into();
        if let Some(gone) = ship.filter(|&body| self.body(body).is_none()) {
            return Err(stigma_zones::Error::NoSuchBody(gone).into());
        }
        self.act(|stage| stage.seat(player).map(|seat| seat.ship = ship))
    }

    /// Forgets a player who is away, with their components and timers, as when an account is closed.
    /// Their bodies stay, with no owner.
    pub fn forget(&mut self, player: PlayerId) -> Result<(), Error> {
        if self.stage.present.contains(&player) {
            return Err(Error::Present(player));
        }
        self.act(|stage| stage.remove_player(player))
    }

    /// Sends a player away at the end of this tick, and shows them why. To keep them out, refuse
    /// them in [`Game::joined`].
    pub fn dismiss(&mut self, player: PlayerId, reason: &str) -> Result<(), Error> {
        if self.stage.may_be_elsewhere(player.into()) {
            return self.act(|stage| stage.post(player.into(), Errand::Dismiss(reason.into())));
        }
        if !self.stage.present.contains(&player) {
            return Err(Error::Absent(player));
        }
        self.act(|stage| {
            stage.dismissing.insert(player, reason.to_owned());
            Ok::<_, Error>(())
        })
    }
}
