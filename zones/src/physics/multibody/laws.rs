//! What each [`Law`] asks of a [`Row`], in each of the two stages.

use super::body::RigidBody;
use super::constraint::{Constraint, Gradient, Law};
use super::row::Row;
use crate::physics::joint::Winding;

/// A winch has this share of a rigid row's penalty, so that it stalls against a contact.
const WINCH_SHARE: f64 = 1e-3;
/// The share of its last impulse that a rigid row starts from. The rest is forgotten, so that constraints which
/// repeat each other do not keep a strain between them for ever.
const WARM_SHARE: f64 = 0.75;
/// The share of its error that an iterative constraint corrects in a substep. More would make a pile shake.
const ITERATIVE_CORRECTION_SHARE: f64 = 0.025;

/// A one-step theta method.
#[derive(Clone, Copy)]
pub(super) struct Scheme {
    pub span_s: f64,
    /// How far through the substep forces are taken: a half for the midpoint rule, and 1 for backward Euler.
    pub theta: f64,
    /// The share of its usual speed at which a constraint corrects an error.
    pub haste: f64,
}

/// Makes a row soft, with this much impulse for each unit of its rate.
fn soften(row: &mut Row, penalty: f64, base: f64) {
    row.is_soft = true;
    row.base = base * if penalty > row.penalty { row.penalty / penalty } else { 1.0 };
    row.penalty = row.penalty.min(penalty);
}

/// Sets what a row asks of the mean velocities.
pub(super) fn set_motion_law(row: &mut Row, constraint: &Constraint, gradient: &Gradient, scheme: Scheme) {
    let (Scheme { span_s, theta, haste }, value) = (scheme, gradient.values[0]);
    let share = if constraint.is_iterative { ITERATIVE_CORRECTION_SHARE } else { 1.0 };
    let correction = |error: f64| {
        let excess = error - error.clamp(-constraint.slop, constraint.slop);
        (-excess * share / span_s).clamp(-constraint.correction_per_s, constraint.correction_per_s) * haste
    };
    row.bounds = [f64::NEG_INFINITY, f64::INFINITY];
    row.base = WARM_SHARE * row.impulse;
    match constraint.law {
        Law::Exactly(wanted) => row.target_rate = correction(value - wanted),
        Law::AtLeast(limit) | Law::AtMost(limit) => {
            let room = constraint.sign() * (value - limit);
            row.target_rate = if room > 0.0 { -room / span_s } else { correction(room) };
            row.bounds[0] = 0.0;
        }
        Law::Spring { rest_m, stiffness_n_m, damping_n_s_m } => {
            let penalty = span_s * (stiffness_n_m * theta * span_s + damping_n_s_m);
            soften(row, penalty, -span_s * stiffness_n_m * (value - rest_m));
        }
        Law::Motor { speed, strength } => {
            row.target_rate = speed;
            row.bounds = [-strength * span_s, strength * span_s];
        }
        Law::Friction { .. } => {}
    }
    if constraint.winding != Winding::Still && !row.is_soft {
        soften(row, row.penalty * WINCH_SHARE, 0.0);
    }
}

/// Sets what a row asks of the final velocities. Its bounds are on its impulse together with that of `first`, so
/// it may take back a push that has made its bodies part. `mean_rate` is how fast the measure has changed in the
/// first stage.
pub(super) fn set_projection_law(
    row: &mut Row,
    constraint: &Constraint,
    gradient: &Gradient,
    first: &Row,
    mean_rate: f64,
    bodies: &[RigidBody],
    scheme: Scheme,
) {
    row.bounds = first.bounds.map(|bound| bound - first.impulse);
    if constraint.winding == Winding::Reeling {
        row.target_rate = mean_rate;
    }
    match constraint.law {
        Law::AtLeast(limit) | Law::AtMost(limit) => {
            if first.impulse == 0.0 && constraint.sign() * (gradient.values[1] - limit) > constraint.slop {
                row.bounds = [0.0; 2];
            }
        }
        Law::Spring { damping_n_s_m, .. } => {
            // The midpoint rule would make a damper that can stop its bodies within a substep bounce them instead. So
            // the stronger it is, the nearer they end to their mean rate.
            let grip = damping_n_s_m * constraint.compliance(&gradient.jacobian, bodies) * scheme.span_s;
            soften(row, scheme.span_s * damping_n_s_m * grip / (1.0 + grip), 0.0);
            row.target_rate = mean_rate;
        }
        Law::Motor { speed, .. } => row.target_rate = speed,
        Law::Exactly(_) | Law::Friction { .. } => {}
    }
}
