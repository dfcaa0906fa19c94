//! Two real nodes with a border at x = 0.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::fs;
use std::net::UdpSocket;
use std::time::Instant;

use serde_json::Value;
use stigma_client::{Client, CloseCode, Helm, Login, Status};
use stigma_client_sim::{Bot, Shuttler};
use tempfile::TempDir;

use crate::server::{FREE_PORTS, Process, ROCKS, close_code, fetch, stigma, wait_for, wait_until};

const NAMES: [&str; 2] = ["west", "east"];

/// Rocks that go round a star on the border, well away from where ships fly.
const SWARM: &str = r#"
    universe = { tick_rate = 32, gravity_cutoff = 1 }
    player = { shape.circle = 3, position = [-60, 0], ignores = ["default"] }
    body = [{ name = "star", shape.circle = 5, mass = 2e15, gravity = true, position = [0, 5000], restitution = 1 }]
    field = [{ shape.circle = 1, count = 40, area.ring = [30, 90], position = [0, 5000], orbit = "star", restitution = 1 }]
"#;

struct Cluster {
    nodes: Vec<(Process, String)>,
    folder: TempDir,
}

fn launch(folder: &TempDir, at: usize, more: &[&str]) -> Process {
    let own = ["--config", "node.toml", "--node", NAMES[at], "--data-dir", NAMES[at]];
    Process::spawn(folder.path(), &[&own[..], more].concat())
}

impl Cluster {
    fn new(scenario: &str) -> Self {
        let mut cluster = Self::prepare(scenario);
        (0..2).for_each(|at| cluster.start(at));
        cluster.wait_until_whole();
        cluster
    }

    fn prepare(scenario: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let [west, east] =
            [(); 2].map(|()| UdpSocket::bind("127.0.0.1:0").unwrap()).map(|it| it.local_addr().unwrap());
        let settings = format!(
            "threads = 1\nscenario = 'scenario.toml'\noperator_token = 'operator.token'\ntoken_keys = 'operator.token'\n\
             guests = true\nlinger_s = 300\ncheckpoint_s = 2\n[cluster]\ncertificates = 'certs'\n\
             node = [{{ name = 'west', address = '{west}', x = [-inf, 0] }}, {{ name = 'east', address = '{east}', x = [0, inf] }}]"
        );
        for (name, text) in
            [("node.toml", &*settings), ("scenario.toml", scenario), ("operator.token", &"secret".repeat(8))]
        {
            fs::write(folder.path().join(name), text).unwrap();
        }
        stigma(folder.path(), "certs west east").unwrap();
        Self { nodes: Vec::new(), folder }
    }

    /// A node that starts again takes its old ports, as it would in earnest.
    fn start(&mut self, at: usize) {
        let mut ports = FREE_PORTS.map(String::from);
        if let Some((old, url)) = self.nodes.get(at) {
            ports[1] = old.log().split_once(" quic=").unwrap().1.split(' ').next().unwrap().into();
            ports[3] = url.trim_start_matches("http://").into();
        }
        let mut process = launch(&self.folder, at, &ports.each_ref().map(String::as_str));
        let url = process.url();
        self.nodes.splice(at..self.nodes.len().min(at + 1), [(process, url)]);
    }

    fn url(&self, at: usize) -> &str {
        &self.nodes[at].1
    }

    fn status(&self, at: usize) -> Value {
        serde_json::from_str(&fetch(&format!("{}/api/status", self.url(at)), &[]).2).unwrap()
    }

    fn figure(&self, at: usize, name: &str) -> u64 {
        self.status(at)["cluster"][name].as_u64().unwrap()
    }

    fn is_whole(&self) -> bool {
        (0..2).all(|at| self.figure(at, "nodes_up") == 2 && self.figure(at, "behind_ticks") < 4)
    }

    fn wait_until_whole(&self) {
        wait_until("both nodes to be up", || self.is_whole());
    }

    fn ctl(&self, at: usize, order: &str) -> Result<Value, String> {
        let args = format!("ctl --json --operator-token operator.token --url {} {order}", self.url(at));
        stigma(self.folder.path(), &args).map(|text| serde_json::from_str(&text).unwrap())
    }

    fn token_login(&self, account: &str) -> Login {
        let token = stigma(self.folder.path(), &format!("token --key operator.token {account}")).unwrap();
        Login::new(account).with_token(token.trim())
    }
}

#[cfg(unix)]
#[test]
fn bots_that_cross_keep_their_ships_through_kills_and_pauses_of_either_node() {
    use rustix::process::{Pid, Signal, kill_process};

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
    }
    let received = cluster.figure(0, "bodies_received");
    fly_until("all to play and cross again", &mut || {
        clients.iter().all(|client| client.status() == Status::Playing)
            && cluster.figure(0, "bodies_received") > received
    });
    assert_eq!(clients.each_ref().map(|client| client.ship_at(0).unwrap().id), ships);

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
    let manual =
        include_str!("../../../docs/serving.md").split_once("A node of a cluster also has").unwrap().1;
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
fn a_node_from_an_old_copy_stops_and_one_of_another_cluster_is_kept_out() {
    let mut cluster = Cluster::new(SWARM);
    let folder = cluster.folder.path().to_owned();
    stigma(&folder, "backup old.save --data-dir east").unwrap();
    let sent = cluster.figure(0, "bodies_received");
    wait_until("more to cross", || cluster.figure(0, "bodies_received") > sent + 2);
    cluster.nodes[1].0.kill();
    stigma(&folder, "restore old.save --replace --data-dir east").unwrap();
    let mut stale = launch(&cluster.folder, 1, &FREE_PORTS);
    assert_eq!(stale.wait().code(), Some(1));
    assert!(stale.log().contains("is older than what the node west has seen"));

    fs::rename(folder.join("certs"), folder.join("ours")).unwrap();
    stigma(&folder, "certs east").unwrap();
    let _stranger = launch(&cluster.folder, 1, &[&FREE_PORTS[..], &["--fresh"]].concat());
    wait_until("the refusal", || cluster.nodes[0].0.log().contains("invalid peer certificate"));
    assert_eq!(cluster.figure(0, "nodes_up"), 1);
}

#[test]
fn a_game_client_gets_nowhere_on_a_nodes_own_port() {
    let mut cluster = Cluster::prepare(ROCKS);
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
