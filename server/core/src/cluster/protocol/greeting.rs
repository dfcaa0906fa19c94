//! The greeting on each connection, by which two nodes make sure that they are of one cluster and that neither has lost
//! anything.

use stigma_zones::shard::NodeId;
use stigma_zones::versioning::Versioning;

use super::host::{ShardHost, node_name, shard_of};
use super::message::{PeerHello, PeerMessage};
use super::{ClusterProtocol, counts};
use crate::cluster::shard::{ClusterInput, DrainState};
use crate::error::{Error, storage_error};
use crate::log::CLUSTER_LOG;

impl ClusterProtocol {
    /// A connection to a node has opened or ended. No message of an earlier connection may be handed in afterwards.
    pub fn handle_connection(&mut self, host: &mut dyn ShardHost, node: NodeId, is_open: bool) {
        let Some(state) =
            self.peer_states.get_mut(&node).filter(|_| shard_of(host).drain != DrainState::Sealed)
        else {
            return;
        };
        state.reset();
        self.outgoing.retain(|&(to, _)| to != node);
        self.set_up(host, node, false);
        if is_open {
            let shard = shard_of(host);
            let game = host.game().name.into();
            let cluster_map = shard.cluster_map.clone();
            let hello = PeerHello {
                game,
                origin: shard.origin,
                cluster_map,
                counts: counts(shard, node),
                game_version: host.game().version,
                versions: Versioning::of(host.universe().registry()).versions(),
                layouts: Versioning::of(host.universe().registry()).layouts().clone(),
                url: self.url.clone(),
            };
            self.outgoing.push((node, PeerMessage::Hello(Box::new(hello))));
            self.outgoing
                .extend(self.discovery.clone().map(|discovery| (node, PeerMessage::Discovery(discovery))));
        }
    }

    pub(super) fn handle_hello(
        &mut self,
        host: &mut dyn ShardHost,
        node: NodeId,
        hello: &PeerHello,
    ) -> Result<(), Error> {
        let shard = shard_of(host);
        let name = node_name(host, node);
        let state = self.peer_states.get_mut(&node).expect("the caller has found it");
        let ours = counts(shard, node);
        let misfit = Versioning::of(host.universe().registry()).layouts().check(&hello.layouts).err();
        let why = if hello.game != host.game().name {
            "it runs another game"
        } else if misfit.is_some() {
            "its build has other fields for a component of the same version"
        } else if hello.origin != shard.origin {
            "its universe began from another scenario or save"
        } else if hello.cluster_map.is_fixed() != shard.cluster_map.is_fixed() {
            "one of the two has its map in etcd, and the other in its settings"
        } else if shard.cluster_map.is_fixed() && hello.cluster_map.regions != shard.regions {
            "it has other regions, or another ghost margin"
        } else if state.first_counts.unwrap_or(ours).are_behind(&hello.counts) {
            return Err(storage_error(
                format!(
                    "this node's universe is older than what the node {name} has seen of it, so bodies would be lost or doubled"
                ),
                "put its own newest files back; or stop every node and `restore` them all from one `ctl backup`",
            ));
        } else if hello.counts.are_behind(&ours) {
            "its universe is older than what this node has seen of it"
        } else {
            state.greet(hello.counts.accepted);
            state.game_version = hello.game_version;
            state.url = Some(hello.url.clone());
            let ours = Versioning::of(host.universe().registry()).versions();
            let mut older = hello.versions.clone();
            older.retain(|name, theirs| ours.get(name).is_some_and(|ours| *theirs < *ours));
            if older != shard.channel(node).versions {
                host.apply_cluster(ClusterInput::PeerVersions(node, older))?;
            }
            return self.handle_cluster_map(host, &hello.cluster_map);
        };
        if std::mem::replace(&mut state.refusal, why) != why {
            tracing::error!(
                target: CLUSTER_LOG,
                node = name,
                why,
                how = misfit.map(|it| it.to_string()),
                "a node is kept out of the cluster"
            );
        }
        Ok(())
    }
}
