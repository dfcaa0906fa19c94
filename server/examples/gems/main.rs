//! Gems: fly through them, and spend them on a better engine.

use serde::{Deserialize, Serialize};
use stigma_server::prelude::*;

#[derive(Clone, Serialize, Deserialize)]
struct Gem {
    worth: u32,
}

impl Component for Gem {
    const NAME: &str = "gem";
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Purse(u32);

impl Component for Purse {
    const NAME: &str = "purse";
}

#[derive(Default, Serialize, Deserialize)]
struct Controls {
    dash: bool,
}

#[derive(Serialize, Deserialize)]
enum Request {
    BuyEngine,
}

#[derive(Clone, Serialize, Deserialize)]
enum Signal {
    DashReady,
    Regrow(BodyId),
}

impl Component for Signal {
    const NAME: &str = "signal";
}

struct Gems;

impl Game for Gems {
    const NAME: &str = "gems";
    const SCENARIO: &str = include_str!("gems.toml");
    type Input = Controls;
    type Message = Request;
    type Notice = String;
    type Signal = Signal;

    fn register(&self, registry: &mut Registry) {
        registry.add::<Gem>(Audience::Everyone).add::<Purse>(Audience::Owner);
        registry.add::<Shy>(Audience::Nobody).add_layer("ships", SHIPS);
    }

    fn joined(&self, world: &mut World<Self>, player: PlayerId) -> Outcome {
        world.get_or_default::<Purse>(player)?;
        world.launch(player)?;
        Ok(())
    }

    fn left(&self, world: &mut World<Self>, player: PlayerId) -> Outcome {
        for body in world.bodies_of(player) {
            world.despawn(body)?;
        }
        Ok(())
    }

    fn event(&self, world: &mut World<Self>, event: &Event) -> Outcome {
        if let Event::TriggerEnter { trigger, body } = *event
            && let Some(Gem { worth }) = world.get(trigger)
            && let Some(player) = world.last_owner(body)
        {
            world.despawn(trigger)?;
            world.get_or_default::<Purse>(player)?.0 += worth;
            world.set_timer(Holder::Node, world.ticks(10.0), &Signal::Regrow(trigger))?;
        }
        Ok(())
    }

    fn signal(&self, world: &mut World<Self>, _: Holder, signal: Signal) -> Outcome {
        if let Signal::Regrow(_) = signal {
            let mut gem = world.kind("gem")?;
            let direction = world.random(Holder::Node).angle().direction();
            gem.position_mm = (direction * 500_000.0).as_i64vec2();
            world.spawn(gem)?;
        }
        Ok(())
    }

    fn input(&self, world: &mut World<Self>, player: PlayerId, controls: Controls) -> Outcome {
        let Some(ship) = world.ship(player) else { return Ok(()) };
        let (body, impulse_n_s) = (ship.id(), ship.motion().angle.direction() * 50.0 * ship.mass_kg());
        if controls.dash && world.ticks_left(body, &Signal::DashReady).is_none() {
            world.apply(Command::Impulse { body, impulse_n_s })?;
            world.set_timer(body, world.ticks(3.0), &Signal::DashReady)?;
        }
        Ok(())
    }

    fn message(&self, world: &mut World<Self>, player: PlayerId, Request::BuyEngine: Request) -> Outcome {
        let Some(ship) = world.ship(player).map(|ship| ship.id()) else { return Ok(()) };
        let Purse(gems) = world.get(player).unwrap_or_default();
        let left = gems.checked_sub(20).ok_or("An engine costs 20.")?;
        world.insert(player, Purse(left))?;
        world.get_or_default::<Handling>(ship)?.acceleration_m_s2 += 10.0;
        Ok(())
    }

    fn refusal(&self, why: String) -> Option<String> {
        Some(why)
    }

    fn before_physics(&self, world: &mut World<Self>) -> Outcome {
        flee(world)
    }
}

/// A gem that runs from ships.
#[derive(Clone, Serialize, Deserialize)]
struct Shy {
    sight_mm: i64,
}

impl Component for Shy {
    const NAME: &str = "shy";
}

const SHIPS: Layer = Layer::new(1).unwrap();

fn flee(world: &mut World<Gems>) -> Outcome {
    world.system::<(&Shy, &mut Gem)>("flee").par_for_each(|me, (shy, mut gem), cx| {
        let ships = cx.nearest(me.position_mm(), shy.sight_mm, 1, Filter::new().in_layers(SHIPS))?;
        let Some(ship) = ships.first() else { return Ok(()) };
        cx.apply(Command::SetVelocity { body: me.id(), velocity_mm_s: (ship.normal * 30_000.0).as_ivec2() });
        if cx.random().chance(0.01) {
            gem.worth += 1;
        }
        Ok(())
    })
}

fn main() -> std::process::ExitCode {
    stigma_server::main(Gems)
}

#[test]
fn a_dash_through_the_ruby_pays_for_one_engine() -> Result<(), stigma_server::Error> {
    let mut game = Simulation::new(Gems)?;
    let ada = game.join("Ada")?;
    game.set_input(ada, &Controls { dash: true })?;
    game.run(48)?;
    assert_eq!(game.world().get(ada), Some(Purse(25)));

    game.send_message(ada, &Request::BuyEngine)?;
    game.send_message(ada, &Request::BuyEngine)?;
    assert_eq!(game.world().get(ada), Some(Purse(5)));
    assert_eq!(game.take_notices(ada), ["An engine costs 20."]);
    Ok(())
}

#[test]
fn a_shy_gem_runs_from_a_ship() -> Result<(), stigma_server::Error> {
    let mut game = Simulation::new(Gems)?;
    game.join("Ada")?;
    game.run(64)?;
    let opal = game.world().named("The Shy Opal").unwrap();
    assert!(opal.position_mm().x < -55_000);
    Ok(())
}

#[test]
fn two_runs_agree() -> Result<(), stigma_server::Error> {
    let script = |game: &mut Simulation<Gems>| match game.world().present().first() {
        Some(&player) => game.steer(player, Helm::new(1.0, 0.0, 0.1)),
        None => game.join("Ada").map(drop),
    };
    stigma_server::check_determinism(Gems, Gems::SCENARIO, 1000, script)
}
