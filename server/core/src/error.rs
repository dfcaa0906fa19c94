//! Why a change was refused or a game failed, and how the server makes and shows such errors.

use std::fmt::Display;
use std::io;
use std::path::{Path, PathBuf};

use miette::{Diagnostic, LabeledSpan, Report, SourceCode};
use stigma_protocol::PlayerId;
use stigma_protocol::wire::WireError;

/// Why a change was refused, or a game failed. A refused change leaves the world as it was.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The engine refused a change.
    #[error(transparent)]
    Engine(#[from] stigma_zones::Error),
    /// A scenario has a mistake in it.
    #[error(transparent)]
    Scenario(#[from] stigma_config::Error),
    /// The scenario has no such kind, or it has no shape.
    #[error("the scenario has no kind {0:?} with a shape")]
    NoSuchKind(String),
    /// The scenario has no such layer.
    #[error("the scenario has no layer {0:?}")]
    NoSuchLayer(String),
    /// A space that is added to a cluster names a layer that is new.
    #[error("the layer {0:?} is new, so in a cluster it must be declared with `Registry::add_layer`")]
    UndeclaredLayer(String),
    /// No clear place was found for a body.
    #[error("there is no room for another body")]
    NoRoom,
    /// The player is not in the game just now.
    #[error("player {0} is not present")]
    Absent(PlayerId),
    /// The player is in the game, and so can neither join nor be forgotten.
    #[error("player {0} is present")]
    Present(PlayerId),
    /// An input, a message, a notice or a signal is too large, or is not of its type.
    #[error("the game's {what} is refused")]
    #[non_exhaustive]
    Payload {
        /// `input`, `message`, `notice` or `signal`.
        what: &'static str,
        /// What is wrong with it.
        source: WireError,
    },
    /// A command, an answer or an emitted event is too large, or does not fit its type.
    #[error("the {what} is refused: {why}")]
    #[non_exhaustive]
    Json {
        /// `command`, `answer` or `event`.
        what: &'static str,
        /// What is wrong with it.
        why: String,
    },
    /// The game has made more notices in one tick than can wait.
    #[error("there can be at most 65,536 notices in a tick")]
    TooManyNotices,
    /// Too many signals wait for the disk.
    #[error("at most 16,384 signals can wait to be durable")]
    TooManyAwaited,
    /// The place belongs to a node of the cluster that is down.
    #[error("the node that has that place is down")]
    RegionDown,
    /// Too much waits to be sent to another node.
    #[error("too many letters wait for another node")]
    TooManyLetters,
    /// Something cannot pass between two nodes.
    #[error("{0}")]
    Cluster(String),
    /// A save or a journal cannot be read.
    #[error("cannot load {path:?}: {why}")]
    #[non_exhaustive]
    Save {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        why: String,
        /// What to do about that.
        help: &'static str,
    },
    /// A universe cannot be stored, recovered or replayed.
    #[error("{why}")]
    #[non_exhaustive]
    Storage {
        /// What has gone wrong.
        why: String,
        /// What to do about that.
        help: String,
    },
    /// A node cannot use its certificates or its settings for etcd.
    #[error("{why}")]
    #[non_exhaustive]
    Setup {
        /// What has gone wrong.
        why: String,
        /// What to do about that.
        help: String,
    },
    /// A server has stopped, or will not start, because of a panic.
    #[error("{why}")]
    #[non_exhaustive]
    Panic {
        /// When, where and with what message.
        why: String,
        /// What to do about that.
        help: &'static str,
    },
    /// The game has refused a command of a [`Simulation`](crate::Simulation)'s, in these words, and has changed nothing.
    #[error("{0}")]
    Refused(String),
    /// A command of a [`Simulation`](crate::Simulation)'s has failed in these words, after it had changed something.
    #[error("{0}; what the command had changed by then stays changed")]
    HalfDone(String),
    /// A hook returned an error.
    #[error("the hook `{hook}` failed at tick {tick}")]
    #[non_exhaustive]
    Hook {
        /// The name of its method of [`Game`](crate::Game).
        hook: &'static str,
        /// The universe's tick.
        tick: u64,
        /// What it returned.
        source: Box<dyn std::error::Error + Send + Sync>,
    },
    /// Two runs of one game came to differ.
    #[error("the game is not deterministic: at tick {tick} two runs differ in {what}")]
    #[non_exhaustive]
    Diverged {
        /// The first tick at which they did.
        tick: u64,
        /// In what, such as `the health of body #12`.
        what: String,
    },
}

impl Error {
    /// The error with all its causes, on one line.
    pub fn in_full(&self) -> String {
        let chain = std::iter::successors(Some(self as &dyn std::error::Error), |error| error.source());
        chain.map(ToString::to_string).collect::<Vec<_>>().join(": ")
    }

    fn scenario(&self) -> Option<&stigma_config::Error> {
        if let Self::Scenario(error) = self { Some(error) } else { None }
    }
}

impl Diagnostic for Error {
    fn help<'a>(&'a self) -> Option<Box<dyn Display + 'a>> {
        let suspects = "look for a HashMap, a clock, a static, outside randomness, a field that serde skips, or a lock in a system";
        match self {
            Self::Diverged { .. } => Some(Box::new(suspects)),
            Self::Save { help, .. } | Self::Panic { help, .. } => Some(Box::new(help)),
            Self::Storage { help, .. } | Self::Setup { help, .. } => Some(Box::new(help)),
            _ => self.scenario()?.help(),
        }
    }

    fn source_code(&self) -> Option<&dyn SourceCode> {
        self.scenario()?.source_code()
    }

    fn labels(&self) -> Option<Box<dyn Iterator<Item = LabeledSpan> + '_>> {
        self.scenario()?.labels()
    }
}

