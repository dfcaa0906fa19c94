//! How many files the process may have open, each TCP connection being one.

/// As many as a server's HTTP listeners can use, with room to spare.
const FILES_WANTED: u64 = 1 << 16;

/// Raises the soft limit, which is often 1,024, as far as is of use. Gives the limit.
#[cfg(unix)]
pub fn raise_open_files_limit() -> usize {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

    /// macOS may refuse more, whatever its hard limit says.
    const OPEN_MAX: u64 = 10_240;

    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let soft = current.unwrap_or(u64::MAX);
    let mut higher = [FILES_WANTED, OPEN_MAX].into_iter().map(|it| it.min(maximum.unwrap_or(u64::MAX)));
    let raised = higher
        .find(|&it| it > soft && setrlimit(Resource::Nofile, Rlimit { current: Some(it), maximum }).is_ok());
    raised.unwrap_or(soft).min(FILES_WANTED) as usize
}

/// There is no such limit here.
#[cfg(not(unix))]
pub fn raise_open_files_limit() -> usize {
    FILES_WANTED as usize
}
