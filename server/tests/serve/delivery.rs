//! While a seat is kept, each message, notice and tap arrives once and in order.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::json;
use stigma_client::{Client, CloseCode, Component, Connector, Doubt, Login, Status, discover};
use stigma_client_sim::{Impairment, Relay};

use crate::backend::{DOCK, Purse};
use crate::rig::{Cluster, bank};
use crate::server::{close_code, wait_for, wait_until};

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Taps(u32);

impl Component for Taps {
    const NAME: &str = "taps";
}

/// A player who deposits 1, 2, 3 and so on. The bank tells everyone each new total, which shows any loss, repeat or swap.
struct Saver {
    client: Client,
    deposits: u32,
    told: Vec<u32>,
}

fn totals(deposits: u32) -> Vec<u32> {
    (1..=deposits).map(|count| count * (count + 1) / 2).collect()
}

impl Saver {
    /// On a link with a round trip of 60 ms, so that much is always in flight.
    fn join(url: &str, login: Login) -> Self {
        let relays = std::sync::Mutex::new(Vec::new());
        let detour = move |node| {
            let relay =
                Relay::start(node, Impairment::new(0.0, Duration::from_millis(30), Duration::ZERO), 0)?;
            Ok(relays.lock().unwrap().push_mut(relay).address())
        };
        let client = Connector::with_detour(1, detour).unwrap().join(&discover(url).unwrap(), login);
        client.wait_until_joined().unwrap();
        Self { client, deposits: 0, told: Vec::new() }
    }

    /// Makes one deposit in each poll.
    fn save_until(&mut self, what: &str, mut holds: impl FnMut(&Client) -> bool) {
        wait_until(what, || {
            self.deposits += u32::from(self.client.send(&(self.deposits + 1)).is_ok());
            assert_eq!(self.client.error(), None);
            holds(&self.client)
        });
    }

    fn save(&mut self, count: u32) {
        let mut left = 1..count;
        self.save_until("deposits", |_| left.next().is_none());
    }

    fn hear_of(&mut self, deposits: u32) -> &[u32] {
        wait_until("the last total", || {
            self.told.extend(self.client.take_notices::<u32>().into_iter().map(Result::unwrap));
            self.told.last() >= totals(deposits).last()
        });
        &self.told
    }

    fn doubts(&self) -> Vec<Doubt<u32, u32>> {
        self.client.take_doubts().into_iter().map(Result::unwrap).collect()
    }

    #[track_caller]
    fn assert_heard_all(&mut self, deposits: u32) {
        assert_eq!(self.hear_of(deposits), totals(deposits));
        assert_eq!(self.doubts(), []);
    }
}

#[test]
fn through_lost_connections() {
    let server = Cluster::of(&[bank(1)], DOCK);
    let [mut ada, bob] = ["Ada", "Bob"].map(|name| Saver::join(server.url(0), name.into()));
    for resumes in 1..=4 {
        ada.save(20);
        [&ada, &bob].iter().for_each(|it| it.client.reconnect());
        ada.save_until("a resume", |it| {
            it.traffic().resumes == resumes && bob.client.traffic().resumes == resumes
        });
    }
    let deposits = ada.deposits;
    [ada, bob].iter_mut().for_each(|it| it.assert_heard_all(deposits));
}

#[test]
fn taps_just_before_a_loss_and_during_it_count_once() {
    let server = Cluster::of(&[bank(1)], DOCK);
    let ada = Saver::join(server.url(0), "Ada".into()).client;
    let tap = || [true, false].iter().for_each(|is_pressed| ada.set_input(is_pressed).unwrap());
    for resumes in 1..=4 {
        tap();
        ada.reconnect();
        tap();
        wait_until("a resume", || ada.traffic().resumes == resumes && ada.inputs_unconfirmed() == 0);
    }
    // The answer to a message comes after all that those inputs have led to.
    ada.send(&1_u32).unwrap();
    wait_until("the answer", || !ada.take_notices::<u32>().is_empty());
    assert_eq!(ada.player_state::<Taps>().map(|it| it.0), Some(8));
}

#[test]
fn a_client_that_takes_over_a_seat_is_told_so() {
    let server = Cluster::of(&[bank(1)], DOCK);
    let [first, second] = [(); 2].map(|()| Saver::join(server.url(0), server.token_login("ada")));
    assert!(!first.doubts().contains(&Doubt::SeatTakenOver));
    assert_eq!(second.doubts(), [Doubt::SeatTakenOver]);
}

