//! The owner of a game's state. Its fields are private to this file, so this is all that can change a game.

use std::any::Any;
use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use stigma_protocol::schema::Schema;
use stigma_protocol::wire::View;
use stigma_protocol::{BodyId, PlayerId};
use stigma_zones::changes::ChangesMut;
use stigma_zones::save::PreCopy;
use stigma_zones::shard::{GhostExporter, GhostUpdate, NodeId, NodeSet, RegionMap};
use stigma_zones::versioning::{Rewrite, Versioning};
use stigma_zones::{Holder, Universe};

use super::hooks::{DynGame, TypedGame};
use super::input::{Lap, RuntimeInput};
use super::secrets::Secrets;
use super::start::GameSource;
use crate::backend::{BackendReply, BackendRequest, DurableSignals, Outbox};
use crate::cluster::{Arrived, ClusterInput, ClusterMap, ShardHost, ShardState};
use crate::error::{Error, io_failure, storage_error};
use crate::game::{Game, Scope, World};
use crate::journal::{Capture, JournalEntry, Save, ScenarioOrigin};
use crate::players::{Dialects, GameId, PackedNotice, PlayerAction, Players, ViewPolicy};
use crate::state::{GameState, HookCall};

/// Starts a program's game from any source. It hides the game's type from the rest of the server.
pub type StartGame<'a> = &'a (dyn Fn(GameSource) -> Result<GameRuntime, Error> + Sync);

/// A running game of any type. [The module](super) gives the rules.
pub struct GameRuntime {
    game: Box<dyn DynGame>,
    /// What has been recorded since it was last taken. None, until a journal is started.
    journal: Option<Vec<JournalEntry>>,
    /// Whether a store, or the replay of one, says when a tick is durable.
    is_stored: bool,
}

/// # The one way in
impl GameRuntime {
    /// Journals an input, and then applies it. It gives the parcel that has arrived by it, if one has.
    ///
    /// An error means that the input was refused. A hook that merely fails is among the [faults](Self::take_faults).
    pub fn apply(&mut self, input: RuntimeInput) -> Result<Option<Arrived>, Error> {
        // A store says this in every tick, and it seldom changes anything.
        if matches!(input, RuntimeInput::Durable(tick) if !DurableSignals::any_due(self.universe(), tick)) {
            return Ok(None);
        }
        // It comes first, so that after a panic the last entry is the one that was cut short.
        self.record(|| input.to_entry());
        let outcome = self.dispatch(input);
        self.game.state_mut().share_changes();
        outcome
    }

    fn dispatch(&mut self, input: RuntimeInput) -> Result<Option<Arrived>, Error> {
        match input {
            RuntimeInput::Step(lap) => {
                lap(Lap::Start);
                self.game.begin_step(lap);
                self.game.state_mut().universe_mut().step_observed(&mut |phase| lap(Lap::Engine(phase)));
                self.game.end_step(self.is_stored, lap);
            }
            RuntimeInput::Player(player, action) => self.game.apply_action(player, action)?,
            RuntimeInput::Backend(request) => self.game.apply_request(request),
            RuntimeInput::Cluster(input @ ClusterInput::Depart { .. }) => {
                // A refused departure has changed nothing, and is taken out again. If it stayed, a build that can pack
                // it would replay it as a parcel that was never sent.
                return self.game.apply_cluster(input).inspect_err(|_| self.drop_last_entry());
            }
            RuntimeInput::Cluster(input) => return self.game.apply_cluster(input),
            RuntimeInput::Durable(tick) => self.game.deliver_durable(tick),
            RuntimeInput::Restart { was_cut_short } => {
                // A journal that a panic has ended lacks its last digest, so the next begins here.
                if self.is_stored {
                    self.game.state_mut().begin_change_digest();
                }
                self.game.restart(was_cut_short);
            }
            RuntimeInput::Skip(call) => self.game.state_mut().skip(call),
        }
        Ok(None)
    }

    /// Applies [`RuntimeInput::Step`], with nobody timing it.
    pub fn step(&mut self) {
        self.step_observed(&mut |_| {});
    }

    /// Applies [`RuntimeInput::Step`].
    pub fn step_observed(&mut self, lap: &mut dyn FnMut(Lap)) {
        let _ = self.apply(RuntimeInput::Step(lap));
    }

    /// Applies [`RuntimeInput::Player`].
    pub fn apply_action(&mut self, player: PlayerId, action: PlayerAction) -> Result<(), Error> {
        self.apply(RuntimeInput::Player(player, action)).map(drop)
    }

