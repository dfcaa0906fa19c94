//! All that a game is at one tick, without the game's own types.
//!
//! [`GameState`] has one owner for each part, and each owner keeps its fields to itself:
//!
//! | owner | has |
//! |---|---|
//! | [`Universe`] | bodies, components and timers, the players' records among them |
//! | [`Players`] | who is present, and what waits for their clients |
//! | [`Content`] | the scenario's kinds, layers and emitters |
//! | `Backend` | the outbox of events, and replies to requests |
//! | [`ShardState`] | on a node of a cluster, its channels to the others |
//! | `PanicGuard` | the hook that has panicked, and those to be skipped |
//!
//! What spans several owners is a method here.
//!
//! # Invariant
//!
//! Only a [`GameRuntime`](crate::runtime::GameRuntime) has a `&mut GameState`, which it lends to hooks inside a
//! [`World`](crate::World). Everything else can only read.

mod additions;
mod guard;
mod requests;
mod saved;
mod sharding;

use std::collections::{BTreeMap, BTreeSet};

use stigma_config::Scenario;
use stigma_protocol::wire::{Progress, Ship, WireError, encode_stored};
use stigma_protocol::{BodyId, PlayerId};
use stigma_zones::changes::ChangesMut;
use stigma_zones::{JointId, Universe};
use xxhash_rust::xxh3::xxh3_64;

pub(crate) use self::guard::HookCause;
use self::guard::PanicGuard;
pub use self::guard::{HookCall, panic_message};
pub(crate) use self::saved::SavedState;
use crate::backend::{Backend, Outbox};
use crate::cluster::{Letter, ShardState};
use crate::content::{Content, RemovedSpaces};
use crate::error::Error;
use crate::log::GAME_LOG;
use crate::players::{Dialects, Player, PlayerRecord, Players, ViewPolicy, boarded, pass_helms, ship_of};

/// A game's state at one tick.
pub struct GameState {
    universe: Universe,
    players: Players,
    content: Content,
    backend: Backend,
    /// None, while the universe is whole.
    shard: Option<ShardState>,
    guard: PanicGuard,
    /// Of the letters that the game has sent since the last digest of changes.
    letters_digest: u64,
    // These two come from the build and the settings, and are not saved.
    dialects: Dialects,
    view_policy: ViewPolicy,
}

impl GameState {
    /// The universe of this node: all of it, or a shard with its ghosts.
    pub fn universe(&self) -> &Universe {
        &self.universe
    }

    /// None, unless this is a node of a cluster.
    pub fn shard(&self) -> Option<&ShardState> {
        self.shard.as_ref()
    }

    /// The newest events for the backend.
    pub fn outbox(&self) -> &Outbox {
        self.backend.outbox()
    }

    /// The players of this node who have joined and not left.
    pub fn present(&self) -> &BTreeSet<PlayerId> {
        self.players.present()
    }

    /// What is known of a player, present or not.
    pub fn player(&self, id: PlayerId) -> Option<Player> {
        let PlayerRecord { name, account, is_present, helm, .. } = self.universe.get(id)?;
        Some(Player { name, account, is_present, helm })
    }

    /// A player's ship, as their client is told of it.
    pub fn ship_of(&self, player: PlayerId) -> Option<Ship> {
        ship_of(&self.universe, player)
    }

    /// The names that the scenario gave to joints.
    pub fn joint_names(&self) -> &BTreeMap<JointId, String> {
        self.content.joint_names()
    }

    pub(crate) fn players(&self) -> &Players {
        &self.players
    }

    pub(crate) fn content(&self) -> &Content {
        &self.content
    }

    pub(crate) fn dialects(&self) -> &Dialects {
        &self.dialects
    }

    pub(crate) fn view_policy(&self) -> ViewPolicy {
        self.view_policy
    }

    /// A digest of the secret by which a player's client resumes.
    pub(crate) fn key_of(&self, player: PlayerId) -> Option<u64> {
        self.universe.peek(player, |record: &PlayerRecord| record.key)
    }

    /// The numbers of the last input and message that the game has had of a player.
    pub(crate) fn progress_of(&self, player: PlayerId) -> Progress {
        self.universe.get(player).unwrap_or_default()
    }

    pub(crate) fn is_aboard(&self, player: PlayerId, body: BodyId) -> bool {
        boarded(&self.universe, player) == Some(body)
    }

    /// The version of the game that a player's client speaks.
    pub(crate) fn version_of(&self, player: PlayerId) -> u32 {
        self.universe
            .peek(player, |record: &PlayerRecord| record.version)
            .flatten()
            .unwrap_or(self.dialects.own_version())
    }

    /// Calls a hook that only reads. It gives nothing for as long as an operator has that call skipped.
    #[inline]
    pub(crate) fn consult<T>(&self, hook: &str, player: PlayerId, call: impl FnOnce() -> T) -> Option<T> {
        self.guard.consult(&self.universe, hook, player, call)
    }

