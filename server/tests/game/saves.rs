//! A save, loaded by the same build and by later ones.

use std::path::PathBuf;

use stigma_server::zones::{Meeting, React, Verdict};
use tempfile::TempDir;

use super::*;

/// One build of a game, which differs from the others in what it registers.
struct Build(fn(&mut Registry) -> &mut Registry);

macro_rules! component {
    ($type:ident($($field:ty),*), $name:literal, $version:literal) => {
        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
        struct $type($($field),*);

        impl Component for $type {
            const NAME: &str = $name;
            const VERSION: u32 = $version;
        }
    };
}

component!(OldFuel(u8), "fuel", 1);
component!(Fuel(u32, bool), "fuel", 2);
component!(Flag(u8), "flag", 1);
component!(Crew(u8), "crew", 1);

struct Rule(fn(&mut Verdict));

impl React for Rule {
    fn priority(&self) -> i32 {
        0
    }

    fn react(&self, _: &Meeting) -> Verdict {
        let mut verdict = Verdict::default();
        self.0(&mut verdict);
        verdict
    }
}

const EAT: Rule = Rule(|verdict| verdict.removes_other = true);
const GHOST: Rule = Rule(|verdict| verdict.passes = true);

impl Game for Build {
    const NAME: &str = "builds";
    type Input = ();
    type Message = ();
    type Notice = ();
    type Signal = ();

    fn register(&self, registry: &mut Registry) {
        self.0(registry);
    }

    fn restarted(&self, world: &mut World<Self>) -> Outcome {
        Ok(world.insert(BodyId(1), Crew(4))?)
    }
}

fn saved<G: Game>(game: &Simulation<G>) -> (TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("game.save");
    game.save(&path).unwrap();
    (folder, path)
}

fn first_build() -> (TempDir, PathBuf) {
    let scenario = r#"
        kind.tank = { shape.circle = 1, components = { fuel = 9, flag = 1 } }
        body = [
            { kind = "tank", components.fuel = 7, reaction = "eat" },
            { shape.circle = 1, position = [5, 0], velocity = [-10, 0] },
        ]
    "#;
    let build = Build(|it| {
        it.add::<OldFuel>(Audience::Nobody).add::<Flag>(Audience::Nobody).add_reaction("eat", EAT)
    });
    saved(&Simulation::with_scenario(build, scenario).unwrap())
}

fn with_new_fuel(registry: &mut Registry) -> &mut Registry {
    registry.add::<Fuel>(Audience::Nobody).upgrade(|OldFuel(tonnes)| Fuel(u32::from(tonnes) * 1000, true))
}

#[test]
fn a_later_build_adds_drops_and_migrates_components_and_keeps_reactions_by_name() {
    let later = Build(|it| {
        with_new_fuel(it.add::<Crew>(Audience::Nobody).retire("flag"))
            .add_reaction("ghost", GHOST)
            .add_reaction("eat", EAT)
    });
    let mut game = Simulation::load(later, &first_build().1).unwrap();
    game.restart().unwrap();
    let world = game.world_mut();
    assert_eq!((world.get(BodyId(1)), world.get(BodyId(1))), (Some(Fuel(7000, true)), Some(Crew(4))));
    let mut tank = world.kind("tank").unwrap();
    tank.position_mm.y = 99_000;
    let tank = world.spawn(tank).unwrap();
    assert_eq!(world.get(tank), Some(Fuel(9000, true)));
    game.run(64).unwrap();
    assert!(game.world().body(BodyId(2)).is_none());
}

#[test]
fn what_a_later_build_cannot_read_is_refused_and_named() {
    let (_folder, path) = first_build();
    let builds: [(Build, &str); 3] = [
        (Build(|it| with_new_fuel(it).add_reaction("eat", EAT)), "flag"),
        (Build(|it| it.add::<Fuel>(Audience::Nobody).retire("flag").add_reaction("eat", EAT)), "fuel"),
        (Build(|it| with_new_fuel(it).retire("flag").add_reaction("ghost", GHOST)), "\"eat\""),
    ];
    for (build, phrase) in builds {
        let why = Simulation::load(build, &path).unwrap_err().to_string();
        assert!(why.contains(phrase) && why.contains("game.save"), "{why}");
    }
    let why = Simulation::load(Scripted(|_, _| Ok(())), &path).unwrap_err().to_string();
    assert!(why.contains("\"builds\""), "{why}");
}

#[test]
fn players_timers_random_numbers_and_ids_go_on_as_if_nothing_had_happened() {
    let hook: Hook = |world, line| {
        if line == "joined" {
            world.launch(world.present()[0])?;
        }
        if matches!(line, "start" | "signal 1") {
            let ticks = 1 + world.random(Holder::Node).below(4);
            world.set_timer(Holder::Node, ticks, &Bell(1))?;
            world.when_durable(Holder::Node, &Bell(2))?;
            let mut spec = BodySpec::new(Shape::circle(100));
            spec.position_mm = I64Vec2::new(world.tick() as i64 * 3000, 50_000);
            let body = world.spawn(spec)?;
            if ticks < 3 {
                world.despawn(body)?;
            }
        }
        Ok(())
    };
    let [mut whole, mut cut] = [(); 2].map(|()| {
        let mut game = Simulation::with_scenario(Scripted(hook), "").unwrap();
        let ada = game.join("Ada").unwrap();
        game.steer(ada, Helm::new(1.0, 0.5, 0.2)).unwrap();
        game
    });
    for _ in 0..20 {
        cut = Simulation::load(Scripted(hook), &saved(&cut).1).unwrap();
        whole.step().and(cut.step()).unwrap();
        assert_eq!(whole.world().differences(cut.world()), []);
    }
    assert!(cut.world().bodies().len() > 2);
}

#[test]
fn with_no_store_a_tick_is_durable_once_it_has_been_stepped() {
    let mut game = idle("body = [{ shape.circle = 1 }]");
    let world = game.world_mut();
    world.when_durable(BodyId(1), &Bell(1)).and(world.when_durable(Holder::Node, &Bell(2))).unwrap();
    world.despawn(BodyId(1)).unwrap();
    game.run(2).unwrap();
    let Log(lines, _) = game.world().get(Holder::Node).unwrap();
    assert_eq!(lines.iter().filter(|line| line.contains("signal")).collect::<Vec<_>>(), ["1 signal 2"]);

    let asked = std::iter::repeat_with(|| game.world_mut().when_durable(Holder::Node, &Bell(0)));
    assert_eq!(asked.take(20_000).take_while(Result::is_ok).count(), 16_384);
}