#[test]
fn through_handoffs_with_the_client_there_or_away() {
    let cluster = Cluster::of(&[bank(1), bank(1)], DOCK);
    let mut ada = Saver::join(cluster.url(0), cluster.token_login("ada"));
    let mut bob = Saver::join(cluster.url(0), "Bob".into());
    let warp = |trip: u64| {
        cluster.settle(0, &trip.to_string(), json!({"warp": if trip % 2 == 1 { 900 } else { -900 }}))
    };
    // The account is made in the east, and its ship in the west.
    ada.save_until("the first handoff", |it| it.traffic().handoffs == 1);
    let mut polls = 0_u32;
    let mut tap = |client: &Client| {
        polls += 1;
        client.set_input(&(polls % 4 >= 2)).unwrap();
    };
    for trip in 1..=6 {
        ada.save(5);
        std::thread::scope(|scope| {
            scope.spawn(|| warp(trip));
            ada.save_until("a handoff", |client| {
                tap(client);
                client.traffic().handoffs == trip + 1
            });
        });
    }
    ada.client.set_input(&false).unwrap();
    wait_until("the last input", || ada.client.inputs_unconfirmed() == 0);
    ada.save(1);
    ada.hear_of(ada.deposits);
    wait_until("the count of taps", || {
        ada.client.player_state::<Taps>().is_some_and(|it| it.0 >= (polls + 2) / 4)
    });
    assert_eq!(ada.client.player_state::<Taps>().unwrap().0, (polls + 2) / 4);

    for trip in 7..=8 {
        ada.save(10);
        ada.client.reconnect();
        warp(trip);
        wait_until("the player to arrive", || {
            cluster.ctl(trip as usize % 2, "players").unwrap().to_string().contains("ada")
        });
        ada.save_until("a resume", |it| it.traffic().resumes == trip - 6);
    }
    let deposits = ada.deposits;
    [&mut ada, &mut bob].iter_mut().for_each(|it| it.assert_heard_all(deposits));
    (0..2).for_each(|at| _ = cluster.run(at, ["replay west", "replay east"][at]).unwrap());
}

#[test]
fn through_a_clean_restart_with_the_key_of_the_token_dropped() {
    let mut cluster = Cluster::of(&[bank(1), bank(1)], DOCK);
    let login = cluster.token_login("ada");
    let mut ada = Saver::join(cluster.url(0), login.clone());
    ada.save_until("the first handoff", |it| it.traffic().handoffs == 1);
    cluster.run(0, "token --key new.key --create nobody").unwrap();
    for at in [1, 0] {
        ada.save(30);
        assert!(cluster.nodes[at].0.stop().success());
        cluster.start_with(at, &["--token-key", "new.key"]);
        cluster.wait_until_whole();
    }
    ada.save_until("a resume", |it| it.traffic().resumes == 1);
    cluster.settle(0, "out", json!({"warp": 900}));
    ada.save_until("a handoff", |it| it.traffic().handoffs == 2);
    ada.assert_heard_all(ada.deposits);

    let thief = Client::connect(cluster.url(1), login.with_key([7; 16])).unwrap_err();
    assert_eq!((close_code(&thief), ada.client.status()), (CloseCode::TOKEN, Status::Playing));
}

#[test]
fn after_a_crash_every_message_counts_once_and_notices_are_in_doubt() {
    let mut server = Cluster::of(&[bank(1)], DOCK);
    let mut ada = Saver::join(server.url(0), "Ada".into());
    ada.save(60);
    server.nodes[0].0.kill();
    server.start(0);
    ada.client.reconnect();
    ada.save_until("a resume", |it| it.traffic().resumes == 1);
    let (all, mut told) = (totals(ada.deposits), ada.hear_of(ada.deposits).to_vec());
    let purse = || {
        ada.client.ship_at(0)?.components.get::<Purse>().map(|it| it.0).filter(|it| Some(it) >= all.last())
    };
    assert_eq!(Some(&wait_for("the purse", purse)), all.last());

    let mut doubts = ada.doubts();
    assert_eq!(doubts.pop(), Some(Doubt::NoticesMissed));
    // Whatever was told twice is among those that were put in doubt.
    for doubt in doubts {
        let Doubt::Notice(total) = doubt else { panic!("{doubt:?}") };
        told.remove(told.iter().position(|&it| it == total).unwrap());
    }
    assert!(told.is_sorted_by(|a, b| a < b) && told.iter().all(|it| all.contains(it)), "{told:?}");
}

#[test]
fn what_a_lost_seat_leaves_open_is_handed_back() {
    let mut server = Cluster::of(&[bank(1)], DOCK);
    let ada = Saver::join(server.url(0), "Ada".into());
    server.nodes[0].0.kill();
    ada.client.send(&77_u32).unwrap();
    server.start_with(0, &["--fresh"]);
    wait_until("a new stay", || ada.client.traffic().resumes == 1);
    assert!(!ada.client.has_kept_seat() && ada.doubts().contains(&Doubt::Message(77)));
}
