//! A parcel: bodies on their way to another node, whole.

use serde::{Deserialize, Serialize};
use stigma_protocol::wire::{decode_stored, encode_stored};
use stigma_protocol::{BodyId, PlayerId};

use super::map::NodeSet;
use super::update::BodyUpdate;
use crate::base::{Error, NodeId};
use crate::save::Record;
use crate::state::component::{Packed, Registry, Rewrite};

/// It comes first in a parcel's bytes, which outlast builds. Raise it with any change to what a parcel holds.
const FORMAT: u8 = 1;

/// Zones and lone bodies, with their joints, contacts, components, timers, commands and players.
#[derive(Serialize, Deserialize)]
pub struct Parcel {
    pub(super) tick: u64,
    pub(super) engine: String,
    /// The names of the game's own reactions, by their numbers in this parcel.
    pub(super) reactions: Vec<String>,
    pub(super) bodies: Vec<BodyUpdate>,
    /// The ground that they touch, each with its owner.
    pub(super) ground: Vec<(NodeId, BodyUpdate)>,
    /// What else acts on them until they have caught up, each with its owner.
    pub(super) surroundings: Vec<(NodeId, BodyUpdate)>,
    /// Each with their components.
    pub(super) players: Vec<(PlayerId, Vec<Packed>)>,
    pub(super) records: Vec<Record>,
    /// The nodes that have ghosts of them.
    pub watchers: NodeSet,
}

/// A parcel's wait at a closed border.
#[derive(Clone, Copy, Debug)]
pub(super) struct Wait {
    /// Its sender has reserved the places that its bodies have at this tick.
    pub from_tick: u64,
    /// Whether it left after the border had closed, so that its way there is reserved too.
    pub is_queued: bool,
}

impl Parcel {
    /// Its bytes, as it is stored and sent.
    pub fn to_bytes(&self) -> Result<Vec<u8>, Error> {
        encode_stored(&(FORMAT, self)).map_err(Error::unreadable)
    }

    /// Reads what [`to_bytes`](Self::to_bytes) gave. Any bytes are safe to pass.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, Error> {
        match bytes {
            [FORMAT, rest @ ..] => decode_stored(rest).map_err(Error::unreadable),
            _ => Err(Error::unreadable(format!("it is not in format {FORMAT}, which this build reads"))),
        }
    }

    /// The tick at which it left.
    pub fn tick(&self) -> u64 {
        self.tick
    }

    /// The tick from which its sender has reserved its bodies' places, or else that at which it left.
    pub fn reserved_tick(&self) -> u64 {
        self.wait().map_or(self.tick, |it| it.from_tick)
    }

    pub(super) fn wait(&self) -> Option<Wait> {
        self.records.iter().find_map(|record| match *record {
            Record::Queued => Some(Wait { from_tick: self.tick, is_queued: true }),
            Record::Overtaken(tick) => Some(Wait { from_tick: tick.max(self.tick), is_queued: false }),
            _ => None,
        })
    }

    /// Notes that the border has closed at this tick, while it may still be on its way.
    pub fn overtake(&mut self, tick: u64) {
        self.records.extend(self.wait().is_none().then_some(Record::Overtaken(tick)));
    }

    /// Lets `rewrite` change each component, timer and signal.
    pub fn rewrite(&mut self, rewrite: Rewrite) {
        let others = self.ground.iter_mut().chain(&mut self.surroundings).map(|(_, body)| body);
        self.bodies.iter_mut().chain(others).for_each(|it| it.rewrite(rewrite));
        self.records.iter_mut().for_each(|it| it.rewrite(rewrite));
        self.players.iter_mut().flat_map(|(_, components)| components).for_each(rewrite);
    }

    /// The bodies in it.
    pub fn bodies(&self) -> impl ExactSizeIterator<Item = BodyId> {
        self.bodies.iter().map(|body| body.id)
    }

    /// Refuses a parcel with a component that cannot be read back from its bytes. No node could take it, this one
    /// included, and a later build could not mend the bytes.
    pub(super) fn check_readable(&self, registry: &Registry) -> Result<(), Error> {
        let of_bodies = self.bodies.iter().flat_map(|body| &body.description).flat_map(|it| &it.components);
        for packed in self.players.iter().flat_map(|(_, components)| components).chain(of_bodies) {
            (registry.components()[registry.index(packed.name())?].codec.readable)(packed.clone())?;
        }
        Ok(())
    }
}
