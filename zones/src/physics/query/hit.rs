//! What a query finds.

use glam::{DVec2, I64Vec2};
use stigma_protocol::{BodyId, PartId};

/// Where a query met a body.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Hit {
    /// The body.
    pub body: BodyId,
    /// The part that was met. Of several that are as near, it is the one with the lowest id.
    pub part: PartId,
    /// A point of that part. It is on the surface, unless the query began inside.
    pub point_mm: I64Vec2,
    /// The unit normal, out of the body. From inside, it is the shortest way out of a convex part.
    pub normal: DVec2,
    /// How far a ray or shape travelled, or how far the surface is. From inside, it is zero.
    pub distance_mm: i64,
}

/// The key by which hits are sorted: distance, body and part.
pub(super) type Rank = (i64, BodyId, PartId);

impl Hit {
    #[inline]
    pub(super) fn rank(&self) -> Rank {
        (self.distance_mm, self.body, self.part)
    }
}
