//! Stopping, killing and starving a server, and going on from what it left.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::time::Instant;

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;
use serde_json::Value;
use stigma_client::{Client, Login};
use stigma_client_sim::{Bot, Dogfighter};

use crate::lifecycle::assert_fails;
use crate::server::{FREE_PORTS, Process, ROCKS, Server, stigma, wait_until};

const OWN_FILES: [&str; 4] = ["--config", "node.toml", "--scenario", "scenario.toml"];

fn figure(server: &Server, name: &str) -> u64 {
    server.status()["storage"][name].as_u64().unwrap()
}

/// Gives a tick by which the one player had joined [`ROCKS`]. A status may be older than the join, so it must show them.
fn wait_until_join_is_durable(server: &Server) -> u64 {
    server.wait_for_counts(1, 3);
    let joined_tick = server.status()["tick"].as_u64().unwrap();
    wait_until("the join to be durable", || figure(server, "durable_tick") > joined_tick);
    joined_tick
}

fn names_in(folder: &Path) -> Vec<String> {
    let names = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    names.collect::<BTreeSet<_>>().into_iter().collect()
}

/// The tick and the hash in each line that has this message.
fn hashes(log: &str, message: &str) -> Vec<(u64, String)> {
    let field = |line: &str, key: &str| Some(line.split_once(key)?.1.split(' ').next()?.to_owned());
    let lines = log.lines().filter(|line| line.contains(message));
    lines.filter_map(|line| Some((field(line, " tick=")?.parse().ok()?, field(line, " hash=")?))).collect()
}

fn export(folder: &Path, path: &str) -> Value {
    serde_json::from_str(&stigma(folder, &format!("inspect {path} --json")).unwrap()).unwrap()
}

#[test]
fn after_each_kill_it_is_back_at_a_hash_that_it_had_with_its_players() {
    // Drones, rocks, and a heap that stays in one zone.
    let scenario = r#"
        node.components.upkeep = { drones = 2, rocks = 10 }
        player = { shape.circle = 8, components.gun.damage = 50 }
        kind.drone = { shape.circle = 4, components = { gun.damage = 5, health = { points = 20, max = 20 }, handling = {} } }
        kind.rock = { shape.box = [5, 4], friction = 0.5, components.role = "rock" }
        body = [{ shape.circle = 50, mass = 1e15, gravity = true, friction = 1, components.role = "planet" }]
        field = [{ kind = "rock", count = 12, area.box = [20, 40], position = [0, 75] }]
    "#;
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("scenario.toml"), scenario).unwrap();
    fs::write(folder.path().join("node.toml"), "threads = 2\ncheckpoint_s = 1").unwrap();
    let (logins, mut random) = (["Ada", "Bo", "Cy"].map(Login::new), Pcg64::seed_from_u64(9));
    let (mut killed_log, mut durable_tick, mut players) = (String::new(), 0, Vec::new());
    for round in 0..7 {
        // The last round's clients may still be dialling.
        let listeners = crate::ports::reserve_listeners();
        let args =
            [&listeners.each_ref().map(String::as_str)[..], &OWN_FILES, &["--hash-every-tick"]].concat();
        let mut process = Process::spawn_with(folder.path(), &args, |command| {
            command.env("RUST_LOG", "info,stigma_server::store=trace")
        });
        let url = process.url();
        if round > 0 {
            let [back] = &hashes(&process.log(), "the stored universe goes on")[..] else { panic!() };
            assert!(hashes(&killed_log, "hashed").contains(back) && back.0 >= durable_tick, "{back:?}");
        }

        let clients = logins.clone().map(|login| Client::connect(&url, login).unwrap());
        let now: Vec<_> = clients.iter().map(|client| (client.player(), client.has_kept_seat())).collect();
        assert!(round == 0 || now == players, "{now:?}");
        players = now.iter().map(|&(player, _)| (player, true)).collect();

        let mut bots = [0, 1, 2].map(|n| Dogfighter::new(n, |client, fire| client.set_input(&fire).unwrap()));
        let (start, joined_tick) = (Instant::now(), clients[2].tick());
        let kill_tick = joined_tick + random.random_range(0..100);
        wait_until("the moment to kill it", || {
            bots.iter_mut().zip(&clients).for_each(|(bot, client)| bot.act(client, start.elapsed()));
            let status: Value =
                serde_json::from_str(&crate::server::fetch(&format!("{url}/api/status"), &[]).2).unwrap();
            durable_tick = status["storage"]["durable_tick"].as_u64().unwrap();
            durable_tick > joined_tick && clients[0].tick() >= kill_tick
        });
        process.kill();
        killed_log = process.log();
    }
    assert!(stigma(folder.path(), "replay stigma-data").unwrap().contains("agree"));
    let saves = names_in(&folder.path().join("stigma-data/universe"));
    // It may have been killed between writing one and pruning another.
    assert!((3..=4).contains(&saves.iter().filter(|name| name.ends_with(".save")).count()), "{saves:?}");
    assert!(saves.len() <= 12 && !saves.contains(&"0000000001.journal".into()), "{saves:?}");
}

