//! Each scene must be the work that it is said to be, or its time means nothing.

use std::io;

use stigma_bench_probe::rays::{Caster, Range, Volleys};
use stigma_bench_probe::{Lap, Outcome, Subject};
use stigma_config::Scenario;
use stigma_server::Simulation;
use stigma_zones::{Body, Event, Helm, I64Vec2, Mobility, Shape, Universe};

use super::*;
use crate::args::TICKS;
use crate::fleet::{Captain, Damage, Fleet, Missile, Ore};
use crate::logic::{BareQuery, Lookouts, Regrowth};
use crate::subjects::{Stigma, range_of};

/// A shrunk scene, and a way to step it.
struct Small(Scenario, Universe);

impl Small {
    fn new(name: &str, shrink: u32) -> Self {
        let scene = SCENES.iter().find(|scene| scene.name == name).unwrap();
        let text = scene.text(shrink).unwrap();
        let scenario = Scenario::parse(name, &text).unwrap();
        let universe = scenario.build().unwrap();
        Self(scenario, universe)
    }

    fn run(&mut self, ticks: u64) -> &Universe {
        for _ in 0..ticks {
            self.0.emitters().iter().for_each(|emitter| emitter.emit(&mut self.1).unwrap());
            self.1.step();
        }
        &self.1
    }
}

#[test]
fn every_file_is_a_scene_and_reads_at_its_full_size() {
    for entry in fs::read_dir(folder()).unwrap() {
        let path = entry.unwrap().path();
        let is_its =
            |scene: &Scene| matches!(scene.source, Source::File(name) if path.file_stem().unwrap() == name);
        assert!(SCENES.iter().any(is_its), "{}", path.display());
        Scenario::load(&path).unwrap();
    }
}

#[test]
fn a_target_names_only_an_earlier_scene() {
    for (index, scene) in SCENES.iter().enumerate() {
        for target in scene.targets {
            if let TimeOver(other, _) | MemoryOver(other, _) = target {
                assert!(SCENES[..index].iter().any(|scene| scene.name == *other), "{}: {other}", scene.name);
            }
        }
    }
}

#[test]
fn the_fields_are_alike_but_for_size_and_place() {
    let [near, far] = ["field", "field-far"].map(|name| Small::new(name, 100).run(128).stats());
    assert_eq!(near, far);
    // At the full size, that is thousands a second.
    assert!(near.bodies == 10_000 && near.contacts >= 40, "{near:?}");
    for (name, shrink) in [("field-100k", 10), ("field-10m", 1000)] {
        let other = Small::new(name, shrink).run(128).stats();
        assert!(
            other.bodies == 10_000 && other.contacts.abs_diff(near.contacts) < near.contacts / 2,
            "{other:?}"
        );
    }
}

/// Casts by asking every body, each of which is a disc.
impl Caster for Small {
    fn cast_m(&self, rays: &[[I64Vec2; 2]]) -> io::Result<Vec<f64>> {
        let disc = |body: Body| (body.position_mm().as_dvec2(), body.shape().bounding_radius_mm() as f64);
        let discs: Vec<_> = self.1.bodies().map(disc).collect();
        let cast = |ray: &[I64Vec2; 2]| {
            let [from_mm, to_mm] = ray.map(|end_mm| end_mm.as_dvec2());
            let (direction, length_mm) = (to_mm - from_mm).normalize_and_length();
            let entries_mm = discs.iter().filter_map(|&(centre_mm, radius_mm)| {
                let aside_mm = direction.perp_dot(centre_mm - from_mm);
                let half_mm =
                    (aside_mm.abs() <= radius_mm).then(|| (radius_mm.powi(2) - aside_mm.powi(2)).sqrt())?;
                let along_mm = direction.dot(centre_mm - from_mm);
                (-half_mm..=length_mm + half_mm).contains(&along_mm).then_some((along_mm - half_mm).max(0.0))
            });
            entries_mm.reduce(f64::min).map(|mm| mm / 1e3)
        };
        Ok(rays.iter().filter_map(cast).collect())
    }
}

impl Subject for Small {
    fn tick(&mut self, _: Lap) -> io::Result<()> {
        self.run(1);
        Ok(())
    }

    fn outcome(&self) -> Outcome {
        Outcome::default()
    }
}

