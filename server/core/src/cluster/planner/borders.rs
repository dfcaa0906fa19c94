//! Drawing borders by where the work is, by recursive coordinate bisection.
//!
//! The plane is cut in two, and each part again, until each node has a rectangle: a k-d tree. Work is given as `Lump`s,
//! each a few bodies at one place. A cut moves past only so many bodies at a time, so that no tick has to hand off
//! more.

use stigma_zones::shard::{NodeId, NodeSet, Region, RegionMap, WorkSample};

/// A cut with nothing on one side is put this far from the last thing on the other.
const CLEARANCE_MM: i64 = 10_000_000;
/// A cut stays unless moving it shares out at least this much of its work better, in percent.
const GAIN_PERCENT_MIN: u64 = 1;

enum KdTree {
    /// One node's region.
    Whole(NodeId),
    /// Two parts, the one with the lower coordinates first.
    Cut { axis: usize, at_mm: i64, halves: Box<[KdTree; 2]> },
}

/// The two halves of `bounds`.
fn cut(bounds: Region, axis: usize, at_mm: i64) -> [Region; 2] {
    let mut halves = [bounds; 2];
    halves[0].hi_mm[axis] = at_mm;
    halves[1].lo_mm[axis] = at_mm;
    halves
}

/// Sorts the samples along an axis, and gives how many are below the cut.
fn sort_along(samples: &mut [WorkSample], axis: usize, at_mm: i64) -> usize {
    samples.sort_unstable_by_key(|it| it.position_mm[axis]);
    samples.partition_point(|it| it.position_mm[axis] < at_mm)
}

fn work_of(samples: &[WorkSample]) -> u64 {
    samples.iter().map(|it| it.work).sum()
}

/// Moves a cut towards the place at which the work below and above it is in the ratio of `shares`. It passes at most
/// `bodies_max` bodies, but at least one sample. None, if the cut is to stay.
fn walk(
    samples: &mut [WorkSample],
    bounds: Region,
    (axis, at_mm): (usize, i64),
    shares: [u64; 2],
    bodies_max: u64,
) -> Option<i64> {
    let start = sort_along(samples, axis, at_mm);
    let total = work_of(samples);
    let wanted = total * shares[0] / (shares[0] + shares[1]);
    let first = work_of(&samples[..start]);
    let is_level = |one: &WorkSample, other: &WorkSample| one.position_mm[axis] == other.position_mm[axis];
    let is_rising = first < wanted;
    let rows: Vec<_> = if is_rising {
        samples[start..].chunk_by(is_level).collect()
    } else {
        samples[..start].chunk_by(is_level).rev().collect()
    };
    let mut below = start;
    let mut work = first;
    let mut bodies = 0;
    for row in rows {
        let (next_below, next_work) = if is_rising {
            (below + row.len(), work + work_of(row))
        } else {
            (below - row.len(), work - work_of(row))
        };
        bodies += row.iter().map(|it| it.bodies).sum::<u64>();
        if next_work.abs_diff(wanted) >= work.abs_diff(wanted) || (bodies > bodies_max && below != start) {
            break;
        }
        below = next_below;
        work = next_work;
    }
    let is_worth_it = shares.contains(&0) || first.abs_diff(wanted) * 100 > total * GAIN_PERCENT_MIN;
    (below != start && is_worth_it).then(|| place_mm(samples, below, bounds, axis))
}

/// A coordinate with this many of the sorted samples below it.
fn place_mm(samples: &[WorkSample], below: usize, bounds: Region, axis: usize) -> i64 {
    let lower_mm = samples[..below].last().map_or(bounds.lo_mm[axis], |it| it.position_mm[axis]);
    match (lower_mm, samples.get(below).map_or(bounds.hi_mm[axis], |it| it.position_mm[axis])) {
        (i64::MIN, i64::MAX) => 0,
        (i64::MIN, upper_mm) => upper_mm.saturating_sub(CLEARANCE_MM),
        (_, i64::MAX) => lower_mm.saturating_add(CLEARANCE_MM),
        (_, upper_mm) => lower_mm.midpoint(upper_mm).max(lower_mm + 1),
    }
}

impl KdTree {
    /// The tree that gives these regions. None, if no straight line parts some of them from the rest.
    fn of(regions: &[(NodeId, Region)]) -> Option<Self> {
        if let [(node, _)] = regions {
            return Some(Self::Whole(*node));
        }
        let below =
            |&(axis, at_mm): &(usize, i64)| regions.iter().filter(|it| it.1.hi_mm[axis] <= at_mm).count();
        let is_clean = |line @ &(axis, at_mm): &(usize, i64)| {
            below(line) > 0
                && regions.iter().all(|(_, it)| it.hi_mm[axis] <= at_mm || it.lo_mm[axis] >= at_mm)
        };
        let lines = regions.iter().flat_map(|(_, it)| [(0, it.lo_mm.x), (1, it.lo_mm.y)]).filter(is_clean);
        let (axis, at_mm) = lines.min_by_key(|line| ((2 * below(line)).abs_diff(regions.len()), *line))?;
        let (low, high): (Vec<_>, Vec<_>) = regions.iter().partition(|it| it.1.hi_mm[axis] <= at_mm);
        Some(Self::Cut { axis, at_mm, halves: Box::new([Self::of(&low)?, Self::of(&high)?]) })
    }

