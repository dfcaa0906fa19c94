//! What flies a ship.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;
use stigma_client::protocol::{DVec2, offset_m};
use stigma_client::{BodyId, Client, Helm, Motion, SeenBody};

/// A body that has a name and is no larger than this is taken for a ship.
const SHIP_RADIUS_MM_MAX: i64 = 20_000;
const CLOSING_M_S_MAX: f64 = 300.0;
/// How far a [`Shuttler`] goes to each side.
const SHUTTLE_M: f64 = 150.0;

/// What flies one ship. A closure with the arguments of [`Bot::act`] is one.
pub trait Bot {
    /// Looks and steers. It is called about 50 times a second while the client is in, with the time
    /// since the first bot began to join. All bots share one thread, so it must not block.
    fn act(&mut self, client: &Client, elapsed: Duration);
}

impl<F: FnMut(&Client, Duration)> Bot for F {
    fn act(&mut self, client: &Client, elapsed: Duration) {
        self(client, elapsed);
    }
}

/// Makes a bot move its controls about four times a second, as a busy player would.
#[derive(Clone, Debug)]
struct MoveTimer {
    random: Pcg64,
    next_move: Duration,
}

impl MoveTimer {
    fn new(seed: u64) -> Self {
        Self { random: Pcg64::seed_from_u64(seed), next_move: Duration::ZERO }
    }

    fn is_due(&mut self, elapsed: Duration) -> bool {
        let is_time = elapsed >= self.next_move;
        if is_time {
            self.next_move = elapsed + Duration::from_millis(self.random.random_range(100..400));
        }
        is_time
    }
}

/// Moves its helm at random. Its thrust has no lasting direction, so it strays slowly from where it
/// would have coasted.
#[derive(Clone, Debug)]
pub struct Wanderer(MoveTimer);

impl Wanderer {
    /// The same seed gives the same moves.
    pub fn new(seed: u64) -> Self {
        Self(MoveTimer::new(seed))
    }
}

impl Bot for Wanderer {
    fn act(&mut self, client: &Client, elapsed: Duration) {
        if self.0.is_due(elapsed) {
            let [forward, left, turn] = [1.0, 0.3, 1.0].map(|most| self.0.random.random_range(-most..=most));
            client.steer(Helm::new(forward, left, turn));
        }
    }
}

/// Picks the nearest other ship every few seconds, circles it with its nose on it, and pulls the trigger when it is aimed.
#[derive(Clone, Debug)]
pub struct Dogfighter {
    timer: MoveTimer,
    trigger: fn(&Client, bool),
    prey: Option<BodyId>,
}

impl Dogfighter {
    /// `trigger` sets the game's own input to firing or not.
    pub fn new(seed: u64, trigger: fn(&Client, bool)) -> Self {
        Self { timer: MoveTimer::new(seed), trigger, prey: None }
    }
}

impl Bot for Dogfighter {
    fn act(&mut self, client: &Client, elapsed: Duration) {
        let tick = client.tick();
        let Some(own) = self.timer.is_due(elapsed).then(|| client.ship_at(tick)).flatten() else {
            return;
        };
        let is_ship = |body: &SeenBody| {
            let appearance = &body.appearance;
            body.id != own.id
                && appearance.name.is_some()
                && appearance.shape.bounding_radius_mm() <= SHIP_RADIUS_MM_MAX
        };
        let to_m = |body: &SeenBody| offset_m(body.motion.position_mm, own.motion.position_mm);
        let nearest = || {
            let ships = client.bodies_at(tick).into_iter().filter(is_ship);
            ships.min_by(|a, b| to_m(a).length_squared().total_cmp(&to_m(b).length_squared()))
        };
        let kept = self.prey.filter(|_| self.timer.random.random_bool(0.9));
        let prey = kept.and_then(|id| client.body_at(id, tick)).or_else(nearest);
        self.prey = prey.as_ref().map(|prey| prey.id);
        let circling_m_s = self.timer.random.random_range(-5.0..15.0);
        pursue(
            client,
            &own.motion,
            prey.as_ref().map_or(&own.motion, |prey| &prey.motion),
            60.0,
            circling_m_s,
        );
        let is_aimed = |prey| own.motion.angle.direction().dot(to_m(&prey).normalize_or_zero()) > 0.95;
        (self.trigger)(client, prey.is_some_and(is_aimed));
    }
}

/// Flies to where the first of its flock is, which just coasts.
#[derive(Clone, Debug)]
pub struct Converger {
    timer: MoveTimer,
    is_first: bool,
    goal: Arc<Mutex<Option<Goal>>>,
}

