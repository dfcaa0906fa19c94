//! What a node of a cluster owes the others and has had from them. It is saved with the universe, and changes only
//! by journalled entries, so a node that recovers knows exactly what it has promised.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use stigma_protocol::{BodyId, PlayerId};
use stigma_zones::share::{Map, NodeId, NodeSet, Parcel};
use stigma_zones::{Rewrite, Versions};

use super::charter::Charter;
use super::post::Letter;
use super::tenure::Parting;

/// With this much unanswered, nothing more leaves for a node.
const OWED_BYTES_MAX: usize = 64 << 20;
const OWED_MAX: usize = 65_536;
/// For how many ticks a letter can follow a body that has left.
const FORWARDING_TICKS: u64 = 1024;

/// Something that must reach another node exactly once. Those for one node are numbered from 1, and arrive in order.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Consignment {
    Parcel {
        tick: u64,
        bytes: Arc<[u8]>,
        /// How long it is to stay, even if it is not at home.
        stay_ticks: u64,
        /// The node to which it was sent has refused it.
        is_returned: bool,
    },
    Letter(Letter),
}

impl Consignment {
    pub(crate) fn memory_bytes(&self) -> usize {
        size_of::<Self>()
            + match self {
                Self::Parcel { bytes, .. } => bytes.len(),
                Self::Letter(letter) => stigma_protocol::wire::encoded_bytes(letter),
            }
    }

