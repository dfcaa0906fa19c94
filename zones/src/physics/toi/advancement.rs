//! The time of impact of two bodies, by conservative advancement (Mirtich).
//!
//! Measure the gap, advance for as long as it provably cannot close, and measure again. The bound is exact to
//! first order, so a few steps reach a micrometre.
//!
//! In a crowd most predictions are void long before their time. So a search between two convex bodies pauses whenever
//! they are clear of each other, and goes on only if neither has been deflected by then.

use glam::DVec2;

use crate::physics::narrowphase::{PairView, PieceIndices, Proximity};
use crate::physics::shape::{PlacedPiece, Pose};

/// Enough for hundreds of turns within one tick. Past it the pieces count as missing each other.
const STEPS_MAX: u32 = 4096;

const CREEP_TOLERANCES: f64 = 16.0;

/// What counts as an impact for one pair.
#[derive(Clone, Copy)]
pub(super) struct ToiRule {
    /// The pair is in contact, so only a shock or a deep overlap is an impact.
    pub is_touching: bool,
    /// Whether a shock passes through a contact at once, or only once the bodies have sunk in.
    pub passes_shocks: bool,
    /// One of the bodies is in a zone, and skims over what it barely overlaps.
    pub may_graze: bool,
    /// The bodies are not in contact, and have not met in this tick.
    pub is_apart: bool,
    /// A gap of at most this at the start of the tick is a contact, closing or not.
    pub touch_m: f64,
    /// How far bodies in contact sink in before that is an impact.
    pub sink_m: f64,
    pub load_m_s2: f64,
}

/// A time of impact, and the pieces that meet then.
#[derive(Clone, Copy, Debug)]
pub(super) struct Toi {
    pub time_s: f64,
    pub pieces: PieceIndices,
    /// These pieces were resting on each other.
    pub was_touching: bool,
    /// The pieces were found touching, and may not be closing at all.
    pub is_initial_touch: bool,
}

/// How far a search has got.
#[derive(Clone, Copy, Debug)]
pub(super) struct Progress {
    /// When the pair last changed its course.
    pub from_s: f64,
    /// There is no impact before this.
    pub clear_s: f64,
    /// How many gaps it has measured.
    pub steps: u32,
}

