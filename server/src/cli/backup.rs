//! `stigma backup` and `stigma restore`.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use miette::{IntoDiagnostic, WrapErr};
use stigma_config::{Argument, NodeSettings};
use tracing::level_filters::LevelFilter;

use super::report;
use super::whole::{Manifest, share_in};
use crate::destination::Destination;
use crate::game::{Error, Host, Start};
use crate::store::{self, Capture, Consent, Folder, History, Origin, Save, Vacancy};

/// Where a server keeps its files.
#[derive(clap::Args)]
struct Place {
    /// The server's data directory [default: stigma-data]
    #[arg(long, value_name = "DIR")]
    data_dir: Option<PathBuf>,
    /// Its settings file, which may name that
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
}

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  stigma backup monday.save                  while the server runs, or after it has stopped
  stigma restore monday.save --replace       while it is stopped")]
pub(super) struct BackupArgs {
    /// The save to write
    file: PathBuf,
    #[command(flatten)]
    place: Place,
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
    place: Place,
    /// Set aside the universe that is there
    #[arg(long)]
    replace: bool,
    /// The one node to restore from a cluster's backup [default: each, into a folder of its name in --data-dir]
    #[arg(long, value_name = "NAME")]
    node: Option<String>,
}

impl Place {
    fn settings(&self) -> miette::Result<NodeSettings> {
        Ok(super::settings(self.config.as_deref())?)
    }

    fn data_dir(&self) -> miette::Result<PathBuf> {
        Ok(super::data_dir(self.data_dir.as_deref(), &self.settings()?))
    }
}

/// The history of a store that must have one.
pub(super) fn require(history: Option<History>, path: &Path) -> Result<History, Error> {
    history.ok_or_else(|| store::unreadable(path, "it holds no universe", "name a server's data directory"))
}

pub(super) fn backup(args: &BackupArgs, start: Start) -> miette::Result<()> {
    // A journal that is being written often ends half way through a write.
    super::log::as_text(LevelFilter::ERROR);
    let (data_dir, failed) = (args.place.data_dir()?, || format!("cannot write {:?}", args.file));
    let destination = Destination::new(&args.file).into_diagnostic().wrap_err_with(failed)?;
    if !data_dir.is_dir() {
        require(None, &data_dir)?;
    }
    let (mut host, origin) = load(&data_dir, start)?;
    let (tick, hash) = (host.stage().universe.tick(), host.stage().universe.hash());
    let written = match args.for_version {
        None => Capture::new(&*host, origin).write(&destination),
        Some(version) => {
            let Save { bytes, .. } = Capture::older(&mut *host, origin, version)?;
            destination.write_with(|out| out.write_all(&bytes)).map(|()| bytes.len() as u64)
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

pub(super) fn restore(args: &RestoreArgs, start: Start) -> miette::Result<()> {
    super::log::as_text(LevelFilter::WARN);
    // Nothing is replaced by what this build cannot serve, or before all can be.
    let mut loaded = Vec::new();
    for (path, data_dir) in plan(args)? {
        let (mut host, origin) = load(&path, start)?;
        host.stage_mut().leap();
        loaded.push((data_dir, host.stage().universe.tick(), Capture::new(&*host, origin)));
    }
    let vacancies =
        loaded.iter().map(|it| Vacancy::claim(&it.0, args.replace)).collect::<Result<Vec<_>, _>>()?;
    for ((data_dir, tick, capture), vacancy) in loaded.into_iter().zip(vacancies) {
        let aside = vacancy.fill(capture)?;
        let aside = aside.map_or(String::new(), |path| format!(" What was there is now in {path:?}."));
        report::printed(writeln!(io::stdout(), "{data_dir:?} now goes on from tick {tick}.{aside}"))?;
    }
    Ok(())
}

/// What is to be restored, each with its data directory.
fn plan(args: &RestoreArgs) -> miette::Result<Vec<(PathBuf, PathBuf)>> {
    let (folder, settings) = (&args.file, args.place.settings()?);
    let Some(manifest) = Manifest::of(folder)? else {
        miette::ensure!(
            args.node.is_none(),
            help = "leave out --node",
            "{folder:?} is no backup of a cluster"
        );
        return Ok(vec![(folder.clone(), args.place.data_dir()?)]);
    };
    manifest.check(folder)?;
    match args.node.as_ref().or(settings.node.as_ref()) {
        Some(node) if manifest.nodes.contains(node) => {
            Ok(vec![(share_in(folder, node), args.place.data_dir()?)])
        }
        Some(text) => {
            Err(Argument { flag: "--node", text }.unknown("node", manifest.nodes.iter().map(String::as_str)))?
        }
        None => {
            let root = args.place.data_dir.clone().or(settings.data_dir).unwrap_or("stigma-cluster".into());
            Ok(manifest.nodes.iter().map(|node| (share_in(folder, node), root.join(node))).collect())
        }
    }
}

/// The game at the end of a save or a store.
fn load(path: &Path, start: Start) -> Result<(Box<dyn Host>, Option<Origin>), Error> {
    let history = history_at(path)?;
    let help = "copy the whole directory instead, or `serve --accept-loss` to go on from there";
    Ok((store::recover(&history, start, Consent::default(), help)?.host, history.checkpoint.header.origin))
}

/// That of a save or a store.
pub(super) fn history_at(path: &Path) -> Result<History, Error> {
    if path.is_dir() {
        require(History::newest(&Folder::at(path))?, path)
    } else {
        Save::read(path).map(History::of)
    }
}
