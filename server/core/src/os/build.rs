//! Which program wrote a file.

use std::fmt::{self};
use std::fs::File;
use std::io::{self, Read};
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::Xxh3;

/// A program, known by a digest of its own file. Any change to a game's code or to a dependency may change what its
/// inputs lead to, so no version number would do.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Build {
    pub(super) stigma_version: String,
    /// None, if the program could not read its own file.
    pub digest: Option<u64>,
}

static OURS: LazyLock<Build> =
    LazyLock::new(|| Build { stigma_version: env!("CARGO_PKG_VERSION").into(), digest: own_digest().ok() });

impl Build {
    /// That of this process. The first call reads the whole program.
    pub fn ours() -> Self {
        OURS.clone()
    }

    /// Whether it is known to be this very program.
    pub fn is_ours(&self) -> bool {
        self.digest.is_some() && *self == *OURS
    }
}

fn own_digest() -> io::Result<u64> {
    // `/proc/self/exe` still leads to this program after an upgrade has replaced its file.
    let mut file = File::open("/proc/self/exe").or_else(|_| File::open(std::env::current_exe()?))?;
    let mut digest = Xxh3::new();
    let mut buffer = vec![0; 1 << 18];
    loop {
        match file.read(&mut buffer)? {
            0 => return Ok(digest.digest()),
            count => digest.update(&buffer[..count]),
        }
    }
}

impl fmt::Display for Build {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x} (Stigma {})", self.digest.unwrap_or(0), self.stigma_version.escape_debug())
    }
}
