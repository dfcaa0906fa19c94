//! The wire format's bytes, and what the decoder refuses.

use std::fmt::Debug;
use std::sync::Arc;

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;
use stigma_protocol::wire::*;
use stigma_protocol::*;

fn welcome() -> Welcome {
    Welcome { tick_rate: TickRate::default(), tick: 1000 }
}

fn sight() -> Sight {
    let mut appearance = Appearance::new(Shape::circle(500));
    appearance.name = Some("Ada".into());
    let motion = Motion {
        position_mm: I64Vec2::new(1 << 40, -1),
        velocity_mm_s: IVec2::new(100, -200),
        angle: Angle(0),
        spin_rad_s: 0.5,
    };
    Sight {
        tick: 7,
        left: vec![],
        entered: vec![Entry { slot: Slot(3), body: BodyId(9), appearance: Arc::new(appearance), motion }],
        ship: Some(Ship { body: BodyId(9), handling: Handling::default() }),
    }
}

fn update() -> Update {
    let nudge = Correction {
        slot: Slot(3),
        baseline_age_ticks: 4,
        position_mm: I64Vec2::new(1, -2),
        velocity_mm_s: IVec2::new(0, 300),
        turn: None,
    };
    let turn = Some(Turn { angle: Angle(1 << 62), spin_rad_s: -2.0 });
    Update {
        number: 2,
        tick: 11,
        input: 5,
        corrections: vec![nudge, Correction { slot: Slot(4), turn, ..nudge }],
    }
}

fn report() -> Report {
    let inputs = vec![Input { tick: 70_000, helm: Helm::new(1.0, 0.0, -1.0) }];
    Report { receipt: Receipt { sights: 1, update: 9, missed: 0b10 }, input: 6, inputs }
}

fn with_shape(shape: Shape) -> ServerMessage {
    let mut sight = sight();
    sight.entered[0].appearance = Arc::new(Appearance::new(shape));
    ServerMessage::Sight(sight)
}

#[track_caller]
fn assert_golden<M: Message + PartialEq + Debug>(message: M, golden: &str) {
    let golden: String = golden.split_whitespace().collect();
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
    assert_golden(Hello::new("Ada"), "01 03416461");
    assert_golden(ServerMessage::Welcome(welcome()), "00 40 fbe803");
    assert_golden(
        ServerMessage::Sight(sight()),
        "01 07 00 01
         03 09 01 03416461 00 00 fbe803 0000000000000000 0000000000000000
         fd0000000000020000 01 c8 fb8f01 00 000000000000e03f
         01 09 0000000000003440 0000000000000840 0000000000002840",
    );
    assert_golden(
        update(),
        "02 0b 05 02
         03 04 02 03 00 fb5802 00
         04 04 02 03 00 fb5802 01 fd0000000000000040 00000000000000c0",
    );
    assert_golden(report(), "01 09 02 06 01 fc70110100 7f0081");
    assert_eq!(encode_frame(&Hello::new("")).unwrap(), [2, 0, 0, 0, 1, 0]);
}

#[test]
fn shapes_have_their_golden_bytes() {
    let part = Part::new(PartId(2), Primitive::Circle { radius_mm: 1 }, I64Vec2::new(3, 4));
    for (shape, golden) in [
        (Shape::rectangle(1, 2), "00010204"),
        (Shape::capsule(1, 2), "00020204"),
        (Shape::polygon([[0, 0], [1, 0], [0, -1]].map(I64Vec2::from)), "000303000002000001"),
        (Shape::parts([part]), "010102000206080000"),
    ] {
        let bytes = hex::encode(encode(&with_shape(shape)).unwrap());
        assert!(bytes.starts_with(&format!("01070001030900{golden}{}fd", "0".repeat(32))), "{bytes}");
    }
}

#[test]
fn lengths_are_checked_before_anything_is_allocated() {
    let too_long = |bytes| WireError::TooLong { bytes, bytes_max: 2048 };
    assert_eq!(frame_bytes::<Hello>(2048_u32.to_le_bytes()), Ok(2048));
    assert_eq!(frame_bytes::<Hello>([255; 4]), Err(too_long(u32::MAX as usize)));
    assert_eq!(decode::<Hello>(&[0; 2049]), Err(too_long(2049)));
    assert!(matches!(encode(&Hello::new("x".repeat(3000))), Err(WireError::TooLong { .. })));
    let endless = hex::decode("fdffffffffffffff7f").unwrap();
    assert!(decode::<Hello>(&[&[1], &endless[..]].concat()).is_err());
    assert!(decode::<Update>(&[&[1, 1, 1], &endless[..]].concat()).is_err());
}

#[test]
fn the_largest_valid_messages_fit_their_limits() {
    let receipt = Receipt { sights: u64::MAX, update: u64::MAX, missed: u32::MAX };
    let inputs = vec![Input { tick: u64::MAX, helm: Helm::default() }; INPUTS_MAX];
    let report = Report { receipt, input: u64::MAX, inputs };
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
        update.corrections[0].turn = Some(Turn { angle: Angle(0), spin_rad_s: bad });
        assert_refused(update, "spin");

        let [mut spinning, mut lopsided, mut racing] = [sight(), sight(), sight()];
        spinning.entered[0].motion.spin_rad_s = bad;
        assert_refused(ServerMessage::Sight(spinning), "spin");
        Arc::make_mut(&mut lopsided.entered[0].appearance).centre_of_mass_m.y = bad;
        assert_refused(ServerMessage::Sight(lopsided), "centre of mass");
        racing.ship.as_mut().unwrap().handling.acceleration_m_s2 = bad;
        assert_refused(ServerMessage::Sight(racing), "handling");
    }
}

#[test]
fn impossible_values_are_refused() {
    assert_refused(with_shape(Shape::circle(0)), "at least 1 mm");
    assert_refused(Hello::new("x".repeat(NAME_BYTES_MAX + 1)), "64 bytes");
    for name in ["two\nlines", "\u{1b}[2J", "\u{202e}adA"] {
        assert_refused(Hello::new(name), "control characters");
    }
    assert_refused(Report { input: 0, ..report() }, "numbered from 1");
    assert_refused(Report { input: 99, inputs: vec![report().inputs[0]; 17], ..report() }, "at most 16");
    assert!(decode::<ServerMessage>(&[0, 0, 0]).unwrap_err().to_string().contains("tick rate"));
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
    survivors(&Hello::new("Ada Lovelace"));
    survivors(&report());
    for (message, update) in survivors(&ServerMessage::Sight(sight())).into_iter().zip(survivors(&update())) {
        let ServerMessage::Sight(sight) = message else { continue };
        let mut replica = Replica::new(welcome());
        if replica.handle_sight(sight).is_ok() && replica.handle_update(&update).is_ok() {
            assert!(replica.bodies_at(u64::MAX).all(|body| body.motion.spin_rad_s.is_finite()));
        }
    }
}
