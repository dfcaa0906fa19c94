//! Messages, notices and inputs, from one connection of a seat to the next.

use super::game::Order;
use super::*;

impl Table {
    /// Client 0's player comes back on another connection.
    fn resume(&mut self) -> usize {
        self.apply(Hello::new("", 0_u128.to_le_bytes()), None, false)
    }

    fn shout(&mut self, peer: usize, text: &str) {
        self.order(peer, &Order::TellEveryone(text.into()));
    }
}

#[test]
fn notices_wait_for_a_seat_until_a_client_has_confirmed_them() {
    let mut table = Table::with_one_player(SHIP);
    let other = table.join();
    table.shout(other, "had");
    table.run(8);
    table.peers[0].is_frozen = true;
    table.shout(other, "in flight");
    table.run(8);
    table.arena.handle_end(LinkId(0), true);
    table.shout(other, "while away");
    table.run(8);
    let back = table.resume();
    table.run(8);
    assert_eq!(table.peers[0].notices, ["had"]);
    assert_eq!(table.peers[back].notices, ["in flight", "while away"]);
    assert_eq!(table.peers[back].numbering, table.peers[0].numbering.map(|it| Numbering { next: 1, ..it }));
}

#[test]
fn notices_that_overflow_leave_a_gap_in_the_numbers() {
    let mut table = Table::with_one_player(SHIP);
    let other = table.join();
    table.arena.handle_end(LinkId(0), true);
    (0..262).for_each(|_| table.shout(other, &"x".repeat(4000)));
    table.run(1);
    let back = table.resume();
    table.run(16);
    assert_eq!((table.peers[back].numbering.unwrap().next, table.peers[back].notices.len()), (260, 2));
}

#[test]
fn a_message_counts_once_and_is_confirmed_when_it_is_durable() {
    let mut table = Table::with_one_player(SHIP);
    table.arena.durable_tick = table.tick();
    ["one", "two"].into_iter().for_each(|text| table.shout(0, text));
    table.run(16);
    assert_eq!(table.peers[0].messages_confirmed, None);

    let back = table.resume();
    ["one", "two", "three"].into_iter().for_each(|text| table.shout(back, text));
    table.run(8);
    table.arena.durable_tick = table.tick();
    table.run(8);
    assert_eq!(table.peers[back].welcome.as_ref().unwrap().progress.message_number, 2);
    assert_eq!(
        (&table.peers[back].notices[..], table.peers[back].messages_confirmed),
        (&["three".into()][..], Some(3))
    );

    // A disk that has failed does not stop the game.
    table.shout(back, "four");
    table.run(64 * 2 + 8);
    assert_eq!(table.peers[back].messages_confirmed, Some(4));
    table.peers[back].messages += 1;
    table.shout(back, "six");
    table.run(1);
    assert_eq!(table.code(back), Some(CloseCode::BAD_MESSAGE));
}

#[test]
fn a_token_that_is_refused_resumes_its_own_seat_and_nothing_else() {
    let mut table = Table::new(SHIP, Limits::default());
    table.apply(Hello::new("", [1; 16]), Some("ada"), false);
    table.apply(Hello::new("", [2; 16]), None, false);
    let [own, guests, strangers] = [1, 2, 3].map(|key| {
        let (hello, identity) = (Hello::new("", [key; 16]), Identity::Unproven("forged".into()));
        table.arena.handle_join(
            LinkId(table.peers.len() as u64),
            Applicant { hello, identity, network: [127, 0, 0, 1].into() },
        );
        table.peers.push(Peer::default());
        table.peers.len() - 1
    });
    table.run(4);
    assert_eq!(
        [own, guests, strangers].map(|it| table.code(it)),
        [None, Some(CloseCode::TOKEN), Some(CloseCode::TOKEN)]
    );
    assert_eq!(table.player(own), table.player(0));
}

#[test]
fn a_client_that_is_away_is_told_of_what_it_had_in_view_and_of_no_more() {
    let rocks =
        "body = [{ shape.circle = 1, position = [0, 90] }, { shape.circle = 1, position = ['1 au', 0] }]";
    let mut table = Table::with_one_player(&format!("{rocks}\n{SHIP}"));
    let other = table.join();
    table.run(32);
    table.arena.handle_end(LinkId(0), true);
    table.order(other, &Order::TellSeeing(BodyId(1), "near".into()));
    table.order(other, &Order::TellSeeing(BodyId(2), "far".into()));
    table.run(8);
    let back = table.resume();
    table.order(other, &Order::TellSeeing(BodyId(1), "before its first sight".into()));
    table.run(16);
    assert_eq!(table.peers[back].notices, ["near", "before its first sight"]);
}
