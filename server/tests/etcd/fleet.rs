//! Nodes that come and go in one folder, each with a data directory of its name.

use std::any::Any;
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::PathBuf;
use std::sync::{PoisonError, RwLock};

use etcd_client::ConnectOptions;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use stigma_client::Login;
use tempfile::TempDir;

use crate::bots::Bots;
use crate::etcd::Etcd;
use crate::ports::{reserve_address, reserve_listeners};
use crate::server::{Process, STIGMA, fetch, run, run_order, wait_for, wait_until};

pub(crate) const OPERATOR: &str = "secretsecretsecretsecretsecretsecretsecretsecret";
/// Rocks that drift and now and then collide, and a spinning dumbbell, round where ships fly.
const BELT: &str = r#"
    universe.tick_rate = 32
    player = { shape.circle = 3, position = [-60, 0], ignores = ["default"] }
    body = [
        { name = "a", shape.circle = 1, position = [900, 0], velocity = [1, 0] },
        { name = "b", shape.circle = 1, position = [900, 4], velocity = [-1, 0] },
    ]
    joint = [{ type = "rod", bodies = ["a", "b"] }]
    field = [{ shape.circle = 1, count = 5998, area.box = ["40 km", "10 km"], scatter = 20, restitution = 1 }]
"#;
pub(crate) const BELT_BODIES: u64 = 6000;

pub(crate) fn signal(child: &std::process::Child, signal: Signal) {
    kill_process(Pid::from_child(child), signal).unwrap();
}

/// Fleets share it, but for one that needs all of the cores.
static MACHINE: RwLock<()> = RwLock::new(());

pub(crate) struct Fleet {
    pub(crate) nodes: BTreeMap<&'static str, (Process, String)>,
    /// What the next node is started with.
    pub(crate) program: PathBuf,
    /// For the settings that are written next.
    pub(crate) checkpoint_s: u64,
    pub(crate) etcd: Etcd,
    pub(crate) folder: TempDir,
    /// A guard of [`MACHINE`]. It is last, so that it outlasts the nodes.
    _turn: Box<dyn Any>,
}

impl Fleet {
    pub(crate) fn new() -> Self {
        Self::on(Etcd::new(&[], ConnectOptions::new()), tempfile::tempdir().unwrap(), "")
    }

    /// One that runs while no other does. Beside them, a busy node can stall for long enough to lose its players.
    pub(crate) fn alone() -> Self {
        let turn = Box::new(MACHINE.write().unwrap_or_else(PoisonError::into_inner));
        Self::with_turn(turn, Etcd::new(&[], ConnectOptions::new()), tempfile::tempdir().unwrap(), "")
    }

    /// `more` goes into `[cluster.etcd]`.
    pub(crate) fn on(etcd: Etcd, folder: TempDir, more: &str) -> Self {
        Self::with_turn(Box::new(MACHINE.read().unwrap_or_else(PoisonError::into_inner)), etcd, folder, more)
    }

    fn with_turn(turn: Box<dyn Any>, etcd: Etcd, folder: TempDir, more: &str) -> Self {
        let fleet = Self {
            nodes: BTreeMap::new(),
            program: STIGMA.into(),
            checkpoint_s: 5,
            etcd,
            folder,
            _turn: turn,
        };
        fleet.write("scenario.toml", BELT);
        fleet.write("operator.token", OPERATOR);
        fleet.use_etcd(more);
        fleet.run("certs n1 n2 n3 n4").unwrap();
        fleet
    }

    pub(crate) fn use_etcd(&self, more: &str) {
        // The first endpoint is a member that is down.
        let (url, scheme) = (&self.etcd.url, self.etcd.url.split(':').next().unwrap());
        let down = reserve_address();
        let etcd = format!(
            "balance_after_s = 1\n[cluster.etcd]\nendpoints = ['{scheme}://{down}', '{url}']\n{more}"
        );
        self.write_settings("cluster_address = '127.0.0.1:0'", &etcd);
    }

    pub(crate) fn write_settings(&self, own: &str, cluster: &str) {
        let checkpoint_s = self.checkpoint_s;
        let settings = format!(
            "threads = 1\nscenario = 'scenario.toml'\noperator_token = 'operator.token'\ntoken_keys = 'operator.token'\n\
             guests = true\nlinger_s = 300\ncheckpoint_s = {checkpoint_s}\n{own}\n[cluster]\ncertificates = 'certs'\nghost_margin = 300\n{cluster}"
        );
        self.write("node.toml", &settings);
    }

    pub(crate) fn write(&self, name: &str, text: &str) {
        fs::write(self.folder.path().join(name), text).unwrap();
    }

    pub(crate) fn run(&self, args: &str) -> Result<String, String> {
        run(&self.program, self.folder.path(), args)
    }

