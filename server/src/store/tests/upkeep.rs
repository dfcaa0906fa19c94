//! Replacing a universe, and pruning old files.

use std::fs;

use super::*;

#[test]
fn a_new_universe_takes_the_place_of_the_old_whole_or_not_at_all() {
    let killed = Killed::new();
    let next = killed.folder().with_file_name("universe-next");
    let aside = killed.folder().with_file_name("aside");
    fs::create_dir(&next).unwrap();
    fs::write(next.join(name(1, "save")), &killed.files[&name(2, "save")]).unwrap();
    assert_eq!(killed.reopen(), killed.hashes[LAST_TICK as usize]);
    fs::rename(killed.folder(), aside).unwrap();
    assert_eq!(killed.reopen(), killed.hashes[12]);

    let folder = StoreFolder(killed.folder());
    let capture = || start(GameSource::BuiltIn).unwrap().capture(None);
    // A folder where the checkpoint is to be makes its writing fail.
    fs::create_dir_all(next.join(name(1, "save"))).unwrap();
    assert!(folder.begin_with(capture()).is_err());
    assert_eq!(killed.reopen(), killed.hashes[12]);
    fs::remove_dir_all(next).unwrap();
    let begin = || folder.begin_with(capture()).unwrap().1.unwrap();
    assert_ne!(begin(), begin());
}

#[test]
fn a_file_that_cannot_be_pruned_keeps_no_other_and_is_no_fault() {
    let killed = Killed::new();
    let (mut runtime, opened) = open(killed.options(RecoveryConsent::default()), None, &start).unwrap();
    let folder = StoreFolder(killed.folder());
    fs::remove_file(folder.checkpoint(1)).unwrap();
    fs::create_dir(folder.checkpoint(1)).unwrap();
    let mut store = Store::start(opened, &mut runtime).unwrap();
    (0..3).for_each(|_| store.checkpoint_now(&mut runtime));
    assert_eq!(Vec::from_iter(folder.list().unwrap().checkpoints), [1, 5, 6, 7]);
    assert_eq!(store.health().fault(), None);
}
