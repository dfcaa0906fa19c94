//! A server's settings file.

use std::fs;
use std::path::Path;

use stigma_config::{Error, NodeSettings};

use crate::explanation;

fn load(folder: &Path, text: &str) -> Result<NodeSettings, Error> {
    let path = folder.join("node.toml");
    fs::write(&path, text).unwrap();
    NodeSettings::load(&path)
}

#[test]
fn every_key_is_read_and_paths_start_at_the_file() {
    let folder = tempfile::tempdir().unwrap();
    assert_eq!(load(folder.path(), "").unwrap(), NodeSettings::default());
    let text = r#"
        scenario = "belt.toml"
        data_dir = "../data"
        listen = "[::]:4000"
        http = "localhost:8080"
        public_address = "play.example.com:4000"
        max_clients = 1e3
        threads = 2
        client_timeout_s = 30
        view_bodies = 500
        view_range = "12 km"
    "#;
    let node = load(folder.path(), text).unwrap();
    assert_eq!(node.scenario, Some(folder.path().join("belt.toml")));
    assert_eq!(node.data_dir, Some(folder.path().join("../data")));
    assert_eq!((node.listen, node.http), ("[::]:4000".parse().ok(), "127.0.0.1:8080".parse().ok()));
    assert_eq!(node.public_address.as_deref(), Some("play.example.com:4000"));
    assert_eq!((node.max_clients, node.threads), (Some(1000), Some(2)));
    assert_eq!(node.client_timeout_s, Some(30));
    assert_eq!((node.view_bodies, node.view_range_mm), (Some(500), Some(12_000_000)));
}

#[test]
fn mistakes_get_their_line_and_a_mend() {
    let folder = tempfile::tempdir().unwrap();
    for (line, phrase) in [
        ("data-dir = \"data\"", "did you mean `data_dir`?"),
        ("listen = 4000", "\"127.0.0.1:4000\""),
        ("public_address = \"https://play.example.com\"", "a host and a port"),
        ("view_range = -5", "at least 1 mm"),
        ("threads = 0", "from 1 to 1024"),
        (r#"data_dir = "C:\temp""#, "backslash"),
    ] {
        let said = explanation(&load(folder.path(), &format!("\n{line}")).unwrap_err());
        assert!(said.contains("node.toml:2:") && said.contains(phrase), "{said}");
    }
}
