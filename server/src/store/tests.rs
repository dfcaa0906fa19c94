//! A store's files, cut and damaged everywhere.

use std::collections::BTreeMap;
use std::fs;
use std::sync::Arc;

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;
use serde::{Deserialize, Serialize};
use stigma_protocol::wire::{decode_stored, encode_stored};
use tempfile::TempDir;

use super::frames::{FORMAT, FrameWriter, Frames};
use super::*;
use crate::game::{Entry, Happening, Running};
use crate::prelude::*;

const LAST_TICK: u64 = 36;

/// A stack under thrust, a rod, and ships that players steer. Another build may add to each roll of its dice.
struct Yard {
    bonus: u64,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Rolls(Vec<u64>);

impl Component for Rolls {
    const NAME: &str = "rolls";
}

impl Game for Yard {
    const NAME: &str = "yard";
    const SCENARIO: &str = r#"
        player.shape.circle = 1
        body = [
            { shape.box = [1, 1], position = [0, 0], friction = 0.5, force = [5, 0] },
            { shape.box = [1, 1], position = [1, 0.2], friction = 0.5 },
            { shape.box = [1, 1], position = [2, 0], friction = 0.5, name = "last" },
            { shape.circle = 1, position = [9, 9], velocity = [0, 2] },
        ]
        joint = [{ type = "rod", bodies = ["last", '#4'] }]
        command = [{ tick = 30, body = "last", impulse = [0, 3] }]
    "#;
    type Input = ();
    type Message = ();
    type Notice = ();
    type Signal = ();

    fn register(&self, registry: &mut Registry) {
        registry.add::<Rolls>(Audience::Nobody);
    }

    fn joined(&self, world: &mut World<Self>, player: PlayerId) -> Outcome {
        world.launch(player)?;
        Ok(world.set_timer(player, 5, &())?)
    }

    fn signal(&self, world: &mut World<Self>, holder: Holder, (): ()) -> Outcome {
        let roll = world.random(holder).below(1000);
        world.get_or_default::<Rolls>(holder)?.0.push(roll + self.bonus);
        Ok(world.when_durable(holder, &())?)
    }
}

fn start(source: Source) -> Result<Box<dyn Host>, Error> {
    Ok(Box::new(Running::start(Arc::new(Yard { bonus: 0 }), source)?))
}

type Files = BTreeMap<String, Vec<u8>>;

/// What a server left when it was killed, with the hash that it had at each tick.
struct Killed {
    files: Files,
    hashes: Vec<u64>,
    data_dir: TempDir,
}

const ACCEPT_LOSS: Consent = Consent { accepts_loss: true, replays_anyway: false };
const REPLAY_ANYWAY: Consent = Consent { accepts_loss: false, replays_anyway: true };

impl Killed {
    /// It has checkpoints 1 to 3, of ticks 0, 12 and 24, and a batch for each three ticks.
    fn new() -> Self {
        let mut killed =
            Self { files: Files::new(), hashes: Vec::new(), data_dir: tempfile::tempdir().unwrap() };
        let (mut host, opened) = open(killed.options(Consent::default()), None, &start).unwrap();
        let mut keeper = Keeper::start(opened, &mut *host).unwrap();
        for tick in 0..LAST_TICK {
            killed.hashes.push(host.stage().universe.hash());
            if tick % 12 == 0 && tick > 0 {
                keeper.checkpoint_now(&mut *host);
            }
            let helm = Helm::new(1.0, 0.0, tick as f32 / 40.0);
            let happening = match tick {
                0..3 => Happening::Join { name: "Ada".into(), account: None },
                _ => Happening::Input { helm, own: Vec::new(), lag_ticks: 0 },
            };
            host.handle(PlayerId(tick % 3), happening).unwrap();
            host.step();
            host.confirm_durable(tick / 3 * 3);
            keeper.check(&mut *host);
            if tick % 3 == 2 {
                keeper.mark(&mut *host);
                assert!(keeper.flush());
            }
        }
        killed.hashes.push(host.stage().universe.hash());
        assert!(host.take_faults().is_empty() && host.stage().universe.stats().zones > 0);
        killed.files = killed.on_disk();
        killed
    }

