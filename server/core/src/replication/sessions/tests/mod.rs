//! Real sessions and real replicas, over pretend links.

mod delivery;
mod falling;
mod game;
mod ghosts;
mod motion;
mod seats;
mod secrets;
mod ships;
mod state;
mod views;

use std::sync::Arc;

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;
use stigma_protocol::wire::{
    Agreement, Hello, Input, Numbering, Replica, ServerMessage, Welcome, decode, decode_value, encode,
    encode_value,
};
use stigma_protocol::{BodyId, Helm, IVec2, Motion};
use stigma_zones::Command;

use self::game::Plain;
use super::*;
use crate::runtime::GameSource;

const KM: i64 = 1_000_000;
/// A ship at the origin that is 2 m across.
const SHIP: &str = "\n[player]\nshape.circle = 1\n";

enum Packet {
    Stream(Vec<u8>),
    Update(Vec<u8>),
    Report(Vec<u8>),
}

/// One client.
#[derive(Default)]
struct Peer {
    welcome: Option<Welcome>,
    replica: Option<Replica>,
    notices: Vec<String>,
    /// How many it has sent.
    messages: u64,
    /// The last that it was told of each.
    messages_confirmed: Option<u64>,
    numbering: Option<Numbering>,
    agreement: Option<Agreement>,
    dismissal: Option<Dismissal>,
    on_the_way: Vec<(u64, Packet)>,
    /// A frozen client reads and sends nothing.
    is_frozen: bool,
    bytes: usize,
    corrections: usize,
    correction_bytes: usize,
}

struct Rig {
    sessions: Sessions,
    peers: Vec<Peer>,
    random: Pcg64,
    loss: f64,
    /// One way.
    delay_ticks: u64,
    /// The most that a packet takes beyond that. Datagrams overtake each other.
    jitter_ticks: u64,
    is_step_due: bool,
}

impl Rig {
    fn new(scenario: &str, limits: Limits) -> Self {
        let runtime = GameRuntime::start(Arc::new(Plain), GameSource::Text(scenario)).unwrap();
        let sessions = Sessions::new(runtime, limits, 1);
        Self {
            sessions,
            peers: Vec::new(),
            random: Pcg64::seed_from_u64(0),
            loss: 0.0,
            delay_ticks: 0,
            jitter_ticks: 0,
            is_step_due: false,
        }
    }

    /// With client 0 in, and up to date.
    fn with_one_player(scenario: &str) -> Self {
        let mut rig = Self::new(scenario, Limits { view_bodies: 2000, ..Limits::default() });
        rig.join();
        rig.run(12);
        rig
    }

    /// A new guest. Gives the number of their client.
    fn join(&mut self) -> usize {
        let number = self.peers.len();
        self.connect(Hello::new(format!("player {number}"), (number as u128).to_le_bytes()), None, false)
    }

    fn connect(&mut self, hello: Hello, account: Option<&str>, is_expired: bool) -> usize {
        let identity = match account.map(str::to_owned) {
            None => ClientIdentity::Guest,
            Some(name) if is_expired => ClientIdentity::Expired(name),
            Some(name) => ClientIdentity::Account(name),
        };
        self.connect_as(hello, identity)
    }

    fn connect_as(&mut self, hello: Hello, identity: ClientIdentity) -> usize {
        let request = JoinRequest { hello, identity, network: [127, 0, 0, 1].into() };
        self.sessions.handle_join(LinkId(self.peers.len() as u64), request);
        self.peers.push(Peer::default());
        self.peers.len() - 1
    }

    fn universe(&mut self) -> &mut Universe {
        self.sessions.runtime.state_for_test().universe_mut()
    }

    fn tick(&self) -> u64 {
        self.sessions.universe().tick()
    }

    fn player(&self, peer: usize) -> PlayerId {
        self.peers[peer].welcome.as_ref().unwrap().player
    }

    fn replica(&self, peer: usize) -> &Replica {
        self.peers[peer].replica.as_ref().unwrap()
    }

    fn ship(&self, peer: usize) -> BodyId {
        self.replica(peer).ship().unwrap().body
    }

    fn motion(&self, body: BodyId) -> Motion {
        self.sessions.universe().body(body).unwrap().motion()
    }

    fn code(&self, peer: usize) -> Option<CloseCode> {
        self.peers[peer].dismissal.as_ref().map(|dismissal| dismissal.code)
    }

    fn copy(&self, peer: usize) -> BTreeMap<BodyId, Motion> {
        self.replica(peer).bodies_at(self.tick()).map(|body| (body.id, body.motion)).collect()
    }

    fn truth(&self) -> BTreeMap<BodyId, Motion> {
        self.sessions.universe().bodies().map(|body| (body.id(), body.motion())).collect()
    }

    fn seen(&self, peer: usize) -> Vec<u64> {
        self.copy(peer).into_keys().map(|id| id.0).collect()
    }

    /// Changes a body's velocity along x, if it exists.
    fn nudge(&mut self, body: u64, mm_s: i32) {
        let Some(motion) = self.universe().body(BodyId(body)).map(|it| it.motion()) else { return };
        let velocity_mm_s = motion.velocity_mm_s + IVec2::new(mm_s, 0);
        self.universe().apply(Command::SetVelocity { body: BodyId(body), velocity_mm_s }).unwrap();
    }

