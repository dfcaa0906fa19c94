//! The boxes of an island's new legs, which the broadphase knows nothing of. They are kept in static BVHs of
//! doubling sizes, the logarithmic method of Bentley and Saxe.

use crate::physics::broadphase::{Bvh, SweptAabb};

const RECENT_MAX: usize = 32;

/// Names a leg by its body, and by how often that body had been deflected.
#[derive(Clone, Copy)]
pub(super) struct Leg {
    pub body: usize,
    pub version: u32,
}

#[derive(Default)]
pub(super) struct Legs {
    /// Every leg there has been, for telling whether two islands cross.
    all: Vec<SweptAabb>,
    /// Each tree is at most half the size of the one before.
    trees: Vec<Bvh<Leg>>,
    recent: Vec<(SweptAabb, Leg)>,
}

impl Legs {
    /// Adds a leg. Those that are not `is_current` may be dropped.
    pub(super) fn push(&mut self, swept: SweptAabb, leg: Leg, is_current: impl Fn(Leg) -> bool) {
        self.all.push(swept);
        self.recent.push((swept, leg));
        if self.recent.len() < RECENT_MAX {
            return;
        }
        self.recent.retain(|&(_, leg)| is_current(leg));
        if self.recent.len() >= RECENT_MAX / 2 {
            while let Some(tree) = self.trees.pop_if(|tree| tree.len() < 2 * self.recent.len()) {
                self.recent.extend(tree.entries().filter(|&(_, leg)| is_current(leg)));
            }
            self.trees.push(self.recent.drain(..).collect());
        }
    }

    /// Visits the legs that are `wanted`, and whose boxes pass `test`.
    pub(super) fn search(
        &self,
        test: &impl Fn(&SweptAabb) -> bool,
        is_wanted: &impl Fn(Leg) -> bool,
        visit: &mut impl FnMut(Leg),
    ) {
        self.trees.iter().for_each(|tree| tree.search_among(test, is_wanted, visit));
        self.recent
            .iter()
            .filter(|(swept, leg)| is_wanted(*leg) && test(swept))
            .for_each(|&(_, leg)| visit(leg));
    }

    pub(super) fn bounds(&self) -> Option<SweptAabb> {
        self.all.iter().copied().reduce(|all, swept| all.union(&swept))
    }

    /// Whether any leg of this island comes near a leg of the other.
    pub(super) fn cross(&self, other: &Self) -> bool {
        let (few, many) = if self.all.len() <= other.all.len() { (self, other) } else { (other, self) };
        if few.all.len() <= RECENT_MAX {
            return few.all.iter().any(|ours| many.all.iter().any(|theirs| ours.overlap(theirs).is_some()));
        }
        let tree: Bvh<()> = few.all.iter().map(|&swept| (swept, ())).collect();
        many.all.iter().any(|theirs| {
            let mut found = false;
            tree.search(&|ours| ours.overlap(theirs).is_some(), &mut |()| found = true);
            found
        })
    }
}
