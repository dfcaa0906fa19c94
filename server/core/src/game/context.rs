//! What a system can read and ask for while it visits one body. The changes wait in a command buffer.

use std::cell::{Cell, RefCell};
use std::ops::Deref;

use stigma_protocol::{BodyId, Component};
use stigma_zones::{Body, BodySpec, Command, Holder, Random, pass};

use super::players::packed_notice;
use super::world::World;
use super::{Game, Outcome};
use crate::error::Error;
use crate::players::Recipients;

type Effect<G> = Box<dyn FnOnce(&mut World<G>) -> Outcome + Send>;

/// What some visits have asked for, each with the body that was being visited.
pub(super) struct Buffer<G> {
    effects: RefCell<Vec<(BodyId, Effect<G>)>>,
    /// One entry for each stream of random numbers.
    draws: RefCell<Vec<BodyId>>,
}

impl<G> Default for Buffer<G> {
    fn default() -> Self {
        Self { effects: RefCell::default(), draws: RefCell::default() }
    }
}

impl<G> Buffer<G> {
    /// Ends a pass, makes all its changes in id order, and returns the first error.
    pub(super) fn apply_all(mut buffers: Vec<Self>, world: &mut World<G>) -> Outcome {
        pass::end(world.state.universe_mut(), buffers.iter_mut().flat_map(|it| it.draws.get_mut().drain(..)));
        let mut effects: Vec<_> = buffers.into_iter().flat_map(|it| it.effects.into_inner()).collect();
        effects.sort_by_key(|&(body, _)| body);
        let mut outcome = Ok(());
        for (_, effect) in effects {
            outcome = outcome.and(effect(world));
        }
        outcome
    }

    /// An error waits its turn among the effects, so that the one returned does not depend on the threads.
    #[cold]
    fn fail(&self, body: BodyId, error: Box<dyn std::error::Error + Send + Sync>) {
        self.effects.borrow_mut().push((body, Box::new(|_| Err(error))));
    }
}

/// A [`System`](super::System)'s hold on the world while it visits one body.
///
/// It derefs to the [`World`] for all that only reads. Its own methods do what those of the same names on `World` do,
/// but after the pass. A change that needs a body or a joint which an earlier change has removed is dropped, with no error.
pub struct Context<'a, G> {
    world: &'a World<G>,
    body: BodyId,
    buffer: &'a Buffer<G>,
    drawn: Cell<u64>,
}

impl<G> Deref for Context<'_, G> {
    type Target = World<G>;

    #[inline]
    fn deref(&self) -> &World<G> {
        self.world
    }
}

impl<G> std::fmt::Debug for Context<'_, G> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Context").field("body", &self.body).finish_non_exhaustive()
    }
}

impl<'a, G: Game> Context<'a, G> {
    #[inline(always)]
    pub(super) fn lend(
        world: &'a World<G>,
        body: Body,
        buffer: &'a Buffer<G>,
        visit: impl FnOnce(&Self) -> Outcome,
    ) {
        if let Err(error) = visit(&Self { world, body: body.id(), buffer, drawn: Cell::new(0) }) {
            buffer.fail(body.id(), error);
        }
    }

    /// A new stream of random numbers for the visited body, which is the one that [`World::random`] would give.
    pub fn random(&self) -> Random {
        self.buffer.draws.borrow_mut().push(self.body);
        pass::random(self.world, self.body, self.drawn.replace(self.drawn.get() + 1))
    }

    /// Has anything at all done after the pass, such as a spawn whose id is needed.
    pub fn defer(&self, effect: impl FnOnce(&mut World<G>) -> Outcome + Send + 'static) {
        self.buffer.effects.borrow_mut().push((self.body, Box::new(effect)));
    }

    /// The body that `holder` is, if that exists now.
    fn living(&self, holder: Option<Holder>) -> Option<BodyId> {
        if let Some(Holder::Body(id)) = holder { self.body(id).map(|_| id) } else { None }
    }

    fn defer_for(
        &self,
        holder: Option<Holder>,
        effect: impl FnOnce(&mut World<G>) -> Outcome + Send + 'static,
    ) {
        let living = self.living(holder);
        self.defer(
            move |world| {
                if living.is_some_and(|id| world.body(id).is_none()) { Ok(()) } else { effect(world) }
            },
        );
    }

    /// Makes a body, even if its `parent` has been removed by then.
    pub fn spawn(&self, mut spec: BodySpec) {
        let parent = self.living(spec.parent.map(Holder::Body));
        self.defer(move |world| {
            spec.parent.take_if(|_| parent.is_some_and(|id| world.body(id).is_none()));
            Ok(world.spawn(spec).map(drop)?)
        });
    }

    /// Removes a body.
    pub fn despawn(&self, body: BodyId) {
        self.apply(Command::Despawn { body });
    }

    /// Pushes, moves, reshapes or otherwise changes a body or a joint.
    pub fn apply(&self, command: Command) {
        if let Command::Spawn(spec) = command {
            return self.spawn(*spec);
        }
        let mark = pass::mark(self.world);
        self.defer_for(command.holder(), move |world| match world.apply(command) {
            Err(Error::Engine(error)) if pass::has_removed_since(world, mark, &error) => Ok(()),
            outcome => Ok(outcome?),
        });
    }

    /// Gives a holder a component, in place of any of the same type.
    pub fn insert<T: Component>(&self, holder: impl Into<Holder>, value: T) {
        let holder = holder.into();
        self.defer_for(Some(holder), move |world| Ok(world.insert(holder, value)?));
    }

    /// Takes a component away, if the holder has it.
    pub fn remove<T: Component>(&self, holder: impl Into<Holder>) {
        let holder = holder.into();
        self.defer(move |world| {
            world.remove::<T>(holder);
            Ok(())
        });
    }

    /// Lets `change` change a component as it is by then, if the holder has it. So the blows of many bodies add up.
    /// It is an error if a ghost has it: to reach any node, [`send`](Self::send) a signal.
    pub fn change<T: Component>(
        &self,
        holder: impl Into<Holder>,
        change: impl FnOnce(&mut T) + Send + 'static,
    ) {
        let holder = holder.into();
        self.defer(move |world| {
            pass::require_registered::<T>(world)?;
            if world.get_mut(holder).map(change).is_none() && world.has::<T>(holder) {
                Err(stigma_zones::Error::Elsewhere(holder))?;
            }
            Ok(())
        });
    }

    /// Has [`Game::signal`] called after this many ticks.
    pub fn set_timer(&self, holder: impl Into<Holder>, ticks: u64, signal: &G::Signal) {
        let (holder, signal) = (holder.into(), signal.clone());
        self.defer_for(Some(holder), move |world| Ok(world.set_timer(holder, ticks, &signal)?));
    }

    /// Stops a timer, if it is set.
    pub fn cancel_timer(&self, holder: impl Into<Holder>, signal: &G::Signal) {
        let (holder, signal) = (holder.into(), signal.clone());
        self.defer(move |world| {
            world.cancel_timer(holder, &signal);
            Ok(())
        });
    }

    /// Has [`Game::signal`] called when signals are next delivered, on whichever node has the holder.
    pub fn send(&self, to: impl Into<Holder>, signal: &G::Signal) {
        let (to, signal) = (to.into(), signal.clone());
        self.defer_for(Some(to), move |world| Ok(world.send(to, &signal)?));
    }

    /// Tells clients a notice.
    pub fn tell(&self, to: impl Into<Recipients>, notice: &G::Notice) {
        let notice = packed_notice::<G>(to.into(), notice);
        self.defer(|world| Ok(world.state.players_mut().tell(notice?)?));
    }
}
