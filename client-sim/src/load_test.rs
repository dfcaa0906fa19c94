//! Runs one [`Plan`]: ramp up, measure, drain the inputs, audit.

use std::collections::hash_map::{Entry, HashMap};
use std::io;
use std::net::SocketAddr;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};
use std::thread::{available_parallelism, sleep};
use std::time::{Duration, Instant};

use hdrhistogram::Histogram;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;
use stigma_client::{Client, Connector, Error, Login, ServerAddress, Status, Traffic, Transport};

use crate::monitor::Monitor;
use crate::{Bot, Impairment, Percentiles, Plan, Relay, Report};

const FRAME: Duration = Duration::from_millis(20);
const WATCH_PERIOD: Duration = Duration::from_millis(500);
/// How long a flight waits at its end for the server to confirm the last inputs. Leaving them out
/// would hide the slowest.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(2);
/// An audit is large, so they are spread out, and made once the bytes have been counted.
const AUDITS_PER_FRAME: usize = 8;
const AUDIT_TIMEOUT: Duration = Duration::from_secs(10);
/// A larger value counts as this: an hour in microseconds.
const HISTOGRAM_MAX: u64 = 3_600_000_000;

/// One bot, and the client that it has just now.
struct BotSlot<B> {
    bot: B,
    client: Option<Client>,
    /// When it is to join, from the start of the test.
    joins_at: Duration,
    leaves_at: Option<Duration>,
    is_in: bool,
    was_ever_in: bool,
    was_dropped: bool,
    /// The client's counts when they were last read.
    counted: Traffic,
}

pub(crate) struct LoadTest<'a, B> {
    plan: &'a Plan,
    slots: Vec<BotSlot<B>>,
    server: ServerAddress,
    /// After the clients, so that it is dropped after them and sends their goodbyes.
    connector: Connector,
    random: Pcg64,
    began: Instant,
    report: Report,
    counts: Traffic,
    latencies_us: Histogram<u64>,
}

impl<'a, B: Bot> LoadTest<'a, B> {
    pub(crate) fn new(
        plan: &'a Plan,
        mut server: ServerAddress,
        mut make_bot: impl FnMut(usize) -> B,
    ) -> Result<Self, Error> {
        // Half the cores, since the server under test is often on the same machine.
        let threads = available_parallelism().map_or(1, |cores| cores.get() / 2);
        let connector = if plan.network == Impairment::default() {
            Connector::new(threads)?
        } else {
            // A name often has an IPv6 address too, on which the server does not listen.
            server.quic = Vec::from_iter(server.quic.iter().copied().min_by_key(SocketAddr::is_ipv6));
            Connector::with_detour(threads, relays(plan.network, plan.seed))?
        };
        let slot = |number: usize| BotSlot {
            bot: make_bot(number),
            client: None,
            joins_at: plan.ramp.mul_f64(number as f64 / plan.clients as f64),
            leaves_at: None,
            is_in: false,
            was_ever_in: false,
            was_dropped: false,
            counted: Traffic::default(),
        };
        Ok(Self {
            plan,
            slots: (0..plan.clients).map(slot).collect(),
            server,
            connector,
            random: Pcg64::seed_from_u64(plan.seed),
            began: Instant::now(),
            report: Report { clients: plan.clients, ..Report::default() },
            counts: Traffic::default(),
            latencies_us: histogram(),
        })
    }

    pub(crate) fn run(mut self, mut watch: impl FnMut(&Report), interrupt: &AtomicBool) -> Report {
        let goes_on = || !interrupt.load(Ordering::Relaxed);
        let mut watched = Instant::now();
        let mut is_watch_due =
            || (watched.elapsed() >= WATCH_PERIOD).then(|| watched = Instant::now()).is_some();
        while goes_on() && self.report.connected + self.report.failed < self.plan.clients {
            self.frame();
            if is_watch_due() {
                watch(&self.report);
            }
            sleep(FRAME);
        }
        self.count();
        // The ramp is not measured, but its resumes and handoffs still count.
        let whole = std::mem::take(&mut self.counts);
        (self.counts.resumes, self.counts.handoffs) = (whole.resumes, whole.handoffs);
        self.report.update_gap_ms_max = self.report.handoff_gap_ms_max;
        self.latencies_us.clear();

        if !goes_on() {
            return Report { was_interrupted: true, ..self.report };
        }
        let url = self.server.url.as_deref().unwrap_or(&self.plan.url);
        let (start, monitor) = (Instant::now(), Monitor::start(url, self.plan.operator_token.clone()));
        while goes_on()
            && start.elapsed() < self.plan.duration
            && self.slots.iter().any(|slot| slot.client.is_some())
        {
            self.frame();
            if is_watch_due() {
                self.update_report(start.elapsed());
                self.report.server = monitor.so_far();
                watch(&self.report);
            }
            sleep(FRAME.min(self.plan.duration.saturating_sub(start.elapsed())));
        }
        self.update_report(start.elapsed());
        let reading = monitor.finish();
        (self.report.server, self.report.server_error) = (reading.clone().ok(), reading.err());
        self.drain_inputs();
        self.await_a_player(goes_on);
        self.report.was_interrupted = !self.audit(goes_on);
        self.report
    }

