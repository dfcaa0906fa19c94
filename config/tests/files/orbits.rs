//! A `[[body]]` that is placed by its `orbit`.

use std::f64::consts::TAU;
use std::path::Path;

use stigma_config::Scenario;
use stigma_zones::{DVec2, GRAVITATIONAL_CONSTANT, Universe, offset_m};

use crate::{assert_refused, build};

/// Its GM is 10⁶ m³/s². The keys of the orbit are on line 11.
fn orbiting(keys: &str, more: &str) -> String {
    let mass_kg = 1e6 / GRAVITATIONAL_CONSTANT;
    format!(
        "[[body]]\nname = 'p'\nshape.circle = 1\nmass = {mass_kg:e}\ngravity = true\nposition = [7e9, 0]\nvelocity = [5, 0]\n\
         [[body]]\nname = 's'\nshape.parts = [{{ shape.circle = 1, position = [3, 4] }}]\norbit = {{ around = 'p', {keys} }}\n{more}"
    )
}

fn relative(universe: &Universe, body: &str, primary: &str) -> (DVec2, DVec2) {
    let [ours, theirs] = [body, primary].map(|name| universe.named(name).unwrap().motion());
    (
        offset_m(ours.position_mm, theirs.position_mm),
        (ours.velocity_mm_s - theirs.velocity_mm_s).as_dvec2() / 1e3,
    )
}

#[test]
fn elements_give_the_textbooks_place_and_velocity() {
    for (keys, position_m, velocity_m_s) in [
        ("distance = 100", [100.0, 0.0], [0.0, 100.0]),
        ("distance = 100, true_anomaly = '90 deg', clockwise = true", [0.0, -100.0], [-100.0, 0.0]),
        (
            "semi_major_axis = 250, eccentricity = 0.6, periapsis_angle = '90 deg'",
            [0.0, 100.0],
            [-126.491, 0.0],
        ),
        (
            "semi_major_axis = 250, eccentricity = 0.6, mean_anomaly = '-180 deg'",
            [-400.0, 0.0],
            [0.0, -31.623],
        ),
        ("distance = 100, eccentricity = 3", [100.0, 0.0], [0.0, 200.0]),
    ] {
        let found = relative(&build(&orbiting(keys, "")), "s", "p");
        assert_eq!(found, (position_m.into(), velocity_m_s.into()), "{keys}");
    }
}

#[test]
fn a_body_reaches_the_place_of_a_later_mean_anomaly_in_that_time() {
    let at = |turns: f64| {
        build(&orbiting(
            &format!("semi_major_axis = 1000, eccentricity = 0.7, mean_anomaly = '{turns} turn'"),
            "",
        ))
    };
    let (mut universe, period_s) = (at(0.1), TAU * 1000.0_f64.sqrt());
    (0..6400).for_each(|_| universe.step());
    let [found_m, expected_m] = [universe, at(0.1 + 100.0 / period_s)].map(|it| relative(&it, "s", "p").0);
    assert!(found_m.distance(expected_m) < 0.2, "{found_m} {expected_m}");
}

#[test]
fn mistakes_are_named() {
    for (keys, more, line, phrase) in [
        ("eccentricity = 0.1", "", 11, "no size"),
        ("distance = 9, semi_major_axis = 9", "", 11, "cannot both"),
        ("distance = 0", "", 11, "above zero"),
        ("distance = 9, eccentricity = -1", "", 11, "from 0"),
        ("semi_major_axis = 9, eccentricity = 1", "", 11, "below 1"),
        ("distance = 9, eccentricity = 2, true_anomaly = '150 deg'", "", 11, "never reaches"),
        ("distance = '1 mm', eccentricity = 1e5", "", 11, "faster than the limit"),
        ("distance = 9", "position = [1, 2]", 12, "`orbit` and `position`"),
        ("distance = 9", "motion = 'static'", 11, "only a dynamic body"),
    ] {
        assert_refused(&orbiting(keys, more), line, &[phrase]);
    }
    assert_refused(
        &orbiting("distance = 9", "").replace("around = 'p'", "around = 's'"),
        11,
        &["before this one"],
    );
    assert_refused(&orbiting("distance = 9", "").replace("true", "false"), 11, &["no gravity"]);
}

#[test]
fn the_solar_system_has_its_known_periods() {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("scenarios/solar-system.toml");
    let universe = Scenario::load(&path).unwrap().build().unwrap();
    let known: [(&str, &[(&str, f64)]); 6] = [
        (
            "Sun",
            &[
                ("Mercury", 87.969),
                ("Venus", 224.7),
                ("Earth", 365.256),
                ("Mars", 686.98),
                ("Jupiter", 4332.6),
                ("Saturn", 10_759.0),
                ("Uranus", 30_687.0),
                ("Neptune", 60_190.0),
            ],
        ),
        ("Earth", &[("Moon", 27.322)]),
        ("Jupiter", &[("Io", 1.769), ("Europa", 3.551), ("Ganymede", 7.155), ("Callisto", 16.689)]),
        ("Saturn", &[("Rhea", 4.518), ("Titan", 15.945), ("Iapetus", 79.33)]),
        ("Uranus", &[("Titania", 8.706), ("Oberon", 13.463)]),
        ("Neptune", &[("Triton", 5.877)]),
    ];
    for (primary, bodies) in known {
        for &(body, period_days) in bodies {
            let mass_kg = |name| universe.named(name).unwrap().mass_kg();
            let gm_m3_s2 = GRAVITATIONAL_CONSTANT * (mass_kg(primary) + mass_kg(body));
            let (offset_m, velocity_m_s) = relative(&universe, body, primary);
            let axis_m = (2.0 / offset_m.length() - velocity_m_s.length_squared() / gm_m3_s2).recip();
            let found_days = TAU * (axis_m.powi(3) / gm_m3_s2).sqrt() / 86_400.0;
            assert!((found_days / period_days - 1.0).abs() < 0.003, "{body}: {found_days} days");
        }
    }
}
