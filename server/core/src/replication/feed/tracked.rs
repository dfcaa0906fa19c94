//! What a client believes of one body.

use std::sync::Arc;

use stigma_protocol::wire::{
    Appearance, BASELINES_MAX, Baseline, Correction, Course, Delta, Fall, REWIND_TICKS_MAX, Slot, Tagged,
};
use stigma_protocol::{DVec2, Motion, TickRate, offset_m};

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
/// A falling body's copy is kept within this, and this share of its distance, if that takes few corrections.
const FINE_M: f64 = 0.015;
const FINE_SHARE: f64 = 5e-7;
/// It gets such a correction at most this often. A body that its conic suits badly has the usual tolerance.
const FINE_GAP_S: f64 = 30.0;
/// A primary's error is in all its satellites', so it is held this many times as finely.
const PRIMARY_FACTOR: f64 = 3.0;
/// Two falls that differ by less than these are the same, but for rounding.
const SAME_M: f64 = 0.005;
const SAME_M_S: f64 = 1e-4;
/// A falling body is checked again after a quarter of the time since its last correction, but within these bounds.
const CHECK_GAPS_S: [f64; 2] = [0.125, 8.0];

/// A course at a tick.
#[derive(Clone, Copy)]
pub(super) struct Sample {
    tick: u64,
    course: Course,
    /// How many samples were sent for the body before this one.
    serial: u64,
}

impl Sample {
    fn at(&self, tick: u64, rate: TickRate) -> Course {
        self.course.at(self.tick, tick, rate)
    }

    fn leads_to(&self, course: &Course, tick: u64, rate: TickRate) -> bool {
        // Neither of these changes along a course, and they spare most of the solving of conics.
        let (ours, theirs) = (&self.course.motion, &course.motion);
        ours.spin_rad_s == theirs.spin_rad_s
            && (course.fall.is_some() || ours.velocity_mm_s == theirs.velocity_mm_s)
            && is_same(&self.at(tick, rate), course)
    }
}

/// Whether two courses are measured from the same body.
fn is_same_frame(one: &Course, other: &Course) -> bool {
    one.primary().map(|it| it.body) == other.primary().map(|it| it.body)
}

/// Whether two coasts are equal, or two falls are as nearly equal as their rounding lets them be.
fn is_same(one: &Course, other: &Course) -> bool {
    if one.fall.is_none() || other.fall.is_none() {
        return one == other;
    }
    is_same_frame(one, other)
        && one.centre_m == other.centre_m
        && (one.motion.angle, one.motion.spin_rad_s) == (other.motion.angle, other.motion.spin_rad_s)
        && offset_m(one.motion.position_mm, other.motion.position_mm).length() <= SAME_M
        && one.velocity_m_s().distance(other.velocity_m_s()) <= SAME_M_S
}

/// What is known of a body besides its course, when its copy is judged.
#[derive(Clone, Copy)]
pub(super) struct Circumstances {
    /// How far it is from the centre of the nearest view, or its nearest satellite has been.
    pub(super) gap_m: f64,
    /// Whether something has changed its course since its copy was last found right.
    pub(super) was_moved: bool,
    /// Whether that was in the last step.
    pub(super) is_pushed: bool,
}

/// How a client's copy of a body's motion stands.
pub(super) enum CopyState {
    /// It is exact, unless what is on its way is lost.
    Exact,
    /// The body falls freely, and its copy is near enough until it is checked again.
    Falling { check_tick: u64 },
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
    /// Whether the game chooses who is sent any of them.
    pub(super) has_chosen: bool,
    pub(super) radius_m: f64,
    /// The least distance from a view that a body which falls round it has had.
    pub(super) satellite_gap_m: f64,
    confirmed: Sample,
    newest: Sample,
    /// The true motion when it was last judged.
    judged: Sample,
    /// Whether that had left the coast of the judgement before, which means that the body was being pushed.
    had_strayed: bool,
    /// The samples from this tick on all describe the same course.
    path_tick: u64,
    is_newest_lost: bool,
    due_since_tick: Option<u64>,
}

impl Tracked {
    pub(super) fn new(
        sight: u64,
        SpawnSnapshot { appearance, components, radius_m, has_chosen, .. }: SpawnSnapshot,
        course: Course,
        tick: u64,
    ) -> Self {
        let entry = Sample { tick, course, serial: 0 };
        Self {
            sight,
            radius_m,
            satellite_gap_m: f64::INFINITY,
            appearance,
            components,
            is_queued: false,
            has_chosen,
            confirmed: entry,
            newest: entry,
            judged: entry,
            had_strayed: false,
            path_tick: tick,
            is_newest_lost: false,
            due_since_tick: None,
        }
    }

    /// Loads a word from each of its cache lines that a judgement reads.
    pub(super) fn prefetch(&self) {
        for Sample { tick, course, .. } in [&self.confirmed, &self.newest, &self.judged] {
            std::hint::black_box((*tick, course.fall.is_some(), course.motion.position_mm.x));
        }
        std::hint::black_box((self.sight, self.radius_m));
    }

    pub(super) fn is_falling(&self) -> bool {
        self.newest.course.fall.is_some()
    }

    /// Whether the client's copy is right, whatever becomes of the updates on their way.
    #[inline]
    pub(super) fn is_settled(&self, actual: &Course, tick: u64, rate: TickRate) -> bool {
        self.confirmed.tick >= self.path_tick
            && !self.is_newest_lost
            && self.newest.leads_to(actual, tick, rate)
    }

