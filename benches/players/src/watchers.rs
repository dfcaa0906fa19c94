//! One client that watches bodies whose every motion is known beforehand, or is audited.

use std::fmt::Write;
use std::thread::sleep;
use std::time::{Duration, Instant};

use stigma_client::protocol::{I64Vec2, IVec2, TickRate};
use stigma_client::{Client, Connector, Motion, discover};
use stigma_client_sim::{Impairment, Relay};

use crate::server::Server;
use crate::{Args, Result, Verdict};

const SETTINGS: &str = "view_bodies = 1001";
/// Time to join, even on a bad link.
const FIRST_CHANGE_TICK: u64 = 64 * 12;
const ROUND_TICKS: u64 = 64 * 3;
const PATIENCE: Duration = Duration::from_secs(30);

/// Rocks within 20 km of the player's ship, 400 km above the Earth.
const LOW_ORBIT: &str = "
    [[body]]
    name = 'Earth'
    shape.circle = '6371 km'
    mass = 5.972e24
    gravity = true
    [[body]]
    shape.circle = '695700 km'
    mass = 1.988e30
    gravity = true
    position = ['1 au', 0]
    velocity = [0, 29785]
    [[body]]
    shape.circle = '1737 km'
    mass = 7.346e22
    gravity = true
    orbit = { around = 'Earth', distance = '384400 km', true_anomaly = '30 deg' }
    [[field]]
    shape.circle = 1
    spin = 0.3
    count = 1000
    area.ring = [100, 20000]
    position = ['6771 km', 0]
    velocity = [0, 7672]
    [player]
    shape.circle = 1
    position = ['6771 km', 0]
    velocity = [0, 7672]
";

/// Rocks on lanes of their own, and a ship beside them.
fn lanes(count: u64, pitch_m: u64) -> String {
    format!(
        "[player]\nshape.circle = 1\nposition = [0, -10]\n\
         [[body]]\nshape.circle = 2\nvelocity = [7, 0]\nspin = 0.3\nrepeat = {{ count = [1, {count}], pitch = {pitch_m} }}\n"
    )
}

/// Up to 50 m/s either way, with every digit in use.
fn speed_mm_s(body: u64, round: u64) -> i32 {
    ((body * 7919 + round * 104_729) * 2_654_435_761 % 100_001) as i32 - 50_000
}

fn command(scenario: &mut String, tick: u64, body: u64, velocity_mm_s: IVec2) -> Result<()> {
    let IVec2 { x, y } = velocity_mm_s;
    Ok(writeln!(
        scenario,
        "[[command]]\ntick = {tick}\nbody = '#{body}'\nvelocity = ['{x} mm/s', '{y} mm/s']"
    )?)
}

pub(crate) fn percentile(mut all: Vec<f64>, percent: usize) -> f64 {
    all.sort_by(f64::total_cmp);
    all.get((all.len() * percent / 100).min(all.len().saturating_sub(1))).copied().unwrap_or(f64::NAN)
}

pub(crate) fn wait_until(client: &Client, mut holds: impl FnMut() -> bool) -> Result<()> {
    let start = Instant::now();
    while !holds() {
        client.error().map_or(Ok(()), Err)?;
        if start.elapsed() > PATIENCE {
            return Err("the client's copy never came right".into());
        }
        sleep(Duration::from_millis(2));
    }
    Ok(())
}

pub(crate) fn watch(args: &Args) -> Result<Vec<Verdict>> {
    let server = Server::start(&lanes(1000, 10), SETTINGS)?;
    let client = Client::connect(&server.url, "")?;
    wait_until(&client, || client.bodies_at(0).len() == 1001)?;
    let (before, start) = (client.traffic().payload_bytes_received, Instant::now());
    sleep(args.duration());
    let bytes = client.traffic().payload_bytes_received - before;
    println!("arriving       {before} B");
    Ok(vec![Verdict::at_most("B/s of payload", bytes as f64 / start.elapsed().as_secs_f64(), 200.0)])
}

