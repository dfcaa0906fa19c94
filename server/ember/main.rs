//! The `stigma` program, with its sample game Ember: shoot a rock, dock, tow a rock home, and fly to the moon.
//!
//! It uses only the public API, as any other game would. Its rules touch only bodies that have its components, so any
//! other scenario runs as plain physics.

mod damage;
mod docking;
mod drones;
mod goals;
mod guns;
mod names;
mod rocks;
mod score;
mod ships;
mod state;
#[cfg(test)]
mod tests;
mod towing;

use stigma_server::prelude::*;

use self::state::*;

type Sky = World<Ember>;

/// How often lost drones and rocks are made up for.
const UPKEEP_S: f64 = 2.0;
/// No rock of the belt is further from the station.
const BELT_MM: i64 = 4_000_000;

struct Ember;

impl Game for Ember {
    const NAME: &str = "ember";
    const SCENARIO: &str = include_str!("ember.toml");
    type Input = Controls;
    type Message = Request;
    type Notice = Notice;
    type Signal = Signal;

    fn register(&self, registry: &mut Registry) {
        registry
            .add::<Role>(Audience::Everyone)
            .add::<Health>(Audience::Everyone)
            .add::<Docked>(Audience::Everyone)
            .add::<Leaders>(Audience::Everyone)
            .add::<Score>(Audience::Owner)
            .add::<Goals>(Audience::Owner)
            .add::<Callsign>(Audience::Everyone)
            .add::<Stray>(Audience::Nobody)
            .add::<Port>(Audience::Nobody)
            .add::<Gun>(Audience::Nobody)
            .add::<Shot>(Audience::Nobody)
            .add::<Drone>(Audience::Nobody)
            .add::<Hangar>(Audience::Nobody)
            .add::<Upkeep>(Audience::Nobody)
            .add::<Standings>(Audience::Nobody);
    }

    fn start(&self, sky: &mut Sky) -> Outcome {
        for station in cast_as(sky, Role::Station) {
            sky.insert(station, Port)?;
        }
        if sky.has::<Upkeep>(Holder::Node) {
            sky.send(Holder::Node, &Signal::Upkeep)?;
        }
        Ok(())
    }

    /// A stored station must not be pushed out of its orbit either, a stored drone may have no helm yet, stored
    /// leaders may be those of one node, and a stored player may have no goals.
    fn restarted(&self, sky: &mut Sky) -> Outcome {
        for body in sky.having::<Port>() {
            sky.apply(Command::SetRecoil { body, recoil: false })?;
        }
        for drone in sky.having::<Drone>() {
            sky.get_or_default::<Helm>(drone)?;
        }
        sky.remove::<Leaders>(Holder::Node);
        sky.present().into_iter().try_for_each(|player| score::enrol(sky, player))
    }

    fn joined(&self, sky: &mut Sky, player: PlayerId) -> Outcome {
        score::enrol(sky, player)?;
        ships::launch(sky, player)
    }

    fn left(&self, sky: &mut Sky, player: PlayerId) -> Outcome {
        score::report(sky, player)?;
        ships::put_away(sky, player)
    }

    /// A tap may be over within one tick, and still fires.
    fn input(&self, sky: &mut Sky, player: PlayerId, controls: Controls) -> Outcome {
        let ship = sky.ship(player).map(|ship| ship.id()).filter(|_| controls.fire);
        ship.map_or(Ok(()), |ship| guns::fire(sky, ship))
    }

    fn message(&self, sky: &mut Sky, player: PlayerId, request: Request) -> Outcome {
        match (request, sky.ship(player).map(|ship| ship.id())) {
            (Request::Rename(name), _) => names::rename(sky, player, name),
            (Request::Dock, Some(ship)) => docking::dock(sky, ship),
            (Request::Undock, Some(ship)) => docking::undock(sky, ship),
            (Request::Hook, Some(ship)) => towing::hook(sky, ship),
            (Request::CastOff, Some(ship)) => towing::cast_off(sky, ship),
            (_, None) => Ok(()),
        }
    }

    fn refusal(&self, why: String) -> Option<Notice> {
        Some(Notice::Refused(why))
    }

