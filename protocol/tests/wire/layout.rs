//! Which changes to a type let it read what was stored.

use std::collections::BTreeMap;

use serde::de::{DeserializeOwned, Error, Visitor};
use serde::{Deserialize, Deserializer};
use stigma_protocol::schema::Layout;

fn difference<Stored: DeserializeOwned, Now: DeserializeOwned>() -> String {
    Layout::of::<Stored>().difference(&Layout::of::<Now>()).unwrap_or_default()
}

macro_rules! types {
    ($($item:item)*) => {$(#[derive(Deserialize, PartialEq, Eq, PartialOrd, Ord)] $item)*};
}

types! {
    struct Purse<T> { gold: T, gems: T }
    struct Renamed { coins: Count, gems: u64 }
    struct Count(u64);
    struct Pair<First, Last> { first: First, last: Last }
    struct Wide<T> { a: T, b: T, c: T, d: T, e: T, f: T, g: T, h: T }
    struct Swapped { gems: u64, gold: u64 }
    struct Longer { gold: u64, gems: u64, keys: u8 }
    enum Order<T> { Wait, Pay(T), Both(Box<Order<T>>, Box<Order<T>>) }
    enum Appended { Wait, Pay(u64), Both(Box<Appended>, Box<Appended>), Flee }
    enum Colour { Red, Blue }
    enum Inserted { Red, Green, Blue }
    struct Item<Id, T> { id: Id, kind: Option<Kind<Id, T>>, count: u8 }
    enum Kind<Id, T> { Plain, Owned { by: Vec<Id>, price: T } }
}

/// Takes only byte strings of one length, as a UUID does.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Id<const BYTES: usize>;

impl<'de, const BYTES: usize> Deserialize<'de> for Id<BYTES> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_bytes(Self)
    }
}

impl<const BYTES: usize> Visitor<'_> for Id<BYTES> {
    type Value = Self;

    fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("an id")
    }

    fn visit_bytes<E: Error>(self, bytes: &[u8]) -> Result<Self, E> {
        if bytes.len() == BYTES { Ok(self) } else { Err(E::invalid_length(bytes.len(), &self)) }
    }
}

#[test]
fn names_may_change_and_an_enum_may_grow_at_its_end() {
    assert_eq!(difference::<Purse<u64>, Renamed>(), "");
    assert_eq!(difference::<Purse<u64>, (u64, (u64,))>(), "");
    assert_eq!(difference::<Order<u64>, Appended>(), "");
    assert_eq!(difference::<Appended, Order<u64>>(), "", "an earlier build loads what uses no later variant");
}

#[test]
fn whatever_would_be_misread_is_named() {
    assert_eq!(difference::<Purse<u64>, Purse<i64>>(), "`gold` was u64 and is now i64");
    assert_eq!(difference::<Purse<u64>, Swapped>(), "`gold` has moved to another place in it");
    assert_eq!(difference::<Purse<u64>, Longer>(), "it had 2 fields and now has 3");
    assert_eq!(difference::<(u8, Colour), (u8, Inserted)>(), "`Blue` has moved to another place in `1`");
    assert_eq!(difference::<Order<f32>, Order<u32>>(), "`Pay` was f32 and is now u32");
    assert_eq!(difference::<Vec<Option<u8>>, Vec<Vec<u8>>>(), "it was an option and is now a list");
    assert_eq!(
        difference::<BTreeMap<Id<16>, Purse<u64>>, BTreeMap<Id<16>, Purse<i64>>>(),
        "`value.gold` was u64 and is now i64"
    );
}

#[test]
fn a_field_that_refuses_made_up_values_hides_no_other() {
    assert_eq!(difference::<Item<Id<5>, u64>, Item<Id<5>, u64>>(), "");
    assert_eq!(
        difference::<Item<Id<5>, u64>, Item<Id<5>, i64>>(),
        "`kind.Owned.price` was u64 and is now i64"
    );
}

#[test]
fn the_search_round_such_a_field_ends_at_a_depth_of_8_and_after_4096_parts() {
    type Six<T> = Option<Option<Option<Option<Option<Option<T>>>>>>;
    type Deep<T> = Six<Option<Pair<Id<5>, T>>>;
    assert_eq!(difference::<Deep<u64>, Deep<i64>>(), "`last` was u64 and is now i64");
    assert_eq!(difference::<Option<Deep<u64>>, Option<Deep<i64>>>(), "");

    type Cube<T> = Wide<Wide<Wide<T>>>;
    type Then<First, T> = Pair<First, Pair<Id<5>, T>>;
    assert_eq!(
        difference::<Then<Cube<Id<5>>, u64>, Then<Cube<Id<5>>, i64>>(),
        "`last.last` was u64 and is now i64"
    );
    assert_eq!(difference::<Then<Wide<Cube<Id<5>>>, u64>, Then<Wide<Cube<Id<5>>>, i64>>(), "");
}
