//! The pre-copy of a game's components: a slice in each tick, and at the end only those that have changed since.

use hecs::Archetype;

use crate::base::{Error, Holder};
use crate::state::component::{CopiedComponents, Packed, Registration};
use crate::universe::Universe;

/// What has been copied of one kind.
pub(super) struct KindCopies {
    pub kind: Registration,
    early: Vec<CopiedComponents>,
    /// By the index of an entity, whether `early` has its value. Once finished, also whether that is still right.
    is_early: Vec<bool>,
    late: Vec<CopiedComponents>,
}

#[derive(Default)]
pub(super) struct ComponentCopies {
    /// Which of its universe's pre-copies this is.
    number: u32,
    /// In the registry's order. The last is being copied.
    kinds: Vec<KindCopies>,
    /// How far that has got. Rows move between ticks, and one that is missed is copied at the end.
    table: usize,
    row: usize,
}

impl KindCopies {
    fn new(kind: Registration) -> Self {
        Self { kind, early: Vec::new(), is_early: Vec::new(), late: Vec::new() }
    }

    pub(super) fn pack(self) -> Result<Vec<(Holder, Packed)>, Error> {
        let is_right = |index: u32| self.is_early[index as usize];
        let all = self
            .early
            .into_iter()
            .map(|it| it(&is_right))
            .chain(self.late.into_iter().map(|it| it(&|_| true)));
        Ok(all.collect::<Result<Vec<_>, _>>()?.into_iter().flatten().collect())
    }
}

fn tables<'a>(universe: &'a Universe, kind: &Registration) -> impl Iterator<Item = &'a Archetype> + use<'a> {
    let type_id = kind.codec.type_id;
    universe.ecs().archetypes().filter(move |table| table.has_dynamic(type_id))
}

impl ComponentCopies {
    /// Copies about `budget_bytes` more, and says whether that was the last.
    pub(super) fn extend(&mut self, universe: &Universe, mut budget_bytes: usize) -> bool {
        let (changes, kinds) = (&universe.component_changes, universe.registry.components());
        if self.number == 0 || !changes.is_latest_pre_copy(self.number) {
            *self = Self { number: changes.begin_pre_copy(), ..Self::default() };
        }
        while budget_bytes > 0 {
            let kind = self.kinds.len().wrapping_sub(1);
            let found =
                self.kinds.last_mut().and_then(|it| Some((tables(universe, &it.kind).nth(self.table)?, it)));
            let Some((table, KindCopies { kind: registration, early, is_early, .. })) = found else {
                let Some(&next) = kinds.get(self.kinds.len()) else { return true };
                self.kinds.push(KindCopies::new(next));
                (self.table, self.row) = (0, 0);
                continue;
            };
            let (mut rows, note_copied) = (self.row..table.ids().len(), changes.pre_copied(kind));
            let mut new_rows = rows.by_ref().filter(|&row| {
                let index = table.ids()[row];
                is_early.resize(is_early.len().max(index as usize + 1), false);
                let is_new = !std::mem::replace(&mut is_early[index as usize], true);
                is_new.then(|| note_copied(index)).is_some()
            });
            early.push((registration.codec.copy_rows)(table, &mut new_rows, Some(&mut budget_bytes)));
            (self.table, self.row) =
                if rows.is_empty() { (self.table + 1, 0) } else { (self.table, rows.start) };
        }
        false
    }

    /// Copies all that it lacks or that may have changed.
    pub(super) fn finish(mut self, universe: &Universe) -> Vec<KindCopies> {
        let changes = &universe.component_changes;
        if !changes.is_latest_pre_copy(self.number) {
            self.kinds.clear();
        }
        self.kinds
            .extend(universe.registry.components()[self.kinds.len()..].iter().copied().map(KindCopies::new));
        for (kind, copies) in self.kinds.iter_mut().enumerate() {
            let (is_stale, mut is_right) = (changes.staleness(kind), vec![false; copies.is_early.len()]);
            for table in tables(universe, &copies.kind) {
                let mut rows = (0..).zip(table.ids()).filter_map(|(row, &index)| {
                    let is_kept = copies.is_early.get(index as usize) == Some(&true) && !is_stale(index);
                    if is_kept {
                        is_right[index as usize] = true;
                    }
                    (!is_kept).then_some(row)
                });
                copies.late.push((copies.kind.codec.copy_rows)(table, &mut rows, None));
            }
            copies.is_early = is_right;
        }
        self.kinds
    }
}
