//! `[[emitter]]`: bodies that come and go.

use stigma_config::Scenario;
use stigma_zones::{BodySpec, DVec2, Event, I64Vec2, IVec2};

use crate::assert_refused;

/// Lines 1 to 3.
const SPARKS: &str = "[[emitter]]\nshape.circle = 0.01\nlifetime = 5\n";

fn scenario(text: &str) -> Scenario {
    Scenario::parse("test.toml", text).unwrap()
}

fn batch(text: &str, emitter: usize, tick: u64) -> Vec<BodySpec> {
    scenario(text).emitters()[emitter].bodies(tick).collect()
}

#[test]
fn each_batch_comes_on_its_tick_and_lasts_for_its_lifetime() {
    let scenario = scenario(&format!("{SPARKS}count = 10\nevery = 3\narea.circle = 100"));
    let mut universe = scenario.build().unwrap();
    assert_eq!(universe.bodies().len(), 0);
    for bodies in [10, 10, 10, 20, 10, 10, 20, 10, 10, 20] {
        scenario.emitters()[0].emit(&mut universe).unwrap();
        universe.step();
        assert_eq!(universe.bodies().len(), bodies, "at tick {}", universe.tick());
        assert!(universe.events().iter().all(|event| matches!(event, Event::Removed { .. })));
    }
}

#[test]
fn bodies_start_all_over_the_area_and_fly_every_way() {
    let keys = "count = 2000\narea.box = [40, 20]\nposition = [1e15, 0]\nvelocity = [500, 0]\nspeed = 30";
    let bodies = batch(&format!("{SPARKS}{keys}"), 0, 7);
    let (mut offset_sum_mm, mut velocity_sum_mm_s) = (DVec2::ZERO, DVec2::ZERO);
    for body in &bodies {
        let offset_mm = body.position_mm - I64Vec2::new(1_000_000_000_000_000_000, 0);
        let velocity_mm_s = (body.velocity_mm_s - IVec2::new(500_000, 0)).as_dvec2();
        assert!(offset_mm.x.abs() <= 20_000 && offset_mm.y.abs() <= 10_000, "{offset_mm}");
        assert!((velocity_mm_s.length() - 30_000.0).abs() < 1.0, "{velocity_mm_s}");
        offset_sum_mm += offset_mm.abs().as_dvec2();
        velocity_sum_mm_s += velocity_mm_s;
    }
    assert!((offset_sum_mm / 2000.0).distance(DVec2::new(10_000.0, 5000.0)) < 500.0);
    assert!(velocity_sum_mm_s.length() / 2000.0 < 2000.0);
}

#[test]
fn a_batch_follows_from_the_seed_the_emitter_and_the_tick() {
    let two = format!("{SPARKS}speed = 30\n").repeat(2);
    let first = batch(&two, 0, 9);
    assert_eq!(first, batch(&two, 0, 9));
    for other in [batch(&two, 0, 10), batch(&two, 1, 9), batch(&format!("universe.seed = 1\n{two}"), 0, 9)] {
        assert_ne!(first, other);
    }
}

#[test]
fn a_wrong_emitter() {
    for (keys, line, phrase) in [
        ("every = 0", 4, "from 1 to"),
        ("name = \"a\"", 4, "have no names"),
        ("speed = -1", 4, "zero or more"),
        ("speed = 1\nmotion = \"static\"", 4, "zero for static bodies"),
        ("speed = 2e6\nvelocity = [0, -2e6]", 4, "`velocity` plus `speed`"),
        ("count = 2", 1, "do not fit"),
        ("area.circle = 1e15\nposition = [9e15, 0]", 4, "edge of the universe"),
        ("count = 5e6\narea.circle = 1e6", 1, "limit of 20000000 bodies"),
        ("[[command]]\ntick = 1\nbody = \"#1\"\ndespawn = true", 6, "there is no body"),
    ] {
        assert_refused(&format!("{SPARKS}{keys}"), line, &[phrase]);
    }
    assert_refused("[[emitter]]\nshape.circle = 1", 1, &["no `lifetime`"]);
    assert_refused("[[emitter]]\nshape.circle = 1\nttl = 5", 3, &["did you mean `lifetime`?"]);
}

#[test]
fn shots_leave_from_their_shooter_until_it_is_gone() {
    let ship = "[[body]]\nname = 'ship'\nlayer = 'fleet'\nshape.circle = 5\nlifetime = 1\n\
                position = [100, 0]\nvelocity = [7, 0]\nangle = '90 deg'\nspin = 1";
    for from in ["'ship'", "{ layer = 'fleet' }"] {
        let scenario =
            scenario(&format!("{SPARKS}from = {from}\nposition = [2, 0]\nvelocity = [50, 0]\n{ship}"));
        let mut universe = scenario.build().unwrap();
        scenario.emitters()[0].emit(&mut universe).unwrap();
        let shot = universe.bodies().last().unwrap();
        assert_eq!(shot.position_mm(), I64Vec2::new(100_000, 2000));
        assert_eq!(shot.motion().velocity_mm_s, IVec2::new(5000, 50_000));
        (0..2).for_each(|_| universe.step());
        scenario.emitters()[0].emit(&mut universe).unwrap();
        assert_eq!((universe.bodies().len(), universe.stats().contacts), (1, 0));
    }
    assert_refused(&format!("{SPARKS}from = 'shp'\n{ship}"), 4, &["did you mean `ship`?"]);
    assert_refused(&format!("{SPARKS}from = 'ship'\nparent = 'ship'\n{ship}"), 5, &["cannot both"]);
    assert_refused(&format!("{SPARKS}from.layer = 'default'\n{ship}"), 4, &["no body starts"]);
}
