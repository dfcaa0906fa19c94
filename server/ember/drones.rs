//! Ships that the computer flies. They fight whoever is nearest, each other included.

use stigma_server::zones::GRAVITATIONAL_CONSTANT;

use super::*;

const THINK_S: f64 = 0.1;
const SIGHT_MM: i64 = 1_000_000;
/// How far it keeps from its target, and how fast it closes.
const STANDOFF_M: f64 = 150.0;
const CLOSING_M_S_MAX: f64 = 35.0;
const CIRCLING_M_S: f64 = 10.0;
/// It fires when its nose is within the angle of this cosine from its aim.
const AIMED_COS: f64 = 0.995;
/// It keeps out of where gravity would take more than this share of its thrust.
const GRAVITY_SHARE_MAX: f64 = 0.35;

/// Adds one drone, if there are too few.
pub(super) fn replenish(sky: &mut Sky, wanted: usize) -> Outcome {
    if in_sight::<Drone>(sky).len() >= wanted {
        return Ok(());
    }
    let mut spec = sky.kind("drone")?.with_component(&Drone::default())?.with_component(&Helm::default())?;
    sky.place(&mut spec, home_port(sky))?;
    let drone = sky.spawn(spec)?;
    sky.get_or_default::<Handling>(drone)?;
    ships::arm(sky, drone, Role::Drone)
}

/// Has each drone steer and choose whether to fire, some in each tick.
pub(super) fn think(sky: &mut Sky) -> Outcome {
    let gap_ticks = sky.ticks(THINK_S).max(1);
    let drones = sky.system::<(&Handling, &Gun, &mut Helm, &mut Drone)>("drones");
    drones.par_for_each(|me, (handling, gun, mut helm, mut drone), sky| {
        if sky.tick() % gap_ticks != me.id().0 % gap_ticks {
            return Ok(());
        }
        let ours = me.motion();
        let prey = prey(sky, me.id(), &ours);
        let goal = prey.or_else(|| sky.last_motion(home_port(sky)?)).unwrap_or(ours);
        let (to_m, velocity_m_s) = relative(&goal, &ours);
        let ahead = to_m.normalize_or_zero();
        let distance_m = to_m.length();
        let closing_m_s = ((distance_m - STANDOFF_M) / 4.0).clamp(-CLOSING_M_S_MAX, CLOSING_M_S_MAX);
        let wanted_m_s2 = velocity_m_s + ahead * closing_m_s + ahead.perp() * CIRCLING_M_S;
        // Where the target will be when a shot gets there.
        let aim = (to_m + velocity_m_s * (distance_m / gun.speed_m_s)).normalize_or_zero();
        let acceleration_m_s2 = escape(sky, &ours, handling).unwrap_or(wanted_m_s2);
        helm.set(Helm::aiming(&ours, handling, acceleration_m_s2, aim));
        let is_aimed = ours.angle.direction().dot(aim) >= AIMED_COS && distance_m < gun.range_m / 2.0;
        drone.is_firing = prey.is_some() && is_aimed;
        Ok(())
    })
}

/// The nearest ship that can be hurt. A newcomer is left in peace.
fn prey(sky: &Sky, drone: BodyId, ours: &Motion) -> Option<Motion> {
    let is_fair_game = |&id: &BodyId| {
        id != drone
            && sky.has::<Gun>(id)
            && !sky.last_owner(id).is_some_and(|player| goals::is_newcomer(sky, player))
            && !sky.has::<Docked>(id)
            && sky.ticks_left(id, &Signal::ShieldDown).is_none()
    };
    let neighbours = sky.bodies_within(ours.position_mm, SIGHT_MM).into_iter();
    let ships = neighbours.filter(is_fair_game).filter_map(|id| sky.last_motion(id));
    ships.min_by_key(|theirs| (relative(theirs, ours).0.length() * 1e3) as i64)
}

/// Full thrust away from a planet or moon, if it is nearly too late for that.
fn escape(sky: &Sky, ours: &Motion, handling: &Handling) -> Option<DVec2> {
    let thrust_m_s2 = handling.acceleration_m_s2;
    sky.gravity_sources().find_map(|source| {
        let (out_m, velocity_m_s) = relative(ours, &source.motion());
        let pulled_m = (GRAVITATIONAL_CONSTANT * source.mass_kg() / (GRAVITY_SHARE_MAX * thrust_m_s2)).sqrt();
        let falling_m_s = (-velocity_m_s.dot(out_m.normalize_or_zero())).max(0.0);
        let is_low =
            out_m.length() - falling_m_s * falling_m_s / thrust_m_s2 < pulled_m.max(1.5 * radius_m(source));
        is_low.then(|| out_m.normalize_or_zero() * thrust_m_s2)
    })
}
