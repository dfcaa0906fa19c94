//! A node's certificate: the operator's own, or a self-signed one in the data directory.

use std::fs::File;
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
use stigma_core::os::owner;
use stigma_platform::text::decode_pem;
use stigma_protocol::wire::CertificateHash;

use crate::error::NodeError;

/// One file holds the key too, so that one rename replaces both.
const FILE_NAME: &str = "certificate.pem";
const FILE_BYTES_MAX: u64 = 64 << 10;
const DAY: Duration = Duration::from_secs(24 * 3600);
/// A browser accepts a certificate by its hash only if it is valid for under 14 days.
const LIFETIME: Duration = DAY.saturating_mul(13);
/// The start is put back by this, for clients whose clocks are behind.
const BACKDATING: Duration = Duration::from_secs(3600);
/// A self-signed certificate with less than this left is replaced.
const REMAINDER_MIN: Duration = DAY.saturating_mul(6);

/// A chain of certificates, and the key of the first.
#[derive(Clone, Debug)]
pub(super) struct Certificate(pub(super) Arc<CertifiedKey>);

impl Certificate {
    /// Reads the operator's own. The two paths may be one.
    pub(super) fn load(chain_path: &Path, key_path: &Path, now: SystemTime) -> Result<Self, NodeError> {
        let wrong = |path: &Path, why: &str, help| NodeError::OwnCertificate {
            path: path.into(),
            why: why.into(),
            help,
        };
        let read = |path: &Path| match read(path) {
            Ok(Some(pem)) => Ok(pem),
            Ok(None) => Err(wrong(path, "does not exist", "check the path")),
            Err(error) => {
                Err(wrong(path, &format!("cannot be read: {error}"), "check that this user may read it"))
            }
        };
        let chain_pem = read(chain_path)?;
        let key_pem = read(key_path)?;
        let chain: Vec<_> =
            CertificateDer::pem_slice_iter(chain_pem.as_bytes()).collect::<Result<_, _>>().map_err(|_| {
                wrong(chain_path, "has a certificate that is damaged or cut short", "copy the file again")
            })?;
        if chain.first().is_none_or(|first| ParsedCertificate::try_from(first).is_err()) {
            let help =
                "give a file with BEGIN CERTIFICATE in it; `openssl x509 -inform der` converts from DER";
            return Err(wrong(chain_path, "holds no X.509 version 3 certificate in PEM", help));
        }
        if key_pem.contains("ENCRYPTED") {
            return Err(wrong(
                key_path,
                "holds a key with a passphrase",
                "`openssl pkey` writes a copy without it",
            ));
        }
        let key = PrivateKeyDer::from_pem_slice(key_pem.as_bytes()).map_err(|_| {
            wrong(
                key_path,
                "holds no private key in PEM",
                "name the file with BEGIN PRIVATE KEY in it as the private key",
            )
        })?;
        let pair = CertifiedKey::from_der(chain, key, &default_provider()).map_err(|error| match error {
            rustls::Error::InconsistentKeys(_) => {
                let why = format!("does not hold the key of the first certificate in {chain_path:?}");
                wrong(
                    key_path,
                    &why,
                    "use the key that was made with it, and put the server's own certificate first",
                )
            }
            _ => wrong(
                key_path,
                "holds a key that is damaged or of an unknown kind",
                "use ECDSA, Ed25519, or RSA of 2,048 bits or more",
            ),
        })?;
        let certificate = Self(Arc::new(pair));
        let help = "renew it, or set this machine's clock right";
        certificate.check_dates(now).map_err(|why| wrong(chain_path, &why, help))?;
        Ok(certificate)
    }

    pub(super) fn sha256(&self) -> CertificateHash {
        let hash = digest(&SHA256, &self.0.cert[0]);
        CertificateHash(hash.as_ref().try_into().expect("SHA-256 has 32 bytes"))
    }

    /// The self-signed ECDSA P-256 certificate in `data_dir`, or a new one if that is missing or near its end.
    pub(super) fn load_or_make(data_dir: &Path, now: SystemTime) -> Result<Self, NodeError> {
        let path = data_dir.join(FILE_NAME);
        let failed = |action, path: &Path, source| NodeError::DataDir { action, path: path.into(), source };
        let unusable = |why: String| NodeError::Certificate { path: path.clone(), why };
        owner::create_folders(data_dir)
            .map_err(|error| failed("make the data directory", data_dir, error))?;

        if let Some(pem) = read(&path).map_err(|error| failed("read", &path, error))? {
            let stored = Self::parse(pem.as_bytes()).map_err(unusable)?;
            if stored.check_dates(now).and(stored.check_dates(now + REMAINDER_MIN)).is_ok() {
                return Ok(stored);
            }
        }
        let pem = make(now).map_err(|error| NodeError::start("make a certificate", error))?;
        write(data_dir, &path, &pem).map_err(|error| failed("write", &path, error))?;
        tracing::info!(path = &*path.to_string_lossy(), "made a new certificate");
        Self::parse(pem.as_bytes()).map_err(unusable)
    }

