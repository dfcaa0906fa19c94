//! The frame in which a zone is solved.
//!
//! It is chosen afresh each tick, at the members' mean position and velocity and falling with them,
//! so the `f32` numbers that rapier sees stay as small as the zone.

use glam::DVec2;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::anchor_proxy;
use crate::base::{Powers, TickClock};
use crate::physics::body::{Acceleration, BodyView, Trajectory, Twist};
use crate::physics::shape::Pose;

/// A member at the start of the tick, on the trajectory that it takes if it touches nothing.
pub(super) struct SolverBody<'a> {
    pub view: BodyView<'a>,
    pub acceleration: Acceleration,
    /// Relative to the frame, as `twist` is.
    pub offset_m: DVec2,
    pub twist: Twist,
}

impl SolverBody<'_> {
    /// Whether its velocity is locked along an axis.
    pub(super) fn is_locked(&self) -> bool {
        let locks = self.view.props.rare().locks;
        locks.x || locks.y
    }

    /// What its own acceleration adds to its velocity in the frame over the tick.
    #[inline]
    pub(super) fn load(&self, frame: &InertialFrame) -> Twist {
        let dt_s = frame.clock.dt_s;
        Twist {
            linear_m_s: (self.acceleration.linear_m_s2 - frame.acceleration_m_s2) * dt_s,
            spin_rad_s: self.acceleration.angular_rad_s2 * dt_s,
        }
    }

    /// The inner product of two twists, weighted by its mass and inertia. A twist with itself gives twice its
    /// energy.
    #[inline]
    pub(super) fn product_j(&self, a: Twist, b: Twist) -> f64 {
        let props = self.view.props;
        props.mass_kg * a.linear_m_s.dot(b.linear_m_s) + props.inertia_kg_m2() * a.spin_rad_s * b.spin_rad_s
    }

    /// Whether rapier need not know which way it points.
    #[inline]
    pub(super) fn is_round(&self) -> bool {
        self.view.props.shape.is_round
    }
}

/// A body that members touch and cannot move.
pub(super) struct Anchor<'a> {
    pub view: BodyView<'a>,
    /// It is a member of a zone that has yet to step, so it is taken to accelerate with the frame.
    pub is_guessed: bool,
    /// Its poses in the frame, at the start and the end of the tick.
    pub poses: [Pose; 2],
}

pub(super) type SolverBodies<'a> = SmallVec<[SolverBody<'a>; 2]>;
pub(super) type Anchors<'a> = SmallVec<[Anchor<'a>; 1]>;

/// A frame of reference that accelerates steadily through one tick.
pub(super) struct InertialFrame<'a> {
    pub clock: &'a TickClock,
    /// The frame's origin, velocity and acceleration are relative to the line of this trajectory.
    pub line: Trajectory,
    origin_m: DVec2,
    pub velocity_m_s: DVec2,
    pub acceleration_m_s2: DVec2,
    /// How far from the origin the members reach.
    pub extent_m: f64,
    /// The most that presses any member against the rest, or against the first anchor.
    pub load_m_s2: f64,
}

