//! What a share does when nodes come and go, itself among them.

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use stigma_protocol::PlayerId;
use stigma_protocol::wire::encode_stored;
use stigma_zones::Holder;
use stigma_zones::share::{Bequest, Map, NodeId, Region};
use xxhash_rust::xxh3::xxh3_64;

use super::charter::{Charter, Standing};
use super::ledger::{Account, Consignment, Ledger, Whereabouts};
use super::petition::Receipts;
use super::post::Letter;
use super::{Error, Stage};

/// How far a node has come in leaving.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) enum Parting {
    /// It can still stay.
    #[default]
    NotBegun,
    /// Its timers are another's.
    Bequeathed,
    /// It has nothing, owes nothing, and takes nothing more.
    Sealed,
}

/// What a new steward needs of the old.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Office {
    receipts: Option<Receipts>,
    roster: Vec<(PlayerId, Whereabouts)>,
}

fn outdated(why: String) -> Error {
    let help =
        "put its own newest files back. After restoring every node, delete the cluster's keys from etcd";
    Error::Storage { why, help: help.into() }
}

impl Ledger {
    /// How much a node that `charter` no longer has had accepted of ours.
    fn accepted_by(&self, node: NodeId, charter: &Charter) -> Option<u64> {
        let slot = charter.slots.get(usize::from(node.0))?;
        let account = self.account(node);
        match &slot.standing {
            // Nothing that is sent to or by a newcomer needs to arrive.
            _ if self.charter.is_newcomer(self.node) => Some(account.sent()),
            Standing::Gone(accepted) if slot.life == self.charter.slot(node).life => {
                Some(accepted.get(usize::from(self.node.0)).copied().unwrap_or(0))
                    .filter(|&it| it <= account.sent())
            }
            _ => None,
        }
    }

    /// Refuses a charter that cannot follow from this share's own.
    pub(crate) fn check_charter(&self, charter: &Charter) -> Result<(), Error> {
        if !charter.is_sound() || charter.slots.len() < self.charter.slots.len() && !charter.is_fixed() {
            return Err(Error::Cluster("the cluster's map is malformed".into()));
        }
        if charter.is_fixed() && (!self.charter.is_fixed() || charter.slots.len() != self.accounts.len()) {
            let (node, count) = (self.node.0 + 1, self.accounts.len());
            return Err(Error::Cluster(if self.charter.is_fixed() {
                format!("the stored universe is the share of node {node} of {count}")
            } else {
                "the stored universe is a share of a cluster on etcd, and needs [cluster.etcd]".into()
            }));
        }
        if !charter.keeps(self.node, &self.charter) {
            if self.charter.is_newcomer(self.node) {
                let why = "this node has been struck off, since it took too long to join".into();
                return Err(Error::Storage {
                    why,
                    help: "see that it and the others reach each other, and start it again".into(),
                });
            }
            return Err(outdated("this node's universe is from before it left the cluster".into()));
        }
        let mut gone = self.peers().filter(|&node| !charter.keeps(node, &self.charter));
        gone.find(|&node| self.accepted_by(node, charter).is_none()).map_or(Ok(()), |node| {
            let name = &self.charter.slot(node).name;
            Err(outdated(format!(
                "this node's universe is older than what the node {name} had seen of it when it left"
            )))
        })
    }

    /// The charter with this node gone, once it is sealed.
    pub(crate) fn farewell(&self, charter: &Charter, last_ids: stigma_zones::share::LastIds) -> Charter {
        let mut next = charter.next();
        let accepted = |(account, number): (&Account, u8)| {
            if charter.keeps(NodeId(number), &self.charter) { account.accepted } else { 0 }
        };
        next.release(self.node, self.accounts.iter().zip(0..).map(accepted).collect());
        next.slot_mut(self.node).last_ids = last_ids;
        next
    }

    /// Closes the account with a node that has gone. It gives what that never took, and must still arrive somewhere.
    fn close_account(&mut self, node: NodeId, accepted: u64) -> impl Iterator<Item = Consignment> + use<> {
        let mut account = std::mem::take(self.account_mut(node));
        account.settle(accepted);
        let taken_back = account.owed.into_iter().filter_map(|mut consignment| {
            match &mut consignment {
                Consignment::Parcel { is_returned, .. } => *is_returned = true,
                Consignment::Letter(Letter::For { .. } | Letter::Petition { .. } | Letter::Bequest(_)) => {}
                Consignment::Letter(_) => return None,
            }
            Some(consignment)
        });
        self.up.set(node, false);
        self.forwarding.retain(|_, it| it.0 != node);
        // It has said where all have gone that it had. The others are on their way back to someone.
        self.directory.retain(|_, it| it.node != node || !it.is_confirmed);
        taken_back
    }
}

impl Stage {
    pub(super) fn origin(&self) -> u64 {
        xxh3_64(
            &encode_stored(&(self.universe.hash(), self.universe.settings(), &self.props))
                .unwrap_or_default(),
        )
    }

    /// Maps in etcd keep it, so a later setting may count only where it is not at its default.
    pub(crate) fn physics(&self) -> u64 {
        let it = self.universe.settings();
        let values = (
            it.tick_rate.hz(),
            it.seed,
            it.immovable_tier_gap,
            it.immovable_mass_ratio,
            it.gravity_cutoff_m_s2,
        );
        xxh3_64(&encode_stored(&values).unwrap_or_default())
    }

