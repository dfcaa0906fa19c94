//! What a client sees.

use stigma_protocol::I64Vec2;
use stigma_protocol::wire::{Centre, View};

use super::game::{Cloak, Paint, Radar};
use super::*;
use crate::players::ViewPolicy;

impl Rig {
    pub(super) fn look(&mut self, views: &[(Centre, i64)]) -> Vec<u64> {
        let views = views.iter().map(|&(centre, range_mm)| View::new(centre, range_mm)).collect();
        self.sessions.handle_message(LinkId(0), ClientMessage::Views(views));
        self.run(64);
        self.seen(0)
    }
}

#[test]
fn a_player_sees_the_nearest_bodies_in_range_and_keeps_those_at_the_edge() {
    let scenario = row([100, 200, 300, 400, 500, 600, 5000]) + SHIP;
    let mut few = Rig::new(&scenario, Limits { view_bodies: 4, ..Limits::default() });
    few.join();
    few.run(3);
    assert_eq!(few.seen(0), [1, 2, 3, 8]);

    let mut near = Rig::new(
        &scenario,
        Limits { views: ViewPolicy { range_mm: 400_000, is_open: false }, ..Limits::default() },
    );
    near.join();
    near.run(3);
    near.nudge(8, -30_000);
    near.run(64);
    assert_eq!(near.seen(0), [1, 2, 3, 4, 8]);
    near.run(64);
    assert_eq!(near.seen(0), [1, 2, 3, 8]);
}

#[test]
fn the_smallest_tier_rises_with_distance_and_a_view_of_the_system_has_planets_and_zones_but_no_debris() {
    let scenario = "
        body = [
            { shape.circle = '6000 km', position = ['1 au', 0] },
            { shape.circle = '25000 km', position = ['30 au', 0] },
            { shape.circle = 50, position = ['20000 km', 0] },
            { shape.circle = 5, position = ['20000 km', 1000] },
            { shape.circle = 5, position = ['5000 km', 0] },
            { shape.circle = 0.05, position = [100, 0] },
            { shape.box = ['200 km', 10], position = ['0.001 au', 0], repeat = { count = [20, 1], pitch = '200 km' }, mass = 1e9 },
        ]
        joint = [JOINTS]
    ";
    let joints: Vec<_> =
        (7..26).map(|id| format!("{{ type = 'weld', bodies = ['#{id}', '#{}'] }}", id + 1)).collect();
    let mut rig = Rig::with_one_player(&(scenario.replace("JOINTS", &joints.join(", ")) + SHIP));
    assert_eq!(rig.seen(0), [6, 27]);
    assert_eq!(rig.look(&[(Centre::Ship, 30_000 * KM)]), [3, 5, 27]);
    assert_eq!(rig.look(&[(Centre::Point(I64Vec2::ZERO), 6_000_000_000 * KM)]), [1, 2, 27]);
    let swarms: Vec<_> = rig.replica(0).swarms_at(0).map(|it| (it.bodies, it.radius_mm / KM)).collect();
    assert_eq!(swarms, [(20, 2000)]);
    assert_eq!(rig.look(&[(Centre::Body(BodyId(7)), 10_000 * KM)]), Vec::from_iter(7..=27));
    assert_eq!(rig.replica(0).swarms_at(0).count(), 0);
}

#[test]
fn views_add_up_follow_their_bodies_and_are_cut_down_by_the_game() {
    let mut rig = Rig::with_one_player(&(row([100, 2000, 900_000, 900_050, -700_000]) + SHIP));
    let views = [
        (Centre::Ship, 5 * KM),
        (Centre::Body(BodyId(3)), KM),
        (Centre::Point(I64Vec2::NEG_X * 700 * KM), KM),
    ];
    assert_eq!(rig.look(&views), [1, 2, 3, 4, 5, 6]);
    rig.nudge(3, -2_000_000);
    assert_eq!(rig.look(&views), [1, 2, 3, 5, 6]);
    let player = rig.player(0);
    rig.universe().insert(player, Radar(KM)).unwrap();
    rig.run(32);
    assert_eq!(rig.seen(0), [1, 6]);
}

