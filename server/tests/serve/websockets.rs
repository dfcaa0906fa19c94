//! Playing by WebSocket: directly, in place of QUIC, through a proxy and across borders.

use std::fs;
use std::net::UdpSocket;
use std::time::{Duration, Instant};

use stigma_client::protocol::wire::socket::Packet;
use stigma_client::protocol::wire::{self, Input, Replica, Report, ServerMessage, Update};
use stigma_client::{Client, CloseCode, Error, Helm, Login, Status, Transport};
use stigma_client_sim::{Plan, Shuttler};

use crate::proxy::{CALLER, Proxy, Upgrades};
use crate::rig::{Cluster, NAMES, bank};
use crate::server::{ROCKS, STIGMA, Server, close_code, wait_for, wait_until};
use crate::socket::Socket;

fn by_websocket() -> Login {
    Login::new("Ada").over(Transport::WebSocket)
}

/// The helm moves the ship, and the client's copy then agrees with the server.
#[track_caller]
fn assert_flies(client: &Client) {
    let speed_mm_s = || client.ship_at(0).map_or(0, |ship| ship.motion.velocity_mm_s.x);
    let before_mm_s = speed_mm_s();
    client.steer(Helm::new(0.1, 0.0, 0.0));
    wait_until("the ship to speed up", || speed_mm_s() > before_mm_s + 500);
    client.steer(Helm::default());
    wait_until("the inputs to be confirmed", || client.inputs_unconfirmed() == 0);
    client.request_audit();
    assert_eq!(wait_for("the audit", || client.take_agreement()).wrong, 0);
    assert_eq!((client.status(), client.transport()), (Status::Playing, Some(Transport::WebSocket)));
}

#[test]
fn a_client_flies_talks_resumes_and_leaves() {
    let rig = Cluster::of(&[bank(1)], ROCKS);
    let ada = Client::connect(rig.url(0), by_websocket()).unwrap();
    let ship = ada.ship_at(0).unwrap().id;
    assert_flies(&ada);

    (1..=20_u32).for_each(|coins| ada.send(&coins).unwrap());
    ada.reconnect();
    let mut totals = Vec::new();
    wait_until("each deposit's notice", || {
        totals.extend(ada.take_notices::<u32>().into_iter().map(Result::unwrap));
        totals.len() >= 20
    });
    assert_eq!(totals, Vec::from_iter((1..=20).map(|count| count * (count + 1) / 2)));
    wait_until("the new connection", || ada.traffic().resumes == 1);
    assert!(ada.has_kept_seat() && ada.ship_at(0).unwrap().id == ship);
    assert_flies(&ada);
    assert!(rig.nodes[0].0.log().contains("transport=websocket"));

    // A seat that was merely lost would be kept for five minutes.
    drop(ada);
    wait_until("the seat to end", || rig.status(0)["players"] == 0);
}

#[test]
fn a_player_takes_their_seat_from_one_transport_to_the_other() {
    let (server, login) = (Server::start(ROCKS, ""), Login::new("Ada"));
    let clients = [Transport::WebSocket, Transport::Quic, Transport::WebSocket]
        .map(|transport| Client::connect(&server.url, login.clone().over(transport)).unwrap());
    for old in &clients[..2] {
        assert_eq!(close_code(&wait_for("the old client to be told", || old.error())), CloseCode::REPLACED);
        assert_eq!(old.ship_at(0).unwrap().id, clients[2].ship_at(0).unwrap().id);
    }
    assert_flies(&clients[2]);
}

/// A server whose QUIC address leads to a socket that never answers.
fn with_udp_blocked() -> (Server, UdpSocket) {
    let sink = UdpSocket::bind("127.0.0.1:0").unwrap();
    sink.set_nonblocking(true).unwrap();
    let settings = format!("guests = true\npublic_address = '{}'", sink.local_addr().unwrap());
    (Server::start(ROCKS, &settings), sink)
}

#[test]
fn a_client_prefers_quic_and_falls_back_within_two_seconds_where_udp_is_blocked() {
    // A busy machine may hold up any one try.
    let open = Server::start(ROCKS, "");
    wait_until("a join by QUIC", || open.join("").transport() == Some(Transport::Quic));
    let (blocked, sink) = with_udp_blocked();
    let ada = wait_for("a prompt join", || {
        let start = Instant::now();
        Some(blocked.join("Ada")).filter(|_| start.elapsed() < Duration::from_secs(2))
    });
    assert!(sink.recv(&mut [0; 2048]).is_ok(), "QUIC was never tried");
    assert_flies(&ada);
    ada.reconnect();
    wait_until("the new connection", || ada.traffic().resumes == 1);
    assert_flies(&ada);
}

#[test]
fn a_client_that_has_neither_transport_says_what_became_of_each() {
    let (server, _sink) = with_udp_blocked();
    let proxy = Proxy::start(&[("", &server.url)], Upgrades::Drop);
    let error = Client::connect(&proxy.url, "").unwrap_err();
    assert!(matches!(error, Error::NoAnswer { .. }), "{error}");
    assert!(["UDP", "426", "Upgrade"].iter().all(|word| error.to_string().contains(word)), "{error}");
}

#[test]
fn behind_a_proxy_a_player_has_their_own_address_and_is_no_guest_by_default() {
    let private = Server::start(ROCKS, "");
    let public = Server::start(ROCKS, "guests = true");
    let proxy = Proxy::start(&[("/private", &private.url), ("/public", &public.url)], Upgrades::Pass);
    let refusal = Client::connect(&format!("{}/private", proxy.url), by_websocket()).unwrap_err();
    assert!(close_code(&refusal) == CloseCode::TOKEN && refusal.to_string().contains("no guests"));
    assert_flies(&Client::connect(&format!("{}/public", proxy.url), by_websocket()).unwrap());
    assert!(public.process.log().contains(&format!("a player joined address={CALLER}:")));
}

