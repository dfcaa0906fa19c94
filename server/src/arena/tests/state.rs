//! Components and notices.

use super::game::{Cargo, Chart, Order, Paint, Secret};
use super::*;

impl Table {
    /// The names of the components that a client has of a body.
    fn known(&self, peer: usize, id: BodyId) -> Vec<String> {
        let body = self.replica(peer).bodies_at(0).find(|body| body.id == id).unwrap();
        body.components.iter().map(|(label, _)| label.name.clone()).collect()
    }
}

#[test]
fn each_component_reaches_its_audience_and_no_other() {
    let mut table = Table::with_one_player(SHIP);
    let (ship, player) = (table.ship(0), table.player(0));
    for holder in [ship.into(), player.into(), Holder::Node] {
        table.universe().insert(holder, Paint(1)).unwrap();
        table.universe().insert(holder, Cargo(2)).unwrap();
        table.universe().insert(holder, Secret(3)).unwrap();
    }
    let other = table.join();
    table.run(3);
    assert_eq!([table.known(0, ship), table.known(other, ship)], [vec!["paint", "cargo"], vec!["paint"]]);
    let counts = |peer| [table.replica(peer).player(), table.replica(peer).node()].map(|it| it.iter().len());
    assert_eq!([counts(0), counts(other)], [[2, 1], [0, 1]]);
    assert_eq!(table.replica(0).player().get(), Some(Cargo(2)));

    let owner = Some(table.player(other));
    table.universe().apply(Command::SetOwner { body: ship, owner }).unwrap();
    table.universe().remove::<Paint>(ship);
    table.universe().get_mut::<Paint>(Holder::Node).unwrap().0 = 5;
    table.run(3);
    assert_eq!([table.known(0, ship), table.known(other, ship)], [vec![], vec!["cargo"]]);
    assert_eq!(table.replica(other).node().get(), Some(Paint(5)));
}

#[test]
fn a_component_that_is_touched_but_not_changed_costs_nothing() {
    let mut table = Table::with_one_player("[[body]]\nshape.circle = 1\ncomponents.paint = 4");
    let sights = table.replica(0).receipt().sights;
    for _ in 0..64 {
        table.universe().each_mut(|_, _, paint: &mut Paint| paint.0 = 4);
        table.run(1);
    }
    assert_eq!(table.replica(0).receipt().sights, sights);
}

#[test]
fn notices_reach_one_player_a_group_those_who_see_or_everyone_once_and_in_order_despite_loss() {
    let mut table = Table::with_one_player(&(row([100]) + SHIP));
    let [second, far] = [table.join(), table.join()];
    table.run(3);
    let position_mm = stigma_protocol::I64Vec2::splat(1 << 50);
    let teleport = Command::Teleport { body: table.ship(far), position_mm, angle: Default::default() };
    table.universe().apply(teleport).unwrap();
    table.run(32);
    (table.loss, table.delay_ticks, table.jitter_ticks) = (0.3, 3, 9);
    let group = [far, second, far].map(|peer| table.player(peer)).to_vec();
    for round in 0..100 {
        table.order(0, &Order::TellPlayers(vec![table.player(0)], format!("one {round}")));
        table.order(0, &Order::TellPlayers(group.clone(), format!("group {round}")));
        table.order(0, &Order::TellSeeing(BodyId(1), format!("seeing {round}")));
        table.order(0, &Order::TellEveryone(format!("all {round}")));
        table.run(1);
    }
    table.run(200);
    for (peer, words) in
        [&["one", "seeing", "all"][..], &["group", "seeing", "all"], &["group", "all"]].iter().enumerate()
    {
        let expected = (0..100).flat_map(|round| words.iter().map(move |word| format!("{word} {round}")));
        assert_eq!(table.peers[peer].notices, expected.collect::<Vec<_>>());
    }
}

#[test]
fn a_client_that_falls_a_mebibyte_of_notices_behind_is_cut_off_and_keeps_its_seat() {
    let mut table = Table::with_one_player(SHIP);
    let other = table.join();
    table.run(3);
    table.peers[other].is_frozen = true;
    for _ in 0..400 {
        table.order(0, &Order::TellPlayers(vec![table.player(other)], "x".repeat(4000)));
        table.run(1);
    }
    assert_eq!(
        (table.code(0), table.code(other), table.arena.headcount()),
        (None, Some(CloseCode::STALLED), (1, 2))
    );
}

#[test]
fn an_input_or_a_message_that_is_not_of_the_games_type_ends_the_stay() {
    let mut table = Table::with_one_player(SHIP);
    let [garbled, infinite] = [table.join(), table.join()];
    let inputs = vec![Input { own: vec![7], ..Input::default() }];
    table.arena.handle_report(LinkId(0), Report { input_number: 1, inputs, ..Report::default() });
    table.arena.handle_message(LinkId(garbled as u64), ClientMessage::Game { number: 1, bytes: vec![99] });
    table.order(infinite, &Order::Spin(f64::NAN));
    table.run(1);
    for (peer, phrase) in [(0, "input is refused"), (garbled, "message is refused"), (infinite, "not finite")]
    {
        let Dismissal { code, reason } = table.peers[peer].dismissal.as_ref().unwrap();
        assert!(*code == CloseCode::BAD_MESSAGE && reason.contains(phrase), "{reason}");
    }
    assert_eq!((table.arena.headcount(), table.truth().len()), ((0, 0), 0));
}

#[test]
fn a_flood_of_large_notices_does_not_starve_new_bodies() {
    let mut table = Table::new(&lanes(250), Limits::default());
    table.join();
    for _ in 0..128 {
        table.order(0, &Order::TellEveryone("x".repeat(3000)));
        table.run(1);
    }
    assert!(table.seen(0).len() == 251 && table.peers[0].notices.len() > 10);
}

#[test]
fn a_large_component_arrives_whole_and_holds_up_nothing_else() {
    let mut table = Table::with_one_player(&(row([100]) + SHIP));
    let (rock, chart) = (BodyId(1), |byte, kib: usize| Chart(vec![byte; kib << 10]));
    let seen = |table: &Table, peer| {
        let replica = table.replica(peer);
        [replica.body_at(rock, 0).unwrap().components.get(), replica.node().get::<Chart>()]
    };
    let set = |table: &mut Table, chart: Chart| {
        [rock.into(), Holder::Node]
            .into_iter()
            .for_each(|it| table.universe().insert(it, chart.clone()).unwrap());
    };
    set(&mut table, chart(1, 1));
    table.run(16);
    set(&mut table, chart(2, 100));
    table.order(0, &Order::TellEveryone("hello".into()));
    table.run(16);
    assert_eq!(seen(&table, 0), [1, 1].map(|it| Some(chart(it, 1))), "the old value holds meanwhile");
    assert_eq!(table.peers[0].notices, ["hello"]);

    set(&mut table, chart(3, 70));
    let late = table.join();
    table.run(64 * 12);
    assert!([0, late].into_iter().all(|peer| seen(&table, peer) == [3, 3].map(|it| Some(chart(it, 70)))));

    set(&mut table, chart(4, 100));
    table.run(16);
    table.universe().remove::<Chart>(Holder::Node);
    table.universe().insert(rock, chart(5, 1)).unwrap();
    table.run(64 * 10);
    assert_eq!(seen(&table, 0), [Some(chart(5, 1)), None], "what was under way is given up");
}
