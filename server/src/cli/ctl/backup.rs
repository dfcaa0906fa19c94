//! `stigma ctl backup`: a save of a running server, or of every node of a cluster at one tick.

use std::collections::BTreeMap;
use std::path::Path;
use std::{fs, thread};

use miette::{IntoDiagnostic, WrapErr, bail, ensure, miette};
use serde_json::{Value, json};
use stigma_config::parse_node_name;
use stigma_core::os::{DRAFT_PREFIX, Destination, sync_folder_of};

use super::remote::Remote;
use crate::cli::support::{MANIFEST_NAME, Manifest, output, share_in};

/// How far ahead the tick is chosen, in seconds, so that every node hears of it in time.
const NOTICE_S: u64 = 1;

fn download(server: &Remote, tick: u64, path: &Path) -> miette::Result<u64> {
    let failed = || format!("cannot write {path:?}");
    let destination = output::for_save("PATH", path)?;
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
    let listing = server.ask("operator/nodes", None)?;
    let mut nodes = Vec::new();
    let mut tick = 0;
    for node in listing["nodes"].as_array().into_iter().flatten() {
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
        // Nodes give only their plain HTTP addresses, to which the token must not go if the operator chose HTTPS.
        let is_downgrade = server.is_encrypted() && !remote.is_encrypted() && !urls.contains_key(&name);
        ensure!(
            !is_downgrade || node["number"] == listing["node"],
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
    let bytes = bytes?;
    let manifest = Manifest { tick, nodes: nodes.into_iter().map(|it| it.0).collect() };
    manifest.check(draft.path())?;
    let written = Destination::File(draft.path().join(MANIFEST_NAME))
        .write_with(|out| Ok(serde_json::to_writer(out, &manifest)?))
        .and_then(|()| fs::rename(draft.path(), path))
        .and_then(|()| sync_folder_of(path));
    written.into_diagnostic().wrap_err_with(failed)?;
    Ok(json!({"tick": tick, "nodes": manifest.nodes.len(), "bytes": bytes}))
}
