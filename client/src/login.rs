//! Who a client is.

use std::time::Duration;

use stigma_protocol::wire::{Hello, Label, Message};

use crate::{Error, Transport};

/// Who a client is, and what it expects. A name alone will do for a guest.
///
/// ```
/// # let token = String::new();
/// let login = stigma_client::Login::new("Ada").with_token(token).for_game("ember", 1);
/// ```
#[derive(Clone, PartialEq, Eq)]
#[must_use]
pub struct Login {
    pub(crate) hello: Hello,
    pub(crate) resume_for: Duration,
    pub(crate) transport: Option<Transport>,
}

impl Login {
    /// A guest with a new key. A name has at most 64 bytes and no control characters.
    ///
    /// # Panics
    ///
    /// If the system has no random numbers.
    pub fn new(name: &str) -> Self {
        let mut key = [0; 16];
        aws_lc_rs::rand::fill(&mut key).expect("the system has no random numbers");
        Self { hello: Hello::new(name, key), resume_for: Duration::from_secs(30), transport: None }
    }

    /// Adds a token from the game's backend, which names the player's account.
    pub fn with_token(mut self, token: impl Into<String>) -> Self {
        self.hello.token = Some(token.into());
        self
    }

    /// Asks to be refused by a server of any other game or version.
    pub fn for_game(mut self, name: &str, version: u32) -> Self {
        self.hello.game = Some(Label::new(name, version));
        self
    }

    /// The secret by which the server knows this client again. Whoever has it can take the seat.
    pub fn key(&self) -> [u8; 16] {
        self.hello.key
    }

    /// Takes an earlier [`key`](Self::key), so that a guest can resume after a restart of the
    /// program.
    pub fn with_key(mut self, key: [u8; 16]) -> Self {
        self.hello.key = key;
        self
    }

    /// Watches with no seat and no ship, if the game allows it. With the operator's token as its
    /// [token](Self::with_token), it always may. Choose what to see with [`Client::set_views`](crate::Client::set_views).
    pub fn spectating(mut self) -> Self {
        self.hello.is_spectator = true;
        self
    }

    /// Uses this transport alone. By default a client tries QUIC, and falls back to a WebSocket within 2 s.
    pub fn over(mut self, transport: Transport) -> Self {
        self.transport = Some(transport);
        self
    }

    /// Sets how long to try to resume after a lost connection. The default is 30 s.
    pub fn resuming_for(mut self, time: Duration) -> Self {
        self.resume_for = time;
        self
    }

    /// Says why no server would take this login, if none would. A join with it fails in the same way.
    pub fn validate(&self) -> Result<(), Error> {
        self.hello.validate().map_err(Error::Unsendable)
    }
}

impl From<&str> for Login {
    fn from(name: &str) -> Self {
        Self::new(name)
    }
}

/// It leaves out the key and the token.
impl std::fmt::Debug for Login {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Login").field("name", &self.hello.name).finish_non_exhaustive()
    }
}
