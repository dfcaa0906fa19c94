//! What crosses the boundary. What C gives is in plain integers, since a Rust enum must not hold a value that it lacks.

use std::ffi::c_char;

use stigma_client::protocol::DVec2;

/// One player on a server. It is never 0, and no number is used twice.
pub type StigmaClient = u64;

/// Stands for the client's own player where a body's id is wanted as the holder of components.
pub const STIGMA_PLAYER: u64 = u64::MAX;
/// Stands for the node likewise.
pub const STIGMA_NODE: u64 = u64::MAX - 1;
/// The length of a client's key.
pub const STIGMA_KEY_BYTES: usize = 16;

/// Where to join, and as whom. Set what is not needed to zero.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct StigmaLogin {
    /// The server's HTTP address, such as "http://127.0.0.1:8080".
    pub url: *const c_char,
    /// What others see, unless the token gives a name. At most 64 bytes.
    pub name: *const c_char,
    /// A JWT from the game's backend. With none the player is a guest.
    pub token: *const c_char,
    /// The only game that the client can play, if it is particular.
    pub game: *const c_char,
    /// An earlier client's key, to take up its seat.
    pub key: *const u8,
    /// 0, or `STIGMA_KEY_BYTES`.
    pub key_length: usize,
    /// The version of `game`.
    pub game_version: u32,
    /// A `StigmaTransport` to insist on. With none it tries QUIC, and falls back to WebSocket.
    pub transport: u32,
    /// How long to keep trying after a lost connection. With 0 it is 30 s.
    pub resume_for_ms: u32,
    /// Anything but 0 watches with no ship.
    pub is_spectating: u32,
}

/// What carries a connection.
#[repr(u32)]
#[derive(Clone, Copy)]
pub enum StigmaTransport {
    /// There is no connection yet, or no preference.
    None,
    /// QUIC, on UDP.
    Quic,
    /// WebSocket, on TCP.
    Websocket,
}

/// How a client's connection stands.
#[repr(u32)]
#[derive(Clone, Copy)]
pub enum StigmaStatus {
    /// It has yet to get in.
    Joining,
    /// It is in.
    Playing,
    /// It has lost its connection, and is making another.
    Resuming,
    /// It is over, and `stigma_end_reason` says why.
    Ended,
}

/// A place, an offset or a velocity. The name of each field of this type has its unit.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct StigmaVector {
    /// To the right.
    pub x: f64,
    /// Up.
    pub y: f64,
}

impl From<DVec2> for StigmaVector {
    fn from(DVec2 { x, y }: DVec2) -> Self {
        Self { x, y }
    }
}

/// What one update has found.
#[repr(C)]
pub struct StigmaFrame {
    /// How the connection stands.
    pub status: StigmaStatus,
    /// What carries it.
    pub transport: StigmaTransport,
    /// The player's id, or 0 before the join.
    pub player: u64,
    /// The id of the player's ship, or 0 if there is none.
    pub ship: u64,
    /// The instant that is shown, in ticks and their fractions.
    pub time_ticks: f64,
    /// Game time over real time. It is below 1 while the server cannot keep up.
    pub speed: f64,
    /// The network's round trip.
    pub round_trip_s: f64,
    /// Where the floating origin is in the universe.
    pub origin_x_mm: i64,
    /// The same along y.
    pub origin_y_mm: i64,
    /// How many times the client has come back after a lost connection.
    pub resumes: u64,
    /// How many times it has followed the player to another node of a cluster.
    pub handoffs: u64,
    /// Ticks in a second of game time, or 0 before the join.
    pub tick_rate_hz: u32,
    /// How many `stigma_bodies` gives.
    pub body_count: u32,
    /// How many `stigma_events` gives.
    pub event_count: u32,
    /// The code with which the server ended the stay, or -1. docs/protocol.md lists them.
    pub close_code: i32,
    /// Whether the newest connection found the player still in their seat.
    pub has_kept_seat: bool,
}

/// A body as it is to be drawn.
#[repr(C)]
pub struct StigmaBody {
    /// Its identity, which is never 0 and never reused.
    pub id: u64,
    /// The body that it is aboard, or 0.
    pub carrier: u64,
    /// Where its shape's origin is, from the floating origin.
    pub position_m: StigmaVector,
    /// Its velocity, less that of the floating origin.
    pub velocity_m_s: StigmaVector,
    /// Where its nose points, from the x axis.
    pub angle_rad: f64,
    /// How fast that changes.
    pub spin_rad_s: f64,
    /// All of it lies within this of its position.
    pub radius_m: f64,
    /// Its mass times the gravitational constant if it attracts other bodies, and otherwise 0.
    pub gravity_m3_s2: f64,
    /// Where its centre of mass is in the universe.
    pub x_mm: i64,
    /// The same along y.
    pub y_mm: i64,
}

