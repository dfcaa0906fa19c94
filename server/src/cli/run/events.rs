//! Events as a run reports them. Other programs rely on these names: add to them, but never rename one.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};

use serde::{Serialize, Serializer};
use stigma_core::state::GameState;
use stigma_zones::{BodyId, Error, Event, JointId, JointRemoval, Removal};

/// The names of bodies and joints. They are copied, because a body may be gone by the time its last events are
/// printed.
pub(super) struct EventLabels {
    bodies: HashMap<BodyId, Box<str>>,
    joints: HashMap<JointId, Box<str>>,
}

/// How many events there have been of each type.
#[derive(Default, Serialize)]
pub(super) struct EventCounts(pub(super) BTreeMap<&'static str, u64>);

#[derive(Serialize)]
pub(super) struct EventLine<'a> {
    r#type: &'static str,
    tick: u64,
    #[serde(flatten)]
    details: EventDetails<'a>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum EventDetails<'a> {
    Contact {
        a: EventLabel<'a>,
        b: EventLabel<'a>,
        part_a: u32,
        part_b: u32,
        impulse: f64,
        point_mm: [i64; 2],
        point_then_mm: [i64; 2],
        point_a_mm: [i64; 2],
        point_b_mm: [i64; 2],
        normal: [f64; 2],
    },
    Pair {
        a: EventLabel<'a>,
        b: EventLabel<'a>,
    },
    Body {
        body: EventLabel<'a>,
    },
    Crushed {
        body: EventLabel<'a>,
        by: EventLabel<'a>,
    },
    Reacted {
        body: EventLabel<'a>,
        other: EventLabel<'a>,
    },
    Parted {
        body: EventLabel<'a>,
        from: EventLabel<'a>,
    },
    Removed {
        body: EventLabel<'a>,
        cause: Cow<'static, str>,
    },
    Merged {
        body: EventLabel<'a>,
        cause: &'static str,
        into: EventLabel<'a>,
    },
    JointAdded {
        joint: EventLabel<'a>,
    },
    JointRemoved {
        joint: EventLabel<'a>,
        cause: Cow<'static, str>,
    },
    Failed {
        body: Option<EventLabel<'a>>,
        error: String,
    },
    Unknown {
        text: String,
    },
}

/// A name, or `#12` for what has none.
struct EventLabel<'a>(u64, Option<&'a str>);

impl EventLabels {
    pub(super) fn new(state: &GameState) -> Self {
        let universe = state.universe();
        // A name that several bodies have would not say which is meant.
        let mut bearers = HashMap::new();
        for (name, id) in universe.bodies().filter_map(|body| Some((body.name()?, body.id()))) {
            bearers.entry(name).and_modify(|only| *only = None).or_insert(Some(id));
        }
        Self {
            bodies: bearers.into_iter().filter_map(|(name, only)| Some((only?, name.into()))).collect(),
            joints: state.joint_names().iter().map(|(&id, name)| (id, name.as_str().into())).collect(),
        }
    }

    pub(super) fn line(&self, event: &Event, tick: u64) -> EventLine<'_> {
        let label = |id: BodyId| EventLabel(id.0, self.bodies.get(&id).map(|name| &**name));
        let joint_label = |id: JointId| EventLabel(id.0, self.joints.get(&id).map(|name| &**name));
        let details = match *event {
            Event::ContactStart(contact) => EventDetails::Contact {
                a: label(contact.a),
                b: label(contact.b),
                part_a: contact.part_a.0,
                part_b: contact.part_b.0,
                impulse: contact.impulse_n_s,
                point_mm: contact.point_mm.into(),
                point_then_mm: contact.point_then_mm.into(),
                point_a_mm: contact.point_a_mm.into(),
                point_b_mm: contact.point_b_mm.into(),
                normal: contact.normal.into(),
            },
            Event::ContactEnd { a, b }
            | Event::TriggerEnter { trigger: a, body: b }
            | Event::TriggerExit { trigger: a, body: b } => EventDetails::Pair { a: label(a), b: label(b) },
            Event::Spawned { body } | Event::Reshaped { body } => EventDetails::Body { body: label(body) },
            Event::Crushed { body, by } => EventDetails::Crushed { body: label(body), by: label(by) },
            Event::Reacted { body, other } => {
                EventDetails::Reacted { body: label(body), other: label(other) }
            }
            Event::BrokeOff { body, from } | Event::SteppedOff { body, from } => {
                EventDetails::Parted { body: label(body), from: label(from) }
            }
            Event::Removed { body, cause: Removal::Merged { into } } => {
                EventDetails::Merged { body: label(body), cause: "merged", into: label(into) }
            }
            Event::Removed { body, cause } => {
                EventDetails::Removed { body: label(body), cause: removal(cause) }
            }
            Event::JointAdded { joint } => EventDetails::JointAdded { joint: joint_label(joint) },
            Event::JointRemoved { joint, cause } => {
                EventDetails::JointRemoved { joint: joint_label(joint), cause: joint_end(cause) }
            }
            Event::CommandFailed { ref error } => {
                let body = match *error {
                    Error::NoSuchBody(body) | Error::NoSuchPart { body, .. } => Some(label(body)),
                    _ => None,
                };
                EventDetails::Failed { body, error: error.to_string() }
            }
            // The engine may gain events, and they must show even before they have a form here.
            _ => EventDetails::Unknown { text: format!("{event:?}") },
        };
        EventLine { r#type: type_of(event), tick, details }
    }
}

impl EventCounts {
    pub(super) fn add(&mut self, events: &[Event]) {
        events.iter().for_each(|event| *self.0.entry(type_of(event)).or_default() += 1);
    }
}

fn type_of(event: &Event) -> &'static str {
    match event {
        Event::ContactStart(_) => "contact_start",
        Event::ContactEnd { .. } => "contact_end",
        Event::TriggerEnter { .. } => "trigger_enter",
        Event::TriggerExit { .. } => "trigger_exit",
        Event::Spawned { .. } => "spawned",
        Event::Reshaped { .. } => "reshaped",
        Event::Crushed { .. } => "crushed",
        Event::Reacted { .. } => "reacted",
        Event::BrokeOff { .. } => "broke_off",
        Event::SteppedOff { .. } => "stepped_off",
        Event::Removed { .. } => "removed",
        Event::JointAdded { .. } => "joint_added",
        Event::JointRemoved { .. } => "joint_removed",
        Event::CommandFailed { .. } => "command_failed",
        _ => "unknown",
    }
}

fn removal(cause: Removal) -> Cow<'static, str> {
    match cause {
        Removal::Despawned => "despawned".into(),
        Removal::LeftUniverse => "left_universe".into(),
        Removal::Expired => "expired".into(),
        Removal::Stowed => "stowed".into(),
        Removal::Vanished => "vanished".into(),
        _ => format!("{cause:?}").into(),
    }
}

fn joint_end(cause: JointRemoval) -> Cow<'static, str> {
    match cause {
        JointRemoval::Released => "released".into(),
        JointRemoval::Broken => "broken".into(),
        JointRemoval::BodyRemoved => "body_removed".into(),
        _ => format!("{cause:?}").into(),
    }
}

impl Serialize for EventLabel<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.1 {
            Some(name) => serializer.serialize_str(name),
            None => serializer.collect_str(&format_args!("#{}", self.0)),
        }
    }
}
