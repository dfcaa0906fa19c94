//! `stigma backup` and `stigma restore`.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use miette::{IntoDiagnostic, WrapErr};
use stigma_config::NodeSettings;
use tracing::level_filters::LevelFilter;

use super::report;
use crate::destination::Destination;
use crate::game::{Error, Host, Start};
use crate::store::{self, Capture, Consent, Folder, History, Save};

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
}

#[derive(clap::Args)]
pub(super) struct RestoreArgs {
    /// Any save, or a universe that was set aside
    file: PathBuf,
    #[command(flatten)]
    place: Place,
    /// Set aside the universe that is there
    #[arg(long)]
    replace: bool,
}

impl Place {
    fn data_dir(&self) -> miette::Result<PathBuf> {
        let file = self.config.as_deref().map(NodeSettings::load).transpose()?.unwrap_or_default();
        Ok(super::data_dir(self.data_dir.as_deref(), &file))
    }
}

/// The history of a store that must have one.
pub(super) fn require(history: Option<History>, path: &Path) -> Result<History, Error> {
    history.ok_or_else(|| store::unreadable(path, "it holds no universe", "name a server's data directory"))
}

pub(super) fn backup(args: &BackupArgs, start: Start) -> miette::Result<()> {
    // A journal that is being written often ends half way through a write.
    super::log_to_stderr(LevelFilter::ERROR);
    let (data_dir, failed) = (args.place.data_dir()?, || format!("cannot write {:?}", args.file));
    let destination = Destination::new(&args.file).into_diagnostic().wrap_err_with(failed)?;
    if !data_dir.is_dir() {
        require(None, &data_dir)?;
    }
    let (host, capture) = capture(&data_dir, start)?;
    let bytes = capture.write(&destination).into_diagnostic().wrap_err_with(failed)?;
    let universe = &host.stage().universe;
    let (tick, hash) = (universe.tick(), universe.hash());
    // Standard output may be the backup.
    report::printed(writeln!(
        io::stderr(),
        "Saved tick {tick} to {:?}: {bytes} bytes, hash {hash:016x}.",
        args.file
    ))
}

pub(super) fn restore(args: &RestoreArgs, start: Start) -> miette::Result<()> {
    super::log_to_stderr(LevelFilter::WARN);
    // Nothing is replaced by what this build cannot serve.
    let (data_dir, (host, capture)) = (args.place.data_dir()?, capture(&args.file, start)?);
    let aside = store::restore(capture, &data_dir, args.replace)?;
    let aside = aside.map_or(String::new(), |path| format!(" What was there is now in {path:?}."));
    let tick = host.stage().universe.tick();
    report::printed(writeln!(io::stdout(), "{data_dir:?} now goes on from tick {tick}.{aside}"))
}

/// The game at the end of a save or a store.
fn capture(path: &Path, start: Start) -> Result<(Box<dyn Host>, Capture), Error> {
    let history = history_at(path)?;
    let help = "copy the whole directory instead, or `serve --accept-loss` to go on from there";
    let host = store::recover(&history, start, Consent::default(), help)?.host;
    let capture = Capture::new(&*host, history.checkpoint.header.origin.clone());
    Ok((host, capture))
}

/// That of a save or a store.
pub(super) fn history_at(path: &Path) -> Result<History, Error> {
    if path.is_dir() {
        require(History::newest(&Folder::at(path))?, path)
    } else {
        Save::read(path).map(History::of)
    }
}
