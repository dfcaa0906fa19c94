//! Ways to run a game with no server. None has a clock or keeps a journal.
//!
//! | driver | for |
//! |---|---|
//! | [`Simulation`] | a game's tests, tools and benchmarks, with pretend players |
//! | [`check_determinism`] | two runs side by side, which must agree in every tick |
//! | [`Lockstep`] | several shards of one game in one process, for `run --nodes` |
//! | [`LaggedCluster`] | the same by the protocol of a served cluster, for `run --nodes --lead` |

mod determinism;
mod lagged;
mod lockstep;
mod made_up;
mod nodes;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::marker::PhantomData;
use std::path::Path;
use std::sync::Arc;

use serde::Serialize;
use serde_json::Value;
use stigma_protocol::wire::{INPUT_BYTES_MAX, MESSAGE_BYTES_MAX, View, decode_value};
use stigma_protocol::{BodyId, Helm, PlayerId};
use stigma_zones::Holder;

use self::determinism::fold_notice;
pub use self::determinism::{check_determinism, find_divergence, first_difference};
pub use self::lagged::LaggedCluster;
pub use self::lockstep::{Envelope, Lockstep, LockstepError, LockstepNetwork};
use self::nodes::Nodes;
use crate::backend::{BackendReply, BackendRequest, CommandOutcome, RequestBody};
use crate::error::{Error, io_failure};
use crate::game::{Game, World};
use crate::os::Destination;
use crate::players::{PackedNotice, PlayerAction, PlayerRecord, Recipients, encode_within, player_id};
use crate::runtime::{GameRuntime, GameSource};

/// The newest notices that are kept for each player.
const INBOX_MAX: usize = 65_536;

/// A game that steps when it is told to, with pretend players: for tests, tools and benchmarks.
///
/// It calls the hooks as a server does, and passes inputs, messages and notices through their bytes,
/// with the same limits. Each method returns the first error of any hook that it called.
/// [`Game`] has an example.
pub struct Simulation<G> {
    nodes: Nodes,
    /// The players who are present on any node, or on their way between two.
    present: BTreeSet<PlayerId>,
    inboxes: BTreeMap<PlayerId, VecDeque<Arc<[u8]>>>,
    guests: u64,
    /// For each node, the number of the last event that `take_emitted` has given.
    taken_numbers: Vec<u64>,
    /// A digest of every notice so far.
    told: u64,
    game: PhantomData<Arc<G>>,
}

impl<G: Game> Simulation<G> {
    /// Starts the game in its own [`SCENARIO`](Game::SCENARIO).
    pub fn new(game: G) -> Result<Self, Error> {
        Self::start(game, GameSource::BuiltIn)
    }

    /// Starts the game in the scenario that `text` holds.
    pub fn with_scenario(game: G, text: &str) -> Result<Self, Error> {
        Self::start(game, GameSource::Text(text))
    }

    /// The same on a cluster of 2 or 4 nodes, which runs the protocol of a served one. Its borders are at x = 0, and with four at
    /// y = 0 too. Each message between nodes takes two ticks, and each run gives the same result.
    pub fn with_nodes(game: G, text: &str, count: usize) -> Result<Self, Error> {
        if ![1, 2, 4].contains(&count) {
            return Err(Error::Cluster("a simulation has 1, 2 or 4 nodes".into()));
        }
        Self::on_nodes(&Arc::new(game), GameSource::Text(text), count)
    }

    /// Starts the game in a scenario file, or goes on from a save.
    pub fn load(game: G, path: impl AsRef<Path>) -> Result<Self, Error> {
        Self::start(game, GameSource::File(path.as_ref()))
    }

