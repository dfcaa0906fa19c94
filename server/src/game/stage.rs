//! A world, without the types of its game.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use stigma_config::{Emitter, Scenario};
use stigma_protocol::PlayerId;
use stigma_zones::{BodySpec, Layer, Universe};

use super::launch::Launcher;
use super::{Error, Recipients};

pub(crate) struct Stage {
    pub(crate) universe: Universe,
    pub(super) emitters: Vec<Emitter>,
    pub(super) kinds: BTreeMap<String, BodySpec>,
    pub(super) layers: BTreeMap<String, Layer>,
    pub(super) launcher: Launcher,
    /// The players whose seats say that they are present.
    pub(super) present: BTreeSet<PlayerId>,
    /// What the game has told clients, until someone takes it.
    pub(crate) notices: Vec<(Recipients, Arc<[u8]>)>,
    /// Who is to go at the end of the tick, and why.
    pub(super) dismissing: BTreeMap<PlayerId, String>,
    /// Who went at the end of the last tick, and why.
    pub(crate) dismissed: Vec<(PlayerId, String)>,
}

impl Stage {
    pub(super) fn new(scenario: &Scenario) -> Result<Self, Error> {
        let universe = scenario.build()?;
        Ok(Self {
            emitters: scenario.emitters().to_vec(),
            kinds: scenario.kinds().map(|(name, spec)| (name.to_owned(), spec.clone())).collect(),
            layers: scenario.layers().map(|(name, layer)| (name.to_owned(), layer)).collect(),
            launcher: Launcher::new(&universe, scenario.player().cloned()),
            universe,
            present: BTreeSet::new(),
            notices: Vec::new(),
            dismissing: BTreeMap::new(),
            dismissed: Vec::new(),
        })
    }
}
