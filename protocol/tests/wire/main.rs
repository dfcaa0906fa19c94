//! The wire format's bytes, and what the decoder refuses.

mod golden;
mod gravity;
mod layout;
mod patches;
mod schema;
mod walking;

use std::fmt::Debug;
use std::sync::Arc;

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;
use stigma_protocol::wire::*;
use stigma_protocol::*;

const KEY: [u8; 16] = [7; 16];

fn welcome() -> Welcome {
    let mut welcome = Welcome::new(TickRate::default(), 1000, PlayerId(5));
    (welcome.game, welcome.components) = (Label::new("go", 1), vec![Label::new("hp", 2)]);
    (welcome.node, welcome.progress) = (3, Progress { stay: 9, input_number: 4, message_number: 6 });
    welcome.gravity_cutoff_m_s2 = 0.5;
    welcome
}

fn sight() -> Sight {
    let mut appearance = Appearance::new(Shape::circle(500));
    (appearance.name, appearance.gravity_m3_s2) = (Some("Ada".into()), Some(2.0));
    let collider = &mut appearance.collider;
    (collider.layer, collider.ignores, collider.mass_log2) = (Layer::new(2).unwrap(), Layers(4), Some(-3));
    let anchors_mm = [I64Vec2::X, I64Vec2::NEG_Y];
    let rope =
        SeenJoint { id: JointId(6), kind: JointType::Rope, other: BodyId(10), anchors_mm, length_mm: 10 };
    (appearance.carrier, appearance.joints) = (Some(BodyId(8)), vec![rope]);
    let part =
        Part::new(PartId(5), Primitive::Circle { radius_mm: 1 }, I64Vec2::X).in_layer(Layer::new(3).unwrap());
    let turn = Some(Turn { angle: Angle(0), spin_rad_s: 0.5 });
    let motion = Delta { position_mm: I64Vec2::new(0, -1), velocity_mm_s: IVec2::new(100, -200), turn };
    let fall = Some(Fall { primary: None, fraction: [1, -2] });
    let (slot, body, components) = (Slot(3), BodyId(9), [(0, [100].into())].into());
    let mut trigger = Collider::default();
    trigger.is_trigger = true;
    Sight {
        tick: 7,
        left: vec![],
        origin: Delta { position_mm: I64Vec2::new(1 << 40, 0), ..Delta::default() },
        entered: vec![Entry { slot, body, appearance: Arc::new(appearance), motion, fall, components }],
        refits: vec![Refit {
            slot,
            removed: vec![PartId(4)],
            added: vec![part],
            collider: trigger,
            joints: Some(vec![]),
        }],
        changes: vec![Change { subject: Subject::Body(slot), component: 0, value: None }],
        patches: vec![Patch {
            subject: Subject::Player,
            component: 0,
            splices: vec![Splice { kept: 2, removed: 1, bytes: vec![9] }],
        }],
        pieces: vec![Piece {
            subject: Subject::Node,
            component: 0,
            total_bytes: 3,
            offset: 0,
            bytes: vec![7, 8],
        }],
        ship: Some(Some(Ship {
            body,
            handling: Some(Handling::default()),
            mass_kg: 2.0,
            inertia_kg_m2: 1.0,
            parent: Some(BodyId(8)),
        })),
        swarms: Some(vec![Swarm {
            position_mm: I64Vec2::X,
            velocity_mm_s: IVec2::Y,
            radius_mm: 2,
            bodies: 8,
        }]),
        messages_confirmed: Some(6),
        numbering: Some(Numbering { series: 11, since_tick: 2, next: 4 }),
        notices: vec![[1, 2].into()],
    }
}

fn update() -> Update {
    let delta = Delta { position_mm: I64Vec2::new(1, -2), velocity_mm_s: IVec2::new(0, 300), turn: None };
    let nudge = Correction { slot: Slot(3), baseline: Baseline::Earlier { age_ticks: 4 }, delta };
    let delta = Delta { turn: Some(Turn { angle: Angle(1), spin_rad_s: -2.0 }), ..Delta::default() };
    let corrections =
        vec![nudge, Correction { slot: Slot(4), baseline: Baseline::Newest { rewind_ticks: 2 }, delta }];
    let correction = Correction { slot: Slot(5), baseline: Baseline::Zero, delta: Delta::default() };
    let primary = Some(Some(Primary { body: BodyId(9), gravity_m3_s2: 2.0 }));
    let falls = vec![FallCorrection { correction, primary, fraction: [-128, 3] }];
    Update {
        number: 2,
        tick: 11,
        input_number: 5,
        slowdown_percent: 0,
        corrections,
        falls,
        centres_m: vec![(Slot(4), DVec2::new(1.0, -2.0))],
    }
}

