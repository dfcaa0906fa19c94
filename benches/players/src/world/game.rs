//! The game of `world`: two fleets fight each other and prey on freighters, and each wreck pays a bounty.
//!
//! No computer's ship is ever removed and no credit is made but by the backend, so a [`Census`] can account for both.

use serde::{Deserialize, Serialize};
use stigma_bench_probe::world::{CELL_M, FREIGHTER_SIDE, theatre_m};
use stigma_server::prelude::*;

use super::census::{Census, Entry};
use super::pilots::{self, Captain, Homing, Post, Theatre};

pub(super) const RED: Layer = Layer::new(1).unwrap();
pub(super) const BLUE: Layer = Layer::new(2).unwrap();
pub(super) const FREIGHTERS: Layer = Layer::new(3).unwrap();
const TUGS: Layer = Layer::new(4).unwrap();
const FLOORS: Layer = Layer::new(5).unwrap();
const SHOTS: Layer = Layer::new(6).unwrap();

const CREW: i64 = 10;
const SQUADRON: u64 = 10;
const HITS_TO_WRECK: u8 = 3;
const PURSE_CREDITS: u64 = 1000;
const BOUNTY_CREDITS: u64 = 20;

#[derive(Clone, Copy, Deserialize)]
pub(crate) struct War {
    /// The factor by which its scenario is shrunk.
    pub(super) shrink: u32,
}

/// How many hits a ship, or a freighter's part, has taken.
#[derive(Clone, Serialize, Deserialize)]
struct Damage(u8);

#[derive(Clone, Serialize, Deserialize)]
struct Dents(u8);

/// It is a computer's ship that earns a bounty. That of a player's shot stays in the treasury.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Shot {
    pub(super) earner: Option<BodyId>,
}

/// The credits of a ship, an account or the universe's treasury.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Purse(pub(super) u64);

/// The universe has it once nobody is to fire any more.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Truce;

macro_rules! components {
    ($($type:ty = $name:literal),*) => {$(
        impl Component for $type {
            const NAME: &str = $name;
        }
    )*};
}

components!(Damage = "damage", Dents = "dents", Shot = "shot", Purse = "purse", Truce = "truce");
components!(Captain = "captain", Homing = "homing", Post = "post", Signal = "signal");

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Signal {
    /// The holder gains these credits, and hands all but one on to the earner.
    Pay {
        credits: u64,
        earner: Option<BodyId>,
    },
    Mend(PartId),
    Truce,
}

/// What the backend asks.
#[derive(Serialize, Deserialize)]
pub(super) enum Order {
    Deposit(u64),
    Truce,
}

impl Game for War {
    const NAME: &str = "world";
    /// Whether the trigger is held.
    type Input = bool;
    type Message = ();
    type Notice = ();
    type Signal = Signal;

    fn register(&self, registry: &mut Registry) {
        registry.add_layer("red", RED).add_layer("blue", BLUE).add_layer("freighters", FREIGHTERS);
        registry.add_layer("tugs", TUGS).add_layer("floors", FLOORS).add_layer("shots", SHOTS);
        registry.add::<Damage>(Audience::Everyone).add_for_parts::<Dents>(Audience::Everyone);
        registry.add::<Purse>(Audience::Owner).add::<Truce>(Audience::Nobody).add::<Shot>(Audience::Nobody);
        registry
            .add::<Captain>(Audience::Nobody)
            .add::<Homing>(Audience::Nobody)
            .add::<Post>(Audience::Nobody);
    }

    fn start(&self, world: &mut World<Self>) -> Outcome {
        let ships = world.bodies().filter(|it| it.layer() != Layer::default());
        for (ship, layer, position_mm) in
            Vec::from_iter(ships.map(|it| (it.id(), it.layer(), it.position_mm())))
        {
            world.insert(ship, Post(offset_m(position_mm, I64Vec2::ZERO)))?;
            world.insert(ship, Helm::default())?;
            world.insert(ship, Handling::default())?;
            if layer == FREIGHTERS {
                fit_out(world, ship)?;
            } else if layer != TUGS {
                let launch_tick = world.random(ship).below(world.ticks(pilots::RELOAD_S));
                world.insert(ship, Captain { launch_tick })?;
                world.insert(ship, Damage(0))?;
                world.insert(ship, Purse(PURSE_CREDITS))?;
            }
        }
        Ok(())
    }

