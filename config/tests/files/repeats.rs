//! `repeat`: copies of bodies and of fields.

use stigma_config::Scenario;
use stigma_zones::{BodyId, I64Vec2, Universe};

use crate::{assert_refused, build};

/// Lines 1 and 2.
const BRICK: &str = "[[body]]\nshape.box = [2, 1]\n";
/// Lines 1 to 4.
const CROWD: &str = "[[field]]\nshape.circle = 1\ncount = 20\narea.circle = 10\n";

fn places(universe: &Universe) -> Vec<[i64; 2]> {
    universe.bodies().map(|body| body.position_mm().to_array()).collect()
}

#[test]
fn copies_of_a_body_equal_the_same_bodies_written_out() {
    let keys = "velocity = [3, 0]\nmass = 7\n";
    let repeated = format!("{BRICK}{keys}position = [10, 0]\nrepeat = {{ count = [2, 3], pitch = [2, -1] }}");
    let written = ["10, 0", "10, -1", "10, -2", "12, 0", "12, -1", "12, -2"]
        .map(|position| format!("{BRICK}{keys}position = [{position}]\n"));
    let (mut repeated, written) = (build(&repeated), build(&written.concat()));
    assert_eq!((places(&repeated), repeated.hash()), (places(&written), written.hash()));
    repeated.step();
    assert_eq!(repeated.stats().zones, 1, "the bricks touch");
}

#[test]
fn copies_take_their_ids_where_they_stand() {
    let text = format!(
        "{BRICK}position = [0, 50]\nrepeat = {{ count = [3, 1], pitch = \"1 km\" }}\n\
         {CROWD}repeat = {{ count = [1, 2], pitch = 100 }}\n\
         {BRICK}name = \"last\"\nposition = [0, -50]\n\
         [[command]]\ntick = 0\nbody = \"last\"\ndespawn = true"
    );
    let mut universe = build(&text);
    assert_eq!(places(&universe)[..3], [[0, 50_000], [1_000_000, 50_000], [2_000_000, 50_000]]);
    assert_eq!(universe.body(BodyId(44)).unwrap().name(), Some("last"));
    universe.step();
    assert!(universe.bodies().len() == 43 && universe.body(BodyId(44)).is_none());
}

#[test]
fn each_copy_of_a_field_is_placed_afresh_and_clear_of_copied_bodies() {
    let repeat = "position = [500, 0]\nrepeat = { count = [2, 2], pitch = [100, 200] }\n";
    let universe = build(&format!("{CROWD}{repeat}[[body]]\nshape.circle = 4\n{repeat}"));
    let places = places(&universe);
    let (crowds, centres) = places.split_at(80);
    assert_eq!(centres, [[500_000, 0], [500_000, 200_000], [600_000, 0], [600_000, 200_000]]);
    let mut layouts = Vec::new();
    for (crowd, &centre) in crowds.chunks(20).zip(centres) {
        let layout: Vec<_> = crowd.iter().map(|&at| I64Vec2::from(at) - I64Vec2::from(centre)).collect();
        assert!(layout.iter().all(|at| (5000.0..=9000.0).contains(&at.as_dvec2().length())), "{layout:?}");
        assert!(!layouts.contains(&layout));
        layouts.push(layout);
    }
}

#[test]
fn a_scenario_lists_the_bodies_that_it_builds() {
    let repeat = "repeat = { count = [2, 1], pitch = 30 }\n";
    let text = format!("{BRICK}{repeat}{CROWD}scatter = 5\n{repeat}{BRICK}position = [0, 99]");
    let scenario = Scenario::parse("test.toml", &text).unwrap();
    let mut universe = Universe::new(*scenario.settings()).unwrap();
    for spec in scenario.bodies().unwrap() {
        universe.spawn(spec.unwrap()).unwrap();
    }
    assert_eq!((universe.bodies().len(), universe.hash()), (43, scenario.build().unwrap().hash()));
}

#[test]
fn a_turned_body_is_as_wide_as_it_lies() {
    let turned = |pitch| format!("{BRICK}angle = \"90 deg\"\nrepeat = {{ count = [2, 2], pitch = {pitch} }}");
    assert_eq!(build(&turned("[1, 2]")).bodies().len(), 4);
    assert_refused(&turned("[2, 1]"), 4, &["each is 2 m high", "at least 2 along y"]);
}

#[test]
fn a_wrong_repeat() {
    for (repeat, phrase) in [
        ("5", "count = [columns, rows]"),
        ("{ count = 5, pitch = 2 }", "two values, [columns, rows]"),
        ("{ count = [0, 5], pitch = 2 }", "from 1 to"),
        ("{ count = [5, 5] }", "no `pitch`"),
        ("{ count = [5, 5], spacing = 2 }", "did you mean `pitch`?"),
        ("{ count = [5, 5], pitch = \"2 kg\" }", "needs a length"),
        ("{ count = [5, 5], pitch = 0 }", "would overlap"),
        ("{ count = [5, 1], pitch = 1.999 }", "each is 2 m wide"),
        ("{ count = [1, 5], pitch = 9e15 }", "edge of the universe"),
    ] {
        assert_refused(&format!("{BRICK}repeat = {repeat}"), 3, &[phrase]);
    }
    let repeat = "repeat = { count = [2, 1], pitch = 9e15 }\n";
    assert_refused(&format!("{BRICK}{repeat}name = \"a\""), 4, &["have no names"]);
    assert_refused(&format!("{CROWD}{repeat}position = [1e15, 0]"), 5, &["edge of the universe"]);
    assert_refused(&format!("[kind.wall]\n{repeat}"), 2, &["unknown key `repeat`"]);
}

#[test]
fn absurd_numbers_of_copies_are_refused_before_any_is_made() {
    let repeat = |count| format!("repeat = {{ count = {count}, pitch = 30 }}\n");
    assert_refused(&(BRICK.to_owned() + &repeat("[2e7, 2e7]")), 1, &["limit of 1000000 corners"]);
    assert_refused(&(BRICK.to_owned() + &repeat("[400, 400]")).repeat(2), 4, &["limit of 1000000 corners"]);
    assert_refused(&(CROWD.to_owned() + &repeat("[2e7, 2e7]")), 1, &["limit of 1024 fields"]);
}
