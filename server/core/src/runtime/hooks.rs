//! Which of a game's hooks each input calls, and in what order. This is the only part of the runtime that is generic.
//!
//! After each step, `end_step` passes the engine's events, such as impacts, to `Game::event`.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use stigma_protocol::schema::Schema;
use stigma_protocol::wire::{Progress, View, encode_value};
use stigma_protocol::{BodyId, Helm, PlayerId};
use stigma_zones::shard::{NodeId, Shard};
use stigma_zones::{Holder, Packed, Phase};

use super::input::Lap;
use super::start::{FirstState, GameSource, first_state};
use crate::backend::{
    AwaitedSignal, BackendReply, BackendRequest, CommandOutcome, DurableSignals, RequestBody,
};
use crate::cluster::{Arrived, ClusterInput, Received, RemoteOp};
use crate::error::{Error, explain};
use crate::game::{
    BackendCommand, Game, Outcome, Profiler, Scope, World, describe_game, dialects_of, extend_trails,
};
use crate::log::GAME_LOG;
use crate::players::WATCHING_OPERATOR;
use crate::players::{GameId, PlayerAction, PlayerRecord, Translation, is_relayed, record_mut};
use crate::state::{GameState, HookCause};

/// How many errors of hooks are kept until someone takes them. The first are the telling ones.
const FAULTS_MAX: usize = 256;
/// `hides` is quicker than a clock, so one call in this many is timed.
const HIDES_PER_SAMPLE: u32 = 32;

/// A game with its types erased, so that the rest of the server is compiled once and not for each game.
pub(crate) trait DynGame: Any + Send + Sync {
    fn id(&self) -> GameId;
    fn own_scenario(&self) -> &'static str;
    fn schemas(&self) -> Vec<Schema>;
    fn state(&self) -> &GameState;
    fn state_mut(&mut self) -> &mut GameState;
    fn allow_spectator(&self, account: Option<&str>) -> bool;
    fn allow_view(&self, player: PlayerId, view: View) -> Option<View>;
    fn hides(&self, player: PlayerId, body: BodyId) -> bool;
    fn rank(&self, player: PlayerId) -> Vec<BodyId>;
    fn shows(&self, player: PlayerId, holder: Holder, component: &str) -> bool;
    fn take_faults(&mut self) -> Vec<Error>;
    fn profiler(&mut self) -> &mut Profiler;
    /// Has systems visit bodies in another order from now on.
    fn reverse_order(&mut self);

    /// All of a step that comes before the physics.
    fn begin_step(&mut self, lap: &mut dyn FnMut(Lap));
    /// All that comes after it. Unless the game `is_stored`, each tick is durable as soon as it ends.
    fn end_step(&mut self, is_stored: bool, lap: &mut dyn FnMut(Lap));
    fn apply_action(&mut self, player: PlayerId, action: PlayerAction) -> Result<(), Error>;
    fn apply_request(&mut self, request: BackendRequest);
    fn apply_cluster(&mut self, input: ClusterInput) -> Result<Option<Arrived>, Error>;
    /// Delivers the signals that were asked for before `durable_tick`.
    fn deliver_durable(&mut self, durable_tick: u64);
    fn restart(&mut self, was_cut_short: bool);
}

/// A game and its world.
pub(super) struct TypedGame<G> {
    game: Arc<G>,
    pub(super) world: World<G>,
    /// The bytes of the default input, which a player's record keeps as none.
    idle_input: Vec<u8>,
    faults: Vec<Error>,
}

impl<G: Game> TypedGame<G> {
    pub(super) fn start(game: Arc<G>, source: GameSource) -> Result<Self, Error> {
        let first = first_state(&*game, source)?;
        let is_new = matches!(first, FirstState::New(_));
        let (FirstState::New(mut state) | FirstState::Loaded(mut state)) = first;
        state.set_dialects(dialects_of(&*game));
        let idle_input = encode_value(&G::Input::default()).unwrap_or_default();
        let mut typed = Self { game, world: World::new(state), idle_input, faults: Vec::new() };
        if is_new {
            typed.try_hook("start", HookCause::Time, G::start)?;
        }
        Ok(typed)
    }

