//! Read access to one body.

use glam::{DVec2, I64Vec2, IVec2};
use stigma_protocol::{BodyId, Motion, PlayerId, Shape, Tier, offset_m};

use super::Universe;
use crate::base::{JointId, Layer, Layers, ZoneId};
use crate::physics::body::{
    Aboard, BodyEntry, BodyProps, Damping, Drive, Load, Locks, Mobility, Reaction, StoredMotion, ZoneSlot,
    nearest_mm,
};
use crate::physics::shape::{CookedShape, unrotate};
use crate::state::OwnedBy;
use stigma_protocol::wire::Collider;

/// A body as it is at the universe's tick.
#[derive(Clone, Copy)]
pub struct Body<'a> {
    universe: &'a Universe,
    id: BodyId,
    source: Source<'a>,
}

/// Where a body's data is read.
#[derive(Clone, Copy)]
enum Source<'a> {
    Entry(&'a BodyEntry),
    /// A system has its row in hand, and need look nothing up.
    Row(&'a StoredMotion, &'a BodyProps),
}

impl std::fmt::Debug for Body<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Body").field("id", &self.id).field("motion", &self.motion()).finish_non_exhaustive()
    }
}

impl<'a> Body<'a> {
    pub(super) fn new(universe: &'a Universe, id: BodyId, entry: &'a BodyEntry) -> Self {
        Self { universe, id, source: Source::Entry(entry) }
    }

    #[inline]
    pub(crate) fn of_row(
        universe: &'a Universe,
        id: BodyId,
        state: &'a StoredMotion,
        props: &'a BodyProps,
    ) -> Self {
        Self { universe, id, source: Source::Row(state, props) }
    }

