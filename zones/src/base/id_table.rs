//! A map from body ids that finds one in constant time, and lists them in order.
//!
//! Ids are given out in runs, so it is a paged array. A page holds only the values that it has, and a bitmap gives
//! each one's rank. So an old body among a million dead shots does not keep their places.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use stigma_protocol::BodyId;

const PAGE_IDS: u64 = u64::BITS as u64;

pub(crate) struct IdTable<T> {
    pages: FxHashMap<u64, Page<T>>,
    page_order: BTreeSet<u64>,
    len: usize,
}

struct Page<T> {
    occupied: u64,
    values: Vec<T>,
}

impl<T> Page<T> {
    /// Where an id's value is, or else where it would go.
    #[inline]
    fn find(&self, id: BodyId) -> Result<usize, usize> {
        let rank = (self.occupied & (bit_of(id) - 1)).count_ones() as usize;
        if self.occupied & bit_of(id) == 0 { Err(rank) } else { Ok(rank) }
    }
}

#[inline]
fn bit_of(id: BodyId) -> u64 {
    1 << (id.0 % PAGE_IDS)
}

/// The places of a word's set bits, lowest first.
#[inline]
pub(crate) fn set_bits(mut word: u64) -> impl Iterator<Item = usize> + Clone {
    std::iter::from_fn(move || {
        let lowest = (word != 0).then(|| word.trailing_zeros() as usize)?;
        word &= word - 1;
        Some(lowest)
    })
}

impl<T> Default for IdTable<T> {
    fn default() -> Self {
        Self { pages: FxHashMap::default(), page_order: BTreeSet::new(), len: 0 }
    }
}

impl<T> IdTable<T> {
    pub(crate) fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub(crate) fn get(&self, id: BodyId) -> Option<&T> {
        let page = self.pages.get(&(id.0 / PAGE_IDS))?;
        page.values.get(page.find(id).ok()?)
    }

    #[inline]
    pub(crate) fn get_mut(&mut self, id: BodyId) -> Option<&mut T> {
        let page = self.pages.get_mut(&(id.0 / PAGE_IDS))?;
        page.find(id).ok().map(|rank| &mut page.values[rank])
    }

    pub(crate) fn insert(&mut self, id: BodyId, value: T) {
        let page = self.pages.entry(id.0 / PAGE_IDS).or_insert_with(|| {
            self.page_order.insert(id.0 / PAGE_IDS);
            Page { occupied: 0, values: Vec::new() }
        });
        match page.find(id) {
            Ok(rank) => page.values[rank] = value,
            Err(rank) => {
                page.values.insert(rank, value);
                page.occupied |= bit_of(id);
                self.len += 1;
            }
        }
    }

    pub(crate) fn remove(&mut self, id: BodyId) -> Option<T> {
        let page = self.pages.get_mut(&(id.0 / PAGE_IDS))?;
        let value = page.values.remove(page.find(id).ok()?);
        page.occupied &= !bit_of(id);
        self.len -= 1;
        if page.occupied == 0 {
            self.pages.remove(&(id.0 / PAGE_IDS));
            self.page_order.remove(&(id.0 / PAGE_IDS));
        } else if page.values.len() * 4 <= page.values.capacity() {
            page.values.shrink_to(page.values.len() * 2);
        }
        Some(value)
    }

    /// The entries from `first` on, in id order.
    pub(crate) fn iter_from(&self, first: BodyId) -> impl Iterator<Item = (BodyId, &T)> {
        let entries = self.page_order.range(first.0 / PAGE_IDS..).flat_map(|number| {
            let page = &self.pages[number];
            set_bits(page.occupied).map(move |at| BodyId(number * PAGE_IDS + at as u64)).zip(&page.values)
        });
        entries.skip_while(move |&(id, _)| id < first)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;
    use crate::Random;

    #[test]
    fn it_is_an_ordered_map() {
        let (mut table, mut model, mut random) = (IdTable::default(), BTreeMap::new(), Random::from_key([7]));
        for turn in 0..20_000_u64 {
            let id = BodyId([0, 1 << 40, u64::MAX - 299][random.below(3) as usize] + random.below(300));
            if random.chance(if turn / 5000 % 2 == 0 { 0.9 } else { 0.02 }) {
                table.insert(id, turn);
                model.insert(id, turn);
            } else {
                assert_eq!(table.remove(id), model.remove(&id));
            }
            assert_eq!((table.len(), table.get(id)), (model.len(), model.get(&id)));
            if turn % 100 == 0 {
                assert!(table.iter_from(id).eq(model.range(id..).map(|(&id, value)| (id, value))));
            }
        }
    }
}
