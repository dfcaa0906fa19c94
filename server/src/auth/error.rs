//! Why a key cannot be used.

use std::io;
use std::path::PathBuf;

#[derive(Debug, thiserror::Error)]
pub(crate) enum KeyError {
    #[error("cannot read the key or token in {path:?}")]
    Read { path: PathBuf, source: io::Error },
    #[error("the key or token in {path:?} {why}")]
    Unusable { path: PathBuf, why: &'static str },
    #[error("the URL of a JWKS {why}")]
    Url { why: &'static str },
    #[error("cannot get the JWKS at {url}: {why}")]
    Download { url: String, why: String },
    #[error("the JWKS at {url} needs an issuer")]
    NoIssuer { url: String },
    #[error("the token keys {first} and {second} could give two people one account")]
    SharedAccounts { first: String, second: String },
    #[error("cannot start the thread that reloads token keys")]
    Thread(#[source] io::Error),
}

impl miette::Diagnostic for KeyError {
    fn help<'a>(&'a self) -> Option<Box<dyn std::fmt::Display + 'a>> {
        Some(Box::new(match self {
            Self::Read { .. } => "`token --create` makes a new secret",
            Self::Unusable { .. } => {
                "a key is a secret of at least 32 bytes of text, a JWKS, or a P-256, Ed25519 or RSA key in PEM: the \
                 public half to serve, and the private half in PKCS#8 to sign"
            }
            Self::Url { .. } => "write it as https://login.example/.well-known/jwks.json",
            Self::NoIssuer { .. } => {
                "a provider may sign for all its customers with the same keys, so set `issuer` or --token-issuer to \
                 the `iss` of your own tokens"
            }
            Self::SharedAccounts { .. } => {
                "their issuers or account claims differ, so give the newer an `account_prefix`; if they do name the \
                 same people, give both the same one, which may be \"\""
            }
            Self::Download { .. } | Self::Thread(_) => return None,
        }))
    }
}
