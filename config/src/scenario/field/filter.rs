//! Which bodies a field must keep clear of.

use stigma_zones::{BodySpec, Reaction};

/// Whether the two would do anything to each other if they met, leaving parents aside.
pub(super) fn can_hit(one: &BodySpec, other: &BodySpec) -> bool {
    let passes = |one: &BodySpec, other: &BodySpec| {
        // A game's own reaction may outrank `pass`, and merge or remove the two.
        let is_unopposed = one.reaction == Reaction::Pass && !matches!(other.reaction, Reaction::Own(_));
        one.trigger || one.ignores.contains(other.layer) || is_unopposed
    };
    !passes(one, other) && !passes(other, one)
}
