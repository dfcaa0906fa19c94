//! Nodes that fail, and etcd that does.

use std::fs;
use std::time::Instant;

use rustix::process::Signal;

use crate::bots::Bots;
use crate::fleet::{Fleet, signal};
use crate::ports::reserve_address;
use crate::server::{wait_for, wait_until};

/// Has a player's ship stay on a node, wherever it flies, and waits for their client to follow.
fn pin(fleet: &Fleet, ship: u64, name: &str, other: &str) {
    let migrate = |from: &str, to: &str| {
        fleet.ctl(from, &format!("migrate --body {ship} --to {to} --stay 10m")).is_ok()
    };
    wait_until("the order", || {
        !migrate(name, other) && fleet.nodes.keys().any(|&it| it != name && migrate(it, name))
    });
    wait_until("the client to follow", || {
        let players = fleet.ctl(name, "players").unwrap();
        players["players"].as_array().unwrap().iter().any(|it| it["ship"] == ship)
            && fleet.figures("/clients") == fleet.figures("/players")
    });
}

fn wait_ticks(fleet: &Fleet, name: &str, count: u64) {
    let tick = || fleet.status(name)["tick"].as_u64().unwrap();
    let until = tick() + count;
    wait_until("ticks to pass", || tick() >= until);
}

#[test]
fn a_standby_takes_the_place_of_a_node_that_is_paused_or_killed_and_the_old_one_has_no_effect() {
    let mut fleet = Fleet::new();
    fleet.start(&["n1", "n2", "n3"]);
    let mut bots = vec![fleet.bots("n1")];
    wait_until("the work to be shared", || fleet.unevenness("/cluster/etcd/work") < 1.3);
    for (name, fate, how) in [("n1", Signal::STOP, "pause"), ("n2", Signal::KILL, "kill")] {
        // This one knows of no address but those of the node that fails.
        bots.push(Bots::new(fleet.url(name), [fleet.login(how)].into_iter()));
        pin(&fleet, bots.last().unwrap().ships[0], name, "n3");
        let (standby, epoch) =
            (fleet.standby(name), fleet.status(name)["cluster"]["etcd"]["epoch"].as_u64().unwrap());
        let (resumes, start) = (|| bots.iter().map(Bots::resumes).sum::<u64>(), Instant::now());
        let before = resumes();
        signal(&fleet.process(name).child, fate);
        let mut old = fleet.enter(name, standby).unwrap();
        let serving = start.elapsed();
        bots.iter().for_each(Bots::wait_until_all_fly);
        println!(
            "after a {how}, the standby served in {serving:.1?}, and all players flew in {:.1?}",
            start.elapsed()
        );
        fleet.wait_until_whole();
        assert_eq!(fleet.status(name)["cluster"]["etcd"]["epoch"], epoch + 1);

        let (resumed, log) = (resumes(), fleet.process(name).log().len());
        if fate == Signal::STOP {
            signal(&old.child, Signal::CONT);
            assert!(
                old.wait().code() == Some(1)
                    && old.log().contains("another process has taken this node's place")
            );
        }
        wait_ticks(&fleet, name, 32);
        assert!(!fleet.process(name).log()[log..].contains("no connection"));
        assert!(before < resumed);
        assert_eq!(resumed, resumes());
        let epochs = fs::read_dir(fleet.folder.path().join(name)).unwrap().map(|it| it.unwrap().file_name());
        assert_eq!(epochs.filter(|it| it.to_string_lossy().starts_with("epoch")).count(), 1);
        fleet.count(bots.iter().flat_map(|it| it.ships.clone()));
        fleet.run(&format!("replay {name}")).unwrap();
    }
}

