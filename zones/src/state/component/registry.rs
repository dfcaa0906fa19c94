//! The list of a game's components and reactions.

use std::any::{TypeId, type_name};
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

use hecs::{Entity, EntityBuilder};
use rustc_hash::FxHashMap;
use serde::de::Error as _;
use serde::{Deserializer, Serialize};
use stigma_protocol::Component;
use stigma_protocol::schema::{DescribeError, Type, Types};

use super::Packed;
use super::codec::Codec;
use super::layouts::Layouts;
use super::older::Downgrade;
use crate::base::{Error, Layer};
use crate::physics::body::{Reaction, ReactionId};
use crate::physics::reaction::{React, Reactions};

use super::parts::{FollowParts, Splits, follow_parts};
use crate::physics::body::{Aboard, SparesAssembly};
use stigma_protocol::{ByPart, Gait, Thruster};

const NAME_BYTES_MAX: usize = 64;
const COMPONENTS_MAX: usize = 4096;

type Upgrade = Arc<dyn Fn(&Packed) -> Result<Packed, Error> + Send + Sync>;

/// Which clients are sent a component.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Audience {
    /// None: it stays on the server.
    Nobody,
    /// The player who holds it, or who owns the body that holds it.
    Owner,
    /// Every player who sees the body. The node's goes to all players, and a player's to them alone.
    Everyone,
    /// Those of `Everyone` whom the game's hook `shows` chooses, such as a team.
    Chosen,
}

/// One registered component.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct Registration {
    /// Its [`Component::NAME`].
    pub name: &'static str,
    /// Its [`Component::VERSION`].
    pub version: u32,
    /// Who is sent it.
    pub audience: Audience,
    pub(crate) codec: Codec,
    /// Set for a component of parts.
    pub(crate) follow_parts: Option<FollowParts>,
}

/// The components and reactions that a game has. A universe holds only what is registered, so that
/// it can hash, store and send all that it holds.
///
/// ```
/// use serde::{Deserialize, Serialize};
/// use stigma_zones::{Audience, Component, Registry};
///
/// #[derive(Clone, Serialize, Deserialize)]
/// struct OldHealth(u8);
///
/// impl Component for OldHealth {
///     const NAME: &str = "health";
/// }
///
/// #[derive(Clone, Serialize, Deserialize)]
/// struct Health {
///     hull: u32,
///     shield: u32,
/// }
///
/// impl Component for Health {
///     const NAME: &str = "health";
///     const VERSION: u32 = 2;
/// }
///
/// let mut registry = Registry::new();
/// registry
///     .add::<Health>(Audience::Everyone)
///     .upgrade(|OldHealth(hull)| Health { hull: hull.into(), shield: 0 })
///     .retire("paint");
/// ```
#[derive(Clone)]
pub struct Registry {
    components: Vec<Registration>,
    by_name: BTreeMap<&'static str, usize>,
    by_type: FxHashMap<TypeId, usize>,
    upgrades: BTreeMap<&'static str, BTreeMap<u32, Upgrade>>,
    pub(super) downgrades: BTreeMap<&'static str, BTreeMap<u32, Downgrade>>,
    retired: BTreeSet<&'static str>,
    pub(super) layouts: Layouts,
    pub(crate) reactions: Reactions,
    reaction_names: Vec<&'static str>,
    layers: Vec<(&'static str, Layer)>,
}

impl Default for Registry {
    fn default() -> Self {
        let mut registry = Self {
            components: Vec::new(),
            by_name: BTreeMap::new(),
            by_type: FxHashMap::default(),
            upgrades: BTreeMap::new(),
            downgrades: BTreeMap::new(),
            retired: BTreeSet::new(),
            layouts: Layouts::default(),
            reactions: Reactions::default(),
            reaction_names: Vec::new(),
            layers: Vec::new(),
        };
        registry
            .add_reserved::<Aboard>(Audience::Nobody)
            .add::<Gait>(Audience::Owner)
            .add::<SparesAssembly>(Audience::Nobody)
            .add::<Splits>(Audience::Nobody)
            .add_for_parts::<Thruster>(Audience::Everyone);
        registry
    }
}

impl Registry {
    /// One with only the engine's own: [`Gait`], [`SparesAssembly`], [`Splits`] and [`Thruster`].
    pub fn new() -> Self {
        Self::default()
    }