    /// Calls a hook, unless an operator has had this call skipped.
    fn try_hook(
        &mut self,
        hook: &'static str,
        cause: HookCause,
        call: impl FnOnce(&G, &mut World<G>) -> Outcome,
    ) -> Result<(), Error> {
        // These come in long runs, each of which is timed as a whole.
        let is_of_run = matches!(cause, HookCause::Event(_) | HookCause::Signal(..));
        let started = if is_of_run { None } else { self.world.profiler.start() };
        let outcome = if let Some(skipped) = self.state_mut().take_skip(hook, cause) {
            tracing::warn!(target: GAME_LOG, "{skipped} is skipped");
            Err("an operator has had this skipped, because it panicked".into())
        } else {
            catch_unwind(AssertUnwindSafe(|| call(&self.game, &mut self.world)))
                .unwrap_or_else(|payload| self.state().blame(hook, cause, payload))
        };
        self.world.profiler.stop(Scope::Hook(hook), started, 1);
        outcome.map_err(|source| Error::Hook { hook, tick: self.world.tick(), source })
    }

    /// Calls and times a hook that only reads. It gives nothing if an operator has had the call skipped.
    fn consult<T>(&self, hook: &'static str, player: PlayerId, ask: impl FnOnce() -> T) -> Option<T> {
        let started = self.world.profiler.start();
        let answer = self.state().consult(hook, player, ask);
        self.world.profiler.stop(Scope::Hook(hook), started, 1);
        answer
    }

    /// Times a run of calls of one hook.
    fn timed(&mut self, hook: &'static str, calls: impl FnOnce(&mut Self)) {
        let started = self.world.profiler.start();
        calls(self);
        self.world.profiler.stop(Scope::Hook(hook), started, 1);
    }

    /// Calls a hook whose error refuses nothing, and keeps that among the faults.
    fn hook(
        &mut self,
        hook: &'static str,
        cause: HookCause,
        call: impl FnOnce(&G, &mut World<G>) -> Outcome,
    ) {
        if let Err(fault) = self.try_hook(hook, cause, call)
            && self.faults.len() < FAULTS_MAX
        {
            self.faults.push(fault);
        }
    }

    fn record(&mut self, player: PlayerId) -> Result<&mut PlayerRecord, Error> {
        record_mut(self.state_mut().universe_mut(), player)
    }

    /// Runs an action of a player whom this node has, or who is joining.
    fn run_action(&mut self, player: PlayerId, action: PlayerAction) -> Result<(), Error> {
        match action {
            PlayerAction::Join { name, account } => self.join(player, name, account),
            _ if !self.state().present().contains(&player) => Err(Error::Absent(player)),
            PlayerAction::Leave => self.leave(player),
            PlayerAction::Input { helm, own, lag_ticks } => self.input(player, helm, own, lag_ticks),
            PlayerAction::Message(bytes) => self.message(player, &bytes),
            PlayerAction::Client { key, version } => {
                self.input(player, Helm::default(), Vec::new(), 0)?;
                let record = self.record(player)?;
                record.key = key;
                record.version = Some(version);
                Ok(())
            }
            PlayerAction::NumberedInput { number, helm, own, lag_ticks } => {
                let newest = &mut self.world.get_or_default::<Progress>(player)?.input_number;
                if number <= *newest {
                    return Ok(());
                }
                *newest = number;
                self.input(player, helm, own, lag_ticks)
            }
            PlayerAction::NumberedMessage { number, bytes } => {
                self.world.get_or_default::<Progress>(player)?.message_number = number;
                self.message(player, &bytes)
            }
            PlayerAction::Mailbox(bytes) => {
                self.state_mut().players_mut().hold_mailbox(player, bytes);
                Ok(())
            }
        }
    }

