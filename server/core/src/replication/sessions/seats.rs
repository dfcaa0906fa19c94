//! Who is in, on which connection, and for how long without one.

use std::net::{IpAddr, Ipv4Addr};

use stigma_protocol::wire::{CloseCode, Discovery, Hello, Label, ServerMessage, Welcome};
use stigma_protocol::{Helm, PlayerId};
use stigma_zones::shard::NodeId;

use super::effect::{Dismissal, Effect};
use super::mailbox::Mailbox;
use super::session::ClientSession;
use super::{LinkId, Sessions};
use crate::error::Error;
use crate::players::{GameId, PlayerAction, player_id};

/// A client that has greeted, and wants a seat.
#[derive(Debug)]
pub struct JoinRequest {
    /// Its greeting.
    pub hello: Hello,
    /// What its token has proved.
    pub identity: ClientIdentity,
    /// Its address, or the IPv6 /64 that that is in.
    pub network: IpAddr,
}

/// Who a client is, by its token.
#[derive(Debug)]
pub enum ClientIdentity {
    /// It has no token.
    Guest,
    /// It is a spectator, and its token is the operator's.
    Operator,
    /// Its token names this account.
    Account(String),
    /// Its token is genuine and has run out, so it can only resume.
    Expired(String),
    /// Its token is refused, for this reason. The key that signed it may have been dropped since it joined, so it can
    /// still resume by its own secret.
    Unproven(String),
}

/// Where a client's seat is to be found.
enum SeatLocation {
    Here(PlayerId),
    Elsewhere(Discovery),
}

/// A present player's place on this node. It outlasts a lost connection, so that the next can take it up.
pub(super) struct Seat {
    pub(super) network: IpAddr,
    pub(super) link: Option<LinkId>,
    /// A digest of the secret by which its client resumes.
    pub(super) key: u64,
    /// With no link, the tick at which the player leaves.
    pub(super) until_tick: u64,
    /// None while it is on its way from another node, which it may be until `mailbox_due_tick`.
    pub(super) mailbox: Option<Mailbox>,
    pub(super) mailbox_due_tick: u64,
}

impl Seat {
    /// A seat that has no connection yet.
    pub(super) fn unattended(key: u64, until_tick: u64) -> Self {
        Self {
            network: Ipv4Addr::UNSPECIFIED.into(),
            link: None,
            key,
            until_tick,
            mailbox: None,
            mailbox_due_tick: 0,
        }
    }
}

/// What is kept of a client's secret, which must not be stored itself.
fn key_digest(hello: &Hello) -> u64 {
    player_id(None, &hello.key).0
}

impl Sessions {
    fn linger_end_tick(&self) -> u64 {
        self.universe().tick() + self.limits.linger_s * self.hz()
    }

    /// Those who were present when the universe was stored keep their seats, as after a lost connection.
    pub(super) fn restore_seats(&mut self) {
        let state = self.runtime.state();
        let until_tick = self.linger_end_tick();
        let seat = |player| Seat::unattended(state.key_of(player).unwrap_or_default(), until_tick);
        self.seats = state.present().iter().map(|&player| (player, seat(player))).collect();
    }

    /// The player that a client is, or else the node to ask.
    fn identify(&self, JoinRequest { hello, identity, .. }: &JoinRequest) -> Result<SeatLocation, Dismissal> {
        let (player, has_account) = match identity {
            ClientIdentity::Guest | ClientIdentity::Operator => (player_id(None, &hello.key), false),
            ClientIdentity::Account(name) | ClientIdentity::Expired(name) => {
                (player_id(Some(name), &[]), true)
            }
            ClientIdentity::Unproven(why) => return self.identify_by_key(hello, why),
        };
        Ok(self
            .discovery_for(player, has_account)?
            .map_or(SeatLocation::Here(player), SeatLocation::Elsewhere))
    }

    /// Finds a seat by its client's secret alone. A client that has the wrong one learns nothing of any player.
    fn identify_by_key(&self, hello: &Hello, why: &str) -> Result<SeatLocation, Dismissal> {
        let key = key_digest(hello);
        let state = self.runtime.state();
        let has_account = |player| state.player(player).is_some_and(|it| it.account.is_some());
        if let Some((&player, _)) =
            self.seats.iter().find(|&(&player, seat)| seat.key == key && has_account(player))
        {
            return Ok(SeatLocation::Here(player));
        }
        let departed = self.departed.get(&key).filter(|it| state.universe().tick() < it.until_tick);
        let last_node = hello
            .node
            .map(NodeId)
            .filter(|&node| state.shard().iter().any(|it| it.peers().any(|peer| peer == node)));
        let discovery = match (departed, last_node) {
            (Some(departed), _) => self.discovery_for(departed.player, false)?,
            (None, Some(node)) => Some(self.discovery_of(node)?),
            (None, None) => None,
        };
        discovery.map(SeatLocation::Elsewhere).ok_or_else(|| Dismissal::new(CloseCode::TOKEN, why))
    }

