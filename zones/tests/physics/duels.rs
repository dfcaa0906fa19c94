//! Two random bodies, from 1 cm to 1,000 km across, meet at 1 cm/s to 500 km/s.

use stigma_zones::{BodyId, BodySpec, DVec2, I64Vec2, IVec2, Mobility, Settings, Universe};

use crate::kit::*;
use crate::oracle::{gap_between_m, gap_m, outline, support_m};
use crate::random::{Random, cases, cases_and};

const A: BodyId = BodyId(1);
const B: BodyId = BodyId(2);

struct Duel {
    settings: Settings,
    specs: [BodySpec; 2],
    ticks: u32,
    /// Now and then the line of flight passes a few millimetres clear.
    is_on_target: bool,
}

fn pair(random: &mut Random) -> [BodySpec; 2] {
    let size_m = random.magnitude(0.01..1e6);
    let other_m = if random.chance(0.5) {
        (size_m * random.magnitude(0.1..10.0)).clamp(0.01, 1e6)
    } else {
        random.magnitude(0.01..1e6)
    };
    [size_m, other_m].map(|size_m| random.body(size_m, 100.0))
}

impl Duel {
    /// The second flies at the first one's origin, and would reach its surface within a few ticks.
    fn aimed(random: &mut Random, may_spin: bool) -> Self {
        let (settings, [mut a, mut b]) = (random.settings(), pair(random));
        let (heading, speed_m_s) = (random.direction(), random.magnitude(0.01..5e5));
        let [reach_a, reach_b] = [&a, &b].map(|spec| spec.shape.bounding_radius_mm() as f64 / 1e3);
        let ours = outline(&a.shape, DVec2::ZERO, a.angle.direction());
        let gap_at =
            |distance_m: f64| gap_m(&ours, &outline(&b.shape, -heading * distance_m, b.angle.direction()));
        let (mut distance_m, step_m) = (reach_a + reach_b + 0.01, speed_m_s * settings.tick_rate.period_s());
        while gap_at(distance_m) > 0.004 {
            distance_m -= gap_at(distance_m) - 0.002;
        }
        let is_on_target = (1..=50).any(|mm| gap_at(distance_m - f64::from(mm) / 1e3) < -0.0005);
        b = b.at(-heading * (distance_m + step_m * random.between(0.0..3.0))).moving(heading * speed_m_s);
        if may_spin {
            for (spec, reach_m) in [(&mut a, reach_a), (&mut b, reach_b)] {
                let spin_rad_s = (speed_m_s * random.magnitude(0.01..3.0) / reach_m).min(1000.0);
                spec.spin_rad_s = spin_rad_s * random.pick(&[-1.0, 0.0, 1.0]);
            }
        }
        Self { settings, specs: [a, b], ticks: 24 + (0.06 / step_m) as u32, is_on_target }
    }

    fn start(&self, offset_mm: I64Vec2, drift_mm_s: IVec2) -> Universe {
        let mut universe = Universe::new(self.settings).unwrap();
        for spec in &self.specs {
            universe.add(spec.clone().with(|spec| {
                spec.position_mm += offset_mm;
                spec.velocity_mm_s += drift_mm_s;
            }));
        }
        universe
    }
}

/// Among the hard seeds are a pebble at 190 km/s that spends its budget, and two bodies that creep together.
#[test]
fn nothing_tunnels() {
    cases_and(
        1500,
        &[
            1680, 1934, 4657, 9807, 13682, 14567, 17859, 30131, 30488, 40301, 51883, 53320, 103993, 116901,
            149938,
        ],
        |random| {
            let may_spin = random.chance(0.5);
            let duel = Duel::aimed(random, may_spin);
            let mut universe = duel.start(I64Vec2::ZERO, IVec2::ZERO);
            // A contact that a spinning face keeps curving into may sink to its limit: 30% of the smaller's size.
            let depth_m_max = if may_spin { 0.6 } else { 0.3 }
                * reach_m(universe.the(A)).min(reach_m(universe.the(B)))
                + 0.0015;
            let mut normal = None;
            for _ in 0..duel.ticks {
                universe.step();
                let gap_m = gap_between_m(universe.the(A), universe.the(B));
                assert!(gap_m > -depth_m_max, "{gap_m} m of {depth_m_max} at tick {}", universe.tick());
                normal = normal.or(starts(universe.events()).first().map(|contact| contact.normal));
            }
            // A spinning body may turn out of the way.
            if !may_spin && duel.is_on_target {
                let heading = duel.specs[1].velocity_mm_s.as_dvec2().normalize();
                assert!(normal.expect("they never met").dot(heading) < 1e-6, "they met on the far side");
            }
            assert_eq!(universe.stats().zone_faults, 0);
        },
    );
}

