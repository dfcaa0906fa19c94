//! What a run steps: one game, or several nodes that share it.

use miette::miette;
use stigma_zones::{Body, Stats, Universe};

use crate::cluster::Lockstep;
use crate::game::{Host, Source, Start};
use crate::phases::PhaseTimes;
use crate::store::Capture;

pub(super) enum Subject {
    One(Box<dyn Host>),
    Many(Box<Lockstep>),
}

/// All of its universe, however many nodes have it.
pub(super) struct Whole<'a> {
    hosts: &'a [Box<dyn Host>],
    pub(super) handoffs: u64,
}

impl Subject {
    pub(super) fn new(host: Box<dyn Host>, nodes: usize, start: Start) -> miette::Result<Self> {
        if nodes == 1 {
            return Ok(Self::One(host));
        }
        // The scenario may be a pipe, and the game is to start only once.
        let save = Capture::new(&*host, None)
            .into_save()
            .map_err(|error| miette!("cannot copy the game: {error}"))?;
        let copies = (1..nodes).map(|_| start(Source::Save(&save))).collect::<Result<Vec<_>, _>>()?;
        let cluster = Lockstep::new([host].into_iter().chain(copies).collect());
        Ok(Self::Many(Box::new(cluster.map_err(|error| miette!("cannot start the nodes: {error}"))?)))
    }

    pub(super) fn step(&mut self) -> miette::Result<PhaseTimes> {
        match self {
            Self::One(host) => Ok(host.step()),
            Self::Many(cluster) => cluster.step().map_err(|error| miette!("the nodes cannot step: {error}")),
        }
    }

    pub(super) fn hosts_mut(&mut self) -> &mut [Box<dyn Host>] {
        match self {
            Self::One(host) => std::slice::from_mut(host),
            Self::Many(cluster) => &mut cluster.hosts,
        }
    }

    pub(super) fn whole(&self) -> Whole<'_> {
        match self {
            Self::One(host) => Whole { hosts: std::slice::from_ref(host), handoffs: 0 },
            Self::Many(cluster) => Whole { hosts: &cluster.hosts, handoffs: cluster.handoffs },
        }
    }

    pub(super) fn into_whole(self) -> miette::Result<Box<dyn Host>> {
        match self {
            Self::One(host) => Ok(host),
            Self::Many(cluster) => {
                cluster.gather().map_err(|error| miette!("cannot gather the nodes: {error}"))
            }
        }
    }
}

impl Whole<'_> {
    fn universes(&self) -> impl Iterator<Item = &Universe> {
        self.hosts.iter().map(|host| &host.stage().universe)
    }

    pub(super) fn first(&self) -> &Universe {
        &self.hosts[0].stage().universe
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
