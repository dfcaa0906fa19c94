//! How a process comes by its place in a cluster, before it begins to tick.

use std::net::{SocketAddr, ToSocketAddrs, UdpSocket};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use stigma_config::ClusterSettings;
use stigma_zones::share::NodeId;
use tokio::time::timeout;

use super::Error;
use crate::cluster::{Credentials, Post, Reading, Registrar, is_made_of_cuts};
use crate::game::{Charter, Host, Parting, Source, Stage, Standing, Start};
use crate::store::{self, Epoch, Folder, History, Opened};

/// A node that has its share waits this long for etcd, and then goes on with the map that it has stored.
const ETCD_PATIENCE: Duration = Duration::from_secs(3);

/// Which node of which cluster to be.
pub(crate) struct Membership {
    pub(crate) name: String,
    /// Where the others reach it.
    pub(crate) address: String,
    /// Where to bind, if not there.
    pub(crate) listen: Option<SocketAddr>,
    pub(crate) is_standby: bool,
    pub(crate) settings: ClusterSettings,
}

/// A place that has been taken.
pub(crate) struct Place {
    pub(super) post: Post,
    pub(super) socket: UdpSocket,
    /// Where that is bound.
    pub(super) listener: SocketAddr,
    pub(super) credentials: Credentials,
    /// None, if etcd is out of reach.
    pub(super) charter: Option<Arc<Charter>>,
    pub(super) registrar: Option<Registrar>,
}

/// What to do about the charter as it stands.
enum Step {
    Wait,
    Wish(Charter),
    /// With the stored share, or the whole universe.
    GoOn(NodeId),
    Enlist(NodeId),
}

fn refusal(why: String, help: &str) -> Error {
    crate::Error::Storage { why, help: help.into() }.into()
}

impl Place {
    /// A listener on every interface is reached by the host that other nodes use.
    pub(super) fn reach(&self, listener: SocketAddr) -> String {
        let host = self.post.address.rsplit_once(':').filter(|_| listener.ip().is_unspecified());
        host.map_or(listener.to_string(), |(host, _)| format!("{host}:{}", listener.port()))
    }
}

impl Membership {
    fn credentials(&self) -> Result<Credentials, Error> {
        Ok(Credentials::load(&self.settings.certificates, &self.name)?)
    }

    fn bind(&self) -> Result<Place, Error> {
        let credentials = self.credentials()?;
        let address = self.listen.or_else(|| self.address.to_socket_addrs().ok()?.next());
        let address = address.ok_or_else(|| Error::start("find this node's own address", &self.address))?;
        let failed =
            |source| Error::Listen { protocol: "other nodes", flag: "--cluster-listen", address, source };
        let socket = UdpSocket::bind(address).map_err(failed)?;
        let listener = socket.local_addr().map_err(failed)?;
        let post = Post {
            address: self
                .address
                .strip_suffix(":0")
                .map_or(self.address.clone(), |host| format!("{host}:{}", listener.port())),
            lead_ticks: self.settings.lead_ticks,
            balance_after_s: self.settings.balance_after_s,
            margin_mm: self.settings.map.margin_mm(),
            ..Post::default()
        };
        Ok(Place { post, socket, listener, credentials, charter: None, registrar: None })
    }

    /// In a cluster whose map is in its settings.
    pub(crate) fn take_fixed_place(&self) -> Result<Place, Error> {
        let (charter, mut place) =
            (Charter::fixed(self.settings.map.clone(), self.settings.nodes.clone()), self.bind()?);
        place.post.node = charter.member_named(&self.name).unwrap_or_default();
        Ok(Place { charter: Some(Arc::new(charter)), ..place })
    }

