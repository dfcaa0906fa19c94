//! One `stigma run --json`, and what it printed.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::process::{Child, Command, ExitStatus};
use std::thread;
use std::time::{Duration, Instant};

use libtest_mimic::Failed;
use serde::Deserialize;
use serde_json::Value;

/// Ends a run that hangs. It is no measure of speed.
const PATIENCE: Duration = Duration::from_secs(600);

#[derive(Default)]
pub(crate) struct Run {
    pub(crate) states: Vec<State>,
    /// How many lines of each type.
    pub(crate) counts: BTreeMap<String, u32>,
    /// The pairs that made contact, each in both orders.
    pub(crate) met: BTreeSet<[String; 2]>,
    pub(crate) summary: Value,
}

#[derive(Deserialize)]
pub(crate) struct State {
    pub(crate) tick: u64,
    pub(crate) bodies: Vec<Body>,
}

#[derive(Deserialize)]
pub(crate) struct Body {
    pub(crate) name: Option<String>,
    pub(crate) position_mm: [i64; 2],
    pub(crate) velocity_mm_s: [i64; 2],
    pub(crate) spin: f64,
    pub(crate) mass: f64,
    pub(crate) tier: f64,
    pub(crate) zone: Option<u64>,
}

impl Run {
    pub(crate) fn of(scenario: impl AsRef<[u8]>, ticks: u64, flags: &[&str]) -> Result<Self, Failed> {
        let folder = tempfile::tempdir()?;
        let [file, out, err] = ["scene.toml", "out", "err"].map(|name| folder.path().join(name));
        fs::write(&file, scenario)?;
        let mut command = Command::new(env!("CARGO_BIN_EXE_stigma"));
        command.arg("run").arg(file).args(["--json", "--ticks", &ticks.to_string()]).args(flags);
        let status = wait(command.stdout(File::create(&out)?).stderr(File::create(&err)?).spawn()?)?;
        if !status.success() {
            return Err(format!("{status}: {}", fs::read_to_string(err)?).into());
        }
        let mut run = Self::default();
        for line in BufReader::new(File::open(out)?).lines() {
            run.take(serde_json::from_str(&line?)?)?;
        }
        if run.summary.is_null() { Err("there is no summary".into()) } else { Ok(run) }
    }

    fn take(&mut self, line: Value) -> Result<(), Failed> {
        if !self.summary.is_null() {
            return Err("the summary is not the last line".into());
        }
        let text = |key: &str| String::deserialize(&line[key]);
        let kind = text("type")?;
        match &*kind {
            "state" => self.states.push(State::deserialize(&line)?),
            "contact_start" => self.met.extend([[text("a")?, text("b")?], [text("b")?, text("a")?]]),
            "summary" => self.summary = line,
            _ => {}
        }
        *self.counts.entry(kind).or_default() += 1;
        Ok(())
    }
}

fn wait(mut child: Child) -> Result<ExitStatus, Failed> {
    let started = Instant::now();
    while started.elapsed() < PATIENCE {
        match child.try_wait()? {
            Some(status) => return Ok(status),
            None => thread::sleep(Duration::from_millis(5)),
        }
    }
    child.kill()?;
    child.wait()?;
    Err(format!("no result in {PATIENCE:?}").into())
}
