//! What a client believes of one body.

use stigma_protocol::wire::{BASELINES_MAX, Correction, Slot};
use stigma_protocol::{DVec2, I64Vec2, Motion, TickRate, offset_m};
use stigma_zones::Body;

/// An error that matters even next to the viewer.
const TOLERANCE_M: f64 = 0.01;
/// An error that matters, as a share of the distance: about a pixel, on a screen that shows both.
const TOLERANCE_SHARE: f64 = 0.001;
/// An error in velocity counts as the distance that it makes in this time.
const LOOKAHEAD_S: f64 = 0.25;
/// An error too small to see is put right after this long, so that every copy ends up exact.
const PATIENCE_S: f64 = 1.0;

/// A motion that was sent.
#[derive(Clone, Copy)]
pub(super) struct Sample {
    tick: u64,
    motion: Motion,
    /// How many were sent for the body before it.
    serial: u64,
}

impl Sample {
    fn at(&self, tick: u64, rate: TickRate) -> Motion {
        self.motion.coasted(self.tick, tick, rate)
    }
}

/// A body that a client has been told of.
///
/// The client holds `confirmed` or any later sample. The server assumes the newest, and sends
/// again only once a receipt shows that to be lost.
pub(super) struct Tracked {
    pub(super) slot: Slot,
    /// The number of the sight in which it entered, from 1.
    pub(super) sight: u64,
    /// As its entry gave it.
    pub(super) centre_of_mass_m: DVec2,
    radius_m: f64,
    confirmed: Sample,
    newest: Sample,
    /// The samples from this tick on all describe the same coast.
    path_tick: u64,
    is_newest_lost: bool,
    wrong_since_tick: Option<u64>,
}

impl Tracked {
    pub(super) fn new(slot: Slot, sight: u64, body: Body, tick: u64) -> Self {
        let entry = Sample { tick, motion: body.motion(), serial: 0 };
        Self {
            slot,
            sight,
            centre_of_mass_m: body.centre_of_mass_m(),
            radius_m: body.shape().bounding_radius_mm() as f64 / 1000.0,
            confirmed: entry,
            newest: entry,
            path_tick: tick,
            is_newest_lost: false,
            wrong_since_tick: None,
        }
    }

    /// Whether the client's copy is exact, whatever becomes of the updates on their way.
    pub(super) fn is_settled(&self, actual: &Motion, tick: u64, rate: TickRate) -> bool {
        self.confirmed.tick >= self.path_tick && self.newest.at(tick, rate) == *actual
    }

    /// How badly a viewer at `viewer_mm` needs a correction. From 1 up, one is due.
    pub(super) fn urgency(&mut self, actual: &Motion, tick: u64, rate: TickRate, viewer_mm: I64Vec2) -> f64 {
        let believed = if self.is_newest_lost { &self.confirmed } else { &self.newest }.at(tick, rate);
        if believed == *actual && !self.is_newest_lost {
            self.wrong_since_tick = None;
            return 0.0;
        }
        let drift_m_s = (actual.velocity_mm_s.as_dvec2() - believed.velocity_mm_s.as_dvec2()).length()
            / 1000.0
            + (actual.spin_rad_s - believed.spin_rad_s).abs() * self.radius_m;
        let error_m = offset_m(actual.position_mm, believed.position_mm).length()
            + (actual.angle - believed.angle).radians().abs() * self.radius_m
            + drift_m_s * LOOKAHEAD_S;
        let distance_m = (offset_m(actual.position_mm, viewer_mm).length() - self.radius_m).max(0.0);
        let wrong_s = (tick - *self.wrong_since_tick.get_or_insert(tick)) as f64 * rate.period_s();
        error_m / (TOLERANCE_M + TOLERANCE_SHARE * distance_m)
            + wrong_s / PATIENCE_S
            + f64::from(self.is_newest_lost)
    }

    /// What gives the client `actual`, from what it is known to hold.
    pub(super) fn correction(&self, actual: &Motion, tick: u64, rate: TickRate) -> Correction {
        if self.newest.serial - self.confirmed.serial < BASELINES_MAX as u64 {
            Correction::between(self.slot, tick - self.confirmed.tick, &self.confirmed.at(tick, rate), actual)
        } else {
            Correction::between(self.slot, 0, &Motion::default(), actual)
        }
    }

    pub(super) fn note_sent(&mut self, motion: Motion, tick: u64, rate: TickRate) -> Sample {
        if self.newest.at(tick, rate) != motion {
            self.path_tick = tick;
        }
        self.newest = Sample { tick, motion, serial: self.newest.serial + 1 };
        (self.is_newest_lost, self.wrong_since_tick) = (false, None);
        self.newest
    }

    pub(super) fn note_arrived(&mut self, sample: &Sample) {
        // An older sample is from before the body left the view and came back.
        if sample.tick > self.confirmed.tick {
            self.confirmed = *sample;
        }
    }

    pub(super) fn note_lost(&mut self, sample: &Sample) {
        self.is_newest_lost |= sample.tick == self.newest.tick && self.confirmed.tick < self.path_tick;
    }
}
