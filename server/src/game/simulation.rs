//! A game with no network and no clock.

use std::collections::{BTreeMap, VecDeque};
use std::path::Path;
use std::sync::Arc;

use serde::Serialize;
use serde_json::Value;
use stigma_protocol::wire::{INPUT_BYTES_MAX, MESSAGE_BYTES_MAX, View, decode_value};
use stigma_protocol::{BodyId, Helm, PlayerId};

use super::notices::encode_within;
use super::players::Seat;
use super::{
    Error, Game, Happening, Host, Notice, Petition, Recipients, Reply, Running, Source, Verdict, Wish, World,
    player_id,
};
use crate::files::Destination;
use crate::store::{Capture, failure};

/// The newest notices that are kept for each player.
const INBOX_MAX: usize = 65_536;

/// A game that steps when it is told to, with pretend players: for tests, tools and benchmarks.
///
/// It calls the hooks as a server does, and passes inputs, messages and notices through their bytes,
/// with the same limits. Each method returns the first error of any hook that it called.
/// [`Game`] has an example.
pub struct Simulation<G> {
    pub(super) running: Running<G>,
    inboxes: BTreeMap<PlayerId, VecDeque<Arc<[u8]>>>,
    guests: u64,
    taken_number: u64,
    /// A digest of every notice so far.
    pub(super) told: u64,
}

impl<G: Game> Simulation<G> {
    /// Starts the game in its own [`SCENARIO`](Game::SCENARIO).
    pub fn new(game: G) -> Result<Self, Error> {
        Self::start(game, Source::BuiltIn)
    }

    /// Starts the game in the scenario that `text` holds.
    pub fn with_scenario(game: G, text: &str) -> Result<Self, Error> {
        Self::start(game, Source::Text(text))
    }

    /// Starts the game in a scenario file, or goes on from a save.
    pub fn load(game: G, path: impl AsRef<Path>) -> Result<Self, Error> {
        Self::start(game, Source::File(path.as_ref()))
    }

