//! What `serve --dev` lets a developer do to the tick loop: pause it, step it, change its speed and begin again.

use std::ops::RangeInclusive;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use stigma_core::inspect::Inspector;
use stigma_core::os::unix_time;
use stigma_core::replication::{Dismissal, Sessions};
use stigma_protocol::wire::CloseCode;
use tokio::sync::Notify;

use super::TickLoop;
use super::clock::TickTimer;
use crate::monitor::RecentTicks;

/// Any slower, and clients would take the gaps between their turns for silence.
const SPEEDS: RangeInclusive<f64> = 0.1..=10.0;
const STEPS_MAX: u32 = 100_000;
/// How often a paused loop serves its clients.
const PAUSED_PERIOD: Duration = Duration::from_millis(50);

/// What the page, the watcher of the scenario file and the tick thread share.
pub(crate) struct DevControls {
    state: Mutex<DevState>,
    /// Notified when the page asks to begin again.
    pub(crate) restart_wanted: Notify,
}

struct DevState {
    status: DevStatus,
    steps_left: u32,
    /// A game that is to take the present one's place.
    next: Option<Sessions>,
}

#[derive(Clone, Serialize)]
pub(crate) struct DevStatus {
    /// The file that is followed, unless the scenario is the game's own.
    scenario: Option<String>,
    /// What is wrong with it. The universe from before the mistake runs on.
    mistake: Option<String>,
    is_paused: bool,
    speed: f64,
    tick: u64,
    restarts: u64,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct DevOrder {
    is_paused: Option<bool>,
    speed: Option<f64>,
    /// Pauses after this many more ticks.
    steps: Option<u32>,
    restart: bool,
}

impl DevControls {
    pub(crate) fn new(scenario: Option<String>) -> Self {
        let status =
            DevStatus { scenario, mistake: None, is_paused: false, speed: 1.0, tick: 0, restarts: 0 };
        Self {
            state: Mutex::new(DevState { status, steps_left: 0, next: None }),
            restart_wanted: Notify::new(),
        }
    }

    fn lock(&self) -> MutexGuard<'_, DevState> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn status(&self) -> DevStatus {
        self.lock().status.clone()
    }

    pub(crate) fn take_order(
        &self,
        DevOrder { is_paused, speed, steps, restart }: DevOrder,
    ) -> Result<(), String> {
        if speed.is_some_and(|it| !SPEEDS.contains(&it)) {
            return Err(format!("the speed must be from {} to {}", SPEEDS.start(), SPEEDS.end()));
        }
        if steps.is_some_and(|it| it > STEPS_MAX) {
            return Err(format!("at most {STEPS_MAX} steps can be asked for"));
        }
        let mut state = self.lock();
        state.status.speed = speed.unwrap_or(state.status.speed);
        if let Some(is_paused) = is_paused {
            (state.status.is_paused, state.steps_left) = (is_paused, 0);
        }
        if let Some(steps) = steps {
            (state.status.is_paused, state.steps_left) = (true, STEPS_MAX.min(state.steps_left + steps));
        }
        if restart {
            self.restart_wanted.notify_one();
        }
        Ok(())
    }

    pub(crate) fn show_mistake(&self, mistake: String) {
        self.lock().status.mistake = Some(mistake);
    }

    /// Has the tick thread put `sessions` in place of its own. A pause holds, so a first tick can be looked at.
    pub(crate) fn restart_with(&self, sessions: Sessions) {
        let mut state = self.lock();
        (state.next, state.steps_left, state.status.mistake) = (Some(sessions), 0, None);
    }
}

impl TickLoop {
    /// Does what the developer has asked, and returns when the next tick may be made. Says whether it is one step of
    /// a pause.
    pub(super) fn attend_developer(&mut self, clock: &mut TickTimer, must_stop: &AtomicBool) -> bool {
        let Some(controls) = self.dev.clone() else { return false };
        while !must_stop.load(Ordering::Relaxed) {
            let mut state = controls.lock();
            if let Some(sessions) = state.next.take() {
                self.begin_again(sessions);
                *clock = TickTimer::new(self.sessions.universe().settings().tick_rate, Instant::now());
                state.status.restarts += 1;
            }
            state.status.tick = self.sessions.universe().tick();
            clock.set_speed_percent((state.status.speed * 100.0).round() as u32, Instant::now());
            if !state.status.is_paused || state.steps_left > 0 {
                state.steps_left = state.steps_left.saturating_sub(1);
                return state.status.is_paused;
            }
            drop(state);
            self.take_client_input();
            self.take_joins();
            self.sessions.publish_paused(PAUSED_PERIOD);
            self.send();
            self.publish_status(clock);
            self.answer_operator();
            thread::sleep(PAUSED_PERIOD);
            clock.pass_pause(Instant::now());
        }
        false
    }

    /// The clients are told what they would be at a restart of the process, and come back by themselves.
    fn begin_again(&mut self, mut sessions: Sessions) {
        for link in std::mem::take(&mut self.links).into_values() {
            link.dismiss(Dismissal::new(CloseCode::STOPPING, "the universe is beginning again"));
        }
        sessions.runtime_mut().time_by(Instant::now);
        sessions.runtime_mut().begin_history(unix_time());
        self.recent = RecentTicks::new(sessions.universe().settings().tick_rate.hz());
        self.inspector = Inspector::default();
        self.sessions = sessions;
    }
}
