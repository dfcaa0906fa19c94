//! The nodes of a [`Simulation`](super::Simulation): one, or a cluster.

use stigma_protocol::PlayerId;
use stigma_zones::Holder;

use super::lagged::LaggedCluster;
use super::lockstep::{Envelope, LockstepError, LockstepNetwork};
use crate::error::Error;
use crate::runtime::GameRuntime;

/// A served cluster's default.
const LEAD_TICKS: u64 = 2;

/// Carries messages with no sockets.
pub(super) struct Memory;

impl LockstepNetwork for Memory {
    fn exchange(&mut self, mail: Vec<Envelope<Vec<u8>>>) -> Result<Vec<Envelope<Vec<u8>>>, LockstepError> {
        Ok(mail)
    }
}

pub(super) enum Nodes {
    One(Box<GameRuntime>),
    Several(LaggedCluster<Memory>),
}

fn fault(error: LockstepError) -> Error {
    Error::Cluster(error.to_string())
}

impl Nodes {
    /// Takes one, two or four copies of one game.
    pub(super) fn new(mut all: Vec<GameRuntime>) -> Result<Self, Error> {
        match all.len() {
            1 => Ok(Self::One(Box::new(all.remove(0)))),
            _ => LaggedCluster::new(all, Box::new(Memory), LEAD_TICKS).map(Self::Several).map_err(fault),
        }
    }

    pub(super) fn all(&self) -> &[GameRuntime] {
        match self {
            Self::One(only) => std::slice::from_ref(only),
            Self::Several(cluster) => cluster.nodes(),
        }
    }

    pub(super) fn all_mut(&mut self) -> &mut [GameRuntime] {
        match self {
            Self::One(only) => std::slice::from_mut(only),
            Self::Several(cluster) => cluster.nodes_mut(),
        }
    }

    pub(super) fn step(&mut self) -> Result<(), Error> {
        match self {
            Self::One(only) => only.step(),
            Self::Several(cluster) => cluster.step(&mut |_| {}).map_err(fault)?,
        }
        Ok(())
    }

    /// Delivers all that is on its way, with no step.
    pub(super) fn settle(&mut self) -> Result<(), Error> {
        if let Self::Several(cluster) = self { cluster.settle().map_err(fault) } else { Ok(()) }
    }

    pub(super) fn holding(&self, holder: Holder) -> Option<usize> {
        self.all().iter().position(|it| it.universe().holds(holder))
    }

    /// The node that has a player, or else is to make their record. One who is between two nodes arrives first.
    pub(super) fn of_player(&mut self, player: PlayerId) -> Result<usize, Error> {
        if self.holding(player.into()).is_none() {
            self.settle()?;
        }
        let home = self.all()[0].shard().map_or(0, |it| it.cluster_map.home_of(player).0.into());
        Ok(self.holding(player.into()).unwrap_or(home))
    }
}
