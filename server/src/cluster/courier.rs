//! One node's side of the cluster protocol. Messages, times and news of the disk go in, and messages come out.

mod beats;
mod link;
mod offers;
mod tenure;

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use stigma_protocol::wire::Discovery;
use stigma_protocol::{BodyId, Motion};
use stigma_zones::share::{Frontier, Move, NodeId, NodeSet};

use self::link::{Heard, Link};
use self::offers::Promises;
pub(crate) use self::tenure::Post;
use self::tenure::Tenure;
use super::message::{Counts, Hello, Message};
use super::relief::Relief;
use crate::game::{Charter, Crossing, Error, Host, Ledger, NoticeBatch, Parting};

/// A node that has said nothing for this long is down.
const SILENCE_MAX: Duration = Duration::from_millis(250);
/// So one that waits says something this often.
const BEAT_PERIOD: Duration = Duration::from_millis(50);
/// A node that is further behind than this catches up alone. For a nearer one, the others wait.
const BEHIND_TICKS_MAX: u64 = 32;
/// Two bodies are brought together this many ticks before they meet, besides the lead. It covers a sync of each disk.
const HORIZON_TICKS: u64 = 6;
/// At its start a node waits this long for the others, so that a cluster which starts together misses no meeting.
const START_PATIENCE: Duration = Duration::from_secs(2);
/// Enough halvings to find one body among millions, in one tick.
const SPLITS_MAX: usize = 24;
/// What cannot be packed is tried again after this many seconds.
const REPACK_S: u64 = 10;
const HANDOFFS_KEPT: usize = 64;

/// What the tick loop should do next.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Pacing {
    /// Another node is too far behind.
    Wait,
    /// Step when the clock says.
    Steady,
    /// Another node is ahead: step at once.
    Hurry,
}

/// A parcel that has left or arrived.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Handoff {
    pub(crate) tick: u64,
    pub(crate) from: NodeId,
    pub(crate) to: NodeId,
    pub(crate) bodies: usize,
    /// That of one of them.
    pub(crate) motion: Motion,
}

/// Totals since the start.
#[derive(Clone, Copy, Debug, Default, serde::Serialize)]
pub(crate) struct Tally {
    pub(crate) bodies_sent: u64,
    pub(crate) bodies_received: u64,
    pub(crate) zones_received: u64,
    pub(crate) parcels_refused: u64,
    /// How many parcels have arrived 0 ticks late, 1, and so on. The last counts all that were later.
    pub(crate) parcels_by_late_ticks: [u64; 8],
}

enum Start {
    Unpolled,
    WaitingUntil(Duration),
    Over,
}

pub(crate) struct Courier {
    post: Post,
    tenure: Tenure,
    frontier: Frontier,
    links: BTreeMap<NodeId, Link>,
    relief: Relief,
    /// The moves that an operator has asked for, each with how long it is to last.
    orders: Vec<(BodyId, NodeId, u64)>,
    /// As they stood at marks of the journal that are not yet durable, and at the last that is.
    marks: VecDeque<(u64, Promises)>,
    durable: Promises,
    /// A node does not leave while it has any.
    pub(crate) has_clients: bool,
    /// What goes with the next beat.
    pub(crate) notices_told: NoticeBatch,
    /// What has come with other nodes' beats, until someone takes it.
    pub(crate) notices_heard: Vec<(NodeId, NoticeBatch)>,
    door: Option<Discovery>,
    /// Where operators reach this node.
    pub(crate) url: String,
    beat_time: Duration,
    start: Start,
    has_new_listener: bool,
    outgoing: Vec<(NodeId, Message)>,
    pub(crate) tally: Tally,
    pub(crate) handoffs: VecDeque<Handoff>,
    #[cfg(test)]
    pub(super) sabotage: Option<super::simulator::Sabotage>,
}

pub(crate) fn ledger(host: &dyn Host) -> &Ledger {
    host.stage().ledger.as_ref().expect("a courier's game is a share")
}

pub(crate) fn name(host: &dyn Host, node: NodeId) -> &str {
    &ledger(host).charter.slot(node).name
}

fn counts(ledger: &Ledger, node: NodeId) -> Counts {
    let account = ledger.account(node);
    Counts { sent: account.sent(), answered: account.answered, accepted: account.accepted }
}

