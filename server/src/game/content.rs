//! Adding a scenario's kinds, bodies and fields to a live universe.

use std::sync::Arc;

use serde_json::json;
use stigma_config::Addition;
use stigma_protocol::BodyId;
use stigma_zones::{BodySpec, Command};

use super::post::Letter;
use super::{Consignment, Error, Stage};

/// Each checkpoint copies them.
const KINDS_MAX: usize = 65_536;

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

    fn learn(&mut self, addition: &Addition) {
        self.props.kinds.extend(addition.kinds().map(|(name, spec)| (name.to_owned(), spec.clone())));
        self.props.layers.extend(addition.layers().map(|(name, layer)| (name.to_owned(), layer)));
    }

    /// Takes the kinds and layers of what the first node has added.
    pub(super) fn learn_content(&mut self, name: &str, bytes: &[u8]) -> Result<(), Error> {
        self.read_content(name, bytes).map(|addition| self.learn(&addition))
    }

    /// Adds all of it or nothing, and gives an answer in JSON. Bodies find their own way to other nodes.
    pub(super) fn add_content(&mut self, name: &str, bytes: &Arc<[u8]>) -> Result<String, Error> {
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
        self.learn(&addition);
        if let Some(ledger) = &mut self.ledger {
            for node in ledger.peers() {
                ledger
                    .account_mut(node)
                    .send(Consignment::Letter(Letter::Content(name.into(), bytes.clone())));
            }
        }
        let (kinds, first_body) = (addition.kinds().count(), (bodies > 0).then_some(first));
        Ok(json!({"kinds": kinds, "bodies": bodies, "joints": joints, "first_body": first_body}).to_string())
    }
}