    /// Applies [`RuntimeInput::Backend`]. Its reply is among [the replies](Self::take_replies), now or when another node has
    /// sent it.
    pub fn apply_request(&mut self, request: BackendRequest) {
        let _ = self.apply(RuntimeInput::Backend(request));
    }

    /// Applies [`RuntimeInput::Durable`].
    pub fn confirm_durable(&mut self, tick: u64) {
        let _ = self.apply(RuntimeInput::Durable(tick));
    }

    /// Applies [`RuntimeInput::Restart`].
    pub fn restart(&mut self, was_cut_short: bool) {
        let _ = self.apply(RuntimeInput::Restart { was_cut_short });
    }

    /// Applies [`RuntimeInput::Skip`].
    pub fn skip(&mut self, call: HookCall) {
        let _ = self.apply(RuntimeInput::Skip(call));
    }
}

/// # Reading
impl GameRuntime {
    /// Starts a game, with no journal.
    pub fn start<G: Game>(game: Arc<G>, source: GameSource) -> Result<Self, Error> {
        Ok(Self { game: Box::new(TypedGame::start(game, source)?), journal: None, is_stored: false })
    }

    /// The game's name and version.
    pub fn game(&self) -> GameId {
        self.game.id()
    }

    /// The text of the game's own scenario.
    pub fn own_scenario(&self) -> &'static str {
        self.game.own_scenario()
    }

    /// The game's types as browsers decode them: one for each dialect, and the game's own last.
    pub fn schemas(&self) -> Vec<Schema> {
        self.game.schemas()
    }

    /// All that the game is at this tick.
    pub fn state(&self) -> &GameState {
        self.game.state()
    }

    /// The state's universe.
    pub fn universe(&self) -> &Universe {
        self.state().universe()
    }

    /// The state's shard, if this is a node of a cluster.
    pub fn shard(&self) -> Option<&ShardState> {
        self.state().shard()
    }

    /// A copy of the game as it stands, to be written as a save.
    pub fn capture(&self, origin: Option<ScenarioOrigin>) -> Capture {
        self.finish_capture(PreCopy::default(), origin)
    }

    /// The same, where most of the universe has been copied into `draft` over earlier ticks.
    pub fn finish_capture(&self, draft: PreCopy, origin: Option<ScenarioOrigin>) -> Capture {
        Capture::new(self.game(), self.state(), draft, origin)
    }

    pub(crate) fn allow_spectator(&self, account: Option<&str>) -> bool {
        self.game.allow_spectator(account)
    }

    pub(crate) fn allow_view(&self, player: PlayerId, view: View) -> Option<View> {
        self.game.allow_view(player, view)
    }

    pub(crate) fn hides(&self, player: PlayerId, body: BodyId) -> bool {
        self.secrets_from(player).hides(body)
    }

    /// For many questions about one player, while nothing changes.
    pub(crate) fn secrets_from(&self, player: PlayerId) -> Secrets<'_> {
        Secrets::new(&*self.game, player)
    }

    pub(crate) fn rank(&self, player: PlayerId) -> Vec<BodyId> {
        self.game.rank(player)
    }

    pub(crate) fn shows(&self, player: PlayerId, holder: Holder, component: &str) -> bool {
        self.game.shows(player, holder, component)
    }

    /// The world, for a caller that knows the game's type.
    pub(crate) fn world<G: Game>(&self) -> &World<G> {
        &(&*self.game as &dyn Any).downcast_ref::<TypedGame<G>>().expect("it is that game").world
    }
}

/// # Outputs
///
/// Each waits until it is taken. No hook can read one, so taking it changes no later tick.
impl GameRuntime {
    /// The errors that hooks have returned.
    pub fn take_faults(&mut self) -> Vec<Error> {
        self.game.take_faults()
    }

    /// Has hooks and systems timed by `clock` from now on.
    pub fn time_by(&mut self, clock: fn() -> Instant) {
        self.game.profiler().set_clock(clock);
    }

    /// How long each hook and system has taken since the last call.
    pub fn take_times(&mut self) -> BTreeMap<Scope, Duration> {
        self.game.profiler().take()
    }

    /// Replies for the backend, each with its request's ticket.
    pub fn take_replies(&mut self) -> Vec<(u64, BackendReply)> {
        self.game.state_mut().backend_mut().take_replies()
    }

    /// Numbers what the game has emitted, puts that in the outbox, and journals it.
    pub fn number_events(&mut self) {
        let events = self.game.state_mut().backend_mut().number_pending();
        if let Some(journal) = self.journal.as_mut().filter(|_| !events.is_empty()) {
            journal.push(JournalEntry::Emitted(events));
        }
    }