    fn options(&self, consent: Consent) -> Options {
        Options {
            epoch: None,
            data_dir: self.data_dir.path().into(),
            checkpoint_period: Duration::MAX,
            checkpoints_kept: 3,
            event_bytes_max: 64 << 20,
            hashes_every_tick: true,
            is_fresh: false,
            remedy: None,
            consent,
        }
    }

    fn folder(&self) -> PathBuf {
        Folder::in_data_dir(self.data_dir.path()).0
    }

    fn on_disk(&self) -> Files {
        let file =
            |entry: fs::DirEntry| (entry.file_name().into_string().unwrap(), fs::read(entry.path()).unwrap());
        fs::read_dir(self.folder()).unwrap().map(Result::unwrap).map(file).collect()
    }

    fn lay_out(&self, change: impl FnOnce(&mut Files)) -> Files {
        let (mut files, before) = (self.files.clone(), self.on_disk());
        change(&mut files);
        for name in before.keys().filter(|name| !files.contains_key(*name)) {
            fs::remove_file(self.folder().join(name)).unwrap();
        }
        for (name, bytes) in files.iter().filter(|&(name, bytes)| before.get(name) != Some(bytes)) {
            fs::write(self.folder().join(name), bytes).unwrap();
        }
        files
    }

    /// The tick at which the changed files open. It must be a true one, and no file may change.
    #[track_caller]
    fn open(&self, consent: Consent, change: impl FnOnce(&mut Files)) -> Result<u64, String> {
        let files = self.lay_out(change);
        let outcome = open(self.options(consent), None, &start);
        assert!(self.on_disk() == files);
        let (host, opened) = outcome.map_err(|error| error.to_string())?;
        let universe = &host.stage().universe;
        assert!(opened.resumed.is_some(), "the scenario has taken the universe's place");
        assert_eq!(universe.hash(), self.hashes[universe.tick() as usize]);
        Ok(universe.tick())
    }

    /// Serves the changed files for a tick, and is killed again.
    fn serve(&self, consent: Consent, change: impl FnOnce(&mut Files)) -> u64 {
        self.lay_out(change);
        let (mut host, opened) = open(self.options(consent), None, &start).unwrap();
        let mut keeper = Keeper::start(opened, &mut *host).unwrap();
        host.step();
        keeper.check(&mut *host);
        keeper.mark(&mut *host);
        assert!(keeper.flush());
        host.stage().universe.hash()
    }

    fn reopen(&self) -> u64 {
        open(self.options(Consent::default()), None, &start).unwrap().0.stage().universe.hash()
    }
}

fn name(number: u64, kind: &str) -> String {
    format!("{number:010}.{kind}")
}

fn file<'a>(files: &'a mut Files, number: u64, kind: &str) -> &'a mut Vec<u8> {
    files.get_mut(&name(number, kind)).unwrap()
}

fn frames_of(bytes: &[u8]) -> Frames {
    Frames::find(bytes, bytes.first_chunk().unwrap()).unwrap()
}

/// Writes a file again with sound checksums.
fn rewrite(bytes: &mut Vec<u8>, format: u32, change: impl FnOnce(&mut Vec<Vec<u8>>)) {
    let mut payloads = frames_of(bytes).payloads.into_iter().map(|range| bytes[range].to_vec()).collect();
    change(&mut payloads);
    let mut frames = FrameWriter::with_format(Vec::new(), bytes.first_chunk().unwrap(), format).unwrap();
    payloads.iter().for_each(|payload| frames.write(payload).unwrap());
    *bytes = frames.out;
}

