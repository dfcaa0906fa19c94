//! Calling a game's hooks in their order.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use stigma_config::Scenario;
use stigma_protocol::schema::Schema;
use stigma_protocol::wire::{Progress, View, encode_value};
use stigma_protocol::{BodyId, Handling, Helm, PlayerId};
use stigma_zones::share::NodeId;
use stigma_zones::{Audience, Registry};

use super::call::Cause;
use super::crossing::Crossed;
use super::dialect::Translation;
use super::durable::Awaited;
use super::footprint::Footprint;
use super::petition::Receipts;
use super::players::Seat;
use super::post::{Delivery, Errand, Letter};
use super::steering::let_go;
use super::{BackendCommand, Host, Petition, Reply, Source, Verdict, Wish};
use super::{Crossing, Dialects, Entry, Error, Game, Happening, Outcome, Rewindable, Stage, World};
use crate::phases::Stopwatch;
use crate::store::Save;

/// The errors of hooks that are kept until someone takes them. The first are the telling ones.
const FAULTS_MAX: usize = 256;

pub(crate) struct Running<G> {
    game: Arc<G>,
    pub(super) world: World<G>,
    /// The bytes of the default input, which a seat keeps as none.
    idle_input: Vec<u8>,
    faults: Vec<Error>,
}

impl<G: Game> Running<G> {
    pub(crate) fn start(game: Arc<G>, source: Source) -> Result<Self, Error> {
        let mut registry = Registry::new();
        registry
            .add_reserved::<Seat>(Audience::Nobody)
            .add_reserved::<Progress>(Audience::Nobody)
            .add_reserved::<Awaited>(Audience::Nobody)
            .add_reserved::<Receipts>(Audience::Nobody)
            .add::<Helm>(Audience::Nobody)
            .add::<Handling>(Audience::Nobody)
            .add::<Rewindable>(Audience::Nobody)
            .add::<G::Signal>(Audience::Nobody);
        game.register(&mut registry);
        let save = match source {
            Source::File(path) if Save::is_at(path) => Some(Save::read(path)?),
            _ => None,
        };
        let source = save.as_ref().map_or(source, Source::Save);
        let own = format!("{}'s own scenario", G::NAME);
        let mut stage = match source {
            Source::BuiltIn => Stage::new(&Scenario::parse_with(&own, G::SCENARIO, registry)?),
            Source::File(path) => Stage::new(&Scenario::load_with(path, registry)?),
            Source::Text(text) => Stage::new(&Scenario::parse_with("scenario", text, registry)?),
            Source::Save(save) => Stage::load(save, G::NAME, registry),
        }?;
        stage.dialects = Dialects::of(&*game);
        let idle_input = encode_value(&G::Input::default()).unwrap_or_default();
        let mut running = Self { game, world: World::new(stage), idle_input, faults: Vec::new() };
        if !matches!(source, Source::Save(_)) {
            running.try_hook("start", Cause::Time, G::start)?;
        }
        Ok(running)
    }

    fn try_hook(
        &mut self,
        hook: &'static str,
        cause: Cause,
        call: impl FnOnce(&G, &mut World<G>) -> Outcome,
    ) -> Result<(), Error> {
        let outcome = if let Some(at) = self.world.stage.find_skip(hook, cause) {
            tracing::warn!("{} is skipped", self.world.stage.skips.remove(at).0);
            Err("an operator has had this skipped, because it panicked".into())
        } else {
            catch_unwind(AssertUnwindSafe(|| call(&self.game, &mut self.world)))
                .unwrap_or_else(|payload| self.world.stage.blame(hook, cause, payload))
        };
        outcome.map_err(|source| Error::Hook { hook, tick: self.world.tick(), source })
    }

    fn hook(&mut self, hook: &'static str, cause: Cause, call: impl FnOnce(&G, &mut World<G>) -> Outcome) {
        if let Err(fault) = self.try_hook(hook, cause, call)
            && self.faults.len() < FAULTS_MAX
        {
            self.faults.push(fault);
        }
    }

