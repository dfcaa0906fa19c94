//! Starting, failing to start, and stopping.

use std::fs;
use std::net::{TcpListener, UdpSocket};
use std::path::Path;

use stigma_client::discover;

use crate::server::{FREE_PORTS, Process, Server, stigma};

#[cfg(unix)]
mod signals {
    use std::cell::Cell;
    use std::sync::atomic::{AtomicBool, Ordering};
    use std::time::Duration;

    use rustix::process::{Pid, Signal, kill_process};
    use stigma_client::{Client, CloseCode, Helm, Login, Status, Transport};
    use stigma_client_sim::{Plan, Report};

    use crate::rig::Cluster;
    use crate::server::{PATIENCE, ROCKS, STIGMA, Server, close_code, wait_for, wait_until};
    use crate::socket::Socket;

    #[test]
    fn either_signal_stops_the_server_cleanly_and_clients_are_told() {
        for (signal, name) in [(Signal::INT, "SIGINT"), (Signal::TERM, "SIGTERM")] {
            let mut server = Server::start(ROCKS, "");
            let client =
                Client::connect(&server.url, Login::new("Ada").resuming_for(Duration::ZERO)).unwrap();
            kill_process(Pid::from_child(&server.process.child), signal).unwrap();
            assert_eq!(server.process.wait().code(), Some(0));
            assert_eq!(close_code(&wait_for("the goodbye", || client.error())), CloseCode::STOPPING);
            let log = server.process.log();
            assert!(log.contains(name) && log.contains("stopped") && !log.contains("panic"), "{log}");
        }
    }

    #[test]
    fn bots_count_a_stop_in_mid_flight_as_drops() {
        let server = Server::start(ROCKS, "");
        let flying = &Cell::new(0);
        let stop_once_all_fly = |number: usize| {
            let pid = Pid::from_child(&server.process.child);
            move |_: &Client, _: Duration| {
                if flying.replace(flying.get() | 1 << number) != 0b111 && flying.get() == 0b111 {
                    kill_process(pid, Signal::TERM).unwrap();
                }
            }
        };
        // They would wait half a minute for the server to come back.
        let have_all_dropped = AtomicBool::new(false);
        let watch = |report: &Report| have_all_dropped.store(report.dropped == 3, Ordering::Relaxed);
        let plan = Plan::new(&server.url, 3, PATIENCE);
        let report = plan.fly_until(stop_once_all_fly, watch, &have_all_dropped).unwrap();
        assert_eq!((report.connected, report.dropped), (3, 3));
    }

    #[test]
    fn clients_come_back_to_their_ships_after_a_clean_restart() {
        let mut rig = Cluster::of(&[STIGMA.into()], ROCKS);
        let logins =
            [Login::new(""), Login::new("").over(Transport::Quic), Login::new("").over(Transport::WebSocket)];
        let clients = logins.map(|login| Client::connect(rig.url(0), login).unwrap());
        let ships = clients.each_ref().map(|client| client.ship_at(0).unwrap().id);
        assert_eq!(rig.nodes[0].0.stop().code(), Some(0));
        wait_until("all to notice", || clients.iter().all(|client| client.status() == Status::Resuming));
        rig.start(0);
        for (client, ship) in clients.iter().zip(ships) {
            wait_until("it to be back", || client.status() != Status::Resuming);
            assert_eq!((client.error(), client.has_kept_seat()), (None, true));
            assert_eq!(client.ship_at(0).unwrap().id, ship);
            client.steer(Helm::new(1.0, 0.0, 0.0));
            wait_until("its input", || client.inputs_unconfirmed() == 0);
        }
    }

    /// Any other code would make a client that is resuming give up.
    #[test]
    fn a_client_that_arrives_during_a_stop_is_told_of_the_stop() {
        let mut server = Server::start(ROCKS, "client_timeout_s = 600");
        let mut arriving = Socket::open(&server.url, &[]);
        kill_process(Pid::from_child(&server.process.child), Signal::TERM).unwrap();
        arriving.assert_closed(CloseCode::STOPPING, "stopping");
        assert_eq!(server.process.wait().code(), Some(0));
    }
}

#[track_caller]
pub(crate) fn assert_fails(folder: &Path, args: &[&str], code: i32, phrases: &[&str]) {
    let mut process = Process::spawn(folder, args);
    assert_eq!(process.wait().code(), Some(code));
    let log = process.log();
    assert!(phrases.iter().all(|phrase| log.contains(phrase)) && !log.contains("panic"), "{phrases:?}");
}

#[test]
fn the_certificate_is_made_on_the_first_start_and_kept() {
    let Server { process, url, folder } = Server::demo();
    let first = discover(&url).unwrap().certificate_sha256;
    drop(process);
    assert!(folder.path().join("stigma-data/certificate.pem").is_file());
    let hash_with = |args: &[&str]| {
        let mut process = Process::spawn(folder.path(), &[&FREE_PORTS, args].concat());
        discover(&process.url()).unwrap().certificate_sha256
    };
    assert_eq!(hash_with(&[]), first);
    assert_ne!(hash_with(&["--data-dir", "elsewhere"]), first);
}

