//! What a draining node has besides bodies, players and timers: its own components, and events that nobody has read.
//!
//! Each is moved and never copied, so a sum over the cluster stays as it was.

use stigma_zones::shard::{NodeId, ShardMut};
use stigma_zones::versioning::Versioning;
use stigma_zones::{Command, Holder, Packed};

use super::ShardEditor;
use super::input::Received;
use super::letter::Letter;
use super::state::DrainState;
use crate::backend::{EmittedEvent, Estate, Estates};
use crate::cluster::map::MemberState;
use crate::error::Error;

impl ShardEditor<'_> {
    pub(super) fn pass_to_steward(&mut self, letter: Letter) {
        self.shard.towards_universe().into_iter().for_each(|node| self.send_letter(node, letter.clone()));
    }

    pub(super) fn leave_estate(&mut self) {
        let components = ShardMut::of(self.universe).take_node_components();
        if !components.is_empty() {
            self.pass_to_steward(Letter::Estate(Estate { node: self.shard.name().into(), components }));
        }
    }

    pub(super) fn hand_over_events(&mut self, events: Vec<EmittedEvent>) {
        events.last().into_iter().for_each(|last| self.backend.outbox_mut().acknowledge(last.number));
        self.pass_to_steward(Letter::Events(self.shard.name().into(), events));
    }

    /// A new steward takes the old one's components, so that commands with no account find what they left. The old
    /// one gets its own in exchange.
    pub(super) fn swap_node_components(&mut self, old: NodeId, theirs: Vec<Packed>) -> Result<(), Error> {
        let components = ShardMut::of(self.universe).take_node_components();
        let estate = Estate { node: self.shard.cluster_map.slot(old).name.clone(), components };
        self.give_node(theirs)?;
        if !self.shard.has_peer(old) {
            // The letter was kept for this build, and its sender is not known.
            return self.keep_estate(estate);
        }
        self.send_letter(old, Letter::Estate(estate));
        Ok(())
    }

    fn give_node(&mut self, components: Vec<Packed>) -> Result<(), Error> {
        let set = |component| self.universe.apply(Command::SetComponent { holder: Holder::Node, component });
        Ok(components.into_iter().try_for_each(set)?)
    }

    fn is_own(&self, estate: &Estate) -> bool {
        estate.node == self.shard.name() && self.shard.drain == DrainState::NotBegun
    }

    pub(super) fn open_estate(&mut self, mut estate: Estate) -> Received {
        if !(self.is_own(&estate) || self.shard.has_universe()) {
            self.pass_to_steward(Letter::Estate(estate));
            return Received::Nothing;
        }
        let versioning = Versioning::of(self.universe.registry());
        estate.rewrite(&mut |packed| {
            versioning.upgraded(packed).ok().flatten().into_iter().for_each(|current| *packed = current)
        });
        Received::Estate(estate)
    }

    /// Takes what the game has left of an estate.
    pub(crate) fn settle_estate(&mut self, estate: Estate) -> Result<(), Error> {
        if self.is_own(&estate) { self.give_node(estate.components) } else { self.keep_estate(estate) }
    }

    fn keep_estate(&mut self, estate: Estate) -> Result<(), Error> {
        if estate.components.is_empty() {
            return Ok(());
        }
        let Estates(mut all) = self.universe.get(Holder::Universe).unwrap_or_default();
        all.push(estate.clone());
        let kept = self.universe.insert(Holder::Universe, Estates(all));
        kept.map_err(|why| self.strand(Letter::Estate(estate), &why.into()))
    }

    /// Gives each estate back whose node serves again.
    pub(super) fn return_estates(&mut self) {
        let cluster_map = self.shard.cluster_map.clone();
        let serving = self.shard.up.iter().filter(|&it| cluster_map.slot(it).state == MemberState::Serving);
        for node in serving.filter(|_| self.shard.has_universe()).collect::<Vec<_>>() {
            let is_theirs = |estate: &Estate| estate.node == cluster_map.slot(node).name;
            let place =
                self.universe.peek(Holder::Universe, |Estates(all)| all.iter().position(is_theirs)).flatten();
            if let Some((at, Estates(all))) =
                place.and_then(|at| Some((at, self.universe.get_mut(Holder::Universe)?)))
            {
                let estate = all.remove(at);
                self.send_letter(node, Letter::Estate(estate));
            }
        }
    }
}