#[test]
fn the_rays_hit_what_a_scan_of_every_rock_does() {
    fn counts(caster: impl Caster, range: Range) -> Vec<u64> {
        let mut volleys = Volleys::new(caster, range);
        for _ in 0..2 {
            volleys.prepare().unwrap();
            volleys.tick(&mut |_| {}).unwrap();
        }
        volleys.outcome().counts.into_iter().map(|(_, count)| count).collect()
    }
    let [scanned, Small(scenario, _)] = [(); 2].map(|()| Small::new("rays", 400));
    let range = range_of(&scenario).unwrap();
    let ours = counts(Stigma::load(scenario).unwrap(), range);
    assert_eq!(ours, counts(scanned, range));
    // Many leave so small a field before they meet a rock.
    assert!(ours[1] > ours[0] / 5, "{ours:?}");
}

#[test]
fn nothing_meets_in_coast() {
    let stats = Small::new("coast", 100).run(TICKS).stats();
    assert_eq!((stats.bodies, stats.contacts), (10_000, 0));
}

#[test]
fn the_ring_of_orbits_keeps_its_height() {
    for rock in Small::new("orbits", 200).run(TICKS).bodies().skip(1) {
        // A rock that flew straight on would be 176 m higher.
        let height_m = rock.position_mm().as_dvec2().length() / 1000.0;
        assert!((height_m - 1e6).abs() < 100.0, "{height_m}");
    }
}

#[test]
fn all_of_the_belt_and_the_cloud_falls_and_none_of_the_belt_without_gravity() {
    for (name, shrink, bodies, falls) in
        [("belt", 500, 2000, true), ("belt-no-gravity", 500, 2000, false), ("cloud", 20, 500, true)]
    {
        let mut small = Small::new(name, shrink);
        let small_bodies = small.run(128).bodies().filter(|it| it.name().is_none());
        assert_eq!(small_bodies.filter(|it| it.is_in_free_fall() == falls).count(), bodies, "{name}");
    }
}

#[test]
fn the_crowds_of_skirmish_stay_apart_in_contact_and_in_motion() {
    let mut small = Small::new("skirmish", 250);
    for second in 1..=TICKS / 64 {
        let before = small.1.stats();
        let universe = small.run(64);
        let discs: Vec<_> = universe.bodies().filter(|body| body.mobility() == Mobility::Dynamic).collect();
        assert_eq!(discs.len(), 2 * 64);
        for crowd in discs.chunks(64) {
            let in_zone = |zone| crowd.iter().filter(|disc| disc.zone() == Some(zone)).count();
            let together = crowd.iter().filter_map(|disc| disc.zone()).map(in_zone).max();
            assert!(together >= Some(48), "second {second}: {together:?} in one zone");
            let moving = crowd.iter().filter(|disc| disc.motion().velocity_mm_s.as_dvec2().length() > 100.0);
            assert!(moving.count() >= 48, "second {second}");
        }
        assert!(universe.stats().zones >= 2, "second {second}");
        assert!(universe.stats().contacts > before.contacts, "second {second}: the crowds ride as one piece");
    }
}

#[test]
fn churn_keeps_one_shot_to_ten_rocks() {
    let mut small = Small::new("churn", 20);
    for _ in 0..3 {
        // Of the 500 shots that take part in a step, the oldest 10 expire at its end.
        assert_eq!(small.run(50).stats().bodies, 5490);
    }
    let shot = small.1.bodies().last().unwrap();
    assert!((shot.motion().velocity_mm_s.as_dvec2().length() - 2e6).abs() < 2.0);
}

#[test]
fn the_wall_of_smash_is_one_zone_and_is_hit() {
    let mut small = Small::new("smash", 40);
    assert_eq!((small.run(70).stats().bodies, small.1.stats().zones), (241, 1));
    let block = small.run(10).bodies().next().unwrap();
    assert!(block.motion().velocity_mm_s.x < 39_900);
}

