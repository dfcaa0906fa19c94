//! Digests that are the same on every platform.

use serde::Serialize;
use smallvec::SmallVec;
use stigma_protocol::wire::encode_stored;
use xxhash_rust::xxh3::xxh3_64;

/// The digest of a sequence of words.
pub(crate) fn of_words(words: impl IntoIterator<Item = u64>) -> u64 {
    let mut bytes = SmallVec::<[u8; 256]>::new();
    for word in words {
        bytes.extend_from_slice(&word.to_le_bytes());
    }
    xxh3_64(&bytes)
}

pub(crate) fn of_bytes(bytes: &[u8]) -> u64 {
    xxh3_64(bytes)
}

/// The digest of a value's stored encoding.
pub(crate) fn of_value(value: &impl Serialize) -> u64 {
    of_bytes(&encode_stored(value).unwrap_or_default())
}
