//! Join tokens: JWTs that the game's backend signs, and that say who a player is.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::{Algorithm, DecodingKey, EncodingKey, Header, Validation, get_current_timestamp};
use serde::{Deserialize, Serialize};
use stigma_protocol::wire::check_name;

/// A shorter secret could be found by trying guesses against any one token.
const SECRET_BYTES_MIN: usize = 32;
const FILE_BYTES_MAX: u64 = 64 << 10;
const ACCOUNT_BYTES_MAX: usize = 256;
/// How far the backend's clock may be from the server's.
const LEEWAY_S: u64 = 30;

#[derive(Debug, thiserror::Error)]
pub(crate) enum KeyError {
    #[error("cannot read the token key {path:?}")]
    Read { path: PathBuf, source: io::Error },
    #[error("the token key {path:?} {why}")]
    Unusable { path: PathBuf, why: &'static str },
}

impl miette::Diagnostic for KeyError {
    fn help<'a>(&'a self) -> Option<Box<dyn std::fmt::Display + 'a>> {
        Some(Box::new(match self {
            Self::Read { .. } => "`token --create` makes a new secret",
            Self::Unusable { .. } => {
                "a key is a secret of at least 32 bytes of text, or a P-256, Ed25519 or RSA key in PEM: the public \
                 half to serve, and the private half in PKCS#8 to sign"
            }
        }))
    }
}

/// What a token says.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Claims {
    pub(crate) sub: String,
    /// Seconds since 1970. Some libraries write a fraction.
    exp: serde_json::Number,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) name: Option<String>,
}

impl Claims {
    pub(crate) fn new(account: String, name: Option<String>, lifetime: Duration) -> Self {
        Self { sub: account, exp: get_current_timestamp().saturating_add(lifetime.as_secs()).into(), name }
    }

    pub(crate) fn is_expired(&self) -> bool {
        self.exp.as_f64().unwrap_or(0.0) + (LEEWAY_S as f64) < get_current_timestamp() as f64
    }

    pub(crate) fn check(&self) -> Result<(), String> {
        if !(1..=ACCOUNT_BYTES_MAX).contains(&self.sub.len()) {
            return Err(format!("an account must have from 1 to {ACCOUNT_BYTES_MAX} bytes"));
        }
        self.name.as_deref().map_or(Ok(()), check_name).map_err(|error| error.to_string())
    }

    /// Signs with the secret or private key in a file.
    pub(crate) fn sign(&self, path: &Path) -> Result<String, KeyError> {
        let unusable = |why| KeyError::Unusable { path: path.into(), why };
        let keys = match read(path)? {
            KeyFile::Secret(secret) => vec![(Algorithm::HS256, EncodingKey::from_secret(&secret))],
            KeyFile::Public(_) => return Err(unusable("is a public key, which cannot sign")),
            KeyFile::Private(pem) => vec![
                (Algorithm::ES256, EncodingKey::from_ec_pem(&pem)),
                (Algorithm::EdDSA, EncodingKey::from_ed_pem(&pem)),
                (Algorithm::RS256, EncodingKey::from_rsa_pem(&pem)),
            ],
        };
        let sign = |(algorithm, key): (_, Result<_, _>)| {
            jsonwebtoken::encode(&Header::new(algorithm), self, &key.ok()?).ok()
        };
        keys.into_iter().find_map(sign).ok_or(unusable("is not a private key of a known kind"))
    }
}

/// The keys by which tokens are known. There are several while a backend changes its key.
#[derive(Clone, Default)]
pub(crate) struct Verifier(Vec<(DecodingKey, Validation)>);

