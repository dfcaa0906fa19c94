//! Exactly once: nothing is offered or answered before it is on the disk, and nothing is given up before it is answered.

use std::collections::BTreeMap;
use std::time::Duration;

use stigma_zones::share::NodeId;

use super::{Courier, counts, ledger, name};
use crate::cluster::message::{Counts, Message};
use crate::game::{Crossing, Host, Ledger, Parting};

/// After this long with no answer, all is offered again. A timeout never takes anything back.
const PATIENCE: Duration = Duration::from_millis(1000);
/// The most offers to one node that wait for an answer.
const OFFERS_OPEN_MAX: u64 = 512;
/// After this many steps of late bodies the other offers wait, so that a backlog does not silence the node.
const CATCH_UP_WORK_PER_POLL: u64 = 1 << 14;
/// A disk that has stopped gets no more marks than this to make durable.
const MARKS_WAITING_MAX: usize = 64;

/// What others may be told of only once it is on the disk.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Promises {
    pub(super) accounts: BTreeMap<NodeId, Counts>,
    pub(super) revision: u64,
    pub(super) parting: Parting,
}

impl Promises {
    fn of(ledger: &Ledger) -> Self {
        let accounts =
            ledger.peers().map(|node| (node, Counts { answered: 0, ..counts(ledger, node) })).collect();
        Self { accounts, revision: ledger.charter.revision, parting: ledger.parting }
    }
}

impl Courier {
    /// Whether an offer or an answer waits for what the journal has not yet been handed.
    pub(crate) fn needs_mark(&self, host: &dyn Host) -> bool {
        self.marks.len() < MARKS_WAITING_MAX
            && *self.marks.back().map_or(&self.durable, |it| &it.1) != Promises::of(ledger(host))
    }

    /// All that has happened so far will be on the disk once this mark is.
    pub(crate) fn note_mark(&mut self, host: &dyn Host, mark: u64) {
        self.marks.push_back((mark, Promises::of(ledger(host))));
    }

    /// This node has been copied as it stands, straight after a step, and the others will be at the same tick. Until each
    /// is past that, it is offered and answered nothing later, so that the copies agree.
    pub(crate) fn note_cut(&mut self, host: &dyn Host) {
        for (&node, link) in &mut self.links {
            let counts = link.cut.map_or(counts(ledger(host), node), |it| it.1);
            link.cut = Some((host.stage().universe.tick(), counts));
        }
    }

    pub(crate) fn note_durable(&mut self, mark: u64) {
        while let Some((_, promises)) = self.marks.pop_front_if(|it| it.0 <= mark) {
            self.durable = promises;
        }
    }

    pub(super) fn make_offers(&mut self, host: &dyn Host, node: NodeId, now: Duration) {
        let account = ledger(host).account(node);
        let Some(link) = self.links.get_mut(&node).filter(|link| link.is_greeted) else { return };
        link.cut.take_if(|(tick, _)| link.heard.is_some_and(|heard| heard.tick >= *tick));
        let durable = self.durable.accounts.get(&node).copied().unwrap_or_default();
        let durable = link.cut.map_or(durable, |(_, cut)| Counts {
            sent: cut.sent.min(durable.sent),
            accepted: cut.accepted.min(durable.accepted),
            ..durable
        });
        #[cfg(test)]
        let durable = self.sabotage.map_or(durable, |it| it.durable(durable, counts(ledger(host), node)));

        let (offered, since) = &mut link.offered;
        if since.is_some_and(|since| now.saturating_sub(since) >= PATIENCE) {
            (*offered, *since) = (0, None);
        }
        *offered = account.answered.max(*offered);
        while *offered < durable.sent.min(account.answered + OFFERS_OPEN_MAX) {
            let consignment = account.owed[(*offered - account.answered) as usize].clone();
            *offered += 1;
            self.outgoing.push((node, Message::Offer(*offered, consignment)));
        }
        *since = (*offered > account.answered).then(|| since.unwrap_or(now));
        if link.told_accepted.replace(durable.accepted) != Some(durable.accepted) {
            self.outgoing.push((node, Message::Answer(durable.accepted)));
        }
    }

    pub(super) fn handle_answer(&mut self, host: &mut dyn Host, node: NodeId, count: u64, now: Duration) {
        let link = self.links.get_mut(&node).expect("the caller has found it");
        if (ledger(host).account(node).answered + 1..=ledger(host).account(node).sent()).contains(&count) {
            link.offered.1 = Some(now);
            host.cross(Crossing::Answered(node, count)).expect("it is a node of the map");
        }
    }

    pub(super) fn accept_offers(&mut self, host: &mut dyn Host, node: NodeId) {
        let mut work = 0;
        while work < CATCH_UP_WORK_PER_POLL && ledger(host).can_accept() {
            let (number, tick) = (ledger(host).account(node).accepted + 1, host.stage().universe.tick());
            let Some(offer) = self.links.get_mut(&node).and_then(|link| link.take_offer(number, tick)) else {
                return;
            };
            work += self.take_in(host, node, Crossing::Accept(node, offer));
        }
    }

    /// Gives about how many steps of one body it has taken to catch up.
    pub(super) fn take_in(&mut self, host: &mut dyn Host, from: NodeId, crossing: Crossing) -> u64 {
        let (arrival, stay_ticks) = match host.cross(crossing) {
            Ok(crossed) => {
                let Some(arrived) = crossed.arrival else { return 0 };
                arrived
            }
            Err(error) => {
                self.tally.parcels_refused += u64::from(matches!(error, crate::Error::Cluster(_)));
                tracing::error!(from = name(host, from), error = ?error.in_full(), "an offer is refused");
                return 0;
            }
        };
        if arrival.zones_rebuilt > 0 {
            tracing::debug!(
                from = name(host, from),
                zones = arrival.zones_rebuilt,
                "zones are rebuilt from their bodies"
            );
        }
        self.tenure.note_arrival(host.stage().universe.tick(), stay_ticks);
        self.frontier.adopt(&host.stage().universe, &arrival, stay_ticks);
        self.tally.bodies_received += arrival.bodies.len() as u64;
        self.tally.zones_received += arrival.zones;
        let late = &mut self.tally.parcels_by_late_ticks;
        late[(arrival.late_ticks as usize).min(late.len() - 1)] += 1;
        self.note_handoff(host, [from, ledger(host).node], &arrival.bodies);
        arrival.late_ticks.saturating_mul(arrival.bodies.len() as u64 + 4)
    }
}