impl Courier {
    /// Makes a whole game this node's share by `charter`, or goes on with one. A fixed charter replaces the share's own.
    pub(crate) fn new(host: &mut dyn Host, post: Post, charter: Option<Arc<Charter>>) -> Result<Self, Error> {
        let (node, stored) = (post.node, host.stage().ledger.as_ref());
        let is_new = |charter: &Arc<Charter>| {
            stored.is_none_or(|it| charter.is_fixed() && (it.node, &it.charter) != (node, charter))
        };
        if let Some(charter) = charter.filter(is_new) {
            host.cross(Crossing::Charter(node, charter))?;
        }
        let map = ledger(host).map.clone();
        let mut courier = Self {
            frontier: Frontier::new(&mut host.stage_mut().universe, map, post.lead_ticks + HORIZON_TICKS),
            post,
            tenure: Tenure::default(),
            links: ledger(host).peers().map(|peer| (peer, Link::new(counts(ledger(host), peer)))).collect(),
            relief: Relief::default(),
            orders: Vec::new(),
            marks: VecDeque::new(),
            durable: Promises::default(),
            has_clients: false,
            notices_told: NoticeBatch::default(),
            notices_heard: Vec::new(),
            door: None,
            url: String::new(),
            beat_time: Duration::ZERO,
            start: Start::Unpolled,
            has_new_listener: false,
            outgoing: Vec::new(),
            tally: Tally::default(),
            handoffs: VecDeque::new(),
            #[cfg(test)]
            sabotage: None,
        };
        courier.follow_map(host);
        for peer in ledger(host).up.iter() {
            host.cross(Crossing::Up(peer, false))?;
        }
        for _ in 0..ledger(host).stranded.len() {
            courier.take_in(host, node, Crossing::Salvage);
        }
        Ok(courier)
    }

    /// A node's tick and load, as far as it has said.
    pub(crate) fn report_on(&self, host: &dyn Host, node: NodeId) -> Option<Heard> {
        let (tick, load_percent) = (host.stage().universe.tick(), self.load_percent());
        let own = Heard { time: self.beat_time, tick, load_percent, work: self.tenure.work };
        self.links.get(&node).map_or(Some(own), |link| link.heard)
    }

    /// How players reach it.
    pub(crate) fn door_of(&self, node: NodeId) -> Option<&Discovery> {
        self.links.get(&node).map_or(self.door.as_ref(), |link| link.door.as_ref())
    }

    pub(crate) fn url_of(&self, node: NodeId) -> Option<&str> {
        self.links.get(&node).map_or(Some(&self.url), |link| link.url.as_deref())
    }

    pub(crate) fn load_percent(&self) -> u16 {
        self.relief.load_percent()
    }

    /// Says how players reach this node.
    pub(crate) fn set_door(&mut self, door: Discovery) {
        if self.door.as_ref() != Some(&door) {
            self.outgoing.extend(self.links.keys().map(|&node| (node, Message::Door(door.clone()))));
            self.door = Some(door);
        }
    }

    /// What has piled up since the last call, oldest first. What cannot be sent may be dropped.
    pub(crate) fn take_outgoing(&mut self) -> Vec<(NodeId, Message)> {
        std::mem::take(&mut self.outgoing)
    }

    /// A connection has been made, or has ended. Nothing of an earlier one may be handed in afterwards.
    pub(crate) fn handle_connection(&mut self, host: &mut dyn Host, node: NodeId, is_open: bool) {
        let Some(link) = self.links.get_mut(&node).filter(|_| ledger(host).parting != Parting::Sealed) else {
            return;
        };
        link.reset();
        self.outgoing.retain(|&(to, _)| to != node);
        self.set_up(host, node, false);
        if is_open {
            let ledger = ledger(host);
            let (game, charter) = (host.game().0.into(), ledger.charter.clone());
            let hello = Hello {
                game,
                origin: ledger.origin,
                charter,
                counts: counts(ledger, node),
                game_version: host.game().1,
                versions: host.stage().universe.registry().versions(),
                layouts: host.stage().universe.registry().layouts().clone(),
                url: self.url.clone(),
            };
            self.outgoing.push((node, Message::Hello(Box::new(hello))));
            self.outgoing.extend(self.door.clone().map(|door| (node, Message::Door(door))));
        }
    }

    /// It is an error if this node must not go on.
    pub(crate) fn handle_message(
        &mut self,
        host: &mut dyn Host,
        node: NodeId,
        message: Message,
        now: Duration,
    ) -> Result<(), Error> {
        let Some(link) = self.links.get_mut(&node).filter(|_| ledger(host).parting != Parting::Sealed) else {
            return Ok(());
        };
        match message {
            Message::Hello(hello) => return self.handle_hello(host, node, &hello),
            _ if !link.is_greeted => {}
            Message::Beat(beat) => {
                if link.handle_beat(&beat, now) {
                    self.frontier.tell_afresh(node);
                    self.has_new_listener = true;
                }
                // A process of 0 has no clients to tell.
                self.notices_heard.extend((beat.notices.process != 0).then_some((node, beat.notices)));
            }
            Message::Offer(number, consignment) => {
                link.hold_offer(number, consignment, ledger(host).account(node).accepted)
            }
            Message::Answer(count) => self.handle_answer(host, node, count, now),
            Message::Door(door) => link.door = Some(door),
            Message::Charter(charter) => return self.handle_charter(host, &charter),
            Message::Survey(survey) => self.handle_survey(node, survey),
        }
        Ok(())
    }

