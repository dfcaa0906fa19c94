//! Which node has which part of the plane.

use glam::{DVec2, I64Vec2};
use serde::{Deserialize, Serialize};
use stigma_protocol::PlayerId;

use crate::base::{Error, NodeId, require};
use crate::physics::broadphase::{Aabb, SweptAabb};

/// The most nodes in one cluster.
pub const NODES_MAX: usize = 64;

/// A set of nodes, with one bit for each.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct NodeSet(u64);

impl NodeSet {
    /// Every node that there could be.
    pub const ALL: Self = Self(u64::MAX);

    /// Whether it has this one.
    pub fn has(self, node: NodeId) -> bool {
        self.0.checked_shr(node.0.into()).is_some_and(|bits| bits & 1 == 1)
    }

    /// Adds or removes one.
    pub fn set(&mut self, node: NodeId, is_in: bool) {
        let bit = 1_u64.checked_shl(node.0.into()).unwrap_or(0);
        self.0 = if is_in { self.0 | bit } else { self.0 & !bit };
    }

    /// Those that are in either.
    #[must_use]
    pub fn union(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    /// Whether it has none.
    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// Each of them, in order.
    pub fn iter(self) -> impl Iterator<Item = NodeId> {
        (0..(64 - self.0.leading_zeros()) as u8).map(NodeId).filter(move |&node| self.has(node))
    }
}

impl FromIterator<NodeId> for NodeSet {
    fn from_iter<I: IntoIterator<Item = NodeId>>(nodes: I) -> Self {
        let mut set = Self::default();
        nodes.into_iter().for_each(|node| set.set(node, true));
        set
    }
}

/// A rectangle that has its lower edges and not its upper ones. The least and the most `i64` stand for no edge.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Region {
    /// Its lower left corner.
    pub lo_mm: I64Vec2,
    /// Its upper right corner.
    pub hi_mm: I64Vec2,
}

impl Region {
    /// The whole plane.
    pub const ALL: Self = Self { lo_mm: I64Vec2::MIN, hi_mm: I64Vec2::MAX };

    /// The region of a node which has no part of the plane.
    pub const NONE: Self = Self { lo_mm: I64Vec2::MIN, hi_mm: I64Vec2::MIN };

    /// Whether the point is in it.
    pub fn has(&self, point_mm: I64Vec2) -> bool {
        point_mm.cmpge(self.lo_mm).all() && point_mm.min(I64Vec2::MAX - 1).cmplt(self.hi_mm).all()
    }

    /// The same region, with each edge moved outwards.
    pub fn grown(&self, by_mm: i64) -> Self {
        let by_mm = I64Vec2::splat(if *self == Self::NONE { 0 } else { by_mm });
        Self { lo_mm: self.lo_mm.saturating_sub(by_mm), hi_mm: self.hi_mm.saturating_add(by_mm) }
    }

    /// Where a line first enters it, for a line that ends inside.
    pub(super) fn entry_mm(&self, from_mm: I64Vec2, to_mm: I64Vec2) -> I64Vec2 {
        let (outside, way) =
            ((from_mm.clamp(self.lo_mm, self.hi_mm) - from_mm).as_dvec2(), (to_mm - from_mm).as_dvec2());
        let share = (outside.abs() / way.abs().max(DVec2::ONE)).max_element();
        from_mm + (way * share).as_i64vec2()
    }

    pub(super) fn swept(&self) -> SweptAabb {
        SweptAabb::still(self.bounds())
    }

    pub(super) fn bounds(&self) -> Aabb {
        Aabb { lo_mm: self.lo_mm, hi_mm: self.hi_mm }
    }
}

/// A region for each node, which may be [`Region::NONE`]. Together they cover the plane once.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "UncheckedRegionMap")]
pub struct RegionMap {
    regions: Vec<Region>,
    margin_mm: i64,
}

#[derive(Deserialize)]
struct UncheckedRegionMap {
    regions: Vec<Region>,
    margin_mm: i64,
}

impl TryFrom<UncheckedRegionMap> for RegionMap {
    type Error = Error;

    fn try_from(map: UncheckedRegionMap) -> Result<Self, Error> {
        Self::new(map.regions, map.margin_mm)
    }
}

impl RegionMap {
    /// How far beyond its region a node knows every body, unless it is told otherwise.
    pub const MARGIN_MM: i64 = 2_000_000;

    /// Checks that the regions leave no gap and do not overlap. If they do, it gives such a point.
    pub fn new(regions: Vec<Region>, margin_mm: i64) -> Result<Self, Error> {
        require((1..=NODES_MAX).contains(&regions.len()), "the number of nodes", "from 1 to 64")?;
        let is_sound = |it: &Region| *it == Region::NONE || it.lo_mm.cmplt(it.hi_mm).all();
        require(regions.iter().all(is_sound), "a region", "wider than nothing")?;
        require((1000..=1 << 50).contains(&margin_mm), "the ghost margin", "from 1 m to 1e12 m")?;
        let edges =
            |axis: usize| regions.iter().flat_map(move |it| [it.lo_mm[axis], it.hi_mm[axis], i64::MIN]);
        for point_mm in edges(0).flat_map(|x| edges(1).map(move |y| I64Vec2::new(x, y))) {
            let count = regions.iter().filter(|region| region.has(point_mm)).count();
            if count != 1 {
                let [x, y] = point_mm.to_array().map(|mm| match mm {
                    i64::MIN => "-inf".into(),
                    i64::MAX => "inf".into(),
                    _ => format!("{} m", mm as f64 / 1e3),
                });
                return Err(Error::unreadable(format!(
                    "{count} regions have the point [{x}, {y}], and one should"
                )));
            }
        }
        Ok(Self { regions, margin_mm })
    }

    /// Every node.
    pub fn nodes(&self) -> impl ExactSizeIterator<Item = NodeId> + use<> {
        (0..self.regions.len() as u8).map(NodeId)
    }

    /// Whether a node has any part of the plane.
    pub fn has(&self, node: NodeId) -> bool {
        *self.region(node) != Region::NONE
    }

    /// The region of any node.
    pub fn region(&self, node: NodeId) -> &Region {
        self.regions.get(usize::from(node.0)).unwrap_or(&Region::NONE)
    }

    /// How far beyond its region a node knows every body.
    pub fn margin_mm(&self) -> i64 {
        self.margin_mm
    }

    /// The node in whose region a point is.
    pub fn owner(&self, point_mm: I64Vec2) -> NodeId {
        self.nodes().find(|&node| self.region(node).has(point_mm)).unwrap_or_default()
    }

    /// The node that a player's id picks.
    pub fn home_of(&self, player: PlayerId) -> NodeId {
        NodeId((player.0 % self.regions.len() as u64) as u8)
    }
}
