//! The load tester, on a real server.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use stigma_client::protocol::offset_m;
use stigma_client::{Client, Helm, Status};
use stigma_client_sim::{Bot, Converger, Dogfighter, Impairment, Plan, Report, Thresholds, Wanderer};

use crate::server::{PATIENCE, ROCKS, Server, wait_until};

#[test]
fn bots_ramp_up_in_the_demo_over_a_bad_network_and_report_it() {
    let server = Server::demo();
    let mut plan = Plan::new(&server.url, 6, Duration::from_secs(2));
    plan.network = Impairment::new(0.05, Duration::from_millis(40), Duration::from_millis(20));
    plan.ramp = Duration::from_secs(2);
    let mut joined = Vec::new();
    let report =
        plan.fly_watched(|n| Wanderer::new(n as u64), |report| joined.push(report.connected)).unwrap();
    assert!(report.is_success() && report.bodies_per_client > 8.0, "{report}");
    assert!(joined.is_sorted() && joined[0] < 6 && report.copies.agreeing == 6, "{joined:?} {report}");

    let json = serde_json::to_value(&report).unwrap();
    assert_eq!((json["connected"].as_u64(), json["dropped"].as_u64()), (Some(6), Some(0)));
    assert!(json["bytes_per_client_s"].as_f64() > json["payload_bytes_per_client_s"].as_f64());
    assert!(json["server"]["tick_mean_ms"].as_f64() > Some(0.0));
    let [p50, p99] = ["p50", "p99"].map(|key| json["input_latency_ms"][key].as_f64().unwrap());
    assert!(80.0 < p50 && p50 <= p99, "{json}");
}

/// Flies bots on clients of the test's own until `is_done`.
fn fly_until<B: Bot>(
    server: &Server,
    make_bot: impl FnMut(usize) -> B,
    mut is_done: impl FnMut(&[Client]) -> bool,
) {
    let (clients, start) = ([0, 1, 2].map(|_| server.join("bot")), std::time::Instant::now());
    let mut bots: Vec<_> = (0..3).map(make_bot).collect();
    wait_until("the bots to do their work", || {
        bots.iter_mut().zip(&clients).for_each(|(bot, client)| bot.act(client, start.elapsed()));
        is_done(&clients)
    });
}

#[test]
fn dogfighters_play_the_sample_game_to_a_kill() {
    #[derive(Clone, serde::Serialize, serde::Deserialize)]
    struct Leaders(Vec<(String, u32)>);
    impl stigma_client::Component for Leaders {
        const NAME: &str = "leaders";
    }
    let bot = |n| Dogfighter::new(n as u64, |client, fire| client.set_input(&fire).unwrap());
    let has_kill = |clients: &[Client]| clients[0].node_state().is_some_and(|Leaders(all)| all[0].1 >= 100);
    fly_until(&Server::start("[player]\nshape.circle = 8\ncomponents.gun.damage = 50", ""), bot, has_kill);
}

#[test]
fn convergers_meet() {
    fly_until(&Server::start("[player]\nshape.circle = 4", ""), Converger::flock(0), |clients| {
        let ships: Vec<_> =
            clients.iter().filter_map(|it| Some(it.ship_at(it.tick())?.motion.position_mm)).collect();
        ships.len() == 3 && ships.iter().all(|&ship_mm| offset_m(ship_mm, ships[0]).length() < 11.9)
    });
}

#[test]
fn bots_that_come_and_go_leave_nothing_behind() {
    let server = Server::start(ROCKS, "");
    let mut plan = Plan::new(&server.url, 5, Duration::from_secs(2));
    plan.stay = Some(Duration::from_millis(200));
    // One flight is enough unless the machine is busy.
    let mut rejoins = 0;
    wait_until("five bots to be replaced", || {
        let report =
            plan.fly(|_| |client: &Client, _: Duration| client.steer(Helm::new(1.0, 0.0, 0.0))).unwrap();
        assert!(report.is_success(), "{report}");
        rejoins += report.rejoins;
        rejoins >= 5
    });
    server.wait_for_counts(0, 2);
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

fn lenient_thresholds() -> Thresholds {
    let mut thresholds = Thresholds::default();
    (thresholds.max_drops, thresholds.min_ticks_per_s) = (100, Some(1.0));
    thresholds
}

#[test]
fn a_server_that_dies_fails_the_flight_however_many_may_drop() {
    let mut server = Server::start(ROCKS, "client_timeout_s = 2");
    let (plan, is_killed) = (Plan::new(&server.url, 3, Duration::from_secs(8)), &Cell::new(false));
    let kill_once_measured = |report: &Report| {
        if report.server.is_some() && !is_killed.replace(true) {
            server.process.kill();
        }
    };
    // A bot that blocks holds the flight up, so it cannot end before the clients have noticed.
    let wait_to_notice = move |client: &Client, _: Duration| {
        wait_until("the loss to show", || !is_killed.get() || client.status() != Status::Playing);
    };
    let report = plan.fly_watched(|_| wait_to_notice, kill_once_measured).unwrap();
    let missed = lenient_thresholds().missed_by(&report);
    assert!(missed.len() == 2 && missed[0].contains("/api/status did not answer"), "{missed:?} {report}");
    assert_eq!((report.dropped, &*missed[1]), (3, "no client was left to be audited at the end"));
}

#[test]
fn an_interrupted_flight_gives_up_its_seats_and_is_no_pass() {
    for ramp in [Duration::ZERO, PATIENCE * 3] {
        let (server, interrupt) = (Server::start(ROCKS, "linger_s = 300"), AtomicBool::new(false));
        let mut plan = Plan::new(&server.url, 3, PATIENCE);
        plan.ramp = ramp;
        let watch = |report: &Report| interrupt.store(report.connected > 0, Ordering::Relaxed);
        let report = plan.fly_until(|_| Wanderer::new(0), watch, &interrupt).unwrap();
        assert_eq!(Thresholds::default().missed_by(&report), ["the flight was interrupted"]);
        server.wait_for_counts(0, 2);
    }
}

#[test]
fn a_threshold_that_cannot_have_the_servers_status_says_why() {
    let server = Server::start(ROCKS, "private_http = '127.0.0.1:0'");
    let report = Plan::new(&server.url, 1, Duration::ZERO).fly(|_| Wanderer::new(0)).unwrap();
    let missed = lenient_thresholds().missed_by(&report);
    assert!(report.is_success() && missed.len() == 1 && missed[0].contains("private listener"), "{missed:?}");
}

#[test]
fn a_server_that_cannot_keep_up_slows_time_tells_its_clients_and_recovers() {
    // For a second of game time, a heap far too large for its tick.
    let server = Server::start(
        "universe.tick_rate = 240
        [[body]]
        shape.box = [1, 1]
        force = [0, -9]
        position = [900, 0]
        repeat = { count = [70, 70], pitch = 1 }
        lifetime = 240
        [[body]]
        shape.box = [900, 2]
        position = [900, -1.5]
        motion = 'kinematic'
        spin = 0.01
        [player]
        shape.circle = 1",
        "view_bodies = 1",
    );
    let client = server.join("Ada");
    wait_until("word of the slowdown", || client.speed() < 0.9);
    wait_until("the recovery", || client.speed() == 1.0 && server.status()["bodies"] == 2);
    assert!(server.status()["ticks_skipped"].as_u64() > Some(0) && client.error().is_none());
}
