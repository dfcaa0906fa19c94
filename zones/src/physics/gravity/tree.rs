//! Many sources as a k-d tree of cells, of which a distant one pulls as a mass and a quadrupole (Barnes and Hut, 1986).
//!
//! The tree is built afresh in each tick that needs it, from the sources' offsets from the first of them. So its cells
//! move with the sources, and it is the same in every frame.

use glam::DVec2;

use super::attractor::Attractor;
use crate::base::TickClock;
use crate::physics::body::MotionState;

/// A cell pulls as one if its radius is under this share of its distance.
const OPENING_RATIO: f64 = 0.3;
/// A cell counts as larger by this share of its offset from the first source, so that the rounding of that is lost in
/// the tree's own error.
const ROUNDING_SHARE: f64 = 1e-12;

/// The most that any source of a cell differs from its centre of mass.
#[derive(Clone, Copy, Default)]
pub(super) struct Extent {
    pub radius_m: f64,
    pub speed_m_s: f64,
    pub acceleration_m_s2: f64,
}

/// What a walk reads of a cell or of one source. It fills a cache line.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
struct Node {
    /// Its centre of mass in the middle of the tick, from the first source's line.
    centre_m: DVec2,
    strength_m3_s2: f64,
    /// It pulls as one from the first of these squared distances to the second, and beyond the third not at all.
    limits_m2: [f32; 3],
    /// The second moments of its mass, over that mass: the mean squared distance, and the mean square of the offset as
    /// a complex number, which says how it is stretched.
    round_m2: f32,
    stretch_m2: glam::Vec2,
    /// The first node that is not below it.
    skip: u32,
    /// The place of its source, or of its cell.
    item: u32,
    is_cell: bool,
}

/// What a walk of the tree finds.
pub(super) enum Part<'a> {
    /// A source, by its place among all.
    Source(usize),
    /// A cell that pulls as one or is wholly out of range, with what its quadrupole adds. It has the longest range and
    /// the largest core of its sources.
    Cell(&'a Attractor, Extent, DVec2),
}

/// How a node counts for a body.
enum Verdict {
    OutOfRange,
    OneMass,
    TooNear,
}

#[derive(Default)]
pub(super) struct SourceTree {
    origin: Attractor,
    /// Depth first.
    nodes: Vec<Node>,
    cells: Vec<(Attractor, Extent)>,
}

impl Node {
    /// The pull of its mass, and what its quadrupole adds, on a body that it is `offset_m` from.
    #[inline(always)]
    fn pulls_m_s2(&self, offset_m: DVec2) -> [DVec2; 2] {
        let inverse_per_m2 = 1.0 / offset_m.length_squared();
        let factor_per_s2 = self.strength_m3_s2 * inverse_per_m2 * inverse_per_m2.sqrt();
        let turned_m3 = self.stretch_m2.as_dvec2().rotate(DVec2::new(offset_m.x, -offset_m.y));
        let along_m2 = f64::from(self.round_m2) + 5.0 * turned_m3.dot(offset_m) * inverse_per_m2;
        [
            offset_m * factor_per_s2,
            (offset_m * along_m2 - 2.0 * turned_m3) * (0.75 * factor_per_s2 * inverse_per_m2),
        ]
    }
}

impl SourceTree {
    /// A tree of the `sources` at `places`, of which there is at least one.
    pub(super) fn new(sources: &[Attractor], places: &[usize], clock: &TickClock) -> Self {
        let Attractor { position, velocity_mm_s, .. } = sources[places[0]];
        let mut tree = Self {
            origin: Attractor { position, velocity_mm_s, ..Attractor::default() },
            nodes: Vec::with_capacity(2 * places.len()),
            cells: Vec::with_capacity(places.len()),
        };
        let locate = |&at: &usize| (at, sources[at].position.offset_m(position, clock));
        tree.grow(&mut places.iter().map(locate).collect::<Vec<_>>(), sources, clock);
        tree
    }

