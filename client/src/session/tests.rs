//! A session against a pretend server, far out and fast, on a link with a round trip of 8 ticks.

mod ships;
mod switching;

use std::collections::VecDeque;

use stigma_protocol::wire::{
    Appearance, Baseline, Correction, Course, Delta, Entry, Fall, MESSAGES_UNCONFIRMED_MAX, Primary, Ship,
    Slot, Welcome,
};
use stigma_protocol::{
    Angle, DVec2, Handling, Helm, I64Vec2, IVec2, Motion, PlayerId, Shape, TickRate, offset_m,
};

use super::*;

const FIRST_TICK: u64 = (1 << 32) - 50;
const ONE_WAY_TICKS: u64 = 4;
const TICK: Duration = Duration::from_micros(15_625);
const OTHER: BodyId = BodyId(2);

fn welcome() -> ServerMessage {
    ServerMessage::Welcome(Welcome::new(TickRate::default(), FIRST_TICK, PlayerId(1)))
}

/// A session that is making its first connection.
fn dialling(now: Instant) -> (Session, LinkId) {
    let mut session = Session::new(&Login::new("Ada"), now);
    let id = session.poll_dial(now).unwrap().id;
    (session, id)
}

/// The ship is body 1, and the others follow it.
fn first_sight(tick: u64, motions: &[Motion]) -> Sight {
    let entry = |(motion, slot): (&Motion, u16)| Entry {
        slot: Slot(slot),
        body: BodyId(u64::from(slot) + 1),
        appearance: Arc::new(Appearance::new(Shape::circle(500))),
        motion: Delta::between(&Motion::default(), motion),
        fall: None,
        components: Arc::default(),
    };
    let ship = Some(Some(Ship {
        body: BodyId(1),
        handling: Some(Handling::default()),
        mass_kg: 1.0,
        inertia_kg_m2: 1.0,
        parent: None,
    }));
    Sight { tick, entered: motions.iter().zip(0..).map(entry).collect(), ship, ..Sight::default() }
}

struct Pair {
    session: Session,
    id: LinkId,
    now: Instant,
    tick: u64,
    /// The ship, and a body 10 m from it.
    motions: [Motion; 2],
    helm: Helm,
    applied: u64,
    reports: VecDeque<(u64, Report)>,
    updates: VecDeque<(u64, Update)>,
    step: fn(Helm, &Motion, u64) -> Motion,
}

impl Pair {
    fn new() -> Self {
        let (position_mm, velocity_mm_s) = (I64Vec2::splat(1 << 60), IVec2::new(30_000_000, 0));
        let ship = Motion { position_mm, velocity_mm_s, ..Motion::default() };
        let motions = [ship, Motion { position_mm: position_mm + I64Vec2::new(0, 10_000), ..ship }];
        let now = Instant::now();
        let (mut session, id) = dialling(now);
        session.link(id).unwrap().round_trip = TICK * 2 * ONE_WAY_TICKS as u32;
        session.handle_message(id, welcome(), now).unwrap();
        session.handle_message(id, ServerMessage::Sight(first_sight(FIRST_TICK, &motions)), now).unwrap();
        Self {
            session,
            id,
            now,
            tick: FIRST_TICK + ONE_WAY_TICKS,
            motions: motions
                .map(|motion| motion.coasted(FIRST_TICK, FIRST_TICK + ONE_WAY_TICKS, TickRate::default())),
            helm: Helm::default(),
            applied: 0,
            reports: VecDeque::new(),
            updates: VecDeque::new(),
            step: |helm, motion, tick| helm.step(motion, tick, &Handling::default(), TickRate::default()),
        }
    }