    /// Welcomes a client, or dismisses it.
    pub fn handle_join(&mut self, link: LinkId, request: JoinRequest) {
        let version = request.hello.game.as_ref().map_or(self.runtime.game().version, |game| game.version);
        let seated = if request.hello.is_spectator {
            self.admit_spectator(link, &request, version).map(|player| (player, false))
        } else {
            match self.identify(&request) {
                Ok(SeatLocation::Elsewhere(discovery)) => return self.redirect(link, discovery),
                Ok(SeatLocation::Here(player)) => {
                    self.seat(link, player, request, version).map(|it| (player, it))
                }
                Err(dismissal) => Err(dismissal),
            }
        };
        let (player, is_resumed) = match seated {
            Ok(seated) => seated,
            Err(dismissal) => return self.effects.push((link, Effect::Dismiss(dismissal))),
        };
        let tick = self.universe().tick();
        let name = self.runtime.game().name;
        let mut welcome = Welcome::new(self.universe().settings().tick_rate, tick, player);
        welcome.is_resumed = is_resumed;
        welcome.game = Label::new(name, version);
        welcome.components = self.kinds.labels(self.runtime.state().dialects().component_versions(version));
        welcome.node = self.node().0;
        welcome.gravity_cutoff_m_s2 = self.universe().settings().gravity_cutoff_m_s2;
        welcome.progress = self.runtime.state().progress_of(player);
        // Staggered by link, so that the clients' updates are spread evenly over the ticks.
        let turn_tick = tick + 1 + link.0 % self.update_ticks();
        self.clients.insert(link, ClientSession::new(&welcome, turn_tick, self.limits));
        self.effects.push((link, Effect::Message(ServerMessage::Welcome(welcome))));
        if !self.discoveries.is_empty() {
            self.send_fallback_nodes(link);
        }
    }

    /// Refuses a client that insists on a game, or a `version` of it, that is not served.
    pub(super) fn check_game(&self, hello: &Hello, version: u32) -> Result<(), Dismissal> {
        let GameId { name: our_name, version: our_version } = self.runtime.game();
        let is_other = |game: &&Label| game.name != our_name || !self.runtime.state().dialects().has(version);
        hello.game.as_ref().filter(is_other).map_or(Ok(()), |Label { name, .. }| {
            let reason = format!(
                "the server runs version {our_version} of {our_name}, and the client {version} of {name}"
            );
            Err(Dismissal::new(CloseCode::VERSION, reason))
        })
    }

    /// Gives a client a player's seat, and says whether the player had one already.
    fn seat(
        &mut self,
        link: LinkId,
        player: PlayerId,
        request: JoinRequest,
        version: u32,
    ) -> Result<bool, Dismissal> {
        let key = key_digest(&request.hello);
        self.check_game(&request.hello, version)?;
        let JoinRequest { hello: Hello { name, is_resuming, .. }, identity, network } = request;
        let is_same_client = self.seats.get(&player).map(|seat| seat.key == key);
        let account = match identity {
            ClientIdentity::Expired(_) if is_same_client != Some(true) => {
                return Err(Dismissal::new(CloseCode::TOKEN, "the token has expired"));
            }
            ClientIdentity::Account(name) => Some(name),
            _ => None,
        };
        let replaced = || Dismissal::new(CloseCode::REPLACED, "the player has come in on another connection");
        match is_same_client {
            Some(false) if is_resuming || account.is_none() => return Err(replaced()),
            Some(_) => {
                // The controls stay as they are. To centre them would turn a held key into a tap.
                if let Some(old) = self.seats[&player].link {
                    self.remove_session(old);
                    self.effects.push((old, Effect::Dismiss(replaced())));
                }
            }
            None if self.seats.len() >= self.limits.players => {
                return Err(Dismissal::new(CloseCode::FULL, "the server is full"));
            }
            None if self.seats.values().filter(|seat| seat.network == network).count()
                >= self.limits.players_per_network =>
            {
                return Err(Dismissal::new(CloseCode::FULL, "there are too many players from this address"));
            }
            None => {
                self.runtime.apply_action(player, PlayerAction::Join { name, account }).map_err(refusal)?
            }
        }
        if is_same_client != Some(true) || self.runtime.state().version_of(player) != version {
            self.runtime
                .apply_action(player, PlayerAction::Client { key, version })
                .expect("the player is present");
        }
        let view_due_tick = self.relay_end_tick();
        let seat = self.seats.entry(player).or_insert(Seat::unattended(key, 0));
        seat.mailbox.iter_mut().for_each(|it| it.end_former_view(view_due_tick));
        seat.network = network;
        seat.link = Some(link);
        seat.key = key;
        if is_same_client.is_none() || seat.mailbox.as_ref().is_some_and(|it| it.version != version) {
            seat.mailbox = Some(self.notice_log.new_mailbox(version, self.runtime.universe().tick()));
        }
        Ok(is_same_client.is_some())
    }