    fn join(&mut self, player: PlayerId, name: String, account: Option<String>) -> Result<(), Error> {
        let stage = &mut self.world.stage;
        let seat = stage.universe.get::<Seat>(player).filter(|_| stage.universe.holds(player));
        // Two accounts with one id must not share a wallet, however unlikely they are.
        if seat.as_ref().is_some_and(|seat| seat.is_present || seat.account != account) {
            return Err(Error::Present(player));
        }
        let is_new = stage.universe.add_player(player);
        stage
            .universe
            .insert(player, Seat { name, account, is_present: true, ..seat.unwrap_or_default() })?;
        stage.universe.insert(player, Progress { stay: stage.universe.tick(), ..Progress::default() })?;
        stage.present.insert(player);
        if is_new {
            stage.announce_here(&[player]);
        }
        let outcome =
            self.try_hook("joined", Cause::Player(player), |game, world| game.joined(world, player));
        if outcome.is_err() {
            self.mark_absent(player)?;
            self.hook("left", Cause::Player(player), |game, world| game.left(world, player));
            if is_new && self.world.player(player).is_some() {
                // Otherwise each refused attempt could leave a ship behind.
                self.world.bodies_of(player).into_iter().try_for_each(|body| self.world.despawn(body))?;
                self.world.stage.remove_player(player)?;
            }
        }
        outcome
    }

    fn leave(&mut self, player: PlayerId) -> Result<(), Error> {
        self.mark_absent(player)?;
        self.hook("left", Cause::Player(player), |game, world| game.left(world, player));
        if self.world.player(player).is_some_and(|player| player.account.is_none()) {
            self.world.stage.remove_player(player)?;
        }
        Ok(())
    }

    fn mark_absent(&mut self, player: PlayerId) -> Result<(), Error> {
        let stage = &mut self.world.stage;
        let_go(&mut stage.universe, player);
        stage.present.remove(&player);
        stage.dismissing.remove(&player);
        stage.universe.remove::<Progress>(player);
        let seat = stage.seat(player)?;
        (seat.is_present, seat.helm, seat.input, seat.lag_ticks) = (false, Helm::default(), Vec::new(), 0);
        Ok(())
    }

    fn input(&mut self, player: PlayerId, helm: Helm, own: Vec<u8>, lag_ticks: u64) -> Result<(), Error> {
        let stage = &mut self.world.stage;
        let version = stage.version_of(player);
        let own = if version == G::VERSION && own == self.idle_input { Vec::new() } else { own };
        let changed = (stage.seat(player)?.input != own).then(|| match &own[..] {
            [] => Ok(G::Input::default()),
            bytes => stage.translate(player, || stage.dialects.read_input(version, bytes)),
        });
        let changed = changed.transpose().map_err(|source| Error::Payload { what: "input", source })?;
        let seat = stage.seat(player)?;
        (seat.helm, seat.lag_ticks) = (helm, lag_ticks);
        if let Some(input) = changed {
            seat.input.clone_from(&own);
            self.hook("input", Cause::Sent(player, &own), |game, world| game.input(world, player, input));
        }
        Ok(())
    }

    fn take(&mut self, player: PlayerId, happening: Happening) -> Result<(), Error> {
        match happening {
            Happening::Join { name, account } => self.join(player, name, account),
            _ if !self.world.stage.present.contains(&player) => Err(Error::Absent(player)),
            Happening::Leave => self.leave(player),
            Happening::Input { helm, own, lag_ticks } => self.input(player, helm, own, lag_ticks),
            Happening::Client { key, version } => {
                self.input(player, Helm::default(), Vec::new(), 0)?;
                self.world.stage.seat(player).map(|seat| (seat.key, seat.version) = (key, Some(version)))
            }
            Happening::NumberedInput { number, helm, own, lag_ticks } => {
                let newest = &mut self.world.get_or_default::<Progress>(player)?.input_number;
                if number <= *newest {
                    return Ok(());
                }
                *newest = number;
                self.input(player, helm, own, lag_ticks)
            }
            Happening::NumberedMessage { number, bytes } => {
                self.world.get_or_default::<Progress>(player)?.message_number = number;
                self.take(player, Happening::Message(bytes))
            }
            Happening::Mailbox(bytes) => {
                self.world.stage.mailboxes.push((player, bytes));
                Ok(())
            }
            Happening::Message(bytes) => {
                let stage = &self.world.stage;
                let message = (stage
                    .translate(player, || stage.dialects.read_message(stage.version_of(player), &bytes)))
                .map_err(|source| Error::Payload { what: "message", source })?;
                self.hook("message", Cause::Sent(player, &bytes), |game, world| {
                    game.message(world, player, message)
                });
                Ok(())
            }
        }
    }

