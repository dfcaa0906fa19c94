//! Point gravity, which rapier leaves to its user.

use rapier2d::prelude::*;

/// The bodies that attract others. Each is asked about every body, which suits a few planets.
pub(crate) struct Gravity {
    sources: Vec<(RigidBodyHandle, f32)>,
    cutoff_m_s2: f32,
}

impl Gravity {
    pub(crate) fn new(cutoff_m_s2: f64) -> Self {
        Self { sources: Vec::new(), cutoff_m_s2: cutoff_m_s2 as f32 }
    }

    pub(crate) fn add(&mut self, source: RigidBodyHandle, pull_m3_s2: f64) {
        self.sources.push((source, pull_m3_s2 as f32));
    }

    /// Adds one tick's pull to the velocities, in one pass. That is cheaper than setting forces.
    pub(crate) fn pull(&mut self, bodies: &mut RigidBodySet, dt_s: f32) {
        self.sources.retain(|&(source, _)| bodies.contains(source));
        if self.sources.is_empty() {
            return;
        }
        let wells: Vec<_> = self
            .sources
            .iter()
            .map(|&(source, pull_m3_s2)| (bodies[source].center_of_mass(), pull_m3_s2))
            .collect();
        for (_, body) in bodies.iter_mut().filter(|(_, body)| body.is_dynamic() && !body.is_sleeping()) {
            let mut total_m_s2 = Vector::ZERO;
            for &(centre_m, pull_m3_s2) in &wells {
                let towards_m = centre_m - body.center_of_mass();
                let distance_m2 = towards_m.length_squared();
                if distance_m2 > 0.0 && pull_m3_s2 >= self.cutoff_m_s2 * distance_m2 {
                    total_m_s2 += towards_m * (pull_m3_s2 / distance_m2 / distance_m2.sqrt());
                }
            }
            body.set_linvel(body.linvel() + total_m_s2 * dt_s, false);
        }
    }
}
