//! What a scenario gives a game besides its bodies: kinds, layers, emitters and the players' ship.
//!
//! [`Content`] is saved as it was read, so the scenario's file is never needed again. `ctl apply` adds kinds and layers
//! to a live game, and the steward sends those on to the other nodes as [`AddedKinds`].
//!
//! Builds number their reactions differently. So a spec goes to another node with its reaction's name, and is adapted
//! to the build that takes it.

mod launcher;
mod spaces;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use stigma_config::{Addition, Emitter, Scenario};
use stigma_zones::versioning::{Rewrite, Versioning};
use stigma_zones::{BodySpec, JointId, Layer, Registry, Universe};

use self::launcher::Launcher;
pub(crate) use self::spaces::{RemovedSpaces, place};
use crate::error::Error;

/// Each checkpoint copies them.
const KINDS_MAX: usize = 65_536;

/// All that is kept of a scenario. A change to its fields needs a new storage format.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Content {
    emitters: Vec<Emitter>,
    kinds: BTreeMap<String, BodySpec>,
    layers: BTreeMap<String, Layer>,
    joint_names: BTreeMap<JointId, String>,
    launcher: Launcher,
}

/// The kinds that one `ctl apply` has added, and all the layers.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AddedKinds {
    kinds: Vec<AddedKind>,
    layers: Vec<(String, Layer)>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct AddedKind {
    name: String,
    reaction: String,
    spec: BodySpec,
}

impl AddedKinds {
    pub(crate) fn of(addition: &Addition, registry: &Registry) -> Self {
        let kind = |(name, spec): (&str, &BodySpec)| AddedKind {
            name: name.to_owned(),
            reaction: reaction_name(spec, registry),
            spec: spec.clone(),
        };
        Self {
            kinds: addition.kinds().map(kind).collect(),
            layers: addition.layers().map(|(name, layer)| (name.to_owned(), layer)).collect(),
        }
    }

    pub(crate) fn rewrite(&mut self, rewrite: Rewrite) {
        self.kinds.iter_mut().for_each(|kind| kind.spec.rewrite(rewrite));
    }
}

impl Content {
    /// `universe` is the one that `scenario` has built.
    pub(crate) fn new(scenario: &Scenario, universe: &Universe) -> Self {
        Self {
            emitters: scenario.emitters().to_vec(),
            kinds: scenario.kinds().map(|(name, spec)| (name.to_owned(), spec.clone())).collect(),
            layers: scenario.layers().map(|(name, layer)| (name.to_owned(), layer)).collect(),
            joint_names: scenario.joint_names().map(|(id, name)| (id, name.to_owned())).collect(),
            launcher: Launcher::new(universe, scenario.player().cloned()),
        }
    }

    pub(crate) fn emitters(&self) -> &[Emitter] {
        &self.emitters
    }

    pub(crate) fn kind(&self, name: &str) -> Option<&BodySpec> {
        self.kinds.get(name)
    }

    pub(crate) fn layer(&self, name: &str) -> Option<Layer> {
        self.layers.get(name).copied()
    }

    /// Takes more layers, unless one's name or number is already another's.
    pub(crate) fn add_layers<'a>(
        &mut self,
        layers: impl Iterator<Item = (&'a str, Layer)>,
    ) -> Result<(), String> {
        for (name, layer) in layers {
            if let Some((theirs, its)) =
                self.layers.iter().find(|&(theirs, &its)| (theirs == name) != (its == layer))
            {
                let [number, its] = [layer, *its].map(Layer::number);
                return Err(format!(
                    "this build has the layer {name:?} as number {number}, and the universe has {theirs:?} as {its}"
                ));
            }
            self.layers.insert(name.to_owned(), layer);
        }
        Ok(())
    }

    pub(crate) fn joint_names(&self) -> &BTreeMap<JointId, String> {
        &self.joint_names
    }

    pub(crate) fn launcher(&self) -> &Launcher {
        &self.launcher
    }

    /// Every spec in it, in an order that is the same on every node.
    pub(crate) fn specs(&mut self) -> impl Iterator<Item = &mut BodySpec> {
        let templates = self.emitters.iter_mut().map(Emitter::template_mut);
        templates.chain(self.kinds.values_mut()).chain(&mut self.launcher.ship)
    }

    /// Reads a scenario that is to be added to `universe`. It changes nothing.
    pub(crate) fn parse_addition(
        &self,
        universe: &Universe,
        name: &str,
        bytes: &[u8],
    ) -> Result<Addition, Error> {
        let layers: Vec<_> = self.layers.iter().map(|(name, &layer)| (name.as_str(), layer)).collect();
        let addition =
            Addition::parse(name, bytes, universe.registry().clone(), *universe.settings(), &layers)?;
        let new = addition.kinds().filter(|(name, _)| !self.kinds.contains_key(*name));
        if self.kinds.len() + new.count() > KINDS_MAX {
            Err(stigma_zones::Error::Impossible { what: "the number of kinds", expected: "at most 65,536" })?;
        }
        Ok(addition)
    }

    /// Takes the layers in any case, and the kinds if this build can make them all.
    pub(crate) fn add(
        &mut self,
        AddedKinds { mut kinds, layers }: AddedKinds,
        registry: &Registry,
    ) -> Result<(), Error> {
        self.layers.extend(layers);
        kinds.iter_mut().try_for_each(|kind| adapt(&mut kind.spec, &kind.reaction, registry))?;
        self.kinds.extend(kinds.into_iter().map(|kind| (kind.name, kind.spec)));
        Ok(())
    }

    /// The name of each spec's reaction, in the order of [`specs`](Self::specs).
    pub(crate) fn reaction_names(&mut self, registry: &Registry) -> Vec<String> {
        self.specs().map(|spec| reaction_name(spec, registry)).collect()
    }

    /// Makes another build's content fit this one. `reactions` are its [`reaction_names`](Self::reaction_names) there.
    pub(crate) fn adapted(mut self, reactions: &[String], registry: &Registry) -> Result<Self, Error> {
        self.specs().zip(reactions).try_for_each(|(spec, reaction)| adapt(spec, reaction, registry))?;
        Ok(self)
    }
}

fn reaction_name(spec: &BodySpec, registry: &Registry) -> String {
    registry
        .reactions()
        .find(|&(_, reaction)| reaction == spec.reaction)
        .map_or("bounce", |(name, _)| name)
        .into()
}

fn adapt(spec: &mut BodySpec, reaction: &str, registry: &Registry) -> Result<(), Error> {
    let unknown = || Error::Cluster(format!("this build has no reaction {reaction:?}"));
    spec.reaction = registry.reaction(reaction).ok_or_else(unknown)?;
    spec.components = Versioning::of(registry).all_upgraded(&spec.components)?;
    Ok(())
}