    /// How many of `nodes` have a region in it.
    fn count(&self, nodes: NodeSet) -> u64 {
        match self {
            Self::Whole(node) => nodes.has(*node).into(),
            Self::Cut { halves, .. } => halves.iter().map(|half| half.count(nodes)).sum(),
        }
    }

    /// Calls `change` on each subtree from the top down, with its bounds and its samples.
    fn visit(
        &mut self,
        bounds: Region,
        samples: &mut [WorkSample],
        change: &mut impl FnMut(&mut Self, Region, &mut [WorkSample]),
    ) {
        change(self, bounds, samples);
        if let Self::Cut { axis, at_mm, halves } = self {
            // A cut higher up may have moved past this one, and each region must keep at least a millimetre.
            let room_mm = halves.each_ref().map(|half| half.count(NodeSet::ALL) as i64);
            *at_mm = (*at_mm)
                .min(bounds.hi_mm[*axis].saturating_sub(room_mm[1]))
                .max(bounds.lo_mm[*axis].saturating_add(room_mm[0]));
            let below = sort_along(samples, *axis, *at_mm);
            let [low, high] = cut(bounds, *axis, *at_mm);
            let (lower, upper) = samples.split_at_mut(below);
            halves[0].visit(low, lower, change);
            halves[1].visit(high, upper, change);
        }
    }
}

/// The regions after `change` has visited each subtree. None, if they are the same or are not made of cuts.
fn redraw(
    map: &RegionMap,
    samples: &mut [WorkSample],
    mut change: impl FnMut(&mut KdTree, Region, &mut [WorkSample]),
) -> Option<RegionMap> {
    let mut tree = tree_of(map)?;
    let mut regions = vec![Region::NONE; map.nodes().len()];
    tree.visit(Region::ALL, samples, &mut change);
    tree.visit(Region::ALL, &mut [], &mut |part, bounds, _| {
        if let KdTree::Whole(NodeId(number)) = *part {
            regions.resize(regions.len().max(usize::from(number) + 1), Region::NONE);
            regions[usize::from(number)] = bounds;
        }
    });
    RegionMap::new(regions, map.margin_mm()).ok().filter(|new| new != map)
}

/// Whether regions form a k-d tree, without which their borders cannot be moved.
pub fn is_made_of_cuts(map: &RegionMap) -> bool {
    tree_of(map).is_some()
}

fn tree_of(map: &RegionMap) -> Option<KdTree> {
    let held = map.nodes().filter(|&node| map.has(node));
    KdTree::of(&held.map(|node| (node, *map.region(node))).collect::<Vec<_>>())
}

/// The node whose region has the most work, and how much.
pub(super) fn busiest(map: &RegionMap, samples: &[WorkSample]) -> (NodeId, u64) {
    let mut works = vec![0; map.nodes().len()];
    samples.iter().for_each(|it| works[usize::from(map.owner(it.position_mm).0)] += it.work);
    map.nodes().zip(works).filter(|it| map.has(it.0)).max_by_key(|it| it.1).unwrap_or_default()
}

/// A step towards equal work in every region.
pub(super) fn even_out(map: &RegionMap, samples: &mut [WorkSample], bodies_max: u64) -> Option<RegionMap> {
    redraw(map, samples, |part, bounds, samples| {
        if let KdTree::Cut { axis, at_mm, halves } = part {
            let shares = halves.each_ref().map(|half| half.count(NodeSet::ALL));
            *at_mm = walk(samples, bounds, (*axis, *at_mm), shares, bodies_max).unwrap_or(*at_mm);
        }
    })
}

/// Gives a node a first part of the busiest region, cut across the way in which its work is spread widest.
pub(super) fn make_room(
    map: &RegionMap,
    samples: &mut [WorkSample],
    newcomer: NodeId,
    bodies_max: u64,
) -> Option<RegionMap> {
    let mut donor = Some(busiest(map, samples).0);
    redraw(map, samples, |part, bounds, samples| {
        let Some(donor) = donor.take_if(|donor| matches!(part, KdTree::Whole(node) if node == donor)) else {
            return;
        };
        let mut breadth_mm = |axis: usize| {
            sort_along(samples, axis, 0);
            let mut sums = samples.iter().scan(0, |sum, it| {
                *sum += it.work;
                Some((*sum, it.position_mm[axis]))
            });
            let quartiles_mm =
                [1, 3].map(|quarters| sums.find(|it| 4 * it.0 >= quarters * work_of(samples)).map(|it| it.1));
            let spread_mm = quartiles_mm[0].zip(quartiles_mm[1]).map_or(0, |(low, high)| high.abs_diff(low));
            (spread_mm, bounds.hi_mm[axis].abs_diff(bounds.lo_mm[axis]))
        };
        let axis = usize::from(breadth_mm(1) > breadth_mm(0));
        let at_mm = walk(samples, bounds, (axis, bounds.hi_mm[axis]), [1, 1], bodies_max)
            .unwrap_or_else(|| place_mm(samples, samples.len(), bounds, axis));
        *part =
            KdTree::Cut { axis, at_mm, halves: Box::new([KdTree::Whole(donor), KdTree::Whole(newcomer)]) };
    })
}