    /// Waits until no other process is this node, and takes over its data directory.
    pub(crate) async fn claim(
        &self,
        registrar: &Registrar,
        store: &store::Options,
        start: Start<'_>,
    ) -> Result<Epoch, Error> {
        let data_dir = &store.data_dir;
        // A standby must not find out only when it is needed.
        self.credentials()?;
        if self.is_standby {
            let history = History::newest(&Folder::in_data_dir(data_dir))?;
            let why = || {
                refusal(
                    format!("{data_dir:?} holds no universe"),
                    "give a standby the data directory of a node that has started",
                )
            };
            start(Source::Save(&history.ok_or_else(why)?.checkpoint))?;
        }
        let (mut reading, mut has_said) = (registrar.reading.clone(), false);
        while timeout(ETCD_PATIENCE, reading.wait_for(|it| it.has_lease)).await.is_err() {
            let is_reachable = reading.borrow().is_reachable;
            if !is_reachable && !self.is_standby && Epoch::has_ended(data_dir) {
                break;
            }
            if is_reachable && !std::mem::replace(&mut has_said, true) {
                tracing::info!(node = self.name, "standing by until that node's lease ends");
            }
        }
        // The last process may only be paused, and must not be fenced out by one that cannot go on from it.
        if !store.is_fresh {
            store::preview(store, start)?;
        }
        let charter = reading.borrow().charter.clone();
        let last = charter.and_then(|it| {
            it.slots.iter().filter(|slot| slot.name == self.name).map(|slot| slot.epoch).max()
        });
        Ok(Epoch::begin(data_dir, last.unwrap_or(0))?)
    }

    /// In a cluster on etcd: goes on with the stored share, begins the cluster, or joins it.
    pub(crate) async fn enrol(
        &self,
        registrar: &Registrar,
        store: store::Options,
        scenario: Option<&Path>,
        start: Start<'_>,
    ) -> Result<(Box<dyn Host>, Opened, Place), Error> {
        let (mut place, mut reading) = (self.bind()?, registrar.reading.clone());
        place.post.epoch = store.epoch.as_ref().map_or(0, |it| it.number);
        let has_left = || {
            let history = History::newest(&Folder::in_data_dir(&store.data_dir)).ok().flatten();
            history.and_then(|it| it.checkpoint.ledger()).is_some_and(|it| it.parting == Parting::Sealed)
        };
        let (mut host, mut opened) = match store::open(store.clone(), scenario, start) {
            Err(error @ crate::Error::Save { .. }) if has_left() => {
                tracing::warn!(%error, "this node has been drained, so it joins without the components and events that it kept");
                store::open(store::Options { is_fresh: true, ..store.clone() }, scenario, start)?
            }
            opened => opened?,
        };
        let (mut fresh, mut has_said) = (None, false);
        loop {
            let now = reading.borrow_and_update().clone();
            let step = self.step(host.stage(), opened.resumed.is_some(), &now, &place.post)?;
            if fresh.is_none() && host.stage().ledger.is_some() && self.is_spent(host.stage(), &now) {
                // The cluster does not wait long for a newcomer, so this comes first.
                fresh = Some(start(Source::at(scenario))?);
            }
            match (step, now.charter) {
                (Step::Wish(charter), _) => registrar.wish(&Arc::new(charter)),
                (Step::GoOn(node), charter) => {
                    place.post.node = node;
                    return Ok((
                        host,
                        opened,
                        Place { charter, registrar: Some(registrar.clone()), ..place },
                    ));
                }
                (Step::Enlist(node), Some(charter)) => {
                    let former = fresh.map(|fresh| std::mem::replace(&mut host, fresh));
                    if host.stage().physics() != charter.physics {
                        let why =
                            "this node's scenario has other [universe] settings than the cluster's".into();
                        return Err(refusal(why, "give it the scenario that the cluster began from"));
                    }
                    host.stage_mut().enlist(node, charter.clone(), former.as_ref().map(|it| it.stage()))?;
                    (place.post.node, opened) = (node, opened.for_newcomer(scenario, &*host));
                    return Ok((
                        host,
                        opened,
                        Place { charter: Some(charter), registrar: Some(registrar.clone()), ..place },
                    ));
                }
                _ if !std::mem::replace(&mut has_said, true) => {
                    tracing::info!("waiting for a node that serves to write the map")
                }
                _ => {}
            }
            reading.changed().await.map_err(|error| Error::start("hear from etcd", error))?;
        }
    }

