//! A rigid body as the multibody solver has it. Each `DVec3` is the two axes of the plane, and then the
//! angle.

use glam::{DVec2, DVec3};

/// A body with no levers that turns more than this in a tick is turned by its exact angle.
const CAYLEY_TURN_RAD_MAX: f64 = 0.1;

/// Where a body is.
#[derive(Clone, Copy, Debug)]
pub(crate) struct BodyPose {
    pub position_m: DVec2,
    /// The unit vector along its x axis.
    pub direction: DVec2,
    /// How far it has turned since the tick began.
    pub turn_rad: f64,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct RigidBody {
    pub pose: BodyPose,
    pub velocity: DVec3,
    /// What gravity and its drive give it, steadily through the tick.
    pub acceleration: DVec3,
    /// Its mass twice, and its moment of inertia.
    pub(super) inertia: DVec3,
    /// One where constraints can change its velocity, and zero where they cannot.
    pub(super) freedom: DVec3,
    pub(super) reach_m: f64,
    /// Whether any constraint changes with its angle.
    pub(super) has_levers: bool,
    /// Whether any constraint can change its spin.
    pub(super) feels_torque: bool,
    is_cayley: bool,
}

impl RigidBody {
    /// A body at rest. One with no `freedom` is an anchor: it follows its own velocity and acceleration.
    pub(crate) fn new(
        position_m: DVec2,
        direction: DVec2,
        inertia: DVec3,
        freedom: DVec3,
        reach_m: f64,
    ) -> Self {
        Self {
            pose: BodyPose { position_m, direction, turn_rad: 0.0 },
            velocity: DVec3::ZERO,
            acceleration: DVec3::ZERO,
            inertia,
            freedom,
            reach_m,
            has_levers: false,
            feels_torque: true,
            is_cayley: false,
        }
    }

    /// The same body, which nothing can move.
    pub(crate) fn into_anchor(self) -> Self {
        Self { freedom: DVec3::ZERO, ..self }
    }

    /// The work that its load does if it goes to the place of `other`, in a frame of this acceleration.
    pub(crate) fn work_j(&self, other: &Self, frame_m_s2: DVec2) -> f64 {
        let load_n = (self.acceleration.truncate() - frame_m_s2) * self.inertia.x;
        load_n.dot(other.pose.position_m - self.pose.position_m)
    }

    pub(super) fn is_anchor(&self) -> bool {
        self.freedom == DVec3::ZERO
    }

    /// One where a correction may change its velocity, and zero where it may not.
    pub(super) fn correctable(&self) -> DVec3 {
        self.freedom * DVec3::new(1.0, 1.0, f64::from(self.feels_torque))
    }

    #[inline]
    pub(super) fn inverse_inertia(&self) -> DVec3 {
        self.freedom / self.inertia
    }

    /// Twice the kinetic energy that it would have at `velocity`, where it is free.
    #[inline]
    pub(super) fn twice_energy_j(&self, velocity: DVec3) -> f64 {
        (self.inertia * self.freedom).dot(velocity * velocity)
    }

    /// Chooses how spin becomes a turn. By the Cayley transform, a point of the body moves by exactly its mean
    /// velocity, so constraints do no work. But the angle lags, which a fast wheel on its axle need not suffer.
    pub(super) fn choose_rotation(&mut self, dt_s: f64) {
        self.is_cayley = self.has_levers || self.velocity.z.abs() * dt_s < CAYLEY_TURN_RAD_MAX;
    }

    /// The mean velocity over `span_s` of the axes on which it is not free.
    pub(super) fn scripted_mean(&self, span_s: f64) -> DVec3 {
        let mut mean = self.velocity + self.acceleration * (span_s / 2.0);
        let half_rad = self.velocity.z * span_s / 2.0;
        if self.is_cayley && half_rad != 0.0 && half_rad.abs() < 0.5 {
            // What turns with it by the Cayley transform must match this spin.
            mean.z = 2.0 * libm::tan(half_rad) / span_s;
        }
        mean
    }

    /// Its pose after `span_s` at the velocity `mean`.
    #[inline]
    pub(super) fn pose_after(&self, mean: DVec3, span_s: f64) -> BodyPose {
        let is_free = self.freedom.z != 0.0;
        let turn_rad = if is_free { mean.z } else { self.velocity.z } * span_s;
        let (turn_rad, rotation) = if turn_rad == 0.0 {
            (0.0, DVec2::X)
        } else if is_free && self.is_cayley {
            let tangent = turn_rad / 2.0;
            (
                2.0 * libm::atan(tangent),
                DVec2::new(1.0 - tangent * tangent, turn_rad) / (1.0 + tangent * tangent),
            )
        } else {
            let (sin, cos) = libm::sincos(turn_rad);
            (turn_rad, DVec2::new(cos, sin))
        };
        BodyPose {
            position_m: self.pose.position_m + mean.truncate() * span_s,
            direction: self.pose.direction.rotate(rotation),
            turn_rad: self.pose.turn_rad + turn_rad,
        }
    }
}
