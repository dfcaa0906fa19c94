//! Digests that are the same on every platform.

use smallvec::SmallVec;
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