#[test]
fn play_goes_on_and_nothing_fails_over_while_etcd_is_stopped_paused_compacted_or_wiped() {
    let mut fleet = Fleet::new();
    // n2 must come back where it was while etcd is down, since no node could hear of another address.
    let address = reserve_address().to_string();
    let at_its_address = ["--cluster-address", &address];
    let [n1, n2] = [fleet.launch("n1", &[]), fleet.launch("n2", &at_its_address)];
    fleet.enter("n1", n1);
    fleet.enter("n2", n2);
    fleet.wait_until_whole();
    let (bots, standby) = (fleet.bots("n1"), fleet.standby("n1"));
    let wait_for_reach = |fleet: &Fleet, is_reachable: bool| {
        wait_until("the nodes to notice", || {
            fleet.figures("/cluster/etcd/is_reachable").iter().all(|it| *it == is_reachable)
        });
    };
    fleet.etcd.stop();
    wait_for_reach(&fleet, false);
    let (handoffs, received) = (bots.handoffs(), fleet.figures("/cluster/bodies_received"));
    let migrate =
        |from, to| fleet.ctl(from, &format!("migrate --body {} --to {to} --stay 1s", bots.ships[0]));
    wait_for("the order", || migrate("n1", "n2").or_else(|_| migrate("n2", "n1")).ok());
    wait_until("handoffs", || {
        bots.handoffs() > handoffs && fleet.figures("/cluster/bodies_received") != received
    });
    assert_eq!(bots.resumes(), 0);

    fleet.etcd.start();
    wait_for_reach(&fleet, true);
    assert!(fleet.etcd.get("stigma/map").unwrap().contains(&address));
    fleet.etcd.stop();
    wait_for_reach(&fleet, false);
    // Its restart will call this off.
    assert!(fleet.ctl("n2", "drain --timeout 0s").unwrap_err().contains("etcd is out of reach"));
    fleet.process("n2").kill();
    fleet.enter("n2", fleet.launch("n2", &at_its_address));
    fleet.wait_until_whole();
    bots.wait_until_all_fly();
    fleet.count(bots.ships.clone());
    fleet.etcd.start();
    wait_for_reach(&fleet, true);

    // Every lease runs out meanwhile.
    signal(fleet.etcd.child.as_ref().unwrap(), Signal::STOP);
    wait_ticks(&fleet, "n1", 6 * 32);
    signal(fleet.etcd.child.as_ref().unwrap(), Signal::CONT);
    wait_for_reach(&fleet, true);
    fleet.etcd.with(async |it| {
        let revision = it.put("other", "", None).await?.header().unwrap().revision();
        it.compact(revision, None).await
    });
    fleet.start(&["n3"]);

    fleet.etcd.lose_everything();
    wait_until("the map to be back", || fleet.etcd.get("stigma/map").is_some_and(|it| it.contains("n3")));
    fleet.drain("n2");
    bots.wait_until_all_fly();
    fleet.count(bots.ships.clone());
    assert_eq!((fleet.status("n1")["cluster"]["etcd"]["epoch"].as_u64(), &*standby.printed()), (Some(1), ""));
}

#[test]
fn a_node_that_would_lose_or_double_something_is_refused() {
    let mut fleet = Fleet::new();
    fleet.start(&["n1", "n2"]);
    let refused = |fleet: &Fleet, name: &str, why: &str| {
        let mut process = fleet.launch(name, &[]);
        assert!(process.wait().code() == Some(1) && process.log().contains(why));
    };
    let (folder, scenario) = (
        fleet.folder.path().to_owned(),
        fs::read_to_string(fleet.folder.path().join("scenario.toml")).unwrap(),
    );
    assert!(fleet.process("n2").stop().success());
    assert_eq!(fleet.etcd.get("stigma/nodes/n2"), None);
    let mut misled = fleet.launch("n4", &["--standby"]);
    assert!(misled.wait().code() == Some(1) && misled.log().contains("holds no universe"));
    fs::rename(folder.join("n2"), folder.join("n3")).unwrap();
    refused(&fleet, "n2", "does not hold its share");
    refused(&fleet, "n3", "is the share of the node n2");
    fs::remove_dir_all(folder.join("n2")).unwrap();
    fs::rename(folder.join("n3"), folder.join("n2")).unwrap();

    fleet.run("run scenario.toml --ticks 1 --save whole.save").unwrap();
    fleet.run("restore whole.save --data-dir n3").unwrap();
    refused(&fleet, "n3", "holds a universe of its own");
    fleet.write("scenario.toml", "universe.tick_rate = 20");
    refused(&fleet, "n4", "other [universe] settings");
    fleet.write("scenario.toml", &scenario);
    fleet.start(&["n2", "n4"]);
    fleet.count([]);
}
