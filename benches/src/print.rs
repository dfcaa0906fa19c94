//! The harness's output.

use std::io::{self, Write};

use crate::args::{Args, SOAK_TICKS, TICKS};
use crate::trial::{Run, Trial};

/// Says what keeps the figures from being results, if anything does.
pub(crate) fn preface(out: &mut impl Write, args: &Args) -> io::Result<()> {
    let flaws = [
        (cfg!(debug_assertions), "this is not a release build"),
        (args.shrink > 1, "the scenes are shrunk"),
        (args.ticks < TICKS || args.soak_ticks < SOAK_TICKS, "the runs are short"),
        (args.peer_ticks() != args.ticks, "the peer runs other ticks than Stigma"),
    ];
    let flaws: Vec<_> = flaws.into_iter().filter_map(|(applies, flaw)| applies.then_some(flaw)).collect();
    writeln!(out, "Times are in ms. The first tick is left out of the other times.")?;
    if !flaws.is_empty() {
        writeln!(out, "These figures are only a quick look: {}.", flaws.join("; "))?;
    }
    Ok(())
}

pub(crate) fn trial(out: &mut impl Write, trial: &Trial, earlier: &[Trial]) -> io::Result<()> {
    let runs: Vec<_> = trial.our_runs().chain(&trial.game).chain(&trial.rival).collect();
    let heads = ["threads", "bodies", "ticks", "mean", "p99", "max", "first", "B/body", "contacts"];
    row(out, "", heads.map(String::from), "hash")?;
    for &Run { engine, threads, report } in &runs {
        let cells = [
            threads.to_string(),
            report.outcome.bodies.to_string(),
            report.ticks.to_string(),
            format!("{:.3}", report.mean_ms),
            format!("{:.3}", report.p99_ms),
            format!("{:.3}", report.max_ms),
            format!("{:.1}", report.first_ms),
            format!("{:.0}", report.bytes_per_body()),
            report.outcome.contacts.to_string(),
        ];
        row(out, engine, cells, &format!("{:016x}", report.outcome.hash))?;
    }
    for Run { engine, threads, report } in runs.into_iter().filter(|run| !run.report.phase_ms.is_empty()) {
        let phases = list(report.phase_ms.iter().map(|(name, ms)| format!("{name} {ms:.3}")));
        let counts = list(report.outcome.counts.iter().map(|(name, count)| format!("{name} {count}")));
        line(out, "phases", &format!("{engine} on {threads}: {phases}"))?;
        line(out, "counts", &format!("{engine} on {threads}: {counts}"))?;
    }
    if trial.scene.is_soak() {
        let megabytes = trial.ours.report.memory_bytes.map(|bytes| format!("{:.1}", bytes as f64 / 1e6));
        line(out, "memory", &format!("{} MB, by tenths of the run", list(megabytes)))?;
    }
    if let Some((rival, ratio)) = trial.rival.as_ref().zip(trial.ratio()) {
        line(out, "ratio", &format!("{ratio:.2} times the speed of {}", rival.engine))?;
    }
    if let Some(game) = &trial.game {
        let ratio = game.report.mean_ms / trial.ours.report.mean_ms;
        line(out, "ratio", &format!("within a game, {ratio:.2} times the time of the engine alone"))?;
    }
    for verdict in trial.verdicts(earlier) {
        let label = verdict.holds().map_or("not run", |holds| if holds { "holds" } else { "MISSED" });
        line(out, label, &verdict.to_string())?;
    }
    Ok(())
}

/// Counts the targets, and lists the missed ones again.
pub(crate) fn tally(out: &mut impl Write, trials: &[Trial]) -> io::Result<()> {
    let verdicts: Vec<_> = trials
        .iter()
        .flat_map(|trial| trial.verdicts(trials).map(|verdict| (trial.scene.name, verdict)))
        .collect();
    let those = |holds| verdicts.iter().filter(move |(_, verdict)| verdict.holds() == holds);
    let [held, missed, left_out] = [Some(true), Some(false), None].map(|holds| those(holds).count());
    writeln!(out, "\ntargets: {held} held, {missed} missed, {left_out} not run")?;
    those(Some(false)).try_for_each(|(scene, verdict)| line(out, "MISSED", &format!("{scene}: {verdict}")))
}

fn row(out: &mut impl Write, label: &str, cells: [String; 9], hash: &str) -> io::Result<()> {
    let cells = cells.map(|cell| format!("{cell:>8}")).join(" ");
    line(out, label, &format!("{cells}  {hash}"))
}

fn line(out: &mut impl Write, label: &str, text: &str) -> io::Result<()> {
    writeln!(out, "  {label:<8} {text}")
}

fn list(items: impl IntoIterator<Item = String>) -> String {
    items.into_iter().collect::<Vec<_>>().join(", ")
}
