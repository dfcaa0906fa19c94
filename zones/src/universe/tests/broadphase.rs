//! The broadphase against brute force.

use std::collections::BTreeSet;
use std::ops::Range;

use glam::{DVec2, I64Vec2};
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;
use stigma_protocol::{Angle, BodyId, Part, PartId, Primitive, Shape, TickRate, offset_m};

use crate::base::{Layer, Settings};
use crate::physics::body::{BodyEntry, BodyView, Mobility, ZoneSlot, proxy_id_of};
use crate::physics::broadphase::ProxyId;
use crate::physics::gravity::GRAVITATIONAL_CONSTANT;
use crate::physics::narrowphase::PairView;
use crate::physics::shape::Mass;
use crate::state::{BodySpec, Command};
use crate::universe::Universe;

/// A random field that is added to, thinned out and steered as it goes.
struct Field {
    random: Pcg64Mcg,
    universe: Universe,
    size_m: f64,
    half_m: f64,
    speed_m_s: f64,
    centre_mm: I64Vec2,
    drift_m_s: DVec2,
}

fn magnitude(random: &mut Pcg64Mcg, range: Range<f64>) -> f64 {
    random.random_range(range.start.ln()..range.end.ln()).exp()
}

fn within(random: &mut Pcg64Mcg, half: f64) -> DVec2 {
    DVec2::new(random.random_range(-half..half), random.random_range(-half..half))
}

impl Field {
    fn new(seed: u64, count: usize, sizes_a_second: Range<f64>) -> Self {
        let mut field = Self::empty(seed, count, sizes_a_second);
        (0..count).for_each(|_| field.add(false));
        (0..[0, 0, 1, 20][field.random.random_range(0..4)]).for_each(|_| field.add(true));
        field
    }

    /// One with room for `count` bodies.
    fn empty(seed: u64, count: usize, sizes_a_second: Range<f64>) -> Self {
        let mut random = Pcg64Mcg::seed_from_u64(seed);
        let tick_rate = TickRate::new([10, 60, 64, 240][random.random_range(0..4)]).unwrap();
        let size_m = magnitude(&mut random, 0.05..1e3);
        let is_far = random.random_bool(0.5);
        Self {
            universe: Universe::new(Settings { tick_rate, ..Settings::default() }).unwrap(),
            size_m,
            half_m: 8.0 * size_m * (count as f64).sqrt(),
            speed_m_s: size_m * magnitude(&mut random, sizes_a_second),
            centre_mm: within(&mut random, if is_far { 1e18 } else { 1.0 }).as_i64vec2(),
            drift_m_s: within(&mut random, if is_far { 1e5 } else { 1e-9 }),
            random,
        }
    }

    /// A dense ring in a quick orbit, of which some bodies go the other way and some graze the planet.
    fn in_orbit(seed: u64, count: usize) -> Self {
        let mut field = Self::empty(seed, count, 1.0..2.0);
        let random = &mut field.random;
        let radius_m = field.size_m * (count as f64).sqrt() * 30.0;
        let speed_m_s = (radius_m / magnitude(random, 3.0..300.0)).min(1e5);
        let mut spawn = |mut spec: BodySpec, offset_m: DVec2, velocity_m_s: DVec2| {
            spec.position_mm = field.centre_mm + (offset_m * 1e3).as_i64vec2();
            spec.velocity_mm_s = ((field.drift_m_s + velocity_m_s) * 1e3).as_ivec2();
            field.universe.spawn(spec).unwrap();
        };
        let mut planet = BodySpec::new(Shape::circle((radius_m * 990.0) as i64));
        (planet.gravity, planet.mass) =
            (true, Mass::Kg(speed_m_s * speed_m_s * radius_m / GRAVITATIONAL_CONSTANT));
        spawn(planet, DVec2::ZERO, DVec2::ZERO);
        for _ in 0..count {
            let (out, share) =
                (DVec2::from_angle(random.random_range(0.0..6.3)), random.random_range(1.0..1.03));
            let way = [1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 0.7, -1.0][random.random_range(0..8)];
            let velocity_m_s = out.perp() * (way * speed_m_s) + within(random, speed_m_s / 100.0);
            let rock =
                BodySpec { restitution: 0.8, ..BodySpec::new(Shape::circle((field.size_m * 1e3) as i64)) };
            spawn(rock, out * radius_m * share, velocity_m_s);
        }
        Self { half_m: 2.0 * radius_m, ..field }
    }

