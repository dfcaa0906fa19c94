//! Who is in a cluster, and who has which part of the plane.
//!
//! A fixed cluster makes its charter from its settings. Any other keeps it in etcd, as JSON, and changes it one revision
//! at a time. Stores and journals hold it too.

use serde::{Deserialize, Serialize};
use stigma_protocol::PlayerId;
use stigma_zones::share::{LastIds, Map, NODES_MAX, NodeId, NodeSet};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Charter {
    /// It stays 0 in a fixed cluster.
    pub(crate) revision: u64,
    /// It tells this universe from any other. In a fixed cluster it is 0, and only the ledger has that.
    pub(crate) origin: u64,
    /// A digest of its `[universe]` settings.
    pub(crate) physics: u64,
    /// One for each number that a node has had.
    pub(crate) slots: Vec<Slot>,
    /// How many nodes have left.
    pub(crate) departures: u64,
    /// The node that makes accounts' records, grants what names no account, and plans the borders. In a fixed cluster
    /// the first does the second, and all share the first.
    pub(crate) steward: Option<NodeId>,
    pub(crate) map: Map,
    /// When that comes into force, so that each place has one node in every tick.
    pub(crate) map_tick: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Slot {
    pub(crate) name: String,
    /// As `host:port`. It is looked up for each try.
    pub(crate) address: String,
    /// The revision at which it joined, which tells it from all others that have had its number.
    pub(crate) life: u64,
    /// Which process has its data directory. Only the highest counts.
    pub(crate) epoch: u64,
    pub(crate) standing: Standing,
    /// Where its ids begin, and once it has gone, where they ended.
    pub(crate) last_ids: LastIds,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Standing {
    /// It is given nothing that could be lost, so it can be struck off.
    Joining,
    Serving,
    Leaving,
    /// With how much it has accepted from each node. They take back the rest.
    Gone(Vec<u64>),
    /// Every node has done that, so the number is free.
    Vacant,
}

impl Standing {
    pub(crate) fn word(&self) -> &'static str {
        match self {
            Self::Joining => "joining",
            Self::Serving => "serving",
            Self::Leaving => "leaving",
            Self::Gone(_) | Self::Vacant => "gone",
        }
    }
}

impl Slot {
    pub(crate) fn is_member(&self) -> bool {
        !matches!(self.standing, Standing::Gone(_) | Standing::Vacant)
    }
}

#[cfg(any(test, feature = "etcd"))]
impl Charter {
    /// That of its JSON. Raise it with any change, or an older node would drop what it does not know.
    const FORMAT: u64 = 1;

    /// As etcd keeps it.
    pub(crate) fn to_json(&self) -> String {
        let mut json = serde_json::json!(self);
        json["format"] = Self::FORMAT.into();
        json.to_string()
    }

    /// The error says what the bytes hold instead.
    pub(crate) fn from_json(bytes: &[u8]) -> Result<Self, String> {
        let json: serde_json::Value = serde_json::from_slice(bytes).unwrap_or_default();
        if let Some(format) = json["format"].as_u64().filter(|&it| it > Self::FORMAT) {
            return Err(format!(
                "holds a map in format {format}, and this build reads up to {}",
                Self::FORMAT
            ));
        }
        let charter = Self::deserialize(json).ok().filter(|it| it.is_sound() && !it.is_fixed());
        charter.ok_or("holds no cluster's map".into())
    }
}

impl Charter {
    /// `nodes` are the names and addresses of those of the map.
    pub(crate) fn fixed(map: Map, nodes: impl IntoIterator<Item = (String, String)>) -> Self {
        let slot = |(node, (name, address))| Slot {
            name,
            address,
            life: 0,
            epoch: 0,
            standing: Standing::Serving,
            last_ids: LastIds::first(node),
        };
        let slots = map.nodes().zip(nodes).map(slot).collect();
        Self { revision: 0, origin: 0, physics: 0, slots, departures: 0, steward: None, map, map_tick: 0 }
    }

    pub(crate) fn is_fixed(&self) -> bool {
        self.steward.is_none()
    }

    /// Whether all the numbers in it are those of its slots, and nodes that have gone have nothing.
    pub(crate) fn is_sound(&self) -> bool {
        let members = self.members();
        (1..=NODES_MAX).contains(&self.slots.len())
            && self.revision < 1 << 53
            && self.map_tick <= 1 << 48
            && members.has(self.steward())
            && self.map.nodes().all(|node| members.has(node) || !self.map.has(node))
            && self
                .slots
                .iter()
                .all(|slot| stigma_config::parse_node_name(&slot.name).is_ok() && slot.epoch < 1 << 53)
    }

    /// A copy to make changes in.
    pub(crate) fn next(&self) -> Self {
        Self { revision: self.revision + 1, ..self.clone() }
    }

    pub(crate) fn slot(&self, node: NodeId) -> &Slot {
        &self.slots[usize::from(node.0)]
    }

    pub(crate) fn slot_mut(&mut self, node: NodeId) -> &mut Slot {
        &mut self.slots[usize::from(node.0)]
    }

    pub(crate) fn nodes_where(&self, holds: impl Fn(&Slot) -> bool) -> NodeSet {
        self.slots.iter().zip(0..).filter(|(slot, _)| holds(slot)).map(|(_, number)| NodeId(number)).collect()
    }

    pub(crate) fn members(&self) -> NodeSet {
        self.nodes_where(Slot::is_member)
    }

    pub(crate) fn member_named(&self, name: &str) -> Option<NodeId> {
        self.nodes_where(|slot| slot.is_member() && slot.name == name).iter().next()
    }

    /// Whether the node that has this number in `earlier` is a member of this.
    pub(crate) fn keeps(&self, node: NodeId, earlier: &Self) -> bool {
        self.slots
            .get(usize::from(node.0))
            .is_some_and(|it| it.is_member() && it.life == earlier.slot(node).life)
    }

    /// Whether it has joined and has yet to be given anything. The one that began the cluster has had all from the start.
    pub(crate) fn is_newcomer(&self, node: NodeId) -> bool {
        self.slot(node).standing == Standing::Joining && node != self.steward()
    }

    pub(crate) fn steward(&self) -> NodeId {
        self.steward.unwrap_or_default()
    }

    /// The one node that may make a player's record, so that two never do.
    pub(crate) fn home_of(&self, player: PlayerId) -> NodeId {
        self.steward.unwrap_or_else(|| self.map.home_of(player))
    }

    /// All the nodes that are anyone's home.
    pub(super) fn homes(&self) -> NodeSet {
        self.steward.map_or(self.members(), |node| [node].into_iter().collect())
    }

    /// Gives a newcomer a number, unless all are taken.
    pub(crate) fn enrol(&mut self, name: &str, address: &str, epoch: u64) -> Option<NodeId> {
        let vacant = self.nodes_where(|slot| slot.standing == Standing::Vacant).iter().next();
        let node = vacant.or((self.slots.len() < NODES_MAX).then_some(NodeId(self.slots.len() as u8)))?;
        let slot = Slot {
            name: name.into(),
            address: address.into(),
            life: self.revision,
            epoch,
            standing: Standing::Joining,
            last_ids: vacant.map_or(LastIds::first(node), |it| self.slot(it).last_ids),
        };
        match vacant {
            Some(_) => *self.slot_mut(node) = slot,
            None => self.slots.push(slot),
        }
        Some(node)
    }

    /// Takes out a node that has no region. `accepted` says how much it has accepted from each.
    pub(crate) fn release(&mut self, node: NodeId, accepted: Vec<u64>) {
        self.slot_mut(node).standing = Standing::Gone(accepted);
        self.departures += 1;
    }
}