#[test]
fn a_near_miss_stays_a_miss() {
    cases(1500, |random| {
        let (settings, [a, b]) = (random.settings(), pair(random));
        let velocity_mm_s = mm_s(random.direction() * random.magnitude(0.01..5e5));
        let (step_m, aside) = (
            velocity_mm_s.as_dvec2() / 1e3 * settings.tick_rate.period_s(),
            velocity_mm_s.as_dvec2().normalize().perp(),
        );
        let [ours, theirs] = [&a, &b].map(|spec| outline(&spec.shape, DVec2::ZERO, spec.angle.direction()));
        let clear_m = support_m(&ours, aside) + support_m(&theirs, -aside) + 0.002;
        let mut universe = Universe::new(settings).unwrap();
        universe.add(a);
        universe.add(
            b.at(aside * clear_m - step_m * random.between(2.0..6.0))
                .with(|spec| spec.velocity_mm_s = velocity_mm_s),
        );
        assert_eq!(universe.run(8.0 * settings.tick_rate.period_s()), []);
    });
}

#[test]
fn bodies_keep_their_momentum_and_nothing_gains_energy() {
    cases(1500, |random| {
        let duel = Duel::aimed(random, true);
        let mut universe = duel.start(I64Vec2::ZERO, IVec2::ZERO);
        let (before_n_s, mass_kg) =
            (momentum_n_s(&universe), universe.the(A).mass_kg() + universe.the(B).mass_kg());
        // A body that nothing can move does work if it spins, like a bat.
        let fixed = universe.bodies().find(|body| body.mobility() != Mobility::Dynamic);
        let fixed = fixed.map(|body| (body.id(), body.motion()));
        let frame_m_s = fixed.map_or(before_n_s / mass_kg, |(id, _)| universe.velocity_m_s(id));
        let total_j = |universe: &Universe, allowance_m_s: f64| -> f64 {
            universe.bodies().map(|body| energy_j(body, frame_m_s, allowance_m_s)).sum()
        };
        let before_j = total_j(&universe, 0.0);
        for _ in 0..duel.ticks {
            universe.step();
            if let Some((id, motion)) = fixed {
                assert_eq!(
                    universe.the(id).motion(),
                    motion.coasted(0, universe.tick(), duel.settings.tick_rate)
                );
            } else {
                assert_near(momentum_n_s(&universe) / mass_kg, before_n_s / mass_kg, 0.0013);
            }
            if fixed.is_none_or(|(_, motion)| motion.spin_rad_s == 0.0) {
                let after_j = total_j(&universe, 0.001);
                assert!(
                    after_j <= 1.001 * before_j,
                    "{before_j} J became {after_j} at tick {}",
                    universe.tick()
                );
            }
        }
    });
}

