//! What the tests of the store share: a small game, and the files that a killed server left of it.

mod builds;
mod damage;
mod epochs;
mod upkeep;

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use stigma_core::Error;
use stigma_core::journal::{FrameWriter, Frames};
use stigma_core::players::PlayerAction;
use stigma_core::prelude::*;
use stigma_core::runtime::{GameRuntime, GameSource};
use tempfile::TempDir;

use super::folder::StoreFolder;
use super::live::Store;
use super::opening::{StoreOptions, open};
use super::recover::RecoveryConsent;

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

fn start(source: GameSource) -> Result<GameRuntime, Error> {
    GameRuntime::start(Arc::new(Yard { bonus: 0 }), source)
}

type Files = BTreeMap<String, Vec<u8>>;

/// What a server left when it was killed, with the hash that it had at each tick.
struct Killed {
    files: Files,
    hashes: Vec<u64>,
    data_dir: TempDir,
}

const ACCEPT_LOSS: RecoveryConsent = RecoveryConsent { accepts_loss: true, replays_anyway: false };
const REPLAY_ANYWAY: RecoveryConsent = RecoveryConsent { accepts_loss: false, replays_anyway: true };

impl Killed {
    /// It has checkpoints 1 to 3, of ticks 0, 12 and 24, and a batch for each three ticks.
    fn new() -> Self {
        let mut killed =
            Self { files: Files::new(), hashes: Vec::new(), data_dir: tempfile::tempdir().unwrap() };
        let (mut runtime, opened) = open(killed.options(RecoveryConsent::default()), None, &start).unwrap();
        let mut store = Store::start(opened, &mut runtime).unwrap();
        for tick in 0..LAST_TICK {
            killed.hashes.push(runtime.universe().hash());
            if tick % 12 == 0 && tick > 0 {
                store.checkpoint_now(&mut runtime);
            }
            let helm = Helm::new(1.0, 0.0, tick as f32 / 40.0);
            let action = match tick {
                0..3 => PlayerAction::Join { name: "Ada".into(), account: None },
                _ => PlayerAction::Input { helm, own: Vec::new(), lag_ticks: 0 },
            };
            runtime.apply_action(PlayerId(tick % 3), action).unwrap();
            runtime.step();
            runtime.confirm_durable(tick / 3 * 3);
            store.record_hash(&mut runtime);
            if tick % 3 == 2 {
                store.commit(&mut runtime);
                assert!(store.flush());
            }
        }
        killed.hashes.push(runtime.universe().hash());
        assert!(runtime.take_faults().is_empty() && runtime.universe().stats().zones > 0);
        killed.files = killed.on_disk();
        killed
    }

    fn options(&self, consent: RecoveryConsent) -> StoreOptions {
        StoreOptions {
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
        StoreFolder::in_data_dir(self.data_dir.path()).0
    }

    fn on_disk(&self) -> Files {
        let file =
            |entry: fs::DirEntry| (entry.file_name().into_string().unwrap(), fs::read(entry.path()).unwrap());
        fs::read_dir(self.folder()).unwrap().map(Result::unwrap).map(file).collect()
    }

    fn lay_out(&self, change: impl FnOnce(&mut Files)) -> Files {
        let mut files = self.files.clone();
        let before = self.on_disk();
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
    fn open(&self, consent: RecoveryConsent, change: impl FnOnce(&mut Files)) -> Result<u64, String> {
        let files = self.lay_out(change);
        let outcome = open(self.options(consent), None, &start);
        assert!(self.on_disk() == files);
        let (runtime, opened) = outcome.map_err(|error| error.to_string())?;
        let universe = runtime.universe();
        assert!(opened.resumed.is_some(), "the scenario has taken the universe's place");
        assert_eq!(universe.hash(), self.hashes[universe.tick() as usize]);
        Ok(universe.tick())
    }

    /// Serves the changed files for a tick, and is killed again.
    fn serve(&self, consent: RecoveryConsent, change: impl FnOnce(&mut Files)) -> u64 {
        self.lay_out(change);
        let (mut runtime, opened) = open(self.options(consent), None, &start).unwrap();
        let mut store = Store::start(opened, &mut runtime).unwrap();
        runtime.step();
        store.record_hash(&mut runtime);
        store.commit(&mut runtime);
        assert!(store.flush());
        runtime.universe().hash()
    }

    fn reopen(&self) -> u64 {
        open(self.options(RecoveryConsent::default()), None, &start).unwrap().0.universe().hash()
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
