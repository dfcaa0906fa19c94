//! How far a player's view sees bodies of each size. Both the node with the player and those beyond it go by this.

use glam::I64Vec2;
use serde::{Deserialize, Serialize};

use crate::physics::query::Blip;

/// Nothing shows that is smaller than this share of its distance.
const RESOLUTION_RAD: f64 = 1e-6;
/// In that test, nothing counts as nearer than this share of the range. So a wide view has no debris in its middle,
/// where all of it would fall on one pixel.
const NEAREST_SHARE: f64 = 1.0 / 16.0;
/// Up to this size a body shows from a distance that goes by the root of its size, so that a shot
/// close by is not crowded out by distant rocks. Above it, the distance goes by the size.
const LARGE_M: f64 = 100.0;

/// A view at one moment.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Lookout {
    /// Its centre.
    pub position_mm: I64Vec2,
    /// Below zero, it shows nothing.
    pub range_m: f64,
    /// The highest rank that shows.
    pub rank_cutoff: f64,
}

impl Lookout {
    /// A cutoff that shows next to nothing.
    pub const RANK_CUTOFF_MIN: f64 = 1e-3;
    /// A body in view stays while it is within this multiple of the range.
    pub const KEPT_RANGE: f64 = 1.1;

    /// A body's distance over this is its rank.
    #[inline]
    pub fn weight(size_m: f64) -> f64 {
        if size_m <= LARGE_M { size_m.sqrt() } else { size_m / LARGE_M.sqrt() }
    }

    /// Bodies of lower rank take a view's places first.
    #[inline]
    pub fn rank(blip: &Blip) -> f64 {
        blip.gap_m / Self::weight(blip.size_m)
    }

    /// Whether a body may come into view, and not only stay in it.
    pub fn admits(&self, blip: &Blip) -> bool {
        blip.gap_m <= self.range_m.min(blip.size_m / RESOLUTION_RAD)
    }

    /// From how far a body of this size shows, with the range stretched by a factor. Below zero, it never does.
    #[inline]
    pub fn sight_m(&self, size_m: f64, stretch: f64) -> f64 {
        let resolved_m = size_m / RESOLUTION_RAD;
        if resolved_m < self.range_m * NEAREST_SHARE {
            return -1.0;
        }
        (self.rank_cutoff * Self::weight(size_m)).min(resolved_m.min(self.range_m) * stretch)
    }
}
