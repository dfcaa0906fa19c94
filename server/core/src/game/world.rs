//! What hooks read and change.

use std::marker::PhantomData;
use std::ops::Deref;

use stigma_protocol::{BodyId, Component, Motion, PartId};
use stigma_zones::{
    Angle, Assembly, BodySpec, ByPart, Command, Holder, I64Vec2, JointId, JointSpec, Layer, Placement,
    Random, Stowed, Universe, Unstowed,
};

use super::Game;
use super::effects::CommandEffects;
use super::profile::Profiler;
use crate::cluster::RemoteOp;
use crate::error::Error;
use crate::state::GameState;

/// A universe with a game and players in it.
///
/// It derefs to the [`Universe`] for all that only reads: bodies, components, joints and queries.
/// Its own methods make the changes. Each takes effect at once, or is refused and changes nothing.
///
/// Wherever a [`Holder`] is asked for, a [`BodyId`] or a [`PlayerId`](crate::prelude::PlayerId)
/// will do.
///
/// ```
/// # use stigma_core::prelude::*;
/// # #[derive(Clone, serde::Serialize, serde::Deserialize)]
/// # struct Health(u32);
/// # impl Component for Health { const NAME: &str = "health"; }
/// /// Hurts all that is within 50 m of a mine, and removes the mine.
/// fn explode<G: Game>(world: &mut World<G>, mine: BodyId) -> Outcome {
///     let centre_mm = world.body(mine).ok_or("the mine is gone")?.position_mm();
///     for body in world.bodies_within(centre_mm, 50_000) {
///         if let Some(Health(points)) = world.get_mut(body) {
///             *points = points.saturating_sub(40);
///         }
///     }
///     Ok(world.despawn(mine)?)
/// }
/// ```
pub struct World<G> {
    pub(super) state: GameState,
    /// Only while a backend's command runs.
    pub(super) effects: Option<CommandEffects>,
    pub(crate) profiler: Profiler,
    /// Has systems visit bodies from the highest id down, which shows whether a result depends on their order.
    pub(super) is_order_reversed: bool,
    game: PhantomData<fn() -> G>,
}

impl<G> Deref for World<G> {
    type Target = Universe;

    fn deref(&self) -> &Universe {
        self.state.universe()
    }
}

impl<G> std::fmt::Debug for World<G> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("World").field(self.state.universe()).finish()
    }
}

impl<G> World<G> {
    pub(crate) fn new(state: GameState) -> Self {
        Self {
            state,
            effects: None,
            profiler: Profiler::default(),
            is_order_reversed: false,
            game: PhantomData,
        }
    }

    pub(crate) fn reverse_order(&mut self) {
        self.is_order_reversed = true;
    }

    pub(crate) fn game_state(&self) -> &GameState {
        &self.state
    }

    pub(crate) fn game_state_mut(&mut self) -> &mut GameState {
        &mut self.state
    }
}

/// # Bodies
impl<G: Game> World<G> {
    /// A `[kind.*]` of the scenario, with its components, to be changed and spawned.
    pub fn kind(&self, name: &str) -> Result<BodySpec, Error> {
        self.state.content().kind(name).cloned().ok_or_else(|| Error::NoSuchKind(name.to_owned()))
    }

    /// A layer that the scenario or the registry names.
    pub fn layer(&self, name: &str) -> Result<Layer, Error> {
        self.state.content().layer(name).ok_or_else(|| Error::NoSuchLayer(name.to_owned()))
    }

    /// Makes a body.
    pub fn spawn(&mut self, spec: BodySpec) -> Result<BodyId, Error> {
        self.admit(spec.position_mm, spec.owner)?;
        self.act(|state| state.universe_mut().spawn(spec))
    }

    /// Removes a body, with its joints, components and timers.
    pub fn despawn(&mut self, body: BodyId) -> Result<(), Error> {
        self.apply(Command::Despawn { body })
    }

    fn admit(
        &mut self,
        position_mm: stigma_protocol::I64Vec2,
        owner: Option<stigma_protocol::PlayerId>,
    ) -> Result<(), Error> {
        self.state.check_reach(position_mm).map(|()| self.state.know_owner(owner))
    }

