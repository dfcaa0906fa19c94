//! The messages that must arrive, in order.

use glam::I64Vec2;
use serde::{Deserialize, Serialize};

use super::codec::{Message, WireError, leading_u32, require};
use super::{Audit, Sight, VERSION};
use crate::{BodyId, Component, POSITION_MM_MAX, PlayerId, TickRate};

/// The longest name of a player, in bytes of UTF-8.
pub const NAME_BYTES_MAX: usize = 64;
/// The longest join token.
pub const TOKEN_BYTES_MAX: usize = 4096;
/// The longest of a game's own messages from a client.
pub const MESSAGE_BYTES_MAX: usize = 4096;
/// The most messages that a client may have sent and not had confirmed.
pub const MESSAGES_UNCONFIRMED_MAX: usize = 256;
/// The most views of one client.
pub const VIEWS_MAX: usize = 4;
/// The longest name that DNS has, a colon and a port.
const ADDRESS_BYTES_MAX: usize = 259;

/// The first message that a client sends on its stream.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Hello {
    /// The client's [`VERSION`]. It comes first in every version.
    pub version: u32,
    /// What others see as the player's name, unless the token gives one. It need not be unique.
    pub name: String,
    /// A secret that the client has chosen at random, and gives again to resume.
    pub key: [u8; 16],
    /// Whether this follows a lost connection, and so must not unseat a newer login.
    pub is_resuming: bool,
    /// A JWT from the game's backend. With none the player is a guest.
    pub token: Option<String>,
    /// The only game that the client can play, if it is particular.
    pub game: Option<Label>,
    /// The [`Welcome::node`] at which it last played. It leads to the seat when the token can no longer be checked.
    pub node: Option<u8>,
    /// Whether it only watches, with no seat and no ship. Its token may then be the operator's.
    pub is_spectator: bool,
}

/// What a game or a component is called, and its version.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Label {
    /// Its name.
    pub name: String,
    /// Its version.
    pub version: u32,
}

impl Label {
    /// A label with these values.
    pub fn new(name: &str, version: u32) -> Self {
        Self { name: name.to_owned(), version }
    }
}

/// It leaves out the key and the token.
impl std::fmt::Debug for Hello {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Hello").field("name", &self.name).field("game", &self.game).finish_non_exhaustive()
    }
}

impl Hello {
    /// A guest's first greeting, in this version.
    pub fn new(name: impl Into<String>, key: [u8; 16]) -> Self {
        Self {
            version: VERSION,
            name: name.into(),
            key,
            is_resuming: false,
            token: None,
            game: None,
            node: None,
            is_spectator: false,
        }
    }

    /// The version of an encoded greeting, whose other fields this version may not understand.
    pub fn version_of(bytes: &[u8]) -> Result<u32, WireError> {
        leading_u32(bytes)
    }
}

/// Whether a display would obey `c` rather than show it: a control code, a separator of lines or paragraphs, or an
/// override of text direction.
#[doc(hidden)]
pub fn is_unprintable(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Checks that a player's name is short, and cannot rearrange the text round it.
pub fn check_name(name: &str) -> Result<(), WireError> {
    require(name.len() <= NAME_BYTES_MAX, "a name may be at most 64 bytes long")?;
    require(!name.contains(is_unprintable), "a name may not hold control characters")
}

impl Message for Hello {
    /// Leaves room for the greetings of later versions, so that they can be refused as such.
    const BYTES_MAX: usize = 8192;

    fn validate(&self) -> Result<(), WireError> {
        check_name(&self.name)?;
        self.game.iter().try_for_each(|game| check_name(&game.name))?;
        let token_bytes = self.token.as_ref().map_or(0, String::len);
        require(token_bytes <= TOKEN_BYTES_MAX, "a token may be at most 4,096 bytes long")
    }
}

/// What a client sends on the stream after its [`Hello`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum ClientMessage {
    /// One of the game's own messages. The game has each number once, and in order.
    Game {
        /// The first of a [stay](Progress::stay) is 1.
        number: u64,
        /// Its encoding.
        bytes: Vec<u8>,
    },
    /// Replaces the client's views. With none it has the server's default.
    Views(Vec<View>),
    /// Asks for an [`Audit`].
    Audit,
    /// Asks to see this many bodies, if that is more than the server's default. It grants what it can spare.
    ViewBodies(u16),
    /// Asks for a [`ServerMessage::Pong`], for a client that cannot see its own connection's round trip.
    Ping,
    /// The operator's token, with which a client's views are allowed whatever the game says.
    Operator(String),
}

/// A part of the universe that a client wants to see.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct View {
    /// Its middle.
    pub centre: Centre,
    /// How far it reaches. The farther that is, the larger a body must be to show.
    pub range_mm: i64,
}

/// The middle of a [`View`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Centre {
    /// The player's ship, whichever that is.
    Ship,
    /// A body. If it goes, the view coasts on as the body would have.
    Body(BodyId),
    /// A fixed point, in millimetres.
    Point(I64Vec2),
}