#[test]
fn a_taken_port_is_named_with_the_flag_that_changes_it() {
    let folder = tempfile::tempdir().unwrap();
    let (tcp, udp) = (TcpListener::bind("127.0.0.1:0").unwrap(), UdpSocket::bind("127.0.0.1:0").unwrap());
    let [http, quic] = [tcp.local_addr(), udp.local_addr()].map(|address| address.unwrap().to_string());
    let args = ["--listen", "127.0.0.1:0", "--http", &http];
    assert_fails(folder.path(), &args, 1, &[&format!("HTTP on {http}"), "another with --http"]);
    let args = ["--listen", &quic, "--http", "127.0.0.1:0"];
    assert_fails(folder.path(), &args, 1, &[&format!("QUIC on {quic}"), "another with --listen"]);
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
}

#[test]
fn flags_win_over_the_settings_file() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let settings = format!("http = \"{}\"\nscenario = \"missing.toml\"", taken.local_addr().unwrap());
    assert_eq!(Server::start("[universe]\ntick_rate = 20", &settings).status()["tick_rate"], 20);
}

#[test]
fn bad_files_and_flags_are_explained() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("bad.toml"), "\nlisen = 1").unwrap();
    fs::create_dir(folder.path().join("damaged")).unwrap();
    fs::write(folder.path().join("damaged/certificate.pem"), "hello").unwrap();
    let cases: [(_, _, &[&str]); 5] = [
        (["--scenario", "missing.toml"], 2, &["missing.toml"]),
        (["--scenario", "bad.toml"], 2, &["bad.toml:2:"]),
        (["--config", "bad.toml"], 2, &["bad.toml:2:", "`listen`"]),
        (["--data-dir", "bad.toml"], 1, &["bad.toml", "--data-dir"]),
        (["--data-dir", "damaged"], 1, &["certificate.pem", "remove the file"]),
    ];
    for (args, code, phrases) in cases {
        assert_fails(folder.path(), &[&FREE_PORTS[..], &args].concat(), code, phrases);
    }
    assert_fails(folder.path(), &["--listen", "4000"], 2, &["an IP address and a port"]);
}

#[cfg(unix)]
#[test]
fn flags_win_over_variables_and_a_json_log_has_every_line_and_no_secret() {
    use crate::rig::{BACKEND, Cluster, OPERATOR, bank, send};

    let rig = Cluster::prepare(&[bank(1)], "");
    let mut process = Process::of(&bank(1), rig.folder.path(), &FREE_PORTS, |command| {
        let settings = [("STIGMA_CONFIG", "node.toml"), ("STIGMA_HTTP", "127.0.0.1:1")];
        command.envs(settings).envs([
            ("STIGMA_MAX_CLIENTS", "7"),
            ("STIGMA_LOG_JSON", "true"),
            ("RUST_LOG", "debug"),
        ])
    });
    let url = process.url();
    assert!(!url.ends_with(":1"));
    assert!(crate::server::fetch(&format!("{url}/api/status"), &[]).2.contains(r#""max_clients":7"#));
    let token = rig.run(0, "token --key operator.token ada").unwrap();
    let join = |token: &str| {
        stigma_client::Client::connect(&url, stigma_client::Login::new("\"Ada\"").with_token(token))
    };
    assert!(join(token.trim()).is_ok() && join(&format!("{}x", token.trim())).is_err());
    send(&url, "key", &"jinx".into());
    assert_eq!(process.wait().code(), Some(1));

    let log = process.log();
    let lines: Vec<serde_json::Value> =
        log.lines().map(|line| serde_json::from_str(line).expect(line)).collect();
    assert!(lines.iter().any(|it| it["hook"] == "command" && it["level"] == "ERROR" && it["tick"].is_u64()));
    let joined = lines.iter().find(|it| it["message"] == "a player joined").unwrap();
    assert_eq!(joined["name"], "\"Ada\"");
    assert!(lines.last().unwrap()["message"].as_str().unwrap().contains("the vault is on fire"));
    assert!(
        [OPERATOR, BACKEND, token.trim()]
            .iter()
            .all(|secret| !(log.clone() + &process.printed()).contains(secret))
    );
}

#[test]
fn ctl_finds_the_server_and_its_token_by_its_settings() {
    let server = Server::start("", "data_dir = 'elsewhere'");
    let (folder, port) = (server.folder.path(), server.url.rsplit(':').next().unwrap());
    let refusal = stigma(folder, &format!("ctl --url {} players", server.url)).unwrap_err();
    assert!(refusal.contains("--config or --data-dir"), "{refusal}");
    stigma(folder, &format!("ctl --url {} --data-dir elsewhere players", server.url)).unwrap();
    fs::write(folder.join("node.toml"), format!("data_dir = 'elsewhere'\nhttp = '0.0.0.0:{port}'")).unwrap();
    assert!(stigma(folder, "ctl zones --config node.toml").unwrap().starts_with("id"));
}
