//! For a server: one universe that is sharded by region over several nodes. See `docs/server-internals.md`.
//!
//! This module is for Stigma's own crates, and may change with any release. It has no network: it gives
//! values to send, and takes those that came.
//!
//! Invariants:
//!
//! - Each body has one owner. The other nodes may have a *ghost* of it: a read-only copy that moves on by
//!   dead reckoning, attracts, is seen and is found by queries.
//! - Only a ghost that is *ground*, so large that nothing it meets can change it, is ever touched, or a wall or a
//!   planet beyond a closed border. Any other two bodies are brought to one node before they meet, and one that reaches the
//!   other sooner waits there.
//! - While parcels cannot cross a border promptly it is *closed*, and bodies queue at it.
//! - Bodies that touch or are joined move between nodes together, in one [`Parcel`].
//!
//! After each step, a node's [`GhostExporter`] says what the others must be told
//! ([`report`](GhostExporter::report)) and which bodies must go ([`plan`](GhostExporter::plan)). A handoff is
//! then [`ShardMut::depart`] on one node and [`ShardMut::arrive_from`] on the other, and ghosts are kept up by
//! [`ShardMut::update_ghosts`].

mod arrive;
mod catch_up;
mod clearance;
mod closed_border;
mod colocation;
mod containers;
mod delay;
mod depart;
mod encounters;
mod exporter;
mod forecast;
mod ghosts;
mod held_parcel;
mod hold;
mod kinematics;
mod landings;
mod map;
mod membership;
mod migration;
mod overruns;
mod parcel;
mod queueing;
mod races;
mod setback;
mod shared;
mod shortlist;
mod shoving;
mod sight;
mod split;
mod strays;
mod survey;
mod trial;
mod turned_walls;
mod update;
mod verdict;
mod ways;
mod work;

use stigma_protocol::{BodyId, PlayerId};

use crate::base::{Error, Holder};
use crate::physics::body::{Ghost, PendingRecoil};
use crate::state::component::Packed;
use crate::state::{Command, TimedSignal};
use crate::universe::Universe;

pub use self::arrive::Arrival;
pub use self::exporter::GhostExporter;
pub use self::map::{NODES_MAX, NodeSet, Region, RegionMap};
pub use self::membership::{Handover, LastIds};
pub use self::migration::Migration;
pub use self::parcel::Parcel;
pub use self::shared::SharedUpdate;
pub use self::sight::Want;
pub use self::trial::{BorderConflict, SweptPath, TrialStep};
pub use self::update::GhostUpdate;
pub use self::work::WorkSample;
pub use crate::base::NodeId;
pub use crate::state::{Lookout, SightCell};

/// Each node's new ids begin 2 to this power apart. All of them stay below 2^53, which JavaScript holds exactly.
const ID_BITS: u32 = 44;

/// Reads a universe as one node's shard.
#[derive(Clone, Copy, Debug)]
pub struct Shard<'a> {
    universe: &'a Universe,
}

/// Changes a universe as one node's shard.
#[derive(Debug)]
pub struct ShardMut<'a> {
    universe: &'a mut Universe,
}

impl<'a> Shard<'a> {
    /// Any universe will do. A whole one has no node and no ghosts.
    pub fn of(universe: &'a Universe) -> Self {
        Self { universe }
    }

    /// The node whose shard it is, unless it is whole.
    pub fn node(self) -> Option<NodeId> {
        self.universe.shard.node()
    }

    /// How many ghosts it has.
    pub fn ghost_count(self) -> usize {
        self.universe.store().ghost_count()
    }

    /// The node that was last heard to own a ghost.
    pub fn node_of(self, body: BodyId) -> Option<NodeId> {
        self.ghost(body).map(|ghost| ghost.node)
    }

    /// Whether a body is a ghost that lacks a component, because only another build can read it.
    #[inline]
    pub fn is_unreadable(self, body: BodyId) -> bool {
        self.universe.shard.unreadable().contains(&body)
    }

    fn ghost(self, id: BodyId) -> Option<Ghost> {
        self.universe.store().copy(self.universe.store().any_entity(id).ok()?)
    }
}

impl<'a> ShardMut<'a> {
    /// Any universe will do. A whole one becomes a shard by [`keep_region`](Self::keep_region).
    pub fn of(universe: &'a mut Universe) -> Self {
        Self { universe }
    }

    /// Notes a player who may be another node's, so that a body can be given to them.
    pub fn know_player(&mut self, id: PlayerId) {
        self.universe.players.know(self.universe.physics.ecs_mut(), id);
    }

    /// Does what [`Universe::send`] does, for the bytes that any build has sent.
    pub fn send_packed(&mut self, to: Holder, signal: &Packed) -> Result<(), Error> {
        self.universe.timers.check_room(1)?;
        let tick = self.universe.timers.next_round_tick(self.universe.tick());
        self.universe.add_packed_signal(to, &TimedSignal { tick, is_timer: false, signal: signal.clone() })
    }

    /// Takes the recoil that this node's bodies have given to the ghosts of `owners`, as commands for those. Call it
    /// after every step. What is too small to show is kept until it has added up.
    pub fn take_recoils(&mut self, owners: NodeSet) -> Vec<(BodyId, Command)> {
        let command = |(body, PendingRecoil { linear_m_s, spin_rad_s })| {
            (body, Command::Recoil { body, linear_m_s, spin_rad_s })
        };
        self.universe.physics.take_ghosts_recoil(|node| owners.has(node)).into_iter().map(command).collect()
    }

    fn shard(&self) -> Shard<'_> {
        Shard::of(self.universe)
    }
}
