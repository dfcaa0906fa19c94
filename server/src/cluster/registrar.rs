//! A node's dealings with etcd, on a task of their own: its lease, and the cluster's charter.
//!
//! `PREFIX/map` holds the charter. `PREFIX/nodes/NAME` exists while a process has that node's lease.

#[cfg(feature = "etcd")]
mod etcd;

use std::sync::Arc;
use std::time::Duration;

use stigma_config::EtcdSettings;
use tokio::sync::watch;

use crate::game::{Charter, Error};

/// A lease that cannot be given back in this time runs out by itself.
const RELEASE_TIMEOUT: Duration = Duration::from_secs(1);

/// What etcd has last said.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Reading {
    pub(crate) is_reachable: bool,
    pub(crate) has_lease: bool,
    pub(crate) charter: Option<Arc<Charter>>,
}

/// None of its methods waits for etcd, unless it says so. The task ends when the last copy is released or dropped.
#[derive(Clone)]
pub(crate) struct Registrar {
    pub(crate) reading: watch::Receiver<Reading>,
    wish: watch::Sender<Option<Arc<Charter>>>,
}

impl Registrar {
    /// It must be called inside a tokio runtime. A standby takes the lease only of a node that is in the charter.
    #[cfg(feature = "etcd")]
    pub(crate) fn start(settings: &EtcdSettings, node: &str, is_standby: bool) -> Result<Self, Error> {
        let ((reader, reading), (wish, wishes)) = (watch::channel(Reading::default()), watch::channel(None));
        tokio::spawn(etcd::Agent::new(settings, node, is_standby, reader, wishes)?.run());
        Ok(Self { reading, wish })
    }

    #[cfg(not(feature = "etcd"))]
    pub(crate) fn start(_: &EtcdSettings, _: &str, _: bool) -> Result<Self, Error> {
        let help = "install protoc (on Debian, protobuf-compiler and libprotobuf-dev), and build with `--features etcd`; \
                    in a game's own crate, with `--features stigma-server/etcd`";
        Err(Error::Setup {
            why: "the settings have [cluster.etcd], and this build has no etcd client".into(),
            help: help.into(),
        })
    }

    /// Has etcd given this charter, unless or until it has one of as late a revision. That needs the lease.
    pub(crate) fn wish(&self, charter: &Arc<Charter>) {
        self.wish.send_if_modified(|old| {
            old.replace(charter.clone()).is_none_or(|old| !Arc::ptr_eq(&old, charter))
        });
    }

    /// Waits until the lease is given back, so that a standby need not wait for it to run out.
    pub(crate) async fn release(self) {
        let Self { mut reading, wish } = self;
        drop(wish);
        let _ = tokio::time::timeout(RELEASE_TIMEOUT, reading.wait_for(|_| false)).await;
    }
}
