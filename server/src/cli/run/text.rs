//! A run for a person to read.

use std::io::{self, Write};

use indicatif::{HumanCount, ProgressBar, ProgressFinish, ProgressStyle};
use stigma_core::Error;
use stigma_zones::{Event, Universe};

use super::Printer;
use super::summary::{StateHash, Summary};
use super::target::RunView;
use crate::cli::support::counted;
use crate::monitor::TickMs;

/// A hook that a game leaves out takes less than this.
const HOOK_MS_MIN: f64 = 0.0005;

pub(super) struct Text<W> {
    out: W,
    /// Drawn on standard error, and only if that is a terminal.
    bar: ProgressBar,
}

impl<W: Write> Text<W> {
    pub(super) fn new(out: W, ticks: u64) -> Self {
        let style = ProgressStyle::with_template("{bar:40} tick {human_pos} of {human_len}, {eta} left");
        let bar = ProgressBar::new(ticks).with_style(style.expect("the template is valid"));
        Self { out, bar: bar.with_finish(ProgressFinish::AndClear) }
    }
}

impl<W: Write> Printer for Text<W> {
    fn events(&mut self, universe: &Universe) -> io::Result<()> {
        for event in universe.events() {
            if let Event::CommandFailed { error } = event {
                let tick = universe.tick() - 1;
                self.bar.suspend(|| tracing::warn!("a command for tick {tick} failed: {error}"));
            }
        }
        Ok(())
    }

    fn fault(&mut self, fault: &Error, _: u64) -> io::Result<()> {
        self.bar.suspend(|| tracing::warn!("{}", fault.in_full().escape_debug()));
        Ok(())
    }

    fn state(&mut self, whole: &RunView) -> io::Result<()> {
        self.bar.suspend(|| table(&mut self.out, whole))
    }

    fn progress(&mut self, ticks_done: u64) -> io::Result<()> {
        self.bar.set_position(ticks_done);
        Ok(())
    }

    fn summary(&mut self, summary: &Summary) -> io::Result<()> {
        self.bar.finish_and_clear();
        let out = &mut self.out;
        let rate = f64::from(summary.tick_rate);
        writeln!(
            out,
            "ticks     {} ({:.3} s of game time)",
            HumanCount(summary.tick),
            summary.tick as f64 / rate
        )?;
        writeln!(out, "bodies    {}", HumanCount(summary.bodies))?;
        writeln!(out, "contacts  {}", HumanCount(summary.contacts))?;
        writeln!(
            out,
            "impacts   {}; {} held",
            HumanCount(summary.impacts),
            HumanCount(summary.impacts_held)
        )?;
        let events: Vec<_> =
            summary.events.0.iter().map(|(kind, &count)| format!("{} {kind}", HumanCount(count))).collect();
        if !events.is_empty() {
            writeln!(out, "events    {}", events.join(", "))?;
        }
        let [now, spawned, merged, split, dissolved] = [
            summary.zones,
            summary.zones_spawned,
            summary.zones_merged,
            summary.zones_split,
            summary.zones_dissolved,
        ]
        .map(HumanCount);
        writeln!(
            out,
            "zones     {now} now; {spawned} spawned, {merged} merged, {split} split, {dissolved} dissolved"
        )?;
        if summary.handoffs > 0 {
            writeln!(out, "handoffs  {} changed nodes", counted(summary.handoffs, "body", "bodies"))?;
        }
        if summary.zone_faults > 0 {
            writeln!(
                out,
                "faults    {} thrown away",
                counted(summary.zone_faults, "zone step", "zone steps")
            )?;
        }
        let TickMs { mean, p50, p99, max } = summary.tick_ms;
        if mean > 0.0 {
            writeln!(out, "tick      mean {mean:.3} ms, p50 {p50:.3} ms, p99 {p99:.3} ms, max {max:.3} ms")?;
            let phases: Vec<_> =
                summary.phase_ms.named().map(|(name, ms)| format!("{name} {ms:.3}")).collect();
            writeln!(out, "phases    {} ms", phases.join(", "))?;
            for (label, times_ms) in
                [("hooks", &summary.game_ms.hook_ms), ("systems", &summary.game_ms.system_ms)]
            {
                let shown = times_ms.iter().filter(|&(_, &ms)| label == "systems" || ms >= HOOK_MS_MIN);
                let shown: Vec<_> =
                    shown.map(|(name, ms)| format!("{} {ms:.3}", name.escape_debug())).collect();
                if !shown.is_empty() {
                    writeln!(out, "{label:<9} {} ms", shown.join(", "))?;
                }
            }
            let speed = 1000.0 / rate / mean;
            let threads = summary.threads;
            writeln!(
                out,
                "speed     {speed:.2} times real time on {}",
                counted(threads as u64, "thread", "threads")
            )?;
        }
        writeln!(out, "hash      {}", summary.hash)?;
        out.flush()
    }
}

fn table(out: &mut impl Write, whole: &RunView) -> io::Result<()> {
    writeln!(out, "tick {}, hash {}", whole.tick(), StateHash(whole.hash()))?;
    let [x, y, vx, vy, angle, spin] = ["x (m)", "y (m)", "vx (m/s)", "vy (m/s)", "angle", "spin"];
    writeln!(out, "{x:>16} {y:>16} {vx:>12} {vy:>12} {angle:>8} {spin:>9}  body")?;
    for (_, body) in whole.bodies() {
        let motion = body.motion();
        let [x, y] = body.position_mm().to_array().map(thousandths);
        let [vx, vy] = motion.velocity_mm_s.as_i64vec2().to_array().map(thousandths);
        let angle = motion.angle.radians();
        let spin = motion.spin_rad_s;
        let name = body.name().map_or_else(|| body.id().to_string(), str::to_owned);
        writeln!(out, "{x:>16} {y:>16} {vx:>12} {vy:>12} {angle:>8.3} {spin:>9.3}  {name}")?;
    }
    writeln!(out)?;
    out.flush()
}

/// Exact, which dividing as floats would not be far from the origin.
fn thousandths(count: i64) -> String {
    let sign = if count < 0 { "-" } else { "" };
    let size = count.unsigned_abs();
    format!("{sign}{}.{:03}", size / 1000, size % 1000)
}
