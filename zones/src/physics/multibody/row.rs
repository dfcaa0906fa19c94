//! A constraint that has been made linear in the velocities, for one stage of one substep.

use glam::DVec3;

/// Which part of its law a row is on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Regime {
    /// Its impulse is at its lower bound.
    Low,
    /// Its impulse is whatever holds it.
    #[default]
    Holding,
    /// Its impulse is at its upper bound.
    High,
}

/// The law `impulse = clamp(base - penalty · residual)`, where the residual is linear in two bodies' velocities.
///
/// For a spring that is the whole truth. For a rigid constraint it is one round of the augmented Lagrangian
/// method: `penalty` is huge, and `base` takes up the impulse from round to round.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Row {
    pub bodies: [usize; 2],
    /// It is zero along axes that are not free.
    pub jacobian: [DVec3; 2],
    /// The rate that anchors and locks give the measure.
    pub scripted_rate: f64,
    /// What the measure's true rate has beyond those of the Jacobian, anchors and locks.
    pub curve_rate: f64,
    pub target_rate: f64,
    pub penalty: f64,
    pub base: f64,
    pub bounds: [f64; 2],
    pub impulse: f64,
    pub regime: Regime,
    pub is_soft: bool,
}

impl Row {
    /// The rate that these velocities give the measure.
    #[inline]
    pub(super) fn rate(&self, velocities: &[DVec3]) -> f64 {
        self.jacobian[0].dot(velocities[self.bodies[0]]) + self.jacobian[1].dot(velocities[self.bodies[1]])
    }

    #[inline]
    pub(super) fn residual(&self, velocities: &[DVec3]) -> f64 {
        self.rate(velocities) + (self.scripted_rate + self.curve_rate - self.target_rate)
    }

    /// Its impulse, if it had no bounds.
    #[inline]
    pub(super) fn demand(&self, velocities: &[DVec3]) -> f64 {
        self.base - self.penalty * self.residual(velocities)
    }

    #[inline]
    pub(super) fn bounded(&self, impulse: f64) -> f64 {
        let raised = if impulse > self.bounds[0] { impulse } else { self.bounds[0] };
        if raised < self.bounds[1] { raised } else { self.bounds[1] }
    }

    #[inline]
    pub(super) fn regime_of(&self, impulse: f64) -> Regime {
        if impulse <= self.bounds[0] {
            Regime::Low
        } else if impulse >= self.bounds[1] {
            Regime::High
        } else {
            Regime::Holding
        }
    }

    /// Whether its bounds leave it no choice.
    #[inline]
    pub(super) fn is_pinned(&self) -> bool {
        self.bounds[0] == self.bounds[1] || self.penalty == 0.0
    }
}
