//! The digest of what has changed.

use stigma_zones::changes::ChangesMut;
use stigma_zones::*;

use crate::kit::*;

const ROCK: BodyId = BodyId(1);

#[test]
fn each_way_to_change_a_value_shows_in_the_digest() {
    let changes: [fn(&mut Universe, u8); 9] = [
        |it, n| it.insert(ROCK, Bell(n)).unwrap(),
        |it, n| it.insert(ADA, Bell(n)).unwrap(),
        |it, n| it.insert(Holder::Node, Bell(n)).unwrap(),
        |it, n| it.get_mut::<Health>(ROCK).unwrap().0 = n.into(),
        |it, n| it.each_mut(|_, _, health: &mut Health| health.0 = n.into()),
        |it, n| _ = it.spawn(ball(9).with_component(&Bell(n)).unwrap()),
        |it, n| it.set_timer(ROCK, 99, &Bell(n)).unwrap(),
        |it, n| it.schedule(99, Command::SetSpin { body: ROCK, spin_rad_s: n.into() }).unwrap(),
        |it, n| it.apply(Command::SetOwner { body: ROCK, owner: (n == 1).then_some(ADA) }).unwrap(),
    ];
    for (number, change) in changes.into_iter().enumerate() {
        let [one, same, other] = [1, 1, 2].map(|value| {
            let mut universe = universe();
            universe.spawn(ball(0).with_component(&Health(5)).unwrap()).unwrap();
            universe.step();
            ChangesMut::of(&mut universe).begin_digest();
            change(&mut universe, value);
            universe.step();
            ChangesMut::of(&mut universe).take_digest()
        });
        assert!(one == same && one != other, "change {number}");
    }
}