impl Progress {
    pub(super) fn starting(from_s: f64) -> Self {
        Self { from_s, clear_s: from_s, steps: 0 }
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Finding {
    Miss,
    Hit(Toi),
    /// The search has paused.
    ClearUntil(f64),
}

impl Finding {
    fn hit(self) -> Option<Toi> {
        if let Self::Hit(toi) = self { Some(toi) } else { None }
    }
}

/// Searches on for the pair's first impact, and may pause once past `horizon_s`, which changes no result. `window_s` is
/// when the bounding circles are close.
pub(super) fn next_toi(
    pair: &PairView,
    rule: &ToiRule,
    progress: &mut Progress,
    (first_s, last_s): (f64, f64),
    horizon_s: f64,
) -> Finding {
    progress.clear_s = progress.clear_s.max(first_s);
    if pair.shapes().iter().all(|shape| shape.pieces.len() == 1) && !pair.has_passed_parts() {
        while progress.clear_s <= horizon_s {
            let may_pause = progress.steps < STEPS_MAX;
            match first_of_pieces(pair, rule, [0, 0], progress, (last_s, last_s), may_pause) {
                Finding::ClearUntil(time_s) => progress.clear_s = time_s,
                found => return found,
            }
        }
        return Finding::ClearUntil(progress.clear_s);
    }
    let mut best: Option<Toi> = None;
    for pieces in pair.close_pieces(first_s, last_s) {
        let best_s = best.map_or(last_s, |best| best.time_s);
        let toi = first_of_pieces(pair, rule, pieces, progress, (best_s, last_s), false).hit();
        best = toi.filter(|toi| best.is_none_or(|best| toi.time_s < best.time_s)).or(best);
    }
    best.map_or(Finding::Miss, Finding::Hit)
}

/// The first impact of two pieces. One after `wanted_s` is of no use, and the bodies part at `last_s`.
#[inline]
fn first_of_pieces(
    pair: &PairView,
    rule: &ToiRule,
    pieces: PieceIndices,
    Progress { from_s, clear_s, steps }: &mut Progress,
    (wanted_s, last_s): (f64, f64),
    may_pause: bool,
) -> Finding {
    let (margins, from_s, first_s) = (&pair.margins, *from_s, *clear_s);
    let mut search = |level_m: f64, last_s: f64, may_pause: bool| {
        Advancement { pair, rule, pieces, level_m, from_s, may_pause }.run(first_s, last_s, steps)
    };
    if !rule.may_graze {
        return search(surface_m(pair), wanted_s, may_pause);
    }
    let normal = |toi: &Toi| pair.proximity(pieces, &pair.poses(toi.time_s)).gap.normal;
    match search(-margins.graze_m, last_s, may_pause) {
        // A piece that goes deeper than a graze hits where it first met the surface, unless it slid in over a corner.
        Finding::Hit(deep) if deep.time_s > first_s && !deep.was_touching => {
            let is_same_face = |first: &Toi| normal(first).dot(normal(&deep)) > 0.7;
            Finding::Hit(
                search(surface_m(pair), deep.time_s, false).hit().filter(is_same_face).unwrap_or(deep),
            )
        }
        Finding::Miss if rule.is_apart && last_s == pair.clock.dt_s => {
            slid_onto(pair, pieces, surface_m(pair)).map_or(Finding::Miss, Finding::Hit)
        }
        found => found,
    }
}

/// Just below zero, so that bodies which pass exactly flush miss.
fn surface_m(pair: &PairView) -> f64 {
    -2.0 * pair.margins.tolerance_m
}

/// The start of a contact for pieces that end the tick sliding along each other, as on the next tile of a floor.
fn slid_onto(pair: &PairView, pieces: PieceIndices, surface_m: f64) -> Option<Toi> {
    let (time_s, margins) = (pair.clock.dt_s, &pair.margins);
    let poses = pair.poses(time_s);
    let proximity = pair.proximity(pieces, &poses);
    let sinking_m = || {
        PairView::closing_m_s(&proximity.manifold(margins), &pair.path_twists(time_s), poses[1].position_m)
            * time_s
    };
    let is_sliding = (-2.0 * margins.graze_m..surface_m).contains(&proximity.gap.distance_m)
        && sinking_m().abs() <= -proximity.gap.distance_m / 2.0;
    is_sliding.then_some(Toi { time_s, pieces, was_touching: false, is_initial_touch: true })
}

/// The search for one pair of pieces.
struct Advancement<'a> {
    pair: &'a PairView<'a>,
    rule: &'a ToiRule,
    pieces: PieceIndices,
    /// The gap at which closing pieces hit.
    level_m: f64,
    from_s: f64,
    may_pause: bool,
}

impl Advancement<'_> {
    fn run(&self, mut time_s: f64, last_s: f64, steps: &mut u32) -> Finding {
        let (pair, margins) = (self.pair, &self.pair.margins);
        let mut was_touching = false;
        for step in 0..STEPS_MAX {
            *steps += 1;
            let poses = pair.poses(time_s);
            let proximity = pair.proximity(self.pieces, &poses);
            let gap_m = proximity.gap.distance_m;
            if step == 0 {
                if time_s == 0.0 && gap_m <= self.rule.touch_m {
                    return Finding::Hit(Toi {
                        time_s,
                        pieces: self.pieces,
                        was_touching,
                        is_initial_touch: true,
                    });
                }
                if gap_m < -margins.buried_m() {
                    return Finding::Miss;
                }
                was_touching = self.rule.is_touching && time_s == self.from_s && gap_m <= margins.release_m;
                if was_touching
                    && gap_m <= margins.touch_m
                    && self.is_hit(&proximity, &poses, time_s, true, false)
                    && self.is_square(&proximity, time_s)
                {
                    return Finding::Hit(Toi {
                        time_s,
                        pieces: self.pieces,
                        was_touching,
                        is_initial_touch: false,
                    });
                }
            }
            let is_sunk = gap_m <= margins.tolerance_m - self.rule.sink_m;
            let pauses = self.may_pause && !was_touching && gap_m > margins.release_m;
            let target_m = if pauses {
                surface_m(pair)
            } else if was_touching && !self.rule.passes_shocks && !is_sunk {
                -self.rule.sink_m
            } else if gap_m > self.level_m + margins.tolerance_m {
                self.level_m
            } else if self.is_hit(&proximity, &poses, time_s, was_touching, is_sunk) {
                return Finding::Hit(Toi {
                    time_s,
                    pieces: self.pieces,
                    was_touching,
                    is_initial_touch: false,
                });
            } else if is_sunk {
                // Each step may sink the pieces by this much more, so the steps shrink and never add up to a
                // burial.
                gap_m - ((gap_m + margins.buried_m()) / 25.0).max(1e-4 * margins.depth_m)
            } else {
                // A giant's graze is a few millimetres and its depth many metres, which would take too many steps.
                gap_m - margins.graze_m.max(-gap_m / 25.0)
            };
            time_s += self.safe_s(&proximity, &poses, time_s, last_s - time_s, gap_m - target_m);
            if time_s.is_nan() || time_s >= last_s {
                break;
            } else if pauses {
                return Finding::ClearUntil(time_s);
            }
        }
        Finding::Miss
    }

