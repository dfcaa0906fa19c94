//! Panics, upgrades and lost disks, with the two builds of the bank.

use std::collections::BTreeSet;
use std::fs;

use serde_json::{Value, json};
use stigma_client::{Client, CloseCode, Status};

use crate::backend::{DOCK, Purse};
use crate::rig::{Cluster, NAMES, bank, send};
use crate::server::{FREE_PORTS, close_code, fetch, run, wait_for, wait_until};

/// The log of a start that fails.
fn refusal(cluster: &Cluster, at: usize) -> String {
    let mut process = cluster.launch(at, &FREE_PORTS);
    assert_eq!(process.wait().code(), Some(1));
    process.log()
}

fn warp(cluster: &Cluster, key: &str, to: usize) {
    cluster.settle(0, key, json!({"warp": if to == 0 { -900 } else { 900 }}));
    wait_until("the player to arrive", || cluster.has_ada(to));
}

#[test]
fn a_command_that_panics_is_named_and_can_be_skipped_with_its_handoffs_done() {
    let mut cluster = Cluster::of(&[bank(1), bank(1)], DOCK);
    let _ada = Client::connect(cluster.url(0), cluster.token_login("ada")).unwrap();
    cluster.settle(0, "pay", json!({"pay": 5}));
    warp(&cluster, "out", 1);

    // West passes it on, and offers it again whenever east is back.
    let url = cluster.url(0).to_owned();
    let asker = std::thread::spawn(move || send(&url, "bad-1", &json!("jinx")));
    assert_eq!(cluster.nodes[1].0.wait().code(), Some(1));
    let report =
        r#"the hook `command` for the key "bad-1" of "ada", with "jinx" panicked: "the vault is on fire""#;
    assert!(
        cluster.nodes[1].0.log().contains(report) && cluster.nodes[1].0.log().contains("error: at tick ")
    );
    assert!(refusal(&cluster, 1).contains(" serving "), "one panic does not keep it from starting");
    let log = refusal(&cluster, 1);
    assert!(log.contains(report) && log.contains("--after-panic skip") && !log.contains(" serving "));
    assert!(cluster.run(1, "inspect east").unwrap().contains(report));

    cluster.start_with(1, &["--after-panic", "skip"]);
    assert!(cluster.settle(0, "bad-1", json!("jinx"))["refusal"].as_str().unwrap().contains("skipped"));
    assert_eq!(cluster.settle(0, "sum", json!("balance"))["answer"], 5);
    assert!(cluster.has_ada(1) && cluster.game_events(1).is_empty());
    assert_eq!([0, 1].map(|at| cluster.status(at)["bodies"].clone()), [0, 1]);
    assert_ne!(asker.join().unwrap().unwrap().0, 200);
    cluster.run(1, "replay east").unwrap();
}

#[test]
fn a_timer_that_panics_is_retried_or_skipped_or_left_to_a_mended_build() {
    for (program, flags, events) in [(bank(1), &["--after-panic", "skip"][..], 1), (bank(2), &[], 2)] {
        let mut server = Cluster::of(&[bank(1)], DOCK);
        server.settle(0, "pay", json!({"pay": 5}));
        let tick = server.settle(0, "light", json!({"fuse": 40}))["tick"].as_u64().unwrap() + 40;
        server.nodes[0].0.wait();
        assert!(refusal(&server, 0).contains(&format!("at tick {tick}, the hook `signal` for player")));
        assert!(!refusal(&server, 0).contains("goes on"));
        let mut retried = server.launch(0, &[&FREE_PORTS[..], &["--after-panic", "retry"]].concat());
        assert!(!retried.wait().success() && retried.log().contains(&format!("goes on tick={tick}")));

        server.programs[0] = program;
        server.start_with(0, flags);
        wait_until("it to get past", || {
            server.status(0)["storage"]["durable_tick"].as_u64() > Some(tick + 8)
        });
        assert_eq!(server.game_events(0).len(), events);
    }
}

