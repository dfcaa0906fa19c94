//! The node that connects: all that a script can see of it.

mod mirror;
mod views;

use std::time::Duration;

use godot::builtin::AnyArray;
use godot::classes::notify::NodeNotification;
use godot::global::Error as GodotError;
use godot::prelude::*;
use stigma_client::protocol::schema::Value;
use stigma_client::protocol::{I64Vec2, offset_m};
use stigma_client::{BodyId, Centre, Client, Error, Helm, Login, Status, Transport, View};

use self::mirror::{Mirror, Signal};
use crate::body::StigmaBody;
use crate::threads;
use crate::values::{dictionary, on_screen, text, value_of};

/// Keeps a deadline from overflowing.
const RESUME_S_MAX: f64 = 1e9;

#[derive(GodotConvert, Var, Export, Clone, Copy, Default)]
#[godot(via = i64)]
pub(crate) enum TransportChoice {
    #[default]
    Automatic,
    Quic,
    WebSocket,
}

/// One player on a Stigma server.
///
/// It joins when the scene starts, and no method waits for the network. If the connection is lost it resumes by itself, and
/// in a cluster it follows the ship from node to node. Freeing it leaves the game. A `StigmaView` shows what it sees.
///
/// The game's own values are Godot's: a struct is a `Dictionary`, a list or a tuple is an `Array`, and an empty option is
/// null. A variant of an enum is its name, such as `"Dock"`, or with fields a dictionary such as `{"Blast": {"body": 7}}`.
#[derive(GodotClass)]
#[class(init, base = Node)]
pub(crate) struct StigmaClient {
    /// The server's HTTP address.
    #[export]
    #[init(val = "http://127.0.0.1:8080".into())]
    url: GString,
    /// What others see, unless the token gives a name. At most 64 bytes.
    #[export]
    player_name: GString,
    /// Whether to join at the first frame. Otherwise call `join`.
    #[export]
    #[init(val = true)]
    joins_at_start: bool,
    /// Whether to watch with no ship.
    #[export]
    is_spectating: bool,
    /// If it is not empty, a server of any other game or version refuses this client.
    #[export]
    game: GString,
    /// The version of `game`.
    #[export(range = (0.0, 100.0, 1.0, or_greater))]
    #[init(val = 1)]
    game_version: u32,
    /// What is to carry the connection. Automatic tries QUIC, and falls back to WebSocket.
    #[export]
    wanted_transport: TransportChoice,
    /// How long to keep trying after a lost connection.
    #[export(range = (0.0, 300.0, 1.0, or_greater))]
    #[init(val = 30.0)]
    resume_for_s: f64,
    /// A JWT from the game's backend. With none the player is a guest. It is not stored with the scene.
    #[var]
    token: GString,
    /// What `get_key` gave an earlier client, to take up its seat. If it is empty, each `join` makes a new key.
    #[var]
    resume_key: PackedByteArray,
    key: [u8; 16],
    /// These two are kept for each join, since a script may choose them before the first.
    views: Vec<View>,
    view_bodies: u16,
    client: Option<Client>,
    mirror: Mirror,
    has_started: bool,
    base: Base<Node>,
}

#[godot_api]
impl INode for StigmaClient {
    // A script's own `_process` would take the place of `process` here, but every class gets notifications.
    fn on_notification(&mut self, what: NodeNotification) {
        match what {
            NodeNotification::ENTER_TREE => self.base_mut().set_process_internal(true),
            NodeNotification::INTERNAL_PROCESS => self.advance(),
            _ => {}
        }
    }
}

#[godot_api]
impl StigmaClient {
    /// It has not been asked to join, or has left.
    #[constant]
    const STATUS_IDLE: i32 = 0;
    /// It has yet to get in.
    #[constant]
    const STATUS_JOINING: i32 = 1;
    /// It is in.
    #[constant]
    const STATUS_PLAYING: i32 = 2;
    /// It has lost its connection, and is making another.
    #[constant]
    const STATUS_RESUMING: i32 = 3;
    /// The join has failed, or the stay has ended.
    #[constant]
    const STATUS_ENDED: i32 = 4;

    /// The player is in. If the game gives players a ship as they join, `get_ship` has it.
    #[signal]
    fn joined();

    /// The client is back after a lost connection. If that took too long, the player has lost their seat and joined afresh.
    #[signal]
    fn resumed(has_kept_seat: bool);

    /// The join has failed, or the stay has ended other than by `leave`. If nothing is connected to this, it is logged.
    #[signal]
    fn ended(reason: GString);

    /// What `get_status` gives has changed.
    #[signal]
    fn status_changed(status: i32);

    /// A body has come into view. It has its components already, and `component_changed` follows for each.
    #[signal]
    fn body_entered(body: Gd<StigmaBody>);

