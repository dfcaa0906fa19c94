//! A session against pretend nodes, each of which says just what a test tells it to.

use stigma_protocol::wire::{CertificateHash, CloseCode, Discovery};

use super::*;

const MS: Duration = Duration::from_millis(1);
const HOME: &str = "home";

fn closed(code: CloseCode) -> Error {
    Error::Closed { code, reason: String::new() }
}

struct Stay {
    session: Session,
    began: Instant,
    now: Instant,
    updates: u64,
}

impl Stay {
    fn new() -> Self {
        let now = Instant::now();
        Self { session: Session::new(&Login::new("Ada"), now), began: now, now, updates: 0 }
    }

    /// It plays at home, and sees three bodies.
    fn playing() -> (Self, LinkId) {
        let mut stay = Self::new();
        let id = stay.dial(HOME);
        stay.seat(id, 3);
        stay.update(id, 0);
        (stay, id)
    }

    fn tick(&self) -> u64 {
        FIRST_TICK + ((self.now - self.began).as_micros() / TICK.as_micros()) as u64
    }

    /// Bodies in a row, at 64 m/s.
    fn sight(&self, count: i64) -> Sight {
        let x_mm = 1000 * (self.tick() - FIRST_TICK) as i64;
        let velocity_mm_s = IVec2::new(64_000, 0);
        let motion = |n| Motion { position_mm: I64Vec2::new(x_mm, n), velocity_mm_s, ..Motion::default() };
        first_sight(self.tick(), &(0..count).map(motion).collect::<Vec<_>>())
    }

    /// Waits for the next connection, which must be to `node`.
    #[track_caller]
    fn dial(&mut self, node: &str) -> LinkId {
        self.now = self.now.max(self.session.planner.due().expect("a connection is planned"));
        let dial = self.session.poll_dial(self.now).unwrap();
        assert_eq!(dial.node.as_ref().map_or(HOME, |it| &it.quic), node);
        assert_eq!(dial.is_resuming, self.session.has_joined);
        dial.id
    }

    fn say(&mut self, id: LinkId, message: ServerMessage) {
        self.session.handle_message(id, message, self.now).unwrap();
    }

    fn point(&mut self, id: LinkId, node: &str) {
        self.say(id, ServerMessage::Elsewhere(Discovery::new(node.into(), CertificateHash([0; 32]))));
    }

    fn seat(&mut self, id: LinkId, bodies: i64) {
        self.say(id, ServerMessage::Welcome(Welcome::new(TickRate::default(), self.tick(), PlayerId(1))));
        self.say(id, ServerMessage::Sight(self.sight(bodies)));
    }

    /// Three ticks pass, and an update comes.
    fn update(&mut self, id: LinkId, input_number: u64) {
        (self.now, self.updates) = (self.now + 3 * TICK, self.updates + 1);
        let update = Update { number: self.updates, tick: self.tick(), input_number, ..Update::default() };
        self.session.handle_update(id, &update, self.now).unwrap();
    }

    fn cross(&mut self, old: LinkId, node: &str, bodies: i64) -> LinkId {
        self.point(old, node);
        let new = self.dial(node);
        self.seat(new, bodies);
        self.update(new, 0);
        assert_eq!(self.session.active.id, new);
        new
    }

    fn end(&mut self, id: LinkId, code: CloseCode) {
        self.session.handle_end(id, closed(code), self.now);
    }

    fn steer(&mut self, forward: i8) {
        self.session.move_controls(self.now, |input| input.helm.forward = forward);
    }

    fn reported(&mut self, id: LinkId) -> (u64, Vec<i8>) {
        let report = self.session.poll_report(id).unwrap();
        (report.input_number, report.inputs.iter().map(|input| input.helm.forward).collect())
    }

    fn request(&mut self, id: LinkId) -> Option<ClientMessage> {
        self.session.poll_request(id, true)
    }

    fn shown(&mut self) -> Vec<u64> {
        self.session.frame(self.now).bodies.iter().map(|body| body.id.0).collect()
    }

    fn standing(&self) -> (Status, u64, u64) {
        (self.session.status, self.session.traffic.handoffs, self.session.traffic.resumes)
    }
}

