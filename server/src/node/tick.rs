//! The thread that owns the universe. Until it stops, it waits for the clock and other nodes' ticks, and for
//! nothing else.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use tokio::sync::{mpsc, oneshot, watch};

use super::Error;
use super::counter::Counter;
use super::link::{Bell, Join, TickEnd};
use super::metrics::Metrics;
use super::neighbours::Neighbours;
use super::operator::Inquiry;
use super::pace::Pace;
use super::status::{RecentTicks, Status, Timing};
use super::thrift::Thrift;
use crate::arena::{Arena, Effect, LinkId};
use crate::cluster::Pacing;
use crate::inspect::Inspector;
use crate::phases::PhaseTimes;
use crate::store::{Capture, Keeper};

/// A crowd at the door comes in over many ticks, so that none of them is long.
const JOINS_PER_TICK_MAX: usize = 8;
/// A hook that fails in every tick must not flood the log.
const FAULT_LOG_GAP: Duration = Duration::from_secs(1);
/// Nothing rings when another node falls silent.
const POLL_PERIOD: Duration = Duration::from_millis(10);
const STATUS_PERIOD: Duration = Duration::from_millis(100);

/// A handle on the running thread.
pub(super) struct TickThread {
    thread: JoinHandle<Result<(), Error>>,
    must_stop: Arc<AtomicBool>,
    status: watch::Receiver<Status>,
}

pub(super) struct TickLoop {
    pub(super) arena: Arena,
    pub(super) keeper: Option<Keeper>,
    /// Only with a keeper.
    pub(super) neighbours: Option<Neighbours>,
    joins: mpsc::Receiver<Join>,
    inquiries: mpsc::Receiver<Inquiry>,
    counter: Counter,
    /// The tick of which someone waits for a copy.
    pub(super) backup: Option<(u64, oneshot::Sender<Capture>)>,
    pub(super) inspector: Inspector,
    links: BTreeMap<LinkId, TickEnd>,
    bell: Arc<Bell>,
    fault_logged: Option<Instant>,
    pub(super) recent: RecentTicks,
    /// Its channel closes when the thread ends.
    pub(super) status: watch::Sender<Status>,
    pub(super) chart: watch::Sender<Option<Arc<serde_json::Value>>>,
    metrics: Arc<Metrics>,
}

impl TickThread {
    /// `threads` are those for physics; 0 is one for each core.
    pub(super) fn start(ticks: TickLoop, threads: usize) -> Result<Self, Error> {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads);
        let pool = pool.thread_name(|n| format!("stigma-tick-{n}")).build();
        let pool = pool.map_err(|error| Error::start("start the physics threads", error))?;
        let status = ticks.status.subscribe();
        let must_stop = Arc::new(AtomicBool::new(false));
        let flag = must_stop.clone();
        // Entering the pool costs more than a small tick does, so the whole loop runs inside it.
        let thread = thread::Builder::new().spawn(move || pool.install(|| ticks.run(&flag)));
        let thread = thread.map_err(|error| Error::start("start the tick thread", error))?;
        Ok(Self { thread, must_stop, status })
    }

    pub(super) async fn ended(&self) {
        let _ = self.status.clone().wait_for(|_| false).await;
    }

    /// Lets the present tick finish. It is an error if the thread has panicked.
    pub(super) async fn stop(self) -> Result<(), Error> {
        self.must_stop.store(true, Ordering::Relaxed);
        let outcome = tokio::task::spawn_blocking(|| self.thread.join()).await;
        outcome.ok().and_then(Result::ok).unwrap_or(Err(Error::TickThread))
    }
}

impl TickLoop {
    pub(super) fn new(
        arena: Arena,
        keeper: Option<Keeper>,
        neighbours: Option<Neighbours>,
        (joins, inquiries, counter): (mpsc::Receiver<Join>, mpsc::Receiver<Inquiry>, Counter),
        bell: Arc<Bell>,
        metrics: Arc<Metrics>,
    ) -> Self {
        let recent = RecentTicks::new(arena.universe().settings().tick_rate.hz());
        let cluster = neighbours.as_ref().map(|it| it.figures(arena.host()));
        Self {
            status: watch::Sender::new(Status {
                cluster,
                events: counter.figures(&arena.host().stage().outbox),
                ..Status::new(arena.universe(), &recent, arena.limits().players)
            }),
            chart: watch::Sender::new(neighbours.as_ref().map(|it| Arc::new(it.chart(arena.host())))),
            arena,
            keeper,
            neighbours,
            joins,
            inquiries,
            counter,
            backup: None,
            inspector: Inspector::default(),
            links: BTreeMap::new(),
            bell,
            fault_logged: None,
            recent,
            metrics,
        }
    }

    fn run(mut self, must_stop: &AtomicBool) -> Result<(), Error> {
        let outcome = catch_unwind(AssertUnwindSafe(|| self.tick_until_stopped(must_stop)));
        let host = self.arena.host_mut();
        match (outcome, self.keeper) {
            (Ok(outcome), Some(keeper)) => outcome.and_then(|()| Ok(keeper.close(host)?)),
            (Ok(outcome), None) => outcome,
            (Err(payload), Some(keeper)) => Err(keeper.abandon(host, &*payload).into()),
            (Err(_), None) => Err(Error::TickThread),
        }
    }

