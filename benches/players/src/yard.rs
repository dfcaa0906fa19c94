//! The game that the scenes of built ships are served by. A player's name says what they get.

use serde::{Deserialize, Serialize};
use stigma_server::prelude::*;

const FLOOR: Layer = Layer::new(1).unwrap();
const SIDE: u32 = 30;
const CELL_MM: i64 = 2000;
pub(crate) const STATION_RADIUS_MM: i64 = 50_000;
pub(crate) const RAMMER_SIZE_MM: I64Vec2 = I64Vec2::new(9000, 4000);
const RUN_UP_MM: I64Vec2 = I64Vec2::new(-250_000, 10_000);

pub(crate) struct Yard;

#[derive(Serialize, Deserialize)]
pub(crate) enum Order {
    /// Has the freighter lose four parts a second, while four more are damaged.
    OpenFire,
    /// Has it burn and turn.
    Burn,
    /// Puts 100 people aboard it.
    Crew,
    /// Takes the player's ship back for another run at the station.
    RunUp,
}

#[derive(Clone, Serialize, Deserialize)]
struct Armour(u16);

impl Component for Armour {
    const NAME: &str = "armour";
}

#[derive(Clone, Serialize, Deserialize)]
struct UnderFire;

impl Component for UnderFire {
    const NAME: &str = "under-fire";
}

/// Where a walker really was at a tick, in the freighter's coordinates.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Footprint(pub(crate) u64, pub(crate) I64Vec2);

impl Component for Footprint {
    const NAME: &str = "footprint";
}

/// Where the member of the crew with this number stands.
pub(crate) fn post_mm(number: i64) -> I64Vec2 {
    I64Vec2::new(number % 10, number / 10) * 5000 + 6000
}

/// A square of floors with walls round it.
fn freighter() -> Result<BodySpec, stigma_server::Error> {
    let part = |at: u32| {
        let cell = [at % SIDE, at / SIDE];
        let place_mm = I64Vec2::from(cell.map(i64::from)) * CELL_MM;
        let part = Part::new(PartId(at), Primitive::Box { size_mm: I64Vec2::splat(CELL_MM) }, place_mm);
        if cell.iter().any(|it| it % (SIDE - 1) == 0) { part } else { part.in_layer(FLOOR) }
    };
    let armour: ByPart<Armour> = (0..SIDE * SIDE).map(|at| (PartId(at), Armour(1000))).collect();
    let handling = Handling { acceleration_m_s2: 10.0, spin_rad_s: 0.3, spin_change_rad_s2: 1000.0 };
    let mut spec = BodySpec::new(Shape::parts((0..SIDE * SIDE).map(part)));
    (spec.name, spec.position_mm) = (Some("freighter".into()), I64Vec2::Y * 1_000_000);
    Ok(spec.with_component(&armour)?.with_component(&handling)?.with_component(&Splits)?)
}

fn freighter_of(world: &World<Yard>) -> Result<BodyId, &'static str> {
    world.named("freighter").map(|it| it.id()).ok_or("there is no freighter")
}

fn hire(
    world: &mut World<Yard>,
    place_mm: I64Vec2,
) -> Result<BodyId, Box<dyn std::error::Error + Send + Sync>> {
    let mut person = BodySpec::new(Shape::circle(300));
    person.ignores = FLOOR.into();
    let body = world.spawn(person.with_component(&Gait::default())?)?;
    world.embark(body, freighter_of(world)?, place_mm, Angle(0))?;
    Ok(body)
}

impl Game for Yard {
    const NAME: &str = "yard";
    type Input = ();
    type Message = Order;
    type Notice = ();
    type Signal = ();

    fn register(&self, registry: &mut Registry) {
        registry
            .add::<UnderFire>(Audience::Nobody)
            .add::<Footprint>(Audience::Owner)
            .add_for_parts::<Armour>(Audience::Everyone);
    }

    fn start(&self, world: &mut World<Self>) -> Outcome {
        let mut station = BodySpec::new(Shape::circle(STATION_RADIUS_MM));
        (station.name, station.mass, station.spin_rad_s) = (Some("station".into()), Mass::Kg(1e8), 0.05);
        [station, freighter()?].into_iter().try_for_each(|it| world.spawn(it).map(drop))?;
        Ok(())
    }

    fn joined(&self, world: &mut World<Self>, player: PlayerId) -> Outcome {
        let body = match &*world.player(player).ok_or("no player")?.name {
            "pilot" => freighter_of(world)?,
            "walker" => {
                let body = hire(world, I64Vec2::splat(2500))?;
                world.insert(body, Footprint::default())?;
                body
            }
            "rammer" => {
                let mut ship = BodySpec::new(Shape::rectangle(RAMMER_SIZE_MM.x, RAMMER_SIZE_MM.y));
                (ship.position_mm, ship.mass, ship.restitution) = (RUN_UP_MM, Mass::Kg(1e4), 0.4);
                world.spawn(ship.with_component(&Handling::default())?)?
            }
            _ => return Ok(()),
        };
        world.apply(Command::SetOwner { body, owner: Some(player) })?;
        Ok(world.board(player, body)?)
    }

    fn message(&self, world: &mut World<Self>, player: PlayerId, order: Order) -> Outcome {
        let freighter = freighter_of(world)?;
        match order {
            Order::OpenFire => world.insert(freighter, UnderFire)?,
            Order::Burn => world.insert(freighter, Helm::new(1.0, 0.0, 1.0))?,
            Order::Crew => (0..100).try_for_each(|number| hire(world, post_mm(number)).map(drop))?,
            Order::RunUp => {
                let (body, angle) = (world.ship(player).ok_or("no ship")?.id(), world.random(player).angle());
                let position_mm = angle.direction().rotate(RUN_UP_MM.as_dvec2()).as_i64vec2();
                world.apply(Command::PlaceAssembly {
                    body,
                    position_mm,
                    angle,
                    velocity_mm_s: IVec2::ZERO,
                    spin_rad_s: 0.0,
                })?;
            }
        }
        Ok(())
    }

    fn after_physics(&self, world: &mut World<Self>) -> Outcome {
        for body in world.having::<Footprint>() {
            let place_mm =
                world.body(body).and_then(|it| it.motion_aboard()).ok_or("a walker has left")?.position_mm;
            let footprint = Footprint(world.tick(), place_mm);
            world.insert(body, footprint)?;
        }
        for body in world
            .having::<UnderFire>()
            .into_iter()
            .filter(|_| world.tick().is_multiple_of(16))
            .collect::<Vec<_>>()
        {
            let (parts, mut random) =
                (world.body(body).ok_or("no ship")?.shape().to_parts(), world.random(body));
            let [lost, damaged] = [0; 2].map(|_| parts[(random.fraction() * parts.len() as f64) as usize].id);
            world.insert_part(body, damaged, Armour(300))?;
            if parts.len() > 1 {
                world.apply(Command::RemoveParts { body, parts: vec![lost] })?;
            }
        }
        Ok(())
    }

    fn allow_view(&self, _: &World<Self>, _: PlayerId, view: View) -> Option<View> {
        Some(view)
    }
}
