//! What a client believes of one body.

use std::sync::Arc;

use stigma_protocol::wire::{
    Appearance, BASELINES_MAX, Baseline, Correction, Delta, REWIND_TICKS_MAX, Slot, Tagged,
};
use stigma_protocol::{Motion, TickRate, offset_m};

use super::reader::SpawnSnapshot;

/// An error that matters even next to the viewer.
const TOLERANCE_M: f64 = 0.01;
/// An error that matters, as a share of the distance: about a pixel, on a screen that shows both.
const TOLERANCE_SHARE: f64 = 0.001;
/// An error in velocity counts as the distance that it makes in this time.
const LOOKAHEAD_S: f64 = 0.25;
/// Rounding may use this share of the tolerance on each axis and quantity.
const ROUNDING_SHARE: f64 = 0.25;
/// A correction that has waited this long counts as twice as urgent, so that none waits for ever.
const PATIENCE_S: f64 = 0.125;

/// A motion at a tick.
#[derive(Clone, Copy)]
pub(super) struct Sample {
    tick: u64,
    motion: Motion,
    /// How many samples were sent for the body before this one.
    serial: u64,
}

impl Sample {
    fn at(&self, tick: u64, rate: TickRate) -> Motion {
        self.motion.coasted(self.tick, tick, rate)
    }

    fn leads_to(&self, motion: &Motion, tick: u64, rate: TickRate) -> bool {
        self.motion.velocity_mm_s == motion.velocity_mm_s && self.at(tick, rate) == *motion
    }
}

/// How a client's copy of a body's motion stands.
pub(super) enum CopyState {
    /// It is exact, unless what is on its way is lost.
    Exact,
    /// The body is being pushed, and the error does not show yet.
    Close,
    /// A correction is due. The more urgent goes first.
    Due { urgency: f64, precision: Precision },
}

#[derive(Clone, Copy)]
pub(super) enum Precision {
    Exact,
    /// For a body that will have left this path by the next update anyway.
    Within {
        tolerance_m: f64,
    },
}

/// A body that a client has been told of.
///
/// The client holds `confirmed` or any later sample. The server assumes the newest, and sends
/// again only once a receipt shows that to be lost.
pub(super) struct Tracked {
    /// The number of the sight in which it entered, from 1.
    pub(super) sight: u64,
    pub(super) appearance: Arc<Appearance>,
    pub(super) components: Arc<[Tagged]>,
    /// Whether it waits to have those two compared with the body's.
    pub(super) is_queued: bool,
    pub(super) radius_m: f64,
    confirmed: Sample,
    newest: Sample,
    /// The true motion when it was last judged.
    judged: Sample,
    /// Whether that had left the coast of the judgement before, which means that the body was being pushed.
    had_strayed: bool,
    /// The samples from this tick on all describe the same coast.
    path_tick: u64,
    is_newest_lost: bool,
    due_since_tick: Option<u64>,
}

impl Tracked {
    pub(super) fn new(
        sight: u64,
        SpawnSnapshot { appearance, components, motion, radius_m, .. }: SpawnSnapshot,
        tick: u64,
    ) -> Self {
        let entry = Sample { tick, motion, serial: 0 };
        Self {
            sight,
            radius_m,
            appearance,
            components,
            is_queued: false,
            confirmed: entry,
            newest: entry,
            judged: entry,
            had_strayed: false,
            path_tick: tick,
            is_newest_lost: false,
            due_since_tick: None,
        }
    }

    /// Whether the client's copy is exact, whatever becomes of the updates on their way.
    #[inline]
    pub(super) fn is_settled(&self, actual: &Motion, tick: u64, rate: TickRate) -> bool {
        self.confirmed.tick >= self.path_tick && self.newest.leads_to(actual, tick, rate)
    }