    /// Reads what a player has sent. A dialect is the game's own code, and may panic as a hook may.
    pub(crate) fn translate<T>(
        &self,
        player: PlayerId,
        read: impl FnOnce(&Dialects) -> Result<T, WireError>,
    ) -> Result<T, WireError> {
        self.consult("dialects", player, || read(&self.dialects))
            .unwrap_or(Err(WireError::Invalid("it has made the server panic")))
    }

    /// Notes which call of a hook a panic came from, and lets the panic go on.
    pub(crate) fn blame(&self, hook: &str, cause: HookCause, payload: Box<dyn std::any::Any + Send>) -> ! {
        self.guard.blame(&self.universe, hook, cause, payload)
    }
}

/// Changes.
impl GameState {
    pub(crate) fn new(scenario: &Scenario) -> Result<Self, Error> {
        let universe = scenario.build()?;
        Ok(Self {
            players: Players::new(&universe, BTreeMap::new(), Vec::new()),
            content: Content::new(scenario, &universe),
            universe,
            backend: Backend::default(),
            shard: None,
            guard: PanicGuard::default(),
            letters_digest: 0,
            dialects: Dialects::default(),
            view_policy: ViewPolicy::default(),
        })
    }

    pub(crate) fn universe_mut(&mut self) -> &mut Universe {
        &mut self.universe
    }

    pub(crate) fn players_mut(&mut self) -> &mut Players {
        &mut self.players
    }

    pub(crate) fn backend_mut(&mut self) -> &mut Backend {
        &mut self.backend
    }

    pub(crate) fn set_dialects(&mut self, dialects: Dialects) {
        self.dialects = dialects;
    }

    pub(crate) fn set_view_policy(&mut self, policy: ViewPolicy) {
        self.view_policy = policy;
    }

    /// Makes a player present, and says whether they had no record before.
    pub(crate) fn join(
        &mut self,
        player: PlayerId,
        name: String,
        account: Option<String>,
    ) -> Result<bool, Error> {
        let is_new = self.players.join(&mut self.universe, player, name, account)?;
        if is_new {
            self.announce_here(player);
        }
        Ok(is_new)
    }

    /// Makes a player absent. Their record stays.
    pub(crate) fn leave(&mut self, player: PlayerId) -> Result<(), Error> {
        self.players.leave(&mut self.universe, player)
    }

    /// Forgets a player, here and on every other node.
    pub(crate) fn remove_player(&mut self, player: PlayerId) -> Result<(), Error> {
        self.universe.remove_player(player)?;
        self.announce(&Letter::Gone(player));
        Ok(())
    }

    /// What a step does before any hook: the regions that are due, the emitters, and the scheduled commands.
    pub(crate) fn begin_tick(&mut self) {
        let tick = self.universe.tick();
        if let Some(mut shard) = self.shard_mut() {
            shard.begin_tick();
        }
        let is_ours = |place_mm| self.shard.as_ref().is_none_or(|it| it.regions.owner(place_mm) == it.node);
        for emitter in self.content.emitters().iter().filter(|it| it.place_mm().is_none_or(is_ours)) {
            if let Err(error) = emitter.emit(&mut self.universe) {
                tracing::debug!(target: GAME_LOG, %error, "an emitter's body is refused");
            }
        }
        if tick.is_multiple_of(self.universe.settings().tick_rate.hz().into()) {
            self.announce(&Letter::Watermark);
            RemovedSpaces::sweep(&mut self.universe);
        }
        self.universe.apply_scheduled();
    }

    pub(crate) fn pass_helms(&mut self) {
        pass_helms(&mut self.universe, self.players.present());
    }

    /// Has the next such call of a hook left out.
    pub(crate) fn skip(&mut self, call: HookCall) {
        self.guard.skip(&self.universe, call);
    }

    /// Uses up the skip for this call of a hook, if there is one.
    #[inline]
    pub(crate) fn take_skip(&mut self, hook: &str, cause: HookCause) -> Option<HookCall> {
        self.guard.take_skip(&self.universe, hook, cause)
    }

    /// The call of a hook that has panicked.
    pub(crate) fn take_culprit(&mut self) -> Option<HookCall> {
        self.guard.take_culprit()
    }

    /// Has the next digest of changes cover what changes from here on.
    pub(crate) fn begin_change_digest(&mut self) {
        ChangesMut::of(&mut self.universe).begin_digest();
        self.letters_digest = 0;
    }

    /// A digest of all that the game has changed since the last call, here or by letters to other nodes.
    pub(crate) fn take_change_digest(&mut self) -> u64 {
        let letters = std::mem::take(&mut self.letters_digest);
        let parts = (ChangesMut::of(&mut self.universe).take_digest(), letters, self.players.dismissing());
        xxh3_64(&encode_stored(&parts).unwrap_or_default())
    }

    /// Drops all that waits for clients and the backend.
    pub(crate) fn discard_outputs(&mut self) {
        self.players.discard_outputs();
        self.backend.discard_outputs();
        ChangesMut::of(&mut self.universe).take_components().for_each(drop);
    }
}
