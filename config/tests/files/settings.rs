//! A server's settings file.

use std::fs;
use std::path::Path;

use stigma_config::{Error, FixedNode, KeyLocation, NodeSettings};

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
        public_url = "HTTPS://West.example.com:443/play"
        trusted_proxies = ["10.0.0.0/8", "2001:db8::1"]
        max_clients = 1e3
        threads = 2
        client_timeout_s = 30
        view_bodies = 500
        view_range = "12 km"
        open_views = true
        events_mib = 64
    "#;
    let node = load(folder.path(), text).unwrap();
    assert_eq!(node.scenario, Some(folder.path().join("belt.toml")));
    assert_eq!(node.data_dir, Some(folder.path().join("../data")));
    assert_eq!((node.listen, node.http), ("[::]:4000".parse().ok(), "127.0.0.1:8080".parse().ok()));
    assert_eq!(node.public_address.as_deref(), Some("play.example.com:4000"));
    assert_eq!(node.public_url.as_deref(), Some("https://west.example.com/play"));
    assert_eq!(node.trusted_proxies, ["10.0.0.0/8", "2001:db8::1/128"].map(|it| it.parse().unwrap()));
    assert_eq!((node.max_clients, node.threads), (Some(1000), Some(2)));
    assert_eq!(node.client_timeout_s, Some(30));
    assert_eq!((node.view_bodies, node.view_range_mm), (Some(500), Some(12_000_000)));
    assert_eq!((node.open_views, node.events_mib), (Some(true), Some(64)));
}

#[test]
fn a_token_key_is_a_file_a_url_or_a_table_in_a_file_and_in_a_variable() {
    let folder = tempfile::tempdir().unwrap();
    let url = "https://login.example/keys";
    let keys = format!("['{url}', {{ key = '{url}', require_audience = false, audience = ['a', 'b'] }}]");
    let node = load(folder.path(), &format!("token_keys = {keys}\ntoken_issuer = '7'")).unwrap();
    assert_eq!(node.token_keys[0].location, KeyLocation::Url(url.into()));
    assert_eq!(node.token_keys.iter().map(|it| it.requires_audience).collect::<Vec<_>>(), [true, false]);
    let rules = node.token_keys[1].rules.or(&node.token_rules());
    assert_eq!((rules.audiences, rules.issuer), (vec!["a".into(), "b".into()], Some("7".into())));

    let with = |keys: &str| {
        NodeSettings::default().with_variables(|name| match name {
            "STIGMA_TOKEN_KEYS" => Some(keys.into()),
            "STIGMA_TOKEN_ISSUER" => Some("7".into()),
            _ => None,
        })
    };
    assert_eq!(with(&keys).unwrap(), node);
    assert_eq!(with(url).unwrap().token_keys, node.token_keys[..1]);
    for (keys, phrase) in [("{ key = 'hunter2' }", "no such file"), ("{ kye = 'hunter2' }", "a mistake")] {
        let said = explanation(&with(keys).unwrap_err());
        assert!(said.contains(phrase) && !said.contains("hunter2"), "{said}");
    }

    let node = load(folder.path(), "[[token_keys]]\nkey = 'a.key'").unwrap();
    assert_eq!(node.token_keys[0].file(), Some(&folder.path().join("a.key")));
    assert_eq!(KeyLocation::from(Path::new("C://a.key").to_owned()), KeyLocation::File("C://a.key".into()));
}