    /// Compares the client's copy with the `actual` motion. `distance_m` is from the centre of the nearest view to the
    /// body's.
    pub(super) fn judge(&mut self, actual: &Motion, tick: u64, rate: TickRate, distance_m: f64) -> CopyState {
        let has_strayed = !self.judged.leads_to(actual, tick, rate);
        let had_strayed = std::mem::replace(&mut self.had_strayed, has_strayed);
        self.judged = Sample { tick, motion: *actual, serial: 0 };
        let believed = if self.is_newest_lost { &self.confirmed } else { &self.newest }.at(tick, rate);
        if believed == *actual && !self.is_newest_lost {
            self.due_since_tick = None;
            self.had_strayed = false;
            return CopyState::Exact;
        }
        let drift_m_s = (actual.velocity_mm_s.as_dvec2() - believed.velocity_mm_s.as_dvec2()).length()
            / 1000.0
            + (actual.spin_rad_s - believed.spin_rad_s).abs() * self.radius_m;
        let error_m = offset_m(actual.position_mm, believed.position_mm).length()
            + (actual.angle - believed.angle).radians().abs() * self.radius_m
            + drift_m_s * LOOKAHEAD_S;
        let tolerance_m = TOLERANCE_M + TOLERANCE_SHARE * (distance_m - self.radius_m).max(0.0);
        // Once it coasts, even an error too small to see is put right, so that every copy ends up exact.
        if has_strayed && error_m < tolerance_m && !self.is_newest_lost {
            return CopyState::Close;
        }
        let waited_s = (tick - *self.due_since_tick.get_or_insert(tick)) as f64 * rate.period_s();
        CopyState::Due {
            urgency: (1.0 + error_m / tolerance_m) * (1.0 + waited_s / PATIENCE_S),
            precision: if has_strayed && had_strayed {
                Precision::Within { tolerance_m }
            } else {
                Precision::Exact
            },
        }
    }

    /// A correction from what the client is known to hold, and the motion that it gives them.
    pub(super) fn correction(
        &self,
        slot: Slot,
        actual: &Motion,
        precision: Precision,
        tick: u64,
        rate: TickRate,
    ) -> (Correction, Motion) {
        let unconfirmed = self.newest.serial - self.confirmed.serial;
        if unconfirmed == 0 && matches!(precision, Precision::Exact) {
            // The delta is shortest at the tick at which the motion changed, so look back for that.
            let from = |rewind_ticks: u8| {
                let then = tick - u64::from(rewind_ticks);
                let delta = Delta::between(&self.confirmed.at(then, rate), &actual.coasted(tick, then, rate));
                Correction { slot, baseline: Baseline::Newest { rewind_ticks }, delta }
            };
            let tries =
                (0..=REWIND_TICKS_MAX).take_while(|&ticks| u64::from(ticks) <= tick - self.confirmed.tick);
            let mut best = from(0);
            let size_mm = |it: &Correction| it.delta.position_mm.as_dvec2().abs().element_sum();
            for other in tries.skip(1).map(from) {
                if size_mm(&other) >= size_mm(&best) {
                    break;
                }
                best = other;
            }
            return (best, *actual);
        }
        let baseline = match unconfirmed {
            0 => Baseline::Newest { rewind_ticks: 0 },
            _ if unconfirmed < BASELINES_MAX as u64 => {
                Baseline::Earlier { age_ticks: tick - self.confirmed.tick }
            }
            _ => Baseline::Zero,
        };
        let start =
            if baseline == Baseline::Zero { Motion::default() } else { self.confirmed.at(tick, rate) };
        let mut delta = Delta::between(&start, actual);
        if let Precision::Within { tolerance_m } = precision {
            let error_m = tolerance_m * ROUNDING_SHARE;
            delta = delta.rounded(error_m * 1e3, error_m * 1e3 / LOOKAHEAD_S, error_m / self.radius_m);
        }
        (Correction { slot, baseline, delta }, delta.applied_to(&start))
    }

    pub(super) fn note_sent(&mut self, motion: Motion, tick: u64, rate: TickRate) -> Sample {
        if !self.newest.leads_to(&motion, tick, rate) {
            self.path_tick = tick;
        }
        self.newest = Sample { tick, motion, serial: self.newest.serial + 1 };
        self.is_newest_lost = false;
        self.due_since_tick = None;
        self.newest
    }

    pub(super) fn note_arrived(&mut self, sample: &Sample) {
        // An older sample is of a body that had this slot before.
        if sample.tick > self.confirmed.tick {
            self.confirmed = *sample;
        }
    }

    /// Says whether the body must now be sent again.
    pub(super) fn note_lost(&mut self, sample: &Sample) -> bool {
        self.is_newest_lost |= sample.tick == self.newest.tick && self.confirmed.tick < self.path_tick;
        self.is_newest_lost
    }
}
