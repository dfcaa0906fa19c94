//! Systems: whom they visit, what they can ask for, and that no order or thread changes the result.

use std::sync::Mutex;

use rayon::ThreadPoolBuilder;
use stigma_core::runtime::{GameRuntime, GameSource};
use stigma_core::simulation::find_divergence;
use stigma_server::zones::changes::ChangesMut;
use stigma_server::{Error, check_determinism};

use super::*;

const CROWD: &str =
    "[[field]]\nshape = { circle = 1 }\nlayer = 'bees'\ncount = 300\narea = { circle = 300 }\nscatter = 9";
const BEES: Layer = Layer::new(5).unwrap();

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Honey(u64);

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Queen;

impl Component for Honey {
    const NAME: &str = "honey";
}

impl Component for Queen {
    const NAME: &str = "queen";
}

/// Each body has as much honey as its id, each third is a queen, and the rule is run in each tick.
struct Hive(fn(&mut World<Hive>) -> Outcome);

impl Game for Hive {
    const NAME: &str = "hive";
    const SCENARIO: &str = CROWD;
    type Input = u8;
    type Message = Option<i32>;
    type Notice = String;
    type Signal = Bell;

    fn register(&self, registry: &mut Registry) {
        registry.add::<Honey>(Audience::Everyone).add::<Queen>(Audience::Nobody).add_layer("bees", BEES);
    }

    fn start(&self, world: &mut World<Self>) -> Outcome {
        world.system::<()>("start").for_each(|me, (), cx| {
            cx.insert(me.id(), Honey(me.id().0));
            if me.id().0.is_multiple_of(3) {
                cx.insert(me.id(), Queen);
            }
            Ok(())
        })
    }

    fn before_physics(&self, world: &mut World<Self>) -> Outcome {
        self.0(world)
    }

    fn input(&self, world: &mut World<Self>, player: PlayerId, input: u8) -> Outcome {
        Ok(world.insert(player, Honey(input.into()))?)
    }

    fn message(&self, world: &mut World<Self>, player: PlayerId, message: Option<i32>) -> Outcome {
        if message == Some(404_404) {
            world.despawn(BodyId(404_404))?;
        }
        message.filter(|&it| it < 0).ok_or("that is no debt")?;
        Ok(world.insert(player, Queen)?)
    }

    fn refusal(&self, why: String) -> Option<String> {
        Some(why)
    }

    fn command(&self, world: &mut World<Self>, _: &mut BackendCommand) -> Outcome {
        self.0(world).and(Err("no".into()))
    }
}

fn hive() -> Simulation<Hive> {
    Simulation::new(Hive(|_| Ok(()))).unwrap()
}

/// Uses all that a system can.
fn swarm(world: &mut World<Hive>) -> Outcome {
    world.system::<(&mut Honey, Option<&Queen>)>("swarm").par_for_each(|me, (mut honey, queen), cx| {
        let (mut random, except) = (cx.random(), [me.id()]);
        honey.0 += random.below(3);
        let near = cx.nearest(me.position_mm(), 40_000, 1, Filter::new().in_layers(BEES).except(&except))?;
        let Some(other) = near.first().map(|hit| hit.body).filter(|_| random.chance(0.1)) else {
            return Ok(());
        };
        let ours = honey.0;
        cx.change(other, move |Honey(theirs)| *theirs = (*theirs * 3 + ours) % 1000);
        cx.apply(Command::Impulse { body: other, impulse_n_s: cx.random().angle().direction() });
        cx.set_timer(other, 1 + ours % 7, &Bell(1));
        cx.tell(Recipients::Everyone, &ours.to_string());
        if queen.is_some() {
            cx.despawn(other);
            let mut egg = BodySpec::new(Shape::circle(300)).with_component(&Honey(ours))?;
            (egg.position_mm, egg.layer, egg.parent) =
                (me.world_point_mm(I64Vec2::new(9000, 0)), BEES, Some(me.id()));
            cx.spawn(egg);
        }
        Ok(())
    })
}

#[test]
fn a_system_gives_one_result_on_any_number_of_threads_in_any_order_and_through_a_save() {
    let path = tempfile::NamedTempFile::new().unwrap().into_temp_path();
    let hashes = [1, 2, 7].map(|threads| {
        ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(|| {
            let mut game = Simulation::new(Hive(swarm)).unwrap();
            game.run(20).unwrap();
            if threads == 2 {
                game.save(&path).unwrap();
                game = Simulation::load(Hive(swarm), &path).unwrap();
            }
            game.run(20).unwrap();
            assert!(game.world().next_body_id().0 > 400);
            game.world().hash()
        })
    });
    assert_eq!(hashes, [hashes[0]; 3]);
    check_determinism(Hive(swarm), CROWD, 20, |_| Ok(())).unwrap();
}