    /// Registers a component. To register the same type again changes only its audience.
    ///
    /// # Panics
    ///
    /// If its name is malformed, retired or that of another type, if it starts with `stigma-`, or if
    /// there are 4,096 already.
    #[track_caller]
    pub fn add<T: Component>(&mut self, audience: Audience) -> &mut Self {
        assert!(!is_reserved(T::NAME), "names that start with `stigma-` are kept for Stigma itself");
        self.add_reserved::<T>(audience)
    }

    /// Registers a component of parts. A body holds its parts' values as one [`ByPart<T>`], and each goes where its part does.
    ///
    /// # Panics
    ///
    /// As [`add`](Self::add) does.
    #[track_caller]
    pub fn add_for_parts<T: Component>(&mut self, audience: Audience) -> &mut Self {
        let index = self.add::<ByPart<T>>(audience).by_name[T::NAME];
        self.components[index].follow_parts = Some(follow_parts::<T>);
        self
    }

    /// For the server's own state, which no command or scenario can touch.
    #[track_caller]
    pub(crate) fn add_reserved<T: Component>(&mut self, audience: Audience) -> &mut Self {
        if let Some(index) = self.index_of::<T>() {
            self.components[index].audience = audience;
            return self;
        }
        check_name(T::NAME);
        let is_taken = self.by_name.contains_key(T::NAME) || self.retired.contains(T::NAME);
        assert!(
            !is_taken,
            "the component name `{}` is taken, so {} needs another",
            T::NAME,
            type_name::<T>()
        );
        assert!(self.components.len() < COMPONENTS_MAX, "there can be at most {COMPONENTS_MAX} components");
        self.layouts.note::<T>();
        self.by_name.insert(T::NAME, self.components.len());
        self.by_type.insert(TypeId::of::<T>(), self.components.len());
        self.components.push(Registration {
            name: T::NAME,
            version: T::VERSION,
            audience,
            codec: Codec::of::<T>(),
            follow_parts: None,
        });
        self
    }

    /// Says how to read bytes that an earlier build wrote. `Old` is a copy of the type as it was
    /// then. Upgrades chain, and `New` may have another name.
    ///
    /// # Panics
    ///
    /// If `New`'s version is not higher than `Old`'s.
    #[track_caller]
    pub fn upgrade<Old: Component, New: Component>(
        &mut self,
        convert: impl Fn(Old) -> New + Send + Sync + 'static,
    ) -> &mut Self {
        // A rising version keeps a chain of upgrades from being a circle.
        assert!(Old::VERSION < New::VERSION, "an upgrade of `{}` must raise its version", Old::NAME);
        self.layouts.note::<Old>();
        let upgrade = move |packed: &Packed| Packed::unchecked(&convert(packed.unpack()?));
        self.upgrades.entry(Old::NAME).or_default().insert(Old::VERSION, Arc::new(upgrade));
        self
    }

    /// Says that a component of an earlier build is to be dropped wherever its bytes are read.
    /// Otherwise an unknown component is an error, so that nothing is lost by mistake.
    ///
    /// # Panics
    ///
    /// If a component of that name is registered.
    #[track_caller]
    pub fn retire(&mut self, name: &'static str) -> &mut Self {
        assert!(!self.by_name.contains_key(name), "the component `{name}` is both registered and retired");
        self.retired.insert(name);
        self
    }