    /// On ports of its own, so that players and other nodes must find it anew.
    pub(crate) fn launch(&self, name: &str, more: &[&str]) -> Process {
        let own = ["--config", "node.toml", "--data-dir", name, "--node", name];
        let listeners = reserve_listeners();
        Process::of(
            &self.program,
            self.folder.path(),
            &[&listeners.each_ref().map(String::as_str)[..], &own, more].concat(),
            |command| command,
        )
    }

    /// Gives the process that it replaces.
    pub(crate) fn enter(&mut self, name: &'static str, mut process: Process) -> Option<Process> {
        let url = process.url();
        self.nodes.insert(name, (process, url)).map(|it| it.0)
    }

    pub(crate) fn start(&mut self, names: &[&'static str]) {
        let processes: Vec<_> = names.iter().map(|name| self.launch(name, &[])).collect();
        names.iter().zip(processes).for_each(|(name, process)| drop(self.enter(name, process)));
        self.wait_until_whole();
    }

    pub(crate) fn standby(&self, name: &str) -> Process {
        let standby = self.launch(name, &["--standby"]);
        wait_until("it to stand by", || standby.log().contains("standing by"));
        standby
    }

    pub(crate) fn process(&mut self, name: &str) -> &mut Process {
        &mut self.nodes.get_mut(name).unwrap().0
    }

    pub(crate) fn drain(&mut self, name: &str) {
        assert_eq!(wait_for("the drain", || self.ctl(name, "drain").ok())["has_left"], true);
        assert_eq!(self.nodes.remove(name).unwrap().0.wait().code(), Some(0));
        self.wait_until_whole();
    }

    pub(crate) fn url(&self, name: &str) -> &str {
        &self.nodes[name].1
    }

    pub(crate) fn any(&self) -> &'static str {
        self.nodes.keys().next().unwrap()
    }

    fn get(&self, name: &str, path: &str) -> Value {
        serde_json::from_str(&fetch(&format!("{}/api/{path}", self.url(name)), &[]).2).unwrap()
    }

    pub(crate) fn status(&self, name: &str) -> Value {
        self.get(name, "status")
    }

    /// One from each node's status.
    pub(crate) fn figures(&self, pointer: &str) -> Vec<Value> {
        self.nodes.keys().map(|name| self.status(name).pointer(pointer).unwrap().clone()).collect()
    }

    pub(crate) fn ctl(&self, name: &str, order: &str) -> Result<Value, String> {
        let args = format!("ctl --json --operator-token operator.token --url {} {order}", self.url(name));
        run_order(&self.program, self.folder.path(), &args)
    }

    /// Until each node is ready, and sees just the others, all up and with regions.
    #[track_caller]
    pub(crate) fn wait_until_whole(&self) {
        let sees_all = |name: &&str| {
            let nodes = self.get(name, "regions")["nodes"].as_array().unwrap().clone();
            nodes.len() == self.nodes.len()
                && nodes.iter().all(|it| it["is_up"] == true && it["x_mm"].is_array())
                && fetch(&format!("{}/readyz", self.url(name)), &[]).0 == 200
        };
        wait_until("the cluster to be whole", || self.nodes.keys().all(sees_all));
    }

    /// The most that any node has of a figure, over the mean.
    pub(crate) fn unevenness(&self, pointer: &str) -> f64 {
        let all: Vec<_> = self.figures(pointer).iter().map(|it| it.as_f64().unwrap()).collect();
        all.iter().copied().fold(0.0, f64::max) * all.len() as f64 / all.iter().sum::<f64>()
    }

    pub(crate) fn login(&self, account: &str) -> Login {
        Login::new(account)
            .with_token(self.run(&format!("token --key operator.token {account}")).unwrap().trim())
    }

    /// Two with accounts, and two guests.
    pub(crate) fn bots(&self, name: &str) -> Bots {
        Bots::new(
            self.url(name),
            [self.login("ada"), self.login("bob"), Login::new("cy"), Login::new("di")].into_iter(),
        )
    }

    /// Finds these bodies, the belt and no others, each once, in copies of all nodes at one tick.
    #[track_caller]
    pub(crate) fn count(&self, more: impl IntoIterator<Item = u64>) {
        let expected: BTreeSet<_> = (1..=BELT_BODIES).chain(more).collect();
        // One that is on its way is in neither's list, so that takes another try.
        wait_until("every body to be found", || {
            let _ = fs::remove_dir_all(self.folder.path().join("count"));
            let mut found = BTreeSet::new();
            for name in self.ctl(self.any(), "backup count").iter().flat_map(|_| self.nodes.keys()) {
                let export: Value =
                    serde_json::from_str(&self.run(&format!("inspect count/{name}.save --json")).unwrap())
                        .unwrap();
                for id in export["bodies"].as_array().unwrap().iter().map(|it| it["id"].as_u64().unwrap()) {
                    assert!(expected.contains(&id) && found.insert(id), "body {id} is one too many");
                }
            }
            found == expected
        });
    }
}
