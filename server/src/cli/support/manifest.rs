//! A backup of a whole cluster: a folder with each node's shard at one tick, and a manifest that lists them.

use std::path::{Path, PathBuf};

use miette::{IntoDiagnostic, WrapErr, ensure, miette};
use serde::{Deserialize, Serialize};
use stigma_config::parse_node_name;
use stigma_core::Error;
use stigma_core::cluster::ShardState;
use stigma_core::error::unreadable;
use stigma_core::journal::Save;
use stigma_core::os::read_file;
use stigma_platform::text::Text;

pub(crate) const MANIFEST_NAME: &str = "cluster.json";

#[derive(Serialize, Deserialize)]
pub(crate) struct Manifest {
    pub(crate) tick: u64,
    /// Their names, in the order of the map.
    pub(crate) nodes: Vec<String>,
}

impl Manifest {
    /// The manifest in a folder. None, if that is no cluster's backup.
    pub(crate) fn of(folder: &Path) -> miette::Result<Option<Self>> {
        let path = folder.join(MANIFEST_NAME);
        let read = || {
            let manifest: Self =
                serde_json::from_str(&Text::decode(&read_file(&path).into_diagnostic()?).lossy())
                    .into_diagnostic()?;
            ensure!(
                manifest.nodes.iter().all(|name| parse_node_name(name).is_ok()),
                "a node's name is malformed"
            );
            ensure!(!manifest.nodes.is_empty(), "it names no node");
            Ok(manifest)
        };
        path.is_file().then(read).transpose().wrap_err_with(|| format!("cannot read {path:?}"))
    }

    /// Checks that the saves are all there, are of one tick, and agree on every parcel and letter. Returns each node's
    /// state.
    pub(crate) fn check(&self, folder: &Path) -> miette::Result<Vec<ShardState>> {
        let mut shards: Vec<ShardState> = Vec::new();
        for name in &self.nodes {
            let save = Save::read(&share_in(folder, name))?;
            let is_right = |it: &ShardState| {
                let names = it.cluster_map.members().iter().map(|node| &it.cluster_map.slot(node).name);
                it.is_sound() && it.cluster_map.slot(it.node).name == *name && names.eq(&self.nodes)
            };
            let shard = save.shard().filter(is_right).filter(|_| save.header.tick == self.tick);
            shards.push(
                shard
                    .ok_or_else(|| miette!("{:?} is not {name}'s share at tick {}", save.path, self.tick))?,
            );
        }
        let is_agreed = shards.iter().all(|one| shards.iter().all(|other| one.agrees_with(other)));
        ensure!(is_agreed, "the nodes' saves in {folder:?} do not belong together");
        Ok(shards)
    }
}

pub(crate) fn share_in(folder: &Path, node: &str) -> PathBuf {
    folder.join(format!("{node}.save"))
}

/// Refuses a cluster's backup, for a subcommand that takes one game. That would otherwise say only that this is a
/// folder.
pub(crate) fn refuse_whole(path: &Path) -> Result<(), Error> {
    if !path.join(MANIFEST_NAME).is_file() {
        return Ok(());
    }
    let help = "name one node's save in it; `inspect`, `check` and `restore` take the whole folder";
    Err(unreadable(path, "it is a cluster's backup, with a save for each node", help))
}
