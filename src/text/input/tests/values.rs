use proptest::prelude::*;

use super::*;
use crate::text::render::{Style, Text};
use crate::{Batch, DateOrder};

/// The values of a column whose fields are all quoted.
fn column(delimiter: char, values: &[&str], data_type: &str) -> Result<String> {
    let lines: String = values.iter().map(|value| format!("\"{value}\"{delimiter}\n")).collect();
    let loaded = load_within(small(), input(format!("a{delimiter}\n{lines}")), &format!("a {data_type}"))?;
    Ok(loaded.rows.iter().map(|row| row.trim_matches(['[', ']', '"'])).collect::<Vec<_>>().join(" "))
}

#[test]
fn numbers_have_many_spellings() {
    let same = ["-1234.5", " -1,234.50 ", "-1.234,5", "\u{2212}1\u{a0}234,5", "(1'234.5)", "1234.5-", "-1.2345E+03"];
    for spelling in same {
        assert_eq!(column(',', &[spelling], "decimal(6,2)").unwrap(), "-1234.50", "{spelling}");
        assert_eq!(column(';', &[spelling], "double").unwrap(), "-1234.5", "{spelling}");
    }
    assert_eq!(column(',', &["12.0", "+7", "1,23,456", "N/A", ""], "int").unwrap(), "12 7 123456 null null");
    assert_eq!(column(',', &["inf", "-Infinity", "NaN", "-0.0"], "float").unwrap(), "Infinity -Infinity NaN -0.0");
}

#[test]
fn a_value_that_does_not_fit_is_refused_and_not_rounded() {
    let misfits = [
        ("128", "byte"),
        ("1.5", "long"),
        ("1.234", "long"),
        ("9223372036854775808", "long"),
        ("0.125", "decimal(9,2)"),
        ("1000", "decimal(5,2)"),
        ("1e39", "float"),
        ("1,23,4", "double"),
        ("$5", "double"),
        ("2023-02-29", "date"),
        ("2024-01-31 12:00", "date"),
        ("45322", "date"),
        ("2024-01-31T00:00:00.0000001Z", "timestamp"),
        ("2024-01-31T00:00:00+01:00", "timestamp_ntz"),
        ("2", "boolean"),
        ("Zm8", "binary"),
    ];
    for (value, data_type) in misfits {
        let error = column(',', &[value], data_type).unwrap_err().to_string();
        assert!(error.contains(&format!("line 2, column `a`: \"{value}\" is not a")), "{error}");
    }
}

