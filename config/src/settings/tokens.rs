//! `token_keys` in a settings file, and the rules for the tokens that each key signs.

use std::fmt;
use std::path::PathBuf;

use serde::Deserialize;
use serde::de::value::MapAccessDeserializer;
use serde::de::{self, Deserializer, Visitor};

use super::formats::{self, AnyText, ClaimText, FilePath, Format, OneOrMany};
use crate::read::Refusal;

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
}

/// A key, with rules of its own for the tokens that it signs.
#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(super) struct KeyTable {
    /// A file with a secret, public keys or a JWKS, or the URL of a JWKS.
    #[serde(with = "FilePath")]
    key: PathBuf,
    /// In place of token_audience.
    #[serde(default, with = "Audiences")]
    audience: Vec<String>,
    /// Whether this key's tokens must have an aud; by default true.
    require_audience: Option<bool>,
    /// In place of token_issuer.
    #[serde(default, with = "ClaimText")]
    issuer: Option<String>,
    /// In place of token_account_claim.
    #[serde(default, with = "ClaimText")]
    account_claim: Option<String>,
    /// In place of token_name_claim.
    #[serde(default, with = "ClaimText")]
    name_claim: Option<String>,
    /// What is put before its accounts, to tell them from another issuer's.
    #[serde(default, with = "AnyText")]
    account_prefix: Option<String>,
}

/// A key's location alone, or a [`KeyTable`].
pub(super) struct KeyEntry;

impl Format for KeyEntry {
    type Value = TokenKey;

    fn read<'de, D: Deserializer<'de>>(deserializer: D) -> Result<TokenKey, D::Error> {
        deserializer.deserialize_any(Self)
    }
}

impl<'de> Visitor<'de> for KeyEntry {
    type Value = TokenKey;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(
            f,
            "{}",
            Refusal::expected("a path or a table", r#"write { key = "token.key", audience = "play" }"#)
        )
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<TokenKey, E> {
        <FilePath as formats::TextFormat>::parse(text).map(TokenKey::at).map_err(Refusal::into_error)
    }

    fn visit_map<A: de::MapAccess<'de>>(self, table: A) -> Result<TokenKey, A::Error> {
        let KeyTable { key, audience, require_audience, issuer, account_claim, name_claim, account_prefix } =
            KeyTable::deserialize(MapAccessDeserializer::new(table))?;
        Ok(TokenKey {
            location: key.into(),
            rules: TokenRules { audiences: audience, issuer, account_claim, name_claim },
            requires_audience: require_audience.unwrap_or(true),
            account_prefix,
        })
    }
}

/// One audience or more.
pub(super) struct Audiences;

impl Format for Audiences {
    type Value = Vec<String>;

    fn read<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
        let audiences = OneOrMany::<ClaimText>::read(deserializer)?;
        if audiences.is_empty() {
            return Err(Refusal::new("no token could name one of these", "leave it out for the game's name")
                .into_error());
        }
        Ok(audiences)
    }
}
