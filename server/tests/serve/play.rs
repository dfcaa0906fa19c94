//! Clients that behave.

use serde::{Deserialize, Serialize};
use stigma_client::protocol::wire::CertificateHash;
use stigma_client::{
    BodyId, Centre, Client, CloseCode, Component, Connector, Error, Helm, Login, Status, View, discover,
};
use stigma_config::Scenario;

use crate::server::{ROCKS, Server, close_code, wait_for, wait_until};

#[test]
fn a_player_steers_and_another_sees_it_and_sees_them_leave() {
    let server = Server::start(ROCKS, "");
    let (ada, bob) = (server.join("Ada <b>"), server.join("Bob"));
    let ada_as_bob_sees = || {
        let mut bodies = bob.bodies_at(bob.tick()).into_iter();
        bodies.find(|body| body.appearance.name.as_deref() == Some("Ada <b>"))
    };
    assert_eq!(wait_for("Bob to see Ada", ada_as_bob_sees).id, ada.ship_at(0).unwrap().id);

    ada.steer(Helm::new(1.0, 0.0, 0.0));
    wait_until("Ada's ship to speed up", || ada_as_bob_sees().unwrap().motion.velocity_mm_s.x > 2000);
    ada.steer(Helm::default());
    wait_until("the inputs to be confirmed", || ada.inputs_unconfirmed() == 0);
    assert_eq!(ada.take_input_latencies().len(), 2);
    let velocity_mm_s = ada.ship_at(0).unwrap().motion.velocity_mm_s;
    assert_eq!(velocity_mm_s.y, 0);
    wait_until("Bob's copy to agree", || ada_as_bob_sees().unwrap().motion.velocity_mm_s == velocity_mm_s);
    assert_eq!(bob.ship_at(0).unwrap().motion.velocity_mm_s.to_array(), [0, 0]);

    drop(ada);
    wait_until("Ada's ship to go", || ada_as_bob_sees().is_none());
    server.wait_for_counts(1, 3);
}

#[test]
fn a_clients_copy_of_a_coasting_body_is_exact() {
    let server = Server::start(ROCKS, "");
    let client = server.join("");
    wait_until("both rocks", || client.bodies_at(0).len() == 3);
    let mut universe = Scenario::parse("rocks", ROCKS).unwrap().build().unwrap();
    (0..1000).for_each(|_| universe.step());
    for (seen, body) in client.bodies_at(1000).iter().zip(universe.bodies()) {
        assert_eq!((seen.id, seen.motion), (body.id(), body.motion()));
        assert_eq!((seen.appearance.name.as_deref(), &seen.appearance.shape), (body.name(), body.shape()));
    }
}

#[test]
fn the_view_follows_the_settings() {
    let server = Server::start(ROCKS, "view_range = 400");
    let client = server.join("");
    assert_eq!(client.bodies_at(0).len(), 1);
    client.steer(Helm::new(0.0, -1.0, 0.0));
    wait_until("the rock ahead", || client.bodies_at(0).iter().map(|body| body.id.0).eq([2, 3]));
}

#[test]
fn two_hundred_at_once_fill_a_hundred_seats_and_the_rest_are_told_why() {
    let server = Server::start(ROCKS, "max_clients = 100");
    let (address, connector) = (discover(&server.url).unwrap(), Connector::new(1).unwrap());
    let (mut seated, refused): (Vec<_>, Vec<_>) =
        Vec::from_iter((0..200).map(|_| connector.join(&address, "")))
            .into_iter()
            .partition(|client| client.wait_until_joined().is_ok());
    assert_eq!(seated.len(), 100);
    for error in refused.iter().map(|client| client.error().unwrap()) {
        assert!(
            matches!(error, Error::Closed { code: CloseCode::FULL, reason, .. } if reason == "the server is full")
        );
    }
    server.wait_for_counts(100, 102);

    seated.pop();
    server.wait_for_counts(99, 101);
    seated.push(server.join("latecomer"));
    assert_eq!(close_code(&Client::connect(&server.url, "").unwrap_err()), CloseCode::FULL);
    assert!(seated.iter().all(|client| client.error().is_none()));
}

#[test]
fn a_client_refuses_a_server_with_another_certificate() {
    let server = Server::start(ROCKS, "");
    let mut address = discover(&server.url).unwrap();
    address.certificate_sha256 = CertificateHash([7; 32]);
    assert_eq!(Connector::new(1).unwrap().join(&address, "").wait_until_joined(), Err(Error::Certificate));
}