/// The preamble's fields, and for each frame its length, their check, its payload and its checksum.
fn offsets(bytes: &[u8], random: &mut Pcg64) -> Vec<usize> {
    let mut offsets = vec![0, 7, 8, 11, 12, 15];
    for payload in frames_of(bytes).payloads {
        let (start, end) = (payload.start, payload.end);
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

/// Calls `judge` with each harm at each offset of one file.
fn harm(killed: &Killed, number: u64, kind: &str, harms: &[Harm], mut judge: impl FnMut(usize, &[u8])) {
    let (whole, mut random) = (&killed.files[&name(number, kind)], Pcg64::seed_from_u64(number));
    for at in offsets(whole, &mut random) {
        for harm in harms {
            let mut bytes = whole.clone();
            harm(&mut bytes, at, &mut random);
            if bytes != *whole {
                judge(at, &bytes);
            }
        }
    }
}

#[test]
fn any_damage_to_the_newest_checkpoint_falls_back_and_loses_nothing() {
    let killed = Killed::new();
    assert_eq!(killed.open(Consent::default(), |_| {}), Ok(LAST_TICK));
    harm(&killed, 3, "save", &[CUT, FLIP, SMEAR, SLIP, ZERO_TAIL], |at, bytes| {
        let outcome = killed.open(Consent::default(), |files| *file(files, 3, "save") = bytes.into());
        assert_eq!(outcome, Ok(LAST_TICK), "at {at}");
    });
    let two = |files: &mut Files| [2, 3].into_iter().for_each(|it| file(files, it, "save").push(0));
    assert_eq!(killed.open(Consent::default(), two), Ok(LAST_TICK));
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
        let outcome = killed.open(Consent::default(), |files| *file(files, 3, "journal") = bytes.into());
        let first_change = (at..).find(|&at| bytes.get(at) != whole.get(at)).unwrap();
        let has_lost_its_head =
            bytes.len() == whole.len() && frames_of(whole).payloads[1].start - 8 > first_change;
        assert_eq!(
            outcome.ok(),
            (!has_lost_its_head).then(|| tick_before(whole, 24, first_change)),
            "at {at}"
        );
    });
    let last_frame = frames_of(whole).payloads.last().unwrap().start - 8;
    harm(&killed, 3, "journal", &[FLIP, SMEAR, SLIP], |at, bytes| {
        let change = |files: &mut Files| *file(files, 3, "journal") = bytes.into();
        let tick = tick_before(whole, 24, at);
        assert_eq!(killed.open(ACCEPT_LOSS, change), Ok(tick), "at {at}");
        match killed.open(Consent::default(), change) {
            // Damage that reaches the last frame's head looks like a crash.
            Ok(found) => assert!(found == tick && at + 9 > last_frame, "at {at}"),
            Err(why) => assert!(at < last_frame && why.contains("0000000003.journal"), "{why}"),
        }
    });
}

#[test]
fn a_torn_batch_that_holds_what_looks_like_a_frame_is_still_only_torn() {
    let killed = Killed::new();
    let outcome = killed.open(Consent::default(), |files| {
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
        assert_eq!(killed.open(Consent::default(), alone), Ok(LAST_TICK));
        let both = |files: &mut Files| (alone(files), file(files, 3, "save").clear()).0;
        assert!(killed.open(Consent::default(), both).is_err(), "at {at}");
        let first_change = (at..).find(|&at| bytes.get(at) != whole.get(at)).unwrap();
        assert_eq!(killed.open(ACCEPT_LOSS, both), Ok(tick_before(whole, 12, first_change)), "at {at}");
    });
}

