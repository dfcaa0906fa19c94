//! One universe on several nodes. `docs/cluster.md` explains how.
//!
//! Each body has one owner. The others may have a *ghost* of it: a read-only copy that flies on by itself, attracts,
//! is seen and is found by queries. Only a ghost that is ground (`Matter::is_ground_for`) is ever touched.
//! Any other two bodies are brought to one node before they meet.

mod census;
mod exports;
mod ghosts;
mod map;
mod moves;
mod parcel;
mod rehearsal;
mod tenure;
mod ties;

use rustc_hash::FxHashMap;
use stigma_protocol::BodyId;

pub use self::census::Lump;
pub use self::exports::Frontier;
pub use self::ghosts::{Ghost, Ghosts};
pub use self::map::{Map, NODES_MAX, NodeId, NodeSet, Region};
pub use self::moves::Move;
pub use self::parcel::{Arrival, Parcel};
pub use self::rehearsal::{Claim, Rehearsal, Trace};
pub use self::tenure::{Bequest, LastIds};
use super::Universe;
use crate::{Command, JointId};

/// Each node's new ids begin this far apart. All of them stay below 2^53, which JavaScript holds exactly.
const ID_BITS: u32 = 44;

/// What a universe keeps if it is one node's share.
#[derive(Default)]
pub(super) struct Sharing {
    pub(super) node: Option<NodeId>,
    pub(super) ghost_count: usize,
    /// The ghosts that lack a component, because only another build can read it.
    pub(super) unreadable: std::collections::BTreeSet<BodyId>,
    /// The bodies that have changed in more than their motion since the frontier last looked, each with what that
    /// has ended.
    touched: FxHashMap<BodyId, Upset>,
    /// Nobody takes them during a replay.
    is_watched: bool,
    /// The bodies that reached a ghost in the last step, each with that ghost and whether it has waited there.
    pub(super) stalls: Vec<(BodyId, BodyId, bool)>,
}

/// What a change to a body has ended, which it must end for its ghosts too.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize,
)]
pub(super) enum Upset {
    #[default]
    Nothing,
    Contacts,
    ContactsAndTriggers,
}

impl Sharing {
    #[inline]
    pub(super) fn touch(&mut self, id: BodyId, upset: Upset) {
        if self.is_watched {
            self.touched.entry(id).and_modify(|worst| *worst = upset.max(*worst)).or_insert(upset);
        }
    }
}

impl Universe {
    /// Keeps one node's share of a whole universe. Done on each node's copy, it leaves every body and player on
    /// one. `ship_of` gives the body that a player stays with. It gives the players who are others', each with whose.
    #[doc(hidden)]
    pub fn keep_share(
        &mut self,
        map: &Map,
        node: NodeId,
        ship_of: impl Fn(&Self, crate::PlayerId) -> Option<BodyId>,
    ) -> Vec<(crate::PlayerId, NodeId)> {
        // A scenario names its later joints by the ids that they will get.
        for command in self.agenda.values_mut().flatten() {
            if let Command::AddJoint(spec) = command {
                self.joints.last_id += 1;
                *command = Command::AddJointAs { joint: JointId(self.joints.last_id), spec: spec.clone() };
            }
        }
        let (ties, mut owners) = (self.ties(), FxHashMap::default());
        let mut others = Vec::new();
        for body in self.bodies() {
            let owner = owners.remove(&body.id()).unwrap_or_else(|| {
                let group = ties.group(self, body.id());
                let owner = map.owner(self.heart_of(&group).motion().position_mm);
                owners.extend(group.into_iter().filter(|&id| id != body.id()).map(|id| (id, owner)));
                owner
            });
            others.extend((owner != node).then_some((body.id(), owner)));
        }
        let owner_of = |id| others.binary_search_by_key(&id, |it| it.0).map_or(node, |at| others[at].1);
        let home_of = |player| {
            ship_of(self, player).filter(|&id| self.body(id).is_some()).map_or(map.home_of(player), owner_of)
        };
        let players: Vec<_> = self.players().map(|id| (id, home_of(id))).filter(|it| it.1 != node).collect();
        if node != NodeId(0) {
            let first_id = u64::from(node.0) << ID_BITS;
            for last_id in [&mut self.last_id, &mut self.last_zone_id, &mut self.joints.last_id] {
                // What was once several nodes' has ids above the first.
                *last_id = first_id + (*last_id & ((1 << ID_BITS) - 1));
            }
            self.take_commands(|universe, command| ties.subject(universe, command).is_none());
            (self.stats, self.pending) = Default::default();
        }
        self.sharing.node = Some(node);
        self.let_go(&others, &players.iter().map(|it| it.0).collect::<Vec<_>>());
        // The frontier will bring those that are needed, but these must be there for the first step.
        let is_needed = |matter: &crate::matter::Matter| matter.is_source || matter.is_ground();
        for (id, _) in others {
            let entity = self.entries[&id].entity;
            if !is_needed(self.engine_mut(entity)) {
                self.drop_ghost(id);
            }
        }
        self.strays = Default::default();
        if self.change_log.is_some() {
            self.begin_change_digest();
        }
        players
    }

    /// Makes a share whole again, once all the others' bodies have arrived.
    #[doc(hidden)]
    pub fn end_sharing(&mut self, others: &[&Self]) {
        for other in others {
            let counted = |last_id: u64| last_id & ((1 << ID_BITS) - 1);
            self.last_id = self.last_id.max(counted(other.last_id));
            self.last_zone_id = self.last_zone_id.max(counted(other.last_zone_id));
            self.joints.last_id = self.joints.last_id.max(counted(other.joints.last_id));
            self.stats += other.stats;
        }
        self.sharing.node = None;
    }

    /// The id that the next body will get.
    #[doc(hidden)]
    pub fn next_body_id(&self) -> BodyId {
        BodyId(self.last_id + 1)
    }

    /// How many ghosts it has.
    #[doc(hidden)]
    pub fn ghost_count(&self) -> usize {
        self.sharing.ghost_count
    }

    /// The node whose share it is, if it is not whole.
    #[doc(hidden)]
    pub fn node(&self) -> Option<NodeId> {
        self.sharing.node
    }
}
