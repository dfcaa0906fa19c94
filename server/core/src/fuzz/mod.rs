//! What must hold of each decoder, whatever its bytes. The repository's `fuzz/` runs these under libFuzzer, and the
//! tests here run them by a seed.

#[cfg(test)]
mod released;
mod values;
mod wires;

use std::path::Path;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use stigma_config::NodeSettings;
use stigma_protocol::wire::{decode_stored, encode_stored};
use stigma_zones::shard::{Migration, NodeId, NodeSet, Region, RegionMap};
use stigma_zones::{BodyId, Command, Component, DVec2, I64Vec2, PlayerId};

use crate::cluster::{
    ClusterInput, ClusterMap, ClusterProtocol, NodeConfig, Pacing, PeerMessage, ShardHost, Transfer, shard_of,
};
use crate::error::Error;
use crate::game::{Game, Outcome, World};
use crate::journal::{FORMAT, FrameWriter, JOURNAL_MAGIC, JournalEntry, JournalFile, JournalHeader, Save};
use crate::os::Build;
use crate::players::PlayerAction;
use crate::runtime::{GameRuntime, GameSource};

const SCENARIO: &str = r#"
universe = { tick_rate = 20, gravity_cutoff = "1 mm/s2" }
kind.crate = { shape.box = [1, "1 m"], density = "2 t/m2", friction = 0.5, layer = "cargo" }
player = { shape.polygon = [[6, 0], [-3, 3], [-3, -3]], position = [-90, 40], ignores = ["cargo"] }
body = [
    { name = "sun", shape.circle = 9, mass = 1e13, gravity = true, position = [60, 0] },
    { name = "a", kind = "crate", position = [-40, 0], force = ["3 kN", 0] },
    { name = "b", kind = "crate", position = [-39, 0], thrusts = [{ force = [-9, 0], point = [0, 0.1] }] },
    { name = "c", shape.parts = [{ shape.circle = 1 }, { shape.capsule = [2, 1], position = [2, 0] }], position = [-39, 5], spin = "9 rpm" },
    { name = "raft", shape.box = [4, 4], layer = "cargo", position = [-60, -9], spin = 1, components.stigma-splits = {} },
    { name = "rider", shape.circle = 0.3, ignores = ["cargo"], position = [-60, -9], components = { helm.left = 9, stigma-gait = {} } },
]
field = [{ shape.circle = 1, count = 2, area.ring = [20, 50], orbit = "sun", scale = [1, 2], lifetime = 99 }]
joint = [{ type = "hinge", bodies = ["b", "c"], limits = ["-90 deg", 1], motor = { speed = 1, strength = 9 } }]
emitter = [{ shape.circle = "5 cm", from = "c", velocity = [80, 0], every = 4, lifetime = 6 }]
command = [{ tick = 9, body = "c", break_off = [1], impulse = [0, 5] }, { tick = 0, body = "rider", embark = { carrier = "raft", position = [1, 0] } }]
"#;
const SETTINGS: &str = "cluster\n{ certificates = 'c', ghost_margin = '2 km', node = [{ name = 'a', address = 'a:1', x = [-inf, inf] }] }";
const RELEASED_MAP: &str = include_str!("../../../tests/stores/format-1/cluster/map.json");
const RELEASED_SAVE: &[u8] = include_bytes!("../../../tests/stores/format-1/cluster/west-owing.save");
const NODES: [NodeId; 2] = [NodeId(0), NodeId(1)];

/// A decoder's check, and sound input to start from.
pub struct FuzzTarget {
    /// What `fuzz/` calls it.
    pub name: &'static str,
    /// It says whether the input was taken, and panics at a fault.
    pub check: fn(&[u8]) -> bool,
    /// Each of these is taken.
    pub seeds: fn() -> Vec<Vec<u8>>,
}

