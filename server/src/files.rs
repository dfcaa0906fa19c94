//! Reading and writing whole files.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{self, Path, PathBuf};

use tempfile::NamedTempFile;

use crate::owner;

pub(crate) const DRAFT_PREFIX: &str = ".draft";

/// A file that can be tried before the work that fills it, and is replaced whole or not at all.
pub(crate) enum Destination {
    /// One of a data directory, which goes to the owner of its folder.
    File(PathBuf),
    /// One that a user has named, which is theirs wherever it lies, unless it replaces another's.
    Output(PathBuf),
    /// A pipe or a device, which a rename would destroy.
    Stream(PathBuf),
}

impl Destination {
    /// Leaves nothing on the disk, so a run that is killed leaves nothing either.
    pub(crate) fn new(path: &Path) -> io::Result<Self> {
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
        draft_beside(&path, 0o600).map_err(|error| match error.kind() {
            ErrorKind::NotFound => io::Error::other("there is no such folder"),
            kind => kind.into(),
        })?;
        Ok(Self::Output(path))
    }

    pub(crate) fn path(&self) -> &Path {
        let (Self::File(path) | Self::Output(path) | Self::Stream(path)) = self;
        path
    }

    /// Returns once it is on the disk.
    pub(crate) fn write_with<T>(&self, write: impl FnOnce(&mut dyn Write) -> io::Result<T>) -> io::Result<T> {
        self.replace(0o666, write)
    }

    /// The same for what holds players' accounts: only its owner can read a new file.
    pub(crate) fn write_private<T>(
        &self,
        write: impl FnOnce(&mut dyn Write) -> io::Result<T>,
    ) -> io::Result<T> {
        self.replace(0o600, write)
    }

    fn replace<T>(&self, mode: u32, write: impl FnOnce(&mut dyn Write) -> io::Result<T>) -> io::Result<T> {
        let (Self::File(path) | Self::Output(path)) = self else {
            return write(&mut File::create(self.path())?);
        };
        let mut draft = draft_beside(path, mode).map_err(|error| io::Error::from(error.kind()))?;
        let outcome = write(draft.as_file_mut())?;
        if let Ok(old) = fs::metadata(path) {
            draft.as_file().set_permissions(old.permissions())?;
            owner::copy(path, draft.as_file())?;
        }
        if matches!(self, Self::File(_)) {
            owner::inherit(draft.as_file(), path)?;
        }
        draft.as_file().sync_all()?;
        draft.persist(path)?;
        sync_folder_of(path).map(|()| outcome)
    }
}

/// A device such as `/dev/zero` would never end.
pub(crate) fn read_file(path: &Path) -> io::Result<Vec<u8>> {
    if fs::metadata(path)?.is_file() { fs::read(path) } else { Err(io::Error::other("it is not a file")) }
}

/// A new name outlasts a power cut only once its folder is synced. Windows has no way to ask for that.
pub(crate) fn sync_folder_of(path: &Path) -> io::Result<()> {
    match path::absolute(path)?.parent() {
        Some(folder) if cfg!(unix) => File::open(folder)?.sync_all(),
        _ => Ok(()),
    }
}

#[cfg_attr(not(unix), expect(unused_variables, reason = "only Unix has modes"))]
fn draft_beside(path: &Path, mode: u32) -> io::Result<NamedTempFile> {
    let mut options = File::options();
    options.write(true).create_new(true);
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, mode);
    tempfile::Builder::new()
        .prefix(DRAFT_PREFIX)
        .make_in(path.parent().unwrap_or(path), |draft| options.open(draft))
}
