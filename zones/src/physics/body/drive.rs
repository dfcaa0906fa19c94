//! The forces that a body carries with it: thrust, torque and damping. Also its locked axes.

use glam::{DVec2, I64Vec2};
use serde::{Deserialize, Serialize};
use stigma_protocol::Angle;

use super::motion::{Acceleration, MotionState};
use super::props::BodyProps;
use super::trajectory::Twist;
use crate::base::{Error, TickClock, check_load, check_point, digest, require};

/// Whose axes a vector is along.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Axes {
    /// The universe's.
    #[default]
    World,
    /// The body's own, which turn with it.
    Body,
}

/// A force or an impulse at a point of a body.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Load {
    /// In N or N·s.
    pub vector: DVec2,
    /// The axes of `vector`.
    pub axes: Axes,
    /// In the shape's coordinates. With none it acts through the centre of mass.
    pub point_mm: Option<I64Vec2>,
}

impl Load {
    /// One through the centre of mass.
    pub fn new(vector: DVec2, axes: Axes) -> Self {
        Self { vector, axes, point_mm: None }
    }

    /// The same at a point.
    #[must_use]
    pub fn at(self, point_mm: I64Vec2) -> Self {
        Self { point_mm: Some(point_mm), ..self }
    }

    pub(crate) fn validate(&self, what: &'static str) -> Result<(), Error> {
        check_load(self.vector, what)?;
        self.point_mm.map_or(Ok(()), |point_mm| check_point(point_mm, "point"))
    }

    /// What it does to a body that points along `direction`: an acceleration, or a change of velocity.
    pub(crate) fn effect(&self, props: &BodyProps, direction: DVec2) -> Twist {
        let vector = if self.axes == Axes::Body { direction.rotate(self.vector) } else { self.vector };
        let arm_m =
            self.point_mm.map_or(DVec2::ZERO, |point_mm| point_mm.as_dvec2() / 1e3 - props.shape.centre_m);
        Twist {
            linear_m_s: vector / props.mass_kg,
            spin_rad_s: direction.rotate(arm_m).perp_dot(vector) / props.inertia_kg_m2(),
        }
    }
}

/// The rates at which a body's motion dies away: after `t` seconds, `exp(-rate·t)` of it is left.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Damping {
    /// Of its velocity through the universe.
    pub linear_per_s: f64,
    /// Of its spin.
    pub angular_per_s: f64,
}

impl Damping {
    pub(crate) fn validate(&self) -> Result<(), Error> {
        require(
            [self.linear_per_s, self.angular_per_s].iter().all(|rate| (0.0..=1e6).contains(rate)),
            "damping",
            "from 0 to 1e6 a second",
        )
    }
}

/// The parts of a body's motion that no force, impact or joint changes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Locks {
    /// Its velocity along the world's x axis.
    pub x: bool,
    /// Its velocity along the world's y axis.
    pub y: bool,
    /// Its spin.
    pub spin: bool,
}

impl Locks {
    #[inline]
    pub(crate) fn any(self) -> bool {
        self.x | self.y | self.spin
    }

    /// `gain` with its locked axes zeroed.
    #[inline]
    pub(crate) fn pass(self, gain: Twist) -> Twist {
        let free = |is_locked: bool, value: f64| if is_locked { 0.0 } else { value };
        Twist {
            linear_m_s: DVec2::new(free(self.x, gain.linear_m_s.x), free(self.y, gain.linear_m_s.y)),
            spin_rad_s: free(self.spin, gain.spin_rad_s),
        }
    }
}

/// The hecs component of a body on which more than plain gravity acts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Drive {
    pub force_n: DVec2,
    pub torque_n_m: f64,
    pub thrusts: Box<[Load]>,
    pub damping: Damping,
    pub gravity_scale: f64,
    /// What the body's helm asks for in this tick.
    pub helm_m_s2: DVec2,
}

impl Default for Drive {
    fn default() -> Self {
        Self {
            force_n: DVec2::ZERO,
            torque_n_m: 0.0,
            thrusts: Box::default(),
            damping: Damping::default(),
            gravity_scale: 1.0,
            helm_m_s2: DVec2::ZERO,
        }
    }
}

