//! Fields: where their bodies go, and when they are refused.

use stigma_protocol::offset_m;
use stigma_zones::{Body, DVec2, GRAVITATIONAL_CONSTANT, I64Vec2, IVec2, Universe};

use crate::{assert_refused, build};

/// Lines 1 and 2.
const DISCS: &str = "[[field]]\nshape = { circle = 1 }\n";

fn at_m(body: &Body) -> DVec2 {
    offset_m(body.position_mm(), I64Vec2::ZERO)
}

fn radius_m(body: &Body) -> f64 {
    body.shape().bounding_radius_mm() as f64 / 1000.0
}

fn places(universe: &Universe) -> Vec<I64Vec2> {
    universe.bodies().map(|body| body.position_mm()).collect()
}

/// Compares every pair.
#[track_caller]
fn assert_discs_apart(universe: &Universe, count: usize) {
    let discs: Vec<_> = universe.bodies().map(|body| (at_m(&body), radius_m(&body))).collect();
    assert_eq!(discs.len(), count);
    for (index, (a, radius_a)) in discs.iter().enumerate() {
        for (b, radius_b) in &discs[..index] {
            assert!(a.distance(*b) > radius_a + radius_b, "the discs at {a} and {b} overlap");
        }
    }
}

#[test]
fn discs_lie_apart_and_inside_a_box_from_sparse_to_packed() {
    for (count, scale) in
        [(1, "1"), (100, "[1, 4]"), (1200, "1"), (1100, "[0.2, 2]"), (1700, "1"), (2700, "1")]
    {
        let universe = build(&format!("{DISCS}count = {count}\nscale = {scale}\narea.box = [200, 50]"));
        assert_discs_apart(&universe, count);
        for body in universe.bodies() {
            assert!((at_m(&body).abs() + radius_m(&body)).cmple(DVec2::new(100.0, 25.0)).all(), "{count}");
        }
    }
}

#[test]
fn discs_lie_apart_and_inside_a_ring_from_thin_to_packed() {
    for (count, inner_m, outer_m) in
        [(500, 1e9, 1e9 + 3.0), (200, 40.0, 60.0), (440, 40.0, 60.0), (500, 0.0, 26.0)]
    {
        let universe = build(&format!("{DISCS}count = {count}\narea.ring = [{inner_m}, {outer_m}]"));
        assert_discs_apart(&universe, count);
        let least_m = if inner_m > 0.0 { inner_m + 1.0 } else { 0.0 };
        assert!(universe.bodies().all(|body| (least_m..=outer_m - 1.0).contains(&at_m(&body).length())));
    }
}

#[test]
fn a_large_crowd_of_mixed_sizes_fits() {
    let universe = build(&format!("{DISCS}count = 50_000\nscale = [0.2, 2]\narea.circle = 400"));
    assert_eq!(universe.bodies().len(), 50_000);
    assert!(universe.bodies().all(|body| at_m(&body).length() + radius_m(&body) <= 400.0));
}

#[test]
fn the_engine_finds_no_contact_in_a_packed_field() {
    for keys in [
        "shape.circle = 1\ncount = 650",
        "shape.box = [4, 1]\ncount = 550",
        "shape.capsule = [2, 0.2]\ncount = 200\nangle = 1",
    ] {
        let mut universe = build(&format!("[[field]]\narea.box = [50, 50]\n{keys}"));
        universe.step();
        assert_eq!(universe.stats().contacts, 0, "{keys}");
    }
}

#[test]
fn boxes_pack_tighter_than_their_circles_could() {
    let universe = build("[[field]]\nshape.box = [4, 1]\ncount = 550\narea.box = [50, 50]");
    let places = places(&universe);
    assert_eq!(places.len(), 550);
    for (index, a) in places.iter().enumerate() {
        assert!(places[..index].iter().all(|b| (a - b).abs().cmpgt(I64Vec2::new(4000, 1000)).any()));
    }
}

#[test]
fn fields_keep_clear_of_each_other_and_of_bodies_anywhere_in_the_file() {
    let universe = build(&format!(
        "[[body]]\nshape.circle = 20\n\
         {DISCS}count = 900\nscale = 0.5\narea.box = [100, 100]\n\
         {DISCS}count = 40\nscale = [3, 5]\narea.circle = 60\nposition = [30, 0]\n\
         [[body]]\nshape.circle = 10\nposition = [-35, 35]"
    ));
    assert_discs_apart(&universe, 942);
}

#[test]
fn a_field_fills_the_room_beside_a_slanted_wall() {
    let wall = "[[body]]\nshape.box = [1000, 10]\nangle = \"45 deg\"\n";
    for count in [300, 1800] {
        let universe = build(&format!("{wall}{DISCS}count = {count}\narea.box = [100, 100]"));
        assert_eq!(universe.bodies().len(), count + 1);
        let from_axis_m = |body: Body| (at_m(&body).x - at_m(&body).y).abs() / 2_f64.sqrt();
        let nearest_m = universe.bodies().skip(1).map(from_axis_m).fold(f64::MAX, f64::min);
        assert!((6.0..7.0).contains(&nearest_m), "{nearest_m}");
    }
}

