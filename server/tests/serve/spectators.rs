//! Clients that only watch. The bank lets those with an account do so.

use std::fs;

use stigma_client::protocol::wire::{ClientMessage, Hello};
use stigma_client::{BodyId, Centre, Client, CloseCode, Error, Helm, Login, PlayerId, Transport, View};

use crate::rig::{Cluster, OPERATOR, bank};
use crate::server::{ROCKS, close_code, wait_for, wait_until};
use crate::socket::{Goodbye, Socket, hello};

fn start(settings: &str) -> Cluster {
    let mut rig = Cluster::prepare(&[bank(1)], ROCKS);
    let usual = fs::read_to_string(rig.folder.path().join("node.toml")).unwrap();
    rig.write("node.toml", &format!("client_timeout_s = 600\n{settings}\n{usual}"));
    rig.start(0);
    rig
}

fn watch(rig: &Cluster, token: &str, address: &str) -> Result<Socket, Goodbye> {
    let mut socket = Socket::open(rig.url(0), &[("x-forwarded-for", address)]);
    let mut greeting: Hello = hello(Some(token));
    greeting.is_spectator = true;
    socket.greet(&greeting).map(|_| socket)
}

fn token(rig: &Cluster) -> String {
    rig.run(0, "token --key operator.token eve").unwrap().trim().into()
}

#[test]
fn a_spectator_sees_the_players_and_hears_their_news_and_is_no_part_of_the_game() {
    let rig = start("");
    let ada = Client::connect(rig.url(0), rig.token_login("ada")).unwrap();
    let ship = wait_for("the ship", || ada.ship_at(0)).id;
    for transport in [Transport::Quic, Transport::WebSocket] {
        // Her own account may watch her, and does not take her seat.
        let eye = Client::connect(rig.url(0), rig.token_login("ada").spectating().over(transport)).unwrap();
        assert_eq!((eye.player(), eye.ship_at(0)), (Some(PlayerId::SPECTATOR), None));
        eye.set_views(&[View::new(Centre::Body(ship), 100_000)]).unwrap();
        wait_until("the ship alone", || eye.bodies_at(0).iter().map(|body| body.id).eq([ship]));
        eye.steer(Helm::new(1.0, 0.0, 0.0));
        assert!(matches!(eye.send(&1_u32), Err(Error::Unsendable(_))));
        ada.send(&5_u32).unwrap();
        wait_until("the notice", || !eye.take_notices::<u32>().is_empty());

        eye.reconnect();
        wait_until("the same view", || eye.traffic().resumes == 1 && eye.bodies_at(0).len() == 1);
        assert_eq!(eye.body_at(ship, 0).unwrap().motion.velocity_mm_s.x, 0);
        assert!(rig.status(0)["players"] == 1 && rig.status(0)["bodies"] == 3 && ada.error().is_none());
    }
    wait_until("both to have gone", || rig.status(0)["clients"] == 1);

    let mut talker = watch(&rig, &token(&rig), "192.0.2.1").unwrap();
    talker.say(&ClientMessage::Game { number: 1, bytes: vec![1] });
    talker.assert_closed(CloseCode::BAD_MESSAGE, "a spectator cannot send messages");
}

#[test]
fn the_game_chooses_who_may_watch_and_an_operator_always_may() {
    let rig = start("");
    let join = |login: Login| Client::connect(rig.url(0), login);
    let guest = join(Login::new("").spectating()).unwrap_err();
    assert!(
        close_code(&guest) == CloseCode::DISMISSED && guest.to_string().contains("does not let you watch")
    );
    for login in [Login::new("").with_token(&OPERATOR[1..]).spectating(), Login::new("").with_token(OPERATOR)]
    {
        assert_eq!(close_code(&join(login).unwrap_err()), CloseCode::TOKEN);
    }
    let other_game = join(rig.token_login("eve").spectating().for_game("chess", 1));
    assert_eq!(close_code(&other_game.unwrap_err()), CloseCode::VERSION);

    let operator = join(Login::new("").with_token(OPERATOR).spectating()).unwrap();
    operator.set_views(&[View::new(Centre::Body(BodyId(2)), 1_000_000_000)]).unwrap();
    wait_until("both rocks", || operator.bodies_at(0).len() == 2);
    assert_eq!(rig.status(0)["players"], 0);
}

#[test]
fn spectators_are_limited_as_players_are_and_keep_out_neither_a_player_nor_an_operator() {
    let rig = start("max_clients = 2\nmax_clients_per_address = 1");
    let token = token(&rig);
    let assert_full = |token: &str, address, phrase| {
        let (code, reason) = watch(&rig, token, address).err().expect(phrase);
        assert!(code == CloseCode::FULL && reason.contains(phrase), "{code}: {reason}");
    };
    let first = watch(&rig, &token, "192.0.2.1").unwrap();
    assert_full(&token, "192.0.2.1", "from this address");
    let _second = watch(&rig, &token, "192.0.2.2").unwrap();
    assert_full(&token, "192.0.2.3", "the server is full");
    drop(first);
    let _third = wait_for("the place of the first", || watch(&rig, &token, "192.0.2.3").ok());

    let _player = Client::connect(rig.url(0), "Ada").unwrap();
    let _operators = [(); 16].map(|()| watch(&rig, OPERATOR, "192.0.2.1").unwrap());
    assert_full(OPERATOR, "192.0.2.1", "too many operators");
}
