//! What it costs to keep a million bodies on the disk.

use std::thread::sleep;
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::server::{Program, Server, number};
use crate::{Args, Result, Verdict};

/// A status covers this many ticks, and the first tick of all builds the index.
const WINDOW_TICKS: f64 = 5.0 * 64.0;
const TICK_PERIOD_MS: f64 = 1000.0 / 64.0;

/// The statuses of a server that has warmed up, about ten a second.
struct Watch(Vec<Value>);

impl Watch {
    fn of(server: &Server, args: &Args) -> Result<Self> {
        let poll = || {
            sleep(Duration::from_millis(100));
            server.status()
        };
        while args.shrink == 1 && number(&poll()?, "/tick") < 2.0 * WINDOW_TICKS {}
        let (start, mut watch) = (Instant::now(), Self(vec![poll()?]));
        while start.elapsed() < args.duration() {
            watch.0.push(poll()?);
        }
        Ok(watch)
    }

    fn most(&self, pointer: &str) -> f64 {
        self.0.iter().map(|status| number(status, pointer)).fold(f64::NAN, f64::max)
    }

    fn print(&self, label: &str) {
        let mean = self.0.iter().map(|it| number(it, "/tick_ms/mean")).sum::<f64>() / self.0.len() as f64;
        let (longest, latest) = (self.most("/tick_ms/max"), self.most("/late_ms_max"));
        println!(
            "{label:<14} ticks of {mean:.1} ms, the longest {longest:.1} ms, the latest by {latest:.1} ms"
        );
    }
}

pub(crate) fn store(args: &Args) -> Result<Vec<Verdict>> {
    let count = 1_000_000 / args.shrink;
    let side_m = (300.0 * (count as f64).sqrt()).round();
    let field = format!(
        "[[field]]\nshape.circle = 1\nscale = [1, 5]\ndensity = 1000\nrestitution = 0.5\nscatter = 50\n\
         count = {count}\narea.box = [{side_m}, {side_m}]\n"
    );
    Watch::of(&Server::start(&field, "store = false")?, args)?.print("no store");
    let server = Server::start(&field, "checkpoint_s = 5")?;
    let watch = Watch::of(&server, args)?;
    watch.print("with a store");
    let checkpoints = watch.most("/storage/checkpoints") - number(&watch.0[0], "/storage/checkpoints");
    let undurable = |it: &Value| number(it, "/tick") - number(it, "/storage/durable_tick");
    let undurable_ms = watch.0.iter().map(undurable).fold(0.0, f64::max) * TICK_PERIOD_MS;
    println!("checkpoints    {checkpoints}");

    let (folder, killed) = (server.kill(), Instant::now());
    let server = Server::start_in(Program::Stigma, folder, &[])?;
    println!("after a kill   serving again in {:.1} s", killed.elapsed().as_secs_f64());
    let folder = server.kill();
    let time_s = |args: &[&str]| -> Result<f64> {
        let (start, output) = (Instant::now(), Program::Stigma.command(folder.path())?.args(args).output()?);
        let complaint = || String::from_utf8_lossy(&output.stderr).into();
        output.status.success().then(|| start.elapsed().as_secs_f64()).ok_or_else(complaint)
    };
    println!("backup         {:.1} s", time_s(&["backup", "field.save"])?);
    let load_s = time_s(&["run", "field.save", "--ticks", "1", "--summary"])?;
    Ok(vec![
        Verdict::at_most(
            "ms for a checkpoint's copy",
            watch.most("/storage/checkpoint_pause_ms"),
            2.0 * TICK_PERIOD_MS,
        ),
        Verdict::at_most("ms by which a tick began late", watch.most("/late_ms_max"), 2.0 * TICK_PERIOD_MS),
        Verdict::at_most("ms that a crash would lose", undurable_ms, 250.0),
        Verdict::at_most("B a body", watch.most("/storage/checkpoint_bytes") / count as f64, 64.0),
        Verdict::at_most("s to load and step once", load_s, 3.0),
    ])
}
