//! Random assemblies keep their momentum and angular momentum, and gain no energy. Their sizes are up to a thousand
//! to one, and their masses up to a million to one.

use stigma_zones::{Body, BodyId, DVec2, JointKind, JointSpec, Universe};

use crate::kit::*;
use crate::random::{Random, cases, cases_and};

/// A velocity is rounded to the mm/s on each axis, and a giant's recoil may wait until it is half of that.
const ROUNDING_M_S: f64 = 0.0013;
const ROUNDING_M: f64 = 0.001;

/// The conserved quantities about the centre of mass, each with what rounding can hide of it.
#[derive(Debug)]
struct Totals {
    momentum_n_s: (DVec2, f64),
    angular_momentum_n_m_s: (f64, f64),
    energy_j: (f64, f64),
}

impl Totals {
    fn of(universe: &Universe) -> Self {
        let sum = |term: &dyn Fn(Body) -> f64| dynamic(universe).map(term).sum::<f64>();
        let place_m = |body: Body| universe.position_m(body.id());
        let mass_kg = sum(&|body| body.mass_kg());
        let centre_m = dynamic(universe).map(|it| place_m(it) * it.mass_kg()).sum::<DVec2>() / mass_kg;
        let frame_m_s = momentum_n_s(universe) / mass_kg;
        let (arm_m, relative_m_s) =
            (|body: Body| place_m(body) - centre_m, |body: Body| velocity_m_s(body) - frame_m_s);
        let spin_n_m_s = |body: Body| body.inertia_kg_m2() * body.motion().spin_rad_s;
        let rounding_n_m_s = |body: Body| {
            body.mass_kg() * (arm_m(body).length() * ROUNDING_M_S + relative_m_s(body).length() * ROUNDING_M)
                + 1e-6 * spin_n_m_s(body).abs()
        };
        let rounding_j =
            |body: Body| body.mass_kg() * (relative_m_s(body).length() + ROUNDING_M_S) * ROUNDING_M_S;
        Self {
            momentum_n_s: (momentum_n_s(universe), mass_kg * ROUNDING_M_S),
            angular_momentum_n_m_s: (
                sum(&|it| it.mass_kg() * arm_m(it).perp_dot(relative_m_s(it)) + spin_n_m_s(it)),
                sum(&rounding_n_m_s),
            ),
            energy_j: (sum(&|body| energy_j(body, frame_m_s, 0.0)), sum(&rounding_j)),
        }
    }

    #[track_caller]
    fn assert_kept_in(&self, universe: &Universe) {
        let (now, tick) = (Self::of(universe), universe.tick());
        let lost_n_s = now.momentum_n_s.0.distance(self.momentum_n_s.0);
        assert!(lost_n_s <= now.momentum_n_s.1, "momentum at tick {tick}: {self:?} became {now:?}");
        let lost_n_m_s = (now.angular_momentum_n_m_s.0 - self.angular_momentum_n_m_s.0).abs();
        assert!(
            lost_n_m_s <= now.angular_momentum_n_m_s.1 + self.angular_momentum_n_m_s.1,
            "angular momentum at tick {tick}: {self:?} became {now:?}"
        );
        assert!(
            now.energy_j.0 - now.energy_j.1 <= self.energy_j.0 * (1.0 + 1e-4),
            "energy at tick {tick}: {self:?} became {now:?}"
        );
    }
}

/// Bodies that touch nothing yet, each near one that came before it. Returns each with that one.
fn cluster(random: &mut Random, universe: &mut Universe) -> Vec<[BodyId; 2]> {
    let (size_ratio, mass_ratio) = (random.pick(&[3.0, 30.0, 1e3]), random.pick(&[10.0, 1e3, 1e6]));
    let (mut placed, mut pairs) = (Vec::<(BodyId, DVec2, f64)>::new(), Vec::new());
    for _ in 0..2 + random.below(7) {
        let size_m = random.magnitude(0.3..0.3 * size_ratio);
        let spec = random.body(size_m, 4.0).kg(random.magnitude(1.0..mass_ratio));
        let reach_m = spec.shape.bounding_radius_mm() as f64 / 1e3;
        let (neighbour, at_m) = loop {
            let Some(&(id, at_m, other_m)) = placed.get(random.below(placed.len().max(1))) else {
                break (None, DVec2::ZERO);
            };
            let at_m = at_m + random.direction() * (other_m + reach_m + random.between(0.05..2.0));
            if placed.iter().all(|&(_, other_at_m, other_m)| at_m.distance(other_at_m) > reach_m + other_m) {
                break (Some(id), at_m);
            }
        };
        let (velocity_m_s, rim_m_s) =
            (random.direction() * random.between(0.0..8.0), random.between(-3.0..3.0));
        let id = universe.add(spec.at(at_m).moving(velocity_m_s).spinning(rim_m_s / reach_m));
        placed.push((id, at_m, reach_m));
        pairs.extend(neighbour.map(|neighbour| [neighbour, id]));
    }
    pairs
}