#[test]
fn with_any_files_missing_it_is_whole_or_refused_or_ends_where_its_files_do() {
    let killed = Killed::new();
    for kept in 1..64 {
        let has = |number: u64, kind: &str| kept >> (number * 2 - 2 + u64::from(kind == "journal")) & 1 == 1;
        let outcome = killed.open(Consent::default(), |files| {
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
        assert!(killed.open(Consent::default(), copy).is_err(), "{kind} {from} as {to}");
        assert!(killed.open(ACCEPT_LOSS, copy).is_ok(), "{kind} {from} as {to}");
    }
}

#[test]
fn a_new_universe_takes_the_place_of_the_old_whole_or_not_at_all() {
    let killed = Killed::new();
    let (next, aside) =
        (killed.folder().with_file_name("universe-next"), killed.folder().with_file_name("aside"));
    fs::create_dir(&next).unwrap();
    fs::write(next.join(name(1, "save")), &killed.files[&name(2, "save")]).unwrap();
    assert_eq!(killed.reopen(), killed.hashes[LAST_TICK as usize]);
    fs::rename(killed.folder(), aside).unwrap();
    assert_eq!(killed.reopen(), killed.hashes[12]);

    let folder = Folder(killed.folder());
    let capture = || Capture::new(&*start(Source::BuiltIn).unwrap(), None);
    // A folder where the checkpoint is to be makes its writing fail.
    fs::create_dir_all(next.join(name(1, "save"))).unwrap();
    assert!(folder.begin_with(capture()).is_err());
    assert_eq!(killed.reopen(), killed.hashes[12]);
    fs::remove_dir_all(next).unwrap();
    let begin = || folder.begin_with(capture()).unwrap().1.unwrap();
    assert_ne!(begin(), begin());
}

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
        let mut head: journal::Head = decode_stored(&payloads[0]).unwrap();
        head.build.digest = Some(0xabc);
        payloads[0] = encode_stored(&head).unwrap();
    });
}

fn as_a_different_builds(files: &mut Files) {
    as_another_builds(files);
    with_an_input_left_out(files);
}

/// Leaves these entries out of the last journal, and makes it another build's.
fn without(is_dropped: fn(&Entry) -> bool) -> impl Fn(&mut Files) {
    move |files| {
        as_another_builds(files);
        rewrite(file(files, 3, "journal"), FORMAT, |payloads| {
            for batch in &mut payloads[1..] {
                let mut entries: Vec<Entry> = decode_stored(batch).unwrap();
                entries.retain(|entry| !is_dropped(entry));
                *batch = encode_stored(&entries).unwrap();
            }
        });
    }
}

#[test]
fn another_build_goes_on_by_itself_only_if_its_replay_is_shown_to_be_right() {
    let killed = Killed::new();
    assert_eq!(killed.open(Consent::default(), as_another_builds), Ok(LAST_TICK));
    assert_eq!(killed.open(ACCEPT_LOSS, as_another_builds), Ok(LAST_TICK), "nothing need be given up");

    let why = killed.open(Consent::default(), as_a_different_builds).unwrap_err();
    assert!(why.contains("0000000000000abc") && why.contains("another state by tick 31"), "{why}");
    assert!(preview(&killed.options(Consent::default()), &start).is_err());
    assert_eq!(killed.open(ACCEPT_LOSS, as_a_different_builds), Ok(24));

    assert!(killed.open(Consent::default(), without(Entry::is_check)).unwrap_err().contains("no check"));
    assert_eq!(killed.open(REPLAY_ANYWAY, without(Entry::is_check)), Ok(LAST_TICK));
}

#[test]
fn a_journal_with_no_hashes_still_shows_a_build_that_differs_only_in_a_component() {
    // As a universe of over 20,000 bodies leaves it.
    let killed = Killed::new();
    assert_eq!(killed.open(Consent::default(), without(|it| matches!(it, Entry::Hash(_)))), Ok(LAST_TICK));
    let generous: Start = &|source| Ok(Box::new(Running::start(Arc::new(Yard { bonus: 1 }), source)?));
    let why = open(killed.options(Consent::default()), None, generous).err().unwrap().to_string();
    assert!(why.contains("another state by tick 27"), "{why}");
}

fn with_an_input_left_out(files: &mut Files) {
    rewrite(file(files, 3, "journal"), FORMAT, |payloads| {
        let mut entries: Vec<Entry> = decode_stored(&payloads[3]).unwrap();
        assert!(matches!(entries.remove(0), Entry::Happening(..)));
        payloads[3] = encode_stored(&entries).unwrap();
    });
}

