//! A world, without the types of its game.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use stigma_config::Scenario;
use stigma_protocol::PlayerId;
use stigma_zones::Universe;

use super::launch::Launcher;
use super::players::Seat;
use super::saved::Props;
use super::{Entry, Error, Ledger, Recipients};

pub(crate) struct Stage {
    pub(crate) universe: Universe,
    pub(crate) props: Props,
    /// The players whose seats say that they are present.
    pub(crate) present: BTreeSet<PlayerId>,
    /// What the game has told clients, until someone takes it.
    pub(crate) notices: Vec<(Recipients, Arc<[u8]>)>,
    /// The same from other nodes.
    pub(crate) foreign_notices: Vec<(Recipients, Arc<[u8]>)>,
    /// In a node of a cluster.
    pub(crate) ledger: Option<Ledger>,
    /// The players who have come from or gone to another node, until someone takes them.
    pub(crate) crossed: Vec<PlayerId>,
    /// Who is to go at the end of the tick, and why.
    pub(super) dismissing: BTreeMap<PlayerId, String>,
    /// Who went at the end of the last tick, and why.
    pub(crate) dismissed: Vec<(PlayerId, String)>,
    /// Whether a store, or its journal, says when a tick is durable.
    pub(crate) is_stored: bool,
    /// What has happened since it was last taken, if anyone is keeping that.
    pub(crate) journal: Option<Vec<Entry>>,
}

impl Stage {
    pub(super) fn new(scenario: &Scenario) -> Result<Self, Error> {
        let universe = scenario.build()?;
        let props = Props {
            emitters: scenario.emitters().to_vec(),
            kinds: scenario.kinds().map(|(name, spec)| (name.to_owned(), spec.clone())).collect(),
            layers: scenario.layers().map(|(name, layer)| (name.to_owned(), layer)).collect(),
            joint_names: scenario.joint_names().map(|(id, name)| (id, name.to_owned())).collect(),
            launcher: Launcher::new(&universe, scenario.player().cloned()),
        };
        Ok(Self::with(universe, props))
    }

    pub(super) fn with(universe: Universe, props: Props) -> Self {
        let is_present =
            |&player: &PlayerId| universe.peek(player, |seat: &Seat| seat.is_present) == Some(true);
        Self {
            present: universe.players().filter(is_present).collect(),
            universe,
            props,
            notices: Vec::new(),
            foreign_notices: Vec::new(),
            ledger: None,
            crossed: Vec::new(),
            dismissing: BTreeMap::new(),
            dismissed: Vec::new(),
            is_stored: false,
            journal: None,
        }
    }

    pub(crate) fn record(&mut self, entry: impl FnOnce() -> Entry) {
        if let Some(journal) = &mut self.journal {
            journal.push(entry());
        }
    }

    /// Drops what waits for clients, where there are none.
    pub(crate) fn forget_news(&mut self) {
        self.notices.clear();
        self.foreign_notices.clear();
        self.crossed.clear();
        self.dismissed.clear();
        self.universe.take_changes().for_each(drop);
    }
}
