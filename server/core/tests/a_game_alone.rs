//! A game and its tests need only this crate.

use serde::{Deserialize, Serialize};
use stigma_core::prelude::*;
use stigma_core::{Error, check_determinism};

/// Each player gets a ship, and a coin for each message.
struct Mint;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Coins(u64);

impl Component for Coins {
    const NAME: &str = "coins";
}

impl Game for Mint {
    const NAME: &str = "mint";
    const SCENARIO: &str = "body = [{ shape.circle = 5, position = [200, 0] }]";
    type Input = ();
    type Message = ();
    type Notice = u64;
    type Signal = ();

    fn register(&self, registry: &mut Registry) {
        registry.add::<Coins>(Audience::Everyone);
    }

    fn joined(&self, world: &mut World<Self>, player: PlayerId) -> Outcome {
        world.launch(player)?;
        Ok(())
    }

    fn message(&self, world: &mut World<Self>, player: PlayerId, (): ()) -> Outcome {
        let Coins(coins) = world.get_or_default(player)?;
        *coins += 1;
        let coins = *coins;
        Ok(world.tell(player, &coins)?)
    }
}

#[test]
fn it_is_played_saved_and_loaded() -> Result<(), Error> {
    let mut game = Simulation::new(Mint)?;
    let ada = game.join("Ada")?;
    game.send_message(ada, &())?;
    game.run(8)?;
    assert_eq!(game.take_notices(ada), [1]);

    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("mint.save");
    game.save(&path)?;
    let loaded = Simulation::load(Mint, &path)?;
    assert_eq!(loaded.world().get(ada), Some(Coins(1)));
    assert_eq!(loaded.world().hash(), game.world().hash());
    Ok(())
}

#[test]
fn only_the_newest_65_536_notices_are_kept_for_a_player() -> Result<(), Error> {
    let mut game = Simulation::new(Mint)?;
    let ada = game.join("Ada")?;
    for _ in 0..2 {
        (0..32_770).try_for_each(|_| game.send_message(ada, &()))?;
        game.step()?;
    }
    assert!(game.take_notices(ada).into_iter().eq(5..=65_540));
    Ok(())
}

#[test]
fn two_runs_agree() -> Result<(), Error> {
    let script = |game: &mut Simulation<Mint>| match game.world().present().first() {
        Some(&player) => game.steer(player, Helm::new(1.0, 0.0, 0.1)),
        None => game.join("Ada").map(drop),
    };
    check_determinism(Mint, Mint::SCENARIO, 64, script)
}