    /// A body has left the view. This comes after the frame's notices.
    #[signal]
    fn body_left(body: Gd<StigmaBody>);

    /// A body's component has come or changed. If it has gone, `value` is null.
    #[signal]
    fn component_changed(body: Gd<StigmaBody>, component: GString, value: Variant);

    /// The same for a component of the player's own, such as a score.
    #[signal]
    fn player_state_changed(component: GString, value: Variant);

    /// The same for a component of the server's node, such as a scoreboard.
    #[signal]
    fn node_state_changed(component: GString, value: Variant);

    /// One of the game's notices. Each comes once and in order, unless `doubted` says otherwise.
    #[signal]
    fn noticed(notice: Variant);

    /// Something cannot be vouched for, as after a crash of the server. `kind` is `"message"` or `"notice"` with that value,
    /// `"messages_undone"` with their count, `"notices_missed"` or `"seat_taken_over"`.
    #[signal]
    fn doubted(kind: GString, value: Variant);

    /// Every body has been moved for this frame. It is the last signal of each frame.
    #[signal]
    fn updated();

    /// Leaves any game that it is in, begins to join the one at `url`, and returns at once. Either `joined` or `ended` follows.
    #[func]
    fn join(&mut self) {
        self.forget();
        match self.connect() {
            Ok(client) => {
                self.client = Some(client);
                self.mirror.set_status(Some(Status::Joining));
            }
            Err(why) => self.mirror.end(&why.to_string()),
        }
    }

    /// Leaves the game. Every body leaves the view.
    #[func]
    fn leave(&mut self) {
        self.forget();
        self.mirror.set_status(None);
        self.emit_signals();
    }

    /// Drops the connection and resumes on a new one. Call it when the network has changed.
    #[func]
    fn reconnect(&self) {
        self.client.iter().for_each(Client::reconnect);
    }

    /// Moves the ship's helm. Each axis runs from -1 to 1, and `turn` is anticlockwise on the screen. Only a change is sent, so
    /// call it on every frame.
    #[func]
    fn steer(&self, forward: f32, left: f32, turn: f32) {
        self.client.iter().for_each(|client| client.steer(Helm::new(forward, left, turn)));
    }

    /// Moves the game's own controls likewise, such as `{"fire": true}`. It gives `ERR_UNAVAILABLE` before the join. A value
    /// that is not of the game's type is logged, and gives `ERR_INVALID_PARAMETER`.
    #[func]
    fn set_input(&self, input: Variant) -> GodotError {
        self.give(&input, Client::set_input_value)
    }

    /// Sends one of the game's messages, such as `"Dock"`. It arrives once and in order, or else comes back in `doubted`. It
    /// fails as `set_input` does, also after the end, and gives `ERR_BUSY` while 256 messages are waiting.
    #[func]
    fn send(&self, message: Variant) -> GodotError {
        self.give(&message, Client::send_value)
    }

    /// Chooses up to four views, such as `[{"range_m": 5000}]`. Each is round the ship, unless it has a `body` id, or an `x_mm`
    /// and a `y_mm`. With none, the server shows what is round the ship. Only a change is sent.
    #[func]
    fn set_views(&mut self, views: AnyArray) -> GodotError {
        let chosen = views::parse(&views).and_then(|views| {
            self.client
                .iter()
                .try_for_each(|client| client.set_views(&views))
                .map_err(|error| error.to_string())?;
            self.views = views;
            Ok(())
        });
        chosen.map_or_else(|why| mistake(&why), |()| GodotError::OK)
    }

    /// Asks to see `count` bodies, if that is more than the server's default. It grants what it can spare.
    #[func]
    fn set_view_bodies(&mut self, count: i64) {
        self.view_bodies = count.clamp(0, u16::MAX.into()) as u16;
        self.client.iter().for_each(|client| client.set_view_bodies(self.view_bodies));
    }

    /// Puts the floating origin on the player's ship, as it is at first. While there is no ship, it coasts.
    #[func]
    fn follow_ship(&mut self) {
        self.mirror.follow(Centre::Ship);
    }

    /// Puts the floating origin on a body. While that is not in view, it coasts.
    #[func]
    fn follow_body(&mut self, id: i64) {
        self.mirror.follow(Centre::Body(body_id(id)));
    }

    /// Puts the floating origin at a fixed point, in the server's axes.
    #[func]
    fn follow_point(&mut self, x_mm: i64, y_mm: i64) {
        self.mirror.follow(Centre::Point(I64Vec2::new(x_mm, y_mm)));
    }

