//! A path in bounded memory.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use stigma_zones::DVec2;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct PathPoint {
    pub(super) time_s: f64,
    pub(super) position_m: DVec2,
    /// The body did not fly here from the point before.
    pub(super) is_start: bool,
}

impl PathPoint {
    /// Where it is in a frame that moves at `drift_m_s`.
    pub(super) fn seen_m(&self, drift_m_s: DVec2) -> DVec2 {
        self.position_m - drift_m_s * self.time_s
    }
}

#[derive(Clone, Default)]
pub(super) struct TrackPath {
    pub(super) points: Vec<PathPoint>,
    /// The most that dropping a point has moved it.
    pub(super) error_m: f64,
}

impl TrackPath {
    /// Simplifies the path as Visvalingam's algorithm does, dropping first the points that move it least: all that
    /// move it under `tolerance_m`, and then as many as leave `count_max`. Corners and jumps therefore go last.
    pub(super) fn thin(&mut self, count_max: usize, tolerance_m: f64) {
        let mut count = self.points.len();
        let points = &mut self.points;
        let last = count.saturating_sub(1);
        let mut neighbours: Vec<_> =
            (0..count).map(|index| Some([index.saturating_sub(1), index + 1])).collect();
        // Floats that are not negative sort as their bits do.
        let entry = |points: &[PathPoint], index: usize, [before, after]: [usize; 2]| {
            let loss_m = loss_m(&points[before], &points[index], &points[after]);
            Reverse((loss_m.to_bits(), after - before, index, [before, after]))
        };
        let mut queue: BinaryHeap<_> =
            (1..last).map(|index| entry(points, index, [index - 1, index + 1])).collect();
        while let Some(Reverse((loss_bits, _, index, [before, after]))) = queue.pop() {
            let loss_m = f64::from_bits(loss_bits);
            if neighbours[index] != Some([before, after]) {
                continue;
            } else if count <= count_max && loss_m >= tolerance_m {
                break;
            } else if loss_m.is_finite() {
                self.error_m = self.error_m.max(loss_m);
            }
            points[after].is_start |= points[index].is_start;
            neighbours[index] = None;
            count -= 1;
            for (near, side, far) in [(before, 1, after), (after, 0, before)] {
                if let Some(pair) = neighbours[near].as_mut().filter(|_| near != 0 && near != last) {
                    pair[side] = far;
                    queue.push(entry(points, near, *pair));
                }
            }
        }
        let mut kept = neighbours.iter().map(Option::is_some);
        points.retain(|_| kept.next() == Some(true));
        points.shrink_to_fit();
    }
}

/// How far `point` is from where a steady flight between its neighbours would be at its time. Unlike
/// the distance from their line, that is the same in every drifting frame, so one can be chosen later.
fn loss_m(before: &PathPoint, point: &PathPoint, after: &PathPoint) -> f64 {
    if point.is_start || after.is_start {
        return f64::INFINITY;
    }
    let span_s = after.time_s - before.time_s;
    let share = if span_s > 0.0 { (point.time_s - before.time_s) / span_s } else { 0.0 };
    (point.position_m - before.position_m).distance((after.position_m - before.position_m) * share)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn path(count: u32, at: impl Fn(f64) -> DVec2) -> TrackPath {
        let point = |time_s| PathPoint { time_s, position_m: at(time_s), is_start: time_s == 0.0 };
        TrackPath { points: (0..count).map(f64::from).map(point).collect(), error_m: 0.0 }
    }

    #[test]
    fn a_corner_outlasts_a_drift_that_hides_it() {
        let mut path = path(1000, |time_s| DVec2::new(36_000.0 * time_s, (time_s - 317.0).abs() * 0.01));
        path.thin(3, 0.0);
        assert_eq!(path.points.iter().map(|point| point.time_s).collect::<Vec<_>>(), [0.0, 317.0, 999.0]);
    }

    #[test]
    fn a_circle_stays_round() {
        let mut path = path(6284, |time_s| DVec2::from_angle(time_s / 1000.0));
        path.thin(100, 0.0);
        assert_eq!(path.points.len(), 100);
        for pair in path.points.windows(2) {
            assert!(pair[0].position_m.midpoint(pair[1].position_m).length() > 0.998, "{pair:?}");
        }
    }

    #[test]
    fn no_line_crosses_a_jump_however_few_points_are_left() {
        let mut path = path(1000, |time_s| DVec2::new(time_s % 10.0, (time_s / 10.0).floor()));
        path.points.iter_mut().for_each(|point| point.is_start = point.position_m.x == 0.0);
        path.thin(50, 0.0);
        assert_eq!(path.points.len(), 50);
        assert!(
            path.points
                .windows(2)
                .all(|pair| pair[1].is_start || pair[0].position_m.y == pair[1].position_m.y)
        );
    }
}
