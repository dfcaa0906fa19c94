//! The HTTP routes.

use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::Value;
use stigma_zones::Phase;

use crate::server::{FREE_PORTS, PATIENCE, Process, ROCKS, Server, wait_for, wait_until};

#[test]
fn the_routes_tell_of_a_ticking_server_and_its_players() {
    let server = Server::start(ROCKS, "");
    let _client = server.join("<script>");
    server.wait_for_counts(1, 3);
    for probe in ["/healthz", "/readyz"] {
        assert_eq!(server.get(probe), (200, "ok\n".into()));
    }
    assert_eq!(server.get("/nothing").0, 404);

    let first = server.status()["tick"].as_u64();
    let status = wait_for("a later tick", || Some(server.status()).filter(|it| it["tick"].as_u64() > first));
    assert_eq!(status["zones"], 0);
    let [mean, p50, p99, max] =
        ["mean", "p50", "p99", "max"].map(|key| status["tick_ms"][key].as_f64().unwrap());
    assert!(0.0 < p50 && p50 <= p99 && p99 <= max && mean <= max, "{status}");
    let phase_ms = |phase: &Phase| status["phase_ms"][phase.name()].as_f64().unwrap();
    assert!(Phase::ALL.iter().map(phase_ms).sum::<f64>() <= mean, "the phases lie within the tick: {status}");
    for phase in Phase::ALL {
        let series = format!("stigma_phase_duration_seconds_count{{phase=\"{}\"}}", phase.name());
        assert!(server.metric(&series) > Some(0.0), "{series}");
    }

    for (series, value) in [("stigma_bodies", 3.0), ("stigma_clients", 1.0), ("stigma_joins_total", 1.0)] {
        assert_eq!(server.metric(series), Some(value), "{series}");
    }
    for series in [
        "stigma_ticks_total",
        "stigma_tick_duration_seconds_bucket{le=\"+Inf\"}",
        "stigma_sent_bytes_total",
        "stigma_received_bytes_total",
    ] {
        wait_until(series, || server.metric(series) > Some(0.0));
    }
}

#[test]
fn an_impact_is_counted() {
    let pair = "kind.ball = { shape.circle = 1, restitution = 1 }\n\
                body = [{ kind = \"ball\", position = [-3, 0], velocity = [10, 0] }, { kind = \"ball\" }]";
    let server = Server::start(pair, "");
    let status = wait_for("the impact", || Some(server.status()).filter(|it| it["impacts"] == 1));
    assert_eq!(status["impacts_held"], 0);
    assert_eq!(server.metric("stigma_impacts_total"), Some(1.0));
    assert_eq!(server.metric("stigma_impacts_held_total"), Some(0.0));
}

#[test]
fn every_counter_begins_at_zero_in_a_process_that_goes_on_from_a_store() {
    let pair = "kind.ball = { shape.circle = 1, restitution = 1 }\n\
                body = [{ kind = \"ball\", position = [-3, 0], velocity = [10, 0] }, { kind = \"ball\" }]";
    let mut server = Server::start(pair, "checkpoint_s = 1");
    drop(server.join(""));
    let stored_tick = wait_for("checkpoints with the impact", || {
        let status = server.status();
        status["storage"]["checkpoint_tick"].as_f64().filter(|&it| it > 128.0 && status["impacts"] == 1)
    });
    server.process.kill();
    server.process = Process::spawn(server.folder.path(), &FREE_PORTS);
    server.url = server.process.url();

    let metrics = server.get("/metrics").1;
    let counters = metrics.lines().filter_map(|it| it.strip_prefix("# TYPE ")?.strip_suffix(" counter"));
    let has_counted = |name: &&str| metrics.lines().any(|it| it.starts_with(name) && !it.ends_with(" 0"));
    let counted: Vec<_> = counters.filter(has_counted).collect();
    // These go up in any process.
    let own = ["stigma_ticks_total", "stigma_ticks_skipped_total", "stigma_checkpoints_total"];
    assert!(
        metrics.contains("stigma_impacts_total") && counted.iter().all(|it| own.contains(it)),
        "{metrics}"
    );
    assert!(server.metric("stigma_checkpoints_total") <= Some(1.0));
    let ticks = server.metric("stigma_ticks_total").unwrap();
    // The status is renewed less often than the counter.
    let tick = server.status()["tick"].as_f64();
    let status = wait_for("a later status", || Some(server.status()).filter(|it| it["tick"].as_f64() > tick));
    assert!(
        ticks <= status["tick"].as_f64().unwrap() - stored_tick && status["impacts"] == 1,
        "{ticks}, {status}"
    );
}

#[test]
fn the_manual_lists_every_metric_and_status_field() {
    let (server, manual) = (Server::start("", ""), include_str!("../../../docs/server-reference.md"));
    drop(server.join(""));
    wait_until("the leave to be counted", || {
        server.metric("stigma_disconnects_total{reason=\"left\"}") == Some(1.0)
    });
    let (metrics, status) = (server.get("/metrics").1, server.status());
    let mut names: Vec<_> =
        metrics.lines().filter_map(|it| it.strip_prefix("# TYPE ")?.split(' ').next()).collect();
    let of_one_node = manual.split("A node of a cluster also has").next().unwrap();
    assert_eq!(names.len(), of_one_node.matches("| `stigma_").count());
    names.extend(status.as_object().unwrap().keys().map(String::as_str));
    for name in names {
        assert!(manual.contains(&format!("`{name}`")), "{name}");
    }
}

#[test]
fn discovery_gives_the_public_address_when_there_is_one() {
    let server = Server::start("", "public_address = \"play.example:4000\"");
    let discovery: Value = serde_json::from_str(&server.get("/api/connect").1).unwrap();
    assert_eq!(discovery["quic"], "play.example:4000");
    assert_eq!(discovery["certificate_sha256"].as_str().unwrap().len(), 64);
}

#[test]
fn idle_and_malformed_requests_do_not_hold_up_others() {
    let server = Server::start("", "");
    let connect = || TcpStream::connect(server.url.trim_start_matches("http://")).unwrap();
    let _idle: Vec<_> = (0..20).map(|_| connect()).collect();
    let mut malformed = connect();
    malformed.set_read_timeout(Some(PATIENCE)).unwrap();
    malformed.write_all(b"\x00hello\r\n\r\n").unwrap();
    let mut answer = [0; 12];
    malformed.read_exact(&mut answer).unwrap();
    assert_eq!(&answer, b"HTTP/1.1 400");
    assert_eq!(server.get("/healthz").0, 200);
}
