//! Recoil: what a dynamic giant takes back from the bodies that meet it as immovable.

use glam::DVec2;
use hecs::Entity;
use serde::{Deserialize, Serialize};
use stigma_protocol::BodyId;

use super::trajectory::Twist;

/// What one zone or one impact has given to a giant in this tick.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Recoil {
    pub body: BodyId,
    pub entity: Entity,
    /// A body that gave it. Recoils are summed in this order, so that rounding is repeatable.
    pub from: BodyId,
    pub gain: Twist,
    pub shift_m: DVec2,
}

/// The hecs component of a giant whose recoil is as yet too small to show. Until it does, the giant coasts as before.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct PendingRecoil {
    pub linear_m_s: DVec2,
    pub spin_rad_s: f64,
}

impl PendingRecoil {
    pub(crate) fn plus(self, other: Self) -> Self {
        Self {
            linear_m_s: self.linear_m_s + other.linear_m_s,
            spin_rad_s: self.spin_rad_s + other.spin_rad_s,
        }
    }

    /// The most that it changes the velocity of any point of a body of this reach.
    pub(crate) fn speed_m_s(self, reach_m: f64) -> f64 {
        self.linear_m_s.length() + self.spin_rad_s.abs() * reach_m
    }

    /// For digests.
    pub(crate) fn words(self) -> [u64; 3] {
        [self.linear_m_s.x, self.linear_m_s.y, self.spin_rad_s].map(|real| (real + 0.0).to_bits())
    }
}