    fn admit_all(&mut self, assembly: &Assembly) -> Result<(), Error> {
        assembly.bodies.iter().try_for_each(|spec| self.admit(spec.position_mm, spec.owner))
    }

    /// Pushes, moves, reshapes or otherwise changes a body or a joint.
    ///
    /// In a cluster, a command for a body or a player that another node has is sent there, and takes effect a few ticks
    /// later. One that names only a joint needs that to be here.
    pub fn apply(&mut self, command: Command) -> Result<(), Error> {
        match &command {
            Command::Teleport { position_mm, .. } | Command::PlaceAssembly { position_mm, .. } => {
                self.state.check_reach(*position_mm)?
            }
            Command::Spawn(spec) => self.admit(spec.position_mm, spec.owner)?,
            Command::SpawnAssembly(assembly) => self.admit_all(assembly)?,
            Command::SetOwner { owner, .. } => self.state.know_owner(*owner),
            _ => {}
        }
        let is_ours = matches!(&command, Command::AddJoint(spec) if self.holds(spec.bodies[1]));
        if let Some(holder) = command.holder().filter(|&it| !is_ours && self.state.may_be_elsewhere(it)) {
            return self.act(|state| state.post(holder, RemoteOp::Command(command)));
        }
        self.act(|state| state.universe_mut().apply(command))
    }

    /// Joins two bodies as they stand.
    pub fn add_joint(&mut self, spec: JointSpec) -> Result<JointId, Error> {
        self.act(|state| state.universe_mut().add_joint(spec))
    }

    /// Makes all of an assembly or none of it, and gives the ids of its bodies and joints in order.
    pub fn spawn_assembly(&mut self, assembly: Assembly) -> Result<(Vec<BodyId>, Vec<JointId>), Error> {
        self.admit_all(&assembly)?;
        self.act(|state| state.universe_mut().spawn_assembly(assembly))
    }

    /// Makes some parts of a body a new one, as [`Universe::break_off`] does.
    pub fn break_off(&mut self, body: BodyId, parts: &[PartId]) -> Result<BodyId, Error> {
        self.act(|state| state.universe_mut().break_off(body, parts))
    }

    /// Breaks off the parts that no longer touch, as [`Universe::split`] does.
    pub fn split(&mut self, body: BodyId) -> Result<Vec<BodyId>, Error> {
        self.act(|state| state.universe_mut().split(body))
    }

    /// Puts a body aboard another, as [`Universe::embark`] does.
    pub fn embark(
        &mut self,
        body: BodyId,
        carrier: BodyId,
        place_mm: I64Vec2,
        angle: Angle,
    ) -> Result<(), Error> {
        self.act(|state| state.universe_mut().embark(body, carrier, place_mm, angle))
    }

    /// Takes a body and what it carries out of the universe, as [`Universe::stow`] does.
    pub fn stow(&mut self, body: BodyId) -> Result<Stowed, Error> {
        self.act(|state| state.universe_mut().stow(body))
    }

    /// Brings back what was stowed, as [`Universe::unstow`] does.
    pub fn unstow(&mut self, stowed: &Stowed, at: Placement) -> Result<Unstowed, Error> {
        self.admit(at.position_mm, at.owner)?;
        self.act(|state| state.universe_mut().unstow(stowed, at))
    }
}

/// # Components
///
/// [`get`](Universe::get), [`peek`](Universe::peek), [`has`](Universe::has) and
/// [`having`](Universe::having) read them.
impl<G: Game> World<G> {
    /// Gives a body, a player or the node a component, in place of any of the same type.
    pub fn insert<T: Component>(&mut self, holder: impl Into<Holder>, value: T) -> Result<(), Error> {
        let holder = holder.into();
        self.note_component::<T>(holder, false);
        Ok(self.state.universe_mut().insert(holder, value)?)
    }

