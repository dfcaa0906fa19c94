//! `stigma backup` and `stigma restore`.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use miette::{IntoDiagnostic, WrapErr};
use stigma_config::Argument;
use stigma_core::Error;
use stigma_core::journal::{Save, ScenarioOrigin};
use stigma_core::os::unix_time;
use stigma_core::runtime::{GameRuntime, StartGame};
use tracing::level_filters::LevelFilter;

use super::support::{CLUSTER_DIR, Home, Manifest, log, output, report, share_in};
use crate::store::{self, History, RecoveryConsent, RestoreTarget};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  stigma backup monday.save                  while the server runs, or after it has stopped
  stigma restore monday.save --replace       while it is stopped")]
pub(super) struct BackupArgs {
    /// The save to write
    file: PathBuf,
    #[command(flatten)]
    home: Home,
    /// Write it for an earlier version of the game, to roll back to
    #[arg(long, value_name = "N")]
    for_version: Option<u32>,
}

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  stigma restore monday.save --replace             a single server, while it is stopped
  stigma restore monday --replace --node west      one node's share of a cluster's backup")]
pub(super) struct RestoreArgs {
    /// Any save, a universe that was set aside, or a cluster's folder from `ctl backup`
    file: PathBuf,
    #[command(flatten)]
    home: Home,
    /// Set aside the universe that is there
    #[arg(long)]
    replace: bool,
    /// The one node to restore from a cluster's backup [default: each, into a folder of its name in --data-dir]
    #[arg(long, value_name = "NAME")]
    node: Option<String>,
}

pub(super) fn backup(args: &BackupArgs, start: StartGame) -> miette::Result<()> {
    // Warnings are left out, since a running server's journal often ends half way through a write.
    log::as_text(LevelFilter::ERROR);
    let data_dir = args.home.data_dir()?;
    let failed = || format!("cannot write {:?}", args.file);
    let destination = output::for_save("FILE", &args.file)?;
    if !data_dir.is_dir() {
        return Err(History::missing(&data_dir).into());
    }
    let (runtime, origin) = load(&data_dir, start)?;
    let tick = runtime.universe().tick();
    let hash = runtime.universe().hash();
    let written = match args.for_version {
        None => runtime.capture(origin).write(&destination),
        Some(version) => {
            let Save { bytes, .. } = runtime.into_older_save(origin, version)?;
            destination.write_private(|out| out.write_all(&bytes)).map(|()| bytes.len() as u64)
        }
    };
    let bytes = written.into_diagnostic().wrap_err_with(failed)?;
    // Standard output may be the backup.
    report::printed(writeln!(
        io::stderr(),
        "Saved tick {tick} to {:?}: {bytes} bytes, hash {hash:016x}.",
        args.file
    ))
}

pub(super) fn restore(args: &RestoreArgs, start: StartGame) -> miette::Result<()> {
    log::as_text(LevelFilter::WARN);
    // All is loaded first, so that nothing is replaced unless this build can serve every part.
    let mut loaded = Vec::new();
    for (path, data_dir) in plan(args)? {
        let (mut runtime, origin) = load(&path, start)?;
        runtime.begin_history(unix_time());
        loaded.push((data_dir, runtime.universe().tick(), runtime.capture(origin)));
    }
    let targets =
        loaded.iter().map(|it| RestoreTarget::claim(&it.0, args.replace)).collect::<Result<Vec<_>, _>>()?;
    for ((data_dir, tick, capture), target) in loaded.into_iter().zip(targets) {
        let aside = target.fill(capture)?;
        let aside = aside.map_or(String::new(), |path| format!(" What was there is now in {path:?}."));
        report::printed(writeln!(io::stdout(), "{data_dir:?} now goes on from tick {tick}.{aside}"))?;
    }
    Ok(())
}

/// What is to be restored, each with its data directory.
fn plan(args: &RestoreArgs) -> miette::Result<Vec<(PathBuf, PathBuf)>> {
    let folder = &args.file;
    let settings = args.home.settings()?;
    let Some(manifest) = Manifest::of(folder)? else {
        miette::ensure!(
            args.node.is_none(),
            help = "leave out --node",
            "{folder:?} is no backup of a cluster"
        );
        return Ok(vec![(folder.clone(), args.home.data_dir()?)]);
    };
    manifest.check(folder)?;
    match args.node.as_ref().or(settings.node.as_ref()) {
        Some(node) if manifest.nodes.contains(node) => {
            Ok(vec![(share_in(folder, node), args.home.data_dir()?)])
        }
        Some(text) => {
            Err(Argument { flag: "--node", text }.unknown("node", manifest.nodes.iter().map(String::as_str)))?
        }
        None => {
            let root = args.home.data_dir.clone().or(settings.data_dir).unwrap_or(CLUSTER_DIR.into());
            Ok(manifest.nodes.iter().map(|node| (share_in(folder, node), root.join(node))).collect())
        }
    }
}

/// The game at the end of a save or a store.
fn load(path: &Path, start: StartGame) -> Result<(GameRuntime, Option<ScenarioOrigin>), Error> {
    let history = History::at(path)?;
    let help = "copy the whole directory instead, or `serve --accept-loss` to go on from there";
    Ok((
        store::recover(&history, start, RecoveryConsent::default(), help)?.runtime,
        history.checkpoint.header.origin,
    ))
}
