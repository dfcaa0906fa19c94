//! A store's files, cut and damaged at every kind of offset.

use std::fs;
use std::path::Path;

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;
use stigma_core::journal::{FORMAT, Save};

use super::*;
use crate::store::opening::preview;

/// The preamble's fields, and for each frame its length, their check, its payload and its checksum.
fn offsets(bytes: &[u8], random: &mut Pcg64) -> Vec<usize> {
    let mut offsets = vec![0, 7, 8, 11, 12, 15];
    for payload in frames_of(bytes).payloads {
        let start = payload.start;
        let end = payload.end;
        offsets.extend([
            start - 8,
            start - 5,
            start - 4,
            start,
            random.random_range(start..=end),
            end,
            end + 7,
        ]);
    }
    offsets
}

type Harm = fn(&mut Vec<u8>, usize, &mut Pcg64);

const CUT: Harm = |bytes, at, _| bytes.truncate(at);

const FLIP: Harm = |bytes, at, random| bytes[at] ^= 1 << random.random_range(0..8);

const SMEAR: Harm =
    |bytes, at, random| bytes[at..].iter_mut().take(9).for_each(|it| *it ^= random.random_range(1..=255));

const SLIP: Harm = |bytes, at, _| drop(bytes.drain(at..bytes.len().min(at + 3)));

/// A power cut can leave a file long, with its last blocks unwritten.
const ZERO_TAIL: Harm = |bytes, at, _| bytes[at..].fill(0);

/// Calls `judge` with each harm at each offset of one file, and with the first byte that it has changed. That can come later,
/// since checksums differ from run to run.
fn harm(killed: &Killed, number: u64, kind: &str, harms: &[Harm], mut judge: impl FnMut(usize, &[u8])) {
    let whole = &killed.files[&name(number, kind)];
    let mut random = Pcg64::seed_from_u64(number);
    for at in offsets(whole, &mut random) {
        for harm in harms {
            let mut bytes = whole.clone();
            harm(&mut bytes, at, &mut random);
            if let Some(first_change) = (at..whole.len()).find(|&at| bytes.get(at) != whole.get(at)) {
                judge(first_change, &bytes);
            }
        }
    }
}

#[test]
fn any_damage_to_the_newest_checkpoint_falls_back_and_loses_nothing() {
    let killed = Killed::new();
    assert_eq!(killed.open(RecoveryConsent::default(), |_| {}), Ok(LAST_TICK));
    harm(&killed, 3, "save", &[CUT, FLIP, SMEAR, SLIP, ZERO_TAIL], |at, bytes| {
        let outcome = killed.open(RecoveryConsent::default(), |files| *file(files, 3, "save") = bytes.into());
        assert_eq!(outcome, Ok(LAST_TICK), "at {at}");
    });
    let two = |files: &mut Files| [2, 3].into_iter().for_each(|it| file(files, it, "save").push(0));
    assert_eq!(killed.open(RecoveryConsent::default(), two), Ok(LAST_TICK));
    let all = |files: &mut Files| (1..=3).for_each(|it| file(files, it, "save").clear());
    assert!(killed.open(ACCEPT_LOSS, all).unwrap_err().contains("no sound checkpoint"));
    let none = |files: &mut Files| files.retain(|name, _| name.ends_with("journal"));
    assert!(killed.open(ACCEPT_LOSS, none).unwrap_err().contains("journals but no checkpoint"));
}

/// The tick that the batches before `at` reach, in a journal that begins at `tick`.
fn tick_before(journal: &[u8], tick: u64, at: usize) -> u64 {
    let whole = frames_of(journal).payloads.iter().filter(|it| Frames::end_of(it) <= at).count();
    tick + 3 * whole.saturating_sub(1) as u64
}

#[test]
fn a_torn_tail_is_dropped_and_damage_before_the_tail_is_refused() {
    let killed = Killed::new();
    let whole = &killed.files[&name(3, "journal")];
    harm(&killed, 3, "journal", &[CUT, ZERO_TAIL], |at, bytes| {
        let outcome =
            killed.open(RecoveryConsent::default(), |files| *file(files, 3, "journal") = bytes.into());
        let has_lost_its_head = bytes.len() == whole.len() && frames_of(whole).payloads[1].start - 8 > at;
        assert_eq!(outcome.ok(), (!has_lost_its_head).then(|| tick_before(whole, 24, at)), "at {at}");
    });
    let last_frame = frames_of(whole).payloads.last().unwrap().start - 8;
    harm(&killed, 3, "journal", &[FLIP, SMEAR, SLIP], |at, bytes| {
        let change = |files: &mut Files| *file(files, 3, "journal") = bytes.into();
        let tick = tick_before(whole, 24, at);
        assert_eq!(killed.open(ACCEPT_LOSS, change), Ok(tick), "at {at}");
        match killed.open(RecoveryConsent::default(), change) {
            // Damage that reaches the last frame's head looks like a crash.
            Ok(found) => assert!(found == tick && at + 9 > last_frame, "at {at}"),
            Err(why) => assert!(at < last_frame && why.contains("0000000003.journal"), "{why}"),
        }
    });
}

