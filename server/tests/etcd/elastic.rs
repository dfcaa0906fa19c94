//! Nodes that come and go as they are asked to.

use std::collections::BTreeSet;
use std::time::Instant;

use stigma_client::Client;

use crate::fleet::Fleet;
use crate::ports::reserve_address;
use crate::server::{fetch, wait_for, wait_until};

const WORK: &str = "/cluster/etcd/work";

#[test]
fn a_cluster_grows_to_three_evens_out_a_hot_spot_and_shrinks_to_one() {
    let mut fleet = Fleet::alone();
    fleet.start(&["n1"]);
    let bots = fleet.bots("n1");
    assert!(fleet.ctl("n1", "drain").unwrap_err().contains("no other node"));
    for name in ["n2", "n3"] {
        fleet.start(&[name]);
        wait_until("the work to be shared", || fleet.unevenness(WORK) < 1.3);
        fleet.count(bots.ships.clone());
    }

    // Twice as many again, and busy zones, all in one corner.
    fleet.write(
        "crowd.toml",
        "field = [{ shape.circle = 1, count = 12000, area.box = ['8 km', '8 km'], position = ['40 km', '20 km'], scatter = 2 }]\n\
         body = [{ shape.box = [1, 1], position = ['36 km', '26 km'], force = [9, 0], repeat = { count = [12, 1], pitch = 600 } },\n\
         { shape.box = [1, 1], position = [36001, '26 km'], force = [-8, 0], repeat = { count = [12, 1], pitch = 600 } }]",
    );
    let (first, start) = (
        fleet.ctl("n2", "apply crowd.toml").unwrap()["answer"]["first_body"].as_u64().unwrap(),
        Instant::now(),
    );
    let all = || bots.ships.iter().copied().chain(first..first + 12_024);
    let hottest = wait_for("the hot spot", || Some(fleet.unevenness(WORK)).filter(|&it| it > 1.9));
    let evened = wait_for("it to be evened out", || {
        let work: u64 = fleet.figures(WORK).iter().filter_map(|it| it.as_u64()).sum();
        Some(fleet.unevenness(WORK))
            .filter(|&it| it < 1.25 && work > 20_000 && fleet.unevenness("/bodies") < 1.5)
    });
    println!(
        "a hot spot of {hottest:.2} times the mean work was down to {evened:.2} after {:.1?}",
        start.elapsed()
    );
    fleet.count(all());

    for name in ["n1", "n3"] {
        fleet.drain(name);
        fleet.count(all());
    }
    bots.wait_until_all_fly();
    assert_eq!((fleet.status("n2")["clients"].as_u64(), bots.resumes()), (Some(4), 0));
    assert_eq!(fleet.ctl("n2", "apply crowd.toml").unwrap()["is_repeat"], true);
    assert!(fleet.run("inspect n1 --json").unwrap().contains("stigma_leap"));
    ["n1", "n2", "n3"].iter().for_each(|name| _ = fleet.run(&format!("replay {name}")).unwrap());
}

#[test]
fn draining_and_starting_each_node_in_turn_drops_no_player_and_reuses_no_id() {
    let mut fleet = Fleet::new();
    fleet.start(&["n1", "n2", "n3"]);
    let bots = fleet.bots("n1");
    let away = Client::connect(fleet.url("n2"), fleet.login("eve")).unwrap();
    let mut ids = BTreeSet::from_iter(bots.ships.clone());
    fleet.write("kind.toml", "kind.buoy = { shape.circle = 1 }");
    fleet.ctl("n3", "apply kind.toml").unwrap();
    let player = away.player();
    drop(away);
    for (name, next) in [("n1", "n1"), ("n2", "n2"), ("n3", "n4")] {
        fleet.drain(name);
        fleet.start(&[next]);
        bots.wait_until_all_fly();
        // Each number is given out again, and its ids must go on from where they were.
        let guest = Client::connect(fleet.url(next), "guest").unwrap();
        assert!(ids.insert(wait_for("a ship", || guest.ship_at(0)).id.0));
    }
    assert!(bots.resumes() == 0 && bots.handoffs() > 0);
    fleet.count(bots.ships.clone());
    assert_eq!(fleet.ctl("n4", "apply kind.toml").unwrap()["is_repeat"], true);
    assert_eq!(Client::connect(fleet.url("n4"), fleet.login("eve")).unwrap().player(), player);
    assert!(!fleet.folder.path().join("n1/epoch-1").exists());

    let metrics = fetch(&format!("{}/metrics", fleet.url("n1")), &[]).2;
    let (alerts, dashboard) =
        (include_str!("../../../deploy/alerts.yml"), include_str!("../../../deploy/dashboard.json"));
    let named = [alerts, dashboard].map(|text| text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_'));
    let named: BTreeSet<_> = named.into_iter().flatten().filter(|word| word.starts_with("stigma_")).collect();
    let exists = |name: &&str| metrics.lines().any(|line| line.split([' ', '{']).next() == Some(name));
    assert_eq!((named.iter().find(|name| !exists(name)), named.len() > 20), (None, true));
}

#[test]
fn a_fixed_cluster_moves_to_etcd_and_a_backup_begins_it_again() {
    let mut fleet = Fleet::new();
    let [west, east] = [reserve_address(), reserve_address()];
    let nodes = format!(
        "node = [{{ name = 'n1', address = '{west}', x = [-inf, 0] }}, {{ name = 'n2', address = '{east}', x = [0, inf] }}]"
    );
    fleet.write_settings("", &nodes);
    fleet.start(&["n1", "n2"]);
    assert!(fleet.ctl("n1", "drain").unwrap_err().contains("on etcd"));
    let stop_all = |fleet: &mut Fleet| {
        std::mem::take(&mut fleet.nodes).values_mut().for_each(|it| assert!(it.0.stop().success()))
    };
    stop_all(&mut fleet);

    fleet.use_etcd("");
    fleet.start(&["n1", "n2"]);
    fleet.start(&["n3"]);
    fleet.count([]);
    std::fs::rename(fleet.folder.path().join("count"), fleet.folder.path().join("monday")).unwrap();
    fleet.drain("n3");
    assert!(
        fleet
            .run("restore monday --replace --node n1 --data-dir n1")
            .unwrap_err()
            .contains("another server has")
    );
    stop_all(&mut fleet);

    fleet.run("restore monday --replace --data-dir .").unwrap();
    let mut stale = fleet.launch("n3", &[]);
    assert!(stale.wait().code() == Some(1) && stale.log().contains("delete the cluster's keys"));
    fleet.use_etcd("prefix = 'again'");
    fleet.start(&["n1", "n2", "n3"]);
    fleet.count([]);
    stop_all(&mut fleet);

    fleet.write_settings("", &nodes);
    let mut fixed = fleet.launch("n1", &[]);
    assert!(fixed.wait().code() == Some(1) && fixed.log().contains("needs [cluster.etcd]"));
}
