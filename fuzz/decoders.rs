//! One program for all of `stigma_core::fuzz`, since each would take as long to link. `run` says which.
#![no_main]

use std::sync::LazyLock;
use std::{env, fs};

use stigma_core::fuzz::{FuzzTarget, TARGETS};

static TARGET: LazyLock<&FuzzTarget> = LazyLock::new(|| {
    let name = env::var("STIGMA_FUZZ").unwrap_or_default();
    let names = TARGETS.map(|it| it.name);
    TARGETS.iter().find(|it| it.name == name).unwrap_or_else(|| panic!("name one of {names:?}"))
});

libfuzzer_sys::fuzz_target!(
    init: for (at, seed) in (TARGET.seeds)().iter().enumerate() {
        fs::write(format!("corpus/{}/seed-{at}", TARGET.name), seed).unwrap();
    },
    |bytes: &[u8]| {
        (TARGET.check)(bytes);
    }
);