    /// Writes a save, which [`load`](Self::load), `run` and `restore` take. Keep one from each release, and
    /// test that later builds load it.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<(), Error> {
        let (path, capture) = (path.as_ref(), Capture::new(&self.running, None));
        let written = Destination::new(path).and_then(|destination| capture.write(&destination));
        written.map(drop).map_err(|error| failure("write", path, error))
    }

    /// Does what a server does when it goes on from its store, and calls [`Game::restarted`].
    pub fn restart(&mut self) -> Result<(), Error> {
        self.running.restart(false);
        self.settle()
    }

    fn start(game: G, source: Source) -> Result<Self, Error> {
        Self::share(Arc::new(game), source)
    }

    pub(super) fn share(game: Arc<G>, source: Source) -> Result<Self, Error> {
        let running = Running::start(game, source)?;
        let taken_number = running.stage().outbox.last_number;
        Ok(Self { running, inboxes: BTreeMap::new(), guests: 0, taken_number, told: 0 })
    }

    /// The world as it is between ticks.
    pub fn world(&self) -> &World<G> {
        &self.running.world
    }

    /// The same, to set a scene as a hook would.
    pub fn world_mut(&mut self) -> &mut World<G> {
        &mut self.running.world
    }

    /// Lets in the player whose account and name are `account`. They may have been here before.
    pub fn join(&mut self, account: &str) -> Result<PlayerId, Error> {
        let (player, name) = (player_id(Some(account), &[]), account.to_owned());
        self.handle(player, Happening::Join { account: Some(name.clone()), name }).map(|()| player)
    }

    /// Lets in a new player with no account.
    pub fn join_as_guest(&mut self, name: &str) -> Result<PlayerId, Error> {
        // A save may have brought guests with it.
        let player = loop {
            self.guests += 1;
            let player = player_id(None, &self.guests.to_le_bytes());
            if !self.world().holds(player) {
                break player;
            }
        };
        self.handle(player, Happening::Join { name: name.to_owned(), account: None }).map(|()| player)
    }

    /// Has a player leave.
    pub fn leave(&mut self, player: PlayerId) -> Result<(), Error> {
        self.handle(player, Happening::Leave)
    }

    /// Moves a player's helm, which then stays there.
    pub fn steer(&mut self, player: PlayerId, helm: Helm) -> Result<(), Error> {
        self.change_input(player, |seat| seat.helm = helm)
    }

    /// Moves a player's own controls, which then stay there.
    pub fn set_input(&mut self, player: PlayerId, input: &G::Input) -> Result<(), Error> {
        let bytes = encode_within(input, "input", INPUT_BYTES_MAX)?;
        self.change_input(player, |seat| seat.input = bytes)
    }

    /// Sets what [`World::lag_ticks`] starts from. Inputs are not delayed.
    pub fn set_lag_ticks(&mut self, player: PlayerId, ticks: u64) -> Result<(), Error> {
        self.change_input(player, |seat| seat.lag_ticks = ticks)
    }

    /// Has a player send a message.
    pub fn send_message(&mut self, player: PlayerId, message: &G::Message) -> Result<(), Error> {
        self.handle(player, Happening::Message(encode_within(message, "message", MESSAGE_BYTES_MAX)?))
    }

    /// Sends a command as a backend would, for an account or for none. It gives the game's answer, or its
    /// error as [`Error::Refused`] or [`Error::HalfDone`].
    pub fn command(
        &mut self,
        key: &str,
        account: Option<&str>,
        command: &impl Serialize,
    ) -> Result<Value, Error> {
        let mistake = |why: &dyn ToString| Error::Json { what: "command", why: why.to_string() };
        let wish = Wish::Command(serde_json::to_string(command).map_err(|why| mistake(&why))?.into());
        self.running.petition(Petition {
            ticket: 0,
            key: key.into(),
            account: account.map(Into::into),
            wish,
        });
        self.deliver();
        match self.running.stage_mut().replies.pop().map(|it| it.1) {
            Some(Reply::Settled { outcome, .. }) => match outcome {
                Verdict::Done(json) => serde_json::from_str(&json).map_err(|why| mistake(&why)),
                Verdict::Refused(why) => Err(Error::Refused(why)),
                Verdict::HalfDone(why) => Err(Error::HalfDone(why)),
            },
            other => Err(mistake(&other.unwrap_or(Reply::NodeDown))),
        }
    }

    /// What the game has [emitted](World::emit) since the last call, oldest first. Up to 256 MiB wait for it.
    pub fn take_emitted(&mut self) -> Vec<Value> {
        self.deliver();
        let outbox = &mut self.running.stage_mut().outbox;
        outbox.acknowledge(outbox.last_number);
        let all = outbox.after(std::mem::replace(&mut self.taken_number, outbox.last_number));
        all.filter_map(|it| serde_json::from_str(&it.json).ok()).collect()
    }

    /// Advances one tick, on the current rayon pool. The tick is whole even if a hook fails.
    pub fn step(&mut self) -> Result<(), Error> {
        self.running.step();
        self.settle()
    }

    /// Advances this many ticks, or until a hook fails.
    pub fn run(&mut self, ticks: u64) -> Result<(), Error> {
        (0..ticks).try_for_each(|_| self.step())
    }

    /// What a player has been told since the last call, oldest first. The newest 65,536 are kept.
    ///
    /// # Panics
    ///
    /// If a notice cannot be read back from its own bytes.
    pub fn take_notices(&mut self, player: PlayerId) -> Vec<G::Notice> {
        self.deliver();
        let inbox = self.inboxes.remove(&player).unwrap_or_default();
        inbox.iter().map(|bytes| decode_value(bytes).expect("no client could read this notice")).collect()
    }

    /// What [`Game::allow_view`] says.
    pub fn allow_view(&self, player: PlayerId, view: View) -> Option<View> {
        self.running.allow_view(player, view)
    }

    /// What [`Game::hides`] says.
    pub fn hides(&self, player: PlayerId, body: BodyId) -> bool {
        self.running.hides(player, body)
    }

    fn change_input(&mut self, player: PlayerId, change: impl FnOnce(&mut Seat)) -> Result<(), Error> {
        let mut seat: Seat = self.world().get(player).ok_or(Error::Absent(player))?;
        change(&mut seat);
        self.handle(player, Happening::Input { helm: seat.helm, own: seat.input, lag_ticks: seat.lag_ticks })
    }

    fn handle(&mut self, player: PlayerId, happening: Happening) -> Result<(), Error> {
        let outcome = self.running.handle(player, happening);
        outcome.and(self.settle())
    }

    fn settle(&mut self) -> Result<(), Error> {
        self.deliver();
        self.running.take_faults().into_iter().next().map_or(Ok(()), Err)
    }

    fn deliver(&mut self) {
        self.running.stage_mut().file_emitted();
        self.running.stage_mut().outbox.trim();
        for Notice { to, bytes, .. } in std::mem::take(&mut self.running.stage_mut().notices) {
            self.told = super::determinism::fold_notice(self.told, &to, &bytes);
            for &player in &self.running.stage().present {
                let is_told = match &to {
                    Recipients::Everyone => true,
                    Recipients::Players(players) => players.binary_search(&player).is_ok(),
                    Recipients::Seeing(body) => {
                        self.running.stage().is_aboard(player, *body) || !self.running.hides(player, *body)
                    }
                };
                if is_told {
                    let inbox = self.inboxes.entry(player).or_default();
                    if inbox.len() == INBOX_MAX {
                        inbox.pop_front();
                    }
                    inbox.push_back(bytes.clone());
                }
            }
        }
    }
}

impl<G> std::fmt::Debug for Simulation<G> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Simulation").field(&self.running.world).finish()
    }
}
