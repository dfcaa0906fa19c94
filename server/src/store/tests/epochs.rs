//! Two processes with one data directory.

use std::fs;
use std::sync::Arc;

use super::*;
use crate::store::epoch::Epoch;

#[test]
fn a_later_epoch_has_all_that_was_durable_and_nothing_that_the_earlier_one_writes_afterwards() {
    let killed = Killed::new();
    let take_over = || {
        let epoch = Epoch::begin(killed.data_dir.path(), 0).unwrap();
        let options = StoreOptions {
            data_dir: epoch.path(),
            epoch: Some(Arc::new(epoch)),
            ..killed.options(RecoveryConsent::default())
        };
        open(options, None, &start).unwrap()
    };
    let step = |runtime: &mut GameRuntime, store: &mut Store| {
        runtime.step();
        store.record_hash(runtime);
        (store.commit(runtime), store.flush())
    };
    let (mut old, opened) = take_over();
    let mut store = Store::start(opened, &mut old).unwrap();
    let (lsn, is_durable) = step(&mut old, &mut store);
    let hash = old.universe().hash();
    assert!(is_durable && !Epoch::has_ended(killed.data_dir.path()));
    assert!(open(killed.options(RecoveryConsent::default()), None, &start).is_err());

    // The second never gets as far as a checkpoint of its own.
    drop(take_over());
    assert!(!step(&mut old, &mut store).1);
    store.checkpoint_now(&mut old);
    assert!(store.durable_lsn() == lsn && store.health().check_ours().is_err());
    assert!(store.close(&mut old).is_err());
    assert_eq!(take_over().0.universe().hash(), hash);
    assert_eq!(fs::read_dir(killed.data_dir.path()).unwrap().count(), 2, "one epoch and the lock");

    let put_back = killed.data_dir.path().join("universe");
    fs::create_dir(&put_back).unwrap();
    assert!(take_over().0.universe().hash() == hash && put_back.exists());
}

#[cfg(unix)]
#[test]
fn an_epoch_that_cannot_be_read_is_not_taken_for_an_empty_one() {
    let killed = Killed::new();
    let data_dir = killed.data_dir.path();
    let store = StoreFolder::directly_in(&Epoch::begin(data_dir, 0).unwrap().path()).0;
    let aside = store.with_extension("aside");
    fs::rename(&store, &aside).unwrap();
    // A link to itself is a fault that even root meets.
    std::os::unix::fs::symlink(&store, &store).unwrap();
    assert!(Epoch::begin(data_dir, 0).is_err_and(|error| error.to_string().contains("take over")));

    fs::remove_file(&store).unwrap();
    fs::rename(&aside, &store).unwrap();
    Epoch::begin(data_dir, 0).unwrap();
    assert!(killed.on_disk() == killed.files);
}

#[cfg(unix)]
#[test]
fn a_data_directory_that_is_removed_is_locked_again_or_left_to_whoever_was_first() {
    let killed = Killed::new();
    let serve = || {
        let (mut runtime, opened) = open(killed.options(RecoveryConsent::default()), None, &start)?;
        Store::start(opened, &mut runtime).map(|store| (runtime, store))
    };
    // A rename takes it away at once. Removing file by file would race with the store's threads.
    let remove = || {
        let bin = tempfile::tempdir().unwrap();
        fs::rename(killed.data_dir.path(), bin.path().join("removed")).unwrap();
    };
    let (mut runtime, mut store) = serve().unwrap();
    remove();
    store.checkpoint_now(&mut runtime);
    assert!(store.flush() && serve().is_err_and(|error| error.to_string().contains("another server")));

    // Its threads are idle, so it does not notice in time.
    remove();
    let _rival = serve().unwrap();
    let files = killed.on_disk();
    store.checkpoint_now(&mut runtime);
    assert!(store.close(&mut runtime).is_err_and(|error| error.to_string().contains("another server")));
    assert!(killed.on_disk() == files);
}
