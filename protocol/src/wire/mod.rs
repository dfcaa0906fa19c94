//! What servers and clients say to each other. `docs/protocol.md` gives the bytes.
//!
//! A client opens one stream and sends a [`Hello`]. The server answers on it with
//! [`ServerMessage`]s, which say what must not be lost: which bodies there are and what they look
//! like. How they move goes in [`Update`] datagrams, and the client's controls and
//! acknowledgements in [`Report`] datagrams. A [`Replica`] puts the pieces together.

mod close;
mod codec;
mod datagram;
mod discovery;
mod guard;
mod replica;
mod stream;

pub use close::CloseCode;
pub use codec::{
    FRAME_PREFIX_BYTES, Message, VALUE_BYTES_MAX, WireError, decode, decode_finite_value, decode_value,
    encode, encode_frame, encode_value, encoded_bytes, frame_bytes,
};
pub use datagram::{BASELINES_MAX, Correction, INPUTS_MAX, Input, Receipt, Report, Turn, Update};
pub use discovery::{CertificateHash, DISCOVERY_PATH, Discovery};
pub use replica::{Replica, SeenBody};
pub use stream::{Appearance, Entry, Hello, NAME_BYTES_MAX, ServerMessage, Ship, Sight, Slot, Welcome};

/// The version of these messages. Both ends must have the same.
pub const VERSION: u32 = 1;

/// The QUIC application protocol. It outlives changes of [`VERSION`], so that a server can tell
/// an older client why it is refused.
pub const ALPN: &[u8] = b"stigma/1";
