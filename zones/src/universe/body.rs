//! Read access to one body.

use glam::{DVec2, I64Vec2};
use stigma_protocol::{BodyId, Motion, PlayerId, Shape, Tier};

use super::players::Owner;
use super::{Entry, Universe};
use crate::actor::Bodies;
use crate::drive::Drive;
use crate::matter::{Berth, Matter};
use crate::pairing::Pairing;
use crate::state::{State, nearest_mm};
use crate::zone::Touch;
use crate::{Damping, JointId, Layer, Layers, Load, Locks, Mobility, Reaction, ZoneId};

const RESTING_M_S_MAX: f64 = 0.05;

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
        self.universe.read(self.entry.entity)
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
        self.universe.names.get(&self.id).map(|name| &**name)
    }

    /// The player who owns it.
    pub fn owner(&self) -> Option<PlayerId> {
        self.universe.copy(self.entry.entity).map(|Owner(id)| id)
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
        self.driven(|drive| drive.force_n)
    }

    fn driven<T>(&self, read: impl FnOnce(&Drive) -> T) -> T {
        match self.universe.world.get::<&Drive>(self.entry.entity) {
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
        self.get::<Matter>().traits().locks
    }

    /// The layer that it is in.
    pub fn layer(&self) -> Layer {
        self.get::<Matter>().layer
    }

    /// The layers that it passes through.
    pub fn ignores(&self) -> Layers {
        self.get::<Matter>().traits().ignores
    }

    /// One more body that it passes through, which may be gone.
    pub fn parent(&self) -> Option<BodyId> {
        self.get::<Matter>().traits().parent
    }

    /// Whether it only reports what enters and leaves it.
    pub fn is_trigger(&self) -> bool {
        self.get::<Matter>().is_trigger
    }

    /// What it does when it meets another.
    pub fn reaction(&self) -> Reaction {
        self.get::<Matter>().traits().reaction
    }

    /// Its joints, in id order.
    pub fn joints(&self) -> &'a [JointId] {
        self.universe.joints.ids_of(self.id)
    }

    /// The body that it is resting on, if any.
    ///
    /// That is one that it touches without sliding or parting by more than 5 cm/s, and that its own
    /// weight or thrust does not pull it away from. Of several, it is the one that it presses on most.
    pub fn resting_on(&self) -> Option<BodyId> {
        let (universe, clock) = (self.universe, &self.universe.clock);
        let (bodies, entity) = (Bodies::of(&universe.world), self.entry.entity);
        let (zone, ours) =
            (&universe.zones[bodies.berth(entity)?.zone as usize], bodies.ballistic(entity, clock));
        let (parts, mut state) = (bodies.get(entity), bodies.get(entity).state.now(clock));
        universe.gravity.push(&mut state, parts.matter, parts.drive, clock);
        let load_m_s2 = state.push.linear_m_s2 - zone.plan.acceleration_m_s2;
        let support = |touch: &Touch| {
            let side = touch
                .entities
                .iter()
                .position(|&other| other == entity)
                .filter(|&side| touch.anchor != Some(side as u8))?;
            let theirs = bodies.ballistic(touch.entities[1 - side], clock);
            let pairing = Pairing::new(&ours, &theirs, clock);
            let encounter = pairing.nearest_encounter(0.0)?;
            let ([a, b], point_m) =
                (pairing.real_twists(0.0), encounter.manifold(&pairing.margins).points_m[0]);
            let press_m_s2 = load_m_s2.dot(encounter.gap.normal) * [1.0, -1.0][side];
            let is_still = a.at(point_m).distance(b.at(point_m - pairing.offset_m(0.0))) <= RESTING_M_S_MAX;
            (is_still && (press_m_s2 > 0.0 || (press_m_s2 == 0.0 && touch.anchor.is_some())))
                .then_some((press_m_s2, theirs.id))
        };
        zone.contacts
            .values()
            .filter_map(support)
            .max_by(|one, other| one.0.total_cmp(&other.0).then(other.1.cmp(&one.1)))
            .map(|(_, id)| id)
    }

    /// Whether it attracts dynamic bodies.
    pub fn is_gravity_source(&self) -> bool {
        self.get::<Matter>().is_source
    }

    /// The zone that it is a member of. A body that others lean on but cannot move is not in theirs.
    pub fn zone(&self) -> Option<ZoneId> {
        self.universe
            .copy::<Berth>(self.entry.entity)
            .map(|berth| self.universe.zones[berth.zone as usize].id)
    }
}
