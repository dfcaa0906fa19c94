//! `[cluster]` in a settings file.

use std::path::PathBuf;

use serde::Deserialize;
use stigma_protocol::I64Vec2;
use stigma_zones::shard::{Region, RegionMap};

use super::etcd::EtcdSettings;
use super::formats::{Distance, Edges, FilePath, Format, HostAndPort, NodeName, Whole};
use crate::read::Refusal;

/// The nodes that share a universe. It must be the same in each one's settings.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "ClusterTable")]
#[non_exhaustive]
pub struct ClusterSettings {
    /// The folder with the cluster's authority and this node's certificate.
    pub certificates: PathBuf,
    /// How many ticks a node may be ahead of another.
    pub lead_ticks: u64,
    /// The nodes of a fixed map. With etcd there are none.
    pub nodes: Vec<FixedNode>,
    /// Their regions, in the same order, or else the whole plane.
    pub map: RegionMap,
    /// Where the nodes and their regions are kept, if they can change.
    pub etcd: Option<EtcdSettings>,
    /// For how many seconds load must be uneven before borders shift.
    pub balance_after_s: u64,
}

/// A node of a fixed map.
#[derive(Clone, Debug, PartialEq)]
pub struct FixedNode {
    /// Its name.
    pub name: String,
    /// The `host:port` at which the others reach it.
    pub address: String,
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(super) struct ClusterTable {
    /// The folder that `stigma certs` wrote.
    #[serde(with = "FilePath")]
    certificates: PathBuf,
    /// How many ticks a node may be ahead of another; by default 2.
    #[serde(default, with = "Whole::<u64, 1, 16>")]
    lead_ticks: Option<u64>,
    /// How far beyond its region a node knows every body; by default "2 km".
    #[serde(default, rename = "ghost_margin", with = "Distance")]
    ghost_margin_mm: Option<i64>,
    /// The nodes of a fixed map.
    #[cfg_attr(test, schemars(length(min = 1, max = 64)))]
    node: Option<Vec<NodeTable>>,
    /// Where a map that can change is kept.
    etcd: Option<EtcdSettings>,
    /// Seconds of uneven load before borders shift, on etcd; by default 10.
    #[serde(default, with = "Whole::<u64, 1, 86_400>")]
    balance_after_s: Option<u64>,
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
struct NodeTable {
    /// Small letters, digits and hyphens.
    #[serde(with = "NodeName")]
    name: String,
    /// The host:port at which the others reach it.
    #[serde(with = "HostAndPort")]
    address: String,
    /// The least and the most x of its region; by default it has no edges.
    #[serde(default, rename = "x", with = "Edges")]
    x_mm: Option<[i64; 2]>,
    /// The least and the most y of its region; by default it has no edges.
    #[serde(default, rename = "y", with = "Edges")]
    y_mm: Option<[i64; 2]>,
}

impl NodeTable {
    fn region(&self) -> Region {
        let [x, y] = [self.x_mm, self.y_mm].map(|edges| edges.unwrap_or([i64::MIN, i64::MAX]));
        Region { lo_mm: I64Vec2::new(x[0], y[0]), hi_mm: I64Vec2::new(x[1], y[1]) }
    }
}

impl TryFrom<ClusterTable> for ClusterSettings {
    type Error = Refusal;

    fn try_from(table: ClusterTable) -> Result<Self, Refusal> {
        let regions = match (&table.etcd, &table.node) {
            (Some(_), None) => vec![Region::ALL],
            (Some(_), Some(_)) => {
                let message = "with `etcd`, nodes find their own regions";
                return Err(Refusal::new(message, "leave out one of the two").at("node"));
            }
            (None, _) if table.balance_after_s.is_some() => {
                let message = "only borders that are kept in `etcd` shift";
                return Err(Refusal::new(message, "leave this out").at("balance_after_s"));
            }
            (None, Some(nodes)) => nodes.iter().map(NodeTable::region).collect(),
            (None, None) => {
                let help = r#"add one, such as `node = [{ name = "west", .. }]`"#;
                return Err(Refusal::new("this cluster has no `node`", help));
            }
        };
        let nodes = table.node.unwrap_or_default();
        check_distinct(&nodes)?;
        let help = "each point must be in one region; an `x` or `y` that is left out has no edges";
        let map = RegionMap::new(regions, table.ghost_margin_mm.unwrap_or(RegionMap::MARGIN_MM));
        Ok(Self {
            certificates: table.certificates,
            lead_ticks: table.lead_ticks.unwrap_or(2),
            nodes: nodes
                .into_iter()
                .map(|NodeTable { name, address, .. }| FixedNode { name, address })
                .collect(),
            map: map.map_err(|error| Refusal::new(error.to_string(), help))?,
            etcd: table.etcd,
            balance_after_s: table.balance_after_s.unwrap_or(10),
        })
    }
}

fn check_distinct(nodes: &[NodeTable]) -> Result<(), Refusal> {
    for (index, node) in nodes.iter().enumerate() {
        if let Some(earlier) =
            nodes[..index].iter().find(|it| it.name == node.name || it.address == node.address)
        {
            let key = if earlier.name == node.name { "name" } else { "address" };
            let message = format!("the node {} has this already", earlier.name);
            return Err(Refusal::new(message, "give each node its own").at(format!("node.{index}.{key}")));
        }
    }
    Ok(())
}

impl ClusterSettings {
    pub(super) fn paths_mut(&mut self) -> impl Iterator<Item = &mut PathBuf> {
        self.etcd.iter_mut().flat_map(EtcdSettings::paths_mut).chain([&mut self.certificates])
    }
}