#[test]
fn the_rest_of_the_column_settles_a_doubtful_number() {
    assert_eq!(column(',', &["1,234", "0.5"], "double").unwrap(), "1234.0 0.5");
    assert_eq!(column(',', &["1,234", "0,5"], "double").unwrap(), "1.234 0.5");
    assert_eq!(column('\t', &["1.234", "0,5"], "double").unwrap(), "1234.0 0.5");
    assert_eq!(column(',', &["1.234"], "double").unwrap(), "1.234");
    assert_eq!(column(',', &["1,234"], "long").unwrap(), "1234");
    assert_eq!(rows("a;b\n1.234;0,5\n", ""), "[1234,0.5]");
    for (delimiter, values) in [(',', &["1,234"][..]), (';', &["1.234"]), (';', &["1,234", "0.5", "0,5"])] {
        assert!(column(delimiter, values, "double").unwrap_err().to_string().contains("Input::decimal_separator"));
    }
    assert_refused("a,b\n\"1,234\",x\n", "", "line 2, column `a`: \"1,234\" is ambiguous: it may be 1234 or 1.234");
    assert_eq!(load(input("a;b\n1.234;x\n").decimal_separator(','), "").rows, [r#"[1234,"x"]"#]);
}

#[test]
fn a_late_decimal_comma_cannot_leave_earlier_numbers_misread() {
    let text = format!("a\tb\r\n{}0,5\tx\n", "1.234\tx\n".repeat(30_000));
    assert_refused(&text, "a double, b string", "Input::decimal_separator");
    assert_eq!(load(input(&text), "").rows[0], r#"[1234.0,"x"]"#);
}

#[test]
fn dates_and_times_have_many_spellings() {
    for date in ["31/01/2024", "1/31/2024", "31.01.2024", "2024/1/31", "31 Jan 2024", "January 31, 2024", "20240131"] {
        assert_eq!(column(',', &[date], "date").unwrap(), "2024-01-31", "{date}");
    }
    for time in ["2024-01-31 13:00", "1/31/2024 1:00:00 PM", "31-Jan-2024 14:00 +0100", "2024-01-31T13:00:00,0Z"] {
        assert_eq!(column(',', &[time], "timestamp").unwrap(), "2024-01-31T13:00:00Z", "{time}");
    }
    assert_eq!(column(',', &["1/31/2024 12:05 am"], "timestamp_ntz").unwrap(), "2024-01-31T00:05:00");
    assert_eq!(column(',', &["TRUE", "no", "Y", "0"], "boolean").unwrap(), "true false true false");
}

#[test]
fn the_order_of_a_date_is_settled_however_far_down_or_else_refused() {
    let filler = "2020-01-01\n".repeat(20_000);
    let text = format!("day\n{filler}03/04/2024\n{filler}");
    for (last, date) in [("13/04/2024", r#"["2024-04-03"]"#), ("04/13/2024", r#"["2024-03-04"]"#)] {
        for ddl in ["day date", ""] {
            let rows = load(input(format!("{text}{last}\n")), ddl).rows;
            assert_eq!((rows.len(), &*rows[20_000]), (40_002, date));
        }
    }
    assert_refused(&text, "", "line 20002, column `day`: \"03/04/2024\" is ambiguous");
    assert_refused("day\n03/04/2024\n13/04/2024\n04/13/2024\n", "day date", "Input::date_order");
    assert_refused("day\n31/01/24\n", "day date", "Input::date_order");
    assert_eq!(load(input("day\n03/04/24\n").date_order(DateOrder::MonthFirst), "").rows, [r#"["2024-03-04"]"#]);
}

fn read_batches(bytes: &[u8], schema: &Schema) -> Vec<Batch> {
    let budget = Budget::default();
    let mut batches = Vec::new();
    let keep = |batch| {
        batches.push(batch);
        Ok(true)
    };
    let mut text = open(input(bytes), &budget).unwrap();
    text.read(Plan::new(schema), Workers::new(1, &budget), |parsed| Ok((parsed.batch, 0)), keep).unwrap();
    batches
}

/// Reads JSON Lines, and checks that each format gives the same lines back.
fn assert_reads_back(lines: &str, ddl: &str) {
    let schema: Schema = ddl.parse().unwrap();
    let render = |batches: Vec<Batch>, style| {
        let mut text = Text::new(&Budget::default());
        text.write_header(&schema, style);
        batches.iter().for_each(|batch| text.write_rows(batch, style).unwrap());
        String::from_utf8(text.bytes).unwrap()
    };
    for style in [Style::Json, Style::Csv, Style::Tsv, Style::Excel] {
        let printed = render(read_batches(lines.as_bytes(), &schema), style);
        assert_eq!(render(read_batches(printed.as_bytes(), &schema), Style::Json), lines, "{printed:?}");
    }
}

#[test]
fn what_read_prints_reads_back() {
    let cases = [
        ("long", "-9223372036854775808 null"),
        ("decimal(38,3)", "1.234 -99999999999999999999999999999999999.999"),
        ("float", r#"0.1 "NaN" "-Infinity" -0.0 1e-45"#),
        ("binary", r#""" "+/8=" "None" null"#),
        ("date", r#""+290000-12-30" "-0001-12-31""#),
        ("timestamp", r#""+294247-01-10T04:00:54.775807Z" "1969-12-31T23:59:59.999Z""#),
        ("timestamp_ntz", r#""2024-01-31T12:00:00""#),
        ("array<struct<x:binary,y:double>>", r#"[] [null,{"x":"","y":"NaN"}] null"#),
        ("map<string,int>", r#"{} {"":1,"k":null}"#),
        ("map<date,array<int>>", r#"[] [{"key":"2024-01-31","value":[1]}]"#),
        ("variant", r#"{"a":[1.50,null]} "" "N/A" -1 null"#),
    ];
    for (data_type, values) in cases {
        let lines: String = values.split(' ').map(|value| format!("{{\"a\":{value}}}\n")).collect();
        assert_reads_back(&lines, &format!("a {data_type}"));
    }
}

proptest! {
    #[test]
    fn any_strings_read_back(rows in prop::collection::vec(prop::option::of("[ab1,;|'\"=#\\t\\r\\n é]{0,4}"), 1..6)) {
        let lines = |line: fn(String) -> String| rows.iter().map(|a| line(serde_json::to_string(a).unwrap())).collect::<String>();
        assert_reads_back(&lines(|a| format!("{{\"a\":{a}}}\n")), "a string");
        assert_reads_back(&lines(|a| format!("{{\"a\":{a},\"b\":\"\",\"1\":{a}}}\n")), "a string, b string, `1` string");
    }

    #[test]
    fn floats_equal_those_of_the_standard_library(text in "-?[0-9]{1,9}\\.[0-9]{1,11}") {
        let double = text.parse::<f64>().unwrap();
        let float = text.parse::<f32>().unwrap();
        let batches = read_batches(format!("d,f\n{text},{text}\n").as_bytes(), &"d double, f float".parse().unwrap());
        prop_assert_eq!(batches[0].row(0).to_row().into_values(), [double.into(), float.into()]);
    }
}
