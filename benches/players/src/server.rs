//! A server process that ends with its scene.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::rc::Rc;

use serde_json::Value;
use tempfile::TempDir;

use crate::Result;

pub(crate) struct Server {
    pub(crate) url: String,
    child: Child,
    folder: Rc<TempDir>,
}

impl Server {
    /// Starts the `stigma` that lies beside this program.
    pub(crate) fn start(scenario: &str, settings: &str) -> Result<Self> {
        Self::start_in(folder_with(scenario, settings)?, &[])
    }

    /// Has this program serve its own game of built ships.
    pub(crate) fn start_yard() -> Result<Self> {
        let folder = folder_with("", "")?;
        Self::launch(program(folder.path(), std::env::current_exe()?), folder, &[])
    }

    pub(crate) fn start_in(folder: Rc<TempDir>, args: &[&str]) -> Result<Self> {
        Self::launch(stigma(folder.path())?, folder, args)
    }

    fn launch(mut command: Command, folder: Rc<TempDir>, args: &[&str]) -> Result<Self> {
        let child =
            command.args(["serve", "--config", "node.toml"]).args(args).stdout(Stdio::piped()).spawn();
        let child = child.map_err(|error| {
            format!("cannot start {:?}, which `cargo build` makes: {error}", command.get_program())
        })?;
        let mut server = Self { url: String::new(), child, folder };
        let mut lines = BufReader::new(server.child.stdout.as_mut().ok_or("no output")?)
            .lines()
            .map_while(std::io::Result::ok);
        server.url = lines
            .find_map(|line| Some(line[line.find("http://")?..].trim_end_matches('/').to_owned()))
            .ok_or("the server did not start")?;
        Ok(server)
    }

    pub(crate) fn status(&self) -> Result<Value> {
        self.ask("status", "", None)
    }

    /// Gets a route of the API, or posts an order to it.
    pub(crate) fn ask(&self, route: &str, secret: &str, order: Option<Value>) -> Result<Value> {
        let agent = ureq::Agent::config_builder().proxy(None).build().new_agent();
        let (url, bearer) = (format!("{}/api/{route}", self.url), format!("Bearer {secret}"));
        let mut response = match order {
            Some(order) => agent
                .post(url)
                .header("authorization", bearer)
                .content_type("application/json")
                .send(order.to_string()),
            None => agent.get(url).header("authorization", bearer).call(),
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

pub(crate) fn stigma(folder: &Path) -> Result<Command> {
    let name = format!("stigma{}", std::env::consts::EXE_SUFFIX);
    Ok(program(folder, std::env::current_exe()?.with_file_name(name)))
}

fn program(folder: &Path, path: PathBuf) -> Command {
    let mut command = Command::new(path);
    command.current_dir(folder).env("RUST_LOG", "warn");
    command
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
