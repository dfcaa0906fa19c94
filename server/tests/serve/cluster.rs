//! Two real nodes with a border at x = 0.

use std::collections::BTreeSet;
use std::fs;
use std::process::Command;

use stigma_client::{Client, CloseCode, Helm, Status};

use crate::rig::{Cluster, NAMES, bank};
use crate::server::{FREE_PORTS, Process, ROCKS, STIGMA, close_code, fetch, stigma, wait_for, wait_until};

/// Rocks that go round a star on the border, well away from where ships fly.
const SWARM: &str = r#"
    universe = { tick_rate = 32, gravity_cutoff = 1 }
    player = { shape.circle = 3, position = [-60, 0], ignores = ["default"] }
    body = [{ name = "star", shape.circle = 5, mass = 2e15, gravity = true, position = [0, 5000], restitution = 1 }]
    field = [{ shape.circle = 1, count = 40, area.ring = [30, 90], position = [0, 5000], orbit = "star", restitution = 1 }]
"#;

#[cfg(unix)]
#[test]
fn bots_that_cross_keep_their_ships_through_kills_and_pauses_of_either_node() {
    use std::cell::RefCell;
    use std::time::Instant;

    use rustix::process::{Pid, Signal, kill_process};
    use serde_json::Value;
    use stigma_client_sim::{Bot, Shuttler};

    let mut cluster = Cluster::new(SWARM);
    let clients = [0, 1, 0].map(|at| Client::connect(cluster.url(at), "bot").unwrap());
    let ships = clients.each_ref().map(|client| client.ship_at(0).unwrap().id);
    let (bots, start) = (RefCell::new([0, 1, 2].map(Shuttler::new)), Instant::now());
    let fly_until = |what: &str, is_done: &mut dyn FnMut() -> bool| {
        wait_until(what, || {
            bots.borrow_mut()
                .iter_mut()
                .zip(&clients)
                .for_each(|(bot, client)| bot.act(client, start.elapsed()));
            is_done()
        });
    };
    fly_until("a ship to cross", &mut || clients.iter().any(|client| client.traffic().handoffs > 0));

    for at in 0..2 {
        cluster.nodes[at].0.kill();
        fly_until("the other to notice", &mut || cluster.figure(1 - at, "nodes_up") == 1);
        cluster.start(at);
        fly_until("it to be back", &mut || cluster.is_whole());

        let (pid, tick) =
            (Pid::from_child(&cluster.nodes[at].0.child), cluster.status(1 - at)["tick"].as_u64().unwrap());
        kill_process(pid, Signal::STOP).unwrap();
        fly_until("the other to play on for 10 s", &mut || {
            cluster.status(1 - at)["tick"].as_u64() > Some(tick + 320)
        });
        kill_process(pid, Signal::CONT).unwrap();
        fly_until("it to catch up", &mut || cluster.is_whole());
        // A client gives up after 30 s, which the outages of both nodes together can take.
        fly_until("all to play again", &mut || clients.iter().all(|it| it.status() == Status::Playing));
    }
    let received = cluster.figure(0, "bodies_received");
    fly_until("all to play and cross again", &mut || {
        clients.iter().all(|client| client.status() == Status::Playing)
            && cluster.figure(0, "bodies_received") > received
    });
    // A client that has just resumed may be between two nodes.
    for (client, ship) in clients.iter().zip(ships) {
        assert_eq!(wait_for("its ship", || client.ship_at(0)).id, ship);
    }

    // With one node gone nothing more can leave, but what is on its way at that moment is in neither.
    let owned = wait_for("a stop with nothing on its way", || {
        cluster.nodes.iter_mut().for_each(|(node, _)| assert_eq!(node.stop().code(), Some(0)));
        let export = |name| {
            serde_json::from_str::<Value>(
                &stigma(cluster.folder.path(), &format!("inspect {name} --json")).unwrap(),
            )
            .unwrap()
        };
        let exports = NAMES.map(export);
        if exports.iter().all(|export| export["share"]["unanswered"] == 0) {
            return Some(
                exports
                    .iter()
                    .flat_map(|it| it["bodies"].as_array().unwrap())
                    .map(|it| it["id"].as_u64())
                    .collect::<Vec<_>>(),
            );
        }
        (0..2).for_each(|at| cluster.start(at));
        cluster.wait_until_whole();
        None
    });
    assert_eq!((owned.len(), owned.iter().collect::<BTreeSet<_>>().len()), (44, 44));
    NAMES.iter().for_each(|name| _ = stigma(cluster.folder.path(), &format!("replay {name}")).unwrap());
}

