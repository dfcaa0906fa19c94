//! A charter that changes: taking each new one, asking for the next, and leaving by it.

use std::sync::Arc;

use stigma_zones::share::{Map, NodeId, NodeSet};

use super::link::Link;
use super::{BEHIND_TICKS_MAX, Courier, counts, ledger};
use crate::cluster::message::Message;
use crate::cluster::planner::{Planner, Survey, Timing};
use crate::game::{Charter, Crossing, Error, Host, Parting, Standing};

/// A new map comes into force this many ticks after it is drawn, besides the lead.
const NOTICE_TICKS: u64 = 6;
/// And its bodies have moved this many later.
const MOVING_TICKS: u64 = 4;
/// With more than this on its way to one node, they have not.
const OWED_SETTLED_MAX: usize = 256;

/// What this process is in its cluster.
#[derive(Clone, Debug, Default)]
pub(crate) struct Post {
    pub(crate) node: NodeId,
    pub(crate) lead_ticks: u64,
    /// The rest count only where the charter can change.
    pub(crate) address: String,
    pub(crate) epoch: u64,
    pub(crate) balance_after_s: u64,
    pub(crate) margin_mm: i64,
}

#[derive(Default)]
pub(super) struct Tenure {
    planner: Planner,
    /// The next charter, until that or another has come.
    proposal: Option<Arc<Charter>>,
    /// The revision and the tick of the last survey.
    surveyed: (u64, u64),
    pub(super) work: u64,
    wants_to_leave: bool,
    /// Whether the others have been told where all has gone that has come here.
    has_said_farewell: bool,
    /// When a parcel last came back refused, or arrived to stay.
    returned_tick: Option<u64>,
    /// The newest charter, once this node is sealed and takes in no more.
    last: Option<Arc<Charter>>,
}

impl Tenure {
    pub(super) fn note_arrival(&mut self, tick: u64, stay_ticks: u64) {
        self.has_said_farewell = false;
        self.returned_tick = (stay_ticks > 0).then_some(tick).or(self.returned_tick);
    }
}

impl Courier {
    /// Whether another node has sent back what this one is trying to be rid of, within so many seconds.
    pub(crate) fn is_being_refused(&self, host: &dyn Host, seconds: u64) -> bool {
        let universe = &host.stage().universe;
        let until = |tick| tick + seconds * u64::from(universe.settings().tick_rate.hz());
        !ledger(host).map.has(self.post.node)
            && self.tenure.returned_tick.is_some_and(|tick| universe.tick() < until(tick))
    }

    /// Whether it may go without a step for a long time, and be none the worse.
    pub(crate) fn is_idle(&self, host: &dyn Host) -> bool {
        ledger(host).parting == Parting::Sealed || ledger(host).charter.is_newcomer(self.post.node)
    }

    /// Takes a charter from etcd or from another node, if it is newer. It is an error if this node must not go on.
    pub(crate) fn handle_charter(
        &mut self,
        host: &mut dyn Host,
        charter: &Arc<Charter>,
    ) -> Result<(), Error> {
        let (ours, old) = (ledger(host), ledger(host).charter.clone());
        if charter.origin != ours.origin
            || charter.revision <= self.tenure.last.as_ref().unwrap_or(&old).revision
        {
            return Ok(());
        }
        self.tenure.proposal.take_if(|it| it.revision <= charter.revision);
        if ours.parting == Parting::Sealed {
            self.tenure.last = Some(charter.clone());
            return Ok(());
        }
        ours.check_charter(charter)?;
        if charter.slot(ours.node).epoch > self.post.epoch {
            return Err(Error::superseded());
        }
        let stranded = ours.stranded.len();
        host.cross(Crossing::Charter(ours.node, charter.clone()))?;
        for node in old.members().iter().filter(|&node| !charter.keeps(node, &old)) {
            self.links.remove(&node);
            self.outgoing.retain(|it| it.0 != node);
            for promises in self.marks.iter_mut().map(|it| &mut it.1).chain([&mut self.durable]) {
                promises.accounts.remove(&node);
            }
        }
        for node in ledger(host).peers() {
            self.links.entry(node).or_insert_with(|| Link::new(counts(ledger(host), node)));
            self.outgoing.push((node, Message::Charter(charter.clone())));
        }
        for _ in stranded..ledger(host).stranded.len() {
            self.take_in(host, self.post.node, Crossing::Salvage);
        }
        for (at, slot) in charter.slots.iter().enumerate() {
            if old.slots.get(at).map_or("gone", |it| it.standing.word()) != slot.standing.word() {
                tracing::info!(
                    node = slot.name,
                    revision = charter.revision,
                    "a node is {}",
                    slot.standing.word()
                );
            }
        }
        self.follow_map(host);
        Ok(())
    }

