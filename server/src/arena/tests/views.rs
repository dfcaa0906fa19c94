//! What a client sees.

use stigma_protocol::I64Vec2;
use stigma_protocol::wire::{Centre, View};

use super::game::{Cloak, Paint, Radar};
use super::*;

const KM: i64 = 1_000_000;

impl Table {
    pub(super) fn look(&mut self, views: &[(Centre, i64)]) -> Vec<u64> {
        let views = views.iter().map(|&(centre, range_mm)| View::new(centre, range_mm)).collect();
        self.arena.handle_message(LinkId(0), ClientMessage::Views(views));
        self.run(64);
        self.seen(0)
    }
}

#[test]
fn a_player_sees_the_nearest_bodies_in_range_and_keeps_those_at_the_edge() {
    let scenario = row([100, 200, 300, 400, 500, 600, 5000]) + SHIP;
    let mut few = Table::new(&scenario, Limits { view_bodies: 4, ..Limits::default() });
    few.join();
    few.run(3);
    assert_eq!(few.seen(0), [1, 2, 3, 8]);

    let mut near = Table::new(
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
    let mut table = Table::with_one_player(&(scenario.replace("JOINTS", &joints.join(", ")) + SHIP));
    assert_eq!(table.seen(0), [6, 27]);
    assert_eq!(table.look(&[(Centre::Ship, 30_000 * KM)]), [3, 5, 27]);
    assert_eq!(table.look(&[(Centre::Point(I64Vec2::ZERO), 6_000_000_000 * KM)]), [1, 2, 27]);
    let swarms: Vec<_> = table.replica(0).swarms_at(0).map(|it| (it.bodies, it.radius_mm / KM)).collect();
    assert_eq!(swarms, [(20, 2000)]);
    assert_eq!(table.look(&[(Centre::Body(BodyId(7)), 10_000 * KM)]), Vec::from_iter(7..=27));
    assert_eq!(table.replica(0).swarms_at(0).count(), 0);
}

#[test]
fn views_add_up_follow_their_bodies_and_are_cut_down_by_the_game() {
    let mut table = Table::with_one_player(&(row([100, 2000, 900_000, 900_050, -700_000]) + SHIP));
    let views = [
        (Centre::Ship, 5 * KM),
        (Centre::Body(BodyId(3)), KM),
        (Centre::Point(I64Vec2::NEG_X * 700 * KM), KM),
    ];
    assert_eq!(table.look(&views), [1, 2, 3, 4, 5, 6]);
    table.nudge(3, -2_000_000);
    assert_eq!(table.look(&views), [1, 2, 3, 5, 6]);
    let player = table.peers[0].welcome.as_ref().unwrap().player;
    table.universe().insert(player, Radar(KM)).unwrap();
    table.run(32);
    assert_eq!(table.seen(0), [1, 6]);
}

#[test]
fn nothing_is_sent_of_a_hidden_body_and_a_view_cannot_follow_it() {
    let mut table = Table::with_one_player(&(row([100, 900_000, 900_050]) + SHIP));
    table.universe().insert(BodyId(1), Cloak(0)).unwrap();
    table.universe().insert(BodyId(1), Paint(1)).unwrap();
    table.nudge(1, 5000);
    table.order(0, &game::Order::TellSeeing(BodyId(1), "here".into()));
    table.run(3);
    assert_eq!((table.seen(0), table.peers[0].corrections, table.peers[0].notices.len()), (vec![4], 0, 0));

    [2, 4].into_iter().for_each(|id| table.universe().insert(BodyId(id), Cloak(0)).unwrap());
    assert_eq!(table.look(&[(Centre::Body(BodyId(2)), KM)]), [4], "one's own ship is never hidden");
    table.universe().remove::<Cloak>(BodyId(2));
    table.run(32);
    assert_eq!(table.seen(0), [2, 3, 4]);
}

#[test]
fn what_is_made_is_seen_by_the_next_update_and_leaves_when_it_ends() {
    let flare = "emitter = [{ shape.circle = 0.1, position = [0, 200], every = 21, lifetime = 8 }]";
    let mut table = Table::with_one_player(&[flare, SHIP].concat());
    for id in 3..20 {
        table.run(21 - table.tick() % 21 + 4);
        assert_eq!(table.seen(0), [1, id]);
        table.run(8);
        assert_eq!(table.seen(0), [1]);
    }
}

#[test]
fn a_player_with_no_ship_still_sees_and_so_does_one_who_has_lost_theirs() {
    let mut table =
        Table::with_one_player(&(row([100, 900_000]) + "[player]\nshape.circle = 1\nposition = [9e5, 50]"));
    let spectator = table.apply(Hello::new("spectator", [9; 16]), None, false);
    table.universe().apply(Command::Despawn { body: BodyId(3) }).unwrap();
    table.run(64);
    assert_eq!([table.seen(0), table.seen(spectator)], [[2], [1]]);
    assert_eq!([table.replica(0).ship(), table.replica(spectator).ship()], [None; 2]);
    table.steer(0, 1, &[(0, Helm::new(1.0, 0.0, 0.0))]);
    table.run(2);
    assert_eq!(table.replica(0).input_number(), 1);
}

#[test]
fn a_client_is_told_of_a_new_shape_and_never_loses_sight_of_the_body() {
    let mut table = Table::with_one_player(
        "[[body]]
        spin = 1
        density = 1
        shape.parts = [
            { shape.circle = 1 },
            { shape.circle = 1, position = [3, 0], density = 5 },
            { shape.circle = 1, position = [0, 3] },
        ]",
    );
    let (built, ship) = (BodyId(1), table.ship(0));
    for command in [
        Command::RemoveParts { body: built, parts: vec![stigma_zones::PartId(2)] },
        Command::SetMass { body: built, mass: stigma_zones::Mass::KgPerM2(50.0) },
        Command::SetShape {
            body: ship,
            shape: stigma_zones::Shape::circle(900),
            mass: stigma_zones::Mass::Kg(9.0),
        },
    ] {
        table.universe().apply(command).unwrap();
        for _ in 0..6 {
            table.run(1);
            assert_eq!((table.seen(0), table.ship(0)), (vec![built.0, ship.0], ship));
        }
        for seen in table.replica(0).bodies_at(table.tick()) {
            let body = table.arena.universe().body(seen.id).unwrap();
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
    let mut table = Table::new(&[field, SHIP].concat(), Limits::default());
    table.join();
    let first = table.look(&[(Centre::Point(I64Vec2::ZERO), 2000 * KM)]);
    for _ in 0..20 {
        table.run(16);
        assert_eq!((table.seen(0), first.len()), (first.clone(), 256));
    }
}

#[test]
fn a_body_that_jumps_out_of_view_does_not_say_where_to() {
    let mut table = Table::with_one_player(&(row([500]) + SHIP));
    let jump =
        Command::Teleport { body: BodyId(1), position_mm: I64Vec2::X * 9000 * KM, angle: Default::default() };
    table.universe().apply(jump).unwrap();
    table.run(3);
    assert_eq!((table.seen(0), table.peers[0].corrections), (vec![2], 0));
}

#[test]
fn those_who_ask_for_more_bodies_share_what_is_spare_and_a_narrow_view_leaves_its_share() {
    let limits = Limits { view_bodies: 4, spare_view_bodies: 12, ..Limits::default() };
    let mut table = Table::new(&(row([100; 40].into_iter().zip(1..).map(|(m, n)| m * n)) + SHIP), limits);
    let counts_after = |table: &mut Table, peer: u64, count: u16| {
        table.arena.handle_message(LinkId(peer), ClientMessage::ViewBodies(count));
        table.run(64);
        [0, 1].map(|peer| table.seen(peer).len())
    };
    table.join();
    table.join();
    assert_eq!(counts_after(&mut table, 0, 9), [9, 4]);
    assert_eq!(counts_after(&mut table, 0, u16::MAX), [16, 4]);
    assert_eq!(table.look(&[(Centre::Ship, 50 * KM), (Centre::Body(BodyId(40)), 1)]).last(), Some(&42));
    assert!(table.seen(0).contains(&40) && table.seen(0).len() >= 16);
    table.look(&[]);
    // Those in view may stay until they are a quarter over the count.
    assert_eq!(counts_after(&mut table, 1, u16::MAX), [13, 10]);
}

#[test]
fn a_client_is_told_how_hard_a_source_pulls_and_when_that_changes() {
    let scenario = "body = [{ shape.circle = 9, mass = 1e12, gravity = true, position = ['900 km', 0] }]";
    let mut table = Table::with_one_player(&(scenario.to_owned() + SHIP));
    let pull = |table: &Table, id| table.replica(0).body_at(BodyId(id), 0).unwrap().appearance.gravity_m3_s2;
    assert_eq!([1, 2].map(|id| pull(&table, id).map(|it| (it * 1e3).round())), [Some(66_743.0), None]);
    let mass = stigma_zones::Mass::Kg(2e12);
    table.universe().apply(stigma_zones::Command::SetMass { body: BodyId(1), mass }).unwrap();
    table.run(80);
    assert_eq!(pull(&table, 1).map(|it| (it * 1e3).round()), Some(133_486.0));
}
