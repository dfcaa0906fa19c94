//! What a node tells the others after each step: its tick and load, its ghosts, and its game's notices.

use std::collections::BTreeMap;
use std::time::Duration;

use stigma_zones::shard::{GhostUpdate, NodeId};
use stigma_zones::versioning::Versioning;

use super::ClusterProtocol;
use super::host::{ShardHost, shard_of};
use super::message::{Heartbeat, PeerMessage};
use crate::players::{NoticeBatch, PackedNotice};

impl ClusterProtocol {
    /// Sends a heartbeat with what has changed in each peer's ghosts.
    pub(super) fn report(&mut self, host: &mut dyn ShardHost, now: Duration) {
        let listeners =
            self.peer_states.iter().filter(|(_, state)| state.listens()).map(|(&node, _)| node).collect();
        let reports = host.export_ghosts(&mut self.exporter, listeners);
        self.has_new_listener = false;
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
        let batch = self.notices_told.take();
        for (&node, state) in self.peer_states.iter_mut().filter(|(_, state)| state.is_greeted) {
            let versions = &shard_of(host).channel(node).versions;
            let ghosts = reports.remove(&node).filter(|it| !it.is_empty()).and_then(|mut ghosts| {
                ghosts.rewrite(&mut |packed| {
                    _ = Versioning::of(host.universe().registry()).make_older(packed, versions)
                });
                state.number_ghosts(ghosts)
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
                wanted_series: state.wanted_series(),
                ghosts,
                notices,
            };
            self.outgoing.push((node, PeerMessage::Heartbeat(heartbeat)));
        }
    }
}
