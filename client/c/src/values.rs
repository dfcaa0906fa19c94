//! Components and events, with the game's values as bytes or as JSON.

use std::ffi::c_char;

use stigma_client::protocol::schema::{Described, Schema, Type};
use stigma_client::{BodyId, Doubt, Holder, SceneEvent};

use crate::clients::{Player, with};
use crate::pointers::{self, Out, OutList, OutText};
use crate::result::{Failure, Outcome, bad_argument, not_found};
use crate::{STIGMA_NODE, STIGMA_PLAYER, StigmaClient, StigmaEvent, StigmaEventKind, StigmaResult};

/// A value of the game's, not decoded.
struct Encoded<'a> {
    schema: &'a Schema,
    of: &'a Type,
    bytes: &'a [u8],
}

impl Encoded<'_> {
    fn json(&self) -> Outcome<String> {
        let failed = |why: &dyn ToString| Failure(StigmaResult::Failed, why.to_string());
        let value = self.schema.types.decode(self.of, self.bytes).map_err(|error| failed(&error))?;
        serde_json::to_string(&value).map_err(|error| failed(&error))
    }
}

fn described<'a>(schema: &'a Schema, name: &str) -> Outcome<(usize, &'a Described)> {
    let found = schema.components.iter().enumerate().find(|(_, it)| it.label.name == name);
    found.ok_or_else(|| not_found(format!("the game sends no component {name:?}")))
}

fn component<'a>(player: &'a Player, holder: u64, name: &str) -> Outcome<Encoded<'a>> {
    let schema = player.schema()?;
    let of = &described(schema, name)?.1.r#type;
    let holder = match holder {
        STIGMA_PLAYER => Holder::Player,
        STIGMA_NODE => Holder::Node,
        body => Holder::Body(BodyId(body)),
    };
    let bytes =
        player.scene.component(holder, name).ok_or_else(|| not_found(format!("it has no {name:?}")))?;
    Ok(Encoded { schema, of, bytes })
}

/// The bytes of a component of a body, of `STIGMA_PLAYER` or of `STIGMA_NODE`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn stigma_component(
    client: StigmaClient,
    holder: u64,
    name: *const c_char,
    out: *mut u8,
    capacity: usize,
    count: *mut usize,
) -> StigmaResult {
    with(client, |it| {
        // SAFETY: the header's contract for pointers.
        let (name, out) = unsafe { (pointers::text("name", name)?, OutList::new(out, capacity, count)?) };
        out.set(component(it, holder, name)?.bytes.iter().copied())
    })
}

/// The same as JSON.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn stigma_component_json(
    client: StigmaClient,
    holder: u64,
    name: *const c_char,
    out: *mut c_char,
    capacity: usize,
    length: *mut usize,
) -> StigmaResult {
    with(client, |it| {
        // SAFETY: the header's contract for pointers.
        let (name, out) = unsafe { (pointers::text("name", name)?, OutText::new(out, capacity, length)?) };
        out.set(&component(it, holder, name)?.json()?)
    })
}

/// The number by which this client's events call a component, and the version of it that the server sends.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn stigma_find_component(
    client: StigmaClient,
    name: *const c_char,
    number: *mut u32,
    version: *mut u32,
) -> StigmaResult {
    with(client, |it| {
        // SAFETY: the header's contract for pointers.
        let (name, number, version) = unsafe {
            (pointers::text("name", name)?, Out::new("number", number)?, Out::new("version", version)?)
        };
        let (index, found) = described(it.schema()?, name)?;
        number.set(index as u32);
        version.set(found.label.version);
        Ok(())
    })
}

/// What happened between the last two updates, in order.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn stigma_events(
    client: StigmaClient,
    out: *mut StigmaEvent,
    capacity: usize,
    count: *mut usize,
) -> StigmaResult {
    // SAFETY: the header's contract for pointers.
    with(client, |it| {
        unsafe { OutList::new(out, capacity, count) }?.set(it.events.iter().map(|event| event_of(it, event)))
    })
}

fn event_of(player: &Player, event: &SceneEvent) -> StigmaEvent {
    use StigmaEventKind as Kind;
    let (kind, holder, number) = match event {
        SceneEvent::Entered(id) => (Kind::Entered, id.0, 0),
        SceneEvent::Reshaped(id) => (Kind::Reshaped, id.0, 0),
        SceneEvent::Left(id) => (Kind::Left, id.0, 0),
        SceneEvent::Component(holder, name) => {
            let holder = match holder {
                Holder::Body(id) => id.0,
                Holder::Player => STIGMA_PLAYER,
                Holder::Node => STIGMA_NODE,
            };
            let found = player.schema().and_then(|schema| described(schema, name));
            (Kind::Component, holder, found.map_or(u32::MAX, |(index, _)| index as u32))
        }
        SceneEvent::Notice(_) => (Kind::Notice, 0, 0),
        SceneEvent::Doubt(Doubt::Message(_)) => (Kind::MessageInDoubt, 0, 0),
        SceneEvent::Doubt(Doubt::MessagesUndone(count)) => {
            (Kind::MessagesUndone, 0, (*count).try_into().unwrap_or(u32::MAX))
        }
        SceneEvent::Doubt(Doubt::Notice(_)) => (Kind::NoticeInDoubt, 0, 0),
        SceneEvent::Doubt(Doubt::SeatTakenOver) => (Kind::SeatTakenOver, 0, 0),
        _ => (Kind::NoticesMissed, 0, 0),
    };
    StigmaEvent { kind, number, holder }
}

fn event_value(player: &Player, index: usize) -> Outcome<Encoded<'_>> {
    let event = player.events.get(index).ok_or_else(|| bad_argument(format!("there is no event {index}")))?;
    let schema = player.schema()?;
    match event {
        SceneEvent::Notice(bytes) | SceneEvent::Doubt(Doubt::Notice(bytes)) => {
            Ok(Encoded { schema, of: &schema.notice, bytes })
        }
        SceneEvent::Doubt(Doubt::Message(bytes)) => Ok(Encoded { schema, of: &schema.message, bytes }),
        _ => Err(bad_argument(format!("event {index} has no notice or message"))),
    }
}

/// The bytes of the notice or the message of an event, by its place among those of `stigma_events`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn stigma_event_value(
    client: StigmaClient,
    index: usize,
    out: *mut u8,
    capacity: usize,
    count: *mut usize,
) -> StigmaResult {
    // SAFETY: the header's contract for pointers.
    with(client, |it| {
        unsafe { OutList::new(out, capacity, count) }?.set(event_value(it, index)?.bytes.iter().copied())
    })
}

/// The same as JSON.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn stigma_event_value_json(
    client: StigmaClient,
    index: usize,
    out: *mut c_char,
    capacity: usize,
    length: *mut usize,
) -> StigmaResult {
    // SAFETY: the header's contract for pointers.
    with(client, |it| unsafe { OutText::new(out, capacity, length) }?.set(&event_value(it, index)?.json()?))
}
