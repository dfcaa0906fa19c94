//! What the server keeps of each player in the universe.

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use stigma_protocol::wire::Ship;
use stigma_protocol::{BodyId, Component, Handling, Helm, PlayerId};
use stigma_zones::Universe;

use crate::error::Error;

/// What the server knows of a player.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Player {
    /// What they are called. It may be empty or another's, and a guest has chosen it.
    pub name: String,
    /// The account that their token names. A guest has none.
    pub account: Option<String>,
    /// Whether they have joined and not left. That outlasts a lost connection by a little.
    pub is_present: bool,
    /// Where their helm is.
    pub helm: Helm,
}

/// The server's own component of each player. Its name is part of the storage format.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct PlayerRecord {
    pub(crate) name: String,
    pub(crate) account: Option<String>,
    pub(crate) is_present: bool,
    pub(crate) ship: Option<BodyId>,
    /// The ship that had their helm in the last tick.
    pub(crate) steered: Option<BodyId>,
    pub(crate) helm: Helm,
    /// The game's own input, encoded. No bytes stand for its default.
    pub(crate) input: Vec<u8>,
    /// How old the client's view of the world was when that input took effect.
    pub(crate) lag_ticks: u64,
    /// A digest of the secret by which their client resumes.
    pub(crate) key: u64,
    /// The version of the game that their client speaks, and that `input` is in.
    pub(crate) version: Option<u32>,
    /// Whether their inputs still come by way of the node that they have left.
    pub(crate) is_relayed: bool,
}

impl Component for PlayerRecord {
    const NAME: &'static str = "stigma-seat";
}

/// The id that follows from an account's name or a guest's key, the same on every node.
pub(crate) fn player_id(account: Option<&str>, key: &[u8]) -> PlayerId {
    let text = account.map_or([b"guest:", key].concat(), |name| [b"account:", name.as_bytes()].concat());
    PlayerId(u64::from_le_bytes(*Sha256::digest(text).first_chunk().expect("SHA-256 has 32 bytes")))
}

pub(crate) fn record_mut(universe: &mut Universe, player: PlayerId) -> Result<&mut PlayerRecord, Error> {
    universe.get_mut(player).ok_or(stigma_zones::Error::NoSuchPlayer(player).into())
}

/// The body that a player has boarded. It may be gone, or on another node.
pub(crate) fn boarded(universe: &Universe, player: PlayerId) -> Option<BodyId> {
    universe.peek(player, |record: &PlayerRecord| record.ship)?
}

/// A player's ship as their client is told of it, if this node has the body or its ghost.
pub(crate) fn ship_of(universe: &Universe, player: PlayerId) -> Option<Ship> {
    let body = universe.body(boarded(universe, player)?)?;
    let handling = universe.get::<Handling>(body.id()).filter(|it| it.validate().is_ok());
    // Ten bits of each are kept, so that a ship which burns fuel is not told of in every turn.
    let [mass_kg, inertia_kg_m2] = [body.mass_kg(), body.inertia_kg_m2()]
        .map(|it| f64::from_bits((it.to_bits() + (1 << 41)) >> 42 << 42));
    let handling = handling.filter(|_| body.owner() == Some(player));
    Some(Ship { body: body.id(), handling, mass_kg, inertia_kg_m2, parent: body.parent() })
}

pub(crate) fn is_relayed(universe: &Universe, player: PlayerId) -> bool {
    universe.peek(player, |record: &PlayerRecord| record.is_relayed) == Some(true)
}