    fn tick_until_stopped(&mut self, must_stop: &AtomicBool) -> Result<(), Error> {
        let mut pace = Pace::new(self.arena.universe().settings().tick_rate, Instant::now());
        let mut thrift = Thrift::new(self.arena.universe().settings().tick_rate);
        let (mut due, mut load) = (Instant::now(), 0.0);
        self.neighbours.iter().for_each(|it| it.alarm.set_for_this_thread());
        while let Some(chores) = self.wait(due, &mut pace, must_stop)? {
            let start = Instant::now();
            self.receive();
            let phases = self.arena.step();
            if let Some((neighbours, keeper)) = self.neighbours.as_mut().zip(self.keeper.as_mut()) {
                neighbours.after_step(&mut self.arena, keeper, load);
            }
            let stepped = Instant::now();
            self.arena.durable_tick = self.keeper.as_ref().map_or(u64::MAX, Keeper::durable_tick);
            self.arena.afford(thrift.update_ticks());
            self.arena.publish(pace.slowdown_percent());
            self.send();
            thrift.record(stepped.elapsed(), self.arena.update_ticks());
            if let Some(keeper) = &mut self.keeper {
                keeper.keep(self.arena.host_mut());
                keeper.health().check_ours()?;
            }
            self.counter.answer(self.arena.host_mut(), self.keeper.as_mut());
            self.take_backup();
            self.log_faults(start);
            self.record(start, phases, &pace);
            self.inspector.note(self.arena.universe());
            self.answer_operator();
            let now = Instant::now();
            load =
                (now - start + chores).as_secs_f64() / self.arena.universe().settings().tick_rate.period_s();
            due = now + pace.next(now);
        }
        // Clients' last messages count too.
        self.take_mail();
        self.arena.park_mailboxes();
        self.counter.trim(&mut self.arena.host_mut().stage_mut().outbox);
        Ok(())
    }

    /// Waits for the next tick, unless it is to stop. Gives how long it has worked for other nodes meanwhile.
    fn wait(
        &mut self,
        due: Instant,
        pace: &mut Pace,
        must_stop: &AtomicBool,
    ) -> Result<Option<Duration>, Error> {
        let mut chores = Duration::ZERO;
        while !must_stop.load(Ordering::Relaxed) {
            let Some((neighbours, keeper)) = self.neighbours.as_mut().zip(self.keeper.as_mut()) else {
                thread::sleep(due.saturating_duration_since(Instant::now()));
                return Ok((!must_stop.load(Ordering::Relaxed)).then_some(chores));
            };
            let start = Instant::now();
            let (pacing, now) = (neighbours.poll(&mut self.arena, keeper)?, Instant::now());
            chores += now - start;
            match pacing {
                Pacing::Wait if neighbours.courier.is_idle(self.arena.host()) => {
                    self.publish_status(pace);
                    self.answer_operator();
                    thread::park_timeout(POLL_PERIOD);
                }
                Pacing::Wait => thread::park_timeout(POLL_PERIOD),
                Pacing::Steady if now < due => thread::park_timeout(POLL_PERIOD.min(due - now)),
                _ => {
                    if now < due {
                        pace.bring_forward(now);
                    }
                    return Ok(Some(chores));
                }
            }
        }
        Ok(None)
    }

    fn take_mail(&mut self) {
        let arena = &mut self.arena;
        for id in self.bell.take() {
            if self.links.get_mut(&id).is_some_and(|link| !link.deliver(arena)) {
                self.links.remove(&id);
            }
        }
    }

    fn receive(&mut self) {
        self.take_mail();
        let arena = &mut self.arena;
        self.counter.receive(arena.host_mut());
        for _ in 0..JOINS_PER_TICK_MAX {
            let Ok(Join { applicant, mut link }) = self.joins.try_recv() else { break };
            arena.handle_join(link.state.id, applicant);
            // It may have rung before it was known here.
            if link.deliver(arena) {
                self.links.insert(link.state.id, link);
            }
        }
    }

    fn send(&mut self) {
        for (id, effect) in self.arena.take_effects() {
            let Some(link) = self.links.get(&id) else { continue };
            let dismissal = match effect {
                Effect::Message(message) => link.send_message(message).err(),
                Effect::Dismiss(dismissal) => Some(dismissal),
                Effect::Update(update) => {
                    link.send_update(update);
                    None
                }
            };
            if let Some(dismissal) = dismissal
                && let Some(link) = self.links.remove(&id)
            {
                self.arena.handle_end(id, dismissal.may_return());
                link.dismiss(dismissal);
            }
        }
    }

    fn answer_operator(&mut self) {
        if let Ok(inquiry) = self.inquiries.try_recv() {
            inquiry(self);
        }
    }

    fn log_faults(&mut self, now: Instant) {
        for fault in self.arena.take_faults() {
            self.metrics.hook_errors.increment(1);
            if self.fault_logged.is_none_or(|logged| now - logged >= FAULT_LOG_GAP) {
                self.fault_logged = Some(now);
                tracing::error!(error = ?fault.in_full(), "the game has returned an error");
            }
        }
    }

    fn record(&mut self, start: Instant, phases: PhaseTimes, pace: &Pace) {
        let length = start.elapsed();
        self.recent.record(Timing { start, late: pace.late, length, phases });
        self.metrics.record_tick(length, phases);
        self.publish_status(pace);
    }

    fn publish_status(&self, pace: &Pace) {
        let Status { made, max_clients, .. } = *self.status.borrow();
        if made.elapsed() >= STATUS_PERIOD {
            let status = Status::new(self.arena.universe(), &self.recent, max_clients);
            self.status.send_replace(Status {
                clients: self.arena.headcount().0,
                players: self.arena.headcount().1,
                updates_per_client_s: f64::from(status.tick_rate) / self.arena.update_ticks() as f64,
                slowdown_percent: pace.slowdown_percent(),
                ticks_skipped: pace.skipped(),
                cluster: self.neighbours.as_ref().map(|it| it.figures(self.arena.host())),
                events: self.counter.figures(&self.arena.host().stage().outbox),
                ..status
            });
            self.chart.send_replace(self.neighbours.as_ref().map(|it| Arc::new(it.chart(self.arena.host()))));
        }
    }
}