    /// Where a point that is given in the server's axes is, in metres from the floating origin.
    #[func]
    fn to_position_m(&self, x_mm: i64, y_mm: i64) -> Vector2 {
        self.position_m(I64Vec2::new(x_mm, y_mm))
    }

    /// How the connection stands: one of the constants.
    #[func]
    fn get_status(&self) -> i32 {
        Self::status_number(self.mirror.status)
    }

    /// What carries the connection: `"quic"`, `"websocket"`, or an empty string before the join.
    #[func]
    fn get_transport(&self) -> GString {
        GString::from(match self.client.as_ref().and_then(Client::transport) {
            Some(Transport::Quic) => "quic",
            Some(Transport::WebSocket) => "websocket",
            _ => "",
        })
    }

    /// The player's id, or 0 before the join.
    #[func]
    fn get_player_id(&self) -> i64 {
        self.client.as_ref().and_then(Client::player).map_or(0, |id| id.0.cast_signed())
    }

    /// The secret by which the server knows this client again, or nothing before `join`. Whoever has it can take the seat.
    #[func]
    fn get_key(&self) -> PackedByteArray {
        self.client.as_ref().map_or_else(PackedByteArray::new, |_| self.key.into())
    }

    /// The instant that is shown, in ticks and their fractions.
    #[func]
    fn get_time_ticks(&self) -> f64 {
        self.mirror.scene.frame().time_ticks
    }

    /// Ticks in a second of game time, or 0 before the join.
    #[func]
    fn get_tick_rate_hz(&self) -> u32 {
        self.client.as_ref().and_then(Client::tick_rate).map_or(0, |rate| rate.hz())
    }

    /// Game time over real time. It is below 1 while the server cannot keep up.
    #[func]
    fn get_speed(&self) -> f64 {
        self.client.as_ref().map_or(1.0, Client::speed)
    }

    /// The network's round trip.
    #[func]
    fn get_round_trip_s(&self) -> f64 {
        self.client.as_ref().map_or(0.0, |client| client.traffic().round_trip.as_secs_f64())
    }

    /// The player's ship, or null if there is none.
    #[func]
    fn get_ship(&self) -> Option<Gd<StigmaBody>> {
        self.mirror.body(self.mirror.scene.frame().ship()?.id)
    }

    /// A body in view, or null. One that leaves in this frame can still be found.
    #[func]
    fn get_body(&self, id: i64) -> Option<Gd<StigmaBody>> {
        self.mirror.body(body_id(id))
    }

    /// The bodies in view, in id order.
    #[func]
    fn get_bodies(&self) -> Array<Gd<StigmaBody>> {
        self.mirror.scene.bodies().filter_map(|it| self.mirror.body(it.drawn.id)).collect()
    }

    /// The components of the player's own, by name.
    #[func]
    fn get_player_state(&self) -> VarDictionary {
        self.mirror.player.clone()
    }

    /// The components of the server's node, by name.
    #[func]
    fn get_node_state(&self) -> VarDictionary {
        self.mirror.node.clone()
    }

    /// The joints of which both bodies are in view. Each has an `id`, a `kind` such as `"rope"`, the ids of its bodies `from` and `to`,
    /// its ends `from_m` and `to_m`, and a `length_m`.
    #[func]
    fn get_joints(&self) -> Array<VarDictionary> {
        let joints = self.mirror.scene.frame().joints().into_iter().map(|joint| {
            dictionary([
                ("id", joint.id.0.cast_signed().to_variant()),
                ("kind", format!("{:?}", joint.kind).to_lowercase().to_variant()),
                ("from", joint.bodies[0].0.cast_signed().to_variant()),
                ("to", joint.bodies[1].0.cast_signed().to_variant()),
                ("from_m", self.position_m(joint.anchors_mm[0]).to_variant()),
                ("to_m", self.position_m(joint.anchors_mm[1]).to_variant()),
                ("length_m", (joint.length_mm as f64 / 1e3).to_variant()),
            ])
        });
        joints.collect()
    }

    /// The crowds in view whose bodies are too small to show. Each has a `position_m`, a `radius_m` and a `body_count`.
    #[func]
    fn get_swarms(&self) -> Array<VarDictionary> {
        let swarms = self.mirror.scene.frame().swarms.iter().map(|swarm| {
            dictionary([
                ("position_m", self.position_m(swarm.position_mm).to_variant()),
                ("radius_m", (swarm.radius_mm as f64 / 1e3).to_variant()),
                ("body_count", swarm.bodies.cast_signed().to_variant()),
            ])
        });
        swarms.collect()
    }

