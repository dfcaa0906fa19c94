//! Cutting a whole universe into shards, and making it whole again.

use rustc_hash::{FxHashMap, FxHashSet};
use stigma_protocol::{BodyId, PlayerId};

use super::colocation::Colocation;
use super::encounters::{Traveller, meetings};
use super::forecast::{Forecast, bodies_round};
use super::map::RegionMap;
use super::membership::LastIds;
use super::{ID_BITS, Shard, ShardMut};
use crate::base::{Holder, NodeId, Stats};
use crate::changes::ChangesMut;
use crate::physics::body::BodyPair;
use crate::state::{Command, ShardStatus};
use crate::universe::Universe;

/// By this many ticks after the start, the first handoffs have arrived.
const FIRST_HORIZON_TICKS: u64 = 12;

/// How far a node has counted within its own range of ids.
fn count_of(last_id: u64) -> u64 {
    last_id & ((1 << ID_BITS) - 1)
}

/// The pairs near a border that may meet before the nodes could bring them together.
fn first_meetings(universe: &Universe, map: &RegionMap) -> Vec<BodyPair> {
    let (reader, clock) = (universe.store().reader(), universe.physics.clock());
    let is_near = |entity| {
        let body = reader.get(entity);
        let path = Forecast::of(body.state, body.props, FIRST_HORIZON_TICKS, clock);
        !map.region(map.owner(path.ends_mm[0])).swept().holds(&path.grown(map.margin_mm()).swept())
    };
    let all = universe.store().entries().map(|(id, entry)| (id, entry.entity));
    let near = Traveller::all(
        universe,
        all.filter(|it| is_near(it.1)).map(|it| it.0).collect(),
        FIRST_HORIZON_TICKS,
    );
    let mut pairs = meetings(universe, &near, FIRST_HORIZON_TICKS);
    pairs
        .retain(|pair| Shard::of(universe).are_peers([pair.0, pair.1].map(|id| universe.store().entity(id))));
    pairs
}

/// All that lies round the bodies which a node has outside its region, because they are tied to one inside.
fn round_strays(universe: &Universe, map: &RegionMap, node: NodeId) -> FxHashSet<BodyId> {
    let strays = universe.bodies().filter(|it| !map.region(node).has(it.motion().position_mm));
    let strays = Traveller::all(universe, strays.map(|it| it.id()).collect(), FIRST_HORIZON_TICKS);
    bodies_round(universe, strays.iter().map(|it| it.path), map.margin_mm())
}

impl ShardMut<'_> {
    /// Keeps one node's shard of a whole universe. Done on each node's copy, it leaves every body and player on
    /// exactly one. `ship_of` gives the body that a player stays with.
    ///
    /// Returns the players who are others', each with their node.
    pub fn keep_region(
        &mut self,
        map: &RegionMap,
        node: NodeId,
        ship_of: impl Fn(&Universe, PlayerId) -> Option<BodyId>,
    ) -> Vec<(PlayerId, NodeId)> {
        let universe = &mut *self.universe;
        // A scenario names its later joints by the ids that they will get, so those are settled now.
        for command in universe.schedule.commands_mut() {
            if let Command::AddJoint(spec) = command {
                *command =
                    Command::AddJointAs { joint: universe.physics.take_joint_id(), spec: spec.clone() };
            }
        }

        let (mut colocation, mut owners) = (Colocation::of(universe), FxHashMap::default());
        first_meetings(universe, map).into_iter().for_each(|pair| colocation.link(pair));
        let mut others = Vec::new();
        for body in universe.bodies() {
            let owner = owners.remove(&body.id()).unwrap_or_else(|| {
                let group = colocation.group(universe, body.id());
                let owner = map.owner(Shard::of(universe).lead_of(&group).motion().position_mm);
                owners.extend(group.into_iter().filter(|&id| id != body.id()).map(|id| (id, owner)));
                owner
            });
            others.extend((owner != node).then_some((body.id(), owner)));
        }
        let owner_of = |id| others.binary_search_by_key(&id, |&(id, _)| id).map_or(node, |at| others[at].1);
        let home_of = |player| {
            let ship = ship_of(universe, player).filter(|&id| universe.body(id).is_some());
            ship.map_or(map.home_of(player), owner_of)
        };
        let players: Vec<_> =
            universe.players().map(|id| (id, home_of(id))).filter(|&(_, home)| home != node).collect();

        // The first node keeps what belongs to no place: the counts so far, and commands that name no body.
        if node != NodeId(0) {
            // A universe that was once several nodes' has counters above the first node's range.
            let first = LastIds::first(node).counters();
            let counters =
                first.zip_with(universe.physics.id_counters(), |first, last| first + count_of(last));
            universe.physics.set_id_counters(counters);
            universe.schedule.take_where(|command| colocation.subject(&universe.physics, command).is_none());
            universe.timers.on_despawn(Holder::Universe);
            *universe.physics.totals_mut() = Stats::default();
            universe.physics.events_mut().truncate(0);
        }
        universe.shard.set_node(Some(node));
        self.hand_off(&others, &players.iter().map(|&(id, _)| id).collect::<Vec<_>>());

        // Exporters will send the ghosts that are needed, but the first step must have what is near or attracts.
        let near = round_strays(self.universe, map, node);
        for (id, _) in others {
            let is_source = self.universe.body(id).is_some_and(|it| it.is_gravity_source());
            if !(is_source || near.contains(&id) || self.shard().is_in_sight_of(id, map.region(node), map)) {
                self.drop_ghost(id);
            }
        }
        self.universe.physics.changes_mut().forget_moved();
        if self.universe.digest_log.is_kept() {
            ChangesMut::of(self.universe).begin_digest();
        }
        players
    }

    /// Makes a shard a whole universe again, once all the bodies of the `others` have arrived in it.
    pub fn make_whole(&mut self, others: &[&Universe]) {
        let physics = &mut self.universe.physics;
        for other in others {
            let theirs = other.physics.id_counters();
            physics.set_id_counters(
                physics.id_counters().zip_with(theirs, |ours, theirs| ours.max(count_of(theirs))),
            );
            *physics.totals_mut() += other.stats();
        }
        self.universe.shard = ShardStatus::default();
    }
}
