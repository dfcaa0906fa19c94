//! `serve --dev`: following the scenario's file, and the controls of the clock.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use serde_json::{Value, json};
use stigma_client::{Client, Helm, Status};

use crate::lifecycle::assert_fails;
use crate::rig::{Cluster, post};
use crate::server::{FREE_PORTS, ROCKS, STIGMA, Server, agent, fetch, wait_for, wait_until};

const FLAGS: [&str; 3] = ["--dev", "--scenario", "scenario.toml"];
const ONE_ROCK: &str =
    "body = [{ name = 'new', shape.circle = 1, position = [0, 90] }]\nplayer.shape.circle = 2";

fn start(scenario: &str) -> Server {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("scenario.toml"), scenario).unwrap();
    Server::start_in(folder, &FLAGS)
}

/// By a rename, as editors do it.
fn save(server: &Server, scenario: &str) {
    let [draft, file] = ["draft", "scenario.toml"].map(|name| server.folder.path().join(name));
    fs::write(&draft, scenario).unwrap();
    fs::rename(draft, file).unwrap();
}

fn status(server: &Server) -> Value {
    serde_json::from_str(&server.get("/api/dev").1).unwrap()
}

fn tick(server: &Server) -> u64 {
    status(server)["tick"].as_u64().unwrap()
}

fn try_order(server: &Server, order: &str) -> (u16, String) {
    post(&format!("{}/api/dev", server.url), "", "", order).unwrap()
}

#[track_caller]
fn order(server: &Server, order: Value) {
    let (code, body) = try_order(server, &order.to_string());
    assert_eq!(code, 200, "{body}");
}

fn sees(client: &Client, name: &str) -> bool {
    client.bodies_at(0).iter().any(|body| body.appearance.name.as_deref() == Some(name))
}

#[test]
fn a_saved_scenario_begins_again_under_its_players_and_a_mistake_leaves_the_old_one_running() {
    let server = start(ROCKS);
    let ada = server.join("Ada");
    wait_until("the first universe", || sees(&ada, "drifter"));

    save(&server, "[[body]]\nshape.circel = 1");
    let mistake = wait_for("the mistake", || status(&server)["mistake"].as_str().map(String::from));
    assert!(mistake.contains("scenario.toml") && mistake.contains("circel"), "{mistake}");
    let before = tick(&server);
    wait_until("more ticks", || tick(&server) > before + 10);
    assert_eq!((ada.traffic().resumes, &status(&server)["restarts"]), (0, &json!(0)));

    save(&server, &format!("{ONE_ROCK}\nuniverse.tick_rate = 20"));
    wait_until("the new universe", || sees(&ada, "new") && ada.ship_at(0).is_some());
    assert!(!sees(&ada, "drifter") && ada.tick_rate().unwrap().hz() == 20);
    assert!(status(&server)["mistake"].is_null() && status(&server)["restarts"] == 1);
    ada.steer(Helm::new(1.0, 0.0, 0.0));
    wait_until("the ship to move", || ada.ship_at(0).unwrap().motion.velocity_mm_s.x > 1000);
    wait_until("the new figures", || server.status()["tick_rate"] == 20 && server.status()["bodies"] == 2);
}

#[test]
fn a_scenario_that_starts_with_a_mistake_is_waited_for_and_a_missing_one_is_not() {
    let server = start("body = 7");
    assert!(status(&server)["mistake"].is_string());
    save(&server, ONE_ROCK);
    server.wait_for_counts(0, 1);
    let args = [&FREE_PORTS[..], &["--dev", "--scenario", "missing.toml"]].concat();
    assert_fails(server.folder.path(), &args, 2, &["missing.toml"]);
}

