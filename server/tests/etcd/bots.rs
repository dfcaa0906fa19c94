//! Players who fly to and fro on a thread of their own.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use stigma_client::{Client, CloseCode, Error, Login, Status};
use stigma_client_sim::{Bot, Shuttler};

use crate::server::{wait_for, wait_until};

pub(crate) struct Bots {
    pub(crate) clients: Arc<Vec<Client>>,
    pub(crate) ships: Vec<u64>,
    /// When an input of each was last confirmed.
    answered: Arc<Mutex<Vec<Instant>>>,
    must_stop: Arc<AtomicBool>,
    thread: Option<JoinHandle<()>>,
}

impl Bots {
    pub(crate) fn new(url: &str, logins: impl Iterator<Item = Login>) -> Self {
        // On a busy machine, a node that is being given its first bodies may count as down for a moment.
        let join = |login: Login| {
            wait_for("a seat", || match Client::connect(url, login.clone()) {
                Err(Error::Closed { code: CloseCode::UNAVAILABLE, .. }) => None,
                outcome => Some(outcome.unwrap()),
            })
        };
        let clients = Arc::new(logins.map(join).collect::<Vec<_>>());
        let ships = clients.iter().map(|client| wait_for("a ship", || client.ship_at(0)).id.0).collect();
        let (start, must_stop) = (Instant::now(), Arc::new(AtomicBool::new(false)));
        let answered = Arc::new(Mutex::new(vec![start; clients.len()]));
        let shared = (clients.clone(), answered.clone(), must_stop.clone());
        let fly = move || {
            let ((clients, answered, must_stop), mut bots) =
                (shared, Vec::from_iter((0..64).map(Shuttler::new)));
            while !must_stop.load(Ordering::Relaxed) {
                for (at, client) in clients.iter().enumerate() {
                    bots[at].act(client, start.elapsed());
                    if !client.take_input_latencies().is_empty() {
                        answered.lock().unwrap()[at] = Instant::now();
                    }
                }
                thread::sleep(Duration::from_millis(20));
            }
        };
        Self { clients, ships, answered, must_stop, thread: Some(thread::spawn(fly)) }
    }

    pub(crate) fn resumes(&self) -> u64 {
        self.clients.iter().map(|client| client.traffic().resumes).sum()
    }

    pub(crate) fn handoffs(&self) -> u64 {
        self.clients.iter().map(|client| client.traffic().handoffs).sum()
    }

    /// Until each has its first ship, and its helm answers.
    #[track_caller]
    pub(crate) fn wait_until_all_fly(&self) {
        let now = Instant::now();
        wait_until("all to fly", || {
            self.clients.iter().for_each(|client| assert_eq!(client.error(), None));
            self.clients.iter().all(|client| client.status() == Status::Playing)
                && self.answered.lock().unwrap().iter().all(|&it| it > now)
        });
        let ships = self.clients.iter().map(|client| wait_for("a ship", || client.ship_at(0)).id.0);
        assert_eq!(ships.collect::<Vec<_>>(), self.ships);
    }
}

impl Drop for Bots {
    fn drop(&mut self) {
        self.must_stop.store(true, Ordering::Relaxed);
        let _ = self.thread.take().map(JoinHandle::join);
    }
}
