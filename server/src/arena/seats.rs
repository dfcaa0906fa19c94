//! Who is in, on which connection, and for how long without one.

use std::net::{IpAddr, Ipv4Addr};

use stigma_protocol::wire::{CloseCode, Hello, Label, ServerMessage, Welcome};
use stigma_protocol::{Helm, PlayerId};

use super::session::Session;
use super::{Arena, Dismissal, Effect, LinkId};
use crate::game::{Error, Happening, player_id};

/// A client that has greeted, and whose token is genuine if it has one.
#[derive(Debug)]
pub(crate) struct Applicant {
    pub(crate) hello: Hello,
    pub(crate) account: Option<String>,
    /// Its address, or the IPv6 /64 that that is in.
    pub(crate) network: IpAddr,
    /// A token that has run out still lets its player resume.
    pub(crate) is_expired: bool,
}

/// A player who is present. It outlasts a lost connection, so that the next can take it up.
pub(super) struct Seat {
    pub(super) network: IpAddr,
    pub(super) link: Option<LinkId>,
    /// With no link, the tick at which the player leaves.
    pub(super) until_tick: u64,
}

impl Arena {
    fn linger_end_tick(&self) -> u64 {
        self.universe().tick() + self.limits.linger_s * self.hz()
    }

    /// Those who were present when the universe was stored keep their seats, as after a lost connection.
    pub(super) fn seat_the_stored(&mut self) {
        let until_tick = self.linger_end_tick();
        let seat = || Seat { network: Ipv4Addr::UNSPECIFIED.into(), link: None, until_tick };
        self.seats = self.host.stage().present.iter().map(|&player| (player, seat())).collect();
    }

    /// Welcomes a client, or dismisses it.
    pub(crate) fn handle_join(&mut self, link: LinkId, applicant: Applicant) {
        let (account, key) = (applicant.account.as_deref(), &applicant.hello.key);
        let version = applicant.hello.game.as_ref().map_or(self.host.game().1, |game| game.version);
        let seated = match self.door_for(player_id(account, key), account.is_some()) {
            Ok(Some(door)) => return self.redirect(link, door),
            outcome => outcome.and_then(|_| self.seat(link, applicant, version)),
        };
        let (player, is_resumed) = match seated {
            Ok(seated) => seated,
            Err(dismissal) => return self.effects.push((link, Effect::Dismiss(dismissal))),
        };
        let (tick, (name, _)) = (self.universe().tick(), self.host.game());
        let mut welcome = Welcome::new(self.universe().settings().tick_rate, tick, player);
        (welcome.is_resumed, welcome.game) = (is_resumed, Label::new(name, version));
        welcome.components =
            self.shown.labels(self.host.stage().dialects.older.get(&version).map(|it| &it.versions));
        // Each tick then has its share of the turns.
        let turn_tick = tick + 1 + link.0 % self.update_ticks();
        self.sessions.insert(link, Session::new(player, version, tick, turn_tick, self.limits));
        self.effects.push((link, Effect::Message(ServerMessage::Welcome(welcome))));
        if !self.doors.is_empty() {
            self.name_others(link);
        }
    }

