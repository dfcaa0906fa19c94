//! The description from which a joint is made.

use glam::{DVec2, I64Vec2};
use serde::{Deserialize, Serialize};
use stigma_protocol::{BodyId, SIZE_MM_MAX};

use crate::base::{Error, check_point, require};

/// What a joint holds.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum JointKind {
    /// Keeps its two anchors at one distance.
    Rod,
    /// Makes the two bodies one.
    Weld,
    /// Lets them turn about one point.
    Hinge,
    /// Lets the second slide along a line of the first, without turning.
    Slider {
        /// The line's direction, in the first body's axes.
        axis: DVec2,
    },
    /// Keeps its two anchors within a distance.
    Rope,
    /// Pushes or pulls its two anchors towards a distance.
    Spring {
        /// The force for each metre of stretch.
        stiffness_n_m: f64,
        /// The force for each m/s of stretching.
        damping_n_s_m: f64,
    },
}

/// What drives a hinge or a slider.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Motor {
    /// Of the second body against the first: rad/s for a hinge, and m/s for a slider.
    pub speed: f64,
    /// The most that it exerts: N·m for a hinge, and N for a slider.
    pub strength: f64,
}

impl Motor {
    /// A motor that keeps this speed if it is strong enough. With a speed of zero it is a brake.
    pub fn new(speed: f64, strength: f64) -> Self {
        Self { speed, strength }
    }
}

/// A joint to be made between two bodies as they stand. Start from [`JointSpec::new`].
///
/// `B` is how it names them: by id, or by their places in an [`Assembly`](crate::Assembly).
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct JointSpec<B = BodyId> {
    /// What it holds.
    pub kind: JointKind,
    /// The two bodies.
    pub bodies: [B; 2],
    /// Where it is fixed to each, in that body's shape's coordinates.
    ///
    /// A rod, rope or spring defaults to the centres of mass. The others have one point: give it on
    /// either body, or a weld takes the lighter one's centre, and a hinge or slider the second's.
    pub anchors_mm: [Option<I64Vec2>; 2],
    /// The length of a rod, rope or spring. By default it is the distance between the anchors.
    pub length_mm: Option<i64>,
    /// How far it may move from where it is made, least first: radians for a hinge, within ±179°, and
    /// metres for a slider.
    pub limits: Option<[f64; 2]>,
    /// For a hinge or a slider.
    pub motor: Option<Motor>,
    /// It breaks under a larger force. A blow counts as its impulse spread over one tick.
    pub breaking_force_n: Option<f64>,
    /// A weld, hinge or slider breaks under a larger torque. That of a hinge comes from its limits and its motor.
    pub breaking_torque_n_m: Option<f64>,
    /// Whether the two bodies also make contacts with each other. By default they do not.
    pub collide: bool,
}

impl<B> JointSpec<B> {
    /// An unbreakable joint with the default anchors.
    pub fn new(kind: JointKind, bodies: [B; 2]) -> Self {
        Self {
            kind,
            bodies,
            anchors_mm: [None; 2],
            length_mm: None,
            limits: None,
            motor: None,
            breaking_force_n: None,
            breaking_torque_n_m: None,
            collide: false,
        }
    }

    /// The same joint between other bodies.
    pub fn between<C>(&self, bodies: [C; 2]) -> JointSpec<C> {
        let Self { kind, anchors_mm, length_mm, limits, motor, collide, .. } = *self;
        let Self { breaking_force_n, breaking_torque_n_m, .. } = *self;
        JointSpec {
            kind,
            bodies,
            anchors_mm,
            length_mm,
            limits,
            motor,
            breaking_force_n,
            breaking_torque_n_m,
            collide,
        }
    }

    /// Checks every value that does not depend on the bodies.
    pub fn validate(&self) -> Result<(), Error>
    where
        B: PartialEq,
    {
        let is_load = |value: f64| (0.0..=1e60).contains(&value);
        require(self.bodies[0] != self.bodies[1], "bodies", "two different bodies")?;
        self.anchors_mm.into_iter().flatten().try_for_each(|point_mm| check_point(point_mm, "anchors"))?;
        match self.kind {
            JointKind::Slider { axis } => require(axis.try_normalize().is_some(), "axis", "a direction")?,
            JointKind::Spring { stiffness_n_m, damping_n_s_m } => {
                require(
                    is_load(stiffness_n_m) && stiffness_n_m > 0.0,
                    "stiffness",
                    "above 0 and at most 1e60",
                )?;
                require(is_load(damping_n_s_m), "damping", "from 0 to 1e60")?;
            }
            _ => {}
        }
        if let Some(length_mm) = self.length_mm {
            require(self.kind.has_length(), "length", "left out, except for a rod, rope or spring")?;
            require((1..=SIZE_MM_MAX).contains(&length_mm), "length", "from 1 mm to 1e12 m")?;
        }
        let (is_hinge, is_slider) =
            (self.kind == JointKind::Hinge, matches!(self.kind, JointKind::Slider { .. }));
        if let Some([least, most]) = self.limits {
            require(is_hinge || is_slider, "limits", "left out, except for a hinge or slider")?;
            let bound = if is_hinge { 179.001f64.to_radians() } else { 1e12 };
            require(
                -bound <= least && least <= most && most <= bound,
                "limits",
                "in order, and within ±179° or ±1e12 m",
            )?;
        }
        if let Some(Motor { speed, strength }) = self.motor {
            require(is_hinge || is_slider, "motor", "left out, except for a hinge or slider")?;
            require(speed.abs() <= 1e6, "a motor's speed", "at most 1e6 either way")?;
            require(is_load(strength), "a motor's strength", "from 0 to 1e60")?;
        }
        if let Some(torque_n_m) = self.breaking_torque_n_m {
            require(
                !self.kind.has_length(),
                "breaking_torque",
                "left out, except for a weld, hinge or slider",
            )?;
            require(is_load(torque_n_m), "breaking_torque", "from 0 to 1e60")?;
        }
        require(self.breaking_force_n.is_none_or(is_load), "breaking_force", "from 0 to 1e60")
    }

    /// How many times its rating it bears under these impulses within `dt_s`. Above 1, it breaks.
    pub(crate) fn overload(&self, impulse_n_s: f64, angular_impulse_n_m_s: f64, dt_s: f64) -> f64 {
        let share =
            |impulse: f64, rating: Option<f64>| rating.map_or(0.0, |it| impulse / (it * dt_s).max(1e-100));
        share(impulse_n_s, self.breaking_force_n).max(share(angular_impulse_n_m_s, self.breaking_torque_n_m))
    }

    pub(crate) fn can_break(&self) -> bool {
        self.breaking_force_n.is_some() || self.breaking_torque_n_m.is_some()
    }
}

impl JointKind {
    pub(crate) fn has_length(self) -> bool {
        matches!(self, Self::Rod | Self::Rope | Self::Spring { .. })
    }
}
