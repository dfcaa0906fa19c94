use std::collections::BTreeMap;

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::*;
use crate::BodyId;
use crate::wire::encode_value;

#[derive(Serialize, Deserialize)]
enum Order {
    Stop,
    Tow(BodyId),
    Go { to: (i8, f32), note: Option<String> },
    Each(Vec<Order>),
    Stock(BTreeMap<(u8, bool), u128>),
    Mark(char, i64),
}

fn described<T: DeserializeOwned>() -> (Types, Type) {
    let mut types = Types::default();
    let root = types.describe::<T>().unwrap();
    (types, root)
}

fn from_json<T: DeserializeOwned>(json: &str) -> Result<Vec<u8>, String> {
    let (types, root) = described::<T>();
    types.encode(&root, &serde_json::from_str(json).unwrap()).map_err(|error| error.to_string())
}

fn sample() -> Order {
    Order::Each(vec![
        Order::Stop,
        Order::Tow(BodyId(u64::MAX)),
        Order::Go { to: (-3, 0.5), note: None },
        Order::Stock([((1, true), u128::MAX)].into()),
        Order::Mark('🚀', i64::MIN),
    ])
}

#[test]
fn a_value_has_the_bytes_that_serde_gives_its_type() {
    let ((types, root), bytes) = (described::<Order>(), encode_value(&sample()).unwrap());
    let value = types.decode(&root, &bytes).unwrap();
    let json = serde_json::to_string(&value).unwrap();
    assert_eq!(
        json,
        r#"{"Each":["Stop",{"Tow":18446744073709551615},{"Go":{"to":[-3,0.5],"note":null}},"#.to_owned()
            + r#"{"Stock":[[[1,true],"340282366920938463463374607431768211455"]]},"#
            + r#"{"Mark":["🚀",-9223372036854775808]}]}"#
    );
    assert_eq!(types.encode(&root, &value).unwrap(), bytes);
    assert_eq!(from_json::<Order>(&json).unwrap(), bytes);
}

#[test]
fn what_does_not_fit_is_named() {
    for (json, complaint) in [
        (r#""Fly""#, "the value must be one of Stop, Tow, Go, Each, Stock, Mark"),
        (r#"{"Tow":-1}"#, "the value.Tow must be a whole number that fits u64"),
        (
            r#"{"Each":[{"Go":{"to":[1.5,0]}}]}"#,
            "the value.Each[0].Go.to[0] must be a whole number that fits i8",
        ),
        (r#"{"Go":{"to":[1,1e39]}}"#, "the value.Go.to[1] must be a finite number"),
        (r#"{"Go":{"to":[1,1],"nose":""}}"#, "the value.Go must be an object with only to, note"),
        (r#"{"Go":{}}"#, "the value.Go.to must be an array of 2"),
        (r#"{"Mark":["ab",0]}"#, "the value.Mark[0] must be one character"),
    ] {
        assert_eq!(from_json::<Order>(json).unwrap_err(), complaint);
    }
}

#[test]
fn a_word_is_bits_only_to_a_u64() {
    let types = Types::default();
    assert_eq!(types.encode(&Type::U64, &Value::Word(-1)).unwrap(), encode_value(&u64::MAX).unwrap());
    assert!(types.encode(&Type::U32, &Value::Word(-1)).is_err());
}

#[test]
fn damaged_bytes_are_refused_exactly_when_the_real_type_refuses_them() {
    let ((types, root), whole) = (described::<Order>(), encode_value(&sample()).unwrap());
    for at in 0..whole.len() {
        assert!(types.decode(&root, &whole[..at]).is_err());
        for byte in 0..=u8::MAX {
            let mut bytes = whole.clone();
            bytes[at] = byte;
            let is_taken = crate::wire::decode_finite_value::<Order>(&bytes).is_ok();
            assert_eq!(types.decode_finite(&root, &bytes).is_ok(), is_taken, "{bytes:?}");
        }
    }
}

#[test]
fn a_schema_that_never_ends_is_an_error() {
    let named = |name: &str| Type::Named(name.into());
    let mut types =
        Types([("loop".into(), named("loop")), ("deep".into(), Type::Tuple(vec![named("deep")]))].into());
    types.0.insert("0".into(), Type::Unit);
    types.0.extend((1..=60).map(|it| (it.to_string(), Type::Tuple(vec![named(&(it - 1).to_string()); 2]))));
    for name in ["loop", "deep", "60", "missing"] {
        assert!(types.decode(&named(name), &[]).is_err(), "{name}");
        assert!(types.encode(&named(name), &Value::Null).is_err(), "{name}");
    }
    assert!(types.decode(&named("60"), &[]).unwrap_err().to_string().contains("over 64 MiB"));
    types.0.insert("some".into(), Type::Option(Box::new(named("some"))));
    assert!(types.encode(&named("some"), &Value::Bool(true)).is_err());
}

/// Any type, which may name the types `0` to `3`.
fn random_type(random: &mut Pcg64, depth: u32) -> Type {
    use Type::*;
    let leaves =
        [Opaque, Unit, Bool, U8, U16, U32, U64, U128, I8, I16, I32, I64, I128, F32, F64, Char, Text, Bytes];
    let (kind, count) = (random.random_range(0..if depth == 0 { 3 } else { 9 }), random.random_range(0..4));
    let leaf = leaves[random.random_range(0..leaves.len())].clone();
    let mut inner = || random_type(random, depth - 1);
    match kind {
        0 | 1 => leaf,
        2 => Named(count.to_string()),
        3 => Option(Box::new(inner())),
        4 => List(Box::new(inner())),
        5 => Map(Box::new([inner(), inner()])),
        6 => Tuple((0..count).map(|_| inner()).collect()),
        7 => Struct((0..count).map(|at| (format!("f{at}"), inner())).collect()),
        _ => Enum((0..count).map(|at| (format!("V{at}"), inner())).collect()),
    }
}

#[test]
fn any_bytes_under_any_schema_are_refused_or_come_back_the_same() {
    let cases = 3000 * std::env::var("STIGMA_CASES").map_or(1, |text| text.parse::<u64>().unwrap());
    let (mut taken, mut refused) = (0, 0);
    for case in 0..cases {
        let mut random = Pcg64::seed_from_u64(case);
        let types = Types((0..3).map(|at| (at.to_string(), random_type(&mut random, 2))).collect());
        let [of, other] = [3, 2].map(|depth| random_type(&mut random, depth));
        let mut byte = |_| [0, 1, 1, 2, 251, 253, 254, random.random()][random.random_range(0..8)];
        let bytes: Vec<u8> = (0..24).map(&mut byte).collect();
        for length in 0..=bytes.len() {
            let Ok(value) = types.decode_finite(&of, &bytes[..length]) else {
                refused += 1;
                continue;
            };
            taken += 1;
            let again = types.encode(&of, &value).unwrap_or_else(|error| panic!("case {case}: {error}"));
            assert_eq!(types.decode(&of, &again).as_ref(), Ok(&value), "case {case}");
            let parsed = serde_json::from_str(&serde_json::to_string(&value).unwrap()).unwrap();
            assert_eq!(types.encode(&of, &parsed), Ok(again), "case {case}");
            // What is written as another type must be of that type.
            if let Ok(bytes) = types.encode(&other, &value) {
                assert!(types.decode_finite(&other, &bytes).is_ok(), "case {case}");
            }
        }
    }
    assert!(taken > cases / 2 && refused > cases, "{taken} are taken, and {refused} refused");
}
