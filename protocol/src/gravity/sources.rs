//! The sources of gravity at one instant.

use glam::{DVec2, I64Vec2};

use super::orbit::Orbit;
use super::path::{self, Path};
use crate::{BodyId, Motion, offset_m};

/// A body as gravity sees it.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct PointMass {
    /// Its identity.
    pub id: BodyId,
    /// Its centre of mass.
    pub position_mm: I64Vec2,
    /// Its velocity. Change it to ask what a burn would do.
    pub velocity_m_s: DVec2,
    /// Its mass times the gravitational constant if it attracts others, and otherwise zero.
    pub gravity_m3_s2: f64,
    /// The radius of a circle that contains it.
    pub radius_m: f64,
    /// Half its least thickness. Within that its pull falls to zero, as in a uniform ball.
    pub core_m: f64,
    /// The factor on the gravity that it feels. It is zero for a body that gravity does not move.
    pub gravity_scale: f64,
}

impl PointMass {
    /// A point that has this motion, falls, and attracts nothing.
    pub fn new(id: BodyId, motion: &Motion) -> Self {
        let (position_mm, velocity_m_s) = (motion.position_mm, motion.velocity_mm_s.as_dvec2() / 1e3);
        Self {
            id,
            position_mm,
            velocity_m_s,
            gravity_m3_s2: 0.0,
            radius_m: 0.0,
            core_m: 0.0,
            gravity_scale: 1.0,
        }
    }

    /// The strength of the pull between it and `primary`, as it bends their motion against each other.
    pub fn mutual_m3_s2(&self, primary: &Self) -> f64 {
        self.gravity_scale * primary.gravity_m3_s2 + primary.gravity_scale * self.gravity_m3_s2
    }

    /// Its pull on what it is `towards_m` from.
    #[inline]
    pub(super) fn pull_m_s2(&self, towards_m: DVec2, cutoff_m_s2: f64) -> DVec2 {
        let square_m2 = towards_m.length_squared();
        if self.gravity_m3_s2 <= cutoff_m_s2 * square_m2 || square_m2 == 0.0 {
            return DVec2::ZERO;
        }
        let square_m2 = square_m2.max(self.core_m * self.core_m);
        towards_m * (self.gravity_m3_s2 / (square_m2 * square_m2.sqrt()))
    }
}

/// The sources of gravity at one instant. Make it once to ask about many bodies.
///
/// ```
/// use stigma_protocol::{BodyId, DVec2, I64Vec2, Motion, PointMass, Sources};
///
/// let mut earth = PointMass::new(BodyId(1), &Motion::default());
/// earth.gravity_m3_s2 = 3.986e14;
/// let mut probe = PointMass::new(BodyId(2), &Motion::default());
/// probe.position_mm = I64Vec2::new(7_000_000_000, 0);
/// probe.velocity_m_s = DVec2::new(0.0, 7546.0);
///
/// let sources = Sources::new([earth], 1e-7);
/// let orbit = sources.orbit_of(&probe).unwrap();
/// assert!(orbit.eccentricity < 1e-4);
/// let lap = sources.path_of(&probe, orbit.period_s().unwrap());
/// assert!(lap.last().offset_m.distance(DVec2::new(7e6, 0.0)) < 2.0);
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Sources {
    all: Vec<PointMass>,
    cutoff_m_s2: f64,
}

impl Sources {
    /// Those of `bodies` that attract. A pull that is under `cutoff_m_s2` is left out.
    pub fn new(bodies: impl IntoIterator<Item = PointMass>, cutoff_m_s2: f64) -> Self {
        Self { all: bodies.into_iter().filter(|it| it.gravity_m3_s2 > 0.0).collect(), cutoff_m_s2 }
    }

    /// Every source.
    pub fn all(&self) -> &[PointMass] {
        &self.all
    }

    /// Their pull at a point.
    pub fn pull_m_s2(&self, position_mm: I64Vec2) -> DVec2 {
        self.all.iter().map(|it| it.pull_m_s2(offset_m(it.position_mm, position_mm), self.cutoff_m_s2)).sum()
    }

    /// The source that a body falls round. Of any two that are heavier and in range, it is the one whose pull the other
    /// disturbs less, which is Laplace's test for a sphere of influence.
    pub fn primary_of(&self, body: &PointMass) -> Option<&PointMass> {
        self.primary_among(body, |_| true)
    }

    /// The same, of those that are `wanted`.
    pub fn primary_among(&self, body: &PointMass, wanted: impl Fn(BodyId) -> bool) -> Option<&PointMass> {
        let pull_m_s2 = |source: &PointMass, on: &PointMass| {
            source.pull_m_s2(offset_m(source.position_mm, on.position_mm), self.cutoff_m_s2)
        };
        // Of two equal masses the older is the primary, so that neither is the other's and its own.
        let heavier = self.all.iter().filter(|it| (it.gravity_m3_s2, body.id) > (body.gravity_m3_s2, it.id));
        let pulling = heavier
            .map(|it| (it, pull_m_s2(it, body)))
            .filter(|&(it, pull)| pull != DVec2::ZERO && wanted(it.id));
        let disturbance = |(source, own_m_s2): (&PointMass, DVec2),
                           (other, other_m_s2): (&PointMass, DVec2)| {
            other_m_s2.distance_squared(pull_m_s2(other, source) * source.gravity_scale)
                / own_m_s2.length_squared()
        };
        let better = |best, next| if disturbance(next, best) < disturbance(best, next) { next } else { best };
        pulling.reduce(better).map(|(it, _)| it)
    }

    /// The orbit that a body would keep round its primary if nothing else pulled. None, if nothing draws it in.
    pub fn orbit_of(&self, body: &PointMass) -> Option<Orbit> {
        Orbit::round(self.primary_of(body).filter(|_| body.gravity_scale > 0.0)?, body)
    }

    /// Where a body goes in the next `duration_s`, as all the sources pull it and each other.
    pub fn path_of(&self, body: &PointMass, duration_s: f64) -> Path {
        path::forecast(body, &self.all, self.primary_of(body).map(|it| it.id), self.cutoff_m_s2, duration_s)
    }
}