/// One piece of a body, as a polygon.
#[repr(C)]
pub struct StigmaPart {
    /// Its identity within its body.
    pub id: u32,
    /// The number of its layer.
    pub layer: u32,
    /// Where its corners begin among those of `stigma_corners`.
    pub first_corner: u32,
    /// How many it has. A circle has 16 to 512.
    pub corner_count: u32,
}

/// The type of a joint.
#[repr(u32)]
#[expect(missing_docs, reason = "docs/toolbox.md has them")]
pub enum StigmaJointKind {
    Other,
    Rod,
    Weld,
    Hinge,
    Slider,
    Rope,
    Spring,
}

/// A joint between two bodies in view.
#[repr(C)]
pub struct StigmaJoint {
    /// Its identity.
    pub id: u64,
    /// One of its bodies.
    pub from: u64,
    /// The other.
    pub to: u64,
    /// Where it is fixed to the first, from the floating origin.
    pub from_m: StigmaVector,
    /// The same for the other.
    pub to_m: StigmaVector,
    /// That of a rod or a rope, or of a spring at rest. It is 0 for the others.
    pub length_m: f64,
    /// What it is.
    pub kind: StigmaJointKind,
}

/// A crowd of bodies that are too small to show from here.
#[repr(C)]
pub struct StigmaSwarm {
    /// Its middle, from the floating origin.
    pub position_m: StigmaVector,
    /// How far its bodies reach from there.
    pub radius_m: f64,
    /// How many there are.
    pub body_count: u64,
}

/// How a body falls round another.
#[repr(C)]
pub struct StigmaOrbit {
    /// The other.
    pub primary: u64,
    /// The least distance between their centres.
    pub periapsis_m: f64,
    /// The greatest. It is infinite if the body escapes.
    pub apoapsis_m: f64,
    /// It is 0 for a circle, and from 1 up the body escapes.
    pub eccentricity: f64,
    /// The time of a lap. It is infinite if the body escapes.
    pub period_s: f64,
}

/// What has happened between two updates.
#[repr(u32)]
pub enum StigmaEventKind {
    /// `holder` has come into view. Each of its components follows as a change.
    Entered,
    /// The shape or the name of `holder` has changed.
    Reshaped,
    /// A component of `holder` has come, changed or gone. `number` is as `stigma_find_component` gives it.
    Component,
    /// The game has sent a notice, which is the event's value.
    Notice,
    /// `holder` has left the view. Until the next update it can still be asked about.
    Left,
    /// The game may or may not have had the message that is the event's value. It is not sent again.
    MessageInDoubt,
    /// The server has gone back to before `number` messages that it had confirmed.
    MessagesUndone,
    /// The server has gone back to before the notice that is the event's value.
    NoticeInDoubt,
    /// Some notices may not have come.
    NoticesMissed,
    /// Another client had this seat, and may have had some of its notices.
    SeatTakenOver,
}

/// One of the things that have happened between two updates.
#[repr(C)]
pub struct StigmaEvent {
    /// What it is.
    pub kind: StigmaEventKind,
    /// As the kind says, and otherwise 0.
    pub number: u32,
    /// A body's id, `STIGMA_PLAYER` or `STIGMA_NODE`, and otherwise 0.
    pub holder: u64,
}

/// What a view or the floating origin follows.
#[repr(u32)]
pub enum StigmaCentreKind {
    /// The player's ship, whichever that is.
    Ship,
    /// A body.
    Body,
    /// A fixed point.
    Point,
}

/// The middle of a view, or the floating origin.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct StigmaCentre {
    /// The body's id.
    pub body: u64,
    /// The point.
    pub x_mm: i64,
    /// The same along y.
    pub y_mm: i64,
    /// A `StigmaCentreKind`.
    pub kind: u32,
}

/// A part of the universe that a client wants to see.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct StigmaView {
    /// Its middle.
    pub centre: StigmaCentre,
    /// How far it reaches. The farther that is, the larger a body must be to show.
    pub range_mm: i64,
}
