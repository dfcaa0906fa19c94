//! A list that is filled during one tick and read during the next.

/// Items from before and after the end of the last step.
pub(crate) struct DoubleBuffer<T> {
    pending: Vec<T>,
    published: Vec<T>,
}

impl<T> Default for DoubleBuffer<T> {
    fn default() -> Self {
        Self { pending: Vec::new(), published: Vec::new() }
    }
}

impl<T> DoubleBuffer<T> {
    #[inline]
    pub(crate) fn push(&mut self, item: T) {
        self.pending.push(item);
    }

    /// Adds an item as if the last step had published it.
    pub(crate) fn push_published(&mut self, item: T) {
        self.published.push(item);
    }

    /// What has been added since the last step ended.
    pub(crate) fn pending(&self) -> &[T] {
        &self.pending
    }

    pub(crate) fn pending_mut(&mut self) -> &mut [T] {
        &mut self.pending
    }

    /// What was added during the last step, and between it and the step before.
    pub(crate) fn published(&self) -> &[T] {
        &self.published
    }

    /// The published items, and then the pending ones.
    pub(crate) fn iter(&self) -> impl Iterator<Item = &T> {
        self.published.iter().chain(&self.pending)
    }

    /// Keeps only the first `count` pending items.
    pub(crate) fn truncate(&mut self, count: usize) {
        self.pending.truncate(count);
    }

    /// Ends a step: the pending items replace the published ones.
    pub(crate) fn publish(&mut self) {
        std::mem::swap(&mut self.pending, &mut self.published);
        self.pending.clear();
        // One crowded tick should not keep its memory for good.
        let capacity = 4 * self.published.len() + 1024;
        self.pending.shrink_to(capacity);
        self.published.shrink_to(capacity);
    }
}

impl<T> Extend<T> for DoubleBuffer<T> {
    fn extend<I: IntoIterator<Item = T>>(&mut self, items: I) {
        self.pending.extend(items);
    }
}
