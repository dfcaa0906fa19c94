//! Many bots at once.

use std::thread::sleep;
use std::time::{Duration, Instant};

use stigma_client::Client;
use stigma_client_sim::{Dogfighter, Plan, Report, Wanderer};

use crate::server::Server;
use crate::{Args, Result, Verdict};

/// As dense as the engine's `field` scenes: one body to each 300 m square.
fn field(args: &Args) -> String {
    let count = 100_000 / args.shrink;
    let side_m = (300.0 * (count as f64).sqrt()).round();
    format!(
        "[[field]]\nshape.circle = 1\nscale = [1, 5]\ndensity = 2000\nrestitution = 0.5\nscatter = 50\n\
         components.role = 'rock'\ncount = {count}\narea.box = [{side_m}, {side_m}]\n"
    )
}

pub(crate) fn cruise(args: &Args) -> Result<Vec<Verdict>> {
    let server = Server::start(&field(args), "")?;
    let bots = 1000_usize.div_ceil(args.shrink);
    let plan = Plan::new(&server.url, bots, args.duration());
    Ok(judge(&metered(&server, bots, || plan.fly(|number| Wanderer::new(number as u64)))??))
}

pub(crate) fn brawl(args: &Args) -> Result<Vec<Verdict>> {
    let dart = "[player]\nshape.polygon = [[6, 0], [-3, 3], [-3, -3]]\nmass = '10 t'\nrestitution = 0.4\nfriction = 0.3";
    let server = Server::start(&(field(args) + dart), "")?;
    let bots = 300_usize.div_ceil(args.shrink);
    let plan = Plan::new(&server.url, bots, args.duration());
    let report = metered(&server, bots, || dogfight(plan))??;
    let mut verdicts = judge(&report);
    verdicts.push(Verdict::at_most("B/s to a client", report.bytes_per_client_s, 32_000.0));
    Ok(verdicts)
}

/// Flies bots that fight, in a game whose input is whether the trigger is held.
pub(crate) fn dogfight(plan: Plan) -> std::result::Result<Report, stigma_client::Error> {
    let trigger = |client: &Client, fire: bool| client.set_input(&fire).expect("a truth takes one byte");
    plan.fly(|number| Dogfighter::new(number as u64, trigger))
}

/// Prints what the server's own threads have used while all the bots were in, and how often it has sent them updates.
pub(crate) fn metered<T: Send>(server: &Server, bots: usize, fly: impl FnOnce() -> T + Send) -> Result<T> {
    std::thread::scope(|scope| {
        let (flight, mut samples) = (scope.spawn(fly), Vec::new());
        while !flight.is_finished() {
            let status = server.status()?;
            let rate = status["updates_per_client_s"].as_f64().filter(|_| status["clients"] == bots);
            samples
                .extend(rate.zip(server.cpu_ms().ok()).map(|(rate, cpu_ms)| (Instant::now(), cpu_ms, rate)));
            sleep(Duration::from_millis(250));
        }
        if let [first, .., last] = samples[..] {
            let each_ms = (last.1 - first.1) / (last.0 - first.0).as_secs_f64() / bots as f64;
            let rate = samples.iter().map(|it| it.2).sum::<f64>() / samples.len() as f64;
            println!(
                "server's CPU   {each_ms:.2} ms a second for each player, at {rate:.1} updates a second"
            );
        }
        flight.join().map_err(|_| "the bots have panicked".into())
    })
}

pub(crate) fn judge(report: &Report) -> Vec<Verdict> {
    println!("{report}");
    vec![
        Verdict::at_most(
            "tick periods skipped",
            report.server.map_or(f64::NAN, |it| it.ticks_skipped as f64),
            0.0,
        ),
        Verdict::at_most("clients failed or dropped", (report.failed + report.dropped) as f64, 0.0),
        Verdict::at_most("audits unanswered", report.copies.unanswered as f64, 0.0),
        Verdict::at_most("bodies wrong in a copy", report.copies.bodies_wrong as f64, 0.0),
        Verdict::at_most(
            "ms from input to result, p99",
            report.input_latency_ms.p99.unwrap_or(f64::NAN),
            100.0,
        ),
    ]
}