    /// Whether two pieces that touch would go on into each other, and not just skim over a corner.
    fn is_square(&self, proximity: &Proximity, time_s: f64) -> bool {
        let (pair, graze_m) = (self.pair, self.pair.margins.graze_m);
        let ([a, b], offset_m) = (pair.path_twists(time_s), pair.offset_m(time_s));
        let points_m = proximity.manifold(&pair.margins).points_m;
        let motions_m_s = points_m.iter().map(|&point_m| b.at(point_m - offset_m) - a.at(point_m));
        let closing_m_s = |motion_m_s: &DVec2| -motion_m_s.dot(proximity.gap.normal);
        let Some(motion_m_s) =
            motions_m_s.max_by(|one, other| closing_m_s(one).total_cmp(&closing_m_s(other)))
        else {
            return false;
        };
        let pressed = pair.shifted(
            motion_m_s * ((2.0 * graze_m + proximity.gap.distance_m.max(0.0)) / closing_m_s(&motion_m_s)),
        );
        pressed.proximity(self.pieces, &pressed.poses(time_s)).gap.distance_m < -graze_m
    }

    fn is_hit(
        &self,
        proximity: &Proximity,
        poses: &[Pose; 2],
        time_s: f64,
        was_touching: bool,
        is_sunk: bool,
    ) -> bool {
        let (pair, margins, dt_s) = (self.pair, &self.pair.margins, self.pair.clock.dt_s);
        let manifold = proximity.manifold(margins);
        let closing_m_s = PairView::closing_m_s(&manifold, &pair.path_twists(time_s), poses[1].position_m);
        if !was_touching {
            // A creep that is too slow to tell from rounding in one tick shows once it has added up.
            let has_crept =
                !self.rule.may_graze && proximity.gap.distance_m < -CREEP_TOLERANCES * margins.tolerance_m;
            return closing_m_s * dt_s > margins.tolerance_m * if has_crept { 1e-3 } else { 1.0 };
        }
        let sinking_m = closing_m_s * (dt_s - time_s);
        if is_sunk
            && sinking_m > (proximity.gap.distance_m + 1.25 * self.rule.sink_m).max(1e-6 * margins.depth_m)
        {
            return true;
        }
        let restitution = pair.a.props.restitution_with(pair.b.props);
        let least_m_s = pair.rebound_m_s_min(manifold.normal, self.rule.load_m_s2);
        self.rule.passes_shocks
            && (closing_m_s * restitution > least_m_s
                || closing_m_s > least_m_s + 2.0 * margins.graze_m / dt_s)
    }

