//! A universe with players in it.
//!
//! Joins, reports and ticks go in, and [`Effect`]s come out. Nothing here does I/O or reads a clock.

mod launch;
mod pilot;
#[cfg(test)]
mod tests;
mod view;

use std::collections::BTreeMap;

use stigma_config::{Emitter, Scenario};
use stigma_protocol::wire::{CloseCode, Report, ServerMessage, Ship, Update, Welcome};
use stigma_protocol::{BodyId, Handling};
use stigma_zones::{Command, Event, Universe};

use self::launch::Launcher;
use self::pilot::Pilot;
use self::view::View;
pub(crate) use self::view::ViewLimits;
use crate::phases::PhaseTimes;
use crate::replication::{Feed, Viewer};

/// The most updates a second to one client. At 1,100 bytes each, that is 24 kB/s.
const UPDATES_PER_S_MAX: u32 = 22;
/// How often a client's view is searched afresh.
const LOOKS_PER_S: u32 = 4;
/// How long a client may take to confirm a sight.
const SIGHT_TIMEOUT_S: u64 = 20;
/// How many sources of gravity every client sees, however far off they are.
const LANDMARKS_MAX: usize = 16;

/// One connection's stay. Never reused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct PlayerId(pub(crate) u64);

/// Something to do to a player's connection.
#[derive(Debug)]
pub(crate) enum Effect {
    Message(ServerMessage),
    Update(Update),
    /// The player and their ship are gone.
    Dismiss(Dismissal),
}

/// Why the server ends a connection.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Dismissal {
    pub(crate) code: CloseCode,
    pub(crate) reason: String,
}

impl Dismissal {
    pub(crate) fn new(code: CloseCode, reason: impl ToString) -> Self {
        Self { code, reason: reason.to_string() }
    }
}

/// A universe with players in it.
pub(crate) struct Arena {
    universe: Universe,
    emitters: Vec<Emitter>,
    launcher: Launcher,
    landmarks: Vec<BodyId>,
    limits: ViewLimits,
    players: BTreeMap<PlayerId, Player>,
    effects: Vec<(PlayerId, Effect)>,
}

struct Player {
    name: String,
    ship: Ship,
    launch_tick: u64,
    pilot: Pilot,
    view: View,
    next_look_tick: u64,
    feed: Feed,
}

impl Arena {
    /// Builds the scenario. Each player gets a copy of its ship, or else the default one.
    pub(crate) fn new(scenario: &Scenario, limits: ViewLimits) -> Result<Self, stigma_config::Error> {
        let universe = scenario.build()?;
        let mut sources: Vec<_> = universe.bodies().filter(|body| body.is_gravity_source()).collect();
        sources.sort_by(|a, b| b.mass_kg().total_cmp(&a.mass_kg()));
        let sources: Vec<_> = sources.iter().map(|body| body.id()).collect();
        Ok(Self {
            landmarks: sources.iter().copied().take(LANDMARKS_MAX).collect(),
            launcher: Launcher::new(&universe, scenario.player().cloned(), sources),
            universe,
            emitters: scenario.emitters().to_vec(),
            limits,
            players: BTreeMap::new(),
            effects: Vec::new(),
        })
    }

    pub(crate) fn universe(&self) -> &Universe {
        &self.universe
    }

    /// Welcomes a player and gives them a ship, or dismisses them.
    pub(crate) fn handle_join(&mut self, id: PlayerId, name: String) {
        let body = match self.launcher.launch(&mut self.universe, &name) {
            Ok(body) => body,
            Err(dismissal) => return self.dismiss(id, dismissal),
        };
        let (tick, tick_rate) = (self.universe.tick(), self.universe.settings().tick_rate);
        let player = Player {
            name,
            ship: Ship { body, handling: Handling::default() },
            launch_tick: tick,
            pilot: Pilot::default(),
            view: View::default(),
            next_look_tick: tick,
            feed: Feed::default(),
        };
        assert!(self.players.insert(id, player).is_none(), "a player's id was reused");
        self.effects.push((id, Effect::Message(ServerMessage::Welcome(Welcome { tick_rate, tick }))));
    }

    /// Removes a player and their ship.
    pub(crate) fn handle_leave(&mut self, id: PlayerId) {
        if let Some(player) = self.players.remove(&id) {
            // It fails only if the universe has removed the ship already.
            let _ = self.universe.apply(Command::Despawn { body: player.ship.body });
        }
    }