#[test]
fn nothing_is_sent_of_a_hidden_body_and_a_view_cannot_follow_it() {
    let mut rig = Rig::with_one_player(&(row([100, 900_000, 900_050]) + SHIP));
    rig.universe().insert(BodyId(1), Cloak(0)).unwrap();
    rig.universe().insert(BodyId(1), Paint(1)).unwrap();
    rig.nudge(1, 5000);
    rig.order(0, &game::PlayerOrder::TellSeeing(BodyId(1), "here".into()));
    rig.run(3);
    assert_eq!((rig.seen(0), rig.peers[0].corrections, rig.peers[0].notices.len()), (vec![4], 0, 0));

    [2, 4].into_iter().for_each(|id| rig.universe().insert(BodyId(id), Cloak(0)).unwrap());
    assert_eq!(rig.look(&[(Centre::Body(BodyId(2)), KM)]), [4], "one's own ship is never hidden");
    rig.universe().remove::<Cloak>(BodyId(2));
    rig.run(32);
    assert_eq!(rig.seen(0), [2, 3, 4]);
}

#[test]
fn what_is_made_is_seen_by_the_next_update_and_leaves_when_it_ends() {
    let flare = "emitter = [{ shape.circle = 0.1, position = [0, 200], every = 21, lifetime = 8 }]";
    let mut rig = Rig::with_one_player(&[flare, SHIP].concat());
    for id in 3..20 {
        rig.run(21 - rig.tick() % 21 + 4);
        assert_eq!(rig.seen(0), [1, id]);
        rig.run(8);
        assert_eq!(rig.seen(0), [1]);
    }
}

#[test]
fn a_player_with_no_ship_still_sees_and_so_does_one_who_has_lost_theirs() {
    let mut rig =
        Rig::with_one_player(&(row([100, 900_000]) + "[player]\nshape.circle = 1\nposition = [9e5, 50]"));
    let spectator = rig.connect(Hello::new("spectator", [9; 16]), None, false);
    rig.universe().apply(Command::Despawn { body: BodyId(3) }).unwrap();
    rig.run(64);
    assert_eq!([rig.seen(0), rig.seen(spectator)], [[2], [1]]);
    assert_eq!([rig.replica(0).ship(), rig.replica(spectator).ship()], [None; 2]);
    rig.steer(0, 1, &[(0, Helm::new(1.0, 0.0, 0.0))]);
    rig.run(2);
    assert_eq!(rig.replica(0).input_number(), 1);
}

#[test]
fn a_client_is_told_of_a_new_shape_and_never_loses_sight_of_the_body() {
    let mut rig = Rig::with_one_player(
        "[[body]]
        spin = 1
        density = 1
        shape.parts = [
            { shape.circle = 1 },
            { shape.circle = 1, position = [3, 0], density = 5 },
            { shape.circle = 1, position = [0, 3] },
        ]",
    );
    let built = BodyId(1);
    let ship = rig.ship(0);
    for command in [
        Command::RemoveParts { body: built, parts: vec![stigma_zones::PartId(2)] },
        Command::SetMass { body: built, mass: stigma_zones::Mass::KgPerM2(50.0) },
        Command::SetShape {
            body: ship,
            shape: stigma_zones::Shape::circle(900),
            mass: stigma_zones::Mass::Kg(9.0),
        },
    ] {
        rig.universe().apply(command).unwrap();
        for _ in 0..6 {
            rig.run(1);
            assert_eq!((rig.seen(0), rig.ship(0)), (vec![built.0, ship.0], ship));
        }
        for seen in rig.replica(0).bodies_at(rig.tick()) {
            let body = rig.sessions.universe().body(seen.id).unwrap();
            assert_eq!(seen.appearance.shape, *body.shape());
            assert_eq!(
                (seen.appearance.centre_of_mass_m, seen.motion),
                (body.centre_of_mass_m(), body.motion())
            );
        }
    }
}

