//! The library's API for games, with no network.

mod commands;
#[expect(dead_code, reason = "its `main` is for the example")]
#[path = "../../examples/crews.rs"]
mod crews;
mod determinism;
mod hooks;
mod saves;
mod ships;
mod spaces;
mod systems;
mod tutorial;
mod views;

use serde::{Deserialize, Serialize};
use stigma_server::prelude::*;

type Hook = fn(&mut World<Scripted>, &str) -> Outcome;

/// A game that writes each call of a hook in its log, and then does what a test has asked for.
struct Scripted(Hook);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Log(Vec<String>, #[serde(skip)] u64);

impl Component for Log {
    const NAME: &str = "log";
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Bell(u8);

impl Component for Bell {
    const NAME: &str = "bell";
}

impl Scripted {
    fn call(&self, world: &mut World<Self>, line: String) -> Outcome {
        let tick = world.tick();
        world.get_or_default::<Log>(Holder::Node)?.0.push(format!("{tick} {line}"));
        self.0(world, &line)
    }
}

impl Game for Scripted {
    const NAME: &str = "scripted";
    type Input = Vec<u8>;
    type Message = String;
    type Notice = String;
    type Signal = Bell;

    fn register(&self, registry: &mut Registry) {
        registry.add::<Log>(Audience::Nobody);
    }

    fn start(&self, world: &mut World<Self>) -> Outcome {
        self.call(world, "start".into())
    }

    fn joined(&self, world: &mut World<Self>, _: PlayerId) -> Outcome {
        self.call(world, "joined".into())
    }

    fn left(&self, world: &mut World<Self>, _: PlayerId) -> Outcome {
        self.call(world, "left".into())
    }

    fn input(&self, world: &mut World<Self>, _: PlayerId, input: Vec<u8>) -> Outcome {
        self.call(world, format!("input {input:?}"))
    }

    fn message(&self, world: &mut World<Self>, _: PlayerId, message: String) -> Outcome {
        self.call(world, format!("message {message}"))
    }

    fn signal(&self, world: &mut World<Self>, _: Holder, Bell(number): Bell) -> Outcome {
        self.call(world, format!("signal {number}"))
    }

    fn before_physics(&self, world: &mut World<Self>) -> Outcome {
        self.call(world, format!("before with {} bodies", world.bodies().len()))
    }

    fn event(&self, world: &mut World<Self>, _: &Event) -> Outcome {
        self.call(world, "event".into())
    }

    fn after_physics(&self, world: &mut World<Self>) -> Outcome {
        self.call(world, format!("after {} events", world.events().len()))
    }
}

fn idle(scenario: &str) -> Simulation<Scripted> {
    Simulation::with_scenario(Scripted(|_, _| Ok(())), scenario).unwrap()
}
