//! `stigma ctl`: an operator's questions and orders to a running server.

use std::io::{self, Write};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use miette::{IntoDiagnostic, WrapErr, bail, miette};
use serde_json::{Value, json};

use super::report;

const TIMEOUT: Duration = Duration::from_secs(30);
const CHECKPOINT_TIMEOUT: Duration = Duration::from_secs(600);

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  stigma ctl nodes                               who is up, and how busy
  stigma ctl --url 127.0.0.1:8081 zones          the largest zones of another node
  stigma ctl migrate --zone 17 --to east         move one by hand")]
pub(super) struct Args {
    /// The server's plain HTTP listener; its private one, if it has one
    #[arg(long, global = true, default_value = "http://127.0.0.1:8080")]
    url: String,
    /// The file with the operator's token [default: operator.token in stigma-data or stigma-cluster]
    #[arg(long, global = true, value_name = "FILE")]
    operator_token: Option<PathBuf>,
    /// Print the server's answer as it is
    #[arg(long, global = true)]
    json: bool,
    #[command(subcommand)]
    order: Order,
}

#[derive(clap::Subcommand)]
enum Order {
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
        #[arg(long, value_name = "TIME", default_value = "1m", value_parser = humantime::parse_duration)]
        stay: Duration,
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
}

struct Server {
    agent: ureq::Agent,
    url: String,
    secret: String,
}

impl Server {
    fn ask(&self, path: &str, body: Option<Value>) -> miette::Result<Value> {
        let (url, bearer) = (format!("{}/api/{path}", self.url), format!("Bearer {}", self.secret));
        let response = match body {
            Some(body) => self
                .agent
                .post(&url)
                .header("authorization", bearer)
                .content_type("application/json")
                .send(body.to_string()),
            None => self.agent.get(&url).header("authorization", bearer).call(),
        };
        let mut response =
            response.into_diagnostic().wrap_err_with(|| format!("cannot reach {:?}", self.url))?;
        let text = response.body_mut().read_to_string().into_diagnostic()?;
        match response.status().as_u16() {
            200 => serde_json::from_str(&text).map_err(|_| miette!("{:?} is no Stigma server", self.url)),
            401 => bail!(help = "name its file with --operator-token", "the server does not take this token"),
            404 if text.is_empty() => {
                bail!(help = "give its private listener as --url", "that has no operators' routes")
            }
            _ => bail!("{}", plain(&text.trim().into())),
        }
    }

    fn checkpoint(&self) -> miette::Result<Value> {
        let (asked, start) = (self.ask("operator/checkpoint", Some(json!({})))?, Instant::now());
        loop {
            let storage = self.ask("status", None)?["storage"].take();
            if storage["checkpoint_tick"].as_u64() >= asked["tick"].as_u64() {
                return Ok(json!({"tick": storage["checkpoint_tick"], "bytes": storage["checkpoint_bytes"]}));
            }
            if storage["is_failing"] == true || start.elapsed() > CHECKPOINT_TIMEOUT {
                bail!(help = "its /readyz and its log say why", "the server cannot write a checkpoint");
            }
            std::thread::sleep(Duration::from_millis(50));
        }
    }
}

pub(super) fn main(args: &Args) -> miette::Result<()> {
    let usual = ["stigma-data", "stigma-cluster"].map(|folder| PathBuf::from(folder).join("operator.token"));
    let path = args.operator_token.as_ref().or(usual.iter().find(|path| path.exists())).unwrap_or(&usual[0]);
    let config = ureq::Agent::config_builder().proxy(None).http_status_as_error(false).max_redirects(0);
    let url = args.url.trim().trim_end_matches('/');
    if url.contains("://") && !url.starts_with("http://") {
        bail!(help = "use its private listener, through a tunnel if need be", "--url must be plain HTTP");
    }
    let server = Server {
        agent: config.timeout_global(Some(TIMEOUT)).build().new_agent(),
        url: format!("http://{}", url.trim_start_matches("http://")),
        secret: crate::token::read_password(path)?,
    };
    let (answer, list, columns): (_, _, &[&str]) = match &args.order {
        Order::Nodes => (
            server.ask("operator/nodes", None)?,
            "nodes",
            &["name", "is_up", "tick", "load_percent", "unanswered", "quic"],
        ),
        Order::Regions => (server.ask("operator/nodes", None)?, "nodes", &["name", "x_mm", "y_mm"]),
        Order::Zones => {
            (server.ask("operator/zones", None)?, "zones", &["id", "bodies", "is_resting", "position_mm"])
        }
        Order::Players => {
            (server.ask("operator/players", None)?, "players", &["id", "node", "name", "account", "ship"])
        }
        Order::Migrate { zone, body, to, stay } => {
            let order =
                json!({"zone": zone, "body": body, "to": to, "stay_s": stay.as_secs().min(u32::MAX.into())});
            (server.ask("operator/migrate", Some(order))?, "", &["body", "to", "tick", "stay_s"])
        }
        Order::Kick { player, reason } => {
            (server.ask("operator/kick", Some(json!({"player": player, "reason": reason})))?, "", &["player"])
        }
        Order::Checkpoint => (server.checkpoint()?, "", &["tick", "bytes"]),
    };
    let rows = answer[list].as_array().map_or(std::slice::from_ref(&answer), Vec::as_slice);
    let mut text = if args.json { format!("{answer}\n") } else { table(columns, rows) };
    if let Some(count) = answer["count"].as_u64().filter(|&count| !args.json && count > rows.len() as u64) {
        text += &format!("and {} more\n", count - rows.len() as u64);
    }
    report::printed(io::stdout().write_all(text.as_bytes()))
}

/// Players choose their names, which must not steer a terminal.
fn plain(value: &Value) -> String {
    match value {
        Value::Null => "-".into(),
        Value::String(text) => text.replace(char::is_control, "\u{fffd}"),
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
