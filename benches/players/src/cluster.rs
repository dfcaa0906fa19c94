//! Two nodes on this machine, with a border at x = 0.

use std::fs;
use std::net::{Ipv4Addr, SocketAddr, TcpListener, UdpSocket};
use std::rc::Rc;
use std::thread::sleep;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use stigma_client_sim::{Plan, Shuttler};

use crate::server::{Program, Server, wait_until};
use crate::{Args, Result, Verdict};

const NAMES: [&str; 2] = ["west", "east"];
pub(crate) const SECRET: &str = "only-for-a-benchmark-on-loopback";

/// A UDP port that stays this process's own. It lies below those that the system picks, and above the tests' blocks.
fn reserve_address() -> Result<SocketAddr> {
    let mut addresses = (30_000..32_000).map(|port| SocketAddr::from((Ipv4Addr::LOCALHOST, port)));
    let lock = addresses.find_map(|it| TcpListener::bind(it).ok().filter(|_| UdpSocket::bind(it).is_ok()));
    let lock = lock.ok_or("no port is free")?;
    let address = lock.local_addr()?;
    // The TCP port of the same number is held to the end, which keeps other runs off it.
    std::mem::forget(lock);
    Ok(address)
}

fn start(scenario: &str) -> Result<[Server; 2]> {
    start_program(Program::Stigma, scenario, "")
}

pub(crate) fn start_program(program: Program, scenario: &str, settings: &str) -> Result<[Server; 2]> {
    let folder = Rc::new(tempfile::tempdir()?);
    let [west, east] = [reserve_address()?, reserve_address()?];
    let settings = format!(
        "scenario = 'scenario.toml'\nlisten = '127.0.0.1:0'\nhttp = '127.0.0.1:0'\noperator_token = 'token'\nthreads = 1\n\
         {settings}[cluster]\ncertificates = 'certs'\n\
         node = [{{ name = 'west', address = '{west}', x = [-inf, 0] }}, {{ name = 'east', address = '{east}', x = [0, inf] }}]"
    );
    for (name, text) in [("node.toml", &*settings), ("scenario.toml", scenario), ("token", SECRET)] {
        fs::write(folder.path().join(name), text)?;
    }
    program.command(folder.path())?.arg("certs").args(NAMES).output()?;
    let node = |name| {
        let listen = reserve_address()?.to_string();
        Server::start_in(program, folder.clone(), &["--node", name, "--data-dir", name, "--listen", &listen])
    };
    let nodes = [node(NAMES[0])?, node(NAMES[1])?];
    wait_until(|| Ok(figure(&nodes[0], "nodes_up")? + figure(&nodes[1], "nodes_up")? == 4))?;
    Ok(nodes)
}

fn figure(node: &Server, name: &str) -> Result<u64> {
    Ok(node.status()?["cluster"][name].as_u64().ok_or("a node has no such figure")?)
}

/// Prints how late all parcels were, and gives the 99th percentile.
fn late_ticks_p99(nodes: &[Server; 2]) -> Result<f64> {
    let mut counts = [0; 8];
    for node in nodes {
        let theirs: Vec<u64> =
            serde_json::from_value(node.status()?["cluster"]["parcels_by_late_ticks"].take())?;
        counts.iter_mut().zip(theirs).for_each(|(sum, count)| *sum += count);
    }
    println!("parcels        {counts:?} were 0, 1, .. and 7 or more ticks late");
    let (all, mut sum) = (counts.iter().sum::<u64>(), 0);
    let p99 = counts.iter().position(|count| {
        sum += count;
        100 * sum >= 99 * all
    });
    Ok(p99.filter(|_| all > 0).map_or(f64::NAN, |ticks| ticks as f64))
}

pub(crate) fn zone(args: &Args) -> Result<Vec<Verdict>> {
    // Its own gravity keeps the heap in contact, and its spin keeps it awake.
    let count = 99_u64.div_ceil(args.shrink as u64);
    let nodes = start(&format!(
        "[[body]]\nshape.box = [3, 3]\nmass = 1e11\ngravity = true\nposition = [-50, 0]\nspin = 0.3\nfriction = 0.5\n\
         [[field]]\nshape.box = [1, 1]\nmass = 1e9\nfriction = 0.5\ncount = {count}\nposition = [-50, 0]\narea.ring = [3, 10]"
    ))?;
    let ask = |at: usize, route: &str, order: Option<Value>| {
        nodes[at].ask(&format!("operator/{route}"), SECRET, order)
    };
    let size = |at| {
        Ok::<_, Box<dyn std::error::Error>>(
            ask(at, "zones", None)?["zones"][0]["bodies"].as_u64().unwrap_or(0),
        )
    };
    wait_until(|| Ok(size(0)? > count))?;
    let (start, mut sizes) = (Instant::now(), Vec::new());
    while start.elapsed() < args.duration() {
        let at = sizes.len() % 2;
        wait_until(|| Ok(ask(at, "migrate", Some(json!({"body": 1, "to": NAMES[1 - at]}))).is_ok()))?;
        wait_until(|| Ok(size(1 - at)? > 1))?;
        sizes.push(size(1 - at)?);
    }
    println!(
        "moves          {}, of {} bodies on average",
        sizes.len(),
        sizes.iter().sum::<u64>() / sizes.len() as u64
    );
    sleep(Duration::from_millis(200));
    Ok(vec![Verdict::at_most("ticks until it runs on the other node, p99", late_ticks_p99(&nodes)?, 2.0)])
}

