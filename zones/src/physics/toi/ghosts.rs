//! A body that reaches another node's before the two have been brought together.

use glam::{DVec2, IVec2};

use super::island::ToiIsland;
use super::outcome::GhostHit;
use super::solve::Deflected;
use super::{Impact, PairState};
use crate::physics::body::{BodyView, Residency, Twist};

/// A body always waits at a ghost that has at least this share of its mass.
const PEER_SHARE_MIN: f64 = 0.5;
/// It never waits at one with less than this share, which would barely slow it.
const DUST_SHARE_MAX: f64 = 1e-3;

impl ToiIsland<'_> {
    /// Makes a body that reaches a ghost travel with it for the rest of the tick. The body keeps its real
    /// velocity, for the impact that follows once both are on one node.
    pub(super) fn wait_at_ghost(&mut self, impact: &Impact, body: usize, ghost: &BodyView) -> Deflected {
        let (ours, time_s) = (self.bodies[body].view, impact.toi.time_s);
        let ghost_m_s = ghost.trajectory.path_twist(time_s).linear_m_s
            + ours.trajectory.line_to(&ghost.trajectory, self.context.clock).1;
        // A body that waits at a wall is not dragged through it by what comes next.
        let has_waited = self.bodies[body].is_held && ghost.props.is_dynamic();
        let waits = ours.props.is_dynamic()
            && !(has_waited || self.context.is_trial)
            && self.gives_way(&ours, ghost, ghost_m_s, time_s);
        self.outcome.ghost_hits.push(GhostHit { body: ours.id, ghost: ghost.id, is_waiting: waits });
        self.set_pair_state(impact, PairState::Ignored);
        if !waits {
            return Deflected::new();
        }
        let gain =
            Twist { linear_m_s: ghost_m_s, spin_rad_s: 0.0 }.plus(ours.trajectory.path_twist(time_s), -1.0);
        self.bodies[body].is_held |= !ghost.props.is_dynamic();
        self.bodies[body].deflect(time_s, Twist::default(), gain);
        Deflected::from_elem(body, 1)
    }

    /// The lighter of the two gives way, or a shot would drag a ship along. But the ghost's node cannot see a body
    /// coming that owes most of its speed to a change of which that node has not heard.
    fn gives_way(&self, ours: &BodyView, ghost: &BodyView, ghost_m_s: DVec2, time_s: f64) -> bool {
        let share = if ghost.props.is_dynamic() { ghost.props.mass_kg / ours.props.mass_kg } else { 1.0 };
        let line_mm_s = ours.trajectory.velocity_mm_s(DVec2::ZERO);
        let known_mm_s = match self.context.unannounced.get(ours.id, self.context.clock) {
            _ if ghost.props.residency == Residency::OrphanedGhost => IVec2::ZERO,
            Some(unannounced) => unannounced.known_mm_s,
            None => line_mm_s,
        };
        let own_m_s = ours.trajectory.path_twist(time_s).linear_m_s;
        let surprise_m_s = own_m_s + (line_mm_s.as_dvec2() - known_mm_s.as_dvec2()) * 1e-3;
        share >= PEER_SHARE_MIN
            || (share > DUST_SHARE_MAX && 2.0 * surprise_m_s.length() >= own_m_s.distance(ghost_m_s))
    }
}
