//! Bytes that were stored with other fields under the same name and version.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use stigma_zones::save::PreCopy;
use stigma_zones::shard::ShardMut;
use stigma_zones::*;

use crate::kit::*;

macro_rules! wallet {
    ($name:ident, $version:literal, $credits:ty) => {
        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
        struct $name {
            credits: $credits,
        }

        impl Component for $name {
            const NAME: &str = "wallet";
            const VERSION: u32 = $version;
        }
    };
}

wallet!(Wallet, 1, u64);
wallet!(Renamed, 1, u64);
wallet!(Signed, 1, i64);
wallet!(Raised, 2, i64);

/// What a build finds of 100,000 credits in a save, and in a stowed assembly.
fn load<T: Component>(more: impl Fn(&mut Registry)) -> [Result<T, String>; 2] {
    reload(Wallet { credits: 100_000 }, more)
}

fn reload<Old: Component, T: Component>(stored: Old, more: impl Fn(&mut Registry)) -> [Result<T, String>; 2] {
    let mut old = with(Registry::new().add::<Old>(Audience::Nobody).clone());
    let ship = old.spawn(ball(0).with_component(&stored).unwrap()).unwrap();
    let mut registry = Registry::new();
    more(registry.add::<T>(Audience::Nobody));

    let found = loaded(registry.clone(), &saved(&old, PreCopy::default()).unwrap());
    let mut new = with(registry);
    let unstowed = new.unstow(&old.stow(ship).unwrap(), Placement::default());
    [found.map(|it| it.get(ship)), unstowed.map(|it| new.get(it.body))]
        .map(|found| found.map(Option::unwrap).map_err(|error| error.to_string()))
}

#[test]
fn a_field_of_another_type_is_refused_by_name() {
    let why =
        "the component `wallet` is refused: `credits` was u64 and is now i64, but its VERSION is still 1";
    assert_eq!(load::<Signed>(|_| ()), [Err(why.into()), Err(why.into())]);
    // The copy of the old type that an upgrade reads is held to it too.
    let upgraded = load::<Raised>(|it| _ = it.upgrade(|Signed { credits }| Raised { credits }));
    assert_eq!(upgraded, [Err(why.into()), Err(why.into())]);
}

#[test]
fn a_renamed_type_and_an_upgrade_load() {
    assert_eq!(load::<Renamed>(|_| ()).map(Result::unwrap).map(|it| it.credits), [100_000; 2]);
    let upgraded =
        load::<Raised>(|it| _ = it.upgrade(|Renamed { credits }| Raised { credits: credits as i64 }));
    assert_eq!(upgraded.map(Result::unwrap).map(|it| it.credits), [100_000; 2]);
}

#[test]
fn a_number_behind_a_validated_id_is_checked_too() {
    #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
    #[serde(try_from = "String")]
    struct Item(String);
    impl TryFrom<String> for Item {
        type Error = &'static str;
        fn try_from(name: String) -> Result<Self, Self::Error> {
            if name == "ore" { Ok(Self(name)) } else { Err("there is no such item") }
        }
    }
    wallet!(Hold, 1, BTreeMap<Item, u64>);
    wallet!(SameHold, 1, BTreeMap<Item, u64>);
    wallet!(SignedHold, 1, BTreeMap<Item, i64>);
    wallet!(Pair, 1, (Item, u64));
    wallet!(SignedPair, 1, (Item, i64));

    let ore = || Item("ore".into());
    let hold = || Hold { credits: [(ore(), 100_000)].into() };
    assert!(
        reload::<_, SameHold>(hold(), |_| {}).iter().all(|it| it.as_ref().unwrap().credits == hold().credits)
    );
    let maps = reload::<_, SignedHold>(hold(), |_| {}).map(Result::unwrap_err);
    let pairs = reload::<_, SignedPair>(Pair { credits: (ore(), 100_000) }, |_| {}).map(Result::unwrap_err);
    for error in maps.into_iter().chain(pairs) {
        assert!(error.contains("`wallet`") && error.contains("VERSION is still 1"), "{error}");
    }
}

#[test]
fn a_value_that_could_not_be_read_back_is_neither_stored_nor_handed_on() {
    #[derive(Clone, Serialize, Deserialize)]
    struct Title {
        #[serde(skip_serializing_if = "Option::is_none")]
        text: Option<String>,
    }
    impl Component for Title {
        const NAME: &str = "title";
    }
    let mut universe = with(Registry::new().add::<Title>(Audience::Nobody).clone());
    let mut save = |text| {
        universe.insert(Holder::Node, Title { text }).unwrap();
        saved(&universe, PreCopy::default()).map(drop).map_err(|it| it.to_string())
    };
    assert!(save(Some("Captain".into())).is_ok());
    let error = save(None).unwrap_err();
    assert!(error.contains("`title`") && error.contains("skip_serializing_if"), "{error}");
    assert_eq!(universe.set_timer(Holder::Node, 5, &Title { text: None }).unwrap_err().to_string(), error);

    let body = universe.spawn(ball(0)).unwrap();
    universe.insert(body, Title { text: None }).unwrap();
    let moved = shard::Migration { bodies: vec![body], ..shard::Migration::default() };
    let map = shard::RegionMap::new(vec![shard::Region::ALL], shard::RegionMap::MARGIN_MM).unwrap();
    assert_eq!(
        ShardMut::of(&mut universe).depart(&moved, usize::MAX, &map).err().unwrap().to_string(),
        error
    );
    assert!(universe.holds(body));
}
