//! A game on the public API: ships that each look for a foe and avoid their neighbours in every tick, homing missiles,
//! and rocks whose ore grows back.

use serde::{Deserialize, Serialize};
use stigma_server::prelude::*;

pub(crate) const RED: Layer = Layer::new(1).unwrap();
pub(crate) const BLUE: Layer = Layer::new(2).unwrap();
const MISSILES: Layer = Layer::new(3).unwrap();

pub(crate) const SIGHT_MM: i64 = 3_000_000;
const ELBOW_ROOM_MM: i64 = 150_000;
const STANDOFF_M: f64 = 600.0;
const CRUISE_M_S: f64 = 40.0;
const MISSILE_M_S: f64 = 300.0;
const MISSILE_LIFE_S: f64 = 4.0;
/// The mean time between one ship's launches, which keeps about 1,300 missiles in flight.
const RELOAD_S: f64 = 12.0;

pub(crate) struct Fleet;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Captain {
    pub(crate) foes: Layer,
    launch_tick: u64,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Missile {
    target: BodyId,
}

/// How many missiles have hit a ship.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Damage(pub(crate) u32);

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Ore {
    pub(crate) kg: f64,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Vein {
    pub(crate) kg_per_tick: f64,
}

macro_rules! components {
    ($($type:ty = $name:literal),*) => {$(
        impl Component for $type {
            const NAME: &str = $name;
        }
    )*};
}

components!(Captain = "captain", Missile = "missile", Damage = "damage", Ore = "ore", Vein = "vein");

impl Game for Fleet {
    const NAME: &str = "fleet";
    type Input = ();
    type Message = ();
    type Notice = ();
    type Signal = ();

    fn register(&self, registry: &mut Registry) {
        registry.add_layer("red", RED).add_layer("blue", BLUE).add_layer("missiles", MISSILES);
        registry.add::<Damage>(Audience::Everyone).add::<Ore>(Audience::Everyone);
        registry
            .add::<Captain>(Audience::Nobody)
            .add::<Missile>(Audience::Nobody)
            .add::<Vein>(Audience::Nobody);
    }

    fn start(&self, world: &mut World<Self>) -> Outcome {
        world.system::<()>("muster").par_for_each(|me, (), cx| {
            let mut random = cx.random();
            if me.layer() == Layer::default() {
                cx.insert(me.id(), Ore { kg: 0.0 });
                cx.insert(me.id(), Vein { kg_per_tick: random.fraction() });
                return Ok(());
            }
            let foes = if me.layer() == RED { BLUE } else { RED };
            cx.insert(me.id(), Captain { foes, launch_tick: random.below(cx.ticks(RELOAD_S)) });
            cx.insert(me.id(), Handling::default());
            cx.insert(me.id(), Helm::default());
            cx.insert(me.id(), Damage(0));
            Ok(())
        })
    }

    fn before_physics(&self, world: &mut World<Self>) -> Outcome {
        world.system::<(&Handling, &mut Captain, &mut Helm)>("think").par_for_each(think)?;
        world.system::<(&Handling, &Missile, &mut Helm)>("guide").par_for_each(guide)?;
        regrow(world)
    }

    fn event(&self, world: &mut World<Self>, event: &Event) -> Outcome {
        if let Event::ContactStart(contact) = event
            && world.last::<Missile>(contact.b).is_some()
            && let Some(Damage(hits)) = world.get_mut(contact.a)
        {
            *hits += 1;
        }
        Ok(())
    }
}

/// A system that reads one component and changes another.
pub(crate) fn regrow(world: &mut World<Fleet>) -> Outcome {
    world.system::<(&Vein, &mut Ore)>("regrow").for_each(|_, (vein, mut ore), _| {
        ore.kg += vein.kg_per_tick;
        Ok(())
    })
}

/// Where a body is and how it moves, as seen from `ours`.
fn relative(theirs: Body, ours: &Motion) -> (DVec2, DVec2) {
    let theirs = theirs.motion();
    (
        offset_m(theirs.position_mm, ours.position_mm),
        (theirs.velocity_mm_s - ours.velocity_mm_s).as_dvec2() / 1e3,
    )
}

fn think(
    me: Body,
    (handling, mut captain, mut helm): (&Handling, Mut<Captain>, Mut<Helm>),
    cx: &Context<Fleet>,
) -> Outcome {
    let (ours, except) = (me.motion(), [me.id()]);
    let foe = cx.nearest(ours.position_mm, SIGHT_MM, 1, Filter::new().in_layers(captain.foes))?;
    let foe = foe.first().and_then(|hit| cx.body(hit.body));
    let (to_m, drift_m_s) = foe.map(|foe| relative(foe, &ours)).unwrap_or_default();
    let ahead = to_m.normalize_or_zero();
    let closing_m_s = ((to_m.length() - STANDOFF_M) / 4.0).clamp(-CRUISE_M_S, CRUISE_M_S);
    let mut wanted_m_s2 = drift_m_s / 2.0 + ahead * closing_m_s + ahead.perp() * 10.0;
    let ships = Filter::new().in_layers(RED | BLUE).except(&except);
    for neighbour in cx.nearest(ours.position_mm, ELBOW_ROOM_MM, 4, ships)? {
        wanted_m_s2 += neighbour.normal * (ELBOW_ROOM_MM - neighbour.distance_mm) as f64 / 1e3;
    }
    helm.set(Helm::aiming(&ours, handling, wanted_m_s2, ahead));
    if let Some(foe) = foe.filter(|_| captain.launch_tick <= cx.tick()) {
        captain.launch_tick = cx.tick() + cx.ticks(RELOAD_S * cx.random().between(0.5..1.5));
        cx.spawn(missile(me, foe.id(), cx.ticks(MISSILE_LIFE_S))?);
    }
    Ok(())
}

fn missile(ship: Body, target: BodyId, life_ticks: u64) -> Result<BodySpec, stigma_zones::Error> {
    let handling = Handling { acceleration_m_s2: 150.0, ..Handling::default() };
    let spec = BodySpec::new(Shape::circle(400)).with_component(&Missile { target })?;
    let mut spec = spec.with_component(&handling)?.with_component(&Helm::default())?;
    spec.position_mm = ship.world_point_mm(I64Vec2::new(7000, 0));
    spec.velocity_mm_s = ship.velocity_at_mm_s(spec.position_mm);
    spec.angle = ship.motion().angle;
    spec.mass = Mass::Kg(5.0);
    spec.reaction = Reaction::Vanish;
    spec.lifetime_ticks = Some(life_ticks);
    (spec.layer, spec.ignores, spec.parent) = (MISSILES, MISSILES.into(), Some(ship.id()));
    Ok(spec)
}

fn guide(
    me: Body,
    (handling, missile, mut helm): (&Handling, &Missile, Mut<Helm>),
    cx: &Context<Fleet>,
) -> Outcome {
    let ours = me.motion();
    let (to_m, drift_m_s) = relative(cx.body(missile.target).ok_or("no ship is ever removed")?, &ours);
    let wanted_m_s2 = 4.0 * (drift_m_s + to_m.normalize_or_zero() * MISSILE_M_S);
    helm.set(Helm::aiming(&ours, handling, wanted_m_s2, wanted_m_s2.normalize_or_zero()));
    Ok(())
}