    fn frame(&mut self) {
        let elapsed = self.began.elapsed();
        for number in 0..self.slots.len() {
            if self.slots[number].leaves_at.is_some_and(|time| time <= elapsed) {
                self.disconnect(number);
                self.slots[number].joins_at = elapsed;
                self.report.rejoins += 1;
            }
            if self.slots[number].joins_at <= elapsed {
                let login = Login::new(&format!("bot {}", number + 1));
                let login = self.plan.tokens.get(number).into_iter().fold(login, Login::with_token);
                let login = self.plan.transport.into_iter().fold(login, Login::over);
                let slot = &mut self.slots[number];
                slot.client = Some(self.connector.join(&self.server, login));
                slot.joins_at = Duration::MAX;
            }
            if self.check(number, elapsed)
                && let BotSlot { bot, client: Some(client), .. } = &mut self.slots[number]
            {
                bot.act(client, elapsed);
                record_latencies(client, &mut self.latencies_us);
            }
        }
    }

    /// Notes what has become of a client, and says whether it is playing.
    fn check(&mut self, number: usize, elapsed: Duration) -> bool {
        let (slot, report) = (&mut self.slots[number], &mut self.report);
        let Some(client) = &slot.client else { return false };
        let status = client.status();
        report.note_gaps(client.take_update_gaps());
        if !slot.is_in && status != Status::Joining && client.has_joined() {
            let is_first = !std::mem::replace(&mut slot.was_ever_in, true);
            report.connected += usize::from(is_first);
            report.by_websocket += usize::from(is_first && client.transport() == Some(Transport::WebSocket));
            let stay = self.plan.stay.map(|stay| stay.mul_f64(self.random.random_range(0.5..1.5)));
            slot.is_in = true;
            slot.leaves_at = stay.map(|stay| elapsed.saturating_add(stay));
        }
        if matches!(status, Status::Resuming | Status::Ended) && slot.was_ever_in {
            report.dropped += usize::from(!std::mem::replace(&mut slot.was_dropped, true));
        }
        if let Some(error) = (status == Status::Ended).then(|| client.error()).flatten() {
            report.failed += usize::from(!slot.was_ever_in);
            report.note(&error, 1);
            self.disconnect(number);
        }
        status == Status::Playing
    }

    fn disconnect(&mut self, number: usize) {
        let slot = &mut self.slots[number];
        slot.count(&mut self.counts);
        slot.client = None;
        slot.is_in = false;
        slot.leaves_at = None;
        slot.counted = Traffic::default();
    }

    fn count(&mut self) {
        self.slots.iter_mut().for_each(|slot| slot.count(&mut self.counts));
    }

    fn playing(&self) -> impl Iterator<Item = &Client> {
        self.slots.iter().filter_map(|slot| slot.client.as_ref()).filter(|it| it.status() == Status::Playing)
    }

    fn update_report(&mut self, flown: Duration) {
        self.count();
        let (report, counts) = (&mut self.report, &self.counts);
        let client_s = report.connected as f64 * flown.as_secs_f64();
        report.duration_s = flown.as_secs_f64();
        report.bytes_per_client_s = per(counts.bytes_received, client_s);
        report.bytes_sent_per_client_s = per(counts.bytes_sent, client_s);
        report.payload_bytes_per_client_s = per(counts.payload_bytes_received, client_s);
        report.bytes_per_correction = per(counts.correction_bytes, counts.corrections as f64);
        (report.resumes, report.handoffs) = (counts.resumes, counts.handoffs);
        report.inputs = self.latencies_us.len();
        report.input_latency_ms = Percentiles::of_millionths(&self.latencies_us, 1e3);
    }