/// Every decoder's.
pub const TARGETS: [FuzzTarget; 13] = [
    FuzzTarget { name: "client", check: wires::client, seeds: wires::client_seeds },
    FuzzTarget { name: "server", check: wires::server, seeds: wires::server_seeds },
    FuzzTarget { name: "parcel", check: parcel, seeds: || vec![WORLDS.parcel.clone()] },
    FuzzTarget { name: "peer", check: peer, seeds: || vec![WORLDS.messages.clone()] },
    FuzzTarget { name: "map", check: map, seeds: || vec![RELEASED_MAP.into()] },
    FuzzTarget {
        name: "save",
        check: |bytes| save(bytes, FORMAT),
        seeds: || WORLDS.shares.iter().map(|it| stored(&it.payloads())).collect(),
    },
    FuzzTarget {
        name: "save-1",
        check: |bytes| save(bytes, 1),
        seeds: || vec![stored(&Save::parse(Path::new(""), RELEASED_SAVE.into()).unwrap().payloads())],
    },
    FuzzTarget { name: "journal", check: journal, seeds: || vec![WORLDS.journal.clone()] },
    FuzzTarget { name: "frames", check: frames, seeds: frames_seeds },
    FuzzTarget { name: "layout", check: values::layout, seeds: values::layout_seeds },
    FuzzTarget { name: "value", check: values::value, seeds: values::value_seeds },
    FuzzTarget { name: "stowed", check: values::stowed, seeds: values::stowed_seeds },
    FuzzTarget { name: "scenario", check: scenario, seeds: || vec![SCENARIO.into(), SETTINGS.into()] },
];

/// It does what players say, so that their numbers reach the engine.
struct Puppet;

#[derive(Clone, Default, Serialize, Deserialize)]
struct Push(f64, String);

impl Component for Push {
    const NAME: &str = "push";
}

impl Game for Puppet {
    const NAME: &str = "puppet";
    const SCENARIO: &str = SCENARIO;
    type Input = f32;
    type Message = Push;
    type Notice = String;
    type Signal = Push;

    fn allow_spectator(&self, _: &World<Self>, _: Option<&str>) -> bool {
        true
    }

    fn joined(&self, world: &mut World<Self>, player: PlayerId) -> Outcome {
        let ship = world.launch(player)?;
        world.insert(ship, Push::default())?;
        Ok(world.set_timer(ship, 7, &Push::default())?)
    }

    fn message(&self, world: &mut World<Self>, player: PlayerId, Push(size, text): Push) -> Outcome {
        world.tell(player, &text)?;
        let body = world.ship(player).ok_or("no ship")?.id();
        Ok(world.apply(Command::Impulse { body, impulse_n_s: DVec2::splat(size) })?)
    }
}

fn start(source: GameSource) -> Result<GameRuntime, Error> {
    GameRuntime::start(Arc::new(Puppet), source)
}

fn stored(value: &impl Serialize) -> Vec<u8> {
    encode_stored(value).unwrap()
}

fn copy(runtime: &GameRuntime) -> Save {
    runtime.capture(None).into_save().unwrap()
}

fn connected_protocol(runtime: &mut GameRuntime, node: NodeId) -> ClusterProtocol {
    let half =
        |lo: i64, hi: i64| Region { lo_mm: I64Vec2::new(lo, i64::MIN), hi_mm: I64Vec2::new(hi, i64::MAX) };
    let map = RegionMap::new(vec![half(i64::MIN, 0), half(0, i64::MAX)], RegionMap::MARGIN_MM).unwrap();
    let cluster_map = ClusterMap::fixed(map, ["west", "east"].map(|name| (name.into(), String::new())));
    let mut protocol = ClusterProtocol::new(
        runtime,
        NodeConfig { node, lead_ticks: 2, ..NodeConfig::default() },
        Some(Arc::new(cluster_map)),
    )
    .unwrap();
    protocol.handle_connection(runtime, NodeId(1 - node.0), true);
    protocol
}

/// The seeds: two shards, and of the first all that it says to the second, all that it journals, and a parcel of all
/// that it has.
struct Worlds {
    shares: [Save; 2],
    messages: Vec<u8>,
    journal: Vec<u8>,
    parcel: Vec<u8>,
}