    /// Ends a session. A player who `may_return` keeps their seat for a while, with their controls centred.
    pub fn handle_end(&mut self, link: LinkId, may_return: bool) {
        self.spectators.remove(&link);
        let is_relayed = self.relays.remove(&link).is_some();
        let Some(player) = self.remove_session(link) else { return };
        if is_relayed {
            // If that cannot be passed on, their seat there runs out.
            return drop((!may_return).then(|| self.runtime.apply_action(player, PlayerAction::Leave)));
        }
        if !may_return {
            return self.unseat(player);
        }
        let until_tick = self.linger_end_tick();
        if let Some(seat) = self.seats.get_mut(&player) {
            seat.link = None;
            seat.until_tick = until_tick;
            let centred = PlayerAction::Input { helm: Helm::default(), own: Vec::new(), lag_ticks: 0 };
            self.runtime.apply_action(player, centred).expect("a player with a seat is present");
        }
    }

    /// Ends a session, and has its connection closed.
    pub(crate) fn dismiss(&mut self, link: LinkId, dismissal: Dismissal) {
        self.handle_end(link, dismissal.may_return());
        self.effects.push((link, Effect::Dismiss(dismissal)));
    }

    /// Sends a player away on an operator's word.
    pub fn kick(&mut self, player: PlayerId, reason: &str) {
        match self.seats.get(&player).and_then(|seat| seat.link) {
            Some(link) => self.dismiss(link, Dismissal::new(CloseCode::DISMISSED, reason)),
            None => self.unseat(player),
        }
    }

    /// Has the players leave whose clients have not come back in time.
    pub(super) fn expire_seats(&mut self) {
        let tick = self.universe().tick();
        let lost = self.seats.iter().filter(|(_, seat)| seat.link.is_none() && seat.until_tick <= tick);
        lost.map(|(&player, _)| player)
            .collect::<Vec<_>>()
            .into_iter()
            .for_each(|player| self.unseat(player));
    }

    /// Takes the seats of the players whom the game has dismissed.
    pub(super) fn unseat_the_dismissed(&mut self) {
        for (player, reason) in self.runtime.take_dismissed() {
            if let Some(link) = self.seats.remove(&player).and_then(|seat| seat.link) {
                self.dismiss(link, Dismissal::new(CloseCode::DISMISSED, reason));
            }
        }
    }

    fn unseat(&mut self, player: PlayerId) {
        if self.seats.remove(&player).is_some() {
            self.runtime.apply_action(player, PlayerAction::Leave).expect("a player with a seat is present");
        }
    }
}

fn refusal(error: Error) -> Dismissal {
    match error {
        Error::Hook { source, .. } if matches!(source.downcast_ref(), Some(Error::NoRoom)) => {
            Dismissal::new(CloseCode::FULL, "there is no room for another ship")
        }
        Error::Hook { source, .. } if matches!(source.downcast_ref(), Some(Error::RegionDown)) => {
            Dismissal::new(CloseCode::UNAVAILABLE, source)
        }
        Error::Hook { source, .. } => Dismissal::new(CloseCode::DISMISSED, source),
        other => Dismissal::new(CloseCode::DISMISSED, other),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_join_that_needs_a_node_which_is_down_can_be_tried_again() {
        let error = Error::Hook { hook: "joined", tick: 0, source: Error::RegionDown.into() };
        assert_eq!(refusal(error).code, CloseCode::UNAVAILABLE);
    }
}