    /// Adds the node of `members`, each with its offset, and all below it. Returns the node's place.
    fn grow(&mut self, members: &mut [(usize, DVec2)], sources: &[Attractor], clock: &TickClock) -> usize {
        let at = self.nodes.len();
        if let [(place, _)] = *members {
            self.nodes.push(Node { item: place as u32, ..self.node_of(&sources[place], 0.0, clock) });
            self.nodes[at].skip = at as u32 + 1;
            return at;
        }
        self.nodes.push(Node::default());
        let (lo_m, hi_m) =
            members.iter().fold((DVec2::MAX, DVec2::MIN), |(lo, hi), &(_, it)| (lo.min(it), hi.max(it)));
        let (axis, half) = ((hi_m - lo_m).max_position(), members.len() / 2);
        members.select_nth_unstable_by(half, |a, b| a.1[axis].total_cmp(&b.1[axis]).then(a.0.cmp(&b.0)));
        let (left, right) = members.split_at_mut(half);
        let children = [left, right].map(|it| self.grow(it, sources, clock)).map(|child| self.nodes[child]);
        let part_of = |node: &Node| match node.is_cell {
            true => (&self.cells[node.item as usize].0, self.cells[node.item as usize].1),
            false => (&sources[node.item as usize], Extent::default()),
        };
        let (whole, mut extent, arms_m) = combine(children.each_ref().map(part_of), clock);

        // The sum of the children's radii is loose, and would open too many cells.
        let centre_m = whole.position.offset_m(self.origin.position, clock) + whole.path.0[0];
        let radius_m2 = members.iter().map(|&(_, it)| it.distance_squared(centre_m)).fold(0.0, f64::max);
        extent.radius_m = extent.radius_m.min(radius_m2.sqrt());
        let mut node = self.node_of(&whole, extent.radius_m, clock);
        for (child, arm_m) in children.into_iter().zip(arms_m) {
            let share = (child.strength_m3_s2 / whole.strength_m3_s2) as f32;
            node.round_m2 += (child.round_m2 + arm_m.length_squared() as f32) * share;
            node.stretch_m2 += (child.stretch_m2 + arm_m.rotate(arm_m).as_vec2()) * share;
        }
        self.nodes[at] =
            Node { skip: self.nodes.len() as u32, item: self.cells.len() as u32, is_cell: true, ..node };
        self.cells.push((whole, extent));
        at
    }

    fn node_of(&self, whole: &Attractor, radius_m: f64, clock: &TickClock) -> Node {
        let drift_m_s =
            (whole.velocity_mm_s.as_dvec2() - self.origin.velocity_mm_s.as_dvec2()) * 1e-3 + whole.path.0[1];
        let centre_m = whole.position.offset_m(self.origin.position, clock)
            + whole.path.0[0]
            + drift_m_s * (clock.dt_s / 2.0);
        let radius_m = radius_m + ROUNDING_SHARE * centre_m.abs().element_sum();
        let nearest_m = (radius_m / OPENING_RATIO).max(radius_m + whole.core_m);
        // The margins leave the very edge of a range to the source's own, exact test.
        let limits_m =
            [nearest_m, (whole.range_m - radius_m).max(0.0) * 0.99999, (whole.range_m + radius_m) * 1.00001];
        Node {
            centre_m,
            strength_m3_s2: whole.strength_m3_s2,
            limits_m2: limits_m.map(|it| (it * it) as f32),
            ..Node::default()
        }
    }

