//! `stigma token`: a join token, made as a game's backend would.

use std::io::{self, Write};
use std::path::PathBuf;
use std::time::Duration;

use clap::builder::NonEmptyStringValueParser;
use miette::{IntoDiagnostic, WrapErr};

use super::support::{parse_time, report};
use crate::auth::{Claims, check_account, clean_name, create_secret, expiry_s};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  stigma token --key token.key --create ada     make a secret if there is none, and a token
  stigma serve --token-key token.key            let that token in")]
pub(super) struct Args {
    /// Who the player is, for good: an account's number or login
    #[arg(value_parser = account)]
    account: String,
    /// The file with the secret, or with a private key in PEM
    #[arg(long, value_name = "FILE")]
    key: PathBuf,
    /// Write a new secret to that file if it does not exist
    #[arg(long)]
    create: bool,
    /// What others see as the player's name [default: what the client says]
    #[arg(long)]
    name: Option<String>,
    /// Its `aud`, for a server with --token-audience [default: the game's name]
    #[arg(long, value_name = "AUD", value_parser = NonEmptyStringValueParser::new())]
    audience: Option<String>,
    /// Its `iss`, for a server with --token-issuer
    #[arg(long, value_name = "ISS", value_parser = NonEmptyStringValueParser::new())]
    issuer: Option<String>,
    /// How long it can be used to join, such as 10m or 30d
    #[arg(long, value_name = "TIME", default_value = "1h", value_parser = parse_time)]
    expires: Duration,
}

pub(super) fn main(args: &Args, game: &str) -> miette::Result<()> {
    if args.create {
        create_secret(&args.key)
            .into_diagnostic()
            .wrap_err_with(|| format!("cannot write {:?}", args.key))?;
    }
    let claims = Claims {
        sub: &args.account,
        aud: args.audience.as_deref().unwrap_or(game),
        exp: expiry_s(args.expires),
        iss: args.issuer.as_deref(),
        name: args.name.as_deref().map(clean_name),
    };
    let token = claims.sign(&args.key)?;
    report::printed(writeln!(io::stdout(), "{token}"))
}

fn account(text: &str) -> Result<String, String> {
    check_account(text).map(|()| text.to_owned())
}
