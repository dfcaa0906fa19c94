//! Every command at random, on a crowd with every feature.

use std::collections::BTreeSet;

use stigma_zones::changes::ChangesMut;
use stigma_zones::save::PreCopy;
use stigma_zones::{
    Angle, Axes, BodyId, Command, Event, I64Vec2, IVec2, JointId, JointKind, JointSpec, Layer, Layers, Load,
    Locks, Mass, Mobility, Motor, Part, PartId, Reaction, Universe,
};

use crate::kit::*;
use crate::random::{Random, cases_and};

/// A command that may well name something that is gone. Its places are relative to `origin_mm`.
pub(crate) fn command(random: &mut Random, universe: &Universe, origin_mm: I64Vec2) -> Command {
    let last = universe.bodies().last().map_or(1, |body| body.id().0 as usize);
    let [body, other] = [(); 2].map(|()| BodyId(1 + random.below(last) as u64));
    let (joint, vector) =
        (JointId(1 + random.below(12) as u64), random.direction() * random.between(0.0..8.0));
    let load = Load::new(vector * 100.0, random.pick(&[Axes::World, Axes::Body])).at(mm2(random.direction()));
    let reaction =
        random.pick(&[Reaction::Bounce, Reaction::Bounce, Reaction::Merge, Reaction::Vanish, Reaction::Pass]);
    match random.below(22) {
        0..4 => Command::Spawn(Box::new(
            random.body(2.0, 3.0).moving(-vector).with(|spec| spec.position_mm = origin_mm + mm2(vector)),
        )),
        4..8 => {
            let spring = JointKind::Spring { stiffness_n_m: random.magnitude(1.0..1e7), damping_n_s_m: 10.0 };
            let kinds = [
                JointKind::Rod,
                JointKind::Weld,
                JointKind::Hinge,
                JointKind::Rope,
                JointKind::Slider { axis: vector },
                spring,
            ];
            let mut spec = JointSpec::new(random.pick(&kinds), [body, other]);
            (spec.collide, spec.breaking_force_n) = (random.chance(0.5), random.chance(0.3).then_some(1e4));
            Command::AddJoint(Box::new(spec))
        }
        8 => Command::Release { joint },
        9 => Command::SetMotor { joint, motor: Some(Motor::new(vector.x, 1e3)) },
        10 if random.chance(0.3) => Command::DespawnAssembly { body },
        10 => Command::Despawn { body },
        11 => Command::SetThrusts { body, thrusts: vec![load] },
        12 => Command::ImpulseAt { body, impulse: load },
        13 => Command::Teleport {
            body,
            position_mm: origin_mm + mm2(vector),
            angle: Angle::from_radians(vector.x),
        },
        14 => Command::SetShape {
            body,
            shape: random.shape(3.0, 3.0),
            mass: Mass::Kg(random.magnitude(10.0..1e6)),
        },
        15 => Command::SetMobility { body, mobility: random.pick(&[Mobility::Dynamic, Mobility::Kinematic]) },
        16 => Command::SetFilter {
            body,
            layer: Layer::new(random.below(2) as u8).unwrap(),
            ignores: Layers(2),
            parent: Some(other),
            trigger: random.chance(0.5),
        },
        17 | 18 => Command::SetReaction { body, reaction },
        19 => Command::SetLocks { body, locks: Locks { x: false, y: random.chance(0.3), spin: true } },
        20 => Command::AddPart {
            body,
            part: Part::new(
                PartId(random.below(5) as u32),
                random.primitive(1.0, 2.0),
                mm2(random.direction()),
            ),
        },
        _ => Command::BreakOff { body, parts: vec![PartId(random.below(3) as u32)] },
    }
}

fn play(seed: u64, origin_mm: I64Vec2, mut each_tick: impl FnMut(&Universe)) {
    let mut random = Random::new(seed);
    let mut universe = Universe::new(random.settings()).unwrap();
    for _ in 0..120 {
        for _ in 0..2 {
            let (command, hash) = (command(&mut random, &universe, origin_mm), universe.hash());
            assert!(universe.apply(command).is_ok() || universe.hash() == hash);
        }
        universe.step();
        each_tick(&universe);
    }
}

