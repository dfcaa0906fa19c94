//! A body as the physics of one tick reads it.

use hecs::Entity;
use serde::{Deserialize, Serialize};
use stigma_protocol::{BodyId, Motion};

use super::drive::Drive;
use super::props::{BodyProps, RareProps, Reaction, ZoneSlot};
use super::stored::StoredMotion;
use super::trajectory::Trajectory;
use crate::base::{Event, TickClock, digest};

/// The hecs components of one body that physics reads.
pub(crate) struct BodyComponents<'a> {
    pub id: &'a BodyId,
    pub state: &'a StoredMotion,
    pub props: &'a BodyProps,
    pub zone_slot: Option<&'a ZoneSlot>,
    pub drive: Option<&'a Drive>,
}

pub(crate) type BodyQuery<'a> =
    (&'a BodyId, &'a StoredMotion, &'a BodyProps, Option<&'a ZoneSlot>, Option<&'a Drive>);

impl<'a> From<BodyQuery<'a>> for BodyComponents<'a> {
    #[inline]
    fn from((id, state, props, zone_slot, drive): BodyQuery<'a>) -> Self {
        Self { id, state, props, zone_slot, drive }
    }
}

/// Read access to every body, which threads can share.
pub(crate) struct BodyReader<'a> {
    components: hecs::ViewBorrow<'a, BodyQuery<'static>>,
    zone_slots: hecs::ViewBorrow<'a, &'static ZoneSlot>,
}

impl<'a> BodyReader<'a> {
    pub(crate) fn of(world: &'a hecs::World) -> Self {
        Self { components: world.view(), zone_slots: world.view() }
    }

    #[inline]
    pub(crate) fn zone_slot(&self, entity: Entity) -> Option<ZoneSlot> {
        self.zone_slots.get(entity).copied()
    }

    #[inline]
    pub(crate) fn get(&self, entity: Entity) -> BodyComponents<'_> {
        self.components.get(entity).expect("the engine keeps no entity of a removed body").into()
    }

    /// Nothing, if the body has been removed.
    #[inline]
    pub(crate) fn try_get(&self, entity: Entity) -> Option<BodyComponents<'_>> {
        self.components.get(entity).map(BodyComponents::from)
    }

    /// The body, on the trajectory that it takes if it touches nothing.
    #[inline]
    pub(crate) fn ballistic(&self, entity: Entity, clock: &TickClock) -> BodyView<'_> {
        let components = self.get(entity);
        components.view_on(entity, Trajectory::ballistic(&components.state.in_tick(clock), clock))
    }
}

impl<'a> BodyComponents<'a> {
    #[inline]
    pub(crate) fn view_on(&self, entity: Entity, trajectory: Trajectory) -> BodyView<'a> {
        BodyView { id: *self.id, entity, props: self.props, zone_slot: self.zone_slot.copied(), trajectory }
    }

    /// A digest of all that decides the body's future.
    pub(crate) fn digest(&self, clock: &TickClock) -> u64 {
        let (state, props) = (self.state.now(clock), self.props);
        let Motion { position_mm, velocity_mm_s, angle, spin_rad_s } = state.motion;
        let RareProps { ignores, parent, reaction, locks } = *props.rare();
        let reaction = match reaction {
            Reaction::Bounce => 0,
            Reaction::Merge => 1,
            Reaction::Vanish => 2,
            Reaction::Pass => 3,
            Reaction::Own(id) => 256 + u64::from(id.0),
        };
        let flags = u64::from_le_bytes([
            props.mobility as u8,
            props.is_source.into(),
            props.is_trigger.into(),
            props.layer.number(),
            locks.x.into(),
            locks.y.into(),
            locks.spin.into(),
            (!props.has_recoil).into(),
        ]);
        let integers = velocity_mm_s
            .to_array()
            .into_iter()
            .chain(state.remainders())
            .map(i64::from)
            .chain(position_mm.to_array());
        // Adding zero turns -0.0 into 0.0, so that both hash alike.
        let reals = [spin_rad_s, props.mass_kg, props.restitution(), props.friction()]
            .map(|real| (real + 0.0).to_bits());
        let words = [
            self.id.0,
            angle.0,
            props.shape.digest,
            flags,
            ignores.0,
            parent.map_or(0, |id| id.0),
            reaction,
            self.drive.map_or(0, Drive::digest),
        ];
        let words = words.into_iter().chain(integers.map(|integer| integer as u64)).chain(reals);
        digest::of_words(words.chain(self.state.arc_digest()))
    }
}

/// A body and its trajectory for this tick. It is what the narrowphase and both solvers work on.
#[derive(Clone, Copy)]
pub(crate) struct BodyView<'a> {
    pub id: BodyId,
    pub entity: Entity,
    pub props: &'a BodyProps,
    pub zone_slot: Option<ZoneSlot>,
    pub trajectory: Trajectory,
}

impl BodyView<'_> {
    /// The collision filter: whether the two bodies pass through each other with no event.
    #[inline]
    pub(crate) fn ignores(&self, other: &Self) -> bool {
        (self.props.is_ghost() && other.props.is_ghost()) || self.passes_through(other)
    }

    /// Whether they would on one node too.
    #[inline]
    pub(crate) fn passes_through(&self, other: &Self) -> bool {
        let (ours, theirs) = (self.props, other.props);
        let shuns = |rare: &RareProps, other: &Self| {
            rare.ignores.contains(other.props.layer) || rare.parent == Some(other.id)
        };
        !(ours.is_dynamic_or_trigger() || theirs.is_dynamic_or_trigger())
            || (ours.is_trigger && theirs.is_trigger)
            || shuns(ours.rare(), other)
            || shuns(theirs.rare(), self)
    }
}

/// The ids of two bodies, the lower first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct BodyPair(pub BodyId, pub BodyId);

impl BodyPair {
    #[inline]
    pub(crate) fn of(one: BodyId, other: BodyId) -> Self {
        Self(one.min(other), one.max(other))
    }

    #[inline]
    pub(crate) fn side(self, side: usize) -> BodyId {
        if side == 0 { self.0 } else { self.1 }
    }

    pub(crate) fn has(self, id: BodyId) -> bool {
        self.0 == id || self.1 == id
    }

    /// The event for the end of their contact.
    pub(crate) fn ended(self) -> Event {
        Event::ContactEnd { a: self.0, b: self.1 }
    }
}
