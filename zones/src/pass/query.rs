//! What a system asks of each body.

use std::fmt;
use std::ops::{Deref, DerefMut};

use hecs::{ArchetypeColumn, ArchetypeColumnMut};
use stigma_protocol::Component;

use crate::state::component::WriteFlag;
use crate::universe::Universe;

/// The components that a system asks of each body.
///
/// | query | visits a body | gives |
/// |---|---|---|
/// | `&T` | if it has a `T` | `&T` |
/// | `&mut T` | if it has a `T` | [`Mut<T>`] |
/// | `Option<Q>` | always | what `Q` gives, if it would visit the body |
/// | a tuple of up to 12 | if each would | a tuple of what they give |
/// | `()` | always | `()` |
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a query",
    note = "use `&T` or `&mut T` of a `Component`, an `Option` of one, or a tuple of those"
)]
pub trait Query {
    /// What the system is given for one body.
    type Item<'a>: Send;

    #[doc(hidden)]
    type Columns<'w>;

    #[doc(hidden)]
    fn declare(access: &mut impl Declare);

    /// Nothing, if the table lacks a component.
    #[doc(hidden)]
    fn borrow(table: Table<'_>) -> Option<Self::Columns<'_>>;

    /// The items of each run of `rows`. Either iterator may go on past the table's end.
    #[doc(hidden)]
    fn batches<'c>(
        columns: &'c mut Self::Columns<'_>,
        rows: usize,
    ) -> impl Iterator<Item = impl Iterator<Item = Self::Item<'c>> + Send>;
}

/// A query that changes nothing, and so may visit ghosts.
#[diagnostic::on_unimplemented(message = "`{Self}` changes a component, and a ghost can only be read")]
pub trait ReadOnly: Query {}

/// Is told of each component in a query.
pub trait Declare {
    /// It is only read.
    fn reads<T: Component>(&mut self) {}
    /// It may be written.
    fn writes<T: Component>(&mut self);
}

/// The bodies that have one set of components.
#[derive(Clone, Copy)]
pub struct Table<'w> {
    pub(super) archetype: &'w hecs::Archetype,
    pub(super) universe: &'w Universe,
}

impl fmt::Debug for Table<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Table").field("rows", &self.archetype.len()).finish_non_exhaustive()
    }
}

/// A component that a system may change.
///
/// Reading it costs nothing. Writing it sets a flag, and its bytes are compared later if a client or another node has it.
pub struct Mut<'a, T> {
    value: &'a mut T,
    is_written: &'a mut bool,
}

impl<T> Mut<'_, T> {
    /// Replaces the value. As with any change in place, [`Component::validate`] is not asked.
    #[inline]
    pub fn set(&mut self, value: T) {
        **self = value;
    }
}

impl<T> Deref for Mut<'_, T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        self.value
    }
}

impl<T> DerefMut for Mut<'_, T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        *self.is_written = true;
        self.value
    }
}

impl<T: fmt::Debug> fmt::Debug for Mut<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.value.fmt(f)
    }
}

/// Which rows of a column a pass has written. Their entities' flags are set when it is dropped, since a loop that set
/// them itself could not be vectorised.
#[derive(Debug)]
pub struct WrittenRows<'w> {
    rows: Vec<bool>,
    entities: &'w [u32],
    flags: &'w [WriteFlag],
}

impl Drop for WrittenRows<'_> {
    fn drop(&mut self) {
        let flags = self.flags;
        for (rows, entities) in self.rows.chunks(64).zip(self.entities.chunks(64)) {
            let (count, first) = (rows.iter().map(|&it| u8::from(it)).sum::<u8>(), entities[0]);
            // Bodies that were made together lie together, and most systems write to all or to few.
            let is_run = || {
                entities.iter().zip(0..).fold(0, |odd, (&it, at)| odd | (it ^ first.wrapping_add(at))) == 0
            };
            if usize::from(count) == rows.len() && is_run() {
                flags[first as usize..][..rows.len()].iter().for_each(WriteFlag::set);
            } else if count > 0 {
                rows.iter()
                    .zip(entities)
                    .filter(|it| *it.0)
                    .for_each(|(_, &index)| flags[index as usize].set());
            }
        }
    }
}

/// Unlike `iter::repeat_with`, a mapped range lets a zip run on one counter.
#[inline]
fn endless<T>(mut make: impl FnMut() -> T) -> impl Iterator<Item = T> {
    (0..usize::MAX).map(move |_| make())
}

impl<T: Component> ReadOnly for &T {}

impl<T: Component> Query for &T {
    type Item<'a> = &'a T;
    type Columns<'w> = ArchetypeColumn<'w, T>;