#[cfg(unix)]
#[test]
fn a_clean_stop_loses_nothing_and_a_player_finds_their_ship() {
    let (mut server, login) = (Server::start(ROCKS, ""), Login::new("Ada"));
    let ada = Client::connect(&server.url, login.clone()).unwrap();
    ada.steer(stigma_client::Helm::new(1.0, 0.0, 0.0));
    wait_until("thrust", || ada.ship_at(0).is_some_and(|ship| ship.motion.velocity_mm_s.x > 1000));
    let (ship, seen_tick) = (ada.ship_at(0).unwrap(), server.status()["tick"].as_u64().unwrap());
    assert_eq!(server.process.stop().code(), Some(0));
    assert!(stigma(server.folder.path(), "inspect stigma-data").unwrap().contains("stopped cleanly"));
    let stopped = export(server.folder.path(), "stigma-data");

    // Nobody need name the scenario again.
    let server = Server::start_in(server.folder, &[]);
    let back = hashes(&server.process.log(), "replayed_ticks=0");
    assert_eq!(back, [(stopped["tick"].as_u64().unwrap(), stopped["hash"].as_str().unwrap().to_owned())]);
    assert!(back[0].0 >= seen_tick && !server.process.log().contains("WARN"));
    let found = Client::connect(&server.url, login).unwrap().ship_at(0).unwrap();
    assert!(found.id == ship.id && found.motion.velocity_mm_s.x >= ship.motion.velocity_mm_s.x);
    assert_eq!(server.join("Bo").ship_at(0).unwrap().id.0, ship.id.0 + 1);
}

#[test]
fn a_player_who_does_not_come_back_leaves_in_time_and_no_lost_id_is_given_again() {
    let mut server = Server::start(ROCKS, "linger_s = 1");
    let _ada = server.join("Ada");
    wait_until_join_is_durable(&server);
    server.process.kill();
    assert_eq!(export(server.folder.path(), "stigma-data")["players"][0]["name"], "Ada");
    let server = Server::start_in(server.folder, &OWN_FILES);
    server.wait_for_counts(0, 2);
    assert!(server.join("Bo").ship_at(0).unwrap().id.0 > 1 << 24);
}

#[test]
fn a_second_server_is_kept_out_and_another_scenario_needs_fresh() {
    let mut server = Server::start(ROCKS, "");
    assert_fails(server.folder.path(), &FREE_PORTS, 1, &["another server has the data directory"]);
    server.process.kill();

    fs::write(server.folder.path().join("scenario.toml"), "body = [{ shape.circle = 1 }]").unwrap();
    let mut server = Server::start_in(server.folder, &OWN_FILES);
    for told in [server.process.printed(), server.process.log()] {
        assert!(["`ctl apply`", "--dev", "--fresh"].iter().all(|way| told.contains(way)), "{told}");
    }
    assert_eq!(server.status()["bodies"], 2);
    server.process.kill();

    let mut server = Server::start_in(server.folder, &[&OWN_FILES[..], &["--fresh"]].concat());
    assert_eq!(server.status()["bodies"], 1);
    let names = names_in(&server.folder.path().join("stigma-data"));
    let aside = names.iter().find(|name| name.starts_with("universe-until-")).unwrap();
    let aside = format!("stigma-data/{aside}");
    assert_fails(
        server.folder.path(),
        &[&FREE_PORTS[..], &["--data-dir", &aside]].concat(),
        1,
        &["not a data"],
    );
    server.process.kill();
    stigma(server.folder.path(), &format!("restore {aside} --replace")).unwrap();
    assert_eq!(export(server.folder.path(), "stigma-data")["bodies"][0]["name"], "drifter");
}