fn report() -> Report {
    let inputs = vec![Input { tick: 70_000, lag_ticks: 3, helm: Helm::new(1.0, 0.0, -1.0), own: vec![1] }];
    Report { receipt: Receipt { sights: 1, update: 9, missed: 0b10 }, input_number: 6, inputs }
}

fn views() -> ClientMessage {
    ClientMessage::Views(vec![View::new(Centre::Ship, 100), View::new(Centre::Point(I64Vec2::new(1, -1)), 1)])
}

fn node(quic: &str) -> Discovery {
    let mut node = Discovery::new(quic.into(), CertificateHash([0xab; 32]));
    node.webtransport_sha256 = CertificateHash([0xcd; 32]);
    node.url = Some("/b".into());
    node
}

fn elsewhere(quic: &str) -> ServerMessage {
    ServerMessage::Elsewhere(node(quic))
}

fn with_shape(shape: Shape) -> ServerMessage {
    let mut sight = sight();
    sight.entered[0].appearance = Arc::new(Appearance::new(shape));
    ServerMessage::Sight(sight)
}

#[track_caller]
fn assert_golden<M: Message + PartialEq + Debug>(message: M, name: &str) {
    let golden = golden::hex("messages", name);
    assert_eq!(hex::encode(encode(&message).unwrap()), golden);
    assert_eq!(encoded_bytes(&message), golden.len() / 2);
    assert_eq!(decode(&hex::decode(golden).unwrap()), Ok(message));
}

#[track_caller]
fn assert_refused<M: Message + Debug>(message: M, complaint: &str) {
    let error = decode::<M>(&encode(&message).unwrap()).unwrap_err().to_string();
    assert!(error.contains(complaint), "{error}");
}

/// If this fails, deployed clients would break: raise `VERSION`.
#[test]
fn messages_have_their_golden_bytes() {
    let mut again = Hello::new("", KEY);
    (again.is_resuming, again.token, again.game) = (true, Some("t".into()), Some(Label::new("go", 300)));
    (again.node, again.is_spectator) = (Some(3), true);
    let audited = Audited { slot: Slot(3), body: BodyId(9), motion: None, quiet: Some(vec![]) };
    assert_golden(Hello::new("Ada", KEY), "hello");
    assert_golden(again, "hello_again");
    assert_golden(views(), "views");
    assert_golden(ClientMessage::Game { number: 5, bytes: vec![9] }, "game");
    assert_golden(ClientMessage::Audit, "ask_audit");
    assert_golden(ClientMessage::ViewBodies(10_000), "view_bodies");
    assert_golden(ClientMessage::Ping, "ping");
    assert_golden(ClientMessage::Operator("t".into()), "operator");
    assert_golden(report(), "report");
    assert_golden(ServerMessage::Welcome(welcome()), "welcome");
    assert_golden(ServerMessage::Sight(sight()), "sight");
    assert_golden(ServerMessage::Audit(Audit { tick: 7, bodies: vec![audited] }), "audit");
    assert_golden(ServerMessage::Pong { round_trip_us: 1500 }, "pong");
    assert_golden(elsewhere("b:1"), "elsewhere");
    assert_golden(ServerMessage::Others(vec![node("b:1")]), "others");
    assert_golden(update(), "update");
    assert_eq!(encode_frame(&ClientMessage::Audit).unwrap(), [1, 0, 0, 0, 2]);
}

#[test]
fn shapes_have_their_golden_bytes() {
    let part = Part::new(PartId(2), Primitive::Circle { radius_mm: 1 }, I64Vec2::new(3, 4));
    for (shape, name) in [
        (Shape::rectangle(1, 2), "box"),
        (Shape::capsule(1, 2), "capsule"),
        (Shape::polygon([[0, 0], [1, 0], [0, -1]].map(I64Vec2::from)), "polygon"),
        (Shape::parts([part]), "parts"),
    ] {
        let bytes = hex::encode(encode(&with_shape(shape)).unwrap());
        let golden = golden::hex("shapes", name);
        assert!(
            bytes.starts_with(&format!("0107000780808080020001030900{golden}000000000000000051")),
            "{bytes}"
        );
    }
}

