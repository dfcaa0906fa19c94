//! Built ships with crews. Each player walks about a freighter of their own, takes its helm at the bridge, and shoots hulks apart.

use serde::{Deserialize, Serialize};
use stigma_server::prelude::*;

const FLOOR: Layer = Layer::new(1).unwrap();
const CELL_MM: i64 = 2000;
/// The nose is to the right. `#` is a wall, `.` a floor and `B` the bridge. The floor at the bottom is a door. An arrow is a thruster that pushes that way.
const FREIGHTER: [&str; 7] = [
    " #v#### #v#  ",
    ">#....###..#<",
    " #..........#",
    ">#....###..B#",
    " #..........#",
    ">#....#.#..#<",
    " #^####.#^#  ",
];
const BRIDGE_MM: I64Vec2 = I64Vec2::new(11 * CELL_MM, -3 * CELL_MM);
const HULK: [&str; 5] = ["###     ###", "#.#######.#", "#.........#", "#.#######.#", "###     ###"];

struct Crews;

/// A part's: how many more hits it takes.
#[derive(Clone, Serialize, Deserialize)]
struct Armour(u8);

impl Component for Armour {
    const NAME: &str = "armour";
}

/// A player's two bodies.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Berth {
    captain: BodyId,
    freighter: BodyId,
}

impl Component for Berth {
    const NAME: &str = "berth";
}

#[derive(Serialize, Deserialize)]
enum Message {
    /// Takes the helm, or leaves it.
    Use,
}

/// A ship from its plan, with a part for each character.
fn build(plan: &[&str]) -> Result<BodySpec, stigma_server::zones::Error> {
    let (mut parts, mut thrusters) = (Vec::new(), ByPart::default());
    let cells = plan
        .iter()
        .zip(0..)
        .flat_map(|(row, y)| row.chars().zip(0..).map(move |(it, x)| (it, I64Vec2::new(x, -y))));
    for ((character, cell), id) in cells.filter(|it| it.0 != ' ').zip((0..).map(PartId)) {
        let part = Part::new(id, Primitive::Box { size_mm: I64Vec2::splat(CELL_MM) }, cell * CELL_MM);
        parts.push(if ".B".contains(character) { part.in_layer(FLOOR) } else { part });
        let direction = "> ^ < v"
            .split(' ')
            .zip([DVec2::X, DVec2::Y, -DVec2::X, -DVec2::Y])
            .find(|it| it.0.contains(character));
        thrusters.0.extend(direction.map(|(_, it)| (id, Thruster::new(cell * CELL_MM, it * 100_000.0))));
    }
    let armour: ByPart<Armour> = parts.iter().map(|it| (it.id, Armour(2))).collect();
    let mut ship = BodySpec::new(Shape::parts(parts));
    ship.mass = Mass::KgPerM2(100.0);
    ship.with_component(&armour)?.with_component(&thrusters)?.with_component(&Splits)
}

/// Puts a person aboard at this place.
fn hire(world: &mut World<Crews>, ship: BodyId, place_mm: I64Vec2) -> Result<BodyId, stigma_server::Error> {
    let mut person = BodySpec::new(Shape::circle(400));
    (person.mass, person.ignores) = (Mass::Kg(80.0), FLOOR.into());
    // Off a ship, the helm flies a jet pack.
    let jet_pack = Handling { acceleration_m_s2: 3.0, ..Handling::default() };
    let body = world.spawn(person.with_component(&Gait::default())?.with_component(&jet_pack)?)?;
    world.embark(body, ship, place_mm, Angle(0))?;
    Ok(body)
}

fn fire(world: &mut World<Crews>, ship: BodyId) -> Outcome {
    let hull = world.body(ship).ok_or("the ship is gone")?;
    let mut shot = BodySpec::new(Shape::circle(200));
    shot.position_mm = hull.world_point_mm(BRIDGE_MM);
    shot.velocity_mm_s =
        hull.velocity_at_mm_s(shot.position_mm) + hull.world_vector(DVec2::X * 150_000.0).as_ivec2();
    (shot.mass, shot.reaction, shot.parent, shot.lifetime_ticks) =
        (Mass::Kg(2.0), Reaction::Vanish, Some(ship), Some(192));
    world.spawn(shot.with_component(&SparesAssembly)?)?;
    Ok(())
}

fn strike(world: &mut World<Crews>, body: BodyId, part: PartId) -> Outcome {
    let Some(Armour(left)) = world.get_part_mut(body, part) else { return Ok(()) };
    *left -= 1;
    if *left > 0 {
        return Ok(());
    }
    let is_last = world.peek(body, |all: &ByPart<Armour>| all.0.len()) == Some(1);
    Ok(world.apply(if is_last {
        Command::Despawn { body }
    } else {
        Command::RemoveParts { body, parts: vec![part] }
    })?)
}

impl Game for Crews {
    const NAME: &str = "crews";
    /// Whether the trigger is held.
    type Input = bool;
    type Message = Message;
    type Notice = String;
    type Signal = ();