#[test]
fn places_sizes_and_speeds_are_uniform() {
    let keys = "count = 20_000\narea.box = [8000, 8000]\nscale = [1, 5]\nvelocity = [100, 0]\nscatter = 50";
    let universe = build(&format!("{DISCS}{keys}"));
    let assert_uniform = |low: f64, high: f64, measure: &dyn Fn(&Body) -> f64| {
        let mut quarters = [0_u32; 4];
        for value in universe.bodies().map(|body| measure(&body)) {
            assert!((low..=high).contains(&value), "{value}");
            quarters[(((value - low) / (high - low) * 4.0) as usize).min(3)] += 1;
        }
        // Four standard deviations.
        assert!(quarters.iter().all(|count| count.abs_diff(5000) < 250), "{quarters:?}");
    };
    assert_uniform(-4000.0, 4000.0, &|body| at_m(body).x);
    assert_uniform(-4000.0, 4000.0, &|body| at_m(body).y);
    assert_uniform(1.0, 5.0, &radius_m);
    assert_uniform(50e3, 150e3, &|body| body.motion().velocity_mm_s.x.into());
    assert_uniform(-50e3, 50e3, &|body| body.motion().velocity_mm_s.y.into());
}

#[test]
fn the_seed_alone_decides_and_a_field_is_the_same_in_any_frame() {
    let field = format!("{DISCS}count = 200\narea.circle = 90\nscale = [1, 2]\nscatter = 9\n");
    let here = build(&field);
    assert_eq!(here.hash(), build(&field).hash());
    assert_ne!(places(&here), places(&build(&format!("universe.seed = 1\n{field}"))));
    assert_eq!(places(&here), places(&build(&field.replace("scatter = 9", ""))));

    let there = build(&format!("{field}position = [9e15, -9e15]\nvelocity = [30e3, 0]"));
    assert_eq!(there.bodies().len(), 200);
    for (a, b) in here.bodies().zip(there.bodies()) {
        assert_eq!(b.position_mm() - a.position_mm(), I64Vec2::new(9, -9) * 10_i64.pow(18));
        assert_eq!(b.motion().velocity_mm_s - a.motion().velocity_mm_s, IVec2::new(30_000_000, 0));
        assert_eq!(a.shape(), b.shape());
    }
}

/// Pins the generator on every platform: if these numbers change, so does every user's field.
#[test]
fn a_seed_gives_the_same_field_for_good() {
    let universe = build(&format!("{DISCS}count = 2\narea.ring = [50, 90]\nscale = [1, 2]\nscatter = 9"));
    let facts = |body: Body| {
        (
            body.position_mm().to_array(),
            body.motion().velocity_mm_s.to_array(),
            body.shape().bounding_radius_mm(),
        )
    };
    let pinned = [([757, 85077], [4912, -4043], 1492), ([49973, 29033], [-1683, -906], 1711)];
    assert_eq!(universe.bodies().map(facts).collect::<Vec<_>>(), pinned);
}

#[test]
fn an_orbit_is_circular_round_a_moving_source() {
    let planet = "[[body]]\nname = \"p\"\nshape.circle = 1e6\nmass = 1e23\ngravity = true\n\
                  position = [5e9, 0]\nvelocity = [0, 20e3]\n";
    for (clockwise, sign) in [(false, 1.0), (true, -1.0)] {
        let keys = format!("count = 50\narea.ring = [2e6, 4e6]\norbit = \"p\"\nclockwise = {clockwise}\n");
        let universe = build(&format!("{DISCS}{keys}{planet}"));
        assert_eq!(universe.bodies().len(), 51);
        for body in universe.bodies().take(50) {
            let out_m = at_m(&body) - DVec2::new(5e9, 0.0);
            let velocity_m_s = body.motion().velocity_mm_s.as_dvec2() / 1000.0 - DVec2::new(0.0, 20e3);
            let speed_m_s = (GRAVITATIONAL_CONSTANT * 1e23 / out_m.length()).sqrt();
            assert!((2e6..4e6).contains(&out_m.length()));
            assert!(velocity_m_s.distance(out_m.normalize().perp() * speed_m_s * sign) < 0.001);
        }
    }
}

#[test]
fn an_orbit_leaves_a_kind_its_position_and_velocity() {
    let scenario = |kind_keys: &str, field_keys: &str| {
        build(&format!(
            "body = [{{ name = 'p', shape.circle = 9, mass = 1e15, gravity = true }}]\n\
             [kind.rock]\nshape.circle = 1\n{kind_keys}\n\
             [[field]]\nkind = 'rock'\ncount = 3\narea.circle = 20\norbit = 'p'\n{field_keys}"
        ))
    };
    let keys = "position = [500, 0]\nvelocity = [0, 7]";
    assert_eq!(scenario(keys, "").hash(), scenario("", keys).hash());
}

