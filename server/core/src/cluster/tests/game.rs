//! A game in which nothing is ever made or destroyed, and all keeps crossing borders.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::error::Error;
use crate::prelude::*;
use crate::runtime::{GameRuntime, GameSource};

pub(super) const BODIES: u64 = 12;
pub(super) const COINS_EACH: u64 = 100;
/// After this tick no more coins change hands.
pub(super) const LAST_TRADE_TICK: u64 = 70;

/// Bodies swarm round a planet at the corner of three regions, warp now and then, and pay each other by letter.
struct Bazaar {
    knows_badges: bool,
    last_trade_tick: u64,
}

/// What only a later build knows.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Badge;

/// It makes a body as large to send as a test needs.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Cargo(pub(super) String);

impl Component for Cargo {
    const NAME: &str = "cargo";
}

impl Component for Badge {
    const NAME: &str = "badge";
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Purse(pub(super) u64);

impl Component for Purse {
    const NAME: &str = "purse";
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) enum Signal {
    Act,
    Coin,
    /// A coin that a node keeps for a body, since a tick.
    Escrow(BodyId, u64),
    /// Has a body become a player's, and make another of theirs.
    Gift(PlayerId),
    /// For the universe: this body has paid a coin.
    Traded(BodyId),
}

/// A node's: how many coins its bodies have paid.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Trades(pub(super) u64);

impl Component for Trades {
    const NAME: &str = "trades";
}

/// The universe's.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Ledger {
    pub(super) trades: u64,
    /// It depends on the order of all of them.
    digest: u64,
}

impl Component for Ledger {
    const NAME: &str = "ledger";
}

impl Component for Signal {
    const NAME: &str = "signal";
}

impl Game for Bazaar {
    const NAME: &str = "bazaar";
    const SCENARIO: &str = r#"
        universe.tick_rate = 20
        body = [
            { shape.circle = 4, mass = 2e15, gravity = true, restitution = 1, name = "sun" },
            { shape.box = [2, 1], position = [0, 70], velocity = [-44, 0], name = "a" },
            { shape.box = [2, 1], position = [0, 73], velocity = [-44, 0], name = "b" },
            { shape.box = [1, 1], position = [-60, 0], velocity = [0, 47], force = [3, 0], friction = 0.5 },
            { shape.box = [1, 1], position = [-59, 0], velocity = [0, 47], force = [-3, 0], friction = 0.5 },
        ]
        field = [{ shape.circle = 2, restitution = 0.6, count = 7, area.ring = [20, 50], orbit = "sun", scatter = 15 }]
        joint = [{ type = "rod", bodies = ["a", "b"] }]
        command = [{ tick = 60, body = "a", impulse = [0, 5] }]
    "#;
    type Input = ();
    type Message = ();
    type Notice = ();
    type Signal = Signal;

    fn register(&self, registry: &mut Registry) {
        registry.add::<Purse>(Audience::Nobody);
        registry.add::<Cargo>(Audience::Nobody);
        registry.add::<Trades>(Audience::Nobody).add::<Ledger>(Audience::Everyone);
        if self.knows_badges {
            registry.add::<Badge>(Audience::Nobody);
        }
    }

    fn start(&self, world: &mut World<Self>) -> Outcome {
        let has_sun = world.named("sun").is_some();
        for body in (1..=BODIES).map(BodyId).filter(|_| has_sun) {
            world.insert(body, Purse(COINS_EACH))?;
            world.set_timer(body, body.0, &Signal::Act)?;
        }
        Ok(())
    }

    fn inherit(&self, world: &mut World<Self>, estate: &mut Estate) -> Outcome {
        world.get_or_default::<Trades>(Holder::Node)?.0 += estate.take().map_or(0, |Trades(count)| count);
        Ok(())
    }

    fn joined(&self, world: &mut World<Self>, player: PlayerId) -> Outcome {
        world.apply(Command::SetOwner { body: BodyId(player.0), owner: Some(player) })?;
        Ok(world.board(player, BodyId(player.0))?)
    }

    fn signal(&self, world: &mut World<Self>, holder: Holder, signal: Signal) -> Outcome {
        if let Signal::Escrow(body, _) = signal {
            return Ok(world.send(body, &Signal::Coin)?);
        }
        if let Signal::Traded(BodyId(body)) = signal {
            let ledger = world.get_or_default::<Ledger>(holder)?;
            (ledger.trades, ledger.digest) =
                (ledger.trades + 1, ledger.digest.wrapping_mul(31).wrapping_add(body));
        }
        let Holder::Body(body) = holder else { return Ok(()) };
        if let Signal::Gift(player) = signal {
            let mut spec = BodySpec::new(Shape::circle(500));
            spec.position_mm = I64Vec2::new(-900_000, 0);
            spec.owner = Some(player);
            world.spawn(spec)?;
            return Ok(world.apply(Command::SetOwner { body, owner: Some(player) })?);
        }
        let Purse(coins) = world.get(body).ok_or("it has no purse")?;
        if matches!(signal, Signal::Coin) {
            return Ok(world.insert(body, Purse(coins + 1))?);
        }
        let mut random = world.random(body);
        if world.tick() < self.last_trade_tick {
            world.set_timer(body, 10 + random.below(15), &Signal::Act)?;
            if self.last_trade_tick > LAST_TRADE_TICK && random.chance(0.3) {
                world.set_timer(Holder::Node, 60, &Signal::Escrow(body, world.tick()))?;
            } else {
                world.send(BodyId(1 + random.below(BODIES)), &Signal::Coin)?;
            }
            world.insert(body, Purse(coins - 1))?;
            world.get_or_default::<Trades>(Holder::Node)?.0 += 1;
            world.send(Holder::Universe, &Signal::Traded(body))?;
        }
        if body != BodyId(1) && random.chance(0.1) {
            let position_mm = (random.angle().direction() * random.between(3e4..9e4)).as_i64vec2();
            world.apply(Command::Teleport { body, position_mm, angle: Angle::default() })?;
        }
        Ok(())
    }
}

pub(super) fn start(source: GameSource) -> Result<GameRuntime, Error> {
    GameRuntime::start(Arc::new(Bazaar { knows_badges: false, last_trade_tick: LAST_TRADE_TICK }), source)
}

pub(super) fn start_later_build(source: GameSource) -> Result<GameRuntime, Error> {
    GameRuntime::start(Arc::new(Bazaar { knows_badges: true, last_trade_tick: LAST_TRADE_TICK }), source)
}

/// It trades for long enough for nodes to come and go, and leaves coins in their timers.
pub(super) fn start_long(source: GameSource) -> Result<GameRuntime, Error> {
    GameRuntime::start(Arc::new(Bazaar { knows_badges: false, last_trade_tick: 400 }), source)
}
