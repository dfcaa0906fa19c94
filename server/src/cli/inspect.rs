//! `stigma inspect`: what a save, a store or a cluster's backup holds.

use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::Serialize;
use serde_json::{Value, json};
use stigma_core::backend::EmittedEvent;
use stigma_core::error::unreadable;
use stigma_core::journal::Save;
use stigma_core::runtime::{GameRuntime, GameSource, StartGame};
use stigma_zones::{Body, Holder, JointId, JointSpec, Packed, Universe};
use tracing::level_filters::LevelFilter;

use super::support::{BodyJson, ComponentsJson, Each, Manifest, log, report, share_in};
use crate::store::{self, CrashMarker, DamagedFile, History, RecoveryConsent, Segment, StoreFolder};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  stigma inspect monday.save                 check it, and say what it is of
  stigma inspect stigma-data --json          every body, joint, player and timer, as of the last durable tick")]
pub(super) struct Args {
    /// A save, a data directory, or a cluster's folder from `ctl backup`
    path: PathBuf,
    /// Print all of it as one JSON object, which takes the game's own program
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct ExportedBody<'a> {
    #[serde(flatten)]
    state: BodyJson<'a>,
    shape: &'a stigma_zones::Shape,
    owner: Option<String>,
}

#[derive(Serialize)]
struct ExportedJoint<'a> {
    id: JointId,
    #[serde(flatten)]
    spec: &'a JointSpec,
}

pub(super) fn main(args: &Args, start: StartGame) -> miette::Result<()> {
    log::as_text(LevelFilter::WARN);
    if let Some(manifest) = Manifest::of(&args.path)? {
        return if args.json {
            export_cluster(&args.path, &manifest, start)
        } else {
            describe_cluster(&args.path, &manifest)
        };
    }
    let mut history = History::at(&args.path)?;
    let segments =
        if args.path.is_dir() { Segment::all_in(&StoreFolder::at(&args.path)) } else { Vec::new() };
    let mut archived = Vec::new();
    for segment in &segments {
        match segment.read() {
            Ok(events) if args.json => archived.extend(events),
            Ok(_) => {}
            // A live server may have pruned it since it was listed.
            Err(_) if !segment.path.exists() => {}
            Err(why) if args.json => {
                Err(unreadable(&segment.path, why, "remove it, and its events are left out"))?
            }
            Err(why) => {
                history.damaged.push(DamagedFile { path: segment.path.clone(), why: why.to_string() })
            }
        }
    }
    let mut out = BufWriter::new(io::stdout().lock());
    let written = if args.json {
        let runtime =
            store::recover(&history, start, RecoveryConsent::default(), "inspect one of its checkpoints")?
                .runtime;
        export(&mut out, &history.checkpoint, &runtime, &archived).and_then(|()| writeln!(out))
    } else {
        if args.path.is_dir() {
            let damaged: Vec<_> =
                history.older(&StoreFolder::at(&args.path))?.filter_map(Result::err).collect();
            history.damaged.extend(damaged);
        }
        describe(&mut out, &history, args.path.is_dir())
    };
    report::printed(written.and_then(|()| out.flush()))?;
    miette::ensure!(
        args.json || (history.damaged.is_empty() && history.loss.is_none()),
        "the store is damaged"
    );
    Ok(())
}

/// Describes every shard, whatever is wrong with another.
fn describe_cluster(folder: &Path, manifest: &Manifest) -> miette::Result<()> {
    let verdict = manifest.check(folder);
    let write = |out: &mut io::StdoutLock| {
        let nodes = report::counted(manifest.nodes.len() as u64, "node", "nodes");
        let state =
            if verdict.is_ok() { "whose shares are sound and agree" } else { "and cannot be restored" };
        writeln!(out, "backup    {folder:?}: tick {} of {nodes}, {state}", manifest.tick)?;
        if let Ok(ids) = &verdict {
            let bodies = report::counted(ids.len() as u64, "body", "bodies");
            writeln!(out, "holds     {bodies} between nodes, besides those below")?;
        }
        for node in &manifest.nodes {
            writeln!(out, "\nnode      {node}")?;
            match Save::read(&share_in(folder, node)) {
                Ok(save) => describe(out, &History::of(save), false)?,
                Err(error) => writeln!(out, "damaged   {error}")?,
            }
        }
        Ok(())
    };
    report::printed(write(&mut io::stdout().lock())).and(verdict.map(drop))
}

