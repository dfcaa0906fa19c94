//! What a backend or an operator asks for once, however often it is sent.
//!
//! Each has one holder: an account, or else the steward. Its receipt is a component of that holder, so it goes
//! wherever the holder goes, and is undone only together with what it is for.

use std::sync::Arc;

use aws_lc_rs::digest::{SHA256, digest};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use stigma_protocol::{Component, PlayerId};
use stigma_zones::Holder;
use stigma_zones::share::NodeId;
use xxhash_rust::xxh3::xxh3_64;

use super::players::Seat;
use super::post::{HOPS_MAX, Letter};
use super::{Consignment, Error, Stage, player_id};

/// How long a receipt is kept, in seconds of game time.
pub(super) const RECEIPT_S: u64 = 24 * 3600;
const ANSWER_BYTES_MAX: usize = 1024;
/// An account's receipts go with it in each parcel.
const ACCOUNT_RECEIPT_BYTES_MAX: usize = 128 << 10;
const NODE_RECEIPT_BYTES_MAX: usize = 2 << 20;

/// One of the game's own commands, from its backend. [`Game::command`](crate::Game::command) is given it.
#[derive(Debug)]
pub struct BackendCommand<'a> {
    pub(super) petition: &'a Petition,
    pub(super) json: &'a str,
    pub(super) answer: String,
}

impl BackendCommand<'_> {
    /// The command as a `T`. Its numbers are finite.
    ///
    /// If the hook returns this error before it has made any change, the command counts as never sent, and a
    /// build that can read it may be given it again.
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, Error> {
        serde_json::from_str(self.json).map_err(|why| Error::Json { what: "command", why: why.to_string() })
    }

    /// The player whose account it names. They may be away, or never have played.
    pub fn player(&self) -> Option<PlayerId> {
        self.petition.player()
    }

    /// Its idempotency key.
    pub fn key(&self) -> &str {
        &self.petition.key
    }

    /// Sets what the backend is answered, now and at each repeat. Its JSON may take 1 KiB.
    pub fn answer(&mut self, answer: &impl Serialize) -> Result<(), Error> {
        json_within(answer, "answer", ANSWER_BYTES_MAX).map(|json| self.answer = json)
    }
}

