//! Who gets in, and who stays.

use stigma_protocol::wire::{Label, Receipt};

use super::*;

fn hello(key: u8, is_resuming: bool) -> Hello {
    let mut hello = Hello::new("Ada", [key; 16]);
    hello.is_resuming = is_resuming;
    hello
}

#[test]
fn others_see_a_player_come_and_go() {
    let mut rig = Rig::with_one_player("");
    rig.join();
    rig.run(3);
    assert_eq!([rig.seen(0), rig.seen(1)], [[1, 2]; 2]);
    rig.sessions.handle_end(LinkId(1), false);
    rig.run(3);
    assert_eq!((rig.seen(0), rig.sessions.universe().players().count()), (vec![1], 1));
}

#[test]
fn a_lost_player_coasts_and_resumes_the_same_ship_even_on_a_full_server_but_not_for_ever() {
    let mut rig = Rig::new(SHIP, Limits { players: 1, linger_s: 2, ..Limits::default() });
    rig.connect(hello(1, false), None, false);
    rig.steer(0, 1, &[(0, Helm::new(1.0, 0.0, 0.0))]);
    rig.run(64);
    rig.sessions.handle_end(LinkId(0), true);
    rig.run(120);
    let [stranger, back] = [2, 1].map(|key| rig.connect(hello(key, true), None, false));
    rig.run(640);
    assert_eq!(rig.code(stranger), Some(CloseCode::FULL));
    assert!(rig.peers[back].welcome.as_ref().unwrap().is_resumed);
    assert_eq!((rig.ship(back), rig.motion(BodyId(1)).velocity_mm_s.x), (BodyId(1), 20_000));

    rig.sessions.handle_end(LinkId(back as u64), true);
    rig.run(129);
    assert_eq!((rig.sessions.headcount(), rig.truth().len()), (Headcount::default(), 0));
}

#[test]
fn a_new_login_takes_the_ship_and_the_old_connection_can_neither_steer_nor_take_it_back() {
    let mut rig = Rig::new(SHIP, Limits::default());
    let old = rig.connect(hello(1, false), Some("ada"), false);
    rig.run(3);
    let new = rig.connect(hello(2, false), Some("ada"), false);
    rig.steer(old, 1, &[(0, Helm::new(1.0, 0.0, 0.0))]);
    let retry = rig.connect(hello(1, true), Some("ada"), false);
    rig.sessions.handle_end(LinkId(old as u64), false);
    rig.run(10);
    assert_eq!(
        [old, new, retry].map(|peer| rig.code(peer)),
        [Some(CloseCode::REPLACED), None, Some(CloseCode::REPLACED)]
    );
    assert_eq!((rig.ship(new), rig.motion(BodyId(1))), (BodyId(1), Motion::default()));
}

#[test]
fn an_expired_token_resumes_its_own_seat_and_opens_no_other() {
    let mut rig = Rig::new(SHIP, Limits::default());
    let peers = [(1, true), (1, false), (2, true), (1, true)]
        .map(|(key, is_expired)| rig.connect(hello(key, false), Some("ada"), is_expired));
    rig.run(3);
    let [token, replaced] = [CloseCode::TOKEN, CloseCode::REPLACED].map(Some);
    assert_eq!(peers.map(|peer| rig.code(peer)), [token, replaced, token, None]);
}

#[test]
fn the_game_refuses_and_dismisses_in_its_own_words_and_another_games_client_is_told() {
    let mut rig = Rig::with_one_player(SHIP);
    let mut particular = hello(1, false);
    particular.game = Some(Label::new("plain", 2));
    let [banned, newer] =
        [Hello::new("banned", [2; 16]), particular].map(|hello| rig.connect(hello, None, false));
    rig.order(0, &game::PlayerOrder::Dismiss(rig.player(0)));
    rig.run(1);
    for (peer, code, reason) in [
        (0, CloseCode::DISMISSED, "goodbye"),
        (banned, CloseCode::DISMISSED, "you are banned"),
        (newer, CloseCode::VERSION, "the server runs version 1 of plain, and the client 2 of plain"),
    ] {
        assert_eq!(rig.peers[peer].dismissal, Some(Dismissal::new(code, reason)));
    }
    assert_eq!((rig.sessions.headcount(), rig.sessions.universe().hash()), (Headcount::default(), 0));
}

#[test]
fn a_client_that_lies_or_never_confirms_is_dismissed() {
    let mut rig = Rig::new(SHIP, Limits { linger_s: 0, ..Limits::default() });
    let [mute, early, wild] = [(); 3].map(|()| rig.join());
    rig.peers[mute].is_frozen = true;
    for (peer, receipt) in [
        (early, Receipt { sights: 1, ..Receipt::default() }),
        (wild, Receipt { update: u64::MAX, ..Receipt::default() }),
    ] {
        rig.sessions.handle_report(LinkId(peer as u64), Report { receipt, ..Report::default() });
    }
    rig.run(20 * 64);
    assert_eq!(
        [mute, early, wild].map(|peer| rig.code(peer)),
        [None, Some(CloseCode::BAD_MESSAGE), Some(CloseCode::BAD_MESSAGE)]
    );
    rig.run(64);
    assert_eq!((rig.code(mute), rig.truth().len()), (Some(CloseCode::STALLED), 0));
}

#[test]
fn a_lingering_seat_counts_against_its_address_and_can_still_be_resumed() {
    let mut rig = Rig::new(SHIP, Limits { players_per_network: 1, ..Limits::default() });
    rig.connect(hello(1, false), None, false);
    rig.sessions.handle_end(LinkId(0), true);
    let peers = [2, 1].map(|key| rig.connect(hello(key, false), None, false));
    rig.run(1);
    assert_eq!(peers.map(|peer| rig.code(peer)), [Some(CloseCode::FULL), None]);
}

#[test]
fn a_client_that_confirms_sights_but_no_updates_is_cut_off_too() {
    let mut rig = Rig::with_one_player(SHIP);
    rig.peers[0].is_frozen = true;
    rig.run(64 * 21);
    assert_eq!(rig.code(0), Some(CloseCode::STALLED));
}

#[test]
fn a_crowd_shares_the_updates_and_an_input_is_still_answered_at_once() {
    let mut rig = Rig::new(SHIP, Limits { updates_per_s: 80, ..Limits::default() });
    for _ in 0..10 {
        let peer = rig.join();
        rig.steer(peer, 1, &[(0, Helm::new(0.01, 0.0, 0.0))]);
    }
    rig.run(64);
    let before = rig.replica(3).receipt().update;
    rig.run(64);
    assert_eq!(rig.replica(3).receipt().update - before, 8);
    for input in 2..12 {
        rig.steer(3, input, &[(0, Helm::new(0.0, 0.0, input as f32 / 20.0))]);
        rig.run(1);
        assert_eq!(rig.replica(3).input_number(), input);
        rig.run(4);
    }
}
