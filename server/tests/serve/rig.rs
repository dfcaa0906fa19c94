//! Two real nodes with a border at x = 0, or one server alone, of any build.

use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};
use stigma_client::Login;
use tempfile::TempDir;

use crate::ports::{reserve_address, reserve_listeners};
pub(crate) use crate::server::bank;
use crate::server::{Process, STIGMA, agent, fetch, run, run_order, wait_for, wait_until};

pub(crate) const NAMES: [&str; 2] = ["west", "east"];
pub(crate) const OPERATOR: &str = "secretsecretsecretsecretsecretsecretsecretsecret";
pub(crate) const BACKEND: &str = "backendbackendbackendbackendbackendbackend";

/// The HTTP status and the body, unless there is no answer.
pub(crate) fn post(url: &str, secret: &str, key: &str, body: &str) -> Option<(u16, String)> {
    let request = agent().post(url);
    let request = request.header("authorization", format!("Bearer {secret}")).header("idempotency-key", key);
    let mut response = request.content_type("application/json").send(body).ok()?;
    Some((response.status().as_u16(), response.body_mut().read_to_string().ok()?))
}

/// Sends one of Ada's commands once.
pub(crate) fn send(url: &str, key: &str, command: &Value) -> Option<(u16, String)> {
    let order = json!({"account": "ada", "command": command}).to_string();
    post(&format!("{url}/api/backend/commands"), BACKEND, key, &order)
}

pub(crate) struct Cluster {
    pub(crate) programs: Vec<PathBuf>,
    pub(crate) nodes: Vec<(Process, String)>,
    pub(crate) folder: TempDir,
    /// The flags with each node's ports.
    listeners: Vec<[String; 4]>,
}

impl Cluster {
    pub(crate) fn new(scenario: &str) -> Self {
        Self::of(&[STIGMA.into(), STIGMA.into()], scenario)
    }

    /// With one program, it is a server alone.
    pub(crate) fn of(programs: &[PathBuf], scenario: &str) -> Self {
        let mut cluster = Self::prepare(programs, scenario);
        cluster.start_all();
        cluster
    }

    pub(crate) fn prepare(programs: &[PathBuf], scenario: &str) -> Self {
        let [west, east] = [reserve_address(), reserve_address()];
        let mut settings = "threads = 1\nscenario = 'scenario.toml'\noperator_token = 'operator.token'\n\
            backend_token = 'backend.token'\ntoken_keys = 'operator.token'\nguests = true\nlinger_s = 300\ncheckpoint_s = 2\n"
            .to_owned();
        if programs.len() == 2 {
            settings += &format!(
                "[cluster]\ncertificates = 'certs'\n\
                 node = [{{ name = 'west', address = '{west}', x = [-inf, 0] }}, {{ name = 'east', address = '{east}', x = [0, inf] }}]"
            );
        }
        let cluster = Self {
            programs: programs.into(),
            nodes: Vec::new(),
            folder: tempfile::tempdir().unwrap(),
            listeners: programs.iter().map(|_| reserve_listeners()).collect(),
        };
        cluster.write("node.toml", &settings);
        cluster.write("scenario.toml", scenario);
        cluster.write("operator.token", OPERATOR);
        cluster.write("backend.token", BACKEND);
        cluster.run(0, "certs west east").unwrap();
        cluster
    }

    pub(crate) fn write(&self, name: &str, text: &str) {
        fs::write(self.folder.path().join(name), text).unwrap();
    }

    /// Runs another subcommand of a node's build.
    pub(crate) fn run(&self, at: usize, args: &str) -> Result<String, String> {
        run(&self.programs[at], self.folder.path(), args)
    }

    pub(crate) fn launch(&self, at: usize, more: &[&str]) -> Process {
        let own = ["--config", "node.toml", "--data-dir", NAMES[at], "--node", NAMES[at]];
        let own = &own[..if self.programs.len() == 2 { 6 } else { 4 }];
        Process::of(&self.programs[at], self.folder.path(), &[own, more].concat(), |command| command)
    }

    pub(crate) fn start_all(&mut self) {
        (0..self.programs.len()).for_each(|at| self.start(at));
        self.wait_until_whole();
    }

    pub(crate) fn start(&mut self, at: usize) {
        self.start_with(at, &[]);
    }

    /// Sends one of Ada's commands until it is settled, as a backend would.
    pub(crate) fn settle(&self, at: usize, key: &str, command: Value) -> Value {
        let (_, body) = wait_for("an answer", || send(self.url(at), key, &command).filter(|it| it.0 < 500));
        serde_json::from_str(&body).unwrap_or_else(|_| panic!("{body}"))
    }

    /// The game's own, with their numbers counted from the last leap.
    pub(crate) fn game_events(&self, at: usize) -> Vec<Value> {
        let mut all = self.events(at, "");
        let leap = all.iter().rposition(|it| it["event"].get("stigma_leap").is_some()).unwrap();
        let first = all[leap]["number"].as_u64().unwrap();
        all.drain(..=leap);
        all.iter_mut().for_each(|it| it["number"] = json!(it["number"].as_u64().unwrap() - first));
        all
    }

    pub(crate) fn events(&self, at: usize, more: &str) -> Vec<Value> {
        let args = format!("ctl --operator-token operator.token --url {} events {more}", self.url(at));
        self.run(at, &args).unwrap().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    pub(crate) fn has_ada(&self, at: usize) -> bool {
        self.ctl(at, "players").unwrap()["players"][0]["account"] == "ada"
    }

    /// A node that starts again takes its old ports, as it would in earnest.
    pub(crate) fn start_with(&mut self, at: usize, more: &[&str]) {
        let mut process =
            self.launch(at, &[&self.listeners[at].each_ref().map(String::as_str), more].concat());
        let url = process.url();
        self.nodes.splice(at..self.nodes.len().min(at + 1), [(process, url)]);
    }

    pub(crate) fn url(&self, at: usize) -> &str {
        &self.nodes[at].1
    }

    pub(crate) fn status(&self, at: usize) -> Value {
        serde_json::from_str(&fetch(&format!("{}/api/status", self.url(at)), &[]).2).unwrap()
    }

    pub(crate) fn figure(&self, at: usize, name: &str) -> u64 {
        self.status(at)["cluster"][name].as_u64().unwrap()
    }

    pub(crate) fn is_whole(&self) -> bool {
        self.programs.len() == 1
            || (0..2).all(|at| self.figure(at, "nodes_up") == 2 && self.figure(at, "behind_ticks") < 4)
    }

    pub(crate) fn wait_until_whole(&self) {
        wait_until("both nodes to be up", || self.is_whole());
    }

    pub(crate) fn ctl(&self, at: usize, order: &str) -> Result<Value, String> {
        let args = format!("ctl --json --operator-token operator.token --url {} {order}", self.url(at));
        run_order(&self.programs[at], self.folder.path(), &args)
    }

    pub(crate) fn token_login(&self, account: &str) -> Login {
        let token = self.run(0, &format!("token --key operator.token {account}")).unwrap();
        Login::new(account).with_token(token.trim())
    }
}
