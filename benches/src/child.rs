//! One run in a process of its own, so that no other run's memory is counted or reused.

use std::fs::File;
use std::io::{self, Seek, Write};
use std::process::{Command, Stdio};

use clap::ValueEnum;
use miette::{IntoDiagnostic, WrapErr, ensure};
use stigma_bench_probe::rays::Volleys;
use stigma_bench_probe::{Meter, Report};
use stigma_config::Scenario;
use stigma_server::Simulation;

use crate::fleet::Fleet;
use crate::logic::{BareQuery, Lookouts, Regrowth};
use crate::subjects::{BareAdd, Hosted, Idle, Stigma, range_of};

/// What this program can run by itself.
#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum Engine {
    Stigma,
    /// Stigma, timed on rays and not on steps.
    Rays,
    /// Stigma, within a game whose hooks do nothing.
    Game,
    BareAdd,
    /// Stigma, within the game of two fleets.
    Fleet,
    /// One system of that game, and its rival.
    System,
    BareQuery,
    /// That game's searches for foes, and their rival.
    Nearest,
    Grid,
}

impl Engine {
    /// As a table shows it.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Stigma | Self::Rays | Self::Fleet | Self::System | Self::Nearest => "stigma",
            Self::Game => "game",
            Self::BareAdd => "bare-add",
            Self::BareQuery => "hecs",
            Self::Grid => "grid",
        }
    }
}

/// Starts this program again, to do [`main`].
pub(crate) fn run(engine: Engine, scenario: &str, threads: usize, ticks: u64) -> miette::Result<Report> {
    let mut input = scratch_file()?;
    input.write_all(scenario.as_bytes()).into_diagnostic()?;
    let mut command = Command::new(std::env::current_exe().into_diagnostic()?);
    command.args([
        "--child",
        engine.to_possible_value().expect("no engine is skipped").get_name(),
        "--threads",
        &threads.to_string(),
        "--ticks",
        &ticks.to_string(),
    ]);
    report_of(&mut command, input)
}

/// Runs the scenario on standard input, and prints the report.
pub(crate) fn main(engine: Engine, threads: usize, ticks: u64) -> miette::Result<()> {
    let text = io::read_to_string(io::stdin()).into_diagnostic()?;
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build();
    pool.into_diagnostic().wrap_err("cannot start the worker threads")?.install(|| {
        let meter = Meter::new().into_diagnostic()?;
        let scenario = Scenario::parse("the scene", &text)?;
        let fleet = || Simulation::with_scenario(Fleet, &text);
        let report = match engine {
            Engine::Stigma => meter.run(&mut Stigma::load(scenario)?, ticks),
            Engine::Rays => {
                let range = range_of(&scenario)?;
                meter.run(&mut Volleys::new(Stigma::load(scenario)?, range), ticks)
            }
            Engine::Game => meter.run(&mut Hosted(Simulation::with_scenario(Idle, &text)?), ticks),
            Engine::BareAdd => meter.run(&mut BareAdd::load(&scenario)?, ticks),
            Engine::Fleet => meter.run(&mut Hosted(fleet()?), ticks),
            Engine::System => meter.run(&mut Regrowth(fleet()?), ticks),
            Engine::BareQuery => meter.run(&mut BareQuery::new(&fleet()?), ticks),
            Engine::Nearest => meter.run(&mut Lookouts::new(fleet()?, false), ticks),
            Engine::Grid => meter.run(&mut Lookouts::new(fleet()?, true), ticks),
        };
        report.and_then(|report| report.print()).into_diagnostic()
    })
}

/// For a child's input. With a pipe, this process would be at work while the child is timed.
pub(crate) fn scratch_file() -> miette::Result<File> {
    tempfile::tempfile().into_diagnostic().wrap_err("cannot make a temporary file")
}

pub(crate) fn report_of(command: &mut Command, mut input: File) -> miette::Result<Report> {
    let program = command.get_program().display().to_string();
    input.rewind().into_diagnostic()?;
    let output = command.stdin(input).stderr(Stdio::inherit()).output();
    let output = output.into_diagnostic().wrap_err_with(|| format!("cannot start {program}"))?;
    ensure!(output.status.success(), "{program} ended with {}", output.status);
    Report::parse(&output.stdout).into_diagnostic().wrap_err_with(|| format!("{program} gave no report"))
}