#[test]
fn a_client_resumes_its_ship_with_its_controls_and_views_and_an_older_one_loses_it() {
    let (server, login) = (Server::start(ROCKS, ""), Login::new("Ada"));
    let ada = Client::connect(&server.url, login.clone()).unwrap();
    let (ship, speed_mm_s) =
        (ada.ship_at(0).unwrap().id, |it: &Client| it.ship_at(0).map_or(0, |it| it.motion.velocity_mm_s.x));
    ada.steer(Helm::new(0.01, 0.0, 0.0));
    ada.set_views(&[View::new(Centre::Body(BodyId(2)), 10_000)]).unwrap();
    wait_until("the view", || ada.bodies_at(0).len() == 2);
    ada.reconnect();
    wait_until("the new connection", || ada.traffic().resumes == 1);
    let before_mm_s = speed_mm_s(&ada);
    wait_until("more thrust in the same view", || {
        speed_mm_s(&ada) > before_mm_s + 100 && ada.bodies_at(0).len() == 2
    });
    assert_eq!((ada.status(), ada.frame().ship().unwrap().id), (Status::Playing, ship));

    assert!(ada.has_kept_seat());

    let again = Client::connect(&server.url, login).unwrap();
    assert_eq!(close_code(&wait_for("the old client to be told", || ada.error())), CloseCode::REPLACED);
    assert_eq!((again.ship_at(0).unwrap().id, again.player()), (ship, ada.player()));
    drop(ada);
    server.wait_for_counts(1, 3);
}

#[test]
fn a_client_that_asks_for_more_bodies_sees_them_on_each_connection() {
    let scenario = "[[field]]\nshape.circle = 1\ncount = 12\nposition = [200, 0]\narea.circle = 50";
    let server = Server::start(scenario, "view_bodies = 4");
    let ada = server.join("Ada");
    let rocks = || ada.bodies_at(0).iter().filter(|body| body.id.0 <= 12).count();
    wait_until("the first few", || rocks() > 0);
    assert!(rocks() <= 4);
    ada.set_view_bodies(100);
    wait_until("all of them", || rocks() == 12);
    ada.reconnect();
    wait_until("all of them again", || ada.traffic().resumes == 1 && rocks() == 12);
}

#[test]
fn the_games_own_inputs_messages_notices_and_components_cross_the_wire() {
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    struct Score(u32, u32, u32);
    impl Component for Score {
        const NAME: &str = "score";
    }
    #[derive(Debug, PartialEq, Deserialize)]
    enum Notice {
        Blast(BodyId),
        Kill,
        Refused(String),
    }
    let server = Server::start(
        &format!("[[body]]\nshape.circle = 1\nposition = [40, 0]\ncomponents.role = 'ice'\n{ROCKS}"),
        "",
    );
    let client = Client::connect(&server.url, Login::new("Ada").for_game("ember", 1)).unwrap();
    assert_eq!(client.player_state(), Some(Score(0, 0, 0)));
    wait_until("the ice", || {
        client.frame().body(BodyId(1)).is_some_and(|ice| ice.components.iter().len() == 1)
    });
    client.set_input(&true).unwrap();
    wait_until("the points", || client.player_state() == Some(Score(10, 0, 0)));
    client.send(&0_u32).unwrap();
    let mut notices = Vec::new();
    wait_until("both notices", || {
        notices.extend(client.take_notices::<Notice>().into_iter().map(Result::unwrap));
        notices.len() == 2
    });
    assert_eq!(notices, [Notice::Blast(BodyId(1)), Notice::Refused("Come within 60 m of a station.".into())]);
    let other_game = Client::connect(&server.url, Login::new("").for_game("chess", 1));
    assert_eq!(close_code(&other_game.unwrap_err()), CloseCode::VERSION);
}

#[test]
fn a_guest_comes_back_by_their_key_predicts_by_their_own_rule_and_gives_up_when_told_to() {
    let (mut server, login) = (Server::start(ROCKS, ""), stigma_client::Login::new("Ada"));
    let first = Client::connect(&server.url, login.clone()).unwrap();
    let again =
        stigma_client::Login::new("Ada").with_key(login.key()).resuming_for(std::time::Duration::ZERO);
    let again = Client::connect(&server.url, again).unwrap();
    assert!(again.has_kept_seat() && again.player() == first.player());

    let (calls, has_called) = std::sync::mpsc::channel();
    again.predict_with(move |step| calls.send(step.tick_rate.hz()).map_or(step.motion, |()| step.standard()));
    again.steer(Helm::new(1.0, 0.0, 0.0));
    assert_eq!(wait_for("a prediction", || (again.frame(), has_called.try_recv().ok()).1), 64);

    server.process.kill();
    assert!(matches!(wait_for("the end", || again.error()), Error::Lost(_)));
}
