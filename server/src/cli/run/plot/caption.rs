//! What the picture says about itself.

use indicatif::HumanCount;
use stigma_zones::DVec2;

use super::record::Recording;
use super::text::{duration, length, number, shortened};
use super::view::Viewport;
use crate::cli::support::counted;

/// What made it into the picture.
#[derive(Default)]
pub(super) struct Coverage {
    pub(super) bodies: u64,
    pub(super) impacts: u64,
    pub(super) removals: u64,
    pub(super) path_error_m: f64,
}

/// Paths that are further from the truth than this say so.
const PATH_ERROR_PX_MAX: f64 = 2.0;

pub(super) fn lines(recording: &Recording, view: &Viewport, shown: &Coverage) -> [String; 2] {
    let mut span = format!(
        "0 to {} ({}) · {}",
        duration(recording.duration_s),
        counted(recording.ticks, "tick", "ticks"),
        frame(recording, view)
    );
    if let Some(range_m) = recording.range_m {
        span += &format!(" · range {}", length(range_m));
    }
    let mut counts = format!(
        "{} of {} · {} of {}",
        HumanCount(shown.bodies),
        counted(recording.body_count, "body", "bodies"),
        HumanCount(shown.impacts),
        counted(recording.impact_count, "impact", "impacts"),
    );
    if shown.path_error_m * view.scale_px_m > PATH_ERROR_PX_MAX {
        counts += &format!(" · paths simplified by about {}", length(shown.path_error_m));
    }
    [span, counts]
}

fn frame(recording: &Recording, view: &Viewport) -> String {
    if let Some(centre) = &recording.centre {
        let end =
            centre.removed_s.map(|time_s| format!(", coasting since its removal at {}", duration(time_s)));
        return format!("in the frame of {}{}", shortened(&centre.name, 28), end.unwrap_or_default());
    }
    if view.drift_m_s == DVec2::ZERO {
        return "in the universe's frame".to_owned();
    }
    let (unit, unit_m_s) = if view.drift_m_s.length() >= 1000.0 { ("km/s", 1000.0) } else { ("m/s", 1.0) };
    let [x, y] = ((view.drift_m_s / unit_m_s * 1000.0).round() / 1000.0).to_array().map(number);
    format!("in a frame that moves with the bodies, at ({x}, {y}) {unit}")
}
