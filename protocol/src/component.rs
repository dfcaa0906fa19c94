//! A game's own state.

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::PartId;

/// A piece of a game's state, under a name that outlives the Rust type.
///
/// Put components in a crate that the server and the client share.
///
/// ```
/// use serde::{Deserialize, Serialize};
/// use stigma_protocol::Component;
///
/// #[derive(Clone, Serialize, Deserialize)]
/// struct Fuel {
///     kg: f64,
/// }
///
/// impl Component for Fuel {
///     const NAME: &str = "fuel";
///
///     fn validate(&self) -> Result<(), String> {
///         if self.kg >= 0.0 { Ok(()) } else { Err("`kg` must be zero or more".into()) }
///     }
/// }
/// ```
///
/// # What the type may hold
///
/// A value is hashed, stored and sent as bytes with no field names. So equal values must give equal
/// bytes: use `BTreeMap`, not `HashMap`. Serde's `flatten`, `untagged`, `tag` and
/// `skip_serializing_if` need the names, so a save that would hold such a value fails. What `skip` leaves out is
/// lost on the way.
/// A value may take [`VALUE_BYTES_MAX`](crate::wire::VALUE_BYTES_MAX) and be nested 128 deep.
pub trait Component: Clone + Serialize + DeserializeOwned + Send + Sync + 'static {
    /// What scenario files, stored bytes and clients call it: up to 64 lower-case ASCII letters,
    /// digits, `_` and `-`.
    const NAME: &'static str;

    /// Raise it whenever the type's fields change, and register an upgrade from the version before. What
    /// was stored with other fields under the same version is refused.
    const VERSION: u32 = 1;

    /// Says what is wrong with a value, if anything is. It is asked when a value is read from a
    /// scenario or inserted, and not when one is changed in place.
    fn validate(&self) -> Result<(), String> {
        Ok(())
    }
}

/// A component of each of some of a body's parts. It has the name and the version of `T`, and each value goes where its part
/// does.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct ByPart<T>(pub BTreeMap<PartId, T>);

impl<T> Default for ByPart<T> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<T> FromIterator<(PartId, T)> for ByPart<T> {
    fn from_iter<I: IntoIterator<Item = (PartId, T)>>(values: I) -> Self {
        Self(values.into_iter().collect())
    }
}

impl<T: Component> Component for ByPart<T> {
    const NAME: &'static str = T::NAME;
    const VERSION: u32 = T::VERSION;

    fn validate(&self) -> Result<(), String> {
        self.0
            .iter()
            .try_for_each(|(part, value)| value.validate().map_err(|why| format!("part {part}: {why}")))
    }
}

/// For a game with no signals.
impl Component for () {
    const NAME: &'static str = "nothing";
}
