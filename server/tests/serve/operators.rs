//! An operator's tools beside real servers: as root, over HTTPS, and on a cluster's backup.

use std::fs;
use std::path::Path;
use std::process::Command;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair};
use serde_json::Value;

use crate::ports::reserve_ports;
use crate::rig::{Cluster, NAMES};
use crate::server::{Process, ROCKS, STIGMA, Server, stigma, wait_until};

/// Root gives the directory to another user first. Anyone else can only see that all stays theirs.
#[cfg(unix)]
#[test]
fn all_that_is_made_in_a_data_directory_belongs_to_its_owner() {
    use std::os::unix::fs::{MetadataExt, chown};
    use std::path::PathBuf;

    fn walk(path: &Path) -> Vec<PathBuf> {
        let inside = fs::read_dir(path).into_iter().flatten().flat_map(|entry| walk(&entry.unwrap().path()));
        inside.chain([path.into()]).collect()
    }
    let owner = |path: &Path| path.metadata().map(|it| (it.uid(), it.gid())).unwrap();
    let temporary = tempfile::tempdir().unwrap();
    let (folder, service) = (temporary.path(), temporary.path().join("service"));
    fs::create_dir(&service).unwrap();
    if rustix::process::geteuid().is_root() {
        chown(&service, Some(10_001), Some(10_002)).unwrap();
    } else {
        // Not `eprintln!`, which a test that passes would swallow.
        let note = b"note: skipped the half of the test of a data directory's owner that needs root\n";
        std::io::Write::write_all(&mut std::io::stderr(), note).unwrap();
    }
    let assert_owned = |names: &[&str]| {
        let all = walk(&service);
        assert!(names.iter().all(|name| all.contains(&service.join(name))), "{all:?}");
        for path in all.iter().filter(|path| !path.ends_with("authority.key")) {
            assert_eq!(owner(path), owner(&service), "{path:?}");
        }
    };

    fs::write(folder.join("rocks.toml"), ROCKS).unwrap();
    stigma(folder, "run rocks.toml --ticks 1 --save monday.save").unwrap();
    for more in ["service", "service --replace", "service/new/west"] {
        stigma(folder, &format!("restore monday.save --data-dir {more}")).unwrap();
        assert_owned(&["lock", "universe/0000000001.save", "universe/0000000001.journal"]);
    }
    for data_dir in ["service", "service/first"] {
        let mut process =
            Process::spawn(folder, &[&crate::server::FREE_PORTS[..], &["--data-dir", data_dir]].concat());
        process.url();
        assert_eq!(process.stop().code(), Some(0));
        assert_owned(&["certificate.pem", "operator.token", "universe/0000000002.save"]);
    }
    let mut cluster =
        trial_cluster(folder, &format!("--data-dir service/trial --cluster-port {}", reserve_ports(2)));
    assert_eq!(cluster.stop().code(), Some(0));
    assert_owned(&["trial/cluster.toml", "trial/certs/node-n1.pem", "trial/n2/lock"]);

    // Secrets that the service has no need of stay with whoever asked for them.
    stigma(folder, "backup service/tuesday.save --data-dir service").unwrap();
    for name in ["tuesday.save", "trial/certs/authority.key"] {
        assert_eq!(owner(&service.join(name)), owner(folder), "{name}");
    }
}

#[test]
fn ctl_believes_a_servers_own_certificate_only_when_it_is_given_that_one() {
    let (server, other) = (Server::start(ROCKS, "https = '127.0.0.1:0'"), Server::start(ROCKS, ""));
    let (folder, url) = (server.folder.path(), server.process.printed_after("Over TLS:"));
    fs::copy(other.folder.path().join("stigma-data/certificate.pem"), folder.join("other.pem")).unwrap();
    let ctl = |more: &str| stigma(folder, &format!("ctl --url {url} {more}"));
    for more in ["zones", "zones --cacert other.pem"] {
        let refusal = ctl(more).unwrap_err();
        assert!(refusal.contains("cannot trust") && refusal.contains("--cacert"), "{refusal}");
    }
    assert!(ctl("zones --cacert node.toml").unwrap_err().contains("holds no certificate"));
    ctl("backup monday.save --cacert other.pem --cacert stigma-data/certificate.pem").unwrap();
    assert!(stigma(folder, "inspect monday.save").unwrap().contains("2 bodies"));
    let plain = stigma(folder, &format!("ctl --url {} zones --cacert other.pem", server.url));
    assert!(plain.unwrap_err().contains("in the clear"));
}

/// Writes `authority.pem`, and `server.pem` for `host` under it.
fn certify(folder: &Path, host: &str) {
    let mut params = CertificateParams::default();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.distinguished_name.push(rcgen::DnType::CommonName, "Studio");
    let authority = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();
    let key = KeyPair::generate().unwrap();
    let own = CertificateParams::new([host.to_owned()]).unwrap().signed_by(&key, &authority).unwrap();
    fs::write(folder.join("authority.pem"), authority.pem()).unwrap();
    fs::write(folder.join("server.pem"), own.pem() + &key.serialize_pem()).unwrap();
}

const WITH_TLS: [&str; 4] = ["--https", "127.0.0.1:0", "--certificate", "server.pem"];

