//! A backend's request, from its arrival to its reply, but for the game's own hook.

use stigma_zones::shard::NodeId;

use super::GameState;
use crate::backend::{BackendReply, BackendRequest, CommandOutcome, Receipts};
use crate::error::Error;
use crate::players::{PlayerRecord, record_mut};

impl GameState {
    /// Gives a request back if it is this node's to run. Otherwise it is forwarded or refused.
    pub(crate) fn route_request(&mut self, request: BackendRequest) -> Option<BackendRequest> {
        match self.shard_mut() {
            Some(mut shard) => shard.route_request(request, None, 0),
            None => Some(request),
        }
    }

    /// Makes a record for the request's account if there is none. It gives the reply, if the request is not to be run.
    pub(crate) fn admit_request(&mut self, request: &BackendRequest) -> Result<Option<BackendReply>, Error> {
        if let Some(player) = request.player() {
            if self.universe.add_player(player) {
                self.universe.insert(
                    player,
                    PlayerRecord { account: request.account.clone(), ..PlayerRecord::default() },
                )?;
                self.announce_here(player);
            } else if record_mut(&mut self.universe, player)?.account != request.account {
                return Err(Error::Present(player));
            }
        }
        Ok(Receipts::check(&mut self.universe, request))
    }

    /// Keeps a receipt of what a request has come to, and gives its reply.
    pub(crate) fn settle_request(
        &mut self,
        request: &BackendRequest,
        outcome: CommandOutcome,
    ) -> BackendReply {
        Receipts::add(&mut self.universe, request, outcome)
    }

    /// `asker` is the node that waits for the reply, if it is not this one.
    pub(crate) fn reply(&mut self, asker: Option<NodeId>, ticket: u64, reply: BackendReply) {
        match self.shard_mut() {
            Some(mut shard) => shard.reply(asker, ticket, reply),
            None => self.backend.reply(ticket, reply),
        }
    }
}
