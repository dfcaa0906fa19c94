//! The `[[body]]` entries that lie in a field's way.

use rstar::primitives::{GeomWithData, Rectangle};
use rstar::{AABB, RTree};
use stigma_protocol::{DVec2, I64Vec2};

use super::grid::offset_mm;
use super::size::Footprint;
use crate::scenario::body::ExplicitBody;
use crate::scenario::body::outline::{RoundedPolygon, pieces};

/// The relative error allowed for in a distance from the field's centre, which may be light months.
const SLACK: f64 = 1e-15;

/// A piece in its bounding box, with its body's position.
type Boxed = GeomWithData<Rectangle<[f64; 2]>, (I64Vec2, RoundedPolygon)>;

/// The bodies near one field, boxed relative to its centre.
pub(super) struct Obstacles {
    centre_mm: I64Vec2,
    pieces: RTree<Boxed>,
}

impl Obstacles {
    /// Those of `bodies`, each with its bounding radius, that reach to within `half_mm` of the centre.
    pub(super) fn near<'a>(
        centre_mm: I64Vec2,
        half_mm: DVec2,
        bodies: impl IntoIterator<Item = &'a (&'a ExplicitBody, f64)>,
    ) -> Self {
        let mut boxed = Vec::new();
        for (ExplicitBody { spec, .. }, radius_mm) in bodies {
            let at_mm = offset_mm(spec.position_mm, centre_mm);
            let slack_mm = at_mm.abs() * SLACK;
            if at_mm.abs().cmpgt(half_mm + slack_mm + *radius_mm).any() {
                continue;
            }
            for piece in pieces(&spec.shape, spec.angle.direction()) {
                let (low_mm, high_mm) = piece.bounds_mm();
                let (low, high) = (at_mm + low_mm - slack_mm, at_mm + high_mm + slack_mm);
                let bounds = Rectangle::from_corners(low.into(), high.into());
                boxed.push(GeomWithData::new(bounds, (spec.position_mm, piece)));
            }
        }
        Self { centre_mm, pieces: RTree::bulk_load(boxed) }
    }

    pub(super) fn block(&self, position_mm: I64Vec2, body: &Footprint) -> bool {
        if self.pieces.size() == 0 {
            return false;
        }
        let at_mm = offset_mm(position_mm, self.centre_mm);
        // A field's body brings half of the gap between two, and these bring none.
        let body = body.padded();
        let bounds = AABB::from_corners((at_mm - body.half_mm).into(), (at_mm + body.half_mm).into());
        self.pieces.locate_in_envelope_intersecting(&bounds).any(|entry| {
            let (origin_mm, piece) = &entry.data;
            piece.is_within(body.radius_mm, offset_mm(position_mm, *origin_mm))
        })
    }
}
