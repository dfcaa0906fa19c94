//! What a token must say, and whom it names.

use jsonwebtoken::{Algorithm, Validation, get_current_timestamp};
use serde_json::Value;
use stigma_config::{TokenKey, TokenRules};
use stigma_protocol::wire::{NAME_BYTES_MAX, is_unprintable};

const ACCOUNT_BYTES_MAX: usize = 256;
/// How far the backend's clock may be from the server's.
const LEEWAY_S: u64 = 30;

/// Whom a genuine token names.
#[derive(Debug, PartialEq)]
pub(crate) struct TokenIdentity {
    pub(crate) account: String,
    pub(crate) name: Option<String>,
    pub(crate) is_expired: bool,
}

/// The settings of one key, with the defaults filled in.
pub(super) struct Rules {
    audiences: Vec<String>,
    requires_audience: bool,
    pub(super) issuer: Option<String>,
    account_claim: String,
    name_claim: String,
    account_prefix: Option<String>,
}

impl Rules {
    /// `common` holds where the key has no rule of its own.
    pub(super) fn of(key: &TokenKey, common: &TokenRules, game: &str) -> Self {
        let TokenRules { audiences, issuer, account_claim, name_claim } = key.rules.or(common);
        Self {
            audiences: if audiences.is_empty() { vec![game.into()] } else { audiences },
            requires_audience: key.requires_audience,
            issuer,
            account_claim: account_claim.unwrap_or_else(|| "sub".into()),
            name_claim: name_claim.unwrap_or_else(|| "name".into()),
            account_prefix: key.account_prefix.clone(),
        }
    }

    pub(super) fn prefix(&self) -> &str {
        self.account_prefix.as_deref().unwrap_or_default()
    }

    /// Whether a user of each of two issuers could get one account, though nobody has said that they are the same
    /// person.
    pub(super) fn collide_with(&self, other: &Self) -> bool {
        let is_one_issuer = (&self.issuer, &self.account_claim) == (&other.issuer, &other.account_claim);
        let is_meant = self.account_prefix.is_some() && other.account_prefix.is_some();
        self.prefix() == other.prefix() && !is_one_issuer && !is_meant
    }

    /// The library's checks. They let an expired token pass, since a seated player may resume with one.
    pub(super) fn validation(&self, algorithm: Algorithm) -> Validation {
        let mut validation = Validation::new(algorithm);
        validation.validate_exp = false;
        validation.validate_nbf = true;
        validation.leeway = LEEWAY_S;
        // The library checks a claim that is not required only if the token has it.
        validation.set_audience(&self.audiences);
        if self.requires_audience {
            validation.required_spec_claims.insert("aud".into());
        }
        if let Some(issuer) = &self.issuer {
            validation.set_issuer(&[issuer]);
            validation.required_spec_claims.insert("iss".into());
        }
        validation
    }

    /// Whether these claims could let a new player in, if their signature were good.
    pub(super) fn might_admit(&self, claims: &Value) -> bool {
        !is_expired(claims) && self.issuer.as_ref().is_none_or(|issuer| claims["iss"] == **issuer)
    }

    pub(super) fn account(&self, claims: &Value) -> Result<String, String> {
        let id = text_of(claims, &self.account_claim).ok_or_else(|| {
            format!("the token has no `{}` that is text or a whole number", self.account_claim)
        })?;
        check_account(&id)?;
        let account = format!("{}{id}", self.prefix());
        check_account(&account).map(|()| account)
    }

    pub(super) fn identity(&self, claims: &Value) -> Result<TokenIdentity, String> {
        let name = text_of(claims, &self.name_claim).as_deref().map(clean_name);
        Ok(TokenIdentity { account: self.account(claims)?, name, is_expired: is_expired(claims) })
    }
}

fn is_expired(claims: &Value) -> bool {
    // Some libraries write a fraction.
    claims["exp"].as_f64().unwrap_or(0.0) + (LEEWAY_S as f64) < get_current_timestamp() as f64
}

/// A claim as text. Dots in its name lead into objects, unless a claim has the whole name, as Auth0's URLs do.
fn text_of(claims: &Value, name: &str) -> Option<String> {
    match claims.get(name).or_else(|| name.split('.').try_fold(claims, |object, key| object.get(key)))? {
        Value::String(text) => Some(text.clone()),
        // A number beyond 64 bits is read as a float, and would round to its neighbours' account.
        Value::Number(number) if !number.is_f64() => Some(number.to_string()),
        _ => None,
    }
}

pub(crate) fn check_account(account: &str) -> Result<(), String> {
    if !(1..=ACCOUNT_BYTES_MAX).contains(&account.len()) {
        return Err(format!("an account must have from 1 to {ACCOUNT_BYTES_MAX} bytes"));
    }
    Ok(())
}

/// A name that the protocol can carry. A provider's names follow other rules, and must lock nobody out.
pub(crate) fn clean_name(name: &str) -> String {
    let printable = |c: char| if is_unprintable(c) { c.is_whitespace().then_some(' ') } else { Some(c) };
    let mut name: String = name.chars().filter_map(printable).collect();
    name.truncate(name.floor_char_boundary(NAME_BYTES_MAX));
    name
}
