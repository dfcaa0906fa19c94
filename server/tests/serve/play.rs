//! Clients that behave.

use std::time::Duration;

use stigma_client::protocol::wire::CertificateHash;
use stigma_client::{Client, CloseCode, Connector, Error, Helm, discover};
use stigma_client_sim::{Plan, Wanderer};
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
fn a_crowd_fills_the_seats_and_the_rest_are_told_why() {
    let server = Server::start(ROCKS, "max_clients = 40");
    let (address, connector) = (discover(&server.url).unwrap(), Connector::new(1).unwrap());
    let (mut seated, refused): (Vec<_>, Vec<_>) =
        Vec::from_iter((0..80).map(|_| connector.join(&address, "")))
            .into_iter()
            .partition(|client| client.wait_until_joined().is_ok());
    assert_eq!(seated.len(), 40);
    for error in refused.iter().map(|client| client.error().unwrap()) {
        assert_eq!(error, Error::Closed { code: CloseCode::FULL, reason: "the server is full".into() });
    }
    server.wait_for_counts(40, 42);

    seated.pop();
    server.wait_for_counts(39, 41);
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
fn bots_fly_in_the_demo_and_report_it() {
    let server = Server::demo();
    let bodies = server.status()["bodies"].as_u64().unwrap();
    let report = Plan::new(&server.url, 8, Duration::from_secs(1)).fly(|n| Wanderer::new(n as u64)).unwrap();
    assert!(report.is_success() && report.bodies_per_client > 8.0, "{report}");

    let json = serde_json::to_value(&report).unwrap();
    assert_eq!((json["connected"].as_u64(), json["dropped"].as_u64()), (Some(8), Some(0)));
    assert!(json["bytes_per_client_s"].as_f64().unwrap() > 0.0);
    let [p50, p99] = ["p50", "p99"].map(|key| json["input_latency_ms"][key].as_f64().unwrap());
    assert!(0.0 < p50 && p50 <= p99, "{json}");
    server.wait_for_counts(0, bodies);
}

#[test]
fn bots_that_find_no_seat_fail_the_flight() {
    let server = Server::start(ROCKS, "max_clients = 2");
    let report = Plan::new(&server.url, 5, Duration::ZERO).fly(|_| Wanderer::new(0)).unwrap();
    assert_eq!((report.connected, report.failed, report.dropped, report.is_success()), (2, 3, 0, false));
    assert!(
        report.to_string().contains("3 × the server closed the connection: the server is full"),
        "{report}"
    );
}
