//! `[cluster]` in a settings file.

use std::path::PathBuf;

use stigma_protocol::I64Vec2;
use stigma_zones::share::{Map, Region};

use crate::error::Result;
use crate::etcd::EtcdSettings;
use crate::read::{Table, Value};
use crate::settings::{host_and_port, path, range_mm};

/// The nodes that share a universe. It must be the same in each one's settings.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ClusterSettings {
    /// The folder with the cluster's authority and this node's certificate.
    pub certificates: PathBuf,
    /// How many ticks a node may be ahead of another.
    pub lead_ticks: u64,
    /// Each node's name, and the `host:port` at which the others reach it. With etcd there are none.
    pub nodes: Vec<(String, String)>,
    /// Their regions, in the same order, or else the whole plane.
    pub map: Map,
    /// Where the nodes and their regions are kept, if they can change.
    pub etcd: Option<EtcdSettings>,
    /// For how many seconds load must be uneven before borders shift.
    pub balance_after_s: u64,
}

/// Checks a node's name. The error says how to write one.
pub fn parse_node_name(text: &str) -> Result<String, &'static str> {
    let is_plain =
        text.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-');
    if is_plain && (1..=48).contains(&text.len()) && !text.starts_with('-') && !text.ends_with('-') {
        return Ok(text.into());
    }
    Err("write up to 48 small letters and digits, with hyphens between them, as in \"west-1\"")
}

pub(crate) fn node_name(value: Value) -> Result<String> {
    parse_node_name(value.text().unwrap_or_default()).map_err(|help| value.expected("a node's name", help))
}

impl ClusterSettings {
    pub(crate) fn read(value: Value) -> Result<Self> {
        let table = value.table("")?;
        table.allow(
            ["certificates", "lead_ticks", "ghost_margin", "node", "etcd", "balance_after_s"].into_iter(),
        )?;
        let (mut nodes, mut regions) = (Vec::new(), Vec::new());
        let list = match (table.get("etcd"), table.get("node"), table.get("balance_after_s")) {
            (Some(_), Some(list), _) => {
                return Err(
                    list.mistake("with `etcd`, nodes find their own regions", "leave out one of the two")
                );
            }
            (None, _, Some(key)) => {
                return Err(key.mistake("only borders that are kept in `etcd` shift", "leave this out"));
            }
            (Some(_), None, _) => {
                regions.push(Region::ALL);
                None
            }
            (None, ..) => Some(table.require("node", "[{ name = \"west\", .. }]")?.list("")?),
        };
        for node in list.into_iter().flatten() {
            let node = node.table("")?;
            node.allow(["name", "address", "x", "y"].into_iter())?;
            let (name, address) =
                (node.require("name", "\"west\"")?, node.require("address", "\"10.0.0.1:4434\"")?);
            let new = (node_name(name)?, host_and_port(address)?);
            if let Some(old) = nodes.iter().find(|old: &&(String, String)| old.0 == new.0 || old.1 == new.1) {
                let twice = if old.0 == new.0 { name } else { address };
                return Err(
                    twice.mistake(format!("the node {} has this already", old.0), "give each node its own")
                );
            }
            nodes.push(new);
            regions.push(region(node)?);
        }
        let margin_mm = table.get("ghost_margin").map_or(Ok(Map::MARGIN_MM), range_mm)?;
        let help = "each point must be in one region; an `x` or `y` that is left out has no edges";
        Ok(Self {
            certificates: path(table.require("certificates", "\"certs\"")?)?,
            lead_ticks: table.get("lead_ticks").map_or(Ok(2), |lead| lead.whole(1..=16))?,
            nodes,
            etcd: table.get("etcd").map(EtcdSettings::read).transpose()?,
            balance_after_s: table.get("balance_after_s").map_or(Ok(10), |it| it.whole(1..=86_400))?,
            map: Map::new(regions, margin_mm).map_err(|error| table.mistake(error.to_string(), help))?,
        })
    }
}

fn region(node: Table) -> Result<Region> {
    let edge_mm = |value: Value| match value.infinity() {
        Some(is_positive) => Ok(if is_positive { i64::MAX } else { i64::MIN }),
        None => value.length_mm(),
    };
    let span_mm =
        |key| match node.get(key).map(|span| Ok((span, span.pair("[least, most]", edge_mm)?))).transpose()? {
            Some((span, [least, most])) if least >= most => {
                Err(span.mistake("this region is empty", "write the lower edge first"))
            }
            found => Ok(found.map_or([i64::MIN, i64::MAX], |it| it.1)),
        };
    let (x, y) = (span_mm("x")?, span_mm("y")?);
    Ok(Region { lo_mm: I64Vec2::new(x[0], y[0]), hi_mm: I64Vec2::new(x[1], y[1]) })
}