#[test]
fn lengths_are_checked_before_anything_is_allocated() {
    let too_long = |bytes| WireError::TooLong { bytes, bytes_max: 8192 };
    assert_eq!(frame_bytes::<Hello>(8192_u32.to_le_bytes()), Ok(8192));
    assert_eq!(frame_bytes::<Hello>([255; 4]), Err(too_long(u32::MAX as usize)));
    assert_eq!(decode::<Hello>(&[0; 8193]), Err(too_long(8193)));
    assert!(matches!(encode(&Hello::new("x".repeat(9000), KEY)), Err(WireError::TooLong { .. })));
    let endless = hex::decode("fdffffffffffffff7f").unwrap();
    assert!(decode::<Hello>(&[&[1], &endless[..]].concat()).is_err());
    assert!(decode::<Update>(&[&[1, 1, 1, 0], &endless[..]].concat()).is_err());
}

#[test]
fn the_largest_valid_messages_fit_their_limits() {
    let receipt = Receipt { sights: u64::MAX, update: u64::MAX, missed: u32::MAX };
    let inputs = vec![
        Input {
            tick: u64::MAX,
            lag_ticks: u16::MAX,
            helm: Helm::default(),
            own: vec![0; INPUT_BYTES_MAX]
        };
        INPUTS_MAX
    ];
    let report = Report { receipt, input_number: u64::MAX, inputs };
    assert_eq!(decode(&encode(&report).unwrap()), Ok(report));

    let corner = |i: i64| I64Vec2::new(SIZE_MM_MAX - i, SIZE_MM_MAX - i * i);
    let polygon = Primitive::Polygon { points_mm: (0..POLYGON_POINTS_MAX as i64).map(corner).collect() };
    let parts = (0..PARTS_MAX as u32).map(|id| Part::new(PartId(id), polygon.clone(), corner(0)));
    let message = with_shape(Shape::parts(parts));
    assert!(decode(&encode(&message).unwrap()) == Ok(message));
}

#[test]
fn trailing_and_missing_bytes_are_refused() {
    let bytes = encode(&update()).unwrap();
    assert!(decode::<Update>(&[&bytes[..], &[0]].concat()).is_err());
    assert!((0..bytes.len()).all(|end| decode::<Update>(&bytes[..end]).is_err()));
}

#[test]
fn numbers_that_are_not_finite_are_refused() {
    for bad in [f64::NAN, f64::INFINITY, f64::NEG_INFINITY] {
        let mut update = update();
        update.corrections[0].delta.turn = Some(Turn { angle: Angle(0), spin_rad_s: bad });
        assert_refused(update, "spin");

        let mut update = self::update();
        update.falls[0].primary = Some(Some(Primary { body: BodyId(9), gravity_m3_s2: bad }));
        assert_refused(update, "primary");

        let mut heavy = sight();
        Arc::make_mut(&mut heavy.entered[0].appearance).gravity_m3_s2 = Some(bad);
        assert_refused(ServerMessage::Sight(heavy), "gravity");

        let [mut spinning, mut lopsided, mut racing] = [sight(), sight(), sight()];
        spinning.entered[0].motion.turn.as_mut().unwrap().spin_rad_s = bad;
        assert_refused(ServerMessage::Sight(spinning), "spin");
        Arc::make_mut(&mut lopsided.entered[0].appearance).centre_of_mass_m.y = bad;
        assert_refused(ServerMessage::Sight(lopsided), "centre of mass");
        let handling = Some(Handling { acceleration_m_s2: bad, ..Handling::default() });
        racing.ship =
            Some(Some(Ship { body: BodyId(9), handling, mass_kg: 1.0, inertia_kg_m2: 1.0, parent: None }));
        assert_refused(ServerMessage::Sight(racing), "handling");
    }
}

#[test]
fn impossible_values_are_refused() {
    assert_refused(with_shape(Shape::circle(0)), "at least 1 mm");
    assert_refused(Hello::new("x".repeat(NAME_BYTES_MAX + 1), KEY), "64 bytes");
    for name in ["two\nlines", "\u{1b}[2J", "\u{202e}adA"] {
        assert_refused(Hello::new(name, KEY), "control characters");
    }
    assert_refused(ServerMessage::Others(vec![node("b:1"); 4]), "at most 3");
    assert_refused(elsewhere(&"x".repeat(260)), "259 bytes");
    assert_refused(Report { input_number: 0, ..report() }, "numbered from 1");
    assert_refused(
        Report { input_number: 99, inputs: vec![report().inputs[0].clone(); 17], ..report() },
        "at most 16",
    );
    assert_refused(
        Report { inputs: vec![Input { own: vec![0; 49], ..Input::default() }], ..report() },
        "48 bytes",
    );
    assert_refused(ClientMessage::Views(vec![View::new(Centre::Ship, 1); 5]), "at most 4");
    assert_refused(ClientMessage::Views(vec![View::new(Centre::Ship, 0)]), "above zero");
    assert_refused(ClientMessage::Views(vec![View::new(Centre::Point(I64Vec2::MIN), 1)]), "in the universe");
    assert!(decode::<ServerMessage>(&[0, 0, 0]).unwrap_err().to_string().contains("tick rate"));
}

