//! `stigma token`: a join token, made as a game's backend would.

use std::io::{self, Write};
use std::path::PathBuf;
use std::time::Duration;

use miette::{IntoDiagnostic, WrapErr};

use super::report;
use crate::token::{Claims, create_secret};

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
    #[arg(long, value_parser = name)]
    name: Option<String>,
    /// How long it can be used to join, such as 10m or 30d
    #[arg(long, value_name = "TIME", default_value = "1h", value_parser = super::parse_time)]
    expires: Duration,
}

pub(super) fn main(args: &Args) -> miette::Result<()> {
    if args.create {
        create_secret(&args.key)
            .into_diagnostic()
            .wrap_err_with(|| format!("cannot write {:?}", args.key))?;
    }
    let token = Claims::new(args.account.clone(), args.name.clone(), args.expires).sign(&args.key)?;
    report::printed(writeln!(io::stdout(), "{token}"))
}

fn account(text: &str) -> Result<String, String> {
    Claims::new(text.to_owned(), None, Duration::ZERO).check().map(|()| text.to_owned())
}

fn name(text: &str) -> Result<String, stigma_protocol::wire::WireError> {
    stigma_protocol::wire::check_name(text).map(|()| text.to_owned())
}
