//! Built ships and their crews, at a round trip of 150 ms.

use std::collections::BTreeMap;
use std::thread::sleep;
use std::time::{Duration, Instant};

use stigma_client::protocol::{DVec2, offset_m};
use stigma_client::{BodyId, Centre, Client, Connector, Drawn, Frame, Helm, View, discover};
use stigma_client_sim::{Impairment, Relay};

use crate::server::{Program, Server};
use crate::watchers::{percentile, wait_until};
use crate::yard::{Footprint, Order, RAMMER_SIZE_MM, STATION_RADIUS_MM, post_mm};
use crate::{Args, Result, Verdict};

const ONE_WAY: Duration = Duration::from_millis(75);
const FRAME: Duration = Duration::from_millis(8);
const STATION: BodyId = BodyId(1);
const FREIGHTER: BodyId = BodyId(2);

struct Guest {
    client: Client,
    _relay: Relay,
}

/// It has the freighter in view when this returns.
fn join(server: &Server, name: &str) -> Result<Guest> {
    let mut address = discover(&server.url)?;
    let relay = Relay::start(address.quic[0], Impairment::new(0.0, ONE_WAY, Duration::ZERO), 0)?;
    address.quic = vec![relay.address()];
    let client = Connector::new(1)?.join(&address, name);
    client.wait_until_joined()?;
    client.set_views(&[View::new(Centre::Body(FREIGHTER), 5_000_000)])?;
    wait_until(&client, || client.frame().body(FREIGHTER).is_some())?;
    Ok(Guest { client, _relay: relay })
}

/// Gives `draw` each frame with its time, and returns the bytes a second that the client was sent meanwhile.
fn watch(
    client: &Client,
    duration: Duration,
    mut draw: impl FnMut(&Frame, f64) -> Result<()>,
) -> Result<f64> {
    let (before, start) = (client.traffic().payload_bytes_received, Instant::now());
    while start.elapsed() < duration {
        client.error().map_or(Ok(()), Err)?;
        draw(&client.frame(), start.elapsed().as_secs_f64())?;
        sleep(FRAME);
    }
    Ok((client.traffic().payload_bytes_received - before) as f64 / start.elapsed().as_secs_f64())
}

/// Where one body is drawn in another's coordinates.
fn local_m(body: &Drawn, other: &Drawn) -> DVec2 {
    let (arm_m, direction) = (-other.offset_m(body.motion.position_mm), other.motion.angle.direction());
    DVec2::new(direction.dot(arm_m), direction.perp_dot(arm_m))
}

/// The time from each turn of the helm to the server's word of it.
fn latencies_ms(pilot: &Client, duration: Duration) -> Result<Vec<f64>> {
    let (start, mut all) = (Instant::now(), Vec::new());
    while start.elapsed() < duration {
        let (turn, asked) = (-pilot.ship_at(0).ok_or("no ship")?.motion.spin_rad_s.signum(), Instant::now());
        pilot.steer(Helm::new(0.0, 0.0, turn as f32));
        wait_until(pilot, || pilot.ship_at(0).is_some_and(|it| it.motion.spin_rad_s * turn > 0.0))?;
        all.push(asked.elapsed().as_secs_f64() * 1e3);
        sleep(Duration::from_millis(137));
    }
    Ok(all)
}

pub(crate) fn siege(args: &Args) -> Result<Vec<Verdict>> {
    let server = Server::start_program(Program::Yard, "", "")?;
    let [pilot, watcher] = [join(&server, "pilot")?, join(&server, "watcher")?];
    let at_rest_ms = percentile(latencies_ms(&pilot.client, args.duration())?, 95);
    pilot.client.send(&Order::OpenFire)?;
    let (before, start) = (watcher.client.traffic().payload_bytes_received, Instant::now());
    let under_fire_ms = percentile(latencies_ms(&pilot.client, args.duration())?, 95);
    let bytes = watcher.client.traffic().payload_bytes_received - before;
    println!("latency        p95 {at_rest_ms:.0} ms at rest, and {under_fire_ms:.0} ms under fire");
    println!(
        "parts left     {}",
        watcher.client.frame().body(FREIGHTER).ok_or("no ship")?.appearance.shape.to_parts().len()
    );
    Ok(vec![
        Verdict::at_most("B/s to a watcher", bytes as f64 / start.elapsed().as_secs_f64(), 1000.0),
        Verdict::at_most("times the pilot's latency at rest", under_fire_ms / at_rest_ms, 1.1),
    ])
}

