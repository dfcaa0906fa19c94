//! Where names go, so that none lies on another.

use stigma_zones::DVec2;

use super::rect::Rect;
use super::text;

pub(super) const FONT_PX: f64 = 12.0;
const LABELS_MAX: usize = 80;
const CELLS_MAX: usize = 28;
/// From a body to its name. All but the first need a line to join the two.
const GAPS_PX: [f64; 4] = [5.0, 22.0, 42.0, 66.0];
const SIDES: [(f64, f64); 8] =
    [(0.0, -1.0), (1.0, 0.0), (0.0, 1.0), (-1.0, 0.0), (1.0, -1.0), (-1.0, -1.0), (1.0, 1.0), (-1.0, 1.0)];

/// Something that has a name.
pub(super) struct Labelled<'a> {
    pub(super) name: &'a str,
    pub(super) colour: &'static str,
    pub(super) bounds_px: Rect,
    /// The middle of the bounds is solid body, where a name may go if it fits.
    pub(super) is_solid: bool,
    /// The way that its path runs where it ends, or zero.
    pub(super) heading_px: DVec2,
}

pub(super) struct NameTag {
    pub(super) text: String,
    pub(super) colour: &'static str,
    pub(super) bounds_px: Rect,
    pub(super) leader_px: Option<[DVec2; 2]>,
}

/// Beside a long body or a path rather than in line with it, and away from the middle of the picture.
fn best_side(subject: &Labelled, window_px: Rect) -> DVec2 {
    let outwards = (subject.bounds_px.centre() - window_px.centre()).signum();
    let size_px = subject.bounds_px.size();
    let heading_px = subject.heading_px.abs();
    if size_px.x > 8.0 * size_px.y {
        outwards.with_x(0.0)
    } else if size_px.y > 8.0 * size_px.x || heading_px.y > heading_px.x {
        outwards.with_y(0.0)
    } else {
        DVec2::NEG_Y
    }
}

/// The first subjects get the best places, and those that find none go without.
pub(super) fn place(subjects: &[Labelled], window_px: Rect) -> Vec<NameTag> {
    let mut labels: Vec<NameTag> = Vec::new();
    for subject in subjects {
        let text = text::shortened(subject.name, CELLS_MAX);
        let size_px = DVec2::new(text::width_px(&text, FONT_PX), FONT_PX + 2.0);
        let body_px = subject.bounds_px;
        let middle_px = subject.bounds_px.centre();
        let is_roomy = subject.is_solid && body_px.size().cmpgt(size_px + 60.0).all();
        let first = best_side(subject, window_px);
        let sides = SIDES.map(DVec2::from).into_iter().filter(move |&side| side != first);
        let beside = GAPS_PX.into_iter().flat_map(|gap_px| {
            let reach_px = (body_px.size() + size_px) / 2.0 + gap_px;
            [first]
                .into_iter()
                .chain(sides.clone())
                .map(move |side| (Rect::centred(middle_px + side * reach_px, size_px), gap_px))
        });
        let inside = is_roomy.then(|| (Rect::centred(middle_px - DVec2::Y * FONT_PX, size_px), 0.0));
        let mut free = inside.into_iter().chain(beside).filter(|&(spot_px, _)| {
            window_px.grown(-3.0).holds(spot_px)
                && labels.iter().all(|label| !label.bounds_px.grown(3.0).meets(spot_px))
        });
        // A large body's bounds are mostly room, and a name on a small one hides it.
        let hides_none = |&(spot_px, _): &(Rect, f64)| {
            subjects
                .iter()
                .all(|other| other.bounds_px.size().min_element() > 60.0 || !other.bounds_px.meets(spot_px))
        };
        let Some((bounds_px, gap_px)) = free.clone().find(hides_none).or_else(|| free.next()) else {
            continue;
        };
        let leader_px = (gap_px > GAPS_PX[0]).then(|| {
            let end_px = bounds_px.nearest(middle_px);
            [body_px.nearest(end_px), end_px]
        });
        labels.push(NameTag { text, colour: subject.colour, bounds_px, leader_px });
        if labels.len() == LABELS_MAX {
            break;
        }
    }
    labels
}