/// Any joint that has no motor, and no spring that starts stretched.
fn any_joint(random: &mut Random, universe: &Universe, bodies: [BodyId; 2]) -> JointSpec {
    let mass_kg = universe.the(bodies[0]).mass_kg().min(universe.the(bodies[1]).mass_kg());
    let spring = JointKind::Spring {
        stiffness_n_m: mass_kg * random.magnitude(1.0..1e4),
        damping_n_s_m: mass_kg * random.pick(&[0.0, 1.0, 100.0]),
    };
    let slider = JointKind::Slider { axis: random.direction() };
    let kind =
        random.pick(&[JointKind::Rod, JointKind::Weld, JointKind::Hinge, JointKind::Rope, slider, spring]);
    let mut spec = JointSpec::new(kind, bodies);
    let has_two_anchors = matches!(kind, JointKind::Rod | JointKind::Rope | JointKind::Spring { .. });
    for side in (0..2).filter(|&side| has_two_anchors || side == 1) {
        let arm_m = random.direction() * reach_m(universe.the(bodies[side])) * random.between(0.0..1.0);
        spec.anchors_mm[side] = random.chance(0.7).then(|| mm2(arm_m));
    }
    let can_have_limits = matches!(kind, JointKind::Hinge | JointKind::Slider { .. });
    spec.limits = (can_have_limits && random.chance(0.5)).then_some([-0.5, 1.0]);
    spec.collide = has_two_anchors && random.chance(0.5);
    spec
}

fn assert_conserved(universe: &mut Universe, ticks: u32) {
    let (start, mass_kg) = (Totals::of(universe), dynamic(universe).map(|it| it.mass_kg()).sum::<f64>());
    for _ in 0..ticks {
        let places_m: Vec<_> = universe.bodies().map(|it| (it.id(), universe.position_m(it.id()))).collect();
        universe.step();
        for (id, before_m) in places_m {
            let (drift_m_s, own_m_s) = (
                start.momentum_n_s.0 / mass_kg,
                (2.0 * start.energy_j.0 / universe.the(id).mass_kg()).sqrt(),
            );
            let moved_m = universe.position_m(id).distance(before_m + drift_m_s / 64.0);
            assert!(
                moved_m <= own_m_s / 32.0 + 0.05,
                "{id} has jumped {moved_m} m at tick {}",
                universe.tick()
            );
        }
        start.assert_kept_in(universe);
    }
    assert_eq!(universe.stats().zone_faults, 0);
}

#[test]
fn joined_bodies_conserve() {
    cases_and(60, &[150], |random| {
        let mut universe = Universe::default();
        let mut pairs = cluster(random, &mut universe);
        if pairs.len() > 1 && random.chance(0.3) {
            pairs.push([pairs[0][0], pairs[pairs.len() - 1][1]]);
        }
        for bodies in pairs {
            universe.add_joint(any_joint(random, &universe, bodies)).unwrap();
        }
        assert_conserved(&mut universe, 200);
    });
}

#[test]
fn bodies_that_crowd_together_conserve() {
    cases(60, |random| {
        let mut universe = Universe::default();
        for [neighbour, body] in cluster(random, &mut universe) {
            let towards = (universe.position_m(neighbour) - universe.position_m(body)).normalize();
            let velocity_mm_s = mm_s(universe.velocity_m_s(neighbour) + towards * random.between(0.5..5.0));
            universe.apply(stigma_zones::Command::SetVelocity { body, velocity_mm_s }).unwrap();
        }
        assert_conserved(&mut universe, 300);
    });
}

#[test]
fn an_assembly_goes_on_alike_after_a_save() {
    cases(20, |random| {
        let mut universe = Universe::default();
        for bodies in cluster(random, &mut universe) {
            universe.add_joint(any_joint(random, &universe, bodies)).unwrap();
        }
        universe.run(random.between(0.0..1.0));
        let mut copy = restored(&universe);
        assert_eq!(universe.run(1.0), copy.run(1.0));
        assert_eq!(universe.differences(&copy), []);
        assert_eq!(universe.hash(), copy.hash());
    });
}
