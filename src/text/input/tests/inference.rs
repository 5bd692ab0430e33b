use super::*;

#[test]
fn the_inferred_type_loses_nothing() {
    let cases = [
        ("1 -2", "long"),
        ("1 01234", "string"),
        ("+4712345678", "string"),
        ("12E3", "string"),
        ("12E3 1234", "string"),
        ("1e3 998.1", "double"),
        ("1e-3 1E5", "double"),
        ("012e3 998.1", "string"),
        ("12E345 998.1", "string"),
        ("192.168.100.200", "string"),
        ("12345678901234567890", "decimal(38,0)"),
        ("123456789012345678901234567890123456789", "string"),
        ("1 2.50 1.5e-300 0.30000000000000004 NaN", "double"),
        ("9007199254740993 0.5", "decimal(38,1)"),
        ("0.1234567890123456789", "decimal(38,19)"),
        ("1 N/A", "string"),
        ("", "string"),
        ("true FALSE", "boolean"),
        ("yes NO", "string"),
        ("2024-01-31", "date"),
        ("2024-01-31 2024-01-31T12:00:00", "timestamp"),
        ("2024-01-31T12:00:00.123456789Z", "string"),
        ("20240131", "long"),
        ("\"1,2\" \"3,45\"", "string"),
        ("\"1,234,567\" \"1,234\"", "long"),
    ];
    for (values, data_type) in cases {
        let lines: String = values.split(' ').map(|value| format!("{value},x\n")).collect();
        assert_eq!(load(input(format!("a,b\n{lines}")), "").schema, format!("a {data_type}, b string"), "{values}");
    }
}

#[test]
fn a_comma_in_plain_tsv_is_not_taken_for_a_decimal_one() {
    assert_eq!(rows("a\tb\n1,2\t1.234\n", ""), r#"["1,2",1.234]"#);
    assert_eq!(rows("a\tb\r\n1,2\t1.234\r\n", ""), "[1.2,1234]");
}

#[test]
fn a_value_far_down_changes_the_type_and_is_named() {
    let loaded = load(input(format!("id\n{}007\n", "1\n".repeat(100_000))), "");
    assert_eq!((&*loaded.schema, &*loaded.rows[100_000]), ("id string", r#"["007"]"#));
    assert_eq!(loaded.notes, "in: `id` is a string, because it holds \"007\"");
}

#[test]
fn json_gives_nested_types_and_keeps_strings_as_strings() {
    let text = r#"{"a": "1", "b": [{"x": 1}], "c": 1, "d": 1, "e": {}, "f": []}
        {"B": [{"x": 0.5, "y": "2024-01-31"}], "c": "x", "d": [2], "g": null}"#;
    let expected = "a string, b array<struct<x: double, y: date>>, c string, d variant, e map<string, string>, \
                    f array<string>, g string";
    assert_eq!(load(input(text), "").schema, expected);
}

#[test]
fn known_columns_keep_their_types_and_gain_fields() {
    let known = "+id byte, s struct<a: string>, m map<string, struct<a: int>>, v variant";
    let text = r#"{"new": 1, "ID": 1, "s": {"b": true, "A": 1}, "m": {"k": {"b": 1}}, "v": {"z": 1}}"#;
    let expected =
        "id byte, s struct<a: string, b: boolean>, m map<string, struct<a: integer, b: long>>, v variant, new long";
    assert_eq!(load(input(text), known).schema, expected);
    let loaded = load(input("s,new\n\"{\"\"b\"\":1}\",x\n"), "+s struct<a: int>");
    assert_eq!(loaded.schema, "s struct<a: integer, b: long>, new string");
}

#[test]
fn a_column_without_a_name_gets_one_if_it_has_values() {
    assert_eq!(load(input(",a,\n0,x,\n1,y,\n"), "").schema, "column_1 long, a string");
}

#[test]
fn the_caller_can_ask_which_columns_there_are_and_then_read() {
    for text in ["B\n1\n2\n", "{}\n{\"B\": null}"] {
        let budget = Budget::default();
        let schema = "a int, b int".parse().unwrap();
        let mut rows = 0;
        let mut text = open(input(text), &budget).unwrap();
        let workers = Workers::new(1, &budget);
        assert_eq!(text.has_columns(&Plan::new(&schema), workers).unwrap(), [false, true]);
        let count = |len| {
            rows += len;
            Ok(true)
        };
        text.read(Plan::new(&schema), workers, |parsed| Ok((parsed.batch.len(), 0)), count).unwrap();
        assert_eq!(rows, 2);
    }
}
