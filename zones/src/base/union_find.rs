//! Union-find over small numbers.

/// Disjoint sets, with union by size and path halving.
#[derive(Default)]
pub(crate) struct UnionFind {
    parents: Vec<u32>,
    sizes: Vec<u32>,
}

impl UnionFind {
    pub(crate) fn new(len: usize) -> Self {
        Self { parents: (0..len as u32).collect(), sizes: vec![1; len] }
    }

    /// Adds the next number, alone.
    pub(crate) fn push(&mut self) {
        self.parents.push(self.parents.len() as u32);
        self.sizes.push(1);
    }

    #[inline]
    pub(crate) fn root(&mut self, mut item: usize) -> usize {
        while self.parents[item] as usize != item {
            self.parents[item] = self.parents[self.parents[item] as usize];
            item = self.parents[item] as usize;
        }
        item
    }

    pub(crate) fn size(&mut self, item: usize) -> usize {
        let root = self.root(item);
        self.sizes[root] as usize
    }

    /// Unites two sets. Returns the root that stays and the root that it absorbed, unless the sets were one
    /// already.
    #[inline]
    pub(crate) fn join(&mut self, one: usize, other: usize) -> Option<(usize, usize)> {
        let (one, other) = (self.root(one), self.root(other));
        let (kept, taken) = if self.sizes[one] >= self.sizes[other] { (one, other) } else { (other, one) };
        (kept != taken).then(|| {
            self.parents[taken] = kept as u32;
            self.sizes[kept] += self.sizes[taken];
            (kept, taken)
        })
    }
}