    pub(crate) fn handle_report(&mut self, id: PlayerId, report: &Report) {
        let Some(player) = self.players.get_mut(&id) else { return };
        match player.feed.handle_receipt(report.receipt) {
            Ok(()) => player.pilot.handle_report(report, &self.universe),
            Err(error) => self.dismiss(id, Dismissal::new(CloseCode::BAD_MESSAGE, error)),
        }
    }

    /// Steers every ship and advances the universe by one tick, on the current rayon pool.
    pub(crate) fn step(&mut self) -> PhaseTimes {
        for player in self.players.values_mut() {
            player.pilot.steer(&mut self.universe, player.ship, self.launcher.steady_force_n());
        }
        let times = PhaseTimes::of_step(&mut self.universe, &self.emitters);
        for event in self.universe.events() {
            if let Event::Reshaped { body } = *event {
                self.players.values_mut().for_each(|player| player.feed.handle_reshaped(body));
            }
        }
        times
    }

    /// Tells the players whose turn it is what has changed. Call it once after each step.
    pub(crate) fn publish(&mut self) {
        let ticks_per_update = u64::from(self.universe.settings().tick_rate.hz().div_ceil(UPDATES_PER_S_MAX));
        let turn = self.universe.tick() % ticks_per_update;
        let due: Vec<_> = self.players.keys().copied().filter(|id| id.0 % ticks_per_update == turn).collect();
        for id in due {
            if let Err(dismissal) = self.publish_to(id) {
                self.dismiss(id, dismissal);
            }
        }
    }

    /// What has piled up since the last call, oldest first.
    pub(crate) fn take_effects(&mut self) -> Vec<(PlayerId, Effect)> {
        std::mem::take(&mut self.effects)
    }

    fn publish_to(&mut self, id: PlayerId) -> Result<(), Dismissal> {
        let Some(player) = self.players.get_mut(&id) else { return Ok(()) };
        let (tick, hz) = (self.universe.tick(), self.universe.settings().tick_rate.hz());
        if player.feed.waiting_since().is_some_and(|since| tick - since > SIGHT_TIMEOUT_S * u64::from(hz)) {
            let reason = format!("the client confirmed nothing on its stream for {SIGHT_TIMEOUT_S} s");
            return Err(Dismissal::new(CloseCode::STALLED, reason));
        }
        // A ship that is lost as soon as it is made is replaced only once a second.
        if self.universe.body(player.ship.body).is_none() && tick >= player.launch_tick + u64::from(hz) {
            player.ship.body = self.launcher.launch(&mut self.universe, &player.name)?;
            (player.launch_tick, player.next_look_tick) = (tick, tick);
            player.view = View::default();
        }
        let Some(ship) = self.universe.body(player.ship.body) else {
            // With no ship there is nowhere to see from.
            player.feed.set_view(&[]);
            let sight = player.feed.poll_sight(&self.universe, player.ship).map(ServerMessage::Sight);
            self.effects.extend(sight.map(|sight| (id, Effect::Message(sight))));
            return Ok(());
        };
        let viewer =
            Viewer { ship: ship.id(), position_mm: ship.motion().position_mm, input: player.pilot.applied() };

        if tick >= player.next_look_tick {
            let mut wanted = vec![ship.id()];
            wanted.extend(self.landmarks.iter().filter(|&&body| self.universe.body(body).is_some()));
            let near = player.view.look(&self.universe, viewer.position_mm, self.limits, &player.feed);
            wanted.extend(near.filter(|body| *body != ship.id() && !self.landmarks.contains(body)));
            player.feed.set_view(&wanted);
            player.next_look_tick = tick + u64::from(hz / LOOKS_PER_S);
        }
        // The update comes first because it notices the bodies that are gone.
        let update = player.feed.poll_update(&self.universe, &viewer).map(Effect::Update);
        let sight = player.feed.poll_sight(&self.universe, player.ship).map(ServerMessage::Sight);
        self.effects.extend(update.into_iter().chain(sight.map(Effect::Message)).map(|effect| (id, effect)));
        Ok(())
    }

    fn dismiss(&mut self, id: PlayerId, dismissal: Dismissal) {
        self.handle_leave(id);
        self.effects.push((id, Effect::Dismiss(dismissal)));
    }
}
