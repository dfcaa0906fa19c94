//! An etcd that wants TLS, a certificate and a password.

use std::fs;

use etcd_client::{Certificate, ConnectOptions, Identity, Permission, TlsOptions};
use rcgen::{BasicConstraints, CertificateParams, DistinguishedName, DnType, IsCa, Issuer, KeyPair};

use crate::etcd::Etcd;
use crate::fleet::{Fleet, OPERATOR};
use crate::server::wait_until;

const PASSWORD: &str = "open sesame 1234";

#[test]
fn a_node_gets_in_with_its_certificate_and_password_and_logs_neither() {
    let (folder, mut params, key) =
        (tempfile::tempdir().unwrap(), CertificateParams::default(), KeyPair::generate().unwrap());
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    let (authority, issuer) = (params.self_signed(&key).unwrap().pem(), Issuer::new(params, key));
    let (mut params, key) =
        (CertificateParams::new(["127.0.0.1".into()]).unwrap(), KeyPair::generate().unwrap());
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::OrganizationName, "tests");
    let (certificate, key) = (params.signed_by(&key, &issuer).unwrap().pem(), key.serialize_pem());
    let files = [("trusted-ca-file", &authority), ("cert-file", &certificate), ("key-file", &key)];
    let flags = files.map(|(name, pem)| {
        fs::write(folder.path().join(name), pem).unwrap();
        format!("--{name}={}", folder.path().join(name).display())
    });
    let tls = TlsOptions::new()
        .ca_certificate(Certificate::from_pem(&authority))
        .identity(Identity::from_pem(&certificate, &key));
    let etcd = Etcd::new(
        &[&flags[..], &["--client-cert-auth".into()]].concat(),
        ConnectOptions::new().with_tls(tls),
    );
    etcd.with(async |it| {
        for name in ["root", "stigma"] {
            it.user_add(name, PASSWORD, None).await?;
            it.role_add(name).await?;
            it.user_grant_role(name, name).await?;
        }
        it.role_grant_permission("stigma", Permission::read_write("game/").with_prefix()).await?;
        it.auth_enable().await
    });

    let settings = "prefix = 'game'\nauthority = 'trusted-ca-file'\ncertificate = 'cert-file'\nprivate_key = 'key-file'\n\
                    user = 'stigma'\npassword_file = 'etcd.password'";
    let mut fleet = Fleet::on(etcd, folder, settings);
    fleet.write("etcd.password", "open barley");
    let node = fleet.launch("n1", &["--log-json"]);
    wait_until("the refusal", || node.log().contains("authentication failed"));
    fleet.write("etcd.password", &format!("{PASSWORD}\r\n"));
    fleet.enter("n1", node);
    fleet.start(&["n2"]);

    // Its tokens do not outlast a restart.
    fleet.etcd.stop();
    fleet.etcd.start();
    fleet.drain("n2");
    let log = fleet.process("n1").log();
    assert!(log.lines().all(|line| serde_json::from_str::<serde_json::Value>(line).is_ok()));
    assert!(
        ["sesame", "barley", OPERATOR, key.lines().nth(1).unwrap()]
            .iter()
            .all(|secret| !log.contains(secret))
    );
}
