//! The certificates by which a cluster's nodes know each other.

use std::collections::BTreeSet;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use quinn::crypto::rustls::{QuicClientConfig, QuicServerConfig};
use rcgen::{
    BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair,
    KeyUsagePurpose,
};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use rustls::server::{ParsedCertificate, WebPkiClientVerifier};
use rustls::{ClientConfig, RootCertStore, ServerConfig};
use stigma_core::Error;
use stigma_core::cluster::CLUSTER_ALPN;
use stigma_core::error::setup_error;
use stigma_core::os::{owner, read_file};
use stigma_platform::text::decode_pem;

const AUTHORITY_NAME: &str = "authority.pem";
const AUTHORITY_KEY_NAME: &str = "authority.key";
/// Ten years.
const LIFETIME: time::Duration = time::Duration::days(3653);

/// What a node shows to the others, and whom it trusts.
pub(crate) struct Credentials {
    pub(super) server: Arc<QuicServerConfig>,
    pub(super) client: Arc<QuicClientConfig>,
}

/// A node's name as its certificate has it.
pub(super) fn host_name(node: &str) -> String {
    format!("{node}.node.stigma")
}

/// Whether a certificate is made out to a node.
pub(super) fn is_for(certificate: &CertificateDer, node: &str) -> bool {
    let both = ParsedCertificate::try_from(certificate).ok().zip(ServerName::try_from(host_name(node)).ok());
    both.is_some_and(|(certificate, name)| rustls::client::verify_server_name(&certificate, &name).is_ok())
}

fn node_path(folder: &Path, node: &str) -> PathBuf {
    folder.join(format!("node-{node}.pem"))
}

fn refusal(path: &Path, why: impl std::fmt::Display) -> Error {
    let help = "`certs --dir DIR NODE...` makes a cluster's authority, and a certificate for each node";
    setup_error(format!("cannot use {path:?}: {why}"), help)
}

fn read_pem(path: &Path) -> Result<String, Error> {
    read_file(path).and_then(|bytes| decode_pem(&bytes)).map_err(|error| refusal(path, error))
}

impl Credentials {
    pub(crate) fn load(folder: &Path, node: &str) -> Result<Self, Error> {
        let path = node_path(folder, node);
        Self::parse(read_pem(&folder.join(AUTHORITY_NAME))?.as_bytes(), read_pem(&path)?.as_bytes(), node)
            .map_err(|why| refusal(&path, why))
    }

    /// Credentials under a new authority that is not kept, for the nodes of one process.
    pub(super) fn throwaway(nodes: &[String]) -> Result<Vec<Self>, Box<dyn std::error::Error>> {
        let key = KeyPair::generate()?;
        let authority = authority().self_signed(&key)?.pem();
        nodes
            .iter()
            .map(|node| Self::parse(authority.as_bytes(), certify(node, &key)?.as_bytes(), node))
            .collect()
    }

    fn parse(authority: &[u8], own: &[u8], node: &str) -> Result<Self, Box<dyn std::error::Error>> {
        let mut roots = RootCertStore::empty();
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        // The file may have several authorities, so that one can be replaced node by node.
        for certificate in CertificateDer::pem_slice_iter(authority) {
            roots.add(certificate?)?;
        }
        let certificate =
            CertificateDer::from_pem_slice(own).map_err(|_| "it holds no certificate in PEM")?;
        let key = PrivateKeyDer::from_pem_slice(own).map_err(|_| "it holds no private key in PEM")?;
        if !is_for(&certificate, node) {
            return Err("it is made out to another node".into());
        }
        let roots = Arc::new(roots);
        let versions = [&rustls::version::TLS13];
        let verifier =
            WebPkiClientVerifier::builder_with_provider(roots.clone(), provider.clone()).build()?;
        let is_trusted = verifier.verify_client_cert(&certificate, &[], rustls::pki_types::UnixTime::now());
        is_trusted.map_err(|error| format!("{AUTHORITY_NAME} does not vouch for it ({error})"))?;
        let mut server = ServerConfig::builder_with_provider(provider.clone())
            .with_protocol_versions(&versions)?
            .with_client_cert_verifier(verifier)
            .with_single_cert(vec![certificate.clone()], key.clone_key())?;
        let mut client = ClientConfig::builder_with_provider(provider)
            .with_protocol_versions(&versions)?
            .with_root_certificates(roots)
            .with_client_auth_cert(vec![certificate], key)?;
        server.alpn_protocols = vec![CLUSTER_ALPN.into()];
        client.alpn_protocols = vec![CLUSTER_ALPN.into()];
        Ok(Self { server: Arc::new(server.try_into()?), client: Arc::new(client.try_into()?) })
    }
}

fn valid_from_now(mut params: CertificateParams, name: &str) -> CertificateParams {
    // A day early, for clocks that are behind.
    params.not_before = time::OffsetDateTime::now_utc() - time::Duration::DAY;
    params.not_after = params.not_before + LIFETIME;
    params.distinguished_name.push(DnType::CommonName, name);
    params
}

fn authority() -> CertificateParams {
    let mut params = valid_from_now(CertificateParams::default(), "Stigma cluster authority");
    params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
    params
}

/// A certificate and its key, in PEM.
fn certify(node: &str, authority_key: &KeyPair) -> Result<String, rcgen::Error> {
    let mut params = valid_from_now(CertificateParams::new([host_name(node)])?, node);
    let key = KeyPair::generate()?;
    params.extended_key_usages =
        vec![ExtendedKeyUsagePurpose::ServerAuth, ExtendedKeyUsagePurpose::ClientAuth];
    let certificate = params.signed_by(&key, &Issuer::new(authority(), authority_key))?;
    Ok(certificate.pem() + &key.serialize_pem())
}

/// Makes what a folder lacks of an authority and these nodes' certificates, and gives the new files. It replaces none.
pub(crate) fn issue(folder: &Path, nodes: &[String]) -> Result<Vec<PathBuf>, Error> {
    let mut made = Vec::new();
    let key_path = folder.join(AUTHORITY_KEY_NAME);
    let public_path = folder.join(AUTHORITY_NAME);
    let mut write = |path: &Path, pem: Result<String, rcgen::Error>| {
        let mut options = fs::File::options();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(
            &mut options,
            if path == public_path { 0o644 } else { 0o600 },
        );
        let written = pem.map_err(io::Error::other).and_then(|pem| {
            owner::create_folders(folder)?;
            let mut file = options.write(true).create_new(true).open(path)?;
            // No node needs the authority's key, so that stays with whoever made it.
            let owned = if path == key_path { Ok(()) } else { owner::inherit(&file, path) };
            owned
                .and_then(|()| file.write_all(pem.as_bytes()))
                .and_then(|()| file.sync_all())
                .inspect_err(|_| _ = fs::remove_file(path))
        });
        written.map(|()| made.push(path.into())).map_err(|error| refusal(path, error))
    };
    let missing: BTreeSet<_> = nodes.iter().filter(|node| !node_path(folder, node).exists()).collect();
    if !public_path.exists() && !key_path.exists() {
        write(&key_path, KeyPair::generate().map(|key| key.serialize_pem()))?;
    } else if public_path.exists() && missing.is_empty() {
        return Ok(made);
    }
    let pem = read_pem(&key_path)?;
    let key = KeyPair::from_pem(&pem).map_err(|error| refusal(&key_path, error))?;
    if !public_path.exists() {
        write(&public_path, authority().self_signed(&key).map(|it| it.pem()))?;
    }
    missing.into_iter().try_for_each(|node| write(&node_path(folder, node), certify(node, &key)))?;
    Ok(made)
}
