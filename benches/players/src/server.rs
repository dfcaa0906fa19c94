//! A server process that ends with its scene.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::rc::Rc;
use std::thread::sleep;
use std::time::{Duration, Instant};

use serde_json::Value;
use stigma_server::Game;
use tempfile::TempDir;

use crate::Result;
use crate::world::War;
use crate::yard::Yard;

/// With a game's name in this variable, this program is that game's server.
pub(crate) const GAME_VARIABLE: &str = "BENCH_GAME";
const PATIENCE: Duration = Duration::from_secs(60);

/// What serves a scene.
#[derive(Clone, Copy)]
pub(crate) enum Program {
    /// The `stigma` that lies beside this program.
    Stigma,
    Yard,
    World,
}

impl Program {
    pub(crate) fn command(self, folder: &Path) -> Result<Command> {
        let own = std::env::current_exe()?;
        let (path, game) = match self {
            Self::Stigma => (own.with_file_name(format!("stigma{}", std::env::consts::EXE_SUFFIX)), ""),
            Self::Yard => (own, Yard::NAME),
            Self::World => (own, War::NAME),
        };
        let mut command = Command::new(path);
        command.current_dir(folder).env("RUST_LOG", "warn").env(GAME_VARIABLE, game);
        Ok(command)
    }
}

pub(crate) struct Server {
    pub(crate) url: String,
    child: Child,
    program: Program,
    args: Vec<String>,
    folder: Rc<TempDir>,
}

impl Server {
    pub(crate) fn start(scenario: &str, settings: &str) -> Result<Self> {
        Self::start_program(Program::Stigma, scenario, settings)
    }

    pub(crate) fn start_program(program: Program, scenario: &str, settings: &str) -> Result<Self> {
        Self::start_in(program, folder_with(scenario, settings)?, &[])
    }

    pub(crate) fn start_in(program: Program, folder: Rc<TempDir>, args: &[&str]) -> Result<Self> {
        let mut command = program.command(folder.path())?;
        let child =
            command.args(["serve", "--config", "node.toml"]).args(args).stdout(Stdio::piped()).spawn();
        let child = child.map_err(|error| {
            format!("cannot start {:?}, which `cargo build` makes: {error}", command.get_program())
        })?;
        let args = args.iter().map(|&it| it.into()).collect();
        let mut server = Self { url: String::new(), child, program, args, folder };
        let mut lines = BufReader::new(server.child.stdout.as_mut().ok_or("no output")?)
            .lines()
            .map_while(std::io::Result::ok);
        server.url = lines
            .find_map(|line| Some(line[line.find("http://")?..].trim_end_matches('/').to_owned()))
            .ok_or("the server did not start")?;
        Ok(server)
    }

    /// Kills it, and starts it again at the same HTTP address.
    pub(crate) fn crash_and_restart(&mut self) -> Result<()> {
        self.child.kill()?;
        self.child.wait()?;
        let (own, http) =
            (std::mem::take(&mut self.args), ["--http", self.url.trim_start_matches("http://")]);
        let args = Vec::from_iter(own.iter().map(String::as_str).chain(http));
        *self = Self::start_in(self.program, self.folder.clone(), &args)?;
        self.args = own;
        Ok(())
    }

    /// It needs Unix.
    pub(crate) fn pause(&self, time: Duration) -> Result<()> {
        let signal = |name: &str| {
            let status =
                Command::new("sh").args(["-c", &format!("kill -{name} {}", self.child.id())]).status()?;
            if status.success() { Result::Ok(()) } else { Err("a node could not be signalled".into()) }
        };
        signal("STOP")?;
        sleep(time);
        signal("CONT")
    }

    /// A figure of `/proc/PID/status`, such as `VmRSS`. It needs Linux.
    pub(crate) fn memory_mb(&self, key: &str) -> Result<f64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.child.id()))?;
        let line = status.lines().find(|line| line.starts_with(key)).ok_or("no such figure of memory")?;
        Ok(line.split_whitespace().nth(1).unwrap_or_default().parse::<f64>()? * 1024.0 / 1e6)
    }

    pub(crate) fn status(&self) -> Result<Value> {
        self.ask("status", "", None)
    }

    /// Gets a route of the API, or posts an order to it.
    pub(crate) fn ask(&self, route: &str, secret: &str, order: Option<Value>) -> Result<Value> {
        let (url, bearer) = (format!("{}/api/{route}", self.url), format!("Bearer {secret}"));
        let mut response = match order {
            Some(order) => agent()
                .post(url)
                .header("authorization", bearer)
                .content_type("application/json")
                .send(order.to_string()),
            None => agent().get(url).header("authorization", bearer).call(),
        }?;
        Ok(serde_json::from_str(&response.body_mut().read_to_string()?)?)
    }

    /// What all its threads have used. It needs Linux.
    pub(crate) fn cpu_ms(&self) -> Result<f64> {
        let threads = fs::read_dir(format!("/proc/{}/task", self.child.id()))?;
        let counts =
            threads.filter_map(|thread| fs::read_to_string(thread.ok()?.path().join("schedstat")).ok());
        Ok(counts.filter_map(|text| text.split(' ').next()?.parse::<f64>().ok()).sum::<f64>() / 1e6)
    }

    /// Gives the folder that it ran in.
    pub(crate) fn kill(self) -> Rc<TempDir> {
        self.folder.clone()
    }
}

pub(crate) fn agent() -> ureq::Agent {
    ureq::Agent::config_builder().proxy(None).timeout_global(Some(PATIENCE)).build().new_agent()
}

/// The figure at a JSON pointer in a status.
pub(crate) fn number(status: &Value, pointer: &str) -> f64 {
    status.pointer(pointer).and_then(Value::as_f64).unwrap_or(f64::NAN)
}

pub(crate) fn wait_until(mut holds: impl FnMut() -> Result<bool>) -> Result<()> {
    let start = Instant::now();
    while !holds()? {
        if start.elapsed() > PATIENCE {
            return Err("the server did not do what was asked".into());
        }
        sleep(Duration::from_millis(20));
    }
    Ok(())
}

fn folder_with(scenario: &str, settings: &str) -> Result<Rc<TempDir>> {
    let folder = tempfile::tempdir()?;
    fs::write(folder.path().join("scenario.toml"), scenario)?;
    let common = "scenario = 'scenario.toml'\nlisten = '127.0.0.1:0'\nhttp = '127.0.0.1:0'\n";
    fs::write(folder.path().join("node.toml"), [common, settings].concat())?;
    Ok(Rc::new(folder))
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
