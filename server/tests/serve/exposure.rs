//! Who can reach a server, and what they are told.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::Value;
use stigma_client::Client;

use crate::rig::{Cluster, OPERATOR};
use crate::server::{FREE_PORTS, PATIENCE, Process, Server, fetch, wait_until};

const FIGURES: [&str; 3] = ["/api/status", "/metrics", "/api/regions"];
/// A server that is alone has no regions.
const ANSWERED: [u16; 3] = [200, 200, 404];

fn start(settings: &str, args: &[&str]) -> Server {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("scenario.toml"), "").unwrap();
    fs::write(folder.path().join("operator.token"), OPERATOR).unwrap();
    let common = "threads = 1\nscenario = 'scenario.toml'\noperator_token = 'operator.token'\nguests = true";
    fs::write(folder.path().join("node.toml"), format!("{common}\n{settings}")).unwrap();
    let ports = FREE_PORTS.chunks(2).filter(|it| !args.contains(&it[0])).flatten().copied();
    let args: Vec<_> =
        ["--config", "node.toml"].into_iter().chain(ports).chain(args.iter().copied()).collect();
    let mut process = Process::spawn(folder.path(), &args);
    Server { url: process.url(), process, folder }
}

fn codes(url: &str, headers: &[(&str, &str)]) -> [u16; 3] {
    FIGURES.map(|path| fetch(&format!("{url}{path}"), headers).0)
}

fn printed_url(process: &Process, label: &str) -> String {
    process.printed_after(label).trim_end_matches("viewer").trim_end_matches('/').to_owned()
}

#[test]
fn figures_need_the_token_once_any_listener_is_off_loopback_or_there_is_a_public_address() {
    let bearer = format!("Bearer {OPERATOR}");
    for (settings, args) in [
        ("public_address = 'play.example:4433'", &[][..]),
        ("public_url = 'https://play.example'", &[]),
        ("", &["--listen", "0.0.0.0:0"]),
        ("", &["--http", "0.0.0.0:0"]),
        ("", &["--https", "[::]:0"]),
    ] {
        let server = start(settings, args);
        assert_eq!(codes(&server.url, &[]), [401; 3], "{settings}{args:?}");
        assert_eq!(codes(&server.url, &[("authorization", "Bearer guess")]), [401; 3]);
        assert_eq!(codes(&server.url, &[("authorization", &bearer)]), ANSWERED);
        assert_eq!(server.get("/readyz"), (200, "ok\n".into()));
    }

    let server = start("", &["--private-http", "0.0.0.0:0"]);
    assert_eq!(codes(&server.url, &[]), [404, 404, 401]);
    assert_eq!(codes(&printed_url(&server.process, "To inspect:"), &[("via", "1.1 mesh")]), ANSWERED);
}

#[test]
fn a_server_on_loopback_hides_its_figures_from_what_a_proxy_has_forwarded() {
    let server = start("", &[]);
    assert_eq!([codes(&server.url, &[]), codes(&server.url, &[("host", "localhost:1")])], [ANSWERED; 2]);
    for header in [
        ("forwarded", "for=192.0.2.7"),
        ("x-forwarded-for", "127.0.0.1"),
        ("x-forwarded-proto", "https"),
        ("x-real-ip", "192.0.2.7"),
        ("via", "1.1 proxy"),
        ("host", "play.example"),
    ] {
        assert_eq!(codes(&server.url, &[header]), [401; 3], "{header:?}");
    }
    let address = server.url.trim_start_matches("http://");
    let (mut stream, mut answer) = (TcpStream::connect(address).unwrap(), String::new());
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    write!(stream, "GET /metrics HTTP/1.0\r\nHost: {address}\r\nConnection: close\r\n\r\n").unwrap();
    stream.read_to_string(&mut answer).unwrap();
    assert!(answer.starts_with("HTTP/1.0 401"), "{answer}");
}

#[test]
fn handoffs_need_the_token_on_every_listener() {
    let crossing = "body = [{ shape.circle = 1, position = [-100, 77777], velocity = [100, 0] }]";
    let mut cluster = Cluster::new(crossing);
    let bearer = format!("Bearer {OPERATOR}");
    let regions = |url: &str, token: &str| {
        let (status, _, body) = fetch(&format!("{url}/api/regions"), &[("authorization", token)]);
        serde_json::from_str::<Value>(&body).map_err(|_| status)
    };
    wait_until("the handoff", || regions(cluster.url(1), &bearer).unwrap().to_string().contains("77777"));
    let told = regions(cluster.url(1), "").unwrap();
    assert!(told["nodes"][1]["name"] == "east" && told.get("handoffs").is_none(), "{told}");

    // The listener for other nodes counts too.
    let settings = fs::read_to_string(cluster.folder.path().join("node.toml")).unwrap();
    let port = settings.rsplit_once("127.0.0.1:").unwrap().1.split_once('\'').unwrap().0;
    cluster.nodes[1].0.kill();
    cluster.start_with(1, &["--private-http", "127.0.0.1:0", "--cluster-listen", &format!("0.0.0.0:{port}")]);
    let (public, private) = (cluster.url(1), &*printed_url(&cluster.nodes[1].0, "To inspect:"));
    assert_eq!(regions(public, ""), Err(401));
    assert_eq!(regions(private, "").unwrap().get("handoffs"), None);
    assert!([public, private].iter().all(|url| regions(url, &bearer).unwrap()["handoffs"].is_array()));
}

#[test]
fn an_unspecified_address_listens_on_both_families() {
    for any in ["0.0.0.0:0", "[::]:0"] {
        let server = start("", &["--listen", any, "--http", any, "--https", any, "--private-http", any]);
        let [http, https, private] = ["In a browser:", "Over TLS:", "To inspect:"]
            .map(|label| printed_url(&server.process, label).rsplit_once(':').unwrap().1.to_owned());
        for host in ["127.0.0.1", "[::1]"] {
            TcpStream::connect(format!("{host}:{https}")).unwrap();
            assert_eq!(fetch(&format!("http://{host}:{private}/metrics"), &[]).0, 200);
            let _client = Client::connect(&format!("http://{host}:{http}"), host).unwrap();
            let joined = format!("a player joined address={host}:");
            wait_until(&joined, || server.process.log().contains(&joined));
        }
    }
}
