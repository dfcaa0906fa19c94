//! Telling a command that was refused from one that has failed half done.

use stigma_server::Error;

use super::*;

type Work = fn(&mut World<Shop>, PlayerId) -> Outcome;

/// Its one command does some work and then fails.
struct Shop(Work);

#[derive(Clone, Default, Serialize, Deserialize)]
struct Wallet(u32);

impl Component for Wallet {
    const NAME: &str = "wallet";
}

const ROCK: BodyId = BodyId(1);

impl Game for Shop {
    const NAME: &str = "shop";
    const SCENARIO: &str = "body = [{ shape.circle = 1, components.wallet = 5 }]";
    type Input = ();
    type Message = ();
    type Notice = ();
    type Signal = Bell;

    fn register(&self, registry: &mut Registry) {
        registry.add::<Wallet>(Audience::Nobody);
    }

    fn command(&self, world: &mut World<Self>, command: &mut BackendCommand) -> Outcome {
        self.0(world, command.player().unwrap())?;
        command.parse::<u8>()?;
        Err("no".into())
    }
}

fn fail_after(work: Work, command: i32) -> (Error, Simulation<Shop>) {
    let mut game = Simulation::new(Shop(work)).unwrap();
    game.join("ada").unwrap();
    (game.command("key", Some("ada"), &command).unwrap_err(), game)
}

#[test]
fn a_hook_that_has_only_looked_has_refused() {
    let looks: [Work; 7] = [
        |_, _| Ok(()),
        |world, ada| Ok(world.get_or_default::<Wallet>(ada).map(drop)?),
        |world, _| Ok(world.get_mut::<Wallet>(ROCK).map(|it| it.0 = 5).ok_or("")?),
        |world, _| {
            world.each_mut(|_, _, _: &mut Wallet| {});
            Ok(())
        },
        |world, _| Ok(world.despawn(BodyId(9))?),
        |world, ada| Ok(world.cancel_timer(ada, &Bell(1)).then_some(()).ok_or("")?),
        |world, ada| Ok(world.tell(ada, &())?),
    ];
    for (number, look) in looks.into_iter().enumerate() {
        let (error, game) = fail_after(look, 1);
        assert!(matches!(error, Error::Refused(_)), "{number}: {error}");
        assert!(!game.world().has::<Wallet>(game.world().present()[0]), "{number}");
    }
}

#[test]
fn a_hook_that_has_changed_anything_is_half_done_whatever_its_error() {
    let changes: [Work; 13] = [
        |world, ada| Ok(world.get_or_default::<Wallet>(ada).map(|it| it.0 += 1)?),
        |world, ada| Ok(world.insert(ada, Wallet(0))?),
        |world, _| Ok(world.remove::<Wallet>(ROCK).map(drop).ok_or("")?),
        |world, _| {
            world.each_mut(|_, _, it: &mut Wallet| it.0 += 1);
            Ok(())
        },
        |world, _| Ok(world.despawn(ROCK)?),
        |world, _| Ok(world.stow(ROCK).map(drop)?),
        |world, ada| Ok(world.launch(ada).map(drop)?),
        |world, ada| Ok(world.board(ada, ROCK)?),
        |world, ada| Ok(world.dismiss(ada, "")?),
        |world, ada| Ok(world.set_timer(ada, 1, &Bell(1))?),
        |world, ada| Ok(world.send(ada, &Bell(1))?),
        |world, ada| Ok(world.when_durable(ada, &Bell(1))?),
        |world, _| Ok(world.emit(&1)?),
    ];
    for (number, change) in changes.into_iter().enumerate() {
        // The second cannot be parsed.
        for command in [1, -1] {
            let (error, mut game) = fail_after(change, command);
            let again = game.command("key", Some("ada"), &command).unwrap_err();
            assert!(matches!((&error, again), (Error::HalfDone(_), Error::HalfDone(_))), "{number}: {error}");
        }
    }
}
