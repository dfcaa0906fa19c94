//! Drains of a game with a backend. It has two builds, of which only the second has silver.

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::fleet::{Fleet, signal};
use crate::server::{bank, wait_for, wait_until};

fn pay(fleet: &Fleet, whose: &str, key: &str, coins: Value) -> Value {
    let order = format!("command {} --key {key} {whose}", json!({"pay": coins}));
    wait_for("an answer", || fleet.ctl(fleet.any(), &order).ok())
}

/// Takes her ship to whichever end of the belt that node has.
fn bring_ada_to(fleet: &Fleet, name: &str) {
    let nodes = fleet.ctl(name, "nodes").unwrap();
    let node = nodes["nodes"].as_array().unwrap().iter().find(|it| it["name"] == name).unwrap();
    let x_m = if node["x_mm"][0].is_null() { -30_000 } else { 30_000 };
    let order = format!("command {} --key trip --account ada", json!({"warp": x_m}));
    wait_for("an answer", || fleet.ctl(name, &order).ok());
    wait_until("her arrival", || {
        fleet.ctl(name, "players").unwrap()["players"]
            .as_array()
            .unwrap()
            .iter()
            .any(|it| it["account"] == "ada")
    });
}

#[test]
fn builds_change_by_drains_both_ways_and_what_a_build_cannot_take_only_holds_a_drain_up() {
    let mut fleet = Fleet::new();
    // No checkpoint comes unasked, so a payment stays in the journal however slow the machine is.
    fleet.checkpoint_s = 3600;
    fleet.use_etcd("");
    fleet.program = bank(1);
    fleet.start(&["n1"]);
    fleet.start(&["n2"]);
    let bots = fleet.bots("n1");
    pay(&fleet, "", "first", json!(5));
    for (name, version) in [("n1", 2), ("n2", 2), ("n1", 1)] {
        fleet.drain(name);
        fleet.program = bank(version);
        fleet.start(&[name]);
    }
    bots.wait_until_all_fly();
    assert_eq!(bots.resumes(), 0);
    assert_eq!(pay(&fleet, "", "second", json!([0, 2]))["answer"], json!([0, 7]));

    // The steward is now the node of the second build, and makes this account.
    pay(&fleet, "--account eve", "third", json!([3, 0]));
    wait_until("the refusal", || {
        fleet.ctl("n2", "drain --timeout 0s").unwrap_err().contains("sends parcels back")
    });
    assert!(fleet.process("n2").stop().success());
    fleet.program = bank(2);
    fleet.start(&["n2"]);
    assert_eq!(pay(&fleet, "--account eve", "third", json!([3, 0]))["is_repeat"], true);

    // The second build has another kind of purse, so it cannot repeat a payment that the first has made.
    bring_ada_to(&fleet, "n1");
    let mut standby = fleet.standby("n1");
    // So that the payment is all that the journal holds.
    fleet.ctl("n1", "checkpoint").unwrap();
    pay(&fleet, "--account ada", "fourth", json!(1));
    signal(&fleet.process("n1").child, Signal::STOP);
    assert!(standby.wait().code() == Some(1) && standby.log().contains("has come to another state"));
    signal(&fleet.process("n1").child, Signal::CONT);
    fleet.wait_until_whole();
    let standby = fleet.standby("n1");
    assert!(fleet.process("n1").stop().success());
    fleet.enter("n1", standby);
    fleet.wait_until_whole();
    bots.wait_until_all_fly();
    fleet.count(bots.ships.clone());
}

#[test]
fn a_drain_hands_on_each_unread_event_once_and_in_order_even_from_the_archive() {
    let mut fleet = Fleet::new();
    fleet.program = bank(1);
    fleet.start(&["n1"]);
    fleet.start(&["n2"]);
    for key in 0..6 {
        let order = format!("command {} --key {key}", json!({"chatter": 500}));
        wait_for("an answer", || fleet.ctl("n1", &order).ok());
    }
    let events = |fleet: &Fleet, name| -> Vec<Value> {
        let args = format!("ctl --operator-token operator.token --url {} events", fleet.url(name));
        fleet.run(&args).unwrap().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    };
    let store = fleet.folder.path().join("n1/epoch-1/universe");
    wait_until("the archive", || {
        let paths = std::fs::read_dir(&store).unwrap().map(|it| it.unwrap().path());
        paths.filter(|it| it.extension().is_some_and(|it| it == "events")).count() >= 2
    });
    let all = events(&fleet, "n1");
    fleet.ctl("n1", &format!("acknowledge {}", all[100]["number"])).unwrap();

    fleet.drain("n1");
    let heir = events(&fleet, "n2");
    let inherited = heir.iter().filter_map(|it| it["event"].get("stigma_inherited"));
    let summary = |it: &Value| (it["number"].as_u64(), it["event"].to_string().len());
    assert_eq!(all.len(), 3001);
    assert_eq!(Vec::from_iter(inherited.map(summary)), Vec::from_iter(all[101..].iter().map(summary)));
}