#[test]
fn the_outcome_is_the_same_in_any_frame() {
    cases(600, |random| {
        let duel = Duel::aimed(random, true);
        let offset_mm = mm2(random.direction() * random.magnitude(1.0..9e15));
        let drift_mm_s = mm_s(random.direction() * random.magnitude(0.001..1e5));
        let [mut here, mut there] =
            [duel.start(I64Vec2::ZERO, IVec2::ZERO), duel.start(offset_mm, drift_mm_s)];
        for _ in 0..duel.ticks {
            here.step();
            there.step();
            let impulses = |universe: &Universe| {
                starts(universe.events()).iter().map(|contact| contact.impulse_n_s).collect::<Vec<_>>()
            };
            // Speeds saturate, which is the one thing that tells frames apart.
            if here.bodies().any(|body| velocity_m_s(body).abs().max_element() > 2e6) {
                return;
            }
            assert_eq!(impulses(&here), impulses(&there));
            let drift_mm = drift_mm_s.as_dvec2() * here.tick() as f64 * duel.settings.tick_rate.period_s();
            for (ours, theirs) in
                here.bodies().map(|body| body.motion()).zip(there.bodies().map(|body| body.motion()))
            {
                assert_eq!((ours.angle, ours.spin_rad_s), (theirs.angle, theirs.spin_rad_s));
                assert_eq!(ours.velocity_mm_s + drift_mm_s, theirs.velocity_mm_s);
                assert_near((theirs.position_mm - offset_mm - ours.position_mm).as_dvec2(), drift_mm, 2.9);
            }
        }
    });
}

#[test]
fn a_contact_tells_where_when_and_how_hard() {
    let mut universe = Universe::default();
    universe.add(ball(1.0).kg(3.0).bouncy(1.0));
    universe.add(ball(1.0).kg(1.0).bouncy(1.0).at([0.0, 18.0]).moving([0.0, -4096.0]));
    universe.step();
    let [contact] = starts(universe.events())[..] else { panic!("{:?}", universe.events()) };
    assert_eq!((contact.a, contact.b, contact.normal), (A, B, DVec2::Y));
    assert_eq!([contact.point_a_mm, contact.point_b_mm], [I64Vec2::new(0, 1000), I64Vec2::new(0, -1000)]);
    assert_eq!(contact.point_mm, universe.the(A).position_mm() + contact.point_a_mm);
    assert!(
        (contact.impulse_n_s - 6144.0).abs() < 1e-6 && (contact.tick_fraction - 0.25).abs() < 1e-6,
        "{contact:?}"
    );
}

#[test]
fn a_contacts_point_is_on_the_body_that_was_hit_in_any_frame() {
    for frame_m_s in [DVec2::ZERO, DVec2::new(3900.0, 0.0), DVec2::new(-3e4, 2e4)] {
        let mut universe = Universe::default();
        let hull = universe.add(block(4.0, 10.0).kg(1e5).moving(frame_m_s));
        universe.add(ball(0.1).kg(1.0).bouncy(1.0).at([-4.0, 3.0]).moving(frame_m_s + DVec2::X * 600.0));
        universe.step();
        let [contact] = starts(universe.events())[..] else { panic!("{:?}", universe.events()) };
        assert_near((contact.point_mm - universe.the(hull).position_mm()).as_dvec2(), [-2000.0, 3000.0], 3.0);
        assert_near(contact.point_a_mm.as_dvec2(), [-2000.0, 3000.0], 2.0);
        assert_near(contact.point_b_mm.as_dvec2(), [100.0, 0.0], 2.0);
    }
}

#[test]
fn a_spinning_blade_hits_what_it_sweeps() {
    cases(200, |random| {
        let (settings, length_m) = (random.settings(), random.magnitude(1.0..1e5));
        let spin_rad_s = random.magnitude(10.0..1e4).min(1e6 / length_m) * random.pick(&[-1.0, 1.0]);
        let mut universe = Universe::new(settings).unwrap();
        universe.add(block(length_m, 0.01).kinematic().spinning(spin_rad_s));
        let arm_m = DVec2::from_angle(random.between(0.3..2.8)) * length_m * random.between(0.2..0.49);
        let pebble = universe.add(ball(0.01).at(arm_m));
        let events = universe.run(0.4);
        let first = starts(&events)[0];
        assert_near(first.point_a_mm.abs().as_dvec2() / 1e3, [arm_m.length(), 0.005], 0.002);
        assert!((first.impulse_n_s / (spin_rad_s.abs() * arm_m.length()) - 1.0).abs() < 0.01, "{first:?}");
        assert!(universe.velocity_m_s(pebble).length() >= 0.99 * first.impulse_n_s);
    });
}
