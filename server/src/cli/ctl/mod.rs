//! `stigma ctl`: an operator's questions and orders to a running server.

mod backup;
mod remote;
mod trust;

use std::io::{self, BufRead, BufReader, Write};
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use miette::{IntoDiagnostic, WrapErr, bail};
use serde_json::{Value, json};
use stigma_config::{Argument, NodeSettings};
use stigma_core::os::read_file;
use xxhash_rust::xxh3::xxh3_128;

use self::backup::back_up;
use self::remote::{Remote, harmless};
use super::support::{CLUSTER_DIR, DATA_DIR, Home, parse_time, report};
use crate::auth::{OPERATOR_TOKEN_NAME, read_password};
use crate::http::CONTENT_BYTES_MAX;

const CHECKPOINT_TIMEOUT: Duration = Duration::from_secs(600);

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  stigma ctl nodes                               who is up, and how busy
  stigma ctl --url 127.0.0.1:8081 zones          the largest zones of another node
  stigma ctl --config moon/stigma.toml players   the server that has these settings
  stigma ctl --url https://play.example nodes    from another machine
  stigma ctl migrate --zone 17 --to east         move one by hand
  stigma ctl drain                               hand everything on, and have the node exit
  stigma ctl apply comets.toml                   add content to the live universe
  stigma ctl backup monday                       every node at one tick")]
pub(super) struct Args {
    /// The server's HTTP or HTTPS listener; its private one, if it has one [default: as its settings say, or 127.0.0.1:8080]
    #[arg(long, global = true)]
    url: Option<String>,
    /// For HTTPS, a PEM file with a private authority or the server's own certificate; it may be given several times [default: the system's authorities]
    #[arg(long, global = true, value_name = "FILE")]
    cacert: Vec<PathBuf>,
    #[command(flatten)]
    home: Home,
    /// The file with the operator's token [default: as its settings say, or operator.token in its data directory or in stigma-cluster]
    #[arg(long, global = true, value_name = "FILE")]
    operator_token: Option<PathBuf>,
    /// Print the server's answer as it is
    #[arg(long, global = true)]
    json: bool,
    #[command(subcommand)]
    request: CtlCommand,
}

#[derive(clap::Subcommand)]
enum CtlCommand {
    /// List the cluster's nodes, with their ticks and loads
    Nodes,
    /// List their regions
    Regions,
    /// List this node's zones, the largest first
    Zones,
    /// List the players, and where they are
    Players,
    /// Send a zone or a body of this node to another, with all that it is tied to
    #[command(group(clap::ArgGroup::new("what").required(true)))]
    Migrate {
        /// The zone's id
        #[arg(long, value_name = "ID", group = "what")]
        zone: Option<u64>,
        /// A body's id
        #[arg(long, value_name = "ID", group = "what")]
        body: Option<u64>,
        /// The other node's name
        #[arg(long, value_name = "NODE")]
        to: String,
        /// How long it stays there though it is not in that node's region
        #[arg(long, value_name = "TIME", default_value = "1m", value_parser = parse_time)]
        stay: Duration,
    },
    /// Have this node give its region, bodies and players to the others and exit, and wait until it has
    Drain {
        /// How long to wait; the drain goes on after that
        #[arg(long, value_name = "TIME", default_value = "10m", value_parser = parse_time)]
        timeout: Duration,
    },
    /// Send a player of this node away
    Kick {
        /// Their id, account or name
        player: String,
        /// What they are shown
        #[arg(long)]
        reason: Option<String>,
    },
    /// Write a checkpoint now, and wait until it is on the disk
    Checkpoint,
    /// Add a scenario's kinds, bodies and fields to the live universe
    Apply {
        /// The scenario
        file: PathBuf,
        /// Within a day, what has the same key is added only once [default: made from the file's contents]
        #[arg(long)]
        key: Option<String>,
    },
    /// Send one of the game's own commands, as its backend would
    Command {
        /// The command
        #[arg(value_name = "JSON", value_parser = |text: &str| serde_json::from_str::<Value>(text))]
        command: Value,
        /// Within a day, what has the same key is done only once
        #[arg(long)]
        key: String,
        /// The account that it is for
        #[arg(long)]
        account: Option<String>,
    },
    /// Print the events that this node's game has emitted, as JSON Lines
    Events {
        /// The number of the last one that is not wanted [default: all that are kept]
        #[arg(long, value_name = "NUMBER")]
        after: Option<u64>,
    },
    /// Say that the backend has this node's events up to a number, so that they need not be kept
    Acknowledge {
        /// The number of the last one that it has
        number: u64,
    },
    /// Back up the server, or every node of its cluster, at one tick
    Backup {
        /// The save to write, or for a cluster a new folder
        path: PathBuf,
        /// Where a node is, if not where it says; it may be given several times
        #[arg(long, value_name = "NODE=URL", value_parser = node_url)]
        node_url: Vec<(String, String)>,
    },
}

