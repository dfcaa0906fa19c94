//! A game that answers its clients, so that their tests can tell what the server has really had.

mod values;

use serde::{Deserialize, Serialize};
use stigma_server::prelude::*;

use self::values::{Everything, Mood, sample};

struct Oddities {
    /// It plays a later build, in which `taps` has another version and the game does not.
    is_upgraded: bool,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Controls {
    fire: bool,
}

#[derive(Serialize, Deserialize)]
enum Order {
    /// Takes points from the ship's hull.
    Hit(u32),
    /// Asks whether this is the sample.
    Compare(Box<Everything>),
    /// Asks how the ship moves.
    Report,
    /// Makes the ship a box of 20 by 4 m, and takes its mood.
    Refit,
    /// Takes the ship away.
    Scuttle,
    Dismiss,
}

#[derive(Serialize, Deserialize)]
enum Notice {
    Hull(u32),
    Compared { is_same: bool, sample: Box<Everything> },
    Moving { forward_m_s: f64, spin_rad_s: f64 },
    Scuttled(BodyId),
}

#[derive(Clone, Serialize, Deserialize)]
struct Hull {
    points: u32,
}

/// How often the player has pressed the trigger.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Taps(u32);

/// The bytes of one would also pass for a `Taps`.
#[derive(Clone, Serialize, Deserialize)]
struct UpgradedTaps {
    has_tapped: bool,
}

impl Component for UpgradedTaps {
    const NAME: &str = Taps::NAME;
    const VERSION: u32 = 2;
}

/// The node's: who is present.
#[derive(Clone, Serialize, Deserialize)]
struct Roll(Vec<String>);

/// It refuses the values that a schema is traced with, so clients get only its bytes.
#[derive(Clone, Serialize, Deserialize)]
#[serde(try_from = "u8")]
struct Seal(u8);

impl TryFrom<u8> for Seal {
    type Error = &'static str;

    fn try_from(number: u8) -> Result<Self, Self::Error> {
        if number == 42 { Ok(Self(number)) } else { Err("a seal is 42") }
    }
}

macro_rules! components {
    ($($type:ty = $name:literal),*) => {$(
        impl Component for $type {
            const NAME: &str = $name;
        }
    )*};
}

components!(Hull = "hull", Mood = "class", Taps = "taps", Roll = "2-roll", Seal = "components");

impl Game for Oddities {
    const NAME: &str = "oddities";
    const SCENARIO: &str = include_str!("scenario.toml");
    type Input = Controls;
    type Message = Order;
    type Notice = Notice;
    type Signal = ();

    fn register(&self, registry: &mut Registry) {
        registry
            .add::<Hull>(Audience::Everyone)
            .add::<Mood>(Audience::Everyone)
            .add::<Seal>(Audience::Everyone)
            .add::<Roll>(Audience::Everyone);
        if self.is_upgraded {
            registry
                .add::<UpgradedTaps>(Audience::Owner)
                .upgrade(|old: Taps| UpgradedTaps { has_tapped: old.0 > 0 });
        } else {
            registry.add::<Taps>(Audience::Owner);
        }
    }

    fn joined(&self, world: &mut World<Self>, player: PlayerId) -> Outcome {
        let ship = world.launch(player)?;
        world.insert(ship, Hull { points: 100 })?;
        world.insert(ship, Mood::Middling)?;
        world.insert(ship, Seal(42))?;
        call_roll(world)
    }

    fn left(&self, world: &mut World<Self>, player: PlayerId) -> Outcome {
        world.bodies_of(player).into_iter().try_for_each(|body| world.despawn(body))?;
        call_roll(world)
    }

    fn input(&self, world: &mut World<Self>, player: PlayerId, controls: Controls) -> Outcome {
        if !self.is_upgraded {
            world.get_or_default::<Taps>(player)?.0 += u32::from(controls.fire);
        }
        Ok(())
    }

    fn allow_spectator(&self, _: &World<Self>, _: Option<&str>) -> bool {
        true
    }

    fn allow_view(&self, _: &World<Self>, _: PlayerId, view: View) -> Option<View> {
        Some(view)
    }

    fn message(&self, world: &mut World<Self>, player: PlayerId, order: Order) -> Outcome {
        let ship = world.ship(player).map(|ship| (ship.id(), ship.motion())).ok_or("there is no ship");
        let notice = match order {
            Order::Hit(points) => {
                let hull = world.get_mut::<Hull>(ship?.0).ok_or("there is no hull")?;
                hull.points = hull.points.saturating_sub(points);
                Notice::Hull(hull.points)
            }
            Order::Compare(theirs) => {
                Notice::Compared { is_same: *theirs == sample(), sample: sample().into() }
            }
            Order::Report => {
                let Motion { velocity_mm_s, angle, spin_rad_s, .. } = ship?.1;
                Notice::Moving {
                    forward_m_s: velocity_mm_s.as_dvec2().dot(angle.direction()) / 1e3,
                    spin_rad_s,
                }
            }
            Order::Refit => {
                let (body, shape) = (ship?.0, Shape::rectangle(20_000, 4_000));
                world.remove::<Mood>(body);
                return Ok(world.apply(Command::SetShape { body, shape, mass: Mass::Kg(1e4) })?);
            }
            Order::Scuttle => {
                world.despawn(ship?.0)?;
                Notice::Scuttled(ship?.0)
            }
            Order::Dismiss => return Ok(world.dismiss(player, "as you asked")?),
        };
        Ok(world.tell(player, &notice)?)
    }
}

fn call_roll(world: &mut World<Oddities>) -> Outcome {
    let mut names: Vec<_> =
        world.present().into_iter().filter_map(|it| Some(world.player(it)?.name.to_string())).collect();
    names.sort();
    Ok(world.insert(Holder::Node, Roll(names))?)
}

fn main() -> std::process::ExitCode {
    stigma_server::main(Oddities { is_upgraded: std::env::var_os("ODDITIES_IS_UPGRADED").is_some() })
}
