//! Questions about where bodies are.

mod nearby;

/// What queries have worked out since the last step.
#[derive(Default)]
pub(super) struct Lookup {}