fn node_url(text: &str) -> Result<(String, String), &'static str> {
    let (node, url) =
        text.split_once('=').ok_or("write a name and an address, such as east=10.0.0.2:8080")?;
    Ok((node.into(), url.into()))
}

fn checkpoint(server: &Remote) -> miette::Result<Value> {
    let asked = server.ask("operator/checkpoint", Some(json!({})))?;
    let start = Instant::now();
    loop {
        let storage = server.ask("status", None)?["storage"].take();
        if storage["checkpoint_tick"].as_u64() >= asked["tick"].as_u64() {
            return Ok(json!({"tick": storage["checkpoint_tick"], "bytes": storage["checkpoint_bytes"]}));
        }
        if storage["is_failing"] == true || start.elapsed() > CHECKPOINT_TIMEOUT {
            bail!(help = "its /readyz and its log say why", "the server cannot write a checkpoint");
        }
        std::thread::sleep(Duration::from_millis(50));
    }
}

fn drain(server: &Remote, timeout: Duration) -> miette::Result<Value> {
    let start = Instant::now();
    let mut said = String::new();
    loop {
        let answer = server.ask("operator/drain", Some(json!({})))?;
        if answer["has_left"] == true {
            return Ok(json!({"has_left": true, "seconds": start.elapsed().as_secs()}));
        }
        let obstacle =
            answer["obstacle"].as_str().map_or(String::new(), |why| format!(", and {}", harmless(why)));
        let count = |one, many| report::counted(answer[many].as_u64().unwrap_or(0), one, many);
        let left =
            format!("it still has {} and {}{obstacle}", count("body", "bodies"), count("player", "players"));
        miette::ensure!(
            start.elapsed() < timeout,
            help = "the drain goes on; restarting the node calls it off",
            "{left}"
        );
        if std::mem::replace(&mut said, left) != said {
            let _ = writeln!(io::stderr(), "Draining: {said}.");
        }
    }
}

fn apply(server: &Remote, path: &Path, key: Option<&str>) -> miette::Result<Value> {
    let name = path.to_string_lossy();
    let help = "name a scenario of at most 1 MiB";
    let refused = |why: &str| Argument { flag: &name, text: &name }.error(why, help);
    let bytes = read_file(path).map_err(|error| refused(&format!("cannot read it: {error}")))?;
    if bytes.len() > CONTENT_BYTES_MAX {
        Err(refused("it is over the limit of 1 MiB"))?;
    }
    let own_key = format!("file-{:032x}", xxh3_128(&bytes));
    server.submit("operator/apply", &[("name", &name)], key.unwrap_or(&own_key), &bytes)
}

fn print_events(server: &Remote, after: Option<u64>) -> miette::Result<()> {
    let after = after.map_or(String::new(), |number| format!("&after={number}"));
    let body = server.get(&format!("backend/events?follow=false{after}"))?;
    let mut out = io::stdout().lock();
    for line in BufReader::new(body.into_reader()).lines() {
        if let Some(event) =
            line.into_diagnostic().wrap_err("the answer is cut short")?.strip_prefix("data: ")
        {
            report::printed(writeln!(out, "{event}"))?;
        }
    }
    Ok(())
}

/// Where this machine reaches a listener of its own.
fn local(mut listener: SocketAddr) -> String {
    if listener.ip().is_unspecified() {
        listener.set_ip(if listener.is_ipv4() {
            Ipv4Addr::LOCALHOST.into()
        } else {
            Ipv6Addr::LOCALHOST.into()
        });
    }
    listener.to_string()
}