pub(crate) fn crew(args: &Args) -> Result<Vec<Verdict>> {
    let server = Server::start_program(Program::Yard, "", "")?;
    let Guest { client, _relay } = join(&server, "watcher")?;
    client.send(&Order::Burn)?;
    wait_until(&client, || client.frame().body(FREIGHTER).is_some_and(|it| it.motion.spin_rad_s > 0.0))?;
    let empty = watch(&client, args.duration(), |_, _| Ok(()))?;
    client.send(&Order::Crew)?;
    wait_until(&client, || client.frame().bodies.iter().filter(|it| it.aboard.is_some()).count() == 100)?;
    let mut worst_m = 0.0_f64;
    let manned = watch(&client, args.duration(), |frame, _| {
        let ship = frame.body(FREIGHTER).ok_or("no ship")?;
        let crew = frame.bodies.iter().filter(|it| it.aboard.is_some()).zip(0..);
        worst_m = crew
            .map(|(it, at)| local_m(it, ship).distance(post_mm(at).as_dvec2() / 1e3))
            .fold(worst_m, f64::max);
        Ok(())
    })?;
    println!("bytes          {empty:.0} a second for the empty ship, and {manned:.0} with its crew");
    Ok(vec![
        Verdict::at_most("B/s more than the empty ship", manned - empty, 200.0),
        Verdict::at_most("cm from their places, at worst", worst_m * 100.0, 1.0),
    ])
}

/// The walker zigzags among the crew and along the walls, while the ship burns and turns.
pub(crate) fn walk(args: &Args) -> Result<Vec<Verdict>> {
    let server = Server::start_program(Program::Yard, "", "")?;
    let Guest { client, _relay } = join(&server, "walker")?;
    [Order::Burn, Order::Crew].iter().try_for_each(|it| client.send(it))?;
    let (mut drawn, mut truth) = (Vec::new(), BTreeMap::new());
    watch(&client, args.duration(), |frame, time_s| {
        let [forward, left] = [[1.0, -1.0], [1.0, 0.0], [0.3, 1.0], [0.0, 0.0], [-1.0, 0.2], [1.0, -0.4]]
            [(time_s / 0.9) as usize % 6];
        client.steer(Helm::new(forward, left, 0.0));
        let (walker, ship) = frame.ship().zip(frame.body(FREIGHTER)).ok_or("no walker")?;
        drawn.push((frame.time_ticks, local_m(walker, ship)));
        truth.extend(
            walker.components.get().map(|Footprint(tick, place_mm)| (tick, place_mm.as_dvec2() / 1e3)),
        );
        Ok(())
    })?;
    let error_m = |(&tick, place_m): (&u64, &DVec2)| {
        let after = drawn.partition_point(|it| it.0 <= tick as f64);
        let [(from, from_m), (to, to_m)] = [*drawn.get(after.checked_sub(1)?)?, *drawn.get(after)?];
        Some(from_m.lerp(to_m, (tick as f64 - from) / (to - from)).distance(*place_m))
    };
    Ok(vec![Verdict::at_most(
        "cm off at p99",
        percentile(truth.iter().filter_map(error_m).collect(), 99) * 100.0,
        5.0,
    )])
}

/// The ship meets the station at about 90 m/s, and goes on thrusting and turning.
pub(crate) fn ram(args: &Args) -> Result<Vec<Verdict>> {
    let server = Server::start_program(Program::Yard, "", "")?;
    let Guest { client, _relay } = join(&server, "rammer")?;
    client.set_views(&[])?;
    // NaN misses the target, should the ship and the station never be drawn together.
    let (mut deepest_m, mut runs) = (f64::NAN, 0);
    watch(&client, args.duration(), |frame, time_s| {
        if time_s >= 7.0 * f64::from(runs) {
            client.send(&Order::RunUp)?;
            runs += 1;
        }
        client.steer(Helm::new(1.0, 0.0, if time_s % 7.0 > 4.2 && time_s % 7.0 < 6.5 { 0.3 } else { 0.0 }));
        if let Some((ship, station)) = frame.ship().zip(frame.body(STATION)) {
            let gap_m = (local_m(station, ship).abs() - offset_m(RAMMER_SIZE_MM / 2, Default::default()))
                .max(DVec2::ZERO)
                .length();
            deepest_m = deepest_m.max(STATION_RADIUS_MM as f64 / 1e3 - gap_m);
        }
        Ok(())
    })?;
    Ok(vec![Verdict::at_most("cm inside the station, at worst", deepest_m * 100.0, 20.0)])
}
