//! The signals that a server handles.

use std::io;

pub(crate) use stigma_platform::signals::StopSignals;

/// Installs the handlers. It must be called within a tokio runtime.
pub(crate) fn listen_for_signals() -> io::Result<StopSignals> {
    // A file that grows past its limit is then an error like a full disk, and not the end of the process.
    #[cfg(unix)]
    drop(tokio::signal::unix::signal(tokio::signal::unix::SignalKind::from_raw(libc::SIGXFSZ))?);
    StopSignals::listen()
}
