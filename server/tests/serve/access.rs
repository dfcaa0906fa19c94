//! Tokens, guests and certificates.

use std::fs;
use std::path::Path;
use std::process::Command;

use stigma_client::{Client, CloseCode, Error, Login, discover};

use crate::server::{FREE_PORTS, Process, ROCKS, Server, close_code, wait_until};

fn token(key: &Path, args: &[&str]) -> String {
    let output = Command::new(env!("CARGO_BIN_EXE_stigma"))
        .args(["token", "--create", "--key"])
        .arg(key)
        .args(args)
        .output();
    let output = output.unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}

#[test]
fn a_token_names_an_account_that_outlasts_its_visit_and_without_one_nobody_gets_in() {
    let folder = tempfile::tempdir().unwrap();
    let key = folder.path().join("key");
    let ada = token(&key, &["42", "--name", "Ada"]);
    let server = Server::start(ROCKS, &format!("guests = false\ntoken_keys = [{key:?}]"));
    let join = |token: &str| Client::connect(&server.url, Login::new("impostor").with_token(token));

    let first = join(&ada).unwrap();
    assert_eq!(first.ship_at(0).unwrap().appearance.name.as_deref(), Some("Ada"));
    let player = first.player();
    drop(first);
    server.wait_for_counts(0, 2);
    assert_eq!(join(&token(&key, &["42"])).unwrap().player(), player);
    assert_ne!(join(&token(&key, &["43"])).unwrap().player(), player);

    for (outcome, phrase) in [
        (Client::connect(&server.url, "guest"), "takes no guests"),
        (join(&token(&folder.path().join("other"), &["42"])), "not signed with this server's key"),
        (join("hello"), "not a JWT"),
    ] {
        let error = outcome.unwrap_err();
        assert!(close_code(&error) == CloseCode::TOKEN && error.to_string().contains(phrase), "{error}");
    }
    assert!(!server.process.log().contains(&ada));
}

#[test]
fn flags_win_over_the_settings_for_tokens_and_a_key_file_is_replaced_with_no_restart() {
    let folder = tempfile::tempdir().unwrap();
    let [key, next] = ["key", "next"].map(|name| folder.path().join(name));
    let name = "é".repeat(40);
    let ada = ["42", "--audience", "play", "--issuer", "us", "--name", &name];
    let (old, new) = (token(&key, &ada), token(&next, &ada));
    fs::write(folder.path().join("node.toml"), "token_audience = 'ember'\ntoken_issuer = 'them'").unwrap();
    fs::write(folder.path().join("rocks.toml"), ROCKS).unwrap();
    let args =
        "--config node.toml --scenario rocks.toml --token-key key --token-audience play --token-issuer us";
    let server = Server::start_in(folder, &args.split(' ').collect::<Vec<_>>());
    let join = |token: &str| Client::connect(&server.url, Login::new("").with_token(token));

    assert_eq!(join(&old).unwrap().ship_at(0).unwrap().appearance.name, Some("é".repeat(32)));
    assert!(join(&token(&key, &["42", "--issuer", "us"])).unwrap_err().to_string().contains("another game"));

    fs::remove_file(&key).unwrap();
    wait_until("the complaint", || server.process.log().contains("the last good ones stay in use"));
    join(&old).unwrap();
    fs::rename(next, key).unwrap();
    wait_until("the new key", || server.process.log().contains("token keys are loaded"));
    join(&new).unwrap();
    assert!(join(&old).unwrap_err().to_string().contains("not signed"));
}

#[test]
fn a_server_that_strangers_can_reach_takes_guests_only_if_told_to() {
    for (settings, is_admitted) in [("", false), ("guests = true", true)] {
        let server = Server::start(ROCKS, &format!("public_address = '127.0.0.1:1'\n{settings}"));
        let (log, mut address) = (server.process.log(), discover(&server.url).unwrap());
        address.quic = vec![log.split_once("quic=").unwrap().1.split(' ').next().unwrap().parse().unwrap()];
        let outcome = stigma_client::Connector::new(1).unwrap().join(&address, "").wait_until_joined();
        assert_eq!((outcome.is_ok(), log.contains("nobody can join")), (is_admitted, !is_admitted));
        assert_eq!(server.process.printed().contains("--tokens FILE"), !is_admitted);
    }
}

#[test]
fn one_address_may_be_held_to_a_few_seats() {
    let server = Server::start(ROCKS, "max_clients_per_address = 2");
    let _seated = [server.join(""), server.join("")];
    let error = Client::connect(&server.url, "").unwrap_err();
    assert!(
        matches!(&error, Error::Closed { code: CloseCode::FULL, reason, .. } if reason.contains("this address"))
    );
}

#[test]
fn an_operators_certificate_is_reloaded_under_a_client_and_a_wrong_one_is_named_and_not_used() {
    let folder = tempfile::tempdir().unwrap();
    let [first, second] =
        [(); 2].map(|()| rcgen::generate_simple_self_signed(["play.example".into()]).unwrap());
    let write = |name: &str, pem: String| fs::write(folder.path().join(name), pem).unwrap();
    write("chain.pem", first.cert.pem());
    write("key.pem", first.signing_key.serialize_pem());
    let args = [&FREE_PORTS[..], &["--certificate", "chain.pem", "--private-key", "key.pem"]].concat();
    let mut process = Process::spawn(folder.path(), &args);
    let url = process.url();
    let (hash, client) = (discover(&url).unwrap().certificate_sha256, Client::connect(&url, "").unwrap());

    write("chain.pem", second.cert.pem());
    wait_until("the complaint", || process.log().contains("does not hold the key of the first certificate"));
    assert_eq!(discover(&url).unwrap().certificate_sha256, hash);
    write("key.pem", second.signing_key.serialize_pem());
    wait_until("the new certificate", || discover(&url).unwrap().certificate_sha256 != hash);

    assert_eq!(client.traffic().resumes, 0);
    client.reconnect();
    wait_until("the client to learn the new hash", || client.traffic().resumes == 1);
}
