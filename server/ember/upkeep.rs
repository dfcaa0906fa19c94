//! Making up for lost drones and rocks, every few seconds.

use super::*;

pub(super) const UPKEEP_S: f64 = 2.0;
/// No rock of the belt is further from the station.
const BELT_MM: i64 = 4_000_000;

/// In a cluster the work falls to the node whose region the station is in, which must see all that it counts.
pub(super) fn run(sky: &mut Sky) -> Outcome {
    sky.set_timer(Holder::Node, sky.ticks(UPKEEP_S), &Signal::Upkeep)?;
    let Upkeep { drones, rocks } = sky.get(Holder::Node).unwrap_or_default();
    let port_mm = home_port(sky).and_then(|port| sky.last_motion(port)).map(|it| it.position_mm);
    let Some(port_mm) =
        port_mm.or_else(|| sky.knows_all_within(I64Vec2::ZERO, i64::MAX).then_some(I64Vec2::ZERO))
    else {
        return Ok(());
    };
    if sky.is_in_region(port_mm) && sky.knows_all_within(port_mm, 0) {
        drones::replenish(sky, drones)?;
    }
    if sky.is_in_region(port_mm) && sky.knows_all_within(port_mm, BELT_MM) {
        rocks::replenish(sky, rocks)?;
        home_port(sky).filter(|_| rocks > 0).map_or(Ok(()), |port| rocks::keep_strays(sky, port))?;
    }
    Ok(())
}
