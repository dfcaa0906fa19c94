//! `stigma init`: a scenario and settings to start from.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;

use miette::{IntoDiagnostic, WrapErr};
use stigma_config::{SCENARIO_SCHEMA, SETTINGS_SCHEMA};

use super::support::report;

const STARTERS: [(&str, &str); 2] = [
    ("scenario.toml", include_str!("init/scenario.toml")),
    ("stigma.toml", include_str!("init/stigma.toml")),
];
const SCHEMAS: [(&str, &str); 2] =
    [("scenario.schema.json", SCENARIO_SCHEMA), ("settings.schema.json", SETTINGS_SCHEMA)];

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  stigma init moon                           write the files into moon/
  stigma serve --config moon/stigma.toml     serve them

A scenario or settings that are there already are kept. The schemas are brought up to date.")]
pub(super) struct Args {
    /// The folder, which is made if it is missing
    #[arg(default_value = ".")]
    dir: PathBuf,
}

pub(super) fn main(args: &Args, program: &str) -> miette::Result<()> {
    fs::create_dir_all(&args.dir)
        .into_diagnostic()
        .wrap_err_with(|| format!("cannot make {:?}", args.dir))?;
    let mut text = String::new();
    for (name, contents) in STARTERS.into_iter().chain(SCHEMAS) {
        let path = args.dir.join(name);
        let file = if name.ends_with(".json") { File::create(&path) } else { File::create_new(&path) };
        text += &match file.and_then(|mut file| file.write_all(contents.as_bytes())) {
            Ok(()) => format!("Wrote {path:?}.\n"),
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => format!("Kept {path:?}.\n"),
            Err(error) => return Err(error).into_diagnostic().wrap_err(format!("cannot write {path:?}")),
        };
    }
    text += &format!("To play: {program} serve --config {:?}\n", args.dir.join(STARTERS[1].0));
    report::printed(io::stdout().write_all(text.as_bytes()))
}
