//! What a node tells the others after each step: its tick and load, its ghosts, and its game's notices.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use stigma_zones::shard::{GhostUpdate, NodeId, Shard};
use stigma_zones::versioning::Versioning;

use super::ClusterProtocol;
use super::host::{ShardHost, shard_of};
use super::message::{GhostReport, Heartbeat, PeerMessage};
use crate::players::{NoticeBatch, PackedNotice};

impl ClusterProtocol {
    /// Sends a heartbeat with what has changed in each peer's ghosts.
    pub(super) fn report(&mut self, host: &mut dyn ShardHost, now: Duration) {
        let listeners =
            self.peer_states.iter().filter(|(_, state)| state.listens()).map(|(&node, _)| node).collect();
        let shard = shard_of(host);
        let is_silent = |&node: &NodeId| !shard.up.has(node) || shard.channel(node).last_parcel_number() > 0;
        self.exporter.speak_for(shard.peers().filter(is_silent).collect());
        let reports = host.export_ghosts(&mut self.exporter, listeners);
        self.must_report = false;
        self.heartbeat(host, reports, now);
    }

    pub(super) fn heartbeat(
        &mut self,
        host: &dyn ShardHost,
        mut reports: BTreeMap<NodeId, GhostUpdate>,
        now: Duration,
    ) {
        let tick = host.universe().tick();
        let load_percent = self.shedder.load_percent();
        self.heartbeat_time = now;
        let mut wants = Shard::of(host.universe()).take_wants();
        let batch = self.notices_told.take();
        for (&node, state) in self.peer_states.iter_mut().filter(|(_, state)| state.is_greeted) {
            let versions = &shard_of(host).channel(node).versions;
            let ghosts = reports.remove(&node).and_then(|mut ghosts| {
                let granted = self.exporter.take_grants(node);
                if ghosts.is_empty() && granted.is_empty() {
                    return None;
                }
                ghosts.rewrite(&mut |packed| {
                    _ = Versioning::of(host.universe().registry()).make_older(packed, versions)
                });
                Some(GhostReport { update: Arc::new(ghosts), granted })
            });
            let version = state.game_version.min(host.game().version);
            let translate = |it: &PackedNotice| {
                Some(PackedNotice {
                    to: it.to.clone(),
                    version,
                    bytes: host.dialects().notice(&it.bytes, it.version, version)?,
                })
            };
            let notices =
                NoticeBatch { notices: batch.notices.iter().filter_map(translate).collect(), ..batch };
            let heartbeat = Heartbeat {
                tick,
                load_percent,
                work: self.membership.work,
                series: state.incoming.series,
                wants_ghosts: state.wants_ghosts,
                transfers: state.our_transfers,
                report_number: state.number_report(ghosts.is_some()),
                ghosts,
                wants: wants.remove(&node).unwrap_or_default(),
                sent_us: now.as_micros() as u64,
                echo_us: state.meter.echo_us(now),
                notices,
            };
            self.outgoing.push((node, PeerMessage::Heartbeat(heartbeat)));
        }
    }
}
