//! Files that another build or another engine wrote, and replays that come out differently.

use std::path::Path;
use std::sync::Arc;

use stigma_core::journal::{FORMAT, JournalEntry, JournalHeader, Save};
use stigma_core::runtime::StartGame;
use stigma_protocol::wire::{decode_stored, encode_stored};
use stigma_zones::save::{PreCopy, Snapshot};

use super::*;
use crate::store::opening::preview;

#[test]
fn a_newer_format_is_refused_by_name_and_nothing_falls_back_from_it() {
    let killed = Killed::new();
    for kind in ["save", "journal"] {
        let why = killed.open(ACCEPT_LOSS, |files| rewrite(file(files, 3, kind), 7, |_| {})).unwrap_err();
        assert!(why.contains(&name(3, kind)) && why.contains("format 7"), "{why}");
    }
}

fn as_another_builds(files: &mut Files) {
    rewrite(file(files, 3, "journal"), FORMAT, |payloads| {
        let mut header: JournalHeader = decode_stored(&payloads[0]).unwrap();
        header.build.digest = Some(0xabc);
        payloads[0] = encode_stored(&header).unwrap();
    });
}

fn as_a_different_builds(files: &mut Files) {
    as_another_builds(files);
    with_an_input_left_out(files);
}

/// Leaves these entries out of the last journal, and makes it another build's.
fn without(is_dropped: fn(&JournalEntry) -> bool) -> impl Fn(&mut Files) {
    move |files| {
        as_another_builds(files);
        rewrite(file(files, 3, "journal"), FORMAT, |payloads| {
            for batch in &mut payloads[1..] {
                let mut entries: Vec<JournalEntry> = decode_stored(batch).unwrap();
                entries.retain(|entry| !is_dropped(entry));
                *batch = encode_stored(&entries).unwrap();
            }
        });
    }
}

#[test]
fn another_build_goes_on_by_itself_only_if_its_replay_is_shown_to_be_right() {
    let killed = Killed::new();
    assert_eq!(killed.open(RecoveryConsent::default(), as_another_builds), Ok(LAST_TICK));
    assert_eq!(killed.open(ACCEPT_LOSS, as_another_builds), Ok(LAST_TICK), "nothing need be given up");

    let why = killed.open(RecoveryConsent::default(), as_a_different_builds).unwrap_err();
    assert!(why.contains("0000000000000abc") && why.contains("another state by tick 31"), "{why}");
    assert!(preview(&killed.options(RecoveryConsent::default()), &start).is_err());
    assert_eq!(killed.open(ACCEPT_LOSS, as_a_different_builds), Ok(24));

    assert!(
        killed
            .open(RecoveryConsent::default(), without(JournalEntry::is_check))
            .unwrap_err()
            .contains("no check")
    );
    assert_eq!(killed.open(REPLAY_ANYWAY, without(JournalEntry::is_check)), Ok(LAST_TICK));
}

#[test]
fn a_journal_with_no_hashes_still_shows_a_build_that_differs_only_in_a_component() {
    // As a universe of over 20,000 bodies leaves it.
    let killed = Killed::new();
    assert_eq!(
        killed.open(RecoveryConsent::default(), without(|it| matches!(it, JournalEntry::Hash(_)))),
        Ok(LAST_TICK)
    );
    let generous: StartGame = &|source| GameRuntime::start(Arc::new(Yard { bonus: 1 }), source);
    let why = open(killed.options(RecoveryConsent::default()), None, generous).err().unwrap().to_string();
    assert!(why.contains("another state by tick 27"), "{why}");
}

fn with_an_input_left_out(files: &mut Files) {
    rewrite(file(files, 3, "journal"), FORMAT, |payloads| {
        let mut entries: Vec<JournalEntry> = decode_stored(&payloads[3]).unwrap();
        assert!(matches!(entries.remove(0), JournalEntry::Player(..)));
        payloads[3] = encode_stored(&entries).unwrap();
    });
}

#[test]
fn a_replay_that_comes_out_otherwise_is_refused() {
    let killed = Killed::new();
    assert!(
        killed.open(RecoveryConsent::default(), with_an_input_left_out).unwrap_err().contains("at tick 31")
    );
    assert_eq!(killed.open(ACCEPT_LOSS, with_an_input_left_out), Ok(30));
}

#[test]
fn what_is_served_after_any_mishap_opens_again_unasked() {
    type Change = fn(&mut Files);
    let mishaps: [(RecoveryConsent, Change); 8] = [
        (RecoveryConsent::default(), |files| _ = file(files, 3, "journal").pop()),
        (RecoveryConsent::default(), |files| file(files, 3, "journal").truncate(20)),
        (RecoveryConsent::default(), |files| file(files, 3, "save").clear()),
        (ACCEPT_LOSS, |files| file(files, 3, "journal")[200] ^= 1),
        (ACCEPT_LOSS, with_an_input_left_out),
        (RecoveryConsent::default(), as_another_builds),
        (ACCEPT_LOSS, as_a_different_builds),
        (REPLAY_ANYWAY, as_a_different_builds),
    ];
    for (consent, change) in mishaps {
        let killed = Killed::new();
        assert_eq!(killed.serve(consent, change), killed.reopen());
    }
}

#[test]
fn zones_of_another_engine_are_rebuilt_from_their_bodies() {
    let killed = Killed::new();
    let mut bytes = killed.files[&name(3, "save")].clone();
    let ours = stigma_zones::save::engine();
    rewrite(&mut bytes, FORMAT, |payloads| {
        let at = payloads[2].windows(ours.len()).position(|it| it == ours.as_bytes()).unwrap();
        payloads[2][at] = b'R';
    });
    let [mut exact, mut rebuilt] = [killed.files[&name(3, "save")].clone(), bytes]
        .map(|bytes| start(GameSource::Save(&Save::parse(Path::new(""), bytes).unwrap())).unwrap());
    assert_eq!(rebuilt.universe().hash(), killed.hashes[24]);
    let saved_bytes = |runtime: &GameRuntime| {
        let mut count = 0;
        let add = |record: &[u8]| {
            count += record.len();
            Ok::<_, stigma_zones::Error>(())
        };
        Snapshot::take(runtime.universe(), PreCopy::default()).write(None, add).unwrap();
        count
    };
    assert!(saved_bytes(&rebuilt) < saved_bytes(&exact), "the warm starts were not dropped");
    let mut events = [Vec::new(), Vec::new()];
    for (runtime, events) in [&mut exact, &mut rebuilt].into_iter().zip(&mut events) {
        for _ in 0..20 {
            runtime.step();
            events.extend(runtime.universe().events().iter().map(std::mem::discriminant));
        }
    }
    assert_eq!(events[0], events[1]);
    let [exact, rebuilt] = [&exact, &rebuilt].map(|runtime| runtime.universe());
    assert_eq!(rebuilt.stats().zones, exact.stats().zones);
    for (one, other) in exact.bodies().zip(rebuilt.bodies()) {
        assert!(offset_m(one.motion().position_mm, other.motion().position_mm).length() < 0.01);
    }
}
