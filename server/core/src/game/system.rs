//! Systems: one piece of logic for every body that has some components.

use std::cmp::Reverse;
use std::marker::PhantomData;

use stigma_protocol::Component;
use stigma_zones::Body;
use stigma_zones::pass::{self, Declare, Pass, Query, ReadOnly, Selection};

use super::context::{Buffer, Context};
use super::profile::Scope;
use super::world::World;
use super::{Game, Outcome};

/// A pass over the bodies that have what `Q` asks for, from [`World::system`].
///
/// Its closure is given each body, that body's components, and a [`Context`]. Through that it reads the world as the
/// system found it, and asks for all other changes. Those are made when the pass is over, in the order of the bodies'
/// ids. So the result is the same in any order of visits and on any number of threads.
///
/// ```
/// # use stigma_core::prelude::*;
/// # #[derive(Clone, serde::Serialize, serde::Deserialize)]
/// # struct Mine { fuse_ticks: u32 }
/// # impl Component for Mine { const NAME: &str = "mine"; }
/// # #[derive(Clone, serde::Serialize, serde::Deserialize)]
/// # struct Health(u32);
/// # impl Component for Health { const NAME: &str = "health"; }
/// /// Burns down each mine's fuse, and then hurts all that is within 50 m.
/// fn burn<G: Game>(world: &mut World<G>) -> Outcome {
///     world.system::<&mut Mine>("fuses").par_for_each(|me, mut mine, cx| {
///         mine.fuse_ticks = mine.fuse_ticks.saturating_sub(1);
///         if mine.fuse_ticks == 0 {
///             for body in cx.bodies_within(me.position_mm(), 50_000) {
///                 cx.change(body, |Health(points)| *points = points.saturating_sub(40));
///             }
///             cx.despawn(me.id());
///         }
///         Ok(())
///     })
/// }
/// ```
///
/// # Errors
///
/// An error of the closure ends that one visit, and a change that is refused is left out. All the rest is done, and the
/// system then returns the error of the lowest id. It does nothing if a component is not registered, or if one that it
/// changes is in `Q` twice.
///
/// # Panics
///
/// If the closure looks up any body's copy of a component that `Q` has as `&mut`. It might or might not have been
/// changed yet. Ask for `&T` instead, and write it with [`Context::insert`].
#[must_use = "a system does nothing until it is given a closure"]
pub struct System<'w, G, Q> {
    world: &'w mut World<G>,
    name: &'static str,
    selection: Selection,
    query: PhantomData<fn(Q)>,
}

/// # Systems
impl<G: Game> World<G> {
    /// Begins a [`System`] over the bodies that have the components of a [`Query`], such as `(&Gun, &mut Helm)`. Its
    /// time is shown under `name`.
    pub fn system<Q: Query>(&mut self, name: &'static str) -> System<'_, G, Q> {
        System { world: self, name, selection: Selection::default(), query: PhantomData }
    }
}

impl<G: Game, Q: Query> System<'_, G, Q> {
    /// Only the bodies that also have a `T`.
    pub fn with<T: Component>(mut self) -> Self {
        self.selection.with::<T>();
        self
    }

    /// Only the bodies that have no `T`.
    pub fn without<T: Component>(mut self) -> Self {
        self.selection.without::<T>();
        self
    }

    /// Also the copies of other nodes' bodies, which [`Body::is_ghost`] tells apart.
    pub fn with_ghosts(mut self) -> Self
    where
        Q: ReadOnly,
    {
        self.selection.has_ghosts = true;
        self
    }

    /// Visits the bodies on all threads.
    pub fn par_for_each(self, visit: impl Fn(Body, Q::Item<'_>, &Context<G>) -> Outcome + Sync) -> Outcome {
        if self.world.is_order_reversed {
            return self.for_each(visit);
        }
        self.run(|world, pass| {
            pass.par_for_each(|buffer, body, item| {
                Context::lend(world, body, buffer, |cx| visit(body, item, cx))
            })
        })
    }

    /// Visits the bodies on this thread, in no promised order. It is the quickest for a few sums on each.
    pub fn for_each(self, visit: impl Fn(Body, Q::Item<'_>, &Context<G>) -> Outcome) -> Outcome {
        self.run(|world, pass| {
            let buffer = Buffer::default();
            let visit = |body: Body, item: Q::Item<'_>| {
                Context::lend(world, body, &buffer, |cx| visit(body, item, cx))
            };
            if world.is_order_reversed {
                pass.for_each_by(Reverse, visit)
            } else {
                pass.for_each(visit)
            }
            vec![buffer]
        })
    }

    /// Visits the bodies on this thread, lowest id first. So the closure may change what it has borrowed, such as a
    /// list or a total.
    pub fn for_each_in_order(
        self,
        mut visit: impl FnMut(Body, Q::Item<'_>, &Context<G>) -> Outcome,
    ) -> Outcome {
        self.run(|world, pass| {
            let buffer = Buffer::default();
            pass.for_each_by(
                |id| id,
                |body, item| Context::lend(world, body, &buffer, |cx| visit(body, item, cx)),
            );
            vec![buffer]
        })
    }

    fn run(self, visit_all: impl for<'a> FnOnce(&'a World<G>, Pass<'a, Q>) -> Vec<Buffer<G>>) -> Outcome {
        let Self { world, name, selection, .. } = self;
        let started = world.profiler.start();
        Q::declare(&mut Originals(world));
        pass::begin::<Q>(world.state.universe_mut(), &selection)?;
        let buffers = visit_all(world, Pass::new(world, &selection));
        let outcome = Buffer::apply_all(buffers, world);
        world.profiler.stop(Scope::System(name), started, 1);
        outcome
    }
}

impl<G, Q> std::fmt::Debug for System<'_, G, Q> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("System").field("name", &self.name).finish_non_exhaustive()
    }
}

/// Keeps what a system may write as it was, if a backend's command is running.
struct Originals<'w, G>(&'w mut World<G>);

impl<G> Declare for Originals<'_, G> {
    fn writes<T: Component>(&mut self) {
        self.0.note_all_of::<T>();
    }
}