#[test]
fn with_no_store_it_keeps_nothing() {
    let server = Server::start(ROCKS, "store = false");
    assert!(server.status()["storage"].is_null());
    assert!(!server.folder.path().join("stigma-data/universe").exists());
}

#[test]
fn a_live_server_is_backed_up_and_restored() {
    let mut server = Server::start(ROCKS, "");
    let (folder, _ada) = (server.folder.path().to_owned(), server.join("Ada"));
    let joined_tick = wait_until_join_is_durable(&server);
    stigma(&folder, "backup monday.save").unwrap();
    let backup = export(&folder, "monday.save");
    assert!(backup["tick"].as_u64() > Some(joined_tick) && backup["players"][0]["ship"] == 3, "{backup}");
    assert!(stigma(&folder, "replay stigma-data monday.save").unwrap().contains("agree"));

    assert!(stigma(&folder, "restore monday.save --replace").unwrap_err().contains("another server"));
    server.process.kill();
    assert!(stigma(&folder, "restore monday.save").unwrap_err().contains("--replace"));
    assert!(stigma(&folder, "restore scenario.toml --replace").unwrap_err().contains("begin as a save"));
    for (flag, data_dir) in [("--replace", "stigma-data"), ("", "elsewhere")] {
        stigma(&folder, &format!("restore monday.save {flag} --data-dir {data_dir}")).unwrap();
        let mut process = Process::spawn(&folder, &[&FREE_PORTS[..], &["--data-dir", data_dir]].concat());
        process.url();
        assert_eq!(hashes(&process.log(), "goes on")[0].1, backup["hash"]);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_fails_readiness_damages_nothing_and_mends_by_itself() {
    use rustix::process::{Pid, Resource, Rlimit, prlimit};

    let mut server = Server::start(ROCKS, "");
    let pid = Some(Pid::from_child(&server.process.child));
    let allow = |current| prlimit(pid, Resource::Fsize, Rlimit { current, maximum: None }).unwrap();
    wait_until("a durable tick", || figure(&server, "durable_tick") > 0);
    allow(Some(100));
    wait_until("readiness to fail", || server.get("/readyz").0 == 503);
    assert!(server.get("/readyz").1.contains("cannot write") && server.get("/healthz").0 == 200);
    assert_eq!(server.metric("stigma_storage_failing"), Some(1.0));

    // Play goes on, through several tries.
    let (_ada, tick) = (server.join("Ada"), server.status()["tick"].as_u64().unwrap());
    wait_until("two seconds", || server.status()["tick"].as_u64() > Some(tick + 128));
    let stuck_tick = figure(&server, "durable_tick");
    assert!(stuck_tick < tick + 16);
    assert_eq!(export(server.folder.path(), "stigma-data")["tick"], stuck_tick);

    allow(None);
    wait_until("readiness", || server.get("/readyz").0 == 200);
    server.process.kill();
    let after = export(server.folder.path(), "stigma-data");
    assert!(after["tick"].as_u64() > Some(tick + 128) && after["players"][0]["name"] == "Ada");

    // No journal spans the gap, so the checkpoints after it cannot be done without.
    let universe = server.folder.path().join("stigma-data/universe");
    for name in names_in(&universe).iter().filter(|name| name.ends_with(".save")).skip(1) {
        fs::remove_file(universe.join(name)).unwrap();
    }
    assert!(stigma(server.folder.path(), "inspect stigma-data").unwrap_err().contains("damaged"));
    assert_fails(server.folder.path(), &FREE_PORTS, 1, &["--accept-loss"]);
}

#[cfg(unix)]
#[test]
fn a_store_that_is_removed_under_a_live_server_is_written_again() {
    let mut server = Server::start(ROCKS, "");
    wait_until("a second of play", || server.status()["tick"].as_u64() > Some(64));
    // A rename takes it away at once. Removing file by file would race with the server's next write.
    let removed = server.folder.path().join("removed");
    fs::rename(server.folder.path().join("stigma-data/universe"), &removed).unwrap();
    fs::remove_dir_all(removed).unwrap();
    wait_until("a new checkpoint", || server.process.log().contains("journal can be written again"));
    server.process.kill();
    assert!(export(server.folder.path(), "stigma-data")["tick"].as_u64() > Some(64));
}
