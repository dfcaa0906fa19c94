//! The tick loop: the one thread that owns the game. It waits for the clock and for other nodes' ticks, and for nothing
//! else.
//!
//! # One tick
//!
//! 1. Wait until it is due. A node of a cluster runs its protocol meanwhile.
//! 2. Take what has come: clients' reports and messages, the backend's requests, and joins.
//! 3. Step the game, and hand off what has crossed a border.
//! 4. Tell the clients whose turn it is.
//! 5. Give the store its journal, and release the replies and events that are durable.
//! 6. Publish the status, and do one task for an operator.
//!
//! # Invariants
//!
//! - Each queue that it reads is bounded, and so is what it takes from each in one tick.
//! - The timestep is fixed. A server that falls behind runs slow, and leaves out no physics.

mod admin;
mod backend_gateway;
mod clock;
mod dev;
mod send_rate;

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use stigma_core::cluster::Pacing;
use stigma_core::inspect::Inspector;
use stigma_core::replication::{Effect, LinkId, Sessions};
use stigma_protocol::wire::PAUSED_PERCENT;
use tokio::sync::{mpsc, watch};

use self::admin::PendingBackup;
pub(crate) use self::admin::{ADMIN_TASKS_WAITING_MAX, AdminTask, BackupOrder, HttpRefusal, refusal};
pub(crate) use self::backend_gateway::{BackendGateway, DurableEvents, GatewayHandle};
use self::clock::{TickTimer, pause_within};
pub(crate) use self::dev::{DevControls, DevOrder, DevStatus};
use self::send_rate::SendRate;
use crate::clients::{PendingJoin, ReadyList, TickEnd};
use crate::cluster::{ClusterDriver, RegionsReport};
use crate::error::NodeError;
use crate::monitor::{
    GameTimes, Metrics, NodeStatus, OuterPhase, PhaseTimes, RecentTicks, Stopwatch, TickTiming,
};
use crate::store::Store;

/// A crowd that joins at once is let in over many ticks, so that none of them is long.
const JOINS_PER_TICK_MAX: usize = 8;
/// A hook that fails in every tick must not flood the log.
const FAULT_LOG_GAP: Duration = Duration::from_secs(1);
/// Nothing wakes the thread when another node falls silent, so it looks this often.
const POLL_PERIOD: Duration = Duration::from_millis(20);
const STATUS_PERIOD: Duration = Duration::from_millis(100);

/// A handle on the running thread.
pub(crate) struct TickThread {
    thread: JoinHandle<Result<(), NodeError>>,
    must_stop: Arc<AtomicBool>,
    status: watch::Receiver<NodeStatus>,
}

/// The ways by which the network's tasks reach the tick thread.
pub(crate) struct Inlets {
    pub(crate) joins: mpsc::Receiver<PendingJoin>,
    pub(crate) ready: Arc<ReadyList>,
    pub(crate) admin_tasks: mpsc::Receiver<AdminTask>,
    pub(crate) gateway: BackendGateway,
    pub(crate) dev: Option<Arc<DevControls>>,
}

pub(crate) struct TickLoop {
    sessions: Sessions,
    store: Option<Store>,
    /// Only with a store.
    cluster: Option<ClusterDriver>,
    joins: mpsc::Receiver<PendingJoin>,
    admin_tasks: mpsc::Receiver<AdminTask>,
    gateway: BackendGateway,
    dev: Option<Arc<DevControls>>,
    backup: Option<PendingBackup>,
    inspector: Inspector,
    links: BTreeMap<LinkId, TickEnd>,
    ready: Arc<ReadyList>,
    fault_logged: Option<Instant>,
    recent: RecentTicks,
    /// Its channel closes when the thread ends.
    pub(super) status: watch::Sender<NodeStatus>,
    /// What `/api/regions` gives.
    pub(super) regions: watch::Sender<Option<Arc<RegionsReport>>>,
    metrics: Arc<Metrics>,
}

impl TickThread {
    /// `threads` are those for physics; 0 is one for each core.
    pub(super) fn start(ticks: TickLoop, threads: usize) -> Result<Self, NodeError> {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads);
        let pool = pool.thread_name(|n| format!("stigma-tick-{n}")).build();
        let pool = pool.map_err(|error| NodeError::start("start the physics threads", error))?;
        let status = ticks.status.subscribe();
        let must_stop = Arc::new(AtomicBool::new(false));
        let flag = must_stop.clone();
        // Entering the pool costs more than a small tick does, so the whole loop runs inside it.
        let thread = thread::Builder::new().spawn(move || pool.install(|| ticks.run(&flag)));
        let thread = thread.map_err(|error| NodeError::start("start the tick thread", error))?;
        Ok(Self { thread, must_stop, status })
    }

    pub(super) async fn ended(&self) {
        let _ = self.status.clone().wait_for(|_| false).await;
    }

    /// Lets the present tick finish. It is an error if the thread has panicked.
    pub(super) async fn stop(self) -> Result<(), NodeError> {
        self.must_stop.store(true, Ordering::Relaxed);
        let outcome = tokio::task::spawn_blocking(|| self.thread.join()).await;
        outcome.ok().and_then(Result::ok).unwrap_or(Err(NodeError::TickThread))
    }
}