#[test]
fn a_torn_batch_that_holds_what_looks_like_a_frame_is_still_only_torn() {
    let killed = Killed::new();
    let outcome = killed.open(RecoveryConsent::default(), |files| {
        let journal = file(files, 3, "journal");
        let frames = journal.clone();
        rewrite(journal, FORMAT, |payloads| payloads.push(frames));
        journal.pop();
    });
    assert_eq!(outcome, Ok(LAST_TICK));
}

#[test]
fn a_journal_that_a_fallback_needs_must_be_whole() {
    let killed = Killed::new();
    let whole = &killed.files[&name(2, "journal")];
    harm(&killed, 2, "journal", &[CUT, FLIP, SLIP, ZERO_TAIL], |at, bytes| {
        let alone = |files: &mut Files| *file(files, 2, "journal") = bytes.into();
        assert_eq!(killed.open(RecoveryConsent::default(), alone), Ok(LAST_TICK));
        let both = |files: &mut Files| (alone(files), file(files, 3, "save").clear()).0;
        assert!(killed.open(RecoveryConsent::default(), both).is_err(), "at {at}");
        assert_eq!(killed.open(ACCEPT_LOSS, both), Ok(tick_before(whole, 12, at)), "at {at}");
    });
}

#[test]
fn with_any_files_missing_it_is_whole_or_refused_or_ends_where_its_files_do() {
    let killed = Killed::new();
    for kept in 1..64 {
        let has = |number: u64, kind: &str| kept >> (number * 2 - 2 + u64::from(kind == "journal")) & 1 == 1;
        let outcome = killed.open(RecoveryConsent::default(), |files| {
            files.retain(|name, _| has(name[..10].parse().unwrap(), &name[11..]));
        });
        let expected = (1..=3).rfind(|&it| has(it, "save")).and_then(|newest| {
            let gap = (newest..=4).find(|&it| !has(it, "journal")).unwrap();
            (gap..=3).all(|it| !has(it, "journal")).then_some((gap - 1) * 12)
        });
        assert_eq!(outcome.ok(), expected, "{kept:06b}");
    }
}

#[test]
fn a_file_under_anothers_name_is_not_believed() {
    let killed = Killed::new();
    for (kind, from, to) in [("save", 2, 3), ("save", 1, 3), ("journal", 2, 3), ("journal", 1, 3)] {
        let copy = |files: &mut Files| *file(files, to, kind) = file(files, from, kind).clone();
        assert!(killed.open(RecoveryConsent::default(), copy).is_err(), "{kind} {from} as {to}");
        assert!(killed.open(ACCEPT_LOSS, copy).is_ok(), "{kind} {from} as {to}");
    }
}

#[test]
fn a_fallback_passes_over_a_tail_that_was_dropped() {
    let killed = Killed::new();
    let hash = killed.serve(RecoveryConsent::default(), |files| _ = file(files, 3, "journal").pop());
    fs::write(killed.folder().join(name(4, "save")), "").unwrap();
    assert_eq!(killed.reopen(), hash);
    assert_eq!(killed.on_disk().into_keys().next(), Some(name(2, "journal")), "the oldest pair is pruned");
}

#[test]
fn a_save_with_sound_checksums_and_wrong_contents_loads_or_is_refused() {
    let killed = Killed::new();
    let mut random = Pcg64::seed_from_u64(1);
    let mut refusals = 0;
    for _ in 0..2000 {
        let mut bytes = killed.files[&name(3, "save")].clone();
        rewrite(&mut bytes, FORMAT, |payloads| {
            let at = random.random_range(0..payloads.len() - 1);
            let offset = random.random_range(0..payloads[at].len());
            match random.random_range(0..8) {
                0 => drop(payloads.remove(at)),
                1 => payloads.insert(at, payloads[at].clone()),
                2 => CUT(&mut payloads[at], offset, &mut random),
                _ => FLIP(&mut payloads[at], offset, &mut random),
            }
        });
        let save = Save::parse(Path::new("x.save"), bytes).ok();
        refusals += u32::from(save.is_none_or(|save| start(GameSource::Save(&save)).is_err()));
    }
    assert!(refusals > 400, "{refusals}");
}

#[test]
fn a_preview_refuses_a_loss_as_an_opening_would() {
    let killed = Killed::new();
    assert!(preview(&killed.options(RecoveryConsent::default()), &start).is_ok());
    killed.lay_out(|files| files.get_mut("0000000003.journal").unwrap()[100] ^= 1);
    assert!(open(killed.options(RecoveryConsent::default()), None, &start).is_err());
    assert!(
        preview(&killed.options(RecoveryConsent::default()), &start).is_err()
            && preview(&killed.options(ACCEPT_LOSS), &start).is_ok()
    );
}
