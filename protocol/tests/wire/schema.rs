//! Describing a game's types.

use std::collections::BTreeMap;
use std::num::NonZeroU16;
use std::ops::Range;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use stigma_protocol::schema::{Schema, Types};
use stigma_protocol::wire::{Label, encode_value};
use stigma_protocol::{BodyId, DVec2, Shape};

use crate::golden;

#[derive(Serialize, Deserialize)]
struct Hold {
    small: (u8, i8, bool, char),
    wide: (i16, NonZeroU16, i64, u128, f32),
    owner: Option<BodyId>,
    #[serde(rename = "at")]
    place: DVec2,
    goods: BTreeMap<String, Vec<Order>>,
    nothing: (),
}

/// Its first variant holds itself, and its last holds an enum that is met nowhere else.
#[derive(Serialize, Deserialize)]
enum Order {
    Both(Box<Order>, Box<Order>),
    Wait,
    Sell { ore: Ore, tonnes: Range<u32> },
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Ore {
    Iron,
    Ice(Range<f64>),
}

fn described<T: DeserializeOwned>() -> Value {
    let mut types = Types::default();
    let root = types.describe::<T>().unwrap();
    json!([root, types])
}

#[test]
fn a_type_of_every_kind_has_its_golden_schema_and_bytes() {
    let mut schema = Schema::new(Label::new("go", 1));
    schema.message = schema.types.describe::<Hold>().unwrap();
    schema.notice = schema.types.describe::<Ore>().unwrap();
    assert_eq!(json!(schema), golden::section("schema"));
    assert_eq!(serde_json::from_value::<Schema>(golden::section("schema")).unwrap(), schema);

    let sale = Order::Sell { ore: Ore::Ice(0.5..2.0), tonnes: 1..70_000 };
    let hold = Hold {
        small: (255, -2, true, '€'),
        wide: (-300, NonZeroU16::MAX, i64::MIN, 1 << 100, 1.5),
        owner: Some(BodyId((1 << 53) + 1)),
        place: DVec2::new(1.0, -2.0),
        goods: [("é".into(), vec![Order::Both(Box::new(Order::Wait), Box::new(sale))])].into(),
        nothing: (),
    };
    assert_eq!(hex::encode(encode_value(&hold).unwrap()), golden::hex("values", "hold"));
}

#[test]
fn types_that_hold_each_other_are_whole() {
    #[derive(Serialize, Deserialize)]
    struct Tree(Vec<Branch>, Option<Box<Tree>>);
    #[derive(Serialize, Deserialize)]
    enum Branch {
        Tree(Tree),
        Leaf(Result<u8, bool>),
    }
    let expected = json!([{"named": "Branch"}, {
        "Branch": {"enum": [["Tree", {"named": "Tree"}], ["Leaf", {"named": "Result"}]]},
        "Result": {"enum": [["Ok", "u8"], ["Err", "bool"]]},
        "Tree": {"tuple": [{"list": {"named": "Branch"}}, {"option": {"named": "Tree"}}]},
    }]);
    assert_eq!(described::<Branch>(), expected);
    assert_eq!(described::<Tree>()[1], expected[1]);
    assert!(!described::<Shape>().to_string().contains("opaque"));
}

#[test]
fn a_type_with_aliases_goes_by_places() {
    #[derive(Serialize, Deserialize)]
    struct Fuel {
        #[serde(alias = "amount")]
        kg: u8,
        kind: Kind,
    }
    #[derive(Serialize, Deserialize)]
    enum Kind {
        #[serde(alias = "Air")]
        Gas,
        Solid(u8),
    }
    let expected =
        json!({"Fuel": {"tuple": ["u8", {"named": "Kind"}]}, "Kind": {"enum": [["0", "unit"], ["1", "u8"]]}});
    assert_eq!(described::<Fuel>()[1], expected);
}

#[test]
fn a_type_that_takes_no_made_up_value_is_an_error_and_leaves_nothing() {
    #[derive(Serialize, Deserialize)]
    struct Endless(Box<Endless>);
    #[derive(Serialize, Deserialize)]
    enum Bush {
        Fork(Box<Bush>, Box<Bush>),
    }
    #[derive(Serialize, Deserialize)]
    enum Never {}
    let mut types = Types::default();
    assert!(types.describe::<Endless>().is_err() && types.describe::<Bush>().is_err());
    assert!(types.describe::<Never>().is_err() && types.describe::<(Ore, Value)>().is_err());
    assert!(types.describe::<(Ore, stigma_protocol::TickRate)>().is_err());
    assert_eq!(types, Types::default());
}