pub(crate) fn stream(args: &Args) -> Result<Vec<Verdict>> {
    let count = 160_usize.div_ceil(args.shrink);
    let nodes = start(&format!(
        "[[emitter]]\nshape.circle = 0.5\ncount = {count}\nposition = [-100, 0]\narea.box = [4, 1e6]\n\
         velocity = [400, 0]\nlifetime = 40\nlayer = 'dust'\nignores = ['dust']"
    ))?;
    let totals =
        || Ok::<_, Box<dyn std::error::Error>>((figure(&nodes[1], "bodies_received")?, Instant::now()));
    wait_until(|| Ok(totals()?.0 > 64 * count as u64))?;
    let before = totals()?;
    sleep(args.duration());
    let (after, loads) =
        (totals()?, [figure(&nodes[0], "load_percent")?, figure(&nodes[1], "load_percent")?]);
    println!("load           {}% and {}%", loads[0], loads[1]);
    late_ticks_p99(&nodes)?;
    let per_s = (after.0 - before.0) as f64 / (after.1 - before.1).as_secs_f64();
    println!("crossing       {per_s:.0} bodies a second");
    Ok(vec![Verdict::at_most("s for 10,000 bodies to cross", 1e4 / per_s / args.shrink as f64, 1.0)])
}

pub(crate) fn shuttle(args: &Args) -> Result<Vec<Verdict>> {
    let nodes = start("player = { shape.circle = 3, position = [-40, 0], ignores = ['default'] }")?;
    let report = Plan::new(&nodes[0].url, 20_usize.div_ceil(args.shrink), args.duration())
        .fly(|n| Shuttler::new(n as u64))?;
    println!("{report}");
    let gap_ms = serde_json::to_value(&report)?["handoff_gap_ms_max"].as_f64();
    Ok(vec![
        Verdict::at_most("clients failed or dropped", (report.failed + report.dropped) as f64, 0.0),
        Verdict::at_most("ms between updates round a crossing, at worst", gap_ms.unwrap_or(f64::NAN), 100.0),
    ])
}

/// A server's CPU time for each tick, on all its threads.
fn cpu_ms_per_tick(servers: &[Server], args: &Args) -> Result<Vec<f64>> {
    let tick = |server: &Server| {
        Ok::<_, Box<dyn std::error::Error>>(server.status()?["tick"].as_f64().ok_or("no tick")?)
    };
    // The first ticks build the index and send every ghost.
    wait_until(|| Ok(tick(&servers[0])? > 640.0 / args.shrink as f64))?;
    let read = || servers.iter().map(|it| Ok((it.cpu_ms()?, tick(it)?))).collect::<Result<Vec<_>>>();
    let before = read()?;
    sleep(args.duration());
    Ok(before
        .iter()
        .zip(read()?)
        .map(|(before, after)| (after.0 - before.0) / (after.1 - before.1))
        .collect())
}

pub(crate) fn halves(args: &Args) -> Result<Vec<Verdict>> {
    let count = 500_000 / args.shrink;
    let radius_m = (count as f64).sqrt() * 53.7;
    let scenario =
        format!("[[field]]\nshape.circle = 1\ncount = {count}\narea.circle = {radius_m:.0}\nscatter = 20");
    // All three run at once, since a machine's speed can change by a quarter from one minute to the next.
    let [west, east] = start(&scenario)?;
    let all_ms = cpu_ms_per_tick(&[Server::start(&scenario, "threads = 1")?, west, east], args)?;
    let (one_ms, two_ms) = (all_ms[0], &all_ms[1..]);
    println!(
        "CPU a tick     {one_ms:.2} ms on one server; {:.2} and {:.2} ms on two nodes",
        two_ms[0], two_ms[1]
    );
    Ok(vec![Verdict::at_most(
        "times one server's CPU on the busier node",
        two_ms[0].max(two_ms[1]) / one_ms,
        0.7,
    )])
}
