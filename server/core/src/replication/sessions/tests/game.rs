//! A game that does as its players tell it.

use serde::{Deserialize, Serialize};

use crate::prelude::*;

pub(super) struct Plain;

#[derive(Serialize, Deserialize)]
pub(super) enum PlayerOrder {
    TellEveryone(String),
    TellPlayers(Vec<PlayerId>, String),
    TellSeeing(BodyId, String),
    Board(Option<BodyId>),
    Dismiss(PlayerId),
    /// Has the player's ship spin at this rate.
    Spin(f64),
}

macro_rules! components {
    ($($type:ident = $name:literal),*) => {$(
        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
        pub(super) struct $type(pub(super) i64);

        impl Component for $type {
            const NAME: &str = $name;
        }
    )*};
}

components!(
    Paint = "paint",
    Cargo = "cargo",
    Secret = "secret",
    Cloak = "cloak",
    Radar = "radar",
    Team = "team",
    Foe = "foe",
    Armour = "armour"
);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Chart(pub(super) Vec<u8>);

impl Component for Chart {
    const NAME: &str = "chart";
}

impl Game for Plain {
    const NAME: &str = "plain";
    type Input = bool;
    type Message = PlayerOrder;
    type Notice = String;
    type Signal = ();

    fn register(&self, registry: &mut Registry) {
        registry
            .add::<Paint>(Audience::Everyone)
            .add::<Cargo>(Audience::Owner)
            .add::<Secret>(Audience::Nobody);
        registry
            .add::<Cloak>(Audience::Nobody)
            .add::<Radar>(Audience::Nobody)
            .add::<Chart>(Audience::Everyone)
            .add::<Team>(Audience::Chosen)
            .add::<Foe>(Audience::Nobody)
            .add_for_parts::<Armour>(Audience::Everyone);
    }

    fn joined(&self, world: &mut World<Self>, player: PlayerId) -> Outcome {
        match &*world.player(player).unwrap().name {
            "banned" => Err("you are banned".into()),
            "spectator" => Ok(()),
            _ => Ok(world.launch(player).map(drop)?),
        }
    }

    fn left(&self, world: &mut World<Self>, player: PlayerId) -> Outcome {
        Ok(world.bodies_of(player).into_iter().try_for_each(|body| world.despawn(body))?)
    }

    fn message(&self, world: &mut World<Self>, player: PlayerId, order: PlayerOrder) -> Outcome {
        Ok(match order {
            PlayerOrder::TellEveryone(text) => world.tell(Recipients::Everyone, &text),
            PlayerOrder::TellPlayers(players, text) => world.tell(players, &text),
            PlayerOrder::TellSeeing(body, text) => world.tell(Recipients::Seeing(body), &text),
            PlayerOrder::Board(body) => world.board(player, body),
            PlayerOrder::Dismiss(other) => world.dismiss(other, "goodbye"),
            PlayerOrder::Spin(spin_rad_s) => {
                world.apply(Command::SetSpin { body: world.bodies_of(player)[0], spin_rad_s })
            }
        }?)
    }

    /// With a radar a player sees only round their ship, and only so far. One of no range stands for the default.
    fn allow_view(&self, world: &World<Self>, player: PlayerId, view: View) -> Option<View> {
        let Some(Radar(range_mm)) = world.get(player) else { return Some(view) };
        if range_mm == 0 {
            return world.standard_view(player, view);
        }
        (view.centre == Centre::Ship).then(|| View::new(Centre::Ship, view.range_mm.min(range_mm)))
    }

    fn hides(&self, world: &World<Self>, _: PlayerId, body: BodyId) -> bool {
        world.has::<Cloak>(body)
    }

    fn rank(&self, world: &World<Self>, _: PlayerId) -> Vec<BodyId> {
        world.having::<Foe>()
    }

    fn shows(&self, world: &World<Self>, player: PlayerId, holder: Holder, _: &str) -> bool {
        world.get::<Team>(player) == world.get(holder)
    }
}