    /// Compares the client's copy with the `actual` course.
    pub(super) fn judge(
        &mut self,
        actual: &Course,
        tick: u64,
        rate: TickRate,
        it: Circumstances,
    ) -> CopyState {
        let is_falling = actual.fall.is_some();
        let has_strayed = if is_falling { it.is_pushed } else { !self.judged.leads_to(actual, tick, rate) };
        let had_strayed = std::mem::replace(&mut self.had_strayed, has_strayed);
        self.judged = Sample { tick, course: *actual, serial: 0 };
        let believed = if self.is_newest_lost { &self.confirmed } else { &self.newest }.at(tick, rate);
        if !is_falling && believed == *actual && !self.is_newest_lost {
            self.due_since_tick = None;
            self.had_strayed = false;
            return CopyState::Exact;
        }
        let tolerance_m = TOLERANCE_M + TOLERANCE_SHARE * it.gap_m;
        let is_comparable = is_same_frame(&believed, actual) && believed.fall.is_some() == is_falling;
        let error_m = if is_comparable { self.error_m(&believed, actual) } else { tolerance_m };
        let age_s = (tick - self.newest.tick) as f64 * rate.period_s();
        let is_tolerable = error_m < tolerance_m
            && !self.is_newest_lost
            && !(is_falling && self.is_too_coarse(error_m, age_s, it));
        if has_strayed && is_tolerable {
            return CopyState::Close;
        }
        // Once nothing pushes it, even an error too small to see is put right, so that it does not grow.
        if is_falling && is_tolerable && (!it.was_moved || is_same(&believed, actual)) {
            self.due_since_tick = None;
            let gap_s = (age_s / 4.0).clamp(CHECK_GAPS_S[0], CHECK_GAPS_S[1]);
            return CopyState::Falling { check_tick: tick + (gap_s / rate.period_s()) as u64 };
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

    fn error_m(&self, believed: &Course, actual: &Course) -> f64 {
        let (ours, theirs) = (&believed.motion, &actual.motion);
        let shift_m = actual.centre_m - believed.centre_m;
        // A centre of mass seldom moves, and a sine is dear.
        let shift_m = if shift_m == DVec2::ZERO { shift_m } else { ours.angle.direction().rotate(shift_m) };
        let drift_m_s = believed.velocity_m_s().distance(actual.velocity_m_s())
            + (theirs.spin_rad_s - ours.spin_rad_s).abs() * self.radius_m;
        offset_m(theirs.position_mm, ours.position_mm).distance(shift_m)
            + (theirs.angle - ours.angle).radians().abs() * self.radius_m
            + drift_m_s * LOOKAHEAD_S
    }

    /// Whether a falling body is due one of its rare, fine corrections.
    fn is_too_coarse(&self, error_m: f64, age_s: f64, it: Circumstances) -> bool {
        let factor = if self.satellite_gap_m.is_finite() { PRIMARY_FACTOR } else { 1.0 };
        error_m > ((FINE_M + FINE_SHARE * it.gap_m) / factor).max(SAME_M)
            && age_s >= FINE_GAP_S / (factor * factor)
    }

    /// A correction from what the client is known to hold, the course that it gives them, and that of its baseline.
    pub(super) fn correction(
        &self,
        slot: Slot,
        actual: &Course,
        precision: Precision,
        tick: u64,
        rate: TickRate,
    ) -> (Correction, Course, Course) {
        let (unconfirmed, known) = (self.newest.serial - self.confirmed.serial, &self.confirmed.course);
        if unconfirmed == 0 && matches!(precision, Precision::Exact) && known.fall.or(actual.fall).is_none() {
            return (self.rewound(slot, &actual.motion, tick, rate), *actual, *known);
        }
        let baseline = match unconfirmed {
            _ if !is_same_frame(known, actual) || unconfirmed >= BASELINES_MAX as u64 => Baseline::Zero,
            0 => Baseline::Newest { rewind_ticks: 0 },
            _ => Baseline::Earlier { age_ticks: tick - self.confirmed.tick },
        };
        let start =
            if baseline == Baseline::Zero { Course::default() } else { self.confirmed.at(tick, rate) };
        let (mut delta, mut fall) = (Delta::between(&start.motion, &actual.motion), actual.fall);
        if let Precision::Within { tolerance_m } = precision {
            let error_m = tolerance_m * ROUNDING_SHARE;
            delta = delta.rounded(error_m * 1e3, error_m * 1e3 / LOOKAHEAD_S, error_m / self.radius_m);
            fall = fall.map(|it| Fall { fraction: [0; 2], ..it });
        }
        let given = Course { motion: delta.applied_to(&start.motion), fall, centre_m: actual.centre_m };
        (Correction { slot, baseline, delta }, given, start)
    }

    /// An exact correction from one coast to another. Its delta is shortest at the tick at which the motion changed,
    /// so it looks back for that.
    fn rewound(&self, slot: Slot, actual: &Motion, tick: u64, rate: TickRate) -> Correction {
        let from = |rewind_ticks: u8| {
            let then = tick - u64::from(rewind_ticks);
            let delta =
                Delta::between(&self.confirmed.at(then, rate).motion, &actual.coasted(tick, then, rate));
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
        best
    }

    pub(super) fn note_sent(&mut self, course: Course, tick: u64, rate: TickRate) -> Sample {
        if !self.newest.leads_to(&course, tick, rate) {
            self.path_tick = tick;
        }
        self.newest = Sample { tick, course, serial: self.newest.serial + 1 };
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
        // Two samples of one fall are only nearly the same, and part with time.
        let is_needed = self.confirmed.tick < self.path_tick || self.is_falling();
        self.is_newest_lost |= sample.tick == self.newest.tick && is_needed;
        self.is_newest_lost
    }
}
