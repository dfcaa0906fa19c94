//! What browsers and operators are served. `tests/web` has the tests that need a browser.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};
use stigma_client::{Client, Connector, Login, Transport, discover};

use crate::server::{FREE_PORTS, Process, ROCKS, Server, fetch, stigma, wait_for};

#[test]
fn the_viewer_and_the_games_schema_come_from_the_program() {
    let server = Server::start(ROCKS, "");
    let (status, headers, page) = fetch(&server.url, &[]);
    assert!(status == 200 && page.contains("/viewer/main.js") && page == server.get("/viewer").1);
    assert!(headers["content-security-policy"].to_str().unwrap().starts_with("default-src 'none'"));
    let (_, headers, module) = fetch(&format!("{}/stigma/client/index.js", server.url), &[]);
    assert!(module.contains("export") && headers["content-type"] == "text/javascript; charset=utf-8");

    let schema: Value = serde_json::from_str(&server.get("/api/schema").1).unwrap();
    assert_eq!(schema["types"]["Controls"], json!({"struct": [["fire", "bool"]]}));
    let names: Vec<_> = schema["components"].as_array().unwrap().iter().map(|it| &it["name"]).collect();
    let (engines, games) = names.split_at(2);
    assert_eq!(engines, ["stigma-gait", "stigma-thruster"]);
    assert_eq!(games, ["role", "health", "docked", "leaders", "score", "goals", "callsign"], "no secret one");
    assert!(!schema.to_string().contains("opaque"));
}

#[test]
fn the_viewers_files_are_kept_for_good_and_their_plain_paths_are_checked_each_time() {
    let server = Server::start("", "");
    let (_, headers, page) = fetch(&server.url, &[]);
    assert_eq!(headers["cache-control"], "no-store");
    let fingerprints: Vec<_> =
        page.split("\"stigma/").skip(1).map(|it| it.split_once('/').unwrap().0).collect();
    let fingerprint = fingerprints[0];
    assert!(fingerprint.len() == 16 && fingerprints.iter().all(|it| *it == fingerprint), "{fingerprints:?}");
    let get =
        |path: &str, tag: &str| fetch(&format!("{}/stigma/{path}", server.url), &[("if-none-match", tag)]);

    let (status, headers, module) = get(&format!("{fingerprint}/client/index.js"), "\"old\"");
    assert_eq!((status, &*module), (200, include_str!("../../web/client/index.js")));
    assert_eq!(headers["cache-control"], "max-age=31536000, immutable");
    let (status, headers, _) = get("0123456789abcdef/client/index.js", "*");
    assert!(
        status == 404 && headers["cache-control"] == "no-store",
        "another build's module is not passed off"
    );

    let (status, headers, module) = get("client/index.js", "\"old\"");
    assert_eq!((status, module), (200, format!("export * from \"../{fingerprint}/client/index.js\";\n")));
    let tag = headers["etag"].to_str().unwrap();
    for known in [tag, &format!("\"old\", W/{tag}")] {
        let (status, headers, body) = get("client/index.js", known);
        assert!(
            status == 304
                && body.is_empty()
                && headers["cache-control"] == "no-cache"
                && headers["etag"] == tag
        );
    }
}

#[test]
fn only_allowed_origins_may_read_how_to_connect() {
    let server = Server::start(ROCKS, "allowed_origins = 'HTTPS://cdn.example:443/'");
    for path in ["/api/connect", "/api/schema", "/stigma/client/index.js"] {
        let ask = |origin| fetch(&format!("{}{path}", server.url), &[("origin", origin)]);
        let (status, headers, _) = ask("https://cdn.example");
        assert!(status == 200 && headers["access-control-allow-origin"] == "https://cdn.example");
        let (status, headers, why) = ask("https://other.example");
        assert!(status == 403 && why.contains("allowed_origins"));
        assert!(!headers.contains_key("access-control-allow-origin"));
    }
    let (_, headers, _) = fetch(&format!("{}/metrics", server.url), &[("origin", "https://cdn.example")]);
    assert!(!headers.contains_key("access-control-allow-origin"));
}

#[test]
fn a_games_own_page_takes_the_front_and_gives_away_no_other_file() {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir_all(folder.path().join("site/art")).unwrap();
    for (name, text) in
        [("site/index.html", "mine"), ("site/art/a b.wasm", "w"), ("site/.env", "k"), ("key", "k")]
    {
        fs::write(folder.path().join(name), text).unwrap();
    }
    for (args, complaint) in [
        (&["--page", "site/art"][..], "has no index.html"),
        (&["--page", "site", "--data-dir", "site/new/data"], "anyone could then read"),
    ] {
        let mut process = Process::spawn(folder.path(), &[&FREE_PORTS, args].concat());
        assert_eq!(process.wait().code(), Some(1));
        assert!(process.log().replace("\n  │", "").contains(complaint));
    }

    let server = Server::start_in(folder, &["--page", "site"]);
    assert_eq!(server.get("/"), (200, "mine".into()));
    let (_, headers, _) = fetch(&format!("{}/art/a%20b.wasm", server.url), &[]);
    assert_eq!([&headers["content-type"], &headers["cache-control"]], ["application/wasm", "no-cache"]);
    assert!(server.get("/viewer").1.contains("main.js") && server.get("/api/status").0 == 200);
    for path in ["/.env", "/%2Eenv", "/art%2f..%2f.env", "/../key", "/%2e%2e/key", "/art/", "/nothing"] {
        assert_eq!(server.get(path).0, 404, "{path}");
    }
}

