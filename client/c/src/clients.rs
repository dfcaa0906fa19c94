//! The clients that C knows by number.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use stigma_client::protocol::schema::Schema;
use stigma_client::{BodyId, Client, Connector, Error, Login, Placed, Scene, SceneEvent};

use crate::result::{Failure, Outcome, bad_argument, guard, not_found};
use crate::{StigmaClient, StigmaResult};

static TABLE: Mutex<Table> = Mutex::new(Table { connector: None, players: BTreeMap::new(), newest: 0 });

struct Table {
    /// It outlives its clients, so that none waits for its goodbye to be sent.
    connector: Option<Connector>,
    players: BTreeMap<StigmaClient, Arc<Mutex<Player>>>,
    newest: StigmaClient,
}

pub(crate) struct Player {
    pub(crate) client: Client,
    pub(crate) key: [u8; 16],
    pub(crate) scene: Scene,
    /// Those of the last update.
    pub(crate) events: Vec<SceneEvent>,
}

impl Player {
    pub(crate) fn schema(&self) -> Outcome<&Schema> {
        Ok(self.client.schema().ok_or_else(|| self.client.error().unwrap_or(Error::NoSchema))?)
    }

    pub(crate) fn body(&self, id: u64) -> Outcome<Placed<'_>> {
        self.scene.body(BodyId(id)).ok_or_else(|| not_found(format!("body {id} is not in view")))
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn unknown(client: StigmaClient) -> Failure {
    bad_argument(format!("there is no client {client}: it has left, or never joined"))
}

pub(crate) fn add(url: &str, login: Login) -> Outcome<StigmaClient> {
    let mut table = lock(&TABLE);
    let connector = table.connector.take().map_or_else(|| Connector::new(1), Ok)?;
    let key = login.key();
    let client = table.connector.insert(connector).join_url(url, login);
    table.newest += 1;
    let number = table.newest;
    let player = Player { client, key, scene: Scene::default(), events: Vec::new() };
    table.players.insert(number, Arc::new(Mutex::new(player)));
    Ok(number)
}

pub(crate) fn remove(client: StigmaClient) -> Outcome {
    lock(&TABLE).players.remove(&client).map(drop).ok_or_else(|| unknown(client))
}

pub(crate) fn remove_all() {
    let mut table = lock(&TABLE);
    table.players.clear();
    let connector = table.connector.take();
    drop(table);
    drop(connector);
}

/// Runs the body of an exported function that is about one client.
pub(crate) fn with(client: StigmaClient, call: impl FnOnce(&mut Player) -> Outcome) -> StigmaResult {
    guard(|| {
        let player = lock(&TABLE).players.get(&client).cloned().ok_or_else(|| unknown(client))?;
        call(&mut lock(&player))
    })
}

#[cfg(test)]
mod tests {
    use std::ffi::CStr;

    use super::*;

    #[test]
    fn a_panic_is_a_result_and_leaves_the_library_usable() {
        let client = add("not an address", Login::new("Ada")).ok().unwrap();
        assert_eq!(with(client, |_| panic!("a bug with a \0 in it")), StigmaResult::Panicked);
        // SAFETY: it is never null, and no call has failed since.
        let why = unsafe { CStr::from_ptr(crate::stigma_last_error()) };
        assert_eq!(why.to_str(), Ok("Stigma has panicked: a bug with a \u{fffd} in it"));
        assert_eq!(crate::stigma_steer(client, 1.0, 0.0, 0.0), StigmaResult::Ok);
        assert_eq!(crate::stigma_leave(client), StigmaResult::Ok);
    }
}
