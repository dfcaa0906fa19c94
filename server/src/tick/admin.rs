//! What operators ask of the tick thread, and its answers. Each runs between two ticks.

use axum::http::StatusCode;
use serde::Deserialize;
use serde_json::{Value, json};
use stigma_core::cluster::{DrainState, node_name, shard_of};
use stigma_core::inspect::{Findings, Question};
use stigma_core::journal::Capture;
use stigma_protocol::{BodyId, PlayerId};
use stigma_zones::shard::NodeId;
use tokio::sync::oneshot;

use super::TickLoop;
use crate::monitor::{GameMs, phase_names};

/// A longer list is cut, and says how long it was.
const LISTED_MAX: usize = 1000;
const BACKUP_WAIT_S_MAX: u64 = 10;

pub(crate) type HttpRefusal = (StatusCode, String);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct MigrationOrder {
    zone: Option<u64>,
    body: Option<u64>,
    to: String,
    stay_s: Option<u32>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct KickOrder {
    /// An id, an account or a name.
    player: String,
    reason: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct BackupOrder {
    tick: u64,
}

/// A copy of the game that an operator waits for.
pub(super) struct PendingBackup {
    tick: u64,
    taker: oneshot::Sender<Capture>,
}

pub(crate) fn refusal(status: StatusCode, why: impl std::fmt::Display) -> HttpRefusal {
    (status, format!("{why}\n"))
}

impl TickLoop {
    pub(crate) fn inspect(&mut self, question: &Question) -> Result<Findings, HttpRefusal> {
        let universe = self.sessions.universe();
        let mut findings = self.inspector.answer(universe, question);
        findings.phases = phase_names().collect();
        findings.ticks_ms = self.recent.newest_ms(universe.tick().saturating_sub(question.since) as usize);
        let GameMs { hook_ms, system_ms } = self.recent.game_ms();
        (findings.hook_ms, findings.system_ms) = (hook_ms, system_ms);
        Ok(findings)
    }

    pub(crate) fn nodes(&mut self) -> Result<Value, HttpRefusal> {
        let cluster = self.cluster.as_ref().ok_or_else(alone)?;
        let mut regions = cluster.regions(self.sessions.runtime()).to_json();
        let shard = self.sessions.runtime().shard().ok_or_else(alone)?;
        for (node, entry) in
            shard.cluster_map.members().iter().zip(regions["nodes"].as_array_mut().into_iter().flatten())
        {
            let heard = cluster.protocol.status_of(self.sessions.runtime(), node);
            let slot = shard.cluster_map.slot(node);
            entry["tick"] = json!(heard.map(|it| it.tick));
            entry["load_percent"] = json!(heard.map(|it| it.load_percent));
            entry["delay_ms"] = json!(heard.map(|it| it.delay.as_millis() as u64));
            entry["work"] = json!(heard.map(|it| it.work).filter(|_| !shard.cluster_map.is_fixed()));
            entry["standing"] = json!(slot.state.name());
            entry["url"] = json!(cluster.protocol.url_of(node));
            entry["unanswered"] = json!(shard.channel(node).unanswered.len());
        }
        Ok(
            json!({"node": shard.node, "revision": shard.cluster_map.revision, "nodes": regions["nodes"].take()}),
        )
    }

    /// Begins a drain, or says how far it has come.
    pub(crate) fn drain(&mut self) -> Result<Value, HttpRefusal> {
        let runtime = self.sessions.runtime();
        let cluster = self.cluster.as_mut().ok_or_else(alone)?;
        let state = runtime.state();
        let shard = shard_of(runtime);
        let down = shard.peers().find(|&node| !shard.is_up(node) && !shard.cluster_map.is_newcomer(node));
        let obstacle = match (cluster.view(), down) {
            (Some(view), _) if !view.is_reachable => Some("etcd is out of reach".into()),
            _ if shard.drain == DrainState::Sealed => None,
            (_, Some(node)) => Some(format!("the node {} is down", node_name(runtime, node))),
            _ if cluster.protocol.is_being_refused(runtime, 5) => {
                Some("another node's build sends parcels back".into())
            }
            _ => (!shard.stranded.is_empty()).then(|| "this node keeps something for another build".into()),
        };
        cluster.protocol.drain(runtime).map_err(|why| refusal(StatusCode::CONFLICT, why))?;
        let bodies = state.universe().stats().bodies;
        let players = state.universe().players().count();
        Ok(json!({"has_left": false, "bodies": bodies, "players": players, "obstacle": obstacle}))
    }

    /// This node's zones, the largest first.
    pub(crate) fn zones(&mut self) -> Result<Value, HttpRefusal> {
        let mut zones: Vec<_> = self.sessions.universe().zones().collect();
        zones.sort_by_key(|zone| std::cmp::Reverse(zone.body_count()));
        let describe = |zone: &stigma_zones::Zone| {
            let position_mm = zone.frame().position_mm.to_array().map(|mm| mm.to_string());
            json!({"id": zone.id().0, "bodies": zone.body_count(), "is_resting": zone.is_resting(), "position_mm": position_mm})
        };
        Ok(
            json!({"count": zones.len(), "zones": zones.iter().take(LISTED_MAX).map(describe).collect::<Value>()}),
        )
    }

    /// Those who are present here, and then those whom other nodes have.
    pub(crate) fn players(&mut self) -> Result<Value, HttpRefusal> {
        let state = self.sessions.runtime().state();
        let name_of = |node| state.shard().map(|it| &it.cluster_map.slot(node).name);
        let here = state.present().iter().filter_map(|&id| {
            let player = state.player(id)?;
            let ship = state.ship_of(id).map(|ship| ship.body);
            let node = state.shard().and_then(|shard| name_of(shard.node));
            Some(json!({"id": id.0.to_string(), "node": node, "name": player.name, "account": player.account, "ship": ship}))
        });
        let directory = || state.shard().into_iter().flat_map(|shard| &shard.directory);
        let others = directory().map(|(id, it)| json!({"id": id.0.to_string(), "node": name_of(it.node)}));
        let count = state.present().len() + state.shard().map_or(0, |it| it.directory.len());
        Ok(json!({"count": count, "players": here.chain(others).take(LISTED_MAX).collect::<Value>()}))
    }

    pub(crate) fn migrate(
        &mut self,
        MigrationOrder { zone, body, to, stay_s }: MigrationOrder,
    ) -> Result<Value, HttpRefusal> {
        let runtime = self.sessions.runtime();
        let protocol = &mut self.cluster.as_mut().ok_or_else(alone)?.protocol;
        let universe = runtime.universe();
        let shard = runtime.shard().ok_or_else(alone)?;
        let body = match (zone, body) {
            (Some(id), None) => universe.zones().find(|it| it.id().0 == id).map(|zone| zone.bodies()[0]),
            (None, Some(id)) => Some(BodyId(id)).filter(|&id| universe.holds(id)),
            _ => return Err(refusal(StatusCode::BAD_REQUEST, "give either `zone` or `body`")),
        };
        let body =
            body.ok_or_else(|| refusal(StatusCode::NOT_FOUND, "this node has no such zone or body"))?;
        let node: Option<NodeId> = shard.peers().find(|&node| node_name(runtime, node) == to);
        let node =
            node.ok_or_else(|| refusal(StatusCode::NOT_FOUND, format!("there is no other node {to:?}")))?;
        if !protocol.open_nodes(runtime).has(node) {
            return Err(refusal(
                StatusCode::CONFLICT,
                format!("the node {to} is down, behind or without a region"),
            ));
        }
        let stay_s = stay_s.unwrap_or(60);
        protocol.order_move(body, node, u64::from(stay_s) * u64::from(universe.settings().tick_rate.hz()));
        Ok(json!({"body": body, "to": to, "tick": universe.tick() + 1, "stay_s": stay_s}))
    }

    pub(crate) fn kick(
        &mut self,
        KickOrder { player: wanted, reason }: KickOrder,
    ) -> Result<Value, HttpRefusal> {
        let state = self.sessions.runtime().state();
        let by_id = wanted.parse().ok().map(PlayerId);
        let is_meant = |id: &&PlayerId| {
            Some(**id) == by_id
                || state
                    .player(**id)
                    .is_some_and(|it| it.name == wanted || it.account.as_ref() == Some(&wanted))
        };
        match state.present().iter().filter(is_meant).collect::<Vec<_>>()[..] {
            [&player] => {
                self.sessions.kick(player, reason.as_deref().unwrap_or("an operator has sent you away"));
                Ok(json!({"player": player.0.to_string()}))
            }
            [] => Err(refusal(StatusCode::NOT_FOUND, "no such player is present on this node")),
            _ => Err(refusal(StatusCode::CONFLICT, "several players go by that; give the id")),
        }
    }

    pub(crate) fn order_backup(
        &mut self,
        BackupOrder { tick }: BackupOrder,
    ) -> Result<oneshot::Receiver<Capture>, HttpRefusal> {
        let now = self.sessions.universe().tick();
        let hz = self.sessions.universe().settings().tick_rate.hz();
        if !(now + 1..=now + BACKUP_WAIT_S_MAX * u64::from(hz)).contains(&tick) {
            let why =
                format!("it is tick {now}, and a backup's must be within the next {BACKUP_WAIT_S_MAX} s");
            return Err(refusal(StatusCode::CONFLICT, why));
        }
        if self.backup.as_ref().is_some_and(|it| !it.taker.is_closed()) {
            return Err(refusal(StatusCode::CONFLICT, "another backup is under way"));
        }
        let (taker, copy) = oneshot::channel();
        self.backup = Some(PendingBackup { tick, taker });
        Ok(copy)
    }

    /// Makes the copy that an operator waits for, if this is its tick. Call it at the end of each tick, before
    /// anything more is taken from other nodes.
    pub(super) fn take_backup(&mut self) {
        let runtime = self.sessions.runtime();
        if let Some(PendingBackup { taker, .. }) =
            self.backup.take_if(|it| it.tick == runtime.universe().tick())
        {
            self.cluster.iter_mut().for_each(|it| it.protocol.note_cut(runtime));
            let _ = taker
                .send(self.store.as_ref().map_or_else(|| runtime.capture(None), |it| it.capture(runtime)));
        }
    }

    /// Has a checkpoint begin, and gives the earliest tick that it can be of.
    pub(crate) fn checkpoint(&mut self) -> Result<Value, HttpRefusal> {
        self.store
            .as_mut()
            .ok_or_else(|| refusal(StatusCode::CONFLICT, "this server stores nothing"))?
            .hasten();
        Ok(json!({"tick": self.sessions.universe().tick()}))
    }
}

fn alone() -> HttpRefusal {
    refusal(StatusCode::NOT_FOUND, "this server is no node of a cluster")
}

/// The tick thread answers one in each tick.
pub(crate) const ADMIN_TASKS_WAITING_MAX: usize = 8;

pub(crate) type AdminTask = Box<dyn FnOnce(&mut TickLoop) + Send>;