    fn parse(pem: &[u8]) -> Result<Self, String> {
        let certificate = CertificateDer::from_pem_slice(pem).map_err(|_| "it has no certificate in PEM")?;
        let key = PrivateKeyDer::from_pem_slice(pem).map_err(|_| "it has no private key in PEM")?;
        let pair = CertifiedKey::from_der(vec![certificate], key, &default_provider());
        pair.map(|pair| Self(Arc::new(pair))).map_err(|error| error.to_string())
    }

    fn check_dates(&self, time: SystemTime) -> Result<(), String> {
        let date = |time: UnixTime| {
            humantime::format_rfc3339(SystemTime::UNIX_EPOCH + Duration::from_secs(time.as_secs()))
        };
        // Dates are checked before issuers are, so it does not matter that there is none to trust.
        let verdict = rustls::client::verify_server_cert_signed_by_trust_anchor(
            &ParsedCertificate::try_from(&self.0.cert[0]).map_err(|error| error.to_string())?,
            &RootCertStore::empty(),
            &[],
            UnixTime::since_unix_epoch(time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default()),
            default_provider().signature_verification_algorithms.all,
        );
        match verdict {
            Err(rustls::Error::InvalidCertificate(CertificateError::ExpiredContext {
                not_after, ..
            })) => Err(format!("holds a certificate that expired at {}", date(not_after))),
            Err(rustls::Error::InvalidCertificate(CertificateError::NotValidYetContext {
                not_before,
                ..
            })) => Err(format!("holds a certificate that is not valid until {}", date(not_before))),
            _ => Ok(()),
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

fn read(path: &Path) -> io::Result<Option<String>> {
    let file = match File::open(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        other => other?,
    };
    let mut bytes = Vec::new();
    file.take(FILE_BYTES_MAX).read_to_end(&mut bytes)?;
    decode_pem(&bytes).map(Some)
}

/// Writes all or nothing. A temporary file is made readable by its owner alone.
fn write(folder: &Path, path: &Path, pem: &str) -> io::Result<()> {
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    owner::inherit(file.as_file(), path)?;
    file.write_all(pem.as_bytes())?;
    file.as_file().sync_all()?;
    file.persist(path)?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    fn on_day(folder: &Path, day: u32) -> Result<CertificateHash, NodeError> {
        let now = SystemTime::UNIX_EPOCH + DAY * (20_000 + day);
        Certificate::load_or_make(folder, now).map(|certificate| certificate.sha256())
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
            assert!(matches!(on_day(folder.path(), 0), Err(NodeError::Certificate { .. })), "{damaged}");
            assert_eq!(fs::read_to_string(&path).unwrap(), damaged);
        }
    }

    #[test]
    fn what_is_wrong_with_an_operators_files_is_named() {
        let folder = tempfile::tempdir().unwrap();
        let now = SystemTime::UNIX_EPOCH + DAY * 20_000;
        let split = |time| {
            let pem = make(time).unwrap();
            let (chain, key) = pem.split_at(pem.find("-----BEGIN PRIVATE").unwrap());
            (chain.to_owned(), key.to_owned())
        };
        let load = |chain: &str, key: &str| {
            let paths = ["chain.pem", "key.pem"].map(|name| folder.path().join(name));
            paths.iter().zip([chain, key]).for_each(|(path, text)| fs::write(path, text).unwrap());
            Certificate::load(&paths[0], &paths[1], now)
                .map(|it| it.0.cert.len())
                .map_err(|error| error.to_string())
        };
        let [(chain, key), other, old, early] = [now, now, now - DAY * 14, now + DAY].map(split);
        assert_eq!(load(&format!("\u{feff}{chain}{}", other.0).replace('\n', "\r\n"), &key), Ok(2));
        for (chain, key, complaint) in [
            (&*key, &*chain, "chain.pem\" holds no X.509"),
            (&chain[..200], &key, "damaged or cut short"),
            (&chain, &chain, "key.pem\" holds no private key"),
            (&chain, &key.replace("PRIVATE", "ENCRYPTED PRIVATE"), "passphrase"),
            (&[&*other.0, &chain].concat(), &key, "not hold the key of the first certificate"),
            (&old.0, &old.1, "expired at 2024-10-02T23:00:00Z"),
            (&early.0, &early.1, "not valid until 2024-10-04T23:00:00Z"),
        ] {
            let error = load(chain, key).unwrap_err();
            assert!(error.contains(complaint), "{error}");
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
