use super::*;

const TABLE: &str = "id long, user struct<name: string, tags: array<string>>";

#[test]
fn lines_arrays_and_indented_objects_give_the_same_rows() {
    let row = r#"{"id": 1, "user": {"name": "}\"\\", "tags": ["]"]}}"#;
    let indented = row.replace(", ", ",\n  ");
    let count = 5000;
    let forms = [
        vec![row; count].join("\n"),
        format!("\u{feff}\r\n{}\r\n\r\n", vec![row; count].join("\r\n")),
        format!("[{}]", vec![row; count].join(",")),
        format!("[\n{}\n]\n", vec![&*indented; count].join(",\n")),
        vec![&*indented; count].join("\n"),
    ];
    for form in forms {
        for ddl in [TABLE, ""] {
            assert_eq!(load(input(&form), ddl).rows, vec![r#"[1,{"name":"}\"\\","tags":["]"]}]"#; count]);
        }
    }
    assert_eq!([rows("", TABLE), rows("[ ]", TABLE)], ["", ""]);
}

#[test]
fn keys_match_in_any_order_and_case_and_missing_ones_are_null() {
    let text = r#"{"user": {"TAGS": []}, "\u0069d": "7"} {} {"id": 2.0, "user": {"name": 1.50}}"#;
    assert_eq!(rows(text, TABLE), r#"[7,{"name":null,"tags":[]}] [null,null] [2,{"name":"1.50","tags":null}]"#);
}

#[test]
fn a_fault_names_its_line_and_nested_column() {
    let faults = [
        (
            r#"{"user": {"born": 1}}"#,
            ", column `user`: the table has no field `born`; add it with Transaction::merge_schema",
        ),
        (r#"{"user": {"tags": [{}]}}"#, ", column `user.tags.element`: the value at `{}]}}` is not a string"),
        (r#"{"id": 1.5}"#, ", column `id`: \"1.5\" is not a long"),
        (r#"{"id": true}"#, ", column `id`: true is not a long"),
        (r#"{"id": 1, "ID": 2}"#, ", column `id`: one object gives it twice"),
        (r#"{"id": 1"#, ": invalid JSON: expected `,` or `}`"),
        ("7", ": invalid JSON: expected an object"),
    ];
    for (line, message) in faults {
        assert_refused(format!("{{}}\n{line}\n{{}}\n"), TABLE, &format!("in line 2{message}"));
    }
}

#[test]
fn an_array_that_is_cut_short_or_continued_is_refused() {
    for text in ["[{}", "[{},", "[{},]", "[{} {}]", "[{}] {}", &format!("[{}{{}}", "{},".repeat(50_000))] {
        assert_refused(text, TABLE, "invalid JSON");
    }
}

#[test]
fn not_null_holds_at_every_depth() {
    let table = "s struct<a: int not null>, m map<int, int>";
    assert_eq!(rows(r#"{"s": null, "m": {"1": 2}}"#, table), r#"[null,[{"key":1,"value":2}]]"#);
    assert_refused(r#"{"s": {}}"#, table, "column `s.a`: it is NOT NULL");
    assert_refused(r#"{"m": [{"value": 1}]}"#, table, "column `m.key`: it is NOT NULL");
    assert_refused("s\n\"{\"\"a\"\":null}\"\n", table, "line 2, column `s.a`: it is NOT NULL");
}

#[test]
fn a_map_cannot_have_a_key_twice() {
    for map in [r#"{"a": 1, "b": 2, "a": 3}"#, r#"[{"key": "a"}, {"value": 1, "key": "a"}]"#] {
        assert_refused(format!("{{\"m\": {map}}}"), "m map<string, int>", "same key twice");
    }
    assert_eq!(rows(r#"{"m": {"a": {"a": 1}}}"#, "m map<string, map<string, int>>"), r#"[{"a":{"a":1}}]"#);
}
