//! Running a game twice, to catch what it takes from outside its state.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use rayon::{ThreadPool, ThreadPoolBuilder};
use stigma_protocol::Helm;
use stigma_protocol::schema::Schema;
use stigma_protocol::wire::INPUT_BYTES_MAX;
use stigma_zones::{Holder, Random, Universe};

use super::Simulation;
use super::made_up::made_up;
use crate::error::Error;
use crate::game::Game;
use crate::players::{PlayerAction, Recipients, player_id};
use crate::runtime::{GameRuntime, GameSource};

/// The share of ticks in which a guest does something.
const GUEST_ACTS_SHARE: f64 = 0.125;

/// Runs a game twice, side by side, and fails at the first tick at which the two differ.
///
/// `scenario` is a file's text, and `script` plays each run: it is called before each tick. The runs
/// share the one `game`. The second has one thread, its systems visit bodies in another order, and its
/// components are rebuilt from their bytes after each tick. So the check finds a `HashMap`'s order, clocks, outside
/// randomness, state in a static, in the game itself or behind a lock in a system, and state that serde leaves out.
///
/// ```
/// # use stigma_core::prelude::*;
/// struct Loaded;
///
/// impl Game for Loaded {
///     // ...
/// #   const NAME: &str = "loaded";
/// #   type Input = ();
/// #   type Message = ();
/// #   type Notice = ();
/// #   type Signal = ();
///     fn joined(&self, world: &mut World<Self>, player: PlayerId) -> Outcome {
///         let body = world.launch(player)?;
///         let luck = std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), 0);
///         Ok(world.apply(Command::SetSpin { body, spin_rad_s: 9.0 + luck as f64 / 1e19 })?)
///     }
/// }
///
/// let script = |game: &mut Simulation<Loaded>| match game.world().tick() {
///     9 => game.join("Ada").map(drop),
///     _ => Ok(()),
/// };
/// let error = stigma_core::check_determinism(Loaded, Loaded::SCENARIO, 64, script).unwrap_err();
///
/// assert!(error.to_string().ends_with("at tick 10 two runs differ in the physical state of body #1"));
/// ```
pub fn check_determinism<G: Game>(
    game: G,
    scenario: &str,
    ticks: u64,
    script: impl Fn(&mut Simulation<G>) -> Result<(), Error>,
) -> Result<(), Error> {
    let game = Arc::new(game);
    let start = || Simulation::share(game.clone(), GameSource::Text(scenario));
    let mut one = start()?;
    let mut other = start()?;
    let [several, lone] = pools();
    other.nodes.all_mut()[0].unjournalled().reverse_order();
    compare(&one.nodes.all()[0], &mut other.nodes.all_mut()[0], one.told == other.told)?;
    for _ in 0..ticks {
        script(&mut one)?;
        several.install(|| one.step())?;
        script(&mut other)?;
        lone.install(|| other.step())?;
        compare(&one.nodes.all()[0], &mut other.nodes.all_mut()[0], one.told == other.told)?;
    }
    Ok(())
}

/// The check of [`check_determinism`] for the command line, with guests who come and go, move their controls and send
/// messages at random.
pub fn find_divergence(mut runs: [GameRuntime; 2], ticks: u64, guests: u64) -> Result<(), Error> {
    let (pools, mut told) = (pools(), [0; 2]);
    let schema = runs[0].schemas().pop().expect("the game's own comes last");
    runs[1].unjournalled().reverse_order();
    for tick in 0..ticks {
        for ((runtime, pool), told) in runs.iter_mut().zip(&pools).zip(&mut told) {
            pool.install(|| {
                (0..guests).for_each(|guest| play_guest(runtime, &schema, guest, tick));
                runtime.step();
            });
            for fault in runtime.take_faults() {
                // A game may well object to what a guest has made up, but must do so in both runs.
                let Error::Hook { hook: "input" | "message", source, .. } = fault else { return Err(fault) };
                *told = fold_notice(*told, &Recipients::Everyone, source.to_string().as_bytes());
            }
            *told = runtime.take_notices().iter().fold(*told, |sum, it| fold_notice(sum, &it.to, &it.bytes));
        }
        let [one, other] = &mut runs;
        compare(one, other, told[0] == told[1])?;
    }
    Ok(())
}

/// What one guest does in one tick. A game may refuse any of it.
fn play_guest(runtime: &mut GameRuntime, schema: &Schema, guest: u64, tick: u64) {
    let (player, mut random) = (player_id(None, &guest.to_le_bytes()), Random::from_key([guest, tick]));
    let ids = runtime.universe().next_body_id().0;
    if tick > 0 && !random.chance(GUEST_ACTS_SHARE) {
        return;
    }
    let action = if !runtime.state().present().contains(&player) {
        Some(PlayerAction::Join { name: format!("guest {guest}"), account: None })
    } else if random.chance(0.02) {
        Some(PlayerAction::Leave)
    } else if random.chance(0.5) {
        made_up(&schema.message, &schema.types, ids, &mut random).map(PlayerAction::Message)
    } else {
        let [forward, left, turn] = [(); 3].map(|()| random.between(-1.0..1.0) as f32);
        let own =
            made_up(&schema.input, &schema.types, ids, &mut random).filter(|it| it.len() <= INPUT_BYTES_MAX);
        Some(PlayerAction::Input {
            helm: Helm::new(forward, left, turn),
            own: own.unwrap_or_default(),
            lag_ticks: 0,
        })
    };
    action.into_iter().for_each(|action| _ = runtime.apply_action(player, action));
}

pub(super) fn fold_notice(sum: u64, to: &Recipients, bytes: &[u8]) -> u64 {
    let mut hasher = DefaultHasher::new();
    (sum, to, bytes).hash(&mut hasher);
    hasher.finish()
}

/// The first run has several threads even on one core, and the second has one.
fn pools() -> [ThreadPool; 2] {
    let pool =
        |threads| ThreadPoolBuilder::new().num_threads(threads).build().expect("cannot start a thread");
    [rayon::current_num_threads().max(2), 1].map(pool)
}

/// First rebuilds the second run's components from their bytes, which loses whatever serde leaves out.
fn compare(one: &GameRuntime, other: &mut GameRuntime, are_notices_same: bool) -> Result<(), Error> {
    stigma_zones::save::round_trip_components(other.unjournalled().state_mut().universe_mut())?;
    let notices = (!are_notices_same).then(|| "the notices that they told".to_owned());
    let what = first_difference(one.universe(), other.universe()).or(notices);
    what.map_or(Ok(()), |what| Err(Error::Diverged { tick: one.universe().tick(), what }))
}

/// Says in words where two universes differ, if they do.
pub fn first_difference(one: &Universe, other: &Universe) -> Option<String> {
    let differences = (one.hash() != other.hash()).then(|| one.differences(other))?;
    let first_body = differences.iter().find(|it| matches!(it.holder, Holder::Body(_)));
    let mut named: Vec<_> =
        differences.first().into_iter().chain(first_body).map(ToString::to_string).collect();
    named.dedup();
    Some(match differences.len() - named.len() {
        _ if named.is_empty() => "their hashes".to_owned(),
        0 => named.join(" and "),
        more => format!("{}, and {more} more", named.join(", ")),
    })
}
