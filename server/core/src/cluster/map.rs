//! Who is in a cluster, and who has which part of the plane.
//!
//! A fixed cluster makes its map from its settings. Any other keeps it in etcd, as JSON, and changes it one revision at
//! a time by compare-and-swap. Saves and journals hold it too, so both the order of the fields and their JSON keys are
//! format.

use serde::{Deserialize, Serialize};
use stigma_protocol::PlayerId;
use stigma_zones::shard::{LastIds, NODES_MAX, NodeId, NodeSet, RegionMap};

/// A cluster's members and their regions, at one revision.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ClusterMap {
    /// It rises with each change, and stays 0 in a fixed cluster.
    pub revision: u64,
    /// It tells this universe from any other. In a fixed cluster it is 0, and only
    /// [`ShardState::origin`](super::ShardState::origin) is set.
    pub origin: u64,
    /// A digest of the universe's `[universe]` settings.
    pub physics: u64,
    /// One for each number that a node has had, by that number.
    pub slots: Vec<NodeSlot>,
    /// How many nodes have left.
    pub departures: u64,
    /// The node that makes accounts' records, runs requests that name no account, and plans the borders. A fixed
    /// cluster has none: its nodes share out the accounts by their ids, and the first runs those requests.
    pub steward: Option<NodeId>,
    /// The region of each node.
    #[serde(rename = "map")]
    pub regions: RegionMap,
    /// When those regions come into force. It is the same on every node, so each place has one owner in every tick.
    #[serde(rename = "map_tick")]
    pub regions_tick: u64,
}

/// The node that has a number, or that had it last.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NodeSlot {
    /// What its settings and its certificate call it.
    pub name: String,
    /// Where other nodes reach it, as `host:port`. It is looked up for each try.
    pub address: String,
    /// The revision at which it joined, which tells it from all others that have had its number.
    #[serde(rename = "life")]
    pub incarnation: u64,
    /// A fencing token: which process has its data directory. Only the highest counts.
    pub epoch: u64,
    /// How far it has come in joining or leaving.
    #[serde(rename = "standing")]
    pub state: MemberState,
    /// Where its ids begin, and once it has gone, where they ended.
    pub last_ids: LastIds,
}

/// The stages of a node's time in a cluster, in order.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MemberState {
    /// It is given nothing that could be lost, so it can still be struck off.
    Joining,
    /// It has a region, or is about to be given one.
    Serving,
    /// It is being drained.
    Leaving,
    /// It has left, after accepting this many transfers from each node. They take back the rest.
    Gone(Vec<u64>),
    /// Every node has taken back its transfers, so the number is free.
    Vacant,
}

impl MemberState {
    /// As operators are shown it.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Joining => "joining",
            Self::Serving => "serving",
            Self::Leaving => "leaving",
            Self::Gone(_) | Self::Vacant => "gone",
        }
    }
}

impl NodeSlot {
    /// That of a node of a fixed cluster.
    pub fn fixed(node: NodeId, name: String, address: String) -> Self {
        Self {
            name,
            address,
            incarnation: 0,
            epoch: 0,
            state: MemberState::Serving,
            last_ids: LastIds::first(node),
        }
    }

    pub(crate) fn is_member(&self) -> bool {
        !matches!(self.state, MemberState::Gone(_) | MemberState::Vacant)
    }
}

impl ClusterMap {
    /// The format of its JSON. Raise it with any change, or an older node would drop what it does not know.
    const FORMAT: u64 = 1;

    /// As etcd keeps it.
    pub fn to_json(&self) -> String {
        let mut json = serde_json::json!(self);
        json["format"] = Self::FORMAT.into();
        json.to_string()
    }

    /// Reads what etcd holds. The error says what the bytes hold instead.
    pub fn from_json(bytes: &[u8]) -> Result<Self, String> {
        let json: serde_json::Value = serde_json::from_slice(bytes).unwrap_or_default();
        if let Some(format) = json["format"].as_u64().filter(|&it| it > Self::FORMAT) {
            return Err(format!(
                "holds a map in format {format}, and this build reads up to {}",
                Self::FORMAT
            ));
        }
        let cluster_map = Self::deserialize(json).ok().filter(|it| it.is_sound() && !it.is_fixed());
        cluster_map.ok_or("holds no cluster's map".into())
    }
}

