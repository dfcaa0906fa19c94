//! A tenth of the world on two nodes, with the border through its theatre, while they are killed and paused in turn.

use std::collections::{BTreeMap, BTreeSet};
use std::thread::{scope, sleep};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use stigma_bench_probe::world::scenario;
use stigma_client_sim::Plan;
use stigma_server::Simulation;

use super::census::{Census, Entry};
use super::game::Order;
use super::{BOTS, War, settings};
use crate::cluster::{self, SECRET};
use crate::crowds::dogfight;
use crate::server::{Program, Server, agent, wait_until};
use crate::{Args, Result, Verdict};

const SHRINK: usize = 10;
const FAULT_PERIOD: Duration = Duration::from_secs(20);
const DEPOSIT_PERIOD: Duration = Duration::from_millis(200);
const DEPOSIT_CREDITS: u64 = 7;
const ACCOUNTS: u64 = 20;
/// A pause that the other node waits out, and one after which it plays on alone.
const PAUSES: [Duration; 2] = [Duration::from_millis(1500), Duration::from_secs(4)];

pub(crate) fn soak(args: &Args) -> Result<Vec<Verdict>> {
    let shrink = (args.shrink * SHRINK) as u32;
    let text = scenario(shrink, 0.0);
    let at_start = Census::of(Simulation::with_scenario(War { shrink }, &text)?.world());
    let mut nodes = cluster::start_program(Program::World, &text, &settings(shrink))?;
    let urls = nodes.each_ref().map(|it| it.url.clone());
    let plan = Plan::new(&urls[0], BOTS.div_ceil(shrink as usize), args.duration());
    let end = Instant::now() + args.duration();
    let (report, deposits, memory_mb) = scope(|scope| {
        let (flight, backend) = (scope.spawn(|| dogfight(plan)), scope.spawn(|| deposit(&urls, end)));
        let memory_mb = disturb(&mut nodes, end);
        (flight.join(), backend.join(), memory_mb)
    });
    let report = report.map_err(|_| "the bots have panicked")??;
    let deposits = deposits.map_err(|_| "the backend has panicked")??;
    println!("{report}");

    order(&urls, "truce", None, &Order::Truce)?;
    let expected = Census { credits: at_start.credits + deposits * DEPOSIT_CREDITS, ..at_start };
    let (mut keys, mut found) = (Vec::new(), Census::default());
    // What is between the nodes is in neither's census, so the first few may fall short.
    let _ = wait_until(|| {
        sleep(Duration::from_millis(500));
        (keys, found) = read_events(&nodes)?;
        Ok(Census { treasury_credits: 0, ..found } == expected)
    });
    println!("expected       {expected:?}\nfound          {found:?}");
    let distinct = BTreeSet::from_iter(&keys).len() as u64;
    println!("deposits       {deposits} were made, and {} reported", keys.len());
    let off = |count: fn(&Census) -> u64| count(&found).abs_diff(count(&expected)) as f64;
    let mut verdicts = vec![
        Verdict::at_most(
            "bodies lost or doubled",
            off(|it| it.bodies).max(off(|it| it.id_sum).min(1.0)),
            0.0,
        ),
        Verdict::at_most("ropes or crew lost", off(|it| it.joints) + off(|it| it.passengers), 0.0),
        Verdict::at_most("credits lost or doubled", off(|it| it.credits), 0.0),
        Verdict::at_most(
            "deposits not reported once",
            (deposits.abs_diff(distinct) + keys.len() as u64 - distinct) as f64,
            0.0,
        ),
        Verdict::at_most(
            "bots with no agreeing audit",
            (report.clients - report.copies.agreeing) as f64,
            0.0,
        ),
    ];
    verdicts.extend(
        growth(&memory_mb?).map(|it| Verdict::at_most("times the memory, last third to second", it, 1.1)),
    );
    Ok(verdicts)
}