static WORLDS: LazyLock<Worlds> = LazyLock::new(|| {
    let mut nodes = NODES.map(|node| {
        let mut runtime = start(GameSource::BuiltIn).unwrap();
        runtime.apply_action(PlayerId(1), PlayerAction::Join { name: "Ada".into(), account: None }).unwrap();
        (0..5).for_each(|_| runtime.step());
        (connected_protocol(&mut runtime, node), runtime)
    });
    let shares = nodes.each_ref().map(|it| copy(&it.1));
    let mut messages = Vec::new();
    let parcel = {
        let mut runtime = start(GameSource::Save(&shares[0])).unwrap();
        let bodies = runtime.universe().bodies().map(|it| it.id()).collect();
        let moved =
            Arc::new(Migration { to: NODES[1], bodies, near: Vec::new(), players: vec![PlayerId(1)] });
        runtime
            .apply_cluster(ClusterInput::Depart { moved, watchers: NodeSet::default(), stay_ticks: 0 })
            .unwrap();
        let Some(Transfer::Parcel { bytes, .. }) = shard_of(&runtime).channel(NODES[1]).unanswered.back()
        else {
            unreachable!()
        };
        bytes.to_vec()
    };
    nodes[0].1.start_journal();
    for (round, from) in (0..28).zip([0, 1].into_iter().cycle()) {
        let (protocol, runtime) = &mut nodes[from];
        protocol.order_move(BodyId(2), NodeId(1 - from as u8), 0);
        let _ = runtime.apply_action(PlayerId(1), PlayerAction::Message(stored(&Push(9.0, "go".into()))));
        take_turn(protocol, runtime, round);
        for (_, message) in protocol.take_outgoing() {
            messages.extend((from == 0).then(|| message.clone()));
            let (protocol, runtime) = &mut nodes[1 - from];
            protocol.handle_message(runtime, NODES[from], message, time_of(round)).unwrap();
        }
    }
    Worlds { shares, messages: stored(&messages), journal: stored(&nodes[0].1.journal()), parcel }
});

/// Each turn is long enough for a heartbeat.
fn time_of(turn: u64) -> Duration {
    Duration::from_millis(50 * (turn + 1))
}

fn take_turn(protocol: &mut ClusterProtocol, runtime: &mut GameRuntime, lsn: u64) {
    if protocol.poll(runtime, time_of(lsn)) != Pacing::Wait {
        runtime.step();
        protocol.after_step(runtime, 0.0, time_of(lsn));
    }
    protocol.note_commit(runtime, lsn);
    protocol.note_durable(lsn);
}

/// Whatever has been let in, the game steps, and can be saved and come back the same.
fn check_sound(runtime: &mut GameRuntime) {
    (0..3).for_each(|_| runtime.step());
    let again = start(GameSource::Save(&copy(runtime))).unwrap();
    assert_eq!(again.universe().hash(), runtime.universe().hash());
}

fn parcel(bytes: &[u8]) -> bool {
    let mut runtime = start(GameSource::Save(&WORLDS.shares[1])).unwrap();
    runtime.step();
    let hash = runtime.universe().hash();
    let parcel = Transfer::Parcel { tick: 5, bytes: bytes.into(), stay_ticks: 0, is_returned: false };
    let is_taken = runtime.apply_cluster(ClusterInput::Accept(NODES[0], parcel)).is_ok();
    if is_taken {
        check_sound(&mut runtime);
    } else {
        assert_eq!(runtime.universe().hash(), hash, "a parcel that was refused has changed something");
    }
    is_taken
}

/// All that one node says to another.
fn peer(bytes: &[u8]) -> bool {
    let Ok(messages) = decode_stored::<Vec<_>>(bytes) else { return false };
    hear(&mut start(GameSource::Save(&WORLDS.shares[1])).unwrap(), messages)
}

/// Says whether the second node has taken them all, and been brought a body.
fn hear(runtime: &mut GameRuntime, messages: Vec<PeerMessage>) -> bool {
    let mut protocol = connected_protocol(runtime, NODES[1]);
    for (lsn, message) in (0..48).zip(messages) {
        if protocol.handle_message(runtime, NODES[0], message, time_of(lsn)).is_err() {
            return false;
        }
        take_turn(&mut protocol, runtime, lsn);
    }
    check_sound(runtime);
    protocol.totals.bodies_received > 0
}

