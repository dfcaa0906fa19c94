//! The peer of Stigma's benchmarks: a whole scene in one rapier2d world.
//!
//! `stigma-bench` builds and starts it, gives it a scene on standard input and reads its report.

mod body;
mod gravity;
#[cfg(test)]
mod tests;
mod world;

use std::io::{self, BufReader, IsTerminal};
use std::process::ExitCode;

use stigma_bench_probe::Meter;
use stigma_bench_probe::feed::{self, Header};
use stigma_bench_probe::rays::Volleys;

use crate::world::World;

fn main() -> ExitCode {
    match run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("stigma-bench-peer: {error}");
            ExitCode::FAILURE
        }
    }
}

fn run() -> io::Result<()> {
    if io::stdin().is_terminal() {
        return Err(io::Error::other("run stigma-bench, which starts this program"));
    }
    let mut input = BufReader::new(io::stdin());
    let header: Header = feed::read(&mut input)?;
    let pool =
        rayon::ThreadPoolBuilder::new().num_threads(header.threads).build().map_err(io::Error::other)?;
    // Staying inside the pool saves each parallel stage a hop between threads.
    pool.install(|| {
        let meter = Meter::new()?;
        let mut world = World::load(&header, input)?;
        let report = match header.rays {
            Some(range) => meter.run(&mut Volleys::new(world, range), header.ticks),
            None => meter.run(&mut world, header.ticks),
        };
        report?.print()
    })
}
