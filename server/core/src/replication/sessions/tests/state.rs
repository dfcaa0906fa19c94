//! Components and notices.

use super::game::{Cargo, Chart, Paint, PlayerOrder, Secret};
use super::*;

impl Rig {
    /// The names of the components that a client has of a body.
    fn known(&self, peer: usize, id: BodyId) -> Vec<String> {
        let body = self.replica(peer).bodies_at(0).find(|body| body.id == id).unwrap();
        body.components.iter().map(|(label, _)| label.name.clone()).collect()
    }
}

#[test]
fn each_component_reaches_its_audience_and_no_other() {
    let mut rig = Rig::with_one_player(SHIP);
    let ship = rig.ship(0);
    let player = rig.player(0);
    for holder in [ship.into(), player.into(), Holder::Node] {
        rig.universe().insert(holder, Paint(1)).unwrap();
        rig.universe().insert(holder, Cargo(2)).unwrap();
        rig.universe().insert(holder, Secret(3)).unwrap();
    }
    let other = rig.join();
    rig.run(3);
    assert_eq!([rig.known(0, ship), rig.known(other, ship)], [vec!["paint", "cargo"], vec!["paint"]]);
    let counts = |peer| [rig.replica(peer).player(), rig.replica(peer).node()].map(|it| it.iter().len());
    assert_eq!([counts(0), counts(other)], [[2, 1], [0, 1]]);
    assert_eq!(rig.replica(0).player().get(), Some(Cargo(2)));

    let owner = Some(rig.player(other));
    rig.universe().apply(Command::SetOwner { body: ship, owner }).unwrap();
    rig.universe().remove::<Paint>(ship);
    rig.universe().get_mut::<Paint>(Holder::Node).unwrap().0 = 5;
    rig.run(3);
    assert_eq!([rig.known(0, ship), rig.known(other, ship)], [vec![], vec!["cargo"]]);
    assert_eq!(rig.replica(other).node().get(), Some(Paint(5)));
}

#[test]
fn a_component_that_is_touched_but_not_changed_costs_nothing() {
    let mut rig = Rig::with_one_player("[[body]]\nshape.circle = 1\ncomponents.paint = 4");
    let sights = rig.replica(0).receipt().sights;
    for _ in 0..64 {
        rig.universe().each_mut(|_, _, paint: &mut Paint| paint.0 = 4);
        rig.run(1);
    }
    assert_eq!(rig.replica(0).receipt().sights, sights);
}

#[test]
fn notices_reach_one_player_a_group_those_who_see_or_everyone_once_and_in_order_despite_loss() {
    let mut rig = Rig::with_one_player(&(row([100]) + SHIP));
    let [second, far] = [rig.join(), rig.join()];
    rig.run(3);
    let position_mm = stigma_protocol::I64Vec2::splat(1 << 50);
    let teleport = Command::Teleport { body: rig.ship(far), position_mm, angle: Default::default() };
    rig.universe().apply(teleport).unwrap();
    rig.run(32);
    rig.loss = 0.3;
    rig.delay_ticks = 3;
    rig.jitter_ticks = 9;
    let group = [far, second, far].map(|peer| rig.player(peer)).to_vec();
    for round in 0..100 {
        rig.order(0, &PlayerOrder::TellPlayers(vec![rig.player(0)], format!("one {round}")));
        rig.order(0, &PlayerOrder::TellPlayers(group.clone(), format!("group {round}")));
        rig.order(0, &PlayerOrder::TellSeeing(BodyId(1), format!("seeing {round}")));
        rig.order(0, &PlayerOrder::TellEveryone(format!("all {round}")));
        rig.run(1);
    }
    rig.run(200);
    for (peer, words) in
        [&["one", "seeing", "all"][..], &["group", "seeing", "all"], &["group", "all"]].iter().enumerate()
    {
        let expected = (0..100).flat_map(|round| words.iter().map(move |word| format!("{word} {round}")));
        assert_eq!(rig.peers[peer].notices, expected.collect::<Vec<_>>());
    }
}