    fn join(&mut self, player: PlayerId, name: String, account: Option<String>) -> Result<(), Error> {
        let is_new = self.state_mut().join(player, name, account)?;
        let outcome =
            self.try_hook("joined", HookCause::Player(player), |game, world| game.joined(world, player));
        if outcome.is_err() {
            self.state_mut().leave(player)?;
            self.hook("left", HookCause::Player(player), |game, world| game.left(world, player));
            if is_new && self.world.player(player).is_some() {
                // Otherwise each refused attempt could leave a ship behind.
                self.world.bodies_of(player).into_iter().try_for_each(|body| self.world.despawn(body))?;
                self.state_mut().remove_player(player)?;
            }
        }
        outcome
    }

    fn leave(&mut self, player: PlayerId) -> Result<(), Error> {
        self.state_mut().leave(player)?;
        self.hook("left", HookCause::Player(player), |game, world| game.left(world, player));
        if self.world.player(player).is_some_and(|player| player.account.is_none()) {
            self.state_mut().remove_player(player)?;
        }
        Ok(())
    }

    /// Sets a player's controls. The hook is called only if the game's own part of them has changed.
    fn input(&mut self, player: PlayerId, helm: Helm, own: Vec<u8>, lag_ticks: u64) -> Result<(), Error> {
        let version = self.state().version_of(player);
        let own = if version == G::VERSION && own == self.idle_input { Vec::new() } else { own };
        let changed = (self.record(player)?.input != own).then(|| match &own[..] {
            [] => Ok(G::Input::default()),
            bytes => self.state().translate(player, |dialects| dialects.read_input(version, bytes)),
        });
        let changed = changed.transpose().map_err(|source| Error::Payload { what: "input", source })?;
        let record = self.record(player)?;
        record.helm = helm;
        record.lag_ticks = lag_ticks;
        if let Some(input) = changed {
            record.input.clone_from(&own);
            self.hook("input", HookCause::Sent(player, &own), |game, world| game.input(world, player, input));
        }
        Ok(())
    }

    fn message(&mut self, player: PlayerId, bytes: &[u8]) -> Result<(), Error> {
        let version = self.state().version_of(player);
        let message = self.state().translate(player, |dialects| dialects.read_message(version, bytes));
        let message = message.map_err(|source| Error::Payload { what: "message", source })?;
        self.hook("message", HookCause::Sent(player, bytes), |game, world| {
            let Err(error) = game.message(world, player, message) else { return Ok(()) };
            // Stigma's own errors are the game's faults, and may say what no player should see.
            let is_ours = error.is::<Error>()
                || error.is::<stigma_zones::Error>()
                || error.is::<stigma_config::Error>();
            match (!is_ours).then(|| game.refusal(error.to_string())).flatten() {
                Some(notice) => Ok(world.tell(player, &notice)?),
                None => Err(error),
            }
        });
        Ok(())
    }

    /// Runs a request that is this node's. `asker` is the node that waits for the reply, if it is not this one.
    fn run_request(&mut self, request: &BackendRequest, asker: Option<NodeId>) {
        let reply = match (self.state_mut().admit_request(request), &request.body) {
            (Err(error), _) => BackendReply::Mistaken(error.in_full()),
            (Ok(Some(reply)), _) => reply,
            (Ok(None), RequestBody::Command(json)) => self.run_command(request, json),
            (Ok(None), RequestBody::Content(name, bytes)) => {
                match self.state_mut().add_content(name, bytes) {
                    Ok(answer) => self.state_mut().settle_request(request, CommandOutcome::Done(answer)),
                    Err(Error::RegionDown | Error::TooManyLetters) => BackendReply::NodeDown,
                    Err(error) => BackendReply::Mistaken(explain(&error.into())),
                }
            }
        };
        self.state_mut().reply(asker, request.ticket, reply);
    }

