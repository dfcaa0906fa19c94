//! The signals that ask a server to stop.

use std::future::poll_fn;
use std::io;
use std::task::{Context, Poll};

type PollSignal = Box<dyn FnMut(&mut Context) -> Poll<Option<()>> + Send>;

/// Who sends a signal.
#[derive(Clone, Copy, PartialEq)]
enum Sender {
    /// Someone who means it, and may lose patience.
    Operator,
    /// A terminal or a session that is ending. It may say so twice, as a shell and then the kernel do.
    Session,
}

/// Once this is made, these signals no longer end the process by themselves.
pub(crate) struct StopSignals {
    listeners: Vec<(&'static str, Sender, PollSignal)>,
    /// How many an operator has sent.
    orders: u32,
}

impl StopSignals {
    pub(crate) fn listen() -> io::Result<Self> {
        Ok(Self { listeners: listeners()?, orders: 0 })
    }

    /// Waits for one, and gives its name.
    pub(crate) async fn next(&mut self) -> &'static str {
        let (name, sender) = poll_fn(|context| {
            let mut all = self.listeners.iter_mut();
            let come =
                all.find_map(|(name, sender, poll)| poll(context).is_ready().then_some((*name, *sender)));
            come.map_or(Poll::Pending, Poll::Ready)
        })
        .await;
        self.orders += u32::from(sender == Sender::Operator);
        name
    }

    /// Waits until an operator has sent two. One alone must not cut short a stop that something else began.
    pub(crate) async fn second(&mut self) -> &'static str {
        loop {
            let name = self.next().await;
            if self.orders >= 2 {
                return name;
            }
        }
    }
}

/// Tokio has a type for each of Windows' signals, and no trait for them.
macro_rules! listener {
    ($signal:expr) => {{
        let mut signal = $signal?;
        Box::new(move |context: &mut Context| signal.poll_recv(context)) as PollSignal
    }};
}

#[cfg(unix)]
fn listeners() -> io::Result<Vec<(&'static str, Sender, PollSignal)>> {
    use tokio::signal::unix::{SignalKind, signal};

    // A file that grows past its limit is then an error like a full disk, and not the end of the process.
    drop(signal(SignalKind::from_raw(libc::SIGXFSZ))?);
    let mut all = vec![
        ("SIGINT", Sender::Operator, listener!(signal(SignalKind::interrupt()))),
        ("SIGTERM", Sender::Operator, listener!(signal(SignalKind::terminate()))),
    ];
    if !is_hangup_ignored() {
        all.push(("SIGHUP", Sender::Session, listener!(signal(SignalKind::hangup()))));
    }
    Ok(all)
}

/// Whether SIGHUP is ignored, as under `nohup`. A handler would undo that.
#[cfg(unix)]
#[expect(unsafe_code, reason = "neither std nor tokio can read how a signal is handled")]
fn is_hangup_ignored() -> bool {
    // SAFETY: all zeros is a valid `sigaction`, and with no new action the call only writes the present one into it.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(libc::SIGHUP, std::ptr::null(), &raw mut action) == 0
            && action.sa_sigaction == libc::SIG_IGN
    }
}

/// After the last three, tokio keeps the process alive for as long as Windows allows.
#[cfg(windows)]
fn listeners() -> io::Result<Vec<(&'static str, Sender, PollSignal)>> {
    use tokio::signal::windows::{ctrl_break, ctrl_c, ctrl_close, ctrl_logoff, ctrl_shutdown};

    Ok(vec![
        ("Ctrl-C", Sender::Operator, listener!(ctrl_c())),
        ("Ctrl-Break", Sender::Operator, listener!(ctrl_break())),
        ("console close", Sender::Session, listener!(ctrl_close())),
        ("logoff", Sender::Session, listener!(ctrl_logoff())),
        ("shutdown", Sender::Session, listener!(ctrl_shutdown())),
    ])
}
