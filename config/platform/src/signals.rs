//! The signals that ask a program to stop: SIGINT, SIGTERM and SIGHUP, or Windows' console events.

use std::future::poll_fn;
use std::io;
use std::task::{Context, Poll};

/// Who sends a signal.
#[derive(Clone, Copy, PartialEq)]
enum Sender {
    /// A person, who sends a second to cut a stop short.
    Operator,
    /// A terminal or a session that is ending. It may say so twice, as a shell and then the kernel do.
    Session,
}

type PollSignal = dyn FnMut(&mut Context) -> Poll<Option<()>> + Send;

struct Listener {
    name: &'static str,
    sender: Sender,
    poll: Box<PollSignal>,
}

/// Once this exists, those signals no longer end the process by themselves.
pub struct StopSignals {
    listeners: Vec<Listener>,
    sent_by_operator: u32,
}

impl StopSignals {
    /// Installs the handlers. It must be called within a tokio runtime that has I/O.
    pub fn listen() -> io::Result<Self> {
        Ok(Self { listeners: listeners()?, sent_by_operator: 0 })
    }

    /// Waits for a signal, and gives its name.
    pub async fn next(&mut self) -> &'static str {
        poll_fn(|context| {
            for listener in &mut self.listeners {
                if (listener.poll)(context).is_ready() {
                    self.sent_by_operator += u32::from(listener.sender == Sender::Operator);
                    return Poll::Ready(listener.name);
                }
            }
            Poll::Pending
        })
        .await
    }

    /// Waits until an operator has sent two. One alone must not cut short a stop that something else began.
    pub async fn second(&mut self) -> &'static str {
        loop {
            let name = self.next().await;
            if self.sent_by_operator >= 2 {
                return name;
            }
        }
    }
}

/// Tokio has a type for each of Windows' signals, and no trait for them.
macro_rules! listener {
    ($name:literal, $sender:ident, $signal:expr) => {{
        let mut signal = $signal?;
        Listener {
            name: $name,
            sender: Sender::$sender,
            poll: Box::new(move |context| signal.poll_recv(context)),
        }
    }};
}

#[cfg(unix)]
fn listeners() -> io::Result<Vec<Listener>> {
    use tokio::signal::unix::{SignalKind, signal};

    let mut all = vec![
        listener!("SIGINT", Operator, signal(SignalKind::interrupt())),
        listener!("SIGTERM", Operator, signal(SignalKind::terminate())),
    ];
    if !is_hangup_ignored() {
        all.push(listener!("SIGHUP", Session, signal(SignalKind::hangup())));
    }
    Ok(all)
}

/// Whether SIGHUP is ignored, as under `nohup`. Installing a handler would undo that.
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
fn listeners() -> io::Result<Vec<Listener>> {
    use tokio::signal::windows::{ctrl_break, ctrl_c, ctrl_close, ctrl_logoff, ctrl_shutdown};

    Ok(vec![
        listener!("Ctrl-C", Operator, ctrl_c()),
        listener!("Ctrl-Break", Operator, ctrl_break()),
        listener!("console close", Session, ctrl_close()),
        listener!("logoff", Session, ctrl_logoff()),
        listener!("shutdown", Session, ctrl_shutdown()),
    ])
}
