//! A game's own settings, and a flag for each.

use std::path::PathBuf;

use clap::{Arg, ArgMatches, Command, value_parser};
use serde::de::DeserializeOwned;
use stigma_config::{Error, GameKey, GameSettings};

use super::home;

/// The subcommands that run the game's code.
const WITH_GAME: [&str; 8] = ["serve", "run", "check", "replay", "inspect", "backup", "restore", "cluster"];

fn id_of(key: &str) -> String {
    format!("game.{key}")
}

/// Gives those subcommands a flag for each of `keys`, and a way to name a settings file. A game with no settings
/// has no list of keys.
pub(crate) fn add_flags(program: Command, keys: Option<&[GameKey]>) -> Command {
    let add = |mut subcommand: Command| {
        let is_taken = |it: &Command, long: &str| {
            long == "help" || it.get_arguments().any(|it| it.get_long() == Some(long))
        };
        if !is_taken(&subcommand, "config") {
            let help = "A settings file with a [game] table [default: $STIGMA_CONFIG]";
            let flag = Arg::new("config").long("config").value_name("FILE").help(help);
            subcommand = subcommand.arg(flag.value_parser(value_parser!(PathBuf)));
        }
        for &GameKey { name, is_switch, .. } in keys.unwrap_or_default() {
            let mut long = name.replace('_', "-");
            while is_taken(&subcommand, &long) {
                long.insert_str(0, "game-");
            }
            let flag = Arg::new(&*id_of(name).leak()).long(&*long.leak()).value_name("VALUE");
            let flag = flag.help(format!("Sets `{name}` of [game]")).help_heading("The game's settings");
            subcommand = subcommand.arg(if is_switch {
                flag.num_args(0..=1).require_equals(true).default_missing_value("true")
            } else {
                flag.allow_negative_numbers(true)
            });
        }
        subcommand
    };
    WITH_GAME.into_iter().filter(|_| keys.is_some()).fold(program, |it, name| it.mut_subcommand(name, add))
}

/// Flags over `STIGMA_GAME` or the file's `[game]`, as the game's type and as a table.
pub(crate) fn read<S: DeserializeOwned>(
    matches: &ArgMatches,
    keys: Option<&[GameKey]>,
) -> Result<(S, GameSettings), Error> {
    let (name, matches) = matches.subcommand().expect("one is required");
    let file = matches.try_get_one::<PathBuf>("config").unwrap_or_default();
    // A game with no settings has no need of a server's, except to refuse a [game] in them.
    let is_read = name == "serve" || keys.is_some();
    let stated = is_read.then(|| home::settings(file.map(PathBuf::as_path))).transpose()?;
    let mut table = stated.and_then(|it| it.game).unwrap_or_default();
    let flags: Vec<_> = keys
        .unwrap_or_default()
        .iter()
        .filter_map(|&key| Some((key, matches.get_one::<String>(&id_of(key.name))?.as_str())))
        .collect();
    Ok((table.read(&flags)?, table))
}