/// An error as plain text, for a terminal, a log or an answer over HTTP. It has one line for the error, one for each
/// excerpt and one for the help. None is wrapped, so that editors and `grep` can read it.
pub fn explain(error: &Report) -> String {
    let causes: Vec<_> = error.chain().map(ToString::to_string).collect();
    let mut text = format!("error: {}\n", causes.join(": "));
    for label in error.labels().into_iter().flatten() {
        let Some(Ok(excerpt)) = error.source_code().map(|code| code.read_span(label.inner(), 0, 0)) else {
            continue;
        };
        let line = String::from_utf8_lossy(excerpt.data());
        let start = label.offset().saturating_sub(excerpt.span().offset());
        let width = |from, to| line.get(from..to).map_or(0, |part: &str| part.chars().count());
        let indent = " ".repeat(width(0, start));
        let carets = "^".repeat(width(start, start + label.len()).max(1));
        text += &format!("{:>6} | {line}\n{:>6} | {indent}{carets}\n", excerpt.line() + 1, "");
    }
    if let Some(help) = error.help() {
        text += &format!("help: {help}\n");
    }
    text
}

/// An [`Error::Storage`].
pub fn storage_error(why: String, help: impl Into<String>) -> Error {
    Error::Storage { why, help: help.into() }
}

/// An [`Error::Setup`].
pub fn setup_error(why: String, help: impl Into<String>) -> Error {
    Error::Setup { why, help: help.into() }
}

/// An [`Error::Panic`].
pub fn panic_error(why: String, help: &'static str) -> Error {
    Error::Panic { why, help }
}

/// The error of a process that has been fenced out by one with a higher epoch.
pub fn superseded() -> Error {
    let help = "nothing that this one has done since counts. Started again, it stands by for that one";
    storage_error("another process has taken this node's place".into(), help)
}

/// An [`Error::Storage`] for a file operation that failed. `action` is a verb, such as `write`.
pub fn io_failure(action: &str, path: &Path, error: io::Error) -> Error {
    let help =
        "check that the disk has room and that this user may write there, or choose another --data-dir";
    storage_error(format!("cannot {action} {path:?}: {error}"), help)
}

/// An [`Error::Save`].
pub fn unreadable(path: &Path, why: impl ToString, help: &'static str) -> Error {
    Error::Save { path: path.into(), why: why.to_string(), help }
}
