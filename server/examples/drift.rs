//! The smallest game: each player gets a ship.

use stigma_server::prelude::*;

struct Drift;

impl Game for Drift {
    const NAME: &str = "drift";
    type Input = ();
    type Message = ();
    type Notice = ();
    type Signal = ();

    fn joined(&self, world: &mut World<Self>, player: PlayerId) -> Outcome {
        world.launch(player)?;
        Ok(())
    }

    fn left(&self, world: &mut World<Self>, player: PlayerId) -> Outcome {
        for body in world.bodies_of(player) {
            world.despawn(body)?;
        }
        Ok(())
    }
}

fn main() -> std::process::ExitCode {
    stigma_server::main(Drift)
}
