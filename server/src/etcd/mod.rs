//! A node's dealings with etcd, on a task of their own: its lease, and the cluster's map. `docs/cluster.md` is the
//! manual.
//!
//! `PREFIX/map` holds the map. `PREFIX/nodes/NAME` exists while a process has that node's *lease*, which elects one
//! process to be the node. The task is a reconciler: it reads both keys, publishes an [`EtcdView`], and writes the
//! node's proposal.
//!
//! # Invariants
//!
//! - The map is written only by compare-and-swap, and only by a process that has its node's lease.
//! - The tick thread never waits for etcd. While that is out of reach, the map stays as it is.

#[cfg(feature = "etcd")]
mod task;

use std::sync::Arc;
use std::time::Duration;

use stigma_config::EtcdSettings;
use stigma_core::Error;
use stigma_core::cluster::ClusterMap;

use tokio::sync::watch;

/// A lease that cannot be given back in this time runs out by itself.
const RELEASE_TIMEOUT: Duration = Duration::from_secs(1);

/// What etcd has last said.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct EtcdView {
    pub(crate) is_reachable: bool,
    pub(crate) has_lease: bool,
    pub(crate) cluster_map: Option<Arc<ClusterMap>>,
}

/// The node's end of the task. None of its methods waits for etcd, unless it says so. The task ends when the last copy
/// is released or dropped.
#[derive(Clone)]
pub(crate) struct EtcdHandle {
    pub(crate) view: watch::Receiver<EtcdView>,
    proposal: watch::Sender<Option<Arc<ClusterMap>>>,
}

impl EtcdHandle {
    /// It must be called inside a tokio runtime. A standby takes the lease only of a node that is in the map.
    #[cfg(feature = "etcd")]
    pub(crate) fn start(settings: &EtcdSettings, node: &str, is_standby: bool) -> Result<Self, Error> {
        let (publisher, view) = watch::channel(EtcdView::default());
        let (proposal, proposals) = watch::channel(None);
        tokio::spawn(self::task::EtcdTask::new(settings, node, is_standby, publisher, proposals)?.run());
        Ok(Self { view, proposal })
    }

    #[cfg(not(feature = "etcd"))]
    pub(crate) fn start(_: &EtcdSettings, _: &str, _: bool) -> Result<Self, Error> {
        let help = "install protoc (on Debian, protobuf-compiler and libprotobuf-dev), and build with `--features etcd`; \
                    in a game's own crate, with `--features stigma-server/etcd`";
        Err(stigma_core::error::setup_error(
            "the settings have [cluster.etcd], and this build has no etcd client".into(),
            help,
        ))
    }

    /// Has the task write this map, unless or until etcd has one of as late a revision. That needs the lease.
    pub(crate) fn propose(&self, cluster_map: &Arc<ClusterMap>) {
        self.proposal.send_if_modified(|old| {
            old.replace(cluster_map.clone()).is_none_or(|old| !Arc::ptr_eq(&old, cluster_map))
        });
    }

    /// Waits until the lease is given back, so that a standby need not wait for it to run out.
    pub(crate) async fn release(self) {
        let Self { mut view, proposal } = self;
        drop(proposal);
        let _ = tokio::time::timeout(RELEASE_TIMEOUT, view.wait_for(|_| false)).await;
    }
}
