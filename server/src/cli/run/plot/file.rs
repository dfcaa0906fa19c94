//! The picture's file, which is tried before the run and replaced whole after it.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{self, Path, PathBuf};

use tempfile::NamedTempFile;

pub(super) enum Destination {
    File(PathBuf),
    /// A pipe or a device, which a rename would destroy.
    Stream(PathBuf),
}

impl Destination {
    /// Leaves nothing on the disk, so a run that is killed leaves nothing either.
    pub(super) fn new(path: &Path) -> io::Result<Self> {
        let ends_as_folder = path.to_string_lossy().ends_with(path::is_separator);
        let path = match fs::metadata(path) {
            Ok(found) if found.is_dir() => return Err(ErrorKind::IsADirectory.into()),
            Ok(found) if !found.is_file() => return Ok(Self::Stream(path.to_owned())),
            // A link is followed, and a file that is read-only is respected.
            Ok(_) => File::options().append(true).open(path).and_then(|_| path.canonicalize())?,
            Err(error) if error.kind() == ErrorKind::NotFound && !ends_as_folder => path::absolute(path)?,
            Err(error) => return Err(error),
        };
        // The whole error would name a draft that the user never asked for.
        draft_beside(&path).map_err(|error| match error.kind() {
            ErrorKind::NotFound => io::Error::other("there is no such folder"),
            kind => kind.into(),
        })?;
        Ok(Self::File(path))
    }

    pub(super) fn path(&self) -> &Path {
        let (Self::File(path) | Self::Stream(path)) = self;
        path
    }

    pub(super) fn write(&self, text: &str) -> io::Result<()> {
        let Self::File(path) = self else { return fs::write(self.path(), text) };
        let mut draft = draft_beside(path)?;
        draft.write_all(text.as_bytes())?;
        if let Ok(old) = fs::metadata(path) {
            draft.as_file().set_permissions(old.permissions())?;
        }
        draft.as_file().sync_all()?;
        draft.persist(path)?;
        Ok(())
    }
}

fn draft_beside(path: &Path) -> io::Result<NamedTempFile> {
    // Made as any file is: by default only its owner could read it.
    tempfile::Builder::new().make_in(path.parent().unwrap_or(path), |draft| File::create_new(draft))
}