#[test]
fn a_field_that_cannot_fit_is_refused() {
    let field = |count: u32, area: &str| format!("{DISCS}area = {{ {area} }}\ncount = {count}\n");
    assert_refused(&field(20_000_000, "box = [100, 100]"), 3, &["do not fit", "lower `count` to about"]);
    assert_refused(&field(3100, "box = [100, 100]"), 3, &["would need 97%"]);
    assert_refused(&(field(1_000_000, "box = [3200, 3200]") + "scale = [1, 2]"), 3, &["would need 72%"]);
    assert_refused(&field(1, "ring = [100, 101]"), 3, &["too narrow"]);
    assert_refused(
        &(field(1000, "circle = 1e5") + "[[body]]\nshape.circle = 1e6"),
        3,
        &["too little of this area is free"],
    );
    assert_refused(&(field(1, "circle = 1e15") + "position = [9e15, 0]"), 3, &["edge of the universe"]);
}

#[test]
fn absurd_numbers_of_bodies_are_refused_before_any_is_made() {
    let field = |count: &str| format!("{DISCS}area.circle = 1e9\ncount = {count}\n");
    assert_refused(&field("1e12"), 4, &["from 0 to 20000000"]);
    assert_refused(&field("15e6").repeat(2), 5, &["limit of 20000000 bodies"]);
    assert_refused(&field("1").repeat(1025), 4097, &["limit of 1024 fields"]);
    let parts = format!("parts = [{}]", "{ shape.box = [1, 1] },".repeat(100));
    assert_refused(&field("1e6").replace("circle = 1 ", &parts), 1, &["corners"]);
    let thrusts = format!("thrusts = [{}]", "{ force = [1, 0] },".repeat(100));
    assert_refused(&(field("1e6") + &thrusts), 1, &["corners"]);
}

#[test]
fn a_wrong_key_of_a_field() {
    for (line, phrase) in [
        ("name = \"rock\"", "have no names"),
        ("scale = [5, 1]", "swap"),
        ("scale = 0", "above zero"),
        ("scale = 1e-9", "at least 1 mm"),
        ("scatter = -1", "zero or more"),
        ("clockwise = true", "needs an `orbit`"),
        ("orbit = \"moon\"", "has no gravity"),
        ("orbit = \"mon\"", "did you mean `moon`?"),
    ] {
        let moon = "[[body]]\nname = \"moon\"\nshape.circle = 1";
        assert_refused(&format!("{DISCS}count = 5\narea.circle = 99\n{line}\n{moon}"), 5, &[phrase]);
    }
}

/// Keys of something in a field's way, and keys of the field, by which the two pass through each other.
const PASSING: [(&str, &str); 6] = [
    ("trigger = true", ""),
    ("", "trigger = true"),
    ("layer = 'gas'\nignores = ['default']", ""),
    ("layer = 'gas'", "ignores = ['gas']"),
    ("reaction = 'pass'", "reaction = 'vanish'"),
    ("reaction = 'merge'", "reaction = 'pass'"),
];

#[test]
fn a_field_lies_as_if_what_it_cannot_hit_were_not_there() {
    let field = format!("{DISCS}count = 50\narea.circle = 400\n");
    let alone = places(&build(&field));
    let body = "[[body]]\nname = 'nebula'\nshape.circle = 500\n";
    for cloud in [body, "[[field]]\nshape.circle = 500\ncount = 1\narea.circle = 501\n"] {
        for (its_keys, own_keys) in PASSING {
            let universe = build(&format!("{field}{own_keys}\n{cloud}{its_keys}"));
            assert_eq!(places(&universe)[..50], alone, "{cloud}{its_keys}, {own_keys}");
        }
        for its_keys in ["", "reaction = 'merge'", "reaction = 'vanish'", "layer = 'gas'\nignores = ['gas']"]
        {
            assert_refused(&format!("{field}{cloud}{its_keys}"), 4, &["too little of this area is free"]);
        }
    }
    assert_eq!(places(&build(&format!("{field}parent = 'nebula'\n{body}")))[..50], alone);
}

#[test]
fn a_field_in_a_trigger_still_keeps_clear_of_what_is_solid() {
    let solid = format!("{DISCS}count = 200\narea.circle = 60\n[[body]]\nshape.circle = 40\n");
    assert_discs_apart(&build(&solid), 201);
    let in_trigger = build(&format!("{solid}[[body]]\nshape.circle = 500\ntrigger = true"));
    assert_eq!(places(&in_trigger)[..201], places(&build(&solid)));
}

#[test]
fn bodies_that_pass_through_each_other_overlap_only_where_they_do_not_fit_apart() {
    for keys in ["trigger = true", "ignores = ['default']", "reaction = 'pass'"] {
        let field = |count, keys| format!("{DISCS}count = {count}\narea.circle = 10\n{keys}");
        assert_eq!(places(&build(&field(30, keys))), places(&build(&field(30, ""))));
        for count in [98, 1500] {
            let universe = build(&field(count, keys));
            assert_eq!(universe.bodies().filter(|body| at_m(body).length() <= 9.0).count(), count);
        }
        assert_refused(&field(1700, keys), 4, &["17.0 times", "the limit is 16"]);
    }
}
