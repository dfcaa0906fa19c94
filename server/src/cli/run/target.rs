//! What a run steps: one game, or several nodes that share it.

use miette::miette;
use stigma_core::runtime::{GameRuntime, GameSource, StartGame};
use stigma_core::simulation::{LaggedCluster, Lockstep};
use stigma_zones::{Body, Stats, Universe};

use crate::cluster::LoopbackNetwork;
use crate::monitor::{PhaseTimes, Stopwatch};

pub(super) enum RunTarget {
    One(GameRuntime),
    Many(Box<Lockstep>),
    Lagged(Box<LaggedCluster>),
}

/// All of a run's universe, however many nodes have it.
pub(super) struct RunView<'a> {
    runtimes: &'a [GameRuntime],
    /// The bodies that are between two nodes.
    in_transit: Vec<Universe>,
    pub(super) handoffs: u64,
}

impl RunTarget {
    pub(super) fn new(
        runtime: GameRuntime,
        nodes: usize,
        lead_ticks: Option<u64>,
        start: StartGame,
    ) -> miette::Result<Self> {
        if nodes == 1 {
            return Ok(Self::One(runtime));
        }
        // The scenario may be a pipe, and the game is to start only once.
        let save =
            runtime.capture(None).into_save().map_err(|error| miette!("cannot copy the game: {error}"))?;
        let copies = (1..nodes).map(|_| start(GameSource::Save(&save))).collect::<Result<Vec<_>, _>>()?;
        let all = [runtime].into_iter().chain(copies).collect();
        let cluster = LoopbackNetwork::start(nodes).map(Box::new).and_then(|network| match lead_ticks {
            None => Ok(Self::Many(Box::new(Lockstep::new(all, network)?))),
            Some(ticks) => Ok(Self::Lagged(Box::new(<LaggedCluster>::new(all, network, ticks)?))),
        });
        cluster.map_err(|error| miette!("cannot start the nodes: {error}"))
    }

    /// After the last step, nothing is left between two nodes.
    pub(super) fn step(&mut self, is_last: bool) -> miette::Result<PhaseTimes> {
        let mut stopwatch = Stopwatch::new();
        let lap = &mut |lap| stopwatch.lap(lap);
        let outcome = match self {
            Self::One(runtime) => {
                runtime.step_observed(lap);
                Ok(())
            }
            Self::Many(cluster) => cluster.step(lap),
            Self::Lagged(cluster) if is_last => cluster.step(lap).and_then(|()| cluster.settle()),
            Self::Lagged(cluster) => cluster.step(lap),
        };
        outcome.map_err(|error| miette!("the nodes cannot step: {error}"))?;
        Ok(stopwatch.times())
    }

    pub(super) fn runtimes_mut(&mut self) -> &mut [GameRuntime] {
        match self {
            Self::One(runtime) => std::slice::from_mut(runtime),
            Self::Many(cluster) => cluster.nodes_mut(),
            Self::Lagged(cluster) => cluster.nodes_mut(),
        }
    }

    pub(super) fn view(&self) -> miette::Result<RunView<'_>> {
        let (runtimes, in_transit, handoffs) = match self {
            Self::One(runtime) => (std::slice::from_ref(runtime), Vec::new(), 0),
            Self::Many(cluster) => (cluster.nodes(), Vec::new(), cluster.handoffs()),
            Self::Lagged(cluster) => {
                let in_transit =
                    cluster.in_transit().map_err(|error| miette!("cannot read a parcel: {error}"))?;
                (cluster.nodes(), in_transit, cluster.handoffs())
            }
        };
        Ok(RunView { runtimes, in_transit, handoffs })
    }

    pub(super) fn into_whole(self) -> miette::Result<GameRuntime> {
        let gathered = match self {
            Self::One(runtime) => Ok(runtime),
            Self::Many(cluster) => cluster.gather(),
            Self::Lagged(cluster) => cluster.gather(),
        };
        gathered.map_err(|error| miette!("cannot gather the nodes: {error}"))
    }
}

impl RunView<'_> {
    fn universes(&self) -> impl Iterator<Item = &Universe> {
        self.runtimes.iter().map(|runtime| runtime.universe()).chain(&self.in_transit)
    }

    pub(super) fn first(&self) -> &Universe {
        self.runtimes[0].universe()
    }

    pub(super) fn tick(&self) -> u64 {
        self.first().tick()
    }

    pub(super) fn hash(&self) -> u64 {
        self.universes().map(Universe::hash).fold(0, u64::wrapping_add)
    }

    pub(super) fn stats(&self) -> Stats {
        let mut total = Stats::default();
        self.universes().for_each(|universe| total += universe.stats());
        total
    }

    /// In id order.
    pub(super) fn bodies(&self) -> impl Iterator<Item = (&Universe, Body<'_>)> {
        let mut lists: Vec<_> = self.universes().map(|it| (it, it.bodies().peekable())).collect();
        std::iter::from_fn(move || {
            let heads = lists.iter_mut().filter_map(|list| Some((list.1.peek()?.id(), list)));
            let (_, (universe, bodies)) = heads.min_by_key(|&(id, _)| id)?;
            Some((*universe, bodies.next()?))
        })
    }
}