    /// Writes a save, which [`load`](Self::load), `run` and `restore` take. Keep one from each release, and
    /// test that later builds load it.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<(), Error> {
        let path = path.as_ref();
        let [only] = self.nodes.all() else {
            return Err(Error::Cluster("only a simulation of one node can be saved".into()));
        };
        let capture = only.capture(None);
        let written = Destination::new(path).and_then(|destination| capture.write(&destination));
        written.map(drop).map_err(|error| io_failure("write", path, error))
    }

    /// Does what a server does when it goes on from its store, and calls [`Game::restarted`].
    pub fn restart(&mut self) -> Result<(), Error> {
        self.nodes.all_mut().iter_mut().for_each(|node| node.restart(false));
        self.settle()
    }

    fn start(game: G, source: GameSource) -> Result<Self, Error> {
        Self::share(Arc::new(game), source)
    }

    fn share(game: Arc<G>, source: GameSource) -> Result<Self, Error> {
        Self::on_nodes(&game, source, 1)
    }

    fn on_nodes(game: &Arc<G>, source: GameSource, count: usize) -> Result<Self, Error> {
        let all =
            (0..count).map(|_| GameRuntime::start(game.clone(), source)).collect::<Result<Vec<_>, _>>()?;
        Ok(Self {
            taken_numbers: all.iter().map(|it| it.state().outbox().last_number()).collect(),
            nodes: Nodes::new(all)?,
            present: BTreeSet::new(),
            inboxes: BTreeMap::new(),
            guests: 0,
            told: 0,
            game: PhantomData,
        })
    }

    fn node_of(&self, holder: Holder) -> &GameRuntime {
        &self.nodes.all()[self.nodes.holding(holder).unwrap_or(0)]
    }

    /// The world as it is between ticks. Of several nodes, it is the first's.
    pub fn world(&self) -> &World<G> {
        self.nodes.all()[0].world()
    }

    /// The same, to set a scene as a hook would.
    pub fn world_mut(&mut self) -> &mut World<G> {
        self.nodes.all_mut()[0].unjournalled_world()
    }

    /// Each node's world. The first is to the west, and with four to the south.
    pub fn worlds(&self) -> impl ExactSizeIterator<Item = &World<G>> {
        self.nodes.all().iter().map(GameRuntime::world)
    }

    /// The world of the node that has a body or a player. There is none for one that is between two nodes.
    pub fn world_of(&self, holder: impl Into<Holder>) -> Option<&World<G>> {
        Some(self.nodes.all()[self.nodes.holding(holder.into())?].world())
    }

    /// The same, to set a scene as a hook would.
    pub fn world_of_mut(&mut self, holder: impl Into<Holder>) -> Option<&mut World<G>> {
        let node = self.nodes.holding(holder.into())?;
        Some(self.nodes.all_mut()[node].unjournalled_world())
    }

    /// Lets in the player whose account and name are `account`. They may have been here before.
    pub fn join(&mut self, account: &str) -> Result<PlayerId, Error> {
        let player = player_id(Some(account), &[]);
        let name = account.to_owned();
        self.handle(player, PlayerAction::Join { account: Some(name.clone()), name }).map(|()| player)
    }

    /// Lets in a new player with no account.
    pub fn join_as_guest(&mut self, name: &str) -> Result<PlayerId, Error> {
        // A save may have brought guests with it.
        let player = loop {
            self.guests += 1;
            let player = player_id(None, &self.guests.to_le_bytes());
            if self.nodes.holding(player.into()).is_none() && !self.present.contains(&player) {
                break player;
            }
        };
        self.handle(player, PlayerAction::Join { name: name.to_owned(), account: None }).map(|()| player)
    }

    /// Has a player leave.
    pub fn leave(&mut self, player: PlayerId) -> Result<(), Error> {
        self.handle(player, PlayerAction::Leave)
    }

    /// Moves a player's helm, which then stays there.
    pub fn steer(&mut self, player: PlayerId, helm: Helm) -> Result<(), Error> {
        self.change_input(player, |record| record.helm = helm)
    }

    /// Moves a player's own controls, which then stay there.
    pub fn set_input(&mut self, player: PlayerId, input: &G::Input) -> Result<(), Error> {
        let bytes = encode_within(input, "input", INPUT_BYTES_MAX)?;
        self.change_input(player, |record| record.input = bytes)
    }

    /// Sets what [`World::lag_ticks`] starts from. Inputs are not delayed.
    pub fn set_lag_ticks(&mut self, player: PlayerId, ticks: u64) -> Result<(), Error> {
        self.change_input(player, |record| record.lag_ticks = ticks)
    }

    /// Has a player send a message.
    pub fn send_message(&mut self, player: PlayerId, message: &G::Message) -> Result<(), Error> {
        self.handle(player, PlayerAction::Message(encode_within(message, "message", MESSAGE_BYTES_MAX)?))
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
        let body = RequestBody::Command(serde_json::to_string(command).map_err(|why| mistake(&why))?.into());
        self.nodes.all_mut()[0].apply_request(BackendRequest {
            ticket: 0,
            key: key.into(),
            account: account.map(Into::into),
            body,
        });
        self.nodes.settle()?;
        self.deliver();
        match self.nodes.all_mut()[0].take_replies().pop().map(|it| it.1) {
            Some(BackendReply::Settled { outcome, .. }) => match outcome {
                CommandOutcome::Done(json) => serde_json::from_str(&json).map_err(|why| mistake(&why)),
                CommandOutcome::Refused(why) => Err(Error::Refused(why)),
                CommandOutcome::HalfDone(why) => Err(Error::HalfDone(why)),
            },
            other => Err(mistake(&other.unwrap_or(BackendReply::NodeDown))),
        }
    }

    /// What the game has [emitted](World::emit) since the last call, oldest first. Up to 256 MiB wait for it.
    pub fn take_emitted(&mut self) -> Vec<Value> {
        self.deliver();
        let mut events = Vec::new();
        for (node, taken_number) in self.nodes.all_mut().iter_mut().zip(&mut self.taken_numbers) {
            let outbox = node.outbox_mut();
            outbox.acknowledge(outbox.last_number());
            events.extend(outbox.after(std::mem::replace(taken_number, outbox.last_number())).cloned());
        }
        events.sort_by_key(|it| it.tick);
        events.iter().filter_map(|it| serde_json::from_str(&it.json).ok()).collect()
    }

    /// Advances one tick, on the current rayon pool. The tick is whole even if a hook fails.
    pub fn step(&mut self) -> Result<(), Error> {
        self.nodes.step()?;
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
        self.node_of(player.into()).allow_view(player, view)
    }

    /// What [`Game::hides`] says.
    pub fn hides(&self, player: PlayerId, body: BodyId) -> bool {
        self.node_of(player.into()).hides(player, body)
    }

    fn change_input(
        &mut self,
        player: PlayerId,
        change: impl FnOnce(&mut PlayerRecord),
    ) -> Result<(), Error> {
        let node = self.nodes.of_player(player)?;
        let mut record: PlayerRecord =
            self.nodes.all()[node].universe().get(player).ok_or(Error::Absent(player))?;
        change(&mut record);
        self.handle(
            player,
            PlayerAction::Input { helm: record.helm, own: record.input, lag_ticks: record.lag_ticks },
        )
    }

    fn handle(&mut self, player: PlayerId, action: PlayerAction) -> Result<(), Error> {
        let node = self.nodes.of_player(player)?;
        let outcome = self.nodes.all_mut()[node].apply_action(player, action);
        outcome.and(self.settle())
    }

    fn settle(&mut self) -> Result<(), Error> {
        self.deliver();
        let faults: Vec<_> = self.nodes.all_mut().iter_mut().flat_map(GameRuntime::take_faults).collect();
        faults.into_iter().next().map_or(Ok(()), Err)
    }

    fn deliver(&mut self) {
        let mut notices = Vec::new();
        for node in self.nodes.all_mut() {
            node.number_events();
            node.outbox_mut().trim();
            notices.extend(node.take_notices());
        }
        let nodes = self.nodes.all();
        let is_in_transit = |player: &PlayerId| {
            self.nodes.holding((*player).into()).is_none()
                && nodes.iter().flat_map(GameRuntime::shard).any(|it| it.directory.contains_key(player))
        };
        self.present.retain(is_in_transit);
        self.present.extend(nodes.iter().flat_map(|it| it.state().present()));
        for PackedNotice { to, bytes, .. } in notices {
            self.told = fold_notice(self.told, &to, &bytes);
            for &player in &self.present {
                let is_told = match &to {
                    Recipients::Everyone => true,
                    Recipients::Players(players) => players.binary_search(&player).is_ok(),
                    Recipients::Seeing(body) => {
                        let node = self.node_of(player.into());
                        node.state().is_aboard(player, *body) || !node.hides(player, *body)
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
        let world =
            std::fmt::from_fn(|f| f.debug_tuple("World").field(self.nodes.all()[0].universe()).finish());
        f.debug_tuple("Simulation").field(&world).finish()
    }
}
