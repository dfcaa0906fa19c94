//! From a key file or a JWKS to the keys that check signatures.

use std::path::Path;

use jsonwebtoken::jwk::{AlgorithmParameters, EllipticCurve, Jwk, KeyOperations, PublicKeyUse};
use jsonwebtoken::{Algorithm, DecodingKey};
use serde::Deserialize;
use serde_json::Value;
use xxhash_rust::xxh3::xxh3_128;

use super::error::KeyError;
use super::key_file::{self, KeyFile, SECRET_BYTES_MIN};

/// A token with no `kid` is tried against each key, so this bounds what a stranger's token costs.
const KEYS_MAX: usize = 64;
const IS_PRIVATE: &str = "is a private key, which a server should not hold";

pub(super) struct VerifyingKey {
    /// Its `kid`.
    pub(super) id: Option<String>,
    /// The key decides this, and never the token.
    pub(super) algorithm: Algorithm,
    pub(super) decoding: DecodingKey,
}

impl VerifyingKey {
    /// Whether it may have signed a token with this `kid`.
    pub(super) fn answers_to(&self, id: Option<&str>) -> bool {
        self.id.as_deref().zip(id).is_none_or(|(own, id)| own == id)
    }
}

/// The keys of one file or URL.
#[derive(Default)]
pub(super) struct KeySet {
    pub(super) keys: Vec<VerifyingKey>,
    /// A hash of the text that they were read from, to tell when it has changed.
    pub(super) hash: u128,
}

/// Who can read a JWKS.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Readers {
    Server,
    Anyone,
}

impl KeySet {
    pub(super) fn from_file(path: &Path) -> Result<Self, KeyError> {
        let set = match key_file::read(path)? {
            KeyFile::Secret(secret) => Self::from_secret(&secret),
            KeyFile::Public(pem) => Self::from_pem(&pem),
            KeyFile::Jwks(json) => Self::from_jwks(json.as_bytes(), Readers::Server),
            KeyFile::Private(_) => Err(IS_PRIVATE),
        };
        set.map_err(|why| KeyError::Unusable { path: path.into(), why })
    }

    fn new(keys: Vec<VerifyingKey>, text: &[u8]) -> Result<Self, &'static str> {
        if keys.len() > KEYS_MAX {
            return Err("has more than 64 keys");
        }
        Ok(Self { keys, hash: xxh3_128(text) })
    }

    fn from_secret(secret: &[u8]) -> Result<Self, &'static str> {
        let decoding = DecodingKey::from_secret(secret).map_err(|_| "is too short")?;
        Self::new(vec![VerifyingKey { id: None, algorithm: Algorithm::HS256, decoding }], secret)
    }

    fn from_pem(text: &str) -> Result<Self, &'static str> {
        // The later certificates of a chain are authorities', whose keys must not sign tokens.
        let is_list = text.contains("PUBLIC KEY-----") && !text.contains("CERTIFICATE-----");
        let mut starts: Vec<_> = text.match_indices("-----BEGIN").map(|(at, _)| at).collect();
        if !is_list || starts.is_empty() {
            starts = vec![0];
        }
        // Each of these parsers reads only the first PEM block of what it is given.
        let keys = starts.into_iter().take(KEYS_MAX + 1).map(|at| {
            let pem = &text.as_bytes()[at..];
            (DecodingKey::from_ec_pem(pem).map(|key| (Algorithm::ES256, key)))
                .or_else(|_| DecodingKey::from_ed_pem(pem).map(|key| (Algorithm::EdDSA, key)))
                .or_else(|_| DecodingKey::from_rsa_pem(pem).map(|key| (Algorithm::RS256, key)))
                .map(|(algorithm, decoding)| VerifyingKey { id: None, algorithm, decoding })
                .map_err(|_| "is not a public key of a known kind")
        });
        Self::new(keys.collect::<Result<_, _>>()?, text.as_bytes())
    }

    /// Skips the keys that are not for signatures or of no known kind, as RFC 7517 §5 asks.
    pub(super) fn from_jwks(json: &[u8], readers: Readers) -> Result<Self, &'static str> {
        #[derive(Deserialize)]
        struct Jwks {
            keys: Vec<Value>,
        }
        let Jwks { keys } =
            serde_json::from_slice(json).map_err(|_| "is not a JWKS, which is JSON with a list of `keys`")?;
        if keys.iter().any(|key| key.get("d").is_some()) {
            return Err(IS_PRIVATE);
        }
        let keys = keys.into_iter().filter_map(|key| signing_key(serde_json::from_value(key).ok()?, readers));
        Self::new(keys.collect(), json)
    }
}

fn signing_key(jwk: Jwk, readers: Readers) -> Option<VerifyingKey> {
    use Algorithm::{ES256, ES384, EdDSA, HS256, HS384, HS512, PS256, PS384, PS512, RS256, RS384, RS512};

    let decoding = DecodingKey::from_jwk(&jwk).ok()?;
    let Jwk { common, algorithm: parameters } = jwk;
    if common.public_key_use.is_some_and(|it| it != PublicKeyUse::Signature)
        || common.key_operations.is_some_and(|it| !it.contains(&KeyOperations::Verify))
    {
        return None;
    }
    // A key that names no algorithm gets the first of these.
    let algorithms: &[Algorithm] = match parameters {
        AlgorithmParameters::RSA(_) => &[RS256, RS384, RS512, PS256, PS384, PS512],
        AlgorithmParameters::EllipticCurve(key) if key.curve == EllipticCurve::P256 => &[ES256],
        AlgorithmParameters::EllipticCurve(key) if key.curve == EllipticCurve::P384 => &[ES384],
        AlgorithmParameters::OctetKeyPair(key) if key.curve == EllipticCurve::Ed25519 => &[EdDSA],
        // Whoever can read a secret can sign with it.
        AlgorithmParameters::OctetKey(_)
            if readers == Readers::Server && decoding.try_get_as_bytes().ok()?.len() >= SECRET_BYTES_MIN =>
        {
            &[HS256, HS384, HS512]
        }
        _ => return None,
    };
    let algorithm = common.key_algorithm.map_or(Ok(algorithms[0]), Algorithm::try_from).ok()?;
    algorithms.contains(&algorithm).then_some(VerifyingKey { id: common.key_id, algorithm, decoding })
}