/// Takes one packet as a client would, and gives it if it is an update.
fn take_packet(socket: &mut Socket, replica: &mut Replica) -> Option<Update> {
    match Packet::decode(&socket.read().unwrap()).unwrap() {
        Packet::Datagram(bytes) => {
            return Some(wire::decode(bytes).unwrap()).inspect(|it| replica.handle_update(it).unwrap());
        }
        Packet::Stream(bytes) => {
            if let ServerMessage::Sight(sight) = wire::decode(bytes).unwrap() {
                replica.handle_sight(sight).unwrap();
            }
        }
        Packet::Credit => {}
    }
    None
}

#[test]
fn a_connection_that_has_stalled_gets_fresh_state_and_no_backlog() {
    let server = Server::start(ROCKS, "client_timeout_s = 600");
    let tick = || server.status()["tick"].as_u64().unwrap();
    let mut socket = Socket::open(&server.url, &[]);
    let mut replica = Replica::new(&socket.join(None));
    // A ship under thrust is corrected in every update.
    let inputs = vec![Input { helm: Helm::new(0.2, 0.0, 0.0), ..Input::default() }];
    let mut play_until = |replica: &mut Replica, is_done: &dyn Fn(&Update) -> bool| {
        let mut updates = Vec::new();
        while !updates.last().is_some_and(is_done) {
            updates.extend(take_packet(&mut socket, replica));
            socket.report(&Report { receipt: replica.receipt(), input_number: 1, inputs: inputs.clone() });
            assert!(updates.len() < 1000, "the server never gets there");
        }
        updates
    };
    play_until(&mut replica, &|update| update.number > 20 && update.correction_count() > 0);

    let (before, stalled_tick) = (replica.receipt().update, tick());
    let resumed_tick =
        wait_for("four seconds of play", || Some(tick()).filter(|&it| it > stalled_tick + 256));
    let updates = play_until(&mut replica, &|it| it.tick > resumed_tick && it.correction_count() > 0);
    let stale: Vec<_> = updates.iter().filter(|it| it.tick <= resumed_tick).map(|it| it.number).collect();
    let made = updates[stale.len()].number - before;
    assert!(2 * stale.len() < made as usize, "of {made} updates, these have waited: {stale:?}");
    let speed_mm_s = replica.ship_at(replica.tick()).unwrap().motion.velocity_mm_s.x;
    let thrust_m_s2 = 0.2 * replica.ship().unwrap().handling.unwrap().acceleration_m_s2;
    assert!(f64::from(speed_mm_s) > 4000.0 * thrust_m_s2, "{speed_mm_s} mm/s is from before the stall");
}

#[test]
fn fifty_bots_cross_a_border_with_no_drop_and_every_audit_agrees() {
    let cluster = Cluster::new(
        "universe.tick_rate = 32
        player = { shape.circle = 1, position = [-60, 0], ignores = ['default'] }
        field = [{ shape.circle = 1, count = 20, area.circle = 200, position = [0, 300] }]",
    );
    let mut plan = Plan::new(cluster.url(0), 50, Duration::from_secs(10));
    plan.transport = Some(Transport::WebSocket);
    // One flight is enough unless the machine is busy.
    let mut handoffs = 0;
    wait_until("fifty crossings", || {
        let report = plan.fly(|number| Shuttler::new(number as u64)).unwrap();
        println!("{report}");
        assert!(report.is_success(), "{report}");
        assert_eq!(
            (report.by_websocket, report.dropped, report.resumes, report.copies.agreeing),
            (50, 0, 0, 50)
        );
        handoffs += report.handoffs;
        handoffs >= 50
    });
}

#[test]
fn a_client_follows_its_ship_between_nodes_that_are_paths_of_one_proxy() {
    let mut cluster =
        Cluster::prepare(&[STIGMA.into(), STIGMA.into()], &format!("{ROCKS}position = [900, 0]"));
    let settings = fs::read_to_string(cluster.folder.path().join("node.toml")).unwrap();
    for (at, name) in NAMES.iter().enumerate() {
        cluster.write("node.toml", &format!("public_url = '/{name}'\n{settings}"));
        cluster.start(at);
    }
    let routes = [("/west", cluster.url(0)), ("/east", cluster.url(1)), ("", cluster.url(0))];
    let proxy = Proxy::start(&routes, Upgrades::Pass);
    let login = cluster.token_login("ada").over(Transport::WebSocket);
    let ada = wait_for("both nodes", || Client::connect(&proxy.url, login.clone()).ok());
    let ship = wait_for("the ship", || ada.ship_at(0)).id;
    let is_on = |at: usize| cluster.ctl(at, "players").unwrap()["players"][0]["node"] == NAMES[at];
    wait_until("the ship to be at home", || is_on(1) && cluster.nodes[1].0.log().contains("a player joined"));
    assert_flies(&ada);

    let handoffs = ada.traffic().handoffs;
    wait_for("the order", || cluster.ctl(1, &format!("migrate --body {} --to west", ship.0)).ok());
    wait_until("the client to follow", || ada.traffic().handoffs > handoffs);
    assert_flies(&ada);
    assert_eq!(ada.traffic().resumes, 0);
    for (node, _) in &cluster.nodes {
        let log = node.log();
        let mut joins = log.lines().filter(|line| line.contains("a player joined")).peekable();
        assert!(joins.peek().is_some() && joins.all(|line| line.contains(CALLER)), "{log}");
    }
}
