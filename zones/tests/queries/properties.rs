//! Every query against brute force, in scenes that change between questions.

use std::cell::Cell;
use std::f64::consts::TAU;

use stigma_zones::query::{Filter, Hit, Sensor};
use stigma_zones::{Angle, Body, I64Vec2, Shape};

use crate::brute::{Question, point};
use crate::kit::{mm, mm2};
use crate::oracle::{outline_of, support_m};
use crate::random::{Random, cases};
use crate::scene::{Scene, as_it_changes};

/// Runs `ask`, which returns its hits, in many scenes. Agreeing on nothing would prove nothing.
fn property(count: u64, ask: impl Fn(&Scene, &mut Random) -> Vec<Hit>) {
    let (hits, hits_in_large_zones) = (Cell::new(0), Cell::new(0));
    cases(count, |random| {
        as_it_changes(random, |scene, random| {
            for hit in ask(scene, random) {
                let zone = scene.universe.body(hit.body).unwrap().zone();
                let members = scene.universe.bodies().filter(|body| zone.is_some() && body.zone() == zone);
                hits.set(hits.get() + 1);
                hits_in_large_zones.set(hits_in_large_zones.get() + usize::from(members.count() > 16));
            }
        });
    });
    if std::env::var_os("STIGMA_SEED").is_none() {
        assert!(hits.get() > 200 && hits_in_large_zones.get() > 20, "{hits:?}, {hits_in_large_zones:?}");
    }
}

fn from_point(from_mm: I64Vec2, to_mm: Option<I64Vec2>) -> Question {
    Question { shape: point(), angle: Angle::default(), from_mm, to_mm }
}

fn any_shape(random: &mut Random) -> (Shape, Angle) {
    let size_m = random.magnitude(0.1..60.0);
    (random.shape(size_m, 10.0), Angle::from_radians(random.between(0.0..TAU)))
}

#[test]
fn rays_agree_with_brute_force() {
    property(12, |scene, random| {
        let (from_mm, to_mm, terms) = (scene.point_mm(random), scene.point_mm(random), scene.terms(random));
        let hits = scene.universe.cast_ray_all(from_mm, to_mm, terms.filter()).unwrap();
        let question = from_point(from_mm, Some(to_mm));
        question.check(&hits, question.truths(scene, &terms, |_| f64::INFINITY), &terms);
        assert_eq!(scene.universe.cast_ray(from_mm, to_mm, terms.filter()).unwrap().as_ref(), hits.first());
        hits
    });
}

#[test]
fn shape_casts_agree_with_brute_force() {
    property(8, |scene, random| {
        let (from_mm, to_mm, terms) = (scene.point_mm(random), scene.point_mm(random), scene.terms(random));
        let (shape, angle) = any_shape(random);
        let hits = scene.universe.cast_shape_all(&shape, angle, from_mm, to_mm, terms.filter()).unwrap();
        let first = scene.universe.cast_shape(&shape, angle, from_mm, to_mm, terms.filter()).unwrap();
        let question = Question { shape, angle, from_mm, to_mm: Some(to_mm) };
        question.check(&hits, question.truths(scene, &terms, |_| f64::INFINITY), &terms);
        assert_eq!(first.as_ref(), hits.first());
        hits
    });
}

#[test]
fn overlaps_agree_with_brute_force() {
    property(12, |scene, random| {
        let (at_mm, terms, (shape, angle)) = (scene.point_mm(random), scene.terms(random), any_shape(random));
        let hits = scene.universe.overlaps(&shape, angle, at_mm, terms.filter()).unwrap();
        let question = Question { shape, angle, from_mm: at_mm, to_mm: Some(at_mm) };
        question.check(&hits, question.truths(scene, &terms, |_| f64::INFINITY), &terms);
        hits
    });
}

