//! What a game lets its players see.

use super::*;

/// A player sees only round their ship, and no body with a bell.
struct Foggy;

const FOG_MM: i64 = 500_000;

impl Game for Foggy {
    const NAME: &str = "foggy";
    type Input = ();
    type Message = ();
    type Notice = ();
    type Signal = ();

    fn register(&self, registry: &mut Registry) {
        registry.add::<Bell>(Audience::Nobody);
    }

    fn allow_view(&self, _: &World<Self>, _: PlayerId, view: View) -> Option<View> {
        (view.centre == Centre::Ship).then(|| View::new(Centre::Ship, view.range_mm.min(FOG_MM)))
    }

    fn hides(&self, world: &World<Self>, _: PlayerId, body: BodyId) -> bool {
        world.has::<Bell>(body)
    }
}

#[test]
fn a_simulation_says_which_views_its_game_allows_and_which_bodies_it_hides() {
    let scenario =
        "body = [{ shape.circle = 1 }, { shape.circle = 1, position = [9, 0], components.bell = 1 }]";
    let mut game = Simulation::with_scenario(Foggy, scenario).unwrap();
    let player = game.join_as_guest("Ada").unwrap();
    let round_ship = |range_mm| View::new(Centre::Ship, range_mm);
    assert_eq!(game.allow_view(player, round_ship(1000)), Some(round_ship(1000)));
    assert_eq!(game.allow_view(player, round_ship(2 * FOG_MM)), Some(round_ship(FOG_MM)));
    assert_eq!(game.allow_view(player, View::new(Centre::Body(BodyId(1)), 1000)), None);
    assert_eq!([1, 2].map(|id| game.hides(player, BodyId(id))), [false, true]);
}

#[test]
fn by_default_a_view_must_be_of_what_is_the_players_own_and_reaches_100_km() {
    let mut game = idle("body = [{ shape.circle = 1 }, { shape.circle = 1, position = [9, 0] }]");
    let player = game.join_as_guest("Ada").unwrap();
    game.world_mut().apply(Command::SetOwner { body: BodyId(2), owner: Some(player) }).unwrap();
    let centres =
        [Centre::Ship, Centre::Body(BodyId(2)), Centre::Body(BodyId(1)), Centre::Point(I64Vec2::ZERO)];
    let ranges_mm =
        centres.map(|centre| game.allow_view(player, View::new(centre, i64::MAX)).map(|it| it.range_mm));
    assert_eq!(ranges_mm, [Some(100_000_000), Some(100_000_000), None, None]);
}