pub(super) fn json_within(
    value: &impl Serialize,
    what: &'static str,
    bytes_max: usize,
) -> Result<String, Error> {
    let json =
        serde_json::to_string(value).map_err(|why| why.to_string()).and_then(|json| match json.len() {
            bytes if bytes > bytes_max => {
                Err(format!("it takes {bytes} bytes, and the limit is {bytes_max}"))
            }
            _ => Ok(json),
        });
    json.map_err(|why| Error::Json { what, why })
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Petition {
    /// By this, the node that was asked knows the reply.
    pub(crate) ticket: u64,
    pub(crate) key: String,
    pub(crate) account: Option<String>,
    pub(crate) wish: Wish,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Wish {
    /// The game's own, in JSON.
    Command(Arc<str>),
    /// A scenario's name and bytes.
    Content(String, Arc<[u8]>),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Reply {
    Settled {
        tick: u64,
        is_repeat: bool,
        outcome: Verdict,
    },
    /// These leave no receipt.
    Mistaken(String),
    KeyReused,
    NoRoom,
    NodeDown,
}

/// What the game made of a command.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Verdict {
    /// With the answer's JSON.
    Done(String),
    /// These two have the hook's error. This one has changed nothing.
    Refused(String),
    /// What it had changed by then stays changed.
    HalfDone(String),
}

impl Verdict {
    fn text(&self) -> &str {
        let (Self::Done(text) | Self::Refused(text) | Self::HalfDone(text)) = self;
        text
    }
}

impl std::fmt::Display for Reply {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::Settled { outcome, .. } => outcome.text().trim_end(),
            Self::Mistaken(text) => text.trim_end(),
            Self::KeyReused => "this key has been used for something else",
            Self::NoRoom => "the receipts of the last day fill the room for them; try again later",
            Self::NodeDown => "a node that this needs is down; try again with the same key",
        })
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Receipt {
    key: [u8; 16],
    wish: u64,
    tick: u64,
    outcome: Verdict,
}

/// Oldest first.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Receipts(Vec<Receipt>);

impl Component for Receipts {
    const NAME: &'static str = "stigma-receipts";
}

impl Petition {
    pub(super) fn player(&self) -> Option<PlayerId> {
        self.account.as_deref().map(|account| player_id(Some(account), &[]))
    }

    fn holder(&self) -> Holder {
        self.player().map_or(Holder::Node, Holder::Player)
    }

    pub(super) fn bytes(&self) -> &[u8] {
        match &self.wish {
            Wish::Command(json) => json.as_bytes(),
            Wish::Content(_, bytes) => bytes,
        }
    }

    fn key_digest(&self) -> [u8; 16] {
        *digest(&SHA256, self.key.as_bytes()).as_ref().first_chunk().expect("SHA-256 has 32 bytes")
    }
}

impl Stage {
    /// Gives it back if it is this node's to grant, and otherwise passes it on.
    pub(super) fn route(&mut self, petition: Petition, asker: Option<NodeId>, hops: u8) -> Option<Petition> {
        let Some(ledger) = &mut self.ledger else { return Some(petition) };
        let node = match petition.player() {
            None => ledger.charter.steward(),
            Some(player) if self.universe.holds(player) => ledger.node,
            Some(player) => {
                ledger.directory.get(&player).map_or(ledger.charter.home_of(player), |it| it.node)
            }
        };
        if node == ledger.node && ledger.is_informed() {
            return Some(petition);
        }
        if hops < HOPS_MAX && ledger.up.has(node) && ledger.account(node).has_room() {
            let letter = Letter::Petition { petition, asker: asker.unwrap_or(ledger.node), hops: hops + 1 };
            ledger.account_mut(node).send(Consignment::Letter(letter));
        } else {
            self.reply(asker, petition.ticket, Reply::NodeDown);
        }
        None
    }

    pub(super) fn reply(&mut self, asker: Option<NodeId>, ticket: u64, reply: Reply) {
        match self.ledger.as_mut().zip(asker).filter(|(ledger, node)| ledger.has_peer(*node)) {
            Some((ledger, node)) => {
                ledger.account_mut(node).send(Consignment::Letter(Letter::Reply(ticket, reply)))
            }
            None => self.replies.push((ticket, reply)),
        }
    }

    /// Readies its holder. It gives the reply if nothing is to be done.
    pub(super) fn admit(&mut self, petition: &Petition) -> Result<Option<Reply>, Error> {
        if let Some(player) = petition.player() {
            if self.universe.add_player(player) {
                self.universe
                    .insert(player, Seat { account: petition.account.clone(), ..Seat::default() })?;
                self.announce_here(&[player]);
            } else if self.seat(player)?.account != petition.account {
                return Err(Error::Present(player));
            }
        }
        let (now, hz) = (self.universe.tick(), u64::from(self.universe.settings().tick_rate.hz()));
        let Some(Receipts(all)) = self.universe.get_mut(petition.holder()) else { return Ok(None) };
        all.drain(..all.partition_point(|it| it.tick.saturating_add(RECEIPT_S * hz) < now));
        let key = petition.key_digest();
        let bytes = |it: &Receipt| 32 + it.outcome.text().len();
        let bytes_max =
            if petition.account.is_some() { ACCOUNT_RECEIPT_BYTES_MAX } else { NODE_RECEIPT_BYTES_MAX };
        Ok(match all.iter().find(|it| it.key == key) {
            Some(receipt) if receipt.wish != xxh3_64(petition.bytes()) => Some(Reply::KeyReused),
            Some(Receipt { tick, outcome, .. }) => {
                Some(Reply::Settled { tick: *tick, is_repeat: true, outcome: outcome.clone() })
            }
            None => (all.iter().map(bytes).sum::<usize>() >= bytes_max).then_some(Reply::NoRoom),
        })
    }

    pub(super) fn settle(&mut self, petition: &Petition, mut outcome: Verdict) -> Reply {
        if let Verdict::Refused(why) | Verdict::HalfDone(why) = &mut outcome {
            why.truncate(why.floor_char_boundary(ANSWER_BYTES_MAX));
        }
        let (holder, tick) = (petition.holder(), self.universe.tick());
        let mut receipts = self.universe.remove::<Receipts>(holder).unwrap_or_default();
        let (key, wish) = (petition.key_digest(), xxh3_64(petition.bytes()));
        receipts.0.push(Receipt { key, wish, tick, outcome: outcome.clone() });
        // The command may have had its account forgotten.
        let _ = self.universe.insert(holder, receipts);
        Reply::Settled { tick, is_repeat: false, outcome }
    }
}
