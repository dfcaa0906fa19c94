//! A joint as the multibody solver's constraints.

use glam::DVec2;
use smallvec::SmallVec;

use crate::base::TickClock;
use crate::physics::body::BodyView;
use crate::physics::joint::{Joint, JointKind, Motor, Winding};
use crate::physics::multibody::{Constraint, Law, Measure};

/// An error of less than this share of the smaller body's reach, or this angle, is left alone.
const SLOP_SHARE: f64 = 1e-6;
/// The most of an error that is corrected in one tick: in the smaller body's reaches, in the joint's own length, or in
/// radians.
const CORRECTION_SHARE_MAX: f64 = 0.5;

/// The constraints of one joint between `views`, which are the solver's `bodies`. They are the same in number and
/// order in every tick.
pub(super) fn joint_constraints(
    joint: &Joint,
    views: [&BodyView; 2],
    bodies: [usize; 2],
    clock: &TickClock,
) -> SmallVec<[Constraint; 5]> {
    let (spec, arms_m) = (&joint.spec, [0, 1].map(|side| joint.arm_m(side, views[side])));
    let reach_m = views[0].props.shape.reach_m.min(views[1].props.shape.reach_m);
    let span_m = views[0].trajectory.line_to(&views[1].trajectory, clock).0.length();
    let noise_m = 1e-9 + 1e-14 * (span_m + arms_m[0].length() + arms_m[1].length());
    // A winch takes the whole tick over its work, however many substeps that has.
    let reeled_m = match joint.winch.winding() {
        Winding::Reeling | Winding::Jumping => {
            (joint.span_m(views, 0.0, clock).0.length() - joint.length_m).abs()
        }
        _ => f64::INFINITY,
    };
    let constraint = |measure: Measure, law: Law| {
        let (slop, size) = match measure {
            Measure::Angle => (SLOP_SHARE / 8.0, 1.0),
            Measure::Distance => (SLOP_SHARE * reach_m + noise_m, reach_m.max(joint.length_m)),
            _ => (SLOP_SHARE * reach_m + noise_m, reach_m),
        };
        let correction_per_s = (CORRECTION_SHARE_MAX * size).min(reeled_m) / clock.dt_s;
        Constraint {
            bodies,
            arms_m,
            measure,
            law,
            slop,
            correction_per_s,
            winding: joint.winch.winding(),
            joint: None,
            is_iterative: false,
            may_be_iterative: false,
            force: 0.0,
        }
    };
    // The solver's angles count from the start of the tick.
    let turned_rad = (views[1].trajectory.angle(0.0) - views[0].trajectory.angle(0.0) - joint.turn).radians();
    let aligned = constraint(Measure::Angle, Law::Exactly(-turned_rad));
    let pin = [DVec2::X, DVec2::Y].map(|axis| constraint(Measure::Along(axis), Law::Exactly(0.0)));
    let driven = |measure: Measure, now: f64| {
        let limits = spec
            .limits
            .into_iter()
            .flat_map(move |[least, most]| [Law::AtLeast(least - now), Law::AtMost(most - now)]);
        let motor = spec.motor.map(|Motor { speed, strength }| Law::Motor { speed, strength });
        limits.chain(motor).map(move |law| constraint(measure, law))
    };
    let of_length = |law: Law| [constraint(Measure::Distance, law)].into_iter().collect();
    match spec.kind {
        JointKind::Weld => pin.into_iter().chain([aligned]).collect(),
        JointKind::Hinge => pin.into_iter().chain(driven(Measure::Angle, turned_rad)).collect(),
        JointKind::Slider { axis } => {
            let on_line = constraint(Measure::Plane(axis.normalize().perp()), Law::Exactly(0.0));
            [on_line, aligned].into_iter().chain(driven(Measure::Plane(axis.normalize()), 0.0)).collect()
        }
        JointKind::Rod => of_length(Law::Exactly(joint.length_m)),
        JointKind::Rope => of_length(Law::AtMost(joint.length_m)),
        JointKind::Spring { stiffness_n_m, damping_n_s_m } => {
            of_length(Law::Spring { rest_m: joint.length_m, stiffness_n_m, damping_n_s_m })
        }
    }
}