    fn grant(&mut self, petition: &Petition, asker: Option<NodeId>) {
        let reply = match (self.world.stage.admit(petition), &petition.wish) {
            (Err(error), _) => Reply::Mistaken(error.in_full()),
            (Ok(Some(reply)), _) => reply,
            (Ok(None), Wish::Command(json)) => self.run_command(petition, json),
            (Ok(None), Wish::Content(name, bytes)) => match self.world.stage.add_content(name, bytes) {
                Ok(answer) => self.world.stage.settle(petition, Verdict::Done(answer)),
                Err(Error::RegionDown | Error::TooManyLetters) => Reply::NodeDown,
                Err(error) => Reply::Mistaken(crate::explain::explain(&error.into())),
            },
        };
        self.world.stage.reply(asker, petition.ticket, reply);
    }

    fn run_command(&mut self, petition: &Petition, json: &str) -> Reply {
        let mut request = BackendCommand { petition, json, answer: "null".into() };
        self.world.footprint = Some(Footprint::default());
        let outcome = self
            .try_hook("command", Cause::Command(petition), |game, world| game.command(world, &mut request));
        let (footprint, stage) = (self.world.footprint.take().unwrap_or_default(), &mut self.world.stage);
        let verdict = match outcome {
            Ok(()) => Verdict::Done(request.answer),
            Err(Error::Hook { source, .. }) if !footprint.is_traceless(&mut stage.universe) => {
                Verdict::HalfDone(source.to_string())
            }
            Err(Error::Hook { source, .. })
                if !matches!(source.downcast_ref(), Some(Error::Json { what: "command", .. })) =>
            {
                Verdict::Refused(source.to_string())
            }
            Err(error) => return Reply::Mistaken(error.in_full()),
        };
        stage.settle(petition, verdict)
    }

    fn deliver_signals(&mut self) {
        while let Some((holder, signal)) = self.world.stage.universe.next_signal() {
            self.hook("signal", Cause::Signal(holder, &signal), |game, world| {
                game.signal(world, holder, signal.unpack()?)
            });
        }
    }

    fn deliver_awaited(&mut self, durable_tick: u64) {
        for (holder, signal) in &self.world.stage.take_awaited(durable_tick) {
            if self.world.holds(*holder) {
                self.hook("signal", Cause::Signal(*holder, signal), |game, world| {
                    game.signal(world, *holder, signal.unpack()?)
                });
            } else if self.world.stage.may_be_elsewhere(*holder) {
                self.hook("signal", Cause::Time, |_, world| {
                    Ok(world.stage.post(*holder, Errand::Signal(signal.clone()))?)
                });
            }
        }
    }

    fn send_away(&mut self) {
        self.world.stage.dismissed.clear();
        while let Some((player, reason)) = self.world.stage.dismissing.pop_first() {
            self.leave(player).expect("only a player who is present can be dismissed");
            self.world.stage.dismissed.push((player, reason));
        }
    }
}

impl<G: Game> Host for Running<G> {
    fn game(&self) -> (&'static str, u32) {
        (G::NAME, G::VERSION)
    }