#[test]
fn the_old_connection_plays_until_the_new_has_the_ship_and_an_update() {
    let (mut stay, old) = Stay::playing();
    let views = vec![View::new(crate::Centre::Ship, 5)];
    stay.session.set_views(&views);
    stay.steer(10);
    stay.update(old, 1);
    stay.point(old, "east");
    let new = stay.dial("east");
    assert_eq!(stay.request(new), Some(ClientMessage::Views(views)));
    stay.seat(new, 0);
    stay.update(new, 0);
    stay.say(new, ServerMessage::Sight(stay.sight(3)));
    stay.steer(20);
    stay.steer(30);
    assert_eq!([stay.reported(old), stay.reported(new)], [(3, vec![20, 30]), (0, vec![])]);
    stay.update(old, 1);
    assert_eq!(stay.standing(), (Status::Playing, 0, 0));

    stay.update(new, 0);
    assert_eq!((stay.standing(), stay.reported(new)), ((Status::Playing, 1, 0), (3, vec![10, 20, 30])));
    assert_eq!(stay.session.inputs.confirmed().helm.forward, 10, "the prediction starts where it did");
    assert!(stay.session.link(old).is_none(), "it has nothing to show");
    stay.update(new, 3);
    assert_eq!(stay.session.inputs.take_latencies(), [3 * TICK, 9 * TICK, 9 * TICK]);
    assert_eq!(stay.session.gaps.take().longest_at_handoff, Some(6 * TICK));
}

#[test]
fn controls_that_have_not_moved_are_sent_to_the_new_node() {
    let (mut stay, old) = Stay::playing();
    let new = stay.cross(old, "east", 3);
    assert_eq!(stay.reported(new), (1, vec![0]));
}

#[test]
fn neither_time_nor_a_body_jumps_when_the_new_node_is_three_ticks_off() {
    for is_ahead in [false, true] {
        let (mut stay, old) = Stay::playing();
        stay.point(old, "east");
        let new = stay.dial("east");
        stay.began = if is_ahead { stay.began - 3 * TICK } else { stay.began + 3 * TICK };
        stay.seat(new, 3);
        let mut before_mm = stay.session.frame(stay.now).ship().unwrap().motion.position_mm.x;
        for _ in 0..60 {
            stay.update(new, 1);
            let x_mm = stay.session.frame(stay.now).ship().unwrap().motion.position_mm.x;
            assert!((x_mm - std::mem::replace(&mut before_mm, x_mm) - 3000).abs() < 300);
        }
        assert_eq!(stay.standing(), (Status::Playing, 1, 0));
    }
}

#[test]
fn bodies_stay_in_view_until_the_new_node_brings_them_or_is_seen_not_to() {
    let (mut stay, old) = Stay::playing();
    let middle = stay.cross(old, "east", 1);
    (0..15).for_each(|_| stay.update(middle, 0));
    let new = stay.cross(middle, "north", 1);
    (0..15).for_each(|_| stay.update(new, 0));
    assert_eq!(stay.shown(), [1, 2, 3]);
    let second = stay.sight(2).entered.split_off(1);
    stay.say(new, ServerMessage::Sight(Sight { entered: second, ..Sight::default() }));
    assert_eq!(stay.shown(), [1, 2, 3]);
    stay.say(new, ServerMessage::Sight(Sight { left: vec![Slot(1)], ..Sight::default() }));
    stay.end(old, CloseCode::UNAVAILABLE);
    assert_eq!(stay.shown(), [1, 3], "what the new node has removed does not come back");
    (0..22).for_each(|_| stay.update(new, 0));
    assert_eq!((stay.shown(), stay.standing()), (vec![1], (Status::Playing, 2, 0)));
}

#[test]
fn messages_that_the_new_node_has_not_had_and_an_audit_are_sent_again() {
    let (mut stay, old) = Stay::playing();
    let game = |number: u8| Some(ClientMessage::Game { number: number.into(), bytes: vec![number] });
    stay.session.queue_message(vec![1]).unwrap();
    stay.session.request_audit();
    assert_eq!([stay.request(old), stay.request(old)], [game(1), Some(ClientMessage::Audit)]);
    let new = stay.cross(old, "east", 3);
    stay.session.queue_message(vec![2]).unwrap();
    assert_eq!(stay.request(old), None);
    assert_eq!([(); 4].map(|()| stay.request(new)), [game(1), game(2), Some(ClientMessage::Audit), None]);
    assert!(stay.session.doubts.0.is_empty());
}

#[test]
fn a_ship_that_comes_back_at_once_is_followed_to_the_node_that_then_replaces_the_old_connection() {
    let (mut stay, old) = Stay::playing();
    stay.point(old, "east");
    let east = stay.dial("east");
    stay.point(east, "west");
    let new = stay.dial("west");
    stay.end(old, CloseCode::REPLACED);
    assert_eq!((stay.standing(), stay.shown()), ((Status::Playing, 0, 0), vec![1, 2, 3]));
    stay.seat(new, 1);
    assert_eq!((stay.standing(), stay.shown()), ((Status::Playing, 1, 0), vec![1, 2, 3]));
    stay.end(new, CloseCode::REPLACED);
    assert_eq!(stay.session.status, Status::Ended, "with no handoff under way it is a newer login");
}

