//! Where `tracing` events go, and in what form.

use std::io::{self, IsTerminal};
use std::sync::atomic::{AtomicBool, Ordering};

use tracing::level_filters::LevelFilter;
use tracing_subscriber::EnvFilter;
use tracing_subscriber::fmt::SubscriberBuilder;
use tracing_subscriber::fmt::format::{DefaultFields, Format};

static IS_JSON: AtomicBool = AtomicBool::new(false);

fn builder(level: LevelFilter) -> SubscriberBuilder<DefaultFields, Format, EnvFilter, fn() -> io::Stderr> {
    let filter = EnvFilter::builder().with_default_directive(level.into()).from_env_lossy();
    // That crate warns of each odd thing that a client sends, so anyone could fill the log.
    let filter = filter.add_directive("web_transport_quinn=error".parse().expect("it is a directive"));
    // The subscriber's own complaint about a full disk would go to the same disk, and panic there.
    tracing_subscriber::fmt().log_internal_errors(false).with_env_filter(filter).with_writer(io::stderr)
}

/// Sends events of `level` and above to standard error, unless `RUST_LOG` asks for others. A game that has installed
/// its own subscriber keeps it.
pub(crate) fn as_text(level: LevelFilter) {
    let _ = builder(level).with_ansi(takes_colour()).try_init();
}

/// As [`as_text`], with one JSON object on each line, for panics and the last error too.
pub(crate) fn as_json(level: LevelFilter) {
    if builder(level).json().flatten_event(true).try_init().is_ok() {
        IS_JSON.store(true, Ordering::Relaxed);
        std::panic::set_hook(Box::new(|panic| tracing::error!(%panic, "a thread has panicked")));
    }
}

pub(super) fn is_json() -> bool {
    IS_JSON.load(Ordering::Relaxed)
}

pub(super) fn takes_colour() -> bool {
    io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
}
