//! Where a server's settings and files are.

use std::path::{Path, PathBuf};

use stigma_config::{Error, NodeSettings};

pub(super) const DATA_DIR: &str = "stigma-data";
/// That of `stigma cluster`, which holds one for each node.
pub(super) const CLUSTER_DIR: &str = "stigma-cluster";

// The flags of a subcommand that works on a server's files.
#[derive(clap::Args)]
pub(super) struct Home {
    /// The server's data directory [default: stigma-data]
    #[arg(long, global = true, value_name = "DIR")]
    pub(super) data_dir: Option<PathBuf>,
    /// Its settings file, which may name that [default: $STIGMA_CONFIG]
    #[arg(long, global = true, value_name = "FILE")]
    config: Option<PathBuf>,
}

impl Home {
    pub(super) fn settings(&self) -> Result<NodeSettings, Error> {
        settings(self.config.as_deref())
    }

    pub(super) fn data_dir(&self) -> Result<PathBuf, Error> {
        Ok(data_dir(self.data_dir.as_deref(), &self.settings()?))
    }
}

pub(super) fn data_dir(flag: Option<&Path>, file: &NodeSettings) -> PathBuf {
    flag.or(file.data_dir.as_deref()).unwrap_or(Path::new(DATA_DIR)).into()
}

/// Those of the file that a flag or `STIGMA_CONFIG` names, and over them those of the other variables.
pub(super) fn settings(flag: Option<&Path>) -> Result<NodeSettings, Error> {
    let named = std::env::var_os("STIGMA_CONFIG").filter(|path| !path.is_empty()).map(PathBuf::from);
    let file = flag.or(named.as_deref()).map(NodeSettings::load).transpose()?.unwrap_or_default();
    file.with_variables(|name| Some(std::env::var_os(name)?.to_string_lossy().into()))
}