    /// One tick of both ends. Gives where the other body is drawn, from the ship.
    fn step(&mut self) -> (Frame, f64) {
        self.reports.push_back((self.tick + ONE_WAY_TICKS, self.session.poll_report(self.id).unwrap()));
        while let Some((_, report)) = self.reports.pop_front_if(|(tick, _)| *tick <= self.tick) {
            for (input, number) in
                report.inputs.iter().zip(report.input_number + 1 - report.inputs.len() as u64..)
            {
                if number > self.applied && input.tick <= self.tick {
                    assert_eq!(input.tick, self.tick, "an input arrives in time for its tick");
                    (self.applied, self.helm) = (number, input.helm);
                }
            }
        }
        let coasted = self.motions[1].coasted(self.tick, self.tick + 1, TickRate::default());
        self.motions = [(self.step)(self.helm, &self.motions[0], self.tick), coasted];
        (self.tick, self.now) = (self.tick + 1, self.now + TICK);
        if self.tick.is_multiple_of(3) {
            let delta = |slot: u16| Delta::between(&Motion::default(), &self.motions[usize::from(slot)]);
            let corrections = [0, 1]
                .map(|n| Correction { slot: Slot(n), baseline: Baseline::Zero, delta: delta(n) })
                .into();
            let update = Update {
                number: self.tick,
                tick: self.tick,
                input_number: self.applied,
                slowdown_percent: 0,
                corrections,
                ..Update::default()
            };
            self.updates.push_back((self.tick + ONE_WAY_TICKS, update));
        }
        while let Some((_, update)) = self.updates.pop_front_if(|(tick, _)| *tick <= self.tick) {
            self.session.handle_update(self.id, &update, self.now).unwrap();
        }
        let frame = self.session.frame(self.now);
        let camera_mm = frame.ship().unwrap().motion.position_mm;
        let across_m = frame.body(OTHER).unwrap().offset_m(camera_mm).y;
        (frame, across_m)
    }

    /// Steers about, and gives the worst distance from where the ship was drawn to where it then was.
    fn worst_prediction_m(&mut self) -> f64 {
        let (mut drawn, mut worst_m) = (VecDeque::new(), 0.0_f64);
        for n in 0..200 {
            let helm = Helm::new([1.0, -1.0, 0.0][n / 11 % 3], 0.5, [1.0, -0.3][n / 17 % 2]);
            self.session.move_controls(self.now, |input| input.helm = helm);
            let (frame, _) = self.step();
            drawn.push_back((frame.time_ticks as u64, frame.ship().unwrap().motion));
            if let Some((_, motion)) = drawn.pop_front_if(|(tick, _)| *tick == self.tick) {
                worst_m = worst_m.max(offset_m(motion.position_mm, self.motions[0].position_mm).length());
            }
        }
        assert_eq!(drawn.len() as u64, ONE_WAY_TICKS);
        worst_m
    }
}

#[test]
fn the_ship_is_drawn_exactly_where_the_server_will_put_it() {
    assert_eq!(Pair::new().worst_prediction_m(), 0.0);
}

#[test]
fn a_games_own_step_replaces_the_standard_one() {
    fn jet(helm: Helm, motion: &Motion, tick: u64) -> Motion {
        let velocity_mm_s = motion.velocity_mm_s + IVec2::new(helm.forward.into(), 0) * 50;
        Motion { velocity_mm_s, ..*motion }.coasted(tick, tick + 1, TickRate::default())
    }
    let [mut custom, mut standard] = [(); 2].map(|()| Pair { step: jet, ..Pair::new() });
    custom.session.stepper = Some(Arc::new(|step| jet(step.helm, &step.motion, step.tick)));
    assert_eq!(custom.worst_prediction_m(), 0.0);
    assert!(standard.worst_prediction_m() > 1.0);
}

const IN_ORBIT: Course = Course {
    motion: Motion {
        position_mm: I64Vec2::new(7_000_000_000, 0),
        velocity_mm_s: IVec2::new(0, 7_546_049),
        angle: Angle(0),
        spin_rad_s: 0.0,
    },
    fall: Some(Fall {
        primary: Some(Primary { body: BodyId(3), gravity_m3_s2: 3.986e14 }),
        fraction: [0; 2],
    }),
    centre_m: DVec2::ZERO,
};

/// The ship and another body are at one place in a low orbit.
fn orbiting(now: Instant) -> Session {
    let (mut session, id) = dialling(now);
    session.link(id).unwrap().round_trip = TICK * 32;
    session.handle_message(id, welcome(), now).unwrap();
    let mut sight = first_sight(FIRST_TICK, &[IN_ORBIT.motion, IN_ORBIT.motion, Motion::default()]);
    Arc::make_mut(&mut sight.entered[2].appearance).gravity_m3_s2 = Some(3.986e14);
    sight.entered[..2].iter_mut().for_each(|entry| entry.fall = IN_ORBIT.fall);
    sight.entered.reverse();
    session.handle_message(id, ServerMessage::Sight(sight), now).unwrap();
    session
}

