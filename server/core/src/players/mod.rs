//! Who is playing, and what passes between them and the game.
//!
//! What lasts of a player is a component in the universe, their record, so it is hashed, saved and handed between
//! nodes as a game's own components are. [`Players`] indexes those who are present, and queues what their clients have
//! yet to be told. A [`PlayerAction`] is all that a player can do to a game.
//!
//! # Invariants
//!
//! - A player is in [`Players::present`] exactly if this node holds their record and it says that they are present.
//! - Only a player who is present waits to be dismissed.

mod action;
mod dialects;
mod notices;
mod record;
mod steering;
mod views;

use std::collections::{BTreeMap, BTreeSet};

use stigma_protocol::wire::Progress;
use stigma_protocol::{Helm, PlayerId};
use stigma_zones::Universe;

pub use self::action::PlayerAction;
pub(crate) use self::dialects::{Conversion, Describe, ReadOld, Translation};
pub use self::dialects::{Dialects, GameId};
pub use self::notices::{NoticeBatch, Recipients};
pub(crate) use self::notices::{PackedNotice, encode_within};
pub use self::record::Player;
pub(crate) use self::record::{PlayerRecord, boarded, is_relayed, player_id, record_mut, ship_of};
use self::steering::let_go;
pub(crate) use self::steering::pass_helms;
pub use self::views::ViewPolicy;
use crate::error::Error;

/// The most notices that can wait to be taken.
const NOTICES_MAX: usize = 65_536;

/// The players who are present on this node, and what waits for their clients.
pub struct Players {
    present: BTreeSet<PlayerId>,
    /// Who is to go at the end of the tick, and why.
    dismissing: BTreeMap<PlayerId, String>,
    // The rest are outputs. They wait here until the sessions take them.
    /// Who went at the end of the last tick, and why.
    dismissed: Vec<(PlayerId, String)>,
    /// Who has come from or gone to another node, or has acted by way of one.
    moved: Vec<PlayerId>,
    notices: Vec<PackedNotice>,
    /// Encoded mailboxes that have come for players who are here.
    mailboxes: Vec<(PlayerId, Vec<u8>)>,
}

impl Players {
    /// Indexes the records in `universe`. The other two are as a save has them.
    pub(crate) fn new(
        universe: &Universe,
        mut dismissing: BTreeMap<PlayerId, String>,
        mailboxes: Vec<(PlayerId, Vec<u8>)>,
    ) -> Self {
        let is_present =
            |&player: &PlayerId| universe.peek(player, |it: &PlayerRecord| it.is_present) == Some(true);
        let present: BTreeSet<_> = universe.players().filter(is_present).collect();
        dismissing.retain(|player, _| present.contains(player));
        Self { present, dismissing, dismissed: Vec::new(), moved: Vec::new(), notices: Vec::new(), mailboxes }
    }

    /// Those who have joined and not left.
    pub fn present(&self) -> &BTreeSet<PlayerId> {
        &self.present
    }

    pub(crate) fn dismissing(&self) -> &BTreeMap<PlayerId, String> {
        &self.dismissing
    }

    pub(crate) fn mailboxes(&self) -> &[(PlayerId, Vec<u8>)] {
        &self.mailboxes
    }

    /// Makes a player present, and says whether they had no record before.
    pub(crate) fn join(
        &mut self,
        universe: &mut Universe,
        player: PlayerId,
        name: String,
        account: Option<String>,
    ) -> Result<bool, Error> {
        let record = universe.get::<PlayerRecord>(player).filter(|_| universe.holds(player));
        // Two accounts whose ids collide must not share a record, however unlikely that is.
        if record.as_ref().is_some_and(|it| it.is_present || it.account != account) {
            return Err(Error::Present(player));
        }
        let is_new = universe.add_player(player);
        universe
            .insert(player, PlayerRecord { name, account, is_present: true, ..record.unwrap_or_default() })?;
        universe.insert(player, Progress { stay: universe.tick(), ..Progress::default() })?;
        self.present.insert(player);
        Ok(is_new)
    }

    /// Makes a player absent, and centres their controls. Their record stays.
    pub(crate) fn leave(&mut self, universe: &mut Universe, player: PlayerId) -> Result<(), Error> {
        let_go(universe, player);
        self.present.remove(&player);
        self.dismissing.remove(&player);
        universe.remove::<Progress>(player);
        let record = record_mut(universe, player)?;
        record.is_present = false;
        record.helm = Helm::default();
        record.input = Vec::new();
        record.lag_ticks = 0;
        Ok(())
    }

    /// Call it when a player's record has left for another node.
    pub(crate) fn note_departure(&mut self, player: PlayerId) {
        self.present.remove(&player);
        self.moved.push(player);
    }

    /// Call it when a player's record has come from another node. Their client is still connected there.
    pub(crate) fn note_arrival(&mut self, universe: &mut Universe, player: PlayerId) {
        if let Some(record) = universe.get_mut::<PlayerRecord>(player).filter(|it| it.is_present) {
            record.is_relayed = true;
            self.present.insert(player);
        }
        self.moved.push(player);
    }

    /// Call it when a player has acted by way of another node. They may have left, which their seat must follow.
    pub(crate) fn note_relayed_action(&mut self, player: PlayerId) {
        self.moved.push(player);
    }

    /// Has a player who is present leave at the end of the tick.
    pub(crate) fn dismiss(&mut self, player: PlayerId, reason: String) {
        if self.present.contains(&player) {
            self.dismissing.insert(player, reason);
        }
    }

    /// The next player who is due to be dismissed, and why. The caller has them leave.
    pub(crate) fn next_dismissal(&mut self) -> Option<(PlayerId, String)> {
        self.dismissing.pop_first()
    }

    /// Replaces the list of those who were dismissed in the last tick.
    pub(crate) fn set_dismissed(&mut self, dismissed: Vec<(PlayerId, String)>) {
        self.dismissed = dismissed;
    }

    pub(crate) fn tell(&mut self, notice: PackedNotice) -> Result<(), Error> {
        if self.notices.len() == NOTICES_MAX {
            return Err(Error::TooManyNotices);
        }
        self.notices.push(notice);
        Ok(())
    }

    pub(crate) fn hold_mailbox(&mut self, player: PlayerId, bytes: Vec<u8>) {
        self.mailboxes.push((player, bytes));
    }

    pub(crate) fn take_dismissed(&mut self) -> Vec<(PlayerId, String)> {
        std::mem::take(&mut self.dismissed)
    }

    pub(crate) fn take_moved(&mut self) -> Vec<PlayerId> {
        std::mem::take(&mut self.moved)
    }

    pub(crate) fn take_notices(&mut self) -> Vec<PackedNotice> {
        std::mem::take(&mut self.notices)
    }

    pub(crate) fn take_mailboxes(&mut self) -> Vec<(PlayerId, Vec<u8>)> {
        std::mem::take(&mut self.mailboxes)
    }

    pub(crate) fn discard_outputs(&mut self) {
        self.dismissed.clear();
        self.moved.clear();
        self.notices.clear();
        self.mailboxes.clear();
    }

    /// Call it when the universe has been emptied.
    pub(crate) fn clear_present(&mut self) {
        self.present.clear();
    }
}

/// Stands for an operator who watches. The game is never asked about it, since it may not expect spectators at all.
pub(crate) const WATCHING_OPERATOR: stigma_protocol::PlayerId = stigma_protocol::PlayerId(u64::MAX - 1);