    /// The outbox, to let go of events that are acknowledged or archived. Nothing can be added to it this way.
    pub fn outbox_mut(&mut self) -> &mut Outbox {
        self.game.state_mut().backend_mut().outbox_mut()
    }

    /// Drops all that waits for clients and the backend, where there are none.
    pub fn discard_outputs(&mut self) {
        self.game.state_mut().discard_outputs();
    }

    pub(crate) fn take_notices(&mut self) -> Vec<PackedNotice> {
        self.game.state_mut().players_mut().take_notices()
    }

    /// Encoded mailboxes that have come for this node's players.
    pub(crate) fn take_mailboxes(&mut self) -> Vec<(PlayerId, Vec<u8>)> {
        self.game.state_mut().players_mut().take_mailboxes()
    }

    /// The players who have come from or gone to another node.
    pub(crate) fn take_moved_players(&mut self) -> Vec<PlayerId> {
        self.game.state_mut().players_mut().take_moved()
    }

    /// The players whom the game has dismissed in the last tick, and why.
    pub(crate) fn take_dismissed(&mut self) -> Vec<(PlayerId, String)> {
        self.game.state_mut().players_mut().take_dismissed()
    }

    /// The holders whose replicated components may have changed. One may come several times.
    pub(crate) fn take_component_changes(&mut self) -> impl Iterator<Item = Holder> + use<> {
        ChangesMut::of(self.game.state_mut().universe_mut()).take_components()
    }

    /// A setting, which only `Game::allow_view` may read.
    pub(crate) fn set_view_policy(&mut self, policy: ViewPolicy) {
        self.game.state_mut().set_view_policy(policy);
    }
}

/// # The journal
impl GameRuntime {
    /// Records every input from here on. Call it once the game as it stands has been saved.
    pub fn start_journal(&mut self) {
        self.is_stored = true;
        self.journal = Some(Vec::new());
        self.game.state_mut().begin_change_digest();
    }

    /// What has been recorded and not yet taken.
    pub fn journal(&self) -> &[JournalEntry] {
        self.journal.as_deref().unwrap_or_default()
    }

    /// Takes what has been recorded, to be written as one batch.
    pub fn take_journal(&mut self) -> Vec<JournalEntry> {
        self.number_events();
        self.journal.as_mut().map(std::mem::take).unwrap_or_default()
    }

    /// Records the hash of the whole state for a replay to compare, and gives it.
    pub fn record_hash(&mut self) -> u64 {
        let hash = self.universe().hash();
        self.record(|| JournalEntry::Hash(hash));
        hash
    }

    /// Records a digest of what has changed since the last one, unless nothing has. It costs only as much as the changes.
    pub fn record_changes(&mut self) {
        self.number_events();
        if self.journal().iter().any(JournalEntry::changes_state) {
            let digest = self.game.state_mut().take_change_digest();
            self.record(|| JournalEntry::Changes(digest));
        }
    }

    /// Records that the server is stopping cleanly.
    pub fn record_stop(&mut self) {
        self.record(|| JournalEntry::Stop);
    }

    /// After a panic: drops the entry that it cut short, and all outputs. It gives the call of a hook that panicked, if
    /// one did. The state is half changed, so only the journal is of use afterwards.
    pub fn abandon(&mut self) -> Option<HookCall> {
        self.drop_last_entry();
        self.discard_outputs();
        self.game.state_mut().take_culprit()
    }

    /// Does again what an entry records. It gives false if the entry is a check, and the state differs from it.
    ///
    /// # Panics
    ///
    /// If a journal has been started.
    pub fn replay(&mut self, entry: &JournalEntry) -> bool {
        let was_stored = std::mem::replace(&mut self.is_stored, true);
        let state = self.unjournalled().state_mut();
        if !was_stored {
            state.begin_change_digest();
        }
        match entry.clone() {
            JournalEntry::Hash(hash) => return state.universe().hash() == hash,
            JournalEntry::Changes(digest) => return state.take_change_digest() == digest,
            JournalEntry::Pulse(_) | JournalEntry::Stop => {}
            JournalEntry::Emitted(events) => state.backend_mut().replay(&events),
            JournalEntry::Step => {
                self.step();
                self.discard_outputs();
                self.take_faults();
            }
            // What was refused then is refused again.
            JournalEntry::Player(player, action) => drop(self.apply_action(player, action)),
            JournalEntry::Cluster(input) => drop(self.apply(RuntimeInput::Cluster(input))),
            JournalEntry::Backend(request) => self.apply_request(request),
            JournalEntry::Durable(tick) => self.confirm_durable(tick),
            JournalEntry::Restart { was_cut_short } => self.restart(was_cut_short),
            JournalEntry::Skip(call) => self.skip(call),
        }
        // The journal says what was emitted.
        self.game.state_mut().backend_mut().take_pending();
        true
    }

