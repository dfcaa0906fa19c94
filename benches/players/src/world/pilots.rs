//! The systems that fly every computer's ship, missile and member of a crew, in every tick.

use serde::{Deserialize, Serialize};
use stigma_bench_probe::world::theatre_at;
use stigma_server::prelude::*;
use stigma_server::zones::Universe;

use super::game::{BLUE, FREIGHTERS, RED, Shot, Truce, War, shot};

/// The mean time between one ship's launches.
pub(super) const RELOAD_S: f64 = 12.0;
const SIGHT_MM: i64 = 3_000_000;
const ELBOW_ROOM_MM: i64 = 150_000;
const STANDOFF_M: f64 = 600.0;
const CRUISE_M_S: f64 = 40.0;
const LEASH_M: f64 = 5000.0;
const MISSILE_M_S: f64 = 300.0;
const MISSILE_LIFE_S: f64 = 4.0;
const ROUND_RADIUS_M: f64 = 500.0;
const ROUND_M_S: f64 = 25.0;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Captain {
    pub(super) launch_tick: u64,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Homing(BodyId);

/// The place in the theatre that a ship keeps near, in metres from its centre.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Post(pub(super) DVec2);

/// The theatre's frame at one tick.
#[derive(Clone, Copy)]
pub(super) struct Theatre {
    centre_m: DVec2,
    velocity_m_s: DVec2,
}

impl Theatre {
    pub(super) fn at(universe: &Universe) -> Self {
        let time_s = universe.tick() as f64 * universe.settings().tick_rate.period_s();
        let (centre_m, velocity_m_s) = theatre_at(time_s);
        Self { centre_m, velocity_m_s }
    }

    pub(super) fn point_mm(self, place_m: DVec2) -> I64Vec2 {
        ((self.centre_m + place_m) * 1e3).as_i64vec2()
    }

    pub(super) fn velocity_mm_s(self) -> IVec2 {
        (self.velocity_m_s * 1e3).as_ivec2()
    }

    fn motion_of(self, Post(place_m): &Post) -> Motion {
        Motion {
            position_mm: self.point_mm(*place_m),
            velocity_mm_s: self.velocity_mm_s(),
            ..Motion::default()
        }
    }
}

pub(super) fn fly_all(world: &mut World<War>) -> Outcome {
    let (theatre, is_truce) = (Theatre::at(world), world.has::<Truce>(Holder::Universe));
    let fighters = world.system::<(&Handling, &Post, &mut Captain, &mut Helm)>("fight");
    fighters.par_for_each(|me, (handling, post, mut captain, mut helm), cx| {
        let ours = me.motion();
        let foe = nearest_foe(me.layer(), ours.position_mm, cx)?.filter(|_| !is_truce);
        let (wanted_m_s2, ahead) = manoeuvre(me.id(), &ours, foe, &theatre.motion_of(post), cx)?;
        helm.set(Helm::aiming(&ours, handling, wanted_m_s2, ahead));
        if let Some(foe) = foe.filter(|_| captain.launch_tick <= cx.tick()) {
            captain.launch_tick = cx.tick() + cx.ticks(RELOAD_S * cx.random().between(0.5..1.5));
            let handling = Handling { acceleration_m_s2: 150.0, ..Handling::default() };
            let missile = shot(me, Shot { earner: Some(me.id()) }, 0.0, cx.ticks(MISSILE_LIFE_S))?;
            let missile = missile.with_component(&Homing(foe.id()))?.with_component(&handling)?;
            cx.spawn(missile.with_component(&Helm::default())?);
        }
        Ok(())
    })?;
    let missiles = world.system::<(&Handling, &Homing, &mut Helm)>("home");
    missiles.par_for_each(|me, (handling, Homing(target), mut helm), cx| {
        let ours = me.motion();
        let (to_m, drift_m_s) = cx.body(*target).map(|it| relative(&it.motion(), &ours)).unwrap_or_default();
        let wanted_m_s2 = 4.0 * (drift_m_s + to_m.normalize_or_zero() * MISSILE_M_S);
        helm.set(Helm::aiming(&ours, handling, wanted_m_s2, wanted_m_s2.normalize_or_zero()));
        Ok(())
    })?;
    // Freighters and tugs go round their posts, which keeps the ropes taut.
    let haulers = world.system::<(&Handling, &Post, &mut Helm)>("haul").without::<Captain>();
    haulers.for_each(|me, (handling, post, mut helm), _| {
        let ours = me.motion();
        let (to_m, drift_m_s) = relative(&theatre.motion_of(post), &ours);
        let inward = to_m.normalize_or(DVec2::X);
        let closing_m_s = ((to_m.length() - ROUND_RADIUS_M) / 20.0).clamp(-ROUND_M_S, ROUND_M_S);
        let course_m_s = inward * closing_m_s + inward.perp() * ROUND_M_S;
        helm.set(Helm::aiming(&ours, handling, (drift_m_s + course_m_s) / 2.0, course_m_s.normalize()));
        Ok(())
    })?;
    // Every two seconds or so, each stands or walks another way.
    world.system::<&mut Helm>("stroll").with::<Gait>().for_each(|_, mut helm, cx| {
        let mut random = cx.random();
        if random.below(128) == 0 {
            let way = random.angle().direction().as_vec2() * random.below(2) as f32;
            helm.set(Helm::new(way.x, way.y, 0.0));
        }
        Ok(())
    })
}

/// Where something is and how it moves, as seen from `ours`.
fn relative(theirs: &Motion, ours: &Motion) -> (DVec2, DVec2) {
    let drift_m_s = (theirs.velocity_mm_s - ours.velocity_mm_s).as_dvec2() / 1e3;
    (offset_m(theirs.position_mm, ours.position_mm), drift_m_s)
}

fn nearest_foe<'a>(
    side: Layer,
    position_mm: I64Vec2,
    cx: &'a Context<War>,
) -> Result<Option<Body<'a>>, stigma_server::zones::Error> {
    let foes = Filter::new().in_layers(if side == RED { BLUE } else { RED } | FREIGHTERS).partial();
    Ok(cx.nearest(position_mm, SIGHT_MM, 1, foes)?.first().and_then(|hit| cx.body(hit.body)))
}

/// The acceleration and the heading that circle a foe or lead back to the post, and keep clear of other fighters.
fn manoeuvre(
    me: BodyId,
    ours: &Motion,
    foe: Option<Body>,
    post: &Motion,
    cx: &Context<War>,
) -> Result<(DVec2, DVec2), stigma_server::zones::Error> {
    let except = [me];
    let (home_m, theatre_m_s) = relative(post, ours);
    let prey = foe.filter(|_| home_m.length() < LEASH_M).map(|it| relative(&it.motion(), ours));
    let (to_m, drift_m_s) = prey.unwrap_or((home_m, theatre_m_s));
    let ahead = to_m.normalize_or_zero();
    let closing_m_s = ((to_m.length() - STANDOFF_M) / 4.0).clamp(-CRUISE_M_S, CRUISE_M_S);
    let mut wanted_m_s2 = (drift_m_s + theatre_m_s) / 4.0 + ahead * closing_m_s + ahead.perp() * 10.0;
    let fighters = Filter::new().in_layers(RED | BLUE).except(&except).partial();
    for neighbour in cx.nearest(ours.position_mm, ELBOW_ROOM_MM, 4, fighters)? {
        wanted_m_s2 += neighbour.normal * (ELBOW_ROOM_MM - neighbour.distance_mm) as f64 / 1e3;
    }
    Ok((wanted_m_s2, ahead))
}
