//! Rewriting components for a build or a client that knows older versions of them.

use std::collections::BTreeMap;
use std::sync::Arc;

use stigma_protocol::Component;

use super::Packed;
use super::registry::Registry;

/// The newest version of each component that someone can read.
pub type Versions = BTreeMap<String, u32>;

/// A function that is given each component, timer and signal in something, to change.
pub type Rewrite<'a> = &'a mut dyn FnMut(&mut Packed);

pub(super) type Downgrade = Arc<dyn Fn(&Packed) -> Option<Packed> + Send + Sync>;

impl Registry {
    /// Says how to write a component for an earlier build: for a node that is yet to be upgraded, an old client,
    /// or a rollback. It is the way back from an [`upgrade`](Self::upgrade), and chains as that does.
    ///
    /// Give `None` for a value that the old type cannot stand for. Its holder is then refused by the old build.
    ///
    /// ```
    /// # use stigma_zones::*;
    /// # macro_rules! fuel { ($name:ident, $version:literal, $inner:ty) => {
    /// #     #[derive(Clone, serde::Serialize, serde::Deserialize)] struct $name($inner);
    /// #     impl Component for $name { const NAME: &str = "fuel"; const VERSION: u32 = $version; }
    /// # } }
    /// # fuel!(Tonnes, 1, u8); fuel!(Kilograms, 2, u32); fuel!(Grams, 3, u64);
    /// let mut registry = Registry::new();
    /// registry
    ///     .downgrade(|Grams(g)| u32::try_from(g / 1000).ok().map(Kilograms))
    ///     .downgrade(|Kilograms(kg)| u8::try_from(kg / 1000).ok().map(Tonnes));
    /// # let (oldest, mut packed) = ([("fuel".to_owned(), 1)].into(), Packed::new(&Grams(7_000_000))?);
    /// # assert!(versioning::Versioning::of(&registry).make_older(&mut packed, &oldest) && packed.unpack::<Tonnes>()?.0 == 7);
    /// # let mut packed = Packed::new(&Grams(700_000_000))?;
    /// # assert!(!versioning::Versioning::of(&registry).make_older(&mut packed, &oldest) && packed.version() == 3);
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// # Panics
    ///
    /// If the two have different names, or `Old`'s version is not lower than `New`'s.
    #[track_caller]
    pub fn downgrade<New: Component, Old: Component>(
        &mut self,
        convert: impl Fn(New) -> Option<Old> + Send + Sync + 'static,
    ) -> &mut Self {
        assert!(
            Old::NAME == New::NAME && Old::VERSION < New::VERSION,
            "a downgrade of `{}` must keep its name and lower its version",
            New::NAME
        );
        self.layouts.note::<Old>();
        let downgrade = move |packed: &Packed| Packed::unchecked(&convert(packed.unpack().ok()?)?).ok();
        self.downgrades.entry(New::NAME).or_default().insert(New::VERSION, Arc::new(downgrade));
        self
    }

    /// The version of each component in this build.
    pub(crate) fn versions(&self) -> Versions {
        self.components().iter().map(|it| (it.name.to_owned(), it.version)).collect()
    }

    /// Brings `packed` down to its version in `versions`, if it has one there. If that fails it is left as it was.
    pub(crate) fn make_older(&self, packed: &mut Packed, versions: &Versions) -> bool {
        let Some(&wanted) = versions.get(packed.name()).filter(|&&it| it < packed.version) else {
            return true;
        };
        let older = |it: &Packed| self.downgrades.get(it.name())?.get(&it.version)?(it);
        let found = std::iter::successors(older(packed), older).find(|it| it.version <= wanted);
        found.map(|found| *packed = found).is_some()
    }
}