/// A step towards only the nodes that `stay` having regions.
pub(super) fn take_over(
    map: &RegionMap,
    samples: &mut [WorkSample],
    stay: NodeSet,
    bodies_max: u64,
) -> Option<RegionMap> {
    redraw(map, samples, |part, bounds, samples| {
        let KdTree::Cut { axis, at_mm, halves } = part else { return };
        let shares = halves.each_ref().map(|half| half.count(stay));
        let Some(kept) =
            [[true, false], [false, true]].iter().position(|it| *it == shares.map(|count| count > 0))
        else {
            return;
        };
        let below = sort_along(samples, *axis, *at_mm);
        let left: u64 = [&samples[below..], &samples[..below]][kept].iter().map(|it| it.bodies).sum();
        match walk(samples, bounds, (*axis, *at_mm), shares, bodies_max).filter(|_| left > bodies_max) {
            Some(nearer_mm) => *at_mm = nearer_mm,
            None => *part = std::mem::replace(&mut halves[kept], KdTree::Whole(NodeId(0))),
        }
    })
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};
    use rand_pcg::Pcg64;
    use stigma_protocol::I64Vec2;

    use super::*;

    const STEP: u64 = 500;

    /// Takes steps until there is none, and checks that each is small.
    fn settle(
        map: &mut RegionMap,
        samples: &mut [WorkSample],
        mut step: impl FnMut(&RegionMap, &mut [WorkSample]) -> Option<RegionMap>,
    ) {
        for _ in 0..500 {
            let Some(next) = step(map, samples) else { return };
            let moved = samples.iter().filter(|it| map.owner(it.position_mm) != next.owner(it.position_mm));
            assert!(moved.map(|it| it.bodies).sum::<u64>() <= STEP * next.nodes().len() as u64);
            *map = next;
        }
        panic!("the borders never come to rest");
    }

    #[test]
    fn clumps_anywhere_are_shared_evenly_in_small_steps_as_nodes_come_and_go() {
        for seed in 0..12 {
            let mut random = Pcg64::seed_from_u64(seed);
            let mut samples = Vec::new();
            for _ in 0..random.random_range(1..4) {
                let far_mm = 10_i64.pow(random.random_range(3..19));
                let width_mm = 10_i64.pow(random.random_range(4..12));
                let mut point =
                    |mm: i64| I64Vec2::new(random.random_range(-mm..mm), random.random_range(-mm..mm));
                let centre_mm = point(far_mm);
                samples.extend((0..300).map(|n| WorkSample {
                    position_mm: centre_mm + point(width_mm),
                    work: 10 + n % 7,
                    bodies: 10,
                }));
            }
            let mut map = RegionMap::new(vec![Region::ALL], 1000).unwrap();
            let mut stay = NodeSet::from_iter([NodeId(0)]);
            let changes = (1..7).map(|it| (it, true)).chain([3, 0, 6, 1, 2, 5].map(|it| (it, false)));
            for (node, is_joining) in changes.map(|it| (NodeId(it.0), it.1)) {
                stay.set(node, is_joining);
                if is_joining {
                    settle(&mut map, &mut samples, |map, samples| {
                        make_room(map, samples, node, STEP).filter(|_| !map.has(node))
                    });
                } else {
                    settle(&mut map, &mut samples, |map, samples| take_over(map, samples, stay, STEP));
                }
                settle(&mut map, &mut samples, |map, samples| even_out(map, samples, STEP));
                assert!(map.nodes().all(|node| map.has(node) == stay.has(node)));
                let mean = work_of(&samples) as f64 / stay.iter().count() as f64;
                assert!((busiest(&map, &samples).1 as f64) < 1.15 * mean, "seed {seed}, node {node}");
            }
            assert_eq!(*map.region(NodeId(4)), Region::ALL);
        }
    }

    #[test]
    fn sixty_four_nodes_each_get_a_region_of_an_empty_plane_or_of_one_point() {
        for mut samples in
            [vec![], vec![WorkSample { position_mm: I64Vec2::splat(7), work: 9000, bodies: 9000 }]]
        {
            let mut map = RegionMap::new(vec![Region::ALL], 1000).unwrap();
            for node in (1..64).map(NodeId) {
                map = make_room(&map, &mut samples, node, STEP).unwrap();
            }
            assert!(map.nodes().len() == 64 && map.nodes().all(|node| map.has(node)));
        }
    }
}
