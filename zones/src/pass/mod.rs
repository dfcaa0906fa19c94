//! For a server: passes over the bodies that have some components, from which it makes a game's systems.
//!
//! [`Query`], [`ReadOnly`] and [`Mut`] are what a game sees of this. The rest is for Stigma's own crates, and may change
//! with any release.
//!
//! A pass borrows hecs's columns through a shared reference, so that whoever it calls can read and query the rest of the
//! universe meanwhile. Nothing else changes during it, and no body can read what another's visit writes. So the order of
//! visits, which follows from hecs's tables and from the threads, changes no result.

mod query;

use std::any::TypeId;

use hecs::ArchetypeColumn;
use rayon::prelude::*;
use stigma_protocol::{BodyId, Component};

pub use self::query::{Declare, Mut, Query, ReadOnly, Table};
use crate::base::{Error, Event, Holder, require};
use crate::physics::body::{BodyProps, Ghost, StoredMotion};
use crate::state::Random;
use crate::state::component::Registry;
use crate::universe::{Body, Universe};

/// A smaller batch is not worth handing to another thread, and a larger one gains nothing.
const BATCH_ROWS_MIN: usize = 16;
const BATCH_ROWS_MAX: usize = 8192;
/// Some bodies take longer than others, so each thread has several batches to give away.
const BATCHES_PER_THREAD: usize = 16;

/// Which bodies a pass visits, of those that have what its query asks for.
#[derive(Debug, Default)]
pub struct Selection {
    with: Vec<(TypeId, &'static str)>,
    without: Vec<(TypeId, &'static str)>,
    /// Whether it visits ghosts too. Its query must then be [`ReadOnly`].
    pub has_ghosts: bool,
}

impl Selection {
    /// Only those that have a `T`.
    pub fn with<T: Component>(&mut self) {
        self.with.push((TypeId::of::<T>(), T::NAME));
    }

    /// Only those that have none.
    pub fn without<T: Component>(&mut self) {
        self.without.push((TypeId::of::<T>(), T::NAME));
    }

    fn admits(&self, table: &hecs::Archetype) -> bool {
        !table.is_empty()
            && (self.has_ghosts || !table.has::<Ghost>())
            && self.with.iter().all(|&(id, _)| table.has_dynamic(id))
            && !self.without.iter().any(|&(id, _)| table.has_dynamic(id))
    }
}

/// What a query reads and writes.
struct Access<'a> {
    registry: &'a Registry,
    named: Vec<(TypeId, &'static str)>,
    written: Vec<(TypeId, usize)>,
}

impl Declare for Access<'_> {
    fn reads<T: Component>(&mut self) {
        self.named.push((TypeId::of::<T>(), T::NAME));
    }

    fn writes<T: Component>(&mut self) {
        self.reads::<T>();
        self.written.extend(self.registry.index_of::<T>().map(|kind| (TypeId::of::<T>(), kind)));
    }
}

/// Readies a universe for a [`Pass`]. Call [`end`] afterwards, unless this fails.
pub fn begin<Q: Query>(universe: &mut Universe, selection: &Selection) -> Result<(), Error> {
    let mut access = Access { registry: &universe.registry, named: Vec::new(), written: Vec::new() };
    Q::declare(&mut access);
    let Access { named, written, .. } = access;
    let mut all = named.iter().chain(&selection.with).chain(&selection.without);
    if let Some((_, name)) = all.find(|(id, _)| !universe.registry.has_type(*id)) {
        return Err(Error::Unregistered((*name).to_owned()));
    }
    let is_named_once = |(id, _): &(TypeId, usize)| named.iter().filter(|it| it.0 == *id).count() == 1;
    require(written.iter().all(is_named_once), "a component that a system changes", "in its query once")?;
    for (id, kind) in written {
        universe.component_changes.begin_pass(kind, universe.physics.bodies());
        universe.being_written.push(id);
    }
    Ok(())
}

/// Ends a pass, in which each of `draws` has had one more stream from [`random`].
pub fn end(universe: &mut Universe, draws: impl IntoIterator<Item = BodyId>) {
    universe.being_written.clear();
    draws.into_iter().for_each(|body| _ = universe.draws.next(body.into()));
}

/// A moment between two steps, for [`has_removed_since`].
pub fn mark(universe: &Universe) -> usize {
    universe.physics.events().pending().len()
}

/// Whether `error` is for want of a body or a joint that has been removed since `mark`.
pub fn has_removed_since(universe: &Universe, mark: usize, error: &Error) -> bool {
    let is_removal = |event: &Event| match (error, event) {
        (Error::NoSuchBody(wanted), Event::Removed { body, .. }) => wanted == body,
        (Error::NoSuchJoint(wanted), Event::JointRemoved { joint, .. }) => wanted == joint,
        _ => false,
    };
    universe.physics.events().pending().iter().skip(mark).rev().any(is_removal)
}

/// Refuses a component that the universe was not made with.
pub fn require_registered<T: Component>(universe: &Universe) -> Result<(), Error> {
    universe.registry.require::<T>().map(drop)
}

/// The stream that [`Universe::random`] would give a body after `drawn` more. It changes nothing.
pub fn random(universe: &Universe, body: BodyId, drawn: u64) -> Random {
    let holder = Holder::Body(body);
    universe.numbered_random(holder, universe.draws.count(holder).unwrap_or(0) + drawn + 1)
}

/// The borrowed columns of every table that a query matches.
pub struct Pass<'w, Q: Query> {
    universe: &'w Universe,
    tables: Vec<Columns<'w, Q>>,
}

