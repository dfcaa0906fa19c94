//! The peer must do the physics that it is timed on.

use std::io::Cursor;

use rapier2d::prelude::{RigidBody, Vector};
use stigma_bench_probe::Subject;
use stigma_bench_probe::feed::{self, Body, Emitted, Header, Mobility, Rope};
use stigma_bench_probe::rays::Caster;
use stigma_protocol::{Angle, DVec2, I64Vec2, IVec2, Part, PartId, Primitive, Shape, TickRate};

use crate::world::World;

fn disc(x_m: i64, velocity_m_s: [i32; 2]) -> Body {
    Body {
        shape: Shape::circle(1000),
        mass_kg: 2.0,
        pull_m3_s2: 0.0,
        restitution: 0.5,
        friction: 0.0,
        position_mm: I64Vec2::new(x_m * 1000, 0),
        velocity_mm_s: IVec2::from(velocity_m_s) * 1000,
        angle: Angle::default(),
        spin_rad_s: 0.0,
        mobility: Mobility::Dynamic,
        force_n: DVec2::ZERO,
    }
}

/// The world after `ticks` with one substep, in each of which `emitted` is made.
fn run(bodies: &[Body], emitted: &[Emitted], ticks: u64) -> World<Cursor<Vec<u8>>> {
    run_roped(bodies, &[], emitted, ticks)
}

fn run_roped(bodies: &[Body], ropes: &[Rope], emitted: &[Emitted], ticks: u64) -> World<Cursor<Vec<u8>>> {
    let header = Header {
        bodies: bodies.len() as u64,
        ticks,
        threads: 1,
        substeps: 1,
        has_ccd: false,
        tick_rate: TickRate::default(),
        gravity_cutoff_m_s2: 1e-7,
        rays: None,
    };
    let mut input = Vec::new();
    bodies.iter().for_each(|body| feed::write(&mut input, body).unwrap());
    feed::write(&mut input, &ropes).unwrap();
    (0..ticks).for_each(|_| feed::write(&mut input, &emitted).unwrap());
    let mut world = World::load(&header, Cursor::new(input)).unwrap();
    for _ in 0..ticks {
        world.prepare().unwrap();
        world.tick(&mut |_| {}).unwrap();
    }
    world
}

fn bodies<R>(world: &World<R>) -> Vec<&RigidBody> {
    world.physics.bodies.iter().map(|(_, body)| body).collect()
}

#[test]
fn discs_bounce_with_their_restitution() {
    let world = run(&[disc(-10, [40, 0]), disc(0, [0, 0])], &[], 32);
    for (body, speed_m_s) in bodies(&world).into_iter().zip([10.0, 30.0]) {
        assert!(body.linvel().distance(Vector::X * speed_m_s) < 1.0, "{}", body.linvel());
    }
    assert_eq!(world.outcome().contacts, 1);
}

#[test]
fn rays_stop_at_the_first_body_where_it_is_now() {
    let world = run(&[disc(10, [64, 0]), disc(100, [0, 0])], &[], 32);
    let ray = |x_mm| [I64Vec2::ZERO, I64Vec2::new(x_mm, 0)];
    let distances_m = world.cast_m(&[ray(200_000), ray(40_000), ray(-200_000)]).unwrap();
    assert!(matches!(distances_m[..], [distance_m] if (distance_m - 41.0).abs() < 1e-3), "{distances_m:?}");
}

#[test]
fn a_fast_orbit_stays_round() {
    let planet = Body { pull_m3_s2: 1e10, mobility: Mobility::Static, ..disc(0, [0, 0]) };
    // A quarter of a lap at 10 km and 1 km/s.
    let world = run(&[planet, disc(10_000, [0, 1000])], &[], 1005);
    let at_m = bodies(&world)[1].translation();
    assert!(at_m.distance(Vector::Y * 10_000.0) < 50.0, "{at_m}");
}

#[test]
fn a_steady_force_moves_the_whole_mass_of_a_built_body() {
    let part = |id, x_mm| Part::new(PartId(id), Primitive::Circle { radius_mm: 700 }, I64Vec2::new(x_mm, 0));
    let shape = Shape::parts([part(0, -2000), part(1, 2000)]);
    let world = run(&[Body { shape, force_n: DVec2::new(0.0, -10.0), ..disc(0, [0, 0]) }], &[], 64);
    let velocity_m_s = bodies(&world)[0].linvel();
    assert!(velocity_m_s.distance(Vector::Y * -5.0) < 1e-3, "{velocity_m_s}");
}

#[test]
fn emitted_bodies_last_for_their_lifetime() {
    let world = run(&[], &[Emitted { body: disc(0, [2048, 0]), lifetime_ticks: 3 }], 10);
    let mut places_m: Vec<_> = bodies(&world).iter().map(|body| body.translation().x).collect();
    places_m.sort_by(f32::total_cmp);
    assert_eq!(places_m, [32.0, 64.0, 96.0]);
}

#[test]
fn a_rope_takes_its_load_along() {
    let world = run_roped(&[disc(0, [0, 0]), disc(10, [4, 0])], &[Rope { bodies: [0, 1] }], &[], 64);
    assert!(world.physics.bodies.iter().all(|(_, body)| (body.linvel().x - 2.0).abs() < 0.1));
}
