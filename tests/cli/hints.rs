//! Other writers' metadata is a hint: a lie in it changes no row, and a part that is unusable costs only itself.

use std::fs;

use crate::craft::Thrift::{self, *};
use crate::craft::*;
use crate::support::Sandbox;

fn plain(values: impl IntoIterator<Item = i32>) -> Vec<u8> {
    values.into_iter().flat_map(i32::to_le_bytes).collect()
}

fn statistics(min: i32, max: i32, nulls: i64) -> (u8, Thrift) {
    (12, Struct(vec![(3, Number(nulls)), (5, Bytes(plain([max]))), (6, Bytes(plain([min])))]))
}

fn with_known_order(mut file: Craft) -> Craft {
    file.footer.push((7, List(vec![Struct(vec![(1, Struct(Vec::new()))])])));
    file
}

/// The rows 1, 2, 9 and null, of which the footer says this.
fn four_rows(min: i32, max: i32, nulls: i64) -> Craft {
    let body = [length_prefixed(&runs(&[(3, 1), (1, 0)])), plain([1, 2, 9])].concat();
    let mut file = Craft::new(INT32, OPTIONAL, 4).data(4, PLAIN, &body);
    file.metadata.push(statistics(min, max, nulls));
    with_known_order(file)
}

fn offset_index(offsets: &[i64], first_rows: [i64; 3]) -> (u8, Thrift) {
    let page = |(offset, row): (&i64, i64)| Struct(numbers(&[(1, *offset), (3, row)]));
    (4, Struct(vec![(1, List(offsets.iter().zip(first_rows).map(page).collect()))]))
}

/// The rows 0 to 299 in three pages, of which the index says this.
fn three_pages(first_rows: [i64; 3], mins: &[i32], maxes: &[i32]) -> Craft {
    let add_page = |file: Craft, start| file.data(100, PLAIN, &plain(start..start + 100));
    let mut file = [0, 100, 200].into_iter().fold(Craft::new(INT32, REQUIRED, 300), add_page);
    let bounds = |values: &[i32]| List(values.iter().map(|value| Bytes(plain([*value]))).collect());
    file.indexes =
        vec![offset_index(&file.offsets, first_rows), (6, Struct(vec![(2, bounds(mins)), (3, bounds(maxes))]))];
    file.metadata.push(statistics(0, 299, 0));
    with_known_order(file)
}

fn honest_pages() -> Craft {
    three_pages([0, 100, 200], &[0, 100, 200], &[99, 199, 299])
}

/// The table `t` of that one file. `stats` is the log's JSON.
fn table_with(file: &[u8], fields: &str, stats: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let add = serde_json::json!({"add": {"path": "a", "size": file.len(), "dataChange": true, "stats": stats}});
    sandbox.write("t/a", file);
    sandbox.write("t/_delta_log/00000000000000000000.json", first_commit(fields, "", &add.to_string()));
    sandbox
}