    pub(super) fn follow_map(&mut self, host: &dyn Host) {
        self.frontier.redraw(&ledger(host).map, ledger(host).peers().collect());
    }

    /// What etcd should hold, unless it has a later revision.
    pub(crate) fn wish<'a>(&'a self, host: &'a dyn Host) -> &'a Arc<Charter> {
        self.tenure.proposal.as_ref().unwrap_or(&ledger(host).charter)
    }

    /// Has it give everything to the others. It is refused, with the reason, if there is nobody to take it.
    pub(crate) fn drain(&mut self, host: &dyn Host) -> Result<(), &'static str> {
        let (charter, node) = (&ledger(host).charter, self.post.node);
        let others =
            charter.nodes_where(|slot| slot.standing == Standing::Serving).iter().filter(|&it| it != node);
        match charter.slot(node).standing {
            _ if charter.is_fixed() => return Err("only a node of a cluster on etcd can be drained"),
            Standing::Joining => return Err("this node is still joining, and can simply be stopped"),
            Standing::Serving if others.count() == 0 => return Err("no other node is there to take over"),
            _ => self.tenure.wants_to_leave = true,
        }
        Ok(())
    }

    /// Whether it is out of the charter, and so has nothing more to do.
    pub(crate) fn has_left(&self, host: &dyn Host) -> bool {
        self.tenure.last.as_ref().is_some_and(|last| !last.keeps(self.post.node, &ledger(host).charter))
    }

    /// For a node that is sealed.
    pub(super) fn ask_for_release(&mut self, host: &dyn Host) {
        if self.durable.parting == Parting::Sealed && self.tenure.proposal.is_none() && !self.has_left(host) {
            let newest = self.tenure.last.as_ref().unwrap_or(&ledger(host).charter);
            self.tenure.proposal =
                Some(Arc::new(ledger(host).farewell(newest, host.stage().universe.last_ids())));
        }
    }

    /// Has the charter say where this process is, and whether it is leaving. So a restart calls a drain off.
    pub(super) fn amend_own_slot(&mut self, host: &dyn Host) {
        let (ledger, Post { node, address, epoch, .. }) = (ledger(host), self.post.clone());
        if ledger.charter.is_fixed() || self.tenure.proposal.is_some() {
            return;
        }
        // Another node may have begun to leave meanwhile, and been the last that could take over.
        self.tenure.wants_to_leave =
            (self.tenure.wants_to_leave || ledger.parting != Parting::NotBegun) && self.drain(host).is_ok();
        let slot = ledger.charter.slot(node);
        let standing = match slot.standing {
            Standing::Joining => Standing::Joining,
            _ if self.tenure.wants_to_leave => Standing::Leaving,
            _ => Standing::Serving,
        };
        if (&slot.address, slot.epoch, &slot.standing) != (&address, epoch, &standing) {
            let mut next = ledger.charter.next();
            let slot = next.slot_mut(node);
            (slot.address, slot.epoch, slot.standing) = (address, epoch, standing);
            self.tenure.proposal = Some(Arc::new(next));
        }
    }

    /// Says whether a newcomer has a tick to follow. It has nothing to step on the way there.
    pub(super) fn find_tick(&mut self, host: &mut dyn Host) -> bool {
        let behind_ticks = self.behind_ticks(host);
        if behind_ticks > BEHIND_TICKS_MAX && ledger(host).up.is_empty() {
            let _ = host.cross(Crossing::Leap(host.stage().universe.tick() + behind_ticks));
        }
        !ledger(host).up.is_empty()
    }

    pub(super) fn handle_survey(&mut self, node: NodeId, mut survey: Survey) {
        // So that no sum of them overflows.
        survey.lumps.truncate(1 << 12);
        survey
            .lumps
            .iter_mut()
            .for_each(|it| (it.work, it.bodies) = (it.work.min(1 << 32), it.bodies.min(1 << 32)));
        self.tenure.planner.take_survey(node, Survey { tick: survey.tick.min(1 << 62), ..survey });
    }

    /// Call it after each step, once what had to go has gone.
    pub(super) fn tend_charter(&mut self, host: &mut dyn Host, open: NodeSet) {
        let (charter, node) = (ledger(host).charter.clone(), self.post.node);
        if charter.is_fixed() {
            return;
        }
        let (now, second) =
            (host.stage().universe.tick(), host.stage().universe.settings().tick_rate.hz().into());
        self.survey(host, now, second);
        if charter.steward() == node && self.tenure.proposal.is_none() {
            let (mut up, notice) = (ledger(host).up, self.post.lead_ticks + NOTICE_TICKS);
            up.set(node, true);
            let timing = Timing {
                now_tick: now,
                second_ticks: second,
                patience_ticks: self.post.balance_after_s * second,
                notice_ticks: notice,
            };
            self.tenure.proposal = self.tenure.planner.plan(&charter, up, &timing).map(Arc::new);
            if self.tenure.proposal.is_none() && charter.map.margin_mm() != self.post.margin_mm {
                let map = Map::new(
                    charter.map.nodes().map(|it| *charter.map.region(it)).collect(),
                    self.post.margin_mm,
                );
                self.tenure.proposal =
                    map.ok().map(|map| Arc::new(Charter { map, map_tick: now + notice, ..charter.next() }));
            }
        }
        let has_nothing = !charter.map.has(node) && !ledger(host).map.has(node) && charter.steward() != node;
        // A proposal may be one that calls an earlier drain off.
        let is_leaving = charter.slot(node).standing == Standing::Leaving && self.tenure.proposal.is_none();
        if self.tenure.wants_to_leave && is_leaving && has_nothing {
            self.part(host, open);
        }
    }

    fn survey(&mut self, host: &dyn Host, now: u64, second: u64) {
        let (stage, ledger) = (host.stage(), ledger(host));
        let revision = ledger.charter.revision;
        let is_settled = self.durable.revision == revision
            && now >= ledger.charter.map_tick + self.post.lead_ticks + MOVING_TICKS
            && ledger.has_props
            && ledger.is_informed()
            && ledger.up.iter().all(|node| ledger.account(node).owed.len() <= OWED_SETTLED_MAX);
        if !is_settled
            || (self.tenure.surveyed.0 == revision && self.tenure.surveyed.1 / second == now / second)
        {
            return;
        }
        let lumps =
            stage.universe.census(stage.present.iter().filter_map(|&it| Some(stage.ship_of(it)?.body)));
        (self.tenure.surveyed, self.tenure.work) = ((revision, now), lumps.iter().map(|it| it.work).sum());
        match (ledger.charter.steward(), Survey { revision, tick: now, lumps }) {
            (steward, survey) if steward == ledger.node => self.handle_survey(steward, survey),
            (steward, survey) => self.outgoing.push((steward, Message::Survey(survey))),
        }
    }

    /// For a node that has no region and no office left.
    fn part(&mut self, host: &mut dyn Host, open: NodeSet) {
        let open = if self.is_being_refused(host, 1) { NodeSet::default() } else { open };
        for moved in host.stage().moves_of_the_shipless(open) {
            self.depart(host, moved, 0);
        }
        let ledger = ledger(host);
        let is_owing = ledger
            .peers()
            .any(|node| !ledger.charter.is_newcomer(node) && !ledger.account(node).owed.is_empty());
        if !host.stage().is_bare() {
            self.tenure.has_said_farewell = false;
        } else if is_owing {
            // A parcel may yet come back, and after a bequest there is no staying.
        } else if !std::mem::replace(&mut self.tenure.has_said_farewell, true) {
            host.cross(Crossing::Bequeath).expect("it is a share");
        } else if !self.has_clients {
            host.cross(Crossing::Seal).expect("it is a share");
            self.outgoing.clear();
        }
    }
}