    fn add(&mut self, attracts: bool) {
        let random = &mut self.random;
        let most = if random.random_bool(0.02) { 20.0 } else { 2.0 };
        let size_mm = (1e3 * self.size_m * magnitude(random, 0.2..most)) as i64;
        let mut spec = BodySpec::new(match random.random_range(0..4) {
            0 => Shape::rectangle(2 * size_mm, size_mm / 2),
            1 => Shape::capsule(2 * size_mm, size_mm / 4),
            _ => Shape::circle(size_mm),
        });
        let elapsed_s = self.universe.tick() as f64 * self.universe.physics.clock().dt_s;
        let offset_m = within(random, self.half_m) + self.drift_m_s * elapsed_s;
        let speed_m_s = self.speed_m_s * if random.random_bool(0.02) { 30.0 } else { 1.0 };
        spec.position_mm = self.centre_mm + (offset_m * 1e3).as_i64vec2();
        spec.velocity_mm_s = ((self.drift_m_s + within(random, speed_m_s.min(1e6))) * 1e3).as_ivec2();
        spec.angle = Angle(random.random());
        spec.spin_rad_s = [0.0, 0.02, -5.0][random.random_range(0..3)];
        spec.restitution = [0.0, 0.8][random.random_range(0..2)];
        if spec.angle.0.is_multiple_of(8) {
            spec.layer = Layer::new(1).unwrap();
            spec.ignores = spec.layer.into();
        }
        if attracts {
            // Enough to bend a path that passes within a tenth of the field.
            let strength_m3_s2 = self.speed_m_s.powi(2) * self.half_m / 50.0;
            (spec.gravity, spec.mass) = (true, Mass::Kg(strength_m3_s2 / GRAVITATIONAL_CONSTANT));
        } else if random.random_bool(0.05) {
            spec.mobility = Mobility::Kinematic;
        } else if random.random_bool(0.1) {
            spec.force_n = within(random, self.speed_m_s);
        }
        self.universe.spawn(spec).unwrap();
    }

    /// A long wall or a ring of many parts, as wide as the field. Some turn, and some move.
    fn add_large(&mut self) {
        let random = &mut self.random;
        let (radius_mm, thick_mm) =
            (1e3 * self.half_m * random.random_range(0.3..1.0), (1e3 * self.size_m) as i64);
        let count = [5, 40][random.random_range(0..2)];
        let part = |at: u32| {
            let angle = Angle(u64::MAX / u64::from(count) * u64::from(at));
            let plank = Primitive::Box {
                size_mm: I64Vec2::new(thick_mm, (4.0 * radius_mm) as i64 / i64::from(count)),
            };
            let mut part = Part::new(PartId(at as _), plank, (angle.direction() * radius_mm).as_i64vec2());
            part.angle = angle;
            part
        };
        let is_ring = random.random_bool(0.5);
        let mut spec = BodySpec::new(if is_ring {
            Shape::parts((0..count).map(part))
        } else {
            Shape::rectangle(2 * radius_mm as i64, thick_mm)
        });
        spec.position_mm = self.centre_mm + (within(random, self.half_m / 3.0) * 1e3).as_i64vec2();
        spec.velocity_mm_s =
            ((self.drift_m_s + within(random, self.speed_m_s.min(1e6) / 4.0)) * 1e3).as_ivec2();
        spec.angle = Angle(random.random());
        spec.spin_rad_s = [0.0, 0.0, 0.004, -0.3][random.random_range(0..4)];
        spec.mobility = [Mobility::Kinematic, Mobility::Dynamic][random.random_range(0..2)];
        self.universe.spawn(spec).unwrap();
    }