/// Finds the server and its token as `serve` would.
fn connect(args: &Args) -> miette::Result<Remote> {
    // A drain must not fail over settings that it does not need, such as the next build's.
    let is_told_all = args.url.is_some() && args.operator_token.is_some();
    let file = if is_told_all { NodeSettings::default() } else { args.home.settings()? };
    let url =
        args.url.clone().or(file.private_http.or(file.http).map(local)).unwrap_or("127.0.0.1:8080".into());
    let reach = |path: &PathBuf| Remote::new(&url, &read_password(path)?, &args.cacert);
    if let Some(path) = args.operator_token.as_ref().or(file.operator_token.as_ref()) {
        return reach(path);
    }
    let folders = match args.home.data_dir.clone().or(file.data_dir) {
        Some(folder) => vec![folder],
        None => vec![DATA_DIR.into(), CLUSTER_DIR.into()],
    };
    let paths: Vec<_> =
        folders.iter().map(|it| it.join(OPERATOR_TOKEN_NAME)).filter(|it| it.exists()).collect();
    let is_taken = |path| reach(path).and_then(|it| it.ask("operator/players", None)).is_ok();
    match &paths[..] {
        [first, second] if !is_taken(first) => reach(second),
        [first, ..] => reach(first),
        [] => {
            let message = format!("there is no {OPERATOR_TOKEN_NAME} in {:?}", folders[0]);
            let help = "name its file with this flag, or give the server's --config or --data-dir";
            Err(Argument { flag: "--operator-token", text: "" }.error(&message, help))?
        }
    }
}

pub(super) fn main(args: &Args) -> miette::Result<()> {
    let server = connect(args)?;
    let settled = &["tick", "is_repeat", "answer"];
    let (answer, list, columns): (_, _, &[&str]) = match &args.request {
        CtlCommand::Nodes => (
            server.ask("operator/nodes", None)?,
            "nodes",
            &["name", "standing", "is_up", "tick", "delay_ms", "load_percent", "work", "unanswered", "quic"],
        ),
        CtlCommand::Regions => (server.ask("operator/nodes", None)?, "nodes", &["name", "x_mm", "y_mm"]),
        CtlCommand::Zones => {
            (server.ask("operator/zones", None)?, "zones", &["id", "bodies", "is_resting", "position_mm"])
        }
        CtlCommand::Players => {
            (server.ask("operator/players", None)?, "players", &["id", "node", "name", "account", "ship"])
        }
        CtlCommand::Migrate { zone, body, to, stay } => {
            let request =
                json!({"zone": zone, "body": body, "to": to, "stay_s": stay.as_secs().min(u32::MAX.into())});
            (server.ask("operator/migrate", Some(request))?, "", &["body", "to", "tick", "stay_s"])
        }
        CtlCommand::Drain { timeout } => (drain(&server, *timeout)?, "", &["has_left", "seconds"]),
        CtlCommand::Kick { player, reason } => {
            (server.ask("operator/kick", Some(json!({"player": player, "reason": reason})))?, "", &["player"])
        }
        CtlCommand::Checkpoint => (checkpoint(&server)?, "", &["tick", "bytes"]),
        CtlCommand::Apply { file, key } => (apply(&server, file, key.as_deref())?, "", settled),
        CtlCommand::Command { command, key, account } => {
            let request = json!({"account": account, "command": command}).to_string();
            (server.submit("backend/commands", &[], key, request.as_bytes())?, "", settled)
        }
        CtlCommand::Events { after } => return print_events(&server, *after),
        CtlCommand::Acknowledge { number } => {
            (server.ask("backend/events/acknowledge", Some(json!({"through": number})))?, "", &["through"])
        }
        CtlCommand::Backup { path, node_url } => {
            (back_up(&server, path, &node_url.iter().cloned().collect())?, "", &["tick", "nodes", "bytes"])
        }
    };
    let rows = answer[list].as_array().map_or(std::slice::from_ref(&answer), Vec::as_slice);
    let mut text = if args.json { format!("{answer}\n") } else { table(columns, rows) };
    if let Some(count) = answer["count"].as_u64().filter(|&count| !args.json && count > rows.len() as u64) {
        text += &format!("and {} more\n", count - rows.len() as u64);
    }
    report::printed(io::stdout().write_all(text.as_bytes()))
}

fn plain(value: &Value) -> String {
    match value {
        Value::Null => "-".into(),
        Value::String(text) => harmless(text).replace('\n', " "),
        Value::Array(items) => items.iter().map(plain).collect::<Vec<_>>().join(", "),
        other => other.to_string(),
    }
}

fn table(columns: &[&str], rows: &[Value]) -> String {
    let cells = rows.iter().map(|row| columns.iter().map(|&column| plain(&row[column])).collect());
    let lines: Vec<Vec<String>> =
        [columns.iter().map(|&it| it.into()).collect()].into_iter().chain(cells).collect();
    let width = |at: usize| lines.iter().map(|line| line[at].chars().count()).max().unwrap_or(0) + 2;
    let widths: Vec<_> = (0..columns.len()).map(width).collect();
    let padded = |line: &Vec<String>| {
        line.iter().zip(&widths).map(|(cell, &width)| format!("{cell:<width$}")).collect::<String>()
    };
    lines.iter().map(|line| padded(line).trim_end().to_owned() + "\n").collect()
}