#[test]
fn an_account_is_led_to_its_ship_from_either_node_and_operators_can_move_and_kick_it() {
    let cluster = Cluster::new(&format!("{ROCKS}position = [-900, 0]"));
    let login = cluster.token_login("ada");
    let ada = Client::connect(cluster.url(1), login.clone()).unwrap();
    let ship = wait_for("the ship", || ada.ship_at(0)).id;
    let is_on = |at: usize| {
        let players = cluster.ctl(at, "players").unwrap();
        players["players"][0]["node"] == NAMES[at] && players["players"][0]["ship"] == ship.0
    };
    wait_until("the ship to be at home", || is_on(0));

    ada.steer(Helm::new(0.05, 0.0, 0.0));
    let handoffs = ada.traffic().handoffs;
    wait_for("the order", || cluster.ctl(0, &format!("migrate --body {} --to east", ship.0)).ok());
    wait_until("the client to follow", || is_on(1) && ada.traffic().handoffs > handoffs);
    let speed_mm_s = || ada.ship_at(0).unwrap().motion.velocity_mm_s.x;
    let before_mm_s = speed_mm_s();
    wait_until("the helm to hold", || speed_mm_s() > before_mm_s + 200);
    assert_eq!((ada.status(), ada.traffic().resumes), (Status::Playing, 0));
    assert!(cluster.ctl(0, "migrate --zone 99 --to east").unwrap_err().contains("no such zone"));

    let again = Client::connect(cluster.url(0), cluster.token_login("ada")).unwrap();
    assert_eq!((again.ship_at(0).unwrap().id, again.player()), (ship, ada.player()));
    cluster.ctl(1, "kick ada --reason bedtime").unwrap();
    assert_eq!(close_code(&wait_for("the kick", || again.error())), CloseCode::DISMISSED);

    assert_eq!(cluster.ctl(0, "nodes").unwrap()["nodes"][1]["x_mm"][0], "0");
    assert!(cluster.ctl(0, "checkpoint").unwrap()["bytes"].as_u64() > Some(0));
    let metrics = fetch(&format!("{}/metrics", cluster.url(0)), &[]).2;
    let names: BTreeSet<_> =
        metrics.lines().filter_map(|it| it.strip_prefix("# TYPE ")?.split(' ').next()).collect();
    let manual = include_str!("../../../docs/server-reference.md")
        .split_once("A node of a cluster also has")
        .unwrap()
        .1;
    assert!(
        manual
            .split("| `")
            .filter_map(|it| it.split_once("` | "))
            .filter(|it| it.0.starts_with("stigma_"))
            .all(|it| names.contains(it.0))
    );
    assert_eq!(fetch(&format!("{}/api/operator/nodes", cluster.url(0)), &[]).0, 401);
}

#[test]
fn an_account_that_is_away_goes_with_its_ship() {
    let cluster = Cluster::of(&[bank(1), bank(1)], "player = { shape.circle = 2, position = [-900, 0] }");
    let ada = Client::connect(cluster.url(0), cluster.token_login("ada")).unwrap();
    let ship = wait_for("the ship", || ada.ship_at(0)).id;
    wait_for("the kick", || cluster.ctl(0, "kick ada").ok());
    cluster.settle(0, "far", serde_json::json!({"warp": 90_000}));
    wait_until("it to be out of sight", || {
        cluster.status(1)["bodies"] == 1 && cluster.figure(0, "ghosts") == 0
    });
    let again = Client::connect(cluster.url(0), cluster.token_login("ada")).unwrap();
    assert_eq!(wait_for("the ship", || again.ship_at(0)).id, ship);
}

#[test]
fn a_node_with_another_tick_rate_is_kept_out() {
    let mut cluster = Cluster::prepare(&[STIGMA.into(), STIGMA.into()], "universe.tick_rate = 20");
    cluster.start(0);
    cluster.write("scenario.toml", "universe.tick_rate = 40");
    cluster.start(1);
    wait_until("the refusal", || cluster.nodes[0].0.log().contains("began from another scenario"));
}