    /// Visits every source once: by itself, or in a cell that is far enough from a body.
    #[inline(always)]
    fn walk<'a>(
        &'a self,
        state: &MotionState,
        clock: &TickClock,
        mut visit: impl FnMut(&'a Node, DVec2, Verdict),
    ) {
        let origin_m = self.origin.offset_m(state, clock) + self.origin.drift_m_s(state) * (clock.dt_s / 2.0);
        let mut at = 0;
        while let Some(node) = self.nodes.get(at) {
            let offset_m = origin_m + node.centre_m;
            let (square_m2, [nearest_m2, farthest_m2, range_m2]) =
                (offset_m.length_squared() as f32, node.limits_m2);
            at = if square_m2 > nearest_m2 && square_m2 < farthest_m2 {
                visit(node, offset_m, Verdict::OneMass);
                node.skip as usize
            } else if square_m2 > range_m2 {
                visit(node, offset_m, Verdict::OutOfRange);
                node.skip as usize
            } else {
                if !node.is_cell {
                    visit(node, offset_m, Verdict::TooNear);
                }
                at + 1
            };
        }
    }

    /// The pull of all its sources in the middle of the tick. `exactly` gives that of one, by its place.
    pub(super) fn pull_m_s2(
        &self,
        state: &MotionState,
        clock: &TickClock,
        exactly: impl Fn(usize) -> DVec2,
    ) -> DVec2 {
        let mut sum_m_s2 = DVec2::ZERO;
        self.walk(state, clock, |node, offset_m, verdict| match verdict {
            Verdict::OneMass => sum_m_s2 += node.pulls_m_s2(offset_m).into_iter().sum::<DVec2>(),
            Verdict::TooNear => sum_m_s2 += exactly(node.item as usize),
            Verdict::OutOfRange => {}
        });
        sum_m_s2
    }

    /// The places of its sources, neighbours together.
    pub(super) fn places(&self) -> impl Iterator<Item = usize> {
        self.nodes.iter().filter(|node| !node.is_cell).map(|node| node.item as usize)
    }

    /// Visits the parts that the sources make for a body.
    #[inline(always)]
    pub(super) fn parts<'a>(
        &'a self,
        state: &MotionState,
        clock: &TickClock,
        mut visit: impl FnMut(Part<'a>),
    ) {
        self.walk(state, clock, |node, offset_m, verdict| {
            if !node.is_cell {
                return visit(Part::Source(node.item as usize));
            }
            let (whole, extent) = &self.cells[node.item as usize];
            let quadrupole_m_s2 =
                if let Verdict::OneMass = verdict { node.pulls_m_s2(offset_m)[1] } else { DVec2::ZERO };
            visit(Part::Cell(whole, *extent, quadrupole_m_s2));
        });
    }
}

/// The centre of mass of two parts, on the line of the first; its extent; and each part's offset from it.
fn combine(
    [(one, inner), (other, outer)]: [(&Attractor, Extent); 2],
    clock: &TickClock,
) -> (Attractor, Extent, [DVec2; 2]) {
    let mut apart = other.path;
    apart.0[0] += other.position.offset_m(one.position, clock);
    apart.0[1] += (other.velocity_mm_s.as_dvec2() - one.velocity_mm_s.as_dvec2()) * 1e-3;
    let strength_m3_s2 = one.strength_m3_s2 + other.strength_m3_s2;
    let (range_m, core_m) = (one.range_m.max(other.range_m), one.core_m.max(other.core_m));
    let (mut whole, share) =
        (Attractor { strength_m3_s2, range_m, core_m, ..*one }, other.strength_m3_s2 / strength_m3_s2);
    for (term, apart) in whole.path.0.iter_mut().zip(&mut apart.0) {
        *apart -= *term;
        *term += *apart * share;
    }
    let widest = |ours: f64, theirs: f64, apart: DVec2| {
        (ours + apart.length() * share).max(theirs + apart.length() * (1.0 - share))
    };
    let extent = Extent {
        radius_m: widest(inner.radius_m, outer.radius_m, apart.0[0]),
        speed_m_s: widest(inner.speed_m_s, outer.speed_m_s, apart.0[1]),
        acceleration_m_s2: widest(inner.acceleration_m_s2, outer.acceleration_m_s2, 2.0 * apart.0[2]),
    };
    (whole, extent, [apart.0[0] * -share, apart.0[0] * (1.0 - share)])
}