    fn drain_inputs(&mut self) {
        let start = Instant::now();
        while start.elapsed() < DRAIN_TIMEOUT && self.playing().any(|client| client.inputs_unconfirmed() > 0)
        {
            sleep(FRAME);
        }
        for number in 0..self.slots.len() {
            self.check(number, self.began.elapsed());
            self.slots[number]
                .client
                .iter()
                .for_each(|client| record_latencies(client, &mut self.latencies_us));
        }
        let bodies: usize = self.playing().map(|client| client.bodies_at(0).len()).sum();
        self.report.bodies_per_client = per(bodies as u64, self.playing().count() as f64);
        self.report.inputs_unconfirmed = self.playing().map(Client::inputs_unconfirmed).sum();
        self.report.inputs = self.latencies_us.len();
        let waited_us = DRAIN_TIMEOUT.as_micros() as u64;
        (0..self.report.inputs_unconfirmed).for_each(|_| self.latencies_us.saturating_record(waited_us));
        self.report.input_latency_ms = Percentiles::of_millionths(&self.latencies_us, 1e3);
    }

    /// Waits until a bot is playing, so that there is one to audit. With churn, all may be between connections.
    fn await_a_player(&mut self, goes_on: impl Fn() -> bool) {
        let start = Instant::now();
        while goes_on()
            && start.elapsed() < AUDIT_TIMEOUT
            && self.playing().next().is_none()
            && self.slots.iter().any(|slot| slot.client.is_some())
        {
            sleep(FRAME);
            (0..self.slots.len()).for_each(|number| _ = self.check(number, self.began.elapsed()));
        }
    }

    /// Audits every playing client's copy. If it is interrupted, it records nothing and gives false.
    fn audit(&mut self, goes_on: impl Fn() -> bool) -> bool {
        let (clients, mut copies): (Vec<_>, _) = (self.playing().collect(), self.report.copies);
        let (mut unasked, mut waiting) = (clients.chunks(AUDITS_PER_FRAME), Vec::<&Client>::new());
        let (mut errors_um, mut asked) = (histogram(), Instant::now());
        loop {
            if !goes_on() {
                return false;
            } else if let Some(some) = unasked.next() {
                some.iter().for_each(|client| client.request_audit());
                waiting.extend(some);
                asked = Instant::now();
            } else if waiting.is_empty() || asked.elapsed() > AUDIT_TIMEOUT {
                break;
            }
            sleep(FRAME);
            waiting.retain(|client| {
                let Some(agreement) = client.take_agreement() else {
                    return client.status() == Status::Playing;
                };
                copies.audited += 1;
                copies.agreeing += usize::from(agreement.wrong == 0);
                copies.bodies += agreement.bodies;
                copies.bodies_quiet += agreement.quiet;
                copies.bodies_wrong += agreement.wrong;
                agreement
                    .errors_m
                    .iter()
                    .for_each(|error_m| errors_um.saturating_record((error_m * 1e6) as u64));
                false
            });
        }
        copies.unanswered = clients.len() - copies.audited;
        copies.error_m = Percentiles::of_millionths(&errors_um, 1.0);
        self.report.copies = copies;
        true
    }
}

impl<B> BotSlot<B> {
    /// Adds what its client has carried since the last call.
    fn count(&mut self, totals: &mut Traffic) {
        let Some(now) = self.client.as_ref().map(Client::traffic) else { return };
        let before = std::mem::replace(&mut self.counted, now);
        let gain = |count: fn(&Traffic) -> u64| count(&now).saturating_sub(count(&before));
        totals.bytes_received += gain(|it| it.bytes_received);
        totals.bytes_sent += gain(|it| it.bytes_sent);
        totals.payload_bytes_received += gain(|it| it.payload_bytes_received);
        totals.corrections += gain(|it| it.corrections);
        totals.correction_bytes += gain(|it| it.correction_bytes);
        totals.resumes += gain(|it| it.resumes);
        totals.handoffs += gain(|it| it.handoffs);
    }
}

/// Leads each node's address to a relay of its own, unless the network is to be left alone.
fn relays(network: Impairment, seed: u64) -> impl Fn(SocketAddr) -> io::Result<SocketAddr> {
    let relays = Mutex::new(HashMap::<_, Relay>::new());
    move |node| match relays.lock().unwrap_or_else(PoisonError::into_inner).entry(node) {
        Entry::Occupied(relay) => Ok(relay.get().address()),
        Entry::Vacant(slot) => Ok(slot.insert(Relay::start(node, network, seed)?).address()),
    }
}

fn histogram() -> Histogram<u64> {
    Histogram::new_with_max(HISTOGRAM_MAX, 3).expect("the bounds are valid")
}

fn per(total: u64, share: f64) -> f64 {
    if share > 0.0 { total as f64 / share } else { 0.0 }
}

fn record_latencies(client: &Client, latencies_us: &mut Histogram<u64>) {
    for latency in client.take_input_latencies() {
        latencies_us.saturating_record(latency.as_micros().try_into().unwrap_or(u64::MAX));
    }
}
