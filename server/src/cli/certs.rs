//! `stigma certs`: the certificates by which a cluster's nodes know each other.

use std::io::{self, Write};
use std::path::PathBuf;

use stigma_config::parse_node_name;

use super::support::report;
use crate::cluster::issue;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  stigma certs west east          an authority and two certificates, in certs/
  stigma certs north              one more, under the same authority

Give each node authority.pem and its own node-NAME.pem. Keep authority.key where no node can read it.")]
pub(super) struct Args {
    /// The nodes' names
    #[arg(required = true, value_name = "NODE", value_parser = parse_node_name)]
    nodes: Vec<String>,
    /// The folder; no file in it is replaced
    #[arg(long, default_value = "certs")]
    dir: PathBuf,
}

pub(super) fn main(args: &Args) -> miette::Result<()> {
    let made = issue(&args.dir, &args.nodes)?;
    let mut text: String = made.iter().map(|path| format!("Made {path:?}.\n")).collect();
    if made.is_empty() {
        text = format!("{:?} has them all already.\n", args.dir);
    }
    report::printed(io::stdout().write_all(text.as_bytes()))
}
