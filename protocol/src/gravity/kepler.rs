//! Kepler's problem in universal variables, which serve for every conic and for a straight fall (Danby, chapter 6).
//!
//! It uses only the operations of `f64` that are exactly rounded, so that every client gets the same bits.
//! `docs/protocol.md` gives their order.

use std::f64::consts::TAU;

use glam::DVec2;

/// Newton's method needs a few. The rest are for bisection from a poor guess.
const ROUNDS_MAX: u32 = 200;
const STEP_SHARE_MAX: f64 = 1e-13;

/// Stumpff's functions c₁, c₂ and c₃, by their series near zero and their doubling formulas.
fn stumpff(mut z: f64) -> [f64; 3] {
    let mut quarterings = 0;
    while z.abs() > 0.1 && quarterings < ROUNDS_MAX {
        (z, quarterings) = (z / 4.0, quarterings + 1);
    }
    let series = |divisors: [f64; 6]| divisors.into_iter().fold(1.0, |sum, divisor| 1.0 - z * sum / divisor);
    let mut c2 = series([182.0, 132.0, 90.0, 56.0, 30.0, 12.0]) / 2.0;
    let mut c3 = series([210.0, 156.0, 110.0, 72.0, 42.0, 20.0]) / 6.0;
    let (mut c0, mut c1) = (1.0 - z * c2, 1.0 - z * c3);
    for _ in 0..quarterings {
        (c0, c1, c2, c3) = (2.0 * c0 * c0 - 1.0, c0 * c1, c1 * c1 / 2.0, (c2 + c0 * c3) / 4.0);
    }
    [c1, c2, c3]
}

/// How much a body's offset from a point mass, and its velocity, change in `time_s`, which may be negative.
pub(crate) fn along_conic(
    gravity_m3_s2: f64,
    offset_m: DVec2,
    velocity_m_s: DVec2,
    mut time_s: f64,
) -> [DVec2; 2] {
    let dot = |a: DVec2, b: DVec2| a.x * b.x + a.y * b.y;
    let start_m = dot(offset_m, offset_m).sqrt();
    if gravity_m3_s2 == 0.0 || start_m == 0.0 {
        return [velocity_m_s * time_s, DVec2::ZERO];
    }
    let binding_m2_s2 = 2.0 * gravity_m3_s2 / start_m - dot(velocity_m_s, velocity_m_s);
    if binding_m2_s2 > 0.0 {
        let period_s = TAU * gravity_m3_s2 / (binding_m2_s2 * binding_m2_s2.sqrt());
        time_s -= period_s * (time_s / period_s + 0.5).floor();
    }
    // The past is the future of the opposite velocity.
    let sign = if time_s < 0.0 { -1.0 } else { 1.0 };
    let (time_s, velocity_m_s) = (time_s * sign, velocity_m_s * sign);
    let climb_m2_s = dot(offset_m, velocity_m_s);

    // The time grows with the anomaly, so Newton's method can be kept within a bracket.
    let (mut anomaly, mut least, mut most, mut last_step) =
        (time_s / start_m, 0.0, f64::INFINITY, f64::INFINITY);
    let (mut g1, mut g2, mut g3, mut end_m) = (0.0, 0.0, 0.0, start_m);
    for _ in 0..ROUNDS_MAX {
        let [c1, c2, c3] = stumpff(binding_m2_s2 * anomaly * anomaly);
        (g1, g2, g3) = (anomaly * c1, anomaly * anomaly * c2, anomaly * anomaly * anomaly * c3);
        end_m = start_m + climb_m2_s * g1 + (gravity_m3_s2 - binding_m2_s2 * start_m) * g2;
        let late_s = start_m * g1 + climb_m2_s * g2 + gravity_m3_s2 * g3 - time_s;
        let step = late_s / end_m;
        if step.abs() <= STEP_SHARE_MAX * anomaly && end_m < f64::INFINITY {
            break;
        }
        if late_s < 0.0 {
            least = anomaly
        } else {
            most = anomaly
        }
        let newton = anomaly - step;
        let is_trusted = least < newton && newton < most && step.abs() <= last_step / 2.0;
        let halved = if most < f64::INFINITY { (least + most) / 2.0 } else { 2.0 * anomaly };
        let next = if is_trusted { newton } else { halved };
        (anomaly, last_step) = (next, (next - anomaly).abs());
    }
    let shift_m = offset_m * (-gravity_m3_s2 * g2 / start_m) + velocity_m_s * (time_s - gravity_m3_s2 * g3);
    let gain_m_s =
        offset_m * (-gravity_m3_s2 * g1 / (end_m * start_m)) + velocity_m_s * (-gravity_m3_s2 * g2 / end_m);
    [shift_m, gain_m_s * sign]
}
