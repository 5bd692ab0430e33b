//! Tests of parsing and displaying.

use super::*;
use crate::expr::{Predicate, col, lit, parse_path};
use crate::{Decimal, Field};

#[test]
fn operators_group_as_in_spark() {
    let table = "a OR b AND NOT c = d => a OR (b AND (NOT (c = d)))
        a - b - c * -d % e => (a - b) - ((c * (-d)) % e)
        a || b + c == d != e => (((a || b) + c) = d) <> e
        a = b IS NOT NULL => NOT ((a = b) IS NULL)
        a NOT BETWEEN b AND c AND d => (NOT (a BETWEEN b AND c)) AND d
        a /* one */ . b -- two => a.b
        date > end AND left < 2nd => `date` > `end` AND `left` < `2nd`";
    for (text, grouped) in cases(table) {
        assert_eq!(parsed(text), parsed(grouped), "{text}");
    }
}

#[test]
fn literals_are_read_in_every_spelling() {
    let literals = [
        (r"'it''s' ' \'\n\%\101\u00e9\uD83D\uDE00\q'", Value::from("it's '\n\\%Aé😀q")),
        (r#""a""b'""#, "a\"b'".into()),
        (r"r'\n'", "\\n".into()),
        ("x'A0b'", vec![0x0Au8, 0x0B].into()),
        ("-9223372036854775808", i64::MIN.into()),
        ("9223372036854775808", Decimal::new(1 << 63, 0).into()),
        (".50", Decimal::new(50, 2).into()),
        ("1.5bd", Decimal::new(15, 1).into()),
        ("1e3", 1000.0.into()),
        ("2.5F", 2.5f32.into()),
        ("DATE '1970-01-03'", Value::Date(2)),
        ("timestamp'1970-01-01 01:00:00+01:00'", Value::Timestamp(0)),
        ("TIMESTAMP_NTZ '1970-01-01 00:00:01'", Value::TimestampNtz(1_000_000)),
    ];
    for (text, value) in literals {
        assert_eq!(parsed(text), lit(value), "{text}");
    }
}

#[test]
fn a_syntax_error_gives_the_character() {
    let table = "é = = 1 => character 5: expected a value, but found `=`
        a > => character 4: expected a value, but the text ends
        a = 'b => character 5: the quote ' is never closed
        a b => character 3: expected an operator or the end
        a IN (1 2) => character 9: expected `,` or `)`
        a # b => character 3: `#` has no meaning
        a AND OR b => character 7: expected a value
        128Y => character 1: expected a number in the range
        a < DATE '2024-13-01' => character 5: \"2024-13-01\" cannot be cast to date
        CAST(a AS strng) => character 11: there is no type `strng`; did you mean `string`?";
    for (text, expected) in cases(table) {
        let message = text.parse::<Expr>().unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn a_keyword_is_no_function() {
    assert!(["+ NOT (a)", "and(a, b)", "-null()"].iter().all(|text| text.parse::<Expr>().is_err()));
    assert!("current_date() > d".parse::<Expr>().is_ok());
}

#[test]
fn a_name_that_is_no_path_is_taken_as_it_stands() {
    assert_eq!(parse_path("a.`b.``c`.1").unwrap(), ["a", "b.`c", "1"]);
    for odd in ["", "a b", "a--b", "a..b", "`a", "a`b`", "`a`b`"] {
        assert!(parse_path(odd).is_err(), "{odd}");
        assert_eq!(col(odd).columns(), [[odd]]);
        assert_eq!(parsed(&col(odd).to_string()), col(odd));
    }
    assert_eq!(col("null").to_string(), "`null`");
}

#[test]
fn built_expressions_equal_parsed_ones() {
    let built = col("a.b").ge(1).and(col("c").is_in(["x", "y"]).or(!col("d").is_not_null())).and(col("a.b").ne(2.5));
    assert_eq!(built, parsed("a.b >= 1 AND (c IN ('x', 'y') OR NOT d IS NOT NULL) AND a.b <> 2.5D"));
    assert_eq!(built.columns(), [vec!["a", "b"], vec!["c"], vec!["d"]]);
    assert_eq!(built.conjuncts().len(), 3);
    assert_eq!(Expr::all(built.conjuncts()), Some(built));

    fn crosses_threads<T: Send + Sync>() {}
    crosses_threads::<(Expr, Bound, Predicate)>();
}

#[test]
fn a_nested_literal_displays_as_text_with_its_value() {
    let source = row(
        &schema("a array<long>, m map<int, string>, v variant"),
        &["array(1, NULL)", "map(2, 'x')", "parse_json('[3]')"],
    );
    assert_eq!(evaluate(&lit(source.clone()).to_string(), &source).unwrap().0, Value::Struct(source));
}

#[test]
fn ddl_takes_the_aliases_of_spark_and_reads_what_it_displays() {
    let read = schema(
        "id BIGINT NOT NULL COMMENT 'the \"key\"', `a b` varchar(9), n: numeric(5), p dec, e array<struct<>>,
         m map<tinyint, array<struct<x real not null, y: timestamp_ltz>>>",
    );
    let shown = "id long not null, `a b` string, n decimal(5,0), p decimal(10,0), e array<struct<>>, \
                 m map<byte, array<struct<x: float not null, y: timestamp>>>";
    assert_eq!(read.to_string(), shown);
    assert_eq!(schema(shown).to_string(), shown);
    assert_eq!(read.fields()[0].metadata().collect::<Vec<_>>(), [("comment", r#""the \"key\"""#)]);
    assert_eq!(read.fields()[1], Field::new("a b", DataType::String));
    for bad in
        ["", "a", "a int,", "a int, A long", "s struct<x int, X int>", "a decimal(39)", "a decimal(2,3)", "a array<int"]
    {
        assert!(bad.parse::<Schema>().is_err(), "{bad}");
    }
}