/// Kills and pauses the nodes until shortly before `end`, and gives the first one's memory before each fault.
///
/// That node is killed only in the first quarter, so that a leak has the rest in which to show.
fn disturb(nodes: &mut [Server; 2], end: Instant) -> Result<Vec<f64>> {
    let faults = (end.duration_since(Instant::now()).as_secs() / FAULT_PERIOD.as_secs()).saturating_sub(1);
    let (mut memory_mb, mut kills) = (Vec::new(), 0);
    for fault in 0..faults as usize {
        sleep((end - FAULT_PERIOD * (faults as u32 - fault as u32)).duration_since(Instant::now()));
        memory_mb.push(nodes[0].memory_mb("VmRSS")?);
        let victim = fault % 2;
        match PAUSES.get(fault % 3) {
            Some(&time) => nodes[victim].pause(time)?,
            None => {
                nodes[if fault < faults as usize / 4 { victim } else { 1 }].crash_and_restart()?;
                kills += 1;
            }
        }
    }
    println!("faults         {kills} kills and {} pauses", faults - kills);
    let every = memory_mb.len().div_ceil(15).max(1);
    println!("memory         {:.0?} MB on the first node", Vec::from_iter(memory_mb.iter().step_by(every)));
    Ok(memory_mb)
}

/// The most in the last third of the samples, over the most in the second. A short run has too few to tell.
fn growth(memory_mb: &[f64]) -> Option<f64> {
    let third = memory_mb.len() / 3;
    let most = |samples: &[f64]| samples.iter().copied().reduce(f64::max);
    Some(most(&memory_mb[2 * third..])? / most(&memory_mb[third..2 * third])?)
}

/// Pays into accounts until `end`, as a shop's backend would, and gives how many times.
fn deposit(urls: &[String; 2], end: Instant) -> std::result::Result<u64, String> {
    let mut count = 0;
    while Instant::now() < end {
        let (key, account) = (format!("deposit-{count}"), format!("account-{}", count % ACCOUNTS));
        order(urls, &key, Some(&account), &Order::Deposit(DEPOSIT_CREDITS)).map_err(|it| it.to_string())?;
        count += 1;
        sleep(DEPOSIT_PERIOD);
    }
    Ok(count)
}

/// Repeats a command at each node in turn until one confirms it.
fn order(urls: &[String; 2], key: &str, account: Option<&str>, order: &Order) -> Result<()> {
    let (body, mut urls) = (json!({"account": account, "command": order}).to_string(), urls.iter().cycle());
    wait_until(|| {
        let request = agent().post(format!("{}/api/backend/commands", urls.next().ok_or("no node")?));
        let request =
            request.header("authorization", format!("Bearer {SECRET}")).header("idempotency-key", key);
        Ok(request.content_type("application/json").send(&body).is_ok())
    })
}

/// The key of each deposit that a node has reported, and the sum of the last census that both have.
fn read_events(nodes: &[Server; 2]) -> Result<(Vec<String>, Census)> {
    let (mut keys, mut censuses) = (Vec::new(), BTreeMap::<u64, Vec<Census>>::new());
    for node in nodes {
        let request = agent().get(format!("{}/api/backend/events?follow=false", node.url));
        let mut response = request.header("authorization", format!("Bearer {SECRET}")).call()?;
        for line in response.body_mut().read_to_string()?.lines().filter_map(|it| it.strip_prefix("data: ")) {
            match serde_json::from_value(serde_json::from_str::<Value>(line)?["event"].take()) {
                Ok(Entry::Deposit(key)) => keys.push(key),
                Ok(Entry::Census(tick, census)) => censuses.entry(tick).or_default().push(census),
                // The server has events of its own.
                Err(_) => {}
            }
        }
    }
    let last = censuses.into_values().rfind(|it| it.len() == nodes.len()).unwrap_or_default();
    Ok((keys, last.into_iter().fold(Census::default(), |sum, it| sum + it)))
}
