//! What a player asks of the server.

use std::ffi::c_char;

use stigma_client::protocol::I64Vec2;
use stigma_client::protocol::schema::Value;
use stigma_client::protocol::wire::{INPUT_BYTES_MAX, MESSAGE_BYTES_MAX, VIEWS_MAX};
use stigma_client::{BodyId, Centre, Helm, View};

use crate::clients::with;
use crate::pointers;
use crate::result::{Outcome, bad_argument};
use crate::{StigmaCentre, StigmaCentreKind, StigmaClient, StigmaResult, StigmaView};

/// Moves the ship's helm. Each axis runs from -1 to 1, and `turn` is anticlockwise. Only a change is sent, so call it on
/// every frame.
#[unsafe(no_mangle)]
pub extern "C" fn stigma_steer(client: StigmaClient, forward: f32, left: f32, turn: f32) -> StigmaResult {
    with(client, |it| {
        it.client.steer(Helm::new(forward, left, turn));
        Ok(())
    })
}

/// Moves the game's own controls likewise. They are encoded as docs/protocol.md says, in at most 48 bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn stigma_set_input(
    client: StigmaClient,
    bytes: *const u8,
    length: usize,
) -> StigmaResult {
    // SAFETY: the header's contract for pointers.
    with(client, |it| {
        Ok(it.client.set_input_bytes(unsafe { pointers::slice("bytes", bytes, length, INPUT_BYTES_MAX) }?)?)
    })
}

/// The same from JSON, such as `{"fire": true}`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn stigma_set_input_json(client: StigmaClient, json: *const c_char) -> StigmaResult {
    // SAFETY: the header's contract for pointers.
    with(client, |it| Ok(it.client.set_input_value(&parsed(unsafe { pointers::text("json", json) }?)?)?))
}

/// Sends one of the game's messages, in at most 4,096 bytes. It arrives once and in order, or else comes back in an event.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn stigma_send(client: StigmaClient, bytes: *const u8, length: usize) -> StigmaResult {
    // SAFETY: the header's contract for pointers.
    with(client, |it| {
        Ok(it.client.send_bytes(unsafe { pointers::slice("bytes", bytes, length, MESSAGE_BYTES_MAX) }?)?)
    })
}

/// The same from JSON, such as `"Dock"`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn stigma_send_json(client: StigmaClient, json: *const c_char) -> StigmaResult {
    // SAFETY: the header's contract for pointers.
    with(client, |it| Ok(it.client.send_value(&parsed(unsafe { pointers::text("json", json) }?)?)?))
}

fn parsed(json: &str) -> Outcome<Value> {
    serde_json::from_str(json).map_err(|error| bad_argument(format!("`json` is not JSON: {error}")))
}

/// Chooses up to four views. With none, the server shows what is round the ship. Only a change is sent.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn stigma_set_views(
    client: StigmaClient,
    views: *const StigmaView,
    count: usize,
) -> StigmaResult {
    with(client, |it| {
        // SAFETY: the header's contract for pointers.
        let views = unsafe { pointers::slice("views", views, count, VIEWS_MAX) }?.iter();
        let views: Outcome<Vec<_>> =
            views.map(|it| Ok(View::new(centre_of(it.centre)?, it.range_mm))).collect();
        Ok(it.client.set_views(&views?)?)
    })
}

/// Asks to see `count` bodies, if that is more than the server's default. It grants what it can spare.
#[unsafe(no_mangle)]
pub extern "C" fn stigma_set_view_bodies(client: StigmaClient, count: u16) -> StigmaResult {
    with(client, |it| {
        it.client.set_view_bodies(count);
        Ok(())
    })
}

/// Chooses the floating origin from the next update on. At first it is the player's ship. While its body is not in view,
/// it coasts.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn stigma_follow(client: StigmaClient, centre: *const StigmaCentre) -> StigmaResult {
    with(client, |it| {
        // SAFETY: the header's contract for pointers.
        it.scene.follow(centre_of(unsafe { pointers::read("centre", centre) }?)?);
        Ok(())
    })
}

fn centre_of(StigmaCentre { body, x_mm, y_mm, kind }: StigmaCentre) -> Outcome<Centre> {
    match kind {
        _ if kind == StigmaCentreKind::Ship as u32 => Ok(Centre::Ship),
        _ if kind == StigmaCentreKind::Body as u32 => Ok(Centre::Body(BodyId(body))),
        _ if kind == StigmaCentreKind::Point as u32 => Ok(Centre::Point(I64Vec2::new(x_mm, y_mm))),
        _ => Err(bad_argument(format!("there is no kind of centre {kind}"))),
    }
}
