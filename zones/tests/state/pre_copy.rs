//! A save that is copied over many ticks has the components of its last.

use stigma_zones::save::PreCopy;
use stigma_zones::*;

use crate::kit::*;

fn meddle(universe: &mut Universe, random: &mut Random) {
    let body = BodyId(1 + random.below(universe.next_body_id().0));
    let (player, value) = (PlayerId(random.below(40)), random.below(200) as u8);
    let holder = [body.into(), player.into(), Holder::Node][random.below(3) as usize];
    match random.below(9) {
        0 => _ = universe.insert(holder, Health(value.into())),
        1 => _ = universe.insert(holder, Bell(value)),
        2 => _ = universe.remove::<Health>(holder),
        3 => _ = universe.get_mut::<Bell>(holder).map(|it| it.0 = value),
        4 => _ = universe.apply(Command::Despawn { body }),
        5 => {
            _ = universe
                .spawn(ball(universe.next_body_id().0 as i64 * 2).with_component(&Bell(value)).unwrap())
        }
        6 => _ = universe.add_player(player),
        7 => _ = universe.remove_player(player),
        _ if value < 20 => universe.each_mut(|_, _, Health(points)| *points += 1),
        _ => {}
    }
}

#[test]
fn whatever_changes_meanwhile() {
    let mut universe = universe();
    let mut random = universe.random(Holder::Node);
    for x_m in 0..60 {
        universe.spawn(ball(-2 * x_m).with_component(&Health(5)).unwrap()).unwrap();
    }
    let mut ticks = 0;
    for _ in 0..150 {
        let mut draft = PreCopy::default();
        // Now and then the copy is cut short, or another is begun and makes it void.
        while !draft.extend(&universe, 4) && !random.chance(0.02) {
            if random.chance(0.01) {
                PreCopy::default().extend(&universe, 1000);
            }
            (0..4).for_each(|_| meddle(&mut universe, &mut random));
            universe.step();
            ticks += 1;
        }
        draft.extend(&universe, 0);
        let copy = loaded(registry(), &saved(&universe, draft).unwrap()).unwrap();
        assert_eq!(copy.differences(&universe), []);
    }
    assert!(ticks > 1000, "{ticks}");
}

#[test]
fn a_slice_has_few_of_a_large_component() {
    #[derive(Clone, serde::Serialize, serde::Deserialize)]
    struct Manifest(String);

    impl Component for Manifest {
        const NAME: &str = "manifest";
    }

    let mut registry = registry();
    registry.add::<Manifest>(Audience::Nobody);
    let mut universe = with(registry);
    for player in (0..100).map(PlayerId) {
        universe.add_player(player);
        universe.insert(player, Manifest("x".repeat(100_000))).unwrap();
    }
    let mut draft = PreCopy::default();
    assert_eq!(std::iter::repeat_with(|| draft.extend(&universe, 8192)).position(|is_done| is_done), Some(9));
}
