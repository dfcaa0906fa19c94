//! What a client must not see.

use stigma_protocol::I64Vec2;
use stigma_protocol::wire::Centre;

use super::game::{Cloak, Radar};
use super::*;
use crate::players::{ViewPolicy, player_id};

const BASE: BodyId = BodyId(3);

/// A rock beside the ship, one 200 km off, and a base at 1 au. The player's views are judged by the default rule.
fn far_base(limits: Limits) -> Rig {
    let mut rig = Rig::new(&(row([100, 200_000, 149_597_870_700]) + SHIP), limits);
    rig.join();
    rig.run(3);
    let player = rig.player(0);
    rig.universe().insert(player, Radar(0)).unwrap();
    rig
}

#[test]
fn by_default_a_player_sees_only_round_what_is_theirs_and_only_so_far() {
    let mut rig = far_base(Limits::default());
    let base_mm = rig.motion(BASE).position_mm;
    for centre in [Centre::Body(BASE), Centre::Point(base_mm), Centre::Ship] {
        assert_eq!(rig.look(&[(centre, 300 * KM)]), [1, 4], "{centre:?}");
    }
    let owner = Some(rig.player(0));
    rig.universe().apply(Command::SetOwner { body: BodyId(2), owner }).unwrap();
    assert_eq!(rig.look(&[(Centre::Body(BodyId(2)), 300 * KM)]), [2, 4]);
}

#[test]
fn an_operator_and_open_views_look_anywhere() {
    let mut open =
        far_base(Limits { views: ViewPolicy { is_open: true, ..Default::default() }, ..Limits::default() });
    assert_eq!(open.look(&[(Centre::Body(BASE), KM)]), [3, 4]);
    let mut rig = far_base(Limits::default());
    rig.sessions.handle_message(LinkId(0), ClientMessage::Operator(String::new()));
    assert_eq!(rig.look(&[(Centre::Body(BASE), KM)]), [3, 4]);
}

#[test]
fn a_player_with_no_ship_is_no_sensor() {
    let mut rig = far_base(Limits::default());
    let spectator = rig.connect(Hello::new("spectator", [9; 16]), None, false);
    let player = player_id(None, &[9; 16]);
    rig.universe().insert(player, Radar(0)).unwrap();
    rig.universe().apply(Command::Despawn { body: BodyId(4) }).unwrap();
    rig.run(64 * 5);
    assert_eq!((rig.seen(0), rig.seen(spectator)), (vec![1], vec![]), "the wreck is watched for a while");
    rig.run(64 * 6);
    assert!(rig.seen(0).is_empty());
}

#[test]
fn a_swarm_counts_and_spans_only_what_is_not_hidden() {
    let chain = "[[body]]\nshape.box = ['200 km', 10]\nposition = ['150000 km', 0]\nmass = 1e9\n\
                 repeat = { count = [20, 1], pitch = '200 km' }\n";
    let mut rig = Rig::with_one_player(&(chain.to_owned() + SHIP));
    let mut swarms_without = |hidden: std::ops::RangeInclusive<u64>| {
        hidden.for_each(|id| rig.universe().insert(BodyId(id), Cloak(1)).unwrap());
        rig.look(&[(Centre::Point(I64Vec2::ZERO), 6_000_000_000 * KM)]);
        let swarms = rig.replica(0).swarms_at(0);
        swarms.map(|it| (it.bodies, it.position_mm.x / KM, it.radius_mm / KM)).collect::<Vec<_>>()
    };
    assert_eq!(swarms_without(21..=21), [(20, 151_900, 2000)]);
    assert_eq!(swarms_without(11..=20), [(10, 150_900, 1000)]);
    assert_eq!(swarms_without(1..=1), [(9, 151_000, 900)]);
    assert_eq!(swarms_without(2..=3), []);
}

#[test]
fn a_client_is_shown_no_more_than_16_swarms_of_16_384_bodies_in_all() {
    let counts_of = |chains: usize, links: usize| {
        let mut rig = Rig::with_one_player(&format!(
            "[[body]]\nshape.box = ['200 km', 10]\nposition = ['150000 km', 0]\nmass = 1e9\n\
             repeat = {{ count = [{links}, {chains}], pitch = ['200 km', '9000 km'] }}\n{SHIP}"
        ));
        rig.look(&[(Centre::Point(I64Vec2::ZERO), 6_000_000_000 * KM)]);
        Vec::from_iter(rig.replica(0).swarms_at(0).map(|it| it.bodies))
    };
    assert_eq!(counts_of(17, 20), [20; 16]);
    assert_eq!(counts_of(16, 1100), [&[1100; 14][..], &[984]].concat());
}
