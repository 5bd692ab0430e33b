//! Tests of casts.

use super::*;
use crate::base::budget::{Budget, Buffer};
use crate::expr::cast::cast_value;
use crate::expr::{CastMode, cast_column};
use crate::value::batch::Batch;
use crate::value::column::Keys;

#[test]
fn a_lossless_cast_keeps_the_value_or_refuses() {
    let table = "2.0D | long => 2
        1.5D | long => refused
        9223372036854775807D | long => refused
        300 | byte => refused
        9007199254740992 | double => 9007199254740992.0
        9007199254740993 | double => refused
        9223372036854775807 | double => refused
        0.1D | float => 0.1
        0.123456789012D | float => refused
        1e300 | float => refused
        0.1D | decimal(3,2) => 0.10
        0.125 | decimal(3,2) => refused
        1234567890123456.78 | double => refused
        '12.0' | int => 12
        ' 12' | int => refused
        '1e999' | double => refused
        'TRUE' | boolean => true
        'y' | boolean => refused
        1 | boolean => refused
        1 | timestamp => refused
        12 | string => 12
        X'FF' | string => refused
        '[1]' | variant => [1]
        '2024-01' | date => refused
        '2024-01-31 00:00:00+01:00' | timestamp_ntz => refused
        TIMESTAMP '2024-01-31' | date => 2024-01-31
        TIMESTAMP '2024-01-31 00:00:01' | date => refused
        TIMESTAMP_NANOS '2024-01-31 00:00:00.000001' | timestamp => 2024-01-31T00:00:00.000001Z
        TIMESTAMP_NANOS '2024-01-31 00:00:00.0000011' | timestamp => refused";
    let empty = Row::new(&Schema::default(), []).unwrap();
    for (case, expected) in cases(table) {
        let (text, to) = case.split_once(" | ").unwrap();
        let (value, from) = evaluate(text, &empty).unwrap();
        match cast_value(value.clone(), &from, &to.parse().unwrap(), CastMode::Lossless) {
            Ok(cast) => assert_eq!(cast.to_string(), expected, "{case}"),
            Err(error) => {
                assert!(expected == "refused" && error.to_string().contains(&value.to_string()), "{case}: {error}")
            }
        }
    }
}

fn cast_rows(from: &str, texts: &[&str], rows: &[u32], to: &str) -> Result<String> {
    let budget = Budget::default();
    let source = schema(&format!("c {from}"));
    let to = to.parse().unwrap();
    let batch =
        Batch::from_rows(&source, &texts.iter().map(|text| row(&source, &[text])).collect::<Vec<_>>(), &budget)?;
    let column = batch.columns[0].select(&Keys::listed(Buffer::collect(&budget, rows.iter().copied())?), &budget)?;
    let cast = cast_column(&column, source.fields()[0].data_type(), &to, CastMode::Lossless, &budget)?;
    Ok(Value::Array((0..cast.len()).map(|row| cast.get(row, &to).to_value()).collect()).to_string())
}

#[test]
fn only_entries_that_rows_use_can_fail_a_cast() {
    let columns = [
        ("string", ["'1'", "'x'", "NULL", "'3'"], "int", "[3,null,1,3]"),
        (
            "array<long>",
            ["array(1)", "array(999)", "NULL", "array(3, NULL)"],
            "array<byte>",
            "[[3,null],null,[1],[3,null]]",
        ),
        (
            "map<string, double>",
            ["map('1', 1)", "map('2', 0.5)", "NULL", "map()"],
            "map<string, int>",
            r#"[{},null,{"1":1},{}]"#,
        ),
        (
            "struct<a: long>",
            ["named_struct('a', 1)", "named_struct('a', 999)", "NULL", "named_struct('a', NULL)"],
            "struct<z: date, A: byte>",
            r#"[{"z":null,"A":null},null,{"z":null,"A":1},{"z":null,"A":null}]"#,
        ),
    ];
    for (from, texts, to, expected) in columns {
        assert_eq!(cast_rows(from, &texts, &[3, 2, 0, 3], to).unwrap(), expected);
        assert_eq!(cast_rows(from, &texts, &[2], to).unwrap(), "[null]");
        assert!(cast_rows(from, &texts, &[0, 1], to).is_err(), "{from}");
    }
    assert_eq!(cast_rows("int", &["-1", "NULL"], &[1, 0, 0], "long").unwrap(), "[null,-1,-1]");
}

#[test]
fn a_lossless_cast_drops_no_field() {
    let error =
        cast_rows("struct<a: int, b: int>", &["named_struct('a', 1, 'b', 2)"], &[0], "struct<a: int>").unwrap_err();
    assert!(error.to_string().contains("`b`"), "{error}");
}
