//! Files that hold a secret or a key.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;

use stigma_core::os::owner;
use stigma_platform::text::{NotExact, Text};

use super::error::KeyError;

/// A shorter secret could be found by trying guesses against any one token.
pub(super) const SECRET_BYTES_MIN: usize = 32;
/// The most that is read of a file or a download. It is room for the largest set of keys, each with its certificate.
pub(super) const KEYS_BYTES_MAX: u64 = 256 << 10;

/// Writes a new secret that only its owner can read, unless the file exists.
pub(crate) fn create_secret(path: &Path) -> io::Result<()> {
    if path.exists() {
        return Ok(());
    }
    let mut secret = [0; 32];
    aws_lc_rs::rand::fill(&mut secret).map_err(|_| io::Error::other("the system has no random numbers"))?;
    // It gets its name only once it is whole.
    let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
    owner::inherit(file.as_file(), path)?;
    writeln!(file, "{}", hex::encode(secret))?;
    file.as_file().sync_all()?;
    match file.persist_noclobber(path) {
        Err(failure) if failure.error.kind() != io::ErrorKind::AlreadyExists => Err(failure.error),
        _ => Ok(()),
    }
}

/// A secret that can be sent in an HTTP header.
pub(crate) fn read_password(path: &Path) -> Result<String, KeyError> {
    match read(path)? {
        KeyFile::Secret(secret) if secret.iter().all(u8::is_ascii_graphic) => {
            Ok(secret.into_iter().map(char::from).collect())
        }
        _ => Err(KeyError::Unusable { path: path.into(), why: "is not one word of ASCII" }),
    }
}

pub(super) enum KeyFile {
    Secret(Vec<u8>),
    Public(String),
    Jwks(String),
    Private(Vec<u8>),
}

pub(super) fn read(path: &Path) -> Result<KeyFile, KeyError> {
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(KEYS_BYTES_MAX + 1).read_to_end(&mut bytes));
    read.map_err(|source| KeyError::Read { path: path.into(), source })?;
    let unusable = |why| Err(KeyError::Unusable { path: path.into(), why });
    if bytes.len() as u64 > KEYS_BYTES_MAX {
        return unusable("is larger than 256 KiB");
    }
    let text = match Text::decode(&bytes).exact() {
        Ok(text) => text,
        // Raw bytes may be a public key in DER, and anyone could sign with that as a secret.
        Err(NotExact::Malformed) => {
            return unusable("is not text; save it as UTF-8, or convert a key in DER to PEM");
        }
        Err(other) => return unusable(other.why()),
    };
    // White space round the text is no part of the key.
    let text = text.trim();
    match text {
        _ if text.contains("PRIVATE KEY-----") => Ok(KeyFile::Private(text.into())),
        // A set that is empty or half written, or a provider's other JSON, must not pass for a secret.
        _ if text.contains("\"kty\"")
            || text.strip_prefix('{').is_some_and(|it| it.trim_start().starts_with('"')) =>
        {
            Ok(KeyFile::Jwks(text.into()))
        }
        // A URL is as public as what it points to.
        _ if text.starts_with("https://") || text.starts_with("http://") => {
            unusable("holds a URL, which belongs in the settings")
        }
        // Anything in PEM may be public, and so must never serve as a secret.
        _ if text.contains("-----BEGIN") || text.starts_with("ssh-") => Ok(KeyFile::Public(text.into())),
        // How DER starts in base64, for a P-256, P-384, Ed25519 or RSA key.
        _ if ["MFkwEwYH", "MHYwEAYH", "MCowBQYD", "MIGfMA0G", "MIIB", "MIIC"]
            .iter()
            .any(|it| text.starts_with(it)) =>
        {
            unusable("is a public key without its BEGIN and END lines")
        }
        _ if text.len() < SECRET_BYTES_MIN => unusable("is too short"),
        _ => Ok(KeyFile::Secret(text.into())),
    }
}