#[test]
fn a_client_that_falls_a_mebibyte_of_notices_behind_is_cut_off_and_keeps_its_seat() {
    let mut rig = Rig::with_one_player(SHIP);
    let other = rig.join();
    rig.run(3);
    rig.peers[other].is_frozen = true;
    for _ in 0..400 {
        rig.order(0, &PlayerOrder::TellPlayers(vec![rig.player(other)], "x".repeat(4000)));
        rig.run(1);
    }
    assert_eq!(
        (rig.code(0), rig.code(other), rig.sessions.headcount()),
        (None, Some(CloseCode::STALLED), Headcount { clients: 1, players: 2 })
    );
}

#[test]
fn an_input_or_a_message_that_is_not_of_the_games_type_ends_the_stay() {
    let mut rig = Rig::with_one_player(SHIP);
    let [garbled, infinite] = [rig.join(), rig.join()];
    let inputs = vec![Input { own: vec![7], ..Input::default() }];
    rig.sessions.handle_report(LinkId(0), Report { input_number: 1, inputs, ..Report::default() });
    rig.sessions.handle_message(LinkId(garbled as u64), ClientMessage::Game { number: 1, bytes: vec![99] });
    rig.order(infinite, &PlayerOrder::Spin(f64::NAN));
    rig.run(1);
    for (peer, phrase) in [(0, "input is refused"), (garbled, "message is refused"), (infinite, "not finite")]
    {
        let Dismissal { code, reason } = rig.peers[peer].dismissal.as_ref().unwrap();
        assert!(*code == CloseCode::BAD_MESSAGE && reason.contains(phrase), "{reason}");
    }
    assert_eq!((rig.sessions.headcount(), rig.truth().len()), (Headcount::default(), 0));
}

#[test]
fn a_flood_of_large_notices_does_not_starve_new_bodies() {
    let mut rig = Rig::new(&lanes(250), Limits::default());
    rig.join();
    for _ in 0..128 {
        rig.order(0, &PlayerOrder::TellEveryone("x".repeat(3000)));
        rig.run(1);
    }
    assert!(rig.seen(0).len() == 251 && rig.peers[0].notices.len() > 10);
}

#[test]
fn a_large_component_arrives_whole_and_holds_up_nothing_else() {
    let mut rig = Rig::with_one_player(&(row([100]) + SHIP));
    let (rock, chart) = (BodyId(1), |byte, kib: usize| Chart(vec![byte; kib << 10]));
    let seen = |rig: &Rig, peer| {
        let replica = rig.replica(peer);
        [replica.body_at(rock, 0).unwrap().components.get(), replica.node().get::<Chart>()]
    };
    let set = |rig: &mut Rig, chart: Chart| {
        [rock.into(), Holder::Node]
            .into_iter()
            .for_each(|it| rig.universe().insert(it, chart.clone()).unwrap());
    };
    set(&mut rig, chart(1, 1));
    rig.run(16);
    set(&mut rig, chart(2, 100));
    rig.order(0, &PlayerOrder::TellEveryone("hello".into()));
    rig.run(16);
    assert_eq!(seen(&rig, 0), [1, 1].map(|it| Some(chart(it, 1))), "the old value holds meanwhile");
    assert_eq!(rig.peers[0].notices, ["hello"]);

    set(&mut rig, chart(3, 70));
    let late = rig.join();
    rig.run(64 * 12);
    assert!([0, late].into_iter().all(|peer| seen(&rig, peer) == [3, 3].map(|it| Some(chart(it, 70)))));

    set(&mut rig, chart(4, 100));
    rig.run(16);
    rig.universe().remove::<Chart>(Holder::Node);
    rig.universe().insert(rock, chart(5, 1)).unwrap();
    rig.run(64 * 10);
    assert_eq!(seen(&rig, 0), [Some(chart(5, 1)), None], "what was under way is given up");
}