#[test]
fn a_ship_that_crosses_again_is_followed_whichever_node_says_so() {
    let (mut stay, old) = Stay::playing();
    stay.point(old, "east");
    let east = stay.dial("east");
    stay.point(old, "east");
    assert_eq!(stay.session.dial_due(), None);
    stay.point(old, "north");
    let north = stay.dial("north");
    assert!(stay.session.link(east).is_none());
    stay.seat(north, 3);
    stay.point(north, "south");
    stay.update(north, 0);
    let south = stay.dial("south");
    stay.seat(south, 3);
    stay.update(south, 0);
    assert_eq!(stay.standing(), (Status::Playing, 2, 0));
}

#[test]
fn a_join_follows_eight_redirects_and_waits_after_the_second() {
    let mut stay = Stay::new();
    let (mut id, mut waits_ms) = (stay.dial(HOME), Vec::new());
    for node in ["east", "west"].repeat(4) {
        let asked = stay.now;
        stay.point(id, node);
        id = stay.dial(node);
        waits_ms.push((stay.now - asked).as_millis());
    }
    assert_eq!(waits_ms, [0, 0, 50, 100, 150, 200, 250, 300]);
    stay.point(id, "east");
    assert!(stay.session.error.unwrap().is_transient());
}

#[test]
fn when_both_connections_fail_it_resumes_and_asks_at_home_every_other_time() {
    let (mut stay, old) = Stay::playing();
    stay.point(old, "east");
    for _ in 0..2 {
        let id = stay.dial("east");
        stay.end(id, CloseCode::UNAVAILABLE);
        assert_eq!(stay.session.status, Status::Playing);
    }
    stay.end(old, CloseCode::UNAVAILABLE);
    for node in ["east", "east", HOME, "east"] {
        let id = stay.dial(node);
        stay.end(id, CloseCode::UNAVAILABLE);
        assert_eq!(stay.session.status, Status::Resuming);
    }
    let home = stay.dial(HOME);
    stay.point(home, "north");
    let north = stay.dial("north");
    stay.seat(north, 3);
    assert_eq!(stay.standing(), (Status::Playing, 0, 1));
}

#[test]
fn a_new_node_that_never_answers_shows_as_a_loss_and_ends_the_stay_in_time() {
    let (mut stay, old) = Stay::playing();
    stay.point(old, "east");
    let east = stay.dial("east");
    stay.end(old, CloseCode::UNAVAILABLE);
    stay.now = stay.session.dial_due().unwrap();
    assert!(stay.session.poll_dial(stay.now).is_none());
    assert_eq!(stay.session.status, Status::Resuming);
    stay.now += 30_000 * MS;
    stay.end(east, CloseCode::UNAVAILABLE);
    assert_eq!(stay.session.error, Some(closed(CloseCode::UNAVAILABLE)));
}

#[test]
fn a_node_that_goes_on_playing_is_stayed_with_when_the_other_cannot_be_reached() {
    let (mut stay, old) = Stay::playing();
    stay.point(old, "east");
    let east = stay.dial("east");
    stay.now += 10_000 * MS;
    stay.end(east, CloseCode::FULL);
    assert_eq!((stay.standing(), stay.session.dial_due()), ((Status::Playing, 0, 0), None));
}

#[test]
fn after_a_loss_it_asks_other_nodes_for_as_long_as_they_answer_and_now_and_then_its_own() {
    let (mut stay, old) = Stay::playing();
    let others = ["north", "south"].map(|node| Discovery::new(node.into(), CertificateHash([0; 32])));
    stay.say(old, ServerMessage::Others(others.into()));
    stay.end(old, CloseCode::UNAVAILABLE);
    let south = stay.dial("south");
    stay.session.handle_end(south, Error::NoAnswer { address: String::new(), websocket: None }, stay.now);
    for node in ["north"; 7].into_iter().chain([HOME]) {
        let id = stay.dial(node);
        stay.end(id, CloseCode::UNAVAILABLE);
    }
    let north = stay.dial("north");
    stay.point(north, "standby");
    let standby = stay.dial("standby");
    stay.seat(standby, 3);
    assert_eq!(stay.standing(), (Status::Playing, 0, 1));
}
