//! A backend's request, from its arrival to its reply, but for the game's own hook.

use serde_json::json;
use stigma_protocol::BodyId;
use stigma_zones::shard::NodeId;
use stigma_zones::{BodySpec, Command};

use super::GameState;
use crate::backend::{BackendReply, BackendRequest, CommandOutcome, Receipts};
use crate::cluster::Letter;
use crate::content::AddedKinds;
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

    /// Adds all of a scenario or none of it, and gives an answer in JSON. Its bodies are handed off like any others.
    pub(crate) fn add_content(&mut self, name: &str, bytes: &[u8]) -> Result<String, Error> {
        let addition = self.content.parse_addition(&self.universe, name, bytes)?;
        let mut assembly = addition.assembly()?;
        let first = self.universe.next_body_id();
        assembly.bodies.iter().try_for_each(|spec| self.check_reach(spec.position_mm))?;
        if self.shard().is_some_and(|it| it.peers().any(|node| !it.channel(node).has_room())) {
            return Err(Error::TooManyLetters);
        }

        // The engine takes only a parent that exists, so parents are set once all are spawned.
        let adoption = |(spec, id): (&mut BodySpec, u64)| {
            let parent =
                spec.parent.take().map(|place| BodyId(first.0 + place.0 - 1)).filter(|it| it.0 != id)?;
            let BodySpec { layer, ignores, trigger, .. } = *spec;
            Some(Command::SetFilter { body: BodyId(id), layer, ignores, parent: Some(parent), trigger })
        };
        let adoptions: Vec<_> = assembly.bodies.iter_mut().zip(first.0..).filter_map(adoption).collect();
        let bodies = assembly.bodies.len();
        let joints = assembly.joints.len();
        if bodies > 0 {
            self.universe.apply(Command::SpawnAssembly(Box::new(assembly)))?;
        }
        adoptions.into_iter().try_for_each(|command| self.universe.apply(command))?;

        let added = AddedKinds::of(&addition, self.universe.registry());
        if let Some(mut parts) = self.shard_mut() {
            parts.shard.peers().for_each(|node| parts.send_letter(node, Letter::Kinds(added.clone())));
        }
        self.content.add(added, self.universe.registry())?;
        let kinds = addition.kinds().count();
        let first_body = (bodies > 0).then_some(first);
        Ok(json!({"kinds": kinds, "bodies": bodies, "joints": joints, "first_body": first_body}).to_string())
    }
}
