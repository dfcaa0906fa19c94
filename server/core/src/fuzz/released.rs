//! What a cluster stored in each format, which every build must still take, and what its nodes say to each other. The
//! folders in `server/tests/stores` say how they were made.
#![expect(clippy::disallowed_methods, reason = "the test reads its fixtures")]

use serde::de::DeserializeOwned;

use super::*;

fn path(format: u32, name: &str) -> std::path::PathBuf {
    [env!("CARGO_MANIFEST_DIR"), &format!("../tests/stores/format-{format}/cluster"), name].iter().collect()
}

fn share(format: u32, name: &str) -> GameRuntime {
    start(GameSource::Save(&Save::read(&path(format, name)).unwrap())).unwrap()
}

/// Nothing may be lost in the reading.
fn read<T: Serialize + DeserializeOwned>(format: u32, name: &str) -> T {
    let bytes = std::fs::read(path(format, name)).unwrap();
    let value = decode_stored(&bytes).unwrap();
    assert!(stored(&value) == bytes, "{name}");
    value
}

fn ids(runtime: &GameRuntime) -> Vec<u64> {
    runtime.universe().bodies().map(|body| body.id().0).collect()
}

#[test]
fn a_parcel_that_a_stored_share_owes_arrives_whole() {
    for format in 1..=FORMAT {
        let sender = share(format, "west-owing.save");
        let mut receiver = share(format, "east.save");
        let mut expected = [ids(&share(format, "west.save")), ids(&receiver)].concat();
        expected.sort_unstable();
        for transfer in &shard_of(&sender).channel(NODES[1]).unanswered {
            receiver.apply_cluster(ClusterInput::Accept(NODES[0], transfer.clone())).unwrap();
        }
        assert_eq!((ids(&sender), ids(&receiver)), (vec![], expected));
        assert!(receiver.universe().holds(PlayerId(1)));
        check_sound(&mut receiver);
    }
}

#[test]
fn a_nodes_journal_replays() {
    for format in 1..=FORMAT {
        let mut runtime = share(format, "west.save");
        assert!(runtime.universe().holds(BodyId(2)));
        // Its checks are of the build that wrote it.
        read::<Vec<JournalEntry>>(format, "west.batch").iter().for_each(|entry| _ = runtime.replay(entry));
        assert_eq!(runtime.universe().tick(), 13);
        let channel = shard_of(&runtime).channel(NODES[1]);
        assert!(channel.answered > 0 && channel.accepted > 0);
        check_sound(&mut runtime);
    }
}

/// Nodes of two builds serve together during a rollout, so a change here needs a new version of their wire.
#[test]
fn what_a_node_says_in_version_2_of_the_wire_is_understood() {
    assert!(hear(&mut share(2, "east.save"), read(2, "west.messages")));
}

#[test]
fn a_map_from_etcd_is_read_and_fits_its_universe() {
    let text = std::fs::read_to_string(path(1, "map.json")).unwrap();
    let cluster_map = ClusterMap::from_json(text.as_bytes()).unwrap();
    assert_eq!(
        (cluster_map.to_json(), cluster_map.physics),
        (text.trim().into(), share(1, "west.save").state().physics())
    );
    let later = text.replace(r#""format":1"#, r#""format":2"#);
    assert!(ClusterMap::from_json(later.as_bytes()).unwrap_err().contains("format 2"));
}
