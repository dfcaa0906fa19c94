//! Who may come in. `docs/access.md` is the manual.
//!
//! - A player shows a *join token*: a JWT that the game's backend or an identity provider has signed. [`TokenVerifier`]
//!   checks it against keys from files or from a JWKS at a URL, which are reloaded while the server runs.
//! - An operator shows the [`OperatorToken`], a shared secret.
//! - A page in a browser must be from one of the allowed [`Origins`].
//!
//! # Invariants
//!
//! - The key decides the algorithm, and never the token.
//! - Nothing that may be public, such as a PEM file, a URL or a downloaded key, ever serves as a secret.
//! - No two issuers can name one account, unless the settings say that they mean the same people.

mod error;
mod jwks;
mod key_file;
mod keys;
mod operator;
mod origins;
mod reload;
mod rules;
mod sign;
#[cfg(test)]
mod tests;
mod verifier;

pub(crate) use self::error::KeyError;
pub(crate) use self::key_file::{create_secret, read_password};
pub(crate) use self::operator::{OPERATOR_TOKEN_NAME, OperatorToken};
pub(crate) use self::origins::{Origins, REFUSAL};
pub(crate) use self::rules::{check_account, clean_name};
pub(crate) use self::sign::{Claims, expiry_s};
pub(crate) use self::verifier::TokenVerifier;
