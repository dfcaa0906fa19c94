//! The signals that end the program's flight early. It is no part of the library, which leaves signals to its caller.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

/// Gives a flag that such a signal sets, in place of ending the process.
pub(crate) fn listen() -> io::Result<Arc<AtomicBool>> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
    let (flag, inside) = (Arc::new(AtomicBool::new(false)), runtime.enter());
    // Tokio has a type for each of Windows' signals, and no trait for them.
    macro_rules! follow {
        ($signal:expr) => {{
            let (mut signal, flag) = ($signal?, flag.clone());
            runtime.spawn(async move {
                while signal.recv().await.is_some() {
                    flag.store(true, Ordering::Relaxed);
                }
            });
        }};
    }
    #[cfg(unix)]
    {
        use tokio::signal::unix::{SignalKind, signal};
        follow!(signal(SignalKind::interrupt()));
        follow!(signal(SignalKind::terminate()));
        if !is_hangup_ignored() {
            follow!(signal(SignalKind::hangup()));
        }
    }
    #[cfg(windows)]
    {
        use tokio::signal::windows::{ctrl_break, ctrl_c, ctrl_close, ctrl_logoff, ctrl_shutdown};
        follow!(ctrl_c());
        follow!(ctrl_break());
        follow!(ctrl_close());
        follow!(ctrl_logoff());
        follow!(ctrl_shutdown());
    }
    drop(inside);
    std::thread::Builder::new().spawn(move || runtime.block_on(std::future::pending::<()>()))?;
    Ok(flag)
}

/// It is under `nohup`, and a handler would undo that.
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
