//! Messages to bytes and back. Nothing else knows that the format is bincode's.

use bincode::config::{self, Config};
use bincode::enc::write::SizeWriter;
use bincode::error::DecodeError;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::ShapeError;

/// The size of the little-endian length before each message on a stream.
pub const FRAME_PREFIX_BYTES: usize = 4;

/// Something that is sent whole, in one datagram or one frame.
pub trait Message: Serialize + DeserializeOwned {
    /// The longest encoding that is sent or accepted.
    const BYTES_MAX: usize;

    /// Checks what the types cannot: ranges, counts, and that numbers are finite.
    fn validate(&self) -> Result<(), WireError>;
}

/// Why a message cannot be sent or accepted.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum WireError {
    /// It is over its type's [`Message::BYTES_MAX`].
    #[error("a message of {bytes} bytes is over the limit of {bytes_max}")]
    TooLong {
        /// Its length.
        bytes: usize,
        /// The limit.
        bytes_max: usize,
    },
    /// The bytes are not a message of the expected type.
    #[error("a malformed message: {0}")]
    Malformed(String),
    /// A value is out of range, or does not fit what was said before.
    #[error("{0}")]
    Invalid(&'static str),
    /// A shape cannot exist.
    #[error(transparent)]
    Shape(#[from] ShapeError),
}

pub(super) fn require(holds: bool, complaint: &'static str) -> Result<(), WireError> {
    if holds { Ok(()) } else { Err(WireError::Invalid(complaint)) }
}

/// A message as a datagram.
pub fn encode<M: Message>(message: &M) -> Result<Vec<u8>, WireError> {
    let bytes = bincode::serde::encode_to_vec(message, config::standard())
        .map_err(|error| WireError::Malformed(error.to_string()))?;
    check_length::<M>(bytes.len())?;
    Ok(bytes)
}

/// A message with its length before it, for a stream.
pub fn encode_frame<M: Message>(message: &M) -> Result<Vec<u8>, WireError> {
    let bytes = encode(message)?;
    Ok([&(bytes.len() as u32).to_le_bytes()[..], &bytes].concat())
}

/// How many bytes a piece of a message takes, for filling one up to a budget.
pub fn encoded_bytes(piece: &impl Serialize) -> usize {
    let mut counter = SizeWriter::default();
    match bincode::serde::encode_into_writer(piece, &mut counter, config::standard()) {
        Ok(()) => counter.bytes_written,
        Err(_) => usize::MAX,
    }
}

/// The length of the message that follows `prefix` on a stream, if it may be that long.
pub fn frame_bytes<M: Message>(prefix: [u8; FRAME_PREFIX_BYTES]) -> Result<usize, WireError> {
    let bytes = u32::from_le_bytes(prefix) as usize;
    check_length::<M>(bytes)?;
    Ok(bytes)
}

/// The valid message that fills `bytes` exactly. Any bytes are safe to pass.
pub fn decode<M: Message>(bytes: &[u8]) -> Result<M, WireError> {
    check_length::<M>(bytes.len())?;
    // Without a limit, a string's length prefix alone can exhaust memory. The limit counts decoded
    // width, up to 8 bytes for each byte read, and has to be a constant.
    const SMALL_BYTES: usize = 2048;
    const LARGE_BYTES: usize = 8 << 20;
    const { assert!(M::BYTES_MAX <= LARGE_BYTES) };
    let message: M = if bytes.len() <= SMALL_BYTES {
        decode_whole(bytes, config::standard().with_limit::<{ 8 * SMALL_BYTES }>())
    } else {
        decode_whole(bytes, config::standard().with_limit::<{ 8 * LARGE_BYTES }>())
    }?;
    message.validate()?;
    Ok(message)
}

/// The number that `bytes` start with, whatever follows it.
pub(super) fn leading_u32(bytes: &[u8]) -> Result<u32, WireError> {
    bincode::decode_from_slice(bytes, config::standard()).map(|(number, _)| number).map_err(malformed)
}

fn decode_whole<M: Message>(bytes: &[u8], config: impl Config) -> Result<M, WireError> {
    let (message, bytes_read) = bincode::serde::decode_from_slice(bytes, config).map_err(malformed)?;
    if bytes_read < bytes.len() {
        return Err(WireError::Malformed("there are bytes after its end".into()));
    }
    Ok(message)
}

fn malformed(error: DecodeError) -> WireError {
    WireError::Malformed(match error {
        DecodeError::UnexpectedEnd { .. } | DecodeError::LimitExceeded => "it ends too soon".into(),
        DecodeError::Utf8 { .. } => "its text is not UTF-8".into(),
        DecodeError::OtherString(complaint) => complaint,
        _ => "a value is not of its type".into(),
    })
}

fn check_length<M: Message>(bytes: usize) -> Result<(), WireError> {
    if bytes > M::BYTES_MAX { Err(WireError::TooLong { bytes, bytes_max: M::BYTES_MAX }) } else { Ok(()) }
}
