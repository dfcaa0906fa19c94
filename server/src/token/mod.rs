//! Join tokens: JWTs that the game's backend or an identity provider signs, and that say who a player is.

mod download;
mod error;
mod key_file;
mod keys;
mod reload;
mod rules;
mod sign;
#[cfg(test)]
mod tests;
mod verifier;

pub(crate) use self::error::KeyError;
pub(crate) use self::key_file::{create_secret, read_password};
pub(crate) use self::rules::{check_account, clean_name};
pub(crate) use self::sign::{Claims, expiry_s};
pub(crate) use self::verifier::Verifier;
