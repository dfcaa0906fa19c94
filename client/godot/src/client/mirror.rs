//! A scene as Godot's objects, and the signals that its changes call for.
//!
//! No script runs while this changes. Its signals wait in a queue, so a handler always finds a whole frame.

use std::collections::{HashMap, VecDeque};

use godot::prelude::*;
use stigma_client::protocol::schema::Schema;
use stigma_client::{BodyId, Centre, Client, Doubt, Holder, Scene, SceneEvent, Status};

use super::StigmaClient;
use crate::body::StigmaBody;
use crate::values::{decoded, text};

#[derive(Default)]
pub(super) struct Mirror {
    pub(super) scene: Scene,
    /// There is none while the node is idle.
    pub(super) status: Option<Status>,
    pub(super) player: VarDictionary,
    pub(super) node: VarDictionary,
    pub(super) signals: VecDeque<Signal>,
    bodies: HashMap<BodyId, Gd<StigmaBody>>,
    /// Those that left in the last update.
    left: HashMap<BodyId, Gd<StigmaBody>>,
    centre: Option<Centre>,
    has_joined: bool,
    resumes: u64,
}

pub(super) struct Signal {
    /// What emits it, if not the client.
    pub(super) body: Option<Gd<StigmaBody>>,
    pub(super) name: &'static str,
    pub(super) arguments: Vec<Variant>,
}

impl Mirror {
    pub(super) fn update(&mut self, client: &Client) {
        let events = self.scene.update(client);
        let (status, has_joined, resumes) =
            (self.scene.status(), self.scene.has_joined(), self.scene.traffic().resumes);
        self.left.clear();
        let ship = self.scene.frame().ship().map(|it| it.id);
        for placed in self.scene.bodies() {
            let body = self.bodies.entry(placed.drawn.id).or_insert_with(StigmaBody::new_gd);
            body.bind_mut().place(placed, Some(placed.drawn.id) == ship);
        }
        if has_joined && !std::mem::replace(&mut self.has_joined, true) {
            self.signal("joined", []);
        }
        if let Some(schema) = client.schema() {
            events.into_iter().for_each(|event| self.apply(event, schema));
        }
        if resumes > std::mem::replace(&mut self.resumes, resumes) {
            self.signal("resumed", [client.has_kept_seat().to_variant()]);
        }
        match client.error().filter(|_| status == Status::Ended) {
            Some(error) if self.status != Some(status) => self.end(&error.to_string()),
            _ => self.set_status(Some(status)),
        }
        self.signal("updated", []);
    }

    fn apply(&mut self, event: SceneEvent, schema: &Schema) {
        match event {
            SceneEvent::Entered(id) => {
                let body = self.reshape(id);
                self.signal("body_entered", [body.to_variant()]);
            }
            SceneEvent::Reshaped(id) => {
                let body = self.reshape(id);
                self.signals.push_back(Signal { body, name: "reshaped", arguments: Vec::new() });
            }
            SceneEvent::Component(holder, name) => self.set_component(holder, &name, schema),
            SceneEvent::Notice(bytes) => self.signal("noticed", [decoded(schema, &schema.notice, &bytes)]),
            SceneEvent::Doubt(doubt) => {
                let (kind, value) = match doubt {
                    Doubt::Message(bytes) => ("message", decoded(schema, &schema.message, &bytes)),
                    Doubt::MessagesUndone(count) => ("messages_undone", count.cast_signed().to_variant()),
                    Doubt::Notice(bytes) => ("notice", decoded(schema, &schema.notice, &bytes)),
                    Doubt::SeatTakenOver => ("seat_taken_over", Variant::nil()),
                    _ => ("notices_missed", Variant::nil()),
                };
                self.signal("doubted", [kind.to_variant(), value]);
            }
            SceneEvent::Left(id) => self.remove(id),
            _ => {}
        }
    }

    fn reshape(&self, id: BodyId) -> Option<Gd<StigmaBody>> {
        let mut body = self.body(id)?;
        body.bind_mut().reshape(&self.scene.body(id)?.drawn.appearance);
        Some(body)
    }

    fn set_component(&mut self, holder: Holder, name: &str, schema: &Schema) {
        let Some(described) = schema.components.iter().find(|it| it.label.name == name) else { return };
        let value = self.scene.component(holder, name).map(|bytes| decoded(schema, &described.r#type, bytes));
        let arguments = [name.to_variant(), value.clone().unwrap_or_default()];
        let mut components = match holder {
            Holder::Body(id) => {
                let Some(body) = self.body(id) else { return };
                let [name, value] = arguments.clone();
                self.signal("component_changed", [body.to_variant(), name, value]);
                let components = body.bind().components.clone();
                self.signals.push_back(Signal {
                    body: Some(body),
                    name: "component_changed",
                    arguments: arguments.into(),
                });
                components
            }
            Holder::Player => {
                self.signal("player_state_changed", arguments);
                self.player.clone()
            }
            Holder::Node => {
                self.signal("node_state_changed", arguments);
                self.node.clone()
            }
        };
        match value {
            Some(value) => components.set(name, &value),
            None => drop(components.remove(name)),
        }
    }

    fn remove(&mut self, id: BodyId) {
        let Some(mut body) = self.bodies.remove(&id) else { return };
        body.bind_mut().is_in_view = false;
        self.signals.push_back(Signal { body: Some(body.clone()), name: "left", arguments: Vec::new() });
        self.signal("body_left", [body.to_variant()]);
        self.left.insert(id, body);
    }

    fn signal<const N: usize>(&mut self, name: &'static str, arguments: [Variant; N]) {
        self.signals.push_back(Signal { body: None, name, arguments: arguments.into() });
    }

    pub(super) fn body(&self, id: BodyId) -> Option<Gd<StigmaBody>> {
        self.bodies.get(&id).or_else(|| self.left.get(&id)).cloned()
    }

    pub(super) fn follow(&mut self, centre: Centre) {
        self.centre = Some(centre);
        self.scene.follow(centre);
    }

    pub(super) fn set_status(&mut self, status: Option<Status>) {
        if std::mem::replace(&mut self.status, status) != status {
            self.signal("status_changed", [StigmaClient::status_number(status).to_variant()]);
        }
    }

    pub(super) fn end(&mut self, why: &str) {
        self.set_status(Some(Status::Ended));
        self.signal("ended", [text(why).to_variant()]);
    }

    /// Forgets a stay. What the origin follows is kept, since a script may choose it before it joins.
    pub(super) fn clear(&mut self) {
        let ids: Vec<_> = self.scene.bodies().map(|it| it.drawn.id).collect();
        ids.into_iter().for_each(|id| self.remove(id));
        let (signals, status, centre) = (std::mem::take(&mut self.signals), self.status, self.centre);
        *self = Self { signals, status, ..Self::default() };
        centre.into_iter().for_each(|centre| self.follow(centre));
    }
}
