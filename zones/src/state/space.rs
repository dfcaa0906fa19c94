//! Which bodies were added together, to be found and removed together.

use serde::{Deserialize, Serialize};
use stigma_protocol::{BodyId, Component};

/// The bodies of one scenario that a game has added to its universe, such as an arena.
///
/// It is also a component, which each of them has. Give it to any other body that should be removed with them, and
/// take it from one that should stay. What breaks off a body is in that one's space, and what is stowed leaves it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Space(BodyId);

impl Space {
    /// The space whose first body has this id. No id is given out twice, so no two spaces are alike on any node.
    pub fn beginning_with(first: BodyId) -> Self {
        Self(first)
    }
}

impl Component for Space {
    const NAME: &'static str = "stigma-space";
}