    fn rewrite(&mut self, rewrite: Rewrite) {
        match self {
            Self::Parcel { bytes, .. } => {
                if let Ok(mut parcel) = Parcel::from_bytes(bytes) {
                    parcel.rewrite(rewrite);
                    *bytes = parcel.to_bytes().expect("it has been encoded before").into();
                }
            }
            Self::Letter(letter) => letter.rewrite(rewrite),
        }
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Account {
    /// How many of ours it has said are on its disk.
    pub(crate) answered: u64,
    /// The rest.
    pub(crate) owed: VecDeque<Consignment>,
    /// It depends on the build, so a load counts it again.
    #[serde(skip)]
    owed_bytes: usize,
    /// How many of its own we have taken.
    pub(crate) accepted: u64,
    /// The components that its build has in older versions than ours.
    pub(crate) versions: Versions,
}

impl Account {
    pub(crate) fn sent(&self) -> u64 {
        self.answered + self.owed.len() as u64
    }

    pub(crate) fn has_room(&self) -> bool {
        self.owed.len() < OWED_MAX && self.owed_bytes < OWED_BYTES_MAX
    }

    pub(super) fn send(&mut self, consignment: Consignment) {
        self.owed_bytes += consignment.memory_bytes();
        self.owed.push_back(consignment);
    }

    pub(super) fn settle(&mut self, answered: u64) {
        while self.answered < answered
            && let Some(consignment) = self.owed.pop_front()
        {
            self.answered += 1;
            self.owed_bytes = self.owed_bytes.saturating_sub(consignment.memory_bytes());
        }
    }
}

/// Where a player was last known to be.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Whereabouts {
    pub(crate) node: NodeId,
    pub(super) tick: u64,
    /// Whether that node has said so. Otherwise they may still be on their way.
    pub(crate) is_confirmed: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Ledger {
    pub(crate) node: NodeId,
    pub(crate) charter: Arc<Charter>,
    /// The one in force, which is the charter's or an earlier.
    pub(crate) map: Map,
    /// A digest of the whole universe and its scenario when it was shared out.
    pub(crate) origin: u64,
    pub(crate) up: NodeSet,
    /// One for each slot of the charter.
    pub(crate) accounts: Vec<Account>,
    /// The players whom other nodes have.
    pub(crate) directory: BTreeMap<PlayerId, Whereabouts>,
    /// The bodies that have lately left, each with where to and when.
    pub(super) forwarding: BTreeMap<BodyId, (NodeId, u64)>,
    /// Parcels that neither end could take, and letters that this build cannot read. They are tried again at each start.
    pub(crate) stranded: Vec<Consignment>,
    /// The nodes whose work as steward is now this one's, and that have yet to hand it over.
    pub(crate) offices_due: NodeSet,
    /// A newcomer is sent the cluster's, in place of those of its own scenario.
    pub(crate) has_props: bool,
    pub(crate) parting: Parting,
}

impl Ledger {
    pub(super) fn new(node: NodeId, charter: Arc<Charter>, origin: u64) -> Self {
        Self {
            accounts: vec![Account::default(); charter.slots.len()],
            node,
            map: charter.map.clone(),
            charter,
            origin,
            up: NodeSet::default(),
            directory: BTreeMap::new(),
            forwarding: BTreeMap::new(),
            stranded: Vec::new(),
            offices_due: NodeSet::default(),
            has_props: true,
            parting: Parting::NotBegun,
        }
    }

    pub(crate) fn is_sound(&self) -> bool {
        let named = self.directory.values().map(|it| it.node).chain(self.forwarding.values().map(|it| it.0));
        let owners = self.map.nodes().filter(|&node| self.map.has(node));
        self.charter.is_sound()
            && self.accounts.len() == self.charter.slots.len()
            && self.charter.members().has(self.node)
            && self.up.iter().all(|node| self.has_peer(node))
            && named.chain(owners).all(|node| usize::from(node.0) < self.accounts.len())
    }

    pub(crate) fn peers(&self) -> impl Iterator<Item = NodeId> + use<> {
        let ours = self.node;
        self.charter.members().iter().filter(move |&node| node != ours)
    }

    /// Has `rewrite` change the components in all that it holds for others.
    pub(super) fn rewrite(&mut self, rewrite: Rewrite) {
        self.stranded.iter_mut().for_each(|it| it.rewrite(rewrite));
        self.accounts.iter_mut().flat_map(|it| &mut it.owed).for_each(|it| it.rewrite(rewrite));
        self.recount();
    }

    pub(super) fn recount(&mut self) {
        for account in &mut self.accounts {
            account.owed_bytes = account.owed.iter().map(Consignment::memory_bytes).sum();
        }
    }

    /// Whether it has the receipts and knows of the players that are its to know. Until a node of a fixed cluster has met
    /// another, it may be an empty stand-in for one whose disk is lost.
    pub(crate) fn is_informed(&self) -> bool {
        if self.charter.is_fixed() {
            return self.accounts.len() == 1 || self.accounts.iter().any(|it| it.accepted > 0);
        }
        self.offices_due.is_empty()
    }

    pub(super) fn has_peer(&self, node: NodeId) -> bool {
        node != self.node && self.charter.slots.get(usize::from(node.0)).is_some_and(|it| it.is_member())
    }

    /// Whether another node's has taken all that this one has had answered, and nothing that it has not sent.
    pub(crate) fn agrees_with(&self, other: &Self) -> bool {
        let (ours, accepted) = (self.account(other.node), other.account(self.node).accepted);
        self.origin == other.origin
            && self.charter.keeps(other.node, &other.charter)
            && (ours.answered..=ours.sent()).contains(&accepted)
    }

    /// Whether more can be taken from other nodes, which may have to be kept for another build.
    pub(crate) fn can_accept(&self) -> bool {
        self.stranded.len() < OWED_MAX
            && self.stranded.iter().map(Consignment::memory_bytes).sum::<usize>() < OWED_BYTES_MAX
    }

    pub(crate) fn account(&self, node: NodeId) -> &Account {
        &self.accounts[usize::from(node.0)]
    }

    pub(super) fn account_mut(&mut self, node: NodeId) -> &mut Account {
        &mut self.accounts[usize::from(node.0)]
    }

    pub(crate) fn is_up(&self, node: NodeId) -> bool {
        node == self.node || self.up.has(node)
    }

    /// Call it at the start of each tick.
    pub(super) fn keep_time(&mut self, tick: u64) {
        if self.charter.map_tick <= tick && self.map != self.charter.map {
            self.map = self.charter.map.clone();
        }
        if tick.is_multiple_of(FORWARDING_TICKS / 4) {
            self.forwarding.retain(|_, &mut (_, left_tick)| tick < left_tick + FORWARDING_TICKS);
        }
    }

    /// Keeps the newer of two reports.
    pub(super) fn locate(&mut self, player: PlayerId, new: Whereabouts) {
        let is_newer = |old: &Whereabouts| (old.tick, old.is_confirmed) < (new.tick, new.is_confirmed);
        if self.has_peer(new.node) && self.directory.get(&player).is_none_or(is_newer) {
            self.directory.insert(player, new);
        }
    }
}
