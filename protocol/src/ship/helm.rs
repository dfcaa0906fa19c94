//! The standard ship controls, and what they do to a ship.

use glam::DVec2;
use serde::{Deserialize, Serialize};

use crate::{Component, Motion, TickRate};

/// The position of a ship's controls. A ship's nose is its x axis.
///
/// Each axis runs from −127 to 127; −128 counts as −127. Whole numbers mean the same on both ends
/// of a connection, and cannot be NaN.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Helm {
    /// Thrust towards the nose.
    pub forward: i8,
    /// Thrust to the left of the nose.
    pub left: i8,
    /// The anticlockwise spin to reach. At zero the ship stops turning.
    pub turn: i8,
}

/// What a ship can do at full helm.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Handling {
    /// The most acceleration, in any direction.
    pub acceleration_m_s2: f64,
    /// The fastest turn.
    pub spin_rad_s: f64,
    /// How fast the spin can change.
    pub spin_change_rad_s2: f64,
}

impl Default for Handling {
    fn default() -> Self {
        Self { acceleration_m_s2: 20.0, spin_rad_s: 3.0, spin_change_rad_s2: 12.0 }
    }
}

impl Component for Handling {
    const NAME: &'static str = "handling";

    fn validate(&self) -> Result<(), String> {
        let limits = [self.acceleration_m_s2, self.spin_rad_s, self.spin_change_rad_s2];
        if limits.iter().all(|limit| (0.0..=1e6).contains(limit)) {
            return Ok(());
        }
        Err("each value of a ship's handling must be from 0 to 1e6".into())
    }
}

impl Component for Helm {
    const NAME: &'static str = "helm";
}

impl Helm {
    /// A helm from axes that run from −1 to 1. Values beyond are clamped, and NaN is zero.
    ///
    /// ```
    /// use stigma_protocol::Helm;
    ///
    /// assert_eq!(Helm::new(1.0, f32::NAN, -7.0), Helm { forward: 127, left: 0, turn: -127 });
    /// ```
    pub fn new(forward: f32, left: f32, turn: f32) -> Self {
        let axis = |value: f32| libm::roundf(value.clamp(-1.0, 1.0) * 127.0) as i8;
        Self { forward: axis(forward), left: axis(left), turn: axis(turn) }
    }

    /// An autopilot: the helm that comes nearest to an acceleration, along the world's axes, while
    /// it turns the nose to `facing`. It settles if it is asked at least four times a second.
    pub fn aiming(motion: &Motion, handling: &Handling, acceleration_m_s2: DVec2, facing: DVec2) -> Self {
        /// The spin that it asks for, for each radian that the nose is off.
        const GAIN_PER_S: f64 = 3.0;
        let nose = motion.angle.direction();
        let throttle = DVec2::new(nose.dot(acceleration_m_s2), nose.perp_dot(acceleration_m_s2));
        let throttle = throttle / handling.acceleration_m_s2.max(throttle.length());
        let off_rad =
            if facing == DVec2::ZERO { 0.0 } else { libm::atan2(nose.perp_dot(facing), nose.dot(facing)) };
        Self::new(throttle.x as f32, throttle.y as f32, (off_rad * GAIN_PER_S / handling.spin_rad_s) as f32)
    }

    /// Its thrust along the body's own axes, cut to a length of 1.
    pub(super) fn throttle(self) -> DVec2 {
        DVec2::new(fraction(self.forward), fraction(self.left)).clamp_length_max(1.0)
    }

    pub(super) fn turn_fraction(self) -> f64 {
        fraction(self.turn)
    }

    /// The acceleration through the tick that starts at `motion`, along the world's axes.
    pub fn acceleration_m_s2(self, motion: &Motion, handling: &Handling) -> DVec2 {
        motion.angle.direction().rotate(self.throttle()) * handling.acceleration_m_s2
    }

    /// The spin through the tick that starts at `motion`.
    pub fn spin_rad_s(self, motion: &Motion, handling: &Handling, rate: TickRate) -> f64 {
        let change_rad_s = handling.spin_change_rad_s2 * rate.period_s();
        (fraction(self.turn) * handling.spin_rad_s)
            .max(motion.spin_rad_s - change_rad_s)
            .min(motion.spin_rad_s + change_rad_s)
    }

