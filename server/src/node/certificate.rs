//! The self-signed certificate that a node keeps in its data directory.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use aws_lc_rs::digest::{SHA256, digest};
use rustls::crypto::aws_lc_rs::default_provider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::sign::CertifiedKey;
use rustls::{CertificateError, RootCertStore};
use stigma_protocol::wire::CertificateHash;

use super::Error;

/// One file holds the key too, so that one rename replaces both.
const FILE_NAME: &str = "certificate.pem";
const FILE_BYTES_MAX: u64 = 64 << 10;
const DAY: Duration = Duration::from_secs(24 * 3600);
/// A browser accepts a certificate by its hash only if it is valid for under 14 days.
const LIFETIME: Duration = DAY.saturating_mul(13);
/// The start is put back by this, for clients whose clocks are behind.
const BACKDATING: Duration = Duration::from_secs(3600);
/// A certificate with less than this left is replaced at the next start.
const REMAINDER_MIN: Duration = DAY.saturating_mul(6);

/// An ECDSA P-256 certificate and its key.
pub(super) struct Certificate(pub(super) Arc<CertifiedKey>);

impl Certificate {
    /// The one in `data_dir`, or a new one if that is missing or near its end.
    pub(super) fn load_or_make(data_dir: &Path) -> Result<Self, Error> {
        Self::load_or_make_at(data_dir, SystemTime::now())
    }

    pub(super) fn sha256(&self) -> CertificateHash {
        let hash = digest(&SHA256, &self.0.cert[0]);
        CertificateHash(hash.as_ref().try_into().expect("SHA-256 has 32 bytes"))
    }

    fn load_or_make_at(data_dir: &Path, now: SystemTime) -> Result<Self, Error> {
        let path = data_dir.join(FILE_NAME);
        let failed = |action, path: &Path, source| Error::DataDir { action, path: path.into(), source };
        let unusable = |why: String| Error::Certificate { path: path.clone(), why };
        fs::create_dir_all(data_dir).map_err(|error| failed("make the data directory", data_dir, error))?;

        if let Some(pem) = read(&path).map_err(|error| failed("read", &path, error))? {
            let stored = Self::parse(&pem).map_err(unusable)?;
            let is_valid_at = |time| stored.is_valid_at(time).map_err(|error| unusable(error.to_string()));
            if is_valid_at(now)? && is_valid_at(now + REMAINDER_MIN)? {
                return Ok(stored);
            }
        }
        let pem = make(now).map_err(|error| Error::start("make a certificate", error))?;
        write(data_dir, &path, &pem).map_err(|error| failed("write", &path, error))?;
        tracing::info!(?path, "made a new certificate");
        Self::parse(pem.as_bytes()).map_err(unusable)
    }

    fn parse(pem: &[u8]) -> Result<Self, String> {
        let certificate = CertificateDer::from_pem_slice(pem).map_err(|_| "it has no certificate in PEM")?;
        let key = PrivateKeyDer::from_pem_slice(pem).map_err(|_| "it has no private key in PEM")?;
        let pair = CertifiedKey::from_der(vec![certificate], key, &default_provider());
        pair.map(|pair| Self(Arc::new(pair))).map_err(|error| error.to_string())
    }

    fn is_valid_at(&self, time: SystemTime) -> Result<bool, rustls::Error> {
        let mut itself = RootCertStore::empty();
        itself.add(self.0.cert[0].clone())?;
        let verdict = rustls::client::verify_server_cert_signed_by_trust_anchor(
            &ParsedCertificate::try_from(&self.0.cert[0])?,
            &itself,
            &[],
            UnixTime::since_unix_epoch(time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default()),
            default_provider().signature_verification_algorithms.all,
        );
        match verdict {
            Err(rustls::Error::InvalidCertificate(
                CertificateError::ExpiredContext { .. } | CertificateError::NotValidYetContext { .. },
            )) => Ok(false),
            other => other.map(|()| true),
        }
    }
}

fn make(now: SystemTime) -> Result<String, rcgen::Error> {
    let key = rcgen::KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)?;
    let mut params = rcgen::CertificateParams::new(["stigma".to_owned()])?;
    params.distinguished_name.push(rcgen::DnType::CommonName, "Stigma");
    params.not_before = time::OffsetDateTime::from(now) - BACKDATING;
    params.not_after = params.not_before + LIFETIME;
    Ok(params.self_signed(&key)?.pem() + &key.serialize_pem())
}

fn read(path: &Path) -> io::Result<Option<Vec<u8>>> {
    let file = match File::open(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        other => other?,
    };
    let mut bytes = Vec::new();
    file.take(FILE_BYTES_MAX).read_to_end(&mut bytes)?;
    Ok(Some(bytes))
}

/// Writes all or nothing. A temporary file is made readable by its owner alone.
fn write(folder: &Path, path: &Path, pem: &str) -> io::Result<()> {
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(pem.as_bytes())?;
    file.as_file().sync_all()?;
    file.persist(path)?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn on_day(folder: &Path, day: u32) -> Result<CertificateHash, Error> {
        let now = SystemTime::UNIX_EPOCH + DAY * (20_000 + day);
        Certificate::load_or_make_at(folder, now).map(|certificate| certificate.sha256())
    }

    #[test]
    fn a_certificate_is_kept_until_it_is_near_its_end_or_from_the_future() {
        let folder = tempfile::tempdir().unwrap();
        let [first, kept, renewed, kept_again, rewound] =
            [0, 6, 7, 8, 1].map(|day| on_day(&folder.path().join("new/data"), day).unwrap());
        assert_eq!((first, renewed), (kept, kept_again));
        assert!(first != renewed && renewed != rewound);
    }

    #[test]
    fn a_damaged_file_is_reported_and_left_alone() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join(FILE_NAME);
        let [one, other] = [(); 2].map(|()| make(SystemTime::now()).unwrap());
        let key_at = |pem: &str| pem.find("-----BEGIN PRIVATE").unwrap();
        let mismatched = [&one[..key_at(&one)], &other[key_at(&other)..]].concat();
        for damaged in ["", "hello", &one[..key_at(&one)], &one[key_at(&one)..], &mismatched] {
            fs::write(&path, damaged).unwrap();
            assert!(matches!(on_day(folder.path(), 0), Err(Error::Certificate { .. })), "{damaged}");
            assert_eq!(fs::read_to_string(&path).unwrap(), damaged);
        }
    }

    #[cfg(unix)]
    #[test]
    fn only_its_owner_can_read_the_key() {
        use std::os::unix::fs::PermissionsExt;

        let folder = tempfile::tempdir().unwrap();
        on_day(folder.path(), 0).unwrap();
        assert_eq!(fs::metadata(folder.path().join(FILE_NAME)).unwrap().permissions().mode() & 0o077, 0);
    }
}