#[test]
fn a_replay_that_comes_out_otherwise_is_refused() {
    let killed = Killed::new();
    assert!(killed.open(Consent::default(), with_an_input_left_out).unwrap_err().contains("at tick 31"));
    assert_eq!(killed.open(ACCEPT_LOSS, with_an_input_left_out), Ok(30));
}

#[test]
fn what_is_served_after_any_mishap_opens_again_unasked() {
    type Change = fn(&mut Files);
    let mishaps: [(Consent, Change); 8] = [
        (Consent::default(), |files| _ = file(files, 3, "journal").pop()),
        (Consent::default(), |files| file(files, 3, "journal").truncate(20)),
        (Consent::default(), |files| file(files, 3, "save").clear()),
        (ACCEPT_LOSS, |files| file(files, 3, "journal")[200] ^= 1),
        (ACCEPT_LOSS, with_an_input_left_out),
        (Consent::default(), as_another_builds),
        (ACCEPT_LOSS, as_a_different_builds),
        (REPLAY_ANYWAY, as_a_different_builds),
    ];
    for (consent, change) in mishaps {
        let killed = Killed::new();
        assert_eq!(killed.serve(consent, change), killed.reopen());
    }
}

#[test]
fn a_fallback_passes_over_a_tail_that_was_dropped() {
    let killed = Killed::new();
    let hash = killed.serve(Consent::default(), |files| _ = file(files, 3, "journal").pop());
    fs::write(killed.folder().join(name(4, "save")), "").unwrap();
    assert_eq!(killed.reopen(), hash);
    assert_eq!(killed.on_disk().into_keys().next(), Some(name(2, "journal")), "the oldest pair is pruned");
}

#[test]
fn a_save_with_sound_checksums_and_wrong_contents_loads_or_is_refused() {
    let (killed, mut random) = (Killed::new(), Pcg64::seed_from_u64(1));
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
        refusals += u32::from(save.is_none_or(|save| start(Source::Save(&save)).is_err()));
    }
    assert!(refusals > 400, "{refusals}");
}

#[test]
fn zones_of_another_engine_are_rebuilt_from_their_bodies() {
    let killed = Killed::new();
    let (mut bytes, ours) = (killed.files[&name(3, "save")].clone(), stigma_zones::save::engine());
    rewrite(&mut bytes, FORMAT, |payloads| {
        let at = payloads[2].windows(ours.len()).position(|it| it == ours.as_bytes()).unwrap();
        payloads[2][at] = b'R';
    });
    let [mut exact, mut rebuilt] = [killed.files[&name(3, "save")].clone(), bytes]
        .map(|bytes| start(Source::Save(&Save::parse(Path::new(""), bytes).unwrap())).unwrap());
    assert_eq!(rebuilt.stage().universe.hash(), killed.hashes[24]);
    let mut events = [Vec::new(), Vec::new()];
    for (host, events) in [&mut exact, &mut rebuilt].into_iter().zip(&mut events) {
        for _ in 0..20 {
            host.step();
            events.extend(host.stage().universe.events().iter().map(std::mem::discriminant));
        }
    }
    assert_eq!(events[0], events[1]);
    let [exact, rebuilt] = [&exact, &rebuilt].map(|host| &host.stage().universe);
    assert!(rebuilt.hash() != exact.hash() && rebuilt.stats().zones == exact.stats().zones);
    for (one, other) in exact.bodies().zip(rebuilt.bodies()) {
        assert!(offset_m(one.motion().position_mm, other.motion().position_mm).length() < 0.01);
    }
}

