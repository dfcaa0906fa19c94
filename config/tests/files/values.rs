//! What correct files mean.

use std::f64::consts::{FRAC_PI_2, TAU};

use stigma_config::Scenario;
use stigma_zones::{BodyId, BodySpec, Event, I64Vec2, Mass, Mobility, Primitive, Settings, Shape};

use crate::build;

/// The body that `keys` describe. `[player]` takes a body's keys and hands them back unchanged.
#[track_caller]
fn spec(keys: &str) -> BodySpec {
    let shape = if keys.contains("shape") { "" } else { "shape = { circle = 1 }" };
    Scenario::parse("test.toml", &format!("[player]\n{shape}\n{keys}")).unwrap().player().unwrap().clone()
}

#[test]
fn an_empty_file_is_an_empty_universe_with_no_player() {
    let scenario = Scenario::parse("test.toml", "").unwrap();
    let universe = scenario.build().unwrap();
    assert_eq!((universe.bodies().len(), *universe.settings()), (0, Settings::default()));
    assert_eq!(scenario.player(), None);
}

#[test]
fn the_universe_table_sets_every_constant() {
    let universe =
        build("[universe]\ntick_rate = 60.0\nseed = 7\nimmovable_tier_gap = 256\nimmovable_mass_ratio = 5");
    let settings = universe.settings();
    assert_eq!((settings.tick_rate.hz(), settings.seed), (60, 7));
    assert_eq!((settings.immovable_tier_gap, settings.immovable_mass_ratio), (256, 5.0));
}

#[test]
fn lengths_are_exact_however_they_are_spelt() {
    for (written, mm) in [
        ("5", 5000),
        ("5.0", 5000),
        ("\"5\"", 5000),
        ("1_000", 1_000_000),
        ("0.0016", 2),
        ("9199999999999999.999", 9_199_999_999_999_999_999),
        ("\"9000000000000000001 mm\"", 9_000_000_000_000_000_001),
        ("\"12km\"", 12_000_000),
        ("\" 12 KM \"", 12_000_000),
        ("\"12\u{a0}km\"", 12_000_000),
        ("\"-3 metres\"", -3000),
        ("\"6 371 km\"", 6_371_000_000),
        ("\"1.5 au\"", 224_396_806_050_000),
        ("\"0.5 ly\"", 4_730_365_236_290_400_000),
        ("\"10 ft\"", 3048),
    ] {
        assert_eq!(spec(&format!("position = [{written}, 0]")).position_mm.x, mm, "{written}");
    }
}

