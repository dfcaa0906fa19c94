//! How much of its group's budget an impact spends.
//!
//! The time goes into the searches that follow an impact, which grow with the bodies' spin and with how many are near.
//! The charge for those falls as restitution rises, since a gas that loses no energy shows each impact that is not exact.

use crate::physics::narrowphase::PairView;

/// An impact with no restitution spends this much, since approximating such impacts does less harm.
pub(super) const INELASTIC_COST: usize = 4;
/// The most that spin adds to the cost of an impact among a few bodies, so that their first impacts are exact at any spin.
const SWING_COST_MAX: usize = 128;
/// In a group of this many, each body has several neighbours to search among.
const CROWD_BODIES_MIN: usize = 32;
const CROWD_COST: usize = 16;
/// In a group of this many, bodies that turn by half a radian or more in a tick strike each other again and again, with no outcome
/// that anyone could foresee.
const TUMBLING_BODIES_MIN: usize = 4;
const TUMBLING_COST_PER_HALF_RAD: usize = 256;

/// `rest_s` is what is left of the tick, and `group_size` counts the bodies that have hit each other in it.
pub(super) fn of_impact(pair: &PairView, yields: [bool; 2], group_size: usize, rest_s: f64) -> usize {
    let spins_rad_s = [pair.a, pair.b].map(|it| it.trajectory.sweep_rad_s(&it.props.shape).abs());
    // Spending the budget would fuse the pair, which does not stop an anchor's spin and follows it only roughly.
    let has_spinning_anchor = (0..2).any(|side| !yields[side] && spins_rad_s[side] > 0.0);
    let spin_rad_s = if has_spinning_anchor { 0.0 } else { spins_rad_s[0] + spins_rad_s[1] };
    let restitution = pair.a.props.restitution_with(pair.b.props);
    let alone = if restitution > 0.0 { 1 } else { INELASTIC_COST }
        + ((spin_rad_s * rest_s) as usize).min(SWING_COST_MAX);

    let crowding = if group_size >= CROWD_BODIES_MIN { CROWD_COST } else { 0 };
    let half_rads =
        if group_size >= TUMBLING_BODIES_MIN { (2.0 * spin_rad_s * pair.clock.dt_s) as usize } else { 0 };
    alone + ((crowding + TUMBLING_COST_PER_HALF_RAD * half_rads) as f64 * (1.0 - restitution)) as usize
}