#[test]
fn a_node_from_an_old_copy_stops_and_one_of_another_cluster_is_kept_out() {
    let mut cluster = Cluster::new(SWARM);
    let folder = cluster.folder.path().to_owned();
    stigma(&folder, "backup old.save --data-dir east").unwrap();
    let sent = cluster.figure(0, "bodies_received");
    wait_until("more to cross", || cluster.figure(0, "bodies_received") > sent + 2);
    cluster.nodes[1].0.kill();
    stigma(&folder, "restore old.save --replace --data-dir east").unwrap();
    let mut stale = cluster.launch(1, &FREE_PORTS);
    assert_eq!(stale.wait().code(), Some(1));
    assert!(stale.log().contains("is older than what the node west has seen"));

    fs::rename(folder.join("certs"), folder.join("ours")).unwrap();
    stigma(&folder, "certs east").unwrap();
    let _stranger = cluster.launch(1, &[&FREE_PORTS[..], &["--fresh"]].concat());
    wait_until("the refusal", || cluster.nodes[0].0.log().contains("invalid peer certificate"));
    assert_eq!(cluster.figure(0, "nodes_up"), 1);
}

#[test]
fn a_game_client_gets_nowhere_on_a_nodes_own_port() {
    let mut cluster = Cluster::prepare(&[STIGMA.into(), STIGMA.into()], ROCKS);
    cluster.start(0);
    let settings = fs::read_to_string(cluster.folder.path().join("node.toml")).unwrap();
    let port = settings.split_once("address = '").unwrap().1.split('\'').next().unwrap().parse().unwrap();
    let address = stigma_client::ServerAddress::new(
        port,
        stigma_client::discover(cluster.url(0)).unwrap().certificate_sha256,
    );
    assert!(stigma_client::Connector::new(1).unwrap().join(&address, "").wait_until_joined().is_err());

    // With the other node down, its accounts must wait, and guests need not.
    let joins =
        ["a", "b", "c", "d", "e", "f"].map(|name| Client::connect(cluster.url(0), cluster.token_login(name)));
    let refusals: Vec<_> = joins.iter().filter_map(|it| it.as_ref().err()).map(close_code).collect();
    assert!((1..6).contains(&refusals.len()) && refusals.iter().all(|&it| it == CloseCode::UNAVAILABLE));
    assert!(Client::connect(cluster.url(0), "guest").is_ok());
}

#[test]
fn a_trial_cluster_ignores_variables_of_one_node_and_keeps_its_folder_to_itself() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("rocks.toml"), ROCKS).unwrap();
    let args = "cluster --nodes 2 --scenario rocks.toml --http 127.0.0.1:0";
    let mut command = Command::new(STIGMA);
    command.args(args.split(' ')).env("STIGMA_OPERATOR_TOKEN", "missing").env("STIGMA_STANDBY", "true");
    let mut first = Process::start(&mut command, folder.path());
    let printed = wait_for("the cluster to start", || {
        assert_eq!(first.child.try_wait().unwrap(), None, "the cluster has exited");
        Some(first.printed()).filter(|it| it.contains("To look inside"))
    });

    let settings = || fs::read_to_string(folder.path().join("stigma-cluster/cluster.toml")).unwrap();
    let (before, mut second) = (settings(), Process::start(&mut command, folder.path()));
    assert!(!second.wait().success() && second.log().contains("another server"));
    assert_eq!(settings(), before);
    let url = printed.split_whitespace().find(|word| word.starts_with("http://")).unwrap();
    let ask = format!("ctl nodes --url {url} --operator-token stigma-cluster/operator.token");
    assert!(stigma(folder.path(), &ask).unwrap().contains("n2"));
}

#[test]
fn each_alert_is_explained() {
    let alerts = include_str!("../../../deploy/alerts.yml")
        .lines()
        .filter_map(|line| line.trim().strip_prefix("- alert: "));
    let is_explained =
        |alert: &str| include_str!("../../../docs/operations.md").contains(&format!("| `{alert}` |"));
    assert!(alerts.clone().count() > 10);
    assert_eq!(alerts.into_iter().find(|alert| !is_explained(alert)), None);
}

#[cfg(not(feature = "etcd"))]
#[test]
fn a_build_without_etcd_says_how_to_get_it() {
    let cluster = Cluster::prepare(&[STIGMA.into(), STIGMA.into()], ROCKS);
    cluster
        .write("node.toml", "[cluster]\ncertificates = 'certs'\netcd.endpoints = 'http://etcd.invalid:2379'");
    let mut node = cluster.launch(0, &["--cluster-address", "127.0.0.1:0"]);
    assert!(node.wait().code() == Some(1) && node.log().contains("--features etcd"));
}
