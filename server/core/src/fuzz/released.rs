//! What a cluster stored in format 1, which every build must still take. `server/tests/stores/format-1` says how it was
//! made.
#![expect(clippy::disallowed_methods, reason = "the test reads its fixtures")]

use serde::de::DeserializeOwned;

use super::*;

fn path(name: &str) -> std::path::PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "../tests/stores/format-1/cluster", name].iter().collect()
}

fn share(name: &str) -> GameRuntime {
    start(GameSource::Save(&Save::read(&path(name)).unwrap())).unwrap()
}

/// Nothing may be lost in the reading.
fn read<T: Serialize + DeserializeOwned>(name: &str) -> T {
    let bytes = std::fs::read(path(name)).unwrap();
    let value = decode_stored(&bytes).unwrap();
    assert!(stored(&value) == bytes, "{name}");
    value
}

fn ids(runtime: &GameRuntime) -> Vec<u64> {
    runtime.universe().bodies().map(|body| body.id().0).collect()
}

#[test]
fn a_parcel_that_a_stored_share_owes_arrives_whole() {
    let sender = share("west-owing.save");
    let mut receiver = share("east.save");
    let mut expected = [ids(&share("west.save")), ids(&receiver)].concat();
    expected.sort_unstable();
    for transfer in &shard_of(&sender).channel(NODES[1]).unanswered {
        receiver.apply_cluster(ClusterInput::Accept(NODES[0], transfer.clone())).unwrap();
    }
    assert_eq!((ids(&sender), ids(&receiver)), (vec![], expected));
    assert!(receiver.universe().holds(PlayerId(1)));
    check_sound(&mut receiver);
}

#[test]
fn a_nodes_journal_replays() {
    let mut runtime = share("west.save");
    assert!(runtime.universe().holds(BodyId(2)));
    // Its checks are of the build that wrote it.
    read::<Vec<JournalEntry>>("west.batch").iter().for_each(|entry| _ = runtime.replay(entry));
    assert_eq!(runtime.universe().tick(), 13);
    assert!(
        shard_of(&runtime).channel(NODES[1]).answered > 0
            && shard_of(&runtime).channel(NODES[1]).accepted > 0
    );
    check_sound(&mut runtime);
}

#[test]
fn a_map_from_etcd_is_read_and_fits_its_universe() {
    let text = std::fs::read_to_string(path("map.json")).unwrap();
    let cluster_map = ClusterMap::from_json(text.as_bytes()).unwrap();
    assert_eq!(
        (cluster_map.to_json(), cluster_map.physics),
        (text.trim().into(), share("west.save").state().physics())
    );
    let later = text.replace(r#""format":1"#, r#""format":2"#);
    assert!(ClusterMap::from_json(later.as_bytes()).unwrap_err().contains("format 2"));
}
