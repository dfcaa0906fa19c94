//! A game's own settings, and a flag for each.

use std::path::PathBuf;

use clap::{Arg, ArgMatches, Command, value_parser};
use serde::de::DeserializeOwned;
use stigma_config::{Error, GameSettings};

use super::home;

/// The subcommands that run the game's code.
const WITH_GAME: [&str; 8] = ["serve", "run", "check", "replay", "inspect", "backup", "restore", "cluster"];

fn id_of(key: &str) -> String {
    format!("game.{key}")
}

/// Gives those subcommands a flag for each of `keys`, and a way to name a settings file.
pub(crate) fn add_flags(program: Command, keys: &[&str]) -> Command {
    let add = |mut subcommand: Command| {
        let is_taken = |it: &Command, long: &str| {
            long == "help" || it.get_arguments().any(|it| it.get_long() == Some(long))
        };
        if !is_taken(&subcommand, "config") {
            let help = "A settings file with a [game] table [default: $STIGMA_CONFIG]";
            let flag = Arg::new("config").long("config").value_name("FILE").help(help);
            subcommand = subcommand.arg(flag.value_parser(value_parser!(PathBuf)));
        }
        for key in keys {
            let long = key.replace('_', "-");
            let long = if is_taken(&subcommand, &long) { format!("game-{long}") } else { long };
            let flag = Arg::new(&*id_of(key).leak()).long(&*long.leak()).value_name("VALUE");
            let flag = flag.help(format!("Sets `{key}` of [game]")).help_heading("The game's settings");
            subcommand = subcommand
                .arg(flag.num_args(0..=1).default_missing_value("true").allow_negative_numbers(true));
        }
        subcommand
    };
    WITH_GAME.into_iter().filter(|_| !keys.is_empty()).fold(program, |it, name| it.mut_subcommand(name, add))
}

/// Flags over `STIGMA_GAME` or the file's `[game]`, as the game's type and as a table.
pub(crate) fn read<S: DeserializeOwned>(
    matches: &ArgMatches,
    keys: &[&str],
) -> Result<(S, GameSettings), Error> {
    let (name, matches) = matches.subcommand().expect("one is required");
    let file = matches.try_get_one::<PathBuf>("config").unwrap_or_default();
    // A game with no settings has no need of a server's, except to refuse a [game] in them.
    let is_read = name == "serve" || !keys.is_empty();
    let stated = is_read.then(|| home::settings(file.map(PathBuf::as_path))).transpose()?;
    let mut table = stated.and_then(|it| it.game).unwrap_or_default();
    let flags: Vec<_> = keys
        .iter()
        .filter_map(|&key| Some((key, matches.get_one::<String>(&id_of(key))?.as_str())))
        .collect();
    Ok((table.read(&flags)?, table))
}
