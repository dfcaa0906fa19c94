//! A passenger who meets two walls at once, or goes too fast.

use stigma_protocol::{
    Angle, DVec2, Deck, Gait, Helm, I64Vec2, IVec2, Layer, Layers, Motion, Outline, Part, PartId, Primitive,
    Shape, TickRate,
};

const RADIUS_M: f64 = 0.3;

/// Two walls whose faces meet at the origin, and open towards -x.
fn corner(half_rad: f64) -> Outline {
    let wall = |id, side: f64| {
        let along = DVec2::new(-half_rad.cos(), side * half_rad.sin()) * 1e5;
        let behind = DVec2::new(half_rad.sin(), side * half_rad.cos()) * 1e3;
        let points_mm = [along, -along, behind - along, behind + along].map(|it| it.round().as_i64vec2());
        Part::new(PartId(id), Primitive::polygon(points_mm), I64Vec2::ZERO)
    };
    Outline::new(&Shape::parts([wall(0, 1.0), wall(1, -1.0)]), Layer::default())
}

/// Its motion after each tick.
fn walk(outline: &Outline, start_mm: I64Vec2, throttle: DVec2, hz: u32, seconds: u32) -> Vec<Motion> {
    let deck = Deck { outline, floors: Layers(0), radius_m: RADIUS_M, others: &[] };
    let (helm, rate) = (Helm::new(throttle.x as _, throttle.y as _, 0.0), TickRate::new(hz).unwrap());
    let mut now =
        Motion { position_mm: start_mm, velocity_mm_s: IVec2::ZERO, angle: Angle(0), spin_rad_s: 0.0 };
    let step = |tick| {
        now = Gait::default().step(helm, &now, tick, rate, &deck);
        now
    };
    (0..u64::from(hz * seconds)).map(step).collect()
}

#[test]
fn a_passenger_who_presses_into_a_corner_comes_to_rest_in_it() {
    for degrees in [20.0_f64, 45.0, 90.0, 120.0, 150.0] {
        let half_rad = degrees.to_radians() / 2.0;
        let (outline, end_mm) = (corner(half_rad), DVec2::X * -1e3 * RADIUS_M / half_rad.sin());
        let start_mm = end_mm.as_i64vec2() + I64Vec2::new(-500, 37);
        for hz in [10, 20, 64, 128] {
            for (slant, power) in [(-0.8, 1.0), (-0.2, 0.3), (0.0, 1.0), (0.35, 1.0), (0.7, 0.3)] {
                let throttle = DVec2::from_angle(slant * (90.0_f64.to_radians() - half_rad)) * power;
                let path = walk(&outline, start_mm, throttle, hz, 5);
                let (last, case) = (path[path.len() - 1], format!("{degrees}° at {hz} Hz, by {throttle}"));
                assert!(path[4 * hz as usize..].iter().all(|&it| it == last), "it shivers: {case}");
                assert_eq!(last.velocity_mm_s, IVec2::ZERO, "{case}");
                assert!(last.position_mm.as_dvec2().distance(end_mm) < 3.0, "{last:?}: {case}");
            }
        }
    }
}

#[test]
fn a_slight_bend_in_a_wall_does_not_stop_a_passenger_who_slides_along_it() {
    let outline = corner(85.0_f64.to_radians());
    for y_mm in -2200..-2000 {
        let path = walk(&outline, I64Vec2::new(-700, y_mm), DVec2::new(0.6, 0.7), 64, 2);
        assert!(path[20..].iter().all(|it| it.velocity_mm_s.y > 2000), "from {y_mm} mm");
        assert!(path[127].position_mm.y > 2000);
    }
}

#[test]
fn a_passenger_goes_at_most_16_of_its_radii_in_a_tick() {
    let deck = Deck { outline: &corner(1.0), floors: Layers(0), radius_m: RADIUS_M, others: &[] };
    let (position_mm, velocity_mm_s) = (I64Vec2::new(-500_000, 0), IVec2::new(-2_000_000, 0));
    let start = Motion { position_mm, velocity_mm_s, ..Motion::default() };
    let end = Gait::default().step(Helm::default(), &start, 0, TickRate::new(64).unwrap(), &deck);
    assert_eq!(
        (end.position_mm - position_mm, end.velocity_mm_s),
        (I64Vec2::X * -4800, IVec2::X * -4800 * 64)
    );
}
