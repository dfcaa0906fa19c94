//! What `/api/regions` shows. The tick thread copies it ten times a second, and a request makes the JSON.

use serde_json::{Value, json};
use stigma_core::cluster::{ClusterProtocol, Handoff, node_name, shard_of};
use stigma_core::runtime::GameRuntime;
use stigma_zones::shard::{NodeId, Region};

/// The regions, their owners and the last handoffs.
pub(crate) struct RegionsReport {
    node: NodeId,
    margin_mm: i64,
    members: Vec<Member>,
    handoffs: Vec<Handoff>,
}

struct Member {
    number: NodeId,
    name: String,
    region: Option<Region>,
    is_up: bool,
    quic: Option<String>,
}

impl RegionsReport {
    pub(super) fn of(protocol: &ClusterProtocol, runtime: &GameRuntime) -> Self {
        let shard = shard_of(runtime);
        let member = |number| Member {
            number,
            name: node_name(runtime, number).into(),
            region: shard.regions.has(number).then(|| *shard.regions.region(number)),
            is_up: shard.is_up(number),
            quic: protocol.discovery_of(number).map(|it| it.quic.clone()),
        };
        Self {
            node: shard.node,
            margin_mm: shard.regions.margin_mm(),
            members: shard.cluster_map.members().iter().map(member).collect(),
            handoffs: protocol.handoffs.iter().copied().collect(),
        }
    }

    /// Coordinates are text, since they have more digits than many readers keep.
    pub(crate) fn to_json(&self) -> Value {
        let edges =
            |lo: i64, hi: i64| [lo, hi].map(|mm| (mm != i64::MIN && mm != i64::MAX).then(|| mm.to_string()));
        let member = |Member { number, name, region, is_up, quic }: &Member| {
            json!({
                "number": number,
                "name": name,
                "x_mm": region.map(|it| edges(it.lo_mm.x, it.hi_mm.x)),
                "y_mm": region.map(|it| edges(it.lo_mm.y, it.hi_mm.y)),
                "is_up": is_up,
                "quic": quic,
            })
        };
        let nodes: Value = self.members.iter().map(member).collect();
        json!({"node": self.node, "margin_mm": self.margin_mm.to_string(), "nodes": nodes})
    }

    /// They tell where bodies are, hidden ones too.
    pub(crate) fn handoffs_json(&self) -> Value {
        let handoff = |&Handoff { tick, from, to, bodies, motion }| {
            json!({
                "tick": tick,
                "from": from,
                "to": to,
                "bodies": bodies,
                "position_mm": motion.position_mm.to_array().map(|mm| mm.to_string()),
                "velocity_mm_s": motion.velocity_mm_s.to_array(),
            })
        };
        self.handoffs.iter().map(handoff).collect()
    }
}
