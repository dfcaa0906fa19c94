//! What servers and clients say to each other. `docs/protocol.md` gives the bytes.
//!
//! A client opens one stream and sends a [`Hello`], and later [`ClientMessage`]s. The server answers
//! on it with [`ServerMessage`]s, which say what must not be lost: which bodies there are, what they
//! look like, and the game's components and notices. How bodies move goes in [`Update`] datagrams,
//! and the client's controls and acknowledgements in [`Report`] datagrams. A [`Replica`] puts the
//! pieces together.
//!
//! Motion is delta-compressed against an acknowledged baseline, as in Quake 3's snapshots, so a lost datagram is never
//! sent again. Only the stream adds and removes bodies, so no order of datagrams can make the two ends disagree on
//! which there are.
//!
//! The encoding has no names: the order of fields and variants is the format, and a change to it needs a new
//! [`VERSION`]. `tests/golden.json` pins the bytes.

mod appearance;
mod audit;
mod close;
mod codec;
mod components;
mod course;
mod datagram;
mod delta;
mod discovery;
mod guard;
mod patch;
mod replica;
mod replica_body;
mod sight;
pub mod socket;
mod stream;

pub use appearance::{Appearance, Collider, JointType, Refit, SeenJoint};
pub use audit::{Agreement, Audit, Audited};
pub use close::CloseCode;
pub(crate) use codec::decode_seeded;
pub use codec::{
    FRAME_PREFIX_BYTES, Message, VALUE_BYTES_MAX, WireError, decode, decode_finite_value, decode_stored,
    decode_value, encode, encode_frame, encode_stored, encode_value, encode_within, encoded_bytes,
    frame_bytes, framed, reading_of,
};
pub use components::Components;
pub use course::{Course, Fall, PRIMARY_M3_S2_MAX, Primary};
pub use datagram::{
    BASELINES_MAX, Baseline, Correction, FallCorrection, INPUT_BYTES_MAX, INPUTS_MAX, Input, PAUSED_PERCENT,
    REWIND_TICKS_MAX, Receipt, Report, Update,
};
pub use delta::{Delta, Turn};
pub use discovery::{CertificateHash, DISCOVERY_PATH, Discovery, URL_BYTES_MAX};
pub(crate) use guard::DEPTH_MAX;
pub use patch::{Patch, Splice};
pub use replica::Replica;
pub use replica_body::SeenBody;
pub use sight::{
    Change, Entry, NOTICE_BYTES_MAX, Numbering, Piece, Ship, Sight, Slot, Subject, Swarm, Tagged,
    WHOLE_BYTES_MAX,
};
pub use stream::{
    Centre, ClientMessage, Hello, Label, MESSAGE_BYTES_MAX, MESSAGES_UNCONFIRMED_MAX, NAME_BYTES_MAX,
    OTHERS_MAX, Progress, ServerMessage, TOKEN_BYTES_MAX, VIEWS_MAX, View, Welcome, check_name,
    is_unprintable,
};

/// The version of these messages. Both ends must have the same.
pub const VERSION: u32 = 2;

/// The QUIC application protocol. It outlives changes of [`VERSION`], so that a server can tell
/// an older client why it is refused.
pub const ALPN: &[u8] = b"stigma/1";

/// How long each end lets the other hold a QUIC acknowledgement, so that it can share a packet with an update or a report.
/// quinn allows no more than the round trip, or 25 ms.
#[doc(hidden)]
pub const ACK_DELAY_MAX: std::time::Duration = std::time::Duration::from_millis(150);