#[test]
fn the_nearest_agree_with_brute_force() {
    property(8, |scene, random| {
        let point_mm = scene.point_mm(random) + mm2(random.direction() * random.pick(&[0.0, 0.0, 3000.0]));
        let (range_mm, terms) = (mm(random.magnitude(1.0..1e5)), scene.terms(random));
        let nearest = |count| scene.universe.nearest(point_mm, range_mm, count, terms.filter()).unwrap();
        let (hits, question) = (nearest(usize::MAX), from_point(point_mm, None));
        question.check(&hits, question.truths(scene, &terms, |_| range_mm as f64 / 1e3), &terms);
        for count in [0, 1, 2, 7, 30] {
            assert_eq!(nearest(count), hits[..count.min(hits.len())]);
        }
        hits
    });
}

/// The least diameter of its tier, or the circle that it sweeps if that is less.
fn size_m(body: Body) -> f64 {
    let blobs = outline_of(body, body.motion().position_mm);
    let reach_m = |turns: f64| support_m(&blobs, Angle::from_radians(turns * TAU).direction());
    let tier_m = (f64::from(body.tier().0) / 4.0).exp2() / 1e3;
    let widest_m = |steps: u32| {
        (0..steps).map(|step| 2.0 * reach_m(f64::from(step) / f64::from(steps))).fold(0.0, f64::max)
    };
    if widest_m(32) >= tier_m { tier_m } else { tier_m.min(widest_m(2048)) }
}

#[test]
fn sensors_agree_with_brute_force() {
    let unseen = Cell::new(0);
    property(8, |scene, random| {
        let (point_mm, terms) = (scene.point_mm(random), scene.terms(random));
        let sensor = Sensor::new(point_mm, mm(random.magnitude(20.0..1e3)), random.magnitude(1e-3..1.0));
        let hits = scene.universe.sense(sensor, terms.filter()).unwrap();
        let sight_mm =
            |body: Body| (size_m(body) * 1e3 / sensor.resolution_rad).round().min(sensor.range_mm as f64);
        let question = from_point(point_mm, None);
        question.check(&hits, question.truths(scene, &terms, |body| sight_mm(body) / 1e3), &terms);
        let in_range = scene.universe.nearest(point_mm, sensor.range_mm, usize::MAX, terms.filter()).unwrap();
        unseen.set(unseen.get() + in_range.len() - hits.len());
        hits
    });
    assert!(unseen.get() > 0);
}

#[test]
fn the_bodies_within_a_range_are_those_that_a_perfect_sensor_sees() {
    property(4, |scene, random| {
        let sensor = Sensor::new(scene.point_mm(random), mm(random.magnitude(1.0..500.0)), 0.0);
        let hits = scene.universe.sense(sensor, Filter::new().with_triggers()).unwrap();
        let mut ids: Vec<_> = hits.iter().map(|hit| hit.body).collect();
        ids.sort();
        assert_eq!(scene.universe.bodies_within(sensor.position_mm, sensor.range_mm), ids);
        hits
    });
}

#[test]
fn threads_that_race_to_ask_get_the_answer_of_one_and_change_nothing() {
    cases(2, |random| {
        let seed = random.below(1 << 30) as u64;
        let [(mut asked, mut ours), (mut spared, mut theirs)] = [(); 2].map(|()| {
            let mut random = Random::new(seed);
            (Scene::new(&mut random), random)
        });
        for _ in 0..30 {
            let (point_mm, gate) = (asked.point_mm(random), std::sync::Barrier::new(4));
            let ask = || asked.universe.nearest(point_mm, i64::MAX, 50, Filter::new()).unwrap();
            let race = || {
                gate.wait();
                ask()
            };
            let answers =
                std::thread::scope(|scope| [(); 4].map(|()| scope.spawn(race)).map(|it| it.join().unwrap()));
            assert!(answers.iter().all(|answer| !answer.is_empty() && *answer == ask()));
            asked.change(&mut ours);
            spared.change(&mut theirs);
        }
        assert_eq!(asked.universe.hash(), spared.universe.hash());
    });
}