/// The motion of a flock's first ship at some tick.
#[derive(Clone, Copy, Debug)]
struct Goal {
    tick: u64,
    motion: Motion,
}

impl Converger {
    /// Gives a maker of one flock's bots, for [`Plan::fly`](crate::Plan::fly).
    pub fn flock(seed: u64) -> impl FnMut(usize) -> Self {
        let goal = Arc::default();
        move |number| Self {
            timer: MoveTimer::new(seed + number as u64),
            is_first: number == 0,
            goal: Arc::clone(&goal),
        }
    }
}

impl Bot for Converger {
    fn act(&mut self, client: &Client, elapsed: Duration) {
        let tick = client.tick();
        let Some(own) = self.timer.is_due(elapsed).then(|| client.ship_at(tick)).flatten() else {
            return;
        };
        let mut goal = self.goal.lock().unwrap_or_else(PoisonError::into_inner);
        if self.is_first {
            *goal = Some(Goal { tick, motion: own.motion });
        } else if let Some((Goal { tick: then, motion }, rate)) = goal.zip(client.tick_rate()) {
            let circling_m_s = self.timer.random.random_range(-2.0..2.0);
            pursue(client, &own.motion, &motion.coasted(then, tick, rate), 0.0, circling_m_s);
        }
    }
}

/// Flies to and fro across x = 0, so that it keeps crossing a border there. At 20 m/s² that is every 8 s.
///
/// Its engine is never off, so the server has a correction for it on every turn.
#[derive(Clone, Debug)]
pub struct Shuttler {
    timer: MoveTimer,
    course: Option<Course>,
}

#[derive(Clone, Debug)]
struct Course {
    /// The x at which it is to turn next.
    goal_m: f64,
    /// The velocity along y that it keeps.
    along_m_s: f64,
}

impl Shuttler {
    /// The same seed gives the same moves.
    pub fn new(seed: u64) -> Self {
        Self { timer: MoveTimer::new(seed), course: None }
    }
}

impl Bot for Shuttler {
    fn act(&mut self, client: &Client, elapsed: Duration) {
        let Some(own) = self.timer.is_due(elapsed).then(|| client.ship_at(client.tick())).flatten() else {
            return;
        };
        let handling = client.handling().unwrap_or_default();
        let (x_m, velocity_m_s) =
            (own.motion.position_mm.x as f64 / 1e3, own.motion.velocity_mm_s.as_dvec2() / 1e3);
        let Course { goal_m, along_m_s } =
            self.course.get_or_insert(Course { goal_m: -SHUTTLE_M.copysign(x_m), along_m_s: velocity_m_s.y });
        // Where it would stop if it began to brake at its next move.
        let stop_m =
            x_m + velocity_m_s.x * (0.125 + velocity_m_s.x.abs() / (2.0 * handling.acceleration_m_s2));
        if (stop_m - *goal_m) * *goal_m >= 0.0 {
            *goal_m = -*goal_m;
        }
        // The wobble makes each move a new input, whose latency is measured.
        let wobble = self.timer.random.random_range(-0.05..0.05);
        let throttle =
            DVec2::new(goal_m.signum(), ((*along_m_s - velocity_m_s.y) / 20.0).clamp(-0.2, 0.2) + wobble);
        client.steer(Helm::aiming(
            &own.motion,
            &handling,
            throttle * handling.acceleration_m_s2,
            DVec2::ZERO,
        ));
    }
}

/// Steers to `standoff_m` from `goal`, no faster than it can stop, with the nose on it.
fn pursue(client: &Client, own: &Motion, goal: &Motion, standoff_m: f64, circling_m_s: f64) {
    let handling = client.handling().unwrap_or_default();
    let to_m = offset_m(goal.position_mm, own.position_mm);
    let (ahead, gap_m) = (to_m.normalize_or(DVec2::X), to_m.length() - standoff_m);
    let closing_m_s =
        (gap_m.abs() / 2.0).min((gap_m.abs() * handling.acceleration_m_s2).sqrt()).min(CLOSING_M_S_MAX);
    let velocity_m_s = (goal.velocity_mm_s.as_dvec2() - own.velocity_mm_s.as_dvec2()) / 1e3;
    let wanted_m_s2 = velocity_m_s + ahead * closing_m_s.copysign(gap_m) + ahead.perp() * circling_m_s;
    client.steer(Helm::aiming(own, &handling, wanted_m_s2, ahead));
}
