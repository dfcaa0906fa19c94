//! A server process that ends with its test.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus};
use std::thread::sleep;
use std::time::{Duration, Instant};

use serde_json::Value;
use stigma_client::{Client, CloseCode, Error};
use tempfile::TempDir;
use ureq::http::HeaderMap;

use crate::ports::reserve_listeners;

pub(crate) const STIGMA: &str = env!("CARGO_BIN_EXE_stigma");
/// Only a failing test waits this long.
pub(crate) const PATIENCE: Duration = Duration::from_secs(60);

/// Two rocks that coast, and a ship that starts between them.
pub(crate) const ROCKS: &str = r#"
    [[body]]
    name = "drifter"
    shape = { box = [4, 2] }
    position = [0, 500]
    velocity = ["-7 mm/s", 3]
    spin = 0.25
    [[body]]
    shape = { circle = 1 }
    position = [0, -500]
    [player]
    shape = { circle = 2 }
    mass = 1000
"#;

/// A build of the game in `tests/builds`.
pub(crate) fn bank(version: u32) -> PathBuf {
    [env!("CARGO_BIN_EXE_bank-1"), env!("CARGO_BIN_EXE_bank-2")][version as usize - 1].into()
}

/// Polls until `check` gives something.
#[track_caller]
pub(crate) fn wait_for<T>(what: &str, mut check: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(found) = check() {
            return found;
        }
        assert!(start.elapsed() < PATIENCE, "gave up waiting for {what}");
        sleep(Duration::from_millis(10));
    }
}

#[track_caller]
pub(crate) fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    wait_for(what, || holds().then_some(()));
}

/// An HTTP client to which no status is an error.
pub(crate) fn agent() -> ureq::Agent {
    let config = ureq::Agent::config_builder().proxy(None).http_status_as_error(false);
    config.timeout_global(Some(PATIENCE)).build().new_agent()
}

/// The HTTP status, the headers and the body.
pub(crate) fn fetch(url: &str, headers: &[(&str, &str)]) -> (u16, HeaderMap, String) {
    let request = agent().get(url);
    let mut response =
        headers.iter().fold(request, |all, &(name, value)| all.header(name, value)).call().unwrap();
    (response.status().as_u16(), response.headers().clone(), response.body_mut().read_to_string().unwrap())
}

#[track_caller]
pub(crate) fn close_code(error: &Error) -> CloseCode {
    match error {
        Error::Closed { code, .. } => *code,
        other => panic!("the server gave no reason: {other}"),
    }
}

/// Runs any other subcommand. Gives its output, or else its complaint on one line.
pub(crate) fn stigma(folder: &Path, args: &str) -> Result<String, String> {
    run(Path::new(STIGMA), folder, args)
}

pub(crate) fn run(program: &Path, folder: &Path, args: &str) -> Result<String, String> {
    let output = Command::new(program).args(args.split_whitespace()).current_dir(folder).output().unwrap();
    let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    let words = || err.replace('│', "").split_whitespace().collect::<Vec<_>>().join(" ");
    if output.status.success() { Ok(out) } else { Err(words()) }
}

/// Runs an order of `ctl --json`, and repeats it for as long as the disk is too slow to confirm it, as an operator would.
pub(crate) fn run_order(program: &Path, folder: &Path, args: &str) -> Result<Value, String> {
    let is_unconfirmed = |why: &String| why.contains("it is not yet on a disk");
    let outcome = wait_for("the disk", || {
        Some(run(program, folder, args)).filter(|it| !it.as_ref().is_err_and(is_unconfirmed))
    });
    outcome.map(|text| serde_json::from_str(&text).unwrap())
}

/// `stigma serve` in a folder, with its output in files there.
pub(crate) struct Process {
    pub(crate) child: Child,
    output: TempDir,
}

impl Process {
    pub(crate) fn spawn(folder: &Path, args: &[&str]) -> Self {
        Self::spawn_with(folder, args, |command| command)
    }

    pub(crate) fn spawn_with(folder: &Path, args: &[&str], change: fn(&mut Command) -> &mut Command) -> Self {
        Self::of(Path::new(STIGMA), folder, args, change)
    }

