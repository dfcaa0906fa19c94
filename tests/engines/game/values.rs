//! A value of every kind that a schema has, under names that trouble a generator. Each client's tests spell out the same one.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use stigma_server::prelude::*;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Everything {
    small: (u8, i8, u16, i16, u32, i32),
    wide: (u64, i64, u128, i128),
    floats: (f32, f64),
    letter: char,
    text: String,
    bytes: std::ffi::CString,
    nothing: (),
    id: BodyId,
    place: DVec2,
    maybe: Vec<Option<String>>,
    nine: [u8; 9],
    eight: (u8, bool, u8, u8, u8, u8, u8, String),
    one: (u8,),
    stock: BTreeMap<String, u32>,
    grid: BTreeMap<(i8, i8), Mood>,
    names: Names,
    tree: Tree,
    chain: Chain,
    void: Void,
    clashes: (Client, Map, Codecs, keyword),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Names {
    class: u8,
    names: u8,
    to_string: u8,
    hit_points: u8,
    #[serde(rename = "hit-points")]
    dashed: u8,
    #[serde(rename = "")]
    empty: u8,
    #[serde(rename = "3d")]
    digit: u8,
    #[serde(rename = "größe 🚀")]
    foreign: u8,
    #[serde(rename = "\"*/\\\n${x}")]
    hostile: u8,
    #[serde(rename = "__proto__")]
    proto: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Mood {
    #[serde(rename = "null")]
    Calm,
    #[serde(rename = "so so")]
    Middling,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[expect(clippy::enum_variant_names, reason = "in C# a member cannot have the name of its type")]
enum Tree {
    Kind,
    Tree(Vec<Tree>),
    Pair(Box<Tree>, u8),
    #[serde(rename = "new")]
    Named {
        r#in: Mood,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Chain {
    next: Option<Box<Chain>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Void(Option<Box<Void>>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Client {}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Map(u8, u8);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Codecs {
    system: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename = "interface")]
#[expect(non_camel_case_types, reason = "it stands for a keyword")]
struct keyword {
    value: u8,
}

pub(crate) fn sample() -> Everything {
    let pair = Tree::Pair(Box::new(Tree::Named { r#in: Mood::Calm }), 2);
    Everything {
        small: (255, -128, 251, -300, 70_000, i32::MIN),
        wide: (u64::MAX, i64::MIN, u128::MAX - 1, -(1 << 64) - 1),
        floats: (0.5, -1e300),
        letter: '🚀',
        text: "héllo".into(),
        bytes: c"\x01\xff".into(),
        nothing: (),
        id: BodyId(7),
        place: DVec2::new(1.5, -2.0),
        maybe: vec![None, Some("x".into())],
        nine: [1, 2, 3, 4, 5, 6, 7, 8, 9],
        eight: (1, true, 3, 4, 5, 6, 7, "8".into()),
        one: (1,),
        stock: [("ore".into(), 3)].into(),
        grid: [((-1, 2), Mood::Middling)].into(),
        names: Names {
            class: 1,
            names: 2,
            to_string: 3,
            hit_points: 4,
            dashed: 5,
            empty: 6,
            digit: 7,
            foreign: 8,
            hostile: 9,
            proto: 10,
        },
        tree: Tree::Tree(vec![Tree::Kind, pair]),
        chain: Chain { next: Some(Box::new(Chain { next: None })) },
        void: Void(None),
        clashes: (Client {}, Map(1, 2), Codecs { system: true }, keyword { value: 3 }),
    }
}