fn table(file: &Craft) -> Sandbox {
    table_with(&file.bytes(), r#"{"name":"x","type":"integer"}"#, "{}")
}

fn count(sandbox: &Sandbox, filter: &str, more: &[&str]) -> u64 {
    sandbox.ok(&[&["count", "t", "--where", filter], more].concat()).trim().parse().unwrap()
}

#[test]
fn no_row_is_counted_or_changed_because_statistics_say_that_all_match() {
    let stats = r#"{"numRecords":4,"minValues":{"x":1},"maxValues":{"x":2},"nullCount":{"x":0}}"#;
    let lying = || table_with(&four_rows(1, 2, 0).bytes(), r#"{"name":"x","type":"integer"}"#, stats);
    assert_eq!(count(&lying(), "x < 5", &[]), 2);
    let changes: [(&[&str], &[&str]); 3] = [
        (&["delete", "t"], &["", "9"]),
        (&["update", "t", "--set", "x = 0"], &["", "0", "0", "9"]),
        (&["overwrite", "t", "new.csv"], &["", "3", "9"]),
    ];
    for (command, expected) in changes {
        let sandbox = lying();
        sandbox.write("new.csv", "x\n3\n");
        sandbox.ok(&[command, &["--where", "x < 5"]].concat());
        assert_eq!(sandbox.lines(&["read", "t", "--format", "csv"]), [expected, &["x"]].concat(), "{command:?}");
    }
}

#[test]
fn a_footer_that_contradicts_itself_rules_nothing_out() {
    for file in [four_rows(1, 9, 4), four_rows(1, 2, 5), four_rows(20, 10, 1)] {
        assert_eq!(count(&table(&file), "x = 9", &[]), 1);
    }
    let mut required = Craft::new(INT32, REQUIRED, 1).data(1, PLAIN, &plain([9]));
    required.metadata.push((12, Struct(numbers(&[(3, 1)]))));
    assert_eq!(count(&table(&required), "x = 9", &[]), 1);
}

#[test]
fn a_plausible_lie_is_believed_unless_its_writer_is_known_for_it_or_statistics_are_ignored() {
    let signed = |writer: &str| {
        let mut file = four_rows(1, 9, 0);
        file.footer.push((6, Bytes(writer.into())));
        table(&file)
    };
    assert_eq!(count(&signed("parquet-cpp-arrow version 5.0.0"), "x IS NULL", &[]), 1);
    assert_eq!(count(&signed("parquet-cpp-arrow version 6.0.0"), "x IS NULL", &[]), 0);
    assert_eq!(count(&signed("parquet-cpp-arrow version 6.0.0"), "x IS NULL", &["--ignore-statistics"]), 1);
}

#[test]
fn ignoring_statistics_covers_the_log_and_the_page_index() {
    let stats = r#"{"numRecords":7,"minValues":{"x":1},"maxValues":{"x":2}}"#;
    let sandbox = table_with(&four_rows(1, 9, 1).bytes(), r#"{"name":"x","type":"integer"}"#, stats);
    assert_eq!([count(&sandbox, "true", &[]), count(&sandbox, "x = 9", &[])], [7, 0]);
    assert_eq!(["true", "x = 9"].map(|filter| count(&sandbox, filter, &["--ignore-statistics"])), [4, 1]);
    assert!(sandbox.json(&["inspect", "t", "--ignore-statistics"])["rows"].is_null());
    let sandbox = table(&three_pages([0, 100, 200], &[0, 100, 200], &[99, 120, 299]));
    assert_eq!([count(&sandbox, "x = 150", &[]), count(&sandbox, "x = 150", &["--ignore-statistics"])], [0, 1]);
}

#[test]
fn a_footer_that_its_page_index_contradicts_rules_nothing_out() {
    let mut file = honest_pages();
    file.metadata = vec![statistics(0, 250, 0)];
    assert_eq!(count(&table(&file), "x = 260", &[]), 1);
    assert_eq!(count(&table(&honest_pages()), "x = 300", &["--max-rows", "0"]), 0);
}

fn unusable_indexes() -> Vec<Craft> {
    let mins = [0, 100, 200];
    let maxes = [99, 199, 299];
    let with_offsets = |offsets: &[i64]| {
        let mut file = honest_pages();
        file.indexes[0] = offset_index(offsets, [0, 100, 200]);
        file
    };
    let mut garbled = honest_pages();
    garbled.indexes[1].1 = Bytes(vec![0xff; 9]);
    vec![
        three_pages([-1, 100, 200], &mins, &maxes),
        three_pages([0, 200, 100], &mins, &maxes),
        three_pages([0, 100, 900], &mins, &maxes),
        three_pages([0, 10, 20], &mins, &maxes),
        three_pages([0, 100, 200], &[0, 200], &[99, 299]),
        three_pages([0, 100, 200], &[0, 199, 200], &[99, 100, 299]),
        three_pages([0, 100, 200], &[0, 500, 200], &[99, 600, 299]),
        three_pages([0, 100, 200], &[0, 0, 0], &[0, 0, 0]),
        with_offsets(&[4, 1 << 40, 1 << 41]),
        with_offsets(&[4, 5, 6]),
        garbled,
    ]
}

#[test]
fn an_unusable_page_index_is_left_aside_and_reported_by_verify() {
    for (number, file) in unusable_indexes().iter().enumerate() {
        let sandbox = table(file);
        assert_eq!(count(&sandbox, "x = 150", &[]), 1, "index {number}");
        let run = sandbox.run(&["verify", "t"]);
        assert!(run.code == 1 && run.out.starts_with("statistics: a: row group 0"), "index {number}: {}", run.out);
    }
    let sandbox = table(&honest_pages());
    assert_eq!(count(&sandbox, "x = 150", &["--max-rows", "101"]), 1);
    sandbox.ok(&["verify", "t"]);
}

#[test]
fn verify_names_what_a_footer_gets_wrong() {
    let cases = [
        (four_rows(2, 9, 1), "gives the minimum 2, but there is 1"),
        (four_rows(1, 2, 1), "gives the maximum 2, but there is 9"),
        (four_rows(1, 9, 4), "gives the null count 4, but it is 1"),
    ];
    for (file, words) in cases {
        let found = table(&file).run(&["verify", "t"]).out;
        assert!(found.starts_with(&format!("statistics: a: row group 0, column `x`: the footer {words}\n")), "{found}");
    }
    table(&four_rows(0, 10, 1)).ok(&["verify", "t"]);
}

#[test]
fn a_wrong_offset_index_does_not_give_a_row_the_list_of_another() {
    // Row `n` is `[n, n]`, in three pages of 100 rows.
    let add_page = |file: Craft, start: i32| {
        let repetition = length_prefixed(&runs(&[(1, 0), (1, 1)].repeat(100)));
        let values = plain((start..start + 100).flat_map(|row| [row, row]));
        file.data(200, PLAIN, &[repetition, length_prefixed(&runs(&[(200, 1)])), values].concat())
    };
    let file = [0, 100, 200].into_iter().fold(Craft::new(INT32, REPEATED, 300), add_page);
    for first_rows in [[0, 100, 200], [0, 90, 200], [0, 100, 190], [0, 50, 100], [0, 200, 250], [-1, 100, 200]] {
        let mut indexed = file.clone();
        indexed.indexes.push(offset_index(&file.offsets, first_rows));
        let sandbox = Sandbox::new();
        sandbox.write("a", indexed.bytes());
        for row in [0, 99, 100, 150, 195, 200, 299] {
            let found = sandbox.ok(&["read", "a", "--where", &format!("x[0] = {row}")]);
            assert_eq!(found, format!("{{\"x\":[{row},{row}]}}\n"), "{first_rows:?}");
        }
    }
}

#[test]
fn an_optional_field_of_another_type_counts_as_absent() {
    for odd in [Number(7), Bool(true), Bytes(b"odd".to_vec()), List(vec![Number(1)])] {
        let mut file = four_rows(1, 9, 1);
        let pair = Struct(vec![(1, Bytes(b"key".to_vec())), (2, odd.clone())]);
        file.footer = vec![(5, List(vec![pair])), (5, odd.clone()), (6, odd.clone()), (7, odd.clone())];
        let inner = Struct([1, 2, 5, 6].map(|id| (id, odd.clone())).into());
        file.metadata = vec![(12, inner), (12, odd.clone()), (14, odd.clone()), (15, odd.clone())];
        file.leaf.extend([(9, odd.clone()), (10, odd.clone())]);
        assert_eq!(count(&table(&file), "x = 9", &[]), 1);
    }
}

/// Our own Parquet file of these rows, with some bytes of its footer replaced by as many others.
fn patched(schema: &str, rows: &str, from: &[u8], to: &[u8]) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.ok(&["create", "own", schema]);
    sandbox.write("rows.jsonl", rows);
    sandbox.ok(&["append", "own", "rows.jsonl"]);
    sandbox.ok(&["read", "own", "--output", "a.parquet"]);
    let file = fs::read(sandbox.path("a.parquet")).unwrap();
    let (data, footer) = split_footer(&file);
    let mut footer = footer.to_vec();
    while let Some(at) = footer.windows(from.len()).position(|window| window == from) {
        footer[at..at + to.len()].copy_from_slice(to);
    }
    sandbox.write("a.parquet", with_footer(data, &footer));
    sandbox
}

#[test]
fn twin_columns_get_names_of_their_own_at_every_depth() {
    let schema = "key int, kez int, key_1 int, s array<struct<key: int, kez: int>>";
    let sandbox = patched(schema, r#"{"key":1,"kez":2,"key_1":3,"s":[{"key":4,"kez":5}]}"#, b"kez", b"key");
    let expected = "{\"key\":1,\"key_2\":2,\"key_1\":3,\"s\":[{\"key\":4,\"key_1\":5}]}\n";
    assert_eq!(sandbox.ok(&["read", "a.parquet"]), expected);
    assert_eq!(sandbox.ok(&["read", "a.parquet", "--columns", "key_2", "--format", "csv"]), "key_2\n2\n");
    sandbox.ok(&["read", "a.parquet", "--output", "b.parquet"]);
    assert_eq!(sandbox.ok(&["read", "b.parquet"]), expected);
}

#[test]
fn a_parquet_type_that_we_lack_blocks_only_its_field() {
    // An `i32` field that follows the one before it, with the precision 37 and then 60.
    let rows = r#"{"id":1,"s":{"wide":2,"n":3}}"#;
    let sandbox = patched("id int, s struct<wide: decimal(37,0), n: int>", rows, &[0x15, 74], &[0x15, 120]);
    assert_eq!(sandbox.ok(&["read", "a.parquet", "--columns", "id,s.n"]), "{\"id\":1,\"s\":{\"n\":3}}\n");
    assert_eq!(sandbox.json(&["inspect", "a.parquet"])["schema"][1]["type"], "struct<wide: decimal(60,0), n: integer>");
    sandbox.fails(&["read", "a.parquet"], 6, &["`wide`", "decimal(60,0)"]);
    sandbox.fails(&["count", "a.parquet", "--where", "s.wide IS NULL"], 6, &["`wide`"]);
}

#[test]
fn paths_come_with_a_note_when_their_files_have_hidden_rows() {
    let sandbox = Sandbox::new();
    sandbox.write("rows.csv", "x\n1\n2\n3\n");
    sandbox.ok(&["append", "t", "rows.csv", "--create", "--property", "delta.enableDeletionVectors=true"]);
    assert_eq!(sandbox.run(&["scan", "t", "--format", "paths"]).err, "");
    sandbox.ok(&["delete", "t", "--where", "x < 3"]);
    let run = sandbox.run(&["scan", "t", "--format", "paths"]);
    assert_eq!((run.code, run.out.lines().count()), (0, 1));
    assert!(run.err.contains("deletion vectors hide 2 of the rows in 1 of these files"), "{}", run.err);
}

#[test]
fn a_partition_column_of_a_type_that_we_lack_settles_no_filter() {
    let fields = r#"{"name":"x","type":"integer"},{"name":"odd","type":"interval year"}"#;
    let sandbox = table_with(&four_rows(1, 9, 1).bytes(), fields, "{}");
    let name = "t/_delta_log/00000000000000000000.json";
    let log = fs::read_to_string(sandbox.path(name)).unwrap();
    let log = log.replace(r#""id":"1""#, r#""id":"1","partitionColumns":["odd"]"#);
    sandbox.write(name, log.replace(r#""path":"a""#, r#""path":"a","partitionValues":{"odd":"INTERVAL '1' YEAR"}"#));
    assert_eq!(count(&sandbox, "x = 9", &[]), 1);
    sandbox.fails(&["delete", "t", "--where", "odd IS NULL"], 6, &["`odd`"]);
    sandbox.ok(&["checkpoint", "t"]);
    assert_eq!(count(&sandbox, "x = 9", &[]), 1);
}

#[test]
fn a_delta_type_that_we_lack_blocks_only_its_column() {
    let odd_types = [
        r#""interval day to second""#,
        r#""decimal(76,38)""#,
        r#"{"type":"array","elementType":"geometry"}"#,
        r#"{"type":"tensor","shape":[2]}"#,
    ];
    for odd in odd_types {
        let fields = format!(r#"{{"name":"x","type":"integer"}},{{"name":"odd","type":{odd}}}"#);
        let sandbox = table_with(&four_rows(1, 9, 1).bytes(), &fields, r#"{"numRecords":4,"nullCount":{"odd":0}}"#);
        assert_eq!(sandbox.ok(&["read", "t", "--columns", "x", "--where", "x > 2"]), "{\"x\":9}\n");
        assert!(sandbox.ok(&["verify", "t"]).contains("note: the column `odd` was not checked"));
        assert_eq!(sandbox.json(&["scan", "t"])["files_selected"], 1);
        sandbox.write("new.csv", "x\n3\n");
        sandbox.fails(&["read", "t"], 6, &["`odd`"]);
        sandbox.fails(&["count", "t", "--where", "odd IS NULL"], 6, &["`odd`"]);
        sandbox.fails(&["append", "t", "new.csv"], 6, &["`odd`"]);
        sandbox.fails(&["delete", "t", "--where", "x = 1"], 6, &["`odd`"]);
        assert_eq!(sandbox.json(&["delete", "t", "--all"])["rows_removed"], 4);
    }
}

#[test]
fn a_wrong_row_count_in_the_log_hides_no_row_and_repeats_no_row_id() {
    let stats = r#"{"numRecords":0,"nullCount":{"x":0}}"#;
    let sandbox = table_with(&four_rows(1, 9, 1).bytes(), r#"{"name":"x","type":"integer"}"#, stats);
    assert_eq!((count(&sandbox, "x = 2", &[]), count(&sandbox, "x IS NULL", &[])), (1, 1));
    sandbox.write("new.csv", "x\n3\n");
    sandbox.ok(&["alter", "t", "set-property", "delta.enableRowTracking=true"]);
    sandbox.ok(&["append", "t", "new.csv"]);
    let entry = fs::read_to_string(sandbox.path("t/_delta_log/00000000000000000002.json")).unwrap();
    assert!(entry.contains(r#""baseRowId":4"#), "{entry}");
}