    /// Takes a component away, if the holder has it.
    pub fn remove<T: Component>(&mut self, holder: impl Into<Holder>) -> Option<T> {
        let holder = holder.into();
        self.note_component::<T>(holder, false);
        self.state.universe_mut().remove(holder)
    }

    /// Gives one of a body's parts a component, as [`Universe::insert_part`] does.
    pub fn insert_part<T: Component>(&mut self, body: BodyId, part: PartId, value: T) -> Result<(), Error> {
        self.note_component::<ByPart<T>>(body.into(), false);
        Ok(self.state.universe_mut().insert_part(body, part, value)?)
    }

    /// A part's component, to change in place.
    pub fn get_part_mut<T: Component>(&mut self, body: BodyId, part: PartId) -> Option<&mut T> {
        self.get_mut::<ByPart<T>>(body)?.0.get_mut(&part)
    }

    /// A component to change in place.
    pub fn get_mut<T: Component>(&mut self, holder: impl Into<Holder>) -> Option<&mut T> {
        let holder = holder.into();
        self.note_component::<T>(holder, false);
        self.state.universe_mut().get_mut(holder)
    }

    /// The same, for a holder that is to start from the default if it has none.
    pub fn get_or_default<T: Component + Default>(
        &mut self,
        holder: impl Into<Holder>,
    ) -> Result<&mut T, Error> {
        let holder = holder.into();
        if !self.has::<T>(holder) {
            self.state.universe_mut().insert(holder, T::default())?;
            self.note_component::<T>(holder, true);
        }
        // A ghost may have one, which can only be read here.
        self.get_mut(holder).ok_or(stigma_zones::Error::Elsewhere(holder).into())
    }

    /// Lets `change` change the component of each body that has it, in id order. It is also given the
    /// body's motion. A [`system`](Self::system) can do more, and is quicker.
    pub fn each_mut<T: Component>(&mut self, change: impl FnMut(BodyId, &Motion, &mut T)) {
        self.note_all_of::<T>();
        self.state.universe_mut().each_mut(change);
    }
}

/// # Time and chance
impl<G: Game> World<G> {
    /// The whole number of ticks that is nearest to a time.
    pub fn ticks(&self, seconds: f64) -> u64 {
        (seconds * f64::from(self.settings().tick_rate.hz())).round() as u64
    }

    /// Has [`Game::signal`] called after this many ticks, and at least one.
    ///
    /// A timer is known by its holder and its value, so to set an equal one again moves it. It goes
    /// where its holder goes, and ends with it. For a cooldown, set one and ask
    /// [`ticks_left`](Universe::ticks_left).
    pub fn set_timer(
        &mut self,
        holder: impl Into<Holder>,
        ticks: u64,
        signal: &G::Signal,
    ) -> Result<(), Error> {
        self.act(|state| state.universe_mut().set_timer(holder, ticks, signal))
    }

    /// Stops a timer, and says whether it was set.
    pub fn cancel_timer(&mut self, holder: impl Into<Holder>, signal: &G::Signal) -> bool {
        let was_set = self.state.universe_mut().cancel_timer(holder, signal);
        self.effects.iter_mut().for_each(|it| it.has_acted |= was_set);
        was_set
    }

    /// Has [`Game::signal`] called when signals are next delivered, which is once before each step.
    /// Unlike timers, equal signals all arrive.
    ///
    /// Use it to change what may be far away, such as the score of a shot's owner: that keeps each
    /// holder's state in the hands of the node that has it. From there it takes a few ticks, and arrives once.
    pub fn send(&mut self, to: impl Into<Holder>, signal: &G::Signal) -> Result<(), Error> {
        let to = to.into();
        if self.state.may_be_elsewhere(to) {
            return self.act(|state| state.post(to, RemoteOp::Signal(stigma_zones::Packed::new(signal)?)));
        }
        self.act(|state| state.universe_mut().send(to, signal))
    }

    /// A new stream of random numbers, as [`Universe::random`] gives. Name the body or player whose
    /// luck it is.
    pub fn random(&mut self, holder: impl Into<Holder>) -> Random {
        self.state.universe_mut().random(holder)
    }
}
