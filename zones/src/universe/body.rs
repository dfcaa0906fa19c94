//! Read access to one body.

use glam::{DVec2, I64Vec2};
use stigma_protocol::{BodyId, Motion, Shape, Tier};

use super::{Entry, Universe};
use crate::matter::{Drive, Matter, Seat};
use crate::state::{State, nearest_mm};
use crate::{Mobility, ZoneId};

/// A body as it is at the universe's tick.
#[derive(Clone, Copy)]
pub struct Body<'a> {
    universe: &'a Universe,
    id: BodyId,
    entry: &'a Entry,
}

impl std::fmt::Debug for Body<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Body").field("id", &self.id).field("motion", &self.motion()).finish_non_exhaustive()
    }
}

impl<'a> Body<'a> {
    pub(super) fn new(universe: &'a Universe, id: BodyId, entry: &'a Entry) -> Self {
        Self { universe, id, entry }
    }

    fn get<T: hecs::Component>(&self) -> hecs::Ref<'a, T> {
        self.universe.world.get::<&T>(self.entry.entity).expect("every body has this component")
    }

    /// Its identity, which no other body ever has.
    pub fn id(&self) -> BodyId {
        self.id
    }

    /// The name that it was made with.
    pub fn name(&self) -> Option<&'a str> {
        self.universe.names.get(&self.id).map(|name| &**name)
    }

    /// Its outline, round [`position_mm`](Self::position_mm).
    pub fn shape(&self) -> &'a Shape {
        &self.entry.hull.shape
    }

    /// Its size class.
    pub fn tier(&self) -> Tier {
        self.entry.hull.tier
    }

    /// The motion of its centre of mass, which is what coasts.
    pub fn motion(&self) -> Motion {
        self.get::<State>().now(&self.universe.clock).motion
    }

    /// Where its shape's origin is. For a circle, box or capsule that is the centre of mass.
    pub fn position_mm(&self) -> I64Vec2 {
        let (motion, centre_m) = (self.motion(), self.centre_of_mass_m());
        if centre_m == DVec2::ZERO {
            return motion.position_mm;
        }
        motion.position_mm.saturating_sub(nearest_mm(motion.angle.direction().rotate(centre_m)))
    }

    /// The centre of mass, in the shape's coordinates.
    pub fn centre_of_mass_m(&self) -> DVec2 {
        self.entry.hull.centre_m
    }

    /// Its mass.
    pub fn mass_kg(&self) -> f64 {
        self.get::<Matter>().mass_kg
    }

    /// Its moment of inertia about the centre of mass.
    pub fn inertia_kg_m2(&self) -> f64 {
        self.get::<Matter>().inertia_kg_m2()
    }

    /// What moves it.
    pub fn mobility(&self) -> Mobility {
        self.get::<Matter>().mobility
    }

    /// Its steady force, along the world's axes.
    pub fn force_n(&self) -> DVec2 {
        self.universe.copy::<Drive>(self.entry.entity).map_or(DVec2::ZERO, |drive| drive.force_n)
    }

    /// Whether it attracts dynamic bodies.
    pub fn is_gravity_source(&self) -> bool {
        self.get::<Matter>().is_source
    }

    /// The zone that it is a member of. A body that others lean on but cannot move is not in theirs.
    pub fn zone(&self) -> Option<ZoneId> {
        self.universe.copy::<Seat>(self.entry.entity).map(|seat| self.universe.zones[seat.zone as usize].id)
    }
}
