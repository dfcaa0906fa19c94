//! Commands, and looking at what they did.

use stigma_zones::{BodyId, Command, DVec2, Error, Event, I64Vec2, IVec2, Removal, Universe};

use crate::kit::*;
use crate::oracle::{gap_m, outline, outline_of};
use crate::random::cases;

#[test]
fn a_refused_command_changes_nothing() {
    let mut universe = Universe::default();
    let (body, wall, gone) =
        (universe.add(ball(1.0)), universe.add(ball(1.0).at([9.0, 0.0]).fixed()), BodyId(7));
    let before = universe.hash();
    for command in [
        Command::Despawn { body: gone },
        Command::SetForce { body: gone, force_n: DVec2::X },
        Command::SetForce { body, force_n: DVec2::NAN },
        Command::Impulse { body, impulse_n_s: DVec2::INFINITY },
        Command::SetSpin { body, spin_rad_s: f64::NAN },
        Command::SetSpin { body: wall, spin_rad_s: 1.0 },
        Command::SetVelocity { body: wall, velocity_mm_s: IVec2::X },
        Command::Spawn(Box::new(ball(0.0))),
        Command::Spawn(Box::new(ball(1.0).kg(-1.0))),
    ] {
        assert!(universe.apply(command.clone()).is_err(), "{command:?}");
    }
    assert_eq!((universe.run(1.0), universe.hash()), (vec![], before));
}

#[test]
fn a_command_waits_for_its_tick() {
    let mut universe = Universe::default();
    let body = universe.add(ball(1.0).kg(2.0));
    universe.schedule(32, Command::Impulse { body, impulse_n_s: DVec2::X * 4.0 }).unwrap();
    universe.schedule(64, Command::Despawn { body }).unwrap();
    universe.schedule(64, Command::Despawn { body }).unwrap();
    universe.run(1.0);
    assert_near(universe.position_m(body), [1.0, 0.0], 0.0);
    assert_eq!(
        universe.schedule(63, Command::Despawn { body }),
        Err(Error::TickPassed { tick: 63, now: 64 })
    );
    universe.step();
    let removed = Event::Removed { body, cause: Removal::Despawned };
    assert_eq!(universe.events(), [removed, Event::CommandFailed { error: Error::NoSuchBody(body) }]);
}

#[test]
fn a_zone_that_passes_the_edge_is_removed_whole() {
    let mut universe = Universe::default();
    for (behind_mm, force_n) in [(2000, 1.0), (0, -1.0)] {
        let position_mm = I64Vec2::new(9_200_000_000_000_000_000 - 300_000_000_000 - behind_mm, 0);
        universe.add(
            ball(1.0).moving([2e6, 0.0]).pushed([force_n, 0.0]).with(|spec| spec.position_mm = position_mm),
        );
    }
    let events = universe.run(151.0);
    assert_eq!(
        events
            .iter()
            .filter(|event| matches!(event, Event::Removed { cause: Removal::LeftUniverse, .. }))
            .count(),
        2
    );
    assert_eq!((events.len(), universe.stats().bodies, universe.stats().zones), (4, 0, 0));
}

#[test]
fn the_hashes_of_two_parts_add_up() {
    let specs = [ball(1.0).moving([3.0, 1.0]), block(2.0, 1.0).at([50.0, 0.0]).pushed([1.0, 0.0])];
    let [whole, first, second] = [[true, true], [true, false], [false, true]].map(|keeps| {
        let mut universe = Universe::default();
        for (spec, keeps) in specs.iter().zip(keeps) {
            let body = universe.add(spec.clone());
            if !keeps {
                universe.apply(Command::Despawn { body }).unwrap();
            }
        }
        universe.run(1.0);
        universe.hash()
    });
    assert!(whole == first.wrapping_add(second) && first != second);
}

#[test]
fn the_bodies_within_a_range_are_those_that_a_full_scan_finds() {
    cases(10, |random| {
        let mut universe = Universe::new(random.settings()).unwrap();
        for _ in 0..60 {
            for _ in 0..3 {
                let (size_m, position_m) =
                    (random.magnitude(0.5..60.0), random.direction() * random.between(0.0..500.0));
                universe.add(
                    random
                        .body(size_m, 10.0)
                        .at(position_m)
                        .moving(random.direction() * 40.0)
                        .pushed(random.direction() * 1e3),
                );
            }
            let (centre_mm, range_m) =
                (mm2(random.direction() * 200.0), random.magnitude(1.0..500.0).round());
            let circle = outline(&ball(range_m).shape, DVec2::ZERO, DVec2::X);
            let near = universe.bodies().filter(|&body| gap_m(&outline_of(body, centre_mm), &circle) <= 0.0);
            assert_eq!(
                universe.bodies_within(centre_mm, mm(range_m)),
                near.map(|body| body.id()).collect::<Vec<_>>()
            );
            universe.step();
        }
    });
}
