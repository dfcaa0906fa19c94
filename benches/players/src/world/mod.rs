//! One whole game on the public API, at full scale on one server, and at a smaller one on two nodes that keep failing.

mod census;
mod game;
mod pilots;
mod soak;

use stigma_bench_probe::world::scenario;
use stigma_client_sim::Plan;

pub(crate) use self::game::War;
pub(crate) use self::soak::soak;
use crate::crowds::{dogfight, judge, metered};
use crate::server::{Program, Server, number, wait_until};
use crate::{Args, Result, Verdict};

const BOTS: usize = 200;
/// By then the index is built and missiles fill the theatre.
const WARM_UP_TICKS: f64 = 640.0;

pub(crate) fn world(args: &Args) -> Result<Vec<Verdict>> {
    let shrink = args.shrink as u32;
    let server = Server::start_program(Program::World, &scenario(shrink, 0.0), &settings(shrink))?;
    wait_until(|| Ok(number(&server.status()?, "/tick") > WARM_UP_TICKS / args.shrink as f64))?;
    let (bots, before) = (BOTS.div_ceil(args.shrink), server.status()?);
    let report = metered(&server, bots, || dogfight(Plan::new(&server.url, bots, args.duration())))??;
    let after = server.status()?;
    let checkpoints = number(&after, "/storage/checkpoints") - number(&before, "/storage/checkpoints");
    println!("universe       {} bodies; {checkpoints} checkpoints were written meanwhile", after["bodies"]);
    let mut verdicts = judge(&report);
    verdicts.push(Verdict::at_most("MB of memory at the server's peak", server.memory_mb("VmHWM")?, 1000.0));
    Ok(verdicts)
}

fn settings(shrink: u32) -> String {
    format!("game.shrink = {shrink}\n")
}

#[cfg(test)]
mod tests;