    /// Registers one of the game's own reactions, under the name by which scenario files call it.
    ///
    /// # Panics
    ///
    /// If the name is malformed or taken, or there are 65,536 already.
    #[track_caller]
    pub fn add_reaction(&mut self, name: &'static str, reaction: impl React) -> &mut Self {
        check_name(name);
        assert!(self.reaction(name).is_none(), "the reaction name `{name}` is taken");
        assert!(self.reaction_names.len() <= usize::from(u16::MAX), "there can be at most 65,536 reactions");
        self.reactions.0.push(Arc::new(reaction));
        self.reaction_names.push(name);
        self
    }

    /// Gives a layer the name by which scenario files call it. A scenario's other layers get the numbers that are left.
    ///
    /// ```
    /// use stigma_zones::{Layer, Registry};
    ///
    /// const SHIPS: Layer = Layer::new(1).unwrap();
    ///
    /// Registry::new().add_layer("ships", SHIPS);
    /// ```
    ///
    /// # Panics
    ///
    /// If the name or the layer is taken. Layer 0 is `default`.
    #[track_caller]
    pub fn add_layer(&mut self, name: &'static str, layer: Layer) -> &mut Self {
        let taken = self.layers().find(|&(theirs, its)| theirs == name || its == layer);
        if let Some((theirs, its)) = taken {
            panic!(
                "the layer `{name}` cannot be number {}: `{theirs}` is number {}",
                layer.number(),
                its.number()
            );
        }
        self.layers.push((name, layer));
        self
    }

    /// Every layer that has a name in code, `default` first.
    pub fn layers(&self) -> impl Iterator<Item = (&'static str, Layer)> {
        [("default", Layer::default())].into_iter().chain(self.layers.iter().copied())
    }

    /// The reaction with this name, built in or registered.
    pub fn reaction(&self, name: &str) -> Option<Reaction> {
        self.reactions().find_map(|(theirs, reaction)| (theirs == name).then_some(reaction))
    }

    /// Every reaction with its name, the built-in ones first.
    pub fn reactions(&self) -> impl Iterator<Item = (&'static str, Reaction)> {
        let built_in = [
            ("bounce", Reaction::Bounce),
            ("merge", Reaction::Merge),
            ("vanish", Reaction::Vanish),
            ("pass", Reaction::Pass),
        ];
        let own = self.reaction_names.iter().enumerate();
        built_in.into_iter().chain(own.map(|(id, &name)| (name, Reaction::Own(ReactionId(id as u16)))))
    }

    /// Every component, in the order in which they were added.
    pub fn components(&self) -> &[Registration] {
        &self.components
    }

    /// The layouts of every version that this build can read or write.
    pub(crate) fn layouts(&self) -> &Layouts {
        &self.layouts
    }

    /// Reads a value of the component `name` from a format with field names, such as TOML or JSON.
    pub fn read<'de, D: Deserializer<'de>>(&self, name: &str, from: D) -> Result<Packed, D::Error> {
        let read = self.components[self.index(name).map_err(D::Error::custom)?].codec.read;
        read(&mut <dyn erased_serde::Deserializer>::erase(from)).map_err(D::Error::custom)
    }

    /// The value in `packed`, for writing in a format with field names.
    pub fn show(&self, packed: &Packed) -> Result<impl Serialize + use<>, Error> {
        (self.components[self.index(packed.name())?].codec.show)(packed)
    }

    /// `packed` in its registered version. A retired one gives nothing.
    pub(crate) fn upgraded(&self, packed: &Packed) -> Result<Option<Packed>, Error> {
        Ok(self.current(packed)?.map(|(_, packed)| packed))
    }

    /// Several in their registered versions, without the retired ones.
    pub(crate) fn all_upgraded(&self, all: &[Packed]) -> Result<Vec<Packed>, Error> {
        all.iter().filter_map(|packed| self.upgraded(packed).transpose()).collect()
    }

