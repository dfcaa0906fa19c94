//! What operators ask of the tick thread, and its answers.

use axum::http::StatusCode;
use serde::Deserialize;
use serde_json::{Value, json};
use stigma_protocol::{BodyId, PlayerId};
use stigma_zones::share::NodeId;
use tokio::sync::oneshot;

use super::tick::TickLoop;
use crate::cluster::{ledger, name};
use crate::game::Parting;
use crate::inspect::{Findings, Question};
use crate::phases;
use crate::store::Capture;

/// A longer list is cut, and says how long it was.
const LISTED_MAX: usize = 1000;
const BACKUP_WAIT_S_MAX: u64 = 10;

pub(super) type Refusal = (StatusCode, String);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Migration {
    zone: Option<u64>,
    body: Option<u64>,
    to: String,
    stay_s: Option<u32>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Kick {
    /// An id, an account or a name.
    player: String,
    reason: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Backup {
    tick: u64,
}

pub(super) fn refusal(status: StatusCode, why: impl std::fmt::Display) -> Refusal {
    (status, format!("{why}\n"))
}

impl TickLoop {
    pub(super) fn inspect(&mut self, question: &Question) -> Result<Findings, Refusal> {
        let universe = self.arena.universe();
        let mut findings = self.inspector.answer(universe, question);
        findings.phases = phases::names().chain(["players"]).collect();
        findings.ticks_ms = self.recent.newest_ms(universe.tick().saturating_sub(question.since) as usize);
        Ok(findings)
    }

    pub(super) fn nodes(&mut self) -> Result<Value, Refusal> {
        let neighbours = self.neighbours.as_ref().ok_or_else(alone)?;
        let (mut chart, ledger) = (
            neighbours.chart(self.arena.host()),
            self.arena.host().stage().ledger.as_ref().ok_or_else(alone)?,
        );
        for (node, entry) in
            ledger.charter.members().iter().zip(chart["nodes"].as_array_mut().into_iter().flatten())
        {
            let (heard, slot) =
                (neighbours.courier.report_on(self.arena.host(), node), ledger.charter.slot(node));
            (entry["tick"], entry["load_percent"]) =
                (json!(heard.map(|it| it.tick)), json!(heard.map(|it| it.load_percent)));
            entry["work"] = json!(heard.map(|it| it.work).filter(|_| !ledger.charter.is_fixed()));
            (entry["standing"], entry["url"]) =
                (json!(slot.standing.word()), json!(neighbours.courier.url_of(node)));
            entry["unanswered"] = json!(ledger.account(node).owed.len());
        }
        Ok(json!({"node": ledger.node, "revision": ledger.charter.revision, "nodes": chart["nodes"].take()}))
    }

    /// Begins a drain, or says how far it has come.
    pub(super) fn drain(&mut self) -> Result<Value, Refusal> {
        let (host, neighbours) = (self.arena.host(), self.neighbours.as_mut().ok_or_else(alone)?);
        let (stage, ledger) = (host.stage(), ledger(host));
        let down = ledger.peers().find(|&node| !ledger.is_up(node) && !ledger.charter.is_newcomer(node));
        let obstacle = match (neighbours.reading(), down) {
            (Some(reading), _) if !reading.is_reachable => Some("etcd is out of reach".into()),
            _ if ledger.parting == Parting::Sealed => None,
            (_, Some(node)) => Some(format!("the node {} is down", name(host, node))),
            _ if neighbours.courier.is_being_refused(host, 5) => {
                Some("another node's build sends parcels back".into())
            }
            _ => (!ledger.stranded.is_empty()).then(|| "this node keeps something for another build".into()),
        };
        neighbours.courier.drain(host).map_err(|why| refusal(StatusCode::CONFLICT, why))?;
        let (bodies, players) = (stage.universe.stats().bodies, stage.universe.players().count());
        Ok(json!({"has_left": false, "bodies": bodies, "players": players, "obstacle": obstacle}))
    }

    /// The largest first.
    pub(super) fn zones(&mut self) -> Result<Value, Refusal> {
        let mut zones: Vec<_> = self.arena.universe().zones().collect();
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
    pub(super) fn players(&mut self) -> Result<Value, Refusal> {
        let stage = self.arena.host().stage();
        let name_of = |node| stage.ledger.as_ref().map(|it| &it.charter.slot(node).name);
        let here = stage.present.iter().filter_map(|&id| {
            let (player, ship) = (stage.player(id)?, stage.ship_of(id).map(|ship| ship.body));
            let node = stage.ledger.as_ref().and_then(|ledger| name_of(ledger.node));
            Some(json!({"id": id.0.to_string(), "node": node, "name": player.name, "account": player.account, "ship": ship}))
        });
        let directory = || stage.ledger.iter().flat_map(|ledger| &ledger.directory);
        let others = directory().map(|(id, it)| json!({"id": id.0.to_string(), "node": name_of(it.node)}));
        let count = stage.present.len() + stage.ledger.as_ref().map_or(0, |it| it.directory.len());
        Ok(json!({"count": count, "players": here.chain(others).take(LISTED_MAX).collect::<Value>()}))
    }

    pub(super) fn migrate(
        &mut self,
        Migration { zone, body, to, stay_s }: Migration,
    ) -> Result<Value, Refusal> {
        let (host, courier) = (self.arena.host(), &mut self.neighbours.as_mut().ok_or_else(alone)?.courier);
        let (universe, ledger) = (&host.stage().universe, host.stage().ledger.as_ref().ok_or_else(alone)?);
        let body = match (zone, body) {
            (Some(id), None) => universe.zones().find(|it| it.id().0 == id).map(|zone| zone.bodies()[0]),
            (None, Some(id)) => Some(BodyId(id)).filter(|&id| universe.holds(id)),
            _ => return Err(refusal(StatusCode::BAD_REQUEST, "give either `zone` or `body`")),
        };
        let body =
            body.ok_or_else(|| refusal(StatusCode::NOT_FOUND, "this node has no such zone or body"))?;
        let node: Option<NodeId> = ledger.peers().find(|&node| name(host, node) == to);
        let node =
            node.ok_or_else(|| refusal(StatusCode::NOT_FOUND, format!("there is no other node {to:?}")))?;
        if !courier.open_nodes(host).has(node) {
            return Err(refusal(
                StatusCode::CONFLICT,
                format!("the node {to} is down, behind or without a region"),
            ));
        }
        let stay_s = stay_s.unwrap_or(60);
        courier.order_move(body, node, u64::from(stay_s) * u64::from(universe.settings().tick_rate.hz()));
        Ok(json!({"body": body, "to": to, "tick": universe.tick() + 1, "stay_s": stay_s}))
    }

    pub(super) fn kick(&mut self, Kick { player: wanted, reason }: Kick) -> Result<Value, Refusal> {
        let stage = self.arena.host().stage();
        let by_id = wanted.parse().ok().map(PlayerId);
        let is_meant = |id: &&PlayerId| {
            Some(**id) == by_id
                || stage
                    .player(**id)
                    .is_some_and(|it| it.name == wanted || it.account.as_ref() == Some(&wanted))
        };
        match stage.present.iter().filter(is_meant).collect::<Vec<_>>()[..] {
            [&player] => {
                self.arena.kick(player, reason.as_deref().unwrap_or("an operator has sent you away"));
                Ok(json!({"player": player.0.to_string()}))
            }
            [] => Err(refusal(StatusCode::NOT_FOUND, "no such player is present on this node")),
            _ => Err(refusal(StatusCode::CONFLICT, "several players go by that; give the id")),
        }
    }

    pub(super) fn order_backup(
        &mut self,
        Backup { tick }: Backup,
    ) -> Result<oneshot::Receiver<Capture>, Refusal> {
        let (now, hz) = (self.arena.universe().tick(), self.arena.universe().settings().tick_rate.hz());
        if !(now + 1..=now + BACKUP_WAIT_S_MAX * u64::from(hz)).contains(&tick) {
            let why =
                format!("it is tick {now}, and a backup's must be within the next {BACKUP_WAIT_S_MAX} s");
            return Err(refusal(StatusCode::CONFLICT, why));
        }
        if self.backup.as_ref().is_some_and(|(_, taker)| !taker.is_closed()) {
            return Err(refusal(StatusCode::CONFLICT, "another backup is under way"));
        }
        let (taker, copy) = oneshot::channel();
        self.backup = Some((tick, taker));
        Ok(copy)
    }

    /// Call it at the end of each tick, before anything more is taken from other nodes.
    pub(super) fn take_backup(&mut self) {
        let host = self.arena.host();
        if let Some((_, taker)) = self.backup.take_if(|it| it.0 == host.stage().universe.tick()) {
            self.neighbours.iter_mut().for_each(|it| it.courier.note_cut(host));
            let _ = taker
                .send(self.keeper.as_ref().map_or_else(|| Capture::new(host, None), |it| it.capture(host)));
        }
    }

    /// Gives the tick that the next checkpoint will be of, at the least.
    pub(super) fn checkpoint(&mut self) -> Result<Value, Refusal> {
        self.keeper
            .as_mut()
            .ok_or_else(|| refusal(StatusCode::CONFLICT, "this server stores nothing"))?
            .hasten();
        Ok(json!({"tick": self.arena.universe().tick()}))
    }
}

fn alone() -> Refusal {
    refusal(StatusCode::NOT_FOUND, "this server is no node of a cluster")
}