impl ClusterMap {
    /// The map of a fixed cluster. `nodes` are the name and address of each node that has a region in `map`.
    pub fn fixed(map: RegionMap, nodes: impl IntoIterator<Item = (String, String)>) -> Self {
        let slot = |(node, (name, address))| NodeSlot::fixed(node, name, address);
        let slots = map.nodes().zip(nodes).map(slot).collect();
        Self {
            revision: 0,
            origin: 0,
            physics: 0,
            slots,
            departures: 0,
            steward: None,
            regions: map,
            regions_tick: 0,
        }
    }

    /// Whether it comes from settings, and not from etcd.
    pub fn is_fixed(&self) -> bool {
        self.steward.is_none()
    }

    /// Whether it can be used safely: each node that it names has a slot, and only members have regions.
    pub(crate) fn is_sound(&self) -> bool {
        let members = self.members();
        (1..=NODES_MAX).contains(&self.slots.len())
            && self.revision < 1 << 53
            && self.regions_tick <= 1 << 48
            && members.has(self.steward())
            && self.regions.nodes().all(|node| members.has(node) || !self.regions.has(node))
            && self
                .slots
                .iter()
                .all(|slot| stigma_config::parse_node_name(&slot.name).is_ok() && slot.epoch < 1 << 53)
    }

    /// A copy with the next revision, to make changes in.
    pub fn next(&self) -> Self {
        Self { revision: self.revision + 1, ..self.clone() }
    }

    /// That of a node which is or was a member.
    pub fn slot(&self, node: NodeId) -> &NodeSlot {
        &self.slots[usize::from(node.0)]
    }

    pub(crate) fn slot_mut(&mut self, node: NodeId) -> &mut NodeSlot {
        &mut self.slots[usize::from(node.0)]
    }

    pub(crate) fn nodes_where(&self, holds: impl Fn(&NodeSlot) -> bool) -> NodeSet {
        self.slots.iter().zip(0..).filter(|(slot, _)| holds(slot)).map(|(_, number)| NodeId(number)).collect()
    }

    /// The nodes that have joined and not left.
    pub fn members(&self) -> NodeSet {
        self.nodes_where(NodeSlot::is_member)
    }

    /// The member that has this name.
    pub fn member_named(&self, name: &str) -> Option<NodeId> {
        self.nodes_where(|slot| slot.is_member() && slot.name == name).iter().next()
    }

    /// Whether the node that has this number in `earlier` is a member of this.
    pub fn keeps(&self, node: NodeId, earlier: &Self) -> bool {
        self.slots
            .get(usize::from(node.0))
            .is_some_and(|it| it.is_member() && it.incarnation == earlier.slot(node).incarnation)
    }

    /// Whether a node has joined and has yet to be given anything. The node that began the cluster never is one.
    pub fn is_newcomer(&self, node: NodeId) -> bool {
        self.slot(node).state == MemberState::Joining && node != self.steward()
    }

    /// The steward, or in a fixed cluster the first node.
    pub fn steward(&self) -> NodeId {
        self.steward.unwrap_or_default()
    }

    /// The one node that may make a player's record, so that two never do.
    pub(crate) fn home_of(&self, player: PlayerId) -> NodeId {
        self.steward.unwrap_or_else(|| self.regions.home_of(player))
    }

    /// The nodes that may make players' records.
    pub(super) fn homes(&self) -> NodeSet {
        self.steward.map_or(self.members(), |node| [node].into_iter().collect())
    }

    /// Gives a newcomer a number, unless all are taken.
    pub fn enrol(&mut self, name: &str, address: &str, epoch: u64) -> Option<NodeId> {
        let vacant = self.nodes_where(|slot| slot.state == MemberState::Vacant).iter().next();
        let node = vacant.or((self.slots.len() < NODES_MAX).then_some(NodeId(self.slots.len() as u8)))?;
        let slot = NodeSlot {
            name: name.into(),
            address: address.into(),
            incarnation: self.revision,
            epoch,
            state: MemberState::Joining,
            last_ids: vacant.map_or(LastIds::first(node), |it| self.slot(it).last_ids),
        };
        match vacant {
            Some(_) => *self.slot_mut(node) = slot,
            None => self.slots.push(slot),
        }
        Some(node)
    }

    /// Takes out a node that has no region. `accepted` says how many transfers it has accepted from each node.
    pub fn release(&mut self, node: NodeId, accepted: Vec<u64>) {
        self.slot_mut(node).state = MemberState::Gone(accepted);
        self.departures += 1;
    }
}