    fn own_scenario(&self) -> &'static str {
        G::SCENARIO
    }

    fn schemas(&self) -> Vec<Schema> {
        let own = Translation::default();
        let all = self.world.stage.dialects.older.iter().chain([(&G::VERSION, &own)]);
        all.map(|(&version, older)| super::schema::describe::<G>(self.world.registry(), version, older))
            .collect()
    }

    fn stage(&self) -> &Stage {
        &self.world.stage
    }

    fn stage_mut(&mut self) -> &mut Stage {
        &mut self.world.stage
    }

    fn handle(&mut self, player: PlayerId, happening: Happening) -> Result<(), Error> {
        self.world.stage.record(|| Entry::Happening(player, happening.clone()));
        let stage = &mut self.world.stage;
        if stage.may_be_elsewhere(player.into()) && !matches!(happening, Happening::Join { .. }) {
            return stage.post(player.into(), Errand::Happening(happening));
        }
        if matches!(happening, Happening::NumberedInput { .. }) && stage.is_relayed(player) {
            stage.seat(player)?.is_relayed = false;
        }
        self.take(player, happening)
    }

    fn cross(&mut self, crossing: Crossing) -> Result<Crossed, Error> {
        self.world.stage.record(|| Entry::Crossing(crossing.clone()));
        let is_departure = matches!(crossing, Crossing::Depart { .. });
        let mut crossed = self.world.stage.cross(crossing).inspect_err(|_| {
            // A refused one has changed nothing. A mended build would replay it as a parcel that was never sent.
            self.world.stage.journal.iter_mut().filter(|_| is_departure).for_each(|it| _ = it.pop());
        })?;
        match crossed.delivery.take() {
            Some(Delivery::Happening(player, happening)) => {
                // Its client is not here to be sent away for it.
                let _ = self.take(player, happening);
                self.world.stage.crossed.push(player);
            }
            Some(Delivery::Petition(petition, asker)) => self.grant(&petition, Some(asker)),
            None => {}
        }
        Ok(crossed)
    }

    fn petition(&mut self, petition: Petition) {
        self.world.stage.record(|| Entry::Petition(petition.clone()));
        if let Some(petition) = self.world.stage.route(petition, None, 0) {
            self.grant(&petition, None);
        }
    }

    fn begin_step(&mut self, watch: &mut Stopwatch) {
        let stage = &mut self.world.stage;
        stage.record(|| Entry::Step);
        stage.ledger.iter_mut().for_each(|ledger| ledger.keep_time(stage.universe.tick()));
        let is_ours = |place_mm| stage.ledger.as_ref().is_none_or(|it| it.map.owner(place_mm) == it.node);
        for emitter in stage.props.emitters.iter().filter(|it| it.place_mm().is_none_or(is_ours)) {
            if let Err(error) = emitter.emit(&mut stage.universe) {
                tracing::debug!(%error, "an emitter's body is refused");
            }
        }
        if stage.universe.tick().is_multiple_of(stage.universe.settings().tick_rate.hz().into()) {
            stage.announce(&Letter::Milestone);
        }
        stage.universe.apply_scheduled();
        watch.lap(stigma_zones::Phase::Commands);

        self.deliver_signals();
        self.world.stage.pass_helms();
        self.hook("before_physics", Cause::Time, G::before_physics);
        watch.lap_game();
    }

    fn end_step(&mut self, watch: &mut Stopwatch) {
        // What the hooks cause is kept for the next step, so the list stands still.
        for at in 0..self.world.events().len() {
            let event = self.world.events()[at].clone();
            self.hook("event", Cause::Event(&event), |game, world| game.event(world, &event));
        }
        self.hook("after_physics", Cause::Time, G::after_physics);
        if !self.world.stage.is_stored {
            self.deliver_awaited(self.world.tick());
        }
        self.send_away();
        self.world.stage.extend_trails();
        watch.lap_game();
    }

    fn confirm_durable(&mut self, tick: u64) {
        if self.world.stage.has_awaited(tick) {
            self.world.stage.record(|| Entry::Durable(tick));
            self.deliver_awaited(tick);
        }
    }

    fn restart(&mut self, was_cut_short: bool) {
        self.world.stage.record(|| Entry::Restart { was_cut_short });
        if self.world.stage.is_stored {
            // A journal that a panic has ended lacks its last digest.
            self.world.stage.begin_change_digest();
        }
        if was_cut_short {
            self.world.stage.universe.skip_ids();
            // Clients may have been told more since these were stored.
            self.world.stage.mailboxes.clear();
        }
        for player in self.world.present() {
            self.input(player, Helm::default(), Vec::new(), 0).expect("a player who is present has a seat");
        }
        self.hook("restarted", Cause::Time, G::restarted);
    }

    fn take_faults(&mut self) -> Vec<Error> {
        std::mem::take(&mut self.faults)
    }

    fn allow_view(&self, player: PlayerId, view: View) -> Option<View> {
        self.world.stage.consult("allow_view", player, || self.game.allow_view(&self.world, player, view))?
    }

    fn hides(&self, player: PlayerId, body: BodyId) -> bool {
        // What this build cannot read of a ghost may be the very thing that hides it.
        self.world.is_unreadable(body)
            || self.world.stage.consult("hides", player, || self.game.hides(&self.world, player, body))
                != Some(false)
    }
}