impl<'a> InertialFrame<'a> {
    /// Chooses the frame, and expresses `bodies` and `anchors` in it. The origin puts the first body at
    /// `first_m`, if that keeps it near the middle.
    pub(super) fn new(
        bodies: &mut [SolverBody],
        anchors: &mut [Anchor],
        first_m: Option<DVec2>,
        clock: &'a TickClock,
    ) -> Self {
        let line = bodies[0].view.trajectory;
        let (mut mass_kg, mut reach_m) = (0.0, 0.0f64);
        let [mut origin_m, mut momentum_n_s, mut force_n] = [DVec2::ZERO; 3];
        for body in bodies.iter_mut() {
            let (trajectory, props) = (&body.view.trajectory, body.view.props);
            let (offset_m, drift_m_s) = line.line_to(trajectory, clock);
            (body.offset_m, body.twist) = (offset_m, trajectory.real_twist(0.0));
            body.twist.linear_m_s += drift_m_s;
            body.twist.spin_rad_s -= body.acceleration.angular_rad_s2 * clock.dt_s;
            origin_m += offset_m;
            mass_kg += props.mass_kg;
            momentum_n_s += body.twist.linear_m_s * props.mass_kg;
            force_n += body.acceleration.linear_m_s2 * props.mass_kg;
            reach_m = reach_m.max(props.shape.reach_m);
        }
        origin_m /= bodies.len() as f64;
        let is_central = |first_m: &DVec2| {
            (origin_m + *first_m).length_squared() <= reach_m * reach_m * bodies.len() as f64
        };
        let mut frame = Self {
            clock,
            line,
            origin_m: first_m.filter(is_central).map_or(origin_m, |first_m| -first_m),
            velocity_m_s: momentum_n_s / mass_kg,
            acceleration_m_s2: force_n / mass_kg,
            extent_m: 0.0,
            load_m_s2: 0.0,
        };
        let mut support_m_s2 = frame.acceleration_m_s2;
        // An anchor proxy keeps one velocity all tick, so the frame must fall with the anchor.
        if let Some(Anchor { view, .. }) = anchors.iter().find(|anchor| !anchor.is_guessed) {
            let (trajectory, shape) = (&view.trajectory, &view.props.shape);
            let surface_m_s2 = trajectory.acceleration_m_s2
                + frame.position_m(trajectory, 0.0) * trajectory.spin_rad_s.squared();
            frame.acceleration_m_s2 = if anchor_proxy::is_whole(shape, reach_m) {
                trajectory.acceleration_m_s2
            } else {
                surface_m_s2
            };
            support_m_s2 = if shape.is_round { trajectory.acceleration_m_s2 } else { surface_m_s2 };
        }
        // Rapier cannot make a locked body fall against the frame.
        if bodies.iter().any(SolverBody::is_locked) {
            frame.acceleration_m_s2 = DVec2::ZERO;
        }
        for anchor in anchors.iter_mut().filter(|anchor| anchor.is_guessed) {
            anchor.view.trajectory.acceleration_m_s2 = frame.acceleration_m_s2;
        }
        for Anchor { view, poses, .. } in anchors {
            *poses = [0.0, clock.dt_s].map(|time_s| Pose {
                position_m: frame.position_m(&view.trajectory, time_s),
                direction: view.trajectory.angle(time_s).direction(),
            });
        }
        for body in bodies {
            body.offset_m -= frame.origin_m;
            body.twist.linear_m_s -= frame.velocity_m_s;
            frame.extent_m = frame.extent_m.max(body.offset_m.length() + body.view.props.shape.reach_m);
            frame.load_m_s2 = frame.load_m_s2.max(body.acceleration.linear_m_s2.distance(support_m_s2));
        }
        frame
    }

    /// Where the centre of the body on `trajectory` is.
    #[inline]
    pub(super) fn position_m(&self, trajectory: &Trajectory, time_s: f64) -> DVec2 {
        let (start_m, drift_m_s) = self.line.line_to(trajectory, self.clock);
        let own_m = (drift_m_s - self.velocity_m_s - self.acceleration_m_s2 * (time_s / 2.0)) * time_s;
        start_m - self.origin_m + (own_m + trajectory.offset_m(time_s))
    }

    /// A twist of the body on `trajectory`, as the frame sees it.
    #[inline]
    pub(super) fn twist(&self, trajectory: &Trajectory, twist: Twist, time_s: f64) -> Twist {
        let drift_m_s =
            self.line.line_to(trajectory, self.clock).1 - self.velocity_m_s - self.acceleration_m_s2 * time_s;
        Twist { linear_m_s: twist.linear_m_s + drift_m_s, ..twist }
    }

    /// A bound on how a body moves against the frame in this tick.
    #[inline]
    pub(super) fn motion_bound(&self, view: &BodyView) -> MotionBound {
        let (trajectory, shape, dt_s) = (&view.trajectory, &view.props.shape, self.clock.dt_s);
        let bend_m_s = trajectory.acceleration_m_s2.distance(self.acceleration_m_s2) * dt_s / 2.0;
        MotionBound {
            travel_m: self.twist(trajectory, trajectory.path_twist(0.0), 0.0).linear_m_s * dt_s,
            swing_m: (bend_m_s + trajectory.sweep_rad_s(shape).abs() * shape.reach_m) * dt_s,
        }
    }
}

/// A bound on how an outline moves in one tick.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct MotionBound {
    /// The straight part of the move.
    travel_m: DVec2,
    /// The most that its turn and its curve add.
    pub swing_m: f64,
}

impl MotionBound {
    #[inline]
    pub(super) fn length_m(&self) -> f64 {
        self.travel_m.length() + self.swing_m
    }

    /// The most that any point of it moves against `other`.
    #[inline]
    pub(super) fn against_m(&self, other: &Self) -> f64 {
        self.travel_m.distance(other.travel_m) + self.swing_m + other.swing_m
    }
}