#[test]
fn mistakes_get_their_line_and_a_mend() {
    let folder = tempfile::tempdir().unwrap();
    for (line, phrase) in [
        ("data-dir = \"data\"", "did you mean `data_dir`?"),
        ("listen = 4000", "\"127.0.0.1:4000\""),
        ("public_address = \"https://play.example.com\"", "a host and a port"),
        ("public_url = 'west.example.com'", "\"https://west.play.example\""),
        ("public_url = '//west.example.com'", "\"/west\""),
        ("public_url = 'wss://west.example.com'", "\"https://west.play.example\""),
        (&format!("public_url = '/{}'", "a".repeat(512)), "at most 512 bytes"),
        ("trusted_proxies = 'proxy.example.com'", "\"10.0.0.0/8\""),
        ("view_range = -5", "at least 1 mm"),
        ("events_mib = 63", "from 64 to"),
        ("token_audience = []", "the game's name"),
        ("token_issuer = ''", "this is empty"),
        ("token_keys = { audience = 'play' }", "`key`"),
        ("token_keys = [{ kye = 'a' }]", "did you mean `key`?"),
        ("token_keys = [5]", "a path or a table, not `5`"),
        ("store = 'yes'", "true or false"),
        ("threads = 1.5", "a whole number"),
        ("view_range = '5 kg'", "needs a length"),
        ("private_key = 'a'", "needs its `certificate`"),
        ("cluster = { node = [] }", "missing field `certificates`"),
        ("cluster = { certificates = 'c' }", "has no `node`"),
        ("threads = 0", "from 1 to 1024"),
        (r#"data_dir = "C:\temp""#, "backslash"),
    ] {
        let said = explanation(&load(folder.path(), &format!("\n{line}")).unwrap_err());
        assert!(said.contains("node.toml:2:") && said.contains(phrase), "{said}");
    }
}

#[test]
fn the_manuals_cluster_is_read_and_a_map_with_a_gap_or_an_overlap_is_not() {
    let folder = tempfile::tempdir().unwrap();
    let text = include_str!("../../../docs/cluster.md")
        .split("```toml")
        .nth(1)
        .unwrap()
        .split("```")
        .next()
        .unwrap();
    let cluster = load(folder.path(), text).unwrap().cluster.unwrap();
    assert_eq!((cluster.certificates, cluster.lead_ticks), (folder.path().join("certs"), 2));
    assert_eq!(cluster.nodes[1], FixedNode { name: "east".into(), address: "10.0.0.2:4434".into() });
    for (right, wrong, phrase) in [
        ("[0, inf]", "[\"1 km\", inf]", "0 regions have the point [0 m, -inf]"),
        ("[0, inf]", "[-5, inf]", "2 regions have the point [-5 m, -inf]"),
        ("[0, inf]", "[0, inf]\ny = [0, inf]", "0 regions"),
        ("[0, inf]", "[inf, 0]", "this region is empty"),
        ("\"east\"", "\"west\"", "the node west has this already"),
        ("\"east\"", "\"../East\"", "small letters"),
    ] {
        let said = explanation(&load(folder.path(), &text.replace(right, wrong)).unwrap_err());
        assert!(said.contains(phrase), "{said}");
    }
}

#[test]
fn keys_that_do_not_go_together_are_refused_at_the_line_of_the_one_at_fault() {
    let folder = tempfile::tempdir().unwrap();
    let node = |name: &str| format!("[[cluster.node]]\nname = '{name}'\naddress = 'a:1'\n");
    for (rest, line) in [
        (node("a") + &node("b"), 8),
        (format!("balance_after_s = 5\n{}", node("a")), 3),
        ("[cluster.etcd]\nendpoints = 'http://a:1'\nuser = 'me'".into(), 5),
    ] {
        let error = load(folder.path(), &format!("[cluster]\ncertificates = 'certs'\n{rest}")).unwrap_err();
        assert_eq!(error.line(), Some(line), "{error}");
    }
}

#[test]
fn variables_win_over_the_file_and_never_show_a_secret() {
    let folder = tempfile::tempdir().unwrap();
    let file = load(folder.path(), "threads = 1\nlinger_s = 5\nguests = true").unwrap();
    let with = |all: &[(&str, &str)]| {
        file.clone().with_variables(|name| Some(all.iter().find(|it| it.0 == name)?.1.to_owned()))
    };
    let settings = with(&[
        ("STIGMA_THREADS", " 2\r\n"),
        ("STIGMA_LINGER_S", ""),
        ("STIGMA_GUESTS", "false"),
        ("STIGMA_NODE", "7"),
        ("STIGMA_LISTEN", "[::]:4000"),
        ("STIGMA_VIEW_RANGE", "12 km"),
        ("STIGMA_DATA_DIR", r"C:\new\it's"),
        ("STIGMA_ALLOWED_ORIGINS", r#"["https://a.example", "https://b.example"]"#),
        ("STIGMA_CLUSTER", "{ certificates = 'certs', node = [{ name = '7', address = 'a:1' }] }"),
    ]);
    let same = "threads = 2\nlinger_s = 5\nguests = false\nnode = '7'\nlisten = '[::]:4000'\nview_range = 12000\n\
                allowed_origins = ['https://a.example', 'https://b.example']";
    let (mut settings, mut same) = (settings.unwrap(), load(folder.path(), same).unwrap());
    assert_eq!(
        settings.cluster.take().unwrap().nodes,
        [FixedNode { name: "7".into(), address: "a:1".into() }]
    );
    same.data_dir = Some(r"C:\new\it's".into());
    assert_eq!(settings, same);

    for (name, text) in
        [("STIGMA_THREADS", "many"), ("STIGMA_THREADS", "0"), ("STIGMA_THREADS", "2\nguests = false")]
    {
        assert!(explanation(&with(&[(name, text)]).unwrap_err()).contains(name));
    }
    for text in ["hunter2", "hunter2\nmore"] {
        let said = explanation(&with(&[("STIGMA_OPERATOR_TOKEN", text)]).unwrap_err());
        assert!(said.contains("no such file") && !said.contains("hunter2"), "{said}");
    }
}

#[test]
fn etcd_is_read_as_the_manual_has_it_and_no_mistake_shows_a_password() {
    let (folder, manual) = (tempfile::tempdir().unwrap(), include_str!("../../../docs/cluster.md"));
    let section = manual.split_once("## Clusters on etcd").unwrap().1;
    let text = section.split("```toml").nth(1).unwrap().split("```").next().unwrap();
    let etcd = load(folder.path(), text).unwrap().cluster.unwrap().etcd.unwrap();
    assert_eq!((etcd.endpoints.len(), etcd.lease_s, &*etcd.prefix), (3, 4, "stigma"));
    assert_eq!(etcd.authority, Some(folder.path().join("etcd-ca.pem")));
    for (right, wrong, phrase) in [
        ("https://etcd-1", "http://etcd-1", "all with one scheme"),
        ("https://", "http://", "this needs TLS"),
        ("https://etcd-1", "etcd-1", "this is no endpoint"),
        ("https://etcd-1", "https://me:hunter2@etcd-1", "no user or path"),
        ("authority =", "password = 'hunter2'\nauthority =", "password_file"),
        ("authority =", "user = 'me'\nauthority =", "`user` needs `password_file`"),
        ("authority =", "lease_s = 1\nauthority =", "lease_s"),
        ("[cluster.etcd]", "node = []\n[cluster.etcd]", "nodes find their own regions"),
    ] {
        let said = explanation(&load(folder.path(), &text.replace(right, wrong)).unwrap_err());
        assert!(said.contains(phrase) && !said.contains("hunter2"), "{said}");
    }
}