/// A save, as the payloads of its frames. Their checksums would refuse nearly every damaged input.
fn save(bytes: &[u8], format: u32) -> bool {
    let save = decode_stored::<Vec<Vec<u8>>>(bytes).ok().and_then(|payloads| Save::of_payloads(&payloads));
    let Some(mut save) = save else { return false };
    save.format = format;
    start(GameSource::Save(&save)).map(|mut runtime| check_sound(&mut runtime)).is_ok()
}

fn frames_seeds() -> Vec<Vec<u8>> {
    let mut file = FrameWriter::new(Vec::new(), JOURNAL_MAGIC).unwrap();
    file.write(&stored(&JournalHeader { build: Build::ours(), tick: 5, follows: None })).unwrap();
    (0..2).for_each(|_| file.write(&stored(&Vec::<JournalEntry>::new())).unwrap());
    vec![file.out]
}

/// A whole file of a journal. Each of its bytes is either sound or torn.
fn frames(bytes: &[u8]) -> bool {
    JournalFile::parse(Path::new(""), bytes).is_ok_and(|file| {
        assert!(file.header.is_none() || file.sound_bytes() + file.torn_bytes == bytes.len() as u64);
        file.header.is_some()
    })
}

/// A cluster's map, as etcd holds it.
fn map(bytes: &[u8]) -> bool {
    let Ok(map) = ClusterMap::from_json(bytes) else { return false };
    assert!(ClusterMap::from_json(map.to_json().as_bytes()).as_ref() == Ok(&map));
    map.next().enrol("new", "new:1", 1);
    true
}

/// One batch of a journal, with no frame round it.
fn journal(bytes: &[u8]) -> bool {
    let Ok(entries) = decode_stored::<Vec<JournalEntry>>(bytes) else { return false };
    let mut runtime = start(GameSource::Save(&WORLDS.shares[0])).unwrap();
    entries.iter().take(128).for_each(|entry| _ = runtime.replay(entry));
    check_sound(&mut runtime);
    true
}

/// A scenario, or else a setting's key on one line and its value after that.
fn scenario(bytes: &[u8]) -> bool {
    let text = String::from_utf8_lossy(bytes);
    // Millions of bodies are no fault, and would take all the time.
    let is_many = |rest: &str| {
        rest.split([',', '\n']).take(2).any(|it| {
            it.matches(char::is_numeric).count() > 2 || it.contains(['E', '+']) || it.contains("0x")
        })
    };
    if !text.split("count").skip(1).any(is_many)
        && let Ok(mut runtime) = start(GameSource::Text(&text))
    {
        check_sound(&mut runtime);
        return true;
    }
    let (key, value) = text.split_once('\n').unwrap_or_default();
    let variable = |name: &str| (name == format!("STIGMA_{}", key.to_uppercase())).then(|| value.to_owned());
    NodeSettings::default().with_variables(variable).is_ok_and(|it| it != NodeSettings::default())
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};
    use rand_pcg::Pcg64;
    use rayon::prelude::*;

    use super::*;

    #[test]
    fn each_decoder_takes_its_seeds_and_takes_or_refuses_them_when_damaged() {
        let cases = 400 * std::env::var("STIGMA_CASES").map_or(1, |text| text.parse::<u64>().unwrap());
        for FuzzTarget { name, check, seeds } in TARGETS {
            for seed in seeds() {
                assert!(check(&seed), "{name} refuses its seed");
                let is_taken = |&case: &u64| {
                    let mut random = Pcg64::seed_from_u64(case);
                    let mut bytes = seed.clone();
                    for _ in 0..random.random_range(1..4) {
                        let at = random.random_range(0..bytes.len());
                        bytes[at] = [0, 1, 127, 250, 255, b'9', bytes[at] ^ 1, random.random()]
                            [random.random_range(0..8)];
                    }
                    std::panic::catch_unwind(|| check(&bytes))
                        .unwrap_or_else(|_| panic!("{name} fails case {case}"))
                };
                let taken = (0..cases).into_par_iter().filter(is_taken).count() as u64;
                assert!((1..cases).contains(&taken), "{name} takes {taken} of {cases}");
            }
        }
    }
}