    /// A client sends these inputs, of which the last has the number `input_number`.
    fn steer(&mut self, peer: usize, input_number: u64, inputs: &[(u64, Helm)]) {
        let inputs = inputs.iter().map(|&(tick, helm)| Input { tick, helm, ..Input::default() }).collect();
        self.sessions
            .handle_report(LinkId(peer as u64), Report { input_number, inputs, ..Report::default() });
    }

    fn order(&mut self, peer: usize, order: &game::PlayerOrder) {
        self.peers[peer].messages += 1;
        let message =
            ClientMessage::Game { number: self.peers[peer].messages, bytes: encode_value(order).unwrap() };
        self.sessions.handle_message(LinkId(peer as u64), message);
    }

    fn run(&mut self, ticks: u64) {
        for _ in 0..ticks {
            self.sessions.step(&mut |_| {});
            self.sessions.publish(0, &|| self.is_step_due);
            assert!(self.sessions.take_faults().is_empty());
            for (LinkId(peer), effect) in self.sessions.take_effects() {
                self.send(peer as usize, effect);
            }
            (0..self.peers.len()).for_each(|peer| self.deliver(peer));
        }
    }

    fn send(&mut self, peer: usize, effect: Effect) {
        let it = &mut self.peers[peer];
        let packet = match effect {
            Effect::Dismiss(dismissal) => return it.dismissal = Some(dismissal),
            Effect::Message(message) => Packet::Stream(encode(&message).unwrap()),
            Effect::Update(update) => {
                it.corrections += update.correction_count();
                it.correction_bytes +=
                    stigma_protocol::wire::encoded_bytes(&(&update.corrections, &update.falls)) - 2;
                Packet::Update(encode(&update).expect("an update fits its datagram"))
            }
        };
        if let Packet::Stream(bytes) | Packet::Update(bytes) = &packet {
            it.bytes += bytes.len();
        }
        self.post(peer, packet);
    }

    fn post(&mut self, peer: usize, packet: Packet) {
        let mut arrival = self.tick() + self.delay_ticks + self.random.random_range(0..=self.jitter_ticks);
        let queue = &mut self.peers[peer].on_the_way;
        if let Packet::Stream(_) = packet {
            // A lost packet of a stream is sent again a round trip later, and holds up those behind it.
            arrival += (0..8).take_while(|_| self.random.random_bool(self.loss)).count() as u64
                * 2
                * self.delay_ticks;
            let earlier = queue.iter().filter(|(_, packet)| matches!(packet, Packet::Stream(_)));
            queue.push((earlier.map(|&(tick, _)| tick).fold(arrival, u64::max), packet));
        } else if !self.random.random_bool(self.loss) {
            queue.push((arrival, packet));
        }
    }

    fn deliver(&mut self, number: usize) {
        let now = self.tick();
        let peer = &mut self.peers[number];
        if peer.is_frozen {
            return peer.on_the_way.retain(|(_, packet)| matches!(packet, Packet::Stream(_)));
        }
        for (_, packet) in peer.on_the_way.extract_if(.., |(tick, _)| *tick <= now) {
            match (packet, &mut peer.replica) {
                (Packet::Report(bytes), _) => {
                    self.sessions.handle_report(LinkId(number as u64), decode(&bytes).unwrap())
                }
                (Packet::Update(bytes), Some(replica)) => {
                    replica.handle_update(&decode(&bytes).unwrap()).unwrap()
                }
                (Packet::Update(_), None) => {}
                (Packet::Stream(bytes), replica) => match (decode(&bytes).unwrap(), replica) {
                    (ServerMessage::Welcome(welcome), replica @ None) => {
                        *replica = Some(Replica::new(&welcome));
                        peer.welcome = Some(welcome);
                    }
                    (ServerMessage::Sight(sight), Some(replica)) => {
                        peer.messages_confirmed = sight.messages_confirmed.or(peer.messages_confirmed);
                        peer.numbering = sight.numbering.or(peer.numbering);
                        let notices = replica.handle_sight(sight).unwrap();
                        peer.notices
                            .extend(notices.iter().map(|bytes| decode_value::<String>(bytes).unwrap()));
                    }
                    (ServerMessage::Audit(audit), Some(replica)) => {
                        peer.agreement = Some(replica.check(&audit))
                    }
                    (other, _) => panic!("{other:?} is out of place"),
                },
            }
        }
        // As often as the client library does when it has corrections to confirm.
        if let Some(replica) =
            peer.replica.as_ref().filter(|_| self.delay_ticks == 0 || now.is_multiple_of(5))
        {
            let report = Report { receipt: replica.receipt(), ..Report::default() };
            self.post(number, Packet::Report(encode(&report).unwrap()));
        }
    }
}

/// Spinning rocks that drift apart along lanes of their own, and never touch each other or the ship.
fn lanes(count: i64) -> String {
    let rock = |n| {
        format!(
            "[[body]]\nshape.circle = 0.5\nposition = [0, {}]\nvelocity = [{}, 0]\nspin = {}\n",
            10 * n,
            n % 7,
            n % 3
        )
    };
    (1..=count).map(rock).collect::<String>() + SHIP
}

/// Rocks at rest on the x axis.
fn row(xs_m: impl IntoIterator<Item = i64>) -> String {
    xs_m.into_iter().map(|x| format!("[[body]]\nshape = {{ circle = 1 }}\nposition = [{x}, 0]\n")).collect()
}
