//! What a flight of many bots is to be.

use std::sync::atomic::AtomicBool;
use std::time::Duration;

use stigma_client::{Error, Transport, discover};

use crate::load_test::LoadTest;
use crate::{Bot, Impairment, Report};

/// Where to fly, how many and for how long.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Plan {
    /// The server's HTTP address.
    pub url: String,
    /// How many bots.
    pub clients: usize,
    /// How long they are measured, from when the last has joined or failed to.
    pub duration: Duration,
    /// The time over which they join. With none, they join as fast as the server lets them.
    pub ramp: Duration,
    /// If set, each leaves after about this long, and a new player takes its place.
    pub stay: Option<Duration>,
    /// What the network does to their packets. Only QUIC's can be impaired.
    pub network: Impairment,
    /// What carries their connections. With none, each falls back from QUIC to a WebSocket as a player would.
    pub transport: Option<Transport>,
    /// A join token for each of the first bots. The rest are guests.
    pub tokens: Vec<String>,
    /// The operator's token, without which a public server does not tell of its ticks.
    pub operator_token: Option<String>,
    /// Decides the stays and the network's faults.
    pub seed: u64,
}

impl Plan {
    /// A flight of `clients` guests on the server at `url`, over a plain network.
    pub fn new(url: impl Into<String>, clients: usize, duration: Duration) -> Self {
        let (ramp, network) = (Duration::ZERO, Impairment::default());
        Self {
            url: url.into(),
            clients,
            duration,
            ramp,
            stay: None,
            network,
            transport: Some(Transport::Quic),
            tokens: Vec::new(),
            operator_token: None,
            seed: 0,
        }
    }

    /// Joins every client, and flies each with the bot that `make_bot` gives for its number, from 0.
    /// Then it audits each one's copy of the world, and leaves. It ends early if no client is left.
    ///
    /// What a server does wrong, or its absence, is in the report. An error means that the URL is
    /// malformed or that this machine cannot start the network.
    pub fn fly<B: Bot>(&self, make_bot: impl FnMut(usize) -> B) -> Result<Report, Error> {
        self.fly_watched(make_bot, |_| {})
    }

    /// As [`fly`](Self::fly), and shows `watch` the report so far about twice a second.
    pub fn fly_watched<B: Bot>(
        &self,
        make_bot: impl FnMut(usize) -> B,
        watch: impl FnMut(&Report),
    ) -> Result<Report, Error> {
        self.fly_until(make_bot, watch, &AtomicBool::new(false))
    }

    /// As [`fly_watched`](Self::fly_watched), but once `interrupt` is set
    /// the bots leave with no audit, and the report says that it was cut short.
    pub fn fly_until<B: Bot>(
        &self,
        make_bot: impl FnMut(usize) -> B,
        watch: impl FnMut(&Report),
        interrupt: &AtomicBool,
    ) -> Result<Report, Error> {
        if self.network != Impairment::default() && self.transport != Some(Transport::Quic) {
            return Err(Error::Start("loss, delay and jitter are simulated for QUIC alone".into()));
        }
        match discover(&self.url) {
            Err(error @ Error::Discovery { .. }) => {
                let mut report = Report { clients: self.clients, failed: self.clients, ..Report::default() };
                report.note(&error, self.clients);
                Ok(report)
            }
            server => Ok(LoadTest::new(self, server?, make_bot)?.run(watch, interrupt)),
        }
    }
}
