//! Calling a game's hooks in their order.

use std::path::Path;
use std::sync::Arc;

use aws_lc_rs::digest::{SHA256, digest};
use stigma_config::Scenario;
use stigma_protocol::schema::Schema;
use stigma_protocol::wire::{View, decode_finite_value, encode_value};
use stigma_protocol::{BodyId, Handling, Helm, PlayerId};
use stigma_zones::{Audience, Registry};

use super::crossing::Crossed;
use super::durable::Awaited;
use super::players::Seat;
use super::post::Errand;
use super::steering::let_go;
use super::{Crossing, Entry, Error, Game, Happening, Outcome, Rewindable, Stage, World};
use crate::phases::{PhaseTimes, Stopwatch};
use crate::store::Save;

/// The errors of hooks that are kept until someone takes them. The first are the telling ones.
const FAULTS_MAX: usize = 256;

/// Where a game starts from.
#[derive(Clone, Copy)]
pub(crate) enum Source<'a> {
    BuiltIn,
    /// A scenario or a save.
    File(&'a Path),
    Text(&'a str),
    Save(&'a Save),
}

impl<'a> Source<'a> {
    pub(crate) fn at(path: Option<&'a Path>) -> Self {
        path.map_or(Self::BuiltIn, Self::File)
    }
}

/// Starts the program's game.
pub(crate) type Start<'a> = &'a (dyn Fn(Source) -> Result<Box<dyn Host>, Error> + Sync);

/// A running game of any type, so that the server is compiled once and not for each game.
pub(crate) trait Host: Send + Sync {
    /// The game's name and version.
    fn game(&self) -> (&'static str, u32);
    fn own_scenario(&self) -> &'static str;
    fn schema(&self) -> Schema;
    fn stage(&self) -> &Stage;
    fn stage_mut(&mut self) -> &mut Stage;
    /// An error means that it was refused. A hook that merely fails is among the faults.
    fn handle(&mut self, player: PlayerId, happening: Happening) -> Result<(), Error>;
    /// Advances one tick, on the current rayon pool.
    fn step(&mut self) -> PhaseTimes {
        let mut watch = Stopwatch::start();
        self.begin_step(&mut watch);
        self.stage_mut().universe.step_observed(&mut |phase| watch.lap(phase));
        self.end_step(&mut watch);
        watch.times()
    }
    /// What comes before the physics of a step, and what comes after it.
    fn begin_step(&mut self, watch: &mut Stopwatch);
    fn end_step(&mut self, watch: &mut Stopwatch);
    /// An error says what was refused.
    fn cross(&mut self, crossing: Crossing) -> Result<Crossed, Error>;
    /// Tells the game that all before this tick is on the disk.
    fn confirm_durable(&mut self, tick: u64);
    /// Tells it that a server has gone on from its store.
    fn restart(&mut self, was_cut_short: bool);
    /// What hooks have returned since the last call.
    fn take_faults(&mut self) -> Vec<Error>;
    fn allow_view(&self, player: PlayerId, view: View) -> Option<View>;
    fn hides(&self, player: PlayerId, body: BodyId) -> bool;
}

pub(crate) struct Running<G> {
    game: Arc<G>,
    pub(super) world: World<G>,
    /// The bytes of the default input, which a seat keeps as none.
    idle_input: Vec<u8>,
    faults: Vec<Error>,
}

/// The id that follows from an account's name or a guest's key, the same on every node.
pub(crate) fn player_id(account: Option<&str>, key: &[u8]) -> PlayerId {
    let text = account.map_or([b"guest:", key].concat(), |name| [b"account:", name.as_bytes()].concat());
    PlayerId(u64::from_le_bytes(
        *digest(&SHA256, &text).as_ref().first_chunk().expect("SHA-256 has 32 bytes"),
    ))
}

impl<G: Game> Running<G> {
    pub(crate) fn start(game: Arc<G>, source: Source) -> Result<Self, Error> {
        let mut registry = Registry::new();
        registry
            .add_reserved::<Seat>(Audience::Nobody)
            .add_reserved::<Awaited>(Audience::Nobody)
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
        let stage = match source {
            Source::BuiltIn => Stage::new(&Scenario::parse_with(&own, G::SCENARIO, registry)?),
            Source::File(path) => Stage::new(&Scenario::load_with(path, registry)?),
            Source::Text(text) => Stage::new(&Scenario::parse_with("scenario", text, registry)?),
            Source::Save(save) => Stage::load(save, G::NAME, registry),
        }?;
        let idle_input = encode_value(&G::Input::default()).unwrap_or_default();
        let mut running = Self { game, world: World::new(stage), idle_input, faults: Vec::new() };
        if !matches!(source, Source::Save(_)) {
            running.try_hook("start", G::start)?;
        }
        Ok(running)
    }

    fn try_hook(
        &mut self,
        hook: &'static str,
        call: impl FnOnce(&G, &mut World<G>) -> Outcome,
    ) -> Result<(), Error> {
        call(&self.game, &mut self.world).map_err(|source| Error::Hook {
            hook,
            tick: self.world.tick(),
            source,
        })
    }

    fn hook(&mut self, hook: &'static str, call: impl FnOnce(&G, &mut World<G>) -> Outcome) {
        if let Err(fault) = self.try_hook(hook, call)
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
        stage.present.insert(player);
        if is_new {
            stage.announce_here(&[player]);
        }
        let outcome = self.try_hook("joined", |game, world| game.joined(world, player));
        if outcome.is_err() {
            self.mark_absent(player)?;
            self.hook("left", |game, world| game.left(world, player));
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
        self.hook("left", |game, world| game.left(world, player));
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
        let seat = stage.seat(player)?;
        (seat.is_present, seat.helm, seat.input, seat.lag_ticks) = (false, Helm::default(), Vec::new(), 0);
        Ok(())
    }

    fn input(&mut self, player: PlayerId, helm: Helm, own: Vec<u8>, lag_ticks: u64) -> Result<(), Error> {
        let own = if own == self.idle_input { Vec::new() } else { own };
        let seat = self.world.stage.seat(player)?;
        let changed = (seat.input != own).then(|| match &own[..] {
            [] => Ok(G::Input::default()),
            bytes => decode_finite_value(bytes).map_err(|source| Error::Payload { what: "input", source }),
        });
        let changed = changed.transpose()?;
        (seat.helm, seat.input, seat.lag_ticks) = (helm, own, lag_ticks);
        if let Some(input) = changed {
            self.hook("input", |game, world| game.input(world, player, input));
        }
        Ok(())
    }

    fn take(&mut self, player: PlayerId, happening: Happening) -> Result<(), Error> {
        match happening {
            Happening::Join { name, account } => self.join(player, name, account),
            _ if !self.world.stage.present.contains(&player) => Err(Error::Absent(player)),
            Happening::Leave => self.leave(player),
            Happening::Input { helm, own, lag_ticks } => self.input(player, helm, own, lag_ticks),
            Happening::Key(key) => self.world.stage.seat(player).map(|seat| seat.key = key),
            Happening::Message(bytes) => {
                let message = decode_finite_value(&bytes)
                    .map_err(|source| Error::Payload { what: "message", source })?;
                self.hook("message", |game, world| game.message(world, player, message));
                Ok(())
            }
        }
    }

    fn deliver_signals(&mut self) {
        while let Some((holder, signal)) = self.world.stage.universe.next_signal() {
            self.hook("signal", |game, world| game.signal(world, holder, signal.unpack()?));
        }
    }

    /// Says whether there were any.
    fn deliver_awaited(&mut self, durable_tick: u64) -> bool {
        let due = self.world.stage.take_awaited(durable_tick);
        for (holder, signal) in &due {
            if self.world.holds(*holder) {
                self.hook("signal", |game, world| game.signal(world, *holder, signal.unpack()?));
            } else if self.world.stage.may_be_elsewhere(*holder) {
                self.hook("signal", |_, world| {
                    Ok(world.stage.post(*holder, Errand::Signal(signal.clone()))?)
                });
            }
        }
        !due.is_empty()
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

    fn schema(&self) -> Schema {
        super::schema::describe::<G>(self.world.registry())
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
        if matches!(happening, Happening::Input { .. }) && stage.is_relayed(player) {
            stage.seat(player)?.is_relayed = false;
        }
        self.take(player, happening)
    }

    fn cross(&mut self, crossing: Crossing) -> Result<Crossed, Error> {
        self.world.stage.record(|| Entry::Crossing(crossing.clone()));
        let mut crossed = self.world.stage.cross(crossing)?;
        if let Some((player, happening)) = crossed.happening.take() {
            // Its client is not here to be sent away for it.
            let _ = self.take(player, happening);
            self.world.stage.crossed.push(player);
        }
        Ok(crossed)
    }

    fn begin_step(&mut self, watch: &mut Stopwatch) {
        let stage = &mut self.world.stage;
        stage.record(|| Entry::Step);
        let is_ours = |place_mm| stage.ledger.as_ref().is_none_or(|it| it.map.owner(place_mm) == it.node);
        for emitter in stage.props.emitters.iter().filter(|it| it.place_mm().is_none_or(is_ours)) {
            emitter.emit(&mut stage.universe);
        }
        stage.ledger.iter_mut().for_each(|ledger| ledger.forget_old_departures(stage.universe.tick()));
        stage.universe.apply_scheduled();
        watch.lap(stigma_zones::Phase::Commands);

        self.deliver_signals();
        self.world.stage.pass_helms();
        self.hook("before_physics", G::before_physics);
        watch.lap_game();
    }

    fn end_step(&mut self, watch: &mut Stopwatch) {
        // What the hooks cause is kept for the next step, so the list stands still.
        for at in 0..self.world.events().len() {
            let event = self.world.events()[at].clone();
            self.hook("event", |game, world| game.event(world, &event));
        }
        self.hook("after_physics", G::after_physics);
        if !self.world.stage.is_stored {
            self.deliver_awaited(self.world.tick());
        }
        self.send_away();
        self.world.stage.extend_trails();
        watch.lap_game();
    }

    fn confirm_durable(&mut self, tick: u64) {
        if self.deliver_awaited(tick) {
            self.world.stage.record(|| Entry::Durable(tick));
        }
    }

    fn restart(&mut self, was_cut_short: bool) {
        self.world.stage.record(|| Entry::Restart { was_cut_short });
        if was_cut_short {
            self.world.stage.universe.skip_ids();
        }
        for player in self.world.present() {
            self.input(player, Helm::default(), Vec::new(), 0).expect("a player who is present has a seat");
        }
        self.hook("restarted", G::restarted);
    }

    fn take_faults(&mut self) -> Vec<Error> {
        std::mem::take(&mut self.faults)
    }

    fn allow_view(&self, player: PlayerId, view: View) -> Option<View> {
        self.game.allow_view(&self.world, player, view)
    }

    fn hides(&self, player: PlayerId, body: BodyId) -> bool {
        self.game.hides(&self.world, player, body)
    }
}