struct Columns<'w, Q: Query> {
    ids: ArchetypeColumn<'w, BodyId>,
    states: ArchetypeColumn<'w, StoredMotion>,
    props: ArchetypeColumn<'w, BodyProps>,
    asked: Q::Columns<'w>,
}

impl<'w, Q: Query> Pass<'w, Q> {
    /// Call it once, between [`begin`] and [`end`].
    pub fn new(universe: &'w Universe, selection: &Selection) -> Self {
        let borrow = |archetype: &'w hecs::Archetype| {
            Some(Columns {
                ids: archetype.get::<&BodyId>()?,
                states: archetype.get::<&StoredMotion>()?,
                props: archetype.get::<&BodyProps>()?,
                asked: Q::borrow(Table { archetype, universe })?,
            })
        };
        let tables = universe.ecs().archetypes().filter(|it| selection.admits(it)).filter_map(borrow);
        Self { universe, tables: tables.collect() }
    }

    fn batches<'c>(
        &'c mut self,
        rows: usize,
    ) -> impl Iterator<Item = impl Iterator<Item = (Body<'c>, Q::Item<'c>)> + Send> {
        let universe = self.universe;
        self.tables.iter_mut().flat_map(move |Columns { ids, states, props, asked }| {
            let bodies = ids.chunks(rows).zip(states.chunks(rows)).zip(props.chunks(rows));
            bodies.zip(Q::batches(asked, rows)).map(move |(((ids, states), props), items)| {
                let rows = ids.iter().zip(states).zip(props);
                rows.map(move |((&id, state), props)| Body::of_row(universe, id, state, props)).zip(items)
            })
        })
    }

    /// Visits every body on this thread, in no promised order.
    #[inline]
    pub fn for_each(mut self, mut visit: impl FnMut(Body<'_>, Q::Item<'_>)) {
        self.batches(usize::MAX).for_each(|batch| batch.for_each(|(body, item)| visit(body, item)));
    }

    /// Visits every body on this thread, in the order of `key`.
    pub fn for_each_by<K: Ord>(
        mut self,
        key: impl Fn(BodyId) -> K,
        mut visit: impl FnMut(Body<'_>, Q::Item<'_>),
    ) {
        let mut all: Vec<_> = self.batches(usize::MAX).flatten().collect();
        all.sort_by_key(|(body, _)| key(body.id()));
        all.into_iter().for_each(|(body, item)| visit(body, item));
    }

    /// Visits every body on the current rayon pool. Each batch has a `State` of its own, and this returns them all.
    pub fn par_for_each<State: Default + Send>(
        mut self,
        visit: impl Fn(&State, Body<'_>, Q::Item<'_>) + Sync,
    ) -> Vec<State> {
        let rows: usize = self.tables.iter().map(|table| table.ids.len()).sum();
        let rows = rows / (rayon::current_num_threads() * BATCHES_PER_THREAD);
        let batches: Vec<_> = self.batches(rows.clamp(BATCH_ROWS_MIN, BATCH_ROWS_MAX)).collect();
        let states = batches.into_par_iter().with_max_len(1).map(|batch| {
            let state = State::default();
            batch.for_each(|(body, item)| visit(&state, body, item));
            state
        });
        states.collect()
    }
}

impl<Q: Query> std::fmt::Debug for Pass<'_, Q> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Pass").field("tables", &self.tables.len()).finish_non_exhaustive()
    }
}