    /// Players start in squadrons, half of each on either side, along a line across the theatre.
    fn joined(&self, world: &mut World<Self>, player: PlayerId) -> Outcome {
        let name = world.player(player).ok_or("no player")?.name;
        let number: u64 = name.trim_start_matches("bot ").parse()?;
        let along = ((number / SQUADRON) as f64 * 0.618).fract() - 0.5;
        let theatre = Theatre::at(world);
        let mut ship =
            world.kind("fighter")?.with_component(&Handling::default())?.with_component(&Damage(0))?;
        ship.position_mm = theatre.point_mm(DVec2::splat(along * theatre_m(self.shrink)));
        ship.velocity_mm_s = theatre.velocity_mm_s();
        (ship.name, ship.owner, ship.layer) =
            (Some(name.into()), Some(player), [RED, BLUE][number as usize % 2]);
        world.place(&mut ship, None)?;
        let ship = world.spawn(ship)?;
        Ok(world.board(player, ship)?)
    }

    fn left(&self, world: &mut World<Self>, player: PlayerId) -> Outcome {
        Ok(world.bodies_of(player).into_iter().try_for_each(|body| world.despawn(body))?)
    }

    fn before_physics(&self, world: &mut World<Self>) -> Outcome {
        pilots::fly_all(world)?;
        for player in world.present() {
            let is_loaded = world.tick().wrapping_add(player.0).is_multiple_of(16);
            if let Some(ship) = world.ship(player).filter(|_| is_loaded && world.input(player)) {
                world.spawn(shot(ship, Shot { earner: None }, 400.0, world.ticks(2.0))?)?;
            }
        }
        Ok(())
    }

    fn event(&self, world: &mut World<Self>, event: &Event) -> Outcome {
        let Event::ContactStart(it) = *event else { return Ok(()) };
        for (shot, victim, part) in [(it.a, it.b, it.part_b), (it.b, it.a, it.part_a)] {
            if let Some(Shot { earner }) = world.last(shot) {
                hit(world, victim, part, earner)?;
            }
        }
        Ok(())
    }

    fn signal(&self, world: &mut World<Self>, holder: Holder, signal: Signal) -> Outcome {
        match (signal, holder) {
            (Signal::Pay { credits, earner: Some(earner) }, _) if credits > 0 => {
                world.get_or_default::<Purse>(holder)?.0 += 1;
                world.send(earner, &Signal::Pay { credits: credits - 1, earner: None })?;
            }
            (Signal::Pay { credits, .. }, _) => world.get_or_default::<Purse>(holder)?.0 += credits,
            (Signal::Mend(part), Holder::Body(ship)) => world.insert_part(ship, part, Dents(0))?,
            (Signal::Mend(_), _) => return Err("only a body has parts".into()),
            (Signal::Truce, _) => world.insert(holder, Truce)?,
        }
        Ok(())
    }

    fn command(&self, world: &mut World<Self>, command: &mut BackendCommand) -> Outcome {
        match command.parse()? {
            Order::Deposit(credits) => {
                world.get_or_default::<Purse>(command.player().ok_or("name an account")?)?.0 += credits;
                Ok(world.emit(&Entry::Deposit(command.key().into()))?)
            }
            Order::Truce => Ok(world.send(Holder::Universe, &Signal::Truce)?),
        }
    }

    fn after_physics(&self, world: &mut World<Self>) -> Outcome {
        if world.has::<Truce>(Holder::Universe) && world.tick().is_multiple_of(64) {
            world.emit(&Entry::Census(world.tick(), Census::of(world)))?;
        }
        Ok(())
    }
}

