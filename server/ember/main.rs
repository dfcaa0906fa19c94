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
mod sight;
mod state;
#[cfg(test)]
mod tests;
mod towing;
mod units;
mod upkeep;

use stigma_server::prelude::*;

use self::sight::*;
use self::state::*;
use self::units::*;

type Sky = World<Ember>;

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
            (Signal::Upkeep, _) => upkeep::run(sky),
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

fn main() -> std::process::ExitCode {
    stigma_server::main(Ember)
}