    fn meddle(&mut self) {
        let body = BodyId(self.random.random_range(1..=self.universe.store().last_id()));
        let load = within(&mut self.random, 2.0 * self.speed_m_s);
        let command = match self.random.random_range(0..8) {
            0 | 1 => return self.add(false),
            2 => Command::Despawn { body },
            3 => Command::SetForce { body, force_n: load },
            4 => Command::SetForce { body, force_n: DVec2::ZERO },
            5 => Command::Impulse { body, impulse_n_s: load },
            6 => Command::SetSpin { body, spin_rad_s: self.random.random_range(-9.0..9.0) },
            _ => return,
        };
        if self.universe.body(body).is_some() {
            self.universe.apply(command).unwrap();
        }
    }

    /// Steps, and returns how many pairs brute force found.
    fn step_checked(&mut self) -> usize {
        self.meddle();
        self.universe.apply_inputs();
        self.universe.plan_trajectories(&mut |_| {});
        let offered: BTreeSet<[ProxyId; 2]> = (self.universe.physics.broadphase().candidates().iter())
            .flat_map(|candidate| [candidate.ids, [candidate.ids[1], candidate.ids[0]]])
            .collect();
        assert_inside_proxies(&self.universe);
        let meetings = meetings(&self.universe);
        for ids in &meetings {
            assert!(offered.contains(ids), "{ids:?} were missed in tick {}", self.universe.tick());
        }
        let outcome = self.universe.physics.solve_impacts(&self.universe.registry.reactions, false);
        self.universe.finish_step(outcome);
        meetings.len()
    }
}

/// Checks that each falling body is inside its proxy at both ends of the planned tick.
fn assert_inside_proxies(universe: &Universe) {
    let (bodies, clock) = (universe.store().reader(), universe.physics.clock());
    for (id, entry) in universe.store().entries().filter(|(_, it)| bodies.get(it.entity).state.is_falling()) {
        let proxy = universe.physics.broadphase().proxy(ProxyId::body(entry.entity)).unwrap();
        for tick in [clock.tick, clock.tick + 1] {
            let position_mm = bodies.get(entry.entity).state.now(&clock.at(tick)).motion.position_mm;
            let stray_m =
                offset_m(position_mm, proxy.swept(&(tick..tick), clock.dt_s).start.centre_mm()).length();
            let is_inside = stray_m + entry.shape.reach_m <= proxy.radius_m() + 0.004;
            assert!(is_inside || !proxy.is_bowed(), "{id} has left its proxy in tick {tick}");
        }
    }
}

fn id_of(view: &BodyView) -> ProxyId {
    proxy_id_of(view.entity, view.zone_slot)
}

/// The proxies whose bodies overlap at some time in the planned tick.
fn meetings(universe: &Universe) -> Vec<[ProxyId; 2]> {
    let (bodies, clock) = (universe.store().reader(), universe.physics.clock());
    let planned = |entry: &BodyEntry| {
        let mut view = bodies.ballistic(entry.entity, clock);
        if let Some(zone_slot) = view.zone_slot {
            view.trajectory = universe.physics.zones().member(zone_slot).trajectory;
        }
        view
    };
    let views: Vec<BodyView> = universe.store().entries().map(|(_, entry)| entry).map(planned).collect();
    // The stretch of x that each covers, seen from the first, only to keep large fields quick.
    let stretch = |(at, view): (usize, &BodyView)| {
        let (start_m, drift_m_s) = views[0].trajectory.line_to(&view.trajectory, clock);
        let speed_m_s = (drift_m_s + view.trajectory.path_twist(0.0).linear_m_s).length()
            + view.trajectory.acceleration_m_s2.length() * clock.dt_s;
        let half_m = view.props.shape.reach_m + speed_m_s * clock.dt_s + 0.01;
        (start_m - half_m, start_m + half_m, at)
    };
    let mut stretches: Vec<_> = views.iter().enumerate().map(stretch).collect();
    stretches.sort_by(|one, other| one.0.x.total_cmp(&other.0.x));
    let mut found = Vec::new();
    for (rank, &(lo_m, hi_m, at)) in stretches.iter().enumerate() {
        let later = stretches[rank + 1..].iter().take_while(|other| other.0.x <= hi_m.x);
        for &(.., other) in later.filter(|other| other.0.y <= hi_m.y && other.1.y >= lo_m.y) {
            let (one, other) = (&views[at], &views[other]);
            let pair = PairView::new(one, other, clock);
            let overlaps_in = |(from_s, to_s): (f64, f64)| {
                let times_s = (0..=16).map(|step| from_s + (to_s - from_s) * f64::from(step) / 16.0);
                times_s.flat_map(|time_s| pair.proximities(time_s)).any(|near| near.gap.distance_m <= 0.0)
            };
            if !one.ignores(other)
                && id_of(one) != id_of(other)
                && pair.window_s(0.0).is_some_and(overlaps_in)
            {
                found.push([id_of(one), id_of(other)]);
            }
        }
    }
    found
}

