//! Built ships, their crews and joints, and what the game chooses for a player.

use stigma_protocol::wire::JointType;
use stigma_protocol::{Angle, ByPart, DVec2, I64Vec2, Layer, Part, PartId, Primitive, Shape};
use stigma_zones::{BodySpec, JointKind, JointSpec};

use super::game::{Armour, Chart, Cloak, Foe, Team};
use super::*;

const FLOOR: Layer = Layer::new(1).unwrap();

/// A square of 900 floors of 2 m, each with its armour.
fn freighter(rig: &mut Rig) -> BodyId {
    let part = |at: u32| {
        let place_mm = I64Vec2::new((at % 30).into(), (at / 30).into()) * 2000;
        Part::new(PartId(at), Primitive::Box { size_mm: I64Vec2::splat(2000) }, place_mm).in_layer(FLOOR)
    };
    let mut spec = BodySpec::new(Shape::parts((0..900).map(part)));
    (spec.position_mm, spec.spin_rad_s) = (I64Vec2::new(200_000, 0), 0.3);
    let armour: ByPart<Armour> = (0..900).map(|at| (PartId(at), Armour(100))).collect();
    rig.universe().spawn(spec.with_component(&armour).unwrap()).unwrap()
}

fn crew(rig: &mut Rig, carrier: BodyId, count: i64) -> Vec<BodyId> {
    let one = |at: i64| {
        let mut spec = BodySpec::new(Shape::circle(300));
        spec.ignores = FLOOR.into();
        let body = rig.universe().spawn(spec).unwrap();
        rig.universe().embark(body, carrier, I64Vec2::new(at % 10, at / 10) * 5000, Angle(0)).unwrap();
        body
    };
    (0..count).map(one).collect()
}

fn rock(rig: &mut Rig, x_m: i64) -> BodyId {
    let mut spec = BodySpec::new(Shape::circle(1000));
    spec.position_mm.x = x_m * 1000;
    rig.universe().spawn(spec).unwrap()
}

fn bytes_per_s(rig: &mut Rig, mut each_quarter: impl FnMut(&mut Rig, u32)) -> usize {
    let before = rig.peers[0].bytes;
    for quarter in 0..40 {
        each_quarter(rig, quarter);
        rig.run(16);
    }
    (rig.peers[0].bytes - before) / 10
}

fn audit(rig: &mut Rig) -> Agreement {
    rig.loss = 0.0;
    rig.run(256);
    rig.sessions.handle_message(LinkId(0), ClientMessage::Audit);
    rig.run(64);
    rig.peers[0].agreement.take().unwrap()
}

#[test]
fn a_ship_under_fire_costs_only_its_changes_and_its_copy_ends_up_exact() {
    for loss in [0.0, 0.2] {
        let mut rig = Rig::with_one_player(SHIP);
        let ship = freighter(&mut rig);
        rig.run(128);
        (rig.loss, rig.delay_ticks, rig.jitter_ticks) = (loss, 5, 2);
        let cost = bytes_per_s(&mut rig, |rig, quarter| {
            rig.universe()
                .apply(Command::RemoveParts { body: ship, parts: vec![PartId(quarter * 17)] })
                .unwrap();
            *rig.universe().get_part_mut(ship, PartId(899 - quarter)).unwrap() = Armour(30);
            let seen = rig.replica(0).body_at(ship, rig.tick()).unwrap();
            let origin = Motion::default().carried_by(&seen.motion, seen.appearance.centre_of_mass_m);
            assert!(
                origin.position_mm.distance_squared(rig.universe().body(ship).unwrap().position_mm())
                    < 100 * 100
            );
        });
        assert!(cost < 700, "{cost} B/s");
        assert_eq!(audit(&mut rig).wrong, 0);
        let (seen, truth) = (rig.replica(0).body_at(ship, rig.tick()).unwrap(), rig.sessions.universe());
        assert_eq!(&seen.appearance.shape, truth.body(ship).unwrap().shape());
        assert_eq!(seen.appearance.centre_of_mass_m, truth.body(ship).unwrap().centre_of_mass_m());
        assert_eq!(seen.components.get::<ByPart<Armour>>().map(|it| it.0.len()), Some(860));
        assert_eq!(seen.components.get::<ByPart<Armour>>(), truth.get(ship));
    }
}

#[test]
fn a_small_change_to_a_component_of_any_size_costs_a_few_bytes() {
    for length in [2000, 200_000] {
        let mut rig = Rig::with_one_player(SHIP);
        let body = rock(&mut rig, 50);
        rig.universe().insert(body, Chart((0..length).map(|it: u32| (it % 241) as u8).collect())).unwrap();
        let change = |rig: &mut Rig, quarter: u32| {
            rig.universe().get_mut::<Chart>(body).unwrap().0[quarter as usize * 40] ^= 7
        };
        // The first changes come while the value is still on its way.
        (0..3).for_each(|_| _ = bytes_per_s(&mut rig, change));
        assert!(bytes_per_s(&mut rig, change) < 200);
        assert_eq!(
            rig.replica(0).body_at(body, 0).unwrap().components.get::<Chart>(),
            rig.universe().get(body)
        );
    }
}

#[test]
fn a_crew_that_stands_costs_nothing_however_its_ship_burns_and_turns() {
    let [empty, manned] = [0, 100].map(|count| {
        let mut rig = Rig::with_one_player(SHIP);
        let ship = freighter(&mut rig);
        let crew = crew(&mut rig, ship, count);
        let force_n = DVec2::Y * rig.universe().body(ship).unwrap().mass_kg() * 5.0;
        rig.universe().apply(Command::SetForce { body: ship, force_n }).unwrap();
        rig.run(128);
        let cost = bytes_per_s(&mut rig, |_, _| {});
        for &id in &crew {
            let (seen, truth) =
                (rig.replica(0).body_at(id, rig.tick()).unwrap(), rig.sessions.universe().body(id).unwrap());
            assert_eq!((seen.appearance.carrier, seen.aboard), (Some(ship), truth.motion_aboard()));
            assert!(seen.motion.position_mm.distance_squared(truth.position_mm()) < 500 * 500);
        }
        assert_eq!(audit(&mut rig).wrong, 0);
        cost
    });
    assert_eq!(manned, empty);
}

