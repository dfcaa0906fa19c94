//! Keeps the keys of one file or URL up to date. A thread of its own does the reading, which may block.

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender};
use std::thread;
use std::time::{Duration, Instant};

use stigma_core::error::explain;
use tokio::sync::watch;

use super::error::KeyError;
use super::keys::KeySet;

/// How long after one reading the next begins.
#[derive(Clone, Copy)]
pub(super) struct ReloadPeriods {
    /// The usual wait. A key that is withdrawn is taken for this much longer.
    pub(super) period: Duration,
    /// After a reading that failed.
    pub(super) retry: Duration,
    /// The wait when a token names an unknown key. Anyone can send one, so this limits the rate.
    pub(super) least: Duration,
}

impl ReloadPeriods {
    pub(super) const FILE: Self = Self {
        period: Duration::from_secs(2),
        retry: Duration::from_secs(2),
        least: Duration::from_millis(250),
    };
    pub(super) const URL: Self = Self {
        period: Duration::from_secs(300),
        retry: Duration::from_secs(10),
        least: Duration::from_secs(3),
    };
}

struct Latest {
    /// The last keys that were read without an error.
    set: Option<Arc<KeySet>>,
    /// When the last reading that has ended, well or not, began.
    read_at: Option<Instant>,
}

/// The thread ends when this is dropped.
pub(super) struct LiveKeys {
    latest: watch::Receiver<Latest>,
    asks: SyncSender<()>,
}

impl LiveKeys {
    /// With no `first` set, the thread reads one at once.
    pub(super) fn start(
        name: String,
        first: Option<KeySet>,
        periods: ReloadPeriods,
        read: impl FnMut() -> Result<KeySet, KeyError> + Send + 'static,
    ) -> Result<Self, KeyError> {
        let (publisher, latest) = watch::channel(Latest { set: first.map(Arc::new), read_at: None });
        let (asks, asked) = mpsc::sync_channel(1);
        let reload = move || keep_reading(&name, periods, read, &asked, &publisher);
        thread::Builder::new().name("stigma-keys".into()).spawn(reload).map_err(KeyError::Thread)?;
        Ok(Self { latest, asks })
    }

    /// `None` until a reading has succeeded.
    pub(super) fn current(&self) -> Option<Arc<KeySet>> {
        self.latest.borrow().set.clone()
    }

    /// Returns once a key answers to `id`, or a reading that began after this call has found none.
    pub(super) async fn look_for(&self, id: Option<&str>) {
        let has_key = |latest: &Latest| latest.set.iter().flat_map(|it| &it.keys).any(|it| it.answers_to(id));
        if has_key(&self.latest.borrow()) {
            return;
        }
        let asked_at = Some(Instant::now());
        // If the channel is full, a reading is due already.
        let _ = self.asks.try_send(());
        let _ = self.latest.clone().wait_for(|it| has_key(it) || it.read_at >= asked_at).await;
    }
}

fn keep_reading(
    name: &str,
    periods: ReloadPeriods,
    mut read: impl FnMut() -> Result<KeySet, KeyError>,
    asked: &Receiver<()>,
    publisher: &watch::Sender<Latest>,
) {
    let mut set = publisher.borrow().set.clone();
    let mut complaint = None;
    loop {
        // This reading serves all who have asked so far.
        let _ = asked.try_recv();
        let read_at = Some(Instant::now());
        match read() {
            Ok(new) => {
                if complaint.take().is_some() || set.as_ref().is_none_or(|old| old.hash != new.hash) {
                    match new.keys.len() {
                        0 => tracing::warn!(
                            from = name,
                            "there is no key for signatures, so no token is taken"
                        ),
                        keys => tracing::info!(from = name, keys, "token keys are loaded"),
                    }
                }
                set = Some(Arc::new(new));
            }
            Err(error) => {
                let text = explain(&error.into());
                let error = text.lines().next().unwrap_or_default().trim_start_matches("error: ");
                if complaint.replace(error.to_owned()).is_none_or(|last| last != error) {
                    let keys = set.as_ref().map_or(0, |it| it.keys.len());
                    tracing::warn!(%error, keys, "token keys cannot be loaded, so the last good ones stay in use");
                }
            }
        }
        publisher.send_replace(Latest { set: set.clone(), read_at });
        thread::sleep(periods.least);
        let pause = if complaint.is_some() { periods.retry } else { periods.period };
        if asked.recv_timeout(pause.saturating_sub(periods.least)) == Err(RecvTimeoutError::Disconnected) {
            return;
        }
    }
}
