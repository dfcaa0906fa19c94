//! The task that speaks to etcd.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use etcd_client::{
    Certificate, Client, Compare, CompareOp, ConnectOptions, Identity, KeyValue, PutOptions, TlsOptions, Txn,
    TxnOp, WatchOptions,
};
use stigma_config::EtcdSettings;
use stigma_core::Error;
use stigma_core::cluster::{ClusterMap, MemberState};
use stigma_core::error::setup_error;
use stigma_core::os::read_file;
use stigma_platform::text::{decode_pem, decode_secret};
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout};

use super::EtcdView;

const RETRY_GAP: Duration = Duration::from_millis(200);
/// A lease is renewed this many times in its life, and etcd has as long for each answer.
const RENEWALS: u32 = 4;

type Fallible<T = ()> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

pub(super) struct EtcdTask {
    settings: EtcdSettings,
    node: String,
    is_standby: bool,
    view: watch::Sender<EtcdView>,
    proposals: watch::Receiver<Option<Arc<ClusterMap>>>,
    lease: Option<i64>,
    /// Whether another process is this node, or may be.
    has_rival: bool,
    /// After an outage of etcd, a rival has until then to renew a lease that has run out meanwhile.
    truce_ends: Instant,
}

fn read(path: &Path, decode: fn(&[u8]) -> io::Result<String>) -> Result<String, Error> {
    let help = "check the paths in [cluster.etcd], and who may read them";
    // The path is left out, since someone may have written the password in its place.
    read_file(path)
        .and_then(|bytes| decode(&bytes))
        .map_err(|error| setup_error(format!("cannot read a file for etcd: {error}"), help))
}

/// The files are read for each connection, so they can be replaced while it runs.
fn options(settings: &EtcdSettings) -> Result<ConnectOptions, Error> {
    let mut options = ConnectOptions::new().with_require_leader(true);
    if let Some((user, path)) = settings.user.as_ref().zip(settings.password_file.as_ref()) {
        let password = read(path, |bytes| decode_secret(bytes).map(String::from))?;
        options = options.with_user(user, password.trim_end_matches(['\r', '\n']));
    }
    if settings.endpoints[0].starts_with("http:") {
        return Ok(options);
    }
    let mut tls = match &settings.authority {
        Some(path) => TlsOptions::new().ca_certificate(Certificate::from_pem(read(path, decode_pem)?)),
        None => TlsOptions::new().with_native_roots(),
    };
    if let Some(path) = &settings.certificate {
        let key_path = settings.private_key.as_ref().unwrap_or(path);
        tls = tls.identity(Identity::from_pem(read(path, decode_pem)?, read(key_path, decode_pem)?));
    }
    Ok(options.with_tls(tls))
}

