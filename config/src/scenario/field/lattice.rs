//! Regular sites, for a field too crowded to be placed at random.

use stigma_protocol::DVec2;

use super::area::Area;
use super::size::Footprint;

/// The height of a hexagonal lattice's rows over their pitch: √3/2.
const HEX_ROW: f64 = 0.866_025_403_784_438_7;

/// Sites far enough apart that bodies on them cannot overlap.
#[derive(Clone, Copy)]
pub(super) struct Lattice {
    pitch_mm: DVec2,
    is_staggered: bool,
    /// How far a body may stray from its site on each axis.
    pub(super) jitter_mm: DVec2,
}

impl Lattice {
    /// The tightest for bodies like `body`: hexagonal for round ones, rectangular for square ones.
    pub(super) fn tightest(body: &Footprint) -> Self {
        let hexagonal = DVec2::new(1.0, HEX_ROW) * 2.0 * body.radius_mm;
        let rectangular = 2.0 * body.half_mm;
        let is_staggered = hexagonal.element_product() < rectangular.element_product();
        Self {
            pitch_mm: if is_staggered { hexagonal } else { rectangular },
            is_staggered,
            jitter_mm: DVec2::ZERO,
        }
    }

    pub(super) fn site_mm2(self) -> f64 {
        self.pitch_mm.element_product()
    }

    /// The tightest lattice spread out by `factor`, which leaves its bodies room to stray.
    pub(super) fn spread(self, factor: f64) -> Self {
        let slack_mm = self.pitch_mm * (factor - 1.0) / 2.0;
        // Round bodies have their slack in every direction, and a square must fit inside it.
        let jitter_mm = if self.is_staggered { DVec2::splat(slack_mm.x / 2_f64.sqrt()) } else { slack_mm };
        Self { pitch_mm: self.pitch_mm * factor, jitter_mm, ..self }
    }

    /// An upper bound on the work of listing the sites in `area`.
    pub(super) fn work(self, area: Area) -> f64 {
        area.area_mm2() / self.site_mm2() + 4.0 * (area.half_size_mm() / self.pitch_mm).element_sum()
    }

    pub(super) fn sites(self, area: Area) -> impl Iterator<Item = DVec2> {
        let half_mm = area.half_size_mm();
        let spans = (2.0 * half_mm / self.pitch_mm).floor();
        // What is left over is shared between the two sides.
        let corner_mm = -spans * self.pitch_mm / 2.0;
        (0..=spans.y as i64).flat_map(move |row| {
            let y_mm = corner_mm.y + row as f64 * self.pitch_mm.y;
            let first_mm =
                corner_mm.x + if self.is_staggered && row % 2 == 1 { self.pitch_mm.x / 2.0 } else { 0.0 };
            let column = |x_mm: f64| (x_mm - first_mm) / self.pitch_mm.x;
            let (near_mm, far_mm) = area.row_mm(y_mm);
            let (left_end, right_start) = (column(-near_mm).floor() as i64, column(near_mm).ceil() as i64);
            let left = column(-far_mm).ceil() as i64..=left_end;
            let right = right_start.max(left_end + 1)..=column(far_mm).floor() as i64;
            left.chain(right).map(move |column| DVec2::new(first_mm + column as f64 * self.pitch_mm.x, y_mm))
        })
    }
}
