//! What a client and a server say to each other. An input is a list of a WebSocket's packets, which hold the same
//! messages that QUIC carries.

use std::net::Ipv4Addr;
use std::time::Duration;

use stigma_protocol::Helm;
use stigma_protocol::wire::socket::Packet;
use stigma_protocol::wire::{
    self, Centre, CertificateHash, Change, ClientMessage, Discovery, Hello, Label, Message, Patch, Piece,
    Replica, Report, ServerMessage, Sight, Subject, View, decode_stored,
};
use stigma_zones::I64Vec2;

use super::{Push, check_sound, start, stored};
use crate::replication::{ClientIdentity, Effect, JoinRequest, Limits, LinkId, Sessions};
use crate::runtime::GameSource;

const LINK: LinkId = LinkId(1);

fn decoded<M: Message + PartialEq + std::fmt::Debug>(bytes: &[u8]) -> Option<M> {
    let message = wire::decode(bytes).ok()?;
    assert_eq!(wire::decode(&wire::encode(&message).unwrap()).as_ref(), Ok(&message));
    Some(message)
}

fn packet(bytes: &[u8]) -> Option<Packet<'_>> {
    Packet::decode(bytes).ok().inspect(|packet| assert_eq!(packet.encode(), bytes))
}

fn on_stream(message: &impl Message) -> Vec<u8> {
    Packet::Stream(&wire::encode(message).unwrap()).encode()
}

fn as_datagram(message: &impl Message) -> Vec<u8> {
    Packet::Datagram(&wire::encode(message).unwrap()).encode()
}

fn joined_by(hello: Hello) -> Sessions {
    let mut sessions = Sessions::new(start(GameSource::BuiltIn).unwrap(), Limits::default(), 1);
    let network = Ipv4Addr::LOCALHOST.into();
    sessions.handle_join(LINK, JoinRequest { hello, identity: ClientIdentity::Guest, network });
    sessions
}

/// A player's, and a spectator's.
pub(super) fn client_seeds() -> Vec<Vec<u8>> {
    let input = wire::Input { helm: Helm::new(1.0, 0.0, 0.5), own: stored(&2.0_f32), ..Default::default() };
    let views = vec![View::new(Centre::Ship, 100_000), View::new(Centre::Point(I64Vec2::new(1, -1)), 1)];
    let seed = |is_spectator: bool| {
        let mut hello = Hello::new("Ada", [7; 16]);
        hello.is_spectator = is_spectator;
        let mut packets = vec![
            on_stream(&hello),
            as_datagram(&Report { input_number: 1, inputs: vec![input.clone()], ..Report::default() }),
            on_stream(&ClientMessage::Views(views.clone())),
            on_stream(&ClientMessage::ViewBodies(300)),
            on_stream(&ClientMessage::Audit),
        ];
        let message = ClientMessage::Game { number: 1, bytes: stored(&Push(9.0, "go".into())) };
        packets.extend((!is_spectator).then(|| on_stream(&message)));
        stored(&packets)
    };
    [false, true].map(seed).into()
}

/// A greeting, and then reports and messages. Every third finds the universe paused.
pub(super) fn client(bytes: &[u8]) -> bool {
    let all: Vec<Vec<u8>> = decode_stored(bytes).unwrap_or_default();
    let mut packets = all.iter().filter_map(|it| packet(it));
    let Some(Packet::Stream(greeting)) = packets.next() else { return false };
    let Some(mut sessions) = decoded(greeting).map(joined_by) else { return false };
    for (turn, packet) in (1..=16).zip(packets) {
        match packet {
            Packet::Stream(bytes) => {
                decoded(bytes).into_iter().for_each(|it| sessions.handle_message(LINK, it))
            }
            Packet::Datagram(bytes) => {
                decoded(bytes).into_iter().for_each(|it| sessions.handle_report(LINK, it))
            }
            Packet::Credit => {}
        }
        if turn % 3 == 0 {
            sessions.publish_paused(Duration::from_millis(50));
        } else {
            sessions.step(&mut |_| {});
            sessions.publish(0, &|| false);
        }
    }
    check_sound(sessions.runtime_mut());
    sessions.headcount().clients == 1
}