    fn handle_hello(&mut self, host: &mut dyn Host, node: NodeId, hello: &Hello) -> Result<(), Error> {
        let (ledger, name) = (ledger(host), name(host, node));
        let link = self.links.get_mut(&node).expect("the caller has found it");
        let ours = counts(ledger, node);
        let misfit = host.stage().universe.registry().layouts().check(&hello.layouts).err();
        let why = if hello.game != host.game().0 {
            "it runs another game"
        } else if misfit.is_some() {
            "its build has other fields for a component of the same version"
        } else if hello.origin != ledger.origin {
            "its universe began from another scenario or save"
        } else if hello.charter.is_fixed() != ledger.charter.is_fixed() {
            "one of the two has its map in etcd, and the other in its settings"
        } else if ledger.charter.is_fixed() && hello.charter.map != ledger.map {
            "it has other regions, or another ghost margin"
        } else if link.first_counts.unwrap_or(ours).are_behind(&hello.counts) {
            return Err(Error::Storage {
                why: format!("this node's universe is older than what the node {name} has seen of it, so bodies would be lost or doubled"),
                help: "put its own newest files back; or stop every node and `restore` them all from one `ctl backup`".into(),
            });
        } else if hello.counts.are_behind(&ours) {
            "its universe is older than what this node has seen of it"
        } else {
            link.greet(hello.counts.accepted);
            (link.game_version, link.url) = (hello.game_version, Some(hello.url.clone()));
            let ours = host.stage().universe.registry().versions();
            let mut older = hello.versions.clone();
            older.retain(|name, theirs| ours.get(name).is_some_and(|ours| *theirs < *ours));
            if older != ledger.account(node).versions {
                host.cross(Crossing::Knows(node, older))?;
            }
            return self.handle_charter(host, &hello.charter);
        };
        if std::mem::replace(&mut link.complaint, why) != why {
            tracing::error!(
                node = name,
                why,
                how = misfit.map(|it| it.to_string()),
                "a node is kept out of the cluster"
            );
        }
        Ok(())
    }

    fn set_up(&mut self, host: &mut dyn Host, node: NodeId, is_up: bool) {
        if ledger(host).up.has(node) != is_up {
            tracing::info!(
                node = name(host, node),
                tick = host.stage().universe.tick(),
                "a node is {}",
                if is_up { "up" } else { "down" }
            );
            host.cross(Crossing::Up(node, is_up)).expect("it is a node of the map");
            self.links.entry(node).and_modify(|link| link.want_ghosts(is_up));
        }
    }

    /// Does all that is due between two steps. Call it whenever anything has been handed in, and every few
    /// milliseconds.
    pub(crate) fn poll(&mut self, host: &mut dyn Host, now: Duration) -> Pacing {
        if ledger(host).parting == Parting::Sealed {
            self.ask_for_release(host);
            return Pacing::Wait;
        }
        self.amend_own_slot(host);
        let is_adrift = ledger(host).charter.is_newcomer(self.post.node) && !self.find_tick(host);
        let (tick, mut pacing) = (host.stage().universe.tick(), Pacing::Steady);
        for node in ledger(host).peers() {
            let heard = self.links[&node].heard.filter(|heard| now.saturating_sub(heard.time) < SILENCE_MAX);
            let apart_ticks_max = BEHIND_TICKS_MAX * if ledger(host).up.has(node) { 2 } else { 1 };
            let is_up = heard.is_some_and(|heard| heard.tick.abs_diff(tick) <= apart_ticks_max);
            self.set_up(host, node, is_up);
            match heard {
                Some(heard) if is_up && heard.tick + self.post.lead_ticks < tick => pacing = Pacing::Wait,
                Some(heard) if heard.tick > tick && pacing == Pacing::Steady => pacing = Pacing::Hurry,
                _ => {}
            }
            while let Some(ghosts) = self.links.get_mut(&node).and_then(|link| link.next_ghosts(tick)) {
                if let Err(error) = host.cross(Crossing::Ghosts(node, ghosts)) {
                    tracing::debug!(node = name(host, node), %error, "a ghost is refused");
                }
            }
            self.accept_offers(host, node);
            self.make_offers(host, node, now);
        }
        if self.has_new_listener {
            self.report(host, now);
        } else if now.saturating_sub(self.beat_time) >= BEAT_PERIOD {
            self.beat(host, BTreeMap::new(), now);
        }
        match self.start {
            Start::Unpolled => self.start = Start::WaitingUntil(now + START_PATIENCE),
            Start::WaitingUntil(time)
                if now < time && pacing != Pacing::Hurry && !self.links.values().all(Link::has_reported) => {}
            _ => self.start = Start::Over,
        }
        if matches!(self.start, Start::Over) && !is_adrift { pacing } else { Pacing::Wait }
    }

