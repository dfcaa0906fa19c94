//! A body that is aboard another.
//!
//! Its place is kept in its carrier's coordinates. To the rest of the physics it is a kinematic body, whose motion is
//! worked out from that at each end of a tick.

use glam::{DVec2, IVec2};
use serde::{Deserialize, Serialize};
use stigma_protocol::{BodyId, Component, Motion};

use super::{Acceleration, MotionState};
use crate::base::TickClock;
use crate::physics::shape::unrotate;

/// The component of a passenger.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Aboard {
    pub carrier: BodyId,
    /// In the carrier's shape's coordinates, which hold whatever parts it gains or loses.
    pub motion: Motion,
}

impl Component for Aboard {
    const NAME: &'static str = "stigma-aboard";
}

/// A component. A body that has it passes through all that is joined to its `parent` or aboard that, and not just through the
/// parent itself.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SparesAssembly;

impl Component for SparesAssembly {
    const NAME: &'static str = "stigma-spares-assembly";
}

/// A carrier as a moving frame of reference.
#[derive(Clone, Copy)]
pub(crate) struct CarrierFrame {
    state: MotionState,
    centre_m: DVec2,
    direction: DVec2,
}

impl CarrierFrame {
    pub(crate) fn new(state: MotionState, centre_m: DVec2) -> Self {
        Self { state, centre_m, direction: state.motion.angle.direction() }
    }

    fn arm_m(&self, local: &Motion) -> DVec2 {
        self.direction.rotate(local.position_mm.as_dvec2() / 1e3 - self.centre_m)
    }

    /// The state of a passenger, with the acceleration that keeps it on its way over the floor.
    pub(crate) fn state_of(&self, local: &Motion, clock: &TickClock) -> MotionState {
        let (arm_m, walk_m_s) =
            (self.arm_m(local), self.direction.rotate(local.velocity_mm_s.as_dvec2() / 1e3));
        let (mut state, spin_rad_s) = (self.state, self.state.motion.spin_rad_s);
        let Acceleration { linear_m_s2, angular_rad_s2 } = state.acceleration;
        state.shift(arm_m, clock);
        state.add_velocity(arm_m.perp() * spin_rad_s + walk_m_s, clock);
        state.motion.angle = state.motion.angle + local.angle;
        state.set_spin(spin_rad_s + if local.spin_rad_s.is_finite() { local.spin_rad_s } else { 0.0 });
        let turning_m_s2 =
            arm_m.perp() * angular_rad_s2 + (2.0 * walk_m_s.perp() - arm_m * spin_rad_s) * spin_rad_s;
        state.set_acceleration(
            Acceleration { linear_m_s2: linear_m_s2 + turning_m_s2, angular_rad_s2: 0.0 },
            clock,
        );
        state
    }

    /// A change of velocity along the world's axes, along the carrier's.
    pub(crate) fn local_mm_s(&self, gain_m_s: DVec2) -> IVec2 {
        (unrotate(self.direction, gain_m_s) * 1e3).round().as_ivec2()
    }
}
