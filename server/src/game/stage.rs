//! A world, without the types of its game.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::OnceLock;

use stigma_config::Scenario;
use stigma_protocol::PlayerId;
use stigma_protocol::wire::encode_stored;
use stigma_zones::Universe;
use xxhash_rust::xxh3::xxh3_64;

use super::launch::Launcher;
use super::outbox::Unfiled;
use super::players::Seat;
use super::saved::Props;
use super::{Call, Dialects, Entry, Error, Ledger, Notice, Outbox, Reply, ViewPolicy};

pub(crate) struct Stage {
    pub(crate) universe: Universe,
    pub(crate) props: Props,
    /// The players whose seats say that they are present.
    pub(crate) present: BTreeSet<PlayerId>,
    /// What the game has told clients, until someone takes it.
    pub(crate) notices: Vec<Notice>,
    /// Those that have come for players who are here, until someone takes them.
    pub(crate) mailboxes: Vec<(PlayerId, Vec<u8>)>,
    pub(crate) view_policy: ViewPolicy,
    /// In a node of a cluster.
    pub(crate) ledger: Option<Ledger>,
    /// The players who have come from or gone to another node, until someone takes them.
    pub(crate) crossed: Vec<PlayerId>,
    /// Who is to go at the end of the tick, and why.
    pub(super) dismissing: BTreeMap<PlayerId, String>,
    /// Who went at the end of the last tick, and why.
    pub(crate) dismissed: Vec<(PlayerId, String)>,
    pub(crate) dialects: Dialects,
    pub(crate) unfiled: Unfiled,
    pub(crate) outbox: Outbox,
    /// Each with its ticket, until someone takes them.
    pub(crate) replies: Vec<(u64, Reply)>,
    /// The calls that an operator wants left out, each with until when.
    pub(super) skips: Vec<(Call, u64)>,
    /// The call that has panicked.
    pub(crate) culprit: OnceLock<Call>,
    /// Whether a store, or its journal, says when a tick is durable.
    pub(crate) is_stored: bool,
    /// Of the letters that the game has posted since the last digest of changes.
    pub(super) letters_digest: u64,
    /// What has happened since it was last taken, if anyone is keeping that.
    pub(crate) journal: Option<Vec<Entry>>,
}

impl Stage {
    pub(super) fn new(scenario: &Scenario) -> Result<Self, Error> {
        let universe = scenario.build()?;
        let props = Props {
            emitters: scenario.emitters().to_vec(),
            kinds: scenario.kinds().map(|(name, spec)| (name.to_owned(), spec.clone())).collect(),
            layers: scenario.layers().map(|(name, layer)| (name.to_owned(), layer)).collect(),
            joint_names: scenario.joint_names().map(|(id, name)| (id, name.to_owned())).collect(),
            launcher: Launcher::new(&universe, scenario.player().cloned()),
        };
        Ok(Self::with(universe, props))
    }

    pub(super) fn with(universe: Universe, props: Props) -> Self {
        let is_present =
            |&player: &PlayerId| universe.peek(player, |seat: &Seat| seat.is_present) == Some(true);
        Self {
            present: universe.players().filter(is_present).collect(),
            universe,
            props,
            notices: Vec::new(),
            mailboxes: Vec::new(),
            view_policy: ViewPolicy::default(),
            ledger: None,
            crossed: Vec::new(),
            dismissing: BTreeMap::new(),
            dismissed: Vec::new(),
            dialects: Dialects::default(),
            unfiled: Unfiled::default(),
            outbox: Outbox::default(),
            replies: Vec::new(),
            skips: Vec::new(),
            culprit: OnceLock::new(),
            is_stored: false,
            letters_digest: 0,
            journal: None,
        }
    }

    /// Call it before doing what the entry says, so that the last entry is the one that a panic has cut short.
    pub(crate) fn record(&mut self, entry: impl FnOnce() -> Entry) {
        if self.journal.is_some() {
            self.file_emitted();
            self.journal.get_or_insert_default().push(entry());
        }
    }

    /// Has the next digest of changes cover what changes from here on.
    pub(crate) fn begin_change_digest(&mut self) {
        self.universe.begin_change_digest();
        self.letters_digest = 0;
    }

    /// A digest of all that the game has changed since the last call, here or by letters to other nodes.
    pub(crate) fn take_change_digest(&mut self) -> u64 {
        let letters = std::mem::take(&mut self.letters_digest);
        let parts = (self.universe.take_change_digest(), letters, &self.dismissing);
        xxh3_64(&encode_stored(&parts).unwrap_or_default())
    }

    /// Drops what waits for clients, where there are none.
    pub(crate) fn forget_news(&mut self) {
        self.notices.clear();
        self.mailboxes.clear();
        self.unfiled = Unfiled::default();
        self.replies.clear();
        self.crossed.clear();
        self.dismissed.clear();
        self.universe.take_changes().for_each(drop);
    }
}