    /// `motion`, known at `tick`, one tick later under this helm alone.
    ///
    /// A server also applies gravity and contacts, and keeps the fractions of a millimetre that
    /// this rounds away, so the two drift apart by up to 0.5 mm/s each tick.
    #[must_use]
    pub fn step(self, motion: &Motion, tick: u64, handling: &Handling, rate: TickRate) -> Motion {
        self.response(motion, handling, rate).step(motion, tick, rate)
    }

    /// What a ship with no [`Thruster`](super::Thruster)s does in the tick that starts at `motion`.
    pub fn response(self, motion: &Motion, handling: &Handling, rate: TickRate) -> Response {
        Response {
            acceleration_m_s2: self.acceleration_m_s2(motion, handling),
            spin_rad_s: self.spin_rad_s(motion, handling, rate),
        }
    }
}

/// What a ship does through one tick, in answer to its helm.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Response {
    /// Along the world's axes.
    pub acceleration_m_s2: DVec2,
    /// Anticlockwise.
    pub spin_rad_s: f64,
}

impl Response {
    /// `motion`, known at `tick`, one tick later.
    #[must_use]
    pub fn step(&self, motion: &Motion, tick: u64, rate: TickRate) -> Motion {
        let gain_mm_s = self.acceleration_m_s2 * (1000.0 * rate.period_s());
        let turning = Motion { spin_rad_s: self.spin_rad_s, ..*motion };
        let coasted = turning.coasted(tick, tick.saturating_add(1), rate);
        let bend_mm = gain_mm_s * (rate.period_s() / 2.0);
        Motion {
            position_mm: coasted.position_mm.saturating_add(bend_mm.round().as_i64vec2()),
            velocity_mm_s: coasted.velocity_mm_s.saturating_add(gain_mm_s.round().as_ivec2()),
            ..coasted
        }
    }
}

fn fraction(axis: i8) -> f64 {
    f64::from(axis.max(-127)) / 127.0
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Angle;

    fn fly(helm: Helm, start: Motion, ticks: u64) -> Motion {
        (0..ticks).fold(start, |now, tick| helm.step(&now, tick, &Handling::default(), TickRate::default()))
    }

    #[test]
    fn thrust_follows_the_nose() {
        let north = Motion { angle: Angle(1 << 62), ..Motion::default() };
        let end = fly(Helm::new(1.0, 0.0, 0.0), north, 64);
        assert_eq!((end.position_mm.x, end.velocity_mm_s.x), (0, 0));
        assert!((end.velocity_mm_s.y - 20_000).abs() <= 32, "{end:?}");
        assert!((end.position_mm.y - 10_000).abs() <= 64, "{end:?}");
    }

    #[test]
    fn the_autopilot_turns_the_nose_one_way_and_thrusts_another() {
        let aiming =
            |motion: &Motion| Helm::aiming(motion, &Handling::default(), DVec2::new(0.0, 5.0), -DVec2::ONE);
        let end = (0..16).fold(Motion::default(), |motion, _| fly(aiming(&motion), motion, 16));
        assert!(end.angle.direction().distance(-DVec2::ONE.normalize()) < 0.01, "{end:?}");
        let acceleration_m_s2 = aiming(&end).acceleration_m_s2(&end, &Handling::default());
        assert!(acceleration_m_s2.distance(DVec2::new(0.0, 5.0)) < 0.2, "{acceleration_m_s2}");
    }

    #[test]
    fn no_helm_beats_the_ships_limits() {
        let (helm, handling) = (Helm { forward: -128, left: -128, turn: -128 }, Handling::default());
        assert!((helm.acceleration_m_s2(&Motion::default(), &handling).length() - 20.0).abs() < 1e-12);
        assert_eq!(fly(helm, Motion::default(), 1).spin_rad_s, -12.0 / 64.0);
        assert_eq!(fly(helm, Motion::default(), 100).spin_rad_s, -3.0);
    }

    #[test]
    fn a_centred_helm_stops_the_spin_and_then_coasts() {
        let start = Motion { spin_rad_s: 2.9, velocity_mm_s: [7, -9].into(), ..Motion::default() };
        let still = fly(Helm::default(), start, 64);
        assert_eq!(still.spin_rad_s, 0.0);
        assert_eq!(fly(Helm::default(), still, 100), still.coasted(0, 100, TickRate::default()));
    }
}