    /// Gives the player, and whether they had their seat already.
    fn seat(
        &mut self,
        link: LinkId,
        applicant: Applicant,
        version: u32,
    ) -> Result<(PlayerId, bool), Dismissal> {
        let Applicant { hello: Hello { name, key, is_resuming, game, .. }, account, network, is_expired } =
            applicant;
        let (our_name, our_version) = self.host.game();
        if let Some(Label { name, .. }) =
            game.filter(|game| game.name != our_name || !self.host.stage().dialects.has(version))
        {
            let reason = format!(
                "the server runs version {our_version} of {our_name}, and the client {version} of {name}"
            );
            return Err(Dismissal::new(CloseCode::VERSION, reason));
        }
        let player = player_id(account.as_deref(), &key);
        // The secret itself must not be stored.
        let key = player_id(None, &key).0;
        let is_same_client =
            self.seats.contains_key(&player).then(|| self.host.stage().key_of(player) == Some(key));
        if is_expired && is_same_client != Some(true) {
            return Err(Dismissal::new(CloseCode::TOKEN, "the token has expired"));
        }
        let replaced = || Dismissal::new(CloseCode::REPLACED, "the player has come in on another connection");
        match is_same_client {
            Some(false) if is_resuming || account.is_none() => return Err(replaced()),
            Some(_) => {
                if let Some(old) = self.seats[&player].link {
                    self.dismiss(old, replaced());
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
            None => self.host.handle(player, Happening::Join { name, account }).map_err(refusal)?,
        }
        if is_same_client != Some(true) || self.host.stage().version_of(player) != version {
            self.host.handle(player, Happening::Client { key, version }).expect("the player is present");
        }
        self.seats.insert(player, Seat { network, link: Some(link), until_tick: 0 });
        Ok((player, is_same_client.is_some()))
    }

    /// Ends a session. A player who `may_return` keeps their seat for a while, with their controls centred.
    pub(crate) fn handle_end(&mut self, link: LinkId, may_return: bool) {
        let is_relayed = self.relays.remove(&link).is_some();
        let Some(Session { player, .. }) = self.sessions.remove(&link) else { return };
        if is_relayed {
            // If that cannot be passed on, their seat there runs out.
            return drop((!may_return).then(|| self.host.handle(player, Happening::Leave)));
        }
        if !may_return {
            return self.unseat(player);
        }
        let until_tick = self.linger_end_tick();
        if let Some(seat) = self.seats.get_mut(&player) {
            (seat.link, seat.until_tick) = (None, until_tick);
            let centred = Happening::Input { helm: Helm::default(), own: Vec::new(), lag_ticks: 0 };
            self.host.handle(player, centred).expect("a player with a seat is present");
        }
    }

    pub(crate) fn dismiss(&mut self, link: LinkId, dismissal: Dismissal) {
        self.handle_end(link, dismissal.may_return());
        self.effects.push((link, Effect::Dismiss(dismissal)));
    }

    pub(crate) fn kick(&mut self, player: PlayerId, reason: &str) {
        match self.seats.get(&player).and_then(|seat| seat.link) {
            Some(link) => self.dismiss(link, Dismissal::new(CloseCode::DISMISSED, reason)),
            None => self.unseat(player),
        }
    }

    pub(super) fn unseat_the_lost(&mut self) {
        let tick = self.universe().tick();
        let lost = self.seats.iter().filter(|(_, seat)| seat.link.is_none() && seat.until_tick <= tick);
        lost.map(|(&player, _)| player)
            .collect::<Vec<_>>()
            .into_iter()
            .for_each(|player| self.unseat(player));
    }

    /// Follows the game, which has sent these players away already.
    pub(super) fn unseat_the_dismissed(&mut self) {
        for (player, reason) in std::mem::take(&mut self.host.stage_mut().dismissed) {
            if let Some(link) = self.seats.remove(&player).and_then(|seat| seat.link) {
                self.dismiss(link, Dismissal::new(CloseCode::DISMISSED, reason));
            }
        }
    }

    fn unseat(&mut self, player: PlayerId) {
        if self.seats.remove(&player).is_some() {
            self.host.handle(player, Happening::Leave).expect("a player with a seat is present");
        }
    }
}

fn refusal(error: Error) -> Dismissal {
    match error {
        Error::Hook { source, .. } if matches!(source.downcast_ref(), Some(Error::NoRoom)) => {
            Dismissal::new(CloseCode::FULL, "there is no room for another ship")
        }
        Error::Hook { source, .. } => Dismissal::new(CloseCode::DISMISSED, source),
        other => Dismissal::new(CloseCode::DISMISSED, other),
    }
}
