//! What a cluster stored in format 1, which every build must still take. `tests/stores/format-1` says how it was made.

use serde::de::DeserializeOwned;

use super::*;

fn path(name: &str) -> std::path::PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "tests/stores/format-1/cluster", name].iter().collect()
}

fn share(name: &str) -> Box<dyn Host> {
    start(Source::Save(&Save::read(&path(name)).unwrap())).unwrap()
}

/// Nothing may be lost in the reading.
fn read<T: Serialize + DeserializeOwned>(name: &str) -> T {
    let bytes = std::fs::read(path(name)).unwrap();
    let value = decode_stored(&bytes).unwrap();
    assert!(stored(&value) == bytes, "{name}");
    value
}

fn ids(host: &dyn Host) -> Vec<u64> {
    host.stage().universe.bodies().map(|body| body.id().0).collect()
}

#[test]
fn a_parcel_that_a_stored_share_owes_arrives_whole() {
    let (sender, mut receiver) = (share("west-owing.save"), share("east.save"));
    let mut expected = [ids(&*share("west.save")), ids(&*receiver)].concat();
    expected.sort_unstable();
    for consignment in &ledger(&*sender).account(NODES[1]).owed {
        receiver.cross(Crossing::Accept(NODES[0], consignment.clone())).unwrap();
    }
    assert_eq!((ids(&*sender), ids(&*receiver)), (vec![], expected));
    assert!(receiver.stage().universe.holds(PlayerId(1)));
    check_sound(&mut *receiver);
}

#[test]
fn a_nodes_journal_replays() {
    let mut host = share("west.save");
    assert!(host.stage().universe.holds(BodyId(2)));
    // Its checks are of the build that wrote it.
    read::<Vec<Entry>>("west.batch").iter().for_each(|entry| _ = play(&mut *host, entry));
    assert_eq!(host.stage().universe.tick(), 13);
    assert!(ledger(&*host).account(NODES[1]).answered > 0 && ledger(&*host).account(NODES[1]).accepted > 0);
    check_sound(&mut *host);
}

#[test]
fn a_map_from_etcd_is_read_and_fits_its_universe() {
    let text = std::fs::read_to_string(path("map.json")).unwrap();
    let charter = Charter::from_json(text.as_bytes()).unwrap();
    assert_eq!(
        (charter.to_json(), charter.physics),
        (text.trim().into(), share("west.save").stage().physics())
    );
    let later = text.replace(r#""format":1"#, r#""format":2"#);
    assert!(Charter::from_json(later.as_bytes()).unwrap_err().contains("format 2"));
}