#[test]
fn a_passenger_that_steps_off_and_on_again_is_always_where_it_is() {
    let mut rig = Rig::with_one_player(SHIP);
    let ship = freighter(&mut rig);
    let body = crew(&mut rig, ship, 1)[0];
    rig.run(64);
    for command in [
        Command::Disembark { body },
        Command::Embark { body, carrier: ship, place_mm: I64Vec2::X, angle: Angle(0) },
        Command::Despawn { body: ship },
    ] {
        rig.universe().apply(command).unwrap();
        rig.run(8);
        assert!(rig.copy(0)[&body].position_mm.distance_squared(rig.motion(body).position_mm) < 9);
    }
}

#[test]
fn joints_come_and_go_with_their_bodies() {
    let mut rig = Rig::with_one_player(SHIP);
    let bodies = [50, 60].map(|x_m| rock(&mut rig, x_m));
    rig.run(32);
    let joint = rig.universe().add_joint(JointSpec::new(JointKind::Rope, bodies)).unwrap();
    let listed = |rig: &mut Rig| {
        rig.run(8);
        let all = rig.replica(0).body_at(bodies[1], 0).unwrap().appearance.joints.clone();
        Vec::from_iter(all.iter().map(|it| (it.id, it.kind, it.other, it.length_mm)))
    };
    assert_eq!(listed(&mut rig), [(joint, JointType::Rope, bodies[0], 10_000)]);
    rig.universe().apply(Command::SetLength { joint, length_mm: 12_000 }).unwrap();
    assert_eq!(listed(&mut rig), [(joint, JointType::Rope, bodies[0], 12_000)]);
    rig.universe().apply(Command::Release { joint }).unwrap();
    assert_eq!(listed(&mut rig), []);
}

#[test]
fn hiding_a_ship_hides_what_is_joined_to_it_or_aboard_but_not_its_dock() {
    let mut rig = Rig::with_one_player(&format!(
        "[[body]]\nshape.circle = 5\nmotion = 'static'\nposition = [0, 500]{SHIP}"
    ));
    let (dock, ship) = (BodyId(1), freighter(&mut rig));
    rig.universe().apply(Command::SetSpin { body: ship, spin_rad_s: 0.0 }).unwrap();
    let [near, far] = [300, 320].map(|x_m| rock(&mut rig, x_m));
    crew(&mut rig, ship, 3);
    for bodies in [[dock, ship], [ship, near], [near, far]] {
        rig.universe().add_joint(JointSpec::new(JointKind::Rope, bodies)).unwrap();
    }
    rig.run(128);
    assert_eq!(rig.seen(0).len(), 8);
    rig.universe().insert(ship, Cloak(0)).unwrap();
    rig.run(64);
    assert_eq!(rig.seen(0), [dock.0, rig.ship(0).0]);
    assert_eq!(rig.replica(0).body_at(dock, 0).unwrap().appearance.joints, []);
}

#[test]
fn the_bodies_that_the_game_ranks_are_seen_among_any_number_of_rocks() {
    let mut rig =
        Rig::new(&(row((1..2000).map(|it| 5 * it)) + SHIP), Limits { view_bodies: 200, ..Limits::default() });
    let foes: Vec<_> = (0..146).map(|at| rock(&mut rig, -9000 - 5 * at)).collect();
    foes.iter().for_each(|&foe| rig.universe().insert(foe, Foe(0)).unwrap());
    rig.universe().insert(foes[0], Cloak(0)).unwrap();
    rig.join();
    rig.run(128);
    let seen = rig.copy(0);
    assert_eq!(foes.iter().filter(|it| seen.contains_key(it)).count(), 145);
    assert!((200..=220).contains(&seen.len()) && !seen.contains_key(&foes[0]), "{}", seen.len());
}

#[test]
fn a_ranked_passenger_keeps_its_carrier_in_view_at_any_distance() {
    let mut rig = Rig::with_one_player(SHIP);
    let ship = freighter(&mut rig);
    let body = crew(&mut rig, ship, 1)[0];
    rig.universe().insert(body, Foe(0)).unwrap();
    rig.run(128);
    let position_mm = I64Vec2::X * 9_000_000_000;
    rig.universe().apply(Command::Teleport { body: ship, position_mm, angle: Angle(0) }).unwrap();
    for _ in 0..64 {
        rig.run(1);
        assert!(rig.copy(0).contains_key(&ship) && rig.copy(0).contains_key(&body));
    }
    assert_eq!(rig.copy(0)[&ship].position_mm, rig.motion(ship).position_mm);
}

#[test]
fn a_chosen_audience_follows_the_players_teams() {
    let mut rig = Rig::with_one_player(SHIP);
    rig.join();
    rig.run(12);
    let (body, players) = (rock(&mut rig, 50), [0, 1].map(|peer| rig.player(peer)));
    rig.universe().insert(body, Team(1)).unwrap();
    for member in [0, 1] {
        (0..2).for_each(|peer| rig.universe().insert(players[peer], Team((peer == member).into())).unwrap());
        rig.run(32);
        let sent =
            [0, 1].map(|peer| rig.replica(peer).body_at(body, 0).unwrap().components.get::<Team>().is_some());
        assert_eq!(sent, [member == 0, member == 1]);
    }
}
