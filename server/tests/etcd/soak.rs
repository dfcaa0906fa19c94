//! Three nodes under steady use. `STIGMA_SOAK_S=1800 tests/etcd/run soak` keeps it up for half an hour.

use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

use stigma_client::{Client, Login};

use crate::bots::Bots;
use crate::fleet::Fleet;
use crate::server::wait_for;

const REPORTS: u32 = 10;

fn disk_bytes(path: &Path) -> u64 {
    match fs::read_dir(path) {
        Ok(entries) => entries.flatten().map(|it| disk_bytes(&it.path())).sum(),
        Err(_) => path.metadata().map_or(0, |it| it.len()),
    }
}

#[test]
fn every_body_is_there_and_no_handle_is_left_open_while_players_come_go_and_cross() {
    let time = Duration::from_secs(std::env::var("STIGMA_SOAK_S").map_or(5, |text| text.parse().unwrap()));
    let mut fleet = Fleet::new();
    fleet.start(&["n1", "n2", "n3"]);
    let bots = Bots::new(fleet.url("n1"), (0..20).map(|n| Login::new(&format!("bot {n}"))));
    let (names, account, start) =
        (Vec::from_iter(fleet.nodes.keys().copied()), fleet.login("ada"), Instant::now());
    let mut round = 0;
    for report in 1..=REPORTS {
        while start.elapsed() < time * report / REPORTS {
            round += 1;
            let (here, there) = (names[round % 3], names[(round + 1) % 3]);
            // It is refused unless the ship is here.
            let _ =
                fleet.ctl(here, &format!("migrate --body {} --to {there} --stay 5s", bots.ships[round % 20]));
            let login = if round % 2 == 0 { account.clone() } else { Login::new("guest") };
            let visitor = wait_for("a seat", || Client::connect(fleet.url(here), login.clone()).ok());
            bots.wait_until_all_fly();
            drop(visitor);
        }
        let (mut line, seconds) = (String::new(), start.elapsed().as_secs());
        for (name, (process, _)) in &fleet.nodes {
            let (own, disk_kb) =
                (format!("/proc/{}", process.child.id()), disk_bytes(&fleet.folder.path().join(name)) / 1000);
            let status = fs::read_to_string(format!("{own}/status")).unwrap();
            let memory_kb =
                status.split_once("VmRSS:").unwrap().1.split_whitespace().next().unwrap().to_owned();
            let handles = fs::read_dir(format!("{own}/fd")).unwrap().count();
            line += &format!("; {name} {memory_kb} kB, {handles} handles, {disk_kb} kB on disk");
            assert!(handles < 40, "{line}");
        }
        println!("{seconds} s, {round} visits, {} handoffs{line}", bots.handoffs());
    }
    fleet.count(bots.ships.clone());
    assert_eq!(bots.resumes(), 0);
}