    /// A body's orbit: the id of its `primary`, and its `periapsis_m`, `apoapsis_m`, `eccentricity` and `period_s`. It is empty
    /// unless the body falls round one in view. For an escape, the apoapsis and the period are `INF`.
    #[func]
    fn get_orbit(&self, id: i64) -> VarDictionary {
        self.mirror.scene.frame().orbit(body_id(id)).map_or_else(VarDictionary::new, |orbit| {
            dictionary([
                ("primary", orbit.primary.0.cast_signed().to_variant()),
                ("periapsis_m", orbit.periapsis_m.to_variant()),
                ("apoapsis_m", orbit.apoapsis_m().unwrap_or(f64::INFINITY).to_variant()),
                ("eccentricity", orbit.eccentricity.to_variant()),
                ("period_s", orbit.period_s().unwrap_or(f64::INFINITY).to_variant()),
            ])
        })
    }

    /// Where a body goes if only gravity acts, as a line to draw: in metres from the floating origin, with its primary held still.
    #[func]
    fn get_path_ahead_m(&self, id: i64, duration_s: f64) -> PackedVector2Array {
        self.mirror.scene.path_m(body_id(id), duration_s).into_iter().flatten().map(on_screen).collect()
    }
}

impl StigmaClient {
    fn status_number(status: Option<Status>) -> i32 {
        match status {
            None => Self::STATUS_IDLE,
            Some(Status::Joining) => Self::STATUS_JOINING,
            Some(Status::Playing) => Self::STATUS_PLAYING,
            Some(Status::Ended) => Self::STATUS_ENDED,
            Some(_) => Self::STATUS_RESUMING,
        }
    }

    fn advance(&mut self) {
        if self.joins_at_start && !self.has_started {
            self.join();
        }
        self.has_started = true;
        if let Some(client) = &self.client {
            self.mirror.update(client);
        }
        self.emit_signals();
    }

    fn connect(&mut self) -> Result<Client, Box<dyn std::error::Error>> {
        let login = self.login()?;
        login.validate()?;
        let client = threads::connector()?.join_url(&self.url.to_string(), login);
        client.set_views(&self.views)?;
        client.set_view_bodies(self.view_bodies);
        Ok(client)
    }

    fn login(&mut self) -> Result<Login, String> {
        let mut login = Login::new(&self.player_name.to_string());
        if !self.resume_key.is_empty() {
            login = login.with_key(
                self.resume_key.as_slice().try_into().map_err(|_| "`resume_key` must have 16 bytes")?,
            );
        }
        self.key = login.key();
        let resume_for = Duration::try_from_secs_f64(self.resume_for_s.min(RESUME_S_MAX));
        login = login.resuming_for(resume_for.map_err(|_| "`resume_for_s` must be zero or more")?);
        if !self.token.is_empty() {
            login = login.with_token(self.token.to_string());
        }
        if !self.game.is_empty() {
            login = login.for_game(&self.game.to_string(), self.game_version);
        }
        if self.is_spectating {
            login = login.spectating();
        }
        Ok(match self.wanted_transport {
            TransportChoice::Automatic => login,
            TransportChoice::Quic => login.over(Transport::Quic),
            TransportChoice::WebSocket => login.over(Transport::WebSocket),
        })
    }

    fn forget(&mut self) {
        self.has_started = true;
        self.client = None;
        self.mirror.clear();
    }

    /// A handler may call this node, even to leave. The queue keeps the signals in order all the same.
    fn emit_signals(&mut self) {
        while let Some(Signal { body, name, arguments }) = self.mirror.signals.pop_front() {
            let mut node = self.base_mut();
            if name == "ended" && node.get_signal_connection_list(name).is_empty() {
                godot_error!("Stigma: {}", arguments[0]);
            }
            match body {
                Some(body) => body.upcast::<Object>().emit_signal(name, &arguments),
                None => node.emit_signal(name, &arguments),
            };
        }
    }

    fn position_m(&self, point_mm: I64Vec2) -> Vector2 {
        on_screen(offset_m(point_mm, self.mirror.scene.origin_mm()))
    }

    fn give(&self, variant: &Variant, give: fn(&Client, &Value) -> Result<(), Error>) -> GodotError {
        let value = match value_of(variant) {
            Ok(value) => value,
            Err(why) => return mistake(&why),
        };
        match self.client.as_ref().map(|client| give(client, &value)) {
            Some(Ok(())) => GodotError::OK,
            Some(Err(Error::Busy)) => GodotError::ERR_BUSY,
            Some(Err(error @ (Error::Unfit(_) | Error::Unsendable(_)))) => mistake(&error.to_string()),
            _ => GodotError::ERR_UNAVAILABLE,
        }
    }
}

fn body_id(id: i64) -> BodyId {
    BodyId(id.cast_unsigned())
}

fn mistake(why: &str) -> GodotError {
    godot_error!("Stigma: {}", text(why));
    GodotError::ERR_INVALID_PARAMETER
}
