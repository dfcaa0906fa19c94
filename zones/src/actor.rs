//! A body as the physics of one tick sees it.

use hecs::Entity;
use serde::{Deserialize, Serialize};
use stigma_protocol::{BodyId, Motion};

use crate::drive::Drive;
use crate::flight::Flight;
use crate::matter::{Berth, Matter, Traits};
use crate::state::{Clock, State};
use crate::{Reaction, digest};

/// The components that physics reads.
pub(crate) struct Parts<'a> {
    pub id: &'a BodyId,
    pub state: &'a State,
    pub matter: &'a Matter,
    pub berth: Option<&'a Berth>,
    pub drive: Option<&'a Drive>,
}

pub(crate) type PartsQuery<'a> = (&'a BodyId, &'a State, &'a Matter, Option<&'a Berth>, Option<&'a Drive>);

impl<'a> From<PartsQuery<'a>> for Parts<'a> {
    #[inline]
    fn from((id, state, matter, berth, drive): PartsQuery<'a>) -> Self {
        Self { id, state, matter, berth, drive }
    }
}

/// Read access to every body, which threads can share.
pub(crate) struct Bodies<'a> {
    parts: hecs::ViewBorrow<'a, PartsQuery<'static>>,
    berths: hecs::ViewBorrow<'a, &'static Berth>,
}

impl<'a> Bodies<'a> {
    pub(crate) fn of(world: &'a hecs::World) -> Self {
        Self { parts: world.view(), berths: world.view() }
    }

    #[inline]
    pub(crate) fn berth(&self, entity: Entity) -> Option<Berth> {
        self.berths.get(entity).copied()
    }

    #[inline]
    pub(crate) fn get(&self, entity: Entity) -> Parts<'_> {
        self.parts.get(entity).expect("the engine keeps no entity of a removed body").into()
    }

    /// The body on the flight that it takes if it touches nothing.
    #[inline]
    pub(crate) fn ballistic(&self, entity: Entity, clock: &Clock) -> Actor<'_> {
        let parts = self.get(entity);
        parts.flying(entity, Flight::ballistic(&parts.state.now(clock), clock))
    }
}

impl<'a> Parts<'a> {
    #[inline]
    pub(crate) fn flying(&self, entity: Entity, flight: Flight) -> Actor<'a> {
        Actor { id: *self.id, entity, matter: self.matter, berth: self.berth.copied(), flight }
    }

    /// A digest of all that decides the body's future.
    pub(crate) fn digest(&self, clock: &Clock) -> u64 {
        let (state, matter) = (self.state.now(clock), self.matter);
        let Motion { position_mm, velocity_mm_s, angle, spin_rad_s } = state.motion;
        let Traits { ignores, parent, reaction, locks } = *matter.traits();
        let reaction = match reaction {
            Reaction::Bounce => 0,
            Reaction::Merge => 1,
            Reaction::Vanish => 2,
            Reaction::Pass => 3,
            Reaction::Own(id) => 256 + u64::from(id.0),
        };
        let flags = u64::from_le_bytes([
            matter.mobility as u8,
            matter.is_source.into(),
            matter.is_trigger.into(),
            matter.layer.number(),
            locks.x.into(),
            locks.y.into(),
            locks.spin.into(),
            0,
        ]);
        let integers = velocity_mm_s
            .to_array()
            .into_iter()
            .chain(state.remainders())
            .map(i64::from)
            .chain(position_mm.to_array());
        // Adding zero makes the two zeros one.
        let reals = [spin_rad_s, matter.mass_kg, matter.restitution, matter.friction]
            .map(|real| (real + 0.0).to_bits());
        let words = [
            self.id.0,
            angle.0,
            matter.hull.digest,
            flags,
            ignores.0,
            parent.map_or(0, |id| id.0),
            reaction,
            self.drive.map_or(0, Drive::digest),
        ];
        digest::of_words(words.into_iter().chain(integers.map(|integer| integer as u64)).chain(reals))
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Actor<'a> {
    pub id: BodyId,
    pub entity: Entity,
    pub matter: &'a Matter,
    pub berth: Option<Berth>,
    pub flight: Flight,
}

impl Actor<'_> {
    /// Whether the two are to pass through each other unnoticed.
    #[inline]
    pub(crate) fn ignores(&self, other: &Self) -> bool {
        let (ours, theirs) = (self.matter, other.matter);
        let shuns = |traits: &Traits, other: &Self| {
            traits.ignores.contains(other.matter.layer) || traits.parent == Some(other.id)
        };
        !(ours.is_alert() || theirs.is_alert())
            || (ours.is_trigger && theirs.is_trigger)
            || (ours.is_ghost() && theirs.is_ghost())
            || shuns(ours.traits(), other)
            || shuns(theirs.traits(), self)
    }
}

/// Two ids, the lower first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct Pair(pub BodyId, pub BodyId);

impl Pair {
    #[inline]
    pub(crate) fn of(one: BodyId, other: BodyId) -> Self {
        Self(one.min(other), one.max(other))
    }

    #[inline]
    pub(crate) fn side(self, side: usize) -> BodyId {
        if side == 0 { self.0 } else { self.1 }
    }

    pub(crate) fn ended(self) -> crate::Event {
        crate::Event::ContactEnd { a: self.0, b: self.1 }
    }
}