/// All that a player is told in the first ticks, in which a body loses a part. Then what those have no cause for.
pub(super) fn server_seeds() -> Vec<Vec<u8>> {
    let (mut sessions, mut replica) = (joined_by(Hello::new("Ada", [7; 16])), None);
    let (mut packets, mut refits, mut tag) = (Vec::new(), 0, 0);
    sessions.handle_message(LINK, ClientMessage::Audit);
    for _ in 0..16 {
        sessions.step(&mut |_| {});
        sessions.publish(0, &|| false);
        for (_, effect) in sessions.take_effects() {
            let bytes = match effect {
                Effect::Message(ServerMessage::Welcome(mut welcome)) => {
                    tag = welcome.components.len() as u16;
                    welcome.components.push(Label::new("log", 1));
                    on_stream(&ServerMessage::Welcome(welcome))
                }
                Effect::Message(message) => {
                    refits += if let ServerMessage::Sight(sight) = &message { sight.refits.len() } else { 0 };
                    on_stream(&message)
                }
                Effect::Update(update) => as_datagram(&update),
                Effect::Dismiss(dismissal) => panic!("{dismissal:?}"),
            };
            take(&mut replica, &bytes).unwrap();
            packets.push(bytes);
        }
        let receipt = replica.as_ref().unwrap().receipt();
        sessions.handle_report(LINK, Report { receipt, ..Report::default() });
    }
    assert!(refits > 0, "no part has changed");

    let (subject, component, old) = (Subject::Node, tag, [5; 40]);
    let piece = |offset| Piece { subject, component, total_bytes: 4, offset, bytes: vec![1, 2] };
    let components = Sight {
        changes: vec![Change { subject, component, value: Some(old.into()) }],
        patches: vec![Patch::between(subject, component, &old, &[&old[..], &[6]].concat()).unwrap()],
        pieces: vec![piece(0), piece(2)],
        ..Sight::default()
    };
    let mut node = Discovery::new("east:1".into(), CertificateHash([1; 32]));
    node.url = Some("/east".into());
    packets.extend([ServerMessage::Sight(components), ServerMessage::Elsewhere(node)].iter().map(on_stream));
    vec![stored(&packets)]
}

/// Whatever a client's copy has taken, all of it can be placed and measured.
pub(super) fn server(bytes: &[u8]) -> bool {
    let Ok(all) = decode_stored::<Vec<Vec<u8>>>(bytes) else { return false };
    let mut replica = None;
    all.iter().take(64).all(|bytes| take(&mut replica, bytes).is_some())
}

fn take(replica: &mut Option<Replica>, bytes: &[u8]) -> Option<()> {
    match packet(bytes)? {
        Packet::Stream(bytes) => match decoded(bytes)? {
            ServerMessage::Welcome(welcome) => *replica = Some(Replica::new(&welcome)),
            ServerMessage::Sight(sight) => drop(replica.as_mut()?.handle_sight(sight).ok()?),
            ServerMessage::Audit(audit) => drop(replica.as_ref()?.check(&audit)),
            _ => {}
        },
        Packet::Datagram(bytes) => replica.as_mut()?.handle_update(&decoded(bytes)?).ok()?,
        Packet::Credit => {}
    }
    let replica = replica.as_ref()?;
    let tick = replica.tick().saturating_add(3);
    replica.swarms_at(tick).for_each(drop);
    for body in replica.bodies_at(tick) {
        body.appearance.shape.validate().unwrap();
        std::hint::black_box(body.appearance.point_mass(body.id, &body.motion, body.gravity_scale));
    }
    Some(())
}