    pub(crate) fn of(
        program: &Path,
        folder: &Path,
        args: &[&str],
        change: fn(&mut Command) -> &mut Command,
    ) -> Self {
        Self::start(change(Command::new(program).arg("serve").args(args).env_remove("RUST_LOG")), folder)
    }

    pub(crate) fn start(command: &mut Command, folder: &Path) -> Self {
        let output = tempfile::tempdir().unwrap();
        command.stdout(File::create(output.path().join("out")).unwrap());
        command.stderr(File::create(output.path().join("log")).unwrap());
        Self { child: command.current_dir(folder).spawn().unwrap(), output }
    }

    pub(crate) fn log(&self) -> String {
        fs::read_to_string(self.output.path().join("log")).unwrap()
    }

    pub(crate) fn wait(&mut self) -> ExitStatus {
        wait_for("the server to exit", || self.child.try_wait().unwrap())
    }

    pub(crate) fn kill(&mut self) {
        self.child.kill().unwrap();
        self.wait();
    }

    #[cfg(unix)]
    pub(crate) fn stop(&mut self) -> ExitStatus {
        use rustix::process::{Pid, Signal, kill_process};
        kill_process(Pid::from_child(&self.child), Signal::TERM).unwrap();
        self.wait()
    }

    pub(crate) fn printed(&self) -> String {
        fs::read_to_string(self.output.path().join("out")).unwrap()
    }

    /// The word that it has printed after `label`.
    pub(crate) fn printed_after(&self, label: &str) -> String {
        self.printed().split_once(label).unwrap().1.split_whitespace().next().unwrap().to_owned()
    }

    /// The address that the server prints for a browser.
    pub(crate) fn url(&mut self) -> String {
        wait_for("the server to start", || {
            assert_eq!(self.child.try_wait().unwrap(), None, "the server has exited");
            let printed = Some(self.printed()).filter(|it| it.contains("To add bots"))?;
            let (address, _) = printed.split_once("http://")?.1.split_once("/\n")?;
            Some(format!("http://{address}"))
        })
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if std::thread::panicking() {
            eprintln!("the server's log:\n{}", self.log());
        }
    }
}

/// For a server that nobody dials after its end. Any other takes [`reserve_listeners`].
pub(crate) const FREE_PORTS: [&str; 4] = ["--listen", "127.0.0.1:0", "--http", "127.0.0.1:0"];

/// A running server in a folder of its own.
pub(crate) struct Server {
    pub(crate) process: Process,
    pub(crate) url: String,
    pub(crate) folder: TempDir,
}

impl Server {
    pub(crate) fn demo() -> Self {
        Self::start_in(tempfile::tempdir().unwrap(), &[])
    }

    pub(crate) fn start(scenario: &str, settings: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("scenario.toml"), scenario).unwrap();
        fs::write(folder.path().join("node.toml"), format!("threads = 1\n{settings}")).unwrap();
        Self::start_in(folder, &["--config", "node.toml", "--scenario", "scenario.toml"])
    }

    pub(crate) fn start_in(folder: TempDir, args: &[&str]) -> Self {
        let listeners = reserve_listeners();
        let mut process =
            Process::spawn(folder.path(), &[&listeners.each_ref().map(String::as_str), args].concat());
        Self { url: process.url(), process, folder }
    }

    pub(crate) fn join(&self, name: &str) -> Client {
        Client::connect(&self.url, name).unwrap()
    }

    /// The HTTP status and the body.
    pub(crate) fn get(&self, path: &str) -> (u16, String) {
        let (status, _, body) = fetch(&format!("{}{path}", self.url), &[]);
        (status, body)
    }

    pub(crate) fn status(&self) -> Value {
        serde_json::from_str(&self.get("/api/status").1).unwrap()
    }

    /// The value of a series, named with its labels.
    pub(crate) fn metric(&self, series: &str) -> Option<f64> {
        self.get("/metrics")
            .1
            .lines()
            .find_map(|line| line.strip_prefix(series)?.strip_prefix(' ')?.parse().ok())
    }

    #[track_caller]
    pub(crate) fn wait_for_counts(&self, clients: u64, bodies: u64) {
        wait_until(&format!("{clients} clients and {bodies} bodies"), || {
            let status = self.status();
            status["clients"] == clients && status["bodies"] == bodies
        });
    }
}