    fn record(&mut self, entry: impl FnOnce() -> JournalEntry) {
        if self.journal.is_some() {
            // What the last entry made the game emit goes straight after it.
            self.number_events();
            self.journal.get_or_insert_default().push(entry());
        }
    }

    fn drop_last_entry(&mut self) {
        if let Some(journal) = &mut self.journal {
            journal.pop();
        }
    }
}

/// # Before the journal
///
/// These change the state with no entry, to prepare the first checkpoint. Each panics if a journal has been started.
impl GameRuntime {
    /// Begins a history of events, for a universe that is new or is restored from a backup. `now` is the time since 1970.
    pub fn begin_history(&mut self, now: Duration) {
        let state = self.unjournalled().state_mut();
        let tick = state.universe().tick();
        state.backend_mut().begin_history(tick, now.as_micros() as u64);
        self.number_events();
    }

    /// Makes a game that has just begun the empty shard of a node that joins a cluster. `former` is the shard with which
    /// that node has left before, whose events and node components it keeps.
    pub fn enlist(
        &mut self,
        node: NodeId,
        cluster_map: Arc<ClusterMap>,
        former: Option<&GameState>,
    ) -> Result<(), Error> {
        self.unjournalled().state_mut().enlist(node, cluster_map, former)
    }

    /// A save that an earlier version of the game can load.
    pub fn into_older_save(mut self, origin: Option<ScenarioOrigin>, version: u32) -> Result<Save, Error> {
        let Some(versions) = self.state().dialects().component_versions(version).cloned() else {
            let why = format!("this build has no dialect for version {version} of the game");
            return Err(storage_error(why, "if no component has changed since, leave out --for-version"));
        };
        let registry = self.universe().registry().clone();
        let mut stuck = None;
        let downgrade: Rewrite = &mut |packed| {
            if !Versioning::of(&registry).make_older(packed, &versions) {
                stuck = Some(packed.name().to_owned());
            }
        };
        DurableSignals::rewrite(self.unjournalled().state_mut().universe_mut(), downgrade);
        let capture =
            Capture::new(GameId { version, ..self.game() }, self.state(), PreCopy::default(), origin);
        let written = capture.into_rewritten(downgrade);
        if let Some(name) = stuck {
            let why = format!("a value of `{name}` cannot be written for version {version}");
            return Err(storage_error(
                why,
                "it needs a `Registry::downgrade` that takes it; or restore an older backup",
            ));
        }
        written.map_err(|error| io_failure("write", Path::new("a copy"), error))
    }

    /// The game itself, for the drivers in `simulation`, which keep no journal.
    #[track_caller]
    pub(crate) fn unjournalled(&mut self) -> &mut dyn DynGame {
        assert!(self.journal.is_none(), "a game with a journal changes only by `apply`");
        &mut *self.game
    }

    /// The same, for a caller that knows the game's type.
    pub(crate) fn unjournalled_world<G: Game>(&mut self) -> &mut World<G> {
        &mut (self.unjournalled() as &mut dyn Any)
            .downcast_mut::<TypedGame<G>>()
            .expect("it is that game")
            .world
    }

    /// Lets a unit test set a scene behind the journal's back.
    #[cfg(test)]
    pub(crate) fn state_for_test(&mut self) -> &mut GameState {
        self.game.state_mut()
    }
}

impl ShardHost for GameRuntime {
    fn game(&self) -> GameId {
        self.game.id()
    }

    fn universe(&self) -> &Universe {
        self.state().universe()
    }

    fn shard(&self) -> Option<&ShardState> {
        self.state().shard()
    }

    fn players(&self) -> &Players {
        self.state().players()
    }

    fn dialects(&self) -> &Dialects {
        self.state().dialects()
    }

    fn outbox(&self) -> &Outbox {
        self.state().outbox()
    }

    fn apply_cluster(&mut self, input: ClusterInput) -> Result<Option<Arrived>, Error> {
        self.apply(RuntimeInput::Cluster(input))
    }

    fn start_exports(&mut self, regions: RegionMap, horizon_ticks: u64) -> GhostExporter {
        GhostExporter::new(self.game.state_mut().universe_mut(), regions, horizon_ticks)
    }

    fn export_ghosts(
        &mut self,
        exporter: &mut GhostExporter,
        listeners: NodeSet,
    ) -> BTreeMap<NodeId, GhostUpdate> {
        exporter.report(self.game.state_mut().universe_mut(), listeners)
    }
}
