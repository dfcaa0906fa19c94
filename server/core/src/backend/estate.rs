//! What a node that has drained leaves behind.

use serde::{Deserialize, Serialize};
use stigma_protocol::Component;
use stigma_zones::Packed;
use stigma_zones::versioning::Rewrite;

/// The components of [`Holder::Node`](stigma_zones::Holder::Node) of a node that has left its cluster.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Estate {
    pub(crate) node: String,
    pub(crate) components: Vec<Packed>,
}

impl Estate {
    /// The name of that node.
    pub fn node(&self) -> &str {
        &self.node
    }

    /// Takes a component out, if there is one of this type.
    pub fn take<T: Component>(&mut self) -> Option<T> {
        let at = self.components.iter().position(|it| it.name() == T::NAME && it.version() == T::VERSION)?;
        self.components[at].unpack().ok().inspect(|_| _ = self.components.remove(at))
    }

    pub(crate) fn rewrite(&mut self, rewrite: Rewrite) {
        self.components.iter_mut().for_each(rewrite);
    }
}

/// The estates that wait for their nodes to come back. It is a component of the universe, so that it outlasts any steward.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Estates(pub(crate) Vec<Estate>);

impl Component for Estates {
    const NAME: &'static str = "stigma-estates";
}
