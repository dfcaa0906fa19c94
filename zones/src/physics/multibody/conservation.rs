//! Holds a substep to the conservation laws.
//!
//! A converged midpoint substep meets them already. Backward Euler loses angular momentum, and the correction
//! of an error or a solve that was cut short can add energy.

use glam::{DVec2, DVec3};

use super::body::RigidBody;

/// A smaller gain of energy, as a share of what there is, is rounding.
const GAIN_SHARE_MAX: f64 = 1e-12;

/// What the bodies may have at the end of a substep.
#[derive(Default)]
pub(crate) struct Budget {
    /// These two are exact if nothing else holds the bodies. The angular momentum is about the origin.
    momentum_n_s: DVec2,
    angular_momentum_n_m_s: f64,
    /// The most kinetic energy.
    pub energy_j: f64,
}

impl Budget {
    /// What `bodies` have.
    pub(crate) fn of(bodies: &[RigidBody]) -> Self {
        Self::of_loads(bodies, &vec![DVec3::ZERO; bodies.len()], 0.0)
    }

    /// The work that `anchor` does in giving bodies these momenta, if they had those of `before`.
    pub(crate) fn work_from_j(&self, before: &Self, anchor: &RigidBody) -> f64 {
        let impulse_n_s = self.momentum_n_s - before.momentum_n_s;
        let about_origin_n_m_s = self.angular_momentum_n_m_s - before.angular_momentum_n_m_s;
        let moment_n_m_s = about_origin_n_m_s - anchor.pose.position_m.perp_dot(impulse_n_s);
        anchor.velocity.dot(impulse_n_s.extend(moment_n_m_s))
    }

    /// What `bodies` have, and what their loads give them as they go at `means` for `span_s`.
    pub(super) fn of_loads(bodies: &[RigidBody], means: &[DVec3], span_s: f64) -> Self {
        let mut budget = Self::default();
        for (body, &mean) in bodies.iter().zip(means) {
            let inertia = body.inertia * body.freedom;
            let (momentum, impulse) = (inertia * body.velocity, inertia * body.acceleration * span_s);
            let midway_m = body.pose.position_m + mean.truncate() * (span_s / 2.0);
            budget.momentum_n_s += (momentum + impulse).truncate();
            budget.angular_momentum_n_m_s +=
                moment(body.pose.position_m, momentum) + moment(midway_m, impulse);
            budget.energy_j += body.twice_energy_j(body.velocity) / 2.0 + impulse.dot(mean);
        }
        budget
    }
}

/// The angular momentum about the origin of a body at `position_m`.
fn moment(position_m: DVec2, momentum: DVec3) -> f64 {
    position_m.perp_dot(momentum.truncate()) + momentum.z
}

/// The motion of one rigid body that fills the plane.
#[derive(Clone, Copy)]
struct RigidField {
    centre_m: DVec2,
    velocity: DVec3,
}

impl RigidField {
    fn at(&self, position_m: DVec2) -> DVec3 {
        self.velocity + ((position_m - self.centre_m).perp() * self.velocity.z).extend(0.0)
    }

    /// The field in which free `bodies` would have this momentum, and this angular momentum about the origin.
    fn with_momenta(bodies: &[RigidBody], momentum_n_s: DVec2, angular_momentum_n_m_s: f64) -> Self {
        let mass_kg: f64 = bodies.iter().map(|body| body.inertia.x).sum();
        let centre_m =
            bodies.iter().map(|body| body.pose.position_m * body.inertia.x).sum::<DVec2>() / mass_kg;
        let inertias = bodies.iter().map(|it| {
            it.inertia.z * it.correctable().z + it.inertia.x * it.pose.position_m.distance_squared(centre_m)
        });
        let spin_rad_s = (angular_momentum_n_m_s - centre_m.perp_dot(momentum_n_s))
            / inertias.sum::<f64>().max(1e-9 * bodies[0].inertia.z);
        Self { centre_m, velocity: (momentum_n_s / mass_kg).extend(spin_rad_s) }
    }
}

/// Gives free bodies the momenta of `budget`, and slows any down until they have no more than its energy.
pub(crate) fn enforce(bodies: &mut [RigidBody], budget: &Budget) {
    let Budget { momentum_n_s, angular_momentum_n_m_s, energy_j } = *budget;
    let is_free = bodies.iter().all(|body| body.freedom == DVec3::ONE);
    let rest = if is_free {
        let momenta = bodies.iter().map(|body| (body.pose.position_m, body.inertia * body.velocity));
        let lost_n_s = momentum_n_s - momenta.clone().map(|(_, it)| it.truncate()).sum::<DVec2>();
        let lost_n_m_s = angular_momentum_n_m_s - momenta.map(|(at_m, it)| moment(at_m, it)).sum::<f64>();
        let lost = RigidField::with_momenta(bodies, lost_n_s, lost_n_m_s);
        bodies
            .iter_mut()
            .for_each(|body| body.velocity += lost.at(body.pose.position_m) * body.correctable());
        let apart_n_m_s: f64 =
            bodies.iter().filter(|it| !it.feels_torque).map(|it| it.inertia.z * it.velocity.z).sum();
        RigidField::with_momenta(bodies, momentum_n_s, angular_momentum_n_m_s - apart_n_m_s)
    } else {
        let held = bodies.iter().filter(|body| body.freedom != DVec3::ONE);
        let holder = held.min_by_key(|body| !body.is_anchor()).expect("one body is not free");
        RigidField { centre_m: holder.pose.position_m, velocity: holder.velocity }
    };

    // Motion against `rest` is slowed first, which keeps the momenta and every constraint that `rest` keeps.
    let found_j = bodies.iter().map(|body| body.twice_energy_j(body.velocity)).sum::<f64>() / 2.0;
    let excess_j = slow_down(bodies, rest, found_j - energy_j - GAIN_SHARE_MAX * energy_j.abs());
    if is_free {
        slow_down(bodies, RigidField { velocity: rest.velocity.with_z(0.0), ..rest }, excess_j);
    }
}

/// Takes `excess_j` out of the motion of `bodies` against `rest`. Returns how much of it they did not have.
fn slow_down(bodies: &mut [RigidBody], rest: RigidField, excess_j: f64) -> f64 {
    if excess_j <= 0.0 {
        return 0.0;
    }
    let restless = |body: &RigidBody| (body.velocity - rest.at(body.pose.position_m)) * body.correctable();
    let spare_j = bodies.iter().map(|body| body.twice_energy_j(restless(body))).sum::<f64>() / 2.0;
    let kept = (1.0 - excess_j / spare_j).max(0.0).sqrt();
    bodies.iter_mut().for_each(|body| body.velocity -= restless(body) * (1.0 - kept));
    excess_j - spare_j
}