#[test]
fn any_delta_comes_back_exactly_and_a_rounded_one_is_shorter_and_within_its_errors() {
    let mut rng = Pcg64::seed_from_u64(2);
    let mut motion = || Motion {
        position_mm: I64Vec2::new(
            rng.random::<i64>() >> rng.random_range(0..64),
            rng.random::<i64>() << rng.random_range(0..64),
        ),
        velocity_mm_s: IVec2::new(
            rng.random::<i32>() >> rng.random_range(1..32),
            rng.random::<i32>() >> rng.random_range(1..32),
        ),
        angle: Angle(rng.random::<u64>() << rng.random_range(0..64)),
        spin_rad_s: f64::from(rng.random::<i16>()) / [1.0, 16.0, 256.0, 1e3][rng.random_range(0..4)],
    };
    let extreme = Motion {
        position_mm: I64Vec2::MIN,
        velocity_mm_s: IVec2::MAX,
        spin_rad_s: 1e300,
        ..Motion::default()
    };
    for round in 0..20_000 {
        let (from, to) = (if round % 9 == 0 { extreme } else { motion() }, motion());
        let (error_mm, error_rad) = (f64::from(1 << (round % 14)), 1e-5 * f64::from(1 << (round % 13)));
        let exact = Delta::between(&from, &to);
        let rough = exact.rounded(error_mm, error_mm, error_rad);
        for delta in [exact, rough, Delta::between(&to, &from)] {
            let bytes = encode_value(&delta).unwrap();
            assert_eq!((decode_value(&bytes), bytes.len()), (Ok(delta), delta.encoded_bytes()));
        }
        let given = rough.applied_to(&from);
        assert!(exact.applied_to(&from) == to && rough.encoded_bytes() <= exact.encoded_bytes() + 2);
        assert!(given.position_mm.wrapping_sub(to.position_mm).abs().max_element() as f64 <= error_mm);
        assert!(f64::from((given.velocity_mm_s - to.velocity_mm_s).abs().max_element()) <= error_mm);
        assert!((given.angle - to.angle).radians().abs() <= error_rad);
        assert!((given.spin_rad_s - to.spin_rad_s).abs() <= 4.0 * error_rad);
    }
}

#[test]
fn a_later_versions_greeting_still_gives_its_version() {
    assert_eq!(Hello::version_of(&[2, 255, 255, 255]), Ok(2));
    assert!(Hello::version_of(&[]).is_err());
}

/// Damages a message many times over, and returns what still decodes, having checked that it
/// survives another round trip.
fn survivors<M: Message + PartialEq + Debug>(message: &M) -> Vec<M> {
    let (mut rng, bytes) = (Pcg64::seed_from_u64(1), encode(message).unwrap());
    let damaged = (0..20_000).map(|_| {
        let mut bytes = bytes.clone();
        for _ in 0..rng.random_range(1..4) {
            let at = rng.random_range(0..bytes.len());
            match rng.random_range(0..4) {
                0 => bytes.insert(at, rng.random_range(250..=255)),
                1 => drop(bytes.remove(at)),
                _ => bytes[at] = rng.random(),
            }
        }
        bytes
    });
    let survivors: Vec<M> = damaged.filter_map(|bytes| decode(&bytes).ok()).collect();
    assert!((100..19_000).contains(&survivors.len()), "{} survived", survivors.len());
    for message in &survivors {
        assert_eq!(decode(&encode(message).unwrap()).as_ref(), Ok(message));
    }
    survivors
}

#[test]
fn damaged_messages_are_refused_or_harmless() {
    survivors(&Hello::new("Ada Lovelace", KEY));
    survivors(&views());
    survivors(&report());
    survivors(&elsewhere("west.example:4433"));
    for (message, update) in survivors(&ServerMessage::Sight(sight())).into_iter().zip(survivors(&update())) {
        let ServerMessage::Sight(sight) = message else { continue };
        let mut replica = Replica::new(&welcome());
        if replica.handle_sight(sight).is_ok() && replica.handle_update(&update).is_ok() {
            assert!(replica.bodies_at(u64::MAX).all(|body| body.motion.spin_rad_s.is_finite()));
        }
    }
}
