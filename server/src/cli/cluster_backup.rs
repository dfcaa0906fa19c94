//! A backup of a whole cluster: a folder with each node's share at one tick.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::thread;

use miette::{IntoDiagnostic, WrapErr, bail, ensure, miette};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use stigma_config::parse_node_name;

use super::remote::Remote;
use crate::files::{DRAFT_PREFIX, Destination, read_file, sync_folder_of};
use crate::game::{Error, Ledger};
use crate::store::{Save, unreadable};

const MANIFEST_NAME: &str = "cluster.json";
/// How far ahead the tick is chosen, in seconds, so that every node hears of it in time.
const NOTICE_S: u64 = 1;

#[derive(Serialize, Deserialize)]
pub(super) struct Manifest {
    pub(super) tick: u64,
    /// In the order of the map.
    pub(super) nodes: Vec<String>,
}

impl Manifest {
    /// None, if it is no such folder.
    pub(super) fn of(folder: &Path) -> miette::Result<Option<Self>> {
        let path = folder.join(MANIFEST_NAME);
        let read = || {
            let manifest: Self =
                serde_json::from_slice(&read_file(&path).into_diagnostic()?).into_diagnostic()?;
            ensure!(
                manifest.nodes.iter().all(|name| parse_node_name(name).is_ok()),
                "a node's name is malformed"
            );
            ensure!(!manifest.nodes.is_empty(), "it names no node");
            Ok(manifest)
        };
        path.is_file().then(read).transpose().wrap_err_with(|| format!("cannot read {path:?}"))
    }

    /// Checks that the saves are all there, are of one tick, and agree on every parcel and letter.
    pub(super) fn check(&self, folder: &Path) -> miette::Result<()> {
        let mut ledgers: Vec<Ledger> = Vec::new();
        for name in &self.nodes {
            let save = Save::read(&share_in(folder, name))?;
            let is_right = |it: &Ledger| {
                let names = it.charter.members().iter().map(|node| &it.charter.slot(node).name);
                it.is_sound() && it.charter.slot(it.node).name == *name && names.eq(&self.nodes)
            };
            let ledger = save.ledger().filter(is_right).filter(|_| save.header.tick == self.tick);
            ledgers.push(
                ledger
                    .ok_or_else(|| miette!("{:?} is not {name}'s share at tick {}", save.path, self.tick))?,
            );
        }
        let is_agreed = ledgers.iter().all(|one| ledgers.iter().all(|other| one.agrees_with(other)));
        ensure!(is_agreed, "the nodes' saves in {folder:?} do not belong together");
        Ok(())
    }
}

pub(super) fn share_in(folder: &Path, node: &str) -> PathBuf {
    folder.join(format!("{node}.save"))
}

/// For a subcommand that takes one game, and would otherwise say only that this is a folder, or an empty one.
pub(super) fn refuse_whole(path: &Path) -> Result<(), Error> {
    if !path.join(MANIFEST_NAME).is_file() {
        return Ok(());
    }
    let help = "name one node's save in it; `inspect`, `check` and `restore` take the whole folder";
    Err(unreadable(path, "it is a cluster's backup, with a save for each node", help))
}

fn download(server: &Remote, tick: u64, path: &Path) -> miette::Result<u64> {
    let failed = || format!("cannot write {path:?}");
    let destination = super::output::for_save("PATH", path)?;
    let mut body = server.download("operator/backup", &json!({"tick": tick}))?;
    destination.write_private(|out| std::io::copy(&mut body, out)).into_diagnostic().wrap_err_with(failed)
}

/// Writes a save of a single server, and a folder of a cluster. `urls` are those of nodes that are not where they say.
pub(super) fn back_up(
    server: &Remote,
    path: &Path,
    urls: &BTreeMap<String, String>,
) -> miette::Result<Value> {
    let status = server.ask("status", None)?;
    let tick_after = |tick: u64| tick + NOTICE_S * status["tick_rate"].as_u64().unwrap_or(0);
    if status["cluster"].is_null() {
        let tick = tick_after(status["tick"].as_u64().unwrap_or(0));
        return Ok(json!({"tick": tick, "nodes": 1, "bytes": download(server, tick, path)?}));
    }
    ensure!(!path.exists(), help = "a cluster's backup is a new folder", "{path:?} exists already");
    let (chart, mut nodes, mut tick) = (server.ask("operator/nodes", None)?, Vec::new(), 0);
    for node in chart["nodes"].as_array().into_iter().flatten() {
        let name =
            parse_node_name(node["name"].as_str().unwrap_or_default()).map_err(|why| miette!("{why}"))?;
        let url = urls.get(&name).map(String::as_str).or(node["url"].as_str());
        let Some(url) = url.filter(|_| node["is_up"] == true) else {
            bail!(help = "a backup needs every node", "the node {name} is down");
        };
        ensure!(
            node["standing"] == "serving",
            help = "try again when that is over",
            "the node {name} is joining or leaving"
        );
        tick = tick.max(tick_after(node["tick"].as_u64().unwrap_or(0)));
        let remote = server.beside(url)?;
        // Nodes tell only of their plain listeners.
        let is_downgrade = server.is_encrypted() && !remote.is_encrypted() && !urls.contains_key(&name);
        ensure!(
            !is_downgrade || node["number"] == chart["node"],
            help = format!("say where it is with --node-url {name}=https://HOST:PORT"),
            "the node {name} is at {url:?}, where the token and its share would go in the clear"
        );
        nodes.push((name, if is_downgrade { server.clone() } else { remote }));
    }
    let failed = || format!("cannot write {path:?}");
    let parent = std::path::absolute(path).into_diagnostic()?.with_file_name("");
    let draft = tempfile::Builder::new().prefix(DRAFT_PREFIX).tempdir_in(parent);
    let draft = draft.into_diagnostic().wrap_err_with(failed)?;
    let fetch = |(name, node): &(String, Remote)| {
        download(node, tick, &share_in(draft.path(), name)).wrap_err_with(|| format!("cannot back up {name}"))
    };
    let bytes: miette::Result<u64> = thread::scope(|scope| {
        let all: Vec<_> = nodes.iter().map(|node| scope.spawn(|| fetch(node))).collect();
        all.into_iter().map(|it| it.join().expect("a download does not panic")).sum()
    });
    let (bytes, manifest) = (bytes?, Manifest { tick, nodes: nodes.into_iter().map(|it| it.0).collect() });
    manifest.check(draft.path())?;
    let written = Destination::File(draft.path().join(MANIFEST_NAME))
        .write_with(|out| Ok(serde_json::to_writer(out, &manifest)?))
        .and_then(|()| fs::rename(draft.path(), path))
        .and_then(|()| sync_folder_of(path));
    written.into_diagnostic().wrap_err_with(failed)?;
    Ok(json!({"tick": tick, "nodes": manifest.nodes.len(), "bytes": bytes}))
}
