//! Scenarios that are added to a live game: by an operator for good, or by the game as a space. Their bodies are handed
//! off like any others.

use serde_json::json;
use stigma_protocol::BodyId;
use stigma_zones::{Assembly, BodySpec, Command, Packed, Placement, Space};

use super::GameState;
use crate::cluster::Letter;
use crate::content::{AddedKinds, RemovedSpaces, place};
use crate::error::Error;

impl GameState {
    /// Adds all of a scenario or none of it, and gives an answer in JSON.
    pub(crate) fn add_content(&mut self, name: &str, bytes: &[u8]) -> Result<String, Error> {
        let addition = self.content.parse_addition(&self.universe, name, bytes)?;
        let assembly = addition.assembly()?;
        let (bodies, joints) = (assembly.bodies.len(), assembly.joints.len());
        let first_body = (bodies > 0).then_some(self.universe.next_body_id());
        self.check_room_for_letters()?;
        self.spawn_added(assembly)?;

        let added = AddedKinds::of(&addition, self.universe.registry());
        if let Some(mut parts) = self.shard_mut() {
            parts.shard.peers().for_each(|node| parts.send_letter(node, Letter::Kinds(added.clone())));
        }
        self.content.add(added, self.universe.registry())?;
        let kinds = addition.kinds().count();
        Ok(json!({"kinds": kinds, "bodies": bodies, "joints": joints, "first_body": first_body}).to_string())
    }

    pub(crate) fn add_space(&mut self, name: &str, scenario: &str, at: Placement) -> Result<Space, Error> {
        let addition = self.content.parse_addition(&self.universe, name, scenario.as_bytes())?;
        // Two nodes could give one number to different layers at once.
        let is_new = |(name, _): &(&str, _)| self.content.layer(name).is_none();
        if let Some((name, _)) = addition.layers().find(is_new).filter(|_| self.shard.is_some()) {
            return Err(Error::UndeclaredLayer(name.to_owned()));
        }
        let mut assembly = addition.assembly()?;
        if assembly.bodies.is_empty() {
            Err(stigma_zones::Error::Impossible { what: "a space", expected: "of at least one body" })?;
        }
        let space = Space::beginning_with(self.universe.next_body_id());
        let membership = Packed::new(&space)?;
        for spec in &mut assembly.bodies {
            place(spec, at)?;
            spec.set_packed(membership.clone());
        }
        self.know_owner(at.owner);
        self.spawn_added(assembly)?;
        self.content.add_layers(addition.layers()).expect("they were numbered after those that it has");
        Ok(space)
    }

    pub(crate) fn remove_space(&mut self, space: Space) -> Result<(), Error> {
        if self.shard.is_some() {
            self.check_room_for_letters()?;
            self.announce(&Letter::SpaceRemoved(space));
            return Ok(RemovedSpaces::add(&mut self.universe, space)?);
        }
        let mut bodies = self.universe.bodies_in(space).into_iter();
        Ok(bodies.try_for_each(|body| self.universe.apply(Command::Despawn { body }))?)
    }

    fn check_room_for_letters(&self) -> Result<(), Error> {
        let is_full = self.shard().is_some_and(|it| it.peers().any(|node| !it.channel(node).has_room()));
        if is_full { Err(Error::TooManyLetters) } else { Ok(()) }
    }

    /// Each `parent` is a place in the assembly's list, counted from 1.
    fn spawn_added(&mut self, mut assembly: Assembly) -> Result<(), Error> {
        let first = self.universe.next_body_id();
        assembly.bodies.iter().try_for_each(|spec| self.check_reach(spec.position_mm))?;

        // The engine takes only a parent that exists, so parents are set once all are spawned.
        let adoption = |(spec, id): (&mut BodySpec, u64)| {
            let parent =
                spec.parent.take().map(|place| BodyId(first.0 + place.0 - 1)).filter(|it| it.0 != id)?;
            let BodySpec { layer, ignores, trigger, .. } = *spec;
            Some(Command::SetFilter { body: BodyId(id), layer, ignores, parent: Some(parent), trigger })
        };
        let adoptions: Vec<_> = assembly.bodies.iter_mut().zip(first.0..).filter_map(adoption).collect();
        if !assembly.bodies.is_empty() {
            self.universe.apply(Command::SpawnAssembly(Box::new(assembly)))?;
        }
        Ok(adoptions.into_iter().try_for_each(|command| self.universe.apply(command))?)
    }
}