/// An error on one line, without the dump of headers that a gRPC status shows.
fn describe(error: &(dyn std::error::Error + 'static)) -> String {
    let (first, rest): (&dyn Display, _) = match error.downcast_ref() {
        Some(etcd_client::Error::GRpcStatus(status)) => {
            (&status.message(), std::error::Error::source(status))
        }
        Some(etcd_client::Error::TransportError(error)) => (error, std::error::Error::source(error)),
        _ => (&error, error.source()),
    };
    std::iter::successors(rest, |it| it.source())
        .last()
        .map_or(first.to_string(), |cause| format!("{first}: {cause}"))
}

impl EtcdTask {
    pub(super) fn new(
        settings: &EtcdSettings,
        node: &str,
        is_standby: bool,
        view: watch::Sender<EtcdView>,
        proposals: watch::Receiver<Option<Arc<ClusterMap>>>,
    ) -> Result<Self, Error> {
        options(settings)?;
        let settings = settings.clone();
        let node = node.into();
        let truce_ends = Instant::now();
        Ok(Self {
            settings,
            node,
            is_standby,
            view,
            proposals,
            lease: None,
            has_rival: is_standby,
            truce_ends,
        })
    }

    fn lease_time(&self) -> Duration {
        Duration::from_secs(self.settings.lease_s)
    }

    pub(super) async fn run(mut self) {
        let mut complaints = BTreeMap::new();
        for endpoint in self.settings.endpoints.clone().iter().cycle() {
            let Err(error) = self.attend(endpoint).await else { return };
            if self.view.borrow().is_reachable {
                complaints.clear();
            }
            let why = describe(&*error);
            if complaints.insert(endpoint, why.clone()).as_ref() != Some(&why) {
                tracing::warn!(endpoint, why, "etcd is out of reach, so the map stays as it is");
            }
            self.view.send_if_modified(|it| std::mem::take(&mut it.is_reachable));
            self.truce_ends = Instant::now() + RETRY_GAP + self.lease_time();
            if self.proposals.has_changed().is_err() {
                return;
            }
            sleep(RETRY_GAP).await;
        }
    }

    /// Works with one member of etcd until the connection fails, or the node is done.
    async fn attend(&mut self, endpoint: &str) -> Fallible {
        let period = self.lease_time() / RENEWALS;
        let patience = period.clamp(Duration::from_secs(1), Duration::from_secs(5));
        let late = |_| "it does not answer";
        let options = options(&self.settings)?.with_connect_timeout(patience);
        // Connecting gets longer, since checking a password is slow on purpose.
        let mut client =
            timeout(2 * patience, Client::connect([endpoint], Some(options))).await.map_err(late)??;
        // The watch only says when to read again. It asks for no history, so compaction takes nothing from it.
        let watching =
            client.watch(format!("{}/", self.settings.prefix), Some(WatchOptions::new().with_prefix()));
        let mut changes = timeout(patience, watching).await.map_err(late)??;
        loop {
            // A member that hangs must be given up in time to renew the lease at the next.
            timeout(period.min(patience), self.renew(&mut client)).await.map_err(late)??;
            timeout(2 * patience, self.reconcile(&mut client)).await.map_err(late)??;
            tokio::select! {
                () = sleep(period) => {}
                change = changes.message() => drop(change?.filter(|it| !it.canceled()).ok_or("it has ended the watch")?),
                proposal = self.proposals.changed() => if proposal.is_err() {
                    if let Some(lease) = self.lease {
                        let _ = timeout(patience, client.lease_revoke(lease)).await;
                    }
                    return Ok(());
                },
            }
        }
    }

    async fn renew(&mut self, client: &mut Client) -> Fallible {
        if let Some(lease) = self.lease {
            match client.lease_keep_alive(lease).await {
                Err(etcd_client::Error::LeaseKeepAliveError(_)) => self.lease = None,
                other => drop(other?),
            }
        }
        Ok(())
    }

    async fn reconcile(&mut self, client: &mut Client) -> Fallible {
        let map_key = format!("{}/map", self.settings.prefix);
        let node_key = format!("{}/nodes/{}", self.settings.prefix, self.node);
        let stored = client.get(&*map_key, None).await?.take_kvs().pop();
        let cluster_map = stored.as_ref().map(|it| self.parse(it)).transpose()?;
        let state = cluster_map.as_ref().and_then(|it| Some(&it.slot(it.member_named(&self.node)?).state));
        let lease = self.claim(client, &node_key, !self.is_standby || state.is_some()).await?;
        // A process that has waited for a serving node becomes its standby. Otherwise it would undo that node's drain
        // by joining.
        self.is_standby =
            lease.is_none() && (self.is_standby || (self.has_rival && state == Some(&MemberState::Serving)));
        let view =
            EtcdView { is_reachable: true, has_lease: lease.is_some(), cluster_map: cluster_map.clone() };
        if !self.view.borrow().is_reachable {
            tracing::info!(revision = cluster_map.as_ref().map(|it| it.revision), "etcd is in reach");
        }
        self.view.send_if_modified(|old| std::mem::replace(old, view) != *old);

        // A stored map that is older than ours, or missing, is what a backup of etcd has brought back.
        let follows = |proposal: &Arc<ClusterMap>| {
            cluster_map.as_ref().is_none_or(|old| {
                let is_draft = old.slot(old.steward()).state == MemberState::Joining;
                old.revision < proposal.revision && (old.origin == proposal.origin || is_draft)
            })
        };
        let proposal = self.proposals.borrow_and_update().clone().filter(follows);
        if let Some((proposal, lease)) = proposal.zip(lease) {
            let is_unchanged =
                Compare::mod_revision(&*map_key, CompareOp::Equal, stored.map_or(0, |it| it.mod_revision()));
            let swap = Txn::new().when([is_unchanged, Compare::lease(node_key, CompareOp::Equal, lease)]);
            client.txn(swap.and_then([TxnOp::put(map_key, proposal.to_json(), None)])).await?;
        }
        Ok(())
    }

    fn parse(&self, stored: &KeyValue) -> Fallible<Arc<ClusterMap>> {
        let cluster_map = ClusterMap::from_json(stored.value());
        Ok(Arc::new(cluster_map.map_err(|why| format!("its key {}/map {why}", self.settings.prefix))?))
    }

    /// Gives the lease, if this process has the node's key or can take it.
    async fn claim(&mut self, client: &mut Client, key: &str, is_wanted: bool) -> Fallible<Option<i64>> {
        if let Some(holder) = client.get(key, None).await?.kvs().first() {
            self.has_rival = Some(holder.lease()) != self.lease;
            return Ok(self.lease.filter(|_| !self.has_rival));
        }
        if !is_wanted || (self.has_rival && Instant::now() < self.truce_ends) {
            return Ok(None);
        }
        let lease = match self.lease {
            Some(lease) => lease,
            None => *self.lease.insert(client.lease_grant(self.settings.lease_s as i64, None).await?.id()),
        };
        let put = TxnOp::put(
            key,
            format!("process {}", std::process::id()),
            Some(PutOptions::new().with_lease(lease)),
        );
        let take = Txn::new().when([Compare::create_revision(key, CompareOp::Equal, 0)]).and_then([put]);
        self.has_rival = !client.txn(take).await?.succeeded();
        Ok((!self.has_rival).then_some(lease))
    }
}