#[test]
fn inspecting_needs_the_token_and_a_private_listener_keeps_operators_routes_to_itself() {
    let server = Server::start(ROCKS, "private_http = '127.0.0.1:0'");
    let private = server.process.printed_after("To inspect:").replace("/viewer", "");
    for path in ["/metrics", "/api/status", "/api/operator/inspect"] {
        assert_eq!(server.get(path).0, 404, "{path}");
    }
    for path in ["/healthz", "/readyz", "/api/connect", "/viewer"] {
        assert_eq!([server.get(path).0, fetch(&format!("{private}{path}"), &[]).0], [200; 2], "{path}");
    }
    assert!(fetch(&format!("{private}/metrics"), &[]).2.contains("stigma_bodies"));
    let refusal = stigma(server.folder.path(), &format!("ctl --url {} zones", server.url)).unwrap_err();
    assert!(refusal.contains("private listener"), "{refusal}");

    let token = fs::read_to_string(server.folder.path().join("stigma-data/operator.token")).unwrap();
    let (token, url) = (token.trim(), format!("{private}/api/operator/inspect"));
    let ask = |query: &str, given: &str| fetch(&format!("{url}?{query}"), &[("authorization", given)]);
    assert_eq!(fetch(&url, &[]).0, 401);
    for wrong in ["Bearer ", token, &format!("Bearer {}", &token[1..]), &format!("Basic {token}")] {
        assert_eq!(ask("", wrong).0, 401);
    }
    let right = format!("Bearer {token}");
    assert_eq!([ask("range_m=far", &right).0, ask("colour=red", &right).0], [400; 2]);
    let findings = wait_for("two ticks", || {
        let findings: Value = serde_json::from_str(&ask("around=1&range_m=100&body=1", &right).2).unwrap();
        Some(findings).filter(|it| it["ticks_ms"][1].is_array())
    });
    assert_eq!(
        (&findings["body"]["name"], findings["boxes"].as_array().unwrap().len()),
        (&json!("drifter"), 1)
    );
    assert_eq!(
        findings["ticks_ms"][0].as_array().unwrap().len(),
        findings["phases"].as_array().unwrap().len()
    );
    assert!(!(server.process.printed() + &server.process.log()).contains(token));
}

/// It runs itself again, in a process that trusts the certificate.
#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "only on Linux do the system's authorities come from a file")]
fn a_client_discovers_and_plays_over_tls_if_an_authority_vouches_for_the_server() {
    if let Ok(url) = std::env::var("STIGMA_TEST_JOIN") {
        for transport in [Transport::Quic, Transport::WebSocket] {
            let client = Client::connect(&url, Login::new("").over(transport)).unwrap();
            assert_eq!(client.transport(), Some(transport));
        }
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    let own = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
    fs::write(folder.path().join("own.pem"), own.cert.pem() + &own.signing_key.serialize_pem()).unwrap();
    let server = Server::start_in(folder, &["--certificate", "own.pem", "--https", "127.0.0.1:0"]);
    let url = server.process.printed_after("Over TLS:");
    let refusal = discover(&url).unwrap_err().to_string();
    assert!(refusal.contains("certificate"), "{refusal}");
    let mut address = discover(&server.url).unwrap();
    address.url = Some(url.clone());
    let untrusting = Connector::new(1).unwrap().join(&address, Login::new("").over(Transport::WebSocket));
    let refusal = untrusting.wait_until_joined().unwrap_err().to_string();
    assert!(refusal.contains("certificate"), "{refusal}");

    let discovery: Value = serde_json::from_str(&server.get("/api/connect").1).unwrap();
    assert_ne!(discovery["certificate_sha256"], discovery["webtransport_sha256"]);
    let mut again = Command::new(std::env::current_exe().unwrap());
    again
        .arg("a_client_discovers_and_plays_over_tls")
        .env("STIGMA_TEST_JOIN", &url)
        .env_remove("SSL_CERT_DIR");
    let output = again.env("SSL_CERT_FILE", server.folder.path().join("own.pem")).output().unwrap();
    assert!(output.status.success() && server.metric("stigma_joins_total") == Some(2.0), "{output:?}");
}
