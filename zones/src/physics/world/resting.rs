//! Which body another rests on.

use hecs::Entity;
use stigma_protocol::BodyId;

use super::PhysicsWorld;
use crate::physics::gravity;
use crate::physics::narrowphase::PairView;
use crate::physics::zone::ZoneContact;

const RESTING_M_S_MAX: f64 = 0.05;

impl PhysicsWorld {
    /// The body that a member of a zone presses on most, of those that it touches without sliding or parting.
    pub(crate) fn resting_on(&self, entity: Entity) -> Option<BodyId> {
        let (bodies, clock) = (self.bodies.reader(), &self.clock);
        let (zone, ours) =
            (&self.zones[bodies.zone_slot(entity)?.zone as usize], bodies.ballistic(entity, clock));
        let (components, mut state) = (bodies.get(entity), bodies.get(entity).state.now(clock));
        let pull_m_s2 = |state: &_| self.gravity.expected_pull_m_s2(*components.id, state, clock);
        gravity::accelerate(&mut state, components.props, components.drive, clock, pull_m_s2);
        let load_m_s2 = state.acceleration.linear_m_s2 - zone.plan.acceleration_m_s2;
        let support = |contact: &ZoneContact| {
            let side = contact
                .entities
                .iter()
                .position(|&other| other == entity)
                .filter(|&side| contact.anchor != Some(side as u8))?;
            let theirs = bodies.ballistic(contact.entities[1 - side], clock);
            let pair = PairView::new(&ours, &theirs, clock);
            let proximity = pair.nearest_proximity(0.0)?;
            let ([a, b], point_m) = (pair.real_twists(0.0), proximity.manifold(&pair.margins).points_m[0]);
            let press_m_s2 = load_m_s2.dot(proximity.gap.normal) * [1.0, -1.0][side];
            let is_still = a.at(point_m).distance(b.at(point_m - pair.offset_m(0.0))) <= RESTING_M_S_MAX;
            (is_still && (press_m_s2 > 0.0 || (press_m_s2 == 0.0 && contact.anchor.is_some())))
                .then_some((press_m_s2, theirs.id))
        };
        zone.contacts
            .values()
            .filter_map(support)
            .max_by(|one, other| one.0.total_cmp(&other.0).then(other.1.cmp(&one.1)))
            .map(|(_, id)| id)
    }
}