#[test]
fn queries_and_filters_choose_the_bodies() {
    fn visited<Q: stigma_server::Query>(system: stigma_server::System<Hive, Q>) -> Vec<u64> {
        let mut ids = Vec::new();
        let all = system.for_each_in_order(|me, _, _| {
            ids.push(me.id().0);
            Ok(())
        });
        all.map(|()| ids).unwrap()
    }
    let mut game = hive();
    let ada = game.join("Ada").unwrap();
    let world = game.world_mut();
    world.insert(ada, Honey(0)).unwrap();
    world.remove::<Honey>(BodyId(3));
    let ids = |wanted: fn(&u64) -> bool| (1..=300).filter(wanted).collect::<Vec<_>>();
    assert_eq!(visited(world.system::<&Honey>("")), ids(|&id| id != 3));
    assert_eq!(visited(world.system::<Option<&mut Honey>>("")), ids(|_| true));
    assert_eq!(visited(world.system::<(&mut Honey, &Queen)>("")), ids(|&id| id != 3 && id % 3 == 0));
    assert_eq!(visited(world.system::<()>("").with::<Queen>().without::<Honey>()), [3]);
    let rows_match =
        world.system::<(Option<&Queen>, &Honey)>("").with_ghosts().par_for_each(|me, (queen, honey), cx| {
            assert_eq!((honey.0, queen.is_some()), (me.id().0, me.id().0 % 3 == 0));
            assert_eq!((me.motion(), me.layer()), (cx.body(me.id()).unwrap().motion(), BEES));
            Ok(())
        });
    rows_match.unwrap();
}

#[test]
fn a_system_reads_the_world_as_it_found_it_and_its_errors_stop_nothing_else() {
    let mut game = hive();
    let world = game.world_mut();
    let outcome = world.system::<&Honey>("pass it on").par_for_each(|me, _, cx| {
        let id = me.id().0;
        cx.insert(me.id(), cx.get::<Honey>(BodyId(id % 300 + 1)).ok_or("it is gone")?);
        cx.despawn(BodyId(7));
        if id % 100 == 0 { Err(format!("at {id}").into()) } else { Ok(()) }
    });
    assert_eq!(outcome.unwrap_err().to_string(), "at 100");
    assert_eq!([6, 7, 300].map(|id| world.get(BodyId(id))), [Some(Honey(7)), None, Some(Honey(1))]);

    let never_was = world.system::<&Queen>("").for_each(|_, _, cx| {
        cx.despawn(BodyId(999));
        Ok(())
    });
    assert_eq!(never_was.unwrap_err().to_string(), "there is no body #999");
    let unregistered = world.system::<&Log>("").for_each(|_, _, _| Ok(()));
    assert_eq!(unregistered.unwrap_err().to_string(), "the component `log` is not registered");
    assert!(world.system::<(&Honey, &mut Honey)>("").for_each(|_, _, _| Ok(())).is_err());
    assert_eq!(world.get(BodyId(6)), Some(Honey(7)));
}

#[test]
#[should_panic = "cannot also look up a body's `honey`"]
fn a_system_cannot_look_up_what_it_writes() {
    let mut game = hive();
    let _ = game.world_mut().system::<&mut Honey>("").with::<Queen>().for_each(|_, _, cx| {
        assert!(cx.has::<Honey>(BodyId(1)));
        cx.get::<Honey>(BodyId(1)).map(drop).ok_or("".into())
    });
}

#[test]
fn a_system_draws_the_streams_that_a_hook_would() {
    let [mut plain, mut game] = [(); 2].map(|()| hive());
    let wanted = [(); 4].map(|()| plain.world_mut().random(BodyId(3)).bits());
    let mut drawn = vec![game.world_mut().random(BodyId(3)).bits()];
    let two = game.world_mut().system::<&Queen>("").for_each_in_order(|me, _, cx| {
        drawn.extend([cx.random().bits(), cx.random().bits()].into_iter().filter(|_| me.id().0 == 3));
        Ok(())
    });
    two.unwrap();
    drawn.push(game.world_mut().random(BodyId(3)).bits());
    assert_eq!(drawn, wanted);
}

#[test]
fn only_what_a_system_writes_is_offered_to_clients_and_digested() {
    use stigma_server::zones::pass::{self, Pass, Selection};

    let digest_of = |gain: u64| {
        let mut universe = stigma_server::zones::Universe::with_registry(
            Default::default(),
            hive().world().registry().clone(),
        )
        .unwrap();
        let spec = BodySpec::new(Shape::circle(1)).with_component(&Honey(0)).unwrap();
        let ids = [(); 4].map(|()| universe.spawn(spec.clone()).unwrap());
        ChangesMut::of(&mut universe).begin_digest();
        pass::begin::<&mut Honey>(&mut universe, &Selection::default()).unwrap();
        Pass::<&mut Honey>::new(&universe, &Selection::default()).for_each(|me, mut honey| {
            if me.id() >= ids[2] && honey.0 == 0 {
                honey.0 += gain;
            }
        });
        pass::end(&mut universe, []);
        // The next body takes the place of one that was written.
        universe.apply(Command::Despawn { body: ids[3] }).unwrap();
        universe.spawn(spec).unwrap();
        assert_eq!(Vec::from_iter(ChangesMut::of(&mut universe).take_components()), [Holder::Body(ids[2])]);
        assert_eq!(ChangesMut::of(&mut universe).take_components().count(), 0);
        ChangesMut::of(&mut universe).take_digest()
    };
    assert!(digest_of(1) == digest_of(1) && digest_of(1) != digest_of(2));
}