#[test]
fn every_dimension_has_its_units() {
    assert_eq!(spec(r#"velocity = ["7.8 km/s", "-7 mm/s"]"#).velocity_mm_s.to_array(), [7_800_000, -7]);
    assert_eq!(spec(r#"velocity = ["36 km/h", 2147483.647]"#).velocity_mm_s.to_array(), [10_000, i32::MAX]);
    assert_eq!(spec(r#"mass = "20 t""#).mass, Mass::Kg(20_000.0));
    assert_eq!(spec(r#"density = "2 g/cm²""#).mass, Mass::KgPerM2(20.0));
    assert_eq!(spec(r#"force = ["2 kN", "5 mN"]"#).force_n.to_array(), [2000.0, 0.005]);
    assert_eq!(spec(r#"angle = "90 deg""#).angle.radians(), FRAC_PI_2);
    assert_eq!(spec(r#"spin = "60 rpm""#).spin_rad_s, TAU);
}

#[test]
fn every_shape_is_read() {
    let shape = |outline: &str| spec(&format!("shape = {{ {outline} }}")).shape;
    assert_eq!(shape("circle = 0.5"), Shape::circle(500));
    assert_eq!(shape("box = [1, 2]"), Shape::rectangle(1000, 2000));
    assert_eq!(shape("capsule = [3, 1]"), Shape::capsule(3000, 1000));
    let triangle = Shape::polygon([[0, 0], [1000, 0], [0, 1000]].map(I64Vec2::from));
    assert_eq!(shape("polygon = [[0, 0], [1, 0], [0, 1]]"), triangle);
    assert_eq!(shape("polygon = [[0, 0], [1, 0], [0, 1], [0, 0]]"), triangle);
    assert_eq!(shape("polygon = [[0, 0], [1, 0], [1, 0], [0.999, 0], [0, 1], [0.0004, 1]]"), triangle);

    let arm = r#"{ shape = { box = [4, 1] }, position = [2, 0], angle = "90 deg", density = 7 }"#;
    let Shape::Parts(parts) = shape(&format!("parts = [{{ shape = {{ circle = 1 }} }}, {arm}]")) else {
        panic!("not parts")
    };
    let [hub, arm] = &*parts else { panic!("not two parts") };
    assert_eq!((hub.id.0, &hub.shape, hub.density_kg_m2), (0, &Primitive::Circle { radius_mm: 1000 }, None));
    assert_eq!((arm.id.0, arm.position_mm.x, arm.density_kg_m2), (1, 2000, Some(7.0)));
    assert_eq!(arm.angle.radians(), FRAC_PI_2);
}

#[test]
fn own_keys_win_over_a_kinds_and_those_over_its_bases() {
    let text = r#"
        [player]
        kind = "ice"
        mass = 3
        [kind.ice]
        kind = "rock"
        friction = 0.1
        [kind.rock]
        shape = { circle = 2 }
        density = 900
        friction = 0.8
        restitution = 0.5
        motion = "kinematic"
        gravity = true
    "#;
    let mut expected = BodySpec::new(Shape::circle(2000));
    (expected.mass, expected.friction, expected.restitution) = (Mass::Kg(3.0), 0.1, 0.5);
    (expected.mobility, expected.gravity) = (Mobility::Kinematic, true);
    assert_eq!(Scenario::parse("test.toml", text).unwrap().player(), Some(&expected));
}

#[test]
fn ids_follow_the_file_across_bodies_and_fields() {
    let universe = build(
        r#"
        kind.rock.shape = { circle = 1 }
        [[body]]
        kind = "rock"
        name = "first"
        [[field]]
        kind = "rock"
        count = 2
        area = { circle = 100 }
        [[body]]
        kind = "rock"
        name = "last"
        position = [9, 0]
        "#,
    );
    let roll: Vec<_> = universe.bodies().map(|body| (body.id().0, body.name())).collect();
    assert_eq!(roll, [(1, Some("first")), (2, None), (3, None), (4, Some("last"))]);
}

#[test]
fn commands_act_on_the_state_of_their_tick() {
    let mut universe = build(
        r##"
        command = [
            { tick = 3, body = "#1", despawn = true },
            { tick = 1, body = "a", impulse = ["6 N s", 0], velocity = [1, 2], spin = 5 },
            { tick = 2, body = "a", force = [0, 128], despawn = false },
        ]
        body = [{ name = "a", shape = { circle = 1 }, mass = 2 }]
        "##,
    );
    for expected in [([0, 0], 0.0), ([4000, 2000], 5.0), ([4000, 3000], 5.0)] {
        universe.step();
        let motion = universe.body(BodyId(1)).unwrap().motion();
        assert_eq!((motion.velocity_mm_s.to_array(), motion.spin_rad_s), expected);
    }
    universe.step();
    assert!(matches!(universe.events(), [Event::Removed { body: BodyId(1), .. }]));
}

#[test]
fn the_gravity_cutoff_is_an_acceleration_below_which_nothing_is_pulled() {
    // The pull is 6.67 mm/s².
    let pair = r#"body = [
        { shape.circle = 1, position = [100, 0] },
        { shape.circle = 1, mass = 1e12, gravity = true },
    ]"#;
    for (cutoff, m_s2, speed_mm_s) in
        [("0", 0.0, 7), ("\"6 mm/s²\"", 0.006, 7), ("\"7mm/s^2\"", 0.007, 0), ("\"3.6 km/min2\"", 1.0, 0)]
    {
        let mut universe = build(&format!("universe.gravity_cutoff = {cutoff}\n{pair}"));
        assert!((universe.settings().gravity_cutoff_m_s2 - m_s2).abs() < 1e-15, "{cutoff}");
        (0..64).for_each(|_| universe.step());
        let velocity_mm_s = universe.bodies().next().unwrap().motion().velocity_mm_s;
        assert!(
            velocity_mm_s.x.abs_diff(-speed_mm_s) <= u32::from(speed_mm_s > 0),
            "{cutoff}: {velocity_mm_s}"
        );
    }
}
