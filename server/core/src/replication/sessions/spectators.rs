//! Clients that only watch. They have sessions and no seats, so the game's state knows nothing of them.

use std::net::IpAddr;

use stigma_protocol::PlayerId;
use stigma_protocol::wire::CloseCode;

use super::effect::Dismissal;
use super::mailbox::Mailbox;
use super::seats::{ClientIdentity, JoinRequest};
use super::{LinkId, Sessions};
use crate::players::WATCHING_OPERATOR;

/// How many operators can watch, however full the server is.
const OPERATORS_MAX: usize = 16;

pub(super) struct Spectator {
    /// What stands for it where a player's id is needed.
    pub(super) player: PlayerId,
    pub(super) mailbox: Mailbox,
    network: IpAddr,
}

impl Sessions {
    /// Takes a client as a spectator, and gives the id that stands for it.
    pub(super) fn admit_spectator(
        &mut self,
        link: LinkId,
        request: &JoinRequest,
        version: u32,
    ) -> Result<PlayerId, Dismissal> {
        self.check_game(&request.hello, version)?;
        let full = |why| Err(Dismissal::new(CloseCode::FULL, why));
        let player = match &request.identity {
            ClientIdentity::Operator => WATCHING_OPERATOR,
            ClientIdentity::Guest if self.runtime.allow_spectator(None) => PlayerId::SPECTATOR,
            ClientIdentity::Account(name) if self.runtime.allow_spectator(Some(name)) => PlayerId::SPECTATOR,
            ClientIdentity::Guest | ClientIdentity::Account(_) => {
                return Err(Dismissal::new(CloseCode::DISMISSED, "this game does not let you watch"));
            }
            ClientIdentity::Expired(_) => {
                return Err(Dismissal::new(CloseCode::TOKEN, "the token has expired"));
            }
            ClientIdentity::Unproven(why) => return Err(Dismissal::new(CloseCode::TOKEN, why)),
        };
        let alike = self.spectators.values().filter(|it| it.player == player);
        if player == WATCHING_OPERATOR {
            if alike.count() >= OPERATORS_MAX {
                return full("too many operators are watching");
            }
        } else if self.seats.len() + alike.clone().count() >= self.limits.players {
            return full("the server is full");
        } else if alike.filter(|it| it.network == request.network).count() >= self.limits.players_per_network
        {
            return full("there are too many spectators from this address");
        }
        let mailbox = self.notice_log.new_mailbox(version, self.runtime.universe().tick());
        self.spectators.insert(link, Spectator { player, mailbox, network: request.network });
        Ok(player)
    }
}