#[test]
fn an_authority_vouches_for_a_server_only_under_its_name() {
    for (host, is_trusted) in [("127.0.0.1", true), ("other.invalid", false)] {
        let folder = tempfile::tempdir().unwrap();
        certify(folder.path(), host);
        let server = Server::start_in(folder, &WITH_TLS);
        let order = format!("ctl --url {} zones", server.process.printed_after("Over TLS:"));
        let outcome = stigma(server.folder.path(), &format!("{order} --cacert authority.pem"));
        assert_eq!(
            outcome.as_ref().err().map(|it| it.contains("cannot trust")),
            (!is_trusted).then_some(true)
        );
    }
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "only on Linux do the system's authorities come from a file")]
fn so_does_one_of_the_systems_authorities() {
    for (host, is_trusted) in [("127.0.0.1", true), ("other.invalid", false)] {
        let folder = tempfile::tempdir().unwrap();
        certify(folder.path(), host);
        let server = Server::start_in(folder, &WITH_TLS);
        let mut command = Command::new(STIGMA);
        command.args(["ctl", "--url", &server.process.printed_after("Over TLS:"), "zones"]);
        command.env("SSL_CERT_FILE", "authority.pem").current_dir(&server.folder);
        assert_eq!(command.output().unwrap().status.success(), is_trusted);
    }
}

#[test]
fn a_backup_that_begins_over_https_asks_no_node_in_the_clear_unless_it_is_told_to() {
    let mut cluster = Cluster::prepare(&[STIGMA.into(), STIGMA.into()], ROCKS);
    certify(cluster.folder.path(), "127.0.0.1");
    (0..2).for_each(|at| cluster.start_with(at, &WITH_TLS));
    cluster.wait_until_whole();
    let [west, east] = [0, 1].map(|at| cluster.nodes[at].0.printed_after("Over TLS:"));
    let backup = |more: &str| {
        cluster.run(
            0,
            &format!("ctl --url {west} --operator-token operator.token --cacert authority.pem backup {more}"),
        )
    };
    assert!(backup("monday").unwrap_err().contains("--node-url east=https://"));
    backup(&format!("monday --node-url east={east}")).unwrap();
    backup(&format!("tuesday --node-url east={}", cluster.url(1))).unwrap();
}

#[test]
fn a_clusters_backup_is_inspected_as_a_whole() {
    let cluster = Cluster::new(ROCKS);
    let (folder, tick) = (cluster.folder.path(), cluster.ctl(0, "backup monday").unwrap()["tick"].clone());
    let said = stigma(folder, "inspect monday").unwrap();
    assert!(said.contains(&format!("tick {tick} of 2 nodes")) && said.contains("east.save"), "{said}");
    let export: Value = serde_json::from_str(&stigma(folder, "inspect monday --json").unwrap()).unwrap();
    let shares = NAMES.map(|name| &export["nodes"][name]);
    assert!(export["tick"] == tick && shares.iter().all(|share| share["tick"] == tick));
    let lists = shares.iter().map(|share| &share["bodies"]).chain([&export["between_nodes"]]);
    assert_eq!(lists.map(|it| it.as_array().unwrap().len()).sum::<usize>(), 2);
    assert_eq!(stigma(folder, "check monday --determinism 8").unwrap().matches(": ok").count(), 2);
    for command in ["run monday --ticks 1", "replay monday"] {
        assert!(stigma(folder, command).unwrap_err().contains("name one node's save"), "{command}");
    }
    stigma(folder, "run monday/east.save --ticks 1").unwrap();

    let assert_refused = |phrase: &str| {
        for command in ["inspect monday", "inspect monday --json", "check monday"] {
            let refusal = stigma(folder, command).unwrap_err();
            assert!(refusal.contains(phrase), "{command}: {refusal}");
        }
    };
    let share = folder.join("monday/east.save");
    cluster.ctl(0, "backup tuesday").unwrap();
    fs::copy(folder.join("tuesday/east.save"), &share).unwrap();
    assert_refused("is not east's share");
    fs::write(&share, &fs::read(&share).unwrap()[..100]).unwrap();
    assert_refused("cut short");
    fs::remove_file(&share).unwrap();
    assert_refused("east.save");
}

fn launch_trial_cluster(folder: &Path, more: &str) -> Process {
    fs::write(folder.join("rocks.toml"), ROCKS).unwrap();
    let args = format!("cluster --scenario rocks.toml --http 127.0.0.1:0 {more}");
    Process::start(Command::new(STIGMA).args(args.split_whitespace()), folder)
}

fn trial_cluster(folder: &Path, more: &str) -> Process {
    let mut process = launch_trial_cluster(folder, more);
    wait_until("the cluster to start", || {
        assert_eq!(process.child.try_wait().unwrap(), None, "the cluster has exited");
        process.printed().contains("To look inside")
    });
    process
}

#[test]
fn a_trial_cluster_takes_the_ports_that_it_is_given() {
    let folder = tempfile::tempdir().unwrap();
    let port = reserve_ports(4);
    let process =
        trial_cluster(folder.path(), &format!("--listen 127.0.0.1:{port} --cluster-port {}", port + 2));
    let printed = process.printed();
    let urls = printed.split_whitespace().filter(|word| word.starts_with("http://")).take(2);
    let found: Vec<_> = urls.map(|url| stigma_client::discover(url).unwrap().quic[0].port()).collect();
    assert_eq!(found, [port, port + 1]);
    let settings = fs::read_to_string(folder.path().join("stigma-cluster/cluster.toml")).unwrap();
    assert!([2, 3].iter().all(|more| settings.contains(&format!("127.0.0.1:{}", port + more))), "{settings}");

    for (more, code, phrase) in [
        ("--listen 127.0.0.1:65535", 2, "over 65535"),
        (&format!("--listen 127.0.0.1:{port} --cluster-port {}", port + 1), 2, "overlap"),
        (&format!("--cluster-port {port}"), 1, "another with --cluster-port"),
    ] {
        let mut refused = launch_trial_cluster(folder.path(), &format!("--data-dir other {more}"));
        assert!(refused.wait().code() == Some(code) && refused.log().contains(phrase), "{more}");
    }
}
