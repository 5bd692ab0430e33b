//! Tests of encoding, checking and printing variants.

use proptest::prelude::*;

use super::Variant;
use crate::{ErrorKind, Result};

const NO_NAMES: &[u8] = &[1, 0, 0];
const A_AND_B: &[u8] = &[1, 2, 0, 1, 2, b'a', b'b'];

fn json(metadata: &[u8], value: &[u8]) -> Result<String> {
    Variant::new(metadata, value).map(|variant| variant.to_string())
}

#[test]
fn primitives_are_spelled_as_columns_of_their_type_are() {
    let uuid: Vec<u8> = (0..16).map(|n| n * 17).collect();
    let cases: [(u8, &[u8], &str); 11] = [
        (4, &[0xfe, 0xff], "-2"),
        (7, &f64::NAN.to_le_bytes(), "\"NaN\""),
        (8, &[2, 0x2e, 0xfb, 0xff, 0xff], "-12.34"),
        (11, &[1, 0, 0, 0], "\"1970-01-02\""),
        (12, &1000i64.to_le_bytes(), "\"1970-01-01T00:00:00.001Z\""),
        (14, &0.1f32.to_le_bytes(), "0.1"),
        (15, &[2, 0, 0, 0, b'f', b'o'], "\"Zm8=\""),
        (16, &[1, 0, 0, 0, b'\n'], "\"\\n\""),
        (17, &1i64.to_le_bytes(), "\"00:00:00.000001\""),
        (19, &1i64.to_le_bytes(), "\"1970-01-01T00:00:00.000000001\""),
        (20, &uuid, "\"00112233-4455-6677-8899-aabbccddeeff\""),
    ];
    for (id, payload, expected) in cases {
        assert_eq!(json(NO_NAMES, &[&[id << 2], payload].concat()).unwrap(), expected);
    }
}

#[test]
fn json_is_encoded_as_the_specification_lays_it_out() {
    let variant: Variant = r#"{"b": "x", "a": [300]}"#.parse().unwrap();
    assert_eq!(variant.metadata(), [1, 2, 0, 1, 2, b'b', b'a']);
    assert_eq!(variant.value(), [2, 2, 1, 0, 2, 0, 9, 5, b'x', 3, 1, 0, 3, 16, 44, 1]);
}

#[test]
fn json_keeps_its_digits_and_characters() {
    let long = format!("[{}\"{}\"]", "1,".repeat(300), "é".repeat(40_000));
    for text in ["12345678901234567890123", "0.10", "-0.0", "1.5e-7", "{\"\":{},\"a\":[null,true]}", &long] {
        assert_eq!(text.parse::<Variant>().unwrap().to_string(), text);
    }
    assert_eq!(r#""\ud83d\ude00\u00e9\/""#.parse::<Variant>().unwrap().to_string(), "\"😀é/\"");
    for bad in ["", "01", "1.", "[1,]", "{\"a\":1,\"a\":2}", "\"\\ud83d\"", "1e999", "nul", &"[".repeat(10_000)] {
        assert_eq!(bad.parse::<Variant>().unwrap_err().kind(), ErrorKind::InvalidInput, "{bad}");
    }
}

#[test]
fn shared_offsets_cannot_double_a_value_at_each_level() {
    let mut value = vec![0];
    for _ in 0..40 {
        value = [&[3, 2, 0, 0, value.len() as u8], &value[..]].concat();
    }
    assert!(json(NO_NAMES, &value).unwrap_err().to_string().contains("overlap"));
}

#[test]
fn a_long_name_cannot_be_repeated_without_bound() {
    let object = format!("{{\"{}\":0}}", "k".repeat(5000));
    let text = format!("[{}]", vec![object; 1000].join(","));
    assert!(text.parse::<Variant>().unwrap_err().to_string().contains("repeats field names"));
}

#[test]
fn fields_may_be_out_of_order_but_not_repeated() {
    assert_eq!(json(A_AND_B, &[2, 2, 1, 0, 0, 1, 2, 4, 8]).unwrap(), r#"{"b":true,"a":false}"#);
    assert_eq!(json(A_AND_B, &[2, 2, 1, 1, 0, 1, 2, 4, 8]).unwrap_err().kind(), ErrorKind::Corrupt);
}

proptest! {
    #[test]
    fn a_damaged_variant_is_refused_or_still_json(at in 0..200usize, byte: u8) {
        let variant: Variant = r#"{"a":[1,2.5,"é",{"b":null}],"c":1e99}"#.parse().unwrap();
        let mut bytes = [variant.metadata(), variant.value()].concat();
        let at = at % bytes.len();
        bytes[at] = byte;
        let (metadata, value) = bytes.split_at(variant.metadata().len());
        if let Ok(text) = json(metadata, value) {
            prop_assert!(serde_json::from_str::<&serde_json::value::RawValue>(&text).is_ok(), "{text}");
        }
    }
}