fn gap_m(frame: &Frame) -> f64 {
    frame.ship().unwrap().offset_m(frame.body(OTHER).unwrap().motion.position_mm).x
}

#[test]
fn a_ship_in_orbit_is_predicted_with_gravity_and_drawn_with_what_falls_beside_it() {
    let (now, rate, ship) = (Instant::now(), TickRate::default(), IN_ORBIT.motion);
    let mut session = orbiting(now);
    for n in 0..20 {
        let frame = session.frame(now + TICK * n);
        let fallen = IN_ORBIT.at(FIRST_TICK, frame.time_ticks as u64, rate).motion;
        assert!(fallen.position_mm.x < ship.position_mm.x - 500, "it has fallen by over half a metre");
        assert!(
            frame.ship().unwrap().offset_m(fallen.position_mm).length() < 0.003
                && gap_m(&frame).abs() < 0.003
        );
    }
    let frame = session.frame(now + TICK * 20);
    let orbit = frame.orbit(OTHER).unwrap();
    assert!(orbit.primary == BodyId(3) && orbit.eccentricity < 1e-6, "{orbit:?}");
    let half_lap = frame.path(OTHER, orbit.period_s().unwrap() / 2.0).unwrap().last();
    assert!((half_lap.offset_m + frame.body(OTHER).unwrap().offset_m(I64Vec2::ZERO)).length() < 10.0);
}

#[test]
fn a_games_own_step_gets_gravity_only_if_it_asks() {
    let now = Instant::now();
    let [mut weightless, mut falling] = [orbiting(now), orbiting(now)];
    weightless.stepper = Some(Arc::new(|step| step.standard()));
    falling.stepper = Some(Arc::new(|step| step.with_gravity(step.standard())));
    let last_gap_m = |session: &mut Session| (0..50).fold(0.0, |_, n| gap_m(&session.frame(now + TICK * n)));
    assert!(last_gap_m(&mut weightless) > 1.0);
    assert!(last_gap_m(&mut falling).abs() < 0.003);
}

#[test]
fn a_correction_glides_and_a_teleport_does_not() {
    for (slot, shift_mm, step_m_max) in [(0, -2000, 0.4), (1, 2000, 0.4), (1, 500_000, 500.0)] {
        let mut pair = Pair::new();
        assert!((0..20).all(|_| pair.step().1 == 10.0), "bodies that move together are drawn together");
        pair.motions[slot].position_mm.y += shift_mm;
        let places_m: Vec<_> = (0..80).map(|_| pair.step().1).collect();
        let longest_m = places_m.windows(2).map(|two| two[1] - two[0]).fold(0.0, f64::max);
        assert!(places_m.is_sorted() && (0.5 * step_m_max..=step_m_max).contains(&longest_m), "{places_m:?}");
        assert_eq!(places_m[79], 10.0 + shift_mm.abs() as f64 / 1e3);
    }
}

#[test]
fn the_welcome_comes_first_and_once() {
    let now = Instant::now();
    let (mut session, id) = dialling(now);
    assert!(session.handle_message(id, ServerMessage::Sight(Sight::default()), now).is_err());
    assert!(session.handle_message(id, welcome(), now).is_ok());
    assert!(session.handle_message(id, welcome(), now).is_err());
}

#[test]
fn what_nobody_takes_or_sends_is_bounded() {
    let mut pair = Pair::new();
    let numbering = Some(Numbering { series: 1, since_tick: 0, next: 0 });
    let sight = Sight { numbering, notices: vec![[0; 992].into(); 5000], ..Sight::default() };
    pair.session.handle_message(pair.id, ServerMessage::Sight(sight), pair.now).unwrap();
    assert_eq!((pair.session.notices.take().len(), pair.session.traffic().notices_dropped), (4096, 904));
    assert_eq!(pair.session.doubts.0, [crate::Doubt::NoticesMissed]);
    assert!((0..MESSAGES_UNCONFIRMED_MAX).all(|_| pair.session.queue_message(vec![1]).is_ok()));
    assert_eq!(pair.session.queue_message(vec![1]), Err(Error::Busy));
}
