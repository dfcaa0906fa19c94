//! Where players may look, unless their game says otherwise.

/// What the operator's settings say of where players may look.
#[derive(Clone, Copy, Debug)]
pub struct ViewPolicy {
    /// The range of a client that has asked for no view, and the most that it can ask for.
    pub range_mm: i64,
    /// Whether a view may have any centre and any range.
    pub is_open: bool,
}

impl Default for ViewPolicy {
    fn default() -> Self {
        Self { range_mm: 100_000_000, is_open: false }
    }
}
