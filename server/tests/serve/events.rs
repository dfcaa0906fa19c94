//! Events wait on the disk until the backend acknowledges them.

use std::fs;

use serde_json::{Value, json};

use crate::backend::DOCK;
use crate::rig::{BACKEND, Cluster, bank};
use crate::server::{fetch, wait_until};

/// Emits 8 MB for each key.
fn chatter(server: &Cluster, keys: std::ops::Range<u32>) {
    keys.for_each(|key| {
        assert!(server.settle(0, &key.to_string(), json!({"chatter": 500})).get("answer").is_some())
    });
}

fn numbers(server: &Cluster) -> Vec<u64> {
    server.events(0, "").iter().map(|it| it["number"].as_u64().unwrap()).collect()
}

fn segments(server: &Cluster) -> usize {
    let names = fs::read_dir(server.folder.path().join("west/universe")).unwrap();
    names.filter(|it| it.as_ref().unwrap().path().extension().is_some_and(|it| it == "events")).count()
}

fn figure(server: &Cluster, name: &str) -> u64 {
    server.status(0)["events"][name].as_u64().unwrap()
}

#[test]
fn unread_events_outlast_a_crash_and_a_restore_and_go_once_they_are_acknowledged() {
    let mut server = Cluster::of(&[bank(1)], DOCK);
    chatter(&server, 0..6);
    wait_until("the archive", || {
        segments(&server) == 2 && figure(&server, "unacknowledged_bytes") > 48_000_000
    });
    server.nodes[0].0.kill();
    server.start(0);
    let all = numbers(&server);
    assert!(all.iter().copied().eq(all[0]..=all[0] + 3000));

    assert!(server.nodes[0].0.stop().success());
    let export: Value = serde_json::from_str(&server.run(0, "inspect west --json").unwrap()).unwrap();
    assert_eq!(export["events"].as_array().unwrap().len(), 3001);
    server.run(0, "backup monday.save --data-dir west").unwrap();
    server.run(0, "restore monday.save --data-dir west --replace").unwrap();
    server.start(0);
    assert_eq!(numbers(&server)[..3001], all);

    assert!(server.ctl(0, &format!("acknowledge {}", u64::MAX)).unwrap_err().contains("the last event is"));
    server.ctl(0, &format!("acknowledge {}", all[600])).unwrap();
    wait_until("a segment to go", || segments(&server) == 1);
    assert_eq!(numbers(&server)[0], all[512]);
    assert!(server.nodes[0].0.stop().success());
    server.start(0);
    assert_eq!([figure(&server, "acknowledged"), figure(&server, "dropped")], [all[600], 0]);
}

#[test]
fn beyond_their_bound_the_oldest_are_dropped_and_that_shows() {
    let mut server = Cluster::prepare(&[bank(1)], DOCK);
    server.start_with(0, &["--events-mib", "64"]);
    chatter(&server, 0..14);
    // Of 10 segments of 512 events, 8 fit.
    wait_until("events to be dropped", || figure(&server, "dropped") == 2 * 512);
    let (url, bearer) = (server.url(0), format!("Bearer {BACKEND}"));
    assert_eq!(fetch(&format!("{url}/api/backend/events?after=0"), &[("authorization", &bearer)]).0, 410);
    let metrics = fetch(&format!("{url}/metrics"), &[]).2;
    assert!(
        metrics.contains("stigma_events_dropped_total 1024\n")
            && metrics.contains("stigma_events_bytes_max 67108864\n")
    );
    assert!(server.nodes[0].0.log().contains("`events_mib` is full"));
}
