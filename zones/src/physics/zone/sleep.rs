//! Sleeping, which the manual calls parking: a zone that has kept still on an anchor is carried by it,
//! without rapier.
//!
//! Each tick checks that nothing has changed, so whatever disturbs the zone also wakes it.

use glam::DVec2;
use serde::{Deserialize, Serialize};
use stigma_protocol::Angle;

use super::frame::{Anchor, InertialFrame, SolverBody};
use crate::base::{Powers, TickClock};
use crate::physics::body::{BodyView, MotionState, Trajectory, TrajectoryEnd, Twist};
use crate::physics::shape::unrotate;

/// How long a zone must keep still.
const PATIENCE_S: f64 = 0.5;
/// The most that a body which keeps still may shift in that time.
const SHIFT_M_MAX: f64 = 1e-4;
/// A body that keeps still may shift by at most this share of what its load would do in free fall. Otherwise
/// a ball would park on a slope wherever gravity is weak.
const SLIP_SHARE_MAX: f64 = 1e-3;
const SPEED_M_S_MAX: f64 = 1e-3;
/// A load that changes by this share could make something slide or topple.
const LOAD_SHARE_MAX: f64 = 0.01;

/// A body's pose and load, in the axes of the anchor that carries it.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct RestPose {
    position_m: DVec2,
    angle: Angle,
    load_m_s2: DVec2,
    torque_rad_s2: f64,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Sleep {
    /// The poses in which the members, and then the other anchors, have kept still.
    rest_poses: Vec<RestPose>,
    still_ticks: u32,
    is_parked: bool,
    /// The first zone of its group keeps the poses, and this one has not been woken since the last tick.
    is_following: bool,
}

/// The anchor that would carry a zone, which is its first, over one tick.
pub(super) struct Carrier<'a> {
    trajectory: &'a Trajectory,
    directions: [DVec2; 2],
    clock: &'a TickClock,
}

impl<'a> Carrier<'a> {
    pub(super) fn new(anchor: &'a Anchor, clock: &'a TickClock) -> Self {
        Self {
            trajectory: &anchor.view.trajectory,
            directions: anchor.poses.map(|pose| pose.direction),
            clock,
        }
    }

    /// The body's pose on the carrier, and how fast any part of it moves against the carrier.
    fn rest_pose(&self, view: &BodyView, torque_rad_s2: f64) -> (RestPose, f64) {
        let (carrier, trajectory) = (self.trajectory, &view.trajectory);
        let (arm_m, drift_m_s) = carrier.line_to(trajectory, self.clock);
        let (ours, theirs) = (carrier.real_twist(0.0), trajectory.real_twist(0.0));
        let speed_m_s = (theirs.linear_m_s + drift_m_s).distance(ours.at(arm_m))
            + (theirs.spin_rad_s - ours.spin_rad_s).abs() * view.props.shape.reach_m;
        let load_m_s2 =
            trajectory.acceleration_m_s2 - carrier.acceleration_m_s2 + arm_m * carrier.spin_rad_s.squared();
        let rest_pose = RestPose {
            position_m: unrotate(self.directions[0], arm_m),
            angle: trajectory.angle(0.0) - carrier.angle(0.0),
            load_m_s2: unrotate(self.directions[0], load_m_s2),
            torque_rad_s2,
        };
        (rest_pose, speed_m_s)
    }
}

impl Sleep {
    pub(super) fn clear(&mut self) {
        self.rest_poses.clear();
        self.still_ticks = 0;
        self.is_parked = false;
        self.is_following = false;
    }

    pub(super) fn is_following(&self) -> bool {
        self.is_following
    }

    /// Sleeps or wakes with the first zone of its group.
    pub(super) fn follow(&mut self, lead: &Self) {
        *self = Self { is_parked: lead.is_parked, is_following: true, ..Self::default() };
    }

    pub(super) fn is_parked(&self) -> bool {
        self.is_parked
    }

    /// Notes how the zone lies at the start of a tick. `others` are the anchors besides the carrier.
    pub(super) fn observe(
        &mut self,
        carrier: &Carrier,
        bodies: &[SolverBody],
        others: &[Anchor],
        frame: &InertialFrame,
    ) {
        let bodies = bodies.iter().map(|body| (&body.view, body.acceleration.angular_rad_s2));
        let all = bodies.chain(others.iter().map(|anchor| (&anchor.view, 0.0)));
        let noise_m = 1e-9 + 4e-15 * frame.position_m(carrier.trajectory, 0.0).length();
        let is_still = |((view, torque_rad_s2), was): ((&BodyView, f64), &RestPose)| {
            let ((now, speed_m_s), reach_m) =
                (carrier.rest_pose(view, torque_rad_s2), view.props.shape.reach_m);
            let load_m_s2 = was.load_m_s2.length();
            let room_m = SHIFT_M_MAX
                .max(2e-6 * frame.extent_m)
                .min(SLIP_SHARE_MAX * load_m_s2 * PATIENCE_S.squared() / 2.0);
            now.position_m.distance(was.position_m) + (now.angle - was.angle).radians().abs() * reach_m
                <= room_m + noise_m
                && speed_m_s <= SPEED_M_S_MAX
                && now.load_m_s2.distance(was.load_m_s2) <= LOAD_SHARE_MAX * load_m_s2
                && now.torque_rad_s2 == was.torque_rad_s2
        };
        if self.rest_poses.len() != all.clone().count() || !all.clone().zip(&self.rest_poses).all(is_still) {
            self.clear();
        } else if self.is_parked {
            return;
        } else {
            self.still_ticks += 1;
            self.is_parked = f64::from(self.still_ticks) * carrier.clock.dt_s >= PATIENCE_S;
            if !self.is_parked {
                return;
            }
            self.rest_poses.clear();
        }
        self.rest_poses.extend(all.map(|(view, torque_rad_s2)| carrier.rest_pose(view, torque_rad_s2).0));
    }

    /// The trajectory of the parked member at `index`, which began the tick in `state`.
    pub(super) fn carry(
        &self,
        index: usize,
        state: &MotionState,
        free: &Trajectory,
        carrier: &Carrier,
    ) -> Trajectory {
        let (rest_pose, trajectory, clock) = (&self.rest_poses[index], carrier.trajectory, carrier.clock);
        let (centre_m, drift_m_s) = free.line_to(trajectory, clock);
        let arm_m = carrier.directions[1].rotate(rest_pose.position_m);
        let twist = trajectory.real_twist(clock.dt_s);
        let end = TrajectoryEnd {
            shift_m: centre_m + arm_m + (drift_m_s * clock.dt_s + trajectory.offset_m(clock.dt_s)),
            turn_rad: trajectory.spin_rad_s * clock.dt_s
                + (trajectory.angle(0.0) + rest_pose.angle - state.motion.angle).radians(),
            twist: Twist { linear_m_s: drift_m_s + twist.at(arm_m), ..twist },
        };
        let acceleration_m_s2 =
            trajectory.acceleration_m_s2 - (arm_m - centre_m) * (trajectory.spin_rad_s.squared() / 2.0);
        Trajectory::ending_at(state, end, acceleration_m_s2, clock)
    }
}