    fn run_command(&mut self, request: &BackendRequest, json: &str) -> BackendReply {
        let mut command = BackendCommand::new(request, json);
        self.world.begin_command();
        let result = self.try_hook("command", HookCause::Command(request), |game, world| {
            game.command(world, &mut command)
        });
        let is_half_done = self.world.end_command(result.is_err());
        let outcome = match result {
            Ok(()) => CommandOutcome::Done(command.into_answer()),
            Err(Error::Hook { source, .. }) if is_half_done => CommandOutcome::HalfDone(source.to_string()),
            Err(Error::Hook { source, .. })
                if !matches!(source.downcast_ref(), Some(Error::Json { what: "command", .. })) =>
            {
                CommandOutcome::Refused(source.to_string())
            }
            // A command that this build cannot parse leaves no receipt, so that a later build can be given it again.
            Err(error) => return BackendReply::Mistaken(error.in_full()),
        };
        self.state_mut().settle_request(request, outcome)
    }

    fn signal(&mut self, holder: Holder, signal: &Packed) {
        self.hook("signal", HookCause::Signal(holder, signal), |game, world| {
            if holder == Holder::Universe && !world.holds(holder) {
                return Ok(world.game_state_mut().post(holder, RemoteOp::Signal(signal.clone()))?);
            }
            game.signal(world, holder, signal.unpack()?)
        });
    }

    fn dismiss_players(&mut self) {
        let mut dismissed = Vec::new();
        while let Some((player, reason)) = self.state_mut().players_mut().next_dismissal() {
            self.leave(player).expect("only a player who is present can be dismissed");
            dismissed.push((player, reason));
        }
        self.state_mut().players_mut().set_dismissed(dismissed);
    }
}

impl<G: Game> DynGame for TypedGame<G> {
    fn id(&self) -> GameId {
        GameId { name: G::NAME, version: G::VERSION }
    }

