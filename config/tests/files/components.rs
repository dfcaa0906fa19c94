//! A game's own components and reactions.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use stigma_config::Scenario;
use stigma_zones::*;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Hold {
    tonnes: u16,
    heat: f32,
    goods: BTreeMap<u8, Good>,
    port: Option<(i64, String)>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Good {
    Ore,
    Fuel { litres: u32 },
}

impl Component for Hold {
    const NAME: &str = "hold";

    fn validate(&self) -> Result<(), String> {
        if self.heat < 100.0 { Ok(()) } else { Err("the hold is too hot".into()) }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Beacon;

impl Component for Beacon {
    const NAME: &str = "beacon";
}

struct Phase;

impl React for Phase {
    fn priority(&self) -> i32 {
        1
    }

    fn react(&self, _: &Meeting) -> Verdict {
        Verdict::default()
    }
}

fn parse(text: &str) -> Result<Scenario, stigma_config::Error> {
    let mut registry = Registry::new();
    registry.add::<Hold>(Audience::Nobody).add::<Beacon>(Audience::Nobody).add_reaction("phase", Phase);
    Scenario::parse_with("game.toml", text, registry)
}

#[test]
fn components_reach_the_node_bodies_fields_emitters_and_commands() {
    let scenario = parse(
        r#"
        [node.components.hold]
        heat = 3
        port = [-4, "Lantern"]
        goods = { 1 = "ore", 2 = { fuel = { litres = 1e3 } } }

        [kind.barge]
        shape.circle = 1
        reaction = "phase"
        layer = "barges"
        components = { hold.tonnes = 5, beacon = {} }

        [[body]]
        kind = "barge"
        name = "flagship"
        gravity = true
        components.hold.tonnes = 6

        [[field]]
        kind = "barge"
        count = 2
        area.ring = [50, 90]
        orbit = "flagship"

        [[emitter]]
        kind = "barge"
        position = [500, 0]
        lifetime = 9

        [[command]]
        tick = 0
        body = "flagship"
        components.hold.tonnes = 7
        remove_components = ["beacon"]
        "#,
    )
    .unwrap();
    let mut universe = scenario.build().unwrap();
    let goods = [(1, Good::Ore), (2, Good::Fuel { litres: 1000 })].into();
    let node = Hold { tonnes: 0, heat: 3.0, goods, port: Some((-4, "Lantern".into())) };
    assert_eq!(universe.get(Holder::Node), Some(node));
    scenario.emitters()[0].emit(&mut universe).unwrap();
    let tonnes =
        |universe: &Universe| [1, 2, 3, 4].map(|id| universe.get::<Hold>(BodyId(id)).unwrap().tonnes);
    assert_eq!((tonnes(&universe), universe.having::<Beacon>().len()), ([6, 5, 5, 5], 4));
    universe.step();
    assert_eq!((tonnes(&universe), universe.having::<Beacon>().len()), ([7, 5, 5, 5], 3));

    let (name, barge) = scenario.kinds().next().unwrap();
    assert_eq!((name, Some(barge.reaction)), ("barge", universe.registry().reaction("phase")));
    assert_eq!(scenario.layers().last(), Some(("barges", barge.layer)));
}

#[test]
fn a_mistake_in_a_component_names_its_line_and_a_mend() {
    for (text, line, complaint) in [
        ("[node.components.hodl]", 1, "did you mean `hold`"),
        ("[node.components.hold]\nheat = 1\ntonne = 1", 3, "did you mean `tonnes`"),
        ("[node.components.hold]\nheat = 1\ntonnes = 70000", 3, "expected u16"),
        ("[node.components.hold]\ntonnes = 1.5", 2, "a whole number"),
        ("[node.components.hold]\nheat = nan", 2, "finite"),
        ("[node.components.hold]\nheat = 500", 1, "too hot"),
        ("[node.components.hold]\nport = [1, 'a', 2]", 2, "1 too many"),
        ("[node.components.hold.goods]\n1 = 'ore'\n2 = 'oar'", 3, "one of ore, fuel"),
        ("[node.components.hold.goods]\n1 = 'ore'\n2.fuel = {}", 3, "missing field `litres`"),
        ("[node.components.hold.goods]\n1.fuel = { litres = 1, liters = 2 }", 2, "did you mean `litres`"),
        ("[node.components.hold.goods]\nfirst = 'ore'", 2, "expected u8"),
        ("[node.components]\nbeacon = true", 2, "write {}"),
        ("[[body]]\nshape.circle = 1\nreaction = 'phaze'", 3, "did you mean `phase`"),
    ] {
        let error = parse(text).unwrap_err();
        let told = format!("{error} {}", miette::Diagnostic::help(&error).unwrap());
        assert!(error.line() == Some(line) && told.contains(complaint), "{text}\n{told}");
    }
}
