//! Sending, forwarding and opening letters, and the directory of players that they keep up to date.

use stigma_protocol::PlayerId;
use stigma_zones::shard::{NodeId, NodeSet, Shard, ShardMut};
use stigma_zones::versioning::Versioning;
use stigma_zones::{Command, Holder};

use super::ShardEditor;
use super::channel::Transfer;
use super::input::Received;
use super::letter::{HOPS_MAX, Letter, LetterRoute, PlayerLocation, RemoteOp};
use crate::backend::{BackendReply, BackendRequest};
use crate::content::{Content, RemovedSpaces};
use crate::error::Error;
use crate::players::{PlayerAction, is_relayed};

impl ShardEditor<'_> {
    /// Sends an operation towards the node that has `holder`. It is dropped if no node is left to try.
    ///
    /// It is refused if the channel is full, unless it is on its way already.
    pub(crate) fn forward(
        &mut self,
        holder: Holder,
        op: RemoteOp,
        mut route: LetterRoute,
    ) -> Result<(), Error> {
        let shard = &*self.shard;
        if route.hops >= HOPS_MAX {
            return Ok(());
        }
        if route.departures < shard.cluster_map.departures {
            route.visited = NodeSet::default();
            route.departures = shard.cluster_map.departures;
        }
        route.visited.set(shard.node, true);
        let can_hold = |&node: &NodeId| shard.has_peer(node) && !shard.cluster_map.is_newcomer(node);
        let is_untried = |node: &NodeId| can_hold(node) && !route.visited.has(*node);
        let any = || shard.peers().filter(is_untried).min_by_key(|&node| !shard.is_up(node));
        let next = match holder {
            Holder::Player(player) => {
                shard.directory.get(&player).and_then(|it| Some(it.node).filter(can_hold).or_else(any))
            }
            Holder::Body(body) => (shard.forwarding.get(&body).map(|it| it.to))
                .or_else(|| Shard::of(self.universe).node_of(body).filter(is_untried))
                .or_else(any),
            Holder::Universe => shard.towards_universe(),
            _ => None,
        };
        let Some(node) = next else { return Ok(()) };
        if route.hops == 0 && !shard.channel(node).has_room() {
            return Err(Error::TooManyLetters);
        }
        route.hops += 1;
        self.send_letter(node, Letter::For { holder, op, route });
        Ok(())
    }

    /// Gives a request back if it is this node's to run. Otherwise it is forwarded, or refused because that node is down.
    ///
    /// `asker` is the node that waits for the reply, if it is not this one.
    pub(crate) fn route_request(
        &mut self,
        request: BackendRequest,
        asker: Option<NodeId>,
        hops: u8,
    ) -> Option<BackendRequest> {
        let shard = &mut *self.shard;
        let node = match request.player() {
            None => shard.cluster_map.steward(),
            Some(player) if self.universe.holds(player) => shard.node,
            Some(player) => {
                shard.directory.get(&player).map_or(shard.cluster_map.home_of(player), |it| it.node)
            }
        };
        if node == shard.node && shard.can_run_requests() {
            return Some(request);
        }
        if hops < HOPS_MAX && shard.up.has(node) && shard.channel(node).has_room() {
            let letter = Letter::Request { request, asker: asker.unwrap_or(shard.node), hops: hops + 1 };
            shard.channel_mut(node).send(Transfer::Letter(letter));
        } else {
            self.reply(asker, request.ticket, BackendReply::NodeDown);
        }
        None
    }

    /// Sends a reply to the node that was asked, or keeps it if that is this one.
    pub(crate) fn reply(&mut self, asker: Option<NodeId>, ticket: u64, reply: BackendReply) {
        match asker.filter(|&node| self.shard.has_peer(node)) {
            Some(node) => self.shard.channel_mut(node).send(Transfer::Letter(Letter::Reply(ticket, reply))),
            None => self.backend.reply(ticket, reply),
        }
    }

    /// Sends a letter, with its components downgraded to the versions that the peer's build has.
    pub(crate) fn send_letter(&mut self, to: NodeId, mut letter: Letter) {
        if self.shard.has_peer(to) {
            let channel = self.shard.channel_mut(to);
            letter.rewrite(&mut |packed| {
                _ = Versioning::of(self.universe.registry()).make_older(packed, &channel.versions)
            });
            channel.send(Transfer::Letter(letter));
        }
    }

    /// Tells the nodes that are up. The others get a roster when they come up.
    pub(crate) fn announce(&mut self, letter: &Letter) {
        for node in self.shard.up.iter() {
            if self.shard.channel(node).has_room() || !matches!(letter, Letter::Watermark) {
                self.shard.channel_mut(node).send(Transfer::Letter(letter.clone()));
            }
        }
    }

    /// Announces that this node now has these players.
    pub(crate) fn announce_here(&mut self, players: &[PlayerId]) {
        if !players.is_empty() {
            players.iter().for_each(|player| _ = self.shard.directory.remove(player));
            self.announce(&Letter::Here(players.into(), self.universe.tick()));
        }
    }

    /// Where every player is, as far as this node knows.
    pub(super) fn roster(&self) -> Vec<(PlayerId, PlayerLocation)> {
        let here = PlayerLocation { node: self.shard.node, tick: self.universe.tick(), is_confirmed: true };
        let others = self.shard.directory.iter().map(|(&player, &it)| (player, it));
        self.universe.players().map(|player| (player, here)).chain(others).collect()
    }

    pub(super) fn send_roster(&mut self, to: NodeId) {
        self.send_letter(to, Letter::Roster(self.roster()));
    }

    /// If this is the steward and that is a newcomer, gives it the scenario's content and all that has been added since.
    pub(super) fn send_content(&mut self, to: NodeId) {
        let cluster_map = &self.shard.cluster_map;
        if cluster_map.steward() == self.shard.node && cluster_map.is_newcomer(to) {
            let mut content = Box::new(self.content.clone());
            let reactions = content.reaction_names(self.universe.registry());
            self.send_letter(to, Letter::Content(content, reactions));
        }
    }

    /// Lets a body be given to a player whom another node has.
    pub(crate) fn know_owner(&mut self, owner: Option<PlayerId>) {
        if let Some(owner) = owner.filter(|&it| self.shard.may_be_elsewhere(self.universe, it.into())) {
            ShardMut::of(self.universe).know_player(owner);
        }
    }

    pub(super) fn open_letter(&mut self, from: NodeId, mut letter: Letter) -> Result<Received, Error> {
        if let Err(why) = self.check_readable(&mut letter) {
            return Err(self.strand(letter, &why));
        }
        match letter {
            Letter::For { holder, op, .. } if self.universe.holds(holder) => return self.run_op(holder, op),
            Letter::For { holder, op, route } => {
                self.forward(holder, op, LetterRoute { hops: route.hops.max(1), ..route })?
            }
            Letter::Here(players, tick) => {
                let location = PlayerLocation { node: from, tick, is_confirmed: true };
                self.locate_all(players.into_iter().map(|player| (player, location)));
            }
            Letter::Gone(player) => {
                self.shard.directory.extract_if(player..=player, |_, it| it.node == from).for_each(drop)
            }
            Letter::Roster(roster) => self.take_roster(from, roster),
            Letter::Watermark => {}
            Letter::SpaceRemoved(space) => RemovedSpaces::add(self.universe, space)?,
            Letter::Request { request, asker, hops } => {
                let ours = self.route_request(request, Some(asker), hops);
                return Ok(ours.map_or(Received::Nothing, |request| Received::Request(request, asker)));
            }
            Letter::Reply(ticket, reply) => self.backend.reply(ticket, reply),
            Letter::Kinds(kinds) => {
                if let Err(why) = self.content.add(kinds.clone(), self.universe.registry()) {
                    return Err(self.strand(Letter::Kinds(kinds), &why));
                }
            }
            Letter::Content(content, reactions) => {
                match Content::clone(&content).adapted(&reactions, self.universe.registry()) {
                    Ok(adapted) => *self.content = adapted,
                    Err(why) => return Err(self.strand(Letter::Content(content, reactions), &why)),
                }
                self.shard.has_content = true;
            }
            Letter::Steward(state) => self.take_stewardship(from, state)?,
            Letter::NodeComponents(components) => self.swap_node_components(from, components)?,
            Letter::Shared(update) => self.take_shared(from, update)?,
            Letter::UniverseTimers(_) | Letter::Events(..) if !self.shard.has_universe() => {
                self.pass_to_steward(letter)
            }
            Letter::UniverseTimers(timers) => {
                ShardMut::of(self.universe).take_over(Holder::Universe, timers)?
            }
            Letter::Events(node, events) => self.backend.inherit(self.universe.tick(), &node, &events),
            Letter::Estate(estate) => return Ok(self.open_estate(estate)),
            Letter::RosterRequest => self.send_roster(from),
            Letter::Handover(handover) => self.take_handover(handover)?,
        }
        Ok(Received::Nothing)
    }

    /// Refuses a letter that would put into this universe a component or a signal which this build cannot read.
    fn check_readable(&self, letter: &mut Letter) -> Result<(), Error> {
        let is_for_universe = match letter {
            Letter::For { holder, .. } => self.universe.holds(*holder),
            Letter::NodeComponents(_) | Letter::Handover(_) | Letter::UniverseTimers(_) => true,
            Letter::Estate(estate) => estate.node == self.shard.name(),
            _ => false,
        };
        let mut outcome = Ok(());
        if is_for_universe {
            letter.rewrite(&mut |packed| {
                outcome =
                    outcome.clone().and(Versioning::of(self.universe.registry()).upgraded(packed).map(drop))
            });
        }
        Ok(outcome?)
    }

    pub(super) fn strand(&mut self, letter: Letter, why: &Error) -> Error {
        self.shard.stranded.push(Transfer::Letter(letter));
        Error::Cluster(format!("a letter is kept for another build: {why}"))
    }

    fn take_roster(&mut self, from: NodeId, mut roster: Vec<(PlayerId, PlayerLocation)>) {
        roster.sort_unstable_by_key(|&(player, _)| player);
        let is_listed =
            |player: &PlayerId| roster.binary_search_by_key(player, |&(listed, _)| listed).is_ok();
        // Whomever the sender had and no longer lists, it has forgotten.
        self.shard.directory.retain(|player, it| !(it.node == from && it.is_confirmed) || is_listed(player));
        // What it has heard from others may be older than their word to us that a player is gone.
        roster.retain(|(player, it)| it.node == from || self.shard.directory.contains_key(player));
        self.locate_all(roster);
    }

    /// Notes where players are, but for those whom this node has.
    pub(super) fn locate_all(&mut self, reports: impl IntoIterator<Item = (PlayerId, PlayerLocation)>) {
        for (player, location) in reports {
            if !self.universe.holds(player) {
                self.shard.locate(player, location);
            }
        }
    }

    fn run_op(&mut self, holder: Holder, op: RemoteOp) -> Result<Received, Error> {
        match (op, holder) {
            (RemoteOp::Signal(signal), _) => ShardMut::of(self.universe).send_packed(holder, &signal)?,
            // It is scheduled, so that a failure becomes an event. No hook is there to be given an error.
            (RemoteOp::Command(command), _) => {
                if let Command::SetOwner { owner, .. } = command {
                    self.know_owner(owner);
                }
                self.universe.schedule(self.universe.tick(), command)?;
            }
            (RemoteOp::Dismiss(reason), Holder::Player(player)) => self.players.dismiss(player, reason),
            (RemoteOp::Action(action), Holder::Player(player))
                if self.players.present().contains(&player) =>
            {
                let is_wanted = match action {
                    PlayerAction::Message(_) | PlayerAction::Mailbox(_) => true,
                    // Once their client has connected here, what comes by the old node is stale.
                    PlayerAction::NumberedInput { .. } | PlayerAction::Leave => {
                        is_relayed(self.universe, player)
                    }
                    _ => false,
                };
                if is_wanted {
                    return Ok(Received::Action(player, action));
                }
            }
            (RemoteOp::Dismiss(_) | RemoteOp::Action(_), _) => {}
        }
        Ok(Received::Nothing)
    }
}
