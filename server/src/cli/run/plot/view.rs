//! The frame of reference, and how much of space the picture shows.

use stigma_zones::DVec2;

use super::outline::PlacedOutline;
use super::path::PathPoint;
use super::record::{Recording, Track};
use super::rect::Rect;

/// A common drift is taken out of a scene that is this many times smaller without it.
const DRIFT_GAIN_MIN: f64 = 3.0;
/// It is also taken out if no body's velocity differs from it by more than this share.
const DRIFT_SPREAD_MAX: f64 = 0.1;
/// A body with this many times the reach of all that is smaller is ground: only its near edge shows.
const GIANT_RATIO_MIN: f64 = 20.0;
const MARGIN_PX: f64 = 56.0;
/// The side of a picture of nothing.
const EMPTY_M: f64 = 10.0;

pub(super) struct Viewport {
    /// The velocity of the frame; zero in the universe's own, and in a body's.
    pub(super) drift_m_s: DVec2,
    pub(super) window_px: Rect,
    pub(super) scale_px_m: f64,
    centre_m: DVec2,
}

impl Viewport {
    pub(super) fn new(recording: &Recording, space_px: Rect) -> Self {
        let mut by_size: Vec<_> =
            recording.tracks.iter().map(|track| (track.last.reach_m(), track)).collect();
        by_size.sort_by(|one, other| one.0.total_cmp(&other.0));
        let bounds_m = |drift_m_s| bounds_m(&by_size, &recording.impacts, drift_m_s);
        let mut drift_m_s = DVec2::ZERO;
        let mut seen_m = bounds_m(DVec2::ZERO);
        for candidate_m_s in drifts_m_s(recording) {
            let candidate_m = bounds_m(candidate_m_s);
            let gain = seen_m.size().length() / candidate_m.size().length();
            // A wide scene is hardly smaller without its drift, but every path would be the same streak.
            let hides_paths = drift_m_s == DVec2::ZERO && gain > 1.0 && is_shared(recording, candidate_m_s);
            if gain > DRIFT_GAIN_MIN || hides_paths {
                drift_m_s = candidate_m_s;
                seen_m = candidate_m;
            }
        }
        let Some(range_m) = recording.range_m else {
            let scale_px_m =
                (space_px.grown(-MARGIN_PX).size() / seen_m.size().max(DVec2::splat(0.001))).min_element();
            return Self { drift_m_s, window_px: space_px, scale_px_m, centre_m: seen_m.centre() };
        };
        let side_px = space_px.size().min_element();
        Self {
            drift_m_s,
            window_px: Rect::centred(space_px.centre(), DVec2::splat(side_px)),
            scale_px_m: side_px / 2.0 / range_m,
            centre_m: if recording.centre.is_some() { DVec2::ZERO } else { seen_m.centre() },
        }
    }

    /// The world's y axis points up, and a picture's down.
    pub(super) fn axes_px_m(&self) -> DVec2 {
        DVec2::new(self.scale_px_m, -self.scale_px_m)
    }

    pub(super) fn place_px(&self, point: &PathPoint) -> DVec2 {
        self.window_px.centre() + (point.seen_m(self.drift_m_s) - self.centre_m) * self.axes_px_m()
    }
}

/// Velocities that the bodies may be said to share, the most natural first.
fn drifts_m_s(recording: &Recording) -> Vec<DVec2> {
    // A lone body shares nothing, and its own frame would hide all that it does.
    if recording.centre.is_some() || recording.tracks.len() < 2 {
        return Vec::new();
    }
    let tracks = || recording.tracks.iter();
    let total_kg: f64 = tracks().map(|track| track.first.mass_kg).sum();
    let heavy = tracks().find(|track| track.first.mass_kg > 0.9 * total_kg);
    let mean_m_s = |track: &Track| {
        let [start, end] = track.ends();
        (end.time_s > start.time_s).then(|| (end.position_m - start.position_m) / (end.time_s - start.time_s))
    };
    let drifts_m_s = [
        heavy.map(|track| track.first.velocity_m_s),
        median(tracks().map(|track| track.first.velocity_m_s).collect()),
        median(tracks().filter_map(mean_m_s).collect()),
    ];
    drifts_m_s.into_iter().flatten().collect()
}

fn is_shared(recording: &Recording, drift_m_s: DVec2) -> bool {
    let spread_m_s = drift_m_s.length() * DRIFT_SPREAD_MAX;
    // An emitter's shots share a velocity too, but it is all that there is to see of them.
    recording.tracks.iter().any(|track| track.first_tick == 0 || track.is_partial)
        && recording.tracks.iter().all(|track| track.first.velocity_m_s.distance(drift_m_s) < spread_m_s)
}

fn median(mut vectors: Vec<DVec2>) -> Option<DVec2> {
    let low = vectors.len().checked_sub(1)? / 2;
    let high = vectors.len() / 2;
    Some(DVec2::from([0, 1].map(|axis| {
        vectors.sort_by(|one, other| one[axis].total_cmp(&other[axis]));
        vectors[low][axis].midpoint(vectors[high][axis])
    })))
}

/// What there is to see in a frame. The tracks come with their reach, the smallest first.
fn bounds_m(by_size: &[(f64, &Track)], impacts: &[PathPoint], drift_m_s: DVec2) -> Rect {
    let mut bounds_m: Option<Rect> = None;
    for &(reach_m, track) in by_size {
        let [start, end] = track.ends();
        let outlines = [(&track.first, start), (&track.last, end)]
            .map(|(pose, point)| PlacedOutline::new(pose, point.seen_m(drift_m_s), DVec2::ONE));
        let is_dwarfed = |small_m: &Rect| small_m.size().length() * GIANT_RATIO_MIN < reach_m;
        let with_ground_m = bounds_m.filter(is_dwarfed).and_then(|small_m| {
            let edges_m =
                outlines.iter().map(|outline| small_m.with(Rect::at(outline.nearest(small_m.centre()))));
            edges_m.rev().find(is_dwarfed)
        });
        bounds_m = with_ground_m.or_else(|| {
            let path_m = Rect::round(track.path.points.iter().map(|point| point.seen_m(drift_m_s)));
            outlines.iter().map(PlacedOutline::bounds).chain([path_m, bounds_m]).flatten().reduce(Rect::with)
        });
    }
    let impacts_m = Rect::round(impacts.iter().map(|impact| impact.seen_m(drift_m_s)));
    let all_m = bounds_m.into_iter().chain(impacts_m).reduce(Rect::with);
    all_m.unwrap_or(Rect::centred(DVec2::ZERO, DVec2::splat(EMPTY_M)))
}
