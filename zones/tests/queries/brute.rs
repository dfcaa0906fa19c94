//! Each query answered by asking every part of every body, with the oracle's geometry alone.

use std::slice;

use stigma_zones::query::Hit;
use stigma_zones::{Angle, Body, BodyId, DVec2, I64Vec2, PartId, Shape};

use crate::oracle::{Blob, gap_m, outline, outline_of};
use crate::scene::{Scene, Terms};

/// A hit's point is rounded on two axes.
const POINT_SLACK_M: f64 = 0.000_71;
/// The nudge by which a normal is checked.
const NUDGE_M: f64 = 1e-4;

/// A part that a query should find. Its metres count from where the query starts.
pub(crate) struct Truth {
    body: BodyId,
    part: PartId,
    blob: Blob,
    distance_m: f64,
}

/// What is asked: a point, or a shape, that travels or not.
pub(crate) struct Question {
    pub shape: Shape,
    pub angle: Angle,
    pub from_mm: I64Vec2,
    /// A question of nearness has none.
    pub to_mm: Option<I64Vec2>,
}

pub(crate) fn point() -> Shape {
    Shape::circle(0)
}

impl Question {
    fn way_m(&self) -> DVec2 {
        self.to_mm.map_or(DVec2::ZERO, |to_mm| (to_mm - self.from_mm).as_dvec2() / 1e3)
    }

    fn outline(&self, travelled_m: f64, nudge_m: DVec2) -> Vec<Blob> {
        outline(&self.shape, self.way_m().normalize_or_zero() * travelled_m + nudge_m, self.angle.direction())
    }

    /// A shape can safely travel as far as its gap, so doing that again and again finds the touch.
    fn distance_m(&self, blob: &Blob) -> Option<f64> {
        let mut travelled_m = 0.0;
        while travelled_m <= self.way_m().length() {
            let gap_m = gap_m(&self.outline(travelled_m, DVec2::ZERO), slice::from_ref(blob));
            if self.to_mm.is_none() {
                return Some(gap_m.max(0.0));
            } else if gap_m <= 1e-8 {
                return Some(travelled_m);
            }
            travelled_m += gap_m;
        }
        None
    }

    /// `limit_m` is the greatest distance at which a body counts.
    pub(crate) fn truths(&self, scene: &Scene, terms: &Terms, limit_m: impl Fn(Body) -> f64) -> Vec<Truth> {
        let mut truths = Vec::new();
        for body in scene.admitted(terms) {
            for (index, blob) in outline_of(body, self.from_mm).into_iter().enumerate() {
                let part = if let Shape::Parts(parts) = body.shape() { parts[index].id } else { PartId(0) };
                if let Some(distance_m) = self.distance_m(&blob).filter(|&found_m| found_m <= limit_m(body)) {
                    truths.push(Truth { body: body.id(), part, blob, distance_m });
                }
            }
        }
        truths
    }

    #[track_caller]
    pub(crate) fn check(&self, hits: &[Hit], mut truths: Vec<Truth>, terms: &Terms) {
        let rank = |truth: &Truth| ((truth.distance_m * 1e3).round() as i64, truth.body, truth.part);
        truths.sort_by_key(|truth| (truth.body, rank(truth)));
        truths.dedup_by(|a, b| a.body == b.body && !terms.is_per_part);
        let names = |mut names: Vec<(BodyId, PartId)>| {
            names.sort();
            names
        };
        assert_eq!(
            names(hits.iter().map(|hit| (hit.body, hit.part)).collect()),
            names(truths.iter().map(|truth| (truth.body, truth.part)).collect())
        );
        assert!(hits.is_sorted_by_key(|hit| (hit.distance_mm, hit.body, hit.part)), "{hits:?}");
        for hit in hits {
            let truth = truths.iter().find(|truth| (truth.body, truth.part) == (hit.body, hit.part)).unwrap();
            self.check_one(hit, truth);
        }
    }

    fn check_one(&self, hit: &Hit, truth: &Truth) {
        let (part, distance_m) = (slice::from_ref(&truth.blob), truth.distance_m);
        assert!((hit.distance_mm as f64 - distance_m * 1e3).abs() <= 0.51, "{hit:?} against {distance_m}");
        assert!((hit.normal.length() - 1.0).abs() < 1e-9, "{hit:?}");

        let point_m = (hit.point_mm - self.from_mm).as_dvec2() / 1e3;
        let spot = outline(&point(), point_m, DVec2::X);
        let height_m = gap_m(&spot, part);
        assert!(height_m <= POINT_SLACK_M, "{hit:?} is {height_m} off the part");
        if distance_m == 0.0 {
            assert!(self.shape != point() || hit.point_mm == self.from_mm, "{hit:?}");
            return;
        }
        assert!(height_m >= -POINT_SLACK_M, "{hit:?} is {height_m} deep");
        let apart_m = if self.to_mm.is_some() { 0.0 } else { distance_m };
        let reach_m = gap_m(&spot, &self.outline(distance_m, DVec2::ZERO));
        assert!((reach_m - apart_m).abs() <= POINT_SLACK_M + 1e-5, "{hit:?} is {reach_m} from the query");
        // The normal is the direction in which the gap opens at full speed.
        let opened_m = gap_m(&self.outline(distance_m, hit.normal * NUDGE_M), part) - apart_m;
        assert!((opened_m / NUDGE_M - 1.0).abs() < 1e-3, "{hit:?} opens {opened_m}");
    }
}
