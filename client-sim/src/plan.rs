//! One flight of many bots.

use std::thread::{available_parallelism, sleep};
use std::time::{Duration, Instant};

use hdrhistogram::Histogram;
use stigma_client::{Client, Connector, Error, discover};

use crate::{Bot, Percentiles, Report};

const FRAME: Duration = Duration::from_millis(20);
/// How long a flight waits at its end for the server to confirm the last inputs. Leaving them out
/// would hide the slowest.
const LANDING_TIMEOUT: Duration = Duration::from_secs(2);
/// A longer latency counts as this long: an hour.
const LATENCY_US_MAX: u64 = 3_600_000_000;

/// Where to fly, how many and for how long.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Plan {
    /// The server's HTTP address.
    pub url: String,
    /// How many bots.
    pub clients: usize,
    /// How long they fly, from when the last has joined or failed to.
    pub duration: Duration,
}

impl Plan {
    /// A flight of `clients` bots on the server at `url`.
    pub fn new(url: impl Into<String>, clients: usize, duration: Duration) -> Self {
        Self { url: url.into(), clients, duration }
    }

    /// Joins every client, flies each with the bot that `make_bot` gives for its number, and leaves.
    /// The flight ends early if no client is left.
    ///
    /// What a server does wrong, or its absence, is in the report. An error means that the URL is
    /// malformed or that this machine cannot start the network.
    pub fn fly<B: Bot>(&self, make_bot: impl FnMut(usize) -> B) -> Result<Report, Error> {
        let mut report = Report { clients: self.clients, ..Report::default() };
        let clients = self.join(&mut report)?;
        report.connected = clients.len();
        report.failed = self.clients - clients.len();

        let mut bots: Vec<_> = (0..clients.len()).map(make_bot).collect();
        let mut latencies_us = Histogram::new_with_max(LATENCY_US_MAX, 3).expect("the bounds are valid");
        let is_flying = |client: &Client| client.error().is_none();
        let (start, bytes_before) = (Instant::now(), bytes(&clients));
        while start.elapsed() < self.duration && clients.iter().any(is_flying) {
            for (client, bot) in clients.iter().zip(&mut bots).filter(|(client, _)| is_flying(client)) {
                bot.act(client, start.elapsed());
                take_latencies(client, &mut latencies_us);
            }
            sleep(FRAME.min(self.duration.saturating_sub(start.elapsed())));
        }
        let (flown, bytes_after) = (start.elapsed(), bytes(&clients));

        let is_waiting = |client: &Client| is_flying(client) && client.inputs_unconfirmed() > 0;
        while start.elapsed() < flown + LANDING_TIMEOUT && clients.iter().any(is_waiting) {
            sleep(FRAME);
        }
        let mut bodies_seen = 0;
        for client in &clients {
            take_latencies(client, &mut latencies_us);
            bodies_seen += client.bodies_at(client.tick()).len();
            report.inputs_unconfirmed += client.inputs_unconfirmed();
            if let Some(error) = client.error() {
                report.dropped += 1;
                report.note(&error, 1);
            }
        }
        let per = |total: f64, share: f64| if share > 0.0 { total / share } else { 0.0 };
        let client_s = clients.len() as f64 * flown.as_secs_f64();
        report.duration_s = flown.as_secs_f64();
        report.bytes_per_client_s = per((bytes_after.0 - bytes_before.0) as f64, client_s);
        report.bytes_sent_per_client_s = per((bytes_after.1 - bytes_before.1) as f64, client_s);
        report.bodies_per_client = per(bodies_seen as f64, clients.len() as f64);
        report.inputs = latencies_us.len();
        report.input_latency_ms = Percentiles::of_microseconds(&latencies_us);
        Ok(report)
    }

    /// The clients that got a ship. The report is told why the others did not.
    fn join(&self, report: &mut Report) -> Result<Vec<Client>, Error> {
        let server = match discover(&self.url) {
            Err(error @ Error::Discovery { .. }) => {
                report.note(&error, self.clients);
                return Ok(Vec::new());
            }
            other => other?,
        };
        // Half the cores, since the server under test is often on the same machine.
        let connector = Connector::new(available_parallelism().map_or(1, |cores| cores.get() / 2))?;
        let mut clients: Vec<_> =
            (1..=self.clients).map(|number| connector.join(&server, &format!("bot {number}"))).collect();
        clients.retain(|client| client.wait_until_joined().map_err(|error| report.note(&error, 1)).is_ok());
        Ok(clients)
    }
}

/// The bytes that the clients have received and sent.
fn bytes(clients: &[Client]) -> (u64, u64) {
    let traffic = clients.iter().map(Client::traffic);
    traffic.fold((0, 0), |sum, traffic| (sum.0 + traffic.bytes_received, sum.1 + traffic.bytes_sent))
}

fn take_latencies(client: &Client, latencies_us: &mut Histogram<u64>) {
    for latency in client.take_input_latencies() {
        latencies_us.saturating_record(latency.as_micros().try_into().unwrap_or(u64::MAX));
    }
}
