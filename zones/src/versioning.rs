//! For a server: components as other builds of a game have them, in saves, on other nodes and in clients.
//!
//! This module is for Stigma's own crates, and may change with any release.

use stigma_protocol::Component;

use crate::base::Error;
use crate::state::component::{Audience, Packed, Registry};

pub use crate::state::component::{Layouts, Rewrite, Versions};

/// Converts components between this build's versions and others.
#[derive(Clone, Copy, Debug)]
pub struct Versioning<'a> {
    registry: &'a Registry,
}

impl<'a> Versioning<'a> {
    /// The conversions that `registry` has.
    pub fn of(registry: &'a Registry) -> Self {
        Self { registry }
    }

    /// The version of each component in this build.
    pub fn versions(self) -> Versions {
        self.registry.versions()
    }

    /// The layouts of every version that this build can read or write.
    pub fn layouts(self) -> &'a Layouts {
        self.registry.layouts()
    }

    /// `packed` in this build's version. A retired component gives nothing.
    pub fn upgraded(self, packed: &Packed) -> Result<Option<Packed>, Error> {
        self.registry.upgraded(packed)
    }

    /// Several components in this build's versions, without the retired ones.
    pub fn all_upgraded(self, all: &[Packed]) -> Result<Vec<Packed>, Error> {
        self.registry.all_upgraded(all)
    }

    /// Brings `packed` down to its version in `versions`, if it has one there. If that fails it returns
    /// `false`, and `packed` is left as it was.
    pub fn make_older(self, packed: &mut Packed, versions: &Versions) -> bool {
        self.registry.make_older(packed, versions)
    }
}

/// Registers a component of the server's own. Its name starts with `stigma-`, no command or scenario can
/// touch it, and its versions are those of the storage format.
#[track_caller]
pub fn add_reserved<T: Component>(registry: &mut Registry, audience: Audience) {
    registry.add_reserved::<T>(audience);
}
