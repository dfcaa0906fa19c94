//! Orbital elements.

use std::f64::consts::TAU;

use glam::DVec2;

use super::sources::PointMass;
use crate::{Angle, BodyId, offset_m};

/// The osculating elements of a body: those of the conic that it would follow round its primary alone.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Orbit {
    /// The source that it falls round.
    pub primary: BodyId,
    /// The strength of the pull between the two.
    pub gravity_m3_s2: f64,
    /// Half the long axis. It is negative if the body escapes.
    pub semi_major_axis_m: f64,
    /// 0 for a circle, and 1 or more if the body escapes or falls straight.
    pub eccentricity: f64,
    /// The least distance between the two centres.
    pub periapsis_m: f64,
    /// The direction of that point from the primary.
    pub periapsis_angle: Angle,
    /// How far the body is past that point, as the primary sees it, in the direction in which it goes.
    pub true_anomaly: Angle,
    /// Which way it goes round.
    pub is_clockwise: bool,
    /// How long until it is next at that point. If it escapes and has passed it, this is negative.
    pub time_to_periapsis_s: f64,
}

impl Orbit {
    /// The orbit of `body` round `primary`. None, if they are at one point or do not attract.
    pub fn round(primary: &PointMass, body: &PointMass) -> Option<Self> {
        let (gravity_m3_s2, from_m) =
            (body.mutual_m3_s2(primary), offset_m(body.position_mm, primary.position_mm));
        let (velocity_m_s, distance_m) = (body.velocity_m_s - primary.velocity_m_s, from_m.length());
        if gravity_m3_s2 <= 0.0 || distance_m == 0.0 {
            return None;
        }
        let sweep_m2_s = from_m.perp_dot(velocity_m_s);
        let towards_periapsis = -velocity_m_s.perp() * (sweep_m2_s / gravity_m3_s2) - from_m / distance_m;
        let eccentricity = towards_periapsis.length();
        let angle_of = |vector: DVec2| Angle::from_radians(libm::atan2(vector.y, vector.x));
        let (periapsis_angle, is_clockwise) = (angle_of(towards_periapsis), sweep_m2_s < 0.0);
        let true_anomaly = if is_clockwise {
            periapsis_angle - angle_of(from_m)
        } else {
            angle_of(from_m) - periapsis_angle
        };

        let semi_major_axis_m = 1.0 / (2.0 / distance_m - velocity_m_s.length_squared() / gravity_m3_s2);
        let (size_m, climb_m2_s) = (semi_major_axis_m.abs(), from_m.dot(velocity_m_s));
        let (e_sin, rate_rad_s) =
            (climb_m2_s / (gravity_m3_s2 * size_m).sqrt(), (gravity_m3_s2 / size_m).sqrt() / size_m);
        let parameter_m = sweep_m2_s * sweep_m2_s / gravity_m3_s2;
        let time_to_periapsis_s = if size_m > 1e8 * distance_m {
            // Barker's equation, since Kepler's loses its digits near a parabola.
            let climb_s = climb_m2_s / gravity_m3_s2;
            -climb_s * (parameter_m + climb_m2_s * climb_s / 3.0) / 2.0
        } else if semi_major_axis_m < 0.0 {
            (libm::asinh(e_sin / eccentricity) - e_sin) / rate_rad_s
        } else if eccentricity < 1e-6 {
            (-true_anomaly.radians()).rem_euclid(TAU) / rate_rad_s
        } else {
            (e_sin - libm::atan2(e_sin, 1.0 - distance_m / size_m)).rem_euclid(TAU) / rate_rad_s
        };
        Some(Self {
            primary: primary.id,
            gravity_m3_s2,
            semi_major_axis_m,
            eccentricity,
            periapsis_m: parameter_m / (1.0 + eccentricity),
            periapsis_angle,
            true_anomaly,
            is_clockwise,
            time_to_periapsis_s,
        })
    }

    fn is_closed(&self) -> bool {
        self.semi_major_axis_m > 0.0 && self.semi_major_axis_m.is_finite()
    }

    /// The greatest distance between the two centres, unless the body escapes.
    pub fn apoapsis_m(&self) -> Option<f64> {
        self.is_closed().then_some(2.0 * self.semi_major_axis_m - self.periapsis_m)
    }

    /// The time of one lap, unless the body escapes.
    pub fn period_s(&self) -> Option<f64> {
        self.is_closed()
            .then(|| TAU * self.semi_major_axis_m * (self.semi_major_axis_m / self.gravity_m3_s2).sqrt())
    }
}
