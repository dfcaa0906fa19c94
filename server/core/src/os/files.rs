//! Reading and writing whole files.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
use std::path::{self, Path, PathBuf};

use tempfile::NamedTempFile;

use super::owner;

/// How the name of a file begins while it is being written. A crash may leave one behind.
pub const DRAFT_PREFIX: &str = ".draft";

/// Where to write a file. It can be checked before the work that fills it, and is replaced whole or not at all.
pub enum Destination {
    /// A file of a data directory. It is given to the owner of its folder.
    File(PathBuf),
    /// A file that a user has named. It is theirs, unless it replaces one that has another owner.
    Output(PathBuf),
    /// A pipe or a device, which a rename would destroy.
    Stream(PathBuf),
}

impl Destination {
    /// Checks that a user's path can be written. It leaves nothing on the disk, so neither does a run that is killed.
    pub fn new(path: &Path) -> io::Result<Self> {
        let ends_as_folder = path.to_string_lossy().ends_with(path::is_separator);
        let path = match fs::metadata(path) {
            Ok(found) if found.is_dir() => return Err(ErrorKind::IsADirectory.into()),
            Ok(found) if !found.is_file() => return Ok(Self::Stream(path.to_owned())),
            // A link is followed, and a file that is read-only is respected.
            Ok(_) => File::options().append(true).open(path).and_then(|_| path.canonicalize())?,
            Err(error) if error.kind() == ErrorKind::NotFound && !ends_as_folder => path::absolute(path)?,
            Err(error) => return Err(error),
        };
        // The full error would name the temporary file, which means nothing to the user.
        draft_beside(&path, 0o600).map_err(|error| match error.kind() {
            ErrorKind::NotFound => io::Error::other("there is no such folder"),
            kind => kind.into(),
        })?;
        Ok(Self::Output(path))
    }

    /// Where it is.
    pub fn path(&self) -> &Path {
        let (Self::File(path) | Self::Output(path) | Self::Stream(path)) = self;
        path
    }

    /// Has `write` fill it, and returns once it is on the disk.
    pub fn write_with<T>(&self, write: impl FnOnce(&mut dyn Write) -> io::Result<T>) -> io::Result<T> {
        self.replace(0o666, write)
    }

    /// As [`write_with`](Self::write_with), but only its owner can read a new file. It is for what holds players'
    /// accounts.
    pub fn write_private<T>(&self, write: impl FnOnce(&mut dyn Write) -> io::Result<T>) -> io::Result<T> {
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
        // On Windows `persist` fails while anyone reads the old file, and this does not.
        let mut draft = draft.into_temp_path();
        fs::rename(&draft, path)?;
        draft.disable_cleanup(true);
        sync_folder_of(path).map(|()| outcome)
    }
}

/// Reads a plain file. Anything else is refused, since a device such as `/dev/zero` would never end.
pub fn read_file(path: &Path) -> io::Result<Vec<u8>> {
    if fs::metadata(path)?.is_file() { fs::read(path) } else { Err(io::Error::other("it is not a file")) }
}

/// Syncs the folder that holds `path`, without which a new name may not outlast a power cut.
pub fn sync_folder_of(path: &Path) -> io::Result<()> {
    path::absolute(path)?.parent().map_or(Ok(()), sync_folder)
}

#[cfg(not(windows))]
fn sync_folder(folder: &Path) -> io::Result<()> {
    File::open(folder)?.sync_all()
}

#[cfg(windows)]
fn sync_folder(folder: &Path) -> io::Result<()> {
    use std::os::windows::fs::OpenOptionsExt;

    /// Without it a folder cannot be opened.
    const FILE_FLAG_BACKUP_SEMANTICS: u32 = 0x0200_0000;

    // NTFS grants this. Network shares and some other file systems refuse it, and offer no other way.
    let opened = File::options().write(true).custom_flags(FILE_FLAG_BACKUP_SEMANTICS).open(folder);
    let _ = opened.and_then(|folder| folder.sync_all());
    Ok(())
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

/// Whether `path` is a plain file that begins with these bytes.
pub(crate) fn begins_with<const N: usize>(path: &Path, magic: &[u8; N]) -> bool {
    let mut start = [0; N];
    path.is_file()
        && File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok()
        && start == *magic
}
