//! A game's side of its backend: commands in, events out, and word that something is on the disk.

use serde::Serialize;
use serde::de::DeserializeOwned;
use stigma_protocol::PlayerId;
use stigma_zones::{Holder, Packed};

use super::Game;
use super::world::World;
use crate::backend::{ANSWER_BYTES_MAX, AwaitedSignal, BackendRequest, DurableSignals, EVENT_BYTES_MAX};
use crate::error::Error;

/// One of the game's own commands, from its backend. [`Game::command`](crate::Game::command) is given it.
#[derive(Debug)]
pub struct BackendCommand<'a> {
    request: &'a BackendRequest,
    json: &'a str,
    answer: String,
}

impl<'a> BackendCommand<'a> {
    pub(crate) fn new(request: &'a BackendRequest, json: &'a str) -> Self {
        Self { request, json, answer: "null".into() }
    }

    pub(crate) fn into_answer(self) -> String {
        self.answer
    }
}

impl BackendCommand<'_> {
    /// The command as a `T`. Its numbers are finite.
    ///
    /// If the hook returns this error before it has made any change, the command counts as never sent, and a
    /// build that can read it may be given it again.
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, Error> {
        serde_json::from_str(self.json).map_err(|why| Error::Json { what: "command", why: why.to_string() })
    }

    /// The player whose account it names. They may be away, or never have played.
    pub fn player(&self) -> Option<PlayerId> {
        self.request.player()
    }

    /// Its idempotency key.
    pub fn key(&self) -> &str {
        &self.request.key
    }

    /// Sets what the backend is answered, now and at each repeat. Its JSON may take 1 KiB.
    pub fn answer(&mut self, answer: &impl Serialize) -> Result<(), Error> {
        json_within(answer, "answer", ANSWER_BYTES_MAX).map(|json| self.answer = json)
    }
}

fn json_within(value: &impl Serialize, what: &'static str, bytes_max: usize) -> Result<String, Error> {
    let json =
        serde_json::to_string(value).map_err(|why| why.to_string()).and_then(|json| match json.len() {
            bytes if bytes > bytes_max => {
                Err(format!("it takes {bytes} bytes, and the limit is {bytes_max}"))
            }
            _ => Ok(json),
        });
    json.map_err(|why| Error::Json { what, why })
}

/// # The backend
impl<G: Game> World<G> {
    /// Tells the game's backend of something, such as a kill or a payout. It reads them as JSON, numbered and in order,
    /// once they are on the disk: see `docs/backend.md`.
    ///
    /// One may take 16 KiB, and those of one step 8 MiB.
    pub fn emit(&mut self, event: &impl Serialize) -> Result<(), Error> {
        let json = json_within(event, "event", EVENT_BYTES_MAX)?;
        let tick = self.tick();
        self.act(|state| state.backend_mut().emit(tick, json))
    }
}

/// # Durability
impl<G: Game> World<G> {
    /// Has [`Game::signal`] get `signal` once all that has been done so far is on the disk, which takes
    /// about a tenth of a second. Tell a player that a purchase is theirs then, and no crash can undo it.
    ///
    /// It is dropped if its holder has gone by then. A crash just after it has come can make it come
    /// again, with the world as it was before. Where nothing is stored, it comes after the next step.
    /// At most 16,384 can wait, of 256 bytes each.
    pub fn when_durable(&mut self, holder: impl Into<Holder>, signal: &G::Signal) -> Result<(), Error> {
        let awaited = AwaitedSignal::new(self.tick(), holder.into(), Packed::new(signal)?)?;
        self.get_or_default::<DurableSignals>(Holder::Node)?.push(awaited)
    }
}