    /// By how many ticks the foremost node is ahead.
    pub(crate) fn behind_ticks(&self, host: &dyn Host) -> u64 {
        let foremost = self.links.values().filter_map(|link| link.heard).map(|heard| heard.tick).max();
        foremost.unwrap_or(0).saturating_sub(host.stage().universe.tick())
    }

    /// The nodes that have a region, are in step, and have room for more. A newcomer hands on nothing.
    pub(crate) fn open_nodes(&self, host: &dyn Host) -> NodeSet {
        let (ledger, tick) = (ledger(host), host.stage().universe.tick());
        let is_in_step = |link: &Link| {
            link.heard.is_some_and(|heard| heard.tick.abs_diff(tick) <= self.post.lead_ticks + 2)
        };
        let is_open = |&node: &NodeId| is_in_step(&self.links[&node]) && ledger.account(node).has_room();
        let may_take = |&node: &NodeId| {
            ledger.map.has(node)
                && !ledger.charter.is_newcomer(node)
                && !ledger.charter.is_newcomer(ledger.node)
        };
        ledger.up.iter().filter(is_open).filter(may_take).collect()
    }

    /// Has a body go to a node after the next step, with all that it is tied to.
    pub(crate) fn order_move(&mut self, body: BodyId, to: NodeId, stay_ticks: u64) {
        self.orders.push((body, to, stay_ticks));
    }

    /// Call it after each step. `load` is the share of a tick period that the last
    /// tick took.
    pub(crate) fn after_step(&mut self, host: &mut dyn Host, load: f64, now: Duration) {
        self.follow_map(host);
        self.report(host, now);

        let open = self.open_nodes(host);
        let loads = open.iter().filter_map(|node| Some((node, self.links[&node].heard?.load_percent)));
        let shed = self.relief.consider(&self.frontier, &host.stage().universe, load, loads);
        let mut asked: Vec<_> =
            self.orders.drain(..).map(|(body, to, stay_ticks)| (vec![body], to, stay_ticks)).collect();
        asked.extend(shed);
        for (bodies, to, stay_ticks) in asked.into_iter().filter(|it| open.has(it.1)) {
            let moved = self.frontier.move_of(&host.stage().universe, bodies, to);
            self.send_off(
                host,
                Vec::from_iter((!moved.bodies.is_empty()).then_some(moved)),
                open,
                stay_ticks,
            );
        }
        let moves = self.frontier.plan(&host.stage().universe, open);
        self.send_off(host, moves, open, 0);
        self.tend_charter(host, open);
    }

    fn send_off(&mut self, host: &mut dyn Host, mut moves: Vec<Move>, open: NodeSet, stay_ticks: u64) {
        host.stage().add_players(&mut moves, open);
        moves.into_iter().for_each(|moved| self.depart(host, moved, stay_ticks));
    }

    /// What is refused is tried in halves: it may be too large, or have one thing in it that cannot be packed.
    fn depart(&mut self, host: &mut dyn Host, moved: Move, stay_ticks: u64) {
        let (mut parts, mut refusals) = (vec![moved], 0);
        while let Some(moved) = parts.pop_if(|it| refusals == 0 || ledger(host).account(it.to).has_room()) {
            let (watchers, moved) = (self.frontier.watchers_of(&moved), Arc::new(moved));
            let Err(error) = host.cross(Crossing::Depart { moved: moved.clone(), watchers, stay_ticks })
            else {
                self.frontier.release(&moved);
                self.tally.bodies_sent += moved.bodies.len() as u64;
                self.note_handoff(host, [ledger(host).node, moved.to], &moved.bodies);
                continue;
            };
            refusals += 1;
            if let Some(halves) = (refusals < SPLITS_MAX).then(|| host.stage().split_move(&moved)).flatten() {
                parts.extend(halves);
                continue;
            }
            let universe = &host.stage().universe;
            let wait_ticks = REPACK_S * u64::from(universe.settings().tick_rate.hz());
            self.frontier.keep(&moved.bodies, universe.tick() + wait_ticks);
            tracing::debug!(%error, "something cannot be packed, and stays");
        }
    }

    fn note_handoff(&mut self, host: &dyn Host, [from, to]: [NodeId; 2], bodies: &[BodyId]) {
        let universe = &host.stage().universe;
        if let Some(motion) = bodies.iter().find_map(|&id| Some(universe.body(id)?.motion())) {
            if self.handoffs.len() == HANDOFFS_KEPT {
                self.handoffs.pop_front();
            }
            self.handoffs.push_back(Handoff {
                tick: universe.tick(),
                from,
                to,
                bodies: bodies.len(),
                motion,
            });
        }
    }
}
