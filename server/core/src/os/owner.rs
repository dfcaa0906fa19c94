//! What root makes in another user's folder goes to that user, so that a service can read what an operator has left it.

use std::fs::{self, File};
use std::io;
use std::path::{self, Path, PathBuf};

/// Gives a file that has just been made at `path` to the owner of its folder.
pub fn inherit(file: &File, path: &Path) -> io::Result<()> {
    copy(&folder_of(path)?, file)
}

/// Gives a new folder, or a new file that is no longer open, to the owner of its folder. A link is not followed.
pub fn inherit_at(path: &Path) -> io::Result<()> {
    give_to_owner(Made::Path(path), &folder_of(path)?)
}

/// Gives a file that has just been made to the owner of `model`.
pub(crate) fn copy(model: &Path, file: &File) -> io::Result<()> {
    give_to_owner(Made::File(file), model)
}

/// Makes a folder and those above it, as far as they are missing. Each goes to the owner of the one that holds it.
pub fn create_folders(path: &Path) -> io::Result<()> {
    let path = path::absolute(path)?;
    let missing: Vec<_> = path.ancestors().take_while(|folder| !folder.exists()).collect();
    fs::create_dir_all(&path)?;
    missing.into_iter().rev().try_for_each(inherit_at)
}

fn folder_of(path: &Path) -> io::Result<PathBuf> {
    let path = path::absolute(path)?;
    Ok(path.parent().unwrap_or(&path).into())
}

#[cfg_attr(not(unix), expect(dead_code, reason = "only Unix has a root"))]
enum Made<'a> {
    File(&'a File),
    Path(&'a Path),
}

#[cfg(unix)]
fn give_to_owner(made: Made, model: &Path) -> io::Result<()> {
    use std::os::unix::fs::{MetadataExt, fchown, lchown};

    if !rustix::process::geteuid().is_root() {
        return Ok(());
    }
    let model = model.metadata()?;
    let user = Some(model.uid());
    let group = Some(model.gid());
    let outcome = match made {
        _ if model.uid() == 0 => Ok(()),
        Made::File(file) => fchown(file, user, group),
        Made::Path(path) => lchown(path, user, group),
    };
    // In a container with no capabilities, or on NFS that squashes it, root is a user like any other.
    outcome.or_else(|error| match error.kind() {
        io::ErrorKind::PermissionDenied | io::ErrorKind::InvalidInput | io::ErrorKind::Unsupported => Ok(()),
        _ => Err(error),
    })
}

/// On Windows a new file takes the rights of its folder.
#[cfg(not(unix))]
fn give_to_owner(_: Made, _: &Path) -> io::Result<()> {
    Ok(())
}