/// Prints nothing unless all of it can be loaded.
fn export_cluster(folder: &Path, manifest: &Manifest, start: StartGame) -> miette::Result<()> {
    let shards = manifest.check(folder)?;
    let between_nodes =
        shards.iter().flat_map(|one| shards.iter().flat_map(|other| one.bodies_bound_for(other)));
    let between_nodes = json!(Vec::from_iter(between_nodes));
    let mut shares = Vec::new();
    for node in &manifest.nodes {
        let save = Save::read(&share_in(folder, node))?;
        shares.push((node, start(GameSource::Save(&save))?, save));
    }
    let write = |out: &mut BufWriter<_>| {
        write!(out, r#"{{"tick":{},"between_nodes":{between_nodes},"nodes":{{"#, manifest.tick)?;
        for (at, (node, runtime, save)) in shares.iter().enumerate() {
            write!(out, "{}{}:", if at == 0 { "" } else { "," }, json!(node))?;
            export(out, save, runtime, &[])?;
        }
        writeln!(out, "}}}}").and_then(|()| out.flush())
    };
    report::printed(write(&mut BufWriter::new(io::stdout().lock())))
}

fn made(save: &Save) -> String {
    // Dates end with the year 9999.
    let since = Duration::from_secs(save.header.made_s.min(253_402_300_799));
    humantime::format_rfc3339_seconds(SystemTime::UNIX_EPOCH + since).to_string()
}

fn describe(out: &mut impl Write, history: &History, is_store: bool) -> io::Result<()> {
    let save = &history.checkpoint;
    let header = &history.checkpoint.header;
    let played =
        humantime::format_duration(Duration::from_secs(header.tick / u64::from(header.tick_rate.max(1))));
    let whose = if header.build.is_ours() { "this one" } else { "not this one" };
    let holds = [
        report::counted(header.bodies, "body", "bodies"),
        report::counted(header.zones, "zone", "zones"),
        report::counted(header.players, "player", "players"),
    ];
    let mut rows = vec![
        ("save", format!("{:?}: format {}, {} bytes, sound", save.path, save.format, save.bytes.len())),
        ("game", format!("{}, version {}", header.game.name.escape_debug(), header.game.version)),
        ("made", made(save)),
        ("build", format!("{}, {whose}", header.build)),
        ("engine", header.engine.escape_debug().to_string()),
        ("tick", format!("{}, which is {played} at {} a second", header.tick, header.tick_rate)),
        ("holds", holds.join(", ")),
    ];
    let file =
        |file: &Option<String>| file.as_ref().map_or("the game's own".into(), |file| format!("{file:?}"));
    rows.extend(header.origin.as_ref().map(|origin| ("scenario", file(&origin.file))));
    rows.extend(
        history.damaged.iter().map(|DamagedFile { path, why }| ("damaged", format!("{path:?}: {why}"))),
    );
    if is_store {
        let end = if history.has_stopped() { "stopped cleanly" } else { "is running, or was cut short" };
        rows.push(("journal", format!("to tick {}; the server {end}", history.last_tick())));
        let marker = StoreFolder::holding(&save.path).and_then(|(folder, _)| CrashMarker::last(&folder));
        rows.extend(marker.map(|it| ("panic", it.report().to_string())));
    }
    rows.extend(history.loss.clone().map(|why| ("lost", why)));
    rows.iter().try_for_each(|(label, text)| writeln!(out, "{label:<9} {text}"))
}

fn export(
    out: &mut impl Write,
    save: &Save,
    runtime: &GameRuntime,
    archived: &[EmittedEvent],
) -> io::Result<()> {
    let state = runtime.state();
    let universe = runtime.universe();
    fn body<'a>(universe: &'a Universe, body: Body<'a>) -> ExportedBody<'a> {
        // A player's id has more digits than many readers keep.
        let owner = body.owner().map(|player| player.0.to_string());
        ExportedBody { state: BodyJson::new(universe, body), shape: body.shape(), owner }
    }
    let holder = |holder| match holder {
        Holder::Body(body) => json!({"body": body}),
        Holder::Player(player) => json!({"player": player.0.to_string()}),
        Holder::Universe => json!("universe"),
        _ => json!("node"),
    };
    let value =
        |packed: &Packed| serde_json::to_value(universe.registry().show(packed).ok()).unwrap_or_default();
    let player = |id: stigma_zones::PlayerId| {
        let player = state
            .player(id)
            .map(|it| json!({"name": it.name, "account": it.account, "is_present": it.is_present}));
        let mut fields: serde_json::Map<String, Value> =
            player.and_then(|it| serde_json::from_value(it).ok()).unwrap_or_default();
        fields.insert("id".into(), json!(id.0.to_string()));
        fields.insert("ship".into(), json!(state.ship_of(id).map(|ship| ship.body)));
        fields.insert("components".into(), json!(ComponentsJson::of(universe, id)));
        fields
    };
    let timer = |(to, tick, signal): (Holder, u64, &Packed)| json!({"holder": holder(to), "tick": tick, "signal": value(signal)});
    let event = |it: &EmittedEvent| json!({"number": it.number, "tick": it.tick, "event": serde_json::from_str::<Value>(&it.json).ok()});

    #[derive(Serialize)]
    struct Export<A, B, C, D, E, F> {
        #[serde(flatten)]
        about: Value,
        bodies: A,
        joints: B,
        players: C,
        timers: D,
        commands: E,
        events: F,
    }
    let export = Export {
        about: json!({
            "format": save.format,
            "game": save.header.game,
            "build": save.header.build.to_string(),
            "made": made(save),
            "tick": universe.tick(),
            "hash": format!("{:016x}", universe.hash()),
            "settings": universe.settings(),
            "share": state.shard().map(|shard| {
                let unanswered: usize = shard.channels.iter().map(|it| it.unanswered.len()).sum();
                json!({"node": shard.node, "nodes": shard.peers().count() + 1, "unanswered": unanswered, "stranded": shard.stranded.len()})
            }),
            "node": ComponentsJson::of(universe, Holder::Node),
            "universe": ComponentsJson::of(universe, Holder::Universe),
        }),
        events: Each(|| {
            let archived = archived.iter().take_while(|it| it.number <= state.outbox().dropped_number());
            archived.chain(state.outbox().after(0)).map(event)
        }),
        bodies: Each(|| universe.bodies().map(|it| body(universe, it))),
        joints: Each(|| universe.joints().map(|(id, spec)| ExportedJoint { id, spec })),
        players: Each(|| universe.players().map(player)),
        timers: Each(|| universe.waiting_signals().map(timer)),
        commands: Each(|| {
            universe.scheduled().map(|(tick, command)| json!({"tick": tick, "command": command}))
        }),
    };
    Ok(serde_json::to_writer(out, &export)?)
}
