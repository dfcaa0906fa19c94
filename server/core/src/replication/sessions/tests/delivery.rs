//! Messages, notices and inputs, from one connection of a seat to the next.

use stigma_protocol::wire::CertificateHash;

use super::game::PlayerOrder;
use super::*;

impl Rig {
    /// Client 0's player comes back on another connection.
    fn resume(&mut self) -> usize {
        self.connect(Hello::new("", 0_u128.to_le_bytes()), None, false)
    }

    fn shout(&mut self, peer: usize, text: &str) {
        self.order(peer, &PlayerOrder::TellEveryone(text.into()));
    }
}

#[test]
fn notices_wait_for_a_seat_until_a_client_has_confirmed_them() {
    let mut rig = Rig::with_one_player(SHIP);
    let other = rig.join();
    rig.shout(other, "had");
    rig.run(8);
    rig.peers[0].is_frozen = true;
    rig.shout(other, "in flight");
    rig.run(8);
    rig.sessions.handle_end(LinkId(0), true);
    rig.shout(other, "while away");
    rig.run(8);
    let back = rig.resume();
    rig.run(8);
    assert_eq!(rig.peers[0].notices, ["had"]);
    assert_eq!(rig.peers[back].notices, ["in flight", "while away"]);
    assert_eq!(rig.peers[back].numbering, rig.peers[0].numbering.map(|it| Numbering { next: 1, ..it }));
}

#[test]
fn notices_that_overflow_leave_a_gap_in_the_numbers() {
    let mut rig = Rig::with_one_player(SHIP);
    let other = rig.join();
    rig.sessions.handle_end(LinkId(0), true);
    (0..262).for_each(|_| rig.shout(other, &"x".repeat(4000)));
    rig.run(1);
    let back = rig.resume();
    rig.run(16);
    assert_eq!((rig.peers[back].numbering.unwrap().next, rig.peers[back].notices.len()), (260, 2));
}

#[test]
fn a_message_counts_once_and_is_confirmed_when_it_is_durable() {
    let mut rig = Rig::with_one_player(SHIP);
    rig.sessions.set_durable_tick(rig.tick());
    ["one", "two"].into_iter().for_each(|text| rig.shout(0, text));
    rig.run(16);
    assert_eq!(rig.peers[0].messages_confirmed, None);

    let back = rig.resume();
    ["one", "two", "three"].into_iter().for_each(|text| rig.shout(back, text));
    rig.run(8);
    rig.sessions.set_durable_tick(rig.tick());
    rig.run(8);
    assert_eq!(rig.peers[back].welcome.as_ref().unwrap().progress.message_number, 2);
    assert_eq!(
        (&rig.peers[back].notices[..], rig.peers[back].messages_confirmed),
        (&["three".into()][..], Some(3))
    );

    // A disk that has failed does not stop the game.
    rig.shout(back, "four");
    rig.run(64 * 2 + 8);
    assert_eq!(rig.peers[back].messages_confirmed, Some(4));
    rig.peers[back].messages += 1;
    rig.shout(back, "six");
    rig.run(1);
    assert_eq!(rig.code(back), Some(CloseCode::BAD_MESSAGE));
}

#[test]
fn a_token_that_is_refused_resumes_its_own_seat_and_nothing_else() {
    let mut rig = Rig::new(SHIP, Limits::default());
    rig.connect(Hello::new("", [1; 16]), Some("ada"), false);
    rig.connect(Hello::new("", [2; 16]), None, false);
    let [own, guests, strangers] = [1, 2, 3]
        .map(|key| rig.connect_as(Hello::new("", [key; 16]), ClientIdentity::Unproven("forged".into())));
    rig.run(4);
    assert_eq!(
        [own, guests, strangers].map(|it| rig.code(it)),
        [None, Some(CloseCode::TOKEN), Some(CloseCode::TOKEN)]
    );
    assert_eq!(rig.player(own), rig.player(0));
}

#[test]
fn a_client_that_is_away_is_told_of_what_it_had_in_view_and_of_no_more() {
    let rocks =
        "body = [{ shape.circle = 1, position = [0, 90] }, { shape.circle = 1, position = ['1 au', 0] }]";
    let mut rig = Rig::with_one_player(&format!("{rocks}\n{SHIP}"));
    let other = rig.join();
    rig.run(32);
    rig.sessions.handle_end(LinkId(0), true);
    rig.order(other, &PlayerOrder::TellSeeing(BodyId(1), "near".into()));
    rig.order(other, &PlayerOrder::TellSeeing(BodyId(2), "far".into()));
    rig.run(8);
    let back = rig.resume();
    rig.order(other, &PlayerOrder::TellSeeing(BodyId(1), "before its first sight".into()));
    rig.run(16);
    assert_eq!(rig.peers[back].notices, ["near", "before its first sight"]);
}

#[test]
fn only_256_messages_wait_for_a_player_who_is_on_another_node() {
    let mut rig = Rig::with_one_player(SHIP);
    rig.sessions.redirect(LinkId(0), Discovery::new("east:1".into(), CertificateHash([0; 32])));
    let mut code_after = |messages: usize| {
        (0..messages).for_each(|_| rig.shout(0, "anyone?"));
        rig.sessions.take_effects().into_iter().find_map(|(_, effect)| match effect {
            Effect::Dismiss(dismissal) => Some(dismissal.code),
            _ => None,
        })
    };
    assert_eq!(code_after(256), None);
    assert_eq!(code_after(1), Some(CloseCode::UNAVAILABLE));
}