#[test]
fn no_pair_is_missed() {
    let mut met = 0;
    for seed in 0..40 {
        let mut field = Field::new(seed, 120, 1.0..200.0);
        met += (0..320).map(|_| field.step_checked()).sum::<usize>();
    }
    assert!(met > 4000, "only {met} pairs met");
}

#[test]
fn no_pair_is_missed_along_long_and_hollow_shapes() {
    let mut met = 0;
    for seed in 400..424 {
        let mut field =
            if seed % 4 == 0 { Field::in_orbit(seed, 100) } else { Field::new(seed, 300, 1.0..50.0) };
        (0..3).for_each(|_| field.add_large());
        met += (0..200).map(|_| field.step_checked()).sum::<usize>();
    }
    assert!(met > 4000, "only {met} pairs met");
}

#[test]
fn no_pair_is_missed_in_orbit() {
    let (mut met, mut falling) = (0, 0);
    for (seed, count) in (300..312).map(|seed| (seed, 100)).chain([(312, 4500)]) {
        let mut field = Field::in_orbit(seed, count);
        met += (0..if count > 100 { 300 } else { 1200 }).map(|_| field.step_checked()).sum::<usize>();
        falling += field.universe.bodies().filter(|it| it.is_in_free_fall()).count();
    }
    assert!(met > 1000 && falling > 2000, "only {met} pairs met, and {falling} bodies fell");
}

/// Past 4,096 proxies, they are renewed strip by strip.
#[test]
fn no_pair_is_missed_in_a_large_field() {
    // The slow one gets longer proxies.
    for (seed, sizes_a_second) in [(100, 3.0..10.0), (101, 3.0..10.0), (102, 0.02..0.03)] {
        let mut field = Field::new(seed, 6000, sizes_a_second);
        let met: usize = (0..if seed == 102 { 1500 } else { 520 }).map(|_| field.step_checked()).sum();
        assert!(met > 200, "only {met} pairs met");
    }
}

/// Each tick's new proxies fill a chunk that covers all space, as impacts do among ten million bodies.
#[test]
fn a_search_looks_in_few_chunks_however_many_proxies_are_replaced() {
    let mut field = Field::new(103, 48_000, 0.3..0.4);
    let entities: Vec<_> = field.universe.store().entries().map(|(_, entry)| entry.entity).collect();
    for batch in entities.chunks(1200) {
        field.step_checked();
        let universe = &mut field.universe;
        for &entity in batch {
            if universe.ecs().contains(entity) && universe.store().copy::<ZoneSlot>(entity).is_none() {
                universe.physics.invalidate_proxy(entity);
            }
        }
        let elapsed_s = universe.tick() as f64 * universe.physics.clock().dt_s;
        let middle_mm = field.centre_mm + (field.drift_m_s * elapsed_s * 1e3).as_i64vec2();
        let chunks = universe.physics.broadphase().chunks_at(middle_mm);
        assert!(chunks <= 20, "{chunks} chunks in tick {}", universe.tick());
    }
}

#[test]
fn the_state_of_the_broadphase_changes_no_result() {
    for seed in 200..212 {
        let [mut lazy, mut eager] = [(); 2].map(|()| Field::new(seed, 120, 1.0..200.0));
        for _ in 0..300 {
            let universe = &mut eager.universe;
            for entity in universe.store().entries().map(|(_, entry)| entry.entity).collect::<Vec<_>>() {
                universe.physics.invalidate_proxy(entity);
            }
            for field in [&mut lazy, &mut eager] {
                field.meddle();
                field.universe.step();
            }
            assert_eq!(lazy.universe.events(), eager.universe.events(), "seed {seed}");
        }
        assert_eq!(lazy.universe.hash(), eager.universe.hash(), "seed {seed}");
    }
}
