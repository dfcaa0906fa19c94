//! Where a server's settings and files are.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use stigma_config::{Error, NodeSettings};

pub(crate) const DATA_DIR: &str = "stigma-data";
/// The folder of `stigma cluster`, which holds a data directory for each node.
pub(crate) const CLUSTER_DIR: &str = "stigma-cluster";

// The flags of a subcommand that works on a server's files.
#[derive(clap::Args)]
pub(crate) struct Home {
    /// The server's data directory [default: stigma-data]
    #[arg(long, global = true, value_name = "DIR")]
    pub(crate) data_dir: Option<PathBuf>,
    /// Its settings file, which may name that [default: $STIGMA_CONFIG]
    #[arg(long, global = true, value_name = "FILE")]
    config: Option<PathBuf>,
}

impl Home {
    pub(crate) fn settings(&self) -> Result<NodeSettings, Error> {
        settings(self.config.as_deref())
    }

    pub(crate) fn data_dir(&self) -> Result<PathBuf, Error> {
        Ok(data_dir(self.data_dir.as_deref(), &self.settings()?))
    }
}

pub(crate) fn data_dir(flag: Option<&Path>, file: &NodeSettings) -> PathBuf {
    flag.or(file.data_dir.as_deref()).unwrap_or(Path::new(DATA_DIR)).into()
}

/// The settings of the file that a flag or `STIGMA_CONFIG` names, and over them those of the other variables.
pub(crate) fn settings(flag: Option<&Path>) -> Result<NodeSettings, Error> {
    // The file may be a pipe, which can be read only once.
    static READ: OnceLock<NodeSettings> = OnceLock::new();
    if let Some(settings) = READ.get() {
        return Ok(settings.clone());
    }
    let named = std::env::var_os("STIGMA_CONFIG").filter(|path| !path.is_empty()).map(PathBuf::from);
    let file = flag.or(named.as_deref()).map(NodeSettings::load).transpose()?.unwrap_or_default();
    let settings = file.with_variables(|name| Some(std::env::var_os(name)?.to_string_lossy().into()))?;
    Ok(READ.get_or_init(|| settings).clone())
}