#[test]
fn the_ships_of_battle_hit_each_other_throughout_and_never_themselves() {
    let mut small = Small::new("battle", 10);
    let is_ship = |body: Body| matches!(body.shape(), Shape::Parts(parts) if parts.len() == 100);
    assert!(small.1.bodies().len() == 30 && small.1.bodies().all(is_ship));
    let mut shooters = std::collections::BTreeMap::new();
    for second in 1..=TICKS / 64 {
        let mut hits = 0;
        for _ in 0..64 {
            small.0.emitters().iter().for_each(|emitter| emitter.emit(&mut small.1).unwrap());
            shooters.extend(small.1.bodies().filter_map(|shot| Some((shot.id(), shot.parent()?))));
            small.1.step();
            for event in small.1.events() {
                if let Event::ContactStart(contact) = event
                    && let Some(&shooter) = shooters.get(&contact.b)
                {
                    assert!(contact.a.0 <= 30 && contact.a != shooter, "{contact:?}");
                    assert!(small.1.body(contact.b).is_none(), "the shot is not spent");
                    hits += 1;
                }
            }
        }
        // Of 480 shots. Most leave so small a field.
        assert!(hits >= 48, "second {second}: {hits} hits");
    }
}

#[test]
fn the_ships_of_parked_rest_in_zones_of_their_own() {
    for name in ["parked", "parked-no-recoil"] {
        let mut small = Small::new(name, 50);
        assert_eq!(small.run(128).zones().filter(|zone| zone.is_resting()).count(), 20);
    }
}

#[test]
fn the_tugs_of_towing_keep_their_loads_and_weave() {
    let mut small = Small::new("towing", 50);
    let universe = small.run(TICKS);
    assert_eq!((universe.stats().zones, universe.joints().len(), universe.stats().contacts), (2, 42, 0));
    for body in universe.bodies() {
        // Ten seconds of 100 kN on 25.1 t.
        assert!((body.motion().velocity_mm_s.x - 39_840).abs() < 1000, "{:?}", body.motion());
        assert_ne!(body.motion().spin_rad_s, 0.0);
    }
}

fn small_fleet() -> Simulation<Fleet> {
    let text = SCENES.iter().find(|scene| scene.name == "fleet").unwrap().text(25).unwrap();
    Simulation::with_scenario(Fleet, &text).unwrap()
}

#[test]
fn the_ships_of_fleet_all_steer_and_keep_missiles_in_flight_that_hit() {
    let mut game = small_fleet();
    game.run(TICKS).unwrap();
    let (world, ships) = (game.world(), game.world().having::<Captain>());
    assert_eq!((ships.len(), world.having::<Ore>().len()), (200, 4000));
    assert!(ships.iter().filter(|&&ship| world.get(ship) != Some(Helm::default())).count() > 190);
    // A 25th of 1,300.
    assert!((40..=75).contains(&world.having::<Missile>().len()), "{:?}", world.having::<Missile>());
    assert!(ships.iter().filter_map(|&ship| world.get(ship)).map(|Damage(hits)| hits).sum::<u32>() > 10);
}

#[test]
fn the_rivals_of_system_and_nearest_do_the_same_work() {
    fn count(mut subject: impl Subject) -> u64 {
        for _ in 0..8 {
            subject.prepare().unwrap();
            subject.tick(&mut |_| {}).unwrap();
        }
        subject.outcome().counts[0].1
    }
    let ore_kg = count(Regrowth(small_fleet()));
    assert!(ore_kg > 10_000 && ore_kg == count(BareQuery::new(&small_fleet())));
    // A foe's surface is a few metres nearer than its centre.
    let [ours, grids] = [false, true].map(|has_own_grid| count(Lookouts::new(small_fleet(), has_own_grid)));
    assert!(grids > 1500 && (grids..grids + 16).contains(&ours), "{ours} and {grids}");
}

#[test]
fn the_sudden_scenes_meet_as_they_are_said_to() {
    for (name, contacts) in [
        ("plough", 200..20_000),
        ("sweep", 200..20_000),
        ("walls", 10..200),
        ("arena", 0..9),
        ("crossing", 500..20_000),
    ] {
        let stats = Small::new(name, 10).run(SUDDEN_TICKS).stats();
        assert!(contacts.contains(&stats.contacts), "{name}: {stats:?}");
    }
    let mut stack = Small::new("stack", 1);
    assert!(stack.1.bodies().all(|it| it.position_mm().abs().max_element() <= 1000));
    assert_eq!((stack.run(2).stats().bodies, stack.1.stats().contacts), (100, 0));
}