impl TickLoop {
    pub(super) fn new(
        mut sessions: Sessions,
        store: Option<Store>,
        cluster: Option<ClusterDriver>,
        Inlets { joins, ready, admin_tasks, gateway, dev }: Inlets,
        metrics: Arc<Metrics>,
    ) -> Self {
        let recent = RecentTicks::new(sessions.universe().settings().tick_rate.hz());
        sessions.runtime_mut().time_by(Instant::now);

        Self {
            status: watch::Sender::new(NodeStatus {
                cluster: cluster.as_ref().map(|it| it.figures(sessions.runtime())),
                events: gateway.figures(sessions.runtime().state().outbox()),
                ..NodeStatus::new(sessions.universe(), &recent, sessions.limits().players)
            }),
            regions: watch::Sender::new(cluster.as_ref().map(|it| Arc::new(it.regions(sessions.runtime())))),
            sessions,
            store,
            cluster,
            joins,
            admin_tasks,
            gateway,
            dev,
            backup: None,
            inspector: Inspector::default(),
            links: BTreeMap::new(),
            ready,
            fault_logged: None,
            recent,
            metrics,
        }
    }

    fn run(mut self, must_stop: &AtomicBool) -> Result<(), NodeError> {
        let outcome = catch_unwind(AssertUnwindSafe(|| self.tick_until_stopped(must_stop)));
        let runtime = self.sessions.runtime_mut();
        match (outcome, self.store) {
            (Ok(outcome), Some(store)) => outcome.and_then(|()| Ok(store.close(runtime)?)),
            (Ok(outcome), None) => outcome,
            (Err(payload), Some(store)) => Err(store.abandon(runtime, &*payload).into()),
            (Err(_), None) => Err(NodeError::TickThread),
        }
    }

    fn tick_until_stopped(&mut self, must_stop: &AtomicBool) -> Result<(), NodeError> {
        let mut clock = TickTimer::new(self.sessions.universe().settings().tick_rate, Instant::now());
        let mut send_rate = SendRate::new(self.sessions.universe().settings().tick_rate);
        let mut due = Instant::now();
        let mut load = 0.0;
        self.cluster.iter().for_each(|it| it.waker.set_for_this_thread());
        while let Some(chores) = self.wait(due, &mut clock, must_stop)? {
            let is_paused = self.attend_developer(&mut clock, must_stop);
            let start = Instant::now();
            let mut stopwatch = Stopwatch::after_chores(chores);
            self.receive();
            self.sessions.step(&mut |lap| stopwatch.lap(lap));
            if let Some((cluster, store)) = self.cluster.as_mut().zip(self.store.as_mut()) {
                stopwatch.end(OuterPhase::Replication);
                cluster.protocol.logic_time = stopwatch.times().of(OuterPhase::Game);
                cluster.after_step(&mut self.sessions, store, load);
                stopwatch.end(OuterPhase::Cluster);
            }
            let stepped = Instant::now();
            self.sessions.set_durable_tick(self.store.as_ref().map_or(u64::MAX, Store::durable_tick));
            self.sessions.set_budget(send_rate.budget(stepped - start + clock.late));
            let next_due = clock.next_due();
            let slowdown_percent = if is_paused { PAUSED_PERCENT } else { clock.whole_slowdown_percent() };
            self.sessions.publish(slowdown_percent, &|| Instant::now() >= next_due);
            self.send();
            send_rate.record(stepped.elapsed(), self.sessions.update_ticks());
            stopwatch.end(OuterPhase::Replication);
            if let Some(store) = &mut self.store {
                store.after_tick(self.sessions.runtime_mut(), next_due);
                store.health().check_ours()?;
            }
            self.gateway.answer(self.sessions.runtime_mut(), self.store.as_mut());
            self.take_backup();
            self.log_faults(start);
            stopwatch.end(OuterPhase::Store);
            self.record(start, stopwatch.times(), &clock);
            self.inspector.note(self.sessions.universe());
            self.answer_operator();
            let now = Instant::now();
            load = (now - start + chores).as_secs_f64()
                / self.sessions.universe().settings().tick_rate.period_s();
            due = now + clock.next(now);
        }
        // Clients' last messages count too.
        self.take_client_input();
        self.sessions.park_mailboxes();
        self.gateway.trim(self.sessions.runtime_mut().outbox_mut());
        Ok(())
    }