pub(crate) fn orbit(args: &Args) -> Result<Vec<Verdict>> {
    let server = Server::start(LOW_ORBIT, "view_bodies = 1010")?;
    // Audits are large, so a second client asks for them.
    let [watcher, auditor] = [Client::connect(&server.url, "")?, Client::connect(&server.url, "")?];
    for client in [&watcher, &auditor] {
        wait_until(client, || client.bodies_at(0).len() == 1005)?;
    }
    let (before, start, mut errors_m) =
        (watcher.traffic().payload_bytes_received, Instant::now(), Vec::new());
    while start.elapsed() < args.duration() {
        auditor.request_audit();
        wait_until(&auditor, || auditor.take_agreement().map(|it| errors_m.extend(it.errors_m)).is_some())?;
    }
    let bytes = watcher.traffic().payload_bytes_received - before;
    println!("arriving       {before} B");
    Ok(vec![
        Verdict::at_most("B/s of payload", bytes as f64 / start.elapsed().as_secs_f64(), 200.0),
        Verdict::at_most("cm off at p99", percentile(errors_m, 99) * 100.0, 5.0),
    ])
}

/// One body after another gets a new velocity on both axes, eight in a second.
pub(crate) fn nudge(args: &Args) -> Result<Vec<Verdict>> {
    let (mut scenario, changes) = (lanes(256, 300), 8 * args.seconds);
    let velocity_mm_s = |n| IVec2::new(speed_mm_s(n, 0), speed_mm_s(n, 1));
    (0..changes).try_for_each(|n| command(&mut scenario, 128 + 8 * n, 1 + n * 37 % 256, velocity_mm_s(n)))?;
    let server = Server::start(&scenario, SETTINGS)?;
    let client = Client::connect(&server.url, "")?;
    sleep(args.duration() + Duration::from_secs(3));
    let traffic = client.traffic();
    println!("corrections    {} for {changes} changes", traffic.corrections);
    Ok(vec![Verdict::at_most("B a changed body", traffic.correction_bytes as f64 / changes as f64, 10.0)])
}

/// In each round, all of 100 bodies get a new velocity at once.
pub(crate) fn loss(args: &Args) -> Result<Vec<Verdict>> {
    let (mut scenario, rate) = (lanes(100, 10), TickRate::default());
    let rounds = (0..args.seconds.div_ceil(2)).map(|round| (round, FIRST_CHANGE_TICK + round * ROUND_TICKS));
    for (round, tick) in rounds.clone() {
        (1..=100).try_for_each(|body| {
            command(&mut scenario, tick, body, IVec2::new(speed_mm_s(body, round), 0))
        })?;
    }
    let server = Server::start(&scenario, SETTINGS)?;
    let mut address = discover(&server.url)?;
    let relay =
        Relay::start(address.quic[0], Impairment::new(0.2, Duration::from_millis(100), Duration::ZERO), 0)?;
    address.quic = vec![relay.address()];
    let client = Connector::new(1)?.join(&address, "");
    client.wait_until_joined()?;

    let start = |lane: i64| Motion {
        position_mm: I64Vec2::new(0, 10_000 * lane),
        velocity_mm_s: IVec2::new(7000, 0),
        spin_rad_s: 0.3,
        ..Motion::default()
    };
    let (mut truth, mut truth_tick, mut times_s) = (Vec::from_iter((0..100).map(start)), 0, Vec::new());
    for (round, tick) in rounds {
        for (motion, body) in truth.iter_mut().zip(1..) {
            *motion = Motion {
                velocity_mm_s: IVec2::new(speed_mm_s(body, round), 0),
                ..motion.coasted(truth_tick, tick, rate)
            };
        }
        truth_tick = tick;
        let is_exact =
            || client.bodies_at(tick).iter().map(|body| body.motion).take(100).eq(truth.iter().copied());
        wait_until(&client, || is_exact() || client.tick() >= tick + ROUND_TICKS)?;
        times_s.push(client.tick().saturating_sub(tick) as f64 * rate.period_s());
    }
    times_s.sort_by(f64::total_cmp);
    println!(
        "rounds         {}, of which the median took {:.2} s",
        times_s.len(),
        times_s[times_s.len() / 2]
    );
    Ok(vec![Verdict::at_most("s until every copy is exact, at worst", times_s[times_s.len() - 1], 2.0)])
}
