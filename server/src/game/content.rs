//! Adding a scenario's kinds, bodies and fields to a live universe.

use serde::{Deserialize, Serialize};
use serde_json::json;
use stigma_config::Addition;
use stigma_protocol::BodyId;
use stigma_zones::share::NodeId;
use stigma_zones::{BodySpec, Command, Layer, Rewrite};

use super::post::Letter;
use super::saved::Props;
use super::{Error, Ledger, Stage};

/// Each checkpoint copies them.
const KINDS_MAX: usize = 65_536;

/// The kinds that have been added, each with the name of its reaction, and all the layers.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Catalogue {
    kinds: Vec<(String, String, BodySpec)>,
    layers: Vec<(String, Layer)>,
}

impl Catalogue {
    pub(super) fn rewrite(&mut self, rewrite: Rewrite) {
        self.kinds.iter_mut().for_each(|(.., spec)| spec.rewrite(rewrite));
    }
}

impl Stage {
    fn read_content(&self, name: &str, bytes: &[u8]) -> Result<Addition, Error> {
        let mut layers: Vec<_> = self.props.layers.keys().map(String::as_str).collect();
        layers.sort_by_key(|&name| self.props.layers[name]);
        let (registry, settings) = (self.universe.registry().clone(), *self.universe.settings());
        let addition = Addition::parse(name, bytes, registry, settings, &layers)?;
        let new = addition.kinds().filter(|(name, _)| !self.props.kinds.contains_key(*name));
        if self.props.kinds.len() + new.count() > KINDS_MAX {
            Err(stigma_zones::Error::Impossible { what: "the number of kinds", expected: "at most 65,536" })?;
        }
        Ok(addition)
    }

    /// Takes the layers in any case, and the kinds if this build can make them all.
    pub(super) fn learn(&mut self, Catalogue { mut kinds, layers }: Catalogue) -> Result<(), Error> {
        self.props.layers.extend(layers);
        kinds.iter_mut().try_for_each(|(_, reaction, spec)| self.adapt(spec, reaction))?;
        self.props.kinds.extend(kinds.into_iter().map(|(name, _, spec)| (name, spec)));
        Ok(())
    }

    /// Builds number their reactions differently.
    fn reaction_name(&self, spec: &BodySpec) -> String {
        self.universe
            .registry()
            .reactions()
            .find(|it| it.1 == spec.reaction)
            .map_or("bounce", |it| it.0)
            .into()
    }

    fn adapt(&self, spec: &mut BodySpec, reaction: &str) -> Result<(), Error> {
        let unknown = || Error::Cluster(format!("this build has no reaction {reaction:?}"));
        spec.reaction = self.universe.registry().reaction(reaction).ok_or_else(unknown)?;
        spec.components = self.universe.registry().all_upgraded(&spec.components)?;
        Ok(())
    }

    /// If this is the steward and that is a newcomer, gives it the scenario's part and all that has been added since.
    pub(super) fn send_props(&mut self, to: NodeId) {
        if self
            .ledger
            .as_ref()
            .is_some_and(|it| it.charter.steward() == it.node && it.charter.is_newcomer(to))
        {
            let mut props = Box::new(self.props.clone());
            let reactions = props.specs().map(|spec| self.reaction_name(spec)).collect();
            self.send_letter(to, Letter::Props(props, reactions));
        }
    }

    pub(super) fn take_props(&mut self, mut props: Props, reactions: &[String]) -> Result<(), Error> {
        props.specs().zip(reactions).try_for_each(|(spec, reaction)| self.adapt(spec, reaction))?;
        self.props = props;
        self.ledger.iter_mut().for_each(|ledger| ledger.has_props = true);
        Ok(())
    }

    fn catalogue(&self, addition: &Addition) -> Catalogue {
        let kind =
            |(name, spec): (&str, &BodySpec)| (name.to_owned(), self.reaction_name(spec), spec.clone());
        Catalogue {
            kinds: addition.kinds().map(kind).collect(),
            layers: addition.layers().map(|(name, layer)| (name.to_owned(), layer)).collect(),
        }
    }

    /// Adds all of it or nothing, and gives an answer in JSON. Bodies find their own way to other nodes.
    pub(super) fn add_content(&mut self, name: &str, bytes: &[u8]) -> Result<String, Error> {
        let addition = self.read_content(name, bytes)?;
        let (mut assembly, first) = (addition.assembly()?, self.universe.next_body_id());
        assembly.bodies.iter().try_for_each(|spec| self.check_reach(spec.position_mm))?;
        if self.ledger.as_ref().is_some_and(|it| it.peers().any(|node| !it.account(node).has_room())) {
            return Err(Error::TooManyLetters);
        }
        // The engine takes only a parent that exists.
        let adoption = |(spec, id): (&mut BodySpec, u64)| {
            let parent =
                spec.parent.take().map(|place| BodyId(first.0 + place.0 - 1)).filter(|it| it.0 != id)?;
            let BodySpec { layer, ignores, trigger, .. } = *spec;
            Some(Command::SetFilter { body: BodyId(id), layer, ignores, parent: Some(parent), trigger })
        };
        let adoptions: Vec<_> = assembly.bodies.iter_mut().zip(first.0..).filter_map(adoption).collect();
        let (bodies, joints) = (assembly.bodies.len(), assembly.joints.len());
        if bodies > 0 {
            self.universe.apply(Command::SpawnAssembly(Box::new(assembly)))?;
        }
        adoptions.into_iter().try_for_each(|command| self.universe.apply(command))?;
        let catalogue = self.catalogue(&addition);
        for node in self.ledger.as_ref().map(Ledger::peers).into_iter().flatten() {
            self.send_letter(node, Letter::Content(catalogue.clone()));
        }
        self.learn(catalogue)?;
        let (kinds, first_body) = (addition.kinds().count(), (bodies > 0).then_some(first));
        Ok(json!({"kinds": kinds, "bodies": bodies, "joints": joints, "first_body": first_body}).to_string())
    }
}
