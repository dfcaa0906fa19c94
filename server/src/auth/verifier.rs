//! Checks a token against every key that a server has.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use jsonwebtoken::dangerous::insecure_decode_claims;
use jsonwebtoken::errors::ErrorKind;
use serde_json::Value;
use stigma_config::{KeyLocation, TokenKey, TokenRules};

use super::error::KeyError;
use super::jwks::JwksUrl;
use super::keys::{KeySet, VerifyingKey};
use super::reload::{LiveKeys, ReloadPeriods};
use super::rules::{Rules, TokenIdentity};

/// How long a join waits for a key that its token names: the pause between two downloads, and a slow one.
const KEY_WAIT_MAX: Duration = Duration::from_secs(5);
const NOT_A_JWT: &str = "the token is not a JWT";

/// One entry of `token_keys`.
struct Signer {
    /// Its file or URL, for messages.
    name: String,
    rules: Rules,
    keys: LiveKeys,
}

impl Signer {
    /// A file must be good now. A provider may be down, and is tried until it is up.
    fn start(location: &KeyLocation, rules: Rules) -> Result<Self, KeyError> {
        let (name, keys) = match location.clone() {
            KeyLocation::File(path) => {
                let name = format!("{path:?}");
                let first = KeySet::from_file(&path)?;
                if first.keys.is_empty() {
                    return Err(KeyError::Unusable { path, why: "has no key for signatures" });
                }
                let read = move || KeySet::from_file(&path);
                (name.clone(), LiveKeys::start(name, Some(first), ReloadPeriods::FILE, read)?)
            }
            KeyLocation::Url(url) => {
                let url = JwksUrl::parse(&url)?;
                let name = url.to_string();
                if rules.issuer.is_none() {
                    return Err(KeyError::NoIssuer { url: name });
                }
                (name.clone(), LiveKeys::start(name, None, ReloadPeriods::URL, move || url.download())?)
            }
        };
        Ok(Self { name, rules, keys })
    }
}

/// The keys by which tokens are known, each with its rules.
#[derive(Clone)]
pub(crate) struct TokenVerifier {
    signers: Arc<[Signer]>,
}

impl TokenVerifier {
    /// `common` holds where a key has no rules of its own, and `game` is the audience if neither names one.
    pub(crate) fn load(keys: &[TokenKey], common: &TokenRules, game: &str) -> Result<Self, KeyError> {
        let mut signers = Vec::<Signer>::new();
        for key in keys {
            let signer = Signer::start(&key.location, Rules::of(key, common, game))?;
            if let Some(other) = signers.iter().find(|it| it.rules.collide_with(&signer.rules)) {
                return Err(KeyError::SharedAccounts { first: other.name.clone(), second: signer.name });
            }
            signers.push(signer);
        }
        Ok(Self { signers: signers.into() })
    }

    pub(crate) fn has_keys(&self) -> bool {
        !self.signers.is_empty()
    }

    /// Whom a genuine token names, even one that has expired. The error is for the client to read.
    ///
    /// If the token names a key that is unknown, this waits up to `KEY_WAIT_MAX` for keys to be read again.
    pub(crate) async fn verify(&self, token: &str) -> Result<TokenIdentity, String> {
        if !self.has_keys() {
            return Err("this server has no key to check a token with".into());
        }
        let token = token.trim();
        let id = jsonwebtoken::decode_header(token).map_err(|_| NOT_A_JWT)?.kid;
        if let Some(outcome) = self.verify_now(token, id.as_deref()) {
            return outcome;
        }
        let claims: Value = insecure_decode_claims(token).map_err(|_| NOT_A_JWT)?;
        let likely = || self.signers.iter().filter(|it| it.rules.might_admit(&claims));
        let searches = join_all(likely().map(|it| it.keys.look_for(id.as_deref())));
        let _ = tokio::time::timeout(KEY_WAIT_MAX, searches).await;
        self.verify_now(token, id.as_deref()).unwrap_or_else(|| {
            Err(if likely().any(|it| it.keys.current().is_none()) {
                "the server cannot get the keys of the token's issuer; try again later".into()
            } else {
                "the token is not signed with this server's key".into()
            })
        })
    }

    /// `None` if no key that is loaded has signed it. One key may be listed under several sets of rules.
    fn verify_now(&self, token: &str, id: Option<&str>) -> Option<Result<TokenIdentity, String>> {
        let mut refusal = None;
        for signer in self.signers.iter() {
            let Some(set) = signer.keys.current() else { continue };
            for key in set.keys.iter().filter(|it| it.answers_to(id)) {
                match self.verify_with(token, key, &signer.rules) {
                    Some(Ok(identity)) => return Some(Ok(identity)),
                    outcome => refusal = refusal.or(outcome),
                }
            }
        }
        refusal
    }

    fn verify_with(
        &self,
        token: &str,
        key: &VerifyingKey,
        rules: &Rules,
    ) -> Option<Result<TokenIdentity, String>> {
        let decoded = jsonwebtoken::decode::<Value>(token, &key.decoding, &rules.validation(key.algorithm));
        Some(Err(match decoded.map_err(|it| it.into_kind()) {
            Ok(data) => {
                return Some(rules.identity(&data.claims).and_then(|it| self.check_prefix(it, rules)));
            }
            Err(ErrorKind::MissingRequiredClaim(claim)) => format!("the token has no `{claim}`"),
            Err(ErrorKind::InvalidClaimFormat(claim)) => {
                format!("the token's `{claim}` is of the wrong type")
            }
            Err(ErrorKind::InvalidAudience) => "the token's `aud` is another game".into(),
            Err(ErrorKind::InvalidIssuer) => "the token's `iss` is another issuer".into(),
            Err(ErrorKind::ImmatureSignature) => "the token is not valid yet".into(),
            Err(ErrorKind::InvalidToken | ErrorKind::Base64(_) | ErrorKind::Json(_)) => NOT_A_JWT.into(),
            Err(_) => return None,
        }))
    }

    /// An account belongs to the longest prefix that it has. Otherwise the user `a:42` of an issuer with no
    /// prefix would be the user `42` of the issuer with `a:`.
    fn check_prefix(&self, identity: TokenIdentity, rules: &Rules) -> Result<TokenIdentity, String> {
        let mut prefixes = self.signers.iter().map(|it| it.rules.prefix());
        if prefixes.any(|it| it.len() > rules.prefix().len() && identity.account.starts_with(it)) {
            return Err("the token's account begins like those of another issuer".into());
        }
        Ok(identity)
    }
}