    /// Whether the stored share has left the cluster, or has been struck off before it was given anything.
    fn is_spent(&self, stage: &Stage, reading: &Reading) -> bool {
        stage.ledger.as_ref().is_some_and(|ledger| {
            let is_out = |it: &Arc<Charter>| {
                it.revision > ledger.charter.revision && !it.keeps(ledger.node, &ledger.charter)
            };
            ledger.parting == Parting::Sealed
                || (ledger.charter.is_newcomer(ledger.node) && reading.charter.as_ref().is_some_and(is_out))
        })
    }

    fn step(&self, stage: &Stage, is_stored: bool, reading: &Reading, post: &Post) -> Result<Step, Error> {
        let (name, charter) = (&self.name, reading.charter.as_deref());
        let first = || stage.first_charter(name, &post.address, post.epoch, post.margin_mm);
        let anew = "to begin another universe, choose another `prefix` and start each node with --fresh";
        if let Some(ledger) = &stage.ledger {
            let (node, stored) = (ledger.node, &*ledger.charter);
            if stored.slot(node).name != *name {
                let why = format!("the stored universe is the share of the node {}", stored.slot(node).name);
                return Err(refusal(why, "give that name, or another --data-dir"));
            }
            if charter.is_some_and(|it| it.origin != ledger.origin) {
                return Err(refusal("etcd has the map of another universe than the stored one".into(), anew));
            }
            if stored.is_fixed() && !is_made_of_cuts(&stored.map) {
                let why = "no straight line parts this cluster's regions, so they could never change".into();
                return Err(refusal(why, "give it strips first, with its old settings"));
            }
            match charter {
                None if stored.is_fixed() => {
                    return Ok(if reading.has_lease { Step::Wish(first()?) } else { Step::Wait });
                }
                _ if !self.is_spent(stage, reading) => return Ok(Step::GoOn(node)),
                // It was stopped just before it could say that it had gone.
                Some(it) if it.revision >= stored.revision && it.keeps(node, stored) => {
                    return Ok(Step::Wish(ledger.farewell(it, stage.universe.last_ids())));
                }
                Some(it) if it.revision >= stored.revision => {}
                _ => return Ok(Step::Wait),
            }
        }
        if !reading.has_lease {
            return Ok(Step::Wait);
        }
        let Some(charter) = charter else { return Ok(Step::Wish(first()?)) };
        let (mut next, own) = (charter.next(), charter.member_named(name));
        match own.map(|node| (node, charter.slot(node))) {
            Some((node, slot)) if slot.standing == Standing::Joining && slot.epoch == post.epoch => {
                return Ok(if node == charter.steward() { Step::GoOn(node) } else { Step::Enlist(node) });
            }
            Some((node, _)) if charter.is_newcomer(node) => next.release(node, Vec::new()),
            Some((_, slot)) if slot.standing == Standing::Joining => {
                return Ok(Step::Wish(Charter { revision: next.revision, ..first()? }));
            }
            Some(_) => {
                let why =
                    format!("the cluster has a node {name}, and this data directory does not hold its share");
                return Err(refusal(why, &format!("put its files back, or restore every node; {anew}")));
            }
            None if charter.slot(charter.steward()).standing == Standing::Joining => return Ok(Step::Wait),
            None => {}
        }
        if is_stored && stage.ledger.is_none() {
            let why = "this data directory holds a universe of its own, and a node joins a cluster with none"
                .into();
            return Err(refusal(why, "--fresh sets it aside"));
        }
        match next.enrol(name, &post.address, post.epoch) {
            Some(_) => Ok(Step::Wish(next)),
            None => Err(refusal("the cluster has 64 nodes already".into(), "drain one first")),
        }
    }
}