    /// The values of these components, ready to be put on an entity. Retired ones are left out.
    pub(crate) fn unpack(&self, components: &[Packed]) -> Result<EntityBuilder, Error> {
        let mut builder = EntityBuilder::new();
        for packed in components {
            if let Some((index, packed)) = self.current(packed)? {
                (self.components[index].codec.unpack)(&packed, &mut builder)?;
            }
        }
        Ok(builder)
    }

    /// Refuses a value that this build cannot read.
    pub(crate) fn check_readable(&self, packed: &Packed) -> Result<(), Error> {
        self.unpack(std::slice::from_ref(packed)).map(drop)
    }

    /// All of an entity's components as bytes, the server's own included.
    pub(crate) fn pack_all(&self, entity: hecs::EntityRef) -> Result<Vec<Packed>, Error> {
        self.components.iter().filter_map(|kind| (kind.codec.pack)(entity)).collect()
    }

    /// Takes every registered component off an entity.
    pub(crate) fn strip(&self, world: &mut hecs::World, entity: Entity) {
        self.components.iter().for_each(|kind| _ = (kind.codec.remove)(world, entity));
    }

    pub(crate) fn own_reactions(&self) -> &[&'static str] {
        &self.reaction_names
    }

    pub(crate) fn index(&self, name: &str) -> Result<usize, Error> {
        self.by_name.get(name).copied().ok_or_else(|| Error::Unregistered(name.to_owned()))
    }

    pub(crate) fn index_of<T: Component>(&self) -> Option<usize> {
        self.by_type.get(&TypeId::of::<T>()).copied()
    }

    pub(crate) fn require<T: Component>(&self) -> Result<usize, Error> {
        self.index_of::<T>().ok_or_else(|| Error::Unregistered(T::NAME.to_owned()))
    }

    pub(crate) fn has_type(&self, id: TypeId) -> bool {
        self.by_type.contains_key(&id)
    }

    /// `packed` in its registered version, with its place in the list. A retired one gives nothing.
    pub(crate) fn current(&self, packed: &Packed) -> Result<Option<(usize, Packed)>, Error> {
        let mut packed = packed.clone();
        loop {
            let index = self.index(packed.name());
            if let Ok(index) = index
                && self.components[index].version == packed.version
            {
                return Ok(Some((index, packed)));
            }
            match self.upgrades.get(packed.name()).and_then(|upgrades| upgrades.get(&packed.version)) {
                Some(upgrade) => packed = upgrade(&packed)?,
                None if self.retired.contains(packed.name()) => return Ok(None),
                None => {
                    let (theirs, ours) = (packed.version, self.components[index?].version);
                    let why = format!("there is no upgrade from version {theirs} to this build's {ours}");
                    return Err(Error::component(packed.name(), why));
                }
            }
        }
    }
}

/// Whether only Stigma may set a component of this name.
pub(crate) fn is_reserved(name: &str) -> bool {
    name.starts_with("stigma-")
        && ![Gait::NAME, SparesAssembly::NAME, Splits::NAME, Thruster::NAME].contains(&name)
}

#[track_caller]
fn check_name(name: &str) {
    let is_allowed = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || b"_-".contains(&byte);
    assert!(
        (1..=NAME_BYTES_MAX).contains(&name.len()) && name.bytes().all(is_allowed),
        "{name:?} is not a name: use up to {NAME_BYTES_MAX} lower-case ASCII letters, digits, `_` and `-`"
    );
}

impl Registration {
    /// Describes its type, as [`Types::describe`] does.
    pub fn describe(&self, types: &mut Types) -> Result<Type, DescribeError> {
        (self.codec.describe)(types)
    }

    /// Whether it is the server's own, and not the game's.
    pub fn is_reserved(&self) -> bool {
        is_reserved(self.name)
    }
}

impl fmt::Debug for Registration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} v{} for {:?}", self.name, self.version, self.audience)
    }
}

impl fmt::Debug for Registry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Registry");
        fields.field("components", &self.components).field("reactions", &self.reaction_names);
        fields.finish_non_exhaustive()
    }
}
