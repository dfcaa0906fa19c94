//! One body of a client's copy.

use std::collections::VecDeque;
use std::sync::Arc;

use glam::DVec2;

use super::codec::WireError;
use super::{Appearance, BASELINES_MAX, Baseline, Components, Correction, Course, Fall, Primary};
use crate::{BodyId, Motion, PointMass, TickRate};

/// A body as a client sees it at some tick.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct SeenBody {
    /// Its identity.
    pub id: BodyId,
    /// What it looks like.
    pub appearance: Arc<Appearance>,
    /// The newest motion from the server, which has coasted or fallen to the tick that was asked for.
    pub motion: Motion,
    /// If it is aboard another, its motion in that one's coordinates.
    pub aboard: Option<Motion>,
    /// Those of its components that the game shows this player.
    pub components: Components,
    /// The acceleration with which it falls, as far as the client follows that.
    pub gravity_m_s2: DVec2,
    /// The factor on the gravity that it feels. It is zero if nothing pulls it, or if it stands on the ground.
    pub gravity_scale: f64,
}

impl Appearance {
    /// A body that looks like this, as gravity sees it.
    pub fn point_mass(&self, id: BodyId, motion: &Motion, gravity_scale: f64) -> PointMass {
        let gravity_m3_s2 = self.gravity_m3_s2.unwrap_or(0.0);
        let radius_m = self.shape.bounding_radius_mm() as f64 / 1e3 + self.centre_of_mass_m.length();
        let core_m = self.gravity_m3_s2.map_or(0.0, |_| self.shape.thickness_m() / 2.0);
        PointMass { gravity_m3_s2, radius_m, core_m, gravity_scale, ..PointMass::new(id, motion) }
    }
}

#[derive(Clone, Debug)]
pub(super) struct ReplicaBody {
    pub id: BodyId,
    pub appearance: Arc<Appearance>,
    pub components: Components,
    pub newest: StampedCourse,
    /// Earlier courses that the server may still build on, oldest first.
    pub earlier: VecDeque<StampedCourse>,
    /// What it coasts from while its primary is not in view. A datagram can come before the primary, or after it
    /// has left.
    pub stand_in: StampedCourse,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct StampedCourse {
    pub tick: u64,
    pub course: Course,
}

impl StampedCourse {
    pub(super) fn coasting(tick: u64, motion: Motion) -> Self {
        Self { tick, course: Course { motion, ..Course::default() } }
    }

    pub(super) fn at(&self, tick: u64, rate: TickRate) -> Course {
        self.course.at(self.tick, tick, rate)
    }
}

impl ReplicaBody {
    pub(super) fn aboard_at(&self, tick: u64, rate: TickRate) -> Option<Motion> {
        self.appearance.carrier.map(|_| self.newest.at(tick, rate).motion)
    }

    /// Takes a correction of `tick`. `fall_of` gives how the body goes on, from the baseline's primary.
    pub(super) fn correct(
        &mut self,
        correction: &Correction,
        fall_of: impl Fn(Option<Primary>) -> Option<Fall>,
        centre_m: Option<DVec2>,
        tick: u64,
        rate: TickRate,
    ) -> Result<(), WireError> {
        self.earlier.push_back(self.newest);
        let (baseline_tick, change_tick) = match correction.baseline {
            Baseline::Zero => (None, tick),
            Baseline::Newest { rewind_ticks } => {
                (Some(self.newest.tick), tick.saturating_sub(rewind_ticks.into()))
            }
            Baseline::Earlier { age_ticks } => (Some(tick.wrapping_sub(age_ticks)), tick),
        };
        let mut expected = Course::default();
        if let Some(baseline_tick) = baseline_tick {
            let index = self.earlier.iter().position(|earlier| earlier.tick == baseline_tick);
            // Baselines only move forward, so those before this one are done with.
            self.earlier.drain(..index.ok_or(WireError::Invalid("a correction has no baseline"))?);
            expected = self.earlier[0].at(change_tick, rate);
        }
        if self.earlier.len() == BASELINES_MAX {
            self.earlier.pop_front();
        }
        let changed = Course {
            motion: correction.delta.applied_to(&expected.motion),
            fall: fall_of(expected.primary()),
            centre_m: centre_m.unwrap_or(expected.centre_m),
        };
        if self.appearance.centre_of_mass_m != changed.centre_m {
            Arc::make_mut(&mut self.appearance).centre_of_mass_m = changed.centre_m;
        }
        let course = if change_tick == tick { changed } else { changed.at(change_tick, tick, rate) };
        self.newest = StampedCourse { tick, course };
        Ok(())
    }
}