/// Gives a freighter two thrusters at each corner, plating that dents, and a crew.
fn fit_out(world: &mut World<War>, ship: BodyId) -> Outcome {
    let (last, cell_mm) = (FREIGHTER_SIDE - 1, i64::from(CELL_M) * 1000);
    for [x, y] in [[0, 0], [0, last], [last, 0], [last, last]] {
        let inward = |at: u32| if at == 0 { 1.0 } else { -1.0 };
        let beside = if x == 0 { 1 } else { last - 1 };
        for (x, direction) in [(x, DVec2::X * inward(x)), (beside, DVec2::Y * inward(y))] {
            let thruster = Thruster::new(I64Vec2::new(x.into(), y.into()) * cell_mm, direction * 250_000.0);
            world.insert_part(ship, PartId(y * FREIGHTER_SIDE + x), thruster)?;
        }
    }
    world.insert(ship, Handling { acceleration_m_s2: 5.0, spin_rad_s: 0.3, ..Handling::default() })?;
    world.insert(ship, ByPart::from_iter((0..FREIGHTER_SIDE.pow(2)).map(|at| (PartId(at), Dents(0)))))?;
    for number in 0..CREW {
        let mut person = BodySpec::new(Shape::circle(300));
        person.ignores = FLOORS.into();
        let person =
            world.spawn(person.with_component(&Gait::default())?.with_component(&Helm::default())?)?;
        world.embark(person, ship, (I64Vec2::new(number % 4, number / 4) + 2) * cell_mm, Angle(0))?;
    }
    Ok(())
}

/// What leaves the nose of `ship`.
pub(super) fn shot(
    ship: Body,
    shot: Shot,
    speed_m_s: f64,
    life_ticks: u64,
) -> Result<BodySpec, stigma_server::zones::Error> {
    let mut spec = BodySpec::new(Shape::circle(400)).with_component(&shot)?;
    spec.position_mm = ship.world_point_mm(I64Vec2::new(7000, 0));
    spec.velocity_mm_s =
        ship.velocity_at_mm_s(spec.position_mm) + ship.world_vector(DVec2::X * speed_m_s * 1e3).as_ivec2();
    (spec.angle, spec.mass, spec.reaction) = (ship.motion().angle, Mass::Kg(5.0), Reaction::Vanish);
    (spec.layer, spec.ignores, spec.parent) = (SHOTS, SHOTS.into(), Some(ship.id()));
    spec.lifetime_ticks = Some(life_ticks);
    Ok(spec)
}

/// A wreck pays its bounty through the treasury, and starts again from its post.
fn hit(world: &mut World<War>, body: BodyId, part: PartId, earner: Option<BodyId>) -> Outcome {
    if let Some(Dents(dents)) = world.get_part_mut(body, part) {
        *dents = dents.saturating_add(1);
        world.set_timer(body, world.ticks(10.0), &Signal::Mend(part))?;
    }
    let Some(Damage(hits)) = world.get_mut(body) else { return Ok(()) };
    *hits = (*hits + 1) % HITS_TO_WRECK;
    let (0, Some(Post(post_m))) = (*hits, world.get(body)) else { return Ok(()) };
    let purse = world.get_or_default::<Purse>(body)?;
    let credits = purse.0.min(BOUNTY_CREDITS);
    purse.0 -= credits;
    world.send(Holder::Universe, &Signal::Pay { credits, earner })?;
    let theatre = Theatre::at(world);
    let (position_mm, velocity_mm_s) = (theatre.point_mm(post_m), theatre.velocity_mm_s());
    match world.apply(Command::PlaceAssembly {
        body,
        position_mm,
        angle: Angle(0),
        velocity_mm_s,
        spin_rad_s: 0.0,
    }) {
        // It fights on where it is.
        Err(stigma_server::Error::RegionDown) => Ok(()),
        other => Ok(other?),
    }
}
