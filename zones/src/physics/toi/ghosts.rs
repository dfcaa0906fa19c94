//! A body that reaches another node's before the two have been brought together.

use glam::{DVec2, IVec2};
use smallvec::SmallVec;

use super::island::ToiIsland;
use super::outcome::GhostHit;
use super::solve::Deflected;
use super::{Impact, PairState};
use crate::physics::body::{BodyView, Queuer, Residency, Twist};
use crate::physics::narrowphase::PairView;

/// A body always waits at a ghost that has at least this share of its mass.
const PEER_SHARE_MIN: f64 = 0.5;
/// It never waits at one with less than this share, which would barely slow it.
const DUST_SHARE_MAX: f64 = 1e-3;

/// A ghost that is slower than this is near its body, whether or not that has been delayed.
const STILL_MM_S_MAX: f64 = 1000.0;

/// Two bodies of which one waits behind the other, and the state of their contact before that.
pub(super) struct WaitingPair {
    impact: Impact,
    /// The follower is first.
    bodies: [usize; 2],
    state: PairState,
    /// What the follower waited at by itself.
    awaited_kg: f64,
}

/// Such a ghost may be far from where its body is. The queue at the border keeps the two apart instead.
fn queues_with_orphan(ours: &BodyView, ghost: &BodyView) -> bool {
    let [one, other] = [ours, ghost].map(|it| Queuer::of(it.id, it.props));
    let is_still = || ghost.trajectory.velocity_mm_s(DVec2::ZERO).as_dvec2().length() < STILL_MM_S_MAX;
    ghost.props.residency == Residency::OrphanedGhost
        && one.zip(other).is_some_and(|(one, other)| {
            one.may_have_inside(&other)
                || (one.queues_with(&other) && !(other.is_wall_to(&one) && is_still()))
        })
}