    fn register(&self, registry: &mut Registry) {
        registry
            .add_layer("floor", FLOOR)
            .add::<Berth>(Audience::Nobody)
            .add_for_parts::<Armour>(Audience::Everyone);
    }

    fn joined(&self, world: &mut World<Self>, player: PlayerId) -> Outcome {
        let mut ship =
            build(&FREIGHTER)?.with_component(&Handling { spin_rad_s: 0.6, ..Handling::default() })?;
        ship.owner = Some(player);
        world.place(&mut ship, None)?;
        let mut hulk = build(&HULK)?;
        (hulk.position_mm, hulk.angle) =
            (ship.position_mm + I64Vec2::new(55_000, -17_000), Angle::from_radians(1.5));
        hulk.lifetime_ticks = Some(world.ticks(600.0));
        let [freighter, hulk] = [world.spawn(ship)?, world.spawn(hulk)?];
        hire(world, hulk, I64Vec2::new(CELL_MM, -2 * CELL_MM))?;
        hire(world, freighter, I64Vec2::new(3 * CELL_MM, -CELL_MM))?;
        let captain = hire(world, freighter, I64Vec2::new(3 * CELL_MM, -2 * CELL_MM))?;
        world.apply(Command::SetOwner { body: captain, owner: Some(player) })?;
        world.insert(player, Berth { captain, freighter })?;
        world.board(player, captain)?;
        Ok(world.tell(player, &"Walk to the bridge, in the nose, and take the helm.".to_owned())?)
    }

    fn left(&self, world: &mut World<Self>, player: PlayerId) -> Outcome {
        while let Some(&body) = world.bodies_of(player).first() {
            world.apply(Command::DespawnAssembly { body })?;
        }
        Ok(())
    }

    fn message(&self, world: &mut World<Self>, player: PlayerId, Message::Use: Message) -> Outcome {
        let Berth { captain, freighter } = world.get(player).ok_or("You have no ship.")?;
        let (ours, ship) = world.body(captain).zip(world.body(freighter)).ok_or("Your ship is lost.")?;
        let place_mm = ship.local_point_mm(ours.position_mm());
        if world.ship(player).is_some_and(|it| it.id() == freighter) {
            Ok(world.board(player, captain)?)
        } else if ours.carrier() != Some(freighter) {
            let angle = ours.motion().angle - ship.motion().angle;
            world
                .embark(captain, freighter, place_mm, angle)
                .map_err(|_| "Fly over your ship's floor to land on it.".into())
        } else if offset_m(place_mm, BRIDGE_MM).length() < 3.0 {
            Ok(world.board(player, freighter)?)
        } else {
            Err("The helm is at the bridge, in the nose.".into())
        }
    }

    fn refusal(&self, why: String) -> Option<String> {
        Some(why)
    }

    fn before_physics(&self, world: &mut World<Self>) -> Outcome {
        for player in
            world.present().into_iter().filter(|_| world.tick().is_multiple_of(16)).collect::<Vec<_>>()
        {
            let flown = world.ship(player).map(|it| it.id()).filter(|&it| world.has::<Splits>(it));
            flown.filter(|_| world.input(player)).map_or(Ok(()), |ship| fire(world, ship))?;
        }
        Ok(())
    }

    fn event(&self, world: &mut World<Self>, event: &Event) -> Outcome {
        match *event {
            Event::ContactStart(it) if world.last::<SparesAssembly>(it.b).is_some() => {
                strike(world, it.a, it.part_a)
            }
            Event::ContactStart(it) if world.last::<SparesAssembly>(it.a).is_some() => {
                strike(world, it.b, it.part_b)
            }
            Event::SteppedOff { body, .. } => {
                match world.last_owner(body) {
                    Some(player) => Ok(world
                        .tell(player, &"You are adrift. Fly back over the floor, and land.".to_owned())?),
                    None => Ok(()),
                }
            }
            _ => Ok(()),
        }
    }
}

fn main() -> std::process::ExitCode {
    stigma_server::main(Crews)
}

#[test]
fn a_captain_walks_to_the_bridge_shoots_a_hulk_in_two_and_flies_off_with_the_crew() -> Outcome {
    let mut game = Simulation::new(Crews)?;
    let ada = game.join("Ada")?;
    let Berth { captain, freighter } = game.world().get(ada).unwrap();
    game.send_message(ada, &Message::Use)?;
    assert_eq!(game.world().ship(ada).unwrap().id(), captain);

    game.steer(ada, Helm::new(1.0, 0.0, 0.0))?;
    game.run(320)?;
    game.steer(ada, Helm::default())?;
    game.send_message(ada, &Message::Use)?;
    game.set_input(ada, &true)?;
    game.run(256)?;
    assert_eq!(game.world().having::<Splits>().len(), 3);

    let place = game.world().body(captain).unwrap().motion_aboard();
    game.steer(ada, Helm::new(-1.0, 0.0, 1.0))?;
    game.run(256)?;
    assert!(game.world().body(freighter).unwrap().motion().spin_rad_s > 0.5);
    assert_eq!(game.world().body(captain).unwrap().motion_aboard(), place);
    Ok(())
}