    fn own_scenario(&self) -> &'static str {
        G::SCENARIO
    }

    fn schemas(&self) -> Vec<Schema> {
        let own = Translation::default();
        let all = self.state().dialects().older().chain([(G::VERSION, &own)]);
        all.map(|(version, older)| describe_game::<G>(self.world.registry(), version, older)).collect()
    }

    fn state(&self) -> &GameState {
        self.world.game_state()
    }

    fn state_mut(&mut self) -> &mut GameState {
        self.world.game_state_mut()
    }

    fn allow_spectator(&self, account: Option<&str>) -> bool {
        let ask = || self.game.allow_spectator(&self.world, account);
        self.consult("allow_spectator", PlayerId::SPECTATOR, ask) == Some(true)
    }

    fn allow_view(&self, player: PlayerId, view: View) -> Option<View> {
        self.consult("allow_view", player, || self.game.allow_view(&self.world, player, view))?
    }

    fn hides(&self, player: PlayerId, body: BodyId) -> bool {
        if player == WATCHING_OPERATOR {
            return false;
        }
        // A component of a ghost that this build cannot read may be the very thing that hides it.
        if Shard::of(&self.world).is_unreadable(body) {
            return true;
        }
        let is_sample = body
            .0
            .wrapping_add(player.0)
            .wrapping_add(self.world.tick())
            .is_multiple_of(HIDES_PER_SAMPLE.into());
        let started = is_sample.then(|| self.world.profiler.start()).flatten();
        let hides = self.state().consult("hides", player, || self.game.hides(&self.world, player, body));
        self.world.profiler.stop(Scope::Hook("hides"), started, HIDES_PER_SAMPLE);
        hides != Some(false)
    }

    fn rank(&self, player: PlayerId) -> Vec<BodyId> {
        if player == WATCHING_OPERATOR {
            return Vec::new();
        }
        self.consult("rank", player, || self.game.rank(&self.world, player)).unwrap_or_default()
    }

    fn shows(&self, player: PlayerId, holder: Holder, component: &str) -> bool {
        let ask = || self.game.shows(&self.world, player, holder, component);
        player != WATCHING_OPERATOR && self.consult("shows", player, ask) == Some(true)
    }

    fn profiler(&mut self) -> &mut Profiler {
        &mut self.world.profiler
    }

    fn reverse_order(&mut self) {
        self.world.reverse_order();
    }

    fn take_faults(&mut self) -> Vec<Error> {
        std::mem::take(&mut self.faults)
    }

    fn begin_step(&mut self, lap: &mut dyn FnMut(Lap)) {
        self.state_mut().begin_tick();
        lap(Lap::Engine(Phase::Commands));
        self.timed("signal", |typed| {
            while let Some((holder, signal)) = typed.state_mut().universe_mut().next_signal() {
                typed.signal(holder, &signal);
            }
        });
        self.state_mut().pass_helms();
        self.hook("before_physics", HookCause::Time, G::before_physics);
        lap(Lap::Game);
    }

    fn end_step(&mut self, is_stored: bool, lap: &mut dyn FnMut(Lap)) {
        // Events that these hooks cause belong to the next step, so the list does not change meanwhile.
        self.timed("event", |typed| {
            for at in 0..typed.world.events().len() {
                let event = typed.world.events()[at].clone();
                typed.hook("event", HookCause::Event(&event), |game, world| game.event(world, &event));
            }
        });
        self.hook("after_physics", HookCause::Time, G::after_physics);
        if !is_stored {
            self.deliver_durable(self.world.tick());
        }
        self.dismiss_players();
        self.state_mut().send_recoils();
        self.state_mut().share_changes();
        extend_trails(self.state_mut().universe_mut());
        lap(Lap::Game);
    }

    fn apply_action(&mut self, player: PlayerId, action: PlayerAction) -> Result<(), Error> {
        if self.state().may_be_elsewhere(player.into()) && !matches!(action, PlayerAction::Join { .. }) {
            return self.state_mut().post(player.into(), RemoteOp::Action(action));
        }
        // An input that comes straight here shows that their client has followed them.
        if matches!(action, PlayerAction::NumberedInput { .. }) && is_relayed(&self.world, player) {
            self.record(player)?.is_relayed = false;
        }
        self.run_action(player, action)
    }

    fn apply_request(&mut self, request: BackendRequest) {
        if let Some(request) = self.state_mut().route_request(request) {
            self.run_request(&request, None);
        }
    }

    fn apply_cluster(&mut self, input: ClusterInput) -> Result<Option<Arrived>, Error> {
        match self.state_mut().apply_cluster(input)? {
            Received::Nothing => {}
            Received::Parcel(arrived) => return Ok(Some(arrived)),
            Received::Action(player, action) => {
                // Its client is on another node, and cannot be dismissed for a bad action.
                let _ = self.run_action(player, action);
                self.state_mut().players_mut().note_relayed_action(player);
            }
            Received::Request(request, asker) => self.run_request(&request, Some(asker)),
            Received::Estate(mut estate) => {
                self.hook("inherit", HookCause::Time, |game, world| game.inherit(world, &mut estate));
                self.state_mut().settle_estate(estate)?;
            }
        }
        Ok(None)
    }

    fn deliver_durable(&mut self, durable_tick: u64) {
        for AwaitedSignal { holder, signal, .. } in
            DurableSignals::take_due(self.state_mut().universe_mut(), durable_tick)
        {
            if self.world.holds(holder) {
                self.timed("signal", |typed| typed.signal(holder, &signal));
            } else if self.state().may_be_elsewhere(holder) {
                // As a hook, so that a full channel shows among the faults.
                self.hook("signal", HookCause::Time, |_, world| {
                    Ok(world.game_state_mut().post(holder, RemoteOp::Signal(signal))?)
                });
            }
        }
    }

    fn restart(&mut self, was_cut_short: bool) {
        if was_cut_short {
            // Clients may have seen ids, and notices, from after the last tick that was stored.
            stigma_zones::save::skip_ids(self.state_mut().universe_mut());
            self.state_mut().players_mut().take_mailboxes();
        }
        for player in self.world.present() {
            self.input(player, Helm::default(), Vec::new(), 0).expect("a player who is present has a record");
        }
        self.hook("restarted", HookCause::Time, G::restarted);
    }
}