impl ToiIsland<'_> {
    /// Makes a body that reaches a ghost travel with it for the rest of the tick. The body keeps its real
    /// velocity, for the impact that follows once both are on one node.
    pub(super) fn wait_at_ghost(&mut self, impact: &Impact, body: usize, ghost: &BodyView) -> Deflected {
        let (ours, time_s) = (self.bodies[body].view, impact.toi.time_s);
        let ghost_m_s = self.path_against_m_s(&ours, ghost, time_s);
        // A body that waits at a wall is not dragged through it by what comes next.
        let ghost_kg = if ghost.props.is_dynamic() { ghost.props.mass_kg } else { f64::INFINITY };
        let has_waited = ghost_kg < self.bodies[body].awaited_kg;
        let is_sheltered = ghost.props.is_dynamic() && self.context.sheltered.contains(&ours.id);
        let waits = ours.props.is_dynamic()
            && !(has_waited || is_sheltered || self.context.is_trial || queues_with_orphan(&ours, ghost))
            && self.gives_way(&ours, ghost, ghost_m_s, time_s);
        self.outcome.ghost_hits.push(GhostHit { body: ours.id, ghost: ghost.id, is_waiting: waits });
        self.set_pair_state(impact, PairState::Ignored);
        if !waits {
            return Deflected::new();
        }
        if self.bodies[body].awaited_kg > 0.0 {
            self.release_followers(body);
        }
        self.bodies[body].awaited_kg = ghost_kg;
        // It turns with the ghost too, or a corner would work its way in.
        let turn = Twist { spin_rad_s: ghost.trajectory.sweep_rad_s(&ghost.props.shape), ..Twist::default() };
        let spin_rad_s = ours.props.rare().locks.pass(turn).spin_rad_s;
        self.travel_at(
            body,
            Twist { linear_m_s: ghost_m_s + self.swing_m_s(&ours, ghost, time_s), spin_rad_s },
            time_s,
        )
    }

    /// What keeps a body at one spot of a turning ghost, to the end of the tick.
    fn swing_m_s(&self, ours: &BodyView, ghost: &BodyView, time_s: f64) -> DVec2 {
        let (clock, spin_rad_s) = (self.context.clock, ghost.trajectory.sweep_rad_s(&ghost.props.shape));
        let (pair, rest_s) = (PairView::new(ghost, ours, clock), clock.dt_s - time_s);
        if spin_rad_s == 0.0 || rest_s <= 0.0 {
            return DVec2::ZERO;
        }
        let arm_m = if pair.a.id == ghost.id { pair.offset_m(time_s) } else { -pair.offset_m(time_s) };
        let (sin, cos) = libm::sincos(spin_rad_s * rest_s);
        (DVec2::new(cos, sin).rotate(arm_m) - arm_m) / rest_s
    }

    /// Which of two bodies waits at a ghost that the other would give way to as well.
    pub(super) fn side_that_holds_up(&self, bodies: [usize; 2]) -> Option<usize> {
        let bodies = bodies.map(|body| &self.bodies[body]);
        let side = usize::from(bodies[1].awaited_kg > bodies[0].awaited_kg);
        let are_solid = || bodies.iter().all(|it| it.view.props.is_dynamic() && !it.view.props.is_trigger);
        (bodies[side].awaited_kg >= PEER_SHARE_MIN * bodies[1 - side].view.props.mass_kg && are_solid())
            .then_some(side)
    }

    /// Makes a body wait behind one that waits, or it would push that one through.
    pub(super) fn wait_behind(&mut self, impact: &Impact, body: usize, first: usize) -> Deflected {
        let state = self.pair_state(&PairView::new(
            &self.bodies[body].view,
            &self.bodies[first].view,
            self.context.clock,
        ));
        self.waiting_pairs.push(WaitingPair {
            impact: *impact,
            bodies: [body, first],
            state,
            awaited_kg: self.bodies[body].awaited_kg,
        });
        self.set_pair_state(impact, PairState::Ignored);
        let (awaited_kg, time_s) = (self.bodies[first].awaited_kg, impact.toi.time_s);
        if std::mem::replace(&mut self.bodies[body].awaited_kg, awaited_kg) == awaited_kg {
            return Deflected::new();
        }
        let linear_m_s = self.path_against_m_s(&self.bodies[body].view, &self.bodies[first].view, time_s);
        self.travel_at(body, Twist { linear_m_s, spin_rad_s: 0.0 }, time_s)
    }

    /// Ends the waits behind a body that is about to travel with another ghost, so that its followers run into it again.
    fn release_followers(&mut self, first: usize) {
        let mut open = SmallVec::<[usize; 4]>::from_elem(first, 1);
        while let Some(first) = open.pop() {
            for pair in Vec::from_iter(self.waiting_pairs.extract_if(.., |it| it.bodies[1] == first)) {
                self.set_pair_state(&pair.impact, pair.state);
                self.bodies[pair.bodies[0]].awaited_kg = pair.awaited_kg;
                open.push(pair.bodies[0]);
            }
        }
    }

    /// Ends the wait of bodies that a stronger one pushes on, and of those that they wait with, which they must push in turn.
    pub(super) fn end_waits(&mut self, pushed: [usize; 2]) {
        let mut open = SmallVec::<[usize; 4]>::from_slice(&pushed);
        while let Some(body) = open.pop() {
            let awaited_kg = &mut self.bodies[body].awaited_kg;
            // Nothing is pushed through a wall that cannot give way.
            if awaited_kg.is_finite() && std::mem::take(awaited_kg) > 0.0 {
                for pair in Vec::from_iter(self.waiting_pairs.extract_if(.., |it| it.bodies.contains(&body)))
                {
                    self.set_pair_state(&pair.impact, pair.state);
                    open.extend(pair.bodies);
                }
            }
        }
    }

    /// How fast the other goes along its path, relative to the line of ours.
    fn path_against_m_s(&self, ours: &BodyView, other: &BodyView, time_s: f64) -> DVec2 {
        other.trajectory.path_twist(time_s).linear_m_s
            + ours.trajectory.line_to(&other.trajectory, self.context.clock).1
    }

    fn travel_at(&mut self, body: usize, twist: Twist, time_s: f64) -> Deflected {
        let path = self.bodies[body].view.trajectory.path_twist(time_s);
        self.bodies[body].deflect(time_s, Twist::default(), twist.plus(path, -1.0));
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
