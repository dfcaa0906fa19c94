//! Why a node cannot start or go on.

use std::io;
use std::net::SocketAddr;
use std::path::PathBuf;

use stigma_core::Error;

/// Why a node cannot start or go on.
#[derive(Debug, thiserror::Error)]
pub(crate) enum NodeError {
    #[error("cannot listen for {protocol} on {address}")]
    Listen { protocol: &'static str, flag: &'static str, address: SocketAddr, source: io::Error },
    #[error("cannot {action} {path:?}")]
    DataDir { action: &'static str, path: PathBuf, source: io::Error },
    #[error("{path:?} does not hold a usable certificate and key: {why}")]
    Certificate { path: PathBuf, why: String },
    #[error("{path:?} {why}")]
    OwnCertificate { path: PathBuf, why: String, help: &'static str },
    #[error("{path:?} does not hold a usable token")]
    OperatorToken { path: PathBuf },
    #[error("the page's folder {path:?} {why}")]
    Page { path: PathBuf, why: String, help: &'static str },
    #[error("cannot {action}: {why}")]
    Start { action: &'static str, why: String },
    #[error(transparent)]
    Core(#[from] Error),
    #[error("the tick thread has failed")]
    TickThread,
}

impl NodeError {
    pub(crate) fn start(action: &'static str, why: impl ToString) -> Self {
        Self::Start { action, why: why.to_string() }
    }
}

impl miette::Diagnostic for NodeError {
    fn help<'a>(&'a self) -> Option<Box<dyn std::fmt::Display + 'a>> {
        let help = match self {
            Self::Listen { flag, address, source, .. } => match source.kind() {
                io::ErrorKind::AddrInUse => format!(
                    "stop the program that has this port, or choose another with {flag}; \
                     {flag} {} takes any free one",
                    SocketAddr::new(address.ip(), 0)
                ),
                io::ErrorKind::PermissionDenied => format!("choose a port above 1023 with {flag}"),
                _ => format!("give {flag} an address of this machine, or 0.0.0.0 for all of them"),
            },
            Self::DataDir { .. } => "choose a folder that this user can write to with --data-dir".into(),
            Self::Certificate { .. } | Self::OperatorToken { .. } => {
                "remove the file, and the server makes a new one".into()
            }
            Self::TickThread => {
                "a hook of the game or Stigma itself has panicked; its message is above".into()
            }
            Self::OwnCertificate { help, .. } | Self::Page { help, .. } => (*help).into(),
            Self::Core(error) => return error.help(),
            Self::Start { .. } => return None,
        };
        Some(Box::new(help))
    }
}
