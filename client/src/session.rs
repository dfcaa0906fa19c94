//! What a game's thread and its connection's task share.

use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use stigma_protocol::wire::{Replica, Report, ServerMessage, Update, WireError};
use tokio::sync::Notify;

use crate::Error;
use crate::inputs::Inputs;

/// How far the clock runs on without word from the server. An idle server speaks every 250 ms.
const SILENCE_COUNTED_MAX: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(crate) struct Shared {
    session: Mutex<Session>,
    /// Signalled when the client has joined or failed to.
    pub(crate) settled: Condvar,
    /// Signalled when there is something to tell the server.
    pub(crate) news: Notify,
}

impl Shared {
    pub(crate) fn lock(&self) -> MutexGuard<'_, Session> {
        self.session.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[derive(Default)]
pub(crate) struct Session {
    pub(crate) connection: Option<quinn::Connection>,
    pub(crate) replica: Option<Replica>,
    pub(crate) inputs: Inputs,
    /// Whether a ship has ever arrived.
    pub(crate) joined: bool,
    pub(crate) error: Option<Error>,
    /// The server's newest tick, and when that was learnt.
    heard: Option<(u64, Instant)>,
    tick_given: u64,
}

impl Session {
    pub(crate) fn handle_message(&mut self, message: ServerMessage, now: Instant) -> Result<(), WireError> {
        match (message, &mut self.replica) {
            (ServerMessage::Welcome(welcome), None) => self.replica = Some(Replica::new(welcome)),
            (ServerMessage::Sight(sight), Some(replica)) => {
                self.joined |= sight.ship.is_some();
                replica.handle_sight(sight)?;
            }
            _ => return Err(WireError::Invalid("a message is out of place")),
        }
        self.set_clock(now);
        Ok(())
    }

    pub(crate) fn handle_update(&mut self, update: &Update, now: Instant) -> Result<(), WireError> {
        // A datagram can overtake the welcome.
        let Some(replica) = &mut self.replica else { return Ok(()) };
        replica.handle_update(update)?;
        self.inputs.confirm(replica.input(), now);
        self.set_clock(now);
        Ok(())
    }

    pub(crate) fn report(&self) -> Report {
        self.inputs.report(self.replica.as_ref().map(Replica::receipt).unwrap_or_default())
    }

    /// The server's newest tick plus the time since it was learnt. It never goes back.
    pub(crate) fn tick(&mut self, now: Instant) -> u64 {
        if let (Some(replica), Some((tick, learnt))) = (&self.replica, self.heard) {
            let ticks = (now - learnt).min(SILENCE_COUNTED_MAX) * replica.tick_rate().hz();
            self.tick_given = self.tick_given.max(tick.saturating_add(ticks.as_secs()));
        }
        self.tick_given
    }

    fn set_clock(&mut self, now: Instant) {
        let tick = self.replica.as_ref().map_or(0, Replica::tick);
        if self.heard.is_none_or(|(known, _)| known < tick) {
            self.heard = Some((tick, now));
        }
    }
}

#[cfg(test)]
mod tests {
    use stigma_protocol::TickRate;
    use stigma_protocol::wire::{Sight, Welcome};

    use super::*;

    fn welcome() -> ServerMessage {
        ServerMessage::Welcome(Welcome { tick_rate: TickRate::default(), tick: 1000 })
    }

    #[test]
    fn the_clock_runs_between_updates_but_neither_back_nor_away() {
        let (mut session, start) = (Session::default(), Instant::now());
        let at = |ms| start + Duration::from_millis(ms);
        session.handle_message(welcome(), at(0)).unwrap();
        assert_eq!(session.tick(at(250)), 1016);
        session.handle_update(&Update { number: 1, tick: 1010, ..Update::default() }, at(250)).unwrap();
        assert_eq!(session.tick(at(260)), 1016);
        assert_eq!(session.tick(at(500)), 1026);
        assert_eq!(session.tick(at(60_000)), 1074);
    }

    #[test]
    fn the_welcome_comes_first_and_once() {
        let (mut session, now) = (Session::default(), Instant::now());
        assert!(session.handle_message(ServerMessage::Sight(Sight::default()), now).is_err());
        assert!(session.handle_message(welcome(), now).is_ok());
        assert!(session.handle_message(welcome(), now).is_err());
    }
}
