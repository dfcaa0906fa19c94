//! Files that a subcommand is asked to write. They are tried before the work, which may be long.

use std::fmt::Display;
use std::path::Path;

use stigma_config::{Argument, Error};
use stigma_core::journal::Save;
use stigma_core::os::Destination;

/// Only a save is replaced by a save, so that a slip on the command line loses no scenario or settings.
pub(crate) fn for_save(flag: &str, path: &Path) -> Result<Destination, Error> {
    let text = &path.to_string_lossy();
    let refused = |why: &dyn Display| {
        let help = "name a new file in a folder that can be written, such as universe.save";
        Argument { flag, text }.error(&format!("cannot write a save to {path:?}: {why}"), help)
    };
    let destination = Destination::new(path).map_err(|error| refused(&error))?;
    if path.metadata().is_ok_and(|it| it.is_file() && it.len() > 0) && !Save::is_at(path) {
        return Err(refused(&"that file is not a save, and would be lost"));
    }
    Ok(destination)
}