    #[inline]
    fn cooked(&self) -> &'a CookedShape {
        match self.source {
            Source::Entry(entry) => &entry.shape,
            Source::Row(_, props) => &props.shape,
        }
    }

    #[inline]
    fn prop<T>(&self, read: impl FnOnce(&BodyProps) -> T) -> T {
        match self.source {
            Source::Entry(_) => read(&self.get()),
            Source::Row(_, props) => read(props),
        }
    }

    pub(super) fn universe(&self) -> &'a Universe {
        self.universe
    }

    pub(super) fn entity(&self) -> hecs::Entity {
        match self.source {
            Source::Entry(entry) => entry.entity,
            Source::Row(..) => self.universe.store().entity(self.id),
        }
    }

    pub(super) fn get<T: hecs::Component>(&self) -> hecs::Ref<'a, T> {
        self.universe.store().get(self.entity())
    }

    /// Its identity, which no other body ever has.
    #[inline]
    pub fn id(&self) -> BodyId {
        self.id
    }

    /// Whether it is another node's, of which this is a copy. It can be read, and is found by queries.
    pub fn is_ghost(&self) -> bool {
        match self.source {
            Source::Entry(entry) => entry.is_ghost,
            Source::Row(_, props) => props.is_ghost(),
        }
    }

    /// The name that it was made with.
    pub fn name(&self) -> Option<&'a str> {
        self.universe.names.get(self.id).map(|name| &**name)
    }

    /// The player who owns it.
    pub fn owner(&self) -> Option<PlayerId> {
        self.universe.store().copy(self.entity()).map(|OwnedBy(id)| id)
    }

    /// Its outline, round [`position_mm`](Self::position_mm).
    pub fn shape(&self) -> &'a Shape {
        &self.cooked().source
    }

    /// Its size class.
    pub fn tier(&self) -> Tier {
        self.cooked().tier
    }

    /// The motion of its centre of mass, which is what coasts.
    pub fn motion(&self) -> Motion {
        let stored = match self.source {
            Source::Entry(entry) => self.universe.store().motion(entry.entity),
            Source::Row(stored, _) => stored,
        };
        stored.now(self.universe.physics.clock()).motion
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
        self.cooked().centre_m
    }

    /// Where a point that is given in the shape's coordinates is in the universe.
    pub fn world_point_mm(&self, local_mm: I64Vec2) -> I64Vec2 {
        let (motion, arm_m) = (self.motion(), local_mm.as_dvec2() / 1e3 - self.centre_of_mass_m());
        motion.position_mm.saturating_add(nearest_mm(motion.angle.direction().rotate(arm_m)))
    }

    /// Where a point of the universe is in the shape's coordinates.
    pub fn local_point_mm(&self, world_mm: I64Vec2) -> I64Vec2 {
        let motion = self.motion();
        let arm_m = unrotate(motion.angle.direction(), offset_m(world_mm, motion.position_mm));
        nearest_mm(arm_m + self.centre_of_mass_m())
    }

    /// A vector along the body's axes, such as a thrust, along the world's.
    pub fn world_vector(&self, local: DVec2) -> DVec2 {
        self.motion().angle.direction().rotate(local)
    }

    /// A vector along the world's axes, along the body's.
    pub fn local_vector(&self, world: DVec2) -> DVec2 {
        unrotate(self.motion().angle.direction(), world)
    }

    /// The velocity of the point of the body that is at `world_mm`, with its spin. A shot from a muzzle there starts with it.
    pub fn velocity_at_mm_s(&self, world_mm: I64Vec2) -> IVec2 {
        let motion = self.motion();
        let swirl_m_s = offset_m(world_mm, motion.position_mm).perp() * motion.spin_rad_s;
        motion.velocity_mm_s.saturating_add((swirl_m_s * 1e3).round().as_ivec2())
    }

    /// Its mass.
    pub fn mass_kg(&self) -> f64 {
        self.prop(|it| it.mass_kg)
    }

    /// Its moment of inertia about the centre of mass.
    pub fn inertia_kg_m2(&self) -> f64 {
        self.prop(|it| it.inertia_kg_m2())
    }

    /// What moves it.
    pub fn mobility(&self) -> Mobility {
        self.prop(|it| it.mobility)
    }

    /// Its steady force, along the world's axes.
    pub fn force_n(&self) -> DVec2 {
        self.driven(|drive| drive.force_n)
    }

    fn driven<T>(&self, read: impl FnOnce(&Drive) -> T) -> T {
        match self.universe.ecs().get::<&Drive>(self.entity()) {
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
        self.prop(|it| it.rare().locks)
    }

    /// The layer that it is in.
    pub fn layer(&self) -> Layer {
        self.prop(|it| it.layer)
    }

    /// The layers that it passes through.
    pub fn ignores(&self) -> Layers {
        self.prop(|it| it.rare().ignores)
    }

    /// One more body that it passes through, which may be gone.
    pub fn parent(&self) -> Option<BodyId> {
        self.prop(|it| it.rare().parent)
    }

    /// Whether it only reports what enters and leaves it.
    pub fn is_trigger(&self) -> bool {
        self.prop(|it| it.is_trigger)
    }

    /// What it does when it meets another.
    pub fn reaction(&self) -> Reaction {
        self.prop(|it| it.rare().reaction)
    }

    /// Its joints, in id order.
    pub fn joints(&self) -> &'a [JointId] {
        self.universe.physics.joints().ids_of(self.id)
    }

    /// The body that it is [aboard](Universe::embark), if any.
    pub fn carrier(&self) -> Option<BodyId> {
        self.universe.store().copy::<Aboard>(self.entity()).map(|it| it.carrier)
    }

    /// Its motion in its carrier's coordinates, if it is aboard one.
    pub fn motion_aboard(&self) -> Option<Motion> {
        self.universe.store().copy::<Aboard>(self.entity()).map(|it| it.motion)
    }

    /// What clients and fellow passengers know of what it meets.
    pub(crate) fn collider(&self) -> Collider {
        self.prop(|props| {
            let (mut collider, rare) = (Collider::default(), props.rare());
            let is_solid = !props.is_trigger && matches!(rare.reaction, Reaction::Bounce | Reaction::Own(_));
            let mass_log2 =
                if props.is_dynamic() { libm::ilogb(props.mass_kg).clamp(-128, 126) as i8 } else { i8::MAX };
            (collider.layer, collider.ignores, collider.mass_log2) =
                (props.layer, rare.ignores, is_solid.then_some(mass_log2));
            collider.is_trigger = props.is_trigger;
            collider
        })
    }

    /// The body that it is resting on, if any.
    ///
    /// That is one that it touches without sliding or parting by more than 5 cm/s, and that its own
    /// weight or thrust does not pull it away from. Of several, it is the one that it presses on most.
    pub fn resting_on(&self) -> Option<BodyId> {
        self.universe.physics.resting_on(self.entity())
    }

    /// Whether it takes back what it gives to bodies that meet it as immovable, when it is dynamic.
    pub fn has_recoil(&self) -> bool {
        self.prop(|it| it.has_recoil)
    }

    /// Whether it attracts dynamic bodies.
    pub fn is_gravity_source(&self) -> bool {
        self.prop(|it| it.is_source)
    }

    /// The zone that it is a member of. A body that others lean on but cannot move is not in theirs.
    pub fn zone(&self) -> Option<ZoneId> {
        self.universe
            .store()
            .copy::<ZoneSlot>(self.entity())
            .map(|zone_slot| self.universe.physics.zones()[zone_slot.zone as usize].id)
    }
}
