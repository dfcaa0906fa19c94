//! Who is playing, what they are told, and where they may look.

use stigma_protocol::wire::{Centre, NOTICE_BYTES_MAX, View};
use stigma_protocol::{BodyId, PlayerId};
use stigma_zones::Body;

use super::Game;
use super::world::World;
use crate::cluster::RemoteOp;
use crate::error::Error;
use crate::players::{
    PackedNotice, Player, PlayerRecord, Recipients, ViewPolicy, boarded, encode_within, record_mut,
};

/// # Players
///
/// [`players`](stigma_zones::Universe::players) lists all who are known, and
/// [`bodies_of`](stigma_zones::Universe::bodies_of) what one owns.
impl<G: Game> World<G> {
    /// The players who have joined and not left, in id order.
    pub fn present(&self) -> Vec<PlayerId> {
        self.state.present().iter().copied().collect()
    }

    /// A player who is present, or who has an account and has been here. In a cluster, only one whom this node has.
    pub fn player(&self, id: PlayerId) -> Option<Player> {
        self.state.player(id).filter(|_| self.holds(id))
    }

    /// Where a player's own controls are. For one who has sent none or has left, it is the default.
    pub fn input(&self, player: PlayerId) -> G::Input {
        let dialects = self.state.dialects();
        let decode = |record: &PlayerRecord| {
            let bytes = Some(&record.input).filter(|it| !it.is_empty())?;
            dialects.read_input(record.version.unwrap_or(dialects.own_version()), bytes).ok()
        };
        self.peek(player, decode).flatten().unwrap_or_default()
    }

    /// The body that a player has boarded, unless it is gone.
    pub fn ship(&self, player: PlayerId) -> Option<Body<'_>> {
        self.body(boarded(self, player)?)
    }

    /// Makes a body a player's ship, or leaves them with none. Their view follows it.
    ///
    /// Their helm flies it if they own it and it has a [`Handling`](stigma_protocol::Handling). Otherwise they are a passenger,
    /// or the game steers it some other way.
    pub fn board(&mut self, player: PlayerId, ship: impl Into<Option<BodyId>>) -> Result<(), Error> {
        let ship = ship.into();
        if let Some(gone) = ship.filter(|&body| self.body(body).is_none()) {
            return Err(stigma_zones::Error::NoSuchBody(gone).into());
        }
        self.act(|state| record_mut(state.universe_mut(), player).map(|record| record.ship = ship))
    }

    /// Forgets a player who is away, with their components and timers, as when an account is closed.
    /// Their bodies stay, with no owner.
    pub fn forget(&mut self, player: PlayerId) -> Result<(), Error> {
        if self.state.present().contains(&player) {
            return Err(Error::Present(player));
        }
        self.act(|state| state.remove_player(player))
    }

    /// Sends a player away at the end of this tick, and shows them why. To keep them out, refuse
    /// them in [`Game::joined`].
    pub fn dismiss(&mut self, player: PlayerId, reason: &str) -> Result<(), Error> {
        if self.state.may_be_elsewhere(player.into()) {
            return self.act(|state| state.post(player.into(), RemoteOp::Dismiss(reason.into())));
        }
        if !self.state.present().contains(&player) {
            return Err(Error::Absent(player));
        }
        self.act(|state| {
            state.players_mut().dismiss(player, reason.to_owned());
            Ok::<_, Error>(())
        })
    }
}

/// # Notices
impl<G: Game> World<G> {
    /// Tells clients something that is not state: a blast, a line of chat. It arrives once and in
    /// order at each who keeps their seat, through lost connections and handoffs.
    ///
    /// Notices count against each client's budget, and one that falls 1 MiB behind is cut off and told that it
    /// has missed some. So limit
    /// how much any player can have others told.
    pub fn tell(&mut self, to: impl Into<Recipients>, notice: &G::Notice) -> Result<(), Error> {
        self.state.players_mut().tell(packed_notice::<G>(to.into(), notice)?)
    }
}

pub(super) fn packed_notice<G: Game>(mut to: Recipients, notice: &G::Notice) -> Result<PackedNotice, Error> {
    let bytes = encode_within(notice, "notice", NOTICE_BYTES_MAX)?;
    if let Recipients::Players(players) = &mut to {
        players.sort_unstable();
        players.dedup();
    }
    Ok(PackedNotice { to, version: G::VERSION, bytes: bytes.into() })
}

/// # Views
impl<G: Game> World<G> {
    /// What [`Game::allow_view`] gives by default: a view that is centred on the player's ship or on a body that they
    /// own, cut down to the server's `view_range`. With the setting `open_views` it is any view. A
    /// spectator's view may have any centre.
    ///
    /// Settings are no part of a game's state, so call this from `allow_view` alone.
    pub fn standard_view(&self, player: PlayerId, view: View) -> Option<View> {
        let ViewPolicy { range_mm, is_open } = self.state.view_policy();
        let is_theirs = match view.centre {
            _ if is_open => return Some(view),
            _ if player == PlayerId::SPECTATOR => true,
            Centre::Ship => true,
            Centre::Body(id) => {
                self.state.is_aboard(player, id) || self.body(id).is_some_and(|it| it.owner() == Some(player))
            }
            _ => false,
        };
        is_theirs.then(|| View::new(view.centre, view.range_mm.min(range_mm)))
    }
}
