//! Descriptions of a game's types, values that are read by those, and stowed assemblies, which hold both.

use std::collections::BTreeMap;

use stigma_protocol::schema::{Layout, Type, Types};
use stigma_protocol::wire::{decode_stored, decode_value, encode_value};
use stigma_zones::{Placement, PlayerId, Settings, Stowed, Universe};
use xxhash_rust::xxh3::xxh3_64;

use super::{Push, start, stored};
use crate::players::PlayerAction;
use crate::runtime::GameSource;

/// It has every kind of type, and holds itself.
#[derive(serde::Serialize, serde::Deserialize)]
enum Cargo {
    Empty,
    Ore(Push, i128),
    Crate { label: Option<char>, tally: BTreeMap<u16, bool>, within: Vec<Cargo> },
}

pub(super) fn layout_seeds() -> Vec<Vec<u8>> {
    let [cargo, push] = [Layout::of::<Cargo>(), Layout::of::<Push>()].map(|it| encode_value(&it).unwrap());
    vec![stored(&[&cargo, &cargo]), stored(&[&push, &cargo])]
}

/// A stored layout, and that of a build which reads it.
pub(super) fn layout(bytes: &[u8]) -> bool {
    let Ok(both) = decode_stored::<[Vec<u8>; 2]>(bytes) else { return false };
    let [Ok(then), Ok(now)] = both.map(|bytes| decode_value::<Layout>(&bytes)) else { return false };
    assert!(then.difference(&now).is_none_or(|how| !how.contains('\n')));
    true
}

pub(super) fn value_seeds() -> Vec<Vec<u8>> {
    let mut types = Types::default();
    let root = types.describe::<Cargo>().unwrap();
    let within = vec![Cargo::Empty, Cargo::Ore(Push(0.5, "iron".into()), -1 << 70)];
    let cargo = Cargo::Crate { label: Some('é'), tally: [(300, true)].into(), within };
    vec![stored(&[encode_value(&(types, root)).unwrap(), stored(&cargo)])]
}

/// A server's description of a type, and bytes of that type. What is read can be written, and is read the same again.
pub(super) fn value(bytes: &[u8]) -> bool {
    let Ok([description, bytes]) = decode_stored::<[Vec<u8>; 2]>(bytes) else { return false };
    let Ok((types, root)) = decode_value::<(Types, Type)>(&description) else { return false };
    let Ok(value) = types.decode_finite(&root, &bytes) else { return false };
    // A description may give two fields one name, and then no value fits it.
    if let Ok(written) = types.encode(&root, &value) {
        types.decode_finite(&root, &written).unwrap();
    }
    true
}

/// Each assembly of the scenario, without its checksum.
pub(super) fn stowed_seeds() -> Vec<Vec<u8>> {
    let mut runtime = start(GameSource::BuiltIn).unwrap();
    runtime.apply_action(PlayerId(1), PlayerAction::Join { name: "Ada".into(), account: None }).unwrap();
    runtime.step();
    let universe = runtime.universe();
    let chosen = universe.bodies().filter(|it| matches!(it.name(), Some("b" | "raft" | "Ada")));
    let seeds = Vec::from_iter(chosen.map(|body| {
        let stowed = universe.blueprint(body.id()).unwrap();
        stowed.bytes()[..stowed.bytes().len() - size_of::<u64>()].to_vec()
    }));
    assert_eq!(seeds.len(), 3);
    seeds
}

pub(super) fn stowed(bytes: &[u8]) -> bool {
    let registry = start(GameSource::Text("")).unwrap().universe().registry().clone();
    let mut universe = Universe::with_registry(Settings::default(), registry).unwrap();
    let (hash, stowed) =
        (universe.hash(), Stowed::from_bytes(&[bytes, &xxh3_64(bytes).to_le_bytes()].concat()));
    let is_taken = universe.unstow(&stowed, Placement::default()).is_ok();
    assert!(is_taken || universe.hash() == hash, "an assembly that was refused has changed something");
    (0..3).for_each(|_| universe.step());
    is_taken
}
