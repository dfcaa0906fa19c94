//! Scenes so large that the first questions of a tick search the broadphase, and the later ones the layers' indexes.

use std::ops::ControlFlow;

use stigma_zones::query::{Filter, Sensor};
use stigma_zones::{DVec2, I64Vec2, Layer, Layers, Universe, offset_m};

use crate::kit::{Lab, Spec, ball, block, mm2};
use crate::random::cases;

#[test]
fn a_question_has_one_answer_however_many_came_before_it() {
    cases(3, |random| {
        let (mut universe, middle_m) = (Universe::default(), random.direction() * random.pick(&[0.0, 1e15]));
        universe.add(ball(100.0).kg(1e16).attracting().at(middle_m + DVec2::new(0.0, 9000.0)));
        for at in 0..3000 {
            let spec = if at % 300 == 0 { block(900.0, 2.0) } else { random.body(3.0, 4.0) };
            let spec = spec.at(middle_m + random.direction() * 5000.0 * random.between(0.0..1.0).sqrt());
            let spec = spec.moving(random.direction() * 40.0).spinning(random.pick(&[0.0, 0.1]));
            universe.add(spec.with(|it| it.layer = Layer::new([0, 0, 9][at % 3]).unwrap()));
        }
        for _ in 0..6 {
            universe.run(0.05);
            let mut point_mm = || mm2(middle_m + random.direction() * random.between(0.0..4000.0));
            let (from_mm, to_mm): (I64Vec2, I64Vec2) = (point_mm(), point_mm());
            let filter = Filter::new().in_layers(Layers(random.pick(&[u64::MAX, 1 << 9])));
            let ask = || {
                let mut blips = Vec::new();
                universe.scan(
                    from_mm,
                    |size_m| (50.0 * size_m).min(600.0),
                    |blip| {
                        blips.push(blip.body);
                        ControlFlow::Continue(())
                    },
                );
                blips.sort();
                blips.dedup();
                let hits = [
                    universe.nearest(from_mm, i64::MAX, 5, filter),
                    universe.cast_ray_all(from_mm, to_mm, filter),
                    universe.cast_ray(from_mm, to_mm, filter).map(Vec::from_iter),
                    universe.sense(Sensor::new(from_mm, 600_000, 0.02), filter),
                ];
                (hits.map(Result::unwrap), universe.bodies_within(from_mm, 300_000), blips)
            };
            let first = ask();
            let is_near = |id| offset_m(universe.the(id).position_mm(), from_mm).length() < 280.0;
            let near: Vec<_> = universe.bodies().map(|it| it.id()).filter(|&id| is_near(id)).collect();
            assert!(!near.is_empty() && near.iter().all(|id| first.1.contains(id)));
            (0..4).for_each(|_| assert!(universe.bodies_within(from_mm, i64::MAX).len() > 3000));
            assert_eq!(first, ask());
        }
    });
}