#[test]
fn events_and_zones_stay_consistent() {
    cases_and(40, &[276], |random| {
        let (mut open, mut inside) = (BTreeSet::new(), BTreeSet::new());
        play(random.below(1 << 30) as u64, I64Vec2::ZERO, |universe| {
            for event in universe.events() {
                let is_in_order = match *event {
                    Event::ContactStart(contact) => open.insert((contact.a, contact.b)),
                    Event::ContactEnd { a, b } => open.remove(&(a, b)),
                    Event::TriggerEnter { trigger, body } => inside.insert((trigger, body)),
                    Event::TriggerExit { trigger, body } => inside.remove(&(trigger, body)),
                    _ => true,
                };
                assert!(is_in_order, "{event:?} at tick {}", universe.tick());
            }
            assert!(
                open.iter()
                    .chain(&inside)
                    .all(|&(a, b)| universe.body(a).is_some() && universe.body(b).is_some())
            );
            assert!(universe.zones().flat_map(|zone| zone.contacts()).all(|pair| open.contains(&pair)));
            for (id, joint) in universe.joints() {
                let [a, b] = joint.bodies.map(|body| universe.the(body));
                let are_peers = [a, b].iter().all(|body| body.mobility() == Mobility::Dynamic)
                    && a.tier().0.abs_diff(b.tier().0) < 16;
                assert!(
                    !are_peers || (a.zone().is_some() && a.zone() == b.zone()),
                    "{id:?} at tick {}",
                    universe.tick()
                );
            }
        });
    });
}

#[test]
fn the_history_is_the_same_on_any_number_of_threads_and_anywhere() {
    cases_and(10, &[102, 167, 303, 412], |random| {
        let seed = random.below(1 << 30) as u64;
        let [here, there] = [(1, 0), (5, 8_000_000_000_000_000_000)].map(|(threads, far_mm)| {
            let (pool, mut history) =
                (rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap(), Vec::new());
            let motion = |body: stigma_zones::Body| -> (BodyId, I64Vec2, IVec2, Angle) {
                (
                    body.id(),
                    body.motion().position_mm - far_mm,
                    body.motion().velocity_mm_s,
                    body.motion().angle,
                )
            };
            pool.install(|| {
                play(seed, I64Vec2::splat(far_mm), |universe| history.extend(universe.bodies().map(motion)))
            });
            history
        });
        assert!(here == there);
    });
}

#[test]
fn a_universe_that_is_saved_and_loaded_at_any_moment_goes_on_bit_for_bit() {
    cases_and(12, &[140], |random| {
        let settings = random.settings();
        let [mut whole, mut cut] = [(); 2].map(|()| Universe::new(settings).unwrap());
        let mut draft = PreCopy::default();
        for _ in 0..360 {
            if random.chance(0.1) {
                cut = saved_and_loaded(&cut, std::mem::take(&mut draft));
            }
            if random.chance(0.33) {
                whole.step();
                cut.step();
                draft.extend(&cut, random.below(12));
            } else {
                let command = command(random, &whole, I64Vec2::ZERO);
                assert_eq!(whole.apply(command.clone()).is_ok(), cut.apply(command).is_ok());
            }
            assert_eq!(whole.differences(&cut), [], "at tick {}", whole.tick());
            assert_eq!((whole.hash(), whole.events()), (cut.hash(), cut.events()));
        }
    });
}

#[test]
fn a_run_from_a_save_has_the_digests_of_the_first_run() {
    cases_and(30, &[], |random| {
        let settings = random.settings();
        let [mut whole, mut cut] = [(); 2].map(|()| Universe::new(settings).unwrap());
        let planet = ball(1.0).kg(1e14).at([0.0, -200.0]).attracting();
        if random.chance(0.5) {
            assert_eq!(whole.add(planet.clone()), cut.add(planet));
        }
        for _ in 0..360 {
            if random.chance(0.15) {
                assert_eq!(
                    ChangesMut::of(&mut whole).take_digest(),
                    ChangesMut::of(&mut cut).take_digest(),
                    "at tick {}",
                    whole.tick()
                );
                cut = restored(&cut);
                ChangesMut::of(&mut cut).begin_digest();
            }
            if random.chance(0.5) {
                whole.step();
                cut.step();
            } else {
                let command = command(random, &whole, I64Vec2::ZERO);
                assert_eq!(whole.apply(command.clone()).is_ok(), cut.apply(command).is_ok());
            }
        }
    });
}

#[test]
fn any_command_that_changes_the_hash_changes_the_digest_of_changes() {
    cases_and(10, &[], |random| {
        let mut universe = Universe::new(random.settings()).unwrap();
        for _ in 0..120 {
            // Two commands, since one against none could differ in the list of changes alone.
            let [mut one, mut other] = [(); 2].map(|()| restored(&universe));
            for copy in [&mut one, &mut other] {
                ChangesMut::of(copy).begin_digest();
                let _ = copy.apply(command(random, copy, I64Vec2::ZERO));
            }
            assert!(
                one.hash() == other.hash()
                    || ChangesMut::of(&mut one).take_digest() != ChangesMut::of(&mut other).take_digest()
            );
            universe = one;
            universe.step();
        }
    });
}