impl Drive {
    pub(crate) fn validate(&self) -> Result<(), Error> {
        [self.force_n, DVec2::splat(self.torque_n_m), self.helm_m_s2]
            .into_iter()
            .try_for_each(|it| check_load(it, "force"))?;
        check_thrusts(&self.thrusts).and(self.damping.validate()).and(check_gravity_scale(self.gravity_scale))
    }

    /// Whether it does no more than scale gravity, so that the body falls freely.
    pub(crate) fn is_idle(&self) -> bool {
        *self == Self { gravity_scale: self.gravity_scale, ..Self::default() }
    }

    /// The whole acceleration in this tick of a body that gravity pulls by `pull_m_s2`.
    pub(crate) fn acceleration(
        &self,
        state: &MotionState,
        props: &BodyProps,
        pull_m_s2: DVec2,
        clock: &TickClock,
    ) -> Acceleration {
        let (motion, dt_s) = (&state.motion, clock.dt_s);
        let mut sum = Twist {
            linear_m_s: self.force_n / props.mass_kg + pull_m_s2 * self.gravity_scale + self.helm_m_s2,
            spin_rad_s: self.torque_n_m / props.inertia_kg_m2(),
        };
        if !self.thrusts.is_empty() {
            let half_rad = motion.spin_rad_s * dt_s / 2.0;
            let midway = (motion.angle + Angle::from_radians(half_rad)).direction();
            // What turns with the body averages out over the tick.
            let mean = if half_rad == 0.0 { 1.0 } else { libm::sin(half_rad) / half_rad };
            for thrust in &self.thrusts {
                let (effect, is_turning) = (thrust.effect(props, midway), thrust.axes == Axes::Body);
                sum.linear_m_s += effect.linear_m_s * if is_turning { mean } else { 1.0 };
                sum.spin_rad_s += effect.spin_rad_s * if is_turning { 1.0 } else { mean };
            }
        }
        if self.damping != Damping::default() {
            // The mean acceleration of the exact solution.
            let share = |rate_per_s: f64| {
                if rate_per_s == 0.0 { 1.0 } else { -libm::expm1(-rate_per_s * dt_s) / (rate_per_s * dt_s) }
            };
            let Damping { linear_per_s, angular_per_s } = self.damping;
            let velocity_m_s = motion.velocity_mm_s.as_dvec2() * 1e-3 + state.residual_m_s();
            sum.linear_m_s = (sum.linear_m_s - velocity_m_s * linear_per_s) * share(linear_per_s);
            sum.spin_rad_s = (sum.spin_rad_s - motion.spin_rad_s * angular_per_s) * share(angular_per_s);
        }
        Acceleration { linear_m_s2: sum.linear_m_s, angular_rad_s2: sum.spin_rad_s }
    }

    pub(crate) fn digest(&self) -> u64 {
        let Self { force_n, torque_n_m, damping, gravity_scale, .. } = *self;
        let thrusts = self.thrusts.iter().flat_map(|Load { vector, axes, point_mm }| {
            let point_mm = point_mm.map_or(DVec2::INFINITY, |point_mm| point_mm.as_dvec2());
            [vector.x, vector.y, f64::from(*axes as u8), point_mm.x, point_mm.y]
        });
        let reals =
            [force_n.x, force_n.y, torque_n_m, damping.linear_per_s, damping.angular_per_s, gravity_scale];
        let reals = reals.into_iter().chain(self.helm_m_s2.to_array());
        digest::of_words(reals.chain(thrusts).map(|real| (real + 0.0).to_bits()))
    }
}

const THRUSTS_MAX: usize = 256;

pub(crate) fn check_thrusts(thrusts: &[Load]) -> Result<(), Error> {
    require(thrusts.len() <= THRUSTS_MAX, "thrusts", "at most 256")?;
    thrusts.iter().try_for_each(|thrust| thrust.validate("force"))
}

pub(crate) fn check_gravity_scale(scale: f64) -> Result<(), Error> {
    require(scale.abs() <= 1e6, "gravity_scale", "at most 1e6 either way")
}