    /// Waits for the next tick, unless it is to stop. Gives how long it has worked for other nodes meanwhile.
    fn wait(
        &mut self,
        due: Instant,
        clock: &mut TickTimer,
        must_stop: &AtomicBool,
    ) -> Result<Option<Duration>, NodeError> {
        let mut chores = Duration::ZERO;
        while !must_stop.load(Ordering::Relaxed) {
            let Some((cluster, store)) = self.cluster.as_mut().zip(self.store.as_mut()) else {
                thread::sleep(due.saturating_duration_since(Instant::now()));
                return Ok((!must_stop.load(Ordering::Relaxed)).then_some(chores));
            };
            let start = Instant::now();
            let pacing = cluster.poll(&mut self.sessions, store)?;
            let now = Instant::now();
            chores += now - start;
            match pacing {
                Pacing::Wait
                    if cluster.protocol.is_idle(self.sessions.runtime()) || now > due + STATUS_PERIOD =>
                {
                    self.publish_status(clock);
                    self.answer_operator();
                    thread::park_timeout(POLL_PERIOD);
                }
                Pacing::Wait => thread::park_timeout(POLL_PERIOD),
                Pacing::Steady if now < due => pause_within(due - now, POLL_PERIOD),
                _ => {
                    if now < due {
                        clock.bring_forward(now);
                    }
                    return Ok(Some(chores));
                }
            }
        }
        Ok(None)
    }

    fn take_client_input(&mut self) {
        let sessions = &mut self.sessions;
        for id in self.ready.take() {
            if self.links.get_mut(&id).is_some_and(|link| !link.deliver(sessions)) {
                self.links.remove(&id);
            }
        }
    }

    fn receive(&mut self) {
        self.take_client_input();
        self.gateway.receive(self.sessions.runtime_mut());
        self.take_joins();
    }

    fn take_joins(&mut self) {
        let sessions = &mut self.sessions;
        for _ in 0..JOINS_PER_TICK_MAX {
            let Ok(PendingJoin { request, mut link }) = self.joins.try_recv() else { break };
            sessions.handle_join(link.state.id, request);
            // It may have been marked ready before it was known here.
            if link.deliver(sessions) {
                self.links.insert(link.state.id, link);
            }
        }
    }

    fn send(&mut self) {
        for (id, effect) in self.sessions.take_effects() {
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
                self.sessions.handle_end(id, dismissal.may_return());
                link.dismiss(dismissal);
            }
        }
    }

    fn answer_operator(&mut self) {
        if let Ok(task) = self.admin_tasks.try_recv() {
            task(self);
        }
    }

    fn log_faults(&mut self, now: Instant) {
        for fault in self.sessions.take_faults() {
            self.metrics.hook_errors.increment(1);
            if self.fault_logged.is_none_or(|logged| now - logged >= FAULT_LOG_GAP) {
                self.fault_logged = Some(now);
                tracing::error!(error = fault.in_full(), "the game has returned an error");
            }
        }
    }

    fn record(&mut self, start: Instant, phases: PhaseTimes, clock: &TickTimer) {
        let length = phases.each().sum();
        let game = GameTimes(self.sessions.runtime_mut().take_times());
        self.metrics.record_tick(length, phases, &game);
        self.recent.record(TickTiming { start, late: clock.late, length, phases, game });
        self.publish_status(clock);
    }

    fn publish_status(&self, clock: &TickTimer) {
        let NodeStatus { made, max_clients, .. } = *self.status.borrow();
        if made.elapsed() >= STATUS_PERIOD {
            let status = NodeStatus::new(self.sessions.universe(), &self.recent, max_clients);
            self.status.send_replace(NodeStatus {
                clients: self.sessions.headcount().clients,
                players: self.sessions.headcount().players,
                updates_per_client_s: f64::from(status.tick_rate) / self.sessions.update_ticks() as f64,
                slowdown_percent: clock.slowdown_percent(),
                ticks_skipped: clock.skipped(),
                cluster: self.cluster.as_ref().map(|it| it.figures(self.sessions.runtime())),
                events: self.gateway.figures(self.sessions.runtime().state().outbox()),
                ..status
            });
            self.regions
                .send_replace(self.cluster.as_ref().map(|it| Arc::new(it.regions(self.sessions.runtime()))));
        }
    }
}
