//! The signals that end the program's flight early. It is no part of the library, which leaves signals to its caller.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use stigma_platform::signals::StopSignals;

/// Gives a flag that a stop signal sets, in place of ending the process.
pub(crate) fn listen() -> io::Result<Arc<AtomicBool>> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
    let mut signals = runtime.block_on(async { StopSignals::listen() })?;
    let is_interrupted = Arc::new(AtomicBool::new(false));
    let flag = Arc::clone(&is_interrupted);
    let follow = async move {
        loop {
            signals.next().await;
            flag.store(true, Ordering::Relaxed);
        }
    };
    std::thread::Builder::new().spawn(move || runtime.block_on(follow))?;
    Ok(is_interrupted)
}
