//! `token_keys` in a settings file, and the rules for the tokens that each key signs.

use std::path::PathBuf;

use super::{one_or_many, path};
use crate::error::Result;
use crate::read::{Key, Value, names, set};

/// One entry of `token_keys`.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct TokenKey {
    /// Where the key is, or the set of keys.
    pub location: KeyLocation,
    /// What holds for its tokens, in place of the server's own rules.
    pub rules: TokenRules,
    /// Whether its tokens must have an `aud`. No setting waives that for every key.
    pub requires_audience: bool,
    /// What is put before each account that it names, to tell them from another issuer's.
    pub account_prefix: Option<String>,
}

/// Where keys are read from.
#[derive(Clone, Debug, PartialEq)]
pub enum KeyLocation {
    /// A secret, public keys in PEM, or a JWKS.
    File(PathBuf),
    /// A JWKS.
    Url(String),
}

/// What a token must say, and which of its claims name the player. What is left out is `None` or empty.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct TokenRules {
    /// Its `aud` must be or include one of these.
    pub audiences: Vec<String>,
    /// What its `iss` must be.
    pub issuer: Option<String>,
    /// The claim with the player's account.
    pub account_claim: Option<String>,
    /// The claim with the player's name.
    pub name_claim: Option<String>,
}

impl TokenRules {
    /// These rules, with those of `fallback` for what they leave out.
    #[must_use]
    pub fn or(&self, fallback: &Self) -> Self {
        Self {
            audiences: if self.audiences.is_empty() { &fallback.audiences } else { &self.audiences }.clone(),
            issuer: self.issuer.clone().or_else(|| fallback.issuer.clone()),
            account_claim: self.account_claim.clone().or_else(|| fallback.account_claim.clone()),
            name_claim: self.name_claim.clone().or_else(|| fallback.name_claim.clone()),
        }
    }
}

const KEYS: &[Key<TokenKey>] = &[
    ("key", |key, value| set(&mut key.location, path(value))),
    ("audience", |key, value| set(&mut key.rules.audiences, audiences(value))),
    ("require_audience", |key, value| set(&mut key.requires_audience, value.truth())),
    ("issuer", |key, value| set(&mut key.rules.issuer, filled_text(value))),
    ("account_claim", |key, value| set(&mut key.rules.account_claim, filled_text(value))),
    ("name_claim", |key, value| set(&mut key.rules.name_claim, filled_text(value))),
    ("account_prefix", |key, value| set(&mut key.account_prefix, value.text().map(str::to_owned))),
];

impl From<PathBuf> for KeyLocation {
    fn from(path: PathBuf) -> Self {
        // One letter is a drive on Windows.
        let is_scheme = |it: &str| it.len() > 1 && it.chars().all(|c| c.is_ascii_alphabetic());
        match path.to_str() {
            Some(url) if url.split_once("://").is_some_and(|it| is_scheme(it.0)) => Self::Url(url.into()),
            _ => Self::File(path),
        }
    }
}

impl TokenKey {
    /// The key in a file or at a URL, with no rules of its own.
    pub fn at(location: PathBuf) -> Self {
        Self {
            location: location.into(),
            rules: TokenRules::default(),
            requires_audience: true,
            account_prefix: None,
        }
    }

    /// Its file, unless it is at a URL.
    pub fn file(&self) -> Option<&PathBuf> {
        match &self.location {
            KeyLocation::File(path) => Some(path),
            KeyLocation::Url(_) => None,
        }
    }

    pub(super) fn file_mut(&mut self) -> Option<&mut PathBuf> {
        match &mut self.location {
            KeyLocation::File(path) => Some(path),
            KeyLocation::Url(_) => None,
        }
    }

    pub(super) fn read(value: Value) -> Result<Self> {
        if value.text().is_ok() {
            return path(value).map(Self::at);
        }
        let table = value.table(r#"{ key = "token.key", audience = "play" }"#)?;
        table.allow(names(KEYS))?;
        let mut key = Self::at(path(table.require("key", r#""token.key""#)?)?);
        table.read(KEYS, &mut key)?;
        Ok(key)
    }
}

pub(super) fn audiences(value: Value) -> Result<Vec<String>> {
    let audiences = one_or_many(value, filled_text)?;
    if audiences.is_empty() {
        return Err(value.mistake("no token could name one of these", "leave it out for the game's name"));
    }
    Ok(audiences)
}

pub(super) fn filled_text(value: Value) -> Result<String> {
    match value.text()? {
        "" => Err(value.mistake("this is empty", "write it as the tokens have it, or leave the key out")),
        text => Ok(text.into()),
    }
}