    fn declare(access: &mut impl Declare) {
        access.reads::<T>();
    }

    fn borrow(table: Table<'_>) -> Option<Self::Columns<'_>> {
        table.archetype.get::<&T>()
    }

    #[inline]
    fn batches<'c>(
        columns: &'c mut Self::Columns<'_>,
        rows: usize,
    ) -> impl Iterator<Item = impl Iterator<Item = Self::Item<'c>> + Send> {
        columns.chunks(rows).map(<[T]>::iter)
    }
}

impl<T: Component> Query for &mut T {
    type Item<'a> = Mut<'a, T>;
    type Columns<'w> = (ArchetypeColumnMut<'w, T>, WrittenRows<'w>);

    fn declare(access: &mut impl Declare) {
        access.writes::<T>();
    }

    fn borrow(Table { archetype, universe }: Table<'_>) -> Option<Self::Columns<'_>> {
        let flags = universe.component_changes.flags(universe.registry.index_of::<T>()?);
        let (values, entities) = (archetype.get::<&mut T>()?, archetype.ids());
        Some((values, WrittenRows { rows: vec![false; entities.len()], entities, flags }))
    }

    #[inline]
    fn batches<'c>(
        columns: &'c mut Self::Columns<'_>,
        rows: usize,
    ) -> impl Iterator<Item = impl Iterator<Item = Self::Item<'c>> + Send> {
        columns.0.chunks_mut(rows).zip(columns.1.rows.chunks_mut(rows)).map(|(values, written)| {
            values.iter_mut().zip(written).map(|(value, is_written)| Mut { value, is_written })
        })
    }
}

impl<Q: ReadOnly> ReadOnly for Option<Q> {}

impl<Q: Query> Query for Option<Q> {
    type Item<'a> = Option<Q::Item<'a>>;
    type Columns<'w> = Option<Q::Columns<'w>>;

    fn declare(access: &mut impl Declare) {
        Q::declare(access);
    }

    fn borrow(table: Table<'_>) -> Option<Self::Columns<'_>> {
        Some(Q::borrow(table))
    }

    #[inline]
    fn batches<'c>(
        columns: &'c mut Self::Columns<'_>,
        rows: usize,
    ) -> impl Iterator<Item = impl Iterator<Item = Self::Item<'c>> + Send> {
        let mut batches = columns.as_mut().map(|it| Q::batches(it, rows));
        endless(move || {
            let mut batch = batches.as_mut().and_then(Iterator::next);
            endless(move || batch.as_mut().and_then(Iterator::next))
        })
    }
}

impl ReadOnly for () {}

impl Query for () {
    type Item<'a> = ();
    type Columns<'w> = ();

    fn declare(_: &mut impl Declare) {}

    fn borrow(_: Table<'_>) -> Option<()> {
        Some(())
    }

    #[inline]
    fn batches<'c>(
        _: &'c mut Self::Columns<'_>,
        _: usize,
    ) -> impl Iterator<Item = impl Iterator<Item = Self::Item<'c>> + Send> {
        endless(|| endless(|| ()))
    }
}

/// Each tuple is its first member beside the tuple of the rest.
macro_rules! tuples {
    () => {};
    ($First:ident $first:ident $($Rest:ident $rest:ident)*) => {
        impl<$First: ReadOnly, $($Rest: ReadOnly),*> ReadOnly for ($First, $($Rest,)*) {}

        impl<$First: Query, $($Rest: Query),*> Query for ($First, $($Rest,)*) {
            type Item<'a> = ($First::Item<'a>, $($Rest::Item<'a>,)*);
            type Columns<'w> = ($First::Columns<'w>, <($($Rest,)*) as Query>::Columns<'w>);

            fn declare(access: &mut impl Declare) {
                $First::declare(access);
                <($($Rest,)*)>::declare(access);
            }

            fn borrow(table: Table<'_>) -> Option<Self::Columns<'_>> {
                Some(($First::borrow(table)?, <($($Rest,)*) as Query>::borrow(table)?))
            }

            #[inline]
            fn batches<'c>(
                columns: &'c mut Self::Columns<'_>,
                rows: usize,
            ) -> impl Iterator<Item = impl Iterator<Item = Self::Item<'c>> + Send> {
                let batches = $First::batches(&mut columns.0, rows).zip(<($($Rest,)*)>::batches(&mut columns.1, rows));
                batches.map(|(first, rest)| first.zip(rest).map(|($first, ($($rest,)*))| ($first, $($rest,)*)))
            }
        }

        tuples!($($Rest $rest)*);
    };
}

tuples!(A a B b C c D d E e F f G g H h I i J j K k L l);