#[test]
fn a_paused_universe_can_be_joined_stepped_begun_again_and_sped_up() {
    let server = start(ROCKS);
    let ada = server.join("Ada");
    order(&server, json!({"is_paused": true}));
    wait_until("word of the pause", || ada.speed() == 0.0);
    let paused = wait_for("the clocks to agree", || Some(tick(&server)).filter(|&it| it == ada.tick()));

    let bob = server.join("Bob");
    wait_until("each to see the other", || sees(&ada, "Bob") && sees(&bob, "Ada") && sees(&bob, "drifter"));
    assert_eq!((tick(&server), server.get("/healthz").0), (paused, 200));

    ada.steer(Helm::new(1.0, 0.0, 0.0));
    let mut due = paused;
    let mut step = |steps: u64| {
        due += steps;
        order(&server, json!({"steps": steps}));
        wait_until("the steps", || tick(&server) == due && ada.tick() == due);
        due
    };
    // An input is confirmed along with its effect, which takes a step.
    let first = wait_for("the input", || Some(step(1)).filter(|_| ada.inputs_unconfirmed() == 0));
    let (ship, gain_m_s) = (ada.ship_at(first).unwrap(), ada.handling().unwrap().acceleration_m_s2);
    let last = step(64);
    wait_until("a second of thrust", || {
        let gained_mm_s =
            bob.body_at(ship.id, last).unwrap().motion.velocity_mm_s - ship.motion.velocity_mm_s;
        (f64::from(gained_mm_s.x) / 1e3 - gain_m_s).abs() < 0.05 * gain_m_s
    });
    assert_eq!((tick(&server), ada.traffic().resumes), (last, 0));

    order(&server, json!({"restart": true}));
    wait_until("the first tick", || ada.traffic().resumes == 1 && ada.ship_at(0).is_some());
    assert_eq!((tick(&server), ada.status()), (0, Status::Playing));

    for speed in [0.1, 2.0] {
        order(&server, json!({"is_paused": false, "speed": speed}));
        wait_until("word of the speed", || (ada.speed() - speed).abs() < 1e-9);
    }
    // Slow ticks cannot come early, however busy the machine is.
    order(&server, json!({"speed": 0.1}));
    wait_until("word of the speed", || ada.speed() < 0.11);
    let (start, first) = (std::time::Instant::now(), tick(&server));
    wait_until("eight ticks", || tick(&server) >= first + 8);
    assert!(start.elapsed().as_secs_f64() > 0.5, "{:?}", start.elapsed());
}

#[test]
fn an_order_must_be_sound_and_from_this_machine_and_other_servers_take_none() {
    let server = start(ROCKS);
    for (body, code, phrase) in [
        (r#"{"speed": 0.09}"#, 400, "from 0.1 to 10"),
        (r#"{"speed": 10.1, "is_paused": true}"#, 400, "from 0.1 to 10"),
        (r#"{"steps": 100001}"#, 400, "at most 100000"),
        (r#"{"pause": true}"#, 422, "pause"),
        (&format!("{}{{}}", " ".repeat(4096)), 413, "limit"),
    ] {
        let answer = try_order(&server, body);
        assert!(answer.0 == code && answer.1.contains(phrase), "{answer:?}");
    }
    let url = format!("{}/api/dev", server.url);
    assert_eq!(fetch(&url, &[("x-forwarded-for", "192.0.2.7")]).0, 401);
    // Another site's page can send this without asking first.
    let request = agent().post(&url);
    assert_eq!(request.content_type("text/plain").send(r#"{"is_paused": true}"#).unwrap().status(), 415);
    assert!(status(&server)["is_paused"] == false && status(&server)["speed"] == 1.0);

    assert_eq!(Server::start(ROCKS, "").get("/api/dev").0, 404);
    let cluster = Cluster::prepare(&[STIGMA.into(), STIGMA.into()], ROCKS);
    let args = [&FREE_PORTS[..], &["--dev", "--config", "node.toml"]].concat();
    assert_fails(cluster.folder.path(), &args, 2, &["for a server alone"]);
}

fn contents(folder: &Path) -> BTreeMap<std::ffi::OsString, Vec<u8>> {
    let files = fs::read_dir(folder).unwrap().map(Result::unwrap);
    files.map(|file| (file.file_name(), fs::read(file.path()).unwrap())).collect()
}

#[test]
fn a_stored_universe_is_neither_read_nor_written() {
    let mut stored = Server::start(ROCKS, "");
    stored.process.kill();
    let store = stored.folder.path().join("stigma-data/universe");
    let before = contents(&store);
    assert!(!before.is_empty());

    save(&stored, ONE_ROCK);
    let mut server = Server::start_in(stored.folder, &FLAGS);
    let ada = server.join("Ada");
    server.wait_for_counts(1, 2);
    order(&server, json!({"restart": true}));
    wait_until("the restart", || ada.traffic().resumes == 1);
    #[cfg(unix)]
    assert_eq!(server.process.stop().code(), Some(0));
    #[cfg(not(unix))]
    server.process.kill();
    assert!(contents(&store) == before);
}