impl View {
    /// A view with these values.
    pub const fn new(centre: Centre, range_mm: i64) -> Self {
        Self { centre, range_mm }
    }
}

impl Message for ClientMessage {
    const BYTES_MAX: usize = MESSAGE_BYTES_MAX + 13;

    fn validate(&self) -> Result<(), WireError> {
        match self {
            Self::Game { bytes, .. } => {
                require(bytes.len() <= MESSAGE_BYTES_MAX, "a message may be at most 4,096 bytes")
            }
            Self::Views(views) => {
                require(views.len() <= VIEWS_MAX, "there may be at most 4 views")?;
                require(views.iter().all(|view| view.range_mm > 0), "a view's range must be above zero")?;
                let is_outside = |view: &View| matches!(view.centre, Centre::Point(mm) if mm.to_array().iter().any(|mm| mm.unsigned_abs() > POSITION_MM_MAX as u64));
                require(!views.iter().any(is_outside), "a view's centre must be in the universe")
            }
            Self::Audit | Self::ViewBodies(_) | Self::Ping | Self::Operator(_) => Ok(()),
        }
    }
}

/// What a server sends on the stream.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
#[expect(clippy::large_enum_variant, reason = "a message is encoded as it is made, and few are held at once")]
pub enum ServerMessage {
    /// The first message, unless that is [`Elsewhere`](Self::Elsewhere), and only the first.
    Welcome(Welcome),
    /// What has changed, other than motion.
    Sight(Sight),
    /// The answer to [`ClientMessage::Audit`].
    Audit(Audit),
    /// The answer to [`ClientMessage::Ping`]. None is sent while other messages are waiting.
    Pong {
        /// As the server measures it.
        round_trip_us: u32,
    },
    /// The player is on another node of a cluster: greet that one with the same key and token. It may come in
    /// place of the welcome. If it comes later, this connection goes on for a few seconds, and passes inputs on.
    Elsewhere(super::Discovery),
    /// Other nodes that know where the player is, should this one fail. It replaces any earlier list.
    Others(Vec<super::Discovery>),
}

/// The client is in.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Welcome {
    /// The universe's tick rate.
    pub tick_rate: TickRate,
    /// Its tick.
    pub tick: u64,
    /// Who the client is.
    pub player: PlayerId,
    /// Whether the player was still present, from an earlier connection.
    pub is_resumed: bool,
    /// What is being played.
    pub game: Label,
    /// The components that the server sends. Later messages call each by its place here.
    pub components: Vec<Label>,
    /// The number of this node in its cluster, or 0.
    pub node: u8,
    /// What the game has had from the player, on any connection and node.
    pub progress: Progress,
    /// A source whose pull on a body is weaker than this does not pull it.
    pub gravity_cutoff_m_s2: f64,
}

/// How far a player's inputs and messages have come. It is stored, and goes from node to node with the player.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Progress {
    /// The tick at which the player joined. It is another once the seat has been lost, and both counts begin again.
    pub stay: u64,
    /// The number of the newest input that the game has had.
    pub input_number: u64,
    /// The number of the newest message that the game has had.
    pub message_number: u64,
}

impl Component for Progress {
    const NAME: &'static str = "stigma-progress";
}

impl Welcome {
    /// A welcome to a game with no name and no components.
    pub fn new(tick_rate: TickRate, tick: u64, player: PlayerId) -> Self {
        Self {
            tick_rate,
            tick,
            player,
            is_resumed: false,
            game: Label::default(),
            components: Vec::new(),
            node: 0,
            progress: Progress::default(),
            gravity_cutoff_m_s2: 0.0,
        }
    }
}

/// The most nodes in [`ServerMessage::Others`].
pub const OTHERS_MAX: usize = 3;

fn check_address(node: &super::Discovery) -> Result<(), WireError> {
    let url_bytes = node.url.as_ref().map_or(0, String::len);
    require(url_bytes <= super::URL_BYTES_MAX, "a URL may be at most 512 bytes long")?;
    require(node.quic.len() <= ADDRESS_BYTES_MAX, "an address may be at most 259 bytes long")
}

impl Message for ServerMessage {
    /// The largest shape, of 1,024 polygons with 256 corners each, takes under 5 MB.
    const BYTES_MAX: usize = 8 << 20;

    fn validate(&self) -> Result<(), WireError> {
        match self {
            Self::Welcome(it) => require(
                (0.0..=f64::MAX).contains(&it.gravity_cutoff_m_s2),
                "gravity's cutoff must be zero or more",
            ),
            Self::Pong { .. } => Ok(()),
            Self::Sight(sight) => sight.validate(),
            Self::Audit(audit) => audit.validate(),
            Self::Elsewhere(node) => check_address(node),
            Self::Others(nodes) => {
                require(nodes.len() <= OTHERS_MAX, "at most 3 other nodes may be named")?;
                nodes.iter().try_for_each(check_address)
            }
        }
    }
}