impl Verifier {
    /// A token that names an audience must name `game`.
    pub(crate) fn load(paths: &[PathBuf], game: &str) -> Result<Self, KeyError> {
        let load = |path: &PathBuf| {
            let unusable = |why| KeyError::Unusable { path: path.clone(), why };
            // The key decides the algorithm, and never the token.
            let (algorithm, key) = match read(path)? {
                KeyFile::Secret(secret) => (
                    Algorithm::HS256,
                    DecodingKey::from_secret(&secret).map_err(|_| unusable("is too short"))?,
                ),
                KeyFile::Private(_) => {
                    return Err(unusable("is a private key, which a server should not hold"));
                }
                KeyFile::Public(pem) => (DecodingKey::from_ec_pem(&pem).map(|key| (Algorithm::ES256, key)))
                    .or_else(|_| DecodingKey::from_ed_pem(&pem).map(|key| (Algorithm::EdDSA, key)))
                    .or_else(|_| DecodingKey::from_rsa_pem(&pem).map(|key| (Algorithm::RS256, key)))
                    .map_err(|_| unusable("is not a public key of a known kind"))?,
            };
            let mut validation = Validation::new(algorithm);
            (validation.validate_exp, validation.validate_nbf, validation.leeway) = (false, true, LEEWAY_S);
            validation.set_audience(&[game]);
            Ok((key, validation))
        };
        paths.iter().map(load).collect::<Result<_, _>>().map(Self)
    }

    pub(crate) fn has_keys(&self) -> bool {
        !self.0.is_empty()
    }

    /// The claims of a genuine token, even one that has expired. The error is for the client to read.
    pub(crate) fn verify(&self, token: &str) -> Result<Claims, String> {
        let mut complaint = "this server has no key to check a token with";
        for (key, validation) in &self.0 {
            complaint = match jsonwebtoken::decode::<Claims>(token.trim(), key, validation)
                .map_err(|it| it.into_kind())
            {
                Ok(data) => return data.claims.check().map(|()| data.claims),
                Err(ErrorKind::InvalidSignature | ErrorKind::InvalidAlgorithm) => {
                    "the token is not signed with this server's key"
                }
                Err(ErrorKind::InvalidAudience) => return Err("the token's `aud` is another game".into()),
                Err(ErrorKind::ImmatureSignature) => return Err("the token is not valid yet".into()),
                Err(_) => return Err("the token is not a JWT with a `sub` and an `exp`".into()),
            };
        }
        Err(complaint.into())
    }
}

