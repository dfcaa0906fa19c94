//! Decoding the types that games choose.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use stigma_protocol::wire::{WireError, decode_finite_value, decode_value, encode_value};

#[derive(Debug, PartialEq, Serialize, Deserialize)]
enum Order {
    Halt,
    Then(Box<Order>),
    Go { to: (i128, f32), via: Vec<Option<String>> },
    Trade(BTreeMap<u8, f64>, char),
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(outcome: Result<T, WireError>, complaint: &str) {
    let error = outcome.unwrap_err().to_string();
    assert!(error.contains(complaint), "{error}");
}

#[test]
fn every_form_of_serde_comes_back() {
    let orders = vec![
        Order::Then(Box::new(Order::Halt)),
        Order::Go { to: (-3, 0.5), via: vec![None, Some("é".into())] },
        Order::Trade([(1, 2.0), (3, 4.0)].into(), '✓'),
    ];
    assert_eq!(decode_finite_value(&encode_value(&orders).unwrap()), Ok(orders));
    let ones = vec![1_u128; 4000];
    assert_eq!(decode_value(&encode_value(&ones).unwrap()), Ok(ones));
}

#[test]
fn a_recursive_type_cannot_overflow_the_stack() {
    let nested = |depth| [vec![1; depth], vec![0]].concat();
    assert!(decode_value::<Order>(&nested(127)).is_ok());
    assert_refused(decode_value::<Order>(&nested(1_000_000)), "128 deep");
}

#[test]
fn a_list_of_empty_items_ends() {
    assert_eq!(decode_value(&[200]), Ok(vec![(); 200]));
    assert_refused(decode_value::<Vec<()>>(&[0xfd, 0, 0, 0, 0, 0, 0, 0, 1]), "longer than its bytes");
    assert_refused(decode_value::<Vec<Vec<()>>>(&[250; 251]), "longer than its bytes");
}

#[test]
fn only_a_clients_numbers_must_be_finite() {
    for order in
        [Order::Go { to: (0, f32::NAN), via: vec![] }, Order::Trade([(1, f64::INFINITY)].into(), 'x')]
    {
        let bytes = encode_value(&order).unwrap();
        assert!(decode_value::<Order>(&bytes).is_ok());
        assert_refused(decode_finite_value::<Order>(&bytes), "not finite");
    }
}

#[test]
fn a_type_that_needs_names_says_so() {
    #[derive(Debug, Serialize, Deserialize)]
    #[serde(untagged)]
    enum Loose {
        Number(u8),
    }
    assert_refused(decode_value::<Loose>(&encode_value(&Loose::Number(1)).unwrap()), "field names");
}
