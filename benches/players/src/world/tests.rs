//! The game must be the work that it is said to be, or its time means nothing.

use stigma_server::prelude::*;

use super::census::Census;
use super::game::Shot;
use super::*;

const SHRINK: u32 = 200;

#[test]
fn ships_fight_crews_walk_ropes_pull_and_nothing_that_lasts_is_lost() -> Outcome {
    let mut game = Simulation::with_scenario(War { shrink: SHRINK }, &scenario(SHRINK, 0.0))?;
    let start = Census::of(game.world());
    assert_eq!((start.joints, start.passengers, start.credits), (1, 10, 10_000));
    let places = |world: &World<War>| Vec::from_iter(world.bodies().filter_map(|it| it.motion_aboard()));
    let before = places(game.world());
    let mut shots_max = 0;
    for _ in 0..60 {
        game.run(64)?;
        shots_max = shots_max.max(game.world().having::<Shot>().len());
    }
    let end = Census::of(game.world());
    assert!(shots_max > 0 && end.treasury_credits > 0, "{shots_max} shots, {end:?}");
    assert_eq!(Census { treasury_credits: 0, ..end }, start);
    assert!(places(game.world()).iter().zip(before).all(|(now, then)| now.position_mm != then.position_mm));
    let [tug_mm, load_mm] = [1, 2].map(|id| game.world().body(BodyId(id)).unwrap().position_mm());
    assert!(offset_m(tug_mm, load_mm).length() < 40.1);
    Ok(())
}