#[test]
fn a_later_epoch_has_all_that_was_durable_and_nothing_that_the_earlier_one_writes_afterwards() {
    let killed = Killed::new();
    let take_over = || {
        let epoch = Epoch::begin(killed.data_dir.path(), 0).unwrap();
        let options = Options {
            data_dir: epoch.path(),
            epoch: Some(Arc::new(epoch)),
            ..killed.options(Consent::default())
        };
        open(options, None, &start).unwrap()
    };
    let step = |host: &mut dyn Host, keeper: &mut Keeper| {
        host.step();
        keeper.check(host);
        (keeper.mark(host), keeper.flush())
    };
    let (mut old, opened) = take_over();
    let mut keeper = Keeper::start(opened, &mut *old).unwrap();
    let ((mark, is_durable), hash) = (step(&mut *old, &mut keeper), old.stage().universe.hash());
    assert!(is_durable && !Epoch::has_ended(killed.data_dir.path()));
    assert!(open(killed.options(Consent::default()), None, &start).is_err());

    // The second never gets as far as a checkpoint of its own.
    drop(take_over());
    assert!(!step(&mut *old, &mut keeper).1);
    keeper.checkpoint_now(&mut *old);
    assert!(keeper.durable_mark() == mark && keeper.health().check_ours().is_err());
    assert!(keeper.close(&mut *old).is_err());
    assert_eq!(take_over().0.stage().universe.hash(), hash);
    assert_eq!(fs::read_dir(killed.data_dir.path()).unwrap().count(), 2, "one epoch and the lock");

    let put_back = killed.data_dir.path().join("universe");
    fs::create_dir(&put_back).unwrap();
    assert!(take_over().0.stage().universe.hash() == hash && put_back.exists());
}

#[cfg(unix)]
#[test]
fn an_epoch_that_cannot_be_read_is_not_taken_for_an_empty_one() {
    let killed = Killed::new();
    let data_dir = killed.data_dir.path();
    let store = Folder::directly_in(&Epoch::begin(data_dir, 0).unwrap().path()).0;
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
        let (mut host, opened) = open(killed.options(Consent::default()), None, &start)?;
        Keeper::start(opened, &mut *host).map(|keeper| (host, keeper))
    };
    let (mut host, mut keeper) = serve().unwrap();
    fs::remove_dir_all(killed.data_dir.path()).unwrap();
    keeper.checkpoint_now(&mut *host);
    assert!(keeper.flush() && serve().is_err_and(|error| error.to_string().contains("another server")));

    // Its threads are idle, so it does not notice in time.
    fs::remove_dir_all(killed.data_dir.path()).unwrap();
    let _rival = serve().unwrap();
    let files = killed.on_disk();
    keeper.checkpoint_now(&mut *host);
    assert!(keeper.close(&mut *host).is_err_and(|error| error.to_string().contains("another server")));
    assert!(killed.on_disk() == files);
}

#[test]
fn a_file_that_cannot_be_pruned_keeps_no_other_and_is_no_fault() {
    let killed = Killed::new();
    let (mut host, opened) = open(killed.options(Consent::default()), None, &start).unwrap();
    let folder = Folder(killed.folder());
    fs::remove_file(folder.checkpoint(1)).unwrap();
    fs::create_dir(folder.checkpoint(1)).unwrap();
    let mut keeper = Keeper::start(opened, &mut *host).unwrap();
    (0..3).for_each(|_| keeper.checkpoint_now(&mut *host));
    assert_eq!(Vec::from_iter(folder.list().unwrap().checkpoints), [1, 5, 6, 7]);
    assert_eq!(keeper.health().fault(), None);
}

#[test]
fn a_preview_refuses_a_loss_as_an_opening_would() {
    let killed = Killed::new();
    assert!(preview(&killed.options(Consent::default()), &start).is_ok());
    killed.lay_out(|files| files.get_mut("0000000003.journal").unwrap()[100] ^= 1);
    assert!(open(killed.options(Consent::default()), None, &start).is_err());
    assert!(
        preview(&killed.options(Consent::default()), &start).is_err()
            && preview(&killed.options(ACCEPT_LOSS), &start).is_ok()
    );
}
