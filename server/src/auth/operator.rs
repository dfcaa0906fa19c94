//! The operator's token.

use std::path::{Path, PathBuf};

use super::error::KeyError;
use super::key_file::{create_secret, read_password};
use crate::error::NodeError;

pub(crate) const OPERATOR_TOKEN_NAME: &str = "operator.token";

/// The secret by which an operator is known.
#[derive(Clone)]
pub(crate) struct OperatorToken {
    pub(crate) path: PathBuf,
    pub(crate) secret: String,
}

impl OperatorToken {
    pub(crate) fn load(path: &Path) -> Result<Self, KeyError> {
        Ok(Self { path: path.into(), secret: read_password(path)? })
    }

    /// The one in the data directory, which is made if it is missing.
    pub(crate) fn load_or_make(data_dir: &Path) -> Result<Self, NodeError> {
        let path = data_dir.join(OPERATOR_TOKEN_NAME);
        create_secret(&path).map_err(|source| NodeError::DataDir {
            action: "write",
            path: path.clone(),
            source,
        })?;
        Self::load(&path).map_err(|_| NodeError::OperatorToken { path })
    }
}