#[test]
fn a_command_is_half_done_only_if_its_system_has_changed_a_value() {
    let rewrite = |world: &mut World<Hive>| {
        let gain = world.tick();
        world.system::<&mut Honey>("").for_each(|_, mut honey, _| {
            honey.0 += gain;
            Ok(())
        })
    };
    let mut game = Simulation::new(Hive(rewrite)).unwrap();
    assert!(matches!(game.command("a", None, &()), Err(Error::Refused(_))));
    game.step().unwrap();
    assert!(matches!(game.command("b", None, &()), Err(Error::HalfDone(_))));
}

#[test]
fn the_check_catches_a_system_that_depends_on_its_order() {
    let queue_up = |world: &mut World<Hive>| {
        let turn = Mutex::new(0);
        world.system::<&mut Honey>("").par_for_each(|_, mut honey, _| {
            let mut turn = turn.lock().unwrap();
            *turn += 1;
            honey.set(Honey(*turn));
            Ok(())
        })
    };
    let error = check_determinism(Hive(queue_up), CROWD, 1, |_| Ok(())).unwrap_err().to_string();
    assert!(error.contains("at tick 1 two runs differ in the honey of body"), "{error}");
}

#[test]
fn the_guests_of_the_check_move_their_controls_and_send_messages() {
    let check = |rule| {
        let start = || GameRuntime::start(Hive(rule).into(), GameSource::Text("")).unwrap();
        find_divergence([start(), start()], 400, 2)
    };
    check(|_| Ok(())).unwrap();
    let both_hooks_ran = |world: &mut World<Hive>| {
        let has_both = |player| world.has::<Queen>(player) && world.has::<Honey>(player);
        if world.players().any(has_both) { Err("both ran".into()) } else { Ok(()) }
    };
    assert!(check(both_hooks_ran).unwrap_err().in_full().ends_with("both ran"));
}

#[test]
fn a_refusal_reaches_its_sender_alone() {
    let mut game = hive();
    let [ada, bob] = ["Ada", "Bob"].map(|name| game.join(name).unwrap());
    game.send_message(ada, &Some(5)).unwrap();
    assert_eq!((game.take_notices(ada), game.take_notices(bob)), (vec!["that is no debt".into()], vec![]));

    // The engine's error is a fault of the game's, and no refusal.
    assert!(game.send_message(ada, &Some(404_404)).is_err() && game.take_notices(ada).is_empty());
}

#[test]
fn a_layer_in_code_keeps_its_number_and_a_store_that_numbers_it_otherwise_is_refused() {
    let text = "[[body]]\nshape = { circle = 1 }\nlayer = 'drones'\nignores = ['bees']";
    let game = Simulation::with_scenario(Hive(|_| Ok(())), text).unwrap();
    let body = game.world().bodies().next().unwrap();
    assert_eq!(
        (body.layer().number(), body.ignores(), game.world().layer("bees").unwrap()),
        (1, BEES.into(), BEES)
    );

    struct Earlier;
    impl Game for Earlier {
        const NAME: &str = "hive";
        type Input = ();
        type Message = ();
        type Notice = ();
        type Signal = Bell;
    }
    let path = tempfile::NamedTempFile::new().unwrap().into_temp_path();
    Simulation::with_scenario(Earlier, "").unwrap().save(&path).unwrap();
    assert_eq!(Simulation::load(Hive(swarm), &path).unwrap().world().layer("bees").unwrap(), BEES);
    Simulation::with_scenario(Earlier, CROWD).unwrap().save(&path).unwrap();
    let error = Simulation::load(Hive(swarm), &path).unwrap_err().to_string();
    assert!(error.ends_with(r#""bees" as number 5, and the universe has "bees" as 1"#), "{error}");
}

#[test]
fn a_change_that_needs_what_an_earlier_one_has_removed_is_dropped() {
    let mut game = hive();
    let (world, weld) =
        (game.world_mut(), |one, other| JointSpec::new(JointKind::Weld, [BodyId(one), BodyId(other)]));
    let joint = world.add_joint(weld(1, 2)).unwrap();
    let system = world.system::<()>("removals").for_each(|me, (), cx| {
        match me.id().0 {
            1 => cx.despawn(me.id()),
            2 => cx.apply(Command::Release { joint }),
            3 => cx.apply(Command::AddJoint(Box::new(weld(3, 1)))),
            _ => {}
        }
        Ok(())
    });
    system.unwrap();
    let stale = world.system::<()>("stale").for_each(|_, (), cx| {
        cx.apply(Command::Release { joint });
        Ok(())
    });
    assert!(stale.unwrap_err().to_string().contains("no joint"));
}
