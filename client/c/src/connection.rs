//! Joining, resuming and leaving.

use std::ffi::c_char;
use std::time::Duration;

use stigma_client::{Login, Transport};

use crate::clients::{self, with};
use crate::pointers::{self, Out, OutList, OutText};
use crate::result::{Outcome, bad_argument, guard};
use crate::{STIGMA_KEY_BYTES, StigmaClient, StigmaLogin, StigmaResult, StigmaTransport};

/// Begins to join, and returns at once. The status in each update says how it goes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn stigma_join(login: *const StigmaLogin, client: *mut StigmaClient) -> StigmaResult {
    guard(|| {
        // SAFETY: the header's contract for pointers.
        let (client, given) = unsafe { (Out::new("client", client)?, pointers::read("login", login)?) };
        // SAFETY: it holds for those in the login too.
        let (url, login) = unsafe { (pointers::text("url", given.url)?, login_of(&given)?) };
        client.set(clients::add(url, login)?);
        Ok(())
    })
}

unsafe fn login_of(given: &StigmaLogin) -> Outcome<Login> {
    // SAFETY: the caller vouches for the login's pointers.
    let (name, token, game, key) = unsafe {
        (
            pointers::optional_text("name", given.name)?,
            pointers::optional_text("token", given.token)?,
            pointers::optional_text("game", given.game)?,
            pointers::slice("key", given.key, given.key_length, STIGMA_KEY_BYTES)?,
        )
    };
    let mut login = Login::new(name.unwrap_or_default());
    if let Some(token) = token.filter(|it| !it.is_empty()) {
        login = login.with_token(token);
    }
    if let Some(game) = game {
        login = login.for_game(game, given.game_version);
    }
    if !key.is_empty() {
        login = login.with_key(key.try_into().map_err(|_| bad_argument("a key has 16 bytes"))?);
    }
    if given.resume_for_ms > 0 {
        login = login.resuming_for(Duration::from_millis(given.resume_for_ms.into()));
    }
    if given.is_spectating != 0 {
        login = login.spectating();
    }
    login.validate()?;
    match given.transport {
        it if it == StigmaTransport::None as u32 => Ok(login),
        it if it == StigmaTransport::Quic as u32 => Ok(login.over(Transport::Quic)),
        it if it == StigmaTransport::Websocket as u32 => Ok(login.over(Transport::WebSocket)),
        other => Err(bad_argument(format!("there is no transport {other}"))),
    }
}

/// Leaves the game, and frees the client. The goodbye is sent in the background.
#[unsafe(no_mangle)]
pub extern "C" fn stigma_leave(client: StigmaClient) -> StigmaResult {
    guard(|| clients::remove(client))
}

/// Leaves with every client, waits up to half a second for the goodbyes to be sent, and ends the library's threads. Call it
/// before the program ends. A later join starts them again.
#[unsafe(no_mangle)]
pub extern "C" fn stigma_shutdown() -> StigmaResult {
    guard(|| {
        clients::remove_all();
        Ok(())
    })
}

/// Drops the connection and resumes on a new one, as after a loss. Call it when the network has changed.
#[unsafe(no_mangle)]
pub extern "C" fn stigma_reconnect(client: StigmaClient) -> StigmaResult {
    with(client, |it| {
        it.client.reconnect();
        Ok(())
    })
}

/// Why the join failed or the stay ended. Until then the text is empty.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn stigma_end_reason(
    client: StigmaClient,
    out: *mut c_char,
    capacity: usize,
    length: *mut usize,
) -> StigmaResult {
    with(client, |it| {
        // SAFETY: the header's contract for pointers.
        let out = unsafe { OutText::new(out, capacity, length) }?;
        out.set(&it.client.error().map(|error| error.to_string()).unwrap_or_default())
    })
}

/// The secret by which the server knows this client again. Whoever has it can take the seat.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn stigma_key(
    client: StigmaClient,
    out: *mut u8,
    capacity: usize,
    count: *mut usize,
) -> StigmaResult {
    // SAFETY: the header's contract for pointers.
    with(client, |it| unsafe { OutList::new(out, capacity, count) }?.set(it.key.into_iter()))
}
