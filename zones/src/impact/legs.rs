//! The new legs of an episode's deflected bodies, which the index knows nothing of.

use crate::broadphase::{Boxes, Swept};

const RECENT_MAX: usize = 48;

/// Whose leg, and which.
#[derive(Clone, Copy)]
pub(super) struct Leg {
    pub role: usize,
    pub version: u32,
}

#[derive(Default)]
pub(super) struct Legs {
    /// Every leg there has been, for telling whether two episodes cross.
    all: Vec<Swept>,
    /// Each at most half the size of the one before.
    trees: Vec<Boxes<Leg>>,
    recent: Vec<(Swept, Leg)>,
}

impl Legs {
    /// Adds a leg. Those that are not `is_current` may be dropped.
    pub(super) fn push(&mut self, swept: Swept, leg: Leg, is_current: impl Fn(Leg) -> bool) {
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

    /// Visits the current legs whose boxes pass `test`, and some old ones.
    pub(super) fn search(&self, test: &impl Fn(&Swept) -> bool, visit: &mut impl FnMut(Leg)) {
        self.trees.iter().for_each(|tree| tree.search(test, visit));
        self.recent.iter().filter(|(swept, _)| test(swept)).for_each(|&(_, leg)| visit(leg));
    }

    pub(super) fn bounds(&self) -> Option<Swept> {
        self.all.iter().copied().reduce(|all, swept| all.union(&swept))
    }

    /// Whether any leg here ever comes near one there.
    pub(super) fn cross(&self, other: &Self) -> bool {
        let (few, many) = if self.all.len() <= other.all.len() { (self, other) } else { (other, self) };
        if few.all.len() <= RECENT_MAX {
            return few.all.iter().any(|ours| many.all.iter().any(|theirs| ours.overlap(theirs).is_some()));
        }
        let tree: Boxes<()> = few.all.iter().map(|&swept| (swept, ())).collect();
        many.all.iter().any(|theirs| {
            let mut found = false;
            tree.search(&|ours| ours.overlap(theirs).is_some(), &mut |()| found = true);
            found
        })
    }
}