    /// The conservative step: a time in which the gap cannot shrink by `room_m`.
    fn safe_s(&self, proximity: &Proximity, poses: &[Pose; 2], time_s: f64, span_s: f64, room_m: f64) -> f64 {
        let (pair, shapes) = (self.pair, self.pair.shapes());
        let spins_rad_s =
            [pair.a.trajectory.sweep_rad_s(shapes[0]), pair.b.trajectory.sweep_rad_s(shapes[1])];
        let velocity_m_s = pair.path_twists(time_s)[1].linear_m_s;
        let seen_from = |owner: usize| {
            let sign = if owner == 0 { 1.0 } else { -1.0 };
            let approach = Approach {
                axis: proximity.gap.normal * sign,
                offset_m: poses[1].position_m * sign,
                velocity_m_s: velocity_m_s * sign,
                acceleration_m_s2: pair.acceleration_m_s2() * sign,
                owner_rad_s: spins_rad_s[owner],
                other_rad_s: spins_rad_s[1 - owner],
            };
            approach.safe_s(&proximity.placed[1 - owner], poses[1 - owner].position_m, span_s, room_m)
        };
        // The far end of a long shape swings fast against a fixed axis, but not against its own.
        let safe_s = seen_from(0);
        if safe_s >= span_s || spins_rad_s == [0.0; 2] { safe_s } else { safe_s.max(seen_from(1)) }
    }
}

/// One body's motion along a separating axis that turns with the other body, the axis's owner.
struct Approach {
    axis: DVec2,
    offset_m: DVec2,
    velocity_m_s: DVec2,
    acceleration_m_s2: DVec2,
    owner_rad_s: f64,
    other_rad_s: f64,
}

impl Approach {
    /// A time in which no corner of `other` can get `room_m` below where the lowest one is now.
    fn safe_s(&self, other: &PlacedPiece, centre_m: DVec2, span_s: f64, room_m: f64) -> f64 {
        let mut bend_m_s2 = -self.acceleration_m_s2.dot(self.axis);
        if self.owner_rad_s != 0.0 {
            let (turning, gain_m_s) = (self.owner_rad_s.abs(), self.acceleration_m_s2.length() * span_s);
            let speed_m_s = self.velocity_m_s.length() + gain_m_s;
            bend_m_s2 += turning
                * (gain_m_s + 2.0 * speed_m_s + turning * (self.offset_m.length() + speed_m_s * span_s));
        }
        let relative_rad_s = self.other_rad_s - self.owner_rad_s;
        let centre_m_s = self.velocity_m_s - self.offset_m.perp() * self.owner_rad_s;
        let (lowest, lowest_m) = other.lowest(self.axis);
        let earlier_s = |best_s: f64, &corner_m: &DVec2| {
            let arm_m = corner_m - centre_m;
            let room_m = room_m + (corner_m.dot(self.axis) - lowest_m);
            let rise_m_s = (centre_m_s + arm_m.perp() * relative_rad_s).dot(self.axis);
            let swing_m_s2 =
                if relative_rad_s == 0.0 { 0.0 } else { relative_rad_s * relative_rad_s * arm_m.length() };
            let bend_m_s2 = (bend_m_s2 + swing_m_s2).max(0.0);
            // Most corners are far behind the first, and need no root.
            if room_m + (rise_m_s - bend_m_s2 * best_s / 2.0) * best_s > 1e-9 * room_m {
                return best_s;
            }
            let root_m_s = (rise_m_s * rise_m_s + 2.0 * bend_m_s2 * room_m).sqrt();
            best_s.min(match rise_m_s < 0.0 {
                true => 2.0 * room_m / (root_m_s - rise_m_s),
                false if bend_m_s2 > 0.0 => (rise_m_s + root_m_s) / bend_m_s2,
                false => f64::INFINITY,
            })
        };
        let first_s = earlier_s(2.0 * span_s + f64::MIN_POSITIVE, &other.points_m[lowest]);
        other
            .points_m
            .iter()
            .enumerate()
            .filter(|&(at, _)| at != lowest)
            .map(|it| it.1)
            .fold(first_s, earlier_s)
    }
}
