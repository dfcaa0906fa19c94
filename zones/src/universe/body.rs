//! Read access to one body.

use glam::{DVec2, I64Vec2};
use stigma_protocol::{BodyId, Motion, PlayerId, Shape, Tier};

use super::Universe;
use crate::base::{JointId, Layer, Layers, ZoneId};
use crate::physics::body::{
    BodyEntry, BodyProps, Damping, Drive, Load, Locks, Mobility, Reaction, StoredMotion, ZoneSlot, nearest_mm,
};
use crate::state::OwnedBy;

/// A body as it is at the universe's tick.
#[derive(Clone, Copy)]
pub struct Body<'a> {
    universe: &'a Universe,
    id: BodyId,
    entry: &'a BodyEntry,
}

impl std::fmt::Debug for Body<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Body").field("id", &self.id).field("motion", &self.motion()).finish_non_exhaustive()
    }
}

impl<'a> Body<'a> {
    pub(super) fn new(universe: &'a Universe, id: BodyId, entry: &'a BodyEntry) -> Self {
        Self { universe, id, entry }
    }

    pub(super) fn universe(&self) -> &'a Universe {
        self.universe
    }

    pub(super) fn entity(&self) -> hecs::Entity {
        self.entry.entity
    }

    pub(super) fn get<T: hecs::Component>(&self) -> hecs::Ref<'a, T> {
        self.universe.store().get(self.entry.entity)
    }

    /// Its identity, which no other body ever has.
    pub fn id(&self) -> BodyId {
        self.id
    }

    /// Whether it is another node's, of which this is a copy. It can be read, and is found by queries.
    pub fn is_ghost(&self) -> bool {
        self.entry.is_ghost
    }

    /// The name that it was made with.
    pub fn name(&self) -> Option<&'a str> {
        self.universe.names.get(self.id).map(|name| &**name)
    }

    /// The player who owns it.
    pub fn owner(&self) -> Option<PlayerId> {
        self.universe.store().copy(self.entry.entity).map(|OwnedBy(id)| id)
    }

    /// Its outline, round [`position_mm`](Self::position_mm).
    pub fn shape(&self) -> &'a Shape {
        &self.entry.shape.source
    }

    /// Its size class.
    pub fn tier(&self) -> Tier {
        self.entry.shape.tier
    }

    /// The motion of its centre of mass, which is what coasts.
    pub fn motion(&self) -> Motion {
        self.get::<StoredMotion>().now(self.universe.physics.clock()).motion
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
        self.entry.shape.centre_m
    }

    /// Its mass.
    pub fn mass_kg(&self) -> f64 {
        self.get::<BodyProps>().mass_kg
    }

    /// Its moment of inertia about the centre of mass.
    pub fn inertia_kg_m2(&self) -> f64 {
        self.get::<BodyProps>().inertia_kg_m2()
    }

    /// What moves it.
    pub fn mobility(&self) -> Mobility {
        self.get::<BodyProps>().mobility
    }

    /// Its steady force, along the world's axes.
    pub fn force_n(&self) -> DVec2 {
        self.driven(|drive| drive.force_n)
    }

    fn driven<T>(&self, read: impl FnOnce(&Drive) -> T) -> T {
        match self.universe.ecs().get::<&Drive>(self.entry.entity) {
            Ok(drive) => read(&drive),
            Err(_) => read(&Drive::default()),
        }
    }

    /// Its steady torque.
    pub fn torque_n_m(&self) -> f64 {
        self.driven(|drive| drive.torque_n_m)
    }

    /// Its steady forces at points.
    pub fn thrusts(&self) -> Vec<Load> {
        self.driven(|drive| drive.thrusts.to_vec())
    }

    /// How its motion dies away.
    pub fn damping(&self) -> Damping {
        self.driven(|drive| drive.damping)
    }

    /// The factor on the gravity that it feels.
    pub fn gravity_scale(&self) -> f64 {
        self.driven(|drive| drive.gravity_scale)
    }

    /// The parts of its motion that nothing changes.
    pub fn locks(&self) -> Locks {
        self.get::<BodyProps>().rare().locks
    }

    /// The layer that it is in.
    pub fn layer(&self) -> Layer {
        self.get::<BodyProps>().layer
    }

    /// The layers that it passes through.
    pub fn ignores(&self) -> Layers {
        self.get::<BodyProps>().rare().ignores
    }

    /// One more body that it passes through, which may be gone.
    pub fn parent(&self) -> Option<BodyId> {
        self.get::<BodyProps>().rare().parent
    }

    /// Whether it only reports what enters and leaves it.
    pub fn is_trigger(&self) -> bool {
        self.get::<BodyProps>().is_trigger
    }

    /// What it does when it meets another.
    pub fn reaction(&self) -> Reaction {
        self.get::<BodyProps>().rare().reaction
    }

    /// Its joints, in id order.
    pub fn joints(&self) -> &'a [JointId] {
        self.universe.physics.joints().ids_of(self.id)
    }

    /// The body that it is resting on, if any.
    ///
    /// That is one that it touches without sliding or parting by more than 5 cm/s, and that its own
    /// weight or thrust does not pull it away from. Of several, it is the one that it presses on most.
    pub fn resting_on(&self) -> Option<BodyId> {
        self.universe.physics.resting_on(self.entry.entity)
    }

    /// Whether it takes back what it gives to bodies that meet it as immovable, when it is dynamic.
    pub fn has_recoil(&self) -> bool {
        self.get::<BodyProps>().has_recoil
    }

    /// Whether it attracts dynamic bodies.
    pub fn is_gravity_source(&self) -> bool {
        self.get::<BodyProps>().is_source
    }

    /// The zone that it is a member of. A body that others lean on but cannot move is not in theirs.
    pub fn zone(&self) -> Option<ZoneId> {
        self.universe
            .store()
            .copy::<ZoneSlot>(self.entry.entity)
            .map(|zone_slot| self.universe.physics.zones()[zone_slot.zone as usize].id)
    }
}