#[test]
fn a_new_build_is_tried_on_a_copy_and_rolled_back_with_nothing_lost() {
    let mut server = Cluster::of(&[bank(1)], DOCK);
    let folder = server.folder.path().to_owned();
    server.settle(0, "a", json!({"pay": 5}));
    server.ctl(0, "backup copy.save").unwrap();
    assert!(run(&bank(2), &folder, "check copy.save --determinism 64").unwrap().contains("agree"));

    let swap = |server: &mut Cluster, version| {
        assert!(server.nodes[0].0.stop().success());
        server.programs[0] = bank(version);
    };
    swap(&mut server, 2);
    server.start(0);
    assert_eq!(server.settle(0, "b", json!({"pay": [0, 2]}))["answer"], json!([0, 7]));
    swap(&mut server, 1);
    let mut old = server.launch(0, &FREE_PORTS);
    assert!(!old.wait().success() && old.log().contains("no upgrade from version 2"));
    run(&bank(2), &folder, "backup back.save --data-dir west --for-version 1").unwrap();
    server.run(0, "restore back.save --data-dir west --replace").unwrap();
    server.start(0);
    assert_eq!(server.settle(0, "c", json!({"pay": 1}))["answer"], 8);
    let events = server.events(0, "");
    assert_eq!((events.len(), &events[3]["event"]["stigma_leap"]["after"]), (5, &events[2]["number"]));
    ["inspect west", "replay west"].iter().for_each(|check| _ = server.run(0, check).unwrap());

    swap(&mut server, 2);
    server.start(0);
    server.settle(0, "silver", json!({"pay": [1, 0]}));
    let said = server.run(0, "backup back.save --data-dir west --for-version 1").unwrap_err();
    assert!(said.contains("a value of `purse` cannot be written for version 1"), "{said}");
}

#[test]
fn a_rolling_upgrade_keeps_an_old_client_and_carries_parcels_both_ways() {
    let mut cluster = Cluster::of(&[bank(1), bank(1)], DOCK);
    let ada = Client::connect(cluster.url(0), cluster.token_login("ada").for_game("bank", 1)).unwrap();
    let mut gold = 0;
    let mut deposit_on = |cluster: &Cluster, at: usize| {
        let (handoffs, must_move) = (ada.traffic().handoffs, !cluster.has_ada(at));
        warp(cluster, &format!("warp-{gold}"), at);
        wait_until("the client", || {
            ada.status() == Status::Playing && (!must_move || ada.traffic().handoffs > handoffs)
        });
        ada.send(&3_u32).unwrap();
        gold += 3;
        wait_until("the notice", || ada.take_notices::<u32>().contains(&Ok(gold)));
        wait_until("the purse", || {
            ada.ship_at(0).and_then(|it| it.components.get()).is_some_and(|Purse(it)| it == gold)
        });
    };
    let upgrade = |cluster: &mut Cluster, at: usize| {
        assert!(cluster.nodes[at].0.stop().success());
        cluster.programs[at] = bank(2);
        cluster.start(at);
        cluster.wait_until_whole();
    };
    deposit_on(&cluster, 0);
    upgrade(&mut cluster, 1);
    [1, 0, 1].into_iter().for_each(|at| deposit_on(&cluster, at));
    assert_eq!([0, 1].map(|at| cluster.figure(at, "parcels_refused")), [0, 0]);
    let schema = |query| {
        serde_json::from_str::<Value>(&fetch(&format!("{}/api/schema{query}", cluster.url(1)), &[]).2)
            .unwrap()
    };
    assert_eq!(
        [&schema("?version=1")["message"], &schema("")["game"]["version"]],
        [&json!("u32"), &json!(2)]
    );

    // The old build has no silver, so the ship comes back with it.
    cluster.settle(0, "silver", json!({"pay": [4, 0]}));
    cluster.settle(0, "in vain", json!({"warp": -900}));
    wait_until("the refusal", || cluster.figure(0, "parcels_refused") == 1 && cluster.has_ada(1));
    assert_eq!(cluster.settle(0, "sum", json!("balance"))["answer"], json!([4, 0]));

    // It is in that node's region, so it leaves for it as soon as that goes down.
    upgrade(&mut cluster, 0);
    wait_until("it to arrive", || cluster.has_ada(0));
    let later = Client::connect(cluster.url(0), cluster.token_login("bob").for_game("bank", 3));
    assert_eq!(close_code(&later.unwrap_err()), CloseCode::VERSION);
    assert!(ada.error().is_none());
}