/// Writes a new secret that only its owner can read, unless the file exists.
pub(crate) fn create_secret(path: &Path) -> io::Result<()> {
    if path.exists() {
        return Ok(());
    }
    let mut secret = [0; 32];
    aws_lc_rs::rand::fill(&mut secret).map_err(|_| io::Error::other("the system has no random numbers"))?;
    // It gets its name only once it is whole.
    let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
    crate::owner::inherit(file.as_file(), path)?;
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

enum KeyFile {
    Secret(Vec<u8>),
    Public(Vec<u8>),
    Private(Vec<u8>),
}

fn read(path: &Path) -> Result<KeyFile, KeyError> {
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(FILE_BYTES_MAX).read_to_end(&mut bytes));
    read.map_err(|source| KeyError::Read { path: path.into(), source })?;
    let unusable = |why| Err(KeyError::Unusable { path: path.into(), why });
    if bytes.starts_with(&[0xff, 0xfe]) && bytes.get(3) == Some(&0) {
        return unusable("is UTF-16 text, and must be saved as UTF-8");
    }
    // Raw bytes may be a public key in DER, and anyone could sign with that as a secret.
    let Ok(text) = str::from_utf8(&bytes) else {
        return unusable("is not text; convert a key in DER to PEM");
    };
    // What an editor puts round the text is no part of the key.
    let text = text.trim_start_matches('\u{feff}').trim();
    match text {
        _ if text.contains("PRIVATE KEY-----") => Ok(KeyFile::Private(text.into())),
        // Anything in PEM may be public, and so must never serve as a secret.
        _ if text.contains("-----BEGIN") || text.starts_with("ssh-") || text.contains("\"kty\"") => {
            Ok(KeyFile::Public(text.into()))
        }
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

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const SECRET: &str = "0123456789abcdef0123456789abcdef";

    struct Folder(tempfile::TempDir);

    impl Folder {
        fn new() -> Self {
            Self(tempfile::tempdir().unwrap())
        }

        fn file(&self, name: &str, text: &str) -> PathBuf {
            std::fs::write(self.0.path().join(name), text).unwrap();
            self.0.path().join(name)
        }
    }

    fn ada() -> Claims {
        Claims::new("42".into(), Some("Ada".into()), Duration::from_secs(60))
    }

    #[test]
    fn each_kind_of_key_signs_and_any_of_a_servers_keys_will_do() {
        let folder = Folder::new();
        let mut pairs = vec![(folder.file("a", SECRET), folder.file("b", &format!("\u{feff}{SECRET}\r\n")))];
        for (n, kind) in
            [&rcgen::PKCS_ECDSA_P256_SHA256, &rcgen::PKCS_ED25519, &rcgen::PKCS_RSA_SHA256].iter().enumerate()
        {
            let key = rcgen::KeyPair::generate_for(kind).unwrap();
            pairs.push((
                folder.file(&format!("{n}.key"), &key.serialize_pem()),
                folder.file(&format!("{n}.pub"), &key.public_key_pem()),
            ));
        }
        let (private, public): (Vec<_>, Vec<_>) = pairs.into_iter().unzip();
        for (at, key) in private.iter().enumerate() {
            let (claims, token) = (ada(), ada().sign(key).unwrap());
            assert_eq!(Verifier::load(&public, "ember").unwrap().verify(&token).unwrap().sub, claims.sub);
            let others = [&public[..at], &public[at + 1..]].concat();
            assert!(
                Verifier::load(&others, "ember").unwrap().verify(&token).unwrap_err().contains("not signed")
            );
        }
        assert!(Verifier::load(&private[1..], "ember").err().unwrap().to_string().contains("private key"));
        assert!(ada().sign(&public[1]).unwrap_err().to_string().contains("cannot sign"));

        let bare = std::fs::read_to_string(&public[1])
            .unwrap()
            .lines()
            .filter(|it| !it.contains("---"))
            .collect::<String>();
        std::fs::write(&private[0], [0x30, 0x59, 0xff].repeat(30)).unwrap();
        assert!(
            [folder.file("bare", &bare), private[0].clone()]
                .into_iter()
                .all(|it| Verifier::load(&[it], "").is_err())
        );

        // A public key is no secret, so a token that uses it as one is forged.
        let as_secret =
            EncodingKey::from_secret(std::fs::read_to_string(&public[1]).unwrap().trim().as_bytes()).unwrap();
        let forged = jsonwebtoken::encode(&Header::default(), &ada(), &as_secret).unwrap();
        assert!(Verifier::load(&public[1..], "ember").unwrap().verify(&forged).is_err());
    }

    #[test]
    fn a_token_that_is_wrong_says_how() {
        let folder = Folder::new();
        let verifier = Verifier::load(&[folder.file("key", SECRET)], "ember").unwrap();
        let verify = |claims: serde_json::Value| {
            verifier.verify(
                &jsonwebtoken::encode(
                    &Header::default(),
                    &claims,
                    &EncodingKey::from_secret(SECRET.as_bytes()).unwrap(),
                )
                .unwrap(),
            )
        };
        let soon = get_current_timestamp() + 600;
        for (claims, complaint) in [
            (json!({"sub": "a"}), "`exp`"),
            (json!({"exp": soon}), "`sub`"),
            (json!({"sub": "", "exp": soon}), "from 1 to 256"),
            (json!({"sub": "a", "exp": soon, "aud": "chess"}), "another game"),
            (json!({"sub": "a", "exp": soon, "nbf": soon}), "not valid yet"),
            (json!({"sub": "a", "exp": soon, "name": "a\nb"}), "control characters"),
        ] {
            assert!(verify(claims.clone()).unwrap_err().contains(complaint), "{claims}");
        }
        assert!(
            !verify(json!({"sub": "a", "exp": soon as f64 + 0.5, "aud": ["ember"], "iss": "x"}))
                .unwrap()
                .is_expired()
        );
        assert!(verify(json!({"sub": "a", "exp": soon - 700})).unwrap().is_expired());
        // The header is {"alg":"none"}.
        assert!(verifier.verify("eyJhbGciOiJub25lIn0.eyJzdWIiOiJhIiwiZXhwIjo5OTk5OTk5OTk5fQ.").is_err());
        assert!(Verifier::load(&[folder.file("short", "hunter2")], "ember").is_err());
    }
}
