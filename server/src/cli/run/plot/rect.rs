//! Upright rectangles, and cutting lines down to them. Renderers keep coordinates in 32 bits or
//! fewer, so whatever reaches far outside the picture is cut before it is written.

use stigma_zones::DVec2;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Rect {
    pub(super) min: DVec2,
    pub(super) max: DVec2,
}

impl Rect {
    pub(super) fn at(point: DVec2) -> Self {
        Self { min: point, max: point }
    }

    pub(super) fn centred(centre: DVec2, size: DVec2) -> Self {
        Self { min: centre - size / 2.0, max: centre + size / 2.0 }
    }

    pub(super) fn round(points: impl IntoIterator<Item = DVec2>) -> Option<Self> {
        points.into_iter().map(Self::at).reduce(Self::with)
    }

    pub(super) fn with(self, other: Self) -> Self {
        Self { min: self.min.min(other.min), max: self.max.max(other.max) }
    }

    pub(super) fn grown(self, by: f64) -> Self {
        Self { min: self.min - by, max: self.max + by }
    }

    pub(super) fn centre(self) -> DVec2 {
        self.min.midpoint(self.max)
    }

    pub(super) fn size(self) -> DVec2 {
        self.max - self.min
    }

    pub(super) fn corners(self) -> [DVec2; 4] {
        [self.min, self.min.with_x(self.max.x), self.max, self.max.with_x(self.min.x)]
    }

    pub(super) fn nearest(self, point: DVec2) -> DVec2 {
        point.max(self.min).min(self.max)
    }

    pub(super) fn contains(self, point: DVec2) -> bool {
        self.meets(Self::at(point))
    }

    pub(super) fn holds(self, other: Self) -> bool {
        self.contains(other.min) && self.contains(other.max)
    }

    pub(super) fn meets(self, other: Self) -> bool {
        self.min.cmple(other.max).all() && other.min.cmple(self.max).all()
    }

    pub(super) fn cut_line(self, mut ends: [DVec2; 2]) -> Option<[DVec2; 2]> {
        for side in self.sides() {
            match ends.map(|end| side.keeps(end)) {
                [false, false] => return None,
                [true, true] => {}
                [keeps_first, _] => ends[usize::from(keeps_first)] = side.crossing(ends),
            }
        }
        Some(ends)
    }

    pub(super) fn cut_polygon(self, mut corners: Vec<DVec2>) -> Vec<DVec2> {
        for side in self.sides() {
            let kept = edges(&corners).flat_map(|[from, to]| {
                let crosses = side.keeps(from) != side.keeps(to);
                [side.keeps(from).then_some(from), crosses.then(|| side.crossing([from, to]))]
            });
            corners = kept.flatten().collect();
        }
        corners
    }

    fn sides(self) -> [ClipEdge; 4] {
        [(0, self.min.x, 1.0), (0, self.max.x, -1.0), (1, self.min.y, 1.0), (1, self.max.y, -1.0)]
            .map(|(axis, at, inwards)| ClipEdge { axis, at, inwards })
    }
}

pub(super) fn edges(corners: &[DVec2]) -> impl Iterator<Item = [DVec2; 2]> {
    corners.iter().zip(corners.iter().cycle().skip(1)).map(|(&from, &to)| [from, to])
}

struct ClipEdge {
    axis: usize,
    at: f64,
    inwards: f64,
}

impl ClipEdge {
    fn keeps(&self, point: DVec2) -> bool {
        (point[self.axis] - self.at) * self.inwards >= 0.0
    }

    fn crossing(&self, [from, to]: [DVec2; 2]) -> DVec2 {
        let mut point = from + (to - from) * ((self.at - from[self.axis]) / (to - from)[self.axis]);
        point[self.axis] = self.at;
        point
    }
}