#[test]
fn a_rollback_of_every_node_at_once_carries_the_parcels_in_flight() {
    const PURSES: &str = "field = [{ shape.circle = 0.1, count = 600, position = [-200, 0], area.box = [400, 3000], \
                          velocity = [50, 0], components.purse = [0, 5] }]";
    let mut cluster = Cluster::of(&[bank(2), bank(2)], PURSES);
    let bodies =
        |cluster: &Cluster| (0..2).map(|at| cluster.status(at)["bodies"].as_u64().unwrap()).sum::<u64>();
    wait_until("a stop with bodies on their way", || {
        cluster.nodes.iter_mut().rev().for_each(|node| assert!(node.0.stop().success()));
        let export =
            |name| serde_json::from_str::<Value>(&cluster.run(0, &format!("inspect {name} --json")).unwrap());
        let owned: usize =
            NAMES.iter().map(|name| export(name).unwrap()["bodies"].as_array().unwrap().len()).sum();
        if owned >= 600 {
            cluster.start_all();
        }
        owned < 600
    });
    for name in NAMES {
        cluster.run(0, &format!("backup back.save --data-dir {name} --for-version 1")).unwrap();
        run(&bank(1), cluster.folder.path(), &format!("restore back.save --data-dir {name} --replace"))
            .unwrap();
    }
    cluster.programs.fill(bank(1));
    cluster.start_all();
    wait_until("all to arrive", || cluster.figure(1, "bodies_received") > 0 && bodies(&cluster) == 600);
    assert_eq!([0, 1].map(|at| cluster.figure(at, "parcels_refused")), [0, 0]);
}

#[test]
fn a_whole_cluster_comes_back_from_one_backup_and_one_node_alone_does_not() {
    // The spray has parcels on their way in many ticks.
    const SPRAY: &str = r#"
        player = { shape.circle = 2, position = [-900, 0] }
        field = [{ shape.circle = 0.1, count = 1500, position = [-1500, 9000], area.box = [3000, 3000], velocity = [50, 0] }]
    "#;
    let mut cluster = Cluster::of(&[bank(1), bank(1)], SPRAY);
    let folder = cluster.folder.path().to_owned();
    cluster.settle(0, "a", json!({"pay": 5}));
    let export = |path: &str| {
        serde_json::from_str::<Value>(&run(&bank(1), &folder, &format!("inspect {path} --json")).unwrap())
            .unwrap()
    };
    let tick = wait_for("a backup with bodies on their way", || {
        let _ = fs::remove_dir_all(folder.join("monday"));
        let tick = cluster.ctl(1, "backup monday").unwrap()["tick"].clone();
        let shares = NAMES.map(|name| export(&format!("monday/{name}.save")));
        assert!(shares.iter().all(|share| share["tick"] == tick));
        (shares.iter().map(|it| it["bodies"].as_array().unwrap().len()).sum::<usize>() < 1500).then_some(tick)
    });
    cluster.settle(0, "b", json!({"pay": 2}));
    let sent = cluster.figure(1, "bodies_received");
    wait_until("more to cross", || cluster.figure(1, "bodies_received") > sent + 10);

    cluster.nodes[1].0.kill();
    fs::remove_dir_all(folder.join("east")).unwrap();
    assert!(refusal(&cluster, 1).contains("is older than what the node west has seen"));
    cluster.run(1, "restore monday --node east --data-dir east --replace").unwrap();
    assert!(refusal(&cluster, 1).contains("`restore` them all from one `ctl backup`"));
    assert!(cluster.ctl(0, "backup tuesday").unwrap_err().contains("the node east is down"));
    assert!(cluster.run(0, "restore monday --data-dir . --replace").unwrap_err().contains("another server"));

    cluster.nodes[0].0.kill();
    assert!(
        cluster
            .run(0, "restore monday --data-dir . --replace")
            .unwrap()
            .contains(&format!("from tick {tick}."))
    );
    cluster.start_all();
    let home = (0..2).find(|&at| cluster.events(at, "").len() == 3).unwrap();
    assert_eq!(
        cluster.events(home, "")[2]["event"]["stigma_leap"]["after"],
        cluster.events(home, "")[1]["number"]
    );
    assert_eq!(cluster.settle(1, "a", json!({"pay": 5}))["is_repeat"], true);
    assert_eq!(cluster.settle(1, "b", json!({"pay": 2}))["is_repeat"], false);
    let ids = wait_for("a backup with no body on its way", || {
        let _ = fs::remove_dir_all(folder.join("later"));
        cluster.ctl(0, "backup later").unwrap();
        let bodies =
            NAMES.map(|name| export(&format!("later/{name}.save"))["bodies"].as_array().unwrap().clone());
        Some(bodies.concat()).filter(|all| all.len() >= 1500)
    });
    assert_eq!(
        (ids.len(), ids.iter().map(|it| it["id"].as_u64()).collect::<BTreeSet<_>>().len()),
        (1500, 1500)
    );

    fs::copy(folder.join("later/east.save"), folder.join("monday/east.save")).unwrap();
    assert!(cluster.run(0, "restore monday --data-dir new").unwrap_err().contains("is not east's share"));
}
