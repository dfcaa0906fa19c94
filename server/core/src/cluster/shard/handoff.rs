//! A handoff's two ends: bodies and players leave one universe as a parcel, and join another.

use std::collections::BTreeMap;
use std::sync::Arc;

use stigma_protocol::PlayerId;
use stigma_zones::Universe;
use stigma_zones::shard::{Arrival, Migration, NodeId, NodeSet, Parcel, Shard, ShardMut};
use stigma_zones::versioning::Versioning;

use super::ShardEditor;
use super::channel::Transfer;
use super::letter::PlayerLocation;
use super::state::{Departure, ShardState};
use crate::cluster::map::ClusterMap;
use crate::error::Error;
use crate::players::{Players, boarded};

/// A parcel that was refused stays with its sender for this long, in seconds.
const REFUSAL_S: u64 = 60;
/// With all else in a channel, it fits what may wait to be sent to a node. Unit tests reach it with less.
const PARCEL_BYTES_MAX: usize = if cfg!(test) { 1 << 20 } else { 192 << 20 };
/// How many players with no ship a draining node hands on in one tick.
const PLAYERS_MOVED_MAX: usize = 256;

impl ShardState {
    /// Cuts a whole universe down to what `node` has of it. Every node begins from the same whole.
    pub(crate) fn cut_out(
        universe: &mut Universe,
        players: &mut Players,
        node: NodeId,
        cluster_map: Arc<ClusterMap>,
        origin: u64,
    ) -> Self {
        let mut shard = Self::new(node, cluster_map, origin);
        for (player, node) in ShardMut::of(universe).keep_region(&shard.regions, node, boarded) {
            shard.locate(player, PlayerLocation { node, tick: universe.tick(), is_confirmed: true });
            players.note_departure(player);
        }
        shard
    }
}

impl ShardEditor<'_> {
    /// If it is refused, nothing has changed.
    pub(super) fn depart(
        &mut self,
        moved: &Migration,
        watchers: NodeSet,
        stay_ticks: u64,
    ) -> Result<(), Error> {
        let tick = self.universe.tick();
        let mut parcel = ShardMut::of(self.universe).depart(moved, PARCEL_BYTES_MAX, &self.shard.regions)?;
        parcel.watchers = watchers;
        // A component that cannot be downgraded for the peer's build goes as it is, and comes back refused.
        let channel = self.shard.channel_mut(moved.to);
        parcel.rewrite(&mut |packed| {
            _ = Versioning::of(self.universe.registry()).make_older(packed, &channel.versions)
        });
        let bytes = parcel.to_bytes().expect("it has been measured").into();
        channel.send(Transfer::Parcel { tick, bytes, stay_ticks, is_returned: false });

        self.shard
            .forwarding
            .extend(moved.bodies.iter().map(|&body| (body, Departure { to: moved.to, tick })));
        for &player in &moved.players {
            self.shard.directory.insert(player, PlayerLocation { node: moved.to, tick, is_confirmed: false });
            self.players.note_departure(player);
        }
        Ok(())
    }

    /// If it is refused, nothing has changed.
    pub(super) fn arrive(&mut self, from: NodeId, bytes: &[u8]) -> Result<Arrival, stigma_zones::Error> {
        let arrival =
            ShardMut::of(self.universe).arrive_from(from, Parcel::from_bytes(bytes)?, &self.shard.regions)?;
        arrival.bodies.iter().for_each(|body| _ = self.shard.forwarding.remove(body));
        arrival.players.iter().for_each(|&player| self.players.note_arrival(self.universe, player));
        self.announce_here(&arrival.players);
        Ok(arrival)
    }

    /// Sends a parcel back. One that has come back already is stranded, since neither build can take it.
    pub(super) fn refuse_parcel(
        &mut self,
        from: NodeId,
        tick: u64,
        bytes: Arc<[u8]>,
        is_returned: bool,
        why: &stigma_zones::Error,
    ) -> Error {
        let stay_ticks = REFUSAL_S * u64::from(self.universe.settings().tick_rate.hz());
        let returned = Transfer::Parcel { tick, bytes, stay_ticks, is_returned: true };
        if is_returned {
            self.shard.stranded.push(returned);
            return Error::Cluster(format!("a parcel that has come back is kept for another build: {why}"));
        }
        self.shard.channel_mut(from).send(returned);
        Error::Cluster(format!("a parcel is sent back: {why}"))
    }
}

/// Adds to each move the players who are aboard its bodies, present or not. It also makes a move for each present
/// player whose ship is on one of the `open` nodes already.
pub(crate) fn add_players(universe: &Universe, players: &Players, moves: &mut Vec<Migration>, open: NodeSet) {
    for moved in moves.iter_mut() {
        let absent_pilot = |&ship| {
            let owner = universe.body(ship)?.owner().filter(|&it| universe.holds(it))?;
            (!players.present().contains(&owner) && boarded(universe, owner) == Some(ship)).then_some(owner)
        };
        moved.players.extend(moved.bodies.iter().filter_map(absent_pilot));
    }
    for &player in players.present() {
        let Some(ship) = boarded(universe, player) else { continue };
        if let Some(moved) = moves.iter_mut().find(|moved| moved.bodies.binary_search(&ship).is_ok()) {
            moved.players.push(player);
        } else if let Some(to) = Shard::of(universe).node_of(ship).filter(|&node| open.has(node)) {
            moves.push(Migration { to, players: vec![player], ..Migration::default() });
        }
    }
}

/// Two moves that make up one, if it can be split.
pub(crate) fn split_move(universe: &Universe, moved: &Migration) -> Option<[Migration; 2]> {
    moved.split(universe, |player| boarded(universe, player))
}

/// For a draining node: moves for the players who have no ship here to go with. Each goes to their ship's node, or else
/// to the steward.
pub(crate) fn moves_of_the_shipless(
    universe: &Universe,
    shard: &ShardState,
    open: NodeSet,
) -> Vec<Migration> {
    let steward = shard.cluster_map.steward();
    if !open.has(steward) {
        return Vec::new();
    }
    let mut moves = BTreeMap::<NodeId, Migration>::new();
    let is_shipless = |&player: &PlayerId| boarded(universe, player).is_none_or(|it| !universe.holds(it));
    for player in universe.players().filter(is_shipless).take(PLAYERS_MOVED_MAX) {
        let theirs = boarded(universe, player).and_then(|it| Shard::of(universe).node_of(it));
        let to = theirs.filter(|&it| open.has(it)).unwrap_or(steward);
        moves.entry(to).or_insert(Migration { to, ..Migration::default() }).players.push(player);
    }
    moves.into_values().collect()
}
