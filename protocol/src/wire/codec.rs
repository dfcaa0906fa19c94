//! Messages to bytes and back. Nothing else knows that the format is bincode's.

use std::marker::PhantomData;

use bincode::config::{self, Config};
use bincode::de::read::{Reader, SliceReader};
use bincode::de::{Decode, Decoder, DecoderImpl};
use bincode::enc::write::SizeWriter;
use bincode::error::DecodeError;
use bincode::serde::{Compat, OwnedSerdeDecoder};
use serde::Serialize;
use serde::de::{DeserializeOwned, DeserializeSeed};

use super::guard::DecodeBudget;
use crate::ShapeError;

/// The size of the little-endian length before each message on a stream.
pub const FRAME_PREFIX_BYTES: usize = 4;

/// The longest encoding of any one value.
pub const VALUE_BYTES_MAX: usize = 8 << 20;
const STORED_BYTES_MAX: usize = 1 << 30;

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
    encode_within(message, M::BYTES_MAX)
}

/// A value of a game's own type, such as a component or an input.
pub fn encode_value(value: &impl Serialize) -> Result<Vec<u8>, WireError> {
    encode_within(value, VALUE_BYTES_MAX)
}

/// As [`encode_value`], with a limit of its own.
#[doc(hidden)]
pub fn encode_within(value: &impl Serialize, bytes_max: usize) -> Result<Vec<u8>, WireError> {
    let bytes = bincode::serde::encode_to_vec(value, config::standard())
        .map_err(|error| WireError::Malformed(error.to_string()))?;
    check_length(bytes.len(), bytes_max)?;
    Ok(bytes)
}

/// A message with its length before it, for a stream.
pub fn encode_frame<M: Message>(message: &M) -> Result<Vec<u8>, WireError> {
    encode(message).map(|bytes| framed(&bytes))
}

/// A message's encoding with its length before it.
pub fn framed(message: &[u8]) -> Vec<u8> {
    [&(message.len() as u32).to_le_bytes()[..], message].concat()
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
    check_length(bytes, M::BYTES_MAX)?;
    Ok(bytes)
}

/// The valid message that fills `bytes` exactly. Any bytes are safe to pass.
pub fn decode<M: Message>(bytes: &[u8]) -> Result<M, WireError> {
    const { assert!(M::BYTES_MAX <= VALUE_BYTES_MAX) };
    check_length(bytes.len(), M::BYTES_MAX)?;
    let message: M = decode_value(bytes)?;
    message.validate()?;
    Ok(message)
}

/// The value that fills `bytes` exactly. Any bytes are safe to pass, whatever the type.
pub fn decode_value<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, WireError> {
    decode_seeded(bytes, false, PhantomData::<T>)
}

/// As [`decode_value`], but a number that is not finite is an error. It is for what a client sends.
pub fn decode_finite_value<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, WireError> {
    decode_seeded(bytes, true, PhantomData::<T>)
}

/// As [`decode_value`], for a type that is known only at run time.
pub(crate) fn decode_seeded<T>(
    bytes: &[u8],
    must_be_finite: bool,
    seed: impl for<'de> DeserializeSeed<'de, Value = T>,
) -> Result<T, WireError> {
    decode_guarded(bytes, &DecodeBudget::new(bytes.len(), must_be_finite), seed)
}

/// A digest of the primitive types as which `T` reads `bytes`, or 0 if it cannot.
/// Two types with the same digest read those bytes as the same values.
#[doc(hidden)]
pub fn reading_of<T: DeserializeOwned>(bytes: &[u8]) -> u64 {
    let budget = DecodeBudget::new(bytes.len(), false);
    decode_guarded(bytes, &budget, PhantomData::<T>).map_or(0, |_| budget.type_digest.get())
}

fn decode_guarded<T>(
    bytes: &[u8],
    budget: &DecodeBudget,
    seed: impl for<'de> DeserializeSeed<'de, Value = T>,
) -> Result<T, WireError> {
    check_length(bytes.len(), VALUE_BYTES_MAX)?;
    // Without a limit, a string's length prefix alone can exhaust memory. The limit counts decoded
    // width, up to 16 bytes for each byte read, and has to be a constant.
    const SMALL_BYTES: usize = 4096;
    if bytes.len() <= SMALL_BYTES {
        decode_whole(bytes, budget, seed, config::standard().with_limit::<{ 16 * SMALL_BYTES }>())
    } else {
        decode_whole(bytes, budget, seed, config::standard().with_limit::<{ 16 * VALUE_BYTES_MAX }>())
    }
}

/// A piece of a file that Stigma keeps. It may take up to 1 GiB.
#[doc(hidden)]
pub fn encode_stored(value: &impl Serialize) -> Result<Vec<u8>, WireError> {
    encode_within(value, STORED_BYTES_MAX)
}

/// Reads what [`encode_stored`] wrote. It is quicker than [`decode_value`], and is not for recursive types.
#[doc(hidden)]
pub fn decode_stored<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, WireError> {
    const LIMIT: usize = STORED_BYTES_MAX.saturating_mul(16);
    let mut decoder = DecoderImpl::new(SliceReader::new(bytes), config::standard().with_limit::<LIMIT>(), ());
    // The limit has to be a constant, so what these bytes could not need is used up first.
    decoder.claim_bytes_read(LIMIT.saturating_sub(bytes.len().saturating_mul(16))).map_err(malformed)?;
    let Compat(value) = Compat::decode(&mut decoder).map_err(malformed)?;
    check_end(decoder.reader()).map(|()| value)
}

fn check_end(reader: &mut SliceReader) -> Result<(), WireError> {
    reader.peek_read(1).map_or(Ok(()), |_| Err(WireError::Malformed("there are bytes after its end".into())))
}

/// The number that `bytes` start with, whatever follows it.
pub(super) fn leading_u32(bytes: &[u8]) -> Result<u32, WireError> {
    bincode::decode_from_slice(bytes, config::standard()).map(|(number, _)| number).map_err(malformed)
}

fn decode_whole<T>(
    bytes: &[u8],
    budget: &DecodeBudget,
    seed: impl for<'de> DeserializeSeed<'de, Value = T>,
    config: impl Config,
) -> Result<T, WireError> {
    let mut reader = SliceReader::new(bytes);
    let mut decoder = OwnedSerdeDecoder::from_reader(&mut reader, config);
    let value = seed.deserialize(budget.guard(decoder.as_deserializer())).map_err(malformed)?;
    check_end(&mut reader).map(|()| value)
}

fn malformed(error: DecodeError) -> WireError {
    WireError::Malformed(match error {
        DecodeError::UnexpectedEnd { .. } | DecodeError::LimitExceeded => "it ends too soon".into(),
        DecodeError::Serde(_) => "its type needs field names, as `flatten`, `untagged` and `tag` do".into(),
        DecodeError::Utf8 { .. } => "its text is not UTF-8".into(),
        DecodeError::OtherString(complaint) => complaint,
        _ => "a value is not of its type".into(),
    })
}

fn check_length(bytes: usize, bytes_max: usize) -> Result<(), WireError> {
    if bytes > bytes_max { Err(WireError::TooLong { bytes, bytes_max }) } else { Ok(()) }
}