#[test]
fn a_dense_field_that_comes_on_from_afar_does_not_blink() {
    let field = "field = [{ shape.circle = 2, count = 5000, area.circle = 800, position = [1e6, 0], velocity = [-2000, 0] }]";
    let mut rig = Rig::new(&[field, SHIP].concat(), Limits::default());
    rig.join();
    let first = rig.look(&[(Centre::Point(I64Vec2::ZERO), 2000 * KM)]);
    for _ in 0..20 {
        rig.run(16);
        assert_eq!((rig.seen(0), first.len()), (first.clone(), 256));
    }
}

#[test]
fn a_body_that_jumps_out_of_view_does_not_say_where_to() {
    let mut rig = Rig::with_one_player(&(row([500]) + SHIP));
    let jump =
        Command::Teleport { body: BodyId(1), position_mm: I64Vec2::X * 9000 * KM, angle: Default::default() };
    rig.universe().apply(jump).unwrap();
    rig.run(3);
    assert_eq!((rig.seen(0), rig.peers[0].corrections), (vec![2], 0));
}

#[test]
fn those_who_ask_for_more_bodies_share_what_is_spare_and_a_narrow_view_leaves_its_share() {
    let limits = Limits { view_bodies: 4, spare_view_bodies: 12, ..Limits::default() };
    let mut rig = Rig::new(&(row([100; 40].into_iter().zip(1..).map(|(m, n)| m * n)) + SHIP), limits);
    let counts_after = |rig: &mut Rig, peer: u64, count: u16| {
        rig.sessions.handle_message(LinkId(peer), ClientMessage::ViewBodies(count));
        rig.run(64);
        [0, 1].map(|peer| rig.seen(peer).len())
    };
    rig.join();
    rig.join();
    assert_eq!(counts_after(&mut rig, 0, 9), [9, 4]);
    assert_eq!(counts_after(&mut rig, 0, u16::MAX), [16, 4]);
    assert_eq!(rig.look(&[(Centre::Ship, 50 * KM), (Centre::Body(BodyId(40)), 1)]).last(), Some(&42));
    assert!(rig.seen(0).contains(&40) && rig.seen(0).len() >= 16);
    rig.look(&[]);
    // Those in view may stay until they are a quarter over the count.
    assert_eq!(counts_after(&mut rig, 1, u16::MAX), [13, 10]);
}

#[test]
fn a_client_is_told_how_hard_a_source_pulls_and_when_that_changes() {
    let scenario = "body = [{ shape.circle = 9, mass = 1e12, gravity = true, position = ['900 km', 0] }]";
    let mut rig = Rig::with_one_player(&(scenario.to_owned() + SHIP));
    let pull = |rig: &Rig, id| rig.replica(0).body_at(BodyId(id), 0).unwrap().appearance.gravity_m3_s2;
    assert_eq!([1, 2].map(|id| pull(&rig, id).map(|it| (it * 1e3).round())), [Some(66_743.0), None]);
    let mass = stigma_zones::Mass::Kg(2e12);
    rig.universe().apply(stigma_zones::Command::SetMass { body: BodyId(1), mass }).unwrap();
    rig.run(80);
    assert_eq!(pull(&rig, 1).map(|it| (it * 1e3).round()), Some(133_486.0));
}

#[test]
fn only_the_64_heaviest_sources_are_seen_beyond_the_range_of_a_view() {
    let source =
        |n| format!("[[body]]\nshape.circle = 9\nmass = {n}e12\ngravity = true\nposition = [{n}e6, 0]\n");
    let mut rig = Rig::with_one_player(&((1..=70).map(source).collect::<String>() + SHIP));
    rig.run(64);
    assert_eq!(rig.seen(0), Vec::from_iter((7..=70).chain([rig.ship(0).0])));
}

#[test]
fn a_body_that_is_pushed_stays_in_view_while_the_view_keeps_changing() {
    let mut rig = Rig::with_one_player(&(row([100]) + SHIP));
    for tick in 0..64 {
        let views = vec![View::new(Centre::Ship, (500 + tick) * 1000)];
        rig.sessions.handle_message(LinkId(0), ClientMessage::Views(views));
        rig.nudge(1, 500);
        rig.run(1);
        assert_eq!(rig.seen(0), [1, 2], "at tick {tick}");
    }
}
