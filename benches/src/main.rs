//! `stigma-bench`: runs each scene in Stigma and in its rival, and says which targets hold.

mod args;
mod child;
mod fleet;
mod logic;
mod peer;
mod print;
mod scenes;
mod shrink;
mod subjects;
mod target;
mod trial;

use std::io::{self, Write};

use clap::Parser;
use miette::{IntoDiagnostic, WrapErr};

use crate::args::Args;
use crate::peer::Peer;
use crate::scenes::SCENES;
use crate::trial::Trial;

fn main() -> miette::Result<()> {
    let args = Args::parse();
    if let Some(engine) = args.child {
        return child::main(engine, args.threads(), args.ticks);
    }
    let scenes: Vec<_> = SCENES.iter().filter(|scene| args.wants(scene)).collect();
    // Built first, so that no compiler runs beside a measurement.
    let needs_peer = scenes.iter().any(|scene| args.peer_substeps(scene).is_some());
    let peer = needs_peer.then(Peer::build).transpose()?;

    let mut out = io::stdout();
    print::preface(&mut out, &args).into_diagnostic()?;
    let mut trials = Vec::new();
    for scene in scenes {
        writeln!(out, "\n{}", scene.name).into_diagnostic()?;
        let trial =
            Trial::run(scene, &args, peer.as_ref()).wrap_err_with(|| format!("{} failed", scene.name))?;
        print::trial(&mut out, &trial, &trials).into_diagnostic()?;
        trials.push(trial);
    }
    print::tally(&mut out, &trials).into_diagnostic()
}