    /// The first charter on etcd: that of a fixed cluster's share, or else of one node with this whole universe.
    pub(crate) fn first_charter(
        &self,
        name: &str,
        address: &str,
        epoch: u64,
        margin_mm: i64,
    ) -> Result<Charter, Error> {
        let charter = match &self.ledger {
            Some(ledger) => Charter { origin: ledger.origin, ..ledger.charter.next() },
            None => {
                let mut charter =
                    Charter::fixed(Map::new(vec![Region::ALL], margin_mm)?, [(name.into(), address.into())]);
                // Until its store is written, it can begin again.
                (charter.slots[0].standing, charter.slots[0].epoch) = (Standing::Joining, epoch);
                // One scenario may begin many clusters.
                let origin = RandomState::new().hash_one(self.origin());
                Charter { origin, map_tick: self.universe.tick(), ..charter.next() }
            }
        };
        Ok(Charter { steward: Some(NodeId(0)), physics: self.physics(), ..charter })
    }

    /// Makes a game that has just begun a newcomer's empty share. `former` is the share with which it has left before.
    pub(crate) fn enlist(
        &mut self,
        node: NodeId,
        charter: Arc<Charter>,
        former: Option<&Self>,
    ) -> Result<(), Error> {
        self.universe = self.universe.emptied(node, charter.map_tick, charter.slot(node).last_ids)?;
        self.universe.remove::<Receipts>(Holder::Node);
        self.forget_news();
        self.present.clear();
        self.outbox = former.map(|it| it.outbox.clone()).unwrap_or_default();
        former.map(|it| self.universe.copy_node_components(&it.universe)).transpose()?;
        let origin = charter.origin;
        self.ledger = Some(Ledger { has_props: false, ..Ledger::new(node, charter, origin) });
        Ok(())
    }

    pub(super) fn adopt(&mut self, charter: Arc<Charter>) -> Result<(), Error> {
        let ledger = self.ledger.as_mut().expect("only a share has a charter");
        ledger.check_charter(&charter)?;
        let mut taken_back = Vec::new();
        for node in ledger.peers() {
            if let Some(accepted) =
                ledger.accepted_by(node, &charter).filter(|_| !charter.keeps(node, &ledger.charter))
            {
                taken_back.extend(ledger.close_account(node, accepted));
                self.universe.forget_node(node);
            }
        }
        // They are the next to be salvaged. A letter may be for a body in any of the parcels.
        taken_back.sort_by_key(|it| matches!(it, Consignment::Letter(_)));
        ledger.stranded.splice(..0, taken_back);
        ledger.accounts.resize_with(charter.slots.len(), Account::default);
        let old = std::mem::replace(&mut ledger.charter, charter.clone());
        ledger.keep_time(self.universe.tick());
        let (node, steward) = (ledger.node, charter.steward());
        if old.homes() == charter.homes() {
            return Ok(());
        }
        if node == steward {
            ledger.offices_due = old.homes().iter().filter(|&it| it != node).collect();
            ledger.up.iter().for_each(|newcomer| self.send_props(newcomer));
        } else if old.homes().has(node) {
            if old.steward() == node {
                self.send_letter(
                    steward,
                    Letter::Estate(self.universe.all_packed(Holder::Node).unwrap_or_default()),
                );
            }
            let office = Office { receipts: self.universe.remove(Holder::Node), roster: self.roster() };
            self.send_letter(steward, Letter::Office(office));
        }
        Ok(())
    }

    pub(super) fn take_office(
        &mut self,
        from: NodeId,
        Office { receipts, roster }: Office,
    ) -> Result<(), Error> {
        let ledger = self.ledger.as_mut().expect("only a share has letters");
        roster
            .into_iter()
            .filter(|it| !self.universe.holds(it.0))
            .for_each(|(player, it)| ledger.locate(player, it));
        ledger.offices_due.set(from, false);
        // It may have named players who have been forgotten since.
        self.announce(&Letter::RollCall);
        Ok(receipts.map_or(Ok(()), |it| self.universe.insert(Holder::Node, it))?)
    }

    /// Tells every node where its players have gone, and gives the steward what else waits here.
    pub(super) fn bequeath(&mut self) {
        let ledger = self.ledger.as_mut().expect("only a share leaves");
        ledger.parting = Parting::Bequeathed;
        ledger.peers().for_each(|node| self.send_roster(node));
        let bequest = self.universe.bequeath();
        self.pass_bequest(bequest);
    }

    fn pass_bequest(&mut self, bequest: Bequest) {
        let steward = self.ledger.as_ref().map(|it| it.charter.steward()).unwrap_or_default();
        self.send_letter(steward, Letter::Bequest(bequest));
    }

    pub(super) fn take_bequest(&mut self, bequest: Bequest) -> Result<(), Error> {
        if self.ledger.as_ref().is_some_and(|it| it.parting != Parting::NotBegun) {
            self.pass_bequest(bequest);
            return Ok(());
        }
        Ok(self.universe.inherit(bequest)?)
    }

    /// Whether it has no bodies and no players, and nothing waits for its disk or for another build.
    pub(crate) fn is_bare(&self) -> bool {
        self.universe.stats().bodies == 0
            && self.universe.players().next().is_none()
            && !self.has_awaited(u64::MAX)
            && self.ledger.as_ref().is_some_and(|it| it.stranded.is_empty())
    }
}
