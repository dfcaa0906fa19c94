//! A small game of which there are two builds, for the tests of a live game.

use serde::{Deserialize, Serialize};
use serde_json::json;
use stigma_server::prelude::*;

use crate::{Coins, Purse};

pub(crate) struct Bank;

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Order {
    Pay(Coins),
    Balance,
    /// Takes the account's ship to this x, in metres.
    Warp(i64),
    /// Gives a kind's mass.
    Weigh(String),
    /// Pays, and then panics.
    Jinx,
    /// Sets a timer that panics.
    Fuse(u64),
    /// Pays, and then fails.
    Bounce(Coins),
    /// Emits this many events of 16 kB.
    Chatter(u32),
}

/// How often a player has pressed their one button.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Taps(u32);

impl Component for Taps {
    const NAME: &str = "taps";
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Fuse;

impl Component for Fuse {
    const NAME: &str = "fuse";
}

impl Game for Bank {
    const NAME: &str = "bank";
    const VERSION: u32 = crate::VERSION;
    type Input = bool;
    /// A deposit in the player's ship.
    type Message = Coins;
    /// What the ship then holds.
    type Notice = Coins;
    type Signal = Fuse;

    fn register(&self, registry: &mut Registry) {
        crate::register(registry.add::<Purse>(Audience::Everyone).add::<Taps>(Audience::Owner));
    }

    fn dialects(&self) -> Vec<Dialect<Self>> {
        crate::dialects()
    }

    /// Only those with an account may watch.
    fn allow_spectator(&self, _: &World<Self>, account: Option<&str>) -> bool {
        account.is_some()
    }

    fn joined(&self, world: &mut World<Self>, player: PlayerId) -> Outcome {
        if world.ship(player).is_none() {
            world.launch(player)?;
        }
        Ok(())
    }

    fn input(&self, world: &mut World<Self>, player: PlayerId, is_pressed: bool) -> Outcome {
        world.get_or_default::<Taps>(player)?.0 += u32::from(is_pressed);
        Ok(())
    }

    fn message(&self, world: &mut World<Self>, player: PlayerId, coins: Coins) -> Outcome {
        let ship = world.ship(player).ok_or("there is no ship")?.id();
        let total = world.get_or_default::<Purse>(ship)?.add(coins);
        Ok(world.tell(Recipients::Everyone, &total)?)
    }

    fn command(&self, world: &mut World<Self>, request: &mut BackendCommand) -> Outcome {
        let holder = request.player().map_or(Holder::Node, Holder::Player);
        match request.parse()? {
            Order::Pay(coins) => {
                let total = world.get_or_default::<Purse>(holder)?.add(coins);
                world.emit(&json!({"paid": request.key()}))?;
                request.answer(&total)?;
            }
            Order::Balance => request.answer(&world.get::<Purse>(holder).unwrap_or_default().0)?,
            Order::Warp(x_m) => {
                let body = request.player().and_then(|it| world.ship(it)).ok_or("there is no ship")?.id();
                let position_mm = I64Vec2::new(x_m * 1000, 0);
                world.apply(Command::Teleport { body, position_mm, angle: Angle::default() })?;
            }
            Order::Weigh(kind) => request.answer(&world.kind(&kind)?.mass)?,
            Order::Jinx => {
                world.insert(holder, Purse::default())?;
                world.emit(&"jinxed")?;
                crate::go_wrong();
            }
            Order::Fuse(ticks) => world.set_timer(holder, ticks, &Fuse)?,
            Order::Bounce(coins) => {
                world.get_or_default::<Purse>(holder)?.add(coins);
                return Err("the cheque has bounced".into());
            }
            Order::Chatter(count) => (0..count).try_for_each(|_| world.emit(&"x".repeat(16_000)))?,
        }
        Ok(())
    }

    fn signal(&self, world: &mut World<Self>, _: Holder, _: Fuse) -> Outcome {
        world.emit(&"burnt")?;
        crate::go_wrong();
        Ok(())
    }
}
