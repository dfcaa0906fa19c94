//! The signals that ask a server to stop.

use std::io;

#[cfg(unix)]
use tokio::signal::unix::{Signal, SignalKind, signal};
#[cfg(windows)]
use tokio::signal::windows::{CtrlBreak, CtrlC, ctrl_break, ctrl_c};

/// From its making on, these signals no longer end the process by themselves.
#[cfg(unix)]
pub(super) struct Signals(Signal, Signal);
#[cfg(windows)]
pub(super) struct Signals(CtrlC, CtrlBreak);

const NAMES: [&str; 2] = if cfg!(unix) { ["SIGINT", "SIGTERM"] } else { ["Ctrl-C", "Ctrl-Break"] };

impl Signals {
    #[cfg(unix)]
    pub(super) fn listen() -> io::Result<Self> {
        // A file that grows past its limit is then an error like a full disk, and not the end of the process.
        drop(signal(SignalKind::from_raw(rustix::process::Signal::XFSZ.as_raw()))?);
        Ok(Self(signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?))
    }

    #[cfg(windows)]
    pub(super) fn listen() -> io::Result<Self> {
        Ok(Self(ctrl_c()?, ctrl_break()?))
    }

    /// Waits for one, and gives its name.
    pub(super) async fn next(&mut self) -> &'static str {
        tokio::select! {
            _ = self.0.recv() => NAMES[0],
            _ = self.1.recv() => NAMES[1],
        }
    }
}