    /// Nothing in Ember is secret.
    fn allow_spectator(&self, _: &Sky, _: Option<&str>) -> bool {
        true
    }

    /// Its viewer zooms out to the whole star system.
    fn allow_view(&self, _: &Sky, _: PlayerId, view: View) -> Option<View> {
        Some(view)
    }

    fn command(&self, sky: &mut Sky, command: &mut BackendCommand) -> Outcome {
        score::grant(sky, command)
    }

    fn signal(&self, sky: &mut Sky, holder: Holder, signal: Signal) -> Outcome {
        match (signal, holder) {
            (Signal::Respawn, Holder::Player(player)) => ships::respawn(sky, player),
            (Signal::Scored(gain), Holder::Player(player)) => score::add(sky, player, gain),
            (Signal::Met(goal), Holder::Player(player)) => goals::note(sky, player, goal),
            (Signal::Repair, Holder::Body(ship)) => docking::repair(sky, ship),
            (Signal::Stands(player, standing), _) => score::note(sky, player, standing),
            (Signal::Rank, Holder::Universe) => score::rank(sky),
            (Signal::Upkeep, _) => {
                sky.set_timer(Holder::Node, sky.ticks(UPKEEP_S), &Signal::Upkeep)?;
                upkeep(sky)
            }
            // The rest matter only while they run.
            _ => Ok(()),
        }
    }

    fn before_physics(&self, sky: &mut Sky) -> Outcome {
        drones::think(sky)?;
        let firing = sky.present().into_iter().filter(|&player| sky.input(player).fire);
        let mut ships: Vec<_> = firing.filter_map(|player| Some(sky.ship(player)?.id())).collect();
        ships.extend(sky.having_where(|drone: &Drone| drone.is_firing));
        ships.into_iter().try_for_each(|ship| guns::fire(sky, ship))
    }

    fn event(&self, sky: &mut Sky, event: &Event) -> Outcome {
        match *event {
            Event::ContactStart(contact) => damage::collide(sky, &contact),
            Event::Crushed { body, .. } if sky.has::<Health>(body) => damage::destroy(sky, body, None),
            Event::Removed { body, .. } => ships::replace_soon(sky, body),
            _ => Ok(()),
        }
    }

    fn after_physics(&self, sky: &mut Sky) -> Outcome {
        goals::check_arrivals(sky)
    }
}

/// Makes up for lost drones and rocks. In a cluster that falls to the node whose region the station is in, which must
/// see all that it counts.
fn upkeep(sky: &mut Sky) -> Outcome {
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

/// The bodies with a component, and then the copies of other nodes' that have it.
fn in_sight<T: Component>(sky: &Sky) -> Vec<BodyId> {
    sky.having::<T>().into_iter().chain(sky.ghosts().into_iter().filter(|&id| sky.has::<T>(id))).collect()
}

fn home_port(sky: &Sky) -> Option<BodyId> {
    in_sight::<Port>(sky).into_iter().min()
}

/// The bodies with this role. It looks at every body that has one.
fn cast_as(sky: &Sky, role: Role) -> Vec<BodyId> {
    let mut bodies = in_sight::<Role>(sky);
    bodies.retain(|&body| sky.get(body) == Some(role));
    bodies
}

/// A change of velocity, in the engine's unit.
fn mm_s(velocity_m_s: DVec2) -> IVec2 {
    (velocity_m_s * 1e3).round().as_ivec2()
}

/// An offset, in the engine's unit.
fn mm(offset_m: DVec2) -> I64Vec2 {
    (offset_m * 1e3).round().as_i64vec2()
}

/// Where `theirs` is and how it moves, as seen from `ours`.
fn relative(theirs: &Motion, ours: &Motion) -> (DVec2, DVec2) {
    let velocity_m_s = (theirs.velocity_mm_s.as_dvec2() - ours.velocity_mm_s.as_dvec2()) / 1e3;
    (offset_m(theirs.position_mm, ours.position_mm), velocity_m_s)
}

fn radius_m(body: Body) -> f64 {
    body.shape().bounding_radius_mm() as f64 / 1e3
}

fn main() -> std::process::ExitCode {
    stigma_server::main(Ember)
}
